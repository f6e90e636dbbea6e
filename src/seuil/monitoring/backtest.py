"""Period by period, what a threshold chosen on the past alone would have given."""

from __future__ import annotations

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.forks import refuse_after_fork
from seuil.core.ranking import Ranking
from seuil.core.result import Described, present, record, whole_table
from seuil.core.rows import Rows, check_rows
from seuil.core.thresholds import cast_thresholds, check_thresholds, flag, one_threshold
from seuil.core.types import ArrayLike, Floats, Ints
from seuil.decision.base import Floor, Goal
from seuil.decision.cap import capped_rows, check_cap
from seuil.decision.groups import group_codes
from seuil.decision.parsing import as_goal
from seuil.decision.search import Search
from seuil.diagnosis.findings import Finding
from seuil.inference.design_effect import design_effect
from seuil.inference.intervals import proportion_counts
from seuil.inference.sequential import Detection
from seuil.monitoring.calendar import Calendar, cut_into_periods, day_codes
from seuil.monitoring.change_points import Drift, Episode, find_changes
from seuil.monitoring.checks import FLOOR_ALPHA, floor_check, run_checks
from seuil.monitoring.periods import LEVEL, Period, PeriodCounts, judge, metrics_of, periods_frame
from seuil.monitoring.step_counts import Measures, StepCounts
from seuil.tables.time_groups import time_groups

if TYPE_CHECKING:
    import altair as alt


@record
class PeriodFinding(Finding):
    """A finding of a backtest."""


@record
class Backtest(Described):
    """The result of a backtest: the metrics of each period, and their significant changes.

    Attributes
    ----------
    goal : Goal
        What each threshold was chosen for.
    threshold : float or None
        The threshold that every period used; `None` when each chose its own.
    unit : str
        "month" or another calendar unit; for numbers, each "value" or an even "band" of them.
    lag : int
        The periods that pass before labels are known.
    periods : tuple of Period
        In order of time.
    drifts : tuple of Drift
        The lasting shifts.
    episodes : tuple of Episode
        The periods that differ from all the others.
    missing_periods : tuple of str
        The calendar periods that have no row, between the first and the last.
    weight_name : str
        What the metrics are shares of; empty if that is rows.

    See Also
    --------
    backtest : Backtest a decision threshold on past periods.
    Period : The metrics of one period.

    Examples
    --------
    >>> import seuil
    >>> y = [1] * 45 + [0] * 5 + [1] * 20 + [0] * 30
    >>> result = seuil.backtest(y, [1] * 100, [1] * 50 + [2] * 50, "precision=0.8", threshold=1)
    >>> [period.verdict for period in result.periods]
    ['not shown broken', 'broken']
    """

    goal: Goal
    threshold: float | None
    unit: str
    lag: int
    periods: tuple[Period, ...]
    drifts: tuple[Drift, ...]
    episodes: tuple[Episode, ...]
    missing_periods: tuple[str, ...]
    weight_name: str
    #: The floors whose last episode has not ended.
    _still_broken: tuple[Floor, ...]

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
        """Replay checked rows in order of `time`.

        :meta private:
        """
        if not isinstance(lag, int | np.integer) or lag < 0:
            raise InputError(f"lag is a whole number of periods, such as 0 or 3, not {lag!r}.")
        threshold = None if threshold is None else one_threshold(threshold)
        rows.check_aligned(time=time)
        goal.check_cost_length(len(rows))
        calendar = cut_into_periods(time, period, rows.counts)
        order = _sorted_by_step(calendar)
        # Thresholds are chosen with days as groups. The tests below measure how days differ.
        by_day = rows.grouped_by_time(time_groups(time)).take(order)
        rows, steps = by_day.without_time_groups(), calendar.steps[order]
        first_rows = steps.searchsorted(np.arange(calendar.n_steps + 1)).tolist()
        counts = np.ones(len(rows), dtype=bool) if rows.counts is None else rows.counts
        sizes = counts if rows.sampling_rate is None else counts / rows.sampling_rate

        def chosen(known: int) -> float | None:
            past = by_day.take(slice(known))
            counted = past.positive if past.weights is None else past.positive[past.weights > 0]
            if counted.all() or not counted.any():
                return None
            share = sizes[:known].sum() / sizes.sum() if goal.is_flag_budget else 1
            return Search.of(past, goal.restricted_to_rows(order[:known], share)).threshold

        parts, effects = [], []
        flagged, has_threshold = np.zeros(len(rows), dtype=bool), np.zeros(calendar.n_steps, bool)
        for label, own in zip(calendar.labels, calendar.spans, strict=True):
            span, used = slice(first_rows[own.start], first_rows[own.stop]), threshold
            if used is None:
                used = chosen(first_rows[calendar.known_steps(own, lag)])
            if used is not None:
                flagged[span], has_threshold[own] = flag(rows.scores[span], used), True
            ranking = Ranking.of(rows.take(span))
            parts.append(_count_period(label, int(counts[span].sum()), ranking, used, goal))
            effects.append([_design_effect(ranking, used, floor) for floor in goal.floors])

        tested = StepCounts.of(steps, calendar.n_steps, flagged, rows.positive, Measures.of(rows))
        breaches = _find_breaches(tested.only(has_threshold), np.array(effects), goal, calendar)
        latest = next((p.threshold for p in reversed(parts) if p.threshold is not None), None)
        changes = list(find_changes(rows, steps, calendar, latest))
        spans = {floor: [each.steps for each in found] for floor, found in breaches.items()}
        return cls(
            goal=goal,
            threshold=threshold,
            unit=calendar.unit,
            lag=int(lag),
            periods=judge(parts, calendar.spans, spans),
            drifts=tuple(change for change in changes if isinstance(change, Drift)),
            episodes=tuple(change for change in changes if isinstance(change, Episode)),
            missing_periods=calendar.missing,
            weight_name=ranking.weight_name,
            _still_broken=tuple(
                f for f, found in breaches.items() if found and not found[-1].ended
            ),
        )

    @property
    def point(self) -> OperatingPoint | None:
        """All the periods that had a threshold, added up."""
        cells = [period.point.cells for period in self.periods if period.point is not None]
        threshold = math.nan if self.threshold is None else self.threshold
        return OperatingPoint(threshold, *map(sum, zip(*cells, strict=True))) if cells else None

    @property
    def breached(self) -> tuple[Floor, ...]:
        """The floors that some period is shown to have broken."""
        return tuple(f for f in self.goal.floors if any(f in p.broken for p in self.periods))

    @property
    def verdict(self) -> str | None:
        """Either "broken" or "not shown broken"; `None` when no floor could be judged."""
        return min(filter(None, (period.verdict for period in self.periods)), default=None)

    def findings_for(self, model: str | None = None) -> Iterator[Finding]:
        """One finding for each bad time, however many metrics show it.

        Those of the share of positives are about the rows, whatever the `model`.

        :meta private:
        """
        labels = [period.label for period in self.periods]
        reported = {period.label for period in self.periods if period.broken}

        def found(code: str, metric: str, **values: Any) -> Finding:
            values = {"metric": metric, **values, "weight_name": self.weight_name}
            return PeriodFinding(code, values, None if metric == "prevalence" else model)

        for floor in self.breached:
            metric = floor.metric
            broken = {
                p.label: p.intervals[metric].estimate for p in self.periods if floor in p.broken
            }
            worst = (min if floor.is_minimum else max)(broken, key=broken.__getitem__)
            judged = sum(floor in period.judged for period in self.periods)
            under = sum(floor in period.under for period in self.periods)
            values = {"periods": list(broken), "judged": judged, "under": under}
            values |= {"bound": floor.bound, "worst_period": worst, "worst": broken[worst]}
            yield found("floor-broken", metric, **values, ended=floor not in self._still_broken)
        for drift in self.drifts:
            before, after = drift.before.estimate, drift.after.estimate
            yield found("drift", drift.metric, since=drift.since, before=before, after=after)
        for episode in self.episodes:
            own = set(labels[labels.index(episode.first) : labels.index(episode.last) + 1])
            if own & reported:
                continue
            reported |= own
            values = {"first": episode.first, "last": episode.last}
            values |= {"during": episode.during.estimate, "elsewhere": episode.elsewhere.estimate}
            latest = episode.last == self.periods[-1].label
            yield found("episode", episode.metric, **values, latest=latest)

    def plot(self, metric: str | None = None, *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw each period's figures, with their intervals and the floors.

        Parameters
        ----------
        metric : {"precision", "recall", "fpr", "prevalence"}, optional
            By default, all four.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.backtest([0, 1] * 5, range(10), [1] * 5 + [2] * 5).plot("recall")
        """
        return present("plot", self, metric, lang=lang)  # type: ignore[no-any-return]

    def frame(self) -> pl.DataFrame:
        return periods_frame(self.periods)

    def _values(self) -> dict[str, Any]:
        return super()._values() | {"verdict": self.verdict}

    def __repr__(self) -> str:
        shown = ("period", "verdict", "precision", "recall", "threshold", "rows", "prevalence")
        return f"{self.message}\n{whole_table(self.frame().select(shown))}"


def _sorted_by_step(calendar: Calendar) -> Ints:
    """The positions of the rows that count, in order of time."""
    steps = calendar.steps
    if steps[0] >= 0 and (steps[1:] >= steps[:-1]).all():
        return np.arange(len(steps))
    # NumPy sorts small integers by their digits, in one pass.
    order = (steps + 1).astype(np.min_scalar_type(calendar.n_steps)).argsort(stable=True)
    return order[np.count_nonzero(steps < 0) :]


def _count_period(
    label: str, rows: int, ranking: Ranking, threshold: float | None, goal: Goal
) -> PeriodCounts:
    """Without a threshold, a period has only its prevalence."""
    at = math.inf if threshold is None else threshold
    counted, counts = ranking.rows_at(at), {}
    if any(map(len, ranking.classes)):
        metrics = ["prevalence"] if threshold is None else metrics_of(goal)
        counts = proportion_counts(ranking, metrics, at, (1 - LEVEL) / 2)
    if threshold is None:
        return PeriodCounts(label, rows, int(counted.positives), None, None, None, counts)
    point = ranking.at(threshold)
    return PeriodCounts(
        label, rows, int(counted.positives), threshold, int(counted.flagged), point, counts
    )


def _design_effect(ranking: Ranking, threshold: float | None, floor: Floor) -> float:
    """The design effect of the groups on a floor's metric, in one period."""
    if threshold is None or not ranking.grouped or not any(map(len, ranking.classes)):
        return 1.0
    at, _ = cast_thresholds(check_thresholds([threshold]), ranking.positives.scores.dtype)
    return float(design_effect(ranking, at, attrgetter(floor.metric), (1 - LEVEL) / 2)[0])


def _find_breaches(
    counts: StepCounts, design_effects: Floats, goal: Goal, calendar: Calendar
) -> dict[Floor, list[Detection]]:
    """The monitor's test of each floor. `design_effects` has a line a period, a column a floor."""
    breaches, alpha = {}, FLOOR_ALPHA / max(len(goal.floors), 1)
    for floor, effects in zip(goal.floors, design_effects.T, strict=True):
        cells = counts.cells(effects.repeat(np.diff(calendar.bounds)))
        check = floor_check(floor, cells.proportion(floor.metric), calendar.cycle, alpha)
        ((_, breaches[floor]),) = run_checks([check], calendar)
    return breaches


def backtest(
    y_true: ArrayLike,
    y_score: ArrayLike,
    time: ArrayLike,
    goal: Goal | str | None = None,
    *,
    threshold: float | None = None,
    period: str | None = None,
    lag: int = 0,
    at_most: int | None = None,
    per: ArrayLike | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sampling_rate: ArrayLike | None = None,
) -> Backtest:
    """Backtest a decision threshold: evaluate each period with a threshold tuned on earlier ones.

    Parameters
    ----------
    y_true, y_score : array-like
        As for `evaluate`. The scores must come from a model that was not trained on these rows.
    time : array-like
        Each row's date, or a number such as its year.
    goal : Goal or str, optional
        As for `Evaluation.choose`; by default, the best F1.
    threshold : float, optional
        One threshold for every period. The goal's floors are still tested.
    period : {"hour", "day", "week", "month", "quarter", "year"}, optional
        By default, one that suits the dates.
    lag : int, default=0
        How many periods pass before labels are known.
    at_most : int, optional
        A review capacity: no more rows than this are flagged each day, highest scores first.
    per : array-like, optional
        Each row's group for that cap, if it is not the day of `time`.
    pos_label, sample_weight, counts, groups, sampling_rate : optional
        As for `evaluate`.

    Returns
    -------
    Backtest
        The periods, the verdict on each floor, and the shifts and episodes.

    See Also
    --------
    monitor : Watches a threshold that is already in service.

    References
    ----------
    Podkopaev and Ramdas (2022), Tracking the risk of a deployed model and detecting harmful
    distribution shifts, ICLR.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0, 0, 0, 1, 1] * 2, [1, 2, 3, 4, 5] * 2
    >>> result = seuil.backtest(y, score, [2023] * 5 + [2024] * 5)
    >>> [(period.label, period.threshold) for period in result.periods]
    [('2023', None), ('2024', 4)]
    """
    refuse_after_fork()
    factors: dict[str, Any] = {"sample_weight": sample_weight, "counts": counts, "groups": groups}
    rows = check_rows(y_true, y_score, pos_label=pos_label, sampling_rate=sampling_rate, **factors)
    if at_most is not None:
        rows.check_aligned(time=time, per=per)
        codes = day_codes(time, "per") if per is None else group_codes(per).codes
        rows = capped_rows(rows, codes, check_cap(at_most), threshold)
    elif per is not None:
        raise InputError("per says where a cap applies. Pass at_most with it.")
    return Backtest.of(rows, time, as_goal(goal), threshold=threshold, period=period, lag=lag)
