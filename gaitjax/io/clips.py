"""Group a listing's files into clips, and decode one. Nothing here imports JAX."""

import enum
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io import images, skips
from gaitjax.io.dataset import Skip
from gaitjax.io.layouts import Parts, names_a_gei
from gaitjax.io.listing import IMAGE, PICKLE, VIDEO, Folder, digest
from gaitjax.io.names import natural_key
from gaitjax.io.pickles import decode_frames

MAX_FRAMES = 10_000
MAX_CLIP_PIXELS = 2**33  # 4,000 frames of full HD
_FEW_FRAMES = 8  # so few images beside other folders are previews, not a clip
_MOST_GEIS = 20  # in one folder of a user's own tree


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

    def path(self) -> str:
        return self.files.path(None if self.kind in (Kind.FRAMES, Kind.PHOTOGRAPHS) else 0)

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


def _kind_of(folders: list[Folder], source: Parts) -> Kind:
    """What the images are, judged from a sample of the folders."""
    sample = [(f, len(f.names) // 2) for f in folders[:: max(len(folders) // 12, 1)]]

    def most(pictures: list[tuple[Folder, int]]) -> bool:
        return 2 * len(pictures) > len(sample)

    if most([(f, i) for f, i in sample if names_a_gei(source + _file_parts(f, i))]):
        return Kind.GEI
    few = [(f, i) for f, i in sample if len(f.names) <= _MOST_GEIS]
    if most([(f, i) for f, i in few if images.looks_averaged(f.read(i))]):
        return Kind.GEI
    photographs = [(f, i) for f, i in sample if images.looks_photographed(f.read(i))]
    if most(photographs) and all(len(folder.names) < _FEW_FRAMES for folder, _ in photographs):
        raise photographs_error(Folder.path(*photographs[0]))
    return Kind.PHOTOGRAPHS if most(photographs) else Kind.FRAMES


def _named_by_folder(pickles: list[Folder]) -> bool:
    """Whether the files lie as OpenGait writes them, and not as `person/walk.pkl`."""
    if any(len(folder.names) > 1 for folder in pickles):
        return False
    siblings = len(pickles) > 1 and len({folder.parts[:-1] for folder in pickles}) == 1
    return not siblings or all(_file_parts(f, 0)[-1:] == f.parts[-1:] for f in pickles)


def find_clips(folders: list[Folder], source: Parts, skipped: skips.SkipCounts) -> list[Clip]:
    """The clips of the commonest kind of file. Previews and other strays go to `skipped`."""
    parents = {folder.parts[:depth] for folder in folders for depth in range(len(folder.parts))}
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
    if chosen is pictures and (kind := _kind_of(pictures, source)) is not Kind.GEI:
        return [Clip(kind, folder.parts, folder) for folder in pictures]
    if chosen is pickles and _named_by_folder(pickles):
        return [Clip(Kind.OPENGAIT, folder.parts, folder) for folder in pickles]
    kind = Kind.OPENGAIT if chosen is pickles else Kind.GEI
    return [
        Clip(kind, _file_parts(folder, index), folder.take([index]))
        for folder in chosen
        for index in range(len(folder.names))
    ]


def _check_length(frames: int, pixels_each: int, name: str) -> None:
    if frames > MAX_FRAMES or frames * pixels_each > MAX_CLIP_PIXELS:
        raise InputError(
            f"{name} is over the limit for one clip ({MAX_FRAMES:,} frames, or "
            f"{MAX_CLIP_PIXELS:,} pixels in all); cut it into walks"
        )


def _round_up(length: int, unit: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12... units, so that many frame sizes share compiled code."""
    step = unit << max((-(-length // unit)).bit_length() - 2, 0)
    return -(-length // step) * step


def pack_masks(masks: Iterable[tuple[int, np.ndarray]], length: int, name: str) -> Decoded:
    """A clip of `length` frames from its masks and their times, without holding them all."""
    packed, sizes = {}, np.zeros((length, 2), np.int32)
    for time, mask in masks:
        _check_length(length, mask.size, name)
        packed[time], sizes[time] = np.packbits(mask, axis=1, bitorder="little"), mask.shape
    if not packed:
        return Decoded([])
    height, width = sizes.max(axis=0).tolist()
    _check_length(length, height * width, name)
    # Units of 120 by 160 pixels fit the usual video sizes with little or nothing to spare.
    bits = np.zeros((length, _round_up(height, 120), _round_up(width, 160) // 8), np.uint8)
    for time, frame in packed.items():
        bits[time, : frame.shape[0], : frame.shape[1]] = frame
    return Decoded([], bits=SparseBits.of(bits.view("<u4")), sizes=sizes)


def _decode_folder(files: Folder) -> Decoded:
    order = sorted(range(len(files.names)), key=lambda index: natural_key(files.names[index]))
    skipped = skips.SkipCounts()

    def masks() -> Iterator[tuple[int, np.ndarray]]:
        for time, index in enumerate(order):
            try:
                yield time, images.decode_mask(files.read(index))
            except skips.Unusable as reason:
                skipped.add(str(reason), files.path(index))

    clip = pack_masks(masks(), len(order), files.path())
    photographs = skipped.get(skips.PHOTOGRAPH)
    if photographs and photographs.total > len(order) - sum(s.total for s in skipped.values()):
        clip = Decoded([])
    return clip._replace(skipped=list(skipped.values()))


def _decode_opengait(files: Folder) -> np.ndarray:
    frames = decode_frames(files.read(0), files.path(0))
    if not frames.size:
        raise skips.Unusable(skips.DAMAGED)
    _check_length(len(frames), frames[0].size, files.path(0))
    return images.to_grey_levels(frames)


def decode(clip: Clip, size: int) -> Decoded:
    """Read a clip's files. GEIs are scaled to `size`."""
    if clip.kind in (Kind.VIDEO, Kind.PHOTOGRAPHS):
        from gaitjax.io.video.footage import decode_footage  # late, as most clips are neither

        return decode_footage(clip)
    try:
        if clip.kind is Kind.GEI:
            return Decoded([], gei=images.decode_gei(clip.files.read(0), size))
        if clip.kind is Kind.OPENGAIT:
            return Decoded([], frames=_decode_opengait(clip.files))
    except skips.Unusable as reason:
        return Decoded([Skip(str(reason), 1, clip.path())])
    return _decode_folder(clip.files)


def decode_all(clips: list[Clip], size: int) -> list[Decoded]:
    """A worker's job."""
    return [decode(clip, size) for clip in clips]
