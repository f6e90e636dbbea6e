"""Calendar months as whole numbers, so that a lag is a subtraction, and DVF's release calendar."""

import re
from datetime import date

import polars as pl

from seuil.core.errors import InputError

MONTH = (pl.col("date").dt.year() * 12 + pl.col("date").dt.month() - 1).alias("month")

# April's release ends with December, and October's with June. Each may come as late as the end of
# its month, so it counts from the next: five months after the last one that it holds.
_RELEASE_MONTHS, _RELEASE_DELAY = 6, 5


def newest_published(month: int, lag: int | None = None) -> int:
    """The newest month whose sales are known all through `month`. `lag` replaces the calendar.

    >>> [month_name(newest_published(parse_month(m))) for m in ("2025-04", "2025-05", "2025-11")]
    ['2024-06', '2024-12', '2025-06']
    """
    if lag is not None:
        return month - lag
    return (month - _RELEASE_DELAY + 1) // _RELEASE_MONTHS * _RELEASE_MONTHS - 1


def first_knowing(month: int, lag: int | None = None) -> int:
    """The first month all through which the sales of `month` are known.

    >>> month_name(first_knowing(parse_month("2024-03")))
    '2024-11'
    """
    if lag is not None:
        return month + lag
    return (month // _RELEASE_MONTHS + 1) * _RELEASE_MONTHS - 1 + _RELEASE_DELAY


def first_day(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


def month_name(month: int) -> str:
    """Write a month as YYYY-MM.

    >>> month_name(parse_month("2025-01") - 6)
    '2024-07'
    """
    return f"{first_day(month):%Y-%m}"


def parse_month(text: str) -> int:
    found = re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text.strip())
    if not found:
        raise InputError(f'"{text}" is not a month. Write it as YYYY-MM, such as 2025-01.')
    return int(found[1]) * 12 + int(found[2]) - 1
