"""What a monitor tests: each floor, the goal's own metric, and the share of rows flagged."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.types import Floats, Ints, Values
from seuil.decision.base import Floor, Goal
from seuil.inference.design_effect import metric_slopes
from seuil.inference.proportions import Cells, WeightedCount
from seuil.inference.sequential import Bound, Detection, FallTest
from seuil.monitoring.calendar import Calendar
from seuil.monitoring.periods import Pair
from seuil.monitoring.score_shift import SHARE_FACTOR
from seuil.monitoring.step_table import StepTable

#: How the 5% risk of a false alarm is shared. Without a floor, the goal's metric has both shares.
FLOOR_ALPHA, GOAL_ALPHA, SHARE_ALPHA, PSI_ALPHA = 0.04, 0.003, 0.006, 0.001
#: A goal's metric must be worse than its reference by this share of it.
_TOLERANCE = 0.05
#: The flagged share differs more between the days of a week than precision does. On the other
#: hand it must move by a wide margin, so its dispersion may be known less well.
_SHARE_UNSEEN_TAU, _SHARE_TAU_RISK = 0.5, 0.15
#: Without a forecast, the reference is the first steps, up to so many periods or cycles.
_BASELINE_PERIODS, _BASELINE_CYCLES = 6, 13
_PROPORTIONS = ("precision", "recall", "specificity")


@dataclass(frozen=True, eq=False)
class Check:
    """One figure that is tested in one direction."""

    code: str
    metric: str
    #: What raises the figure's proportion of hits, and what lowers it, in each step.
    counts: Pair
    test: FallTest
    alpha: float
    #: The figure over some steps.
    value: Callable[[slice], float]
    bound: Bound
    #: What the figure is compared with. It may vary with the step.
    reference: Values
    #: Gives the bound and the reference from the steps before a given one, if they are used.
    baseline: Callable[[int], tuple[Bound, Values]] | None = None
    floor: Floor | None = None

    @property
    def present(self) -> Ints:
        """The steps that have rows for this figure."""
        return np.flatnonzero(self.counts[0].weights + self.counts[1].weights)

    def reference_at(self, step: int) -> float:
        """What the figure is compared with from a step on."""
        return float(np.take(self.reference, step) if np.ndim(self.reference) else self.reference)


def floor_check(floor: Floor, counts: Pair, cycle: int, alpha: float) -> Check:
    """The test of a floor, from the hits and the misses of its metric."""
    value = partial(_pooled, counts)
    good = counts if floor.is_minimum else (counts[1], counts[0])
    bound, test = floor_bound(floor), FallTest(*good, cycle)
    return Check(
        "floor-broken", floor.metric, good, test, alpha, value, bound, floor.bound, None, floor
    )


def floor_bound(floor: Floor) -> Bound:
    """The log-odds of the rows that help to keep a floor. They stay finite for a floor of 100%."""
    return Bound(min(special.logit(floor.bound if floor.is_minimum else 1 - floor.bound), 20))


def _pooled(counts: Pair, steps: slice) -> float:
    hits, misses = (np.asarray(side.weights)[steps].sum() for side in counts)
    return float(ratio(hits, hits + misses))


def make_checks(table: StepTable, budget: float) -> Iterator[list[Check]]:
    """The checks of each metric, which have this share of the risk of a false alarm.

    A choice guarantees nothing for a segment, so a segment is compared with its own first steps.
    """
    expectations, is_segment = table.expectations, table.index is not None
    goal, cycle = expectations.goal, table.calendar.cycle
    for floor in goal.floors:
        alpha = budget * FLOOR_ALPHA / len(goal.floors)
        check = floor_check(floor, table.proportion(floor.metric), cycle, alpha)
        yield [_under_floor_and_baseline(check, cycle) if is_segment else check]

    alpha = budget * (GOAL_ALPHA + FLOOR_ALPHA * (not goal.floors))
    forecast = None if is_segment else expectations.forecast
    own = forecast is not None and is_computable(goal, forecast.point())
    floored = {floor.metric for floor in goal.floors}
    metrics = [goal.measure] if own or goal.measure in _PROPORTIONS else ["precision", "recall"]
    # Precision stands in where the labels cover the flagged rows alone.
    metrics = [m for m in dict.fromkeys([*metrics, "precision"]) if m not in floored]
    for metric in metrics:
        stands_in = metric == "precision" != goal.measure and (own or goal.measure in _PROPORTIONS)
        if stands_in and goal.floors:
            continue
        share = alpha / len(metrics)
        if found := _performance_check(table, metric, forecast, share, stands_in=stands_in):
            yield [found]
    yield [_share_check(table, rises, budget * SHARE_ALPHA / 2) for rises in (False, True)]


def is_computable(goal: Goal, point: OperatingPoint) -> bool:
    """Costs by row are not, nor a user's own goal once a file has kept only its name."""
    try:
        goal.value(point)
    except InputError:
        return False
    return True


def _performance_check(
    table: StepTable, metric: str, forecast: Cells | None, alpha: float, *, stands_in: bool
) -> Check | None:
    """The test of a metric against its forecast or, without one, against the first steps."""
    goal, cycle, effect = table.expectations.goal, table.calendar.cycle, table.effect(metric)
    steps = table.counts_for(metric)
    if stands_in:
        steps = steps.only(~table.coverage.of_all)
    if forecast is None:
        counts = steps.cells(effect).proportion(metric)
        baseline = partial(_baseline, counts, cycle, _performance_tolerance)
        test, value = FallTest(*counts, cycle), partial(_pooled, counts)
        bound, shares = baseline(table.calendar.n_steps)
        return Check(
            "performance-drop", metric, counts, test, alpha, value, bound, shares, baseline
        )

    expected = forecast.point(table.expectations.threshold)

    def goal_value(point: OperatingPoint[Any]) -> Values:
        """As if the rows were as many as the forecast's, since a user's goal may be a sum."""
        cells = (cell * ratio(expected.total, point.total) for cell in point.cells)
        return goal.value(OperatingPoint(expected.threshold, *cells))

    measure = attrgetter(metric) if metric in _PROPORTIONS else goal_value
    sign = 1 if metric in _PROPORTIONS or goal.greater_is_better else -1
    reference = float(measure(expected))
    # One more error of each kind keeps a perfect forecast from having no uncertainty.
    extra = (WeightedCount(c.unit, c.unit**2, c.unit) for c in forecast)
    padded = Cells(
        *(c.plus(e.times(n)) for c, e, n in zip(forecast, extra, (1e-3, 1, 1, 1e-3), strict=True))
    )
    cells = np.array([cell.weights for cell in padded], dtype=np.float64)
    slopes = sign * metric_slopes(measure, cells[:, np.newaxis])[:, 0]
    if not (math.isfinite(reference) and slopes.min() < 0 < slopes.max()):
        return None
    gains, losses = _gains_and_losses(padded, slopes)
    variance = sum(side.squared_weights / side.weights**2 for side in (gains, losses)) * effect
    tolerance = math.log1p(_TOLERANCE * abs(reference) / gains.weights)
    bound = Bound(math.log(gains.weights / losses.weights), variance, tolerance)
    counts = _gains_and_losses(steps.cells(effect), slopes)

    def value_over(span: slice) -> float:
        point = steps.point(span)
        return float(measure(point)) if point.total else math.nan

    test = FallTest(*counts, cycle)
    return Check("performance-drop", metric, counts, test, alpha, value_over, bound, reference)


def _gains_and_losses(cells: Cells, slopes: Floats) -> Pair:
    """The cells that raise a metric and those that lower it, each weighted by its slope.

    This is the metric's linear approximation, which is exact for proportions, F-beta and costs.
    """
    scaled = [cell.times(abs(slope)) for cell, slope in zip(cells, slopes, strict=True)]
    gains, losses = (
        reduce(WeightedCount.plus, (scaled[at] for at in np.flatnonzero(side)))
        for side in (slopes > 0, slopes < 0)
    )
    return gains, losses


def _share_check(table: StepTable, rises: bool, alpha: float) -> Check:
    """The test of a fall, or of a rise, in the share of rows flagged."""
    flagged, cycle = table.proportion("flagged_share"), table.calendar.cycle
    counts = (flagged[1], flagged[0]) if rises else flagged
    tolerance = partial(_share_tolerance, rises)

    def baseline(stop: int) -> tuple[Bound, Values]:
        bound, share = _baseline(counts, cycle, tolerance, stop)
        return bound, 1 - share if rises else share

    test = FallTest(*counts, cycle, unseen_tau=_SHARE_UNSEEN_TAU, tau_risk=_SHARE_TAU_RISK)
    value = partial(_pooled, flagged)
    check = partial(Check, "score-shift", "flagged_share", counts, test, alpha, value)
    known = table.expectations.reference
    if known is None or table.index is not None:
        return check(*baseline(table.calendar.n_steps), baseline)
    rows = known.rows.sum() * np.array([known.flagged_share, 1 - known.flagged_share])
    sides = [WeightedCount(n, n).clustered(table.effect("flagged_share")) for n in rows]
    hits, misses = sides[:: -1 if rises else 1]
    return check(_estimated_bound(hits, misses, tolerance), known.flagged_share)


def _fall_in_log_odds(before: Values, after: Values) -> Values:
    fall: Values = special.logit(before) - special.logit(after)
    return fall


def _performance_tolerance(share: Values) -> Values:
    return _fall_in_log_odds(share, share * (1 - _TOLERANCE))


def _share_tolerance(rises: bool, share: Values) -> Values:
    """A factor of 1.25 in the flagged share. For a rise, `share` is that of the unflagged rows."""
    moved = 1 - (1 - share) * SHARE_FACTOR if rises else share / SHARE_FACTOR
    return _fall_in_log_odds(share, np.maximum(moved, share / 2))


def _estimated_bound(
    hits: WeightedCount, misses: WeightedCount, tolerance: Callable[[Values], Values]
) -> Bound:
    """From the counts of a reference, with half a row more on each side."""
    sums = [side.weights + side.unit / 2 for side in (hits, misses)]
    squares = [side.squared_weights + side.unit**2 / 2 for side in (hits, misses)]
    variance = squares[0] / sums[0] ** 2 + squares[1] / sums[1] ** 2
    return Bound(np.log(sums[0] / sums[1]), variance, tolerance(sums[0] / (sums[0] + sums[1])))


def _baseline(
    counts: Pair, cycle: int, tolerance: Callable[[Values], Values], stop: int
) -> tuple[Bound, Values]:
    """For each step, the bound that the first steps before it give, and their share of hits.

    The baseline grows until it holds 6 periods or 13 weeks of days, or reaches the step `stop`.
    """
    present = np.asarray(counts[0].weights + counts[1].weights) > 0
    earlier = present.cumsum() - present
    longest = _BASELINE_PERIODS if cycle == 1 else _BASELINE_CYCLES * cycle
    used = present & (earlier < longest) & (np.arange(len(present)) < stop)

    def before(sums: Values) -> Floats:
        return np.asarray((sums * used).cumsum() - sums * used)

    hits, misses = (
        WeightedCount(
            before(side.weights),
            before(side.squared_weights),
            np.where(side.unit > 0, side.unit, 1),
        )
        for side in counts
    )
    bound = _estimated_bound(hits, misses, tolerance)
    level = np.where(earlier >= cycle, bound.level, -np.inf)
    return bound._replace(level=level), ratio(hits.weights, hits.weights + misses.weights)


def _under_floor_and_baseline(check: Check, cycle: int) -> Check:
    """A segment's floor counts as broken only if the segment also got worse."""

    def baseline(stop: int) -> tuple[Bound, Values]:
        bound, _ = _baseline(check.counts, cycle, _performance_tolerance, stop)
        return bound._replace(at_most=check.bound.level), check.reference

    return replace(check, bound=baseline(np.size(check.counts[0].weights))[0], baseline=baseline)


def run_checks(checks: Sequence[Check], calendar: Calendar) -> list[tuple[Check, list[Detection]]]:
    """The episodes of one metric. A baseline stops growing where the first of them starts."""

    def run(check: Check) -> tuple[Check, list[Detection]]:
        found = check.test.episodes(check.bound, check.alpha, calendar.start_bonus)
        return check, settled(found, calendar)

    results = list(map(run, checks))
    starts = [found[0].start for check, found in results if found and check.baseline]
    if not starts:
        return results
    stopped = []
    for check in checks:
        assert check.baseline is not None
        bound, reference = check.baseline(min(starts))
        stopped.append(run(replace(check, bound=bound, reference=reference)))
    return stopped if any(found for _, found in stopped) else results


def settled(found: list[Detection], calendar: Calendar) -> list[Detection]:
    """Without an episode that only an unfinished day shows, since the rest of it could differ."""
    return [d for d in found if not (calendar.last_is_open and d.shown == calendar.n_steps - 1)]
