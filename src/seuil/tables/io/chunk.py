"""Consecutive rows of one file, and their cells as numbers, dates or text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.tables import dates, numbers
from seuil.tables.header import quoted
from seuil.tables.io.source import Source
from seuil.tables.missing import SPACES, clean
from seuil.tables.options import DateOrder, DecimalMark, ReadOptions


@dataclass(frozen=True)
class Reading:
    """The files read together, and what has been settled about them so that all rows agree."""

    sources: Sequence[Source]
    options: ReadOptions
    shown: dict[tuple[object, ...], Any] = field(default_factory=dict)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """`frame` holds the rows of `source` from `start` on, or only those at `start + kept`."""

    reading: Reading
    source: Source
    frame: pl.DataFrame
    start: int = 0
    kept: pl.Series | None = None

    def locate(self, row: int) -> str:
        return self.source.locate(self.start + (row if self.kept is None else self.kept[row]))

    def filter(self, keep: pl.Series) -> "Part":
        kept = keep.arg_true() if self.kept is None else self.kept.filter(keep)
        return replace(self, frame=self.frame.filter(keep), kept=kept)

    def cells(self, name: str) -> pl.Series:
        return clean(self.frame.get_column(name))

    def text(self, name: str) -> pl.Series:
        cells = self.cells(name)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f'Column "{name}" of {self.source.name} holds {cells.dtype} values, '
                "where one plain value a row is needed. Choose another column."
            )
        text = as_text(cells)
        # macOS stores an accent apart from its letter, and word processors curl apostrophes and
        # harden spaces.
        accented = text.filter(text.str.len_chars() < text.str.len_bytes())
        if accented.str.contains("[\u0300-\u036f’\u00a0\u202f]").any():
            return text.str.normalize("NFC").str.replace_many(
                {"’": "'", "\u00a0": " ", "\u202f": " "}
            )
        return text

    def numbers(self, name: str) -> pl.Series:
        """Null where a cell is missing or is not a number."""
        cells = self.frame.get_column(name)
        commas = "comma" in (self.reading.options.decimal, self.source.decimal)
        if cells.dtype == pl.String and (plain := numbers.parse_quickly(cells, commas)) is not None:
            return clean(plain)
        cells = clean(cells)
        if cells.dtype.is_numeric():
            return numbers.narrowed(cells)
        if cells.dtype == pl.Boolean:
            return cells.cast(pl.Int64)
        text = cells if cells.dtype == pl.String else self.text(name)
        values = numbers.parse_quickly(text, commas)
        if values is None:
            bare = _evaluate(text, numbers.bare)
            two_ways = _evaluate(bare, numbers.reads_two_ways) & ~text.str.contains(r"\d\s\d")
            mark = self._decimal_mark(name, bare, two_ways) if two_ways.any() else None
            values = numbers.parse(text, bare, mark)
        return clean(values)

    def _decimal_mark(self, name: str, bare: pl.Series, two_ways: pl.Series) -> DecimalMark:
        mark: DecimalMark | None = self._shown(name, bare, _decimal_shown, [self.source])
        if mark := mark or self.reading.options.decimal:
            return mark
        dialect = self.source.dialect
        elsewhere = self.source.decimal
        if not bare.filter(two_ways).str.contains(",", literal=True).any():
            if elsewhere != "comma":
                return "point"
        elif elsewhere:
            return elsewhere
        elif dialect and dialect.separator == ";":
            return "comma"
        raise self.error(
            name,
            two_ways,
            "may have decimals or thousands. "
            "Say which mark is the decimal one with --decimal comma or --decimal point",
        )

    def dates(self, name: str) -> pl.Series:
        """Null where a cell is missing or is not a date."""
        cells = self.cells(name)
        if cells.dtype == pl.Date:
            return cells
        if cells.dtype == pl.Datetime:
            return dates.naive(cells)
        text = cells if cells.dtype == pl.String else self.text(name)
        if (values := dates.parse_iso(text)) is not None:
            return values
        return dates.parse(text, self.reading.options.dates or self._date_order(name, text))

    def _date_order(self, name: str, text: pl.Series) -> DateOrder | None:
        distinct = text.unique()
        two_ways = _evaluate(distinct, dates.reads_two_ways).any()
        sources = [self.source, *self.reading.sources] if two_ways else []
        order: DateOrder | None = self._shown(name, distinct, dates.order_shown, sources)
        if two_ways and not order:
            raise self.error(
                name,
                _evaluate(text, dates.reads_two_ways),
                "reads both day first and month first, and no other date settles it. "
                "Pass --dates day-first or --dates month-first",
            )
        return order

    def _shown(
        self,
        name: str,
        text: pl.Series,
        evidence: Callable[[pl.Expr], pl.Expr],
        sources: Sequence[Source],
    ) -> Any:
        """The first answer of `evidence`: on earlier rows, on these, then on all of `sources`."""
        shown = self.reading.shown
        mine = (self.source, name, evidence)
        if shown.get(mine) is None and (answer := _evaluate(text, evidence).item()):
            shown[mine] = answer
        for source in sources:
            if shown.get(mine) is None:
                theirs = (source, name, evidence)
                if theirs not in shown:
                    cells = pl.col(source.find(name)).cast(pl.String).str.strip_chars(SPACES)
                    shown[theirs] = source.query(evidence(cells)).item()
                shown[mine] = shown[theirs]
        return shown.get(mine)

    def error(self, name: str, bad: pl.Series, complaint: str) -> InputError:
        """An error about the first cell of column `name` where `bad` is true."""
        row = bad.arg_true()[0]
        value = quoted([self.text(name)[row]])
        return InputError(f'{self.locate(row)}, column "{name}": {value} {complaint}.')


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as a spreadsheet shows them: a typed file's code 44.0 is a CSV file's "44"."""
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String)


def _decimal_shown(text: pl.Expr) -> pl.Expr:
    return numbers.decimal_shown(numbers.bare(text))


def _evaluate(text: pl.Series, expression: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    return text.to_frame("cell").lazy().select(expression(pl.col("cell"))).collect().to_series()
