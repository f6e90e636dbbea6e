"""One sheet of an Excel or OpenDocument workbook."""

import datetime as dt
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse

import fastexcel
import polars as pl

from seuil.core.errors import InputError, SeuilWarning
from seuil.core.messages import message
from seuil.tables import dates, numbers
from seuil.tables.header import HEAD_ROWS, column_names, find_header, key, quoted
from seuil.tables.io.local_file import LocalFile, check_unpacked_size
from seuil.tables.io.source import EDGE_ROWS, OpenedFile
from seuil.tables.options import FREE_WORKBOOK_CELLS, MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS

_DAMAGED_FILE_ERRORS = (fastexcel.FastExcelError, zipfile.BadZipFile, ParseError, zlib.error)
# How fastexcel spells a numeric cell, which distinguishes it from a code such as "007".
_NUMERIC_CELL = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d*[1-9])?$"
#: The date that fastexcel gives to a time with no date, in the 1900 and 1904 date systems.
_DAYS_ZERO = (dt.date(1899, 12, 31), dt.date(1904, 1, 1))
#: Longer durations would cross 29 February 1900, a day that only Excel counts.
_LONGEST_DURATION_DAYS = 58
_LAST_FILLED_CELL = re.compile(rb'(?s).*c r="[A-Z]+(\d+)"[^>/]*>')
_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

#: The columns and the lines that a sheet's values have reached so far.
Extent = tuple[int, int]


class Sheet(OpenedFile):
    unit = "line"
    has_spacing = True

    def __init__(self, local: LocalFile, wanted: Collection[str], sheet: str | None) -> None:
        try:
            _check_extent(local)
            book = fastexcel.read_excel(local.path.read_bytes())
            title, text = _choose_sheet(book, local.name, wanted, sheet)
            exact = _load(book, title, "float").to_polars()
            head = _head(text)
            titles, first = find_header(head, wanted)
            self.decimal = numbers.decimal_mark_of(head[first:])
            if any(re.fullmatch(r"[\d.]+,\d+", cell) for row in head[first:] for cell in row):
                exact = _null_ambiguous_numbers(book, title, first, exact)
        except BaseException as error:
            # fastexcel panics on some damaged files, with an exception that cannot be imported.
            if not (
                isinstance(error, _DAMAGED_FILE_ERRORS) or type(error).__name__ == "PanicException"
            ):
                raise
            raise InputError(message("damaged-workbook", file=local.name)) from error
        self.first_row = first + 1
        self.edge_rows = [*head[first : first + 1], *_head(text.tail(EDGE_ROWS))]
        name = f'{local.name} (sheet "{title}")' if len(book.sheet_names) > 1 else local.name
        header = column_names(titles, name)
        cells = [
            _typed_column(spelled.slice(first), values.slice(first)).alias(column)
            for column, spelled, values in zip(header, text, exact, strict=True)
            if header[column].strip() or (spelled.slice(first).str.strip_chars() != "").any()
        ]
        super().__init__(LocalFile(name, local.path), pl.LazyFrame(cells))
        self.header = {column: header[column] for column in self.columns}
        self.fields = list(header)


def _load(book: fastexcel.ExcelReader, title: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    # Without `skip_rows`, empty rows at the top would vanish and shift the line numbers.
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)


def _head(text: pl.DataFrame) -> list[tuple[str, ...]]:
    return text.head(HEAD_ROWS).fill_null("").rows()


def _choose_sheet(
    book: fastexcel.ExcelReader, file: str, wanted: Collection[str], sheet: str | None
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, else the only visible one that holds the most `wanted` columns."""
    titles = book.sheet_names
    if sheet is not None:
        numbered = {str(number): title for number, title in enumerate(titles, start=1)}
        title = (numbered | {key(title): title for title in titles}).get(key(sheet))
        if title is None:
            raise InputError(
                message("unknown-sheet", file=file, sheet=sheet, sheets=quoted(titles))
            )
        titles = [title]
    keys = {key(name) for name in wanted}
    best: dict[str, pl.DataFrame] = {}
    most, filled = (False, 0), []
    for title in titles:
        loaded = _load(book, title, "string")
        if not loaded.width:
            continue
        filled.append(title)
        text = loaded.to_polars()
        matches = max(len(keys.intersection(map(key, row))) for row in _head(text))
        rank = (loaded.visible == "visible", matches)
        if rank > most:
            best, most = {}, rank
        if rank == most:
            best[title] = text
    if not best:
        raise InputError(message("empty-file", file=file))
    if len(best) > 1:
        raise InputError(message("several-sheets", file=file, sheets=quoted(list(best))))
    if skipped := [title for title in filled if title not in best]:
        warnings.warn(
            message(
                "sheets-skipped",
                sheet=quoted(list(best)),
                file=quoted([file]),
                skipped=quoted(skipped),
            ),
            SeuilWarning,
            stacklevel=2,
        )
    return best.popitem()


def _null_ambiguous_numbers(
    book: fastexcel.ExcelReader, title: str, first: int, exact: pl.DataFrame
) -> pl.DataFrame:
    """Where numbers are typed as text, "1.234" may be a thousand: leave such columns as text."""
    sheet = book.load_sheet(title, header_row=None, skip_rows=first, schema_sample_rows=None)
    texts = [exact.columns[c.index] for c in sheet.selected_columns if c.dtype == "string"]
    ambiguous = pl.col(texts).cast(pl.String).str.contains(r"^-?[1-9]\d{0,2}\.\d{1,3}$")
    return exact.with_columns(pl.when(~ambiguous).then(pl.col(texts)))


def _typed_column(text: pl.Series, exact: pl.Series) -> pl.Series:
    """A column in its cells' own type, or as text if they differ. `text` rounds the numbers."""
    if not text.count():
        return text
    numeric = (text.str.contains(_NUMERIC_CELL) | (exact.abs() < 1e-9) & (text == "-0")) & (
        exact.is_not_null()
    )
    if numeric.sum() == text.count():
        return exact.cast(pl.Int64) if (exact == exact.floor()).all() else exact
    if text.is_in(["true", "false"]).all():
        return text == "true"
    if text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+$").all() and (
        (times := dates.parse_iso(text)) is not None
    ):
        return _dates_or_times(times)
    # A fourth decimal keeps the number 1.234 from being taken for a thousand among "12,5".
    spelled = exact.cast(pl.String)
    spelled = (spelled + "0").zip_with(spelled.str.contains(numbers.AMBIGUOUS), spelled)
    text = text.str.replace(rf"^{_DAYS_ZERO[0]} (\d\d:[\d:.]+)$", "$1")
    return spelled.zip_with((numeric & (exact != exact.floor())).fill_null(False), text)


def _dates_or_times(moments: pl.Series) -> pl.Series:
    """Dates; or times of day and durations, which a workbook counts from its day zero."""
    origin = moments.dt.date().min()
    if origin not in _DAYS_ZERO:
        return dates.without_midnight(moments)
    elapsed: pl.Series = moments - pl.select(pl.lit(origin, pl.Datetime("us"))).item()
    if (elapsed.dt.total_days() == 0).all():
        return moments.dt.time()
    if (elapsed.dt.total_days() > _LONGEST_DURATION_DAYS).any():
        return dates.without_midnight(moments)
    return elapsed.dt.total_hours().cast(pl.String).str.zfill(2) + moments.dt.to_string(":%M:%S%.f")


def _check_extent(local: LocalFile) -> None:
    """Refuse a workbook that is past a limit, or that cannot be measured.

    A sheet is held in memory as a full grid, so one stray far-off cell can exhaust it. The range
    that a sheet declares is no guide: it counts cells that only have a format.
    """
    if not zipfile.is_zipfile(local.path):
        return  # an .xls sheet has 256 columns and 65,536 lines at most
    with zipfile.ZipFile(local.path) as archive:
        if "xl/workbook.bin" in archive.namelist():
            raise InputError(message("binary-workbook", file=local.name))
        size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(size, local)
        if size > MAX_WORKBOOK_BYTES:
            raise InputError(
                message(
                    "workbook-too-large",
                    file=local.name,
                    size=size / 1e9,
                    limit=MAX_WORKBOOK_BYTES // 10**9,
                )
            )
        for member in archive.namelist():
            if re.fullmatch(r"content\.xml|xl/worksheets/.*\.xml", member):
                measure = _ods_extents if member == "content.xml" else _xlsx_extents
                with archive.open(member) as sheet:
                    _check_cells(measure(sheet), archive.getinfo(member).file_size, local.name)


def _check_cells(extents: Iterable[Extent], size: int, file: str) -> None:
    most = min(max(size, FREE_WORKBOOK_CELLS), MAX_WORKBOOK_CELLS)
    for columns, lines in extents:
        if columns * lines > most:
            raise InputError(
                message("sheet-too-large", file=file, columns=columns, lines=lines, limit=most)
            )


def _xlsx_extents(sheet: IO[bytes]) -> Iterator[Extent]:
    """The extent of an .xlsx sheet. At least 26 columns are assumed, to skip parsing A to Z."""
    columns = 26
    block = sheet.read(1 << 20)
    while block:
        columns = max([columns, *map(_column_number, set(_FAR_COLUMN.findall(block)))])
        if line := _LAST_FILLED_CELL.match(block):
            yield columns, int(line[1])
        more = sheet.read(1 << 20)
        block = more and block[-200:] + more


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_extents(sheets: IO[bytes]) -> Iterator[Extent]:
    columns = lines = 0
    for _, element in iterparse(sheets):
        if element.tag == f"{_TABLE}table":
            columns = lines = 0
        elif element.tag == f"{_TABLE}table-row":
            lines += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            column = reach = 0
            for cell in element:
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                reach = column if _VALUE_TYPE in cell.attrib else reach
            if reach:
                columns = max(columns, reach)
                yield columns, lines
            element.clear()
