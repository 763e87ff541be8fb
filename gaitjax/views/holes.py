"""Estimate the views that training subjects lack, so that they can still train a VTM."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

# Holes in different views lean on each other, so the views are visited in turn, many times.
_SWEEPS = 24


def fill_holes(
    features: Float[Array, "subjects views dim"], present: Bool[Array, "subjects views"]
) -> Float[Array, "subjects views dim"]:
    """Replaces each absent entry by the mix of other subjects that explains its subject best.

    In equation (6) a subject who is a weighted mean of others in some views is the same mean of
    them in all. So the weights are fitted on the other views, by ridge regression, and applied to
    the missing one. Present entries are returned as they are; absent ones are never read.
    """
    seen = present.T[:, :, None]
    by_view = jnp.where(seen, features.swapaxes(0, 1), 0)
    mean = by_view.sum(1, keepdims=True) / jnp.maximum(seen.sum(1, features.dtype)[:, None], 1)
    by_view = jnp.where(seen, by_view - mean, 0)

    def gram(x: Float[Array, "... subjects dim"]) -> Float[Array, "subjects subjects"]:
        return jnp.einsum("...sd,...td->st", x, x, precision="highest")

    def refill(total: Array, x: Array, ridge: Array, has: Array) -> tuple[Array, tuple[Array, ...]]:
        other_views = total - gram(x)
        scale = jnp.maximum(jnp.trace(total), jnp.finfo(x.dtype).tiny ** 0.5)
        similarity = other_views / scale + 1 / len(x)  # the constant makes the weights sum to 1
        among_present = jnp.where(jnp.outer(has, has), similarity, 0)
        among_present += jnp.diag(jnp.where(has, ridge + 16 * jnp.finfo(x.dtype).eps, 1))
        weights = jnp.linalg.solve(among_present, jnp.where(has[:, None], similarity, 0))
        x = jnp.where(has[:, None], x, jnp.matmul(weights.T, x, precision="highest"))
        # The next ridge is what the mix left unexplained. It vanishes for an exact model, and
        # otherwise keeps the guesses from confirming each other.
        miss = jnp.eye(len(x), dtype=x.dtype) - weights
        unexplained = (miss * jnp.matmul(similarity, miss, precision="highest")).sum(0)
        return other_views + gram(x), (x, jnp.maximum(unexplained.mean(where=~has), 0), has)

    def visit(total: Array, view: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
        has = view[-1]
        lacking = has.any() & ~has.all()
        return jax.lax.cond(lacking, lambda: refill(total, *view), lambda: (total, view))

    ridges = jnp.full(len(by_view), 1 / len(features), features.dtype)
    start = gram(by_view), (by_view, ridges, present.T)
    _, (by_view, *_) = jax.lax.fori_loop(0, _SWEEPS, lambda _, s: jax.lax.scan(visit, *s), start)
    return jnp.where(present[:, :, None], features, (by_view + mean).swapaxes(0, 1))
