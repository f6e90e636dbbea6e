"""Write a workbook in which text is typed as text, and so never runs as a formula."""

import io
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from seuil.core.errors import InputError
from seuil.tables.io.source import Dialect, in_batches

MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
# Excel keeps 15 digits of an integer, and no date before 1900.
_MAX_INTEGER = 10**15
_FIRST_YEAR = 1900


def too_large(what: str) -> InputError:
    return InputError(f"An Excel sheet holds at most {what}. Write .csv or .parquet instead.")


def write_workbook(
    cells: pl.LazyFrame,
    path: Path,
    scratch: Path,
    dialect: Dialect | None,
    header: Mapping[str, str],
) -> None:
    """`dialect` and `header` are those of the file that the cells came from."""
    if len(cells.collect_schema()) > _MAX_COLUMNS:
        raise too_large(f"{_MAX_COLUMNS:,} columns")
    if dialect:
        cells = _with_numbers(cells, dialect)
    schema = cells.collect_schema()
    options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
    packed = io.BytesIO()  # on a full disk, XlsxWriter would leave its archive open
    try:
        with xlsxwriter.Workbook(packed, options | {"use_zip64": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            bold = book.add_format({"bold": True})
            for at, (name, dtype) in enumerate(schema.items()):
                sheet.set_column(
                    at, at, min(40, max(len(name) + 2, 19 if dtype == pl.Datetime else 12))
                )
                _write_text(sheet, 0, at, header.get(name, name), bold)
            writers = [_writer(book, sheet, dtype) for dtype in schema.values()]
            rows = (row for batch in in_batches(cells) for row in batch.iter_rows())
            for line, row in enumerate(rows, start=1):
                for at, value in enumerate(row):
                    if value is not None:
                        writers[at](line, at, value)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _with_numbers(cells: pl.LazyFrame, dialect: Dialect) -> pl.LazyFrame:
    """Columns of plain numbers become numbers, so that they sort and add up. Codes stay text."""
    mark = "," if dialect.writes_commas else r"\."
    plain = rf"^-?(?:0|[1-9][0-9]{{0,14}})(?:{mark}[0-9]+(?:[eE][+-]?[0-9]{{1,2}})?)?$"
    texts = [name for name, dtype in cells.collect_schema().items() if dtype == pl.String]
    verdicts = cells.select(pl.col(name).str.contains(plain).all() for name in texts).collect()
    return cells.with_columns(
        pl.col(verdict.name).str.replace(",", ".", literal=True).cast(pl.Float64)
        for verdict in verdicts.iter_columns()
        if verdict.item()
    )


class _FullPrecisionFloat(float):
    """XlsxWriter asks for 16 digits. A score needs 17 to stay on its side of the threshold."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def _write_text(sheet: Any, line: int, at: int, value: str, *style: Any) -> None:
    if len(value) > _MAX_CHARACTERS:
        raise too_large(f"{_MAX_CHARACTERS:,} characters a cell (see line {line + 1})")
    if value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would take it for XML
        sheet.write_rich_string(line, at, value[:1], value[1:2], value[2:], *style)
    else:
        sheet.write_string(line, at, value, *style)


def _writer(book: Any, sheet: Any, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
    text = partial(_write_text, sheet)

    def number(line: int, at: int, value: float) -> None:
        if math.isfinite(value) and (isinstance(value, float) or abs(value) < _MAX_INTEGER):
            sheet.write_number(line, at, _FullPrecisionFloat(value) if value % 1 else value)
        elif not math.isnan(value):
            text(line, at, str(value))

    def moment(line: int, at: int, value: Any) -> None:
        if value.year < _FIRST_YEAR:
            text(line, at, str(value))
        else:
            sheet.write_datetime(line, at, value, style)

    if dtype in (pl.Date, pl.Datetime):
        time = " hh:mm:ss" if dtype == pl.Datetime else ""
        style = book.add_format({"num_format": f"yyyy-mm-dd{time}"})
        return moment
    if dtype == pl.Time:
        style = book.add_format({"num_format": "hh:mm:ss"})
        return lambda line, at, value: sheet.write_datetime(line, at, value, style)
    if dtype == pl.Boolean:
        return lambda line, at, value: sheet.write_boolean(line, at, value)
    return number if dtype.is_numeric() else text
