"""Bounds for a share of hits: Clopper and Pearson's, carried over to unequal weights.

A sum of weights is treated as a scaled Poisson count with the same mean and variance (Fay and
Feuer, 1997). A share is then a ratio of gamma variables, that is, a rescaled beta one. With equal
weights the bounds are exactly Clopper and Pearson's (1934).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.types import Values


class Count(NamedTuple):
    """A sum of weights, the sum of their squares, and the weight of a typical row."""

    mass: Values
    squares: Values
    unit: Values = 1.0

    def plus(self, other: Count) -> Count:
        """The rows of both."""
        unit = np.maximum(self.unit, other.unit)
        return Count(self.mass + other.mass, self.squares + other.squares, unit)

    def times(self, factor: float) -> Count:
        """The same rows, each weighing `factor` times as much."""
        return Count(self.mass * factor, self.squares * factor**2, self.unit * factor)

    def clustered(self, effect: Values) -> Count:
        """The same weight, in rows that tell `effect` times less."""
        return Count(self.mass, self.squares * effect, self.unit * effect)

    def gamma(self, extra_rows: int = 0) -> tuple[Values, Values]:
        """Shape and scale of the gamma law that stands for the count, with `extra_rows` added."""
        mass = self.mass + extra_rows * self.unit
        squares = self.squares + extra_rows * self.unit**2
        with np.errstate(divide="ignore", invalid="ignore"):
            # Rounding in sums of very unequal weights must not make less than one row.
            scale = np.where(
                (mass > 0) & (squares > 0), np.minimum(squares / mass, mass), self.unit
            )
        return mass / scale, scale


class Cells(NamedTuple):
    """The four counts of a confusion matrix."""

    tp: Count
    fp: Count
    fn: Count
    tn: Count

    @classmethod
    def of(cls, point: OperatingPoint, squares: OperatingPoint) -> Cells:
        """From the sums of weights and of squared weights."""
        positive = typical_weight(point.positives, squares.positives)
        negative = typical_weight(point.negatives, squares.negatives)
        # An absent class has no weight of its own.
        positive, negative = (
            np.where(np.isnan(own), other, own)
            for own, other in ((positive, negative), (negative, positive))
        )
        units = (positive, negative, positive, negative)
        masses = (1.0 * mass for mass in point.cells)
        return cls(*map(Count, masses, squares.cells, units))

    def share(self, metric: str, beta: float = 1) -> tuple[Count, Count]:
        """The hits and the misses of one of `SHARES`."""
        tp, fp, fn, _ = self
        if metric in ("f1", "fbeta"):
            return tp.times(1 + beta**2), fn.times(beta**2).plus(fp)
        sides = SHARES[metric]
        hits, misses = ([getattr(self, cell) for cell in side.split()] for side in sides)
        return _pooled(hits), _pooled(misses)


#: The metrics that are shares, with the cells that make their hits and their misses.
SHARES = {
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


def _pooled(counts: list[Count]) -> Count:
    return counts[0] if len(counts) == 1 else counts[0].plus(counts[1])


def typical_weight(mass: Values, squares: Values) -> Values:
    """The weight of a row picked in proportion to its weight."""
    return ratio(squares, mass)


def lower_bound(hits: Count, misses: Count, risk: float) -> Values:
    """A value that the true share falls below with probability `risk` at most."""
    (a, hit_scale), (b, miss_scale) = hits.gamma(), misses.gamma(extra_rows=1)
    x = np.where(a > 0, special.betaincinv(np.where(a > 0, a, 1), b, risk), 0)
    return hit_scale * x / (hit_scale * x + miss_scale * (1 - x))


def share_interval(
    hits: Count, misses: Count, confidence_level: float = 0.95
) -> tuple[Values, Values]:
    """Two-sided bounds for `hits / (hits + misses)`, for numbers or arrays. NaN with no rows.

    >>> [round(float(bound), 3) for bound in share_interval(Count(7, 7), Count(3, 3))]
    [0.348, 0.933]
    """
    risk = (1 - confidence_level) / 2
    empty = np.where(hits.mass + misses.mass > 0, 0, np.nan)
    return lower_bound(hits, misses, risk) + empty, 1 - lower_bound(misses, hits, risk) + empty


def p_value(hits: Count, misses: Count, floor: float) -> Values:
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
