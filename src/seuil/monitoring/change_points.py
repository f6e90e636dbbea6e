"""Lasting shifts and passing episodes, in the share of positives or in what one threshold gives.

Every run of consecutive periods is compared with the others: a scan statistic with Bonferroni's
correction. Where an episode ends and a shift begins is seuil's own heuristic.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.result import Result, record
from seuil.core.rows import Rows
from seuil.core.thresholds import flag
from seuil.core.types import Bools, Ints
from seuil.inference.contingency import Rate, Trials, log_likelihood_ratio, odds_differ
from seuil.inference.sequential import FallTest
from seuil.monitoring.calendar import Calendar
from seuil.monitoring.step_counts import Measures, StepCounts

#: The chance of reporting a change when there is none, over three metrics and every run.
_ALPHA = 0.02
#: The log-likelihood by which a run that ends must beat one that lasts.
_MARGIN = 2.0
_MOST_EPISODES = 3


@record
class Drift(Result):
    """A lasting change of a metric.

    Attributes
    ----------
    metric : {"prevalence", "recall", "precision"}
        What changed.
    since : str
        The first period after the change.
    before, after : Rate
        The metric on each side: `estimate`, its 95% bounds `low` and `high`, and its `rows`.
    """

    metric: str
    since: str
    before: Rate
    after: Rate


@record
class Episode(Result):
    """One period, or a few in a row, in which a metric differs from all the others.

    Attributes
    ----------
    metric : {"prevalence", "recall", "precision"}
        What differs.
    first, last : str
        The periods at its ends.
    during, elsewhere : Rate
        The metric in those periods, and in all the others.
    """

    metric: str
    first: str
    last: str
    during: Rate
    elsewhere: Rate


def find_changes(
    rows: Rows, steps: Ints, calendar: Calendar, threshold: float | None
) -> Iterator[Drift | Episode]:
    """The changes of each metric that are real and matter. `steps` has each row's.

    One threshold serves all periods, or a change of threshold would pass for one of the rows.
    """
    if (weights := rows.sample_weight) is not None:
        rows, steps = rows.take(weights > 0), steps[weights > 0]
    periods = np.arange(len(calendar.labels)).repeat(np.diff(calendar.bounds))[steps]
    flagged = flag(rows.scores, math.inf if threshold is None else threshold)
    cells = StepCounts.of(
        steps, calendar.n_steps, flagged, rows.positive, Measures.of(rows)
    ).cells()

    def changes(metric: str, trials: Trials, periods: Ints) -> Iterator[Drift | Episode]:
        dispersion = FallTest(*cells.proportion(metric), calendar.cycle).dispersion()
        return _Scan(metric, trials, periods, calendar.labels, dispersion).changes()

    if threshold is not None:
        for metric, miss in (("recall", "fn"), ("precision", "fp")):
            trials, index = Trials.of_cells(rows, threshold, "tp", miss)
            yield from changes(metric, trials, periods[index])
    yield from changes("prevalence", Trials.of(rows, rows.positive), periods)


class _Scan:
    """The search for changes in one metric. `periods` holds each trial's."""

    def __init__(
        self, metric: str, trials: Trials, periods: Ints, labels: list[str], dispersion: float
    ) -> None:
        #: The ordinary variation over time divides the evidence by this.
        self.dispersion = dispersion
        self.metric, self.trials, self.periods, self.labels = metric, trials, periods, labels
        weights, squared_weights, _ = trials.cells(periods, len(labels))
        self.sums = np.array([weights[:, 1], weights.sum(axis=1), squared_weights.sum(axis=1)])

    def changes(self) -> Iterator[Drift | Episode]:
        """The clearest episodes, and one shift at most. The search goes on at each side of it."""
        pending, shifted, episodes = [np.flatnonzero(self.sums[1])], False, 0
        while pending and episodes < _MOST_EPISODES:
            among = pending.pop()
            if (found := self._clearest(among, shifts=not shifted)) is None:
                continue
            run, lasting = found
            first, last = among[run][[0, -1]]
            inside = (self.periods >= first) & (lasting | (self.periods <= last))
            others, own = self.trials.rates(inside, 2)
            low, high = sorted((others.estimate, own.estimate))
            if odds_differ(high, low) and lasting:
                yield Drift(self.metric, self.labels[first], others, own)
            elif odds_differ(high, low):
                yield Episode(self.metric, self.labels[first], self.labels[last], own, others)
            pending += [among[~run], among[run]] if lasting else [among[~run]]
            shifted, episodes = shifted or lasting, episodes + (not lasting)

    def _clearest(self, among: Ints, *, shifts: bool) -> tuple[Bools, bool] | None:
        """The run of these periods that differs most from the rest, and whether it is a shift."""
        if (count := len(among)) < 2:
            return None
        starts, stops = np.triu_indices(count + 1, 1)
        lengths = stops - starts
        # One last period cannot show that a change lasts, and a few first ones are no norm.
        lasting = (stops == count) & (starts > count // 6) & (lengths >= min(2, count - 1))
        passing = ~lasting & (2 * lengths <= count) & (count > 2)
        passing &= (starts > 0) | (lengths <= max(count // 6, 1))
        lasting &= shifts & ((starts > 1) | (count == 2))
        tried = np.flatnonzero(lasting | passing)
        if not len(tried):
            return None
        starts, stops, lasting = starts[tried], stops[tried], lasting[tried]
        running = np.pad(self.sums[:, among].cumsum(axis=1), ((0, 0), (1, 0)))
        whole, inside = running[:, -1], running[:, stops] - running[:, starts]
        # Each run is tried twice: as higher than the rest, then as lower.
        parts = np.stack([inside, whole[:, np.newaxis] - inside], axis=1)
        shares = ratio(parts[0], parts[1])
        gains = np.where(
            odds_differ(shares, shares[::-1]), log_likelihood_ratio(parts, whole), -np.inf
        )
        gains /= self.dispersion
        costs = np.log(12 * np.where(lasting, lasting.sum(), (~lasting).sum()) / _ALPHA)
        lower, best = divmod(int((gains - costs - _MARGIN * ~lasting).argmax()), len(tried))
        if gains[lower, best] < costs[best] / 2:  # which avoids a pass over the rows
            return None
        run = (np.arange(count) >= starts[best]) & (np.arange(count) < stops[best])
        index = np.flatnonzero(np.isin(self.periods, among))
        higher = np.isin(self.periods[index], among[run != bool(lower)])
        shown = (
            self.trials.take(index).rescaled_by_outcome().neg_log_p(higher, costs[best])
            > costs[best] * self.dispersion
        )
        return (run, bool(lasting[best])) if shown else None
