"""The built-in data set: synthetic walkers, recorded and labelled in the manner of CASIA-B."""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from tqdm import tqdm

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset, Protocol
from gaitjax.silhouettes import align, frequency_feature, gait_energy_image
from gaitjax.silhouettes.templates import HARMONICS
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
) -> Dataset:
    """Gait energy images of `subjects` seeded walkers, on the walks `sequences`, seen from `views`.

    A third of the subjects are for training. A recording depends on the seed and its own labels
    alone, so a smaller set is part of a larger one. `frequency` adds the frequency feature.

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
    key, numbers = jax.random.key(seed), range(1, subjects + 1)
    shape = subjects, len(sequences) * len(views)
    templates = np.empty((*shape, size, size), np.float32)
    harmonics = np.empty((*shape, HARMONICS if frequency else 0, size, size), np.float32)
    for number in tqdm(numbers, f"Rendering {NAME}", unit="subject", disable=None, leave=False):
        recordings = [
            _record(key, number, walk, name[:2] == "bg", name[:2] == "cl", view, size, frequency)
            for walk, name in zip(map(SEQUENCES.index, sequences), sequences, strict=True)
            for view in map(int, views)
        ]
        images = np.stack(recordings)
        templates[number - 1], harmonics[number - 1] = images[:, 0], images[:, 1:]

    names = [f"{number:0{max(3, len(str(subjects)))}}" for number in numbers]
    labels = zip(*itertools.product(names, sequences, views), strict=True)
    subject, sequence, view = map(np.array, labels)
    training = max(subjects // 3, 1)
    return Dataset(
        templates=templates.reshape(-1, size, size),
        frequency=harmonics.reshape(-1, HARMONICS, size, size) if frequency else None,
        subject=subject,
        sequence=sequence,
        condition=sequence.astype("U2"),
        view=view,
        name=NAME,
        protocol=Protocol(
            gallery_sequences="nm-01..nm-04",
            train_subjects=f"{names[0]}..{names[training - 1]}",
            test_subjects=f"{names[training]}..{names[-1]}",
        ),
    )


@functools.partial(jax.jit, static_argnames=("size", "frequency"))
def _record(
    key: PRNGKeyArray,
    subject: Int[Array, ""],
    walk: Int[Array, ""],
    bag: Bool[Array, ""],
    coat: Bool[Array, ""],
    view: Int[Array, ""],
    size: int,
    frequency: bool,
) -> Float[Array, "channels size size"]:
    """One camera's GEI of one walk, followed by its harmonics if asked for."""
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
    energy = gait_energy_image(aligned)[None]
    if not frequency:
        return energy
    return jnp.concatenate([energy, frequency_feature(aligned, _FRAMES_A_CYCLE)])
