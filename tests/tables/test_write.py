import csv
import errno
import gc
import gzip
import os
import re
import zipfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.tables.io import workbook_writer
from seuil.tables.io.paths import check_outputs
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.io.write import Written, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-cmd|' /C calc'!A0"]
HARMLESS = ["-1.5", "-1 234,5", "+33", "-12 %", "-1e-3", "-inf", "-", "a=b", "007"]


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("a,b\n007,NA\n", "utf-8", "a,b,score\n007,NA,0.25\n"),
        ("a;b\r\né;1,50\r\n", "cp1252", "a;b;score\r\né;1,50;0,25\r\n"),
        ("a;b\né;1.50\n", "utf-8-sig", "a;b;score\né;1.50;0.25\n"),
        ("a\tb\r\né\t x \r\n", "utf-16", "a\tb\tscore\r\né\t x \t0.25\r\n"),
        ("sep=;\na;b\n1;x\n", "utf-8", "sep=;\na;b;score\n1;x;0,25\n"),
        ('a,b\n"0,5",x\n', "utf-8", 'a,b,score\n"0,5",x,"0,25"\n'),
    ],
)
def test_csv_comes_back_in_the_dialect_that_came_in(save, text, encoding, expected):
    table = read_table(save(text, encoding=encoding))
    write_table(table.frame.with_columns(score=0.25), "out.csv", dialect=table.dialect)
    assert Path("out.csv").read_bytes() == expected.encode(encoding)


ODD_HEADER = ["", "^spend$", "*", "note", "note", "Padded ", "<r>x</r>"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_the_header_comes_back_as_it_was(save, name):
    table = read_table(save(",".join(ODD_HEADER) + "\n1,2,3,4,5,6,7\n"))
    write_table(table.frame.with_columns(score=0.5), name, header=table.header)
    assert list(read_table(name).header.values()) == [*ODD_HEADER, "score"]
    if name.endswith("csv"):
        assert Path(name).read_text().startswith(",^spend$,*,note,note,Padded ,")


def test_parquet_takes_back_the_names_that_it_can_hold(save):
    table = read_table(save(",".join(ODD_HEADER) + "\n1,2,3,4,5,6,7\n"))
    write_table(table.frame, "out.parquet", header=table.header)
    names = ["column 1", "^spend$", "*", "note (1)", "note (2)", "Padded ", "<r>x</r>"]
    assert pl.read_parquet("out.parquet").columns == names
    assert list(read_table("out.parquet").header.values()) == names


def test_csv_escapes_formulas_but_not_negative_numbers(tmp_path):
    frame = pl.DataFrame({"=head": FORMULAS + HARMLESS}).with_columns(n=-1)
    assert write_table(frame, tmp_path / "out.csv") == Written(frame.height, len(FORMULAS) + 1)
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=head", *("'" + formula for formula in FORMULAS), *HARMLESS]


def test_excel_cells_are_typed_as_text(tmp_path):
    texts = [*FORMULAS, "{=1}", "http://example.com", "<r><t>x</t></r>", "007"]
    assert write_table(pl.DataFrame({"=a": texts}), tmp_path / "out.xlsx").escaped == 0
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert not re.search(rb"<f[ >]", sheet)
    assert b"hyperlink" not in sheet
    assert pl.read_excel(tmp_path / "out.xlsx")["=a"].to_list() == texts


def test_numbers_of_a_csv_file_are_numbers_in_excel_but_codes_are_not(save):
    table = read_table(save("code;price;id\n01250;1,50;1234567890123456\n75001;2;1\n"))
    write_table(table.frame, "out.xlsx", dialect=table.dialect)
    assert pl.read_excel("out.xlsx").row(0) == ("01250", 1.5, "1234567890123456")


@pytest.mark.parametrize(
    "name",
    ["a.tsv", "a.CSV.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zst", "a.csv", "a.parquet", "a.xlsx"],
)
def test_batches_are_written_in_order(save, name):
    batches = (pl.DataFrame({"code": [f"0{i}"], "score": [i / 7], "none": None}) for i in range(12))
    assert write_table(batches, name).rows == 12
    table = read_table(name)
    assert table.text("code").to_list() == [f"0{i}" for i in range(12)]
    assert table.numbers("score").to_list() == [i / 7 for i in range(12)]
    assert list(Path().iterdir()) == [Path(name)]
    if name.endswith("gz"):
        assert gzip.decompress(Path(name).read_bytes()).startswith(b"code,score")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_any_type_can_be_written(save, name):
    frame = pl.DataFrame(
        {
            "list": [[1, 2]],
            "span": timedelta(days=1),
            "zoned": datetime(2024, 1, 1, 5, tzinfo=UTC),
            "old": date(1850, 1, 1),
            "inf": float("inf"),
            "big": 2**62 + 1,
            "kind": pl.Series(["=a"], dtype=pl.Categorical),
        }
    )
    assert write_table(frame, name).escaped == name.endswith("csv")
    table = read_table(name)
    assert (table.numbers("inf")[0], table.numbers("big")[0]) == (float("inf"), 2**62 + 1)
    assert (table.dates("old")[0], table.dates("zoned")[0].hour) == (date(1850, 1, 1), 5)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failed_run_leaves_the_earlier_file_whole(save, name):
    save("earlier", name)
    batches = read_batches([save("a,b\n1,2\n", "a.csv"), save("a,b\nx,2\n", "b.csv")])
    with pytest.raises(InputError, match="not a number"):
        write_table((batch.numbers("a").to_frame() for batch in batches), name)
    assert Path(name).read_text() == "earlier"
    assert len(list(Path().iterdir())) == 3


def test_what_excel_cannot_hold_is_refused_not_cut(tmp_path):
    for frame in (
        pl.DataFrame({"a": ["x" * 32_768]}),
        pl.DataFrame({"a": range(workbook_writer.MAX_ROWS + 1)}),
    ):
        with pytest.raises(InputError, match="An Excel sheet holds at most"):
            write_table(frame, tmp_path / "out.xlsx")
    assert not any(tmp_path.iterdir())


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match="which format"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "out.xls")


def test_a_full_disk_gets_a_message(save):
    save("earlier", "page.html")
    with pytest.raises(InputError, match=r"page\.html: No space"), atomic_path("page.html"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.xz", "a.parquet", "a.xlsx"])
def test_every_format_reports_a_full_device(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(InputError, match=f"{name}: No space"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / name)
    gc.collect()  # a file left open would complain here
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_replacing_a_file_keeps_its_permissions_and_the_links_to_it(save):
    Path(save("earlier", "real")).chmod(0o600)
    Path("link").symlink_to("real")
    with atomic_path("link") as draft:
        draft.write_text("new")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["in/../in/a.csv"], "also an input"),
        (["link.csv"], "also an input"),
        (["x.csv", None, "./x.csv"], "two outputs"),
        (["nowhere/x.csv"], "no folder"),
        (["in"], "is a folder"),
    ],
)
def test_outputs_are_checked_before_any_work(save, outputs, message):
    Path("link.csv").symlink_to(save("a\n1\n", "in/a.csv"))
    with pytest.raises(InputError, match=message):
        check_outputs(outputs, ["in"])


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # the superuser may write anywhere
    with pytest.raises(InputError, match="read-only"):
        check_outputs([tmp_path / "x.csv"])
