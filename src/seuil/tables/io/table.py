"""Rows read from files: their cells untouched, typed views of them, and where each came from."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin, positive_values
from seuil.tables import kinds, labels
from seuil.tables.cells import Cells
from seuil.tables.columns import as_text, is_plain, join
from seuil.tables.header import find_column
from seuil.tables.io.chunk import FileCells, Part
from seuil.tables.io.source import Dialect


class Table:
    """Every method takes a name in any letter case, and gives null for a missing value."""

    def __init__(self, parts: Sequence[Part], dropped: Sequence[Part] = ()) -> None:
        self._parts = parts
        self._dropped = dropped
        self.dropped = sum(part.frame.height for part in dropped)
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
            [join([part.frame[name] for part in self._parts]) for name in self.columns]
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
        kept, dropped, start = [], list(self._dropped), 0
        for part in self._parts:
            own = keep.slice(start, part.frame.height)
            kept.append(part.filter(own))
            dropped.append(part.filter(~own))
            start += part.frame.height
        return Table(kept, dropped)

    def dropped_positives(self, label: str, positive: str | None = None) -> int:
        """How many dropped rows have the positive label, which `positive` may spell."""
        if not self.dropped:
            return 0
        everyone = Table([*self._parts, *self._dropped])
        classes = everyone.labels(label).set(everyone.missing(label), None)
        values = classes.drop_nulls().unique().to_list()
        origin = Origin(label=f'Column "{label}"', positive_option="--positive {}")
        verdicts = positive_values(values, labels.as_label(positive, classes), origin)
        wanted = [value for value, verdict in zip(values, verdicts, strict=True) if verdict]
        return int(classes.tail(self.dropped).is_in(wanted).sum())

    def cells(self, name: str) -> list[Cells]:
        """A column in each file, as `kinds.infer` and `kinds.read_as` take it."""
        name = self.find(name)
        return [FileCells(part, name) for part in self._parts]

    def missing(self, name: str) -> pl.Series:
        """Where a column is blank, or holds a marker such as "NA" that is no category of it."""
        pieces = self.cells(name)
        marked = pl.concat([piece.present.is_null() for piece in pieces])
        if not marked.any() or not kinds.keeps_markers(pieces):
            return marked
        return self.text(name).is_null()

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
        """Text without the spaces around it. Leading zeros and "NA" are kept."""
        return kinds.read_as(self.cells(name), "category")

    def numbers(self, name: str, *, strict: bool = True) -> pl.Series:
        """Integers or floats, to the last digit. Unless `strict`, a bad cell gives null."""
        return kinds.read_as(self.cells(name), "number", strict=strict)

    def dates(self, name: str, *, strict: bool = True) -> pl.Series:
        """Dates, or times if any is not at midnight. Unless `strict`, a bad cell gives null."""
        return kinds.read_as(self.cells(name), "date", strict=strict)

    def booleans(self, name: str) -> pl.Series:
        return kinds.read_as(self.cells(name), "boolean")

    def times(self, name: str) -> pl.Series:
        """What puts rows in order of time: dates, or numbers such as years."""
        return kinds.times_of(self.cells(name))

    def labels(self, name: str) -> pl.Series:
        """One value a class: booleans for yes and no in any spelling, else numbers, else text."""
        pieces = self.cells(name)
        types = {piece.raw.dtype for piece in pieces}
        if types == {pl.Boolean}:
            return self.booleans(name)
        if not all(dtype.is_numeric() for dtype in types):
            text = join([as_text(piece.present) for piece in pieces])
            if (truths := labels.parse_truths(text)) is not None:
                return truths
            if not text.unique().str.contains(r"^[-+−]?\d+(?:[.,]\d+)?$").all():
                spellings = self._parts[0].reading.spellings.setdefault(text.name, {})
                return labels.one_spelling(self.text(name), spellings)
        values = self.numbers(name)
        whole = values.cast(pl.Int64, strict=False) if values.dtype.is_float() else values
        return whole if whole is values or whole.eq_missing(values).all() else values

    def features(self, exclude: Collection[str] = (), *, strict: bool = True) -> pl.DataFrame:
        """The other columns, as `kinds.infer` reads them. Those of lists or bytes are left out."""
        excluded = {self.find(name) for name in exclude}
        kept = [c.name for c in self._parts[0].frame if is_plain(c) and c.name not in excluded]
        return pl.DataFrame([kinds.infer(self.cells(name), strict=strict).values for name in kept])


def missing_values(name: str, count: int, first: str) -> InputError:
    values = "1 missing value, at" if count == 1 else f"{count:,} missing values, the first at"
    return InputError(
        f'Column "{name}" has {values} {first}. '
        "Fill in the file, or pass --drop-missing to leave such rows out."
    )


def no_value(name: str) -> InputError:
    return InputError(f'No row is left with a value in column "{name}". Choose another column.')
