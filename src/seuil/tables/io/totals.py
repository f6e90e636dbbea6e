"""Rows of totals, which a spreadsheet adds to a table and which are no cases."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import polars.selectors as cs

from seuil.core.errors import InputError
from seuil.core.types import Array, Floats
from seuil.tables.columns import as_text
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import Chunk, FileColumn

_WORD = r"(?i)\b(?:(?:sub|sous)?tota(?:l|ls|ux)|sum|somme)\b"
#: Over fewer rows than this, one column may equal its sum by chance.
_ENOUGH_TERMS = 5
_HEADING_COLUMNS = 3


def refuse_totals(source: OpenedFile, chunks: Iterable[Chunk], *, anywhere: bool) -> None:
    """Refuse a file with a row of totals. Its `chunks` are read only if some row may be one.

    The word could be a company's name: the row must also hold the sum of the rows above it or, as
    the first row, of those below. Gains and losses cancel, so any row may equal their sum by
    chance: half of the rows that have the word must then do so.
    """
    if not (headings := _headings(source, anywhere)):
        return
    # Without the rows that have the word, which may be subtotals; and with them.
    sums: Array = np.zeros((2, 3, len(source.columns)))
    top: tuple[Floats, str] | None = None
    doubtful: list[str] = []
    worded_rows = 0
    for chunk in chunks:
        said = pl.DataFrame([as_text(chunk.frame[name]).str.contains(_WORD) for name in headings])
        worded = said.max_horizontal().fill_null(False).to_numpy()
        is_last = np.arange(len(worded)) == len(worded) - 1
        rows = np.flatnonzero(worded | (is_last & said.to_series().is_null().to_numpy()))
        values = np.column_stack(list(_numbers(chunk)))
        for skipped, total in zip((worded, np.zeros_like(worded)), sums, strict=True):
            terms = np.where(skipped[:, np.newaxis] | ~np.isfinite(values), 0, values)
            parts = np.stack([terms, terms != 0, abs(terms)], axis=1)
            sure, possible = _are_sums(values[rows], total + (parts.cumsum(axis=0) - parts)[rows])
            if sure.any():
                raise _error(chunk.locate(int(rows[sure][0])))
            if skipped is worded:
                doubtful += map(chunk.locate, rows[possible & worded[rows]].tolist())
            total += parts.sum(axis=0)
        worded_rows += int(worded.sum())
        if not chunk.start and worded[:1].any():
            top = values[:1], chunk.locate(0)
    if top:
        sure, possible = _are_sums(top[0], sums[:1])
        if sure[0] or (possible[0] and worded_rows <= 2):
            raise _error(top[1])
    if doubtful and 2 * len(doubtful) >= worded_rows:
        raise _error(doubtful[0])


def _headings(source: OpenedFile, anywhere: bool) -> list[str]:
    """The columns that have the word in the first or last rows or, if `anywhere`, among the first.

    A last row that is mostly blank, under a filled first column, may be a total with no word.
    """
    places = {at for row in source.edge_rows for at, c in enumerate(row) if re.search(_WORD, c)}
    blank = (not row[0] and 2 * row.count("") >= len(row) for row in source.edge_rows[-1:])
    if any(blank) and source.edge_rows[0][0]:
        places.add(0)
    worded = [n for at, n in enumerate(source.fields) if at in places and n in source.header]
    if worded or not anywhere:
        return worded
    first = cs.by_name(source.columns[:_HEADING_COLUMNS]) & cs.string(include_categorical=True)
    found = source.query(first.cast(pl.String).str.contains(_WORD).any())
    return [says.name for says in found if says[0]]


def _numbers(chunk: Chunk) -> Iterator[Floats]:
    for name in chunk.frame.columns:
        try:
            yield FileColumn(chunk, name).numbers().cast(pl.Float64).to_numpy()
        except InputError:  # its cells read two ways, which matters only if it is used
            yield np.full(chunk.frame.height, np.nan)


def _are_sums(values: Floats, running: Floats) -> Array:
    """Whether each row holds the sums of columns whose terms hardly cancel; then of any columns.

    `running` gives the sums, their numbers of terms, and the sums of absolute values.
    """
    sums, terms, sizes = running.swapaxes(0, 1)
    equal = np.isclose(values, sums, rtol=1e-4, atol=0) & (terms > 1)
    equal = np.stack([equal & (abs(sums) > 0.8 * sizes), equal])
    most = 2 * equal.sum(axis=2) > np.isfinite(values).sum(axis=1)
    return np.asarray(most | (equal & (terms >= _ENOUGH_TERMS)).any(axis=2))


def _error(place: str) -> InputError:
    return InputError(f"{place} is a row of totals, not a case. Delete it, and any like it.")
