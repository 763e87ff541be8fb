"""What the device does well."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

_FEWEST_COLUMNS = 48  # on a core; with fewer, it spends its time reading the dictionary
_LEAST_WORK = 30_000_000  # multiplications in a product over all probes


def has_fast_bfloat16() -> bool:
    """Without instructions for it, a bfloat16 product is slower than a float32 one."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        return __cpu_features__.get("AVX512BF16", False)
    return (
        device.platform == "tpu" or str(getattr(device, "compute_capability", ""))[:1] not in "567"
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_each_core(function: Callable[[Any], Any], probes: Any, columns: int, entries: int) -> Any:
    """`function(probes)`, for a pytree with probes first, in a share for each of a CPU's cores.

    XLA would split every small step over the cores, which then wait for one another's caches.
    """
    count = len(jax.tree.leaves(probes)[0])
    shares = min(_cores(), columns // _FEWEST_COLUMNS, count)
    if shares == 1 or 2 * shares <= _cores() or columns * entries < _LEAST_WORK:
        return function(probes)
    width, x64 = -(-count // shares), jax.enable_x64.value
    rows = np.resize(np.arange(count), (shares, width))  # equal shares compile once

    def work(rows: np.ndarray) -> Any:
        with jax.enable_x64(x64):  # which is set for each thread
            return jax.device_get(function(jax.tree.map(lambda x: np.asarray(x)[rows], probes)))

    with ThreadPoolExecutor(shares) as pool:
        parts = list(pool.map(work, rows))
    return jax.device_put(jax.tree.map(lambda *x: np.concatenate(x)[:count], *parts))
