"""Read a whole data set, or one clip, from any supported source."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gaitjax.errors import InputError, require
from gaitjax.io import cache, pipeline
from gaitjax.io.clips import Clip, Kind, decode
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.exclusions import Exclusions
from gaitjax.io.features import matlab_hint, read_features
from gaitjax.io.journal import Journal
from gaitjax.io.labels import Label
from gaitjax.io.layouts import parse_layout
from gaitjax.io.listing import ARCHIVE, IMAGE, PICKLE, VIDEO, Listing, digest, digest_code, survey
from gaitjax.io.npz import open_npz
from gaitjax.io.prepared import METADATA, read_prepared, save_dataset
from gaitjax.io.scratch import scratch_folder
from gaitjax.io.skips import SkipCounts
from gaitjax.io.template import Frames, Template
from gaitjax.io.tree import Tree, clips_of, label_clips
from gaitjax.io.workers import Workers

if TYPE_CHECKING:
    from gaitjax.io.video.walks import Walk

_DEFAULTS = Preparation()
_MOST_LANDMARKS = 1000


@dataclasses.dataclass(frozen=True)
class Reading:
    """Which of a source's paths count, and what their levels mean. See `load_dataset`."""

    layout: str = ""
    excluded: Exclusions = dataclasses.field(default_factory=Exclusions)
    sole_source: bool = True  # of several, each may lack what a glob matches

    def __post_init__(self) -> None:
        parse_layout(self.layout)

    def refuse(self, why: str) -> None:
        """For a source without a tree of people."""
        given = self.layout or self.excluded.globs
        require(not given, f"--layout and --exclude read the folders of a tree, and {why}")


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
            kinds = ", ".join(suffixes) + matlab_hint([source.name])
            raise InputError(f"{path} is neither a folder nor a file of {kinds}")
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
    if settings.other_features:
        from gaitjax.silhouettes.templates import check_features  # likewise

        check_features(settings.other_features)


def _load_npz(source: Path, settings: Preparation) -> Dataset:
    with open_npz(source) as arrays:
        if METADATA in arrays:
            data = read_prepared(arrays, source, settings.features)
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


def _build(
    listing: Listing,
    source: Path,
    reading: Reading,
    settings: Preparation,
    use: Frames | None,
    workers: Workers,
    journal: Journal | None,
    progress: bool,
    segmenter: Callable | None = None,
) -> Dataset:
    with _opened(listing, source, reading, workers, progress) as tree:
        return pipeline.build_dataset(
            tree, listing.skipped, source, settings, use, workers, journal, progress, segmenter
        )


@contextlib.contextmanager
def _opened(
    listing: Listing, source: Path, reading: Reading, workers: Workers, progress: bool
) -> Iterator[Tree]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder()) if listing.archives else None
        stack.enter_context(workers)
        if folder:
            pipeline.unpack_all(listing, folder, reading.excluded, workers, progress)
        if reading.sole_source:
            reading.excluded.refuse_idle(listing.skipped.values())
        clips = _some_clips(listing, source, reading.layout)
        yield label_clips(clips, source, reading.layout, listing.skipped)


def _some_clips(listing: Listing, source: Path, layout: str = "") -> list[Clip]:
    if clips := clips_of(listing, source, layout):
        return clips
    raise pipeline.nothing_usable(source, listing.skipped)


def _load_cached(
    kept: Path,
    listing: Listing,
    source: Path,
    reading: Reading,
    settings: Preparation,
    use: Frames | None,
    workers: Workers,
    progress: bool,
) -> Dataset:
    package = Path(__file__).parents[1]
    code = digest_code(package / "io", package / "silhouettes")
    with cache.entry(kept, digest(source, settings, use), _landmarks(listing, source)) as home:
        key = digest(code, listing.stamp(), reading.layout, reading.excluded.globs)
        result, journal = home / f"{key}.npz", home / f"clips-{code}"
        if result.exists():
            with contextlib.suppress(InputError):  # a damaged copy is made again
                return _load_npz(result, settings)
        cache.clear(home, keep=journal)
        data = _build(listing, source, reading, settings, use, workers, Journal(journal), progress)
        save_dataset(data, result, durable=False)
    return data


def _landmarks(listing: Listing, source: Path) -> list[Path]:
    """The source and what lies nearest its top, which stand for the people in it."""
    places = {f.parts for f in listing.folders} | {a.parts for a in listing.archives}
    if len(places) < _MOST_LANDMARKS and source.is_dir():
        places |= {(*f.parts, name) for f in listing.folders for name in f.names[:_MOST_LANDMARKS]}
    above = {parts[:depth] for parts in places for depth in range(len(parts) + 1)}
    return [source.joinpath(*parts) for parts in sorted(above, key=len)[:_MOST_LANDMARKS]]


def load_dataset(
    path: str | Path,
    *,
    layout: str | None = None,
    exclude: str | Collection[str] | None = None,
    size: int = _DEFAULTS.size,
    alignment: str = _DEFAULTS.alignment,
    whole_cycles: bool = _DEFAULTS.whole_cycles,
    frequency: bool = _DEFAULTS.frequency,
    features: Collection[str] = (),
    every_frame: bool | None = None,
    segmenter: Callable | None = None,
    cache: bool = True,
    workers: int | None = None,
    progress: bool = True,
) -> Dataset:
    """Read labelled gait templates, making them from frames where need be.

    Args:
        path: A folder or archive of videos, photographs, silhouettes, GEIs or OpenGait files, in a
            public set's layout or as `person/walk[/camera]`; a prepared file; or an .npz of
            features and labels.
        layout: What each level of folders is, such as `"{view}/{subject}"`: one of `{subject}`,
            `{walk}`, `{view}`, `{condition}` and `*` for each. Or the name of a public set. By
            default the paths tell, and a tree that can be read in two ways is refused.
        exclude: Globs of the paths below `path` to leave out, such as `"old"` or `"*/bg-*"`.
        size: Height and width of the templates. An .npz keeps the size it has.
        alignment: `"opengait"`, `"height"` or `"stretch"`; see `gaitjax.silhouettes.align`.
        whole_cycles: Average over whole gait cycles, as the paper does, and not all frames.
        frequency: Also fill `Dataset.frequency`. It stays None if the source has neither frames
            nor a stored frequency feature.
        features: The same by name, for any of `gaitjax.silhouettes.templates.FEATURES`. They
            arrive in `Dataset.features`.
        every_frame: Average every frame that shows a figure, or else only those in which one
            whole person is walking. By default public sets use every frame, as their protocols
            do, and other trees do not.
        segmenter: Finds people in video or photographs, in place of background subtraction: a
            function from an RGB frame `[height, width, 3]` to a mask `[height, width]`.
        cache: Keep the work in `cache_dir()`, so that the next call or a call after a kill
            repeats none of it.
        workers: Decoding processes; by default one for each core.
        progress: Show a progress bar on stderr during long work.

    Returns:
        A `Dataset`.

    Raises:
        InputError: The source cannot be used. Single bad files are only counted, in
            `Dataset.skipped`.

    >>> import tempfile, numpy
    >>> folder = tempfile.TemporaryDirectory()
    >>> numpy.savez(f"{folder.name}/own.npz", features=numpy.eye(3), subject=["ana", "ana", "bo"])
    >>> load_dataset(f"{folder.name}/own.npz").sequence.tolist()
    ['walk1', 'walk2', 'walk1']
    >>> folder.cleanup()
    """
    settings = Preparation(size, alignment, whole_cycles).keeping(
        [*features, *["frequency"] * frequency]
    )
    use = None if every_frame is None else Frames.EVERY if every_frame else Frames.WALKING
    reading = Reading(layout or "", Exclusions(exclude))
    return read_source(path, reading, settings, use, cache, workers, progress, segmenter)


def read_source(
    path: str | Path,
    reading: Reading,
    settings: Preparation,
    use: Frames | None,
    cached: bool,
    workers: int | None = None,
    progress: bool = True,
    segmenter: Callable | None = None,
) -> Dataset:
    """`load_dataset`, which can also give a row for each pass."""
    _check(settings)
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    with _reading(path, (*ARCHIVE, ".npz")) as source:
        if source.is_file() and source.suffix.lower() == ".npz":
            if reading.sole_source:
                reading.refuse(f"{path} has its labels already")
            return _load_npz(source, settings)
        listing, pool = survey(source, reading.excluded), Workers(workers)
        # The cache could not watch a segmenter's code.
        if cached and segmenter is None and (kept := cache.writable("datasets")):
            return _load_cached(kept, listing, source, reading, settings, use, pool, progress)
        return _build(listing, source, reading, settings, use, pool, None, progress, segmenter)


@contextlib.contextmanager
def open_clips(
    path: str | Path, reading: Reading | None = None
) -> Iterator[list[tuple[Label, Clip]]]:
    """Yield a source's labelled clips, for callers that want its frames and not its templates."""
    reading = reading or Reading()
    with _reading(path, ARCHIVE) as source:
        listing = survey(source, reading.excluded)
        with _opened(listing, source, reading, Workers(), progress=False) as tree:
            yield tree.rows


def load_clip(
    path: str | Path,
    settings: Preparation = _DEFAULTS,
    *,
    every_frame: bool = False,
    segmenter: Callable | None = None,
) -> Template:
    """The template of one clip: a video, a folder of frames, a GEI image or an OpenGait file.

    Pass a data set's `preparation` as `settings` to get a template that compares with its rows.
    Unless `every_frame` is set, only frames in which one whole person is walking are used. Where
    there are none, all are averaged and `trouble` says why.
    Nothing is cached, no process is started, and a GEI does not even import JAX.

    Args:
        path: The clip.
        settings: How frames become a template.
        every_frame: Average all frames that show a figure. This needs ready masks.
        segmenter: Finds people in video or photographs, in place of background subtraction: a
            function from an RGB frame `[height, width, 3]` to a mask `[height, width]`.

    Returns:
        A `Template`, with the `gei`, how many `frames` made it, their `period`, and any `trouble`.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> import PIL.Image
    >>> gei = gaitjax.synthetic_dataset(2, views=(90,)).templates[0]
    >>> PIL.Image.fromarray((255 * gei).astype("uint8")).save(f"{folder.name}/walk.png")
    >>> load_clip(f"{folder.name}/walk.png").gei.shape
    (64, 64)
    >>> folder.cleanup()
    """
    _check(settings)
    use = Frames.EVERY if every_frame else Frames.WALKING
    with _one_clip(path, segmenter) as (clip, skipped):
        if clip.kind is Kind.GEI:
            pipeline.check_ready_geis(settings, Path(path))
        template, left_out = pipeline.finish(clip, decode(clip, settings.size), settings, use)
        if template is None:
            skipped.merge(left_out)
            raise pipeline.nothing_usable(Path(path), skipped)
        return template


@contextlib.contextmanager
def _one_clip(path: str | Path, segmenter: Callable | None) -> Iterator[tuple[Clip, SkipCounts]]:
    with _reading(path, IMAGE + PICKLE + VIDEO) as source:
        listing = survey(source)
        clips = _some_clips(listing, source)
        if len(clips) > 1:
            raise InputError(
                f"{path} holds {len(clips)} clips, such as {clips[0].path()!r}; give one of them"
            )
        yield clips[0]._replace(segmenter=segmenter), listing.skipped


def as_footage(path: str | Path, segmenter: Callable | None = None) -> Clip | None:
    """The clip at `path` if people must still be found in it, and None if it holds masks."""
    with _one_clip(path, segmenter) as (clip, _):
        if clip.kind not in (Kind.VIDEO, Kind.PHOTOGRAPHS):
            return None
        from gaitjax.io.video.footage import holds_masks  # late, as most clips are no footage

        return None if holds_masks(clip) else clip


def find_walks(
    path: str | Path, settings: Preparation = _DEFAULTS, *, segmenter: Callable | None = None
) -> "Iterator[Walk]":
    """Every pass of everybody through a fixed camera's picture, in constant memory.

    Args:
        path: A colour or grey video, or a folder of photographs.
        settings: How a walk's frames become its template.
        segmenter: Finds people in video or photographs, in place of background subtraction: a
            function from an RGB frame `[height, width, 3]` to a mask `[height, width]`.

    Returns:
        An iterator that gives each `Walk` soon after it ends.

    Raises:
        InputError: It cannot be read or, at its end, it showed no walk. The message says why.

    >>> import tempfile, gaitjax
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gaitjax.synthetic_video(f"{folder}/walk.mp4", [gaitjax.Passage(subject=1)])
    ...     [walk.template.direction for walk in find_walks(f"{folder}/walk.mp4")]
    ['left']
    """
    from gaitjax.io.video.reading import stream_walks  # late, as it imports JAX

    _check(settings)
    if (clip := as_footage(path, segmenter)) is None:
        raise InputError(f"{path} holds silhouettes already, and no pictures to find people in")
    return (walk for update in stream_walks(clip, settings) for walk in update.walks)
