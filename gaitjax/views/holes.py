"""Estimate the views that training subjects lack, so that they can still train a VTM."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from gaitjax.linalg import cholesky, cholesky_solve, einsum, matmul

# Holes in different views lean on each other, so the views are visited in turn, many times.
_SWEEPS = 24
_View = tuple[Array, Array, Array]  # features, their unexplained share, and which are present


@jax.jit
def fill_holes(
    features: Float[Array, "subjects views dim"], present: Bool[Array, "subjects views"]
) -> tuple[Float[Array, "subjects views dim"], Float[Array, "subjects views"]]:
    """Replaces each absent entry by the mix of other subjects that explains its subject best.

    In equation (6) a subject who is a weighted mean of others in some views is the same mean of
    them in all. So the weights are fitted on the other views, by ridge regression, and applied to
    the missing one. Present entries are returned as they are; absent ones are never read.

    Also returns each entry's doubt: the squared error that its mix leaves in an average other view.
    """
    seen = present.T[:, :, None]
    by_view = jnp.where(seen, features.swapaxes(0, 1), 0)
    mean = by_view.sum(1, keepdims=True) / jnp.maximum(seen.sum(1, features.dtype)[:, None], 1)
    by_view = jnp.where(seen, by_view - mean, 0)

    def gram(x: Float[Array, "... subjects dim"]) -> Float[Array, "subjects subjects"]:
        return einsum("...sd,...td->st", x, x)

    start = gram(by_view)
    scale = jnp.maximum(jnp.trace(start), jnp.finfo(features.dtype).tiny ** 0.5)

    def refill(total: Array, x: Array, unexplained: Array, has: Array) -> tuple[Array, _View]:
        other_views = total - gram(x)
        similarity = other_views / scale + 1 / len(x)  # the constant makes the weights sum to 1
        # The ridge vanishes for an exact model, and otherwise keeps guesses from confirming
        # each other.
        ridge = unexplained.mean(where=~has) + 32 * jnp.finfo(x.dtype).eps
        among_present = jnp.where(jnp.outer(has, has), similarity, 0)
        among_present += jnp.diag(jnp.where(has, ridge, 1))
        weights = cholesky_solve(cholesky(among_present), jnp.where(has[:, None], similarity, 0))
        x = jnp.where(has[:, None], x, matmul(weights.T, x))
        miss = jnp.eye(len(x), dtype=x.dtype) - weights
        unexplained = jnp.maximum((miss * matmul(similarity, miss)).sum(0), 0)
        return other_views + gram(x), (x, unexplained, has)

    def visit(total: Array, view: _View) -> tuple[Array, _View]:
        has = view[-1]
        lacking = has.any() & ~has.all()
        return jax.lax.cond(lacking, lambda: refill(total, *view), lambda: (total, view))

    views = by_view, jnp.full(present.T.shape, 1 / len(features), features.dtype), present.T
    _, (by_view, unexplained, _) = jax.lax.fori_loop(
        0, _SWEEPS, lambda _, state: jax.lax.scan(visit, *state), (start, views)
    )
    doubt = scale * unexplained.T / jnp.maximum(present.sum(1, features.dtype), 1)[:, None]
    filled = jnp.where(present[:, :, None], features, (by_view + mean).swapaxes(0, 1))
    return filled, jnp.where(present, 0, doubt)
