"""A monitor's alarms and warnings, with their likeliest cause and what to do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from seuil.core.result import INTERNAL, Described, record
from seuil.core.types import Bools
from seuil.decision.search import Search
from seuil.inference.sequential import Detection
from seuil.monitoring.calendar import Calendar
from seuil.monitoring.checks import Check, is_computable
from seuil.monitoring.step_table import StepTable

#: The latest figures are clearly bad if their one-sided p-value is this low.
WARNING_LEVEL = 0.025


@record
class Alarm(Described):
    """A monitoring alarm: one episode in which the decision threshold did not hold.

    It stays listed after it has ended.

    Attributes
    ----------
    code : {"floor-broken", "performance-drop", "score-shift"}
        A floor is broken, the goal's own metric got worse, or the scores have shifted.
    period : str
        The period in which the rows first showed it, such as "2025-03".
    since : str
        The period in which it most likely began.
    until : str or None
        Its last period; `None` while it goes on.
    segment : str or None
        The segment that it is about; `None` for all the rows.
    values : dict
        The figures of its message: the `metric`, its `value` from `first` to `last`, the
        `reference` that it is compared with, whether it has `recovered`, and its value `later`.
        While it goes on, there may also be a suggested `threshold`, with the number of `alerts`
        that it would have raised, and the `cause`, which is a row of `Watch.drift`.

    See Also
    --------
    Watch : Lists the alarms.

    Examples
    --------
    >>> import seuil
    >>> y = ([1] * 90 + [0] * 10) * 3 + [1] * 40 + [0] * 60
    >>> month = [f"2025-0{n // 100 + 1}" for n in range(400)]
    >>> (alarm,) = seuil.monitor(0.5, [0.9] * 400, month, y, goal="precision=0.8").alarms
    >>> alarm.code, alarm.since, alarm.ended, alarm.values["value"]
    ('floor-broken', '2025-04', False, 0.4)
    """

    code: str
    period: str
    since: str
    until: str | None
    segment: str | None
    values: dict[str, Any]
    # Its time steps.
    steps: slice = field(metadata=INTERNAL)

    @property
    def ended(self) -> bool:
        """Whether later periods have shown that it is over."""
        return self.until is not None

    def main_fields(self) -> dict[str, Any]:
        names = ("code", "period", "since", "until", "ended", "segment", "message")
        return {name: getattr(self, name) for name in names}


def make_alarm(
    code: str,
    found: Detection,
    calendar: Calendar,
    segment: str | None,
    values: dict[str, Any],
    last_counted: int | None = None,
) -> Alarm:
    """The alarm of an episode. Its figures stop with the period of the step `last_counted`."""
    stop = found.stop
    if last_counted is not None:
        stop = min(stop, int(calendar.bounds[calendar.period_of(last_counted) + 1]))
    first, last = calendar.ends_of(slice(found.start, stop))
    values = values | {"first": first, "last": last, "recovered": found.ended}
    until = calendar.label_of(found.stop - 1) if found.ended else None
    period, since = calendar.label_of(found.shown), calendar.label_of(found.start)
    return Alarm(code, period, since, until, segment, values, found.steps)


def alarms_of(
    check: Check, episodes: Sequence[Detection], table: StepTable, segment: str | None
) -> Iterator[Alarm]:
    """An alarm for each episode of a check."""
    following = [*(found.start for found in episodes[1:]), table.calendar.n_steps]
    for found, stop in zip(episodes, following, strict=False):
        values = {
            "metric": check.metric,
            "value": check.value(found.steps),
            "reference": check.reference_at(found.shown),
            "later": check.value(slice(found.stop, stop)),
            "against_first": check.baseline is not None and check.floor is None,
            "weight_name": "" if check.code == "score-shift" else table.rows.weight_name,
            "threshold": None,
            "before_cap": check.code == "score-shift" and table.rows.within_cap is not None,
        }
        # Labels are late, so the latest steps of an episode may have none.
        last = int(check.present[check.present < found.stop][-1])
        yield make_alarm(check.code, found, table.calendar, segment, values, last)


def warning_of(
    check: Check, episodes: Sequence[Detection], table: StepTable, segment: str | None, level: float
) -> Alarm | None:
    """What would be an alarm, if the latest period with rows, or the last two, are clearly bad."""
    if not len(check.present) or (episodes and not episodes[-1].ended):
        return None
    calendar, last = table.calendar, int(check.present[-1])
    latest = calendar.period_of(last)
    after = episodes[-1].stop if episodes else 0
    starts = np.maximum(calendar.bounds[[latest, max(latest - 1, 0)]], after).tolist()
    p_values = [check.test.p_value(check.bound, start) for start in starts]
    # The last two periods count together only if the last one is on the wrong side as well.
    if p_values[0] >= 1 or min(p_values) > level:
        return None
    start = starts[0] if p_values[0] <= level else starts[1]
    found = Detection(start, last, int(calendar.bounds[latest + 1]), ended=False)
    (alarm,) = alarms_of(check, [found], table, segment)
    return replace(alarm, values=alarm.values | {"p_value": min(p_values), "is_warning": True})


def quiet_steps_before(start: int, alarms: Sequence[Alarm], n_steps: int) -> Bools:
    """The steps before one, without those of any alarm unless no other step is left."""
    before = np.arange(n_steps) < start
    quiet = before.copy()
    for alarm in alarms:
        quiet[alarm.steps] = False
    return quiet if quiet.any() else before


def suggest_threshold(alarm: Alarm, table: StepTable) -> dict[str, Any]:
    """The `threshold` that the labels of an episode give, and the `alerts` that it would raise.

    `searched` says whether those labels allow a search at all.
    """
    rows, goal, current = table.rows, table.expectations.goal, table.expectations.threshold
    during = np.zeros(table.calendar.n_steps, dtype=bool)
    during[alarm.steps] = True
    whole = during & table.coverage.of_all
    # Reviewed alerts give the precision of every higher threshold, and nothing else.
    by_precision = goal.measure == "recall" and {f.metric for f in goal.floors} == {"precision"}
    steps = during & table.coverage.of_flagged if by_precision else whole
    if (
        not steps.any()
        or goal.is_flag_budget
        or not is_computable(goal, table.of_all.point(slice(0)))
    ):
        return {"searched": False}
    index = np.flatnonzero(steps[table.calendar.steps] & rows.labelled)
    threshold = Search(rows.ranking(index), goal).threshold
    if threshold is not None and rows.edges is not None:
        if len(rows.edges) < 2:
            return {"searched": False}
        threshold = next((edge for edge in rows.edges.tolist() if edge >= threshold), None)
    if threshold is None or threshold == math.inf:
        return {"searched": True}
    if threshold <= current and (steps != whole).any():
        return {"searched": False}
    reached = during[table.calendar.steps] & rows.flagged(threshold)
    counts, _ = rows.population
    return {
        "searched": True,
        "threshold": threshold,
        "alerts": int(reached.sum() if counts is None else counts[reached].sum()),
        "current_alerts": int(table.sides[0, during].sum()),
    }
