"""A column of dates or numbers, cut into periods."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from seuil.core.arrays import (
    as_array,
    factorize,
    library,
    one_dimension,
    refuse_missing,
    row_number,
)
from seuil.core.errors import InputError, check_name
from seuil.core.types import Array, ArrayLike, Floats, Ints
from seuil.diagnosis.calibration import bin_of
from seuil.diagnosis.distribution import round_edges
from seuil.diagnosis.slices.binning import as_numbers, objects_as_numbers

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
        return np.asarray(
            (moments.astype(f"M8[{self.code}]").view(np.int64) + self.offset) // self.length
        )

    def name(self, number: int) -> str:
        start = np.datetime64(0, "s").astype(f"M8[{self.code}]") + (
            number * self.length - self.offset
        )
        return self.label(start.astype("M8[s]").item())


UNITS = {
    "hour": _Unit("h", "{:%Y-%m-%d %H:00}".format),
    "day": _Unit("D", "{:%Y-%m-%d}".format),
    "week": _Unit("D", "{:%G-W%V}".format, 7, 3),
    "month": _Unit("M", "{:%Y-%m}".format),
    "quarter": _Unit("M", lambda start: f"{start.year}-Q{(start.month + 2) // 3}", 3),
    "year": _Unit("Y", "{:%Y}".format),
}


class Periods(NamedTuple):
    """Each row's period, as a number that rises by one a period; and a name for each number."""

    unit: str
    numbers: Ints
    name: Callable[[int], str]


def read_times(time: ArrayLike) -> tuple[Floats, bool]:
    """The column as numbers, and whether they are dates, in seconds from 1970."""
    if library(time) != "polars" and not hasattr(time, "iloc"):
        time = one_dimension(as_array(time, "time"), "time")
    if (read := as_numbers(time)) is None:
        codes, values = factorize(time, "time")
        if (read := objects_as_numbers(values) or objects_as_numbers(_iso_dates(values))) is None:
            raise InputError("time mixes dates and other values. Convert it to dates or numbers.")
        read = read[0][codes], read[1]
    if (missing := ~np.isfinite(read[0])).any():
        refuse_missing(missing, "time", row_number)
    return read


def _iso_dates(values: list[object]) -> list[object]:
    def parse(value: object) -> object:
        if isinstance(value, str):
            with suppress(ValueError):
                text = value.strip()
                return dt.datetime.fromisoformat(f"{text}-01" if len(text) == 7 else text)
        elif isinstance(value, dt.date):
            return value
        raise InputError(
            f"time holds {value!r}, which is not a date written year first, such as 2024-03-31 or "
            "2024-03. Convert the column to dates or to numbers."
        )

    return [parse(value) for value in values]


def cut_into_periods(times: Floats, dates: bool, period: str | None) -> Periods:
    """Calendar periods for dates; for numbers, each value if they are few, else even bands."""
    if period is not None:
        check_name(period, UNITS, "period")
    if not dates:
        if period is not None:
            raise InputError(
                f'period="{period}" needs dates, and time holds numbers. Leave it out.'
            )
        return _of_numbers(times)
    moments = times.astype(np.int64).view("M8[s]")
    name = period or _default_unit(moments)
    return Periods(name, UNITS[name].number(moments), UNITS[name].name)


def _default_unit(moments: Array) -> str:
    import polars as pl

    hours = pl.Series(moments.view(np.int64) // 3600).unique().to_numpy().view("M8[h]")
    # Periods that hold rows are counted, so that one stray date does not change the unit.
    counts = {name: len(np.unique(UNITS[name].number(hours))) for name in _PREFERRED}
    fitting = [name for name, count in counts.items() if _ENOUGH <= count <= _TOO_MANY]
    few = [name for name, count in counts.items() if count <= _TOO_MANY]
    return fitting[0] if fitting else max(few, key=counts.__getitem__, default="year")


def _of_numbers(times: Floats) -> Periods:
    import polars as pl

    def text(number: float) -> str:
        return f"{number:.15g}"

    distinct = pl.Series(times).unique()
    if len(distinct) <= _TOO_MANY:
        values = distinct.sort().to_numpy()
        return Periods("value", bin_of(values, times) - 1, lambda n: text(values[n]))
    edges = round_edges(float(times.min()), float(times.max()), _BANDS)
    return Periods("band", bin_of(edges[1:-1], times), lambda n: f"{text(edges[n])}+")
