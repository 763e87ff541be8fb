"""The built-in data set: synthetic walkers, recorded and labelled in the manner of CASIA-B."""

import functools
import itertools
from collections.abc import Collection, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset, Preparation, UsualSplit
from gaitjax.io.progress import Bar
from gaitjax.silhouettes import align, gait_energy_image
from gaitjax.silhouettes.templates import FEATURES, check_features
from gaitjax.walkers import render_walk, sample_outfit, sample_walker, vary_walker

NAME = "synthetic walkers"
VIEWS = tuple(range(0, 181, 18))
SEQUENCES = tuple(
    f"{condition}-{walk:02}"
    for condition, walks in (("nm", 6), ("bg", 2), ("cl", 2))
    for walk in range(1, walks + 1)
)
# Odd, because poses half a cycle apart look nearly alike from the side.
_FRAMES_A_CYCLE = 15
_HEADING_DEVIATION = 1.5  # degrees by which a walk strays from the marked line


def synthetic_dataset(
    subjects: int = 36,
    seed: int = 0,
    views: Sequence[int] = VIEWS,
    size: int = 64,
    frequency: bool = False,
    sequences: Sequence[str] = SEQUENCES,
    features: Collection[str] = (),
) -> Dataset:
    """Gait energy images of `subjects` seeded walkers, on the walks `sequences`, seen from `views`.

    A third of the subjects are for training. A recording depends on the seed and its own labels
    alone, so a smaller set is part of a larger one.

    Args:
        subjects: How many walkers; at least 2.
        seed: Which walkers.
        views: Angles in degrees from the front.
        size: Height and width of the templates.
        frequency: Also fill `Dataset.frequency`.
        sequences: Some of `nm-01` to `nm-06`, `bg-01`, `bg-02`, `cl-01` and `cl-02`.
        features: Features to keep beside the GEI by name, as in `load_dataset`.

    Returns:
        A `Dataset` named "synthetic walkers".

    >>> data = synthetic_dataset(subjects=3, views=(0, 90), size=16)
    >>> data.templates.shape, data.protocol.test_subjects
    ((60, 16, 16), '002..003')
    """
    if subjects < 2:
        raise InputError(f"synthetic walkers need at least 2 subjects, not {subjects}")
    if not views or len(set(views)) < len(views):
        raise InputError(f"synthetic walkers need one or more distinct views, not {views}")
    if not sequences or len(set(sequences) & set(SEQUENCES)) < len(sequences):
        raise InputError(f"synthetic walkers need some of the walks {SEQUENCES}, not {sequences}")
    check_features(features)
    kept = Preparation(frequency=frequency).features + tuple(features)
    key, numbers = jax.random.key(seed), range(1, subjects + 1)
    images: dict[str, np.ndarray] = {}
    for number in Bar(numbers, f"Rendering {NAME}", unit="subject", disable=None, leave=False):
        recordings = [
            _record(key, number, walk, name[:2] == "bg", name[:2] == "cl", view, size, kept)
            for walk, name in zip(map(SEQUENCES.index, sequences), sequences, strict=True)
            for view in map(int, views)
        ]
        for name, first in recordings[0].items():
            if name not in images:
                images[name] = np.empty((subjects * len(recordings), *first.shape), np.float32)
            rows = slice((number - 1) * len(recordings), number * len(recordings))
            images[name][rows] = np.stack([recording[name] for recording in recordings])

    names = [f"{number:0{max(3, len(str(subjects)))}}" for number in numbers]
    labels = zip(*itertools.product(names, sequences, views), strict=True)
    subject, sequence, view = map(np.array, labels)
    training = max(subjects // 3, 1)
    return Dataset(
        templates=images.pop("gei"),
        subject=subject,
        sequence=sequence,
        condition=sequence.astype("U2"),
        view=view,
        name=NAME,
        protocol=UsualSplit(
            gallery_sequences="nm-01..nm-04",
            train_subjects=f"{names[0]}..{names[training - 1]}",
            test_subjects=f"{names[training]}..{names[-1]}",
        ),
    ).with_features(images)


@functools.partial(jax.jit, static_argnames=("size", "features"))
def _record(
    key: PRNGKeyArray,
    subject: Int[Array, ""],
    walk: Int[Array, ""],
    bag: Bool[Array, ""],
    coat: Bool[Array, ""],
    view: Int[Array, ""],
    size: int,
    features: tuple[str, ...],
) -> dict[str, Float[Array, "*channels size size"]]:
    """One camera's GEI of one walk, and the features that are asked for."""
    person_key, wardrobe_key, walks_key = jax.random.split(jax.random.fold_in(key, subject), 3)
    gait_key, start_key, cameras_key = jax.random.split(jax.random.fold_in(walks_key, walk), 3)
    walker = vary_walker(gait_key, sample_walker(person_key))
    outfit = sample_outfit(wardrobe_key, bag, coat)
    start, stray = jax.random.normal(start_key, (2,), jnp.float32)
    times = walker.period * (
        start + jnp.arange(_FRAMES_A_CYCLE, dtype=jnp.float32) / _FRAMES_A_CYCLE
    )
    angle = view.astype(jnp.float32) + _HEADING_DEVIATION * stray
    frames = render_walk(jax.random.fold_in(cameras_key, view), walker, outfit, angle, times)
    aligned = align(frames, size)
    others = {name: FEATURES[name](aligned, _FRAMES_A_CYCLE) for name in features}
    return {"gei": gait_energy_image(aligned), **others}
