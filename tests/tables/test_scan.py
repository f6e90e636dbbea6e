import polars as pl
import pytest

from seuil.core.errors import InputError
from seuil.tables.io import csv_rows, delimited
from seuil.tables.io.scan import scan_table


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 100)
    monkeypatch.setattr(csv_rows, "_BLOCK_BYTES", 20)


def scanned(sources, **arguments):
    with scan_table(sources, label="y", numbers=["s"], **arguments) as scan:
        return scan.frame.collect().rows(), scan.dropped


def test_a_scan_follows_the_rules_of_the_reader(save):
    name = save("Title\n\nY;S;zone\n" + "Good;1;01\n" * 50 + "\n good ;12,5 %;NA\nPoor;1 000;02\n")
    rows, dropped = scanned(name, text=["zone"])
    assert rows == [("Good", 1, "01")] * 50 + [("Good", 0.125, "NA"), ("Poor", 1000, "02")]
    assert dropped == 0


def test_batches_whose_labels_are_spelled_differently_agree(save):
    rows, _ = scanned(save("y,s\n" + "1,1\n" * 50 + "non,2\n" * 50 + "0.0,3\n" * 50))
    assert rows == [(1, 1)] * 50 + [(0, 2)] * 50 + [(0, 3)] * 50


def test_a_batch_that_could_pass_for_booleans_keeps_its_class(save):
    rows, _ = scanned(save("y,s\n" + "No,1\n" * 50 + "fraud,2\nNO,1\n" + "no,1\n" * 50))
    assert [row[0].lower() for row in rows] == ["no"] * 50 + ["fraud"] + ["no"] * 51
    assert len(set(rows)) == 2


@pytest.mark.parametrize(("name", "place"), [("a.csv", "line 62"), ("a.parquet", "row 61")])
def test_missing_values_are_all_counted_and_the_first_is_named(save, name, place):
    scores = [0.5] * 60 + [float("nan")] + [0.5] * 60 + [None]
    frame = pl.DataFrame({"Y": 1, "s": scores})
    frame.write_csv(name) if name.endswith("csv") else frame.write_parquet(name)
    with pytest.raises(InputError, match=f"2 missing values, the first at {name}, {place}"):
        scanned(name)
    assert scanned(name, drop_missing=True) == ([(1, 0.5)] * 120, 2)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_dropped_positives_are_counted(save, name):
    frame = pl.DataFrame({"y": [1, 0, 1, 0, 1, None], "s": [0.5, 0.5, None, None, None, 0.5]})
    frame.write_csv(name) if name.endswith("csv") else frame.write_parquet(name)
    with scan_table(name, label="y", numbers=["s"], drop_missing=True) as scan:
        assert (scan.dropped, scan.dropped_positives(), scan.dropped_positives("0")) == (4, 2, 1)


def test_a_bad_cell_is_named_before_any_query(save):
    with pytest.raises(InputError, match='line 102, column "s": "abc"'):
        scanned(save("y,s\n" + "1,0.5\n" * 100 + "0,abc\n"))


def test_a_scan_with_no_complete_row_is_refused(save):
    with pytest.raises(InputError, match='No row is left with a value in column "s"'):
        scanned(save("y,s\n1,\n"), drop_missing=True)
