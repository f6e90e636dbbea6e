"""The kind of a column that nobody has described: numbers, booleans, dates or text."""

import re
from typing import TYPE_CHECKING

import polars as pl

from seuil.tables import dates, labels, numbers

if TYPE_CHECKING:
    from seuil.tables.io.table import Table

_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?")
# Leading zeros and twenty-digit integers make a code, not a quantity.
_CODE = r"^\s*(?:0\d+|\d{20,})\s*$"
_VERSION = r"^(?:\d\.\d+|\d+\.\d)\.\d\d?$"
# With no more than this share of odd cells, they are slips; with more, the column is text.
_SLIPS = 0.05
_FEW_CATEGORIES = 20


def infer(table: "Table", name: str) -> pl.Series:
    """A column of text as what it spells. A sample rules kinds out; all the cells rule one in."""
    cells = table.frame[name]
    plain = cells.dtype == pl.String and _PLAIN.fullmatch(cells[0] or "")
    if plain and not cells.str.contains(_CODE).any():  # the usual column needs no cleaning
        values = table.numbers(name, strict=False)
        if values.count() == cells.count():
            return values
    text = table.text(name)
    filled = text.drop_nulls()
    if filled.is_empty():
        return text
    if (truths := labels.parse_truths(text)) is not None:
        return truths
    sample = filled.gather_every(1 + len(filled) // 200)
    if _mostly_numbers(sample):
        return _as_numbers(table, name, text)
    if _mostly_dates(sample):
        values = table.dates(name, strict=False)
        if values.count() >= (1 - _SLIPS) * len(filled):
            return values if values.count() == len(filled) else table.dates(name)
    return text


def _mostly_numbers(sample: pl.Series) -> bool:
    if 2 * sample.cast(pl.Float64, strict=False).count() > len(sample):
        return True
    if 2 * sample.str.contains(r"^[^\pL]*(?:[A-Z]{3})?[^\pL]*\d").sum() <= len(sample):
        return False
    bare = sample.to_frame("cell").select(numbers.bare(pl.col("cell"))).to_series()
    return 2 * numbers.parse(sample, bare, "point").count() > len(sample)


def _mostly_dates(sample: pl.Series) -> bool:
    if sample.str.contains(_VERSION).any():
        return False
    if 2 * sample.str.contains(r"[-/. ]\d\d|\d{4}[-/. ]").sum() <= len(sample):
        return False
    return dates.parse_iso(sample) is not None or any(
        2 * dates.parse(sample, order).count() > len(sample)
        for order in ("day-first", "month-first")
    )


def _as_numbers(table: "Table", name: str, text: pl.Series) -> pl.Series:
    if text.str.contains(_CODE).any():
        return text
    values = table.numbers(name, strict=False)
    if values.count() == text.count():
        return values
    if values.count() < (1 - _SLIPS) * text.count():
        return text
    # Among integers, "2A" or "5+" shows that they are codes, and so does "other" among a few.
    odd = text.filter(values.is_null())
    codes = (values == values.floor()).all() and (
        odd.str.contains(r"\d").any() or values.n_unique() <= _FEW_CATEGORIES
    )
    return text if codes else table.numbers(name)
