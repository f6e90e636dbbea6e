"""Copy the rows into one side for each class."""

from typing import Any

import numpy as np

from seuil.core.parallel import BLOCK, blocks, each
from seuil.core.rows import Rows
from seuil.core.side import Side
from seuil.core.types import Array, Bools


def split(positive: Bools, column: Array) -> tuple[Array, Array]:
    """The column's values on the positive rows, and on the others."""
    if len(column) <= BLOCK:
        return column[positive], column[~positive]
    pieces = blocks(len(column))
    before = np.cumsum([0, *(np.count_nonzero(positive[piece]) for piece in pieces)])
    halves = np.empty(before[-1], column.dtype), np.empty(len(column) - before[-1], column.dtype)

    def copy(number: int) -> None:
        piece, start = pieces[number], before[number]
        mask, values = positive[piece], column[piece]
        for half, first, keep in zip(
            halves, (start, piece.start - start), (mask, ~mask), strict=True
        ):
            count = np.count_nonzero(keep)
            # A mask is copied run by run, which is slow unless the runs are long.
            if count > 0.93 * len(keep):
                half[first : first + count] = values[keep]
            else:
                values.take(keep.nonzero()[0], out=half[first : first + count], mode="clip")

    each(copy, range(len(pieces)), len(column))
    return halves


def weighted_sides(rows: Rows) -> tuple[Side, Side]:
    """The two sides of rows that have weights, counts or groups. Rows of weight 0 are absent."""
    if (weighs := rows.mass) is not None and not weighs.all():
        rows = rows.take(weighs > 0)
    positive = rows.positive

    def halves(column: Array | None) -> tuple[Any, Any]:
        return (None, None) if column is None else split(positive, column)

    mass, counts = halves(rows.mass), halves(rows.counts)
    squares = counts
    if rows.weights is not None and rows.counts is not None:
        squares = halves(rows.weights**2 * rows.counts)
    positives, negatives = map(
        Side, halves(rows.scores), mass, squares, counts, halves(rows.groups)
    )
    return positives, negatives
