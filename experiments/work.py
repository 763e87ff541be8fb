"""Long computations over probes: in pieces, on every device, with progress and resumption."""

import functools
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from gaitjax.io.atomic import write_atomically

from .settings import require


def join_hosts(coordinator: str | None, processes: int, process: int) -> None:
    """Connects this process to the others. The coordinator listens on the named address alone."""
    require(0 <= process < processes, f"--process must be in 0..{processes - 1}, not {process}")
    if coordinator is None:
        require(processes == 1, "several --processes need --coordinator=HOST:PORT")
        return
    require(coordinator.rpartition(":")[2].isdigit(), "--coordinator must be HOST:PORT")
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        coordinator_bind_address=coordinator,
        cluster_detection_method="deactivate",
    )


class Work:
    """Keeps the finished pieces of one run in `folder`, until the run has written its results."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.leads = jax.process_index() == 0
        self.resumed = 0  # pieces that were read back rather than computed
        self._uses: Counter[str] = Counter()

    def map(
        self, name: str, function: Callable[..., Any], shared: Any, rows: Any, piece: int
    ) -> Any:
        """`function(shared, rows)`, given `piece` rows at a time on each device.

        `rows` and the result are pytrees whose leaves have one leading entry a row. Rows must not
        affect each other, and a row of zeros must be harmless: it pads the last piece.
        """
        self._uses[name] += 1
        total, devices = len(jax.tree.leaves(rows)[0]), jax.device_count()
        pieces = -(-total // (piece * devices))
        width = -(-total // (pieces * devices)) * devices
        sharded, place = _sharded(function), functools.partial(jax.tree.map, _on_devices)
        shared = jax.tree.map(functools.partial(_on_devices, split=False), shared)
        parts = []
        bar = tqdm(total=total, desc=name, unit="probe", disable=None if self.leads else True)
        with bar:
            for start in range(0, total, width):
                part = place(jax.tree.map(functools.partial(_cut, start=start, width=width), rows))
                path = self.folder / f"{name}-{self._uses[name]}-{start}-{width}.npz"
                parts.append(self._once(path, sharded, shared, part))
                bar.update(min(width, total - start))
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:total], *parts)

    def finish(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _once(self, path: Path, function: Any, *arguments: Any) -> Any:
        if _from_leader(self.leads and path.exists()):
            shapes, structure = jax.tree.flatten(function.eval_shape(*arguments))
            leaves = [np.zeros(shape.shape, shape.dtype) for shape in shapes]
            if self.leads:
                with np.load(path, allow_pickle=False) as stored:
                    leaves = list(stored.values())
            self.resumed += 1
            return jax.tree.unflatten(structure, _from_leader(leaves))
        result = jax.device_get(function(*arguments))
        if self.leads:
            self.folder.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as file:
                np.savez(file, *jax.tree.leaves(result))
        return result


def _from_leader(value: Any) -> Any:
    """Hosts need not share a disk, so what process 0 has stored decides for all."""
    return multihost_utils.broadcast_one_to_all(value) if jax.process_count() > 1 else value


def _cut(rows: np.ndarray, start: int, width: int) -> np.ndarray:
    part = np.asarray(rows[start : start + width])
    return np.pad(part, [(0, width - len(part))] + [(0, 0)] * (part.ndim - 1))


def _sharding(split: bool) -> NamedSharding:
    mesh = Mesh(np.array(jax.devices()), ("rows",))
    return NamedSharding(mesh, PartitionSpec("rows") if split else PartitionSpec())


def _on_devices(value: Any, split: bool = True) -> jax.Array:
    array = np.asarray(value)
    return jax.make_array_from_callback(array.shape, _sharding(split), lambda index: array[index])


@functools.lru_cache(maxsize=32)
def _sharded(function: Callable[..., Any]) -> Any:
    """Each device runs its own loops on its own rows; devices meet only to share the result."""
    whole, split = _sharding(False), _sharding(True)
    mapped = jax.shard_map(
        function,
        mesh=whole.mesh,
        in_specs=(whole.spec, split.spec),
        out_specs=split.spec,
        check_vma=False,
    )
    return jax.jit(mapped, out_shardings=whole)
