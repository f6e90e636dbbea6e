"""Whether something happens more often in one part of the rows than in the rest.

Evidence is minus the logarithm of a p-value. A search charges each candidate a cost, such that
`exp(-cost)` adds up to `RISK` over all of them; reporting only those whose evidence passes their
cost then holds the chance of any false discovery to `RISK` (the weighted Bonferroni rule).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.result import Result, record
from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Floats, Ints, Values
from seuil.inference.design_effect import cluster_variance, t_inflation
from seuil.inference.proportions import WeightedCount, proportion_interval
from seuil.inference.resampling import MAX_UNITS

RISK = 0.05
#: No result names fewer rows than this.
MIN_ROWS = 5
#: A difference matters in practice from this ratio of odds.
MIN_ODDS = 1.5


@record
class Rate(Result):
    """A share with its 95% interval, and the rows that it is a share of. NaN with no rows."""

    estimate: float
    low: float
    high: float
    rows: int


@dataclass(frozen=True, eq=False)
class Trials:
    """Rows in each of which something happened or not. `None` stands for ones, or for no groups."""

    hit: Bools
    weights: Floats | None
    squared_weights: Floats | None
    counts: Floats | None
    groups: Ints | None

    @classmethod
    def of(cls, rows: Rows, hit: Bools) -> Trials:
        """Checked rows, with what happened in each. The largest weight becomes 1."""
        groups = None if rows.groups is None else rows.groups.astype(np.intp, copy=False)
        if rows.sample_weight is None:
            return cls(hit, rows.counts, rows.counts, rows.counts, groups)
        own = rows.sample_weight / rows.sample_weight.max()
        weights = own if rows.counts is None else own * rows.counts
        return cls(hit, weights, weights * own, rows.counts, groups)

    @classmethod
    def of_classes(cls, ranking: Ranking) -> Trials:
        """A ranking's entries, positives first, where being positive is what happens."""

        def joined(columns: list[Any]) -> Any:
            return None if columns[0] is None else np.concatenate(columns)

        classes = ranking.classes
        amounts = [
            joined([class_.measure(what) for class_ in classes]) for what in get_args(Measure)
        ]
        hit = np.repeat([True, False], [len(class_) for class_ in classes])
        return cls(hit, amounts[0], amounts[1], amounts[2], joined([s.groups for s in classes]))

    def __len__(self) -> int:
        return len(self.hit)

    def take(self, index: Array) -> Trials:
        """The rows at `index`."""

        def taken(column: Any) -> Any:
            return None if column is None else column[index]

        weights = taken(self.weights)
        squared_weights = (
            weights if self.squared_weights is self.weights else taken(self.squared_weights)
        )
        return Trials(
            self.hit[index], weights, squared_weights, taken(self.counts), taken(self.groups)
        )

    def cells(self, parts: Array, size: int) -> tuple[Floats, Floats, Floats]:
        """Weights, squared weights and rows: a line for each part, with its misses then hits."""
        index = parts.astype(np.intp)
        index += index
        index += self.hit

        def sums(amounts: Floats | None) -> Floats:
            return np.bincount(index, amounts, 2 * size).reshape(size, 2).astype(np.float64)

        weights = sums(self.weights)
        if self.squared_weights is self.weights:
            return weights, weights, weights
        return weights, sums(self.squared_weights), sums(self.counts)

    def rates(self, parts: Array, size: int, level: float = 0.95) -> list[Rate]:
        """The share of hits in each of the `size` parts that the rows are numbered into."""
        weights, squared_weights, rows = self.cells(parts, size)
        shares = ratio(weights[:, 1], weights.sum(axis=1))
        unit = np.where(
            weights.any(axis=1), ratio(squared_weights.sum(axis=1), weights.sum(axis=1)), 1
        )
        effect = (
            1.0 if self.groups is None else self._effects(parts, shares, squared_weights, level)
        )
        misses, hits = (
            WeightedCount(weights[:, c], squared_weights[:, c], unit).clustered(effect)
            for c in (0, 1)
        )
        columns = (
            shares,
            *proportion_interval(hits, misses, level),
            rows.sum(axis=1).astype(np.int64),
        )
        return list(map(Rate, *(column.tolist() for column in columns)))

    def overall(self, level: float = 0.95) -> Rate:
        """The share of hits in all the rows."""
        return self.rates(np.zeros(len(self), dtype=bool), 1, level)[0]

    def _effects(
        self, parts: Array, shares: Floats, squared_weights: Floats, level: float
    ) -> Floats:
        """Each part's variance over what independent rows would give; at least 1."""
        assert self.groups is not None
        units = min(int(self.groups.max(initial=0)) + 1, MAX_UNITS)
        index = parts.astype(np.intp) * units + self.groups % units
        totals, hits = (
            np.bincount(index, amounts, len(shares) * units).reshape(-1, units)
            for amounts in (self.weights, self._weighted(self.hit))
        )
        shares = np.nan_to_num(shares)
        variance, df = cluster_variance(hits - shares[:, np.newaxis] * totals)
        independent = squared_weights[:, 0] * shares**2 + squared_weights[:, 1] * (1 - shares) ** 2
        measured = np.fmax(ratio(variance, independent), 1) * t_inflation(df, (1 - level) / 2)
        # Rows that all agree, or one group alone, cannot show how alike a group's rows are.
        worst = ratio((totals**2).sum(axis=1), squared_weights.sum(axis=1))
        blind = (independent == 0) | (np.count_nonzero(totals, axis=1) < 2)
        return np.asarray(np.fmax(np.where(blind, worst, measured), 1))

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def evidence(self, inside: Bools, cost: float) -> float:
        """The evidence that hits are more frequent `inside`: Fisher's test on effective rows."""
        weights, squared_weights, _ = self.cells(inside, 2)
        totals = weights.sum(axis=1)
        if not totals.all() or weights[1, 1] / totals[1] <= weights[0, 1] / totals[0]:
            return 0.0
        units = squared_weights.sum(axis=1) / totals
        # A few heavy rows must not make the case alone, by erring inside or by not erring outside.
        units = np.maximum(
            units, [squared_weights[0, 0] / weights[0, 0], squared_weights[1, 1] / weights[1, 1]]
        )
        table = weights / units[:, np.newaxis]
        if self.groups is None:
            return fisher(table)
        # At best, each group inside is one row that hit.
        ceiling = np.count_nonzero(np.bincount(self.groups[inside])) * math.log(
            totals.sum() / weights[:, 1].sum()
        )
        return min(fisher(table / self._contrast_effect(inside, weights, cost)), ceiling)

    def _contrast_effect(self, inside: Bools, weights: Floats, cost: float) -> float:
        """The larger of two design effects: the one measured, and the one that groups predict."""
        groups = self.groups
        assert groups is not None

        def spreads(terms: Floats) -> tuple[Array, float]:
            """Each group's sum, and the variance of the whole if rows were independent."""
            alone = terms**2 if self.squared_weights is None else terms**2 * self.squared_weights
            return np.bincount(groups, self._weighted(terms)), float(alone.sum())

        totals, class_ = weights.sum(axis=1), inside.astype(np.intp)
        lever = (np.array([-1, 1]) / totals)[class_]
        by_group, independent = spreads(lever * (self.hit - (weights[:, 1] / totals)[class_]))
        variance, df = cluster_variance(by_group)
        measured = max(variance / independent, 1) if independent else 1
        # A few groups that all hit show no variance, but the others tell how alike rows are.
        gaps, sizes, levers = (
            float(sums @ sums) / alone - 1
            for sums, alone in map(
                spreads, (self.hit - weights[:, 1].sum() / totals.sum(), np.ones(len(self)), lever)
            )
        )
        likeness = min(max(gaps / sizes, 0), 1) if sizes > 1e-9 else 0
        return float(max(measured * t_inflation(df, math.exp(-cost)), 1 + likeness * levers))


def fisher(table: Floats) -> float:
    """The evidence of Fisher's one-sided test, from below. Counts need not be whole.

    The terms of the tail fall faster and faster, so a geometric series bounds it.

    >>> round(math.exp(-fisher(np.array([[4.0, 0], [0, 4]]))), 4)  # the lady tasting tea: 1/70
    0.0143
    """
    (d, c), (b, a) = table.tolist()
    fall = b * c / ((a + 1) * (d + 1))
    if fall >= 1:
        return 0.0
    above, below = (a + b, c + d, a + c, b + d), (a, b, c, d, a + b + c + d)
    first = sum(math.lgamma(n + 1) for n in above) - sum(math.lgamma(n + 1) for n in below)
    return max(math.log1p(-fall) - first, 0.0)


def surprise(part: Floats, whole: Floats) -> Floats:
    """A quick stand-in for the evidence of many parts: the log-likelihood ratio, or 0 if no worse.

    The first axis holds the weight of the hits, the total weight and the total squared weight.
    """
    rest = whole.reshape(3, *[1] * (part.ndim - 1)) - part
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = [(hits / weights).clip(0, 1) for hits, weights, _ in (part, rest)]
        sizes = [weights**2 / squared_weights for _, weights, squared_weights in (part, rest)]
        common = (shares[0] * sizes[0] + shares[1] * sizes[1]) / (sizes[0] + sizes[1])
        gain = sum(n * _divergence(p, common) for p, n in zip(shares, sizes, strict=True))
    return np.where((shares[0] > shares[1]) & np.isfinite(gain), gain, 0.0)


def _divergence(p: Floats, q: Floats) -> Floats:
    return np.asarray(p * np.log(p / q + 1e-300) + (1 - p) * np.log((1 - p) / (1 - q) + 1e-300))


def odds_differ(higher: Values, lower: Values, odds: float = MIN_ODDS) -> Values:
    """Whether one share is far enough above another to matter."""
    return (higher > lower) & (higher * (1 - lower) >= odds * lower * (1 - higher))
