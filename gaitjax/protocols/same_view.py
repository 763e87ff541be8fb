"""The protocol of Yin et al.: one gallery of every view, probed by one camera and by all."""

import functools
import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.protocols import corruption
from gaitjax.protocols.split import Split
from gaitjax.protocols.tally import Measured, Protocol, Record, Tally, cms, unconverged
from gaitjax.protocols.trial import Members, Probing, Trial
from gaitjax.settings import setting

_MOST_CAMERA_SETS = 55  # every pair of 11 cameras; larger families are sampled
_CMS_RANKS = 20


class Fusing(Protocol):
    """A protocol in which a walk's cameras are fused."""

    camera_weights: tuple[float, ...] = setting(
        (), "One for each camera, in order; empty: all 1.", 0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.camera_weights or any(self.camera_weights), "camera_weights are all zero")

    def weights(self, split: Split) -> np.ndarray:
        """[walks, cameras]"""
        weights = np.array(self.camera_weights or [1] * len(split.views), np.float32)
        require(
            len(weights) == len(split.views),
            f"camera_weights has {len(weights)} weights for {len(split.views)} cameras",
        )
        return split.seen * weights


class SameView(Fusing):
    """The gallery holds every view."""

    fewer_cameras: bool = setting(False, "Also fuse 1, 2, ... of the cameras.")
    corrupted_share: float = setting(
        0.0, "Of the cameras, rounded down, in the stress cases.", 0, 1
    )
    occlusion: bool = setting(True, "Hide half of the figure in one stress case.")

    def ignored(self) -> Collection[str]:
        return ["occlusion"] * (not self.corrupted_share)

    def describe(self, split: Split) -> str:
        self.weights(split)
        if len(split.views) == 1:
            return "Every probe is compared with the whole gallery."
        return (
            "Every probe is compared with the gallery of all views, for each camera on its own and "
            "for a walk's cameras together."
        )

    def measure(self, trial: Trial) -> Measured:
        split, members, weights = trial.split, trial.members(), self.weights(trial.split)
        match = trial.match(members, Probing(split.views))
        joint = trial.single is not trial
        alone = trial.single.match(members, Probing(split.views)) if joint else match
        single = trial.ranks(alone["errors"], members) * split.seen
        fused = _fused_ranks(trial, members, match, weights)

        def tally(fusion: str, ranks: np.ndarray, found: dict) -> Tally:
            failures = {"unconverged": unconverged(found, split.seen)}
            return Tally({"fusion": fusion}, ranks == 1, ranks > 0, extra=lambda _: failures)

        tallies = [tally("single", single, alone), tally("all", fused, match)]
        # Joint codes draw on every camera, so they cannot stand for fewer, nor one be exchanged.
        if self.fewer_cameras and not joint and len(split.views) > 1:
            tallies += _with_fewer_cameras(trial, members, match, weights)
        if not joint:
            for name, spoilt in corruption.cases(
                trial, match, self.corrupted_share, self.occlusion
            ):
                ranks = _fused_ranks(trial, members, spoilt, weights)
                tallies.append(Tally({"corruption": name}, ranks == 1, ranks > 0, kind="corrupted"))
        curve = functools.partial(cms, single, min(_CMS_RANKS, len(split.subjects)))
        curves = [{"condition": name} | curve(split.condition == name) for name in split.conditions]
        return Measured(
            ["all"],
            np.column_stack([single, fused])[..., None],
            tallies,
            {"per_camera": _by_camera(single, split), "cms": curves},
            errors=np.where(split.seen[..., None], trial.widened(match["errors"], members), np.nan),
            unconverged=unconverged(match, split.seen),
        )


def _fused_ranks(trial: Trial, members: Members, match: Any, weights: np.ndarray) -> np.ndarray:
    return trial.ranks(trial.fuse(match, weights), members) * weights.any(axis=1)


def _by_camera(ranks: np.ndarray, split: Split) -> list[Record]:
    return [
        {"condition": condition, "view": view}
        | {"rank1": float(100 * np.mean(ranks[walks, camera] == 1)), "probes": int(walks.sum())}
        for condition in split.conditions
        for camera, view in enumerate(split.views)
        if (walks := split.seen[:, camera] & (split.condition == condition)).any()
    ]


def _with_fewer_cameras(
    trial: Trial, members: Members, match: Any, weights: np.ndarray
) -> Iterator[Tally]:
    """Pooled over choices of which cameras they are."""
    cameras, random, match = (
        weights.shape[1],
        np.random.default_rng(trial.seed),
        jax.device_put(match),
    )
    for count in range(1, cameras + 1):
        if math.comb(cameras, count) <= _MOST_CAMERA_SETS:
            sets = np.array(list(itertools.combinations(range(cameras), count)))
        else:
            sets = random.random((_MOST_CAMERA_SETS, cameras)).argsort(axis=1)[:, :count]
        masks = (np.isin(np.arange(cameras), chosen) for chosen in sets)
        ranks = np.column_stack([_fused_ranks(trial, members, match, weights * m) for m in masks])
        yield Tally({"cameras": count}, ranks == 1, ranks > 0, kind="camera_counts", balanced=True)
