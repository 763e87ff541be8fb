"""Add people to a gallery file, list them, and remove them."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery import review, sources, store
from gaitjax.gallery.cameras import assign_cameras, is_unnamed
from gaitjax.gallery.records import Person, Records
from gaitjax.gallery.sources import Clip
from gaitjax.io.dataset import Dataset, Preparation, Skip
from gaitjax.io.exclusions import Exclusions
from gaitjax.io.framing import reframe_all
from gaitjax.io.labels import ONE_CAMERA
from gaitjax.io.load import Reading
from gaitjax.io.names import as_label
from gaitjax.io.scratch import sweep
from gaitjax.io.selectors import describe_reading
from gaitjax.io.skips import describe


class Enrolment(NamedTuple):
    added: int  # walks; a clip has one for each pass between turns
    repeated: int  # walks that were there already
    skipped: list[Skip]
    people: list[Person]  # everybody who is in the gallery now
    names: list[str]  # that were read from the source
    new_cameras: list[str]
    same_walks: list[tuple[str, str]]  # pairs of names under which one walk is enrolled
    advice: list[str]  # what the gallery can do now, and what would improve it
    readings: list[str]  # how each tree was read


def _located(gallery: str | os.PathLike[str]) -> Path:
    return Path(gallery).expanduser().resolve()


def enroll(
    gallery: str | os.PathLike[str],
    source: Dataset | Clip | Sequence[Clip],
    name: str | None = None,
    *,
    camera: str | None = None,
    cohort: bool = False,
    layout: str | None = None,
    exclude: str | Sequence[str] | None = None,
    subjects: str = "*",
    walks: str = "*",
    keep: Callable[[Dataset], np.ndarray] | None = None,
    segmenter: Callable | None = None,
) -> Enrolment:
    """Adds the walks in some clips to the gallery file, which is made if need be.

    They are added in one step. Clips that show no usable walk are left out, and counted.

    Args:
        gallery: The file's path.
        source: Without `name`, a `Dataset` or whatever `load_dataset` reads. With it, clips
            of that person, or folders that hold them.
        name: Whose clips these are.
        camera: The camera of all of `name`'s clips. By default it is read from their paths, or
            else is the gallery's camera that each clip resembles most, or a new one.
        cohort: These people only show how walks vary, and are never named.
        layout: What each level of a tree's folders is, as in `load_dataset`.
        exclude: Globs of a tree's paths to leave out, likewise.
        subjects: Which of its people to enrol, such as `"025..074"` or `"a*,bob"`.
        walks: Which of its walks, such as `"nm-01..nm-04"`.
        keep: Picks further among the rows of each data set.
        segmenter: Finds people in video or photographs, in place of background subtraction: a
            function from an RGB frame `[height, width, 3]` to a mask `[height, width]`.

    Returns:
        What was `added`, `repeated` and `skipped`, the `people` who are there now, the `names`
        read, `new_cameras`, pairs of names with the `same_walks`, `advice`, and in words
        the `readings` of the trees.

    Raises:
        InputError: A clip or the gallery cannot be used. The file is then untouched.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> path, data = f"{folder.name}/gallery.npz", gaitjax.synthetic_dataset(3, views=(90,))
    >>> enroll(path, data).added
    30
    >>> folder.cleanup()
    """
    path = _located(gallery)
    if name is None and camera is not None:
        raise InputError("--camera needs --name; in a tree, folders name the cameras")
    if any(label is not None and not label.strip() for label in (name, camera)):
        raise InputError("a name must not be empty")
    if name is not None and isinstance(source, Dataset):
        raise InputError("a data set names its own people; pass its templates to give them a name")
    settings = store.read(path).records.preparation if path.exists() else Preparation()
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write to the folder {path.parent}")

    reading = Reading(layout or "", Exclusions(exclude))
    if isinstance(source, Dataset):
        reading.refuse("a data set has its labels already")
        sets = [source]
    elif name is None:
        trees = sources.as_list(source)
        reading = dataclasses.replace(reading, sole_source=len(trees) == 1)
        sets = [sources.load_tree(tree, reading, settings, segmenter) for tree in trees]
        reading.excluded.refuse_idle(skip for data in sets for skip in data.skipped)
    else:
        reading.refuse("with --name the sources are one person's clips")
        sets = [sources.load_person(sources.as_list(source), as_label(name), settings, segmenter)]
    readings = list(filter(None, map(describe_reading, sets)))
    sets = sets if subjects == walks == "*" else sources.selected(sets, subjects, walks)
    sets = [data.take(keep(data)) for data in sets] if keep else sets
    for data in filter(len, sets):
        Records.check(data)
    sets = list(map(sources.only_walks, sets))
    skipped = [skip for data in sets for skip in data.skipped]
    if not any(map(len, sets)):
        raise InputError("; skipped ".join(["no clip is left to enrol", *describe(skipped)]))
    new = functools.reduce(Records.merge, [Records.of(data, cohort) for data in sets if len(data)])

    from gaitjax.gallery import fitting  # late, so that listing and bad input need not wait for JAX

    with store.locked(path):
        old = store.read(path) if path.exists() else store.Stored(new.take([]), {})
        if camera is not None:
            new = dataclasses.replace(new, camera=np.full(len(new), sources.camera_name(camera)))
        elif new.preparation == old.records.preparation:
            new = _with_cameras(new, old, guessed=name is not None)
        records = old.records.merge(new)
        if (added := len(records) - len(old.records)) or not old.fitted:
            store.write(path, fitting.fit(records))
    return Enrolment(
        added,
        sum(map(len, sets)) - added,
        skipped,
        records.people(),
        [person.name for person in new.people()],
        [camera for camera in records.cameras if camera not in old.records.cameras],
        review.same_walks(new, records),
        review.advise(records) + review.mixed_segmenters(records),
        readings,
    )


def _with_cameras(new: Records, old: store.Stored, guessed: bool) -> Records:
    """Gives each clip whose camera is not named the one that it fits best, or a new one."""
    from gaitjax.gallery.fitting import unpack
    from gaitjax.robust import match_views

    cameras = np.array(old.records.cameras, str)
    unnamed = new.camera == ONE_CAMERA
    if guessed and len(cameras) and all(map(is_unnamed, cameras)):
        unnamed[:] = True  # a view read from a path must not set one person apart
    if not unnamed.any():
        return new
    clips = new.take(unnamed)
    orders = np.zeros((len(clips), len(cameras)), int)
    if len(cameras) > 1:
        model, templates = unpack(old).model, reframe_all(clips.templates)
        orders = np.array([np.argsort(match_views(model, clip)[1]) for clip in templates])
    labels = new.camera.astype(object)
    labels[unnamed] = assign_cameras(clips, old.records, cameras[orders].tolist())
    return dataclasses.replace(new, camera=labels.astype(str))


def list_people(gallery: str | os.PathLike[str]) -> list[Person]:
    """Everybody in the gallery file, the cohort included.

    Args:
        gallery: The file's path.

    Returns:
        Each one's `name`, number of `clips`, `cameras`, and whether they are in the `cohort`.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> path, data = f"{folder.name}/gallery.npz", gaitjax.synthetic_dataset(3, views=(90,))
    >>> _ = enroll(path, data)
    >>> list_people(path)[0]
    Person(name='001', clips=10, cameras=['90'], cohort=False)
    >>> folder.cleanup()
    """
    return store.read(_located(gallery)).records.people()


def remove_people(gallery: str | os.PathLike[str], names: str | Sequence[str]) -> list[Person]:
    """Removes people and all that was fitted to them, and returns who is left.

    Args:
        gallery: The file's path.
        names: One name or several. If any is not there, nobody is removed.

    Returns:
        As `list_people`.

    >>> import tempfile, gaitjax
    >>> folder = tempfile.TemporaryDirectory()
    >>> path, data = f"{folder.name}/gallery.npz", gaitjax.synthetic_dataset(3, views=(90,))
    >>> _ = enroll(path, data)
    >>> [person.name for person in remove_people(path, "002")]
    ['001', '003']
    >>> folder.cleanup()
    """
    path = _located(gallery)
    if not path.is_file():
        store.read(path)  # raises, before a lock is made beside a file that is not there
    with store.locked(path):
        records = store.read(path).records
        # Earlier releases kept the spaces around a folder's name.
        stored = {as_label(name): name for name in sorted(records.name.tolist(), key=len)[::-1]}
        stored |= {name: name for name in records.name.tolist()}
        asked = [names] if isinstance(names, str) else names
        names = [stored.get(name) or stored.get(as_label(name), name) for name in asked]
        if absent := set(names) - stored.keys():
            raise InputError(f"{min(absent)!r} is not in {gallery}; nobody was removed")
        from gaitjax.gallery import fitting

        records = records.take(~np.isin(records.name, names))
        store.write(path, fitting.fit(records))
    sweep()
    return records.people()
