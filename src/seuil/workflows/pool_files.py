"""The files of a pool to sample, read in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from seuil.core.labels import Origin, known_classes
from seuil.core.rows import check_scores
from seuil.core.types import Array, Ints
from seuil.tables.columns import join
from seuil.tables.io.formats import Records
from seuil.tables.io.read import open_sources, read_batches, read_frame
from seuil.tables.io.source import reading
from seuil.tables.io.table import FileTable, missing_values, no_value
from seuil.tables.options import ReadOptions
from seuil.workflows.evaluate import STREAMED_ROWS
from seuil.workflows.sheet import SheetColumns

_SLICE_ROWS = 20_000


class PoolFiles:
    """The pool's rows, read in batches. A position counts the rows of all the files, from 0."""

    def __init__(
        self, files: Sequence[str], columns: SheetColumns, drop_missing: bool, options: ReadOptions
    ) -> None:
        wanted = [columns.score, *filter(None, [columns.id])]
        self.sources = open_sources(files, columns=wanted, options=options)
        for name in wanted:
            self.sources[0].find(name)
        self.columns, self._drop_missing, self._options = columns, drop_missing, options
        #: The positions of the rows that have no score, once `scores` has been read.
        self.dropped: Ints = np.empty(0, dtype=np.intp)
        self._is_small = sum(source.about_rows() for source in self.sources) <= STREAMED_ROWS
        self._held: list[Array] = []

    def batches(self, *text: str) -> Iterator[tuple[FileTable, Ints, Array]]:
        """The rows that have a score, their positions and their scores."""
        name, start, dropped, first = self.columns.score, 0, [self.dropped[:0]], ""
        for table in read_batches(
            self.sources, columns=text, numbers=[name], options=self._options
        ):
            positions = np.arange(start, start := start + len(table))
            if (missing := table.missing(name)).any():
                dropped.append(positions[missing.to_numpy()])
                first = first or table.locate(missing.arg_true()[0])
                table, positions = table.filter(~missing), positions[~missing.to_numpy()]
            if len(positions):
                yield table, positions, scores_of(table, name, self.columns.positive)
        self.dropped = np.concatenate(dropped)
        if len(self.dropped) == start:
            raise no_value(name)
        if first and not self._drop_missing:
            raise missing_values(name, len(self.dropped), first)

    def scores(self) -> Iterator[Array]:
        """One pass over the scores. Those of a small pool are read once."""
        if self._is_small and not self._held:
            self._held = [scores for _, _, scores in self.batches()]
        return iter(self._held) if self._held else (scores for _, _, scores in self.batches())

    def without_dropped(self, positions: Ints) -> Ints:
        """The places of these rows among those that have a score."""
        return positions - self.dropped.searchsorted(positions)

    def with_dropped(self, places: Ints) -> Ints:
        """The inverse of `without_dropped`."""
        return places + self.without_dropped(self.dropped).searchsorted(places, side="right")

    def take(self, positions: Ints) -> pl.DataFrame:
        """The rows at these positions, in that order, with their cells as the files hold them."""
        ascending = np.sort(positions)
        is_text = any(source.has_spacing or isinstance(source, Records) for source in self.sources)
        parts = list((self._read_rows if is_text else self._slice_rows)(ascending))
        cells = pl.DataFrame([join([part[name] for part in parts]) for name in parts[0].columns])
        return self._with_plain_scores(cells[ascending.searchsorted(positions)])

    def _with_plain_scores(self, cells: pl.DataFrame) -> pl.DataFrame:
        """A score from a nested field or a list gets a column, which a spreadsheet can hold."""
        path = replace(self.sources[0].path_of(self.columns.score), negated=False)
        if not cells.schema[path.column].is_nested():
            return cells
        scores = scores_of(
            read_frame(cells, self.sources[0].name), path.name, self.columns.positive
        )
        return cells.with_columns(pl.Series(path.name, scores))

    def _slice_rows(self, ascending: Ints) -> Iterator[pl.DataFrame]:
        """Only the rows near a wanted one are decoded, so long texts do not fill the memory."""
        start, names = 0, self.sources[0].columns
        for source in self.sources:
            cells = source.scan().select(pl.col(source.find(name)).alias(name) for name in names)
            end = start + source.query(pl.len()).item()
            slices, within = np.divmod(
                ascending[(ascending >= start) & (ascending < end)] - start, _SLICE_ROWS
            )
            with reading(source.name):
                for number in np.unique(slices).tolist():
                    rows = cells.slice(number * _SLICE_ROWS, _SLICE_ROWS).collect()
                    yield _copy(rows[within[slices == number]])
            start = end

    def _read_rows(self, ascending: Ints) -> Iterator[pl.DataFrame]:
        start = 0
        for table in read_batches(self.sources, others=True, options=self._options):
            here = ascending[(ascending >= start) & (ascending < start + len(table))] - start
            if len(here):
                yield _copy(table.frame[here])
            start += len(table)


def scores_of(table: FileTable, name: str, positive: str | None) -> Array:
    """One number a row. Of two class probabilities, that of the positive class."""
    origin = Origin(score=f'Column "{name}"', locate=table.locate)
    return check_scores(table.scores(name), known_classes({}, positive), origin)


def _copy(rows: pl.DataFrame) -> pl.DataFrame:
    """Text that is merely picked out of a batch would keep the whole batch in memory."""
    return pl.read_ipc(rows.write_ipc(None).getvalue())
