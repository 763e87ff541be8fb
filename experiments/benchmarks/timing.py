"""Times a call cold and warm."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Timing(NamedTuple):
    result: Any
    cold: float  # seconds for the first call, which compiles
    warm: float  # the best of the later calls


def time_call(call: Callable[[], Any], repeats: int = 3) -> Timing:
    seconds = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        result = jax.block_until_ready(call())
        seconds.append(time.perf_counter() - started)
    return Timing(result, seconds[0], min(seconds[1:]))
