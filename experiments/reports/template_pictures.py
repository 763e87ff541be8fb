"""Pictures of prepared data, after Figures 1 to 3 of Kusakunniran et al."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from gaitjax.io.aligning import aligned_frames
from gaitjax.io.atomic import write_atomically
from gaitjax.io.clips import decode
from gaitjax.io.dataset import Dataset
from gaitjax.io.load import Reading, open_clips
from gaitjax.silhouettes.frames import pad_time
from gaitjax.silhouettes.period import PERIOD_SIZE, analyse_period

_SUBJECTS, _VIEWS = 6, 14  # the most that a sheet shows
# Names come from users' folders.
_PLAIN_TEXT: dict[Any, bool] = {"text.parse_math": False, "text.usetex": False}


def _view_name(view: int | str) -> str:
    return view if isinstance(view, str) else f"{view}°"


@mpl.rc_context(_PLAIN_TEXT)
def period_figure(clips: Mapping[str, np.ndarray], title: str) -> Figure:
    """A column for each aligned clip `[time, h, w]`: frames, signals and autocorrelation."""
    figure = Figure((4.6 * len(clips), 7), layout="constrained")
    figure.suptitle(title)
    grid = figure.subplots(4, len(clips), squeeze=False, height_ratios=(1, 2, 2, 2))
    for axes, (name, frames) in zip(grid.T, clips.items(), strict=True):
        strip, aspect, signals, correlation = axes
        found = analyse_period(pad_time(frames))
        period, seen = float(found.period), frames.any((1, 2))
        middle = np.flatnonzero(seen)[max(seen.sum() // 2 - 9, 0) :: 3][:7]
        strip.imshow(np.hstack(list(frames[middle])), cmap="gray")
        strip.set_axis_off()
        verdict = "no period found" if np.isnan(period) else f"{period:.1f} frames a cycle"
        strip.set_title(f"{name}: {verdict}")

        aspect.plot(np.where(seen, np.asarray(found.aspect_ratio)[: len(frames)], np.nan))
        aspect.set(xlabel="frame", ylabel="aspect ratio")
        signals.plot(np.asarray(found.signals)[: len(frames), 1:], color="C0", alpha=0.35, lw=0.8)
        signals.set(xlabel="frame", ylabel="leg signals, detrended")
        curve = np.asarray(found.autocorrelation)[: len(frames)]
        correlation.plot(curve)
        correlation.set(xlabel="lag in frames", ylabel="autocorrelation")
        if not np.isnan(period):
            for lag in np.arange(period, len(curve), period):
                correlation.axvline(lag, color="C3", ls="--", lw=1)
    return figure


@mpl.rc_context(_PLAIN_TEXT)
def contact_sheet(data: Dataset, images: np.ndarray, title: str) -> Figure:
    """`images` `[n, h, w]` of the first subjects (rows) by view (columns), one walk each."""
    subjects = list(dict.fromkeys(data.subject.tolist()))[:_SUBJECTS]
    views = sorted(set(data.view.tolist()))[:_VIEWS]
    _, height, width = images.shape
    sheet = np.full((len(subjects), height + 1, len(views), width + 1), np.nan)
    for row, subject in enumerate(subjects):
        for column, view in enumerate(views):
            walks = np.flatnonzero((data.subject == subject) & (data.view == view))
            if len(walks):  # a normal walk if there is one
                pick = walks[np.argmax(data.condition[walks] == "nm")]
                sheet[row, :height, column, :width] = images[pick]

    size = max(len(views) + 1.2, 5), len(subjects) * height / width + 1
    figure = Figure(size, layout="constrained")
    axes = figure.subplots()
    axes.imshow(sheet.reshape(len(subjects) * (height + 1), -1), cmap="gray")
    axes.set_xticks((np.arange(len(views)) + 0.5) * (width + 1), map(_view_name, views))
    axes.set_yticks((np.arange(len(subjects)) + 0.5) * (height + 1), subjects)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.suptitle(title)
    return figure


def _sample_clips(data: Dataset, source: Path, reading: Reading) -> dict[str, np.ndarray]:
    """Up to three views, front to side, of the first walk that the most cameras saw."""
    walks = list(zip(data.subject.tolist(), data.sequence.tolist(), strict=True))
    walk = max(dict.fromkeys(walks[:200]), key=walks[:200].count)
    views = data.view[[other == walk for other in walks]].tolist()
    if len(views) > 6:
        views = views[: len(views) // 2 + 1]
    views = [views[0], views[len(views) // 2], views[-1]]
    with open_clips(source, reading) as clips:
        return {
            f"{'/'.join(walk)}, {_view_name(label.view)}": aligned_frames(
                decode(clip, PERIOD_SIZE), PERIOD_SIZE, "opengait"
            )
            for label, clip in clips
            if label[:2] == walk and label.view in views
        }


def draw_all(data: Dataset, source: Path, reading: Reading, folder: Path) -> list[Path]:
    """Write every picture that `data`, read from `source`, allows."""
    figures = {"templates": contact_sheet(data, data.templates, f"Templates: {data.name}")}
    for name, images in data.features.items():
        for k in range(images.shape[1]):
            title = f"The {name} feature, channel {k + 1}: {data.name}"
            figures[f"{name}-{k + 1}"] = contact_sheet(data, images[:, k], title)
    if data.frames is not None and not data.segmenter and source.suffix.lower() != ".npz":
        figures["period"] = period_figure(
            _sample_clips(data, source, reading), f"Gait period: {data.name}"
        )
    files = {folder / f"{name}.png": figure for name, figure in figures.items()}
    with warnings.catch_warnings(), mpl.rc_context(_PLAIN_TEXT):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for file, figure in files.items():
            with write_atomically(file) as stream:  # as private as the templates that it shows
                figure.savefig(stream, format="png", dpi=110)
    return list(files)
