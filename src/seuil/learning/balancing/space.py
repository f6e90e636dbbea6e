"""Rows as points, for the balancing methods that look for neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seuil.core.types import Array, Bools, Floats, Ints

#: A column with no more values than this holds codes or flags, which have no in-between.
_FEW_VALUES = 10
#: The commonest categories of a column get an axis each. The others share the origin.
_MOST_AXES = 32
_SAMPLE = 2048


def spread_sample(matrix: Array) -> Array:
    """Enough rows to measure the columns on, from all over the table."""
    return matrix[:: max(1, len(matrix) // _SAMPLE)]


def count_values(matrix: Array) -> Ints:
    """About how many distinct values each column has."""
    ordered = np.sort(spread_sample(matrix).T, axis=1)
    return 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Space:
    """The features of one training fold, and their scales on that fold."""

    matrix: Array
    categorical: Bools
    #: Which features are plain numbers: neither categories nor parts of a date.
    numeric: Bools

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """Each column's mean and standard deviation."""
        sample = self.matrix[:: max(1, len(self.matrix) // (4 * _SAMPLE))].astype(np.float64)
        known = ~np.isnan(sample)
        count = known.sum(axis=0).clip(1)
        mean = sample.sum(axis=0, where=known) / count
        deviation = np.sqrt(np.square(sample - mean).sum(axis=0, where=known) / count)
        return mean, np.where(deviation > 0, deviation, 1)

    @cached_property
    def movable(self) -> Ints:
        """The columns along which a synthetic row may lie between two real ones."""
        return np.flatnonzero(self.numeric & (count_values(self.matrix) > _FEW_VALUES))

    @cached_property
    def whole(self) -> Bools:
        """Which of those hold whole numbers."""
        sample = spread_sample(self.matrix)[:, self.movable]
        return ~(sample > np.floor(sample)).any(axis=0)  # type: ignore[return-value]

    def scaled(self, rows: Ints) -> Array:
        """One standardised column a feature, with the mean for a missing value."""
        mean, deviation = (scale.astype(np.float32) for scale in self.scales)
        values = self.matrix.take(rows, axis=0)
        values -= mean
        values /= deviation
        values[np.isnan(values)] = 0
        return values.clip(-1e4, 1e4, out=values)

    def points(self, rows: Ints) -> Array:
        """The same, with two different categories one standard deviation apart."""
        values = self.scaled(rows)
        if not self.categorical.any():
            return values
        axes = [values[:, ~self.categorical]]
        for feature in np.flatnonzero(self.categorical):
            last = np.fmax.reduce(self.matrix[:, feature], initial=-1)
            codes, seen = self.matrix[rows, feature], np.arange(min(_MOST_AXES, last + 1))
            axes.append((codes[:, np.newaxis] == seen) * np.float32(0.5**0.5))
        return np.hstack(axes)
