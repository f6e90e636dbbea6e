"""CSV and its kin: the dialect, the header under a title, and rows that do not fit it."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import polars as pl

from seuil.core.errors import InputError
from seuil.tables import numbers as number_text
from seuil.tables.header import HEAD_ROWS, column_names, find_header, key, says_total
from seuil.tables.io.local_file import Stored
from seuil.tables.io.source import Dialect, Source, reading
from seuil.tables.io.tidy import split_rows, tidy
from seuil.tables.options import MAX_CELL_CHARACTERS, MAX_COLUMNS, MAX_LINE_BYTES

_SEPARATORS = ",;\t|"
_ANNOUNCEMENT = re.compile(r'"?sep=([\t -~])"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)
_BLOCK_BYTES = 1 << 23
_MAX_ROW_BYTES = 1 << 26

Types = dict[str, type[pl.DataType]]
# Polars ignores surplus cells unless it is asked for them. Names are stripped, so these are free.
_SURPLUS: Types = {f" surplus {number}": pl.Boolean for number in range(3)}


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
        separator = announced[1] if announced else _separator(body, wanted)
        lines = io.StringIO(body, newline="")
        reader = split_rows(lines, separator)
        rows, ends = [], []
        for row in islice(reader, HEAD_ROWS):
            rows.append(row[: MAX_COLUMNS + 1])
            ends.append(lines.tell())
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"{self.name} is empty. It needs a header and at least one row.")
        at = find_header(rows, wanted)
        above = head[: len(head) - len(body) + ends[at]]
        newline = next((end for end in ("\r\n", "\r") if above.endswith(end)), "\n")
        self._skipped_lines = above.rstrip("\r\n").count("\n") + 1
        self._sample = rows[at + 1 :]
        self.first_row = at + 2  # a spreadsheet hides the "sep=" line
        self.header = column_names(rows[at], self.name)
        self._fields = self.columns
        self.decimal = number_text.decimal_mark_of(self._sample)
        self.dialect = Dialect(separator, self.decimal, encoding, newline, bool(announced))
        # Polars would misread old Mac line ends, and quotes that follow a space, without a word.
        if re.search(rf'\r(?!\n)|{re.escape(separator)} +"(?!["\r\n{re.escape(separator)}])', head):
            self._tidy()
        self._drop_empty_columns()
        tail = stored.tail(4096).decode(errors="replace")
        self._refuse_cut(tail.rpartition(newline[-1])[2])
        last = tail.rstrip(f'\r\n "{separator}').rpartition(newline[-1])[2]
        self.ends_in_total = says_total(last.split(separator))

    def _refuse_cut(self, unended: str) -> None:
        """A download that stopped in mid-row would give a 9 for a 95."""
        width, cells = len(self._fields), unended.count(self.dialect.separator) + 1
        always_full = all(len(row) >= width for row in self._sample[:-1] if row)
        if 1 < cells < width and len(unended) < 4000 and '"' not in unended and always_full:
            raise InputError(
                f"{self.name} seems cut short: its last line has {cells} of {width} cells, and "
                "no end. Get the file again or, if it is whole, end that line with a line break."
            )

    def _drop_empty_columns(self) -> None:
        if unnamed := [name for name, cell in self.header.items() if not cell.strip()]:
            filled = self.query(*((pl.col(name).str.strip_chars() != "").any() for name in unnamed))
            for name in unnamed:
                if not filled[name].item():
                    del self.header[name]

    def about_rows(self) -> int:
        return self._stored.about_lines()

    def scan(self) -> pl.LazyFrame:
        return self._parse(None, _SURPLUS)

    def query(self, *expressions: pl.Expr) -> pl.DataFrame:
        try:
            return self.scan().select(expressions).collect(engine="streaming")
        except pl.exceptions.PolarsError:
            self._tidy()
            return super().query(*expressions)

    def read(self, columns: Sequence[str], numbers: Collection[str] = ()) -> pl.DataFrame:
        with reading(self.name):
            try:
                return self._read(None, columns, numbers)
            except pl.exceptions.PolarsError:
                self._tidy()
                return self._read(None, columns, numbers)

    def batches(
        self, columns: Sequence[str], numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        done = 0
        with reading(self.name):
            try:
                for block in self._blocks():
                    yield (batch := self._read(block, columns, numbers))
                    done += batch.height
            except pl.exceptions.PolarsError:
                self._tidy()
                for block in self._blocks():
                    batch = self._read(block, columns, numbers)
                    yield batch.slice(done)
                    done = max(0, done - batch.height)

    def _blocks(self) -> Iterator[bytes]:
        """Whole rows, a few megabytes at a time. Polars would map the file and keep it resident."""
        with self._stored.path.open("rb") as file:
            for _ in range(self._skipped_lines):
                file.readline()
            while block := file.read(_BLOCK_BYTES):
                pieces, quotes, room = [block], block.count(b'"'), _MAX_ROW_BYTES
                while (quotes % 2 or not pieces[-1].endswith(b"\n")) and (
                    line := file.readline(_MAX_ROW_BYTES)
                ):
                    pieces.append(line)
                    quotes += line.count(b'"')
                    room -= len(line)
                    if room < 0:
                        raise pl.exceptions.ComputeError("a row does not end")
                yield b"".join(pieces)

    def _parse(self, block: bytes | None, types: Types) -> pl.LazyFrame:
        """The rows of `block`, or of the whole file: as text, apart from those given `types`."""
        return pl.scan_csv(
            block or self._stored.path,
            has_header=False,
            skip_lines=0 if block else self._skipped_lines,
            separator=self.dialect.separator,
            schema=dict.fromkeys(self._fields, pl.String) | types,
            decimal_comma=pl.Float64 in types.values() and self.decimal == "comma",
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )

    def _read(
        self, block: bytes | None, columns: Sequence[str], numbers: Collection[str]
    ) -> pl.DataFrame:
        if types := {name: dtype for name in numbers if (dtype := self._plain_type(name))}:
            # When asked for every column, Polars sees surplus cells by itself.
            quick = {} if len(columns) == len(self._fields) else _SURPLUS
            with suppress(pl.exceptions.PolarsError):  # a cell further down is not so plain
                return _checked(self._parse(block, types | quick), [*columns, *quick])
        return _checked(self._parse(block, _SURPLUS), [*columns, *_SURPLUS])

    def _plain_type(self, name: str) -> type[pl.DataType] | None:
        at = self._fields.index(name)
        cells = [row[at] for row in self._sample if len(row) > at and row[at]]
        return number_text.plain_type(cells, self.decimal)

    def _tidy(self) -> None:
        if self._skipped_lines:
            with reading(self.name):
                self._stored = tidy(self._stored, self.dialect, self.first_row, len(self._fields))
            self._skipped_lines = 0


def _checked(cells: pl.LazyFrame, columns: Sequence[str]) -> pl.DataFrame:
    frame = cells.select(map(pl.col, columns)).collect()
    if any(frame[name].count() for name in _SURPLUS if name in frame):
        raise pl.exceptions.ComputeError("a row has more cells than the header")
    longest = frame.select(pl.col(pl.String).str.len_bytes().max())
    if any((length or 0) > MAX_CELL_CHARACTERS for row in longest.rows() for length in row):
        # Bytes overstate characters, but they are counted at no cost.
        longest = frame.select(pl.col(pl.String).str.len_chars().max())
        if any((length or 0) > MAX_CELL_CHARACTERS for length in longest.row(0)):
            raise pl.exceptions.ComputeError("a cell is too long")
    return frame.drop(list(_SURPLUS), strict=False)


def _head(stored: Stored) -> str:
    """The first whole lines: enough for a title, the header and some rows."""
    for size in (1 << 16, MAX_LINE_BYTES):
        head = stored.head(size)
        end = len(head) if len(head) < size else max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
        if len(head) < size or len(head.splitlines()) > 20:
            break
    if not end:
        raise InputError(
            f"The first line of {stored.name} is longer than the limit of "
            f"{MAX_LINE_BYTES // 10**6} MB. Check that it is a table, with one row a line."
        )
    return head[:end].decode("utf-8-sig", errors="replace")


def _separator(head: str, wanted: Collection[str]) -> str:
    sample = head[: head.find("\n", 4000) + 1 or None][:50_000].replace("\0", "")
    # Cells may hold any mark, but the one that parts them stands between the wanted names.
    keys = [key(name) for name in wanted]
    headers = [line for line in sample.splitlines() if all(name in key(line) for name in keys)]
    marks = [mark for mark in _SEPARATORS if mark in ("".join(headers) or sample)]
    if len(marks) < 2:
        return marks[0] if marks else ","
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=marks)
    return (dialect and dialect.delimiter) or ","
