"""Numbers and dates from features are rounded wherever they are printed. All data is simulated."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seuil
from seuil.learning.encoding import Encoding

RNG = np.random.default_rng(0)
WHO, Y = RNG.integers(0, 20, 2400), RNG.random(2400) < 0.3
SCORE = 1 / (1 + np.exp(1.5 - RNG.normal(size=2400) - 3 * Y * (WHO != 3)))
PEOPLE = {
    "hired": [dt.date(1980, 2, 17) + dt.timedelta(731 * n) for n in range(20)],
    "salary": [31_237 + 1_013 * n for n in range(20)],
    "lat": [round(43.21873 + 0.31417 * n, 5) for n in range(20)],
}


def table_of(name):
    return pl.DataFrame({name: PEOPLE[name]})[WHO]


@pytest.mark.parametrize("name", PEOPLE)
def test_a_slice_is_found_without_its_exact_value_unless_the_column_is_shown(name):
    errors = seuil.explain_errors(Y, SCORE, table_of(name), 0.5)
    assert errors.findings[0].rows == (WHO == 3).sum()
    text = json.dumps(errors.to_dict())
    assert [value for value in PEOPLE[name] if str(value) in text] == []
    shown = seuil.explain_errors(Y, SCORE, table_of(name), 0.5, show=name)
    assert shown.findings[0].conditions[0].values == (PEOPLE[name][3],)


def test_the_list_of_mistakes_rounds_numbers_and_dates_even_in_text():
    table = pl.DataFrame(PEOPLE)[WHO].with_columns(as_text=pl.col("lat").cast(str))
    html = seuil.report(Y, SCORE, features=table, mistakes=10).html
    exact = [str(value) for values in PEOPLE.values() for value in values]
    exact += [f"{salary:,}" for salary in PEOPLE["salary"]]
    assert [value for value in exact if value in html] == []
    assert ">1986-02<" in html


@settings(max_examples=25)
@given(st.integers(0, 99), st.sampled_from(["float", "int", "date"]), st.integers(2, 300))
def test_counts_are_true_of_the_rounded_bounds(seed, kind, distinct):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.normal(rng.choice([0, 2e4]), 10 ** rng.uniform(1, 3), distinct), 600)
    column = pl.Series("x", values if kind == "float" else values.astype(np.int32))
    column = column.cast(pl.Date) if kind == "date" else column
    errors = seuil.explain_errors(Y[:600], SCORE[:600], column.to_frame(), 0.5)
    for level in (level for profile in errors.profiles for level in profile.levels):
        low, high, listed = level.condition.low, level.condition.high, level.condition.values
        inside = [
            x in listed if listed else (low is None or x >= low) and (high is None or x < high)
            for x in column
        ]
        assert level.rows == sum(inside)
        for bound in {low, high, *listed} - {None}:
            assert bound.day == 1 if kind == "date" else float(f"{bound:.3g}") == bound


def test_years_are_not_rounded():
    errors = seuil.explain_errors(Y, SCORE, {"built": 2001 + WHO}, 0.5)
    assert errors.findings[0].conditions[0].values == (2004,)


def test_the_default_model_reads_no_account_number_as_a_quantity():
    columns = {
        "pan": 4970_1234_0000_0000 + 7919 * WHO,
        "phone": np.random.default_rng(0).integers(600_000_000, 700_000_000, 2400),
        "unclear": 431_207 + 52_311 * WHO,
        "hired": table_of("hired")["hired"],
    }
    encoding = Encoding.learn(pl.DataFrame(columns))
    hired, pan, unclear = encoding.columns
    assert (pan.kind, encoding.left_out) == ("category", {"phone": "identifier"})
    assert (unclear.kind, unclear.resolution) == ("number", 1024)
    assert [day.day for day in np.array(hired.summary.bulk).astype("M8[D]").tolist()] == [1, 1]
