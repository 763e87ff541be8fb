"""The one factorisation that all probes share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gaitjax.linalg import as_float, extra_bits, matmul, product_with_extra_bits
from gaitjax.solvers.whitening import Columns, equilibrate, find_whitener, rescale_rows, whiten

_NARROWED_FROM_ENTRIES = 200_000  # below this, compiling another width takes longer than it saves
# An unusual atom would limit everybody's step, so its own is cut by this power of how unusual.
_EVENING, _MOST_EVENING = 0.55, 20


class Dictionary(NamedTuple):
    """Atoms in coordinates that make the rows of the constraint `X b = y` orthonormal.

    Args:
        atoms: As they were given to `factorize`.
        weights: Likewise, or all 1.
        basis: The atoms over their weights in those coordinates, with a group's members first.
        metric: Of each group. The columns of `sqrt(metric) * basis` are orthonormal.
        units: Of each feature.
        whitener: `(y / units) @ whitener @ mixture` takes a probe to those coordinates.
        mixture: See `whitener`.
        rounding: The share of the objective that rounding the atoms leaves in doubt.
    """

    atoms: Float[Array, "groups size dim"]
    weights: Float[Array, " groups"]
    basis: Float[Array, "size groups rank"]
    metric: Float[Array, " groups"]
    units: Float[Array, "1 dim"]
    whitener: Float[Array, "dim full_rank"]
    mixture: Float[Array, "full_rank rank"]
    rounding: Float[Array, ""]


def factorize(
    atoms: Float[ArrayLike, "groups size dim"], weights: Float[ArrayLike, " groups"] | None = None
) -> Dictionary:
    """Factorises `atoms` once. The solvers take the result in place of the atoms.

    Args:
        atoms: `[groups, size, dim]`, in which all-zero atoms are padding.
        weights: `[groups]`, positive: what each group's norm costs. By default all are 1.

    Returns:
        A `Dictionary`.

    >>> factorize(jnp.ones((5, 2, 3))).basis.shape
    (2, 5, 3)
    """
    given, atoms = atoms, as_float(atoms)
    if atoms.ndim != 3 or atoms.size == 0:
        raise ValueError(f"atoms must be a non-empty [groups, size, dim] array, not {atoms.shape}")
    weights = np.ones(len(atoms), atoms.dtype) if weights is None else as_float(weights)
    if weights.shape != atoms.shape[:1]:
        raise ValueError(f"weights must have shape {atoms.shape[:1]}, not {weights.shape}")
    if (
        not isinstance(weights, jax.core.Tracer)
        and not 0 < np.min(weights) <= np.max(weights) < np.inf
    ):
        raise ValueError(
            "weights must be positive and finite; zero a group's atoms to leave it out"
        )
    was_rounded = isinstance(given, np.ndarray) and given.itemsize > atoms.dtype.itemsize
    return _factorize(atoms, weights.astype(atoms.dtype), was_rounded)


@jax.jit
def _factorize(atoms: Array, weights: Array, was_rounded: bool) -> Dictionary:
    groups, size, dim = atoms.shape
    # The solution does not depend on the choice of basis, so no derivative passes through it.
    rows, costs = jax.lax.stop_gradient((atoms.swapaxes(0, 1).reshape(-1, dim), weights))
    valid = jnp.isfinite(rows).all() & ((costs > 0) & (costs < jnp.inf)).all()
    rows, costs = jnp.where(valid, rows, 0), jnp.where(valid, costs, 1)  # LAPACK may hang on NaN
    lengths, units = equilibrate(rows)
    rows = rows / units / lengths
    whitener, condition = find_whitener(rows, units)
    scale = lengths / jnp.tile(costs, size)[:, None]
    columns = rescale_rows(product_with_extra_bits(rows, whitener), scale)

    def even_out(index: Array, state: tuple[Columns, Array]) -> tuple[Columns, Array]:
        columns, _ = state
        leverage = jnp.sum(columns.matrix**2, axis=1).reshape(size, groups).sum(axis=0)
        usual = jnp.sum(leverage) / jnp.count_nonzero(leverage).astype(leverage.dtype)
        metric = jnp.clip((leverage / usual) ** -_EVENING, 1 / _MOST_EVENING, 2)
        metric = jnp.where((index > 0) & (leverage > 0), metric, 1)
        return whiten(columns, jnp.tile(metric, size)[:, None]), metric

    (basis, mixture), metric = jax.lax.fori_loop(0, 3, even_out, (columns, costs))
    # Errors in many entries average out: the effects seen are under a fifth of this.
    rounding = condition * jnp.finfo(rows.dtype).eps / 12
    rounding *= jnp.where(was_rounded, 1, 2.0 ** -extra_bits(whitener)).astype(rows.dtype)
    whitener = jnp.where(valid, whitener, jnp.nan)
    basis = basis.reshape(size, groups, -1)
    return Dictionary(atoms, weights, basis, metric, units, whitener, mixture, rounding)


def whitened(
    dictionary: Dictionary, y: Float[Array, "*probes dim"]
) -> Float[Array, "*probes rank"]:
    rows = y.reshape(-1, y.shape[-1]) / dictionary.units
    rows = matmul(product_with_extra_bits(rows, dictionary.whitener), dictionary.mixture)
    return rows.reshape(*y.shape[:-1], -1)


def whitening_matrix(dictionary: Dictionary) -> Float[Array, "dim rank"]:
    return matmul(dictionary.whitener / dictionary.units.T, dictionary.mixture)


def colouring_matrix(dictionary: Dictionary) -> Float[Array, "rank dim"]:
    """Takes whitened coordinates back to features."""
    weighted = dictionary.basis * (dictionary.metric / dictionary.weights)[None, :, None]
    return jnp.tensordot(weighted, dictionary.atoms, ((1, 0), (0, 1)), precision="highest")


def pad_groups(groups: Sequence[Float[ArrayLike, "_ dim"]]) -> Float[Array, "groups size dim"]:
    """Stacks groups of unequal size as the solvers take them, with all-zero atoms after each.

    Args:
        groups: For each group its atoms, `[any number, dim]`.

    Returns:
        `[groups, largest size, dim]`. Group `g`'s coefficients will be `coef[g, :len(groups[g])]`.

    >>> pad_groups([jnp.ones((3, 5)), jnp.ones((1, 5))]).shape
    (2, 3, 5)
    """
    traced = any(isinstance(group, jax.core.Tracer) for group in groups)
    xp: Any = jnp if traced else np  # JAX would compile for each size
    arrays = [xp.asarray(group) for group in groups]
    if len({x.shape[1:] for x in arrays}) != 1 or arrays[0].ndim != 2:
        shapes = sorted({x.shape for x in arrays})[:5]
        raise ValueError(f"each group must be [atoms, dim], with one dim, not of shapes {shapes}")
    size = max(map(len, arrays))
    return as_float(xp.stack([xp.pad(x, ((0, size - len(x)), (0, 0))) for x in arrays]))


def call_narrowed(function: Callable[..., Any], dictionary: Dictionary, *args: Any) -> Any:
    """`function(dictionary, *args)`, with the rank halved or quartered if the atoms span no more.

    A sweep over dimensions zeroes features to keep its shapes, and would otherwise pay for them.
    """
    size, groups, rank = dictionary.basis.shape
    smaller = [-(-rank // share) for share in (2, 4)]
    widths = [rank, *(w for w in smaller if size * groups * w >= _NARROWED_FROM_ENTRIES)]

    def at_width(width: int) -> Any:
        basis, mixture = dictionary.basis[..., :width], dictionary.mixture[:, :width]
        return function(dictionary._replace(basis=basis, mixture=mixture), *args)

    spanned = (dictionary.basis != 0).any(axis=(0, 1)).sum()
    narrowest = jnp.sum(jnp.array(widths) >= spanned) - 1
    return jax.lax.switch(narrowest, [functools.partial(at_width, width) for width in widths])
