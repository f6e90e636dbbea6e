import datetime as dt
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from seuil.core.errors import InputError
from seuil.tables.columns import as_series, as_table, column_names

COLUMNS = {"n": [1, 2], "town": ["NA", None]}
ROWS = [{"n": 1, "town": "NA"}, {"n": 2}]


@pytest.mark.parametrize(
    "table",
    [
        *(make(COLUMNS) for make in (dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table)),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS, dtype=object),
        duckdb.sql("from (values (1, 'NA'), (2, null)) t(n, town)"),
        ROWS,
    ],
    ids=lambda table: type(table).__name__,
)
def test_every_table_gives_the_same_frame(table):
    assert as_table(table).to_dict(as_series=False) == COLUMNS
    assert column_names(table) == ["n", "town"]


def test_a_dict_of_values_is_one_row():
    assert as_table({"n": np.float32(1), "town": "Nantes"}).rows() == [(1, "Nantes")]


@pytest.mark.parametrize("make", [list, lambda rows: np.array(rows, object), pd.DataFrame])
def test_columns_without_names_go_by_position_and_keep_their_types(make):
    table = make([[1, "a"], [2, "b"]])
    assert as_table(table).to_dict(as_series=False) == {"x0": [1, 2], "x1": ["a", "b"]}
    assert column_names(table) is None


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([1, "2A", 0.5, np.nan, False]), ["1", "2A", "0.5", None, "False"]),
        (pd.Series([2**53 + 1, None], dtype="Int64"), [2**53 + 1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series([True, np.nan]), [True, None]),
        (pd.cut(pd.Series([9, 1, None]), [0, 5, 10]), ["(5, 10]", "(0, 5]", None]),
        (pd.Series(pd.interval_range(0, 1)), ["(0, 1]"]),
        (pd.PeriodIndex(["2022Q2", None], freq="Q"), [dt.datetime(2022, 4, 1), None]),
        ([Decimal("0.5"), 2], [0.5, 2]),
        (np.array([1.5], ">f2"), [1.5]),
        (np.array([[1], [2]]), [1, 2]),
    ],
)
def test_odd_columns_keep_their_meaning(values, expected):
    assert as_series(values, "v").to_list() == expected


def test_categories_keep_their_order():
    cells = as_series(pd.Categorical(["high", "low"], ["low", "high"]), "v")
    assert cells.sort().to_list() == ["low", "high"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), 'several columns named "a"'),
        ({"a": [1], "b": [1, 2]}, "unequal lengths"),
        (sparse.eye(2).todok(), "must be a table"),
        ("a.csv", "must be a table"),
        (np.ones((2, 2), complex), "Complex data"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        as_table(table)


def test_pandas_needs_no_arrow():
    code = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd; "
        "from seuil.tables.columns import as_table; "
        "print(as_table(pd.DataFrame({'a': ['x', None], 'b': pd.Categorical([1, 2])})).rows())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "[('x', '1'), (None, '2')]\n"
