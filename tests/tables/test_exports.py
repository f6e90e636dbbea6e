"""Files as Spark, SAS, Stata, data lakes and spreadsheets export them. The rows are simulated."""

import datetime as dt
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from seuil.core.errors import InputError, SeuilWarning
from seuil.tables import kinds
from seuil.tables.io import csv_rows, delimited
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.io.write import write_table

ROWS = pl.DataFrame({"y": [0, 1], "p": [0.25, 0.75]})
LOGS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-6f1c.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize(
    "given",
    ["lake", "lake/t", "lake/t/data", "lake/t/*/*.parquet", "lake/t/data/a.parquet", "t.zip"],
)
def test_a_versioned_table_is_refused_however_its_files_are_named(save, name, given):
    save("{}", f"lake/t/{LOGS[name]}")
    ROWS.write_parquet(save("", "lake/t/data/a.parquet"))
    shutil.make_archive("t", "zip", "lake")
    with pytest.raises(InputError, match=name):
        read_table(given)


def test_an_export_beside_a_versioned_table_is_read(save):
    save("{}", f"lake/t/{LOGS['Delta Lake']}")
    save("{}", "lake/metadata/study.metadata.json")
    ROWS.write_parquet("lake/rows.parquet")
    assert read_table("lake/rows.parquet").frame.equals(ROWS)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_a_stata_file_is_named(save, version):
    ROWS.to_pandas().to_stata("a.dta", version=version)
    with pytest.raises(InputError, match=r"Stata.*read_stata"):
        read_table("a.dta")


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf", "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
    ],
)
def test_sas_and_spss_files_are_named_by_their_signature(save, start, name):
    with pytest.raises(InputError, match=f"is a {name} data file"):
        read_table(save(start + bytes(100)))


def test_a_folder_of_json_parts_is_read_without_its_markers_and_empty_parts(save):
    for name, text in {"part-0.json": "", "part-1.json": ROWS.write_ndjson()}.items():
        save(text, f"out/{name}")
    save(ROWS.write_ndjson(), "out/part-2.json")
    save("", "out/_SUCCESS")
    assert len(read_table("out")) == 4
    save('{"format": "seuil-choice"}', "out/choice.json")
    with pytest.warns(SeuilWarning, match=r"choice\.json"):
        assert len(read_table("out")) == 4


def test_json_files_are_tables_in_a_folder_that_has_no_other(save):
    save(ROWS.write_ndjson(), "out/000000000000.json")
    assert read_table("out").frame.equals(ROWS)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("31JAN2024", dt.date(2024, 1, 31)),
        ("1may2024", dt.date(2024, 5, 1)),
        ("31JAN24", dt.date(2024, 1, 31)),
        ("FEB2024", dt.date(2024, 2, 1)),
        ("2024m11", dt.date(2024, 11, 1)),
        ("31JAN2024:10:30:05", dt.datetime(2024, 1, 31, 10, 30, 5)),
        ("31JAN24:10:30:05.250", dt.datetime(2024, 1, 31, 10, 30, 5, 250_000)),
        ("31jan2024 10:30:05", dt.datetime(2024, 1, 31, 10, 30, 5)),
    ],
)
def test_dates_of_sas_and_stata(cell, expected):
    assert kinds.read_times([cell, "."]).to_list() == [expected, None]
    assert kinds.infer(pl.Series([cell] * 30)).values[0] == expected


@pytest.mark.parametrize("code", ["12ABC2024", "MAR10", "2024M13", "A12", "31FEB2024"])
def test_codes_that_resemble_those_dates_stay_categories(code):
    assert kinds.infer(pl.Series([code] * 30)).kind == "category"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["0.1", "", "0.3"], [0.1, None, 0.3]),
        (["", "0.2", '""'], [None, 0.2, None]),
        (["0.1", '""', "0.3", "", " ", ""], [0.1, None, 0.3]),
        (["0.1", *[""] * 40, "0.3", *[""] * 40], [0.1, *[None] * 40, 0.3]),
    ],
)
def test_an_empty_line_of_a_single_column_is_a_missing_value(
    save, monkeypatch, newline, lines, expected
):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 10)
    monkeypatch.setattr(csv_rows, "_BLOCK_BYTES", 8)
    name = save(newline.join(["p", *lines, ""]))
    assert read_table(name, numbers=["p"]).numbers("p").to_list() == expected
    assert [p for batch in read_batches(name) for p in batch.numbers("p")] == expected


def test_a_single_column_may_have_decimal_commas_and_a_space_in_its_name(save):
    table = read_table(save("mon score\n0,5\n0,25\n"), numbers=["mon score"])
    assert table.numbers("mon score").to_list() == [0.5, 0.25]


@pytest.mark.parametrize("system", [{}, {"date_1904": True}])
def test_times_of_day_and_durations_of_a_workbook_come_back(save, system):
    with xlsxwriter.Workbook("in.xlsx", system) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["hour", "wait"])
        sheet.write_column(1, 0, [0, 10.5 / 24], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column(1, 1, [0.25, 1.5], book.add_format({"num_format": "[h]:mm"}))
    frame = read_table("in.xlsx").frame
    write_table(frame, "out.csv")
    assert Path("out.csv").read_text() == "hour,wait\n00:00:00,06:00:00\n10:30:00,36:00:00\n"
    write_table(frame, "out.xlsx")
    assert read_table("out.xlsx").frame["hour"].to_list() == [dt.time(0), dt.time(10, 30)]


NESTED = [
    {"y": 1, "a.b": 9, "a": {"b": 1, "When": {"day": "01/02/2024"}}, "top": [{"p": 0.5}]},
    {"y": 0, "a.b": 8, "a": {"b": 2, "When": {"day": "01/03/2024"}}, "top": []},
    {"y": 0, "a.b": 7, "a": {"b": 3, "When": {"day": "25/03/2024"}}, "top": None},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_fields_are_named_by_their_path(save, name):
    pl.read_ndjson(save(json_lines(NESTED), "a.jsonl")).write_parquet("a.parquet")
    table = read_table(name, columns=["A.when.day", "a.b"], numbers=["top[0].p"])
    assert table.find("A.when.day") == "a.When.day"
    assert table.scores("top[0].p").to_list() == [0.5, None, None]
    assert table.numbers("a.b").to_list() == [9, 8, 7]
    # The last row of the file settles the order of the fields in the first.
    first = table.filter(pl.Series([True, False, False]))
    assert first.times("a.when.day").to_list() == [dt.date(2024, 2, 1)]
    with pytest.raises(InputError, match=r'Did you mean "a\.When\.day"'):
        read_table(name, columns=["a.When.dya"])
    with pytest.raises(InputError, match=r'Name one of its fields: "a\.b", "a\.When"'):
        table.scores("a")


PAIRS = [[0.75, 0.25], [0.0, 1.0], [1.0, 0.0], None]
SPARK = [
    {"type": 1, "size": None, "indices": None, "values": [0.75, 0.25]},
    {"type": 0, "size": 2, "indices": [1], "values": [1.0]},
    {"type": 0, "size": 2, "indices": [0], "values": [1.0]},
    None,
]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(PAIRS),
        pl.Series(PAIRS, dtype=pl.Array(pl.Float32, 2)),
        pl.Series(SPARK),
        pl.Series([pair and {"type": 1, "values": pair} for pair in PAIRS]),
        pl.Series(["[0.75, 0.25]", "[0. 1.]", "[1,0]", None]),
    ],
    ids=["list", "array", "spark", "spark json", "text"],
)
def test_a_column_of_two_probabilities(save, column):
    pl.DataFrame({"p": column}).write_parquet("a.parquet")
    table = read_table("a.parquet")
    assert table.scores("p").to_list() == PAIRS
    assert table.complete(["p"], drop=True).dropped == 1


@pytest.mark.parametrize("cell", [[0.2, 0.3, 0.5], [0.5, None], []])
def test_any_other_list_is_refused_at_its_row(save, cell):
    name = save(json_lines([{"p": [0.5, 0.5]}, {"p": cell}]))
    with pytest.raises(InputError, match=r'record 2, column "p".*"p\[1\]"'):
        read_table(name).scores("p")


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.UInt64, pl.Float32, pl.String])
def test_a_minus_sign_negates_a_score_and_nothing_else(save, dtype):
    points = pl.Series([0, 200]).cast(dtype)
    pl.DataFrame({"points": points, "x": [1, 2], "-x": [3, 4]}).write_parquet("a.parquet")
    table = read_table("a.parquet", numbers=["-Points"], others=True)
    assert table.scores("-points").to_list() == [0, -200]
    assert not np.signbit(table.scores("-points")[0])
    assert table.scores("-x").to_list() == [3, 4]
    assert table.features(["-points"]).columns == ["x", "-x"]
    with pytest.raises(InputError, match="only a column of scores"):
        table.labels("-points")


def test_categories_take_one_spelling_however_many_they_are(save):
    towns = [f"Town {number}" for number in range(1500)]
    pd.DataFrame({"town": towns + [town.upper() for town in towns], "n": 1}).to_csv("a.csv")
    assert read_table("a.csv").categories("town").to_list() == towns * 2
