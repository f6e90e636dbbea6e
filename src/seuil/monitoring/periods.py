"""The table of periods that a backtest and a monitor share, and the test of its floors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.ranking import Ranking
from seuil.core.result import Described, Result, record
from seuil.decision.base import Floor, Goal
from seuil.inference.intervals import Interval, interval, proportion_counts
from seuil.inference.proportions import WeightedCount, proportion_interval
from seuil.inference.sequential import Detection, proportion_falls

METRICS = ("prevalence", "precision", "recall", "fpr")
BROKEN, NOT_SHOWN_BROKEN = "broken", "not shown broken"
#: The chance that the labels of sound periods ever show a failure, however many periods there are.
ALPHA = 0.04
_LEVEL = 0.95
#: The hits and the misses of one metric, and of several.
Pair = tuple[WeightedCount, WeightedCount]
Counts = dict[str, Pair]
NO_ROWS = (WeightedCount(0.0, 0.0), WeightedCount(0.0, 0.0))


@record
class Period(Result):
    """One period of a `Backtest` or of a `Watch`.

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
        the sequential test shows broken.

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
        """Whether these rows miss a floor, be it by chance; `None` if none can be judged."""
        return bool(self.under) if self.judged else None

    @property
    def held(self) -> bool | None:
        """True if these rows reach every floor, false if one is shown broken, otherwise `None`."""
        return False if self.broken else True if self.under_floor is False else None

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"period": self.label}
        fields |= {n: getattr(self, n) for n in ("rows", "positives", "threshold", "flagged")}
        for metric in METRICS:
            bounds = self.intervals.get(metric)
            for suffix, end in (("", "estimate"), ("_low", "low"), ("_high", "high")):
                fields[metric + suffix] = getattr(bounds, end, None)
        fields |= {cell: getattr(self.point, cell, None) for cell in ("tp", "fp", "fn", "tn")}
        return fields | {name: getattr(self, name) for name in ("under_floor", "verdict", "held")}

    def _values(self) -> dict[str, Any]:
        return self._fields()


def periods_frame(periods: Sequence[Period]) -> pl.DataFrame:
    """A row for each period."""
    types = {"under_floor": pl.Boolean, "verdict": pl.String, "held": pl.Boolean}
    rows = [period._fields() for period in periods]
    return pl.DataFrame(rows, infer_schema_length=None, schema_overrides=types)


@dataclass(frozen=True, eq=False)
class PeriodRows:
    """One period's rows before they are judged."""

    label: str
    rows: int
    threshold: float | None
    flagged: int | None
    #: That of the labelled rows, if there are any.
    ranking: Ranking | None
    #: Whether those stand for all the rows. If not, they only tell the precision.
    representative: bool = True
    #: By metric, for rows that come in groups which the ranking does not know.
    design_effects: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def labelled(self) -> OperatingPoint:
        """The confusion matrix of the labelled rows, counted in rows."""
        if self.ranking is None:
            return OperatingPoint(self.threshold, 0, 0, 0, 0)
        return self.ranking.rows_at(math.inf if self.threshold is None else self.threshold)

    @property
    def flagged_counts(self) -> Counts:
        """The rows that are flagged and those that are not, labelled or not."""
        assert self.flagged is not None
        effect, sides = (
            self.design_effects.get("flagged_share", 1),
            (self.flagged, self.rows - self.flagged),
        )
        hits, misses = (WeightedCount(rows, rows).clustered(effect) for rows in sides)
        return {"flagged_share": (hits, misses)}

    @cached_property
    def counts(self) -> Counts:
        """The hits and the misses of each metric that the labels can tell."""
        ranking, alpha = self.ranking, (1 - _LEVEL) / 2
        if ranking is None or not any(map(len, ranking.classes)):
            return {}
        if self.threshold is None:
            return proportion_counts(ranking, ["prevalence"], -math.inf, alpha)
        metrics = METRICS if self.representative else ["precision"]
        counts = proportion_counts(ranking, metrics, self.threshold, alpha)
        if ranking.weighted and _weigh_the_same(ranking, self.threshold):
            # The heavy rows of an audit lie under the threshold, and cannot sway the precision.
            both = WeightedCount.plus(*counts["precision"])
            hits, misses = (c._replace(unit=both.gamma()[1]) for c in counts["precision"])
            counts["precision"] = hits, misses
        effects = {metric: self.design_effects.get(metric, 1) for metric in counts}
        return {
            m: (h.clustered(effects[m]), o.clustered(effects[m])) for m, (h, o) in counts.items()
        }


def _weigh_the_same(ranking: Ranking, threshold: float) -> bool:
    """Whether several rows are flagged, and all have one weight."""
    weights, squared = (ranking.at(threshold, of).flagged for of in ("weights", "squared_weights"))
    rows = ranking.rows_at(threshold).flagged
    return bool(rows > 1 and weights and math.isclose(weights**2, squared * rows))


def judge(
    parts: Sequence[PeriodRows], floors: Sequence[Floor]
) -> tuple[tuple[Period, ...], dict[Floor, list[Detection]]]:
    """The table of periods, and each time that they show a floor broken."""
    breaches = {
        f: proportion_falls(
            floor_counts(parts, f), f.bound if f.is_minimum else 1 - f.bound, ALPHA / len(floors)
        )
        for f in floors
    }
    periods, found = [], intervals_of([part.counts for part in parts])
    for number, (part, intervals) in enumerate(zip(parts, found, strict=True)):
        values = {metric: each.estimate for metric, each in intervals.items()}
        judged = tuple(f for f in floors if not math.isnan(values.get(f.metric, math.nan)))
        under = tuple(f for f in judged if not f.holds(values[f.metric]))
        broken = tuple(f for f in under if any(d.start <= number <= d.shown for d in breaches[f]))
        point = None
        if part.ranking is not None and part.threshold is not None and part.representative:
            point = part.ranking.at(part.threshold)
        sizes = part.rows, part.labelled.positives, part.threshold, part.flagged
        periods.append(Period(part.label, *sizes, point, intervals, judged, under, broken))
    return tuple(periods), breaches


def floor_counts(parts: Sequence[PeriodRows], floor: Floor) -> list[Pair]:
    """Each period's rows that help to keep a floor, and those that count against it."""
    counts = [part.counts.get(floor.metric, NO_ROWS) for part in parts]
    return counts if floor.is_minimum else [(misses, hits) for hits, misses in counts]


def intervals_of(periods: Sequence[Counts]) -> list[dict[str, Interval]]:
    """Those of `Evaluation.interval`, for every period and metric at once."""
    pairs = np.array([pair for counts in periods for pair in counts.values()], dtype=np.float64)
    hits, misses = (WeightedCount(*side) for side in pairs.reshape(-1, 2, 3).transpose(1, 2, 0))
    columns = ratio(hits.weights, hits.weights + misses.weights), *proportion_interval(hits, misses)
    figures = zip(*(column.tolist() for column in columns), strict=True)
    method = "clopper-pearson" if (hits.unit == 1).all() and (misses.unit == 1).all() else "beta"

    def next_interval(metric: str) -> Interval:
        estimate, low, high = next(figures)
        return Interval(metric, estimate, low, high, _LEVEL, method)

    return [{metric: next_interval(metric) for metric in counts} for counts in periods]


@record
class FloorCheck(Described):
    """What one set of rows says of a floor, at a threshold that was set on other rows.

    Attributes
    ----------
    floor : MinPrecision, MinRecall or MaxFPR
        The promise.
    interval : Interval
        The 95% interval of its metric.
    verdict : {"kept", "broken", "not shown broken"} or None
        "kept" if the rows prove it at the floor's confidence level, "broken" if the interval
        excludes it, and `None` if the metric is undefined.
    weight_name : str
        What the metric is a share of; empty if that is rows.
    """

    floor: Floor
    interval: Interval
    verdict: str | None
    weight_name: str


def check_floors(ranking: Ranking, threshold: float, goal: Goal) -> tuple[FloorCheck, ...]:
    """Test each of a goal's floors once, on all of a ranking's rows."""

    def check(floor: Floor) -> FloorCheck:
        found = proof = interval(ranking, floor.metric, threshold=threshold)
        if one_sided := floor.confidence_level:
            level = max(2 * one_sided - 1, 1e-9)
            proof = interval(ranking, floor.metric, threshold=threshold, confidence_level=level)
        worst, best = (proof.low, found.high) if floor.is_minimum else (proof.high, found.low)
        verdict: str | None = NOT_SHOWN_BROKEN if floor.holds(best) else BROKEN
        if math.isnan(found.estimate):
            verdict = None
        elif floor.holds(worst if one_sided else found.estimate):
            verdict = "kept"
        return FloorCheck(floor, found, verdict, ranking.weight_name)

    return tuple(map(check, goal.floors))
