"""Period by period, what a threshold chosen on the past alone would have given."""

from __future__ import annotations

import dataclasses
import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.result import Described, Result, present, record
from seuil.core.rows import Rows, check_rows
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike, Floats, Ints
from seuil.decision.base import Floor, Goal
from seuil.decision.goals import MinCost, Top
from seuil.decision.parsing import as_goal
from seuil.decision.search import Search
from seuil.diagnosis.drift import Drift, find_drifts
from seuil.diagnosis.periods import MAX_PERIODS, cut_into_periods, read_times
from seuil.inference.contingency import MIN_ROWS, RISK
from seuil.inference.intervals import Interval, interval

if TYPE_CHECKING:
    import polars as pl

_METRICS = ("precision", "recall", "fpr")
#: A floor missed by less than this part of its distance to 0 or 1 makes no finding.
_TOLERANCE = 0.1


@record
class Period(Result):
    """One period. It has no threshold while the past is too short to meet the goal."""

    label: str
    rows: int
    positives: int
    threshold: float | None
    point: OperatingPoint | None
    #: The 95% intervals of the prevalence and, with a threshold, of precision, recall and fpr.
    intervals: dict[str, Interval]
    #: False when an interval excludes a floor; `None` with no floor, or nothing to judge it on.
    held: bool | None
    broken: tuple[Floor, ...] = ()

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"period": self.label, "rows": self.rows}
        fields |= {"positives": self.positives, "threshold": self.threshold}
        for metric in ("prevalence", *_METRICS):
            bounds = self.intervals.get(metric)
            for suffix, end in (("", "estimate"), ("_low", "low"), ("_high", "high")):
                fields[metric + suffix] = None if bounds is None else getattr(bounds, end)
        cells = [None] * 4 if self.point is None else self.point.cells
        return (
            fields | dict(zip(("tp", "fp", "fn", "tn"), cells, strict=True)) | {"held": self.held}
        )


@record
class Backtest(Described):
    """The periods in order, and the changes over time that chance does not explain."""

    _topic = "findings"
    goal: Goal
    #: The threshold that every period used; `None` when each chose its own.
    threshold: float | None
    #: "month" or another calendar unit; for numbers, each "value" or an even "band" of them.
    unit: str
    lag: int
    periods: tuple[Period, ...]
    drifts: tuple[Drift, ...]
    #: The floors that were broken by more than chance could do in any of so many periods.
    breached: tuple[Floor, ...]

    @classmethod
    def of(
        cls,
        rows: Rows,
        time: ArrayLike,
        goal: Goal,
        *,
        threshold: float | None = None,
        period: str | None = None,
        lag: int = 0,
    ) -> Backtest:
        """Replay checked rows in order of `time`."""
        if not isinstance(lag, int | np.integer) or lag < 0:
            raise InputError(f"lag is a whole number of periods, such as 0 or 3, not {lag!r}.")
        threshold = None if threshold is None else one_threshold(threshold)
        times, dates = read_times(time)
        rows.check_aligned(time=time)
        weights, costs = rows.weights, goal._row_costs(rows)
        kept = np.arange(len(rows)) if weights is None else np.flatnonzero(weights)
        unit, numbers, name = cut_into_periods(times[kept], dates, period)
        order = _in_order(numbers)
        rows, numbers = rows.take(kept[order]), numbers[order]
        costs = None if costs is None else costs[kept[order]]

        spans = _spans(numbers, rows.counts, unit)
        periods, labels, breached = [], [], set()
        for span in spans:
            first, last = int(numbers[span.start]), int(numbers[span.stop - 1])
            labels.append(name(first) if first == last else f"{name(first)} – {name(last)}")
            used = threshold
            if used is None:
                used = _chosen(rows, int(numbers.searchsorted(first - lag)), goal, costs)
            ranking = Ranking.of(rows.take(span))
            periods.append(_period(labels[-1], ranking, used, goal.floors))
            breached |= {f for f in periods[-1].broken if _breaches(ranking, used, f, len(spans))}
        latest = next((p.threshold for p in reversed(periods) if p.threshold is not None), None)
        drifts = find_drifts(rows, spans, labels, latest)
        floors = tuple(floor for floor in goal.floors if floor in breached)
        return cls(goal, threshold, unit, int(lag), tuple(periods), drifts, floors)

    @property
    def point(self) -> OperatingPoint | None:
        """All the periods that had a threshold, added up."""
        cells = [period.point.cells for period in self.periods if period.point is not None]
        threshold = math.nan if self.threshold is None else self.threshold
        return OperatingPoint(threshold, *map(sum, zip(*cells, strict=True))) if cells else None

    @property
    def held(self) -> bool | None:
        """Whether no period broke a floor; `None` when none could be judged."""
        verdicts = [period.held for period in self.periods if period.held is not None]
        return all(verdicts) if verdicts else None

    def plot(self, metric: str | None = None, *, lang: str = "en") -> Any:
        """The chart."""
        return present("plot", self, metric, lang=lang)

    def frame(self) -> pl.DataFrame:
        """A row for each period."""
        import polars as pl

        fields = [period._fields() for period in self.periods]
        return pl.DataFrame(fields, infer_schema_length=None, schema_overrides={"held": pl.Boolean})

    def __repr__(self) -> str:
        shown = ("period", "rows", "threshold", "prevalence", "precision", "recall", "held")
        return f"{self.message}\n{self.frame().select(shown)}"


def _in_order(numbers: Ints) -> Ints:
    offsets = numbers - numbers.min()
    # NumPy sorts small integers by their digits, in one pass.
    return np.argsort(offsets.astype(np.uint16) if offsets.max() < 2**16 else offsets, stable=True)


def _spans(numbers: Ints, counts: Floats | None, unit: str) -> list[slice]:
    """The rows of each period. One of fewer than `MIN_ROWS` joins the next, or else the last."""
    starts = np.flatnonzero(np.diff(numbers)) + 1
    if len(starts) >= MAX_PERIODS:
        raise InputError(
            f"By {unit}, time makes {len(starts) + 1:,} periods, and the limit is {MAX_PERIODS:,}. "
            "Choose a longer period."
        )
    before = starts if counts is None else counts.cumsum()[starts - 1]
    total = len(numbers) if counts is None else counts.sum()
    edges, passed = [0], 0
    for start, seen in zip(starts.tolist(), before.tolist(), strict=True):
        if min(seen - passed, total - seen) >= MIN_ROWS:
            edges.append(start)
            passed = seen
    return [slice(start, stop) for start, stop in pairwise([*edges, len(numbers)])]


def _chosen(rows: Rows, known: int, goal: Goal, costs: Floats | None) -> float | None:
    """The threshold that the first `known` rows choose, if they hold both classes."""
    past = rows.take(slice(known))
    if past.positive.all() or not past.positive.any():
        return None
    if isinstance(goal, MinCost) and costs is not None:
        goal = dataclasses.replace(goal, fp=costs[:known], fn=costs[:known])
    elif isinstance(goal, Top) and goal.k:
        # A budget for all the rows is a share of them; it must not shrink as the past grows.
        total = len(rows) if rows.counts is None else rows.counts.sum()
        goal = Top(share=min(goal.k / total, 1.0), floor=goal.floor)
    return Search.of(past, goal).threshold


def _period(
    label: str, ranking: Ranking, threshold: float | None, floors: tuple[Floor, ...]
) -> Period:
    positives, negatives = (int(side.total("rows")) for side in ranking.classes)
    intervals = {"prevalence": interval(ranking, "prevalence")}
    if threshold is None:
        return Period(label, positives + negatives, positives, None, None, intervals, None)
    intervals |= {metric: interval(ranking, metric, threshold=threshold) for metric in _METRICS}
    judged = [floor for floor in floors if not math.isnan(intervals[floor.metric].estimate)]
    broken = tuple(floor for floor in judged if _excludes(intervals[floor.metric], floor))
    point, held = ranking.at(threshold), not broken if judged else None
    return Period(
        label, positives + negatives, positives, threshold, point, intervals, held, broken
    )


def _breaches(ranking: Ranking, threshold: float | None, floor: Floor, among: int) -> bool:
    """Whether the period misses the floor by enough to matter, even as the worst of so many."""
    bounds = interval(ranking, floor.metric, threshold=threshold, confidence_level=1 - RISK / among)
    margin = _TOLERANCE * min(floor.bound, 1 - floor.bound)
    return _excludes(bounds, floor) and abs(bounds.estimate - floor.bound) >= margin


def _excludes(bounds: Interval, floor: Floor) -> bool:
    return not floor.holds(bounds.high if floor.is_minimum else bounds.low)


def backtest(
    y_true: ArrayLike,
    y_score: ArrayLike,
    time: ArrayLike,
    goal: Goal | str | None = None,
    *,
    threshold: float | None = None,
    period: str | None = None,
    lag: int = 0,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    counts: ArrayLike = None,
    groups: ArrayLike = None,
) -> Backtest:
    """Judge each period at the threshold that `goal` chooses on earlier periods alone.

    `time` holds dates or numbers. `period` is "hour", "day", "week", "month", "quarter" or "year";
    by default it suits the dates. `lag` is how many periods pass before labels are known. A fixed
    `threshold` replaces the choice, and the goal's floors are still checked.

    >>> result = backtest([0, 0, 0, 1, 1] * 2, [1, 2, 3, 4, 5] * 2, [2023] * 5 + [2024] * 5)
    >>> [(period.label, period.threshold) for period in result.periods]
    [('2023', None), ('2024', 4)]
    """
    rows = check_rows(
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
    )
    return Backtest.of(rows, time, as_goal(goal), threshold=threshold, period=period, lag=lag)
