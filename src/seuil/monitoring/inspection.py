"""Run every check on a monitor's rows, or on one segment, and gather what they find."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from seuil.core.result import record
from seuil.core.types import Bools, Floats
from seuil.decision.base import Floor
from seuil.monitoring.alarms import (
    WARNING_LEVEL,
    Alarm,
    alarms_of,
    make_alarm,
    quiet_steps_before,
    suggest_threshold,
    warning_of,
)
from seuil.monitoring.checks import PSI_ALPHA, floor_bound, make_checks, run_checks, settled
from seuil.monitoring.feature_counts import FeatureCounts
from seuil.monitoring.feature_drift import feature_drift
from seuil.monitoring.periods import Period, judge, overlap
from seuil.monitoring.psi import LARGE_PSI, decile_starts, psi, psi_episodes
from seuil.monitoring.score_shift import place_scores
from seuil.monitoring.step_table import StepTable

_FROM_SCORES = ("psi", "implied_precision", "implied_recall")


@record
class WatchedPeriod(Period):
    """One period of monitoring: a `Period`, with the statistics that need no labels.

    Attributes
    ----------
    labelled : int
        The number of rows that have a label.
    labelled_flagged : int
        The number of those that are flagged, which give the precision.
    psi : float
        The population stability index, over the deciles of the scores that set the threshold.
    implied_precision, implied_recall : float
        What the scores imply, in rows, if a score still means the same chance of a positive.
        The recall is NaN if the threshold was set on a sample that could not estimate it.

    See Also
    --------
    Watch : The result of monitoring.
    Period : The metrics of one period.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 900 + [1] * 100, range(1000)).choose()
    >>> (period,) = seuil.monitor(choice, range(1000), [2025] * 1000).periods
    >>> period.flagged_share, period.implied_precision, period.psi
    (0.1, 1.0, 0.0)
    """

    labelled: int
    labelled_flagged: int
    psi: float
    implied_precision: float
    implied_recall: float

    @property
    def flagged_share(self) -> float:
        """The share of the rows that are flagged, whatever their weights."""
        return self.intervals["flagged_share"].estimate

    def main_fields(self) -> dict[str, Any]:
        own = ("labelled", "labelled_flagged", "flagged_share", *_FROM_SCORES)
        return super().main_fields() | {name: getattr(self, name) for name in own}


class Inspection:
    """The alarms, warnings and periods of a table, which has a `budget` of the false alarms."""

    def __init__(self, table: StepTable, budget: float, segment: str | None = None) -> None:
        self.table, self._segment = table, segment
        self.alarms: list[Alarm] = []
        self.warnings: list[Alarm] = []
        #: Whether every figure that is tested has enough steps to measure its ordinary variation.
        self.knows_variation = True
        #: The floors that all the steps together clearly miss.
        self.missed_floors: set[Floor] = set()
        self._breaches: dict[Floor, list[slice]] = {}
        level = WARNING_LEVEL * (1 if segment is None else budget)
        for checks in make_checks(table, budget):
            results = run_checks(checks, table.calendar)
            for check, episodes in results:
                self.alarms += alarms_of(check, episodes, table, segment)
                self.warnings += filter(None, [warning_of(check, episodes, table, segment, level)])
                if check.floor is not None:
                    self._breaches[check.floor] = [found.steps for found in episodes]
                    if check.test.p_value(floor_bound(check.floor), 0) <= level:
                        self.missed_floors.add(check.floor)
                if check.floor is not None or check.code == "score-shift":
                    self.knows_variation &= check.test.knows_variation or not check.test.n_steps
        for alarm in self._psi_alarms(budget * PSI_ALPHA):
            self._add_unless_reported(alarm)
        self.alarms = [self._explained(alarm) for alarm in self.alarms]
        self.warnings = [self._explained(warning) for warning in self.warnings]

    @cached_property
    def features(self) -> list[FeatureCounts]:
        """The features of these rows, counted by step."""
        return self.table.rows.count_features(self.table.index)

    @cached_property
    def _histograms(self) -> Floats | None:
        """Each step's scores in the bins of the reference, if there is one for these rows."""
        reference = self.table.expectations.reference
        if reference is None or not reference.detailed or self._segment is not None:
            return None
        return self._count_scores(slice(None))

    def _count_scores(self, among: Bools | slice) -> Floats:
        rows, edges = self.table.rows, self.table.expectations.edges
        size, (sizes, _) = len(edges) + 1, rows.population
        index = place_scores(rows.scores[among], edges)
        index += rows.calendar.steps[among] * size
        counts = np.bincount(
            index, None if sizes is None else sizes[among], size * rows.calendar.n_steps
        )
        return counts.reshape(-1, size).astype(np.float64)

    def _in_deciles(self, histograms: Floats) -> tuple[Floats, Floats]:
        """The reference's histogram and these, over the deciles of the reference."""
        reference = self.table.expectations.reference
        assert reference is not None
        starts = decile_starts(reference.rows)
        return np.add.reduceat(reference.rows, starts), np.add.reduceat(histograms, starts, axis=1)

    def _psi_alarms(self, alpha: float) -> Iterator[Alarm]:
        if self._histograms is None:
            return
        calendar, (old, new) = self.table.calendar, self._in_deciles(self._histograms)
        effect = self.table.effect("flagged_share")
        episodes = settled(list(psi_episodes(old, new, calendar, effect, alpha)), calendar)
        following = [*(found.start for found in episodes[1:]), calendar.n_steps]
        for found, stop in zip(episodes, following, strict=False):
            value, later = (
                float(psi(old, steps.sum(axis=0))) if len(steps) else math.nan
                for steps in (new[found.steps], new[found.stop : stop])
            )
            values = {"metric": "psi", "value": value, "reference": LARGE_PSI, "later": later}
            yield make_alarm("score-shift", found, calendar, None, values | {"threshold": None})

    def _add_unless_reported(self, shift: Alarm) -> None:
        """One shift makes one alarm. That of the flagged share is kept, as it says more."""
        labels = self.table.calendar.labels
        for place, other in enumerate(self.alarms):
            same = other.code == shift.code and overlap(other.steps, shift.steps)
            since = labels.index(other.since) <= labels.index(shift.period)
            if same and since and (not other.ended or shift.ended):
                first = min(other.period, shift.period, key=labels.index)
                self.alarms[place] = replace(other, period=first)
                return
        self.alarms.append(shift)

    def _explained(self, alarm: Alarm) -> Alarm:
        """With the feature that moved the most and, while it goes on, a threshold to move to."""
        values, steps = dict(alarm.values), alarm.steps
        ends = values["first"], values["last"]
        earlier = quiet_steps_before(steps.start, self.alarms, self.table.calendar.n_steps)
        values["cause"] = feature_drift(self.features, earlier, steps, ends).likeliest_cause
        is_advised = not (alarm.ended or alarm.code == "score-shift" or "is_warning" in values)
        if is_advised and self._segment is None:
            values |= suggest_threshold(alarm, self.table)
        return replace(alarm, values=values)

    def periods(self) -> tuple[WatchedPeriod, ...]:
        """The table of periods."""
        table, reference = self.table, self.table.expectations.reference
        judged = judge(table.period_counts(), table.calendar.spans, self._breaches)
        from_scores = np.full((len(judged), len(_FROM_SCORES)), math.nan)
        if self._histograms is not None and reference is not None:
            histograms = table.by_period(self._histograms.T).T
            from_scores[:, 0] = psi(*self._in_deciles(histograms))
            flagged = histograms
            if table.rows.within_cap is not None:
                flagged = table.by_period(self._count_scores(table.rows.within_cap).T).T
            flagged = flagged * (np.arange(len(reference.rows)) >= reference.first_flagged)
            points = map(reference.implied, histograms, flagged)
            from_scores[:, 1:] = [(point.precision, point.recall) for point in points]
            if not table.expectations.choice.measures_recall:
                from_scores[:, 2] = math.nan
        labelled = table.by_period(table.labelled.rows).astype(np.int64).T
        return tuple(
            WatchedPeriod(
                **vars(period),
                labelled=int(cells.sum()),
                labelled_flagged=int(cells[:2].sum()),
                **dict(zip(_FROM_SCORES, figures.tolist(), strict=True)),
            )
            for period, cells, figures in zip(judged, labelled, from_scores, strict=True)
            if period.rows
        )
