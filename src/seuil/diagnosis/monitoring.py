"""A chosen threshold in production: period by period, does it still hold?"""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.result import Described, present, record, whole_table
from seuil.core.types import ArrayLike, PathName
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.choice_file import is_choice_file
from seuil.diagnosis.alarms import Alarm, floor_alarms, performance_alarms, shift_alarm
from seuil.diagnosis.periods import Period, intervals_of, judge, periods_frame
from seuil.diagnosis.score_shift import Reference
from seuil.diagnosis.watched_rows import Entries, WatchedRows, read_columns, read_frame

if TYPE_CHECKING:
    import altair as alt

__all__ = ["Alarm", "Watch", "WatchedPeriod", "monitor"]

_FROM_SCORES = ("psi", "implied_precision", "implied_recall")


@record
class WatchedPeriod(Period):
    """One period of a `Watch`: a `Period`, with what its scores tell by themselves.

    Attributes
    ----------
    labelled : int
        The rows that have a label.
    psi : float
        The population stability index, over the deciles of the scores that set the threshold.
    implied_precision, implied_recall : float
        What the scores imply, in rows, if a score still means the same chance of a positive.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 900 + [1] * 100, range(1000)).choose()
    >>> (period,) = seuil.monitor(choice, range(1000), [2025] * 1000).periods
    >>> period.flagged_share, period.implied_precision, period.psi
    (0.1, 1.0, 0.0)
    """

    labelled: int
    psi: float
    implied_precision: float
    implied_recall: float

    @property
    def flagged_share(self) -> float:
        """The share of the rows that reach the threshold, whatever their weights."""
        return self.intervals["flagged_share"].estimate

    def _fields(self) -> dict[str, Any]:
        own = ("labelled", "flagged_share", *_FROM_SCORES)
        fields = super()._fields() | {name: getattr(self, name) for name in own}
        del fields["held"]
        return fields


@record
class Watch(Described):
    """What `monitor` saw.

    Attributes
    ----------
    alarms : tuple of Alarm
        In order of time. Sound periods raise none in 95% of cases, however many they are.
    periods : tuple of WatchedPeriod
        In order of time.
    goal : Goal
        What the threshold was chosen for.
    threshold : float
        The one that is watched.
    unit : str
        "month" or another calendar unit; for numbers, each "value" or an even "band" of them.
    reference_share : float
        The share flagged of the rows that set the threshold; NaN if that is not known.
    has_forecast : bool
        Whether there is a forecast, with its range, to compare the goal's value with.
    weight_name : str
        What the figures from labels are shares of; empty if that is rows.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 900 + [1] * 100, range(1000)).choose()
    >>> seuil.monitor(choice, range(1000), [2025] * 1000).alarms
    ()
    """

    _topic = "monitoring"
    alarms: tuple[Alarm, ...]
    periods: tuple[WatchedPeriod, ...]
    goal: Goal
    threshold: float
    unit: str
    reference_share: float
    has_forecast: bool
    weight_name: str

    @classmethod
    def _of(cls, choice: Choice, threshold: float, entries: Entries, period: str | None) -> Watch:
        watched = WatchedRows(entries, choice, threshold, period)
        parts, histograms = watched.parts, watched.histograms
        periods, breaches = judge(parts, choice.goal.floors)
        alarms = list(floor_alarms(watched, choice.goal, breaches))
        has_forecast = threshold == choice.threshold and choice._details.uncertainty is not None
        if has_forecast and not choice.goal.floors:
            alarms += performance_alarms(watched, choice)

        reference = Reference.of(choice, threshold, histograms[0])
        effect = watched.design_effects.get("flagged_share", 1)
        stability, implied = [], np.full((len(parts), 3), math.nan)
        if reference is not None and reference.detailed:
            stability = [reference.stability(histogram, effect) for histogram in histograms]
            points = zip(stability, map(reference.implied, histograms), strict=True)
            implied[:] = [(psi, point.precision, point.recall) for (psi, _), point in points]
        alarms += filter(None, [shift_alarm(parts, reference, stability, effect)])

        table, shares = [], intervals_of([part.flagged_counts for part in parts])
        for n, judged in enumerate(periods):
            fields: dict[str, Any] = dict(vars(judged), intervals=judged.intervals | shares[n])
            fields |= zip(_FROM_SCORES, implied[n].tolist(), strict=True)
            table.append(WatchedPeriod(**fields, labelled=parts[n].labelled.total))
        labels = [part.label for part in parts]
        alarms.sort(key=lambda alarm: labels.index(alarm.period))
        share = math.nan if reference is None else reference.flagged_share
        facts = watched.unit, share, has_forecast, entries.weight_name
        return cls(tuple(alarms), tuple(table), choice.goal, threshold, *facts)

    def plot(self, metric: str | None = None, *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw each period's figures, with their intervals, the floors and the alarms.

        Parameters
        ----------
        metric : {"precision", "recall", "fpr", "prevalence", "flagged_share", "psi"}, optional
            By default, those that the rows tell.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 1], [0.2, 0.8]).choose()
        >>> chart = seuil.monitor(choice, [0.1, 0.9], [2025, 2025]).plot()
        """
        return present("plot", self, metric, lang=lang)  # type: ignore[no-any-return]

    def report(self, path: PathName | None = None, *, lang: str = "en") -> Any:
        """Make one HTML page of the alarms, the charts and the table.

        Parameters
        ----------
        path : str or path-like, optional
            Write the page there.
        lang : {"en", "fr"}, default="en"
            The language of the page.

        Returns
        -------
        Page
            It shows in a notebook, and has `.html` and `.save(path)`.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 1], [0.2, 0.8]).choose()
        >>> page = seuil.monitor(choice, [0.1, 0.9], [2025, 2025]).report("watch.html")
        """
        page = present("watch_page", self, lang)
        if path is not None:
            page.save(path)
        return page

    def frame(self) -> pl.DataFrame:
        return periods_frame(self.periods)

    def __repr__(self) -> str:
        shown = ("period", "rows", "flagged", "psi", "labelled", "precision", "recall", "verdict")
        return f"{self.message}\n{whole_table(self.frame().select(shown))}"


def monitor(
    choice: Choice | PathName | Any,
    y_score: ArrayLike,
    time: ArrayLike,
    y_true: ArrayLike = None,
    *,
    sample_weight: ArrayLike = None,
    period: str | None = None,
    pos_label: Any = None,
    data: Any = None,
) -> Watch:
    """Tell, period by period, whether a chosen threshold still holds.

    Pass every row since the threshold went into service, each time. The alarms stay valid however
    often one looks: sound periods ever raise one in 5% of cases at most.

    Parameters
    ----------
    choice : Choice, ThresholdClassifier or path
        A met choice, a fitted classifier, or the file of either.
    y_score : array-like
        The new rows' scores, flagged or not.
    time : array-like
        Each row's date, or a number such as its week.
    y_true : array-like, optional
        Labels, missing where they are not known. Those of flagged rows alone tell the precision,
        and nothing is then claimed of the recall.
    sample_weight : array-like, optional
        For an audit, how many rows each labelled one stands for: 1 for a reviewed alert, and 20 if
        one other row in 20 was drawn. For a choice that was made with weights, the same weights.
    period : {"hour", "day", "week", "month", "quarter", "year"}, optional
        By default, one that suits the dates. Set it for a check that runs again as they grow.
    pos_label : optional
        The positive class, if it is not spelt as when the choice was made.
    data : table, optional
        Then `y_score`, `time`, `y_true` and `sample_weight` name its columns. A large Polars
        LazyFrame, DuckDB relation or PySpark DataFrame is counted by its own engine.

    Returns
    -------
    Watch
        The alarms, and each period's figures.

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
    >>> [(alarm.code, alarm.period) for alarm in watch.alarms]
    [('floor-broken', '2025-03')]
    """
    choice, threshold = _rule(choice)
    given = {"score": y_score, "time": time, "label": y_true, "weight": sample_weight}
    columns = {p: c for p, c in given.items() if c is not None or p in ("score", "time")}
    if y_true is None and sample_weight is not None:
        del columns["weight"]  # which only labelled rows have a use for
    if data is not None:
        entries = read_frame(choice, threshold, data, columns, pos_label, period, Origin())
    elif isinstance(y_score, str):
        raise InputError(f"y_score={y_score!r} names a column. Pass its table as data=.")
    else:
        entries = read_columns(choice, columns, pos_label, Origin())
    return Watch._of(choice, threshold, entries, period)


def _rule(given: Any) -> tuple[Choice, float]:
    """A choice and the threshold in service, which a classifier's user may have set apart."""
    if isinstance(given, str | os.PathLike):
        import seuil

        given = Choice.load(given) if is_choice_file(given) else seuil.load(given)
    choice = getattr(given, "choice_", given)
    if not isinstance(choice, Choice):
        raise InputError(
            "Pass a Choice, a fitted ThresholdClassifier or the file of either, not "
            f"{given!r:.40}. Evaluation.choose makes a choice."
        )
    threshold = getattr(given, "threshold_", None)
    return choice, choice._require_threshold() if threshold is None else threshold
