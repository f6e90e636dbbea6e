"""The rows of one day are seldom independent, so a time column also gives groups of rows."""

import numpy as np

from seuil.core.arrays import factorize, refuse_missing, row_number
from seuil.core.rows import TimeGroups
from seuil.core.types import ArrayLike
from seuil.decision.groups import unix_ticks_per_second
from seuil.tables.kinds import read_times

_SECONDS_PER_DAY = 86_400


def time_groups(time: ArrayLike) -> TimeGroups:
    """Number the days of dates, timestamps and Unix times. Any other number is its own period.

    Dates that are all a week or more apart, such as months, are called periods too.

    >>> time_groups(["2025-01-13 09:00", "2025-01-13 17:30", "2025-01-14 08:00"]).codes.tolist()
    [0, 0, 1]
    >>> time_groups(["2025-01", "2025-02"]).unit
    'period'
    """
    times = read_times(time).alias("")
    times = times.fill_nan(None) if times.dtype.is_float() else times
    if times.has_nulls():
        refuse_missing(times.is_null().to_numpy(), "time", row_number)
    if times.dtype.is_temporal():
        values = times.dt.date().to_physical().to_numpy()
    else:
        values = times.to_numpy()
        if (ticks := unix_ticks_per_second(values.min(), values.max())) is None:
            return TimeGroups(factorize(values, "time")[0], "period")
        values = values // (ticks * _SECONDS_PER_DAY)
    codes, days = factorize(values, "time")
    gaps = np.diff(np.sort(days))
    return TimeGroups(codes, "period" if len(gaps) and gaps.min() >= 7 else "day")
