"""Reading and writing simulated files, beside bare Polars and pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import race
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.io.write import write_table


def simulated(rows: int, *, wide: bool) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"label": (rng.random(rows) < 0.02).astype(int), "score": rng.random(rows)}
    )
    if not wide:
        return frame
    return frame.with_columns(
        code=pl.int_range(rows).cast(pl.String).str.zfill(9),
        town=pl.Series(["Créteil", "Nantes", "Le Mans"]).gather(rng.integers(0, 3, rows)),
        amount=rng.lognormal(8, 1, rows).round(2),
        day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(rows) % 365),
    )


def totals(path: Path) -> tuple[float, float]:
    """What `seuil evaluate` asks of a file, checks included."""
    table = read_table(path, numbers=["label", "score"]).complete(["label", "score"])
    return table.labels("label").sum(), table.numbers("score").sum()


def sums(frame: pl.DataFrame | pd.DataFrame) -> tuple[float, float]:
    return frame["label"].sum(), frame["score"].sum()


def clean(folder: Path) -> None:
    path = folder / "clean.csv"
    for title, rows, wide in (
        ("10M rows of 2 columns", 10**7, False),
        ("10M rows, 2 columns of 6", 10**7, True),
    ):
        simulated(rows, wide=wide).write_csv(path)
        peers = {"Polars": lambda: sums(pl.read_csv(path))}
        if wide:
            peers["Polars, those 2"] = lambda: sums(pl.read_csv(path, columns=["label", "score"]))
        race(title, lambda: totals(path), peers, tolerance=1e-3, seconds=2, memory=False)


def parsers(folder: Path) -> None:
    """The parsers that refuse a short row by themselves."""
    import duckdb
    from pyarrow import csv

    path = folder / "clean.csv"
    simulated(10**7, wide=False).write_csv(path)
    peers = {
        "Arrow": lambda: sums(pl.DataFrame(csv.read_csv(path))),
        "DuckDB": lambda: sums(duckdb.read_csv(path).pl()),
    }
    race("10M rows of 2 columns", lambda: totals(path), peers, tolerance=1e-3, memory=False)


def french(folder: Path) -> None:
    path = folder / "french.csv"
    frame = simulated(10**6, wide=True).with_columns(
        pl.col("label").replace_strict({0: "FAUX", 1: "VRAI"})
    )
    text = frame.write_csv(separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    path.write_text(text, encoding="cp1252")

    def told_pandas() -> tuple[float, float]:
        layout = {"sep": ";", "decimal": ",", "encoding": "cp1252", "usecols": ["label", "score"]}
        return sums(pd.read_csv(path, true_values=["VRAI"], false_values=["FAUX"], **layout))

    peers = {"pandas, told the dialect": told_pandas}
    race(
        "1M rows from a French spreadsheet",
        lambda: totals(path),
        peers,
        tolerance=1e-3,
        memory=False,
    )


def copy(folder: Path) -> None:
    path, out = folder / "in.csv", folder / "out.csv"
    simulated(10**6, wide=True).write_csv(path)
    race(
        "1M rows of 6 columns, read and written back",
        lambda: write_table((batch.frame for batch in read_batches(path)), out),
        {"pandas": lambda: pd.read_csv(path, dtype=str).to_csv(out, index=False)},
        tolerance=None,
        memory=False,
    )


def main(words: list[str]) -> None:
    for job in (clean, parsers, french, copy):
        if not words or job.__name__ in words:
            with tempfile.TemporaryDirectory() as folder:
                job(Path(folder))
