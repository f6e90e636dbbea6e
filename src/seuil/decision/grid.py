"""The thresholds that a goal chooses among, with the counts at each, and resamples of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.types import Array, Floats, Ints, Values
from seuil.core.weighting import UnseenWeights, Weighting
from seuil.inference.resampling import Units

if TYPE_CHECKING:
    from seuil.inference.proportions import WeightedCount

#: What is summed over the rows.
Summand = Literal["weights", "squared_weights", "rows", "population", "costs", "squared_costs"]
#: The design effect of a metric at a significance level, for each threshold.
DesignEffect = Callable[[str, float], Values]

_EFFECT_PROBES = 24
_EVENLY_SPACED = 96


class ThresholdGrid:
    """Ascending `thresholds`, then one that flags nothing. Resamples stack on leading axes.

    Counts are computed when a goal first asks for them.
    """

    def __init__(
        self,
        thresholds: Array,
        counts: Callable[[Summand], CumulativeCounts],
        design_effect: DesignEffect = lambda metric, alpha: 1.0,
        weighting: Callable[[], Weighting] = Weighting,
    ) -> None:
        self.thresholds = thresholds
        self.cumulative_counts = cache(counts)
        self.design_effect = cache(design_effect)
        self.weighting = cache(weighting)

    @property
    def unseen(self) -> UnseenWeights:
        """At each threshold, the weights of the rows that the sample may have missed."""
        return self.weighting().unseen(self.thresholds)

    @classmethod
    def of(cls, ranking: Ranking, thresholds: Array, costs: Ranking | None = None) -> ThresholdGrid:
        """The grid of a ranking. `costs` holds the same rows, weighted by their costs."""

        def counts(summand: Summand) -> CumulativeCounts:
            source, measure = _source(summand, ranking, costs)
            return source.cumulative_counts(measure, thresholds)

        def effect(metric: str, alpha: float) -> Values:
            if not ranking.has_design_effect:
                return 1.0
            return _design_effects(ranking, thresholds, metric, alpha)

        return cls(thresholds, counts, effect, lambda: ranking.weighting)

    def points(self, summand: Summand = "weights") -> OperatingPoint[Array]:
        """The confusion matrix at each threshold, and when nothing is flagged."""
        counts = self.cumulative_counts(summand)
        nothing = np.zeros((*counts.tp.shape[:-1], 1), dtype=counts.tp.dtype)
        tp, fp = (np.concatenate([cell, nothing], axis=-1) for cell in (counts.tp, counts.fp))
        return counts._replace(tp=tp, fp=fp).points(np.append(self.thresholds, [np.inf]))

    def proportion(self, metric: str, alpha: float) -> tuple[WeightedCount, WeightedCount]:
        """A proportion's successes and failures at each threshold, with groups allowed for."""
        from seuil.inference.proportions import Cells  # SciPy loads slowly

        sums, squared = (self.cumulative_counts(s).points() for s in ("weights", "squared_weights"))
        hits, misses = Cells.of(sums, squared, self.unseen).proportion(metric)
        effect = self.design_effect(metric, alpha)
        return hits.clustered(effect), misses.clustered(effect)

    def p_values(self, metric: str, bound: float, alpha: float) -> Floats:
        """At each threshold, the p-value of "the population's proportion is under the bound"."""
        from seuil.inference.proportions import p_value

        return p_value(*self.proportion(metric, alpha), bound)

    def scaled(self, weight: float = 1, rows: float = 1) -> ThresholdGrid:
        """The grid of rows that each weigh `weight` times more, and are `rows` times as many."""

        def counts(summand: Summand) -> CumulativeCounts:
            factor = rows * weight ** (2 if summand.startswith("squared") else 1)
            return CumulativeCounts._make(factor * cell for cell in self.cumulative_counts(summand))

        def weighting() -> Weighting:
            return replace(self.weighting(), base=self.weighting().base.times(weight))

        return ThresholdGrid(self.thresholds, counts, self.design_effect, weighting)

    def with_more_unflagged_labels(self, factor: float) -> ThresholdGrid:
        """The grid of a stratified sample that labels `factor` times as many unflagged rows."""
        weighting = self.weighting()
        lightest = weighting.scales.min()

        def counts(summand: Summand) -> CumulativeCounts:
            own = self.cumulative_counts(summand)
            if summand != "squared_weights":
                return own
            squared, sums = own.points(), self.cumulative_counts("weights").points()
            fn = np.maximum(squared.fn / factor, np.minimum(sums.fn * lightest, squared.fn))
            return own._replace(positives=own.tp + fn)

        scales = np.maximum(weighting.scales / factor, lightest)
        denser = replace(weighting, scales=scales)
        return ThresholdGrid(self.thresholds, counts, self.design_effect, lambda: denser)

    def around(self, index: int) -> tuple[ThresholdGrid, int]:
        """A few hundred thresholds, dense at the ends and near `index`; and its new index."""
        count = len(self.thresholds)
        if count <= 2 * _EVENLY_SPACED:
            return self, index
        strides = np.rint(np.geomspace(1, count, 12 * int(np.log10(count)))).astype(np.intp)
        even = np.linspace(0, count - 1, _EVENLY_SPACED).astype(np.intp)
        near = [even, np.array([index]), index - strides, index + strides]
        ends = [count - strides, strides[::3]]
        kept: Ints = np.unique(np.concatenate(near + ends).clip(0, count - 1))

        def effect(metric: str, alpha: float) -> Values:
            effects = self.design_effect(metric, alpha)
            return effects[kept] if isinstance(effects, np.ndarray) else effects

        def counts(summand: Summand) -> CumulativeCounts:
            return self.cumulative_counts(summand).only(kept)

        coarse = ThresholdGrid(self.thresholds[kept], counts, effect, self.weighting)
        return coarse, int(kept.searchsorted(index))


class Resampler:
    """Makes the grids of reweighted rows."""

    def __init__(
        self, grid: ThresholdGrid, ranking: Ranking, costs: Ranking | None, *, by_group: bool
    ) -> None:
        self._grid, counts = grid, grid.cumulative_counts
        sums = counts("weights"), counts("squared_weights")
        units = Units(ranking, grid.thresholds, *sums, by_group=by_group)
        self.sizes = units.sizes
        if costs is not None and not by_group:
            # A cell's cost varies more than its weight, and the choice follows the cost.
            by_cost = units.effective_rows(counts("costs"), counts("squared_costs"))
            self.sizes = np.minimum(self.sizes, by_cost)
        self._adder = cache(
            lambda summand: units.adder(*_source(summand, ranking, costs), counts(summand))
        )

    def grids(self, factors: Floats) -> ThresholdGrid:
        """One grid for each row of `factors`, which has a column for each of `sizes`."""
        return ThresholdGrid(
            self._grid.thresholds,
            lambda summand: self._adder(summand)(factors),
            self._grid.design_effect,
            self._grid.weighting,
        )


def _source(summand: Summand, ranking: Ranking, costs: Ranking | None) -> tuple[Ranking, Measure]:
    if summand in get_args(Measure):
        return ranking, summand  # type: ignore[return-value]
    assert costs is not None
    return costs, "weights" if summand == "costs" else "squared_weights"


def _design_effects(ranking: Ranking, thresholds: Array, metric: str, alpha: float) -> Floats:
    """With groups, they are measured at a few thresholds and interpolated between them."""
    from seuil.inference.design_effect import design_effect

    if not ranking.grouped:
        return design_effect(ranking, thresholds, attrgetter(metric), alpha)
    probes = np.unique(np.linspace(0, len(thresholds) - 1, _EFFECT_PROBES).astype(np.intp))
    effects = design_effect(ranking, thresholds[probes], attrgetter(metric), alpha, floor=True)
    return np.interp(np.arange(len(thresholds)), probes, effects)
