"""Copy the rows into the scores of each class. Heavily tied scores are counted by value."""

from typing import Any

import numpy as np

from seuil.core.ranking.class_scores import ClassScores, distinct
from seuil.core.rows import Rows
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.types import Array, Bools

_SAMPLE, _SMALL_SAMPLE = 4096, 512
_MAX_VALUES = 1024
_LOG2_SLOTS_PER_VALUE = 4
#: Odd multipliers for a multiplicative hash, spread by the golden ratio.
_MULTIPLIERS = np.arange(1, 32, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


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

    thread_map(copy, range(len(pieces)), len(column))
    return halves


def split_unordered(positive: Bools, column: Array) -> tuple[Array, Array]:
    """As `split`, in an order that depends only on `positive`.

    Rare positives are swapped with the last negatives, in one plain copy of the column.
    """
    column, count = np.asarray(column), int(np.count_nonzero(positive))
    if len(column) <= BLOCK // 8 or count > len(column) // 8:
        return split(positive, column)
    copy, end = np.empty(len(column), column.dtype), len(column) - count
    last_negatives = column[end:][~positive[end:]]
    pieces = blocks(end, 2 * BLOCK)
    before = np.cumsum([0, *(np.count_nonzero(positive[piece]) for piece in pieces)]).tolist()
    copy[end + before[-1] :] = column[end:][positive[end:]]

    def fill(number: int) -> None:
        piece, first, last = pieces[number], before[number], before[number + 1]
        own, places = copy[piece], positive[piece].nonzero()[0]
        own[:] = column[piece]
        copy[end + first : end + last] = own.take(places)
        own[places] = last_negatives[first:last]

    # Each thread takes a long stretch, or two would wait for the same new page of memory.
    stretches = [range(len(pieces))[part] for part in blocks(len(pieces), 16)]
    thread_map(lambda numbers: list(map(fill, numbers)), stretches, len(column))
    return copy[end:], copy[:end]


def weighted_classes(rows: Rows) -> tuple[ClassScores, ClassScores]:
    """The two classes of rows that have weights, counts or groups."""

    def halves(column: Array | None) -> tuple[Any, Any]:
        return (None, None) if column is None else split_unordered(rows.positive, column)

    weights, counts = halves(rows.weights), halves(rows.counts)
    squared_weights = counts
    if rows.sample_weight is not None and rows.counts is not None:
        squared_weights = halves(rows.sample_weight**2 * rows.counts)
    population = strata = halves(None)
    if rows.sampling_rate is not None:
        population = halves((1 if rows.counts is None else rows.counts) / rows.sampling_rate)
        strata = halves(None if rows.strata is None else rows.strata.codes)
    columns = halves(rows.scores), weights, squared_weights, counts, halves(rows.groups)
    positives, negatives = (
        ClassScores(*(c[side] for c in columns), population=population[side], strata=strata[side])
        for side in (0, 1)
    )
    return positives, negatives


def tied_classes(positive: Bools, scores: Array) -> tuple[ClassScores, ClassScores] | None:
    """The two classes, with one entry for all the rows of a common score; `None` if ties are few.

    The common scores are found in a sample. A row with any other score stays an entry of its own.
    """
    if len(_distinct_in_sample(scores, _SMALL_SAMPLE)) > 0.8 * _SMALL_SAMPLE:
        return None
    if len(values := _distinct_in_sample(scores, max(_SAMPLE, len(scores) // 512))) > _MAX_VALUES:
        return None
    bits = np.dtype(f"u{scores.itemsize}")
    slot_bits = len(values).bit_length() + _LOG2_SLOTS_PER_VALUE
    shift = bits.type(8 * bits.itemsize - slot_bits)

    def slots(some: Array, multiplier: Array) -> Array:
        hashed: Array = some.view(bits) * multiplier
        hashed >>= shift
        return hashed.view(np.intp) if bits.itemsize == 8 else hashed.astype(np.intp)

    multipliers = _MULTIPLIERS.astype(bits)
    tried = np.sort(slots(values, multipliers[:, np.newaxis]))
    multiplier = multipliers[(tried[:, 1:] == tried[:, :-1]).sum(axis=1).argmin()]
    table = np.full(1 << slot_bits, values[0])
    table[slots(values, multiplier)] = values

    def count(block: slice) -> tuple[Array, Array]:
        cells = slots(scores[block], multiplier)
        uncommon = (table.take(cells, mode="wrap") != scores[block]).nonzero()[0]
        cells[uncommon] = len(table)
        counts = np.zeros((2, len(table) + 1), dtype=np.int64)
        np.add.at(counts[0], cells.compress(positive[block]), 1)
        np.add.at(counts[1], cells, 1)
        return counts[:, :-1], uncommon + block.start

    counted = thread_map(count, blocks(len(scores), 4 * BLOCK), len(scores))
    of_positives, of_all = sum((counts for counts, _ in counted), np.zeros((2, 1)))
    uncommon = np.concatenate([uncommon for _, uncommon in counted])

    def class_(counts: Array, others: Array) -> ClassScores:
        rows = np.concatenate([counts[counts > 0], np.ones(len(others))])
        return ClassScores(np.concatenate([table[counts > 0], scores[others]]), rows, rows, rows)

    is_positive = positive[uncommon]
    positives = class_(of_positives, uncommon[is_positive])
    return positives, class_(of_all - of_positives, uncommon[~is_positive])


def _distinct_in_sample(scores: Array, size: int) -> Array:
    return distinct(np.sort(scores[:: len(scores) // size]))
