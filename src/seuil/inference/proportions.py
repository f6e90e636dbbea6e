"""Bounds for a share of hits: Clopper and Pearson's, carried over to unequal weights.

A sum of weights is treated as a scaled Poisson count with the same mean and variance (Fay and
Feuer, 1997). A share is then a ratio of gamma variables, that is, a rescaled beta one. With equal
weights the bounds are exactly Clopper and Pearson's (1934).
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.types import Floats, V, Values
from seuil.core.weighting import UnseenWeights


class WeightedCount(NamedTuple):
    """A sum of weights, the sum of their squares, and the weight to allow for in one more row.

    `Weighting.unseen` says what that last weight is.
    """

    weights: Values
    squared_weights: Values
    unit: Values = 1.0

    def plus(self, other: WeightedCount) -> WeightedCount:
        """The rows of both."""
        unit = np.maximum(self.unit, other.unit)
        return WeightedCount(
            self.weights + other.weights, self.squared_weights + other.squared_weights, unit
        )

    def times(self, factor: float) -> WeightedCount:
        """The same rows, each weighing `factor` times as much."""
        return WeightedCount(
            self.weights * factor, self.squared_weights * factor**2, self.unit * factor
        )

    def clustered(self, effect: Values) -> WeightedCount:
        """The same weight, with `effect` times the variance. An unseen row never shrinks."""
        unit = self.unit * np.maximum(effect, 1)
        return WeightedCount(self.weights, self.squared_weights * effect, unit)

    def gamma(self, extra_rows: int = 0) -> tuple[Floats, Floats]:
        """Shape and scale of the count's gamma distribution, with `extra_rows` added."""
        weights = np.add(self.weights, extra_rows * self.unit, dtype=np.float64)
        squared_weights = self.squared_weights + extra_rows * self.unit**2
        with np.errstate(divide="ignore", invalid="ignore"):
            # Rounding in sums of very unequal weights must not make less than one row.
            scale = np.where(
                (weights > 0) & (squared_weights > 0),
                np.minimum(squared_weights / weights, weights),
                self.unit,
            )
        return weights / scale, scale


class Cells(NamedTuple):
    """The four counts of a confusion matrix."""

    tp: WeightedCount
    fp: WeightedCount
    fn: WeightedCount
    tn: WeightedCount

    @classmethod
    def of(
        cls, point: OperatingPoint[V], squared: OperatingPoint[V], unseen: UnseenWeights
    ) -> Cells:
        """From the sums of weights, the sums of their squares, and the weights of unseen rows."""
        return cls(*map(WeightedCount, (1.0 * cell for cell in point.cells), squared.cells, unseen))

    def point(self, threshold: float | None = None) -> OperatingPoint[Any]:
        """The confusion matrix of the sums of weights."""
        values: list[Any] = [threshold, *(cell.weights for cell in self)]
        return OperatingPoint(*values)

    def proportion(self, metric: str, beta: float = 1) -> tuple[WeightedCount, WeightedCount]:
        """The hits and the misses of one of `PROPORTIONS`."""
        tp, fp, fn, _ = self
        if metric in ("f1", "fbeta"):
            return tp.times(1 + beta**2), fn.times(beta**2).plus(fp)
        classes = PROPORTIONS[metric]
        hits, misses = ([getattr(self, cell) for cell in class_.split()] for class_ in classes)
        return _pooled(hits), _pooled(misses)


#: The metrics that are shares, with the cells that make their hits and their misses.
PROPORTIONS = {
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
    "fpr": ("fp", "tn"),
    "specificity": ("tn", "fp"),
    "npv": ("tn", "fn"),
    "accuracy": ("tp tn", "fp fn"),
    "flagged_share": ("tp fp", "fn tn"),
    "prevalence": ("tp fn", "fp tn"),
    "baseline_accuracy": ("fp tn", "tp fn"),
    "f1": ("tp", "fp fn"),
    "fbeta": ("tp", "fp fn"),
}


def _pooled(counts: list[WeightedCount]) -> WeightedCount:
    return counts[0] if len(counts) == 1 else counts[0].plus(counts[1])


def lower_bound(hits: WeightedCount, misses: WeightedCount, alpha: float) -> Floats:
    """A value that the true share falls below with probability `alpha` at most."""
    (a, hit_scale), (b, miss_scale) = hits.gamma(), misses.gamma(extra_rows=1)
    x: Floats = np.where(a > 0, special.betaincinv(np.where(a > 0, a, 1), b, alpha), 0)
    bound: Floats = hit_scale * x / (hit_scale * x + miss_scale * (1 - x))
    return bound


def proportion_interval(
    hits: WeightedCount, misses: WeightedCount, confidence_level: float = 0.95
) -> tuple[Floats, Floats]:
    """Two-sided bounds for `hits / (hits + misses)`, for numbers or arrays. NaN with no rows.

    >>> hits, misses = WeightedCount(7, 7), WeightedCount(3, 3)
    >>> [round(float(bound), 3) for bound in proportion_interval(hits, misses)]
    [0.348, 0.933]
    """
    alpha = (1 - confidence_level) / 2
    empty = np.where(hits.weights + misses.weights > 0, 0, np.nan)
    return lower_bound(hits, misses, alpha) + empty, 1 - lower_bound(misses, hits, alpha) + empty


def count_interval(count: WeightedCount, confidence_level: float = 0.95) -> tuple[float, float]:
    """Fay and Feuer's gamma bounds for a sum of weights: exact Poisson bounds, with equal ones.

    >>> [round(bound, 2) for bound in count_interval(WeightedCount(0, 0))]
    [0.0, 3.69]
    """
    alpha = (1 - confidence_level) / 2
    low, high = (
        float(np.nan_to_num(scale * special.gammaincinv(shape, level)))
        for (shape, scale), level in ((count.gamma(), alpha), (count.gamma(1), 1 - alpha))
    )
    return low, high


def p_value(hits: WeightedCount, misses: WeightedCount, floor: float) -> Floats:
    """The p-value of "the true share is below `floor`": the binomial tail, with equal weights.

    Values that are surely above one half or below a billionth are returned as 1 or 0.
    """
    (a, hit_scale), (b, miss_scale) = hits.gamma(), misses.gamma(extra_rows=1)
    x = floor * miss_scale / (floor * miss_scale + (1 - floor) * hit_scale)
    # A beta variable is sub-Gaussian with variance 1 / (4 (a + b + 1)) (Marchal and Arbel, 2017),
    # which settles most entries of a long curve without the costly function.
    distance = (a / (a + b) - x) * np.sqrt(4 * (a + b + 1))
    values = np.where(distance > 0, 0.0, 1.0)
    open_ = np.nonzero((distance > -1.2) & (distance < 6.5) & (a > 0))
    a, b, x = np.broadcast_arrays(a, b, x)
    values[open_] = special.betainc(a[open_], b[open_], x[open_])
    return values


#: Of many proportions, this many at each end are compared in pairs.
_EXTREMES = 50


def widest_gap(
    hits: WeightedCount, misses: WeightedCount, confidence_level: float
) -> tuple[Any, ...]:
    """Of independent proportions: where the highest and lowest are, their difference and ratio.

    Each of the two comes with its bounds, recovered from those of the proportions (Zou and Donner,
    2008). The bounds that would show a gap have Bonferroni's correction for every ordered pair.
    """
    p = np.asarray(ratio(hits.weights, hits.weights + misses.weights))
    defined = np.flatnonzero(~np.isnan(p))
    if len(defined) < 2:
        return None, None, *[math.nan] * 6
    alpha = (1 - confidence_level) / 2

    def pairs(level: float, upward: bool) -> tuple[float, float]:
        """Over pairs, the farthest bounds on the difference and on the inverse ratio."""
        low, high = proportion_interval(hits, misses, 1 - 2 * level)
        upper, lower = (high, low) if upward else (low, high)
        tops = defined[np.argsort(-upper[defined])[:_EXTREMES], np.newaxis]
        bottoms = defined[np.argsort(lower[defined])[:_EXTREMES]]
        a, a_end, b, b_end = p[tops], upper[tops], p[bottoms], lower[bottoms]
        margins = np.hypot(a_end - a, b_end - b)
        differences = (a - b + (margins if upward else -margins))[tops != bottoms]
        return differences.max(), _ratio_bound(b, b_end, a, a_end, not upward)[
            tops != bottoms
        ].min()

    least, ratio_high = pairs(2 * alpha / (len(defined) * (len(defined) - 1)), upward=False)
    most, ratio_low = pairs(alpha, upward=True)
    highest, lowest = int(np.nanargmax(p)), int(np.nanargmin(p))
    figures = p[highest] - p[lowest], max(least, 0), min(most, 1)
    quotients = ratio(p[lowest], p[highest]), ratio_low, min(ratio_high, 1)
    return highest, lowest, *map(float, (*figures, *quotients))


def _ratio_bound(a: Floats, a_end: Floats, b: Floats, b_end: Floats, upper: bool) -> Floats:
    """The r at which `a - r * b` has a bound of 0, given each term's bound on that side."""
    if upper:
        return ratio(1.0, _ratio_bound(b, b_end, a, a_end, upper=False))
    own, other = a_end * (2 * a - a_end), b_end * (2 * b - b_end)
    root = np.sqrt(np.maximum((a * b) ** 2 - own * other, 0))
    return np.nan_to_num(ratio(own, a * b + root), posinf=np.inf)
