"""Heavily tied scores, such as a forest's votes, are counted by value and never sorted."""

import numpy as np

from seuil.core.parallel import BLOCK, blocks, each
from seuil.core.side import Side
from seuil.core.types import Array, Bools

_SAMPLE = 4096
_MOST_VALUES = 1024
_SLOTS_A_VALUE_BITS = 4
#: Odd multipliers for a multiplicative hash, spread by the golden ratio.
_MULTIPLIERS = np.arange(1, 32, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def tied_sides(positive: Bools, scores: Array) -> tuple[Side, Side] | None:
    """The two sides, with one entry for all the rows of a common score; `None` if ties are few.

    A sample names the common scores. A row with any other score stays an entry of its own.
    """
    sample = scores[:: len(scores) // _SAMPLE].tolist()
    if len(set(sample[::8])) > _SAMPLE // 10 or len(common := set(sample)) > _MOST_VALUES:
        return None
    bits = np.dtype(f"u{scores.itemsize}")
    values = np.array(sorted(common), dtype=scores.dtype)
    slot_bits = len(values).bit_length() + _SLOTS_A_VALUE_BITS
    shift = bits.type(8 * bits.itemsize - slot_bits)

    def slots(some: Array, multiplier: np.unsignedinteger) -> Array:
        hashed: Array = some.view(bits) * multiplier
        hashed >>= shift
        return hashed.view(np.intp) if bits.itemsize == 8 else hashed.astype(np.intp)

    multiplier = max(_MULTIPLIERS.astype(bits), key=lambda m: len(set(slots(values, m).tolist())))
    table = np.full(1 << slot_bits, values[0])
    table[slots(values, multiplier)] = values

    def count(block: slice) -> tuple[Array, Array]:
        cells = slots(scores[block], multiplier)
        strays = np.flatnonzero(table.take(cells, mode="clip") != scores[block])
        cells[strays] = len(table)
        of_positives = cells[positive[block].nonzero()[0]]
        counts = [np.bincount(part, minlength=len(table) + 1) for part in (of_positives, cells)]
        return np.array(counts, dtype=np.int32)[:, :-1], strays + block.start

    counted = each(count, blocks(len(scores), 2 * BLOCK), len(scores))
    of_positives, of_all = sum((counts for counts, _ in counted), np.zeros((2, 1)))
    strays = np.concatenate([strays for _, strays in counted])

    def side(counts: Array, others: Array) -> Side:
        rows = np.concatenate([counts[counts > 0], np.ones(len(others))])
        return Side(np.concatenate([table[counts > 0], scores[others]]), rows, rows, rows)

    is_positive = positive[strays]
    return side(of_positives, strays[is_positive]), side(
        of_all - of_positives, strays[~is_positive]
    )
