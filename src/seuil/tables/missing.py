"""What stands for "no value" in the files of R, pandas, databases and spreadsheets."""

import math

import polars as pl

SPACES = " \t\r\n\u00a0\u202f\u2009\u200b\ufeff"
_MARKERS = [
    *("", "?", "\\N", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT"),
    *("None", "NULL", "null", "Null", "(null)"),
    *("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
    *("#VALEUR!", "#NOMBRE!", "#NOM?", "#NUL!"),
]
_DASHES = ["-", "–", "—"]
#: Searching one joined text for spaces is quicker than stripping each cell, but takes a copy.
_JOINED_ROWS = 1_000_000


def _bare(text: str) -> bool:
    return not any(space in text for space in SPACES)


def clean(cells: pl.Series) -> pl.Series:
    """The cells with null for every missing value, and text without the spaces around it."""
    if cells.dtype.is_float():
        return cells.fill_nan(None) if math.isnan(cells.sum()) else cells
    if isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Null):
        cells = cells.cast(pl.String)
    if cells.dtype != pl.String:
        return cells
    if len(cells) > _JOINED_ROWS or not _bare(cells.str.join().item()):
        cells = cells.str.strip_chars(SPACES)
    # Beside "+", a dash is the other class.
    absent = cells.is_in(_MARKERS if (cells == "+").any() else _MARKERS + _DASHES)
    return cells.set(absent.fill_null(False), None) if absent.any() else cells
