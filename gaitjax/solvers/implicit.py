"""Derivatives of a solution, from the optimality conditions and not from the steps taken."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.linalg import cholesky, einsum, matmul


def coef_tangent(
    whitener: Float[Array, "dim rank"],
    primals: tuple[Array, Array, Array],
    tangents: tuple[Array, Array, Array],
    coef: Float[Array, "probes cameras groups size"],
) -> Float[Array, "probes cameras groups size"]:
    """How `coef` moves with `(atoms, y, eps)`. Linear in `tangents`, so JAX can transpose it.

    At the optimum `b_g / sqrt(eps + |b_g|^2) = Q_g dual` and `Q' b = c`. Differentiating both and
    eliminating `b` leaves one positive definite system a probe. At eps = 0 the result is NaN.
    """
    (atoms, y, eps), (d_atoms, d_y, d_eps) = primals, tangents
    basis, d_basis = matmul(atoms, whitener), matmul(d_atoms, whitener)
    cameras, rank = y.shape[1], whitener.shape[1]
    unspanned = jnp.diag((jnp.sum(basis**2, axis=(0, 1)) < 0.5).astype(basis.dtype))

    # Recomputed on the way back, so that memory does not hold a factorisation for every probe.
    @jax.checkpoint
    def one_probe(inputs: tuple[Array, ...]) -> Array:
        coef, y, eps, d_y, d_eps = inputs
        radius = jnp.sqrt(eps + jnp.sum(coef**2, axis=(0, 2), keepdims=True))
        along = einsum("cgs,gsr->gcr", coef * jnp.sqrt(radius / eps), basis).reshape(len(basis), -1)
        across = einsum("gsi,gsj->ij", basis * radius[0, :, :, None], basis) + unspanned
        schur = jnp.kron(jnp.eye(cameras, dtype=coef.dtype), across) + matmul(along.T, along)

        def inverse_hessian(v: Array) -> Array:
            return radius * (v + coef * jnp.sum(coef * v, axis=(0, 2), keepdims=True) / eps)

        dual = einsum("cgs,gsr->cr", coef / radius, basis)
        free = inverse_hessian(einsum("gsr,cr->cgs", d_basis, dual)) + coef * d_eps / (2 * eps)
        # The part of y that the atoms do not span comes into reach as they turn.
        missed = y - einsum("cgs,gsd->cd", coef, atoms)
        turned = einsum("cd,gsd,gsr->cr", missed, d_atoms, basis)
        wanted = matmul(d_y + matmul(turned, whitener.T), whitener)
        wanted -= einsum("cgs,gsr->cr", coef, d_basis) + einsum("cgs,gsr->cr", free, basis)
        d_dual = jax.scipy.linalg.cho_solve((cholesky(schur), True), wanted.reshape(-1))
        return free + inverse_hessian(einsum("gsr,cr->cgs", basis, d_dual.reshape(cameras, rank)))

    return jax.lax.map(one_probe, (coef, y, eps, d_y, d_eps))
