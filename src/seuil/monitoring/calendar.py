"""A column of dates or numbers, cut into steps and periods."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from seuil.core.arrays import Locate, refuse_missing, row_number
from seuil.core.errors import InputError, check_name
from seuil.core.types import Array, ArrayLike, Floats, Ints
from seuil.diagnosis.bins import bin_of, round_edges
from seuil.inference.contingency import MIN_ROWS
from seuil.tables.kinds import read_times

MAX_PERIODS = 1000
#: The first of these units that gives enough periods, and not too many, is the default.
_PREFERRED = ("month", "quarter", "year", "week", "day", "hour")
_ENOUGH, _TOO_MANY, _BANDS = 4, 72, 20
#: More distinct numbers than this are not steps, and their bands are.
_MOST_NUMBERED_STEPS = 5000
DAY_OR_LONGER = _PREFERRED[:-1]


class _Unit(NamedTuple):
    """A period is `length` of NumPy's `code`, and 1970 starts `offset` of them into one."""

    code: str
    label: Callable[[dt.datetime], str]
    length: int = 1
    offset: int = 0

    def number(self, moments: Array) -> Ints:
        steps = moments.astype(f"M8[{self.code}]").view(np.int64)
        return np.asarray((steps + self.offset) // self.length)

    def start(self, numbers: Ints | int) -> Array:
        steps = np.asarray(numbers * self.length - self.offset, dtype=np.int64)
        return steps.view(f"M8[{self.code}]").astype("M8[h]")

    def name(self, number: int) -> str:
        return self.label(self.start(number).item())


def _name_quarter(start: dt.datetime) -> str:
    return f"{start.year}-Q{(start.month + 2) // 3}"


UNITS = {
    "hour": _Unit("h", "{:%Y-%m-%d %H:00}".format),
    "day": _Unit("D", "{:%Y-%m-%d}".format),
    "week": _Unit("D", "{:%G-W%V}".format, 7, 3),
    "month": _Unit("M", "{:%Y-%m}".format),
    "quarter": _Unit("M", _name_quarter, 3),
    "year": _Unit("Y", "{:%Y}".format),
}


class Calendar(NamedTuple):
    """Rows placed in steps, and steps grouped into periods.

    Tests run step by step, and periods only group steps for display. A step is a day (an hour, if
    the periods are hours) or a distinct number, so an alarm does not depend on the period.
    """

    unit: str
    #: Each row's step, from 0; or -1 if its count is 0.
    steps: Ints
    #: The first step of each period, then the number of steps; and each period's name.
    bounds: Ints
    labels: list[str]
    #: Each step's own number, and that of its unit. Both rise by one from one to the next.
    step_numbers: Ints
    unit_numbers: Ints
    name_step: Callable[[int], str]
    name_unit: Callable[[int], str]
    #: After how many steps traffic may repeat itself: 7 for days, 24 for hours, otherwise 1.
    cycle: int
    #: Whether the last step is a day whose rows stop earlier than usual.
    last_is_open: bool = False

    @property
    def n_steps(self) -> int:
        """The number of steps."""
        return len(self.step_numbers)

    @property
    def spans(self) -> list[slice]:
        """The steps of each period."""
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    def period_of(self, step: int) -> int:
        """The place of a step's period."""
        return int(self.bounds.searchsorted(step, "right")) - 1

    def label_of(self, step: int) -> str:
        """The name of a step's period."""
        return self.labels[self.period_of(step)]

    def ends_of(self, steps: slice) -> tuple[str, str]:
        """Names for the first and the last of some steps: those of whole units, where they fit."""
        units = np.concatenate([[np.nan], self.unit_numbers, [np.nan]])
        ends = [steps.start, steps.stop - 1]
        first, last = (self.name_unit(int(unit)) for unit in self.unit_numbers[ends])
        first_step, last_step = (self.name_step(int(step)) for step in self.step_numbers[ends])
        starts_unit = units[steps.start] != units[steps.start + 1]
        if units[steps.stop] != units[steps.stop + 1]:
            return first if starts_unit else first_step, last
        # Never "from May to 29 May".
        return first if starts_unit and first != last else first_step, last_step

    @property
    def start_bonus(self) -> Floats:
        """For each step, how much likelier a change is to be dated there, as a logarithm.

        The first step of a period counts as much as the whole period.
        """
        bonus = np.zeros(self.n_steps)
        bonus[self.bounds[:-1]] = np.log(np.diff(self.bounds))
        return bonus

    @property
    def missing(self) -> tuple[str, ...]:
        """The calendar periods without any row, between the first and the last: 1,000 at most."""
        if self.unit not in UNITS:
            return ()
        units = np.unique(self.unit_numbers).tolist()
        gaps = chain.from_iterable(range(first + 1, stop) for first, stop in pairwise(units))
        return tuple(map(self.name_unit, islice(gaps, MAX_PERIODS)))

    def known_steps(self, period: slice, lag: int) -> int:
        """How many steps come more than `lag` units before a period."""
        return int(self.unit_numbers.searchsorted(self.unit_numbers[period.start] - lag))


def cut_into_periods(
    time: ArrayLike,
    period: str | None,
    counts: Floats | None = None,
    name: str = "time",
    locate: Locate = row_number,
    *,
    default_units: Sequence[str] = _PREFERRED,
) -> Calendar:
    """Calendar periods for dates; for numbers, each value if they are few, else even bands."""
    if period is not None:
        check_name(period, UNITS, "period")
    times = read_times(time, name)
    missing = (
        times.is_finite().not_().fill_null(True) if times.dtype.is_float() else times.is_null()
    )
    if missing.any():
        refuse_missing(missing.to_numpy(), name, locate)
    kept = None if counts is None else np.flatnonzero(counts)
    times = times if kept is None else times.gather(kept)
    if times.dtype.is_temporal():
        calendar = _of_dates(times, period, default_units)
    elif period is None:
        calendar = _of_numbers(times.cast(pl.Float64))
    else:
        raise InputError(
            f'The period "{period}" needs dates, and {name} holds numbers. Leave it out.'
        )
    units, firsts = np.unique(calendar.unit_numbers, return_index=True)
    if len(units) > MAX_PERIODS:
        raise InputError(
            f"By {calendar.unit}, {name} makes {len(units):,} periods, and the limit is "
            f"{MAX_PERIODS:,}. Choose a longer period."
        )
    steps = calendar.steps
    if counts is not None:
        steps = np.full(len(counts), -1)
        steps[kept] = calendar.steps
    rows = np.bincount(calendar.steps, None if counts is None else counts[kept])
    edges = _merged(np.add.reduceat(rows, firsts))
    names = (
        dict.fromkeys(calendar.name_unit(int(n)) for n in units[[first, stop - 1]])
        for first, stop in pairwise(edges)
    )
    bounds = np.append(firsts, calendar.n_steps)[edges]
    return calendar._replace(steps=steps, bounds=bounds, labels=list(map(" – ".join, names)))


def day_codes(time: ArrayLike, per_name: str) -> Ints:
    """Each row's day, for a daily cap. Messages call `per_name` the argument that replaces it."""
    calendar = cut_into_periods(time, None, default_units=["year"])
    check_has_days(calendar, per_name)
    return calendar.steps


def check_has_days(calendar: Calendar, per_name: str) -> None:
    """Refuse to apply a daily cap to numbers, or to dates that stand for weeks or months."""
    if calendar.unit not in UNITS or (calendar.cycle == 1 and calendar.n_steps > 1):
        raise InputError(
            f"The cap is for each day, and the times do not say each row's day. Pass {per_name} "
            "with the day, or the batch, in which each row was scored."
        )


def is_last_day_open(days: Array, hours: Array) -> bool:
    """Whether the last day's rows stop at an earlier hour than those of most days do."""
    distinct, places = np.unique(days, return_inverse=True)
    latest = np.zeros(len(distinct))
    np.maximum.at(latest, places, hours)
    return bool(len(latest) > 1 and latest[-1] < np.quantile(latest[:-1], 0.1))


def _of_dates(times: pl.Series, period: str | None, default_units: Sequence[str]) -> Calendar:
    hours = times.cast(pl.Datetime("us")).to_physical().to_numpy() // 3_600_000_000
    distinct = pl.Series(hours).unique().sort().to_numpy()
    moments = distinct.view("M8[h]")
    unit = period or _default_unit(moments, default_units)
    step = UNITS["hour" if unit == "hour" else "day"]
    numbers, firsts = np.unique(step.number(moments), return_index=True)
    # Dates that stand for whole weeks or months have no weekday effect.
    cycle = 24 if unit == "hour" else 7 if (np.diff(numbers) < 7).any() else 1
    return Calendar(
        unit=unit,
        # Placing a row among the steps is quicker than working out its place in the calendar.
        steps=bin_of(distinct[firsts], hours) - 1,
        bounds=firsts,
        labels=[],
        step_numbers=numbers,
        unit_numbers=UNITS[unit].number(moments[firsts]),
        name_step=step.name,
        name_unit=UNITS[unit].name,
        cycle=cycle,
        last_is_open=unit != "hour" and is_last_day_open(*np.divmod(distinct, 24)),
    )


def _default_unit(hours: Array, names: Sequence[str]) -> str:
    numbers = {name: UNITS[name].number(hours) for name in names}
    # Periods that hold rows are counted, so that one stray date does not change the unit.
    counts = {name: len(np.unique(numbers[name])) for name in names}
    for name in sorted(
        {"year", "quarter"} & set(names), reverse=True
    ):  # as "2022Q1" is read as its first day
        if len(hours) > 1 and (UNITS[name].start(numbers[name]) == hours).all():
            return name
    fitting = [name for name, count in counts.items() if _ENOUGH <= count <= _TOO_MANY]
    few = [name for name, count in counts.items() if count <= _TOO_MANY]
    return fitting[0] if fitting else max(few, key=counts.__getitem__, default="year")


def _of_numbers(times: pl.Series) -> Calendar:
    distinct = times.unique().sort().to_numpy()
    unit, edges = "value", distinct
    if len(distinct) > _TOO_MANY:
        unit, edges = "band", round_edges(distinct[0], distinct[-1], _BANDS)[:-1]
    starts = distinct
    if len(distinct) > _MOST_NUMBERED_STEPS:
        starts = edges[np.unique(bin_of(edges, distinct) - 1)]
    numbers = np.arange(len(starts))
    return Calendar(
        unit=unit,
        steps=bin_of(starts, times.to_numpy()) - 1,
        bounds=numbers,
        labels=[],
        step_numbers=numbers,
        unit_numbers=bin_of(edges, starts) - 1,
        name_step=partial(_name_number, starts, ""),
        name_unit=partial(_name_number, edges, "+" if unit == "band" else ""),
        cycle=1,
    )


def _name_number(values: Array, suffix: str, place: int) -> str:
    return f"{values[place]:.15g}{suffix}"


def _merged(sizes: Array) -> list[int]:
    """Where each period starts. A unit of under `MIN_ROWS` joins the next, or else the last."""
    edges, passed, total = [0], 0, sizes.sum()
    for start, seen in enumerate(sizes.cumsum()[:-1].tolist(), 1):
        if min(seen - passed, total - seen) >= MIN_ROWS:
            edges.append(start)
            passed = seen
    return [*edges, len(sizes)]
