"""Place unsorted scores among sorted thresholds, in constant time each.

Only the rarer class needs an order; of the other, every metric needs only how much lies between
neighbouring thresholds. A binary search for each row misses the cache at most of its steps, and a
sort is no quicker. So a table, indexed by a score's leading bits, gives the place almost at once.
"""

import numpy as np

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Ints

#: Below this many scores, a table costs more to build than it saves.
_MIN_SCORES_FOR_TABLE = 2048
#: The table's size: proportional to the thresholds, and limited by the number of scores.
_BUCKETS_PER_THRESHOLD, _SCORES_PER_BUCKET = 48, 2
_ZONE_BITS = 11
_SAMPLE = 8192


class Buckets:
    """Consecutive ranges of scores, so narrow that few of them hold one of the `thresholds`.

    The thresholds' range is cut into zones, and each zone into buckets. A score needs a comparison
    only if a threshold shares its bucket. That is rarest when each zone's number of buckets goes
    as the geometric mean of its thresholds and its scores.
    """

    def __init__(self, thresholds: Array, scores: Array, most: int) -> None:
        """Make about `most` buckets at most, unless the thresholds are more than half as many."""
        wanted = min(_BUCKETS_PER_THRESHOLD * len(thresholds), len(scores) // _SCORES_PER_BUCKET)
        budget = max(min(wanted, most), 2 * len(thresholds))
        self._signed = bool(thresholds[0] <= 0)
        keys = self._keys(thresholds)
        self._zone_shift = max((int(keys[-1]) - int(keys[0])).bit_length() - _ZONE_BITS, 1)
        # One more zone at each end takes the scores beyond the thresholds.
        self._first_zone = (int(keys[0]) >> self._zone_shift) - 1
        zones = self._zones(keys)
        count = int(zones[-1]) + 2
        sample = scores[:: max(len(scores) // _SAMPLE, 32)]
        seen = np.bincount(self._zones(self._keys(sample)).clip(0, count - 1), minlength=count)
        need = np.sqrt(np.diff(zones.searchsorted(np.arange(count + 1))) * (seen + 1.0))
        bits = np.frexp(need * (0.7 * budget / need.sum()))[1].clip(0, self._zone_shift)
        bits = bits.astype(np.int64)
        ends = 1 + np.cumsum(1 << bits)
        self._shift = self._zone_shift - bits
        self._base = ends - ((np.arange(count) + self._first_zone + 1) << bits)
        # Those two zones keep only the sign of a key, so each has two buckets.
        self._shift[[0, -1]], self._base[[0, -1]] = 63, (1, ends[-1])
        #: The number of buckets, and the bucket of each threshold.
        self.size, self.of_thresholds = int(ends[-1]) + 1, self.of(thresholds)

    @staticmethod
    def are_worthwhile(thresholds: Array, scores: Array) -> bool:
        """Whether there are enough scores for a table to save more time than it costs."""
        return len(thresholds) > 2 and len(scores) >= max(
            _MIN_SCORES_FOR_TABLE, len(thresholds) // 16
        )

    def _keys(self, scores: Array) -> Array:
        """Integers that rise with the scores: a float's bits, with its sign unfolded if need be."""
        keys: Array = scores.astype(np.float64, copy=False).view(np.int64)
        if self._signed:
            sign = keys >> 63
            keys = (keys & (2**63 - 1) ^ sign) - sign  # so that -0.0 and 0.0 agree
        return keys

    def _zones(self, keys: Array) -> Ints:
        zones: Ints = keys >> self._zone_shift
        zones -= self._first_zone
        return zones

    def of(self, scores: Array) -> Ints:
        """The bucket of each score."""
        keys = self._keys(scores)
        zones = self._zones(keys)
        buckets: Ints = self._shift.take(zones, mode="clip")
        np.right_shift(keys, buckets, out=buckets)
        buckets += self._base.take(zones, mode="clip")
        return buckets


class Lookup:
    """Gives each score its cell among K ascending, distinct `thresholds` of the scores' type.

    Cell 2k + 1 holds the scores equal to threshold k, and cell 2k those between it and the one
    below. Cell 2K holds those above every threshold. The table is laid out for `scores`.
    """

    def __init__(self, thresholds: Array, scores: Array) -> None:
        self.size = 2 * len(thresholds) + 1
        self._thresholds = thresholds
        self._table: Array | None = None
        if Buckets.are_worthwhile(thresholds, scores):
            self._buckets = Buckets(thresholds, scores, most=1 << 20)
            # Each bucket holds twice the number of thresholds below it, plus 1 if it has any.
            shared, last = self._buckets.of_thresholds, self._buckets.size - 1
            below = np.arange(0, self.size, 2, dtype=np.int32 if self.size < 2**31 else np.int64)
            self._table = np.repeat(below, np.diff(shared, prepend=-1, append=last))
            self._table[shared] |= 1

    def cells(self, scores: Array) -> Ints:
        """The cell of each score. Pass a block at a time."""
        thresholds = self._thresholds
        if len(thresholds) <= 2:
            passed = np.zeros(len(scores), dtype=np.int8)
            for threshold in thresholds:
                passed += (scores >= threshold).view(np.int8) + (scores > threshold).view(np.int8)
            return passed.astype(np.intp)
        if self._table is None:
            return thresholds.searchsorted(scores) + thresholds.searchsorted(scores, "right")
        found = self._table.take(self._buckets.of(scores), mode="clip")
        unsure = np.bitwise_and(found, 1, dtype=np.uint8, casting="unsafe").view(bool).nonzero()[0]
        cells = found.astype(np.intp)
        if 2 * len(unsure) > len(cells):
            cells >>= 1
            return self._compare(cells, scores)
        cells[unsure] = self._compare(cells.take(unsure) >> 1, scores.take(unsure))
        return cells

    def _compare(self, index: Ints, scores: Array) -> Ints:
        """The cells of scores that lie above the first `index` thresholds at least."""
        thresholds = self._thresholds
        index += thresholds.take(index, mode="clip") < scores
        nearest = thresholds.take(index, mode="clip")
        tied = nearest == scores
        # What remains shares its bucket with two lower thresholds, or lies above them all.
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
    """The cell of each score, as `Lookup` numbers them. `cell // 2` is `searchsorted`'s index."""
    lookup = Lookup(thresholds, scores)
    cells = np.empty(len(scores), dtype=np.intp)

    def place(block: slice) -> None:
        cells[block] = lookup.cells(scores[block])

    thread_map(place, blocks(len(scores)), len(scores))
    return cells
