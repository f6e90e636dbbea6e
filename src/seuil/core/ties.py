"""Heavily tied scores, such as a forest's votes, are counted by value and never sorted."""

import numpy as np

from seuil.core.parallel import BLOCK, blocks, each
from seuil.core.side import Side, distinct
from seuil.core.types import Array, Bools

_SAMPLE, _GLANCE = 4096, 512
_MOST_VALUES = 1024
_SLOTS_A_VALUE_BITS = 4
#: Odd multipliers for a multiplicative hash, spread by the golden ratio.
_MULTIPLIERS = np.arange(1, 32, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def tied_sides(positive: Bools, scores: Array) -> tuple[Side, Side] | None:
    """The two sides, with one entry for all the rows of a common score; `None` if ties are few.

    A sample names the common scores. A row with any other score stays an entry of its own.
    """
    if len(_seen(scores, _GLANCE)) > 0.8 * _GLANCE:
        return None
    if len(values := _seen(scores, max(_SAMPLE, len(scores) // 512))) > _MOST_VALUES:
        return None
    bits = np.dtype(f"u{scores.itemsize}")
    slot_bits = len(values).bit_length() + _SLOTS_A_VALUE_BITS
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
        strays = (table.take(cells, mode="wrap") != scores[block]).nonzero()[0]
        cells[strays] = len(table)
        counts = np.zeros((2, len(table) + 1), dtype=np.int64)
        np.add.at(counts[0], cells.compress(positive[block]), 1)
        np.add.at(counts[1], cells, 1)
        return counts[:, :-1], strays + block.start

    counted = each(count, blocks(len(scores), 4 * BLOCK), len(scores))
    of_positives, of_all = sum((counts for counts, _ in counted), np.zeros((2, 1)))
    strays = np.concatenate([strays for _, strays in counted])

    def side(counts: Array, others: Array) -> Side:
        rows = np.concatenate([counts[counts > 0], np.ones(len(others))])
        return Side(np.concatenate([table[counts > 0], scores[others]]), rows, rows, rows)

    is_positive = positive[strays]
    positives = side(of_positives, strays[is_positive])
    return positives, side(of_all - of_positives, strays[~is_positive])


def _seen(scores: Array, size: int) -> Array:
    return distinct(np.sort(scores[:: len(scores) // size]))
