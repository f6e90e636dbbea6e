"""Share training between threads: one a fold or a block, which beats several on one small task."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from seuil.core import parallel

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def workers() -> int:
    """Threads to use. `OMP_NUM_THREADS` caps them, as joblib sets it in a parallel search."""
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(parallel.workers(), int(cap))) if cap.isdigit() else parallel.workers()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def pool(start: Callable[[], None] | None = None) -> Iterator[ThreadPoolExecutor]:
    """Threads whose matrix products start no threads of their own. Each calls `start` first."""
    executor = ThreadPoolExecutor(workers(), initializer=start)
    with _blas().limit(limits=1):
        try:
            yield executor
        finally:
            executor.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def in_threads(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`function` of each item, in order."""
    if len(items) < 2:
        return [function(item) for item in items]
    with pool() as executor:
        return list(executor.map(function, items))
