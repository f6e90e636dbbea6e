import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil
from seuil.decision.cap import within_cap
from seuil.decision.groups import group_codes

MOMENTS = [dt.datetime(2025, 1, day, hour) for day, hour in [(13, 0), (13, 23), (14, 0), (13, 9)]]
PARIS = pd.Series(MOMENTS).dt.tz_localize("Europe/Paris")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2))), st.integers(0, 4))
def test_a_row_is_within_the_cap_when_few_enough_rows_score_as_high(rows, at_most):
    scores, codes = np.array(rows, dtype=int).reshape(-1, 2).T
    expected = np.array([sum(s >= a and g == b for s, g in rows) <= at_most for a, b in rows], bool)
    assert np.array_equal(within_cap(scores, codes, at_most), expected)
    flagged = scores >= 3
    assert np.array_equal(within_cap(scores, codes, at_most, among=flagged), expected & flagged)


@pytest.mark.parametrize("decimals", [0, 2, 15])
@pytest.mark.parametrize("n_groups", [1, 7, 3000])
@pytest.mark.parametrize("at_most", [0, 3, 200])
@pytest.mark.parametrize("sampled", [False, True])
def test_the_cap_on_many_rows_agrees_with_a_count_in_each_group(
    decimals, n_groups, at_most, sampled
):
    rng = np.random.default_rng(0)
    scores, codes = rng.normal(size=15_000).round(decimals), rng.integers(0, n_groups, 15_000)
    sizes = rng.choice([1, 2.5], len(scores)) if sampled else np.ones(len(scores))
    rows = pl.DataFrame({"score": scores + 0.0, "code": codes, "size": sizes}).with_row_index()
    as_high = (
        rows.sort("score", descending=True)
        .with_columns(running=pl.col("size").cum_sum().over("code"))
        .with_columns(pl.col("running").max().over("code", "score"))
        .sort("index")["running"]
    )
    kept = within_cap(scores, codes, at_most, sizes=sizes if sampled else None)
    assert np.array_equal(kept, as_high <= at_most)


@pytest.mark.parametrize(
    "per",
    [
        MOMENTS,
        [moment.date() for moment in MOMENTS],
        [MOMENTS[0].date(), *MOMENTS[1:]],
        ["2025-01-13", "2025-01-13T23:00:00+01:00", "2025-01-14 00:00", "2025-01-13 09:00:00"],
        np.array(MOMENTS, "datetime64[ns]"),
        list(np.array(MOMENTS, "datetime64[s]")),
        pd.Series(MOMENTS),
        pd.Series(MOMENTS, dtype="category"),
        PARIS,
        pd.DatetimeIndex(PARIS),
        PARIS.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(PARIS),
        pa.array(PARIS),
    ],
)
def test_a_timestamp_means_its_local_day(per):
    groups = group_codes(per)
    assert (groups.codes.tolist(), groups.n_groups, groups.by_day) == ([0, 0, 1, 0], 2, True)


@pytest.mark.parametrize(
    "per", [["Ana", "Bo", "Ana"], [20250113, 20250114, 20250113], ["13/01/25", "14/01/25"] * 2]
)
def test_other_values_are_groups(per):
    groups = group_codes(per)
    assert (groups.codes[:3].tolist(), groups.by_day) == ([0, 1, 0], False)


@pytest.mark.parametrize(
    "per",
    [
        ["13/01/2025 09:00", "13/01/2025 10:00"],
        ["1/2/2025", "01/02/2025"],
        [1_736_760_000, 1_736_760_060],
        np.array(["2025-01-13", "NaT"], "datetime64[s]"),
    ],
)
def test_times_of_an_unknown_day_are_refused(per):
    with pytest.raises(seuil.InputError, match="per"):
        group_codes(per)


def test_days_are_grouped_with_numpy_alone():
    script = """
import datetime, sys, numpy
from seuil.decision.groups import group_codes
for per in [1, 2], ["a"], [datetime.date(2025, 1, 1)], numpy.array([0], "datetime64[s]"):
    group_codes(per)
assert not {"polars", "pandas", "scipy"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
