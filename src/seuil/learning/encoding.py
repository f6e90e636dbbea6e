"""Encode a user's table as a matrix of numbers. The labels are never used here."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import has_index
from seuil.core.errors import InputError
from seuil.core.forks import refuse_after_fork
from seuil.core.threads import BLOCK, blocks
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.inference.contingency import MIN_ROWS
from seuil.learning.column_summary import ColumnSummary
from seuil.learning.pickling import PickledWithoutCaches
from seuil.tables.cells import SPACES
from seuil.tables.columns import as_table, as_text, column_names, is_plain
from seuil.tables.header import find_column, key
from seuil.tables.kinds import Kind, Typed, infer, read_as
from seuil.tables.options import DEFAULTS, MAX_COLUMNS, ReadOptions
from seuil.tables.privacy import are_account_numbers, why_withheld

MOST_CATEGORIES = 1000
#: What a date becomes: days since 1970, month, weekday and hour.
DATE_FEATURES = 4
_LARGEST = float(np.finfo(np.float32).max) / 4
#: Relative differences under this are rounding errors: some hundreds of float64's last place.
_RELATIVE_TOLERANCE = 2.0**-43
#: The same near zero, where the size of the numbers that cancelled is unknown.
_ABSOLUTE_TOLERANCE = 2.0**-39
#: Card, phone and account numbers are categories. Numbers that could be either accounts or
#: quantities are rounded to a multiple of this, so that no split point holds one exactly.
_ACCOUNT_RESOLUTION = 1024.0
#: The cells of a model's columns, in its order: series, or the lines of an array of numbers.
Selected = list[pl.Series] | Array
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$")


@dataclass(frozen=True)
class Categories(PickledWithoutCaches):
    """Categories stored as salted digests. A category's code is its rank by frequency."""

    salt: str
    exact: tuple[str, ...]
    #: The digests of the same texts without letter case and typography.
    folded: tuple[str, ...]

    @classmethod
    def of(cls, texts: Sequence[str], secret: bytes = b"") -> Categories:
        """The salt is itself a digest of the data, so that training is repeatable."""
        salt = blake2b("\0".join(texts).encode() + secret, digest_size=16).hexdigest()
        exact = tuple(_digest(salt, text) for text in texts)
        return cls(salt, exact, tuple(_digest(salt, _folded(text)) for text in texts))

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        ranked = (reversed(list(enumerate(digests))) for digests in (self.exact, self.folded))
        return [{digest: code for code, digest in pairs} for pairs in ranked]

    def codes(self, cells: pl.Series) -> Floats:
        """Each cell's own code; else the first that differs by case or typography; else NaN."""
        exact, folded = self._positions

        @cache
        def code(cell: str | None) -> float:
            if cell is None:
                return math.nan
            text = _WHOLE_FLOAT.sub(r"\1", cell.strip(SPACES))
            if (found := exact.get(_digest(self.salt, text))) is not None:
                return found
            return folded.get(_digest(self.salt, _folded(text)), math.nan)

        return np.fromiter(map(code, as_text(cells).to_list()), np.float64, len(cells))


def _digest(salt: str, text: str) -> str:
    return blake2b(f"{salt}{text}".encode(), digest_size=8).hexdigest()


def _folded(text: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


@dataclass(frozen=True)
class Column:
    """How one column becomes features. A missing value becomes NaN."""

    name: str
    kind: Kind
    categories: Categories | None = None
    #: Subtracted from large numbers that differ little, which float32 would otherwise merge.
    origin: float = 0.0
    #: Numbers are rounded to a multiple of this, unless it is 0.
    resolution: float = 0.0
    #: How training's text wrote decimals and dates.
    notation: ReadOptions = DEFAULTS
    #: Whether a time with a zone is read in UTC, as version 1 did, and not as a local time.
    utc: bool = False
    summary: ColumnSummary | None = None

    @classmethod
    def learn(cls, name: str, typed: Typed, groups: Ints | None) -> Column | str:
        """The encoding that suits these values, or the reason to leave them out."""
        values, missing = typed.values, typed.values.null_count() / len(typed.values)
        column = cls(name, typed.kind, notation=typed.notation, summary=ColumnSummary.of(missing))
        if typed.kind == "boolean":
            return column
        if typed.kind == "category":
            categories = _common_categories(values, groups)
            return replace(column, categories=categories) if categories else "rare"
        numbers = column.numbers(values)[0]
        ordered = np.sort(numbers[np.isfinite(numbers)])
        if typed.kind == "date" or not len(ordered):
            return replace(column, summary=ColumnSummary.of_dates(missing, ordered))
        low, high = ordered[[0, -1]].clip(-_LARGEST, _LARGEST).tolist()
        personal = high >= 1e5 and why_withheld(values)
        narrow = high - low < _ACCOUNT_RESOLUTION * 16
        if are_account_numbers(values) or (
            personal and narrow and MIN_ROWS * values.n_unique() <= len(values)
        ):
            codes = Typed("category", read_as(values, "category"))
            return codes.unusable or cls.learn(name, codes, groups)
        resolution = _ACCOUNT_RESOLUTION if personal else _rounding_error(ordered, values.dtype)
        if high - low <= resolution and len(ordered) == len(values):
            return "identifier" if personal else "constant"
        if 0 < high - low < 1e-3 * abs(low):
            step = 10.0 ** math.ceil(math.log10(max(high - low, resolution)))
            column = replace(column, origin=math.floor(low / step) * step)
        return replace(column, resolution=resolution, summary=ColumnSummary.of(missing, ordered))

    @property
    def width(self) -> int:
        """The number of features."""
        return DATE_FEATURES if self.kind == "date" else 1

    @property
    def typical(self) -> float | None:
        """The usual size of the column's numbers in training, if that is known."""
        return self.summary.sizes[1] if self.summary and self.summary.sizes else None

    def numbers(self, cells: pl.Series) -> list[Floats]:
        """The features of these cells, before `origin` and `resolution` apply."""
        if not is_plain(cells):
            raise InputError(
                f'Column "{self.name}" holds lists or other objects. Pass one plain value a row.'
            )
        if self.categories:
            return [self.categories.codes(cells)]
        if self.kind == "date":
            times = read_as(cells, "date", self.notation, utc=self.utc).alias("")
            time = times.cast(pl.Datetime).dt
            parts = (time.epoch("s") / 86400, time.month(), time.weekday(), time.hour())
            return [part.cast(pl.Float64).to_numpy() for part in parts]
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            cells = read_as(cells, self.kind, self.notation, typical=self.typical)
        return [cells.cast(pl.Float64).to_numpy()]


def _common_categories(values: pl.Series, groups: Ints | None) -> Categories | None:
    """The texts that five rows share; with groups, five of them, or half if they are few."""
    text = values.alias("text").str.replace(_WHOLE_FLOAT.pattern, "$1")
    owners = np.arange(len(text)) if groups is None else groups
    fewest = min(MIN_ROWS, math.ceil(np.count_nonzero(np.bincount(owners)) / 2))
    counts = (
        pl.DataFrame({"text": text, "owner": owners})
        .drop_nulls()
        .group_by("text")
        .agg(rows=pl.len(), owners=pl.col("owner").n_unique())
        .filter(pl.col("owners") >= fewest)
        .sort("rows", "text", descending=True)
        .head(MOST_CATEGORIES)
    )
    secret = str(counts["rows"].to_list()).encode()
    return Categories.of(counts["text"].to_list(), secret) if len(counts) else None


def _rounding_error(ordered: Floats, dtype: pl.DataType) -> float:
    """A power of two under which these sorted numbers differ by rounding alone, or 0.

    The rule is seuil's own heuristic. Tiny numbers are floating-point residue if they have few
    significant bits, or are all about 1e-16. Others, such as p-values, are real values.
    """
    if not dtype.is_float():
        return _ABSOLUTE_TOLERANCE
    least_size = max(ordered[0], -ordered[-1], 0)
    relative = least_size * (2.0**-22 if dtype == pl.Float32 else _RELATIVE_TOLERANCE)
    tiny = np.abs(ordered[slice(*ordered.searchsorted([-1e-6, 1e-6]))])
    absolute = _ABSOLUTE_TOLERANCE
    if (largest := tiny.max(initial=0)) > 0:
        few_bits = not (np.frexp(tiny)[0] * 256 % 1).any()
        if not (few_bits or 1e-18 < largest < 1e-13):
            return 0.0
        absolute = max(_ABSOLUTE_TOLERANCE, 4 * largest)
    return float(2.0 ** math.ceil(math.log2(max(min(relative, _LARGEST), absolute))))


@dataclass(frozen=True)
class Encoding(PickledWithoutCaches):
    """The columns that a model reads, among all those that it was given."""

    columns: tuple[Column, ...]
    #: Every column of the training table, in order: an array's columns go by position.
    names: tuple[str, ...]
    #: Whether those names are the table's own.
    named: bool
    #: Why each other column is not read: a `Reason`; "rare" if too few rows share any of its
    #: values; "unknown" in a version 1 file.
    left_out: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Any, groups: Ints | None = None, rows: Ints | None = None) -> Encoding:
        """Settle each column's kind on the whole table, and the rest on `rows`, by default all."""
        table = _as_table(X)
        if table.width > MAX_COLUMNS:
            raise InputError(
                f"X has {table.width:,} columns, and the default model takes {MAX_COLUMNS:,} at "
                "most. Select some, or pass an estimator."
            )
        if rows is not None and groups is not None:
            groups = groups[rows]

        def learn(cells: pl.Series) -> Column | str:
            typed = infer(cells)
            if typed.unusable:
                return typed.unusable
            some = typed if rows is None else replace(typed, values=typed.values.gather(rows))
            return Column.learn(cells.name, some, groups)

        found = {cells.name: learn(cells) for cells in table}
        columns = [column for column in found.values() if isinstance(column, Column)]
        if not columns:
            raise InputError(
                "No column can be learned from: each is constant, empty, an identifier or free "
                "text. Add columns that describe the rows."
            )
        if named := column_names(X) is not None:  # so that their order changes nothing
            columns.sort(key=lambda column: key(column.name))
        left_out = {name: reason for name, reason in found.items() if isinstance(reason, str)}
        return cls(tuple(columns), tuple(found), named, left_out)

    @cached_property
    def sources(self) -> list[Column]:
        """The column behind each feature."""
        return [column for column in self.columns for _ in range(column.width)]

    @cached_property
    def starts(self) -> Ints:
        """The first feature of each column."""
        return np.cumsum([0] + [column.width for column in self.columns[:-1]])

    @cached_property
    def _scales(self) -> Floats:
        """Each feature's origin and resolution. One so fine as 2**-400 changes no number."""
        return np.array([(c.origin, c.resolution or 2.0**-400) for c in self.sources]).T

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
        return locate([column.name for column in self.columns], self.names, given, what)

    def select(self, X: Any) -> Selected:
        """Find the model's columns in `X`. They go by name when they have one."""
        cells: Selected
        if _is_numeric(X) and all(c.kind in ("number", "boolean") for c in self.columns):
            # Without Polars, which is slower on one row and may be lost to a forked process.
            cells = (X.to_numpy(np.float64) if has_index(X) else X).T
        else:
            cells = _as_table(X).get_columns()
        given = column_names(X) if self.named else None
        if given is None and len(cells) != len(self.names):
            raise InputError(
                f"X has {len(cells)} features, but ThresholdClassifier is expecting "
                f"{len(self.names)} features as input. Pass the columns that it was trained on."
            )
        positions = self.locate(given or self.names, "X")
        if positions == list(range(len(cells))):
            return cells
        return [cells[at] for at in positions] if isinstance(cells, list) else cells[positions]

    def encode(self, X: Any) -> Array:
        """The features of each row, as float32."""
        return self.encode_selected(self.select(X))

    def encode_selected(self, cells: Selected) -> Array:
        """Encode the columns that `select` returned."""
        origin, resolution = self._scales
        if isinstance(cells, list):
            pairs = zip(self.columns, cells, strict=True)
            raw = [feature for column, own in pairs for feature in column.numbers(own)]
        matrix = np.empty((len(cells[0]), len(origin)), dtype=np.float32)
        for block in blocks(len(matrix), max(BLOCK // len(origin), 256)):
            lines = [each[block] for each in raw] if isinstance(cells, list) else cells[:, block]
            values = (np.transpose(lines) - origin).clip(-_LARGEST, _LARGEST)
            matrix[block] = np.rint(values / resolution) * resolution
        return matrix


def _is_numeric(X: Any) -> bool:
    """Whether `X` is an array or a pandas table that holds NumPy's own numbers alone."""
    if has_index(X) and X.ndim == 2:
        return all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in X.dtypes.tolist()
        )
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf"


def locate(
    wanted: Sequence[str], trained: Sequence[str], given: Sequence[str], what: str
) -> list[int]:
    """Where the `wanted` columns of the training table are among those `given`.

    Letter case may differ, but one training column never stands in for another.
    """
    positions = {name: at for at, name in enumerate(given)}

    def find(name: str) -> int:
        found = name if name in positions else find_column(name, given, what)
        if found != name and found in trained:
            raise InputError(f'{what} has no column "{name}", which is not "{found}". Add it.')
        return positions[found]

    return [find(name) for name in wanted]


def _as_table(X: Any) -> pl.DataFrame:
    refuse_after_fork()
    sparse, shape = hasattr(X, "toarray"), getattr(X, "shape", (0, 0))
    if sparse or len(shape) != 2:
        raise InputError(
            f"X {'is sparse' if sparse else f'has shape {shape}'}, and the default model needs a "
            "dense table with one row a case. Reshape your data, or pass an estimator for it."
        )
    return as_table(X)
