"""A monitor's alarms: a broken floor, a fall under the forecast, and a shift of the scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.result import Described, record
from seuil.core.types import Floats, Values
from seuil.decision.base import Floor, Goal
from seuil.decision.choice import Choice
from seuil.decision.search import Search
from seuil.inference.design_effect import metric_slopes
from seuil.inference.intervals import cells_at
from seuil.inference.proportions import WeightedCount, proportion_interval
from seuil.inference.sequential import Detection, proportion_falls, rate_change, start_weights
from seuil.monitoring.periods import ALPHA, NO_ROWS, Pair, PeriodRows, floor_counts
from seuil.monitoring.score_shift import LARGE_PSI, SHARE_FACTOR, Reference
from seuil.monitoring.watched_rows import WatchedRows

#: With the `ALPHA` of the labels, any false alarm has a chance of 5%.
_SHARE_ALPHA, _PSI_ALPHA = 0.009, 0.001
#: A value is clearly under its forecast by this many of the forecast's standard errors, and by
#: this share of it.
_STANDARD_ERRORS, _TOLERANCE = 2.33, 0.05
#: Fewer rows than this cannot show that a figure has recovered.
_FEWEST_RECOVERED = 20

Metric = Callable[[OperatingPoint], Values]


@record
class Alarm(Described):
    """One thing that stopped holding. Its `message` says what to do.

    Attributes
    ----------
    code : {"floor-broken", "performance-drop", "score-shift"}
        A floor is broken, the goal's value is under its forecast, or the scores have moved.
    period : str
        The first period in which the rows show it, such as "2025-03".
    since : str
        The period in which it most likely began.
    values : dict
        The figures of its sentence: `metric`, its `value` from `since` to `period`, the
        `reference` that it is compared with, and its value in `later` periods. With labels, also
        whether it has `recovered`, and the `threshold` that those since it began would give.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 900 + [1] * 100, range(1000)).choose()
    >>> (alarm,) = seuil.monitor(choice, range(500, 1000), ["2025-03"] * 500).alarms
    >>> alarm.code, alarm.period, alarm.values["value"], alarm.values["reference"]
    ('score-shift', '2025-03', 0.2, 0.1)
    """

    code: str
    period: str
    since: str
    values: dict[str, Any]

    def _fields(self) -> dict[str, Any]:
        return {"code": self.code, "period": self.period, "message": self.message}


class _Target(NamedTuple):
    """A figure that labels tell, and the side of a bound on which it must stay."""

    code: str
    name: str
    metric: Metric
    #: The floor's bound or the forecast.
    reference: float
    holds: Callable[[float], bool]
    #: The periods that can tell it.
    periods: list[int]
    #: For every period, what counts for the figure and what counts against it.
    counts: list[Pair]


def floor_alarms(
    watched: WatchedRows, goal: Goal, breaches: Mapping[Floor, list[Detection]]
) -> Iterator[Alarm]:
    """An alarm each time that a floor breaks."""
    for floor, found in breaches.items():
        periods = [n for n, part in enumerate(watched.parts) if _tells(part, floor.metric)]
        name, counts = floor.metric, floor_counts(watched.parts, floor)
        target = _Target(
            "floor-broken", name, attrgetter(name), floor.bound, floor.holds, periods, counts
        )
        yield from _alarms(watched, goal, target, found)


def performance_alarms(watched: WatchedRows, choice: Choice) -> Iterator[Alarm]:
    """An alarm each time that the goal's value falls clearly under its forecast.

    Precision stands in for it in the periods whose labels tell nothing else. Precision and recall
    do for a goal whose value takes more than a confusion matrix.
    """
    goal, expected, parts = choice.goal, choice.expected, watched.parts
    assert expected is not None

    def value(point: OperatingPoint) -> Values:
        """As if the rows were as many as the forecast's, since a user's goal may be a sum."""
        cells = (cell * (expected.point.total / point.total) for cell in point.cells)
        return goal.value(OperatingPoint(choice.threshold, *cells))

    metrics: dict[str, Metric] = {"precision": attrgetter("precision")}
    if not _is_computable(goal, expected.point):
        metrics["recall"] = attrgetter("recall")
    elif goal.measure != "precision":
        metrics[goal.measure] = value
    for name, metric in metrics.items():
        periods = [n for n, part in enumerate(parts) if _tells(part, name)]
        if metric is not value and value in metrics.values():
            periods = [n for n in periods if not parts[n].representative]
        sign = -1 if metric is value and not goal.greater_is_better else 1
        effect = watched.design_effects.get(name, watched.design_effects.get("f1", 1))
        worst = _least_favourable(choice, metric, sign, effect)
        if not periods or worst is None:
            continue
        forecast, limit = (float(metric(p)) for p in (expected.point, OperatingPoint(None, *worst)))
        if metric is value:
            slopes = sign * metric_slopes(metric, worst[:, np.newaxis])[:, 0]
            counts, bound = {n: _gains_and_losses(parts[n], slopes, effect) for n in periods}, 0.5
        else:
            counts, bound = {n: parts[n].counts[name] for n in periods}, limit
        by_period = [counts.get(n, NO_ROWS) for n in range(len(parts))]
        lowest = min(sign * limit, sign * forecast - _TOLERANCE * abs(forecast))
        holds = functools.partial(_reaches, sign, lowest)
        target = _Target("performance-drop", name, metric, forecast, holds, periods, by_period)
        found = proportion_falls(by_period, bound, ALPHA / len(metrics))
        yield from _alarms(watched, goal, target, found)


def _reaches(sign: int, lowest: float, value: float) -> bool:
    return sign * value >= lowest


def _is_computable(goal: Goal, point: OperatingPoint) -> bool:
    """Costs by row are not, nor a user's own goal once a file has kept only its name."""
    try:
        goal.value(point)
    except InputError:
        return False
    return True


def _tells(part: PeriodRows, metric: str) -> bool:
    """Whether a period's labels give a value to a metric."""
    if metric in part.counts:
        return any(count.weights for count in part.counts[metric])
    return part.representative and bool(part.counts)


def _least_favourable(choice: Choice, metric: Metric, sign: int, effect: float) -> Floats | None:
    """The forecast's confusion matrix, moved against the metric as far as its error allows.

    This is the delta method on the logarithm of each cell, after one more error of each kind.
    """
    expected, uncertainty = choice.expected, choice._details.uncertainty
    if expected is None or uncertainty is None or not math.isfinite(metric(expected.point)):
        return None
    extra = np.array([1e-3, 1, 1, 1e-3]) * uncertainty.unseen_weights
    cells = expected.point.cells + extra
    variances = (uncertainty.squared_weights + extra**2) * effect
    slopes = sign * metric_slopes(metric, cells[:, np.newaxis])[:, 0]
    if not (slopes.min() < 0 < slopes.max()):
        return None
    steps = slopes * variances / cells / math.sqrt(slopes**2 @ variances)
    return np.asarray(cells * np.exp(-_STANDARD_ERRORS * steps))


def _gains_and_losses(part: PeriodRows, slopes: Floats, effect: float) -> Pair:
    """The cells that raise a metric and those that lower it, each weighted by its slope.

    The two balance where the slopes were taken, so a lower metric is a share of gains under 1/2.
    """
    assert part.ranking is not None
    assert part.threshold is not None
    cells = cells_at(part.ranking, part.threshold)
    scaled = [
        cell.times(abs(slope)).clustered(effect) for cell, slope in zip(cells, slopes, strict=True)
    ]
    gains, losses = (
        functools.reduce(WeightedCount.plus, (scaled[at] for at in np.flatnonzero(side)))
        for side in (slopes > 0, slopes < 0)
    )
    return gains, losses


def _alarms(
    watched: WatchedRows, goal: Goal, target: _Target, found: Sequence[Detection]
) -> Iterator[Alarm]:
    """One for each run of detections that no recovery interrupts."""
    parts = watched.parts

    def pooled(start: int, stop: int) -> float:
        rankings = (parts[n].ranking for n in target.periods if start <= n < stop)
        cells = [ranking.at(parts[0].threshold).cells for ranking in rankings if ranking]
        return float(target.metric(OperatingPoint(None, *np.sum(cells, 0)))) if cells else math.nan

    found = [each for each in found if not target.holds(pooled(each.start, each.shown + 1))]
    denominator = {"precision": "flagged", "fpr": "negatives"}.get(target.name, "positives")
    first = None
    for each, following in zip(found, [*(d.start for d in found[1:]), len(parts)], strict=False):
        first = first or each
        between = (parts[n].labelled for n in target.periods if each.shown < n < following)
        enough = sum(getattr(rows, denominator) for rows in between) >= _FEWEST_RECOVERED
        recovered = (
            enough
            and bool(target.holds(pooled(each.shown + 1, following)))
            and _is_better(target.counts[each.shown + 1 : following], target.counts[each.periods])
        )
        if not recovered and following < len(parts):
            continue
        values = {
            "metric": target.name,
            "value": pooled(first.start, first.shown + 1),
            "reference": target.reference,
            "later": pooled((each if recovered else first).shown + 1, following),
            "last": parts[each.shown].label,
            "recovered": recovered,
            "weight_name": watched.entries.weight_name,
        }
        recent = [] if recovered else [n for n in target.periods if n >= first.start]
        values |= _advice(watched, goal, recent)
        yield Alarm(target.code, parts[first.shown].label, parts[first.start].label, values)
        first = None


def _is_better(later: Sequence[Pair], before: Sequence[Pair]) -> bool:
    """Whether the 95% interval of some periods' share of hits lies above that share in others."""
    new, (hits, misses) = (
        [functools.reduce(WeightedCount.plus, side) for side in zip(*pairs, strict=True)]
        for pairs in (later, before)
    )
    low, _ = proportion_interval(new[0], new[1])
    return bool(low > ratio(hits.weights, hits.weights + misses.weights))


def _advice(watched: WatchedRows, goal: Goal, periods: list[int]) -> dict[str, Any]:
    """The `threshold` that these periods' labels give, and whether they could be `searched`."""
    parts, current = watched.parts, watched.parts[0].threshold
    whole = [n for n in periods if parts[n].representative]
    # Reviewed alerts tell the precision of every higher threshold, and nothing else.
    by_precision = goal.measure == "recall" and {f.metric for f in goal.floors} == {"precision"}
    periods = periods if by_precision else whole
    if not periods or goal._is_budget or not _is_computable(goal, parts[periods[0]].labelled):
        return {"threshold": None, "searched": False}
    threshold = Search(watched.ranking(periods), goal).threshold
    if threshold is not None and (edges := watched.entries.edges) is not None:
        threshold = next((edge for edge in edges.tolist() if edge >= threshold), None)
    if threshold is not None and periods != whole and current is not None and threshold <= current:
        return {"threshold": None, "searched": False}
    return {"threshold": None if threshold == math.inf else threshold, "searched": True}


def shift_alarm(
    parts: Sequence[PeriodRows],
    reference: Reference | None,
    stability: Sequence[tuple[float, float]],
    effect: float,
) -> Alarm | None:
    """The first shift of the flagged share or, if it comes sooner, of the scores as a whole.

    `stability` has each period's PSI and p-value. With no reference, the first period is one.
    """
    flagged, rows = np.array([(part.flagged, part.rows) for part in parts], dtype=np.float64).T
    if reference is None:
        base, flagged, rows, parts = (flagged[0], rows[0]), flagged[1:], rows[1:], parts[1:]
    else:
        base = reference.flagged_share * reference.rows.sum(), reference.rows.sum()
    effective = base[0] / effect, base[1] / effect
    found = rate_change(flagged / effect, rows / effect, effective, SHARE_FACTOR, _SHARE_ALPHA)
    levels = _PSI_ALPHA * start_weights(len(stability))
    for n, (psi, p_value) in enumerate(stability[: found.shown if found else None]):
        if psi >= LARGE_PSI and p_value <= levels[n]:
            values = {"metric": "psi", "value": psi, "reference": LARGE_PSI}
            later = stability[-1][0] if n + 1 < len(parts) else math.nan
            return Alarm("score-shift", parts[n].label, parts[n].label, values | {"later": later})
    if found is None:
        return None
    after = slice(found.shown + 1, None)
    values = {
        "metric": "flagged_share",
        "value": float(flagged[found.periods].sum() / rows[found.periods].sum()),
        "reference": float(base[0] / base[1]),
        "later": float(flagged[after].sum() / rows[after].sum()) if len(rows[after]) else math.nan,
        "against_first": reference is None,
    }
    return Alarm("score-shift", parts[found.shown].label, parts[found.start].label, values)
