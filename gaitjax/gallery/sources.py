"""Turn what a user names into templates: single clips, one person's folder, or a whole tree."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError, require
from gaitjax.gallery.records import check_templates
from gaitjax.io import skips
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.framing import reframe_all
from gaitjax.io.labels import ONE_CAMERA
from gaitjax.io.layouts import public_label
from gaitjax.io.listing import IMAGE, PICKLE, VIDEO, survey
from gaitjax.io.load import Reading, load_clip, read_source
from gaitjax.io.names import as_label
from gaitjax.io.pipeline import by_passes
from gaitjax.io.selectors import select
from gaitjax.io.shapes import shows_motion
from gaitjax.io.template import Frames, Template, Trouble
from gaitjax.io.tree import clips_of, path_of

# A path to frames, a GEI image, an OpenGait file or a video; or a template [height, width].
Clip = str | os.PathLike[str] | np.ndarray


def as_list(clips: Clip | Sequence[Clip]) -> list[Clip]:
    if isinstance(clips, str | os.PathLike) or getattr(clips, "ndim", None) == 2:
        return [clips]  # type: ignore[list-item]
    if not len(clips):
        raise InputError("no clip was given")
    return list(clips)


def ready_template(gei: np.ndarray) -> Template:
    """A GEI as a clip. One frame, or a figure that stands, is no walk."""
    trouble = None if shows_motion(gei) else Trouble.NOT_WALKING
    return Template(reframe_all(gei[None])[0], trouble=trouble)


def template_of(clip: Clip, settings: Preparation, segmenter: Callable | None = None) -> Template:
    if isinstance(clip, str | os.PathLike):
        template = load_clip(os.fspath(clip), settings, segmenter=segmenter)
        return template if template.frames else ready_template(template.gei)
    gei = np.asarray(clip)
    if gei.shape != (settings.size, settings.size):
        raise InputError(
            f"this gallery takes templates of {settings.size}x{settings.size}, not {gei.shape}"
        )
    gei = gei.astype(np.float32) / (255 if gei.dtype == np.uint8 else 1)
    check_templates(gei)
    return ready_template(gei)


def _clips_in(source: Clip) -> list[tuple[Clip, str]]:
    """The clips that one person's source holds, each with the camera that its path names."""
    if not isinstance(source, str | os.PathLike):
        return [(source, ONE_CAMERA)]
    path = Path(source).expanduser().absolute()
    if not os.fspath(source) or not path.is_dir():
        return [(source, _camera_in_path(path, ()))]
    clips = clips_of(survey(path), path)
    found = [(path.joinpath(*path_of(clip)), clip.parts) for clip in clips] or [(path, ())]
    return [(clip, _camera_in_path(clip, parts)) for clip, parts in found]


def _camera_in_path(clip: Path, parts: tuple[str, ...]) -> str:
    """The view in a public set's layout, or the second of `parts` if they are walk and camera."""
    for place in (clip, clip.parent / clip.stem, *[clip.parent] * clip.is_file()):
        if label := public_label(place.parts):
            return camera_name(str(label.view))
    return camera_name(parts[1]) if len(parts) == 2 else ONE_CAMERA


def camera_name(text: str) -> str:
    """As trees name cameras, where `090` is the view 90."""
    name = as_label(text)
    return str(int(name)) if name.isdecimal() and len(name) <= 3 else name


def load_person(
    sources: Sequence[Clip], name: str, settings: Preparation, segmenter: Callable | None
) -> Dataset:
    """A row for each pass of each clip that shows a walk."""
    clips, cameras = zip(*(pair for source in sources for pair in _clips_in(source)), strict=True)
    read, skipped = [template_of(clip, settings, segmenter) for clip in clips], skips.SkipCounts()
    for number, (clip, template) in enumerate(zip(clips, read, strict=True), 1):
        example = f"template {number}" if isinstance(clip, np.ndarray) else os.fspath(clip)
        if template.segmenter and template.trouble is Trouble.TWO_PEOPLE:
            raise InputError(
                f"cannot tell who is {name!r} in {example} ({template.trouble.explained()})"
            )
        if template.trouble:
            skipped.add(skips.no_walk(template.trouble), example)
    data = Dataset(
        np.array([one.gei for one in read]),
        subject=np.full(len(read), name),
        sequence=np.full(len(read), ""),
        condition=np.full(len(read), ""),
        view=np.array(cameras),
        name=name,
        skipped=tuple(skipped.values()),
        preparation=settings,
        segmenter=max(one.segmenter for one in read),
    )
    sound = np.flatnonzero([not one.trouble for one in read])
    return by_passes(data.take(sound), [read[row].passes for row in sound])


def only_walks(data: Dataset) -> Dataset:
    """Without the rows that were made earlier from something else than a walk, which it counts."""
    skipped, idle = skips.SkipCounts(), data.partial | ~shows_motion(data.templates)
    skipped.merge(data.skipped)
    for row in np.flatnonzero(idle):
        trouble = Trouble.TOO_SHORT if data.partial[row] else Trouble.NOT_WALKING
        example = f"{data.subject[row]}/{data.sequence[row]}/{data.view[row]}"
        skipped.add(skips.no_walk(trouble), example)
    return dataclasses.replace(data.take(~idle), skipped=tuple(skipped.values()))


def load_tree(
    source: Clip, reading: Reading, settings: Preparation, segmenter: Callable | None
) -> Dataset:
    """Several people's clips. Nothing is cached, since removal could not reach such a copy."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    require(path is None or str(source), "no such file or folder: ''")
    if path is None or (path.is_file() and path.name.lower().endswith(IMAGE + PICKLE + VIDEO)):
        raise InputError(f"{path or 'a template'} is one clip; say whose with --name")
    return read_source(path, reading, settings, Frames.PASSES, cached=False, segmenter=segmenter)


def selected(sets: list[Dataset], subjects: str, walks: str) -> list[Dataset]:
    """Their rows that both selectors pick. Each item must match in one of the `sets` at least."""
    people = select(np.concatenate([data.subject for data in sets]), subjects, "--subjects")
    chosen = people & select(np.concatenate([data.sequence for data in sets]), walks, "--walks")
    masks = np.split(chosen, np.cumsum(list(map(len, sets))))
    return [data.take(mask) for data, mask in zip(sets, masks, strict=False)]
