"""Spread decoding over all cores, and stream the results back in bounded memory."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TypeVar

import loky

Result = TypeVar("Result")


def _serve(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        # Only the parent holds the other end, which every system closes when a process dies.
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Workers(contextlib.ExitStack):
    """Worker processes that start only once there is enough work to pay for them.

    They are loky's because forking is unsafe once JAX runs, and the standard library's spawning
    would run the caller's script again.
    """

    def __init__(self, count: int | None = None) -> None:
        super().__init__()
        self.count = count or loky.cpu_count()
        self._processes: Executor | None = None

    def executor(self, worthwhile: bool) -> Executor:
        """The processes, or one thread for a small job."""
        if self._processes is None and worthwhile and self.count > 1:
            lifeline, _ = map(self.enter_context, multiprocessing.Pipe(duplex=False))
            self._processes = loky.ProcessPoolExecutor(
                self.count,
                initializer=_serve,
                initargs=(lifeline,),
                env={"OPENBLAS_NUM_THREADS": "1"},
            )
            self.enter_context(self._processes)
        return self._processes or self.enter_context(ThreadPoolExecutor(1))


def stream(
    executor: Executor,
    function: Callable[..., Result],
    jobs: Iterable[tuple],
    ahead: int,
    room: Callable[[Result], int] | None = None,
) -> Generator[Result, None, None]:
    """`starmap`, with `ahead` jobs under way, or as many as `room` gives for the latest result."""
    waiting = iter(jobs)
    running: deque[Future[Result]] = deque()

    def top_up(count: int) -> None:
        for job in itertools.islice(waiting, max(count - len(running), 0)):
            running.append(executor.submit(function, *job))

    def results() -> Generator[Result, None, None]:
        try:
            while running:
                result = running.popleft().result()
                top_up(ahead if room is None else max(ahead, room(result)))
                yield result
        finally:
            for future in running:
                future.cancel()

    top_up(ahead)  # now, and not only once the first result is asked for
    return results()
