"""CSV and its kin: the dialect, the header under a title, and rows that do not fit it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import polars as pl

from seuil.core.errors import InputError
from seuil.tables import numbers as number_text
from seuil.tables.header import HEAD_ROWS, column_names, find_header, quoted
from seuil.tables.options import MAX_CELL_CHARACTERS, MAX_COLUMNS, MAX_HEADER_BYTES
from seuil.tables.source import Dialect, Source, column, in_batches, reading
from seuil.tables.storage import Stored, decode

_SEPARATORS = ",;\t|"
_ANNOUNCEMENT = re.compile(r'"?sep=([\t -~])"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)
# Polars ignores surplus cells unless it is asked for them. Names are stripped, so this one is free.
_SURPLUS = " surplus"


class Delimited(Source):
    """A UTF-8 file of separated cells, each read as text so that nothing is lost."""

    unit = "line"
    has_spacing = True
    dialect: Dialect

    def __init__(self, stored: Stored, encoding: str, wanted: Collection[str]) -> None:
        self.name = stored.name
        self._stored = stored
        head = _head(stored)
        announced = _ANNOUNCEMENT.match(head)
        body = head[announced.end() :] if announced else head
        separator = announced[1] if announced else _separator(body)
        lines = io.StringIO(body, newline="")
        reader = _reader(lines, separator)
        rows, ends = [], []
        for row in islice(reader, HEAD_ROWS):
            rows.append(row[: MAX_COLUMNS + 1])
            ends.append(lines.tell())
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"{self.name} is empty. It needs a header and at least one row.")
        at = find_header(rows, wanted)
        above = head[: len(head) - len(body) + ends[at]]
        newline = next((end for end in ("\r\n", "\r") if above.endswith(end)), "\n")
        self._skipped_lines = above.rstrip("\r\n").count(newline[-1]) + 1
        self._newline = newline[-1]
        self._sample = rows[at + 1 :]
        self._tidied = False
        self.first_row = at + 2  # a spreadsheet hides the "sep=" line
        self.columns = self._fields = column_names(rows[at], self.name)
        decimal = number_text.decimal_mark_of(cell for row in self._sample for cell in row[:200])
        self.dialect = Dialect(separator, decimal, encoding, newline, bool(announced))
        self._drop_empty_columns(rows[at])

    def _drop_empty_columns(self, header: Sequence[str]) -> None:
        unnamed = [n for n, cell in zip(self._fields, header, strict=True) if not cell.strip()]
        if unnamed:
            filled = self.query(*((column(name).str.strip_chars() != "").any() for name in unnamed))
            empty = {name for name in unnamed if not filled[name].item()}
            self.columns = [name for name in self._fields if name not in empty]

    def scan(self) -> pl.LazyFrame:
        return self._scan({})

    def _scan(self, types: dict[str, type[pl.DataType]]) -> pl.LazyFrame:
        schema = {name: types.get(name, pl.String) for name in self._fields}
        return pl.scan_csv(
            self._stored.path,
            has_header=False,
            skip_lines=self._skipped_lines,
            separator=self.dialect.separator,
            eol_char=self._newline,
            schema=schema | {_SURPLUS: pl.Boolean},
            decimal_comma=bool(types) and self.dialect.decimal == "comma",
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def query(self, *expressions: pl.Expr) -> pl.DataFrame:
        try:
            return self.scan().select(expressions).collect(engine="streaming")
        except pl.exceptions.PolarsError:
            self._tidy()
            return super().query(*expressions)

    def read(self, columns: Sequence[str], numbers: Collection[str] = ()) -> pl.DataFrame:
        with reading(self.name):
            for cells in self._attempts(columns, numbers):
                try:
                    return self._checked(cells.collect())
                except pl.exceptions.PolarsError as error:
                    failure = error
            raise failure

    def batches(
        self, columns: Sequence[str], numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        done = 0
        with reading(self.name):
            for cells in self._attempts(columns, numbers):
                try:
                    for batch in in_batches(cells.slice(done) if done else cells):
                        yield self._checked(batch)
                        done += batch.height
                except pl.exceptions.PolarsError as error:
                    failure = error
                else:
                    return
            raise failure

    def _attempts(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.LazyFrame]:
        """Ways to read the same rows, from the quickest to the most forgiving."""
        chosen = [column(name) for name in (*columns, _SURPLUS)]
        if types := {name: dtype for name in numbers if (dtype := self._plain_type(name))}:
            yield self._scan(types).select(chosen)
        yield self.scan().select(chosen)
        self._tidy()
        yield self.scan().select(chosen)

    def _plain_type(self, name: str) -> type[pl.DataType] | None:
        at = self._fields.index(name)
        cells = [row[at] for row in self._sample if len(row) > at and row[at]]
        return number_text.plain_type(cells, self.dialect.decimal)

    def _checked(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame[_SURPLUS].count():
            raise pl.exceptions.ComputeError("a row has more cells than the header")
        frame = frame.drop(_SURPLUS)
        for cells in frame.iter_columns():
            large = cells.dtype == pl.String and cells.estimated_size() > MAX_CELL_CHARACTERS
            if large and (cells.str.len_bytes() > 4 * MAX_CELL_CHARACTERS).any():
                raise pl.exceptions.ComputeError("a cell is too long")
        return frame

    def _tidy(self) -> None:
        """Rewrite the rows as a spreadsheet reads them, or name the line that prevents it.

        Polars refuses a quote inside a cell and spaces around quotes, and never says where.
        """
        if not self._tidied:
            with reading(self.name):
                self._stored = Stored.temporary(self.name, self._tidy_blocks())
            self._skipped_lines, self._newline, self._tidied = 0, "\n", True

    def _tidy_blocks(self) -> Iterator[bytes]:
        rows = self._fitting_rows()
        while block := list(islice(rows, 1000)):
            text = io.StringIO()
            csv.writer(text, delimiter=self.dialect.separator).writerows(block)
            yield text.getvalue().encode()

    def _fitting_rows(self) -> Iterator[list[str]]:
        for _ in decode(self._stored, "utf-8"):
            pass
        width, separator = len(self._fields), self.dialect.separator
        line = self.first_row - 1
        with self._stored.path.open(encoding="utf-8-sig", newline="") as file:
            lines = _Lines(file)
            rows = _reader(lines, separator)
            try:
                for row in islice(rows, line + self.dialect.announces_separator, None):
                    line += 1
                    if lines.exhausted:
                        raise InputError(
                            f"{self.name}, line {line}: a quote opens a cell and is never closed. "
                            "Close or remove it."
                        )
                    if len(row) > width and any(cell.strip() for cell in row[width:]):
                        raise InputError(
                            f"{self.name}, line {line} has {len(row)} cells where the header has "
                            f"{width}: {quoted([separator.join(row)])}. Name every column, and put "
                            f"quotes around a cell that holds {separator!r}."
                        )
                    if len(max(row, key=len, default="")) > MAX_CELL_CHARACTERS:
                        line -= 1
                        raise csv.Error
                    yield row[:width]
            except csv.Error:
                raise InputError(
                    f"{self.name}, line {line + 1}: a cell is longer than the limit of "
                    f"{MAX_CELL_CHARACTERS:,} characters. Look for a quote that is never closed."
                ) from None


class _Lines:
    """The lines of a file. A row that arrives after the last of them ended inside quotes."""

    def __init__(self, file: io.TextIOBase) -> None:
        self._file = file
        self.exhausted = False

    def __iter__(self) -> Iterator[str]:
        yield from self._file
        self.exhausted = True


def _reader(lines: io.StringIO | _Lines, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_HEADER_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _head(stored: Stored) -> str:
    """The first whole lines: enough for a title, the header and some rows."""
    for size in (1 << 16, MAX_HEADER_BYTES):
        head = stored.head(size)
        end = len(head) if len(head) < size else max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
        if len(head) < size or len(head.splitlines()) > 20:
            break
    if not end:
        raise InputError(
            f"The first line of {stored.name} is longer than the limit of "
            f"{MAX_HEADER_BYTES // 10**6} MB. Check that it is a table, with one row a line."
        )
    return head[:end].decode("utf-8-sig", errors="replace")


def _separator(head: str) -> str:
    sample = head[: head.find("\n", 4000) + 1 or None][:50_000]
    if not any(rival in sample for rival in _SEPARATORS[1:]):
        return ","  # with nothing to choose from, spare the import: it outlasts a small job
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","
