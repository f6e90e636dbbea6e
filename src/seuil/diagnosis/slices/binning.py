"""Any table's columns, each cut into a few bins. Missing is a bin of its own."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal

import numpy as np

from seuil.core.arrays import as_array, factorize, library, one_dimension
from seuil.core.errors import InputError
from seuil.core.rows import Rows
from seuil.core.types import Array, ArrayLike, Bools, Floats
from seuil.diagnosis.calibration import bin_of
from seuil.diagnosis.slices.conditions import Condition, Kind
from seuil.diagnosis.slices.cuts import Ascending, as_date, cut_points
from seuil.inference.contingency import MIN_ROWS

#: Why a column is not searched.
Reason = Literal["identifier", "free-text", "constant", "score", "label", "unsupported"]

_CATEGORIES = 1000
NAMED_LIKE_A_KEY = re.compile(r"(?i:(^|[\W_])(id|uuid|key)($|[\W_]))|[a-z](Id|ID)$")


@dataclass(frozen=True, eq=False)
class Feature:
    """A column in bins: first those that can be named, then rare categories, then missing."""

    name: str
    kind: Kind
    codes: Array
    #: The one value that each nameable bin holds; `None` where it holds several.
    values: list[Any]
    #: Where each bin but the first starts, unless the values have no order.
    cuts: list[Any] | None = None

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.values) + 2

    def condition(self, chosen: Bools) -> Condition:
        """What the rows of the chosen bins have in common."""
        bins = np.flatnonzero(chosen[:-2]).tolist()
        values = [self.values[number] for number in bins]
        run = len(bins) > 0 and bins[-1] - bins[0] == len(bins) - 1 and not chosen[-1]
        if self.cuts is not None and run and (len(bins) > 1 or values[0] is None):
            bounds = [None, *self.cuts, None]
            return Condition(self.name, self.kind, low=bounds[bins[0]], high=bounds[bins[-1] + 1])
        return Condition(
            self.name, self.kind, tuple(values), missing=bool(chosen[-1]), others=bool(chosen[-2])
        )


def named_columns(features: Any) -> dict[str, ArrayLike]:
    """The columns of a frame, a mapping, one named column or a two-dimensional array."""
    import polars as pl

    pairs: list[tuple[Any, ArrayLike]]
    if isinstance(features, pl.LazyFrame):
        features = features.collect()
    if hasattr(features, "column_names"):
        pairs = list(zip(features.column_names, features.columns, strict=True))
    elif isinstance(features, pl.DataFrame):
        pairs = [(column.name, column) for column in features]
    elif isinstance(features, Mapping) or (hasattr(features, "iloc") and features.ndim == 2):
        pairs = list(features.items())
    elif getattr(features, "name", None):
        pairs = [(features.name, features)]
    elif isinstance(features, np.ndarray) and features.dtype.names:
        pairs = [(name, features[name]) for name in features.dtype.names]
    else:
        pairs = [(f"x{number}", column) for number, column in enumerate(_matrix(features).T)]
    columns = {str(name): column for name, column in pairs}
    if len(columns) < len(pairs):
        names = [str(name) for name, _ in pairs]
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f'features has two columns named "{twice}". Rename or drop one of them.')
    return columns


def _matrix(features: Any) -> Array:
    if isinstance(features, list | tuple) or hasattr(features, "__array__"):
        table = as_array(features, "features")
        if table.ndim <= 2 and len(table) and not isinstance(table[0], Mapping):
            return table.reshape(len(table), -1)
    raise InputError(
        "features must be a table: a DataFrame, a dict of columns, or a dense array with a line "
        f"for each row. Convert this {type(features).__name__} to one of those."
    )


def in_bins(name: str, column: ArrayLike, rows: Rows, kept: Bools | None) -> Feature | Reason:
    """A column in bins, or why it is left out. `rows` are those of the column that are `kept`."""
    feature = _in_bins(name, column, rows, kept)
    if not isinstance(feature, Feature) or rows.positive.all() or not rows.positive.any():
        return feature
    alike = rows.positive == rows.positive[0], feature.codes == feature.codes[0]
    if len(feature.values) == 2 and np.array_equal(*alike):
        return "label"
    return "score" if _made_from(rows.scores, feature.codes) else feature


def _made_from(scores: Array, codes: Array) -> bool:
    """Whether each bin has a stretch of scores to itself, as with a logit, a band or a decision.

    One score for a whole bin is not that: it may be a default, given where the model is blind.
    """
    for step in (1 + len(scores) // 2000, 1):  # a sample clears nearly every column at no cost
        ends = np.full((2, int(codes.max()) + 1), [[np.inf], [-np.inf]])
        for extreme, end in zip((np.minimum, np.maximum), ends, strict=True):
            extreme.at(end, codes[::step], scores[::step].astype(np.float64, copy=False))
        low, high = np.sort(ends[:, ends[0] <= ends[1]])
        if (high[:-1] >= low[1:]).any():
            return False
    return bool(np.count_nonzero(low < high) > 1)


def _in_bins(name: str, column: ArrayLike, rows: Rows, kept: Bools | None) -> Feature | Reason:
    import polars as pl

    if library(column) == "pyarrow":
        column = pl.Series(column)
    elif not isinstance(column, pl.Series) and not hasattr(column, "iloc"):
        column = one_dimension(as_array(column, f'Feature "{name}"'), f'Feature "{name}"')
    if kept is not None:
        column = column.filter(kept) if isinstance(column, pl.Series) else column[kept]
    if (measured := as_numbers(column)) is not None:
        return _ordered(name, *measured, rows)
    if isinstance(column, pl.Series):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            return "unsupported"
        # Known early, this spares listing a million identifiers.
        present = column.drop_nulls()
        if rows.counts is None and present.n_unique() > max(len(present) / 2, _CATEGORIES):
            return _why_unique(present.head(_CATEGORIES).to_list())
    try:
        codes, values = factorize(column, name, keep_missing=True)
    except (TypeError, ValueError):  # lists and arrays can be neither hashed nor compared
        return "unsupported"
    declared = str(getattr(column, "dtype", "")) == "category"
    if not declared and (measured := objects_as_numbers(values)) is not None:
        return _ordered(name, measured[0][codes], measured[1], rows)
    return _categories(name, codes, values, rows)


def as_numbers(column: ArrayLike) -> tuple[Floats, bool] | None:
    """A column of numbers or dates as floats, and whether they are dates, in seconds from 1970.

    Missing is NaN. A date keeps its local time; durations are in seconds, times of day in hours.
    """
    if library(column) == "polars":
        import polars as pl

        if column.dtype.is_numeric():
            return column.cast(pl.Float64).to_numpy(), False
        if column.dtype == pl.Time:
            return column.cast(pl.Int64).to_numpy() / 3.6e12, False
        if column.dtype == pl.Datetime:
            column = column.dt.replace_time_zone(None)
        elif column.dtype not in (pl.Date, pl.Duration):
            return None
    elif hasattr(column, "iloc"):
        if str(column.dtype).startswith("period"):
            column = column.dt.to_timestamp()
        if column.dtype.kind in "iuf":
            return column.to_numpy(np.float64, na_value=np.nan), False
        if column.dtype.kind not in "Mm":
            return None
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize(None)
    array = np.asarray(column)
    if array.dtype.kind in "Mm":
        seconds = array.astype(f"{array.dtype.kind}8[s]")
        return np.where(np.isnat(seconds), np.nan, seconds.view(np.int64)), array.dtype.kind == "M"
    return (array.astype(np.float64, copy=False), False) if array.dtype.kind in "iuf" else None


def objects_as_numbers(values: list[Any]) -> tuple[Floats, bool] | None:
    """The same for Python values, if all but `None` are numbers or all are dates."""
    present = [value for value in values if value is not None]
    if all(
        isinstance(value, Number) and not isinstance(value, bool | complex) for value in present
    ):
        return np.array([math.nan if value is None else float(value) for value in values]), False
    if all(isinstance(value, dt.date | np.datetime64) for value in present):
        local = [v.replace(tzinfo=None) if isinstance(v, dt.datetime) else v for v in values]
        return as_numbers(np.array(local, dtype="M8[s]"))
    return None


def _ordered(name: str, numbers: Floats, dates: bool, rows: Rows) -> Feature | Reason:
    if numbers[0] == rows.scores[0] and np.array_equal(numbers, rows.scores):
        return "score"
    missing = np.isnan(numbers)
    sides = [_ascending(numbers, side & ~missing, rows) for side in (rows.positive, ~rows.positive)]
    sides = [side for side in sides if len(side[0])]
    if not sides:
        return "constant"
    low, high = min(side[0][0] for side in sides), max(side[0][-1] for side in sides)
    if low == high and not missing.any():
        return "constant"
    whole = not dates and max(-low, high) < 1e19 and all(_are_whole(side[0]) for side in sides)
    if whole and _is_a_key(name, sides, high - low):
        return "identifier"
    cuts, lone = cut_points(sides, dates=dates, whole=whole)
    codes = bin_of(cuts, np.where(missing, low, numbers) if missing.any() else numbers)
    codes[missing] = len(cuts) + 2
    kind: Kind = "date" if dates else "integer" if whole else "number"
    shown: Any = as_date if dates else int if whole else float
    values = [None if math.isnan(value) else shown(value) for value in lone]
    return Feature(name, kind, codes.astype(np.uint8), values, [shown(cut) for cut in cuts])


def _ascending(numbers: Floats, chosen: Bools, rows: Rows) -> Ascending:
    """The chosen numbers in order, with the running count of their rows unless each is one."""
    import polars as pl

    series = pl.Series(numbers).filter(chosen)
    if rows.counts is None:
        return series.sort().to_numpy(), None
    order = series.arg_sort().to_numpy()
    return series.to_numpy()[order], rows.counts[chosen][order].cumsum()


def _are_whole(numbers: Floats) -> bool:
    return all((part == np.floor(part)).all() for part in (numbers[::997], numbers))


def _is_a_key(name: str, sides: list[Ascending], span: float) -> bool:
    """Whole numbers that never repeat where chance would have them repeat, or named as a key."""
    count = sum(len(values) if running is None else running[-1] for values, running in sides)
    distinct = sum(1 + np.count_nonzero(np.diff(values)) for values, _ in sides)
    if NAMED_LIKE_A_KEY.search(name):
        return bool(distinct > min(count / 2, _CATEGORIES))
    if distinct < count or count**2 < 20 * (span + 1):
        return False
    return len(sides) < 2 or not np.isin(sides[0][0], sides[1][0], assume_unique=True).any()


def _categories(name: str, codes: Array, values: list[Any], rows: Rows) -> Feature | Reason:
    if len(values) < 2:
        return "constant"
    named = values[:-1] if values[-1] is None else values
    sizes = np.bincount(codes, rows.counts, len(values))[: len(named)]
    frequent = np.flatnonzero(sizes >= MIN_ROWS).tolist()
    frequent = sorted(frequent, key=lambda code: (-sizes[code], str(named[code])))[:_CATEGORIES]
    if len(named) > 10 and (
        len(named) > sizes.sum() / 2 or sizes[frequent].sum() < sizes.sum() / 5
    ):
        return _why_unique(named)
    bins = np.full(len(values), len(frequent), dtype=np.uint8 if len(frequent) < 254 else np.uint16)
    bins[frequent] = np.arange(len(frequent))
    bins[len(named) :] = len(frequent) + 1
    truths = all(isinstance(value, bool | np.bool_) for value in named)
    shown = [bool(named[code]) if truths else str(named[code]) for code in frequent]
    return Feature(name, "boolean" if truths else "category", bins[codes], shown)


def _why_unique(values: list[Any]) -> Reason:
    sample = values[:_CATEGORIES]
    spaced = sum(" " in str(value).strip() for value in sample)
    return "free-text" if 2 * spaced > len(sample) else "identifier"
