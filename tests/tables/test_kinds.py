import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from seuil.core.errors import InputError
from seuil.tables.columns import as_series, as_table
from seuil.tables.io.read import read_table
from seuil.tables.kinds import infer, read_as, read_times
from seuil.tables.options import ReadOptions

AMOUNTS = [str(37 * i % 3989) for i in range(200)]
DAYS = [dt.date(2023, 1, 1) + dt.timedelta(day) for day in range(0, 730, 7)]


@pytest.mark.parametrize("marker", [".", "NC", "n.d.", "NA", "None", "-", "?", "#REF!", " "])
@pytest.mark.parametrize("markers", [1, 600])
def test_markers_are_missing_among_numbers_dates_and_answers(marker, markers):
    for kind, cells in {"number": AMOUNTS, "date": DAYS, "boolean": ["Oui", "non"]}.items():
        typed = infer(pl.Series([marker] * markers + list(map(str, cells))))
        assert (typed.kind, typed.values.null_count()) == (kind, markers)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_markers_are_values_among_other_text(dtype):
    cells = as_series(pd.Series(["NA", "None", "-", "FR", "", None], dtype=dtype), "v")
    assert infer(cells).values.to_list() == ["NA", "None", "-", "FR", None, None]


@pytest.mark.parametrize("odd", [["4000+"], ["4000+"] * 40, ["12O"], ["unknown", "ask"] * 20])
def test_an_odd_cell_among_numbers_is_named(odd):
    cells = pl.Series("pay", AMOUNTS + odd)
    with pytest.raises(InputError, match=r'row 200, column "pay": .* is not a number.*categorical'):
        infer(cells)
    assert infer(cells, strict=False).kind == "category"


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(1, 96)), "971", "2A", "2B"],
        [*map(str, range(44001, 44300)), "2A004"],
        ["1", "2", "3", "4"] * 9 + ["5+"],
        AMOUNTS + [f"PC {i}" for i in range(60)],
        ["75001", "01250"],
        ["1", "1.5", "2", "2.5", "3+"] * 9,
    ],
)
def test_codes_are_categories(cells):
    assert infer(pl.Series(cells)).kind == "category"


def test_a_file_and_its_pandas_frame_agree(save):
    text = "code_postal,loan,day,pay\n" + "44000,oui,31/01/2024,.\n75001,non,01/02/2024,2.5\n" * 3
    frame = as_table(pd.read_csv(io.StringIO(text)))
    typed = [infer(cells) for cells in frame]
    assert [column.kind for column in typed] == ["category", "boolean", "date", "number"]
    assert pl.DataFrame([c.values for c in typed]).equals(read_table(save(text)).features())


def test_digits_are_dates_if_the_name_says_so():
    assert infer(pl.Series("pay", [45292, 45293])).kind == "number"
    assert infer(pl.Series("date_rank", [1, 2])).kind == "number"
    assert infer(pl.Series("sale_date", [45292, None])).values.to_list() == [
        dt.date(2024, 1, 1),
        None,
    ]
    notation = infer(pl.Series("date", [18082024, 1092024])).notation
    assert read_as(pl.Series([1092024]), "date", notation)[0] == dt.date(2024, 9, 1)


@pytest.mark.parametrize("spell", [str, int])
def test_many_dates_of_eight_digits_need_no_name(spell):
    cells = pl.Series("when", [spell(f"{day:%d%m%Y}") for day in DAYS])
    assert infer(cells).values.to_list() == DAYS
    assert infer(pl.Series("price", [1012024 + 7919 * i for i in range(50)])).kind == "number"


@pytest.mark.parametrize("odd", [0, 31022024, 99999999])
def test_one_impossible_date_does_not_make_the_others_numbers(odd):
    with pytest.raises(InputError, match=rf'row {len(DAYS)}, .*"{odd}" is not a date'):
        read_times([int(f"{day:%d%m%Y}") for day in DAYS] + [odd])


def test_months_with_short_years_are_not_sorted_as_numbers():
    with pytest.raises(InputError, match="is not a date"):
        read_times(["12.23", "01.24", "02.24"])


def test_a_name_that_polars_takes_for_a_pattern_is_read():
    for cells in as_table({"^a$": ["1,5"], "*": ["1.5"]}):
        assert infer(cells).values.to_list() == [1.5]


@pytest.mark.parametrize("lengths", [[300], [80, 1500], [500] * 4, [1500, *[100] * 9]])
def test_row_numbers_are_identifiers(lengths):
    index = np.concatenate([np.arange(length) for length in lengths])
    assert infer(pl.Series("n", index)).unusable == "identifier"
    if len(lengths) < 5:
        some = np.random.default_rng(0).permutation(index)[: len(index) * 4 // 5]
        assert infer(pl.Series("n", some.astype(float))).unusable == "identifier"


def test_whole_quantities_are_not_identifiers():
    rng = np.random.default_rng(0)
    drawn = [rng.integers(0, span, rows) for span in (50, 900, 10**6) for rows in (40, 999) * 30]
    cycles = [np.arange(3000) % length for length in (24, 52, 365)]
    assert {infer(pl.Series("n", values)).unusable for values in drawn + cycles} == {None}


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("client_id", [int(amount) ** 2 for amount in AMOUNTS], "identifier"),
        ("customer_no", [int(amount) ** 2 for amount in AMOUNTS], "identifier"),
        ("week_number", list(range(52)) * 9, None),
        ("v", [f"k{i}" for i in range(30)], "identifier"),
        ("sale_id", [f"k{i // 3}" for i in range(3300)], "identifier"),
        ("town", [f"k{i // 3}" for i in range(3300)], None),
        ("v", [f"note {i}" for i in range(30)], "free-text"),
        ("v", [1.0, 1.0], "constant"),
        ("v", [1.0, None], None),
        ("v", [[1], [2]], "unsupported"),
    ],
)
def test_why_a_column_teaches_nothing(name, cells, reason):
    assert infer(pl.Series(name, cells)).unusable == reason


def test_one_row_is_read_as_its_column_was():
    typed = infer(pl.Series(["01/13/2024", "01/02/2024"]))
    assert read_as(pl.Series(["01/02/2024"]), "date", typed.notation)[0] == dt.date(2024, 1, 2)
    with pytest.raises(InputError, match="reads in several ways"):
        read_as(pl.Series(["01/02/2024"]), "date")


def test_a_thousand_among_decimal_commas_is_not_a_fraction(save):
    name = save("pay;rate\n4200;0,5\n3,800;0,25\n950,5;0,1\n")
    with pytest.raises(InputError, match=r'line 3, column "pay": "3,800".*--decimal'):
        read_table(name, numbers=["pay"]).numbers("pay")
    for mark, value in (("point", 3800), ("comma", 3.8)):
        table = read_table(name, numbers=["pay"], options=ReadOptions(decimal=mark))
        assert table.numbers("pay").to_list() == [4200, value, 950.5]
    alone = read_table(save("pay;rate\n3,800;0,25\n")).cells("pay")
    assert read_as(alone, "number", typical=5)[0] == 3.8
    with pytest.raises(InputError, match="--decimal"):
        read_as(alone, "number", typical=2500)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d%m%Y", "%m%d%Y", "%Y%m%d", "%d/%m/%y", "%m.%Y", "%Y.%m", "%Y%m", "%m%Y"]
)
def test_times_in_any_spelling_as_text_or_as_numbers(save, form):
    text = "y,t\n" + "".join(f"1,{day:{form}}\n" for day in DAYS)
    expected = DAYS if "d" in form else [day.replace(day=1) for day in DAYS]
    assert read_table(save(text)).times("t").to_list() == expected
    assert read_times(pd.read_csv(io.StringIO(text))["t"]).to_list() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([45292, 45293], ["2024-01-01", "2024-01-02"]),
        ([45292.5], ["2024-01-01 12:00:00"]),
        ([1704067200], ["2024-01-01"]),
        (["2022Q1", "T4 2022", "2022-W05"], ["2022-01-01", "2022-10-01", "2022-01-31"]),
        ([2023, 2024], ["2023", "2024"]),
        ([1, 12, 130], ["1", "12", "130"]),
        ([2023.5, 2024.25], ["2023.5", "2024.25"]),
    ],
)
def test_serials_and_periods_are_dates_and_other_numbers_stay(cells, expected):
    assert list(map(str, read_times(cells))) == expected


@pytest.mark.parametrize("zone", ["Europe/Paris", dt.timezone(dt.timedelta(hours=5.5))])
def test_a_zoned_midnight_keeps_its_date(zone):
    midnight = pd.Series([pd.Timestamp("2024-03-01", tz=zone)])
    for time in (midnight, midnight.astype(str), midnight.tolist()):
        assert read_times(time).to_list() == [dt.date(2024, 3, 1)]
        assert read_as(as_series(time, "t"), "date", utc=True)[0].month == 2


@pytest.mark.parametrize("cell", ["24-08-18", "240818"])
def test_a_two_digit_year_needs_the_option(save, cell):
    name = save(f"y,t\n1,{cell}\n")
    with pytest.raises(InputError, match=r"line 2.*--dates year-first"):
        read_table(name).times("t")
    for order, day in (("year-first", "2024-08-18"), ("day-first", "2018-08-24")):
        assert str(read_table(name, options=ReadOptions(dates=order)).times("t")[0]) == day


@pytest.mark.parametrize(
    ("cell", "expected"), [("web", "web"), (" web", "web"), ("", None), ("e\u0301", "é")]
)
def test_one_untidy_cell_at_the_end_of_a_long_column_of_categories_is_cleaned(cell, expected):
    values = infer(pl.Series(["web", "shop"] * 10_000 + [cell])).values
    assert values.tail(3).to_list() == ["web", "shop", expected]
