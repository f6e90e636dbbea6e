"""The slow reading of a CSV file that Polars refuses: as a spreadsheet reads it, line by line.

Polars stops at a quote inside a cell or spaces around quotes, and never says where a fault is.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice

from seuil.core.errors import InputError
from seuil.tables.header import quoted
from seuil.tables.io.local_file import Stored, decode
from seuil.tables.io.source import Dialect
from seuil.tables.options import MAX_CELL_CHARACTERS, MAX_LINE_BYTES


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def tidy(stored: Stored, dialect: Dialect, first_row: int, width: int) -> Stored:
    """The rows under the header as strict CSV, or an error that names the line at fault."""
    for _ in decode(stored, "utf-8"):
        pass

    def blocks() -> Iterator[bytes]:
        rows = _fitting_rows(stored, dialect, first_row, width)
        while block := list(islice(rows, 1000)):
            text = io.StringIO()
            csv.writer(text, delimiter=dialect.separator).writerows(block)
            yield text.getvalue().encode()

    return Stored.temporary(stored.name, blocks())


def _fitting_rows(
    stored: Stored, dialect: Dialect, first_row: int, width: int
) -> Iterator[list[str]]:
    line, ended = first_row, False

    def lines() -> Iterator[str]:
        nonlocal ended
        with stored.path.open(encoding="utf-8-sig", newline="") as file:
            while text := file.readline(MAX_LINE_BYTES):
                if len(text) == MAX_LINE_BYTES:
                    raise InputError(
                        f"{stored.name}, line {line} is longer than the limit of "
                        f"{MAX_LINE_BYTES // 10**6} MB. Shorten its cells."
                    )
                yield text
        ended = True

    def too_long() -> InputError:
        return InputError(
            f"{stored.name}, line {line}: a cell is longer than the limit of "
            f"{MAX_CELL_CHARACTERS:,} characters. Look for a quote that is never closed."
        )

    rows = split_rows(lines(), dialect.separator)
    try:
        for row in islice(rows, first_row - 1 + dialect.announces_separator, None):
            if ended:  # only a row still inside quotes outlasts the last line
                raise InputError(
                    f"{stored.name}, line {line}: a quote opens a cell and is never closed. "
                    "Close or remove it."
                )
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{stored.name}, line {line} has {len(row):,} cells where the header has "
                    f"{width}: {quoted([dialect.separator.join(row)])}. Name every column, and "
                    f"put quotes around a cell that holds {dialect.separator!r}."
                )
            if max(map(len, row), default=0) > MAX_CELL_CHARACTERS:
                raise too_long()
            yield row[:width]
            line += 1
    except csv.Error:
        raise too_long() from None
