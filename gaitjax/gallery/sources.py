"""Turn what a user names into templates: single clips, one person's folder, or a whole tree."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery.records import check_templates
from gaitjax.io.clips import find_clips
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.layouts import ONE_CAMERA, recognise
from gaitjax.io.listing import IMAGE, PICKLE, survey
from gaitjax.io.load import load_clip, load_dataset
from gaitjax.io.names import as_label, is_litter
from gaitjax.io.video import VIDEO, load_video

# A path to frames, a GEI image, an OpenGait file or a video; or a template [height, width].
Clip = str | os.PathLike[str] | np.ndarray


def as_list(clips: Clip | Sequence[Clip]) -> list[Clip]:
    if isinstance(clips, str | os.PathLike) or getattr(clips, "ndim", None) == 2:
        return [clips]  # type: ignore[list-item]
    if not len(clips):
        raise InputError("no clip was given")
    return list(clips)


def template_of(clip: Clip, settings: Preparation) -> np.ndarray:
    if isinstance(clip, str | os.PathLike):
        path = Path(clip).expanduser()
        if path.suffix.lower() in VIDEO and not path.is_dir():
            return load_video(path, settings).gei
        return load_clip(os.fspath(clip), settings).gei
    template = np.asarray(clip)
    if template.shape != (settings.size, settings.size):
        raise InputError(
            f"this gallery takes templates of {settings.size}x{settings.size}, not {template.shape}"
        )
    template = template.astype(np.float32) / (255 if template.dtype == np.uint8 else 1)
    check_templates(template)
    return template


def _videos(folder: Path) -> list[Path]:
    """The videos below a folder that holds no other gait data."""
    videos = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in VIDEO and not any(map(is_litter, path.relative_to(folder).parts))
    ]
    return [] if videos and any(survey(folder)[:2]) else videos


def _clips_in(source: Clip) -> list[tuple[Clip, str]]:
    """The clips that one person's source holds, each with the camera that its path names."""
    if not isinstance(source, str | os.PathLike):
        return [(source, ONE_CAMERA)]
    path = Path(source).expanduser().absolute()
    if not os.fspath(source) or not path.is_dir():
        return [(source, _camera_in_path(path, ()))]
    found = [(video, video.relative_to(path).with_suffix("").parts) for video in _videos(path)]
    if not found:
        listing = survey(path)
        clips = find_clips(listing.folders, path.parts, listing.skipped)
        found = [(path / clip.path(), clip.parts) for clip in clips] or [(path, ())]
    return [(clip, _camera_in_path(clip, parts)) for clip, parts in found]


def _camera_in_path(clip: Path, parts: tuple[str, ...]) -> str:
    """The view in a public set's layout, or the second of `parts` if they are walk and camera."""
    for place in (clip, clip.parent / clip.stem, *[clip.parent] * clip.is_file()):
        with contextlib.suppress(InputError):  # a lone path fits no layout but a public one
            if label := recognise([()], place.parts).labels[0]:
                return str(label.view)
    return camera_name(parts[1]) if len(parts) == 2 else ONE_CAMERA


def camera_name(text: str) -> str:
    """As trees name cameras, where `090` is the view 90."""
    return str(int(text)) if text.isdecimal() and len(text) <= 3 else as_label(text)


def load_person(sources: Sequence[Clip], name: str, settings: Preparation) -> Dataset:
    clips, cameras = zip(*(pair for source in sources for pair in _clips_in(source)), strict=True)
    templates = np.array([template_of(clip, settings) for clip in clips])
    blank = np.full(len(clips), "")
    names = np.full(len(clips), name)
    return Dataset(templates, names, blank, blank, np.array(cameras), name, preparation=settings)


def load_tree(source: Clip | Dataset, settings: Preparation) -> Dataset:
    """Several people's clips. Nothing is cached, since removal could not reach such a copy."""
    if isinstance(source, Dataset):
        return source
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path is None or (path.is_file() and path.name.lower().endswith(IMAGE + PICKLE + VIDEO)):
        raise InputError(f"{path or 'a template'} is one clip; say whose with --name")
    if videos := _videos(path):
        parts = [video.relative_to(path).with_suffix("").parts for video in videos]
        layout = recognise(parts, path.absolute().parts)
        rows = [row for row in zip(videos, layout.labels, strict=True) if row[1]]
        templates = np.array([template_of(video, settings) for video, _ in rows])
        subject, walk, condition, view = map(np.array, zip(*(row[1] for row in rows), strict=True))
        return Dataset(templates, subject, walk, condition, view, layout.name, preparation=settings)
    return load_dataset(os.fspath(source), cache=False, **settings._asdict())  # type: ignore[arg-type]
