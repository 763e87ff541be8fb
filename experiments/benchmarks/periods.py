"""How often a clip's period agrees with the side camera's, beside the paper's plain method.

Real data has no true periods, but cameras that film one walk must agree.
"""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.aligning import aligned_frames
from gaitjax.io.clips import Kind, decode
from gaitjax.io.load import open_clips
from gaitjax.io.progress import Bar
from gaitjax.io.selectors import select
from gaitjax.silhouettes.frames import pad_time
from gaitjax.silhouettes.period import PERIOD_SIZE, analyse_period, estimate_period
from gaitjax.walkers import render_walk, sample_outfit, sample_walker

from ..console import Parser

TOLERANCE = 2  # frames
_SIDE = 90
_ONE_CYCLE = 32  # frames that hold a cycle of even a slow walk at 25 frames a second


def plain_period(aspect_ratio: np.ndarray) -> float:
    """Section 2.1 as written: the second peak of the smoothed aspect ratio's autocorrelation."""
    signal = np.convolve(aspect_ratio - aspect_ratio.mean(), np.ones(3) / 3, "same")
    slope = np.diff(np.correlate(signal, signal, "full")[len(signal) - 1 :][:40])
    peaks = np.flatnonzero((slope[:-1] > 0) & (slope[1:] <= 0)) + 1
    return float(peaks[1]) if len(peaks) > 1 else np.nan


def _measure(source: str) -> Iterator[tuple[str, str, int, int, float, float]]:
    with open_clips(source) as clips:
        for label, clip in Bar(clips, "Periods", unit=" clips", leave=False, disable=None):
            if clip.kind is Kind.GEI or isinstance(label.view, str):
                raise InputError(f"{source} must hold frames, with views in degrees")
            decoded = decode(clip, PERIOD_SIZE)
            if decoded.nbytes:
                frames = aligned_frames(decoded, PERIOD_SIZE, "opengait")
                found = analyse_period(pad_time(frames))
                plain = plain_period(np.asarray(found.aspect_ratio)[: len(frames)])
                yield (
                    label.subject,
                    label.sequence,
                    label.view,
                    len(frames),
                    float(found.period),
                    plain,
                )


def _report_agreement(source: str, selections: list[str]) -> None:
    rows = list(_measure(source))
    side = {row[:2]: row for row in rows if row[2] == _SIDE}
    pairs = [(row, side[row[:2]]) for row in rows if row[2] != _SIDE and row[:2] in side]
    if not pairs:
        raise InputError(f"{source} needs walks seen at {_SIDE} degrees and from another view")
    subject = np.array([row[0] for row, _ in pairs])
    (view, length, *periods), (_, side_length, *side_periods) = (
        np.array([row[2:] for row in rows]).T for rows in zip(*pairs, strict=True)
    )
    agree = np.abs(np.subtract(periods, side_periods)) <= TOLERANCE  # no period is a miss
    oblique = abs(view - _SIDE) <= 54
    groups = {f"{angle:.0f}°": view == angle for angle in np.unique(view)} | {
        "0° and 180°": abs(view - _SIDE) == 90,
        "36° to 144°": oblique,
        f"  of {_ONE_CYCLE} frames or more": oblique
        & (np.minimum(length, side_length) >= _ONE_CYCLE),
        "  without 108°": oblique & (view != 108),
    }
    for selection in selections:
        print(f"Subjects {selection}: within {TOLERANCE} frames of the {_SIDE}° camera, in percent")
        print(f"{'view':24}{'clips':>7}{'gaitjax':>9}{'plain':>7}")
        for name, members in groups.items():
            members = members & select(subject, selection, "--subjects")
            if members.any():
                ours, plain = 100 * agree[:, members].mean(1)
                print(f"{name:24}{members.sum():7}{ours:9.1f}{plain:7.1f}")


def _report_walkers(count: int) -> None:
    render, times = jax.jit(render_walk), jnp.arange(80.0)
    errors = []
    for seed in range(count):
        key = jax.random.key(seed)
        walker, outfit = sample_walker(key), sample_outfit(key, seed % 3 == 1, seed % 3 == 2)
        for view in range(0, 181, 18):
            frames = render(jax.random.fold_in(key, view), walker, outfit, float(view), times)
            errors.append(abs(float(estimate_period(frames) - walker.period)))
    print(
        f"Synthetic walkers, {len(errors)} clips: {100 * np.mean(np.less_equal(errors, 1)):.1f}% "
        f"within 1 frame of the known period, median error {np.nanmedian(errors):.2f} frames"
    )


def main(argv: list[str]) -> None:
    """Run the benchmark on its arguments."""
    parser = Parser("gaitjax benchmark periods", description=__doc__)
    add = parser.add_argument
    add("source", nargs="?", help="frames or OpenGait files; by default, synthetic walkers")
    add("--subjects", nargs="+", default=["*"], help="a table for each, such as 075..124")
    add("--walkers", type=int, default=40, help="the number of synthetic walkers")
    options = parser.parse_args(argv)
    if options.source:
        _report_agreement(options.source, options.subjects)
    else:
        _report_walkers(options.walkers)
