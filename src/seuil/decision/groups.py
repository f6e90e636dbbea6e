"""The groups that a cap applies to, from a user's `per` column. A timestamp means its day."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np

from seuil.core.arrays import as_array, factorize, library
from seuil.core.errors import InputError
from seuil.core.types import ArrayLike, Ints

_ISO_TIME = re.compile(r"\s*(\d{4}-\d\d-\d\d)(?:[T ]\d\d.*)?\s*")
_OTHER_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+")
#: A time of day beside a date, with any separator or with none, as in "20250131T103000".
_TIMESTAMP = re.compile(
    r".*\d{2}.*(\d[:h]\d\d|\d[ _T-]\d\d?\.\d\d\.\d\d\b).*"
    r"|(19|20)\d\d(0[1-9]|1[012])[0-3]\d[ _T-]?[012]\d[0-5]\d([0-5]\d)?Z?"
)
#: Unix time from 1998 to 2033, by the number of ticks in a second.
UNIX_TIMES = {ticks: (9e8 * ticks, 1.99e9 * ticks) for ticks in (1, 10**3, 10**6, 10**9)}
#: A spreadsheet's days, from 1980 to 2049.
SPREADSHEET_DAYS = 29_221, 54_789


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


def _typed_times_as_days(per: Any, name: str) -> Any:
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
    """The ticks in a second if numbers in this range look like Unix times; otherwise None."""
    ranges = UNIX_TIMES.items()
    return next((ticks for ticks, (low, high) in ranges if low <= lowest <= highest <= high), None)


def are_timestamps(distinct: list[Any]) -> bool:
    """Whether most values are written as a date with a time of day, in any format."""
    sample = distinct[:: 1 + len(distinct) // 200]
    return 2 * sum(bool(_TIMESTAMP.fullmatch(str(value).strip())) for value in sample) > len(sample)


def _refuse_unread_times(distinct: list[Any], name: str) -> None:
    seem_times = are_timestamps(distinct)
    if all(isinstance(value, int | float) for value in distinct):
        low, high = min(distinct), max(distinct)
        are_serials = SPREADSHEET_DAYS[0] <= low <= high <= SPREADSHEET_DAYS[1]
        seem_times |= unix_ticks_per_second(low, high) is not None
        seem_times |= are_serials and any(value % 1 for value in distinct)
        cure = "Convert them to dates if they are times, or to text if they are identifiers."
    else:
        dates = [text for value in distinct if _OTHER_DATE.fullmatch(text := str(value).strip())]
        # Dates that are all written in one way, with no time of day, are already one group a day.
        forms = {re.sub(r"\d", "0", text) for text in dates}
        seem_times |= 2 * len(dates) > len(distinct) and len(forms) > 1
        cure = "Convert the column to dates, or write it in ISO 8601, such as 2025-01-31."
    if seem_times:
        raise InputError(
            f"{name} holds values that look like times, such as {distinct[0]!r}, and seuil cannot "
            f"tell their day. {cure}"
        )
