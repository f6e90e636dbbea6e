"""A column's cells as the user wrote them, read as text, numbers, yes and no, or dates."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from seuil.core.arrays import row_number
from seuil.core.errors import InputError
from seuil.tables import dates, labels, numbers
from seuil.tables.columns import as_text, is_plain
from seuil.tables.header import is_pattern, quoted
from seuil.tables.options import DEFAULTS, DateOrder, DecimalMark, ReadOptions

SPACES = " \t\r\n\u00a0\u202f\u2009\u200b\ufeff"
#: Missing in any column: blanks, and the errors of spreadsheets.
_VOID = [
    *("", "\\N", "<NA>", "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
    *("#NULL!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#NUL!"),
]
#: Missing among numbers, dates and yes/no values; values among other text.
_WORDS = [
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "none", "null", "(null)", "missing"),
    *("nc", "n/c", "n.c.", "n.c", "nd", "n/d", "n.d.", "n.d", "nr", "n.r.", "s.o."),
    *("?", ".", "..", "...", "-", "--", "–", "—"),
]
_MARKERS = ["NaN", "NaT", *{f(word) for word in _WORDS for f in (str, str.upper, str.title)}]
_TYPOGRAPHY = {"’": "'", "\u00a0": " ", "\u202f": " "}
#: Searching one joined text is quicker than looking at each cell, but takes a copy.
_JOINED_ROWS = 1_000_000

#: What a whole column of text shows of its notation, or null.
Evidence = Callable[[pl.Expr], pl.Expr]


class RawColumn:
    """Cells in one notation. Each reading gives null for a cell that is missing or unreadable.

    These are a Python caller's cells: those of a file also know their line and their neighbours.
    """

    #: The decimal mark of the other columns, and the one that the file's separator suggests.
    decimal_nearby: DecimalMark | None = None
    decimal_implied: DecimalMark | None = None
    #: The other cure for a cell that is no number among a feature's numbers.
    if_codes = " or, if the column holds codes, give it a categorical type"

    def __init__(self, raw: pl.Series, options: ReadOptions = DEFAULTS) -> None:
        self.name = raw.name
        self.raw = raw.alias(f"{raw.name} (1)") if is_pattern(raw.name) else raw
        self.options = options
        #: The options, with what the readings so far have settled.
        self.notation = options

    def locate(self, row: int) -> str:
        return row_number(row)

    def advice(self, options: str, kind: str) -> str:
        """How to settle cells that read two ways."""
        return f"Convert the column to {kind} first (a command takes {options})"

    def shown(self, text: pl.Series, evidence: Evidence, *, other_files: bool = False) -> Any:
        """What the column shows of its notation."""
        return evaluate(text, evidence).item()

    def error(self, bad: pl.Series, complaint: str) -> InputError:
        """An error about the first cell where `bad` is true."""
        return self.error_at(bad, f"{quoted([self.text[bad.arg_true()[0]]])} {complaint}")

    def error_at(self, bad: pl.Series, message: str) -> InputError:
        """An error that starts with the place of the first cell where `bad` is true."""
        return InputError(f'{self.locate(bad.arg_true()[0])}, column "{self.name}": {message}.')

    @cached_property
    def text(self) -> pl.Series:
        """Without the spaces around it, and with one form for each accent and apostrophe."""
        if not is_plain(self.raw):
            fields = [f"{self.name}.{f.name}" for f in getattr(self.raw.dtype, "fields", ())]
            cure = f"Name one of its fields: {quoted(fields)}" if fields else "Convert it"
            raise InputError(
                f'Column "{self.name}" holds lists or other objects, where one plain value a '
                f"row is needed. {cure}, or choose another column."
            )
        text = as_text(self.raw)
        joined = text.str.join().item() if len(text) <= _JOINED_ROWS else None
        if joined is None or any(space in joined for space in SPACES):
            text = text.str.strip_chars(SPACES)
        # macOS stores an accent apart from its letter, and word processors curl apostrophes and
        # harden spaces.
        plain = joined is not None and joined.isascii()
        if not plain and text.str.contains("[\u0300-\u036f’\u00a0\u202f]").any():
            text = text.str.normalize("NFC").str.replace_many(_TYPOGRAPHY)
        return _without(text, text.is_in(_VOID))

    @cached_property
    def present(self) -> pl.Series:
        """The cells of a column of numbers, dates or yes/no values, where "NA" is missing."""
        dtype = self.raw.dtype
        if dtype.is_float():
            return self.raw.fill_nan(None) if math.isnan(self.raw.sum()) else self.raw
        if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
            return self.raw
        return _without(self.text, self.text.is_in(_MARKERS))

    def booleans(self) -> pl.Series:
        cells = self.present
        return cells if cells.dtype == pl.Boolean else labels.truths(as_text(cells))

    def numbers(self, typical: float | None = None) -> pl.Series:
        """Integers or floats, to the last digit. Durations are in seconds, like times of day.

        `typical` is the size that the column's values had elsewhere, if that is known.
        """
        commas = "comma" in (self.options.decimal, self.decimal_nearby)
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
            two_ways = bare.str.contains(numbers.TWO_WAYS) & ~text.str.contains(r"\d\s\d")
            mark = self._decimal_mark(bare, two_ways, typical) if two_ways.any() else None
            self.notation = replace(self.notation, decimal=mark or self.notation.decimal)
            values = numbers.parse(text, bare, mark)
        return RawColumn(values).present

    def _decimal_mark(
        self, bare: pl.Series, two_ways: pl.Series, typical: float | None
    ) -> DecimalMark:
        mark: DecimalMark | None = self.shown(bare, numbers.decimal_shown)
        commas = bare.filter(two_ways).str.contains(",", literal=True).any()
        if not (mark or self.options.decimal):
            if commas:
                mark = self.decimal_nearby or self.decimal_implied
            elif self.decimal_nearby != "comma":
                mark = "point"
        if commas and mark == "comma" and numbers.suggest_thousands(bare, two_ways, typical):
            mark = None
        if mark := mark or self.options.decimal:
            return mark
        advice = self.advice("--decimal comma or --decimal point", "numbers")
        raise self.error(two_ways, f"may have decimals or thousands. {advice}")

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
        two_ways = evaluate(distinct, dates.reads_two_ways).any()
        order: DateOrder | None = self.shown(distinct, dates.order_shown, other_files=two_ways)
        if two_ways and not order:
            short_years = distinct.str.contains(dates.SHORT_YEAR).any()
            raise self.unordered(evaluate(text, dates.reads_two_ways), short_years)
        return order

    def unordered(self, bad: pl.Series, short_years: bool) -> InputError:
        """The error for dates whose fields may be in several orders."""
        options = "--dates day-first or --dates month-first"
        if short_years:
            options = "--dates day-first, --dates month-first or --dates year-first"
        advice = self.advice(options, "dates")
        return self.error(bad, f"reads in several ways, and no other date settles it. {advice}")


def evaluate(text: pl.Series, expression: Evidence) -> pl.Series:
    return text.to_frame("cell").lazy().select(expression(pl.col("cell"))).collect().to_series()


def _without(text: pl.Series, missing: pl.Series) -> pl.Series:
    return text.set(missing.fill_null(False), None) if missing.any() else text
