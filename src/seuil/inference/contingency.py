"""Whether an event is more frequent in one part of the rows than in the rest.

A search gives each candidate a critical value of -log p, such that `exp(-critical)` adds up to
`ALPHA` over all of them. That holds the family-wise error rate to `ALPHA` (weighted Bonferroni).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.result import INTERNAL, Result, record
from seuil.core.rows import Rows
from seuil.core.thresholds import flag
from seuil.core.types import Array, Bools, Floats, Ints, Values
from seuil.inference.design_effect import measured_effect
from seuil.inference.proportions import WeightedCount, proportion_interval
from seuil.inference.resampling import MAX_UNITS

ALPHA = 0.05
#: No result names fewer rows than this, or fewer groups.
MIN_ROWS = 5
#: A difference matters in practice from this ratio of odds.
MIN_ODDS = 1.5


@record
class Rate(Result):
    """A proportion with its 95% interval; NaN with no rows. With weights, a share of them."""

    estimate: float
    low: float
    high: float
    #: The rows that it is a share of, and those among them that it counts.
    rows: int
    hits: int
    # The rows that have a weight or, if they come in groups, the groups.
    n_units: int = field(metadata=INTERNAL)

    @property
    def is_printable(self) -> bool:
        """Whether there are enough rows for the rate to be meaningful and to identify nobody."""
        return self.n_units >= MIN_ROWS

    @property
    def is_weighted(self) -> bool:
        """Whether weights or sampling rates make `estimate` differ from `hits` out of `rows`."""
        return abs(self.estimate * self.rows - self.hits) > 1e-6 * self.rows


@dataclass(frozen=True, eq=False)
class Trials:
    """Rows in each of which something happened or not. `None` stands for ones, or for no groups."""

    hit: Bools
    weights: Floats | None
    squared_weights: Floats | None
    counts: Floats | None
    groups: Ints | None
    #: In a sample drawn by score, the weights of a miss and of a hit that the sample may lack.
    unseen: tuple[float, float] | None = None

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
    def of_cells(cls, rows: Rows, threshold: float, hit: str, miss: str) -> tuple[Trials, Ints]:
        """The rows in two cells of the confusion matrix, such as "fn" and "tp"; and their index."""
        flagged = flag(rows.scores, threshold)
        hits, misses = (
            (rows.positive == (cell in ("tp", "fn"))) & (flagged == (cell in ("tp", "fp")))
            for cell in (hit, miss)
        )
        index = np.flatnonzero(hits | misses)
        trials = cls.of(rows, hits).take(index)
        if rows.sample_weight is None or not rows.weighting.corrects_sampling:
            return trials, index
        unseen = rows.weighting.unseen(threshold).times(1 / rows.sample_weight.max())
        weights = float(getattr(unseen, miss)), float(getattr(unseen, hit))
        return replace(trials, unseen=weights), index

    @classmethod
    def of_classes(cls, ranking: Ranking) -> Trials:
        """A ranking's entries, positives first, where being positive is what happens."""

        def joined(columns: list[Any]) -> Any:
            return None if columns[0] is None else np.concatenate(columns)

        classes = ranking.classes
        measures: tuple[Measure, ...] = ("weights", "squared_weights", "rows")
        amounts = [joined([class_.measure(what) for class_ in classes]) for what in measures]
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
        counts = weights if self.counts is self.weights else taken(self.counts)
        groups = taken(self.groups)
        return Trials(self.hit[index], weights, squared_weights, counts, groups, self.unseen)

    def rescaled_by_outcome(self) -> Trials:
        """The trials to test: in a sample, a typical hit and a typical miss each weigh 1.

        An audit samples the hits and the misses at different rates. As in a case-control study,
        that changes no odds ratio, and the evidence lies in the number of rows that were seen.
        """
        if self.unseen is None or self.weights is None or self.squared_weights is None:
            return self
        weights, squared_weights, _ = self.cells(np.zeros(len(self), dtype=bool), 1)
        scale = np.nan_to_num(ratio(weights, squared_weights))[0][self.hit.astype(np.intp)]
        return replace(
            self, weights=self.weights * scale, squared_weights=self.squared_weights * scale**2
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
        """The proportion of hits in each of the `size` parts that the rows are numbered into."""
        weights, squared_weights, rows = self.cells(parts, size)
        estimates = ratio(weights[:, 1], weights.sum(axis=1))
        effect: Values = 1.0
        units = sizes = rows.sum(axis=1).astype(np.int64)
        if self.groups is not None:
            effect, units = self._effects(parts, estimates, squared_weights, level)
        elif self.weights is not None and not self.weights.all():
            counted = (self.weights > 0) * (1 if self.counts is None else self.counts)
            units = np.bincount(parts, counted, size).astype(np.int64)
        unseen = self.unseen or [self._largest_weights(parts, size)] * 2
        misses, hits = (
            WeightedCount(weights[:, c], squared_weights[:, c], unseen[c]).clustered(effect)
            for c in (0, 1)
        )
        bounds = proportion_interval(hits, misses, level)
        columns = estimates, *bounds, sizes, rows[:, 1].astype(np.int64), units
        return list(map(Rate, *(column.tolist() for column in columns)))

    def _largest_weights(self, parts: Array, size: int) -> Values:
        if self.weights is None or self.squared_weights is None or self.weights is self.counts:
            return 1.0
        largest = np.zeros(size)
        np.fmax.at(largest, parts.astype(np.intp), ratio(self.squared_weights, self.weights))
        return np.where(largest > 0, largest, 1)

    def overall(self, level: float = 0.95) -> Rate:
        """The share of hits in all the rows."""
        return self.rates(np.zeros(len(self), dtype=bool), 1, level)[0]

    def _effects(
        self, parts: Array, estimates: Floats, squared_weights: Floats, level: float
    ) -> tuple[Floats, Ints]:
        """Each part's design effect, and its number of groups."""
        assert self.groups is not None
        units = min(int(self.groups.max(initial=0)) + 1, MAX_UNITS)
        index = parts.astype(np.intp) * units + self.groups % units
        totals, hits = (
            np.bincount(index, amounts, len(estimates) * units).reshape(-1, units)
            for amounts in (self.weights, self._weighted(self.hit))
        )
        p, groups = np.nan_to_num(estimates), np.count_nonzero(totals, axis=1)
        independent = squared_weights[:, 0] * p**2 + squared_weights[:, 1] * (1 - p) ** 2
        measured = measured_effect(hits - p[:, np.newaxis] * totals, independent, (1 - level) / 2)
        # Rows that all agree, or one group alone, cannot show how alike a group's rows are.
        worst = ratio((totals**2).sum(axis=1), squared_weights.sum(axis=1))
        return np.fmax(np.where((independent == 0) | (groups < 2), worst, measured), 1), groups

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def group_terms(self, terms: Floats) -> tuple[Floats, float]:
        """Each group's weighted sum of `terms`, and the total's variance with no groups."""
        assert self.groups is not None
        alone = terms**2 if self.squared_weights is None else terms**2 * self.squared_weights
        return np.bincount(self.groups, self._weighted(terms)).astype(float), float(alone.sum())

    def neg_log_p(self, inside: Bools, critical: float) -> float:
        """-log p of Fisher's test, on effective rows, that hits are more frequent `inside`."""
        weights, squared_weights, _ = self.cells(inside, 2)
        totals = weights.sum(axis=1)
        if not totals.all() or weights[1, 1] / totals[1] <= weights[0, 1] / totals[0]:
            return 0.0
        units = squared_weights.sum(axis=1) / totals
        # A few heavy rows must not be enough for significance, whether inside or outside.
        units = np.maximum(
            units, [squared_weights[0, 0] / weights[0, 0], squared_weights[1, 1] / weights[1, 1]]
        )
        if self.unseen is not None:  # either part may lack the heavy rows that the other one has
            units = np.maximum(units, (squared_weights.sum(axis=0) / weights.sum(axis=0)).max())
        table = weights / units[:, np.newaxis]
        if self.groups is None:
            return fisher(table)
        # At best, each group inside is one row that hit.
        ceiling = np.count_nonzero(np.bincount(self.groups[inside])) * math.log(
            totals.sum() / weights[:, 1].sum()
        )
        return min(fisher(table / self._contrast_effect(inside, weights, critical)), ceiling)

    def _contrast_effect(self, inside: Bools, weights: Floats, critical: float) -> float:
        """The larger of the measured design effect and Moulton's (1986) factor."""
        totals, part = weights.sum(axis=1), inside.astype(np.intp)
        contrast = (np.array([-1, 1]) / totals)[part]
        residuals = self.hit - (weights[:, 1] / totals)[part]
        measured = measured_effect(*self.group_terms(contrast * residuals), math.exp(-critical))
        # A few groups that all hit show no variance, but the others give the intraclass
        # correlation.
        centred = self.hit - weights[:, 1].sum() / totals.sum()
        of_hits, of_sizes, of_contrast = (
            float(sums @ sums) / independent - 1
            for sums, independent in map(self.group_terms, (centred, np.ones(len(self)), contrast))
        )
        correlation = min(max(of_hits / of_sizes, 0), 1) if of_sizes > 1e-9 else 0
        return float(max(measured, 1 + correlation * of_contrast))


def fisher(table: Floats) -> float:
    """A lower bound on -log p in Fisher's one-sided test. Counts need not be whole.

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


def log_likelihood_ratio(part: Floats, whole: Floats) -> Floats:
    """The statistic of each part against the rest, or 0 if no worse: a fast proxy for -log p.

    The first axis holds the weight of the hits, the total weight and the total squared weight.
    """
    rest = whole.reshape(3, *[1] * (part.ndim - 1)) - part
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = [(hits / weights).clip(0, 1) for hits, weights, _ in (part, rest)]
        sizes = [weights**2 / squared_weights for _, weights, squared_weights in (part, rest)]
        common = (rates[0] * sizes[0] + rates[1] * sizes[1]) / (sizes[0] + sizes[1])
        gain = sum(n * _divergence(p, common) for p, n in zip(rates, sizes, strict=True))
    return np.where((rates[0] > rates[1]) & np.isfinite(gain), gain, 0.0)


def _divergence(p: Floats, q: Floats) -> Floats:
    return np.asarray(p * np.log(p / q + 1e-300) + (1 - p) * np.log((1 - p) / (1 - q) + 1e-300))


def odds_differ(higher: Values, lower: Values, odds: float = MIN_ODDS) -> Bools | bool:
    """Whether one share is far enough above another to matter."""
    return (higher > lower) & (higher * (1 - lower) >= odds * lower * (1 - higher))
