"""Read CSV and other delimited text: detect the dialect and the header, then parse with Polars."""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import call
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.threads import thread_map
from seuil.tables.header import (
    HEAD_ROWS,
    column_names,
    find_header,
    key,
    quoted,
    reach,
)
from seuil.tables.io.column_paths import ColumnPath
from seuil.tables.io.csv_rows import RowChecker
from seuil.tables.io.local_file import LocalFile, decode
from seuil.tables.io.source import EDGE_ROWS, Dialect, OpenedFile, reading
from seuil.tables.numbers import decimal_mark_of, plain_type
from seuil.tables.options import MAX_COLUMNS, MAX_LINE_BYTES

_SEPARATOR_LINE = re.compile(r'"?sep=([\t -~])"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)
_BATCH_BYTES = 1 << 23
_SAMPLE_BYTES = 1 << 16
#: A last cell that is shorter than all but this share of those above it is truncated.
_SHORT_CELL_SHARE = 0.005
_ZEROS = str.maketrans("123456789", "0" * 9)

Types = dict[str, type[pl.DataType]]


class Delimited(OpenedFile):
    """A UTF-8 file of separated cells, each read as text so that nothing is lost."""

    unit = "line"
    has_spacing = True
    dialect: Dialect

    def __init__(self, local: LocalFile, encoding: str, wanted: Collection[str]) -> None:
        self.name = local.name
        self._local = local
        head = _head(local)
        announced = _SEPARATOR_LINE.match(head, pos=head.startswith("\ufeff"))
        start = announced.end() if announced else int(head.startswith("\ufeff"))
        separator = announced[1] if announced else _detect_separator(head[start:], wanted)
        lines = io.StringIO(head, newline="")
        lines.seek(start)
        rows, starts = [], [start]
        for row in islice(_split(lines, separator), HEAD_ROWS):
            rows.append(row[: MAX_COLUMNS + 1])
            starts.append(lines.tell())
        if not any(map(_is_filled, rows)):
            raise InputError(message("empty-file", file=self.name))
        header, first = find_header(rows, wanted)
        if len(header) > 1:  # under a single column, an empty line is a missing value
            first = next((at for at in range(first, len(rows)) if _is_filled(rows[at])), len(rows))
        self.first_row = first + 1  # a spreadsheet hides the "sep=" line
        self._sample = list(filter(_is_filled, rows[first:]))
        above = head[: starts[first]]
        top = head[: starts[max(first, 1)]]
        newline = next((end for end in ("\r\n", "\r") if top.endswith(end)), "\n")
        self.decimal = decimal_mark_of(self._sample)
        self.dialect = Dialect(separator, self.decimal, encoding, newline, bool(announced))
        self._skipped_bytes = len(above.encode())
        self._skipped_lines = len(re.findall(f".*?{newline[-1]}|.+", above.lstrip("\ufeff")))
        named = len(header)
        header = _pad_header(header, self._sample, separator, head[starts[first] :])
        self._filled = reach(header) if set(map(reach, self._sample)) == {reach(header)} else None
        if self._filled:  # Polars counts the columns on the first row
            header = [*header[: self._filled], *[""] * (len(self._sample[0]) - self._filled)]
        self.header = column_names(header, self.name)
        self.fields = self.columns
        self._check_last_rows()
        self._drop_empty_columns(named if header[-1:] == [""] else len(header))

    def _types(self) -> Types:
        return dict.fromkeys(self.columns, pl.String)

    def path_of(self, name: str) -> ColumnPath:
        try:
            return super().path_of(name)
        except InputError as error:
            if not any(key(name) in re.split(r" ?[,;|] ?| ", key(c)) for c in self.columns):
                raise
            raise InputError(
                message("other-separator", error=error, separator=self.dialect.separator)
            ) from None

    def _check_last_rows(self) -> None:
        """Note the last rows, and refuse a download that stopped in its last cell."""
        size = max(_SAMPLE_BYTES, 200 * len(self.fields))
        tail = self._local.tail(size).decode(errors="replace")
        lines = tail.splitlines()[1:]
        last = [self._cells_of(line) for line in lines[-3 * EDGE_ROWS :]]
        self.edge_rows = [*self._sample[:1], *list(filter(_is_filled, last))[-EDGE_ROWS:]]
        if tail.endswith(("\n", "\r", '"', "\x1a")) or not (last and _is_filled(last[-1])):
            return
        rows = (row for row in map(self._cells_of, lines[:-1]) if len(row) == len(last[-1]))
        if _is_truncated(last[-1][-1], [row[-1] for row in rows]):
            raise InputError(message("truncated-file", file=self.name, cell=quoted(last[-1][-1:])))

    def _cells_of(self, line: str) -> list[str]:
        return next(_split([line], self.dialect.separator))

    def _drop_empty_columns(self, named: int) -> None:
        """Columns with no name must be empty if they lie past the `named` ones of the header."""
        firsts = [
            pl.arg_where((pl.col(name).str.strip_chars() != "").fill_null(False)).first()
            for at, (name, cell) in enumerate(self.header.items())
            if not cell.strip()
            and (at >= named or not any(_is_filled(row[at : at + 1]) for row in self._sample))
        ]
        for name, row in self.query(*firsts).row(0, named=True).items() if firsts else ():
            if row is None:
                del self.header[name]
            elif (at := self.fields.index(name)) >= named:
                raise InputError(
                    message(
                        "too-many-cells",
                        place=self.locate(row),
                        cells=at + 1,
                        named=named,
                        separator=self.dialect.separator,
                    )
                )

    def about_rows(self) -> int:
        return self._local.about_lines()

    def scan(self) -> pl.LazyFrame:
        return self._parse(*self._validated_file, {})

    def read(self, columns: Sequence[str], numbers: Collection[str] = ()) -> pl.DataFrame:
        """Parse the file and check its rows in parallel, since nearly all files are valid."""
        types, path = self._plain_types(numbers), self._local.path
        numeric = len(types) == len(self.fields)

        def parsed() -> pl.DataFrame | None:
            with suppress(pl.exceptions.PolarsError):
                cells = self._parse(path, self._skipped_lines, types, exact=numeric)
                return cells.select(columns).collect()
            return None

        with reading(self.name):
            # Rows that hold a number in every column, and no more, need no other check.
            jobs: list[Callable[[], Any]] = (
                [parsed] if numeric else [parsed, lambda: self._validated_file]
            )
            frame: pl.DataFrame | None = thread_map(call, jobs, self.about_rows())[0]
            if frame is None:
                return self._collect(*self._validated_file, columns, {})
            if (numeric and not any(c.has_nulls() for c in frame)) or self._validated_file[
                0
            ] == path:
                return frame
            return self._collect(*self._validated_file, columns, types)

    def batches(
        self, columns: Sequence[str], numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Read block by block, since Polars would map the whole file and keep it in memory."""
        types, batch = self._plain_types(numbers), bytearray()
        with reading(self.name):
            for block in self._blocks(self._checker()):
                batch += block
                if len(batch) >= _BATCH_BYTES:
                    yield self._collect(self._empty_row + batch, 0, columns, types).slice(1)
                    batch.clear()
            yield self._collect(self._empty_row + batch, 0, columns, types).slice(1)

    @property
    def _empty_row(self) -> bytes:
        """A row to put before each batch, since Polars counts the columns on the first line."""
        return (self.dialect.separator * (len(self.fields) - 1) + self.dialect.newline).encode()

    def _checker(self) -> RowChecker:
        separator, end = self.dialect.separator.encode(), self.dialect.newline[-1].encode()
        return RowChecker(self.name, separator, end, len(self.fields), self.first_row, self._filled)

    def _blocks(self, checker: RowChecker) -> Iterator[bytes]:
        with self._local.path.open("rb") as file:
            file.seek(self._skipped_bytes)
            yield from checker.blocks(file)

    @cached_property
    def _validated_file(self) -> tuple[Path, int]:
        """A file whose rows are all valid, and the number of lines above the first row."""
        for _ in self._blocks(checker := self._checker()):
            pass
        if not checker.requoted:
            return self._local.path, self._skipped_lines
        self._copy = LocalFile.temporary(self.name, self._blocks(self._checker()))
        return self._copy.path, 0

    def _parse(
        self, rows: Path | bytes, skipped: int, types: Types, *, exact: bool = False
    ) -> pl.LazyFrame:
        """Each cell as text, apart from the columns that are given `types`."""
        return pl.scan_csv(
            rows,
            has_header=False,
            skip_lines=skipped,
            separator=self.dialect.separator,
            eol_char=self.dialect.newline[-1],
            schema=dict.fromkeys(self.fields, pl.String) | types,
            decimal_comma=pl.Float64 in types.values() and self.decimal == "comma",
            truncate_ragged_lines=not exact,
            raise_if_empty=False,
            glob=False,
        )

    def _collect(
        self, rows: Path | bytes, skipped: int, columns: Sequence[str], types: Types
    ) -> pl.DataFrame:
        if types:
            with suppress(pl.exceptions.PolarsError):  # a cell further down is not so plain
                return self._parse(rows, skipped, types).select(columns).collect()
        try:
            return self._parse(rows, skipped, {}).select(columns).collect()
        except pl.exceptions.PolarsError:
            for _ in decode(self._local.blocks(), "utf-8", self.name):  # the usual cause
                pass
            raise

    def _plain_types(self, names: Collection[str]) -> Types:
        types = {}
        for name in names:
            at = self.fields.index(name)
            cells = [row[at] for row in self._sample if len(row) > at and row[at]]
            if dtype := plain_type(cells, self.decimal):
                types[name] = dtype
        return types


def _head(local: LocalFile) -> str:
    """The first whole lines: enough for a title, the header and some rows."""
    for size in (_SAMPLE_BYTES, MAX_LINE_BYTES):
        head = local.head(size)
        end = len(head) if len(head) < size else max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
        if len(head) < size or len(head.splitlines()) > 20:
            break
    if not end:
        raise InputError(message("line-too-long", file=local.name, limit=MAX_LINE_BYTES // 10**6))
    return "".join(decode([head[:end]], "utf-8", local.name))


def _detect_separator(head: str, wanted: Collection[str]) -> str:
    """The separator that gives a header with the `wanted` names, and the most rows of one width."""
    keys = set(map(key, wanted))

    def rank(separator: str) -> tuple[bool, bool, bool, int, bool]:
        lines = io.StringIO(head, newline="")
        rows = list(filter(_is_filled, islice(_split(lines, separator), HEAD_ROWS))) or [[]]
        header, _ = find_header(rows, wanted)
        splits = len(header) > 1
        widths = Counter(len(row) for row in rows if (len(row) > 1) == splits)
        has_names = keys <= set(map(key, header))
        # Spaces are common within cells, as in "1 234,50 €", so any other separator comes first.
        regular_rows = max(widths.values())
        return has_names, splits, separator != " ", regular_rows, splits == (separator != ",")

    # On a tie the comma comes last, since it may be a decimal mark; but first for one column.
    return max(";\t|, ", key=rank)


def _split(lines: Iterator[str] | list[str], separator: str) -> Iterator[list[str]]:
    """A few lines of any width, among which to look for the header or a total."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _is_filled(row: Sequence[str]) -> bool:
    return any(cell.strip(" \t\r\n\x1a") for cell in row)


def _pad_header(header: list[str], rows: list[list[str]], separator: str, text: str) -> list[str]:
    """The header, padded or trimmed with blank cells to the width of the usual row."""
    width = statistics.mode(map(len, rows)) if rows else len(header)
    if width <= len(header):
        return header if _is_filled(header[width:]) else header[:width]
    usual = [row for row in rows if len(row) == width]
    # R gives no header to its row names. Between commas, bare ones look like a decimal comma.
    row_names = width == len(header) + 1 and len({row[0] for row in usual}) == len(usual)
    if row_names and any(row[-1] for row in usual) and (separator in " \t" or text[0] == '"'):
        return ["", *header]
    return header + [""] * (width - len(header))


def _continues_sorted_column(cells: list[str]) -> bool:
    """Whether the last number continues a sorted column by a usual step, as 0 may for scores."""
    steps = pl.Series(cells).str.replace(",", ".").cast(pl.Float64, strict=False).diff()[1:]
    if steps.has_nulls() or not ((steps >= 0).all() or (steps <= 0).all()):
        return False
    return bool((steps[:-1].abs() >= abs(steps[-1])).any())


def _is_truncated(last: str, above: list[str]) -> bool:
    """Whether a cell is the start of a usual value, or of a number as its column writes them."""
    if len(above) < 20 or _continues_sorted_column([*above[-20:], last]):
        return False
    levels = set(above)
    if 10 * len(levels) <= len(above):
        return last not in levels and any(level.startswith(last) for level in levels)
    rare = sum(len(cell) <= len(last) for cell in above) <= _SHORT_CELL_SHARE * len(above)
    return rare and any(c.translate(_ZEROS).startswith(last.translate(_ZEROS)) for c in levels)
