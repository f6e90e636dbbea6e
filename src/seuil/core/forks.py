"""Detection of a forked process, which inherits thread pools without their threads."""

import os
from contextlib import suppress
from pathlib import Path

from seuil.core.errors import InputError

_state = {"forked": False, "polars_started": False}


def forked() -> bool:
    """Whether this process is a fork. OpenMP then hangs, unless it keeps to one thread."""
    return _state["forked"]


def refuse_after_fork() -> None:
    """Raise where Polars would wait for ever on threads that only the parent process has."""
    if _state["forked"] and _state["polars_started"]:
        raise InputError(
            "This process was forked after Polars had started its threads, so this call would "
            'hang. Start workers with spawn, as in multiprocessing.get_context("spawn"), or load '
            "the data and the model in each worker, after the fork."
        )


def _before_fork() -> None:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread may have ended
            _state["polars_started"] |= name.read_bytes() == b"polars-0\n"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=lambda: _state.update(forked=True))
