"""What a model stores about a training column: a few rounded figures that identify no row."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from seuil.core.rounding import round_significant
from seuil.core.types import Floats
from seuil.inference.contingency import MIN_ROWS

#: With fewer values, any quantile is too near to one row's own.
_FEWEST_VALUES = 4 * MIN_ROWS


@dataclass(frozen=True)
class ColumnSummary:
    """The distribution of a column in training. A date is its number of days since 1970."""

    #: The shares of missing values among the rows, and of zeros among the values.
    missing: float
    zeros: float = 0.0
    #: About the 1st and 99th percentiles, rounded outwards.
    bulk: tuple[float, float] | None = None
    #: About the 10th, 50th and 90th percentiles of the absolute values that are not zero.
    sizes: tuple[float, float, float] | None = None

    @classmethod
    def of(cls, missing: float, ordered: Floats | None = None) -> ColumnSummary:
        """From the share of missing values and, for numbers, the finite ones in order."""
        if ordered is None or len(ordered) < _FEWEST_VALUES:
            return cls(round(missing, 2))
        ordered = ordered.clip(-1e37, 1e37)
        low, _, high = _quantiles(ordered, 0.01)
        step = 10.0 ** math.floor(math.log10(max(high - low, abs(low) / 100, 1e-37)))
        bulk = (
            round_significant(math.floor(low / step) * step),
            round_significant(math.ceil(high / step) * step),
        )
        magnitudes, sizes = np.sort(np.abs(ordered[ordered != 0])), None
        if len(magnitudes) >= _FEWEST_VALUES:
            quantiles = _quantiles(magnitudes, 0.1)
            small, typical, large = (round_significant(value, digits=2) for value in quantiles)
            sizes = small, typical, large
        return cls(round(missing, 2), round(1 - len(magnitudes) / len(ordered), 2), bulk, sizes)

    @classmethod
    def of_dates(cls, missing: float, ordered: Floats) -> ColumnSummary:
        """The same for dates, whose percentiles are rounded outwards to the start of a month."""
        if len(ordered) < _FEWEST_VALUES:
            return cls(round(missing, 2))
        low, _, high = np.floor(_quantiles(ordered, 0.01)).astype("M8[D]").astype("M8[M]")
        months = np.array([low, high + np.timedelta64(1, "M")])
        start, end = months.astype("M8[D]").astype(np.int64).tolist()
        return cls(round(missing, 2), bulk=(float(start), float(end)))


def _quantiles(ordered: Floats, tail: float) -> list[float]:
    """The median, between the two quantiles that leave out `tail`, and five values at least."""
    outside = max(MIN_ROWS, int(tail * len(ordered)))
    return [float(ordered[at]) for at in (outside, len(ordered) // 2, -1 - outside)]
