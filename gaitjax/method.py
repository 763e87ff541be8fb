"""The contract that every recognition method follows. See docs/own-methods.md."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import require
from gaitjax.recognition import fuse

View = int | str

# Equal settings give the very same function, by which methods are seen to share a step.
bind = functools.lru_cache(maxsize=256)(functools.partial)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Grid:
    """Templates in fixed places, with a mask for the recordings that are missing.

    The leading axes are `[subjects, views, size]` for a gallery and for training data, where `size`
    counts a person's walks, and `[walks, cameras]` for probes.

    Args:
        templates: `[*leading, height, width]`, or what the method's `embed` made of them. Zero
            where a recording is missing.
        present: `[*leading]`, true where there is a recording.
        views: The angle or the name of each view or camera.
        usual: Not for probes: which walks are in a condition that the gallery has too.
        sequence: Not for probes: each walk's index in `sequences`.
        sequences: Not for probes: the names of the walks, such as `nm-01`.

    >>> grid = Grid(np.ones((5, 1, 8, 8)), np.ones((5, 1), bool), views=(90,))
    >>> grid.in_views((0, 90)).present[0].tolist()
    [False, True]
    """

    templates: Any
    present: Any
    views: tuple[View, ...] = dataclasses.field(metadata={"static": True})
    usual: Any = None
    sequence: Any = None
    sequences: tuple[str, ...] = dataclasses.field(default=(), metadata={"static": True})

    def in_views(self, views: Sequence[View]) -> "Grid":
        """The same recordings on another axis of views. Those that it lacks are empty."""
        if tuple(views) == self.views:
            return self
        shared = [view for view in views if view in self.views]
        source, target = view_numbers(self.views, shared), view_numbers(views, shared)

        def moved(values: np.ndarray) -> np.ndarray:
            result = np.zeros((len(values), len(views), *values.shape[2:]), values.dtype)
            result[:, target] = values[:, source]
            return result

        return dataclasses.replace(jax.tree.map(moved, self), views=tuple(views))

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of a gallery or training data: each recording's template, subject and view number."""
        subject, slot, view = np.nonzero(self.present.swapaxes(1, 2))
        if self.sequence is not None:  # so that the order of sums does not depend on the holes
            order = np.lexsort((view, self.sequence[subject, view, slot], subject))
            subject, slot, view = subject[order], slot[order], view[order]
        return np.asarray(self.templates)[subject, view, slot], subject, view


def view_numbers(known: Sequence[View], views: Sequence[View], lack: str = "") -> np.ndarray:
    """The index of each of `views` in `known`. `lack` begins the message if one is not there."""
    for view in views:
        require(view in known, f"{lack} view {view!r}")
    return np.array([known.index(view) for view in views], np.int32)


class Loop(NamedTuple):
    """Long training, which `train` may return in place of a model to get progress and checkpoints.

    Its functions must be traceable by JAX.

    Args:
        prepare: `() -> data`: all that training reads and never changes.
        init: `(data) -> state`: arrays in any pytree.
        step: `(data, state, count) -> state`, after `count` more steps.
        steps: How many steps there are in all.
        model: `(data, state) -> model`.

    >>> halving = Loop(lambda: 8.0, lambda x: x, lambda _, x, n: x / 2**n, 3, lambda _, x: x)
    >>> halving.run()
    1.0
    """

    prepare: Callable[[], Any]
    init: Callable[[Any], Any]
    step: Callable[[Any, Any, int], Any]
    steps: int
    model: Callable[[Any, Any], Any]

    def run(self) -> Any:
        """The model, trained in one go."""
        data = self.prepare()
        return self.model(data, self.step(data, self.init(data), self.steps))


def sum_errors(errors: Any, weights: Any) -> jax.Array:
    """The usual fusion, of either kind of result that `Method.errors` may give."""
    return fuse(errors["errors"] if isinstance(errors, Mapping) else errors, weights)


class Method(NamedTuple):
    """A way to recognise people, as pure functions in JAX or NumPy. Only two are required.

    Args:
        enrol: `(model, gallery) -> enrolled`: all that `errors` needs to know. `gallery` is a
            `Grid` in which every subject has a template, and `model` is None without `train`.
        errors: `(enrolled, probes) -> [walks, cameras, subjects]`, in which the least names the
            probe. `probes` is a `Grid` of some of the walks, which must not affect each other.
            The result may also be a dict with these under `"errors"`, and further arrays
            `[walks, cameras, ...]` for `fuse`. Failures in one named `"converged"` are reported.
        train: `(key, training) -> model` or a `Loop`, from a `Grid` of other people.
        fuse: `(errors, weights) -> [walks, subjects]`, where `weights` is `[walks, cameras]` and
            zero for a missing camera. By default the weighted sum.
        embed: `(model, grid) -> [*leading, ...]`: features that take the templates' place in
            `enrol` and `errors`. They are computed once, however many galleries there are.
        reads: What the grids hold: `"gei"`, a feature such as `"frequency"`, or both as the
            channels `"gei+frequency"`. Or else an array with a row for each of the data's.
        single: If `errors` lets a walk's cameras affect each other, the method for one alone.
        identify: `(model, gallery, false_accept) -> decide`, a rule of the method's own for
            strangers. `decide(probes)` gives errors `[walks, cameras + 1, subjects]` and whether
            the best is named, `[walks, cameras + 1]`; the last column is for all cameras together.
        describe: `(enrolled) -> dict` of what fitting found, for the results. A `"note"` is shown.

    >>> def enrol(model, gallery):
    ...     return gallery.templates.sum((1, 2)) / gallery.present.sum((1, 2))[:, None, None]
    >>> def errors(means, probes):
    ...     return abs(probes.templates[:, :, None] - means).sum((3, 4))
    >>> import gaitjax
    >>> data = gaitjax.synthetic_dataset(3, views=(90,), size=16)
    >>> gaitjax.evaluate({"mean": Method(enrol, errors)}, data).rows[0]["rank1"]
    100.0
    """

    enrol: Callable[[Any, Grid], Any]
    errors: Callable[[Any, Grid], Any]
    train: Callable[[jax.Array, Grid], Any] | None = None
    fuse: Callable[[Any, Any], Any] = sum_errors
    embed: Callable[[Any, Grid], Any] | None = None
    reads: Any = "gei"
    single: "Method | None" = None
    identify: Callable[[Any, Grid, float], Callable[[Grid], tuple[Any, Any]]] | None = None
    describe: Callable[[Any], dict[str, Any]] | None = None
