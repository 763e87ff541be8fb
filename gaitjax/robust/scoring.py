"""From one walk's cameras to everybody's score, in galleries that may have holes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from gaitjax.robust.closeness import Closeness
from gaitjax.robust.fusion import consensus_weights, fuse_robustly
from gaitjax.robust.matching import Evidence
from gaitjax.robust.open_set import ImpostorLaw, doubt, standard_scores

_MISFIT_SCALE = 0.1  # about the difference between two walks before one camera
_SHARED_VARIANCE = 0.5  # of a rival's error, between two views of one walk


class Fused(NamedTuple):
    """What a walk's cameras say together."""

    errors: Float[Array, "*walks subjects"]  # on one camera's scale, with the least at 0
    weights: Float[Array, "*walks cameras"]  # that each camera had; they sum to 1
    rivals: Bool[Array, "*walks subjects"]  # who was enrolled from enough of those views
    narrowing: Float[Array, " *walks"]  # of chance deviations, which several views average out


@jax.jit
def fuse_evidence(evidence: Evidence, weights: Float[ArrayLike, "*walks cameras"]) -> Fused:
    """Fuses the last of the `cameras` axes robustly. A weight of zero marks a missing camera.

    Of several cameras that match one view, those that fit it worse count less: the gallery
    probably lacks theirs.

    >>> from gaitjax.robust import fit_robust
    >>> from gaitjax.robust.matching import gather_evidence
    >>> gallery = jax.random.uniform(jax.random.key(0), (9, 2, 1, 16, 16))
    >>> evidence = gather_evidence(fit_robust(gallery), gallery[4, :, 0])
    >>> int(fuse_evidence(evidence, jnp.ones(2)).errors.argmin())
    4
    """
    errors, weights = evidence.errors, jnp.asarray(weights).astype(evidence.errors.dtype)
    counted = weights > 0
    coverage = jnp.sum(evidence.known & counted[..., None], axis=-2)
    rivals = 2 * coverage >= coverage.max(axis=-1, keepdims=True)
    alike = (evidence.view[..., None] == evidence.view[..., None, :]) & counted[..., None, :]
    least = jnp.where(alike, evidence.misfit[..., None, :], jnp.inf).min(axis=-1)
    weights = jnp.where(counted, weights * jnp.exp((least - evidence.misfit) / _MISFIT_SCALE), 0)

    shares = consensus_weights(errors, weights)
    excess = jnp.mean(errors - errors.min(axis=-1, keepdims=True), -1, where=jnp.isfinite(errors))
    unit = jnp.sum(shares * excess, axis=-1, where=counted, keepdims=True)
    fused = fuse_robustly(errors, weights)
    fused = jnp.where(jnp.isinf(fused), fused, unit * (fused - fused.min(axis=-1, keepdims=True)))
    overlap = jnp.where(alike, shares[..., None] * shares[..., None, :], 0).sum(axis=(-2, -1))
    return Fused(
        fused, shares, rivals, jnp.sqrt(_SHARED_VARIANCE + (1 - _SHARED_VARIANCE) * overlap)
    )


@jax.jit
def score_fused(
    fused: Fused, closeness: Closeness, known: Bool[Array, "*walks cameras"]
) -> Float[Array, "*walks subjects"]:
    """Standard scores, lowered by the doubt that each camera's `closeness` to the best one casts.

    Only cameras from which that person is `known` can tell. Without any, no score is left.
    """
    scores = standard_scores(fused.errors, fused.rivals)
    weights = jnp.where(known, fused.weights, 0)
    doubts = jnp.sum(weights * doubt(closeness), axis=-1, where=weights > 0) / weights.sum(axis=-1)
    trust = jnp.where(weights.any(axis=-1), jnp.exp(-doubts), 1e-6)  # which keeps their order
    return scores * trust[..., None]


def fused_law(laws: ImpostorLaw, fused: Fused) -> ImpostorLaw:
    """The laws `[*walks, cameras]` of single cameras, for the score that they give together."""
    return laws._replace(spread=laws.spread * fused.narrowing[..., None])
