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
    #: Each sorted row's period, as a number that rises by one a period.
    numbers: Ints
    #: The sorted rows of each period, and its name.
    spans: list[slice]
    labels: list[str]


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
        unit, numbers, label = _of_dates(times, period)
    elif period is None:
        unit, numbers, label = _of_numbers(times.cast(pl.Float64))
    else:
        raise InputError(
            f'The period "{period}" needs dates, and {name} holds numbers. Leave it out.'
        )
    offsets = numbers - numbers.min()
    # NumPy sorts small integers by their digits, in one pass.
    order = np.argsort(offsets.astype(np.uint16) if offsets.max() < 2**16 else offsets, stable=True)
    numbers, order = numbers[order], order if kept is None else kept[order]
    spans = _spans(numbers, None if counts is None else counts[order], unit)
    ends = ((label(int(numbers[s.start])), label(int(numbers[s.stop - 1]))) for s in spans)
    return Calendar(unit, order, numbers, spans, [" – ".join(dict.fromkeys(e)) for e in ends])


_Numbered = tuple[str, Ints, Callable[[int], str]]


def _of_dates(times: pl.Series, period: str | None) -> _Numbered:
    hours = times.dt.epoch("s") // 3600
    distinct = hours.unique().sort().to_numpy()
    name = period or _default_unit(distinct.view("M8[h]"))
    # Placing a row among a few periods is quicker than working out its place in the calendar.
    numbers, firsts = np.unique(UNITS[name].number(distinct.view("M8[h]")), return_index=True)
    return name, numbers[bin_of(distinct[firsts], hours.to_numpy()) - 1], UNITS[name].name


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
    values, distinct = times.to_numpy(), times.unique().sort().to_numpy()
    if len(distinct) <= _TOO_MANY:
        return "value", bin_of(distinct, values) - 1, lambda n: f"{distinct[n]:.15g}"
    edges = round_edges(float(distinct[0]), float(distinct[-1]), _BANDS)
    return "band", bin_of(edges[1:-1], values), lambda n: f"{edges[n]:.15g}+"


def _spans(numbers: Ints, counts: Floats | None, unit: str) -> list[slice]:
    """The rows of each period. One of fewer than `MIN_ROWS` joins the next, or else the last."""
    starts = np.flatnonzero(np.diff(numbers)) + 1
    if len(starts) >= MAX_PERIODS:
        raise InputError(
            f"By {unit}, time makes {len(starts) + 1:,} periods, and the limit is {MAX_PERIODS:,}. "
            "Choose a longer period."
        )
    before = starts if counts is None else counts.cumsum()[starts - 1]
    total = len(numbers) if counts is None else counts.sum()
    edges, passed = [0], 0
    for start, seen in zip(starts.tolist(), before.tolist(), strict=True):
        if min(seen - passed, total - seen) >= MIN_ROWS:
            edges.append(start)
            passed = seen
    return [slice(start, stop) for start, stop in pairwise([*edges, len(numbers)])]
