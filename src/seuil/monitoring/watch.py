"""A chosen threshold in production: period by period, does it still hold?"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.result import Described, present, record, whole_table
from seuil.core.types import PathName
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.monitoring.alarms import Alarm, floor_alarms, performance_alarms, shift_alarm
from seuil.monitoring.periods import Period, intervals_of, judge, periods_frame
from seuil.monitoring.score_shift import Reference
from seuil.monitoring.watched_rows import Entries, WatchedRows

if TYPE_CHECKING:
    import altair as alt

_FROM_SCORES = ("psi", "implied_precision", "implied_recall")


@record
class WatchedPeriod(Period):
    """One period of a `Watch`: a `Period`, with what its scores tell by themselves.

    Attributes
    ----------
    labelled : int
        The rows that have a label.
    labelled_flagged : int
        Those of them that are flagged, which give the precision.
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
    labelled_flagged: int
    psi: float
    implied_precision: float
    implied_recall: float

    @property
    def flagged_share(self) -> float:
        """The share of the rows that reach the threshold, whatever their weights."""
        return self.intervals["flagged_share"].estimate

    def _fields(self) -> dict[str, Any]:
        own = ("labelled", "labelled_flagged", "flagged_share", *_FROM_SCORES)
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
            known = parts[n].labelled
            fields |= {"labelled": known.total, "labelled_flagged": known.flagged}
            table.append(WatchedPeriod(**fields))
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
        page = present("page_of", self, lang)
        if path is not None:
            page.save(path)
        return page

    def frame(self) -> pl.DataFrame:
        return periods_frame(self.periods)

    def __repr__(self) -> str:
        shown = ("period", "rows", "flagged", "psi", "labelled", "precision", "recall", "verdict")
        return f"{self.message}\n{whole_table(self.frame().select(shown))}"
