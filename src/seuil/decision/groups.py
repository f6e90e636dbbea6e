"""The groups that a cap applies to, from a user's `per` column. A timestamp means its day."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np

from seuil.core.arrays import as_array, factorize, library
from seuil.core.errors import InputError
from seuil.core.types import ArrayLike, Ints

_ISO_TIME = re.compile(r"\s*(\d{4}-\d\d-\d\d)(?:[T ]\d\d.*)?\s*")
_OTHER_TIME = re.compile(r"\d+[-/.]\w+[-/.]\d+|.*\d{2}.*\d[:h]\d\d.*")
#: Unix time from 1998 to 2033, in seconds and in milliseconds.
_UNIX_TIMES = {1: (9e8, 1.99e9), 1000: (9e11, 1.99e12)}


class Groups(NamedTuple):
    """The group of each row."""

    #: From 0 to `n_groups - 1`, in order of appearance.
    codes: Ints
    n_groups: int
    #: Whether the column held dates or timestamps, so that each group is one day.
    by_day: bool


def group_codes(per: ArrayLike, name: str = "per") -> Groups:
    """Number the groups of a column: days for dates and timestamps, distinct values otherwise.

    A timestamp with a time zone belongs to its local day. Text in ISO 8601 is read as times. Other
    values that seem to be times are refused, because one day could count as several groups.

    >>> group_codes(["2025-01-13 09:00", "2025-01-13T17:30:00", "2025-01-14"]).codes.tolist()
    [0, 0, 1]
    """
    codes, distinct = factorize(_typed_times_as_days(per, name), name)
    codes = codes.astype(np.intp, copy=False)
    days = [_day(value) for value in distinct]
    if days and all(days):
        day_codes, distinct_days = factorize(days, name)
        return Groups(day_codes.astype(np.intp)[codes], len(distinct_days), by_day=True)
    if distinct:
        _refuse_unread_times(distinct, name)
    return Groups(codes, len(distinct), by_day=False)


def _typed_times_as_days(per: ArrayLike, name: str) -> ArrayLike:
    """Drop the time of day from a whole column at once, where its type allows."""
    source = library(per)
    if source in ("polars", "pyarrow") and not hasattr(type(per), "columns"):
        import polars as pl

        series = pl.Series(per)
        return series.dt.date() if series.dtype == pl.Datetime else series
    if source == "pandas":
        if getattr(per, "dtype", np.dtype(object)).kind != "M":
            return per
        if getattr(per.dtype, "tz", None):
            per = (per.dt if hasattr(per, "dt") else per).tz_localize(None)
    array = as_array(per, name)
    return array.astype("datetime64[D]") if array.dtype.kind == "M" else array


def _day(value: Any) -> str | None:
    """The day of a date or a timestamp, in ISO 8601; None for any other value."""
    is_time = isinstance(value, str | datetime.date | np.datetime64)
    match = _ISO_TIME.fullmatch(str(value)) if is_time else None
    return match[1] if match else None


def unix_ticks_per_second(lowest: float, highest: float) -> int | None:
    """1 or 1000 if numbers in this range look like Unix times; otherwise None."""
    ranges = _UNIX_TIMES.items()
    return next((ticks for ticks, (low, high) in ranges if low <= lowest <= highest <= high), None)


def _refuse_unread_times(distinct: list[Any], name: str) -> None:
    if all(isinstance(value, int | float) for value in distinct):
        seem_times = unix_ticks_per_second(min(distinct), max(distinct)) is not None
        cure = "Convert them to dates if they are Unix times, or to text if they are identifiers."
    else:
        texts = [str(value).strip() for value in distinct]
        times = [text for text in texts if _OTHER_TIME.fullmatch(text)]
        # Dates that are all written in one way, with no time of day, are already one group a day.
        forms = {re.sub(r"\d", "0", text) for text in times}
        seem_times = 2 * len(times) > len(texts) and (
            len(forms) > 1 or any(re.search("0[:h]0", form) for form in forms)
        )
        cure = "Convert the column to dates, or write it in ISO 8601, such as 2025-01-31."
    if seem_times:
        raise InputError(
            f"{name} holds values that look like times, such as {distinct[0]!r}, and seuil cannot "
            f"tell their day. {cure}"
        )
