"""From new scores, dates and labels to the monitor's result."""

import os
from numbers import Real
from typing import Any

from seuil.core.errors import InputError
from seuil.core.forks import refuse_after_fork
from seuil.core.labels import Origin
from seuil.core.types import ArrayLike, PathName
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.monitoring.expectations import Expectations
from seuil.monitoring.watch import Watch, watch_rows
from seuil.monitoring.watched_rows import Request, read_columns, read_frame
from seuil.workflows.predict import read_rule


def monitor(
    choice: Choice | float | PathName | Any,
    y_score: ArrayLike,
    time: ArrayLike,
    y_true: ArrayLike | None = None,
    *,
    goal: Goal | str | None = None,
    features: Any = None,
    by: ArrayLike | None = None,
    sampling_rate: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    per: ArrayLike | None = None,
    period: str | None = None,
    pos_label: Any = None,
    data: Any = None,
) -> Watch:
    """Monitor a model in production: performance drops, score shifts and data drift over time.

    Pass every row since the threshold went into service, each time. The alarms allow for ordinary
    variation between days, and stay valid however often you look: if nothing changes, about 5% of
    monitors ever raise one.

    Parameters
    ----------
    choice : Choice, ThresholdClassifier, path or float
        A met choice, a fitted classifier, the file of either, or a decision threshold.
    y_score : array-like
        The new rows' scores, flagged or not.
    time : array-like
        Each row's date, or a number such as its week.
    y_true : array-like, optional
        Labels, missing where they are not known. If only flagged rows have one, precision is
        checked and recall is not.
    goal : Goal or str, optional
        With a plain threshold, what it must keep, such as "precision=0.7".
    features : table, optional
        The model's inputs, for `Watch.drift` and for the likeliest cause of each alarm. They raise
        no alarm of their own.
    by : array-like, optional
        Each row's segment, such as its country. Each segment is also compared with its own first
        periods, within the same risk of a false alarm. The limit is 100 segments.
    sampling_rate : array-like, optional
        The chance that each labelled row was labelled: 1 for a reviewed alert, and 0.05 if one
        other row in 20 was drawn at random. It is not read where there is no label.
    sample_weight : array-like, optional
        How much each row matters, for a choice that was made with amounts.
    per : array-like, optional
        For a choice that has a cap, each row's group. A daily cap needs none: it is applied to the
        days of `time`.
    period : {"hour", "day", "week", "month", "quarter", "year"}, optional
        The periods of the table; by default, one that suits the dates. Tests run day by day
        whatever it is, unless it is "hour".
    pos_label : optional
        The positive class, if it is not spelt as when the choice was made.
    data : table, optional
        Then the other arguments name its columns, and `features` is a list of names. A large
        Polars LazyFrame, DuckDB relation or PySpark DataFrame is counted by its own engine.

    Returns
    -------
    Watch
        The `status` now, the `alarms`, and each period's figures.

    See Also
    --------
    backtest : Replays past rows, with a threshold chosen on earlier periods.
    sample : Draws the rows to label, with their sampling rates.

    References
    ----------
    Podkopaev and Ramdas (2022), Tracking the risk of a deployed model and detecting harmful
    distribution shifts, ICLR.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0] * 900 + [1] * 100, list(range(1000))
    >>> choice = seuil.evaluate(y, score).choose("precision=0.8")
    >>> months = ["2025-02"] * 1000 + ["2025-03"] * 1000
    >>> watch = seuil.monitor(choice, score * 2, months, y + [0] * 950 + [1] * 50)
    >>> watch.status, [(alarm.code, alarm.since) for alarm in watch.alarms]
    ('alarm', [('floor-broken', '2025-03')])
    """
    refuse_after_fork()
    request = Request(read_expectations(choice, goal), pos_label, period, Origin())
    optional = {"label": y_true, "by": by, "per": per}
    if y_true is not None:  # only labelled rows have a use for these
        optional |= {"weight": sample_weight, "sampling_rate": sampling_rate}
    columns: dict[str, Any] = {"score": y_score, "time": time}
    columns |= {part: column for part, column in optional.items() if column is not None}
    if data is not None:
        rows = read_frame(request, data, columns, _feature_names(features))
    elif isinstance(y_score, str):
        raise InputError(f"y_score={y_score!r} names a column. Pass its table as data=.")
    else:
        rows = read_columns(request, columns, features)
    return watch_rows(rows, request.expectations)


def _feature_names(features: Any) -> list[str]:
    if features is None or isinstance(features, list | tuple):
        return list(features or ())
    raise InputError(
        'With data=, features is a list of its columns, such as features=["amount", "country"].'
    )


def read_expectations(given: Any, goal: Goal | str | None) -> Expectations:
    """From a threshold and its goal; or from a choice, a classifier or the file of either."""
    if isinstance(given, Real) and not isinstance(given, bool):
        return Expectations.of(Choice.given(given, goal))  # type: ignore[arg-type]
    if isinstance(given, str | os.PathLike):
        choice, threshold = read_rule(given)[0], None
    else:
        choice, threshold = getattr(given, "choice_", given), getattr(given, "threshold_", None)
    if not isinstance(choice, Choice):
        raise InputError(
            "Pass a Choice, a fitted ThresholdClassifier, the file of either, or a threshold, not "
            f"{given!r:.40}. Evaluation.choose makes a choice."
        )
    if goal is not None:
        raise InputError(
            f"The choice already has its goal, {choice.goal}. Leave out the goal, or pass the "
            "threshold as a number."
        )
    return Expectations.of(choice.with_threshold(threshold))
