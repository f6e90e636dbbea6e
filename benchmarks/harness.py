"""Time seuil beside its peers, check that the answers agree, and print the ratios."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

Job = Callable[[], object]
SEUIL = Path(sys.executable).with_name("seuil")


def best_times(jobs: Mapping[str, Job], seconds: float) -> tuple[dict, dict]:
    """Each job's best time and its answer. The jobs take turns, so they meet the same noise."""
    times, answers, spent = dict.fromkeys(jobs, np.inf), {}, dict.fromkeys(jobs, 0.0)
    for turn in range(10_000):
        due = [name for name in jobs if turn < 2 or spent[name] < seconds]
        if not due:
            break
        for name in due:
            start = time.perf_counter()
            answers[name] = jobs[name]()
            elapsed = time.perf_counter() - start
            times[name], spent[name] = min(times[name], elapsed), spent[name] + elapsed
    return times, answers


def peak_megabytes(job: Job) -> float:
    """The most memory that a job holds at once through Python and NumPy, its inputs aside."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def usage(*command: object, cwd: object = None) -> tuple[str, str]:
    """The time and peak memory of a process. That peak is at least this process's own size."""
    start = time.perf_counter()
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(list(map(str, command)), cwd=cwd, **quiet) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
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
) -> dict[str, float]:
    """Print one line for a job, and return how many times faster seuil is than each peer.

    A peer whose answer differs by more than `tolerance` is marked; `None` skips that check.
    """
    times, answers = best_times({"seuil": ours, **peers}, seconds)
    ratios = {name: times[name] / times["seuil"] for name in peers}
    parts = [f"seuil {duration(times['seuil'])}"]
    if memory:
        parts[0] += f", {peak_megabytes(ours):.3g} MB"
    for name, ratio in ratios.items():
        parts.append(f"{name} {duration(times[name])} = {ratio:.1f}x")
        if tolerance is not None:
            gap = np.max(np.abs(np.subtract(answers[name], answers["seuil"])))
            parts[-1] += "" if gap <= tolerance else f" (ANSWER DIFFERS by {gap:.1e})"
    print(f"{title}: {' | '.join(parts)}", flush=True)
    return ratios


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
