"""A column's cells as the user wrote them, read as text, numbers, yes and no, or dates."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from seuil.core.arrays import row_number
from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables import dates, labels, numbers
from seuil.tables.columns import as_text, is_plain
from seuil.tables.header import is_pattern, quoted
from seuil.tables.options import DEFAULTS, DateOrder, DecimalMark, ReadOptions

SPACES = " \t\r\n\u00a0\u202f\u2009\u200b\ufeff"
#: Missing in any column: blanks, and the errors of spreadsheets.
_ALWAYS_MISSING = [
    *("", "\\N", "<NA>", "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
    *("#NULL!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#NUL!"),
]
#: Missing among numbers, dates and yes/no values; values among other text.
_MISSING_WORDS = [
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "none", "null", "(null)", "missing"),
    *("nc", "n/c", "n.c.", "n.c", "nd", "n/d", "n.d.", "n.d", "nr", "n.r.", "s.o."),
    *("?", ".", "..", "...", "-", "--", "–", "—"),
]
_MISSING_MARKERS = [
    "NaN",
    "NaT",
    *{f(word) for word in _MISSING_WORDS for f in (str, str.upper, str.title)},
]
_TYPOGRAPHY = {"’": "'", "\u00a0": " ", "\u202f": " "}
#: Searching one joined text is quicker than looking at each cell, but takes a copy.
_JOINED_ROWS = 1_000_000

#: Gives the date order or the decimal mark that a column of text proves, or null.
NotationDetector = Callable[[pl.Expr], pl.Expr]


class RawColumn:
    """A column before conversion. Each conversion gives null for a missing or unreadable cell.

    This class serves columns passed from Python. `FileColumn` adds line numbers, and uses the rest
    of the file to settle ambiguous values.
    """

    #: The decimal mark of the other columns, and the one that the file's separator suggests.
    decimal_of_other_columns: DecimalMark | None = None
    decimal_of_separator: DecimalMark | None = None
    #: The key of the message that ends the error about a non-numeric cell in a numeric feature.
    advice_for_codes = "codes-as-categorical"

    def __init__(self, raw: pl.Series, options: ReadOptions = DEFAULTS) -> None:
        self.name = raw.name
        self.raw = raw.alias(f"{raw.name} (1)") if is_pattern(raw.name) else raw
        self.options = options
        #: The options, completed with the date order and the decimal mark detected so far.
        self.notation = options

    def locate(self, row: int) -> str:
        return row_number(row)

    def advice(self, options: str, kind: str) -> str:
        """The sentence that tells the user how to resolve ambiguous cells."""
        return message("convert-first", kind=kind, options=options)

    def detect_notation(
        self, text: pl.Series, detector: NotationDetector, *, other_files: bool = False
    ) -> Any:
        """The date order or the decimal mark that `detector` finds in the column, or `None`."""
        return evaluate(text, detector).item()

    def error(self, bad: pl.Series, complaint: str) -> InputError:
        """An error about the first cell where `bad` is true."""
        return self.error_at(bad, f"{quoted([self.text[bad.arg_true()[0]]])} {complaint}")

    def error_at(self, bad: pl.Series, fault: str) -> InputError:
        """An error that starts with the place of the first cell where `bad` is true."""
        return InputError(
            message("in-cell", place=self.locate(bad.arg_true()[0]), name=self.name, fault=fault)
        )

    @cached_property
    def text(self) -> pl.Series:
        """The cells as stripped text, with accents and apostrophes in one standard form."""
        if not is_plain(self.raw):
            fields = [f"{self.name}.{f.name}" for f in getattr(self.raw.dtype, "fields", ())]
            cure = (
                message("name-a-field", fields=quoted(fields)) if fields else message("convert-it")
            )
            raise InputError(message("nested-column", name=self.name, cure=cure))
        text = as_text(self.raw)
        # A column of categories is usually clean, which its few distinct values can show.
        repeats = len(text) > 10_000 and text.head(1000).n_unique() < 500
        if repeats and _cleaned(distinct := text.unique()).equals(distinct):
            return text
        return _cleaned(text)

    @cached_property
    def present(self) -> pl.Series:
        """The cells with markers such as "NA" set to null, as numbers, dates and booleans need."""
        dtype = self.raw.dtype
        if dtype.is_float():
            return self.raw.fill_nan(None) if math.isnan(self.raw.sum()) else self.raw
        if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
            return self.raw
        return _set_null(self.text, self.text.is_in(_MISSING_MARKERS))

    def booleans(self) -> pl.Series:
        cells = self.present
        return cells if cells.dtype == pl.Boolean else labels.truths(as_text(cells))

    def numbers(self, typical: float | None = None) -> pl.Series:
        """Integers or floats, to the last digit. Durations are in seconds, like times of day.

        `typical` is the size that the column's values had elsewhere, if that is known.
        """
        commas = "comma" in (self.options.decimal, self.decimal_of_other_columns)
        values = numbers.parse_quickly(self.raw, commas) if self.raw.dtype == pl.String else None
        if values is not None:
            return RawColumn(values).present
        cells = self.present
        if cells.dtype.is_numeric():
            return numbers.narrowed(cells)
        if cells.dtype == pl.Boolean:
            return cells.cast(pl.Int64)
        if cells.dtype == pl.Duration:
            return cells.dt.total_microseconds() / 1e6
        if cells.dtype == pl.Time:
            return cells.to_physical() / 1e9
        text = as_text(cells)
        if (values := numbers.parse_quickly(text, commas)) is None:
            bare = evaluate(text, numbers.bare)
            ambiguous = bare.str.contains(numbers.AMBIGUOUS) & ~text.str.contains(r"\d\s\d")
            mark = self._decimal_mark(bare, ambiguous, typical) if ambiguous.any() else None
            self.notation = replace(self.notation, decimal=mark or self.notation.decimal)
            values = numbers.parse(text, bare, mark)
        return RawColumn(values).present

    def _decimal_mark(
        self, bare: pl.Series, ambiguous: pl.Series, typical: float | None
    ) -> DecimalMark:
        mark: DecimalMark | None = self.detect_notation(bare, numbers.detect_decimal_mark)
        commas = bare.filter(ambiguous).str.contains(",", literal=True).any()
        if not (mark or self.options.decimal):
            if commas:
                mark = self.decimal_of_other_columns or self.decimal_of_separator
            elif self.decimal_of_other_columns != "comma":
                mark = "point"
        if commas and mark == "comma" and numbers.suggest_thousands(bare, ambiguous, typical):
            mark = None
        if mark := mark or self.options.decimal:
            return mark
        advice = self.advice(message("decimal-options"), "numbers")
        raise self.error(ambiguous, message("ambiguous-number", advice=advice))

    def dates(self, *, utc: bool = False) -> pl.Series:
        """Dates, or times in microseconds. One with a zone gives its local time, unless `utc`."""
        cells = self.present
        if cells.dtype == pl.Date:
            return cells
        if cells.dtype == pl.Datetime:
            return dates.naive(cells, utc=utc)
        text = as_text(cells)
        if (values := dates.parse_iso(text, utc=utc)) is not None:
            return values
        order = self.options.dates or self._date_order(text)
        self.notation = replace(self.notation, dates=order)
        return dates.parse(text, order, utc=utc)

    def _date_order(self, text: pl.Series) -> DateOrder | None:
        distinct = text.unique()
        ambiguous = evaluate(distinct, dates.is_ambiguous).any()
        order: DateOrder | None = self.detect_notation(
            distinct, dates.detect_order, other_files=ambiguous
        )
        if ambiguous and not order:
            short_years = distinct.str.contains(dates.SHORT_YEAR).any()
            raise self.date_order_error(evaluate(text, dates.is_ambiguous), short_years)
        return order

    def date_order_error(self, bad: pl.Series, short_years: bool) -> InputError:
        """The error for dates whose order of day, month and year is ambiguous."""
        options = message("date-options")
        if short_years:
            options = message("date-options-with-year")
        advice = self.advice(options, "dates")
        return self.error(bad, message("ambiguous-date", advice=advice))


def evaluate(text: pl.Series, expression: NotationDetector) -> pl.Series:
    return text.to_frame("cell").lazy().select(expression(pl.col("cell"))).collect().to_series()


def _cleaned(text: pl.Series) -> pl.Series:
    joined = text.str.join().item() if len(text) <= _JOINED_ROWS else None
    if joined is None or any(space in joined for space in SPACES):
        text = text.str.strip_chars(SPACES)
    # macOS stores an accent apart from its letter, and word processors curl apostrophes and
    # harden spaces.
    plain = joined is not None and joined.isascii()
    if not plain and text.str.contains("[\u0300-\u036f’\u00a0\u202f]").any():
        text = text.str.normalize("NFC").str.replace_many(_TYPOGRAPHY)
    return _set_null(text, text.is_in(_ALWAYS_MISSING))


def _set_null(text: pl.Series, missing: pl.Series) -> pl.Series:
    return text.set(missing.fill_null(False), None) if missing.any() else text
