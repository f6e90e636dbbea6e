"""Share array work between threads. NumPy releases the GIL inside its loops."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

#: Rows handled at once, so that a pass's temporary arrays stay in the processor's cache.
BLOCK = 1 << 16
#: Below this many rows, starting threads costs more than it saves.
WORTH_THREADS = 1 << 18


def workers() -> int:
    """Threads to use. Past a few, memory bandwidth is the limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


def blocks(length: int, size: int = BLOCK) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def each(function: Callable[[Item], Outcome], items: Sequence[Item], rows: int) -> list[Outcome]:
    """`function` of each item, in order; on threads when the work covers enough `rows`."""
    if rows < WORTH_THREADS or len(items) < 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    # A pool for each call leaves no thread behind, which keeps `fork` safe.
    with ThreadPoolExecutor(workers()) as pool:
        return list(pool.map(function, items))
