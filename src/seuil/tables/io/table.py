"""Rows read from files: their cells untouched, typed views of them, and where each came from."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import polars as pl

from seuil.core.errors import InputError
from seuil.tables import dates, labels
from seuil.tables.header import find_column
from seuil.tables.io.chunk import Part, as_text
from seuil.tables.io.source import Dialect
from seuil.tables.kinds import infer


class Table:
    """Every method takes a name in any letter case, and gives null for a missing value."""

    def __init__(self, parts: Sequence[Part], dropped: int = 0) -> None:
        self._parts = parts
        self.dropped = dropped
        self.columns: list[str] = parts[0].frame.columns
        self.dialect: Dialect | None = parts[0].source.dialect
        self.header = parts[0].source.header

    def __len__(self) -> int:
        return sum(part.frame.height for part in self._parts)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells as the files hold them. Those of a CSV file are text, "NA" included."""
        if len(self._parts) == 1:
            return self._parts[0].frame
        return pl.DataFrame(
            [_join([part.frame[name] for part in self._parts]) for name in self.columns]
        )

    def find(self, name: str) -> str:
        """The column's name as the first file spells it."""
        return find_column(name, self.columns, self._parts[0].source.name)

    def locate(self, row: int) -> str:
        """The file of a row, and the line number that a spreadsheet shows for it."""
        for part in self._parts:
            if row < part.frame.height:
                return part.locate(row)
            row -= part.frame.height
        raise IndexError(row)

    def filter(self, keep: pl.Series) -> "Table":
        """The rows where `keep` is true. The others add to `dropped`."""
        parts, start = [], 0
        for part in self._parts:
            parts.append(part.filter(keep.slice(start, part.frame.height)))
            start += part.frame.height
        return Table(parts, self.dropped + len(self) - int(keep.sum()))

    def missing(self, name: str) -> pl.Series:
        name = self.find(name)
        return pl.concat([part.cells(name).is_null() for part in self._parts])

    def complete(self, names: Iterable[str], *, drop: bool = False) -> "Table":
        """The rows with a value in each of `names`. Any other is an error, unless `drop`."""
        table = self
        for name in names:
            if (missing := table.missing(name)).any():
                if not drop:
                    first = table.locate(missing.arg_true()[0])
                    raise missing_values(table.find(name), int(missing.sum()), first)
                if missing.all():
                    raise no_value(table.find(name))
                table = table.filter(~missing)
        return table

    def text(self, name: str) -> pl.Series:
        """Text without the spaces around it. Leading zeros are kept."""
        return self._view(name, Part.text)

    def numbers(self, name: str, *, strict: bool = True) -> pl.Series:
        """Integers or floats, to the last digit. Unless `strict`, a bad cell gives null."""
        return self._view(name, Part.numbers, "a number" if strict else None)

    def dates(self, name: str, *, strict: bool = True) -> pl.Series:
        """Dates, or times if any is not at midnight. Unless `strict`, a bad cell gives null."""
        return dates.without_midnight(self._view(name, Part.dates, "a date" if strict else None))

    def booleans(self, name: str) -> pl.Series:
        return self._view(name, lambda part, name: labels.truths(part.text(name)), "yes or no")

    def times(self, name: str) -> pl.Series:
        """What puts rows in order of time: dates, or numbers such as years and periods."""
        first = self.text(name).drop_nulls()
        if first.str.contains(r"^(?:19|20)\d\d[01]\d[0-3]\d$").all():
            with suppress(InputError):
                return self.dates(name)
        mostly_numbers = 2 * self.numbers(name, strict=False).count() > len(first)
        return self.numbers(name) if mostly_numbers else self.dates(name)

    def labels(self, name: str) -> pl.Series:
        """One value a class: booleans for yes and no in any spelling, else numbers, else text."""
        name = self.find(name)
        types = {part.frame.schema[name] for part in self._parts}
        if types == {pl.Boolean}:
            return self._view(name, Part.cells)
        if not all(dtype.is_numeric() for dtype in types):
            text = self.text(name)
            if (truths := labels.parse_truths(text)) is not None:
                return truths
            if not text.unique().str.contains(r"^[-+−]?\d+(?:[.,]\d+)?$").all():
                spellings = self._parts[0].reading.spellings.setdefault(name, {})
                return labels.one_spelling(text, spellings)
        values = self.numbers(name)
        whole = values.cast(pl.Int64, strict=False) if values.dtype.is_float() else values
        return whole if whole is values or whole.eq_missing(values).all() else values

    def features(self, exclude: Collection[str] = (), *, strict: bool = True) -> pl.DataFrame:
        """The other columns, each as numbers, booleans, dates or text, judged on all its cells.

        A column of numbers or dates with a few bad cells, or that reads two ways, is an error;
        unless `strict`, it stays text. Columns of lists or bytes are left out.
        """
        excluded = {self.find(name) for name in exclude}
        views = []
        for name, dtype in self._parts[0].frame.schema.items():
            if name in excluded or dtype.is_nested() or dtype in (pl.Binary, pl.Object):
                continue
            try:
                views.append(self._inferred(name))
            except InputError:
                if strict:
                    raise
                views.append(self.text(name))
        return pl.DataFrame(views)

    def _inferred(self, name: str) -> pl.Series:
        types = [part.frame[name].dtype for part in self._parts]
        if all(dtype.is_numeric() for dtype in types):
            return self.numbers(name)
        if all(dtype in (pl.Date, pl.Datetime) for dtype in types):
            return self.dates(name)
        if all(dtype == pl.Boolean for dtype in types):
            return self._view(name, Part.cells)
        return infer(self, name)

    def _view(
        self, name: str, read: Callable[[Part, str], pl.Series], kind: str | None = None
    ) -> pl.Series:
        name = self.find(name)
        views = []
        for part in self._parts:
            values = read(part, name)
            if kind and values.null_count() > part.frame[name].null_count():
                bad = values.is_null() & part.cells(name).is_not_null()
                if count := int(bad.sum()):
                    others = f", like {count - 1:,} more below it" if count > 1 else ""
                    raise part.error(name, bad, f"is not {kind}{others}. Correct or empty the cell")
            views.append(values)
        return _join(views).alias(name)


def missing_values(name: str, count: int, first: str) -> InputError:
    values = "1 missing value, at" if count == 1 else f"{count:,} missing values, the first at"
    return InputError(
        f'Column "{name}" has {values} {first}. '
        "Fill in the file, or pass --drop-missing to leave such rows out."
    )


def no_value(name: str) -> InputError:
    return InputError(f'No row is left with a value in column "{name}". Choose another column.')


def _join(pieces: Sequence[pl.Series]) -> pl.Series:
    """One column from those of several files, as text if their kinds differ."""
    if len(pieces) == 1:
        return pieces[0]
    types = {piece.dtype for piece in pieces if piece.count()}
    if len(types) <= 1:
        dtype = types.pop() if types else pieces[0].dtype
        return pl.concat([piece if piece.count() else piece.cast(dtype) for piece in pieces])
    if not (all(t.is_numeric() for t in types) or all(t in (pl.Date, pl.Datetime) for t in types)):
        pieces = [as_text(piece) for piece in pieces]
    return pl.concat([piece.to_frame("cell") for piece in pieces], how="vertical_relaxed")[
        "cell"
    ].alias(pieces[0].name)
