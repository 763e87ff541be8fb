"""From the files of a listing to clips with labels, before anything is decoded."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gaitjax.errors import InputError
from gaitjax.io import skips
from gaitjax.io.clips import Clip, Kind, find_clips
from gaitjax.io.exclusions import exclude_flag
from gaitjax.io.labels import Label, Labelling, Parts, Place
from gaitjax.io.layouts import parse_layout, public_label, recognise
from gaitjax.io.listing import PICKLE, Folder, Listing
from gaitjax.io.names import natural_key
from gaitjax.io.own_trees import wrappers_of

Row = tuple[Label, Clip]

_FRAME = re.compile(r"(.+)[-_]\d+\.\w+")
# Words in the names of the pickles that OpenGait keeps side by side.
_OTHER_THAN_MASKS = {
    *("rgb", "rgbs", "ratio", "ratios", "pose", "poses", "smpl", "smpls", "heatmap", "heatmaps"),
    *("lidar", "pcds", "depth", "depths", "sync"),
}
_MASKS = {"sil", "sils", "silhouette", "silhouettes"}


class Tree(NamedTuple):
    labelling: Labelling
    rows: list[Row]  # in natural order, so that those with the same label are neighbours

    def contested(self) -> set[Label]:
        """Labels of several clips. Only their templates can tell whether those are copies."""
        return {
            first for (first, _), (second, _) in itertools.pairwise(self.rows) if first == second
        }

    def contested_first(self) -> list[Row]:
        """The order of work, in which a conflict shows before the rest is decoded."""
        contested = self.contested()
        return sorted(self.rows, key=lambda row: row[0] not in contested)

    def natural_order(self, labels: Sequence[Label]) -> list[int]:
        """The indices that sort these of its labels."""
        place = {label: index for index, (label, _) in enumerate(self.rows)}
        return sorted(range(len(labels)), key=lambda index: place[labels[index]])

    def conflict(self, label: Label, *clips: Clip) -> InputError:
        """For two different recordings with one label."""
        # The deeper is more likely the stray one, as in a folder of backups.
        kept, stray = sorted(clips, key=lambda clip: len(path_of(clip)))
        contested = self.contested()
        needed = [path_of(kept), *(path_of(c) for one, c in self.rows if one not in contested)]
        flag = exclude_flag(path_of(stray), needed)
        return InputError(
            f"{kept.path()!r} and {stray.path()!r} differ, but both are subject {label.subject!r}, "
            f"walk {label.sequence!r}, view {label.view!r}; leave one out, as with "
            f"{flag}, or give a --layout in which their walks differ"
        )


def _preference(name: str) -> int:
    words = set(re.split(r"[^a-z]+", name.lower()))
    if words & _OTHER_THAN_MASKS:
        return 0
    return 2 + ("aligned" in words) if words & _MASKS else 1


def _only_masks(folder: Folder, skipped: skips.SkipCounts) -> Folder:
    """Of pickles that hold one walk in several forms, the silhouettes, aligned if possible."""
    if len(folder.names) < 2 or folder.names[0].lower().endswith(".png"):  # frames, and many
        return folder
    pickles = {n: name for n, name in enumerate(folder.names) if name.lower().endswith(PICKLE)}
    best = max(map(_preference, pickles.values()), default=0)
    others = [n for n, name in pickles.items() if _preference(name) < best]
    if not others:
        return folder
    skipped.add(skips.OTHER_FORM, folder.path(others[0]), len(others))
    return folder.take([n for n in range(len(folder.names)) if n not in others])


def _clip_name(frame: str) -> str:
    """`001-nm-01-090` of `001-nm-01-090-7.jpg`."""
    return match[1] if (match := _FRAME.fullmatch(frame)) else ""


def _heaps_as_folders(folders: list[Folder]) -> list[Folder]:
    """Where only their names tell the frames of a public set's clips apart, a folder for each."""
    heaped = 0
    for folder in folders:
        if _clip_name(min(folder.names)) != _clip_name(max(folder.names)):
            clips = [name for name in set(map(_clip_name, folder.names)) if public_label((name,))]
            heaped += len(folder.names) * (len(clips) > 1)
    if 2 * heaped <= sum(len(folder.names) for folder in folders):
        return folders
    result = []
    for folder in folders:
        frames = defaultdict(list)
        for index, name in enumerate(folder.names):
            frames[_clip_name(name)].append(index)
        for name, indices in frames.items():
            title = "/".join((*folder.parts, f"{name}*"))
            result.append(folder.take(indices)._replace(title=title, heap=name or "*"))
    return result


def clips_of(listing: Listing, source: Path, layout: str = "") -> list[Clip]:
    """Its clips. What belongs to none goes to `listing.skipped`."""
    whole = _heaps_as_folders(listing.folders)
    folders = [_only_masks(folder, listing.skipped) for folder in whole]
    # Those that were a walk in several forms are named by their folder, like any other walk.
    walks = {
        f.parts for f, w in zip(folders, whole, strict=True) if len(w.names) > len(f.names) == 1
    }
    paths = [folder.parts for folder in folders]
    depth = max(map(len, paths), default=0) - len(wrappers_of(paths))
    files_are_a_level = len(parse_layout(layout)) > depth
    clips = find_clips(folders, source.parts, listing.skipped, many_geis=files_are_a_level)
    if all(clip.files.parts in walks for clip in clips):
        return [clip._replace(parts=clip.files.parts) for clip in clips]
    return [
        clip._replace(parts=(*clip.files.parts, clip.files.heap)) if clip.files.heap else clip
        for clip in clips
    ]


def path_of(clip: Clip) -> Parts:
    """Its folder or its file, below the source."""
    return clip.files.parts if clip.fills_a_folder() else (*clip.files.parts, clip.files.names[0])


def label_clips(clips: list[Clip], source: Path, layout: str, skipped: skips.SkipCounts) -> Tree:
    """Those outside the layout go to `skipped`, and so do exact copies."""
    labelling = recognise([Place(c.parts, path_of(c)) for c in clips], source.parts, layout)
    alike: dict[Label, list[Clip]] = defaultdict(list)
    for index, (label, clip) in enumerate(zip(labelling.labels, clips, strict=True)):
        if index in labelling.unlabelled:
            skipped.add(skips.UNLABELLED, clip.path())
        elif label is None:
            skipped.add(skips.STRAY, clip.path(), len(clip.files.names))
        elif label in alike and _is_copy(clip, alike[label][0]):
            skipped.add(skips.COPY, clip.path())
        else:
            alike[label].append(clip)
    keys = {name: natural_key(str(name)) for name in set(itertools.chain(*alike))}
    order = sorted(alike, key=lambda label: [keys[field] for field in label])
    return Tree(labelling, [(label, clip) for label in order for clip in alike[label]])


def _is_copy(clip: Clip, other: Clip) -> bool:
    """Byte for byte. A video may be too large to hold, and is compared once it is decoded."""
    if clip.kind is Kind.VIDEO or sorted(clip.files.names) != sorted(other.files.names):
        return False
    theirs = {name: index for index, name in enumerate(other.files.names)}
    return all(
        clip.files.read(index) == other.files.read(theirs[name])
        for index, name in enumerate(clip.files.names)
    )
