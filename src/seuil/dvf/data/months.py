"""Calendar months as whole numbers, so that a lag is a subtraction."""

import re
from datetime import date

import polars as pl

from seuil.core.errors import InputError

MONTH = (pl.col("date").dt.year() * 12 + pl.col("date").dt.month() - 1).alias("month")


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
