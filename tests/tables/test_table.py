import math
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil.core.errors import InputError, SeuilWarning
from seuil.tables.io import csv_rows, delimited
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.labels import as_label
from seuil.tables.options import ReadOptions


@pytest.fixture
def table(save):
    """A table whose column "v" holds the given cells."""

    def table(*cells, separator="\t", **options):
        rows = "".join(f'r{separator}"{cell}"\n' for cell in cells)
        return read_table(save(f"id{separator}v\n{rows}"), options=ReadOptions(**options))

    return table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,5", "1,234", "7"], [0.5, 1.234, 7]),
        (["0.5", "1,234"], [0.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1.234", "5.938"], [1.234, 5.938]),
        (["0,123", "0.25"], [0.123, 0.25]),
        (["1 234,567", "1\u202f000", "1'000.5"], [1234.567, 1000, 1000.5]),
        (["12,3 %", "7%", "0,07"], [0.123, 0.07, 0.07]),
        (["$1,200.50", "-$3", "4 €", "(5.5)", "−6", "+7"], [1200.5, -3, 4, -5.5, -6, 7]),
        (["1,5E-03", "2e3", ",5"], [0.0015, 2000, 0.5]),
        (["inf", "-Inf", "Infinity"], [math.inf, -math.inf, math.inf]),
        (["9007199254740993", "-1"], [2**53 + 1, -1]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["1", "NA", "#N/A", "", " ", "nan", "None", "#DIV/0!", "-"], [1] + [None] * 8),
    ],
)
def test_numbers(table, cells, expected):
    assert table(*cells).numbers("v").to_list() == expected


@pytest.mark.parametrize("cell", ["abc", "1,2,3", "1 2", "12-3", "1.2.3", "0x10", "5 km", "1,5.2"])
def test_a_bad_number_is_named_or_null(table, cell):
    with pytest.raises(InputError, match=f'data.csv, line 3, column "v": "{cell}" is not a number'):
        table("1", cell).numbers("v")
    assert table("1", cell).numbers("v", strict=False).to_list() == [1, None]


def test_numbers_that_read_two_ways_need_an_option(table):
    for cells in (["12", "1,234"], ["0,5", "1.234"]):
        with pytest.raises(InputError, match=r"line 3.*--decimal comma or --decimal point"):
            table(*cells).numbers("v")
    assert table("1,234", decimal="comma").numbers("v").to_list() == [1.234]
    assert table("1,234", decimal="point").numbers("v").to_list() == [1234]
    assert table("1.234", decimal="comma").numbers("v").to_list() == [1234]
    assert table("1,234", separator=";").numbers("v").to_list() == [1.234]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=6), st.booleans(), st.booleans())
def test_floats_are_read_to_the_last_digit(tmp_path_factory, floats, french, parsed):
    text = "id;v\n" + "".join(f"r;{value!r}\n" for value in floats)
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    path.write_text(text.replace(".", ",") if french else text)
    assert read_table(path, numbers=["v"] * parsed).numbers("v").to_list() == floats


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31-01-2024"),
        *("31 Jan 2024", "31-janv.-24", "January 31, 2024", "mercredi 31 janvier 2024"),
        *("Wed, 31 Jan 2024", "Jan 31 2024", "2024-01-31 00:00:00", "31/01/2024 00:00", "20240131"),
    ],
)
def test_dates(table, cell):
    assert table(cell, "NA").dates("v").to_list() == [date(2024, 1, 31), None]


@pytest.mark.parametrize("cell", ["2024-08", "08/2024", "août 2024", "Aug-24", "1er août 2024"])
def test_a_month_is_its_first_day(table, cell):
    assert table(cell).dates("v").to_list() == [date(2024, 8, 1)]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31T13:05:00", "2024-01-31 13:05", "2024-01-31T13:05:00+01:00"),
        *("2024-01-31T13:05:00.000Z", "1/31/2024 1:05 PM", "31/01/2024 13h05"),
    ],
)
def test_times(table, cell):
    assert table(cell).dates("v").to_list() == [datetime(2024, 1, 31, 13, 5)]
    assert table("2024-02-01", cell).dates("v")[1] == datetime(2024, 1, 31, 13, 5)


@pytest.mark.parametrize("cell", ["31/02/2024", "soon", "01/31/2024", "2024-01-31 25:00", "45000"])
def test_a_bad_date_is_named(table, cell):
    with pytest.raises(InputError, match=f'line 4, column "v": "{cell}" is not a date'):
        table("30/01/2024", "29/01/2024", cell).dates("v")


def test_dates_that_read_two_ways_need_an_option(table):
    with pytest.raises(InputError, match=r'line 3.*"01/02/2024".*--dates day-first'):
        table("01/01/2024", "01/02/2024").dates("v")
    assert table("01/02/2024", dates="day-first").dates("v")[0] == date(2024, 2, 1)
    assert table("01/02/2024", dates="month-first").dates("v")[0] == date(2024, 1, 2)


def test_each_file_keeps_its_order_and_lends_it_to_one_that_has_none(save):
    files = [
        save(f"id,v\nr,01/02/2024\nr,{other}\n", f"{name}.csv")
        for name, other in (("a", "02/02/2024"), ("b", "13/02/2024"), ("c", "02/13/2024"))
    ]
    assert read_table(files).dates("v").dt.month().to_list() == [2, 2, 2, 2, 1, 2]


def test_batches_look_ahead_to_settle_what_reads_two_ways(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 500)
    monkeypatch.setattr(csv_rows, "_BLOCK_BYTES", 20)
    name = save("d\tn\n" + "01/02/2024\t1,234\n" * 200 + "01/13/2024\t0.5\n")
    first = next(read_batches(name))
    assert len(first) < 200
    assert (first.dates("d")[0], first.numbers("n")[0]) == (date(2024, 1, 2), 1234)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["VRAI", "faux", " Oui ", "non", "1", "NA"], [True, False, True, False, True, None]),
        (["1.0", "0", "1,0", " -1"], [1, 0, 1, -1]),
        (["Good", "poor", " good", "POOR"], ["Good", "poor", "Good", "poor"]),
        (["+", "-"], ["+", "-"]),
        (["oui", "non", "peut-être"], ["oui", "non", "peut-être"]),
    ],
)
def test_labels_have_one_value_a_class(table, cells, expected):
    labels = table(*cells).labels("v").to_list()
    assert [(label, type(label)) for label in labels] == [(e, type(e)) for e in expected]


def test_a_typed_class_is_matched_to_the_labels():
    assert as_label(" POOR", pl.Series(["Good", "Poor"])) == "Poor"
    assert as_label("0", pl.Series([True, False])) is False
    assert as_label("other", pl.Series([1, 2])) == "other"
    assert as_label(None, pl.Series([1, 2])) is None


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1", "2", "NA"], pl.Int64),
        (["1,5", "2 000"], pl.Float64),
        (["Oui", "non"], pl.Boolean),
        (["31/01/2024", ""], pl.Date),
        (["2024-01-31 10:00:00"], pl.Datetime("us")),
        (["75001"] * 300 + ["01250"], pl.String),
        (["44"] * 50 + ["2A"], pl.String),
        (["1" * 25], pl.String),
        (["1-2", "3-4", "10-20"], pl.String),
        (["March", "May"], pl.String),
        (["1.2.10", "1.3.11", "2.0.14"], pl.String),
        (["", "NA"], pl.String),
    ],
)
def test_features_get_the_type_that_their_cells_spell(table, cells, dtype):
    assert table(*cells).features(exclude=["ID"]).schema == {"v": dtype}


def test_a_slip_among_numbers_is_named_and_does_not_turn_them_into_categories(table):
    slipped = table(*(f"{i}.5" for i in range(50)), "abc")
    with pytest.raises(InputError, match=r'line 52, column "v": "abc"'):
        slipped.features()
    with pytest.warns(SeuilWarning, match='not searched: .*line 52, column "v": "abc"'):
        features = slipped.features(strict=False)
    assert features["v"].dtype == pl.Categorical  # so that the search does not warn again


def test_time_is_dates_or_numbers(table):
    assert table("2023", "2024").times("v").to_list() == [2023, 2024]
    assert table("20240131").times("v").to_list() == [date(2024, 1, 31)]
    assert table("31/01/2024").times("v").to_list() == [date(2024, 1, 31)]


def test_text_keeps_zeros_and_has_one_form_for_an_accent(table):
    assert table(" 007 ", "e\u0301", "é").text("v").to_list() == ["007", "é", "é"]


def test_missing_values_are_an_error_unless_dropped(save):
    files = [
        save("y,s\n1,0.5\n,0.1\n", "a.csv"),
        save("S,Y\nNA,1\n\n,\nx,0\n0.2,\n0.3,0\n", "b.csv"),
    ]
    table = read_table(files, numbers=["y", "s"])
    with pytest.raises(InputError, match=r"2 missing values, the first at a.csv, line 3.*--drop-m"):
        table.complete(["y", "s"])
    kept = table.complete(["y", "s"], drop=True)
    assert (len(kept), kept.dropped, kept.locate(1)) == (3, 3, "b.csv, line 5")
    assert (kept.dropped_positives("y"), kept.dropped_positives("y", "0")) == (1, 0)
    with pytest.raises(InputError, match=r'b\.csv, line 5, column "s"'):
        kept.numbers("s")


def test_dropping_every_row_is_an_error(table):
    with pytest.raises(InputError, match="No row is left"):
        table("NA").complete(["v"], drop=True)


def test_column_names(save):
    table = read_table(save(",Score,score,Âge,note,note,*,^a.$\n0,1,2,3,4,5,6,7\n"))
    names = ("column 1", "Score", "score", " âGE", "note (2)", "*", "^a.$")
    assert [table.numbers(name)[0] for name in names] == [0, 1, 2, 3, 5, 6, 7]
    assert table.features().row(0) == tuple(range(8))
    for name, message in (
        ("SCORE", '"Score", "score"'),
        ("note", r'"note \(1\)", "note \(2\)"'),
        ("age", 'Did you mean "Âge"'),
    ):
        with pytest.raises(InputError, match=message):
            table.find(name)
