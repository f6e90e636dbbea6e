"""The interface that every file format gives: a header, and cells without conversion."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables.header import column_names, quoted
from seuil.tables.io.column_paths import ColumnPath, find_path
from seuil.tables.io.local_file import LocalFile
from seuil.tables.options import MAX_NESTING, DecimalMark

# A batch holds about this many cells, whatever the width of the file.
_BATCH_CELLS = 1_000_000
# Batches are read several at a time, since Parquet decodes whole pages.
_BATCHES_A_READ = 8
# Totals may stand above notes, within this many rows of the end.
EDGE_ROWS = 10


@dataclass(frozen=True)
class Dialect:
    """How a CSV file is written. `decimal` is None if the file does not show it."""

    separator: str = ","
    decimal: DecimalMark | None = None
    encoding: str = "utf-8"
    newline: str = "\n"
    announces_separator: bool = False

    @property
    def writes_commas(self) -> bool:
        """Whether new fractions take a comma, as they do where spreadsheets use semicolons."""
        return self.decimal == "comma" or (self.decimal is None and self.separator == ";")


class OpenedFile:
    """An opened file, of which only the header has been read."""

    dialect: Dialect | None = None
    # The mark of the fractions that the first rows spell out as text, if there are any.
    decimal: DecimalMark | None = None
    # What a message calls a row of this format, and the number of the first that holds data.
    unit = "row"
    first_row = 1
    # Whether a row with no value at all is a blank line rather than a case.
    has_spacing = False
    # The first and the last rows, as text, in the formats where people add totals.
    edge_rows: Sequence[Sequence[str]] = ()

    def __init__(self, local: LocalFile, cells: pl.LazyFrame) -> None:
        self.name = local.name
        self._local = local
        schema = cells.collect_schema()
        # Each column's name, and its header as the file spells it.
        self.header = column_names(schema.names(), self.name)
        # The names of all the cells of a row, those of empty columns included.
        self.fields = self.columns
        self._cells = cells.rename(dict(zip(schema, self.columns, strict=True)))
        for name, dtype in zip(self.columns, schema.values(), strict=True):
            if _depth(dtype) > MAX_NESTING:
                raise too_deep(f"Column {quoted([name])} of {self.name}")

    @property
    def columns(self) -> list[str]:
        return list(self.header)

    def find(self, name: str) -> str:
        """The name of a column or of a nested field, as this file spells it."""
        return self.path_of(name).name

    def path_of(self, name: str) -> ColumnPath:
        return find_path(name, self.columns, self._types, self.name)

    def _types(self) -> Mapping[str, Any]:
        return self._cells.collect_schema()

    def locate(self, position: int) -> str:
        return message(f"at-{self.unit}", file=self.name, number=self.first_row + position)

    def about_rows(self) -> int:
        """How many rows there are, at little cost: a text file is judged by its first lines."""
        return int(self.query(pl.len().cast(pl.Int64)).item())

    def scan(self) -> pl.LazyFrame:
        """Every row under the header, the empty ones too, so that position gives the line."""
        return self._cells

    def query(self, *expressions: pl.Expr) -> pl.DataFrame:
        """Evaluate `expressions` over the whole file, in bounded memory."""
        with reading(self.name):
            return self.scan().select(expressions).collect(engine="streaming")

    def read(self, columns: Sequence[str], numbers: Collection[str] = ()) -> pl.DataFrame:
        """Whole columns. Those in `numbers` may come back parsed, where that is quicker."""
        return self.query(*map(pl.col, columns))

    def batches(
        self, columns: Sequence[str], numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """What `read` gives, a few rows at a time."""
        with reading(self.name):
            yield from in_batches(self.scan().select(map(pl.col, columns)))


def _depth(dtype: pl.DataType) -> int:
    """The nesting depth of a type. Polars takes minutes on values nested a thousand deep."""
    depth = 0
    level: list[Any] = [dtype]
    while level := [kind for kind in level if kind.is_nested()]:
        fields = [field.dtype for kind in level for field in getattr(kind, "fields", ())]
        level = fields + [kind.inner for kind in level if hasattr(kind, "inner")]
        depth += 1
    return depth


def too_deep(place: str) -> InputError:
    return InputError(message("too-deep", place=place, limit=MAX_NESTING))


def in_batches(cells: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    rows = max(100, _BATCH_CELLS // len(cells.collect_schema()))
    for start in count(0, size := rows * _BATCHES_A_READ):
        window = cells.slice(start, size).collect(engine="streaming")
        yield from window.iter_slices(rows)
        if window.height < size:
            return


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the failures of the system and of Polars into a message about the file."""
    try:
        yield
    except OSError as error:
        cure = message("check-permissions")
        if re.search("No space|too large|quota", str(error)):  # Polars gives no `errno`
            cure = message("needs-room")
        raise InputError(
            message("unreadable-file", file=name, cause=error.strerror or error, cure=cure)
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(message("damaged-file", file=name, cause=cause)) from error
