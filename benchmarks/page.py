"""The time, memory and size of the page, from a cold start, on simulated rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import table

SIZES = {"small": 1_000, "medium": 100_000, "large": 1_000_000}
COMMAND = "from seuil.cli.app import main; main()"
LIBRARY = """
import sys, polars, seuil
frame = polars.read_parquet(sys.argv[1])
seuil.report(frame["y"], frame["score"], frame.drop("y", "score")).save(sys.argv[2])
"""


def simulate(rows: int) -> pl.DataFrame:
    """5% of positives, 14 numeric and 6 categorical features, and one blind spot."""
    draws = np.random.default_rng(0)
    columns = {f"x{n}": draws.normal(size=rows).round(4) for n in range(14)}
    names = pl.Series([f"level {n}" for n in range(60)])
    categories = {f"c{n}": names.gather(draws.integers(0, 10 * n, rows)) for n in range(1, 7)}
    y = draws.random(rows) < 0.05
    evidence = draws.normal(size=rows) + y * np.where(columns["x0"] > 1.6, 1, 2.2)
    return pl.DataFrame(
        {"y": y, "score": 1 / (1 + np.exp(5 - 2 * evidence))} | columns | categories
    )


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a new Python process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(words: list[str]) -> None:
    """Words pick among the sizes: small, medium, large."""
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet, page = (Path(folder, name) for name in ("a.csv", "a.parquet", "a.html"))
        for size in words or SIZES:
            frame = simulate(SIZES[size])
            frame.write_csv(csv)
            frame.write_parquet(parquet)
            options = ("--label", "y", "--score", "score", "--report", page)
            jobs = {
                "`seuil.report`": (LIBRARY, parquet, page),
                "`seuil evaluate`, CSV": (COMMAND, "evaluate", csv, *options),
            }
            for name, arguments in jobs.items():
                seconds, memory = measure(*arguments)
                figures = (
                    f"{seconds:.1f} s",
                    f"{memory:.0f} MB",
                    f"{page.stat().st_size / 1e3:.0f} kB",
                )
                lines.append((f"{len(frame):,}", name, *figures))
    table(("Rows", "Through", "Time", "Peak memory", "Page"), lines)
