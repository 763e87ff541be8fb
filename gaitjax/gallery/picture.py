"""Draws an identification: the clips, their best matches, and what counted."""

import os
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaitjax.gallery.answers import Identification
from gaitjax.gallery.identification import Gallery
from gaitjax.io.atomic import write_atomically
from gaitjax.io.framing import faces_away, mirror, reframe_all
from gaitjax.robust import part_weights

_MATCHES = 3
_INCHES = 1.5  # a panel


def draw_match(
    gallery: Gallery, templates: np.ndarray, result: Identification, path: str | os.PathLike[str]
) -> None:
    """Writes an owner-only PNG with a row for each of the `templates` that gave `result`."""
    matches = result.candidates[:_MATCHES]
    size = _INCHES * (2 + _MATCHES), _INCHES * len(templates) + 0.7
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 8}):
        figure = Figure(figsize=size, layout="constrained")
        # matplotlib's own wrapping would read a name with dollar signs as a formula.
        figure.suptitle(textwrap.fill(result.identity or f"unknown: {result.reason}", 90), size=10)
        panels = figure.subplots(len(templates), 2 + len(matches), squeeze=False)
        for row, template, use in zip(panels, templates, result.cameras, strict=True):
            camera, weight = use.camera, use.weight
            label = "cross-view model" if camera is None else f"view: {camera}"
            _show(row[0], template)
            row[0].set_ylabel(f"{label}\nweight {weight:.0%}")
            row[1].set_axis_off()
            if camera is not None:
                view, subject = gallery.cameras.index(camera), gallery.names.index(matches[0].name)
                _show_parts(
                    row[1], np.asarray(part_weights(gallery.model, template, view, subject))
                )
            for axes, match in zip(row[2:], matches, strict=True):
                _show(axes, _enrolled(gallery, match.name, camera))
        titles = ["clip", "weights of its parts", *(f"{m.name}\n{m.score:.1f}" for m in matches)]
        for axes, title in zip(panels[0], titles, strict=True):
            axes.set_title(title)
        with write_atomically(Path(path)) as stream:
            figure.savefig(stream, format="png", dpi=110)


def _enrolled(gallery: Gallery, name: str, camera: str | None) -> np.ndarray:
    """A person's mean template from that camera, or else from their first."""
    own = gallery.records.take(gallery.records.name == name)
    shown = own.camera == (camera if camera in own.cameras else own.cameras[0])
    walks = reframe_all(own.templates[shown])
    return np.where(faces_away(walks, walks[0])[:, None, None], mirror(walks), walks).mean(axis=0)


def _show(axes: Axes, template: np.ndarray) -> None:
    axes.imshow(template, cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])


def _show_parts(axes: Axes, weights: np.ndarray) -> None:
    """A bar level with the middle of each strip."""
    axes.barh(np.arange(1, len(weights) + 1), weights)
    axes.set(ylim=(len(weights) + 1, 0), box_aspect=1)
