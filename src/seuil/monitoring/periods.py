"""The table of periods that a backtest and a monitor share, and each period's verdict."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.result import Result, record
from seuil.decision.base import Floor, Goal
from seuil.inference.intervals import Interval
from seuil.inference.proportions import WeightedCount, proportion_interval

METRICS = ("prevalence", "precision", "recall", "fpr")
BROKEN, NOT_SHOWN_BROKEN = "broken", "not shown broken"
LEVEL = 0.95
#: The hits and the misses of one metric, and of several.
Pair = tuple[WeightedCount, WeightedCount]
Counts = dict[str, Pair]


@record
class Period(Result):
    """The metrics of one time period of a `Backtest` or of a `Watch`.

    Attributes
    ----------
    label : str
        Its name, such as "2025-03".
    rows, positives : int
        Its rows, and those that are labelled positive.
    threshold : float or None
        `None` while a backtest's past is too short to meet the goal.
    flagged : int or None
        The rows that reach the threshold, whatever their weights.
    point : OperatingPoint or None
        The confusion matrix; `None` unless the labels stand for all the rows.
    intervals : dict of str to Interval
        The 95% intervals of those of "prevalence", "precision", "recall" and "fpr" that the
        labels can tell.
    judged, under, broken : tuple of goals
        The floors that these rows give a figure for, those that the figure misses, and those that
        it misses during an episode that the sequential test found.

    See Also
    --------
    backtest : Backtest a decision threshold on past periods.
    monitor : Monitor a decision threshold in production.

    Examples
    --------
    >>> import seuil
    >>> result = seuil.backtest([0, 1] * 5, range(10), [2024] * 10, "precision=0.7", threshold=0)
    >>> result.periods[0].under_floor, result.periods[0].verdict
    (True, 'not shown broken')
    """

    label: str
    rows: int
    positives: int
    threshold: float | None
    flagged: int | None
    point: OperatingPoint | None
    intervals: dict[str, Interval]
    judged: tuple[Floor, ...]
    under: tuple[Floor, ...]
    broken: tuple[Floor, ...]

    @property
    def verdict(self) -> str | None:
        """Either "broken" or "not shown broken"; `None` with no floor, or no row to judge it on."""
        return BROKEN if self.broken else NOT_SHOWN_BROKEN if self.judged else None

    @property
    def under_floor(self) -> bool | None:
        """Whether these rows miss a floor, by however little; `None` if none can be judged."""
        return bool(self.under) if self.judged else None

    def main_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"period": self.label}
        fields |= {n: getattr(self, n) for n in ("rows", "positives", "threshold", "flagged")}
        for metric in dict.fromkeys([*METRICS, *(floor.metric for floor in self.judged)]):
            bounds = self.intervals.get(metric)
            for suffix, end in (("", "estimate"), ("_low", "low"), ("_high", "high")):
                fields[metric + suffix] = getattr(bounds, end, None)
        fields |= {cell: getattr(self.point, cell, None) for cell in ("tp", "fp", "fn", "tn")}
        return fields | {name: getattr(self, name) for name in ("under_floor", "verdict")}

    def _values(self) -> dict[str, Any]:
        return self.main_fields()


def metrics_of(goal: Goal) -> list[str]:
    """The metrics of each period: the usual ones, and those of the goal's floors."""
    return list(dict.fromkeys([*METRICS, *(floor.metric for floor in goal.floors)]))


def periods_frame(periods: Sequence[Period]) -> pl.DataFrame:
    """A row for each period."""
    types = {"under_floor": pl.Boolean, "verdict": pl.String}
    rows = [period.main_fields() for period in periods]
    return pl.DataFrame(rows, infer_schema_length=None, schema_overrides=types)


class PeriodCounts(NamedTuple):
    """One period before it is judged. The first fields are those of a `Period`."""

    label: str
    rows: int
    positives: int
    threshold: float | None
    flagged: int | None
    point: OperatingPoint | None
    #: The hits and the misses of each metric that the labels can estimate.
    counts: Counts


def judge(
    parts: Sequence[PeriodCounts], spans: Sequence[slice], breaches: Mapping[Floor, list[slice]]
) -> tuple[Period, ...]:
    """The table of periods, given their steps and those in which each floor was broken."""
    intervals = intervals_of([part.counts for part in parts])
    judged = {
        floor: {
            number: found[floor.metric]
            for number, found in enumerate(intervals)
            if floor.metric in found and not math.isnan(found[floor.metric].estimate)
        }
        for floor in breaches
    }
    under = {
        floor: {n: found for n, found in own.items() if not floor.holds(found.estimate)}
        for floor, own in judged.items()
    }
    broken = {f: _broken_periods(f, under[f], spans, breaches[f]) for f in breaches}
    states: list[Mapping[Floor, Container[int]]] = [judged, under, broken]
    periods = []
    for number, part in enumerate(parts):
        floors = (tuple(f for f in breaches if number in state[f]) for state in states)
        periods.append(Period(*part[:-1], intervals[number], *floors))
    return tuple(periods)


def _broken_periods(
    floor: Floor, under: Mapping[int, Interval], spans: Sequence[slice], episodes: list[slice]
) -> set[int]:
    """Of the periods `under` a floor, those within an episode.

    Verdicts must agree with the figures, so a period is left out if a later one, outside any
    episode, looks worse both by its estimate and by its confidence interval.
    """
    inside = {n for n in under if any(overlap(spans[n], episode) for episode in episodes)}

    def looks_worse(one: Interval, other: Interval) -> bool:
        if floor.is_minimum:
            return one.estimate <= other.estimate and one.high <= other.high
        return one.estimate >= other.estimate and one.low >= other.low

    outside = under.keys() - inside
    return {n for n in inside if not any(looks_worse(under[m], under[n]) for m in outside if m > n)}


def overlap(one: slice, other: slice) -> bool:
    """Whether two runs of steps share one."""
    return bool(one.start < other.stop and other.start < one.stop)


def intervals_of(periods: Sequence[Counts]) -> list[dict[str, Interval]]:
    """The intervals of `Evaluation.interval`, for every period and metric at once."""
    pairs = np.array([pair for counts in periods for pair in counts.values()], dtype=np.float64)
    hits, misses = (WeightedCount(*side) for side in pairs.reshape(-1, 2, 3).transpose(1, 2, 0))
    columns = ratio(hits.weights, hits.weights + misses.weights), *proportion_interval(hits, misses)
    figures = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    method = "clopper-pearson" if np.all(hits.unit == 1) and np.all(misses.unit == 1) else "beta"

    def next_interval(metric: str) -> Interval:
        estimate, low, high = next(figures)
        return Interval(metric, estimate, low, high, LEVEL, method)

    return [{metric: next_interval(metric) for metric in counts} for counts in periods]
