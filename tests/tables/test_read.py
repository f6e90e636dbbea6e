import bz2
import gc
import gzip
import io
import lzma
import subprocess
import sys
import tempfile
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from seuil.core.errors import InputError, SeuilWarning
from seuil.tables.io import local_file as storage
from seuil.tables.io import source
from seuil.tables.io import workbook_reader as extent
from seuil.tables.io.read import open_sources, read_batches, read_table
from seuil.tables.io.write import write_table
from seuil.tables.options import ReadOptions

FRAME = pl.DataFrame(
    {
        "y": [1, 0, 1],
        "s": [0.1 + 0.2, 1e-12, None],
        "code": ["007", "é", None],
        "day": [date(2024, 1, 2)] * 3,
        "ok": [True, False, None],
    }
)
CSV = FRAME.write_csv().encode()
XLS = Path(__file__).with_name("frame.xls")  # FRAME, saved by xlwt


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def book(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy"}) as file:
        for title, rows in sheets.items():
            sheet = file.add_worksheet(title)
            for line, row in enumerate(rows):
                sheet.write_row(line, 1, row)
    return buffer.getvalue()


FORMATS = {
    "csv": CSV,
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": written(lambda file: FRAME.write_csv(file, compression="zstd")),
    "zip": zipped({"a/data.csv": CSV, "__MACOSX/._data.csv": b"\0", "README.txt": b"Hello"}),
    "parquet": written(FRAME.write_parquet),
    "arrow": written(FRAME.write_ipc),
    "arrow stream": written(FRAME.write_ipc_stream),
    "json lines": FRAME.write_ndjson().encode(),
    "json lines with a mark": FRAME.write_ndjson().encode("utf-8-sig"),
    "json lines with NaN": FRAME.write_ndjson().replace("null", "NaN").encode(),
    "json array": FRAME.write_json().encode(),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_table_whatever_its_name(save, form):
    assert read_table(save(FORMATS[form], "data [1]")).features().equals(FRAME)


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet"])
def test_standard_input(monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMATS[form])))
    table = read_table("-")
    assert table.features().equals(FRAME)
    assert table.locate(0).startswith("standard input")


@pytest.mark.parametrize("form", ["gzip", "xz", "zstd", "zip", "parquet", "arrow", "json lines"])
def test_a_file_cut_short_is_refused(save, form):
    with pytest.raises(InputError, match=r"data\.csv"):
        read_table(save(FORMATS[form][:-12]))


def test_files_of_different_formats_and_dialects_join(save):
    save(FORMATS["parquet"], "in/a.parquet")
    save("OK;Day;Code;S;Y\nVRAI;31/01/2024;01;0,5;1\n", "in/deep/b.csv")
    for junk in ("in/_SUCCESS", "in/.a.parquet.crc", "in/~$b.xlsx", "in/README.txt"):
        save("junk", junk)
    for sources in ("in", ["in/*.parquet", "in/**/*.csv"]):
        table = read_table(sources)
        assert table.features().row(3) == (1, 0.5, "01", date(2024, 1, 31), True)
        assert table.features().head(3).equals(FRAME)
        assert table.frame.shape == (4, 5)
        assert (table.locate(2), table.locate(3)) == (
            "in/a.parquet, row 3",
            "in/deep/b.csv, line 2",
        )


def test_a_file_left_out_of_a_folder_or_an_archive_is_named(save):
    members = {"a.csv": CSV, "b.json": b"[]", "_c.csv": CSV, "_SUCCESS": b""}
    for name, content in members.items():
        save(content, f"in/{name}")
    for name in ("in", save(zipped(members), "in.zip")):
        with pytest.warns(SeuilWarning, match=r': "_c.csv", "b.json"\.'):
            assert len(read_table(name)) == 3


@pytest.mark.parametrize("form", ["parquet", "json lines", "arrow"])
def test_batches_of_a_typed_file_hold_every_row_once(tmp_path, monkeypatch, form):
    monkeypatch.setattr(source, "_BATCH_CELLS", 1)
    frame = pl.DataFrame({"n": range(1600), "text": "é"})
    write = {"parquet": frame.write_parquet, "arrow": frame.write_ipc}.get(form, frame.write_ndjson)
    write(tmp_path / "data")
    batches = [batch.frame for batch in read_batches(tmp_path / "data")]
    assert len(batches) == 16
    assert pl.concat(batches).equals(frame)


def test_a_total_in_a_workbook_is_refused(save):
    rows = [["name", "v"], *([f"n{i}", i] for i in range(9)), ["Total 2024", 36], ["Source: us"]]
    with pytest.raises(InputError, match="line 11 is a row of totals"):
        read_table(save(book(data=rows)))


def test_partition_folders_give_their_column_back(tmp_path):
    FRAME.write_parquet(tmp_path / "out", partition_by="y")
    for file in (tmp_path / "out").rglob("*.parquet"):
        pl.read_parquet(file).drop("y").write_parquet(file)
    assert read_table(tmp_path / "out", numbers=["y"]).labels("y").to_list() == [0, 1, 1]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("none.csv", "does not exist"),
        ("*.tsv", "No file matches"),
        ("empty", "holds no CSV"),
        ([], "No file was given"),
        (["a.csv", "./a.csv"], "given twice"),
        (["a.csv", "b.csv"], 'do not have the same columns: see "z"'),
        (["b.csv", "a.csv"], 'a.csv has no column "z"'),
    ],
)
def test_bad_sources(save, sources, message):
    save("x,y\n1,2\n", "a.csv")
    save("x,y,z\n1,2,3\n", "b.csv")
    Path("empty").mkdir()
    with pytest.raises(InputError, match=message):
        read_table(sources)


def test_the_header_can_be_seen_before_choosing_columns(save):
    (opened,) = open_sources(save(FORMATS["gzip"]))
    assert opened.columns == FRAME.columns
    assert read_table(opened, columns=["CODE"]).frame.to_dict(as_series=False) == {
        "code": ["007", "é", None]
    }


def test_typed_files_follow_the_same_rules(save):
    frame = pl.DataFrame(
        {
            "y": pl.Series(["Oui", " non", "NA"], dtype=pl.Categorical),
            "s": pl.Series([0.1, float("nan"), 1], dtype=pl.Float32),
            "price": [Decimal("0.10")] * 3,
            "code": [44.0, 1.0, None],
            "list": [[1], [2], []],
        }
    )
    table = read_table(save(written(frame.write_parquet)))
    assert table.labels("y").to_list() == [True, False, None]
    assert table.numbers("s").equals(frame["s"].fill_nan(None), check_dtypes=True)
    assert table.numbers("price")[0] == 0.1
    assert table.text("code").to_list() == ["44", "1", None]
    assert "list" not in table.features()
    with pytest.raises(InputError, match="one plain value a row"):
        table.numbers("list")


@pytest.mark.parametrize(
    ("text", "line"), [('// note\n{"s": 1}\n', 1), ('{"s": 1}\n\n{"s": }\n', 3)]
)
def test_bad_json_is_named_by_its_line(save, text, line):
    with pytest.raises(InputError, match=f"line {line}: this is not a JSON record"):
        read_table(save(text))


def test_the_number_of_rows_is_known_before_reading_them(save):
    for content in (FORMATS["parquet"], FORMATS["json lines"], book(data=[["y"], [1], [2], [3]])):
        assert open_sources(save(content))[0].about_rows() == 3
    assert open_sources(save("a,b\n" + "1,2\n" * 10**5))[0].about_rows() == pytest.approx(
        10**5, 0.01
    )
    assert open_sources(save("a,b\r"))[0].about_rows() == 0


def test_a_late_odd_json_value_is_kept(save):
    table = read_table(save('{"s": 1}\n' * 2000 + '{"s": 0.1234567890123456}\n{"s": "0,5"}\n'))
    assert table.numbers("s").tail(3).to_list() == [1, 0.1234567890123456, 0.5]


def test_a_workbook_keeps_every_digit_and_the_lines_it_shows(save):
    rows = [
        [],
        ["Title"],
        [],
        ["y", "s", None, "day"],
        [True, 1.234567890123456e-12, None, date(2024, 2, 1)],
    ]
    rows += [[], ["non", "0,5", None, "13/02/2024"], [1, 1.234], [0, "#N/A"], [0, "abc"]]
    table = read_table(save(book(data=rows)), numbers=["y", "s"], others=True)
    assert table.columns == ["y", "s", "day"]
    assert table.labels("y").to_list() == [True, False, True, False, False]
    assert table.dates("day").head(2).to_list() == [date(2024, 2, 1), date(2024, 2, 13)]
    assert table.numbers("s", strict=False).to_list() == [
        1.234567890123456e-12,
        0.5,
        1.234,
        None,
        None,
    ]
    with pytest.raises(InputError, match='line 10, column "s": "abc"'):
        table.numbers("s")


def test_a_written_workbook_reads_back_the_same(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").frame.equals(FRAME)


def test_the_sheet_is_the_one_that_holds_the_columns(save):
    first, second = [["y", "s"], [1, 2]], [["y", "s"], [3, 4]]
    name = save(book(notes=[["Read me"]], blank=[], old=first))
    with pytest.warns(SeuilWarning, match='Only sheet "old" .* not "notes"'):
        table = read_table(name, columns=["y"])
    assert table.locate(0) == 'data.csv (sheet "old"), line 2'
    name = save(book(old=first, new=second))
    with pytest.raises(InputError, match=r'"old", "new".*--sheet'):
        read_table(name, columns=["y"])
    for sheet in ("NEW", "2"):
        assert read_table(name, options=ReadOptions(sheet=sheet)).frame.row(0) == (3, 4)
    with pytest.raises(InputError, match='no sheet "3"'):
        read_table(name, options=ReadOptions(sheet="3"))


def test_limits_on_unpacked_size(save, monkeypatch):
    monkeypatch.setattr(storage, "FREE_UNPACKED_BYTES", 10**6)
    zeros = b"a\n" + b"0\n" * 10**6
    for packed in (gzip.compress(zeros), zipped({"a.csv": zeros}), zipped({"mimetype": zeros})):
        with pytest.raises(InputError, match="200 times its size"):
            read_table(save(packed))
    monkeypatch.setattr(extent, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a workbook"):
        read_table(save(book(data=[["y"], [1]])))


@pytest.mark.parametrize("cell", ["XFD1048576", "AU1048576", "Z1048576", "XFD3000"])
@pytest.mark.parametrize("stray", ["x", None])
def test_a_far_off_cell_is_refused_unless_it_only_has_a_format(tmp_path, stray, cell):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as file:
        sheet = file.add_worksheet()
        sheet.write_column("A1", ["y", 1])
        sheet.write(cell, stray, file.add_format({"bold": True}))
    if stray:
        with pytest.raises(InputError, match="lines, past the limit of 2,000,000 cells"):
            read_table(tmp_path / "far.xlsx")
    else:
        assert len(read_table(tmp_path / "far.xlsx")) == 1


def open_document(rows):
    """A workbook that ends as LibreOffice's do, in empty cells up to the last line."""
    space = "urn:oasis:names:tc:opendocument:xmlns"
    rest = '<table:table-cell table:number-columns-repeated="1000"/>'
    lines = "".join(f"<table:table-row>{row}{rest}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content xmlns:office="{space}:office:1.0" '
        f'xmlns:table="{space}:table:1.0"><office:body><office:spreadsheet>'
        f'<table:table table:name="data">{lines}'
        f'<table:table-row table:number-rows-repeated="900000">{rest}</table:table-row>'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}


def open_cell(value):
    if value is None:
        return "<table:table-cell/>"
    kind = {str: "string", bool: "boolean", date: "date"}.get(type(value), "float")
    attribute = "value" if kind == "float" else f"{kind}-value"
    text = str(value).lower()
    return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{text}"/>'


OPEN_ROWS = ["".join(map(open_cell, row)) for row in (FRAME.columns, *FRAME.rows())]


def test_older_and_open_workbooks_are_read(save):
    assert read_table(save(zipped(open_document(OPEN_ROWS)))).frame.equals(FRAME)
    assert read_table(XLS).frame.equals(FRAME)


def test_a_far_off_cell_of_an_open_workbook_is_refused(save):
    members = open_document(OPEN_ROWS)
    far = '<table:table-cell table:number-columns-repeated="90"/>' + open_cell(1)
    members["content.xml"] = members["content.xml"].replace(
        "</table:table>", f"<table:table-row>{far}</table:table-row></table:table>"
    )
    with pytest.raises(InputError, match="91 columns and 900,005 lines"):
        read_table(save(zipped(members)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"[Content_Types].xml": "", "xl/workbook.bin": ""}), r"\.xlsb.*Save it as \.xlsx"),
        (zipped(open_document(["<unclosed>"])), "cannot be opened as a workbook"),
        (
            XLS.read_bytes()[:900],
            "cannot be opened as a workbook",
        ),
        (XLS.read_bytes()[:4200], "cannot be opened as a workbook"),
    ],
    ids=["xlsb", "damaged ods", "xls cut early", "xls cut late"],
)
def test_a_workbook_that_cannot_be_read_says_so(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


@pytest.mark.parametrize(("opens", "closes"), [("[", "]"), ('{"a":', "}")])
def test_json_may_be_nested_up_to_a_limit(save, opens, closes):
    assert len(read_table(save(f'{{"d": {opens * 100}1{closes * 100}}}\n'))) == 1
    for depth in (101, 1000, 100_000):
        with pytest.raises(InputError, match="limit of 100 levels"):
            read_table(save(f'{{"d": {opens * depth}1{closes * depth}}}\n'))


def test_wide_numbers_come_as_floats(save):
    frame = pl.DataFrame({"s": pl.Series([1, 2**100], dtype=pl.Int128)})
    assert read_table(save(written(frame.write_ipc))).numbers("s").to_numpy()[1] == 2.0**100


def test_unpacked_copies_are_removed(save, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    table = read_table(save(FORMATS["gzip"]))
    assert any((tmp_path / "scratch").iterdir())
    del table
    gc.collect()
    assert not any((tmp_path / "scratch").iterdir())


def test_a_plain_file_loads_no_library_that_it_does_not_need(save):
    code = (
        "import sys; from seuil.tables.io.read import read_table; read_table('data.csv'); "
        "print({'fastexcel', 'xlsxwriter', 'xopen'} & set(sys.modules))"
    )
    save("a,b\n1,2\n")
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "column", "layout"),
    [
        ("dgfip-nice-2025-h1.txt", "Valeur fonciere", {"sep": "|", "decimal": ","}),
        ("geo-val-de-marne-2024-h1.csv.gz", "longitude", {}),
        ("map-export-betton.csv", "surface_terrain", {"sep": ";"}),
        ("spreadsheet-toulon-2024-2025.csv", "latitude", {"sep": ";"}),
    ],
)
def test_real_files_agree_with_pandas_once_it_is_told_their_dialect(data, name, column, layout):
    path = data / "dvf" / "layouts" / name
    expected = pd.read_csv(path, usecols=[column], **layout)[column]
    values = read_table(path, columns=[column]).numbers(column)
    assert values.to_list() == [None if pd.isna(value) else value for value in expected]
