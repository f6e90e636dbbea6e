"""Time seuil beside its peers, check that the answers agree, and print the ratios."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

Job = Callable[[], object]
SEUIL = Path(sys.executable).with_name("seuil")
#: A job is not called again once it has taken this many seconds, and its own `seconds`, in all.
_PATIENCE = 10


class Timing(NamedTuple):
    """The median time of a job's calls, the time of the first one, and the job's answer."""

    median: float
    first: float
    answer: object


def time_in_turns(jobs: Mapping[str, Job], seconds: float, calls: int = 3) -> dict[str, Timing]:
    """Call each job for `seconds`, and `calls` times at least unless it is very slow.

    The jobs take turns, so that they meet the same noise.
    """
    times, spent, answers = {name: [] for name in jobs}, dict.fromkeys(jobs, 0.0), {}
    for turn in range(10_000):
        limit = max(seconds, _PATIENCE) if turn < calls else seconds
        due = [name for name in jobs if not turn or spent[name] < limit]
        if not due:
            break
        for name in due:
            start = time.perf_counter()
            answers[name] = jobs[name]()
            times[name].append(time.perf_counter() - start)
            spent[name] += times[name][-1]
    return {name: Timing(median(own), own[0], answers[name]) for name, own in times.items()}


def on_one_thread(job: Job) -> Job:
    """The job, with one thread for seuil's own work and for any process that the job starts."""

    def limited() -> object:
        before = {name: os.environ.get(name) for name in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS")}
        os.environ.update(dict.fromkeys(before, "1"))
        try:
            return job()
        finally:
            for name, value in before.items():
                os.environ.pop(name) if value is None else os.environ.update({name: value})

    return limited


def peak_megabytes(job: Job) -> float:
    """The most memory that a job holds at once through Python and NumPy, its inputs aside."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def run_process(*command: object, cwd: object = None) -> float:
    """Run a command, and give its peak memory in MB, which is at least this process's own size."""
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(list(map(str, command)), cwd=cwd, **quiet) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def usage(*command: object, cwd: object = None) -> tuple[str, str]:
    """The time and peak memory of one run of a command."""
    start = time.perf_counter()
    megabytes = run_process(*command, cwd=cwd)
    return duration(time.perf_counter() - start), f"{megabytes:,.0f} MB"


def duration(seconds: float) -> str:
    """A time in a unit that suits it."""
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def race(
    title: str,
    ours: Job,
    peers: Mapping[str, Job],
    *,
    tolerance: float | None = 1e-9,
    seconds: float = 1.0,
    memory: bool = True,
    one_thread: bool = False,
) -> dict[str, float]:
    """Print one line for a job, and return how many times faster seuil is than each peer.

    Ratios compare medians. With `one_thread`, seuil is also timed on one thread, while the peers
    keep theirs. A peer whose answer differs by more than `tolerance` is marked; `None` skips that.
    """
    limited = {"one thread": on_one_thread(ours)} if one_thread else {}
    timings = time_in_turns({"seuil": ours, **limited, **peers}, seconds)
    own, alone = timings["seuil"], timings.get("one thread")
    notes = [f"first call {duration(own.first)}"]
    notes += [f"one thread {duration(alone.median)}"] if alone else []
    notes += [f"{peak_megabytes(ours):.3g} MB"] if memory else []
    parts = [f"seuil {duration(own.median)} ({', '.join(notes)})"]
    ratios = {name: timings[name].median / own.median for name in peers}
    for name, ratio in ratios.items():
        peer = timings[name]
        parts.append(f"{name} {duration(peer.median)} = {ratio:.1f}x")
        if alone:
            parts[-1] += f" (one thread {peer.median / alone.median:.1f}x)"
        if tolerance is not None:
            gap = np.max(np.abs(np.subtract(peer.answer, own.answer)))
            parts[-1] += "" if gap <= tolerance else f" (ANSWER DIFFERS by {gap:.1e})"
    print(f"{title}: {' | '.join(parts)}", flush=True)
    return ratios


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
