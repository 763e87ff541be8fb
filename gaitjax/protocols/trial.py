"""Takes one method through its steps on one split, and checks what each gives back."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.io.model import Origin
from gaitjax.method import Grid, Loop, Method, View
from gaitjax.metrics import ranks
from gaitjax.protocols.identity import digest
from gaitjax.protocols.split import Split
from gaitjax.protocols.work import Arrays, Work, pieces

_PAIRS_A_PIECE = 6_000_000  # of a probe and a template; this bounds a sparse solver's memory
_PROBES_A_PIECE = 128, 8192
_TEMPLATES_AT_ONCE = 512
_FLAGS = ("converged", "exact_view")


class Members(NamedTuple):
    """A gallery: some of the split's people, as some of its cameras saw them."""

    people: tuple[int, ...]
    views: tuple[View, ...]


class Probing(NamedTuple):
    """Which templates are probes."""

    views: tuple[View, ...]
    strangers: tuple[int, ...] = ()  # these people's gallery walks, in place of the probe walks
    change: Callable[[Grid], Grid] | None = None  # done to the templates first


class Shared:
    """The latest result of each step, which the next method may well need too."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Any, Any]] = {}

    def get(self, step: str, key: Any, compute: Callable[[], Any]) -> Any:
        if step not in self._latest or self._latest[step][0] != key:
            self._latest.pop(step, None)  # frees its memory first
            self._latest[step] = key, compute()
        return self._latest[step][1]


@dataclasses.dataclass
class Trial:
    name: str
    method: Method
    split: Split
    seed: int
    work: Work
    shared: Shared
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)  # from `Method.describe`

    def __post_init__(self) -> None:
        method, layout = self.method, (self.split.gallery_rows, self.split.probe_rows)
        rows = [
            hashlib.sha256(x.tobytes()).hexdigest() for x in (*layout, self.split.training_rows)
        ]
        self._keys = {"train": digest(rows, method.reads, method.train, method.train and self.seed)}
        for step, before in (("embed", "train"), ("enrol", "embed"), ("errors", "enrol")):
            self._keys[step] = digest(self._keys[before], getattr(method, step))
        self._keys["identify"] = digest(self._keys["embed"], method.identify)
        single = method.single and dataclasses.replace(self, method=method.single)
        self.single: Trial = single or self  # for each camera on its own

    @property
    def model(self) -> Any:
        return self.shared.get("train", self._keys["train"], self._train)

    def _train(self) -> Any:
        if self.method.train is None:
            return None
        training = self.split.grid("training", self.method.reads)
        model = self.method.train(jax.random.key(self.seed), training)
        return (
            self.work.train(self.name, self._keys["train"], model)
            if isinstance(model, Loop)
            else model
        )

    def features(self, role: str, change: Callable[[Grid], Grid] | None = None) -> Grid:
        def compute() -> Grid:
            grid = self.split.grid(role, self.method.reads)
            grid = self._embedded(change(grid) if change else grid)
            for values in jax.tree.leaves(grid):  # other methods will be given them too
                values.flags.writeable = False
            return grid

        return compute() if change else self.shared.get(role, self._keys["embed"], compute)

    def _embedded(self, grid: Grid) -> Grid:
        if self.method.embed is None:
            return grid
        found, done, leading = None, 0, grid.present.ndim
        for piece in pieces(grid, max(_TEMPLATES_AT_ONCE // grid.present[0].size, 1)):
            part = np.asarray(self.method.embed(self.model, piece))
            fits = part.shape[:leading] == piece.present.shape
            require(
                fits, f"embed must give [{str(piece.present.shape)[1:-1]}, ...], not {part.shape}"
            )
            if found is None:
                found = np.empty((len(grid.present), *part.shape[1:]), part.dtype)
            found[done : done + len(part)] = part[: len(found) - done]
            done += len(part)
        assert found is not None
        found[~grid.present] = 0
        require(
            np.isfinite(found).all(), "its features hold NaN or infinity; did training diverge?"
        )
        return dataclasses.replace(grid, templates=found)

    def members(self, people: Any = None, views: Any = None) -> Members:
        """Of these people and views, by default all, those that have a template in the others."""
        present = self.split.gallery_rows[..., 0] >= 0
        if people is not None:
            present &= np.isin(np.arange(len(present)), people)[:, None]
        present &= np.array([views is None or view in views for view in self.split.views])
        kept = tuple(self.split.views[index] for index in np.flatnonzero(present.any(axis=0)))
        return Members(tuple(np.flatnonzero(present.any(axis=1)).tolist()), kept)

    def gallery(self, members: Members) -> Grid:
        grid = self.features("gallery").in_views(members.views)
        everyone = len(members.people) == len(grid.present)
        return grid if everyone else jax.tree.map(lambda x: x[list(members.people)], grid)

    def probes(self, probing: Probing) -> Grid:
        if not probing.strangers:
            return self.features("probes", probing.change).in_views(probing.views)
        grid = self.gallery(Members(probing.strangers, probing.views))
        walks = grid.present.any(axis=1)
        return jax.tree.map(lambda x: x.swapaxes(1, 2)[walks], grid)

    def _enrolled(self, members: Members) -> Any:
        def enrol() -> Any:
            return self.method.enrol(self.model, self.gallery(members))

        enrolled = self.shared.get("enrol", (self._keys["enrol"], members), enrol)
        if self.method.describe and not self.facts:
            self.facts.update(self.method.describe(enrolled))
            if origin := self.facts.pop("trained_on", None):
                self.facts["note"] = self._check_origin(origin)
        return enrolled

    def _check_origin(self, origin: Origin) -> str:
        self.split.refuse_if_tested(origin.checksums, "the saved model was fitted on")
        made = origin.preparation, self.split.data.preparation
        alignments = {preparation.alignment for preparation in made if preparation}
        require(len(alignments) < 2, "the saved model was fitted on templates aligned otherwise")
        unknown = " It does not say on which templates: see that none is tested here."
        return f"The saved model was fitted on {origin.data or 'unnamed data'}." + unknown * (
            not origin.checksums
        )

    def _map(self, key: tuple, members: Members, function: Callable, rows: Any) -> Arrays:
        """Over walks. `rows` begins with their `Grid`."""
        atoms = len(members.people) * len(members.views) * self.split.gallery_rows.shape[2]
        most = int(np.clip(_PAIRS_A_PIECE // atoms, *_PROBES_A_PIECE)) // len(rows[0].views)
        name = hashlib.sha256(repr((key, members)).encode()).hexdigest()[:32]
        return self.work.map(self.name, name, function, rows, max(most, 1))

    def _errors(self, enrolled: Any, people: int, probes: Grid) -> Arrays:
        found = self.method.errors(enrolled, probes)
        match = (
            dict(found) if isinstance(found, Mapping) else {"errors": found, "bare": probes.present}
        )
        errors, shape = np.asarray(match.get("errors")), (*probes.present.shape, people)
        require(
            errors.shape == shape,
            f"errors must give [walks, cameras, subjects], here {shape}, not {errors.shape}",
        )
        require(not np.isnan(errors[probes.present]).any(), "some of its errors are NaN")
        return match | {"errors": np.where(probes.present[..., None], errors, 0)}

    def match(self, members: Members, probing: Probing) -> Arrays:
        """What the method's `errors` gives for every walk, over the members."""
        errors = functools.partial(self._errors, self._enrolled(members), len(members.people))
        key = self._keys["errors"], probing[:2], probing.change and digest(probing.change)
        return self._map(key, members, lambda rows: errors(rows[0]), (self.probes(probing),))

    def fuse(self, match: Mapping[str, Any], weights: np.ndarray) -> np.ndarray:
        """[walks, people]"""
        given = match["errors"] if "bare" in match else match
        fused = np.asarray(self.method.fuse(given, weights.astype(np.float32)))
        shape = len(weights), match["errors"].shape[-1]
        require(
            fused.shape == shape,
            f"fuse must give [walks, subjects], here {shape}, not {fused.shape}",
        )
        require(not np.isnan(fused[weights.any(axis=1)]).any(), "some of its fused errors are NaN")
        return fused

    def ranks(self, errors: Any, members: Members, truth: Any = None) -> np.ndarray:
        """The true subject's rank. One who is not enrolled comes after all of the split's."""
        index = np.full(len(self.split.subjects), -1)
        index[list(members.people)] = range(len(members.people))
        truth = index[self.split.truth if truth is None else truth].reshape(
            -1, *[1] * (errors.ndim - 2)
        )
        return np.where(truth < 0, len(index) + 1, ranks(errors, truth)).astype(np.int32)

    def camera_ranks(self, members: Members, views: tuple[View, ...]) -> Arrays:
        """`"ranks"` `[walks, cameras]` and the method's flags, without ever holding all errors."""
        trial, probes = self.single, self.single.probes(Probing(views))
        enrolled = trial._enrolled(members)

        def rank(rows: tuple[Grid, np.ndarray]) -> Arrays:
            match = trial._errors(enrolled, len(members.people), rows[0])
            found = self.ranks(match["errors"], members, rows[1]) * rows[0].present
            return {"ranks": found} | {flag: match[flag] for flag in _FLAGS if flag in match}

        return trial._map(
            (trial._keys["errors"], "ranks", views), members, rank, (probes, self.split.truth)
        )

    def identify(self, members: Members, false_accept: float) -> Arrays:
        """`"ranks"` and `"named"`, `[walks, cameras + 1]`, by the method's own rule."""
        assert self.method.identify
        decide = self.method.identify(self.model, self.gallery(members), false_accept)

        def answer(rows: tuple[Grid, np.ndarray]) -> Arrays:
            errors, named = decide(rows[0])
            return {"ranks": self.ranks(errors, members, rows[1]), "named": named}

        rows = self.features("probes"), self.split.truth
        return self._map((self._keys["identify"], false_accept), members, answer, rows)

    def widened(self, errors: np.ndarray, members: Members) -> np.ndarray:
        """Over all of the split's subjects, with infinity for those who are not enrolled."""
        whole = np.full((*errors.shape[:-1], len(self.split.subjects)), np.inf, errors.dtype)
        whole[..., list(members.people)] = errors
        return whole
