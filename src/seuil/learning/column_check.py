"""Detect columns that differ from training so much that an upstream fault is likely.

The rules are seuil's own heuristics. `python -m benchmarks training stops` measures them.
"""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import bdtrc

from seuil.core.result import Described, record
from seuil.core.threads import blocks
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.encoding import Column, Encoding, Selected
from seuil.tables.kinds import read_as

Code = Literal["unreadable", "missing", "unit", "range", "dates"]

#: A count must be this unlikely under ordinary drift, so that a few odd rows prove nothing.
_ALPHA = 1e-4
#: With fewer rows than this, no test can be significant at that level.
FEWEST_ROWS = 4
#: Another unit moves the median by this factor at least.
_UNIT_FACTOR = 8
#: The margin around the 1st to 99th percentile range, in widths; for dates, ten years at least.
_RANGE_MARGIN, _MIN_MARGIN_DAYS = 2, 3653
#: A column with fewer values than this share of its rows may well have none in a file.
_MIN_FILLED_SHARE = 0.25


@record
class Mismatch(Described):
    """`count` of a column's `rows` are unlike those of training, in the way that `code` names."""

    column: str
    code: Code
    count: int
    #: All the rows for "missing" and "unreadable"; else those whose values were compared.
    rows: int
    #: What training had: the share of missing values, the typical size, or the bulk's two ends.
    expected: tuple[float, ...]


class ColumnCheck:
    """Counts, batch by batch, the values beyond the limits that each column's summary sets."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        limits = np.array([_limits(column) for column in encoding.columns]).T
        self._origin, self._low, self._high, self._small, self._large, self._zero = limits
        self._rows = 0
        #: For each column: errors, values, values outside, values with a size, small, large.
        self._counts = np.zeros((6, len(encoding.columns)), dtype=np.int64)

    def add(self, matrix: Array, X: Any) -> None:
        """Count the rows of `X`, whose features are `matrix`."""
        self.add_selected(matrix, self._encoding.select(X))

    def add_selected(self, matrix: Array, selected: Selected) -> None:
        """The same, from what `Encoding.select` gave."""
        self._rows += len(matrix)
        before = self._counts[1].copy()
        for block in blocks(len(matrix), 2048):
            values = matrix[block, self._encoding.starts] + self._origin
            sizes = np.abs(values)
            sized = sizes > self._zero
            outside = (values < self._low) | (values > self._high)
            marks = (sizes >= 0, outside, sized, sized & (sizes < self._small), sizes > self._large)
            self._counts[1:] += np.sum(marks, axis=1, dtype=np.int16)
        for at in np.flatnonzero(self._counts[1] - before < len(matrix)).tolist():
            cells = selected[at]
            if isinstance(cells, pl.Series) and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                gaps = np.isnan(matrix[:, self._encoding.starts[at]])
                errors, unknown = _count_unread(cells.alias("").filter(gaps).cast(pl.String))
                self._counts[0, at] += errors
                if self._encoding.columns[at].kind == "category":  # unseen is not missing
                    self._counts[1, at] += unknown

    def mismatches(self) -> list[Mismatch]:
        """The columns that are far from training over all the rows so far, each once."""
        columns = self._encoding.columns
        errors, values, outside, sized, small, large = self._counts
        rows = np.full(len(columns), self._rows)
        missing = np.array([column.summary.missing if column.summary else 1 for column in columns])
        filled = np.where(1 - missing < _MIN_FILLED_SHARE, 0, 1 - missing)
        # The count, what it is out of, the share that drift may reach, and the share that stops.
        rules: list[tuple[Code, Ints, Ints, Floats | float, Floats | float]] = [
            ("unreadable", errors, rows, missing + 0.05, missing + 0.1),
            ("missing", rows - values, rows, 1 - 0.6 * filled, 1 - filled / 3),
            ("unit", np.maximum(small, large), sized, 0.4, 0.5),
            ("range", outside, values, 0.1, 0.25),
        ]
        found: dict[int, Mismatch] = {}
        for code, count, total, ordinary, far in rules:
            for at in np.flatnonzero(_significantly_exceeds(count, total, ordinary, far)).tolist():
                if at not in found:
                    found[at] = _mismatch(columns[at], code, int(count[at]), int(total[at]))
        return [found[at] for at in sorted(found)]


def _limits(column: Column) -> tuple[float, ...]:
    """The origin, the allowed range, the usual magnitudes, and the magnitude that is ignored."""
    low, high, small, large, zero = -np.inf, np.inf, 0.0, np.inf, 0.0
    summary = column.summary
    if summary and summary.bulk and summary.zeros < 0.9:
        low, high = summary.bulk
        # Years and Unix times move on by more than their width, and by little of their size.
        least = _MIN_MARGIN_DAYS if column.kind == "date" else 0.1 * min(abs(low), abs(high))
        margin = max(_RANGE_MARGIN * (high - low), least)
        low, high = low - margin, high + margin
    # A column that is mostly one code, such as -1 for "never", has no usual size.
    if summary and summary.sizes and summary.sizes[0] < summary.sizes[2] and column.kind != "date":
        small, typical, large = summary.sizes
        if summary.zeros < 0.05:  # then zeros are too small, like any other
            zero = -1
        small, large = min(small, typical / _UNIT_FACTOR), max(large, typical * _UNIT_FACTOR)
    return column.origin, low, high, small, large, zero


def _count_unread(text: pl.Series) -> tuple[int, int]:
    """Of cells that gave no value, how many are spreadsheet errors, and how many other text."""
    text = text.str.strip_chars()
    errors = int(text.str.contains(r"^#[A-Z/0]+[!?]$").sum())
    return errors, read_as(text, "category").count()


def _significantly_exceeds(
    count: Ints, total: Ints, ordinary: Floats | float, far: Floats | float
) -> Bools:
    """Whether a share is over `far`, and over `ordinary` by a binomial test."""
    unlikely = bdtrc(count - 1, total, np.minimum(ordinary, 1)) < _ALPHA
    return np.asarray((count > far * total) & unlikely)


def _mismatch(column: Column, code: Code, count: int, total: int) -> Mismatch:
    summary = column.summary
    assert summary
    expected: tuple[float, ...] = (summary.missing,)
    if code == "unit" and column.typical is not None:
        expected = (column.typical,)
    elif code == "range" and summary.bulk:
        code, expected = "dates" if column.kind == "date" else code, tuple(summary.bulk)
    return Mismatch(column.name, code, count, total, expected)
