"""A monitor's rows, or those of one segment, counted step by step and then period by period."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.thresholds import flag
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.inference.proportions import Cells, WeightedCount
from seuil.monitoring.expectations import Expectations
from seuil.monitoring.label_coverage import MIN_AUDITED, label_coverage
from seuil.monitoring.periods import Pair, PeriodCounts, metrics_of
from seuil.monitoring.step_counts import Measures, StepCounts, effect_on
from seuil.monitoring.watched_rows import WatchedRows


class StepTable:
    """The counts of the entries at `index`, or of all of them."""

    def __init__(
        self,
        rows: WatchedRows,
        flagged: Bools,
        expectations: Expectations,
        index: Ints | None = None,
    ) -> None:
        self.rows, self.expectations, self.index = rows, expectations, index
        self.calendar = calendar = rows.calendar
        own = slice(None) if index is None else index
        sizes, self._sampling_effect = rows.population
        counts = None if sizes is None else sizes[own]

        def count_sides(marked: Bools) -> Floats:
            places = calendar.steps[own] * 2 + ~marked[own]
            sums = np.bincount(places, counts, 2 * calendar.n_steps)
            return sums.reshape(-1, 2).T.astype(np.float64)

        #: The numbers of flagged rows, then of unflagged rows, whether labelled or not.
        self.sides = self._sides_before_cap = count_sides(flagged)
        if rows.within_cap is not None:
            self._sides_before_cap = count_sides(flag(rows.scores, expectations.threshold))

        known = own
        if not rows.labelled.all():
            known = np.flatnonzero(rows.labelled) if index is None else index[rows.labelled[index]]
        cells = calendar.steps[known], calendar.n_steps, flagged[known], rows.positive[known]
        measures = rows.measures.take(known)
        self.labelled = StepCounts.of(*cells, measures)
        population = None
        if rows.inverse_rates is not None:
            rates = rows.inverse_rates[known]
            sums = rates if measures.rows is None else rates * measures.rows
            audit = StepCounts.of(*cells, Measures(None, sums, sums * rates, rates))
            population = np.array([_by_side(audit.weights), _by_side(audit.squared_weights)])
        self.coverage = label_coverage(
            self.sides, self.labelled.rows, population, expectations.precision
        )
        self._counts, self._population = self.labelled, population
        if population is None:
            # Where a few labels are missing, the labelled rows of a side stand for all of its rows.
            factors = np.nan_to_num(
                ratio(self.sides, _by_side(self.labelled.rows)), nan=1, posinf=1
            )
            factors = np.where(self.coverage.complete, factors, 1)
            self._counts = self.labelled.scaled(factors.repeat(2, axis=0))

    @cached_property
    def of_flagged(self) -> StepCounts:
        """The steps whose labels can estimate precision."""
        return self._counts.only(self.coverage.of_flagged)

    @cached_property
    def of_all(self) -> StepCounts:
        """The steps whose labels can estimate every metric."""
        return self._counts.only(self.coverage.of_all)

    def counts_for(self, metric: str) -> StepCounts:
        """The steps whose labels can estimate a metric."""
        return self.of_flagged if metric == "precision" else self.of_all

    def effect(self, metric: str) -> float:
        """The design effect that the choice measured for a metric, if its rows were grouped."""
        effect = effect_on(metric, self.expectations.design_effects)
        return effect * self._sampling_effect if metric == "flagged_share" else effect

    def proportion(self, metric: str) -> Pair:
        """Each step's hits and misses. "flagged_share" needs no label, and ignores a cap."""
        if metric == "flagged_share":
            return self._shares(self._sides_before_cap)
        return self.counts_for(metric).cells(self.effect(metric)).proportion(metric)

    def _shares(self, sides: Floats) -> Pair:
        effect = self.effect("flagged_share")
        hits, misses = (WeightedCount(rows, rows).clustered(effect) for rows in sides)
        return hits, misses

    def by_period(self, values: Array) -> Floats:
        """Sums over the steps of each period. The steps are the last axis."""
        return np.add.reduceat(values, self.calendar.bounds[:-1], axis=-1)

    def period_counts(self) -> list[PeriodCounts]:
        """Each period's counts, for the metrics that its labels can estimate."""
        threshold = self.expectations.threshold
        unseen = self.rows.weighting.unseen(threshold)
        sides, labelled = self.by_period(self.sides), self.by_period(self.labelled.rows)
        of_flagged, of_all = (
            self.by_period(np.array([counts.weights, counts.squared_weights, counts.rows]))
            for counts in (self.of_flagged, self.of_all)
        )
        incomplete = self.by_period(1.0 * (self.coverage.of_all & ~self.coverage.complete))
        audited = of_all[2, 2:].sum(axis=0)
        if self._population is not None:
            # The expected number decides, or only the periods that drew many rows would be shown.
            drawn = self.by_period(self._population[0, 1] * self.coverage.of_all)
            audited = audited * np.nan_to_num(ratio(sides[1], drawn), posinf=0)
        periods = []
        for number, label in enumerate(self.calendar.labels):
            known = {"precision": of_flagged[..., number]} if of_flagged[2, :, number].any() else {}
            point, (weights, _, rows) = None, of_all[..., number]
            if rows.any() and (audited[number] >= MIN_AUDITED or not incomplete[number]):
                known = (
                    dict.fromkeys(metrics_of(self.expectations.goal), of_all[..., number]) | known
                )
                whole = self.rows.measures.largest is None and (weights == rows).all()
                point = OperatingPoint(threshold, *weights.astype(int if whole else float).tolist())
            counts = {"flagged_share": self._shares(sides[:, number])}
            for metric, sums in known.items():
                cells = map(WeightedCount, sums[0], sums[1], unseen)
                effect = self.effect(metric) if metric != "prevalence" else 1
                counts[metric] = Cells(*(c.clustered(effect) for c in cells)).proportion(metric)
            periods.append(
                PeriodCounts(
                    label=label,
                    rows=round(sides[:, number].sum()),
                    positives=int(labelled[::2, number].sum()),
                    threshold=threshold,
                    flagged=round(sides[0, number]),
                    point=point,
                    counts=counts,
                )
            )
        return periods


def _by_side(cells: Floats) -> Floats:
    return np.asarray(cells.reshape(2, 2, -1).sum(axis=1))
