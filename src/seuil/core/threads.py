"""Parallel loops on threads. NumPy, BLAS and LightGBM release the GIL inside their loops."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

#: Rows handled at once, so that a pass's temporary arrays stay in the processor's cache.
BLOCK = 1 << 16
#: Below this many rows, starting threads costs more than it saves.
WORTH_THREADS = 1 << 18

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


def workers() -> int:
    """The `n_jobs` in force or else the machine's cores, capped by `OMP_NUM_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    if (n_jobs := _n_jobs.get()) is not None:
        return n_jobs if n_jobs > 0 else max(cores + 1 + n_jobs, 1)
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(cap)), 1) if cap.isdigit() else cores


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Set `workers` as scikit-learn's `n_jobs` does: -1 is every core. `None` changes nothing."""
    token = _n_jobs.set(_n_jobs.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def pool(start: Callable[[], None] | None = None) -> Iterator[ThreadPoolExecutor]:
    """Threads whose matrix products start no threads of their own. Each calls `start` first."""
    from concurrent.futures import ThreadPoolExecutor

    n_jobs = _n_jobs.get()

    def begin() -> None:
        _n_jobs.set(n_jobs)
        if start is not None:
            start()

    # A pool for each call leaves no thread behind, which keeps `fork` safe.
    with _blas().limit(limits=1):
        executor = ThreadPoolExecutor(workers(), initializer=begin)
        try:
            yield executor
        finally:
            executor.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def blocks(length: int, size: int = BLOCK) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def thread_map(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    rows: int = WORTH_THREADS,
    *,
    blas: bool = False,
) -> list[Outcome]:
    """`function` of each item, in order; on threads when the work covers enough `rows`.

    Pass `blas` if the function multiplies matrices.
    """
    if rows < WORTH_THREADS or len(items) < 2:
        return [function(item) for item in items]
    # The calling thread works too. With a pool, it would wake to collect each result, and take
    # the GIL from the threads that work.
    queue = deque(enumerate(items))
    outcomes: dict[int, Outcome] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors:
            try:
                index, item = queue.popleft()
            except IndexError:
                return
            try:
                outcomes[index] = function(item)
            except BaseException as error:
                errors[index] = error

    helpers = [
        threading.Thread(target=copy_context().run, args=[work])
        for _ in range(min(workers(), len(items)) - 1)
    ]
    with _blas().limit(limits=1) if blas else nullcontext():
        try:
            for helper in helpers:
                helper.start()
            work()
        finally:
            queue.clear()
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
    if errors:
        raise errors[min(errors)]
    return [outcomes[index] for index in range(len(items))]
