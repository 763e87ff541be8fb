"""Compares probes with the enrolled, part by part, without being told view or direction."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.linalg import einsum, matmul
from gaitjax.robust.description import describe
from gaitjax.robust.model import RobustModel, log_lengths
from gaitjax.robust.parts import to_grid


class Weighting(NamedTuple):
    """The constants of `robust_errors`."""

    floor: float = 0.01  # must be positive
    distrust: float = 2.0
    view_cost: float = 1.0
    levelling: float = 2.0


USUAL_WEIGHTING = Weighting()


class Evidence(NamedTuple):
    """What each camera says about each subject."""

    errors: Float[Array, "*cameras subjects"]
    known: Bool[Array, "*cameras subjects"]  # who was enrolled from the camera's view
    view: Int[Array, " *cameras"]
    misfit: Float[Array, " *cameras"]  # in that view


def both_ways(model: RobustModel, probes: ArrayLike) -> Float[Array, "2 n rows columns"]:
    """The probes on the model's grid, and their mirror images."""
    probes = jnp.asarray(probes).astype(model.mean.dtype)
    if probes.ndim < 2:
        raise ValueError(f"probes must be templates [..., height, width], not {probes.shape}")
    images = to_grid(probes.reshape(-1, *probes.shape[-2:]), model.mean.shape[1:])
    return jnp.stack([images, images[..., ::-1]])


def _described(model: RobustModel, probes: ArrayLike) -> Float[Array, "parts 2*n dim"]:
    return describe(jax.lax.collapse(both_ways(model, probes), 0, 2), model.whitening.shape[1])


def _compare(
    view: RobustModel, described: Float[Array, "parts n dim"], weighting: Weighting
) -> tuple[Float[Array, "parts n subjects"], Float[Array, "parts n"], Float[Array, " n"]]:
    """In one view: `floor + r`, the parts' trust, and the misfit. See `robust_errors`."""
    floor, distrust, _, levelling = (
        jnp.asarray(value).astype(described.dtype) for value in weighting
    )
    white = matmul(described - view.origin, view.whitening)
    logs = log_lengths(white)
    length = jnp.exp(logs)
    cosine = einsum("pnd,psd->pns", white, view.enrolled) / length[..., None]
    nearest = jnp.sort(logs - view.lengths, axis=0)[: -(-len(logs) // 3)].mean(axis=0)
    level = jnp.clip(levelling * nearest[None], 0, 1)
    # A part that is empty or nearly so in every template is short too, but tells nobody apart.
    usual = length.mean(axis=0, keepdims=True)
    stray = jnp.maximum(length, 0.15 * usual) * jnp.exp(-level * view.lengths)
    trust = jnp.where(length > 1e-3 * usual, stray**-distrust, 0)
    trust /= trust.sum(axis=0, keepdims=True)
    return floor + jnp.maximum(1 - cosine, 0), trust, logs.mean(axis=0)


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
        residuals, trust, misfit = _compare(view, described, weighting)
        errors = jnp.sum(trust[..., None] * jnp.log(residuals), axis=0)
        errors, misfit = errors.reshape(2, -1, len(view.present)), misfit.reshape(2, -1)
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
    """`min over views of (sum over parts of trust * log(floor + r) + view_cost * misfit)`.

    After whitening, `r` is one minus the cosine between a part of the probe and of the subject.
    A part that strays far from everybody is probably covered, so its `trust` is proportional to
    `length ** -distrust`. That favours the head and the feet, which coats spare but a camera's
    move does not. So where even the nearest third of the parts are longer than usual, by a mean
    logarithm `x`, each length is divided by its usual one to the power `min(levelling * x, 1)`.
    The logarithm weighs a part once more, for each subject: it is
    `min_w w (floor + r) - log w - 1`, whose half-quadratic weight is `w = 1 / (floor + r)`.
    A view's misfit is the mean log length of the parts, less that of the best view. A probe's
    mirror image is tried in the same way, and not being enrolled from its view counts against
    nobody.

    Args:
        model: From `fit_robust`.
        probes: `[..., height, width]` in 0..1, of any size.
        weighting: `floor`, `distrust`, `view_cost` and `levelling`.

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
    residuals, trust, misfit = _compare(one_view, _described(model, probe), weighting)
    residuals = residuals[..., subject]
    way = jnp.argmin(jnp.sum(trust * jnp.log(residuals), axis=0) + misfit)
    weights = trust[:, way] / residuals[:, way]
    return weights / weights.sum()
