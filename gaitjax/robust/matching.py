"""Compares probes with the enrolled, part by part, without being told view or direction."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import einsum, matmul
from gaitjax.robust.description import describe, mirrored
from gaitjax.robust.model import RobustModel, log_lengths
from gaitjax.robust.parts import to_grid


class Weighting(NamedTuple):
    """The constants of `robust_errors`."""

    floor: float = 0.01  # must be positive
    distrust: float = 2.0
    view_cost: float = 1.0
    levelling: float = 2.0
    discount: float = 1.0


USUAL_WEIGHTING = Weighting()
# Logarithms of lengths, over the usual ones.
_ODD_FROM, _LEVELLED_FROM = -0.2, 0.1


class Evidence(NamedTuple):
    """What each camera says about each subject."""

    errors: Float[Array, "*cameras subjects"]
    known: Bool[Array, "*cameras subjects"]  # who was enrolled from the camera's view
    view: Int[Array, " *cameras"]
    misfit: Float[Array, " *cameras"]  # in that view


def on_grid(model: RobustModel, probes: ArrayLike) -> Float[Array, "n rows columns"]:
    probes = jnp.asarray(probes).astype(model.mean.dtype)
    if probes.ndim < 2:
        raise ValueError(f"probes must be templates [..., height, width], not {probes.shape}")
    return to_grid(probes.reshape(-1, *probes.shape[-2:]), model.mean.shape[1:])


def _described(model: RobustModel, probes: ArrayLike) -> Float[Array, "parts 2*n dim"]:
    """The probes, and then their mirror images."""
    described = describe(on_grid(model, probes), model.whitening.shape[1])
    return jnp.concatenate([described, mirrored(described)], axis=1)


class _Comparison(NamedTuple):
    """In one view, and in the terms of `robust_errors`."""

    residuals: Float[Array, "parts n subjects"]  # 1 for parts that are unrelated
    weights: Float[Array, "parts n subjects"]  # trust times credit
    misfit: Float[Array, " n"]

    @property
    def errors(self) -> Float[Array, "n subjects"]:
        return jnp.sum(self.weights * jnp.log(self.residuals), axis=0)


def _compare(
    view: RobustModel, described: Float[Array, "parts n dim"], weighting: Weighting
) -> _Comparison:
    floor, distrust, _, levelling, discount = (
        jnp.asarray(value).astype(described.dtype) for value in weighting
    )
    white = matmul(described - view.origin, view.whitening)
    logs = log_lengths(white)
    length = jnp.exp(logs)
    cosine = einsum("pnd,psd->pns", white, view.enrolled) / length[..., None]
    nearest = jnp.sort(logs - view.lengths, axis=0)[: -(-len(logs) // 3)].mean(axis=0)
    level = jnp.clip(levelling * (nearest[None] - _LEVELLED_FROM), 0, 1)
    # A part that is empty or nearly so in every template is short too, but tells nobody apart.
    usual = length.mean(axis=0, keepdims=True)
    stray = jnp.maximum(length, 0.15 * usual) * jnp.exp(-level * view.lengths)
    trust = jnp.where(length > 1e-3 * usual, stray**-distrust, 0)
    trust /= trust.sum(axis=0, keepdims=True)
    credit = jnp.exp(-discount * jnp.maximum(view.oddness, _ODD_FROM))
    residuals = (floor + jnp.maximum(1 - cosine, 0)) / (floor + 1)
    return _Comparison(residuals, trust[..., None] * credit[:, None], logs.mean(axis=0))


@jax.jit
def match_views(
    model: RobustModel,
    probes: Float[ArrayLike, "*probes height width"],
    weighting: Weighting = USUAL_WEIGHTING,
) -> tuple[Float[Array, "*probes views subjects"], Float[Array, "*probes views"]]:
    """The two terms of `robust_errors` in every view: the errors, and each view's misfit.

    The likeliest view has the least misfit. Both are infinite where nobody was enrolled.

    >>> from gaitjax.robust import fit_robust
    >>> gallery = jax.random.uniform(jax.random.key(0), (5, 2, 3, 16, 16))
    >>> int(match_views(fit_robust(gallery), gallery[3, 1, 0])[1].argmin())
    1
    """
    described = _described(model, probes)

    def match(view: RobustModel) -> tuple[Array, Array]:
        found = _compare(view, described, weighting)
        errors, misfit = found.errors.reshape(2, -1, len(view.present)), found.misfit.reshape(2, -1)
        return (
            jnp.where(view.present[None], _least_over_guesses(errors, misfit, weighting), jnp.inf),
            jnp.where(view.present.any(), misfit.min(axis=0), jnp.inf),
        )

    errors, misfit = jax.lax.map(match, model)
    batch = jnp.shape(probes)[:-2]
    return (
        errors.swapaxes(0, 1).reshape(*batch, *model.present.shape),
        misfit.T.reshape(*batch, len(model.present)),
    )


@jax.jit
def robust_errors(
    model: RobustModel,
    probes: Float[ArrayLike, "*probes height width"],
    weighting: Weighting = USUAL_WEIGHTING,
) -> Float[Array, "*probes subjects"]:
    """`min over views of (sum over parts of trust * credit * log(r) + view_cost * misfit)`.

    After whitening, `r` is `1 - cosine / (1 + floor)` between a part of the probe and of the
    subject. A part that strays far from everybody is probably covered, so its `trust` is
    proportional to `length ** -distrust`. That favours the head and the feet, which coats spare but
    a camera's move does not. So where even the nearest third of the parts are longer than usual, by
    a mean logarithm `x`, each length is divided by its usual one to the power
    `levelling * (x - 0.1)`, kept within 0..1.
    A moved camera makes every probe resemble whoever was recorded most oddly in that way, so the
    `credit` of a subject's part is its own length over the usual one, to the power `-discount`.
    Lengths below 0.82 of the usual earn no more.
    The logarithm weighs a part once more, for each subject: it is `min_w w r - log w - 1`, whose
    half-quadratic weight is `w = 1 / r`.
    A view's misfit is the mean log length of the parts, less that of the best view. A probe's
    mirror image is tried in the same way, and not being enrolled from its view counts against
    nobody.

    Args:
        model: From `fit_robust`.
        probes: `[..., height, width]` in 0..1, of any size.
        weighting: `floor`, `distrust`, `view_cost`, `levelling` and `discount`.

    Returns:
        `[..., subjects]`; the least names the probe.

    >>> from gaitjax.robust import fit_robust
    >>> gallery = jax.random.uniform(jax.random.key(0), (5, 2, 3, 16, 16))
    >>> covered = gallery[3, 1, 0].at[4:10].set(1)
    >>> int(robust_errors(fit_robust(gallery), covered).argmin())
    3
    """
    return gather_evidence(model, probes, weighting).errors


def _least_over_guesses(errors: Array, misfit: Array, weighting: Weighting) -> Array:
    """Each subject's error under the best view or direction, which the first axis runs over."""
    view_cost = jnp.asarray(weighting.view_cost).astype(errors.dtype)
    excess = jnp.where(jnp.isinf(misfit), 0, misfit - misfit.min(axis=0, keepdims=True))
    return jnp.min(errors + view_cost * excess[..., None], axis=0)


@jax.jit
def gather_evidence(
    model: RobustModel,
    probes: Float[ArrayLike, "*cameras height width"],
    weighting: Weighting = USUAL_WEIGHTING,
) -> Evidence:
    """`robust_errors`, with the view that each probe matched and how well it fits there."""
    in_each_view, misfit = match_views(model, probes, weighting)
    errors = _least_over_guesses(
        jnp.moveaxis(in_each_view, -2, 0), jnp.moveaxis(misfit, -1, 0), weighting
    )
    view_cost = jnp.asarray(weighting.view_cost).astype(errors.dtype)
    costs = in_each_view.min(axis=-1) + view_cost * jnp.where(jnp.isinf(misfit), 0, misfit)
    view = costs.argmin(axis=-1)
    # Otherwise the few who were enrolled from a view would stand out for every stranger in it.
    known = model.present[view]
    neutral = jnp.mean(errors, axis=-1, where=known, keepdims=True)
    errors = jnp.where(known | jnp.isinf(errors), errors, jnp.minimum(errors, neutral))
    return Evidence(errors, known, view, jnp.take_along_axis(misfit, view[..., None], -1)[..., 0])


@jax.jit
def part_weights(
    model: RobustModel,
    probe: Float[ArrayLike, "height width"],
    view: Int[ArrayLike, ""],
    subject: Int[ArrayLike, ""],
    weighting: Weighting = USUAL_WEIGHTING,
) -> Float[Array, " parts"]:
    """How much each part counts when `probe` is compared with one subject. They sum to 1.

    >>> from gaitjax.robust import fit_robust
    >>> gallery = jax.random.uniform(jax.random.key(0), (5, 2, 1, 16, 16))
    >>> weights = part_weights(fit_robust(gallery), gallery[3, 1, 0].at[8:].set(1), 1, 3)
    >>> bool(weights[:6].min() > 5 * weights[8:].max())
    True
    """
    one_view = jax.tree.map(lambda leaf: leaf[view], model)
    found = _compare(one_view, _described(model, probe), weighting)
    way = jnp.argmin(found.errors[:, subject] + found.misfit)
    weights = (found.weights / found.residuals)[:, way, subject]
    return weights / weights.sum()
