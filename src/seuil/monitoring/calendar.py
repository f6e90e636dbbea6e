"""A column of dates or numbers, cut into periods."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from itertools import pairwise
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


UNITS = {
    "hour": _Unit("h", "{:%Y-%m-%d %H:00}".format),
    "day": _Unit("D", "{:%Y-%m-%d}".format),
    "week": _Unit("D", "{:%G-W%V}".format, 7, 3),
    "month": _Unit("M", "{:%Y-%m}".format),
    "quarter": _Unit("M", lambda start: f"{start.year}-Q{(start.month + 2) // 3}", 3),
    "year": _Unit("Y", "{:%Y}".format),
}


class Calendar(NamedTuple):
    """Rows sorted by period."""

    unit: str
    #: Where each sorted row was.
    order: Ints
    #: The sorted rows of each period, and its name.
    spans: list[slice]
    labels: list[str]
    #: For each unit that holds rows: a number that rises by one a unit, and its first sorted row.
    numbers: Ints
    starts: Ints

    def known(self, span: slice, lag: int) -> int:
        """How many sorted rows come more than `lag` units before a period."""
        number = self.numbers[self.starts.searchsorted(span.start)]
        return int(self.starts[self.numbers.searchsorted(number - lag)])


def cut_into_periods(
    time: ArrayLike,
    period: str | None,
    counts: Floats | None = None,
    name: str = "time",
    locate: Locate = row_number,
) -> Calendar:
    """Calendar periods for dates; for numbers, each value if they are few, else even bands.

    Rows whose count is 0 are left out.
    """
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
        unit, places, numbers, label = _of_dates(times, period)
    elif period is None:
        unit, places, numbers, label = _of_numbers(times.cast(pl.Float64))
    else:
        raise InputError(
            f'The period "{period}" needs dates, and {name} holds numbers. Leave it out.'
        )
    if len(numbers) > MAX_PERIODS:
        raise InputError(
            f"By {unit}, {name} makes {len(numbers):,} periods, and the limit is {MAX_PERIODS:,}. "
            "Choose a longer period."
        )
    # NumPy sorts small integers by their digits, in one pass.
    places = places.astype(np.uint16)
    in_order = (places[1:] >= places[:-1]).all()
    order = np.arange(len(places)) if in_order else places.argsort(stable=True)
    ends = (places if in_order else places[order]).searchsorted(
        np.arange(len(numbers) + 1, dtype=np.uint16)
    )
    order = order if kept is None else kept[order]
    sizes = np.diff(ends) if counts is None else np.add.reduceat(counts[order], ends[:-1])
    runs = list(pairwise(_merged(sizes)))
    spans = [slice(int(ends[first]), int(ends[stop])) for first, stop in runs]
    names = (
        dict.fromkeys(label(int(n)) for n in numbers[[first, stop - 1]]) for first, stop in runs
    )
    return Calendar(unit, order, spans, [" – ".join(each) for each in names], numbers, ends[:-1])


#: The unit; each row's place among the numbers of the units that hold rows; those; their names.
_Numbered = tuple[str, Ints, Ints, Callable[[int], str]]


def _of_dates(times: pl.Series, period: str | None) -> _Numbered:
    hours = times.cast(pl.Datetime("us")).to_physical().to_numpy() // 3_600_000_000
    distinct = pl.Series(hours).unique().sort().to_numpy()
    name = period or _default_unit(distinct.view("M8[h]"))
    # Placing a row among a few periods is quicker than working out its place in the calendar.
    numbers, firsts = np.unique(UNITS[name].number(distinct.view("M8[h]")), return_index=True)
    return name, bin_of(distinct[firsts], hours) - 1, numbers, UNITS[name].name


def _default_unit(hours: Array) -> str:
    numbers = {name: UNITS[name].number(hours) for name in _PREFERRED}
    # Periods that hold rows are counted, so that one stray date does not change the unit.
    counts = {name: len(np.unique(numbers[name])) for name in _PREFERRED}
    for name in ("year", "quarter"):  # as "2022Q1" is read as its first day
        if len(hours) > 1 and (UNITS[name].start(numbers[name]) == hours).all():
            return name
    fitting = [name for name, count in counts.items() if _ENOUGH <= count <= _TOO_MANY]
    few = [name for name, count in counts.items() if count <= _TOO_MANY]
    return fitting[0] if fitting else max(few, key=counts.__getitem__, default="year")


def _of_numbers(times: pl.Series) -> _Numbered:
    distinct = times.unique().sort().to_numpy()
    unit, edges, sign = "value", distinct, ""
    if len(distinct) > _TOO_MANY:
        unit, edges, sign = "band", round_edges(distinct[0], distinct[-1], _BANDS)[:-1], "+"
    numbers = np.unique(bin_of(edges, distinct) - 1)
    places = bin_of(edges[numbers], times.to_numpy()) - 1
    return unit, places, numbers, lambda number: f"{edges[number]:.15g}{sign}"


def _merged(sizes: Array) -> list[int]:
    """Where each period starts. A unit of under `MIN_ROWS` joins the next, or else the last."""
    edges, passed, total = [0], 0, sizes.sum()
    for start, seen in enumerate(sizes.cumsum()[:-1].tolist(), 1):
        if min(seen - passed, total - seen) >= MIN_ROWS:
            edges.append(start)
            passed = seen
    return [*edges, len(sizes)]
