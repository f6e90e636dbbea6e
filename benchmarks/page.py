"""The time, memory and size of the page, from a cold start, on simulated rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import SEUIL, table, usage

SIZES = {"small": 1_000, "medium": 100_000, "large": 1_000_000}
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
                "`seuil.report`": (sys.executable, "-c", LIBRARY, parquet, page),
                "`seuil evaluate`, CSV": (SEUIL, "evaluate", csv, *options),
            }
            for name, arguments in jobs.items():
                figures = *usage(*arguments), f"{page.stat().st_size / 1e3:.0f} kB"
                lines.append((f"{len(frame):,}", name, *figures))
    table(("Rows", "Through", "Time", "Peak memory", "Page"), lines)
