"""Long computations: in pieces, on every device and host, with progress and resumption."""

import functools
import io
import json
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from gaitjax.io.atomic import write_atomically
from gaitjax.io.progress import Bar
from gaitjax.method import Loop
from gaitjax.protocols.identity import loaded_files, stamp

Arrays = dict[str, np.ndarray]
_STEPS_A_REPORT, _STEPS_A_CHECKPOINT = 20, 100


def pieces(rows: Any, most: int, multiple: int = 1) -> Iterator[Any]:
    """Cuts a pytree's leading axis into equal parts, so that all share one compilation."""
    total = len(jax.tree.leaves(rows)[0])
    count = -(-total // (most * multiple)) * multiple
    width = -(-total // count)

    def cut(values: np.ndarray, start: int) -> np.ndarray:
        whole = start + width <= total  # or else the first rows come round again
        return (
            values[start : start + width]
            if whole
            else values[np.arange(start, start + width) % total]
        )

    return (jax.tree.map(functools.partial(cut, start=n * width), rows) for n in range(count))


class Work:
    """Keeps finished pieces in `folder`, or else in memory. A key names all that one depends on."""

    def __init__(self, folder: Path | None = None) -> None:
        self.leads = jax.process_index() == 0
        self.folder = folder if self.leads else None
        self._memory: dict[str, bytes] = {}
        self._code: dict[str, list[int]] = {}
        self._earlier: set[str] = set()
        self.resumed = 0  # pieces that an earlier run left
        if self.folder and (self.folder / "code.json").exists():
            self._code = json.loads((self.folder / "code.json").read_bytes())
            if any(stamp(file) != old for file, old in self._code.items()):
                shutil.rmtree(self.folder)
                self._code = {}
            self._earlier = {path.stem for path in self.folder.glob("*.npz")}
        self._code |= {file: stamp(file) for file in loaded_files() if self.folder}

    def map(
        self, name: str, key: str, function: Callable[[Any], Any], rows: Any, most: int
    ) -> Arrays:
        """Joins the dicts of arrays that `function` gives for at most so many `rows` at a time."""
        total, devices = len(jax.tree.leaves(rows)[0]), jax.devices()
        parts, done = list(pieces(rows, most, len(devices))), []

        def on_device(device: Any, part: Any) -> Arrays:
            with jax.default_device(device):
                return {k: np.asarray(v) for k, v in function(part).items()}

        def one_round(first: int) -> Arrays:
            local = jax.local_devices()
            own = [parts[first + devices.index(device)] for device in local]
            if len(devices) == 1:
                return on_device(local[0], own[0])
            with ThreadPoolExecutor(len(local)) as pool:
                found = _joined(list(pool.map(on_device, local, own)))
            return _joined(list(map(_unpacked, _from_all_hosts(_packed(found)))))

        for first in self._bar(name, iterable=range(0, len(parts), len(devices)), unit="piece"):
            piece = f"{key}-{first}-{len(parts)}-{len(devices)}"
            done.append(self._read(piece) or self._write(piece, one_round(first)))
        return {name: values[:total] for name, values in _joined(done).items()}

    def train(self, name: str, key: str, loop: Loop) -> Any:
        """The loop's model, going on from where a killed run stopped."""

        def restored(like: Any, stored: Arrays) -> Any:
            return jax.tree.unflatten(
                jax.tree.structure(like), jax.device_put(list(stored.values()))
            )

        def keep(piece: str, tree: Any, **more: Any) -> None:
            if self.folder:
                self._write(piece, {str(n): x for n, x in enumerate(jax.tree.leaves(tree))} | more)

        if stored := self._read(key):
            like = jax.eval_shape(lambda: loop.model(data := loop.prepare(), loop.init(data)))
            return restored(like, stored)
        with self._bar(f"{name}: training", total=loop.steps, unit="step") as bar:
            data = loop.prepare()
            state, done = loop.init(data), 0
            if stored := self._read(f"{key}-state"):
                done = int(stored.pop("done"))
                state = restored(state, stored)
            while done < loop.steps:
                count = min(_STEPS_A_REPORT, loop.steps - done)
                state, done = jax.block_until_ready(loop.step(data, state, count)), done + count
                bar.update(done - bar.n)
                if done % _STEPS_A_CHECKPOINT == 0:
                    keep(f"{key}-state", state, done=done)
        keep(key, model := loop.model(data, state))
        return model

    def _bar(self, name: str, **options: Any) -> Bar:
        return Bar(
            desc=name, leave=False, delay=0.5, disable=None if self.leads else True, **options
        )

    def _read(self, piece: str) -> Arrays:
        """Hosts need not share a disk, so what the first has stored decides for all."""
        path = self.folder and self.folder / f"{piece}.npz"
        stored = path.read_bytes() if path and path.exists() else self._memory.get(piece, b"")
        self.resumed += piece in self._earlier
        self._earlier.discard(piece)
        stored = _from_all_hosts(stored)[0]
        return _unpacked(stored) if stored else {}

    def _write(self, piece: str, arrays: Arrays) -> Arrays:
        if self.folder:
            new = loaded_files() - self._code.keys()
            self._code |= {file: stamp(file) for file in new}
            self.folder.mkdir(parents=True, exist_ok=True)
            if new or not (self.folder / "code.json").exists():
                with write_atomically(self.folder / "code.json") as file:
                    file.write(json.dumps(self._code).encode())
            with write_atomically(self.folder / f"{piece}.npz") as file:
                file.write(_packed(arrays))
        elif self.leads:
            self._memory[piece] = _packed(arrays)
        return arrays


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _packed(arrays: dict[str, Any]) -> bytes:
    np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)
    return stream.getvalue()


def _unpacked(stored: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(stored), allow_pickle=False))


def _from_all_hosts(own: bytes) -> list[bytes]:
    if jax.process_count() == 1:
        return [own]
    lengths = process_allgather(np.int32(len(own)))
    padded = process_allgather(np.frombuffer(own.ljust(max(lengths.max(), 1)), np.uint8))
    return [row[:length].tobytes() for row, length in zip(padded, lengths, strict=True)]
