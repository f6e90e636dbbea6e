"""Period by period, what a threshold chosen on the past alone would have given."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.result import Described, present, record, whole_table
from seuil.core.rows import Rows, check_rows
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike
from seuil.decision.base import Floor, Goal
from seuil.decision.parsing import as_goal
from seuil.decision.search import Search
from seuil.diagnosis.findings import Finding
from seuil.monitoring.calendar import cut_into_periods
from seuil.monitoring.change_points import Drift, Episode, find_changes
from seuil.monitoring.periods import Period, PeriodRows, judge, periods_frame

if TYPE_CHECKING:
    import altair as alt


@record
class PeriodFinding(Finding):
    """A finding of a backtest."""


@record
class Backtest(Described):
    """The periods in order, and the changes over time that chance does not explain.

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
    weight_name : str
        What the metrics are shares of; empty if that is rows.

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
    weight_name: str

    @classmethod
    def _of(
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
        rows.check_aligned(time=time)
        goal._check_length(len(rows))
        calendar = cut_into_periods(time, period, rows.counts)
        unit, order, spans, labels, *_ = calendar
        rows = rows.take(order)
        counts = np.ones(len(rows), dtype=bool) if rows.counts is None else rows.counts

        def chosen(known: int) -> float | None:
            past = rows.take(slice(known))
            counted = past.positive if past.weights is None else past.positive[past.weights > 0]
            if counted.all() or not counted.any():
                return None
            share = counts[:known].sum() / counts.sum() if goal._is_budget else 1
            return Search.of(past, goal._on_rows(order[:known], share)).threshold

        parts = []
        for label, span in zip(labels, spans, strict=True):
            used, ranking = threshold, Ranking.of(rows.take(span))
            if used is None:
                used = chosen(calendar.known(span, lag))
            flagged = None if used is None else ranking.rows_at(used).flagged
            parts.append(PeriodRows(label, int(counts[span].sum()), used, flagged, ranking))
        latest = next((p.threshold for p in reversed(parts) if p.threshold is not None), None)
        changes = list(find_changes(rows, spans, labels, latest))
        drifts = tuple(change for change in changes if isinstance(change, Drift))
        episodes = tuple(change for change in changes if isinstance(change, Episode))
        periods, _ = judge(parts, goal.floors)
        return cls(goal, threshold, unit, int(lag), periods, drifts, episodes, ranking.weight_name)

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

    @property
    def held(self) -> bool | None:
        """True if every judged period reaches the floors, false if one is broken, else `None`."""
        held = {period.held for period in self.periods if period.judged}
        return False if False in held else True if held == {True} else None

    def _findings(self, model: str | None = None) -> Iterator[Finding]:
        """Those of the share of positives are about the rows, whatever the `model`."""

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
            yield found("floor-broken", metric, **values)
        for drift in self.drifts:
            before, after = drift.before.estimate, drift.after.estimate
            yield found("drift", drift.metric, since=drift.since, before=before, after=after)
        for episode in self.episodes:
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
        return super()._values() | {"verdict": self.verdict, "held": self.held}

    def __repr__(self) -> str:
        shown = ("period", "rows", "threshold", "prevalence", "precision", "recall", "verdict")
        return f"{self.message}\n{whole_table(self.frame().select(shown))}"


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
    """Judge each period at the threshold that a goal chooses on earlier periods alone.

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
    pos_label, sample_weight, counts, groups : optional
        As for `evaluate`.

    Returns
    -------
    Backtest
        The periods, the verdict on each floor, and the shifts and episodes.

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
    factors = {"sample_weight": sample_weight, "counts": counts, "groups": groups}
    rows = check_rows(y_true, y_score, pos_label=pos_label, **factors)
    return Backtest._of(rows, time, as_goal(goal), threshold=threshold, period=period, lag=lag)
