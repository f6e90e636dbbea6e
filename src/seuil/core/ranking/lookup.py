"""Place unsorted scores among sorted levels, in constant time each.

Only the rarer class needs an order; of the other, every metric needs only how much lies between
neighbouring levels. A binary search for each row misses the cache at most of its steps, and a sort
is no quicker. So a table, indexed by a score's leading bits, gives the place almost at once.
"""

import numpy as np

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Ints

#: Below this many scores, a table costs more to build than it saves.
_WORTH_A_TABLE = 2048
#: Buckets for each level, at least: as many as fit the cache, so that most hold no level, or a few.
_MANY_BUCKETS, _FEW_BUCKETS, _CACHED_BUCKETS = 12, 2, 1 << 18
_ZONE_BITS = 11


class Lookup:
    """Gives each score its cell among K ascending, distinct `thresholds` of the scores' type.

    Cell 2k + 1 holds the scores equal to level k, and cell 2k those between it and the level
    below. Cell 2K holds those above every level.
    """

    def __init__(self, thresholds: Array, scores_to_place: int) -> None:
        self.size = 2 * len(thresholds) + 1
        self._thresholds = thresholds
        self._table: Array | None = None
        if len(thresholds) > 2 and scores_to_place >= max(_WORTH_A_TABLE, len(thresholds) // 16):
            self._sparse = _MANY_BUCKETS * len(thresholds) <= min(scores_to_place, _CACHED_BUCKETS)
            self._build(_MANY_BUCKETS if self._sparse else _FEW_BUCKETS)

    def _build(self, buckets_each: int) -> None:
        """Cut the levels' range into zones, and each zone into buckets as it has levels."""
        self._signed = bool(self._thresholds[0] <= 0)
        self._lowest, highest = self._keys(self._thresholds[[0, -1]])
        offsets = self._offsets(self._thresholds)
        self._zone_shift = max((int(highest) - int(self._lowest)).bit_length() - _ZONE_BITS, 0)
        crowd = np.bincount((offsets >> np.uint64(self._zone_shift)).view(np.intp))
        bits = np.minimum(np.frexp(crowd * buckets_each)[1], self._zone_shift).astype(np.int64)
        self._shift = (self._zone_shift - bits).astype(np.uint64)
        ends = np.cumsum(1 << bits)
        self._base = ends - ((np.arange(len(crowd)) + 1) << bits)
        # Each bucket holds twice the number of levels below it, plus 1 if it has any of its own.
        buckets = self._buckets(offsets)
        below = np.arange(0, self.size, 2, dtype=np.int32 if self.size < 2**31 else np.int64)
        self._table = np.repeat(below, np.diff(buckets, prepend=-1, append=ends[-1]))
        self._table[buckets] |= 1

    def _keys(self, scores: Array) -> Array:
        """Integers that never fall as the scores rise: a float's bits, with its sign unfolded."""
        keys: Array = scores.astype(np.float64, copy=False).view(np.int64)
        if self._signed:
            sign = keys >> 63
            keys = (keys & (2**63 - 1) ^ sign) - sign  # so that -0.0 and 0.0 agree
        return keys

    def _offsets(self, scores: Array) -> Array:
        inside = np.clip(scores, self._thresholds[0], self._thresholds[-1])
        offsets: Array = (self._keys(inside) - self._lowest).view(np.uint64)
        return offsets

    def _buckets(self, offsets: Array) -> Ints:
        zones = (offsets >> np.uint64(self._zone_shift)).view(np.intp)
        offsets >>= self._shift.take(zones, mode="wrap")
        buckets = offsets.view(np.intp)
        buckets += self._base.take(zones, mode="wrap")
        return buckets

    def cells(self, scores: Array) -> Ints:
        """The cell of each score. Pass a block at a time."""
        thresholds = self._thresholds
        if len(thresholds) <= 2:
            passed = np.zeros(len(scores), dtype=np.int8)
            for level in thresholds:
                passed += (scores >= level).view(np.int8) + (scores > level).view(np.int8)
            return passed.astype(np.intp)
        if self._table is None:
            return thresholds.searchsorted(scores) + thresholds.searchsorted(scores, "right")
        buckets = self._buckets(self._offsets(scores))
        cells = self._table.take(buckets, mode="wrap").astype(np.intp)
        if self._sparse:
            unsure = (cells & 1).astype(bool).nonzero()[0]
            if 2 * len(unsure) < len(cells):
                cells[unsure] = self._settle(cells[unsure] >> 1, scores[unsure])
                return cells
        cells >>= 1
        return self._settle(cells, scores)

    def _settle(self, index: Ints, scores: Array) -> Ints:
        """The cells of scores that lie above the first `index` levels at least."""
        thresholds = self._thresholds
        index += thresholds.take(index, mode="clip") < scores
        nearest = thresholds.take(index, mode="clip")
        tied = nearest == scores
        # What remains shares its bucket with two lower levels, or lies above them all.
        late = np.flatnonzero(nearest < scores)
        if len(late):
            scores, found = scores[late], index[late] + 1
            found += thresholds.take(found, mode="clip") < scores
            crowded = np.flatnonzero(thresholds.take(found, mode="clip") < scores)
            found[crowded] = thresholds.searchsorted(scores[crowded])
            index[late] = found
            tied[late] = thresholds.take(found, mode="clip") == scores
        index += index
        index += tied
        return index


def locate(thresholds: Array, scores: Array) -> Ints:
    """The cell of each score, as `Lookup` numbers them. `cell // 2` is `levels.searchsorted`."""
    lookup = Lookup(thresholds, len(scores))
    cells = np.empty(len(scores), dtype=np.intp)

    def place(block: slice) -> None:
        cells[block] = lookup.cells(scores[block])

    thread_map(place, blocks(len(scores)), len(scores))
    return cells
