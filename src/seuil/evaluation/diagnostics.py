"""`explain_errors` and `backtest`: where and when a model errs."""

from typing import Any

from seuil.core.rows import check_rows
from seuil.core.types import Column
from seuil.decision.goals import Goal
from seuil.decision.spelling import as_goal
from seuil.diagnosis.backtest import Backtest
from seuil.diagnosis.errors import ErrorAnalysis


def explain_errors(
    y_true: Column,
    y_score: Column,
    features: Any,
    threshold: float,
    *,
    pos_label: Any = None,
    sample_weight: Column = None,
    counts: Column = None,
    groups: Column = None,
) -> ErrorAnalysis:
    """Find the slices of rows where misses or false alarms gather, at a threshold.

    `features` is a pandas, Polars or Arrow table, a dict of columns or a two-dimensional array.

    >>> size = [20] * 30 + [60] * 70
    >>> score = [0.1] * 24 + [0.9] * 69 + [0.1] * 7
    >>> print(explain_errors([1] * 100, score, {"size": size}, 0.5).findings[0].message)
    Where size is 20, positives are missed 8.0 times as often as elsewhere (80% against 10%, 30 positives).
    """  # noqa: E501
    rows = check_rows(
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
    )
    return ErrorAnalysis.of(rows, features, threshold)


def backtest(
    y_true: Column,
    y_score: Column,
    time: Column,
    goal: Goal | str | None = None,
    *,
    threshold: float | None = None,
    period: str | None = None,
    lag: int = 0,
    pos_label: Any = None,
    sample_weight: Column = None,
    counts: Column = None,
    groups: Column = None,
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
