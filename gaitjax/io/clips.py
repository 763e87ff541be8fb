"""Group a listing's files into clips, and decode one. Nothing here imports JAX."""

import enum
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import images, skips
from gaitjax.io.dataset import Skip
from gaitjax.io.frames import ImageSequence, check_length, spread
from gaitjax.io.labels import Parts
from gaitjax.io.layouts import names_a_gei
from gaitjax.io.listing import IMAGE, PICKLE, VIDEO, Folder, digest
from gaitjax.io.pages import has_pages, only_page
from gaitjax.io.pickles import decode_frames

_FEW_FRAMES = 8  # so few images beside other folders are previews, not a clip
_MOST_GEIS = 20  # in one folder of a user's own tree
_JUDGED = 12  # images, for what a source holds


class Kind(enum.Enum):
    FRAMES = "a folder of frames"
    OPENGAIT = "an OpenGait file"
    GEI = "a gait energy image"
    VIDEO = "a video"
    PHOTOGRAPHS = "a folder of photographs"


class Clip(NamedTuple):
    """What one camera recorded of one walk."""

    kind: Kind
    parts: Parts  # the path that labels it
    files: Folder
    segmenter: Callable[[np.ndarray], Any] | None = None  # the user's own, for footage
    paged: bool = False  # its frames or photographs are the pages of one file

    def fills_a_folder(self) -> bool:
        return self.kind in (Kind.FRAMES, Kind.PHOTOGRAPHS) and not self.paged

    def path(self) -> str:
        return self.files.path(None if self.fills_a_folder() else 0)

    def sequence(self) -> ImageSequence:
        return ImageSequence(self.files, self.paged)

    def stamp(self) -> str:
        return digest(self.kind.name, self.path(), self.files.stamp)


class SparseBits(NamedTuple):
    """Packed masks `[time, h, words]` without their empty words, to pass between processes."""

    shape: tuple[int, ...]
    places: np.ndarray
    words: np.ndarray

    @classmethod
    def of(cls, words: np.ndarray) -> "SparseBits":
        places = np.flatnonzero(words != 0).astype(np.uint32)
        return cls(words.shape, places, words.reshape(-1)[places])

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + self.words.nbytes

    def dense(self) -> np.ndarray:
        bits = np.zeros(self.shape, np.uint32)
        bits.reshape(-1)[self.places] = self.words
        return bits


class Decoded(NamedTuple):
    """A clip's pixels, in the one form that is not None. All are None if nothing was usable."""

    skipped: list[Skip]
    bits: SparseBits | None = None  # skipped frames are blank
    sizes: np.ndarray | None = None  # with `bits`: [time, 2], each frame's own height and width
    frames: np.ndarray | None = None  # [time, h, w] uint8
    gei: np.ndarray | None = None  # [size, size] float32
    footage: Any = None  # a `Footage`: whoever passed through a video or photographs

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes
            for part in (self.bits, self.frames, self.gei, self.footage)
            if part is not None
        )


def _file_parts(folder: Folder, index: int) -> Parts:
    return (*folder.parts, PurePath(folder.names[index]).stem)


def photographs_error(example: str) -> InputError:
    return InputError(
        f"the images are photographs, not silhouettes (such as {example!r}); to find a walker in "
        f"photographs, every clip must be a folder of {_FEW_FRAMES} or more from a fixed camera"
    )


def _kind_of(clip: Clip, count: int, many_geis: bool = False) -> Kind | None:
    """What most of `count` of its images are. None if they are blank or unreadable."""
    try:
        frames = clip.sequence()
    except skips.Unusable:
        return None
    may_be_geis = (many_geis or len(frames) <= _MOST_GEIS) and not clip.paged
    kinds = []
    for page in frames.sample(count):
        levels = images.mask_levels(page)
        if may_be_geis and images.looks_averaged(page):
            kinds.append(Kind.GEI)
        elif levels.min() < levels.max():
            kinds.append(Kind.PHOTOGRAPHS if images.is_photograph(levels) else Kind.FRAMES)
    kind = _commonest(kinds)
    return kind if kind in (None, Kind.FRAMES) or not frames.holds_labels() else Kind.FRAMES


def _commonest(kinds: list[Kind | None] | list[Kind]) -> Kind | None:
    present = [kind for kind in (Kind.FRAMES, Kind.PHOTOGRAPHS, Kind.GEI) if kind in kinds]
    return max(present, key=kinds.count, default=None)


def _paged_files(folder: Folder) -> list[Folder]:
    """Its files that are clips by themselves. Of many files, the middle one speaks for all."""
    count = len(folder.names)
    if count >= _FEW_FRAMES and not has_pages(folder.read(count // 2)):
        return []
    return [folder.take([index]) for index in range(count) if has_pages(folder.read(index))]


def _image_clips(folders: list[Folder], skipped: skips.SkipCounts) -> list[Clip]:
    """A clip for each folder, or for each of its files that has pages."""
    paged = [(folder, _paged_files(folder)) for folder in folders]
    above = len(os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071
    # As in `001/nm-01/090/090.tif`, where the folders say it all.
    by_folder = all(
        len(files) == 1
        and (len(folder.parts) - above >= 3 or _file_parts(files[0], 0)[-1:] == folder.parts[-1:])
        for folder, files in paged
        if files
    )
    clips = []
    for folder, files in paged:
        if not files:
            clips.append(Clip(Kind.FRAMES, folder.parts, folder))
            continue
        for name in sorted(set(folder.names) - {file.names[0] for file in files}):
            skipped.add(skips.STRAY, "/".join((*folder.parts, name)))
        for file in files:
            parts = folder.parts if by_folder else _file_parts(file, 0)
            clips.append(Clip(Kind.FRAMES, parts, file, paged=True))
    return clips


def _with_kinds(clips: list[Clip], source: Parts, many_geis: bool) -> list[Clip] | None:
    """The clips as masks or photographs, judged from a sample. None if the images are GEIs."""
    sample = [clips[index] for index in spread(len(clips), _JUDGED)]
    named = [
        not clip.paged and names_a_gei(source + _file_parts(clip.files, len(clip.files.names) // 2))
        for clip in sample
    ]
    if 2 * sum(named) > len(sample):
        return None
    kinds = [_kind_of(clip, max(_JUDGED // 2 // len(sample), 1), many_geis) for clip in sample]
    usual = _commonest(kinds) or Kind.FRAMES
    if usual is Kind.GEI:
        return None
    if usual is Kind.FRAMES:
        return clips
    photographed = [clip for clip, kind in zip(sample, kinds, strict=True) if kind is usual]
    if all(len(clip.sequence()) < _FEW_FRAMES for clip in photographed):
        raise photographs_error(photographed[0].files.path(len(photographed[0].files.names) // 2))
    # One by one, so that ready masks among them do not go through background subtraction.
    return [c if _kind_of(c, 3) is Kind.FRAMES else c._replace(kind=usual) for c in clips]


def _named_by_folder(pickles: list[Folder]) -> bool:
    """Whether the files lie as OpenGait writes them, and not as `person/walk.pkl`."""
    if any(len(folder.names) > 1 for folder in pickles):
        return False
    siblings = len(pickles) > 1 and len({folder.parts[:-1] for folder in pickles}) == 1
    return not siblings or all(_file_parts(f, 0)[-1:] == f.parts[-1:] for f in pickles)


def find_clips(
    folders: list[Folder], source: Parts, skipped: skips.SkipCounts, many_geis: bool = False
) -> list[Clip]:
    """The clips of the commonest kind of file. Previews and other strays go to `skipped`.

    With `many_geis`, a folder's images may be GEIs however many they are.
    """
    parents = {folder.parts[:depth] for folder in folders for depth in range(len(folder.parts))}
    depths = Counter(len(folder.parts) for folder in folders if folder.parts not in parents)
    usual_depth = max(depths, key=depths.__getitem__, default=0)
    parents = {parts for parts in parents if len(parts) != usual_depth}  # those hold no previews
    pictures: list[Folder] = []
    pickles: list[Folder] = []
    videos: list[Folder] = []
    for folder in folders:
        names = [name.lower() for name in folder.names]
        videos += [folder.take([n]) for n, name in enumerate(names) if name.endswith(VIDEO)]
        for group, suffixes in ((pictures, IMAGE), (pickles, PICKLE)):
            indices = [index for index, name in enumerate(names) if name.endswith(suffixes)]
            if folder.parts in parents and 0 < len(indices) < _FEW_FRAMES:
                skipped.add(skips.STRAY, folder.path(indices[0]), len(indices))
            elif indices:
                group.append(folder.take(indices))

    chosen, others = (pickles, pictures) if len(pickles) > len(pictures) else (pictures, pickles)
    # Ready frames come before the videos that they were made from, but a thumbnail is no clip.
    thumbnails = chosen is pictures and all(len(folder.names) < _FEW_FRAMES for folder in chosen)
    if videos and thumbnails and len(videos) >= sum(len(folder.names) for folder in chosen):
        chosen, others = videos, [*pictures, *pickles]
    for folder in [*others, *videos * (chosen is not videos)]:
        skipped.add(skips.STRAY, folder.path(0), len(folder.names))
    if chosen is videos:
        return [Clip(Kind.VIDEO, _file_parts(video, 0), video) for video in videos]
    if (
        chosen is pictures
        and (clips := _with_kinds(_image_clips(pictures, skipped), source, many_geis)) is not None
    ):
        return clips
    if chosen is pickles and _named_by_folder(pickles):
        return [Clip(Kind.OPENGAIT, folder.parts, folder) for folder in pickles]
    kind = Kind.OPENGAIT if chosen is pickles else Kind.GEI
    return [
        Clip(kind, _file_parts(folder, index), folder.take([index]))
        for folder in chosen
        for index in range(len(folder.names))
    ]


def _round_up(length: int, unit: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12... units, so that many frame sizes share compiled code."""
    step = unit << max((-(-length // unit)).bit_length() - 2, 0)
    return -(-length // step) * step


def pack_masks(masks: Iterable[tuple[int, np.ndarray]], length: int, name: str) -> Decoded:
    """A clip of `length` frames from its masks and their times, without holding them all."""
    packed, sizes = {}, np.zeros((length, 2), np.int32)
    for time, mask in masks:
        check_length(length, mask.size, name)
        packed[time], sizes[time] = np.packbits(mask, axis=1, bitorder="little"), mask.shape
    if not packed:
        return Decoded([])
    height, width = sizes.max(axis=0).tolist()
    check_length(length, height * width, name)
    # Units of 120 by 160 pixels fit the usual video sizes with little or nothing to spare.
    bits = np.zeros((length, _round_up(height, 120), _round_up(width, 160) // 8), np.uint8)
    for time, frame in packed.items():
        bits[time, : frame.shape[0], : frame.shape[1]] = frame
    return Decoded([], bits=SparseBits.of(bits.view("<u4")), sizes=sizes)


def _decode_masks(source: Clip) -> Decoded:
    frames, skipped = source.sequence(), skips.SkipCounts()

    def masks() -> Iterator[tuple[int, np.ndarray]]:
        for time in range(len(frames)):
            try:
                yield time, frames.mask(time)
            except skips.Unusable as reason:
                skipped.add(str(reason), frames.name(time))

    clip = pack_masks(masks(), len(frames), source.path())
    photographs = skipped.get(skips.PHOTOGRAPH)
    if photographs and photographs.total > len(frames) - sum(s.total for s in skipped.values()):
        clip = Decoded([])
    return clip._replace(skipped=list(skipped.values()))


def _decode_opengait(files: Folder) -> np.ndarray:
    frames = decode_frames(files.read(0), files.path(0))
    if not frames.size:
        raise skips.Unusable(skips.DAMAGED)
    check_length(len(frames), frames[0].size, files.path(0))
    return images.to_grey_levels(frames)


def decode(clip: Clip, size: int) -> Decoded:
    """Read a clip's files. GEIs are scaled to `size`."""
    try:
        if clip.kind in (Kind.VIDEO, Kind.PHOTOGRAPHS):
            from gaitjax.io.video.footage import decode_footage  # late, as most clips are neither

            return decode_footage(clip)
        if clip.kind is Kind.GEI:
            return Decoded([], gei=images.to_gei(only_page(clip.files.read(0)), size))
        if clip.kind is Kind.OPENGAIT:
            return Decoded([], frames=_decode_opengait(clip.files))
        return _decode_masks(clip)
    except skips.Unusable as reason:
        return Decoded([Skip(str(reason), 1, clip.path())])


def decode_all(clips: list[Clip], size: int) -> list[Decoded]:
    """A worker's job."""
    return [decode(clip, size) for clip in clips]
