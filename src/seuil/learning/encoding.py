"""A real table as a matrix of numbers. Nothing here sees a label."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from seuil.core.arrays import refuse_rows, row_number
from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Floats
from seuil.learning import frames
from seuil.tables import dates, labels
from seuil.tables.header import key
from seuil.tables.io.chunk import as_text
from seuil.tables.missing import SPACES, clean

Kind = Literal["number", "boolean", "category", "date"]

#: Rarer categories count as missing: they teach nothing, and would put names in the model file.
FEWEST_OF_A_CATEGORY = 3
MOST_CATEGORIES = 1000
#: What a date becomes: days since 1970, month, weekday and hour.
DATE_FEATURES = 4
#: Text is numbers with slips when this share of it is numbers. A few whole ones are codes.
_MOSTLY, _FEW_CODES = 0.95, 20
_LARGEST = float(np.finfo(np.float32).max) / 4


@dataclass(frozen=True)
class Column:
    """How one column becomes features. A missing value becomes NaN."""

    name: str
    kind: Kind
    #: A category's feature is its position here.
    categories: tuple[str, ...] = ()
    #: Subtracted from large numbers that differ little, which float32 would otherwise merge.
    origin: float = 0.0

    @classmethod
    def learn(cls, name: str, cells: pl.Series) -> Column | None:
        """The reading that suits these cells; `None` if they all say the same."""
        if not frames.is_plain(cells):
            return None
        is_text = cells.dtype == pl.String
        declared = cells.dtype in (pl.Categorical, pl.Enum)
        cells = clean(cells)
        if not cells.count() or (not cells.has_nulls() and cells.min() == cells.max()):
            return None
        if cells.dtype == pl.Boolean:
            return cls(name, "boolean")
        if cells.dtype in (pl.Date, pl.Datetime) or (is_text and iso_times(cells) is not None):
            return cls(name, "date")
        if declared or (is_text and not _spells_numbers(cells)):
            counts = _spelled(cells).drop_nulls().alias("text").value_counts(name="rows")
            common = counts.filter(pl.col("rows") >= FEWEST_OF_A_CATEGORY)
            kept = common.sort("rows", "text", descending=True)["text"].head(MOST_CATEGORIES)
            return cls(name, "category", tuple(kept)) if len(kept) else None
        values = _numbers(cells, name)
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        close = 0 < high - low < 1e-3 * abs(low)
        return cls(name, "number", origin=low - low % (high - low) if close else 0.0)

    @property
    def width(self) -> int:
        """The number of features."""
        return DATE_FEATURES if self.kind == "date" else 1

    def encode(self, cells: pl.Series) -> list[Array]:
        """The features of these cells."""
        if not frames.is_plain(cells):
            raise InputError(
                f'Column "{self.name}" holds lists or other objects. Pass one plain value a row.'
            )
        if self.kind == "category":
            return [_positions(_spelled(cells), self.categories).cast(pl.Float32).to_numpy()]
        if self.kind == "date":
            times = _times(clean(cells), self.name).dt
            parts = (times.epoch("s") / 86400, times.month(), times.weekday(), times.hour())
            return [part.cast(pl.Float64).to_numpy() for part in parts]
        if self.kind == "boolean" and not (cells.dtype == pl.Boolean or cells.dtype.is_numeric()):
            cells = _parsed(as_text(clean(cells)), labels.truths, self.name, "yes or no")
        return [np.clip(_numbers(cells, self.name) - self.origin, -_LARGEST, _LARGEST)]


@dataclass(frozen=True)
class Encoding:
    """The columns that a model reads, among all those that it was given."""

    columns: tuple[Column, ...]
    #: Every column of the training table, in order: an array's columns go by position.
    names: tuple[str, ...]
    #: Whether those names are the table's own.
    named: bool

    @classmethod
    def learn(cls, X: Any) -> Encoding:
        """Settle each column's kind and categories. Constant and empty columns are left out."""
        _check_table(X)
        given = frames.column_names(X)
        names = given or [f"x{position}" for position in range(X.shape[1])]
        # In order of name, so that the order of a table's columns changes nothing.
        order = sorted(range(len(names)), key=lambda at: key(names[at]) if given else "")
        columns = (Column.learn(names[at], frames.column(X, at)) for at in order)
        if not (kept := tuple(filter(None, columns))):
            raise InputError(
                "No column can be learned from: each is constant, empty, or text that differs on "
                "every row. Add columns that describe the rows."
            )
        return cls(kept, tuple(names), given is not None)

    @cached_property
    def sources(self) -> list[Column]:
        """The column behind each feature."""
        return [column for column in self.columns for _ in range(column.width)]

    @cached_property
    def categorical(self) -> Bools:
        """Which features are codes of categories."""
        return np.array([column.kind == "category" for column in self.sources])

    @cached_property
    def numeric(self) -> Bools:
        """Which features are a column's own numbers."""
        return np.array([column.kind == "number" for column in self.sources])

    def locate(self, given: Sequence[str], what: str) -> list[int]:
        """The position of each of `columns` among these names, which are those of `what`."""
        return frames.locate([column.name for column in self.columns], self.names, given, what)

    def encode(self, X: Any) -> Array:
        """The features of each row, as float32. Columns go by name when they have one."""
        _check_table(X)
        given = frames.column_names(X) if self.named else None
        if given is None and X.shape[1] != len(self.names):
            raise InputError(
                f"X has {X.shape[1]} features, but ThresholdClassifier is expecting "
                f"{len(self.names)} features as input. Pass the columns that it was trained on."
            )
        positions = self.locate(given or self.names, "X")
        matrix = np.empty((len(self.sources), X.shape[0]), dtype=np.float32)
        start = 0
        for column, position in zip(self.columns, positions, strict=True):
            matrix[start : start + column.width] = column.encode(frames.column(X, position))
            start += column.width
        return np.ascontiguousarray(matrix.T)


def _check_table(X: Any) -> None:
    if not frames.is_table(X):
        found = "is sparse" if len(X.shape) == 2 else f"has shape {X.shape}"
        raise InputError(
            f"X {found}, and the default model needs a dense table with one row a case. Reshape "
            "your data, or pass an estimator that reads it."
        )


def _spelled(cells: pl.Series) -> pl.Series:
    """Categories as text, the same whether a code comes as 44, 44.0 or "44"."""
    text = as_text(cells).str.strip_chars(SPACES)
    return text.str.replace(r"^(-?\d+)\.0$", "$1") if text.str.ends_with(".0").any() else text


def _positions(text: pl.Series, categories: tuple[str, ...]) -> pl.Series:
    """Each cell's own category; else the commonest that differs by case or typography; or null."""
    positions = text.cast(pl.Enum(categories), strict=False).to_physical()
    if positions.null_count() == text.null_count():
        return positions
    others = text.filter(positions.is_null()).drop_nulls().unique()
    first = {name: at for at, name in reversed(list(enumerate(_folded(pl.Series(categories)))))}
    found = _folded(others).replace_strict(first, default=None, return_dtype=positions.dtype)
    return positions.fill_null(text.replace_strict(others, found, default=None))


def _folded(text: pl.Series) -> pl.Series:
    lower = text.str.normalize("NFKC").str.to_lowercase()
    return lower.str.replace_all("’", "'", literal=True).str.replace_all(r"\s+", " ")


def _spells_numbers(text: pl.Series) -> bool:
    """Whether text holds quantities: one blank or "?" makes pandas read a whole column as text.

    Whole numbers are codes if they are few, of one length, padded with zeros, or beside a "2A".
    """
    text = text.drop_nulls()
    values = text.cast(pl.Float64, strict=False).drop_nulls()
    if len(values) < _MOSTLY * len(text) or text.str.contains(r"^0\d").any():
        return False
    if (values != values.floor()).any():
        return len(values) == len(text) or values.n_unique() > _FEW_CODES
    varied = values.n_unique() > _FEW_CODES and text.str.len_bytes().n_unique() > 1
    return varied and len(values) == len(text)


def _numbers(cells: pl.Series, name: str) -> Floats:
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    elif cells.dtype == pl.Time:
        cells = cells.to_physical() / 1e9
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        text = as_text(clean(cells))
        cells = _parsed(text, lambda t: t.cast(pl.Float64, strict=False), name, "a number")
    return cells.cast(pl.Float64).to_numpy()


def _times(cells: pl.Series, name: str) -> pl.Series:
    if not cells.count():
        return cells.cast(pl.String).cast(pl.Int64).cast(pl.Datetime)
    if cells.dtype not in (pl.Date, pl.Datetime):
        cells = _parsed(as_text(cells), _year_first, name, "a date")
    return dates.naive(cells if cells.dtype == pl.Datetime else cells.cast(pl.Datetime))


def _year_first(text: pl.Series) -> pl.Series:
    """The dates that cannot be read two ways, and null for the others."""
    if (times := dates.parse_iso(text)) is not None:
        return times
    return dates.parse(text.set(~text.str.contains(r"^\d{4}-").fill_null(True), None), None)


def iso_times(text: pl.Series) -> pl.Series | None:
    """Text whose every cell starts with an ISO date, as dates or times; else `None`."""
    if not text.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return None
    times = _year_first(text)
    return times if times.null_count() == text.null_count() else None


def _parsed(
    text: pl.Series, parse: Callable[[pl.Series], pl.Series], name: str, kind: str
) -> pl.Series:
    values = parse(text)
    if values.null_count() > text.null_count():
        bad = (values.is_null() & text.is_not_null()).to_numpy()
        cure = f'It is "{text[int(bad.argmax())]}", where the model expects {kind}.'
        refuse_rows(
            bad, "unreadable", f'Column "{name}"', row_number, f"{cure} Correct or empty it."
        )
    return values
