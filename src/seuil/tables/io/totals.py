"""Detect the rows of totals that a spreadsheet adds to a table, which are not observations."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import polars.selectors as cs

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.types import Array, Floats
from seuil.tables.columns import as_text
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import Chunk, FileColumn

_TOTAL_WORD = r"(?i)\b(?:(?:sub|sous)?tota(?:l|ls|ux)|sum|somme)\b"
#: Over fewer rows than this, one column may equal its sum by chance.
_MIN_TERMS = 5
_LABEL_COLUMNS = 3


def refuse_totals(source: OpenedFile, chunks: Iterable[Chunk], *, anywhere: bool) -> None:
    """Refuse a file with a row of totals. Its `chunks` are read only if some row may be one.

    "Total" could be a company's name, so the row must also hold the sum of the rows above it (or
    below it, for the first row). Where positive and negative values cancel, a row can equal the
    sum by chance. In that case, at least half of the rows that say "Total" must hold a sum.
    """
    if not (label_columns := _label_columns(source, anywhere)):
        return
    # Without the rows that have the word, which may be subtotals; and with them.
    sums: Array = np.zeros((2, 3, len(source.columns)))
    top: tuple[Floats, str] | None = None
    possible_totals: list[str] = []
    n_saying_total = 0
    for chunk in chunks:
        has_word = pl.DataFrame(
            [as_text(chunk.frame[name]).str.contains(_TOTAL_WORD) for name in label_columns]
        )
        says_total = has_word.max_horizontal().fill_null(False).to_numpy()
        is_last = np.arange(len(says_total)) == len(says_total) - 1
        rows = np.flatnonzero(says_total | (is_last & has_word.to_series().is_null().to_numpy()))
        values = np.column_stack(list(_numbers(chunk)))
        for skipped, total in zip((says_total, np.zeros_like(says_total)), sums, strict=True):
            terms = np.where(skipped[:, np.newaxis] | ~np.isfinite(values), 0, values)
            parts = np.stack([terms, terms != 0, abs(terms)], axis=1)
            sure, possible = _are_sums(values[rows], total + (parts.cumsum(axis=0) - parts)[rows])
            if sure.any():
                raise _error(chunk.locate(int(rows[sure][0])))
            if skipped is says_total:
                possible_totals += map(chunk.locate, rows[possible & says_total[rows]].tolist())
            total += parts.sum(axis=0)
        n_saying_total += int(says_total.sum())
        if not chunk.start and says_total[:1].any():
            top = values[:1], chunk.locate(0)
    if top:
        sure, possible = _are_sums(top[0], sums[:1])
        if sure[0] or (possible[0] and n_saying_total <= 2):
            raise _error(top[1])
    if possible_totals and 2 * len(possible_totals) >= n_saying_total:
        raise _error(possible_totals[0])


def _label_columns(source: OpenedFile, anywhere: bool) -> list[str]:
    """The columns that say "Total" in the first or the last rows of the file.

    With `anywhere`, the first columns are also searched on every row. A last row that is mostly
    blank, under a filled first column, may be a total without the word.
    """
    places = {
        at for row in source.edge_rows for at, c in enumerate(row) if re.search(_TOTAL_WORD, c)
    }
    blank = (not row[0] and 2 * row.count("") >= len(row) for row in source.edge_rows[-1:])
    if any(blank) and source.edge_rows[0][0]:
        places.add(0)
    says_total = [n for at, n in enumerate(source.fields) if at in places and n in source.header]
    if says_total or not anywhere:
        return says_total
    first = cs.by_name(source.columns[:_LABEL_COLUMNS]) & cs.string(include_categorical=True)
    found = source.query(first.cast(pl.String).str.contains(_TOTAL_WORD).any())
    return [says.name for says in found if says[0]]


def _numbers(chunk: Chunk) -> Iterator[Floats]:
    for name in chunk.frame.columns:
        try:
            yield FileColumn(chunk, name).numbers().cast(pl.Float64).to_numpy()
        except InputError:  # its cells are ambiguous, which matters only if it is used
            yield np.full(chunk.frame.height, np.nan)


def _are_sums(values: Floats, running: Floats) -> Array:
    """Two masks of rows: those that are surely totals, and those that may be.

    A total is sure if it sums columns whose terms hardly cancel.

    `running` gives the sums, their numbers of terms, and the sums of absolute values.
    """
    sums, terms, sizes = running.swapaxes(0, 1)
    equal = np.isclose(values, sums, rtol=1e-4, atol=0) & (terms > 1)
    equal = np.stack([equal & (abs(sums) > 0.8 * sizes), equal])
    most = 2 * equal.sum(axis=2) > np.isfinite(values).sum(axis=1)
    return np.asarray(most | (equal & (terms >= _MIN_TERMS)).any(axis=2))


def _error(place: str) -> InputError:
    return InputError(message("row-of-totals", place=place))
