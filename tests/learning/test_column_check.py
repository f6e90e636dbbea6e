import datetime as dt

import numpy as np
import polars as pl
import pytest

from benchmarks.training import false_stops
from seuil.learning.column_check import ColumnCheck
from seuil.learning.column_summary import ColumnSummary
from seuil.learning.encoding import Encoding


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    days = rng.integers(365, size=rows).tolist()
    return pl.DataFrame(
        {
            "amount": rng.lognormal(7, 1, rows).round(),
            "rate": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(2)),
            "celsius": rng.normal(15, 5, rows),
            "calls": rng.poisson(0.3, rows),
            "year": rng.integers(2022, 2024, rows),
            "day": [dt.date(2023, 1, 1) + dt.timedelta(day) for day in days],
            "plan": rng.choice(["free", "pro"], rows),
        }
    )


@pytest.fixture(scope="module")
def encoding():
    return Encoding.learn(table(2000))


def mismatches(encoding, X, batch=1000):
    check = ColumnCheck(encoding)
    for part in X.iter_slices(batch):
        check.add(encoding.encode(part), part)
    return check.mismatches()


def spoilt(name, tenths, cell):
    spoil = pl.int_range(pl.len()) % 10 < tenths
    return pl.when(spoil).then(pl.lit(cell, pl.String)).otherwise(pl.col(name).cast(str))


@pytest.mark.parametrize(
    ("name", "change", "code"),
    [
        ("amount", pl.col("amount") * 100, "unit"),
        ("amount", pl.col("amount") / 1000, "unit"),
        ("amount", pl.lit(0), "unit"),
        ("rate", pl.col("rate") * 100, "unit"),
        ("celsius", pl.col("celsius") + 273.15, "unit"),
        ("celsius", pl.col("celsius") + 80, "range"),
        ("calls", spoilt("calls", 5, "-99"), "unit"),
        ("year", pl.col("year") - 1000, "range"),
        ("rate", spoilt("rate", 9, None), "missing"),
        ("plan", spoilt("plan", 10, " "), "missing"),
        ("amount", spoilt("amount", 9, "#REF!"), "unreadable"),
        ("plan", spoilt("plan", 3, "#DIV/0!"), "unreadable"),
        ("day", pl.col("day").dt.offset_by("-53y"), "dates"),
    ],
)
def test_a_column_far_from_training_is_named(encoding, name, change, code):
    X = table(60, seed=1).with_columns(change.alias(name))
    (found,) = mismatches(encoding, X)
    assert (found.column, found.code) == (name, code)
    assert mismatches(encoding, X, batch=7) == [found]


def test_the_message_counts_the_cells(encoding):
    X = table(3000, seed=1).with_columns(amount=spoilt("amount", 9, None))
    (found,) = mismatches(encoding, X, batch=3000)
    assert found.message == (
        'In column "amount", 2,700 of 3,000 values are missing, against 0% in training.'
    )


def test_ordinary_drift_passes_however_many_rows_show_it(encoding):
    drifted = table(20_000, seed=1).with_columns(
        amount=pl.col("amount") * 2,
        rate=spoilt("rate", 3, None),
        celsius=pl.col("celsius") - 15,
        calls=0,
        year=2030,
        day=pl.col("day").dt.offset_by("5y"),
        plan=pl.lit("new plan"),
    )
    assert mismatches(encoding, drifted) == []


def test_small_files_pass_and_a_few_odd_rows_prove_nothing(encoding):
    for rows in (1, 4, 10, 30):
        assert not any(mismatches(encoding, part) for part in table(50 * rows, 2).iter_slices(rows))
    assert not mismatches(encoding, table(3).with_columns(amount=1e9, rate=None))
    assert ColumnCheck(encoding).mismatches() == []


@pytest.mark.parametrize("name", ["hypothyroid", "pc1"])
def test_held_out_parts_of_real_tables_pass(data, name):
    stops = false_stops(data / "tabular" / f"{name}.csv.gz", files=10)
    assert np.mean(list(stops.values())) < 0.01


def test_the_summary_singles_out_no_row():
    values = np.sort(np.random.default_rng(0).lognormal(7, 1, 200))
    extreme = np.r_[values[:5] / 1000, values[5:-5], values[-5:] * 1000]
    summary = ColumnSummary.of(0, values)
    assert ColumnSummary.of(0, extreme) == summary
    assert all(figure == float(f"{figure:.2g}") for figure in (*summary.bulk, *summary.sizes))
    assert ColumnSummary.of(0, values[:19]) == ColumnSummary(0)
