"""From one walk's cameras to everybody's score, in galleries that may have holes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gaitjax.robust.fusion import consensus_weights, fuse_robustly
from gaitjax.robust.matching import best_view_errors, match_views
from gaitjax.robust.model import RobustModel
from gaitjax.robust.open_set import standard_scores

_MISFIT_SCALE = 0.1  # about the difference between two walks before one camera


class Evidence(NamedTuple):
    """What each camera says about each subject."""

    errors: Float[Array, "*cameras subjects"]
    known: Bool[Array, "*cameras subjects"]  # who was enrolled from the camera's view
    view: Int[Array, " *cameras"]
    misfit: Float[Array, " *cameras"]  # in that view


@jax.jit
def gather_evidence(
    model: RobustModel, probes: Float[ArrayLike, "*cameras height width"]
) -> Evidence:
    """`robust_errors`, except that not being enrolled from a probe's view counts against nobody.

    Otherwise the few who were would stand out for every stranger.
    """
    in_each_view, misfit = match_views(model, probes)
    errors = best_view_errors(in_each_view, misfit)
    view = jnp.argmin(in_each_view.min(axis=-1) + misfit, axis=-1)
    known = model.present[view]
    neutral = jnp.mean(errors, axis=-1, where=known, keepdims=True)
    errors = jnp.where(known | jnp.isinf(errors), errors, jnp.minimum(errors, neutral))
    return Evidence(errors, known, view, jnp.take_along_axis(misfit, view[..., None], -1)[..., 0])


@jax.jit
def weigh_evidence(
    evidence: Evidence, counted: Bool[ArrayLike, " *cameras"]
) -> tuple[Float[Array, "*walks subjects"], Float[Array, " *cameras"]]:
    """Standard scores from the cameras that are `counted`, and the weight that each one had.

    The last of the `cameras` axes is fused, and any before it are walks. Of several cameras that
    match one view, those that fit it worse count less: the gallery probably lacks theirs.

    >>> from gaitjax.robust import fit_robust
    >>> gallery = jax.random.uniform(jax.random.key(0), (9, 2, 1, 16, 16))
    >>> evidence = gather_evidence(fit_robust(gallery), gallery[4, :, 0])
    >>> int(weigh_evidence(evidence, jnp.array([True, True]))[0].argmax())
    4
    """
    counted = jnp.asarray(counted)
    coverage = jnp.sum(evidence.known & counted[..., None], axis=-2)
    rivals = 2 * coverage >= coverage.max(axis=-1, keepdims=True)
    alike = (evidence.view[..., None] == evidence.view[..., None, :]) & counted[..., None, :]
    least = jnp.where(alike, evidence.misfit[..., None, :], jnp.inf).min(axis=-1)
    weights = jnp.where(counted, jnp.exp((least - evidence.misfit) / _MISFIT_SCALE), 0)
    scores = standard_scores(fuse_robustly(evidence.errors, weights), rivals)
    return scores, consensus_weights(evidence.errors, weights)
