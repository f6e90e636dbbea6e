"""The evaluation of a table that stays in its engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from seuil.core.areas import AREAS
from seuil.core.errors import InputError
from seuil.core.options import check_name
from seuil.core.ranking import Ranking
from seuil.core.thresholds import check_thresholds
from seuil.core.types import Column, Seed, Values
from seuil.evaluation.scores import Evaluation
from seuil.tables.engines.bins import Bins
from seuil.tables.engines.bounds import area_bounds
from seuil.tables.engines.summary import Summary, SummaryRanking

if TYPE_CHECKING:
    from seuil.decision.choice import Choice
    from seuil.decision.goals import Goal
    from seuil.diagnosis.calibration import Calibration
    from seuil.diagnosis.distribution import Distribution
    from seuil.inference.intervals import Interval
    from seuil.inference.segments import Segments
    from seuil.inference.spread import Spread


class SummaryEvaluation(Evaluation):
    """Its ranking has an entry for each narrow range of scores, and the engine tells the rest."""

    ranking: SummaryRanking
    _summary: Summary
    #: What each negative weighs, once restated for another prevalence.
    _factor: float | None
    _bins: Bins

    def __init__(self, summary: Summary, factor: float | None = None) -> None:
        bins = summary.layout.bins.scaled(factor)
        super().__init__(SummaryRanking(summary, factor))
        vars(self).update(_summary=summary, _factor=factor, _bins=bins)

    def area_bounds(self, area: str) -> tuple[float, float]:
        check_name(area, AREAS, "area")
        return area_bounds(self._bins, area)

    @cached_property
    def brier(self) -> float:
        """The mean squared error of the scores, read as probabilities."""
        return self._mean_loss("brier")

    @cached_property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability given to the true class."""
        return self._mean_loss("log_loss")

    def _mean_loss(self, name: str) -> float:
        positives, negatives = self._summary.losses.get(name, (math.nan, math.nan))
        return float((positives + negatives * (self._factor or 1)) / self._bins.amounts[0].sum())

    def ranking_at(self, threshold: Values) -> Ranking:
        return self.ranking.exact_at(threshold)

    def with_prevalence(self, prevalence: float) -> Evaluation:
        negatives = self.ranking.with_prevalence(prevalence).negatives.total()
        factor = negatives / self.ranking.negatives.total() * (self._factor or 1)
        return SummaryEvaluation(self._summary, factor)

    def interval(self, metric: str, **options: Any) -> Interval:
        """As for any evaluation. An area's interval also allows for its `area_bounds`."""
        if metric != "brier":
            return _widened(super().interval(metric, **options), self._bins)
        found = Evaluation(self._bins.ranking(centred=True)).interval(metric, **options)
        shift = self.brier - found.estimate
        low, high = max(found.low + shift, 0), min(found.high + shift, 1)
        return replace(found, estimate=self.brier, low=low, high=high)

    def choose(self, goal: Goal | str | None = None, *, rng: Seed = None) -> Choice:
        from seuil.decision.goals import Top

        choice = super().choose(goal, rng=rng)
        if not isinstance(choice.goal, Top) or choice.threshold is None:
            return choice
        # A budget is spent to the last row, which lies in the next bin.
        bins = self._summary.exact_below(choice.threshold).scaled(self._factor)
        return Evaluation(bins.ranking()).choose(choice.goal, rng=rng)

    def calibration(self, *, rng: Seed = None) -> Calibration:
        found = Evaluation(self._bins.ranking(centred=True)).calibration(rng=rng)
        excess = self.brier - (found.uncertainty - found.discrimination)
        return replace(found, brier=self.brier, miscalibration=max(excess, 0.0))

    def distribution(self, threshold: float) -> Distribution:
        from seuil.diagnosis.distribution import Distribution, histogram_edges, one_threshold

        edges = histogram_edges(self.ranking).tolist()
        return Distribution.of(self.ranking_at([one_threshold(threshold), *edges]), threshold)

    def by(self, segments: Column, threshold: float, *, confidence_level: float = 0.95) -> Segments:
        """The figures of each segment at one threshold. `segments` is the name of a column."""
        from seuil.inference.segments import Segments
        from seuil.tables.engines.segments import split_summary

        if not isinstance(segments, str):
            raise InputError(
                "The rows stayed in their table, so no column can be laid beside them. Pass the "
                'name of one of its columns, as in by("region", threshold).'
            )
        if check_thresholds(threshold).ndim:
            raise InputError("Segments share one threshold. Pass a single number.")
        split = split_summary(self._summary, segments, threshold)
        parts = {name: bins.scaled(self._factor) for name, bins in split}
        rankings = ((name, bins.ranking()) for name, bins in parts.items())
        found = Segments.of(rankings, threshold, confidence_level)
        widened = (
            replace(s, intervals={m: _widened(i, parts[s.name]) for m, i in s.intervals.items()})
            for s in found.segments
        )
        return replace(found, segments=tuple(widened))

    @classmethod
    def area_spreads(cls, models: Sequence[Any], area: str) -> Callable[[int, int], Spread]:
        from seuil.tables.engines.paired import SummarySpreads

        return SummarySpreads([model._summary for model in models], area).of


def _widened(found: Interval, bins: Bins) -> Interval:
    """The interval, with room for what the bins hide of an area."""
    if found.metric not in AREAS or math.isnan(found.estimate):
        return found
    least, most = area_bounds(bins, found.metric)
    low, high = found.low + least - found.estimate, found.high + most - found.estimate
    return replace(found, low=max(low, 0), high=min(high, 1))
