"""Read a whole data set, or one clip, from any supported source."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from gaitjax.errors import InputError
from gaitjax.io import pipeline
from gaitjax.io.cache import cache_dir
from gaitjax.io.clips import Clip, Kind, decode, find_clips
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.features import read_features
from gaitjax.io.journal import Journal
from gaitjax.io.layouts import Label
from gaitjax.io.listing import ARCHIVE, IMAGE, PICKLE, Listing, digest, survey
from gaitjax.io.npz import open_npz
from gaitjax.io.prepared import METADATA, read_prepared, save_dataset
from gaitjax.io.template import Template
from gaitjax.io.workers import Workers

_DEFAULTS = Preparation()


@contextlib.contextmanager
def _reading(path: str | Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Yield the checked, absolute path, and report the system's errors as bad input."""
    try:
        source = Path(path).expanduser().absolute()
        if not str(path) or not source.exists():
            raise InputError(f"no such file or folder: {str(path)!r}")
        if source.is_dir():
            source = source.resolve()
        elif not (source.is_file() and source.name.lower().endswith(suffixes)):
            raise InputError(f"{path} is neither a folder nor a file of {', '.join(suffixes)}")
        yield source
    except OSError as error:
        raise InputError(f"cannot load {path}: {error}") from error


def _check(settings: Preparation) -> None:
    if not 8 <= settings.size <= 512:
        raise InputError(f"size must be from 8 to 512 pixels, not {settings.size}")
    if settings.alignment != _DEFAULTS.alignment:
        from gaitjax.silhouettes.alignment import ALIGNMENTS  # late, as it imports JAX

        if settings.alignment not in ALIGNMENTS:
            raise InputError(f"alignment must be one of {ALIGNMENTS}, not {settings.alignment!r}")


def _load_npz(source: Path, settings: Preparation) -> Dataset:
    with open_npz(source) as arrays:
        if METADATA in arrays:
            data = read_prepared(arrays, source, settings.frequency)
        else:
            data = read_features(arrays, source)
    stored = (data.preparation or _DEFAULTS)._replace(size=data.templates.shape[1])
    for name in ("size", "alignment", "whole_cycles"):
        if getattr(settings, name) not in (getattr(_DEFAULTS, name), getattr(stored, name)):
            raise InputError(
                f"{source} holds ready templates that were not made with "
                f"{name}={getattr(settings, name)!r}; prepare them again from the frames"
            )
    return data


def _code_stamp() -> str:
    """Changes with the code that makes templates, so that an upgrade never reuses stale ones."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("io/*.py"), *package.glob("silhouettes/*.py")])
    return digest([file.read_bytes() for file in files])


def _load_cached(
    listing: Listing, source: Path, settings: Preparation, workers: Workers, progress: bool
) -> Dataset:
    home = cache_dir() / "datasets" / digest(source, settings)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    code = _code_stamp()
    result = home / f"{digest(code, listing.stamp())}.npz"
    with FileLock(home / "lock"):  # a second run waits, and then finds the result
        if result.exists():
            with contextlib.suppress(InputError):  # a damaged copy is made again
                return _load_npz(result, settings)
        journal, scratch = home / f"clips-{code}", home / "unpacked"
        for stale in set(home.iterdir()) - {home / "lock", journal}:
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        scratch.mkdir()
        try:
            with workers:
                pipeline.unpack_all(listing, scratch, workers, progress)
                data = pipeline.build_dataset(
                    listing, source, settings, workers, Journal(journal), progress
                )
        finally:
            shutil.rmtree(scratch)
        save_dataset(data, result, durable=False)
    return data


def load_dataset(
    path: str | Path,
    *,
    size: int = _DEFAULTS.size,
    alignment: str = _DEFAULTS.alignment,
    whole_cycles: bool = _DEFAULTS.whole_cycles,
    frequency: bool = _DEFAULTS.frequency,
    cache: bool = True,
    workers: int | None = None,
    progress: bool = True,
) -> Dataset:
    """Read labelled gait templates, making them from frames where need be.

    Args:
        path: A folder or archive of silhouettes, GEIs or OpenGait files, in a public set's layout
            or as `person/walk[/camera]`; a prepared file; or an .npz of features and labels.
        size: Height and width of the templates. An .npz keeps the size it has.
        alignment: `"opengait"`, `"height"` or `"stretch"`; see `gaitjax.silhouettes.align`.
        whole_cycles: Average over whole gait cycles, as the paper does, and not all frames.
        frequency: Also fill `Dataset.frequency`. It stays None if the source has neither frames
            nor a stored frequency feature.
        cache: Keep the work in `cache_dir()`, so that the next call or a call after a kill
            repeats none of it.
        workers: Decoding processes; by default one for each core.
        progress: Show a progress bar on stderr during long work.

    Raises:
        InputError: The source cannot be used. Single bad files are only counted, in
            `Dataset.skipped`.
    """
    settings = Preparation(size, alignment, whole_cycles, frequency)
    _check(settings)
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    with _reading(path, (*ARCHIVE, ".npz")) as source:
        if source.is_file() and source.suffix.lower() == ".npz":
            return _load_npz(source, settings)
        listing, pool = survey(source), Workers(workers)
        if cache:
            return _load_cached(listing, source, settings, pool, progress)
        with tempfile.TemporaryDirectory() as scratch, pool:
            pipeline.unpack_all(listing, Path(scratch), pool, progress)
            return pipeline.build_dataset(listing, source, settings, pool, None, progress)


@contextlib.contextmanager
def open_clips(path: str | Path) -> Iterator[list[tuple[Label, Clip]]]:
    """Yield a source's labelled clips, for callers that want its frames and not its templates."""
    with _reading(path, ARCHIVE) as source, tempfile.TemporaryDirectory() as scratch:
        listing = survey(source)
        with Workers() as workers:
            pipeline.unpack_all(listing, Path(scratch), workers, progress=False)
        yield pipeline.label_clips(listing, source)[1]


def load_clip(path: str | Path, settings: Preparation = _DEFAULTS) -> Template:
    """The template of one clip: a folder of frames, a GEI image or an OpenGait file.

    Pass a data set's `preparation` as `settings` to get a template that compares with its rows.
    Nothing is cached, no process is started, and a GEI does not even import JAX.
    """
    _check(settings)
    with _reading(path, IMAGE + PICKLE) as source:
        listing = survey(source)
        clips = find_clips(listing.folders, source.parts, listing.skipped)
        if len(clips) > 1:
            raise InputError(
                f"{path} holds {len(clips)} clips, such as {clips[0].path()!r}; give one of them"
            )
        for clip in clips:
            if clip.kind is Kind.GEI:
                pipeline.check_ready_geis(settings, source)
            template, skipped = pipeline.finish(clip, decode(clip, settings.size), settings)
            if template is not None:
                return template
            listing.skipped.merge(skipped)
        raise pipeline.nothing_usable(source, listing.skipped)
