"""A decision threshold in production: does it still hold, and if not, since when and why?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.errors import InputError, check_name
from seuil.core.result import Described, Result, present, record, whole_table
from seuil.core.types import Bools, PathName
from seuil.decision.base import Goal
from seuil.inference.sequential import start_weights
from seuil.monitoring.alarms import Alarm, quiet_steps_before
from seuil.monitoring.calendar import Calendar
from seuil.monitoring.expectations import Expectations
from seuil.monitoring.feature_counts import FeatureCounts
from seuil.monitoring.feature_drift import FeatureDrift, feature_drift
from seuil.monitoring.inspection import Inspection, WatchedPeriod
from seuil.monitoring.label_coverage import MIN_AUDITED
from seuil.monitoring.periods import periods_frame
from seuil.monitoring.step_table import StepTable
from seuil.monitoring.watched_rows import WatchedRows

if TYPE_CHECKING:
    import altair as alt

#: With segments, this share of the risk of a false alarm is theirs. Half of it goes to the first
#: ten that appear, so that a new segment changes nothing for the others.
_SEGMENTS_BUDGET, _SEGMENTS_HORIZON = 0.4, 10
_CODES = ("floor-broken", "performance-drop", "score-shift")


def _status(alarms: Sequence[Alarm], warnings: Sequence[Alarm]) -> str:
    if any(not alarm.ended for alarm in alarms):
        return "alarm"
    return "warning" if warnings else "ok"


@record
class WatchedSegment(Result):
    """One segment of a `Watch`.

    Attributes
    ----------
    name : str
        The segment's value, as text; empty for the rows that have none.
    status : {"ok", "warning", "alarm"}
        As for the `Watch`, from this segment's own alarms.
    periods : tuple of WatchedPeriod
        The periods in which it has rows.
    always_under_floor : bool
        Whether it clearly misses a floor over all periods together, and did from the first one.
    """

    name: str
    status: str
    periods: tuple[WatchedPeriod, ...] = field(repr=False)
    always_under_floor: bool

    def frame(self) -> pl.DataFrame:
        return periods_frame(self.periods)


@record
class Watch(Described):
    """The result of `monitor`: the status now, every alarm, and the figures of each period.

    Attributes
    ----------
    status : {"ok", "warning", "alarm"}
        "alarm" while an alarm goes on. "warning" if the latest figures are clearly bad, but it is
        too early for an alarm.
    alarms : tuple of Alarm
        Every episode in order of time, including those that have ended.
    warnings : tuple of Alarm
        What is clearly bad in the latest figures, and is not an alarm.
    periods : tuple of WatchedPeriod
        In order of time.
    segments : tuple of WatchedSegment
        With `by`, each segment's `name`, `status` and `periods`.
    goal : Goal
        What the threshold is for.
    threshold : float
        The threshold that is watched.
    at_most : int or None
        The choice's cap, which the figures allow for.
    unit : str
        "month" or another calendar unit; for numbers, each "value" or an even "band" of them.
    missing_periods : tuple of str
        The calendar periods that have no row, between the first and the last.
    positives_only : tuple of str
        The periods with labels that were set aside, because only positives had one.
    knows_variation : bool
        Whether there are enough days or periods to measure their ordinary variation.
    reference_share : float
        The share flagged of the rows that set the threshold; NaN if that is not known.
    has_forecast : bool
        Whether the goal's metric is compared with a forecast, and not with the first periods.
    weight_name : str
        What the figures from labels are shares of; empty if that is rows.
    input_counts : dict of str to int
        For files: the `repeated_rows` that were counted once, and in a file of labels, the
        `unmatched_labels` and the `repeated_labels`.

    See Also
    --------
    monitor : Makes it.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 900 + [1] * 100, range(1000)).choose()
    >>> seuil.monitor(choice, range(1000), [2025] * 1000).status
    'ok'
    """

    status: str
    alarms: tuple[Alarm, ...]
    warnings: tuple[Alarm, ...]
    periods: tuple[WatchedPeriod, ...]
    segments: tuple[WatchedSegment, ...]
    goal: Goal
    threshold: float
    at_most: int | None
    unit: str
    missing_periods: tuple[str, ...]
    positives_only: tuple[str, ...]
    knows_variation: bool
    reference_share: float
    has_forecast: bool
    weight_name: str
    input_counts: Mapping[str, int]
    #: Without its rows.
    _calendar: Calendar
    _features: list[FeatureCounts]

    @property
    def current(self) -> tuple[Alarm, ...]:
        """The alarms that go on or, if there is none, the warnings: the most important first."""
        found = [alarm for alarm in self.alarms if not alarm.ended] or self.warnings
        return tuple(sorted(found, key=lambda a: (a.segment is not None, _CODES.index(a.code))))

    def drift(self, since: str | int | None = None) -> FeatureDrift:
        """Rank the features by data drift: how far each one moved from the earlier periods.

        Parameters
        ----------
        since : str, optional
            The first recent period, such as "2025-07". By default, the start of the current alarm
            or warning or, if there is none, the latest period. The recent rows are compared with
            the earlier ones, without those of earlier alarms.

        Returns
        -------
        FeatureDrift
            Its `frame()` has a row for each feature, largest shift first: the population stability
            index (PSI) among all rows and among the flagged rows, and the values that grew.

        Raises
        ------
        InputError
            If `monitor` was given no feature, or no period is earlier.

        See Also
        --------
        FeatureDrift : The data drift of each feature.

        Examples
        --------
        >>> import seuil
        >>> features = {"channel": ["web", "shop"] * 100 + ["web"] * 200}
        >>> watch = seuil.monitor(0.5, [0.2] * 400, [1] * 200 + [2] * 200, features=features)
        >>> watch.drift().frame()["column"].to_list()
        ['channel']
        """
        calendar = self._calendar
        if not self._features:
            raise InputError(
                "There is no feature to compare. Pass the model's inputs to monitor, as "
                "features=table. Dates, identifiers and constant columns are left out."
            )
        if since is None:
            starts = (alarm.steps.start for alarm in self.current)
            start = next(filter(None, starts), int(calendar.bounds[-2]))
        else:
            check_name(str(since), calendar.labels, "period")
            start = int(calendar.bounds[calendar.labels.index(str(since))])
        if not start:
            raise InputError(
                f"No row is earlier than {calendar.labels[0]}, so there is nothing to compare "
                "with. Pass earlier rows, a shorter period, or a later value of since."
            )
        overall = [alarm for alarm in self.alarms if alarm.segment is None]
        recent = slice(start, calendar.n_steps)
        earlier = quiet_steps_before(start, overall, calendar.n_steps)
        return feature_drift(self._features, earlier, recent, calendar.ends_of(recent))

    @property
    def has_drift(self) -> bool:
        """Whether there are features, and enough periods, for `drift`."""
        return bool(self._features) and len(self.periods) > 1

    def _values(self) -> dict[str, Any]:
        return super()._values() | {"drift": self.drift() if self.has_drift else None}

    def plot(self, metric: str | None = None, *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw each period's figures, with their intervals, the floors and the alarms.

        Parameters
        ----------
        metric : {"precision", "recall", "fpr", "prevalence", "flagged_share", "psi"}, optional
            By default, those that the rows can measure.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart.

        See Also
        --------
        Watch.report : Write the HTML monitoring report.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 1], [0.2, 0.8]).choose()
        >>> chart = seuil.monitor(choice, [0.1, 0.9], [2025, 2025]).plot()
        """
        return present("plot", self, metric, lang=lang)  # type: ignore[no-any-return]

    def report(self, path: PathName | None = None, *, lang: str = "en") -> Any:
        """Make one HTML page of the status, the alarms, the table, the charts and the drift.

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

        See Also
        --------
        Watch.plot : Plot the metrics of each period.
        report : Write an HTML report of an evaluation.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 1], [0.2, 0.8]).choose()
        >>> page = seuil.monitor(choice, [0.1, 0.9], [2025, 2025]).report("watch.html")
        """
        page = present("page_of", self, lang)
        if path is not None:
            page.save(path)
        return page

    def frame(self) -> pl.DataFrame:
        return periods_frame(self.periods)

    def __repr__(self) -> str:
        shown = ("period", "verdict", "precision", "recall", "rows", "flagged", "labelled", "psi")
        return f"{self.message}\n{whole_table(self.frame().select(shown))}"


def watch_rows(
    rows: WatchedRows, expectations: Expectations, input_counts: Mapping[str, int] | None = None
) -> Watch:
    """Run the monitor on checked rows."""
    if expectations.weight_name and not rows.weight_name and rows.labelled.any():
        raise InputError(
            f"The choice was made with rows weighted by {expectations.weight_name}, so its goal "
            "is about that weight. Pass the new rows' own, as sample_weight or --weight."
        )
    calendar, flagged = rows.calendar, rows.flagged(expectations.threshold)
    table = StepTable(rows, flagged, expectations)
    tp, fp, fn, tn = table.labelled.rows.sum(axis=1)
    if fn >= MIN_AUDITED and not fp + tn and tp + fn < table.sides.sum():
        raise InputError(
            "Only positives have a label, so the precision would be 100% whatever the model does. "
            "If a settled row with no label is a negative, label it so."
        )
    overall = Inspection(table, 1 if rows.segments is None else 1 - _SEGMENTS_BUDGET)
    alarms, warnings, segments = list(overall.alarms), list(overall.warnings), []
    for name, found in _inspect_segments(rows, flagged, expectations):
        status, periods = _status(found.alarms, found.warnings), found.periods()
        first = next((period for period in periods if period.judged), None)
        always = first is not None and not found.missed_floors.isdisjoint(first.under)
        segments.append(WatchedSegment(name, status, periods, always))
        alarms += found.alarms
        warnings += found.warnings
    alarms.sort(key=lambda alarm: calendar.labels.index(alarm.period))
    set_aside = np.flatnonzero(table.by_period(table.coverage.positives_only))
    reference = expectations.reference
    return Watch(
        status=_status(alarms, warnings),
        alarms=tuple(alarms),
        warnings=tuple(warnings),
        periods=overall.periods(),
        segments=tuple(sorted(segments, key=lambda segment: segment.name)),
        goal=expectations.goal,
        threshold=expectations.threshold,
        at_most=expectations.choice.at_most,
        unit=calendar.unit,
        missing_periods=calendar.missing,
        positives_only=tuple(calendar.labels[number] for number in set_aside),
        knows_variation=overall.knows_variation,
        reference_share=math.nan if reference is None else reference.flagged_share,
        has_forecast=expectations.forecast is not None,
        weight_name=rows.weight_name,
        input_counts=dict(input_counts or {}),
        _calendar=calendar._replace(steps=calendar.steps[:0].copy()),
        _features=overall.features,
    )


def _inspect_segments(
    rows: WatchedRows, flagged: Bools, expectations: Expectations
) -> Iterator[tuple[str, Inspection]]:
    if rows.segments is None:
        return
    codes, values = rows.segments
    names = ["" if value is None else str(value) for value in values]
    order = codes.astype(np.uint8).argsort(stable=True)
    indices = np.split(order, np.bincount(codes, minlength=len(names)).cumsum()[:-1])
    present = [code for code, index in enumerate(indices) if len(index)]
    present.sort(key=lambda code: (rows.calendar.steps[indices[code]].min(), names[code]))
    budgets = _SEGMENTS_BUDGET * start_weights(len(present), _SEGMENTS_HORIZON)
    for code, budget in zip(present, budgets.tolist(), strict=True):
        table = StepTable(rows, flagged, expectations, indices[code])
        yield names[code], Inspection(table, budget, names[code])
