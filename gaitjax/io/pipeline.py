"""From a listing to a data set: unpack, label, decode on all cores, and summarise in JAX."""

import contextlib
import dataclasses
import functools
import importlib
import itertools
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import archives, skips
from gaitjax.io.clips import Clip, Decoded, Kind, decode_all, photographs_error
from gaitjax.io.dataset import Dataset, Preparation, Skip
from gaitjax.io.exclusions import Exclusions
from gaitjax.io.features import matlab_hint
from gaitjax.io.journal import Journal
from gaitjax.io.labels import Label
from gaitjax.io.listing import Listing, digest, without
from gaitjax.io.progress import Bar
from gaitjax.io.template import Frames, Outcome, Template, Trouble
from gaitjax.io.tree import Tree
from gaitjax.io.workers import Workers, stream

_WORTH_PROCESSES = 3000  # files; fewer are decoded sooner than processes start
_FILES_A_JOB = {
    Kind.FRAMES: 1500,
    Kind.OPENGAIT: 4,
    Kind.GEI: 256,
    Kind.VIDEO: 1,
    Kind.PHOTOGRAPHS: 1,
}
_FILES_A_VIDEO, _FILES_A_STACK = 1000, 150  # of those, for the work that one is
_NO_WALK = set(map(skips.no_walk, Trouble))
_BYTES_AHEAD = 2**27  # decoded and waiting, which keeps workers busy while JAX starts


def _bar(description: str, total: int, unit: str, progress: bool) -> Bar:
    # A log file gets a line now and then, and a short job draws nothing.
    pause = 0.2 if sys.stderr.isatty() else 2
    timing = {"delay": pause, "mininterval": pause}
    return Bar(
        desc=description, total=total, unit=unit, leave=False, disable=not progress, **timing
    )


def unpack_all(
    listing: Listing, scratch: Path, excluded: Exclusions, workers: Workers, progress: bool
) -> None:
    """Replace the listing's archives by what they hold."""
    pending, remaining = listing.archives[:], None
    for depth in itertools.count(1):
        if not pending:
            return
        if depth > archives.MAX_DEPTH:
            raise InputError(
                f"{'/'.join(pending[0].parts)} is past the nesting limit of {archives.MAX_DEPTH} "
                "archives inside one another; extract the outer ones"
            )
        sizes = [archive.file.stat().st_size + 1 for archive in pending]
        total = sum(sizes)
        remaining = archives.allowance(total) if remaining is None else remaining
        jobs = [(a, remaining * size // total) for a, size in zip(pending, sizes, strict=True)]
        executor = workers.executor(len(jobs) > 1 and total > 2**21)
        unpack = functools.partial(archives.unpack, scratch=scratch)
        pending = []
        with _bar("Unpacking", len(jobs), " archives", progress) as bar:
            for whole, unpacked in stream(executor, unpack, jobs, 2 * workers.count):
                inner = without(excluded, whole)
                listing.folders.extend(inner.folders)
                listing.skipped.merge(inner.skipped.values())
                pending += inner.archives
                remaining -= unpacked
                bar.update()


def finish(clip: Clip, decoded: Decoded, settings: Preparation, use: Frames) -> Outcome:
    """The template of a decoded clip."""
    if decoded.gei is not None:
        return Outcome(Template(decoded.gei), [])
    if not decoded.nbytes:
        return Outcome(None, decoded.skipped)
    if decoded.footage:
        from gaitjax.io.video.reading import one_walker  # late, as below

        template, skipped = one_walker(decoded.footage, clip.path(), settings)
        return Outcome(template, decoded.skipped + skipped)
    # Imported late, so that ready GEIs never wait for JAX and workers decode meanwhile.
    from gaitjax.io.summarise import summarise

    return summarise(decoded, clip.path(), settings, use)


def _files(clip: Clip) -> int:
    return _FILES_A_STACK if clip.paged else len(clip.files.names)


def _batches(clips: list[Clip], workers: int) -> list[list[Clip]]:
    """Jobs long enough to outlast the pauses in which this process cannot collect results."""
    files = np.cumsum(list(map(_files, clips)))
    size = min(_FILES_A_JOB[clips[0].kind], -(-files[-1] // (4 * workers)))
    ends = [*np.flatnonzero(np.diff(files // size)) + 1, len(clips)]
    return [clips[start:end] for start, end in itertools.pairwise([0, *ends])]


def _row(clip: Clip, decoded: Decoded, settings: Preparation, use: Frames) -> Outcome:
    """Two people's mean is nobody's template. Other trouble only marks a data set's row."""
    template, skipped = finish(clip, decoded, settings, use)
    trouble = template and template.trouble
    if trouble and (trouble is Trouble.TWO_PEOPLE or use is Frames.PASSES):
        return Outcome(None, [Skip(skips.no_walk(trouble), 1, clip.path())])
    return Outcome(template, skipped)


def _compute(
    clips: list[Clip], settings: Preparation, use: Frames, workers: Workers
) -> Generator[Outcome, None, None]:
    if not clips:
        return
    files = sum(_FILES_A_VIDEO if c.kind is Kind.VIDEO else _files(c) for c in clips)
    batches = stream(
        # A user's segmenter may hold a model that no other process could be given.
        workers.executor(files > _WORTH_PROCESSES and clips[0].segmenter is None),
        functools.partial(decode_all, size=settings.size),
        zip(_batches(clips, workers.count)),
        ahead=2 * workers.count,
        room=lambda latest: _BYTES_AHEAD // max(sum(part.nbytes for part in latest), 2**22),
    )
    with contextlib.closing(batches):
        pairs = zip(clips, itertools.chain.from_iterable(batches), strict=True)
        complete = functools.partial(_row, settings=settings, use=use)
        if clips[0].kind is Kind.GEI:
            yield from itertools.starmap(complete, pairs)
            return
        importlib.import_module("gaitjax.io.summarise")  # while the workers start
        yield complete(*next(pairs))  # alone, or every thread would trace the same functions
        threads = max(workers.count // 2, 2)  # JAX takes a little less time than decoding
        with ThreadPoolExecutor(threads) as pool:
            yield from stream(pool, complete, pairs, 2 * threads)


def _outcomes(
    clips: list[Clip], settings: Preparation, use: Frames, workers: Workers, journal: Journal | None
) -> Generator[Outcome, None, None]:
    if journal is None or clips[0].kind is Kind.GEI:  # those are read faster than a journal is
        yield from _compute(clips, settings, use, workers)
        return
    stamps = [digest(clip.stamp(), use) for clip in clips]
    journal.keep_only(stamps)
    done = [journal.read(stamp) is not None for stamp in stamps]
    todo = [clip for clip, finished in zip(clips, done, strict=True) if not finished]
    with contextlib.closing(_compute(todo, settings, use, workers)) as computed:
        for stamp, finished in zip(stamps, done, strict=True):
            outcome = journal.read(stamp) if finished else None
            if outcome is None:
                outcome = next(computed)
                journal.write(stamp, outcome)
            yield outcome


def nothing_usable(source: Path, skipped: skips.SkipCounts) -> InputError:
    for reason in skipped.keys() & _NO_WALK if len(skipped) == 1 else ():
        return InputError(f"{source} shows no walk {reason[reason.index('(') :]}")
    found = "; ".join(skips.describe(skipped.values())) or "nothing"
    if other := skipped.get(skips.OTHER_FILE):
        found += matlab_hint([other.example, *(file.name for file in source.rglob("*.[mM]*"))])
    return InputError(
        f"{source} holds no usable silhouettes, GEIs, videos or OpenGait files, only {found}"
    )


def build_dataset(
    tree: Tree,
    skipped: skips.SkipCounts,
    source: Path,
    settings: Preparation,
    use: Frames | None,
    workers: Workers,
    journal: Journal | None,
    progress: bool,
    segmenter: Callable | None = None,
) -> Dataset:
    """Make every clip of a tree into a row, or each of its passes into one."""
    layout, rows = tree.labelling, tree.contested_first()
    use = use or (Frames.EVERY if layout.public else Frames.WALKING)
    clips = [clip._replace(segmenter=segmenter) for _, clip in rows]
    from_frames = clips[0].kind is not Kind.GEI
    if not from_frames:
        check_ready_geis(settings, source)
    shape = (settings.size, settings.size)
    templates = np.empty((len(rows), *shape), np.float32)
    features: dict[str, np.ndarray] = {}
    kept: list[tuple[Label, Clip, int, float]] = []
    passes: list[tuple[Template, ...]] = []
    photographed, segmented_by = 0, ""

    outcomes = contextlib.closing(_outcomes(clips, settings, use, workers, journal))
    with outcomes as results, _bar("Preparing", len(rows), " clips", progress) as bar:
        for (label, clip), (template, left_out) in zip(rows, results, strict=True):
            bar.update()
            skipped.merge(left_out)
            if template is None:
                photographed += any(skip.reason == skips.PHOTOGRAPH for skip in left_out)
                explained = any(skip.reason in _NO_WALK for skip in left_out)
                skipped.add(
                    skips.NO_WALKER, clip.path(), clip.kind is Kind.FRAMES and not explained
                )
            elif kept and kept[-1][0] == label:
                if not np.array_equal(templates[len(kept) - 1], template.gei):
                    raise tree.conflict(label, kept[-1][1], clip)
                skipped.add(skips.COPY, clip.path())
            else:
                templates[len(kept)], segmented_by = (
                    template.gei,
                    template.segmenter or segmented_by,
                )
                for name, images in template.features.items():
                    if name not in features:
                        features[name] = np.empty((len(rows), *images.shape), np.float32)
                    features[name][len(kept)] = images
                kept.append((label, clip, template.frames, template.period))
                passes += [template.passes] * (use is Frames.PASSES)

    if photographed > len(kept):
        raise photographs_error(skipped[skips.PHOTOGRAPH].example)
    if not kept:
        raise nothing_usable(source, skipped)
    labels, _, frames, periods = zip(*kept, strict=True)
    subject, sequence, condition, view = map(np.array, zip(*labels, strict=True))
    data = Dataset(
        templates[: len(kept)],
        subject,
        sequence,
        condition,
        view,
        layout.name,
        layout.protocol,
        skipped=tuple(skipped.values()),
        preparation=settings if from_frames else None,
        frames=np.array(frames) if from_frames else None,
        period=np.array(periods, np.float32) if from_frames else None,
        segmenter=segmented_by,
        layout=layout.layout,
    ).with_features({name: images[: len(kept)] for name, images in features.items()})
    if tree.contested():
        order = tree.natural_order(labels)
        data, passes = data.take(np.array(order)), passes and [passes[row] for row in order]
    return by_passes(data, passes)


def by_passes(data: Dataset, passes: list[tuple[Template, ...]]) -> Dataset:
    """`data` with a row for each pass of each row that has any."""
    if not any(passes):
        return data
    rows = np.repeat(np.arange(len(data)), [max(len(some), 1) for some in passes])
    templates = [
        image
        for whole, some in zip(data.templates, passes, strict=True)
        for image in [one.gei for one in some] or [whole]
    ]
    return dataclasses.replace(data.take(rows), templates=np.array(templates))


def check_ready_geis(settings: Preparation, source: Path) -> None:
    """Refuse settings that only frames could honour."""
    if settings.alignment != "opengait" or settings.whole_cycles:
        raise InputError(f"{source} holds ready templates; alignment and whole cycles need frames")
