"""Rows read from files, with their original cells, typed columns and line numbers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import polars as pl

from seuil.core.arrays import bad_values
from seuil.core.errors import InputError
from seuil.core.labels import Origin, positive_values
from seuil.core.messages import message
from seuil.core.threads import thread_map
from seuil.tables import kinds, labels, probabilities
from seuil.tables.cells import SPACES, NotationDetector, RawColumn
from seuil.tables.columns import as_text, is_plain, join
from seuil.tables.io.column_paths import ColumnPath, find_path
from seuil.tables.io.source import Dialect, OpenedFile
from seuil.tables.options import ReadOptions


@dataclass(frozen=True)
class Reading:
    """The files that are read together, and the decisions that all their batches must share."""

    sources: Sequence[OpenedFile]
    options: ReadOptions
    cache: dict[tuple[object, ...], Any] = field(default_factory=dict)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Chunk:
    """`frame` holds the rows of `source` from `start` on, or only those at `start + kept`."""

    reading: Reading
    source: OpenedFile
    frame: pl.DataFrame
    start: int = 0
    kept: pl.Series | None = None

    def locate(self, row: int) -> str:
        return self.source.locate(self.start + (row if self.kept is None else self.kept[row]))

    @cached_property
    def _schema(self) -> pl.Schema:
        return self.frame.schema

    def path_of(self, name: str) -> ColumnPath:
        if name in self._schema:  # avoids a search for each column of a wide table
            return ColumnPath(name)
        return find_path(name, self.frame.columns, lambda: self._schema, self.source.name)

    def filter(self, keep: pl.Series) -> "Chunk":
        kept = keep.arg_true() if self.kept is None else self.kept.filter(keep)
        return replace(self, frame=self.frame.filter(keep), kept=kept)


class FileColumn(RawColumn):
    """A column of a chunk. The rest of its file, or the other files, may settle its notation."""

    advice_for_codes = "codes-dropped"

    def __init__(self, chunk: Chunk, name: str) -> None:
        path = chunk.path_of(name)
        super().__init__(path.extract(chunk.frame.get_column(path.column)), chunk.reading.options)
        self._chunk = chunk
        self.decimal_of_other_columns = chunk.source.decimal
        if (dialect := chunk.source.dialect) and dialect.separator == ";":
            self.decimal_of_separator = "comma"

    def locate(self, row: int) -> str:
        return self._chunk.locate(row)

    def advice(self, options: str, kind: str) -> str:
        return message("pass", options=options)

    def detect_notation(
        self, text: pl.Series, detector: NotationDetector, *, other_files: bool = False
    ) -> Any:
        """The first answer of `detector`: on earlier rows, on these rows, then on whole files."""
        reading, own, name = self._chunk.reading, self._chunk.source, self.raw.name
        cache, own_key = reading.cache, (own, name, detector)
        if cache.get(own_key) is None and (answer := super().detect_notation(text, detector)):
            cache[own_key] = answer
        for source in [own, *reading.sources] if other_files else [own]:
            if cache.get(own_key) is None:
                source_key = (source, name, detector)
                if source_key not in cache:
                    cells = source.path_of(name).text().str.strip_chars(SPACES)
                    cache[source_key] = source.query(detector(cells)).item()
                cache[own_key] = cache[source_key]
        return cache.get(own_key)


class FileTable:
    """Every method takes a name in any letter case, and gives null for a missing value."""

    def __init__(self, chunks: Sequence[Chunk], dropped: Sequence[Chunk] = ()) -> None:
        self._chunks = chunks
        self._dropped = dropped
        self.dropped = sum(chunk.frame.height for chunk in dropped)
        self.columns: list[str] = chunks[0].frame.columns
        self.dialect: Dialect | None = chunks[0].source.dialect
        self.header = chunks[0].source.header

    def __len__(self) -> int:
        return sum(chunk.frame.height for chunk in self._chunks)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells as the files hold them. Those of a CSV file are text, "NA" included."""
        if len(self._chunks) == 1:
            return self._chunks[0].frame
        return pl.DataFrame(
            [join([chunk.frame[name] for chunk in self._chunks]) for name in self.columns]
        )

    def find(self, name: str) -> str:
        """The column's name as the first file spells it."""
        return self._chunks[0].path_of(name).name

    def locate(self, row: int) -> str:
        """The file of a row, and the line number that a spreadsheet shows for it."""
        for chunk in self._chunks:
            if row < chunk.frame.height:
                return chunk.locate(row)
            row -= chunk.frame.height
        raise IndexError(row)

    def file_numbers(self) -> pl.Series:
        """For each row, the place of its file among those that are read together."""
        places = ((c.reading.sources.index(c.source), c.frame.height) for c in self._chunks)
        return pl.concat([pl.repeat(*place, dtype=pl.UInt32, eager=True) for place in places])

    def filter(self, keep: pl.Series) -> "FileTable":
        """The rows where `keep` is true. The others add to `dropped`."""
        kept, dropped, start = [], list(self._dropped), 0
        for chunk in self._chunks:
            own = keep.slice(start, chunk.frame.height)
            kept.append(chunk.filter(own))
            dropped.append(chunk.filter(~own))
            start += chunk.frame.height
        return FileTable(kept, dropped)

    def dropped_positives(self, label: str, positive: str | None = None) -> int:
        """How many dropped rows have the positive label, which `positive` may spell."""
        if not self.dropped:
            return 0
        everyone = FileTable([*self._chunks, *self._dropped])
        classes = everyone.labels(label).set(everyone.missing(label), None)
        return count_positives(classes.tail(self.dropped), classes, positive)

    def cells(self, name: str) -> list[RawColumn]:
        """A column in each file, as `kinds.infer` and `kinds.read_as` take it."""
        if self.is_negated(name):
            raise InputError(message("minus-sign", name=name))
        return self._cells(name)

    def _cells(self, name: str) -> list[RawColumn]:
        name = self.find(name)
        return [FileColumn(chunk, name) for chunk in self._chunks]

    def is_negated(self, name: str) -> bool:
        """Whether a name such as "-points" asks for a column with its sign changed."""
        return self._chunks[0].path_of(name).negated

    def missing(self, name: str) -> pl.Series:
        """Which cells are blank, or hold a marker such as "NA" outside a column of categories."""
        pieces = self._cells(name)
        if not all(is_plain(piece.raw) for piece in pieces):
            return pl.concat([piece.raw.is_null() for piece in pieces])
        marked = pl.concat([piece.present.is_null() for piece in pieces])
        if not marked.any() or not kinds.holds_categories(pieces):
            return marked
        return kinds.read_as(pieces, "category").is_null()

    def complete(self, names: Iterable[str], *, drop: bool = False) -> "FileTable":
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

    def categories(self, name: str) -> pl.Series:
        """Text in which "NANTES" and "Nantes" are one value, under the first spelling met."""
        text = self.text(name)
        spellings = self._chunks[0].reading.spellings.setdefault(text.name, {})
        return labels.one_spelling(text, spellings)

    def scores(self, name: str) -> pl.Series:
        """Numbers, with their sign changed for a name such as "-points".

        A column of class probabilities gives an array of two numbers a row, for `check_scores`.
        """
        pieces = self._cells(name)
        if any(map(probabilities.holds_vectors, pieces)):
            scores = join([probabilities.read_vectors(piece) for piece in pieces])
        else:
            scores = kinds.read_as(pieces, "number")
        if not self.is_negated(name):
            return scores
        if scores.dtype.is_nested():
            raise InputError(message("minus-sign-on-probabilities", name=name))
        if scores.dtype.is_integer():  # unsigned and narrow types would wrap around
            scores = scores.cast(pl.Float64 if scores.dtype == pl.UInt64 else pl.Int64)
        return scores.zip_with((scores == 0).fill_null(True), -scores).alias(name)  # no "-0"

    def numbers(self, name: str, *, strict: bool = True) -> pl.Series:
        """Integers or floats, to the last digit. Unless `strict`, a bad cell gives null."""
        return kinds.read_as(self.cells(name), "number", strict=strict)

    def dates(self, name: str, *, strict: bool = True) -> pl.Series:
        """Dates, or times if any is not at midnight. Unless `strict`, a bad cell gives null."""
        return kinds.read_as(self.cells(name), "date", strict=strict)

    def booleans(self, name: str) -> pl.Series:
        return kinds.read_as(self.cells(name), "boolean")

    def times(self, name: str) -> pl.Series:
        """A time column: dates, or numbers such as years."""
        return kinds.times_of(self.cells(name))

    def labels(self, name: str) -> pl.Series:
        """Labels with one spelling for each class, as booleans, numbers or else text."""
        pieces = self.cells(name)
        types = {piece.raw.dtype for piece in pieces}
        if types == {pl.Boolean}:
            return self.booleans(name)
        if not all(dtype.is_numeric() for dtype in types):
            text = join([as_text(piece.present) for piece in pieces])
            if (truths := labels.parse_truths(text)) is not None:
                return truths
            if not text.unique().str.contains(r"^[-+−]?\d+(?:[.,]\d+)?$").all():
                return self.categories(name)
        values = self.numbers(name)
        whole = values.cast(pl.Int64, strict=False) if values.dtype.is_float() else values
        return whole if whole is values or whole.eq_missing(values).all() else values

    def features(self, exclude: Collection[str] = (), *, strict: bool = True) -> pl.DataFrame:
        """The other columns, as `kinds.infer` reads them. Those of lists or bytes are left out."""
        excluded = {self._chunks[0].path_of(name).column for name in exclude}
        kept = [c.name for c in self._chunks[0].frame if is_plain(c) and c.name not in excluded]
        cells = list(map(self.cells, kept))
        columns = thread_map(lambda pieces: kinds.infer(pieces, strict=strict), cells, len(self))
        for typed in columns:
            typed.warn_if_lost()
        return pl.DataFrame(
            [t.values.cast(pl.Categorical) if t.fault else t.values for t in columns]
        )


def count_positives(some: pl.Series, classes: pl.Series, positive: str | None) -> int:
    """How many of `some` labels are positive, given the `classes` that their column holds."""
    values = classes.drop_nulls().unique().to_list()
    origin = Origin(label=message("column", name=classes.name), positive_option="--positive {}")
    verdicts = positive_values(values, labels.as_label(positive, classes), origin)
    return int(some.is_in(list(compress(values, verdicts))).sum())


def missing_values(name: str, count: int, first: str) -> InputError:
    column = message("column", name=name)
    return bad_values(column, count, "missing", first, message("fill-in-or-drop"))


def no_value(name: str) -> InputError:
    return InputError(message("no-value-left", name=name))
