"""One sheet of an Excel or OpenDocument workbook."""

import re
import zlib
from collections.abc import Collection
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import polars as pl

from seuil.core.errors import InputError
from seuil.tables import dates, numbers
from seuil.tables.header import HEAD_ROWS, column_names, find_header, key, quoted, says_total
from seuil.tables.io.local_file import Stored
from seuil.tables.io.source import Source
from seuil.tables.io.workbook_limits import check_extent

_DAMAGE = (fastexcel.FastExcelError, BadZipFile, ParseError, zlib.error)
# How fastexcel spells a numeric cell, which tells it from a code such as "007".
_NUMERIC_CELL = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d*[1-9])?$"


class Sheet(Source):
    unit = "line"
    has_spacing = True

    def __init__(self, stored: Stored, wanted: Collection[str], sheet: str | None) -> None:
        try:
            check_extent(stored)
            book = fastexcel.read_excel(stored.path.read_bytes())
            title, text = _choose(book, stored.name, wanted, sheet)
            exact = _load(book, title, "float").to_polars()
            head = _head(text)
            at = find_header(head, wanted)
            self.decimal = numbers.decimal_mark_of(head[at + 1 :])
            if any(re.fullmatch(r"[\d.]+,\d+", cell) for row in head[at + 1 :] for cell in row):
                exact = _without_text(book, title, at, exact)
        except BaseException as error:
            # fastexcel panics on some damaged files, with an exception that cannot be imported.
            if not (isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"):
                raise
            raise InputError(
                f"{stored.name} cannot be opened as a workbook: it is damaged or has a password. "
                "Save it again from the spreadsheet, without one."
            ) from error
        self.first_row = at + 2
        self.ends_in_total = says_total(text.tail(1).fill_null("").row(0))
        name = f'{stored.name} (sheet "{title}")' if len(book.sheet_names) > 1 else stored.name
        header = column_names(head[at], name)
        cells = [
            _typed(spelled.slice(at + 1), values.slice(at + 1)).alias(column)
            for column, spelled, values in zip(header, text, exact, strict=True)
            if header[column].strip() or (spelled.slice(at + 1).str.strip_chars() != "").any()
        ]
        super().__init__(Stored(name, stored.path), pl.LazyFrame(cells))
        self.header = {column: header[column] for column in self.columns}


def _load(book: fastexcel.ExcelReader, title: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    # Without `skip_rows`, empty rows at the top would vanish and shift the line numbers.
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)


def _head(text: pl.DataFrame) -> list[tuple[str, ...]]:
    return text.head(HEAD_ROWS).fill_null("").rows()


def _choose(
    book: fastexcel.ExcelReader, file: str, wanted: Collection[str], sheet: str | None
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, else the only visible one that holds the most `wanted` columns."""
    titles = book.sheet_names
    if sheet is not None:
        numbered = {str(number): title for number, title in enumerate(titles, start=1)}
        title = (numbered | {key(title): title for title in titles}).get(key(sheet))
        if title is None:
            raise InputError(f'{file} has no sheet "{sheet}". Its sheets are {quoted(titles)}.')
        titles = [title]
    keys = {key(name) for name in wanted}
    best: dict[str, pl.DataFrame] = {}
    most = (False, 0)
    for title in titles:
        loaded = _load(book, title, "string")
        if not loaded.width:
            continue
        text = loaded.to_polars()
        matches = max(len(keys.intersection(map(key, row))) for row in _head(text))
        rank = (loaded.visible == "visible", matches)
        if rank > most:
            best, most = {}, rank
        if rank == most:
            best[title] = text
    if not best:
        raise InputError(f"{file} is empty. It needs a header and at least one row.")
    if len(best) > 1:
        raise InputError(
            f"{file} has tables on sheets {quoted(list(best))}. Pick one with --sheet."
        )
    return best.popitem()


def _without_text(
    book: fastexcel.ExcelReader, title: str, header: int, exact: pl.DataFrame
) -> pl.DataFrame:
    """Where numbers are typed as text, "1.234" may be a thousand: leave such columns as text."""
    sheet = book.load_sheet(title, header_row=None, skip_rows=header + 1, schema_sample_rows=None)
    texts = [exact.columns[c.index] for c in sheet.selected_columns if c.dtype == "string"]
    two_ways = pl.col(texts).cast(pl.String).str.contains(r"^-?[1-9]\d{0,2}\.\d{1,3}$")
    return exact.with_columns(pl.when(~two_ways).then(pl.col(texts)))


def _typed(text: pl.Series, exact: pl.Series) -> pl.Series:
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
        return dates.without_midnight(times)
    # A fourth decimal keeps the number 1.234 from being taken for a thousand among "12,5".
    spelled = exact.cast(pl.String)
    spelled = (spelled + "0").zip_with(spelled.str.contains(numbers.TWO_WAYS), spelled)
    return spelled.zip_with((numeric & (exact != exact.floor())).fill_null(False), text)
