"""Check that each row of a CSV file has its cells where the header says, before Polars parses it.

Polars fills a short row with nulls, ignores a long one, and never says where a fault is. Arrow and
DuckDB do refuse such rows, but take about twice as long to parse.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, Ints
from seuil.tables.header import is_number, quoted
from seuil.tables.options import MAX_LINE_BYTES

_BLOCK_BYTES = 1 << 18
_QUOTE = ord('"')


@dataclass
class RowChecker:
    """Goes once through the rows of a file, from the one that a spreadsheet numbers `line`."""

    name: str
    separator: bytes
    end: bytes
    width: int
    line: int
    #: If the last column in use is always filled, its number: a row that ends with it has not
    #: shifted, however many separators follow.
    filled: int | None = None
    #: Whether any quote had to be put in standard form, so that the file itself cannot be parsed.
    requoted: bool = False

    def blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        """Whole rows with standard quoting, or an error that names the first line at fault."""
        rest = b""
        while True:
            more = file.read(max(_BLOCK_BYTES, len(rest)))
            text = rest + (more or self.end * bool(rest))
            if not more:  # a last line with no end may have been cut
                self.filled = None
            whole = text.rfind(self.end) + 1
            block, positions = self._normalize_quotes(text[:whole])
            done = self._check(block, positions)
            yield block[:done]
            rest = block[done:] + text[whole:]
            if not more and rest:
                raise self._error(": a quote opens a cell and is never closed. Close or remove it")
            if not more:
                return
            if len(rest) > MAX_LINE_BYTES:
                raise self._error(
                    f" is longer than the limit of {MAX_LINE_BYTES // 10**6} MB. Look for a quote "
                    "that is never closed"
                )

    def _error(self, complaint: str, row: int = 0) -> InputError:
        return InputError(f"{self.name}, line {self.line + row}{complaint}.")

    def _delimiter_positions(self, block: bytes) -> Ints:
        """Where the separators, the line ends and the quotes are."""
        codes = np.frombuffer(block, np.uint8)
        found = (codes == self.separator[0]) | (codes == self.end[0])
        return np.flatnonzero(found | (codes == _QUOTE) if b'"' in block else found)

    def _normalize_quotes(self, block: bytes) -> tuple[bytes, Ints]:
        """The block as a spreadsheet means it: `5" pipe` is text, and ` "a" ` is quoted."""
        positions = self._delimiter_positions(block)
        if b'"' not in block:
            return block, positions
        codes = np.frombuffer(block, np.uint8)
        quotes = positions[codes[positions] == _QUOTE]
        borders = np.zeros(256, dtype=bool)
        borders[list(self.separator + b'\r\n"')] = True
        if borders[codes[quotes[::2] - 1]].all() and borders[codes[quotes[1::2] + 1]].all():
            return block, positions
        stop, gap = re.escape(self.separator) + rb"\r\n", b"" if self.separator == b" " else b" *"
        closed_or_open = rb'%b("(?:[^"]|"")*+(?:"|\Z))%b(?![^%b])' % (gap, gap, stop)
        cell = rb'(?<![^%b])(?:%b|[^"%b]*+"[^%b]*+)' % (stop, closed_or_open, stop, stop)
        block = re.sub(cell, lambda m: m[1] or b'"%b"' % m[0].replace(b'"', b'""'), block)
        self.requoted = True
        return block, self._delimiter_positions(block)

    def _check(self, block: bytes, positions: Ints) -> int:
        """The length of the block's whole rows, which are all as wide as the header or blank."""
        codes: Array = np.frombuffer(block, np.uint8)[positions]
        breaks = positions[:0]
        if b'"' in block:
            quotes = codes == _QUOTE
            inside = np.logical_xor.accumulate(quotes) | quotes
            breaks = positions[inside & (codes == self.end[0])]
            positions, codes = positions[~inside], codes[~inside]
        is_end = codes == self.end[0]
        rows = int(np.count_nonzero(is_end))
        regular = len(codes) == rows * self.width and is_end[self.width - 1 :: self.width].all()
        if regular and not len(breaks):
            self.line += rows
            return len(block)
        ends = np.flatnonzero(is_end)
        cells, starts = np.diff(ends, prepend=-1), np.append([0], positions[ends] + 1)
        spanning = np.searchsorted(starts, breaks, side="right") - 1
        for row in np.union1d(np.flatnonzero(cells != self.width), spanning[spanning < rows]):
            self._check_row(block[starts[row] : starts[row + 1]], int(cells[row]), int(row))
        self.line += rows
        return int(starts[-1])

    def _check_row(self, text: bytes, cells: int, row: int) -> None:
        # A blank row may have any number of cells, quoted or not.
        if re.fullmatch(rb'(?:[%b\s\x1a]++|"\s*+"(?!"))*+' % re.escape(self.separator), text):
            return
        separator = self.separator.decode()
        first, *others = filter(None, text.decode(errors="replace").splitlines())
        if others and _look_like_rows(
            [line.split(separator) for line in (first, *others)], self.width
        ):
            raise self._error(
                ": a quote opens a cell that swallows the next rows. Remove it, or write the cell "
                "as a spreadsheet would, with its quotes doubled",
                row,
            )
        bare = text.rstrip(b"\r\n")
        reach = cells - len(bare) + len(bare.rstrip(self.separator))
        if cells != self.width and reach != self.filled:
            cure = f"Name every column, and put quotes around a cell that holds {separator!r}"
            if cells < self.width:
                cure = "Add the cells that it lacks, even empty ones, or delete a note or a total"
            raise self._error(
                f" has {cells:,} cell{'s' * (cells > 1)} where the header has {self.width:,}: "
                f"{quoted([first])}. {cure}",
                row,
            )


def _look_like_rows(lines: list[list[str]], width: int) -> bool:
    """Whether lines are rows: many as wide as the table, or two with numbers in the same places."""
    first, second = lines[:2]
    if width > 1 and len(lines) > 4 and all(len(line) == width for line in lines):
        return True
    pairs = zip(first, second, strict=False)
    numbers = [is_number(below) for above, below in pairs if is_number(above) and below]
    return len(first) == len(second) == width and 2 * sum(numbers) > len(numbers)
