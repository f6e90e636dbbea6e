"""One class's half of the ranking: its scores, and how much of it reaches any level."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from seuil.core.lookup import Lookup
from seuil.core.parallel import BLOCK, WORTH_THREADS, blocks, each
from seuil.core.types import Array, Floats, Ints

#: What can be added up: the weight, the squared weight (for variances), or the number of rows.
Measure = Literal["mass", "squares", "rows"]

#: Passes over unsorted scores after which one sort is the better buy.
_PASSES_BEFORE_SORTING = 4
#: Up to this many levels, comparing every score with each is quicker than placing the scores.
_LEVELS_A_PASS = 12
#: From this many rows, look whether they are in order before sorting them.
_WORTH_A_LOOK = 4096
#: Sums are split in the same way on every machine, so that they round in the same way.
_PARTS = 4


class Tally(NamedTuple):
    """For ascending levels, how much lies strictly `above` each and how much is `reaching` it."""

    above: Array
    reaching: Array
    total: Any


class Side:
    """The entries of one class. An entry is a row, or several rows with the same score.

    Without `mass`, each entry is one row of weight 1, and the side may reorder its scores.
    """

    def __init__(
        self,
        scores: Array,
        mass: Floats | None = None,
        squares: Floats | None = None,
        rows: Floats | None = None,
        groups: Ints | None = None,
    ) -> None:
        self.scores = scores
        self.mass = mass
        self.groups = groups
        self._squares = squares
        self._rows = rows
        self._ascending: Array | None = None
        self._passes = 0.0

    def __len__(self) -> int:
        return len(self.scores)

    def measure(self, what: Measure) -> Floats | None:
        """Each entry's amount; `None` when that is always 1. Lone rows' squares are not stored."""
        if what == "squares" and self._squares is None and self.mass is not None:
            return self.mass**2
        return {"mass": self.mass, "squares": self._squares, "rows": self._rows}[what]

    def total(self, what: Measure = "mass") -> Any:
        """The sum over all entries."""
        amounts = self.measure(what)
        return len(self) if amounts is None else float(amounts.sum())

    def scaled(self, factor: float) -> Side:
        """The same scores, each standing for `factor` times as many rows, and telling no more."""
        mass, squares, rows = (
            np.ones(len(self)) if amounts is None else amounts
            for amounts in (self.mass, self.measure("squares"), self._rows)
        )
        return Side(self.scores, mass * factor, squares * factor**2, rows * factor, self.groups)

    def seems_in_order(self) -> bool:
        """Whether the scores came sorted, either way, as far as a glance can tell."""
        glance = self.scores[:: len(self.scores) // 64 + 1].tolist()
        return bool(sorted(glance) in (glance, glance[::-1]))

    @staticmethod
    def sort_in_place(sides: list[Side]) -> None:
        """Sort sides that hold scores alone, before anything else can read them."""
        _sort([side.scores for side in sides])
        for side in sides:
            side._ascending = side.scores

    @property
    def ascending(self) -> Array:
        """The scores, lowest first."""
        if self._ascending is None:
            _sort([copy := self.scores.copy()])
            self._ascending = copy
        return self._ascending

    @property
    def is_sorted(self) -> bool:
        """Whether `tally` is a look-up, with no pass over the rows."""
        return self.mass is None and self._ascending is not None

    def tally(self, levels: Array, what: Measure = "mass") -> Tally:
        """Sums from the top down to each of the ascending, distinct `levels`."""
        amounts = self.measure(what)
        if amounts is None:
            self._passes += min(len(levels), _LEVELS_A_PASS) / _LEVELS_A_PASS
            if self._ascending is not None or self._passes > _PASSES_BEFORE_SORTING:
                return _search(self.ascending, levels)
            if len(levels) < _LEVELS_A_PASS:
                return _compare(self.scores, levels)
        sums = cell_sums(levels, self.scores, amounts)
        np.cumsum(sums[::-1], out=sums[::-1])
        return Tally(sums[2::2], sums[1::2], sums[0].item())


def cell_sums(levels: Array, scores: Array, amounts: Floats | None) -> Array:
    """The amount in each cell that `Lookup` makes of `levels`."""
    lookup = Lookup(levels, len(scores))
    # Threads need long blocks, or they wait for each other; one thread is quicker with short ones.
    size = BLOCK * 3 // 4 if len(scores) >= WORTH_THREADS else BLOCK // 4
    if len(scores) <= size:
        return np.bincount(lookup.cells(scores), amounts, lookup.size).astype(
            np.int64 if amounts is None else np.float64, copy=False
        )
    counter = np.int32 if len(scores) < 2**31 else np.int64

    def add_up(part: list[slice]) -> Array:
        sums = np.zeros(lookup.size, dtype=counter if amounts is None else np.float64)
        for block in part:
            amount = counter(1) if amounts is None else amounts[block]
            np.add.at(sums, lookup.cells(scores[block]), amount)
        return sums

    pieces = blocks(len(scores), size)
    count = 1 if len(scores) < WORTH_THREADS else _PARTS if lookup.size <= BLOCK else 2
    first, *others = each(add_up, [pieces[part::count] for part in range(count)], len(scores))
    while others:
        first += others.pop()
    return first.astype(np.int64) if amounts is None else first


def _compare(scores: Array, levels: Array) -> Tally:
    def count(block: slice) -> list[list[int]]:
        some = scores[block]
        tests = np.greater, np.greater_equal
        return [[int(np.count_nonzero(test(some, level))) for level in levels] for test in tests]

    counts = each(count, blocks(len(scores), 2 * BLOCK) or [slice(0)], len(scores) // 8)
    above, reaching = np.array(counts, dtype=np.int64).sum(axis=0)
    return Tally(above, reaching, len(scores))


def _search(ascending: Array, levels: Array) -> Tally:
    total = len(ascending)
    if len(levels) < 1024 or not total:
        below, reached = ascending.searchsorted(levels), ascending.searchsorted(levels, "right")
        return Tally(total - reached, total - below, total)
    if 2 * total < len(levels):  # placing the few among the many takes fewer searches
        passed = levels.searchsorted(ascending, "right")
        reaching = np.repeat(
            np.arange(total, -1, -1), np.diff(passed, prepend=0, append=len(levels))
        )
        above, ties = reaching.copy(), passed[levels[passed - 1] == ascending] - 1
        np.subtract.at(above, ties, 1)
        return Tally(above, reaching, total)
    above, reaching = np.empty((2, len(levels)), dtype=np.int64)

    def search(block: slice) -> None:
        # Searching only the stretch that the block spans keeps it in the cache.
        wanted = levels[block]
        start = ascending.searchsorted(wanted[0])
        stretch = ascending[start : ascending.searchsorted(wanted[-1], "right") + 1]
        found = stretch.searchsorted(wanted)
        np.subtract(total - start, found, out=reaching[block])
        if len(stretch):
            tied = np.flatnonzero(stretch.take(found, mode="clip") == wanted)
            found[tied] = stretch.searchsorted(wanted[tied], "right")
        np.subtract(total - start, found, out=above[block])

    each(search, blocks(len(levels), BLOCK // 8), len(levels))
    return Tally(above, reaching, total)


def _sort(arrays: list[Array]) -> None:
    """Long arrays are first cut at their median, so that each thread has a half to sort."""
    rows = sum(map(len, arrays))
    if rows < _WORTH_A_LOOK:
        for scores in arrays:
            scores.sort()
        return

    def halves(scores: Array) -> list[Array]:
        if not (scores[1:] < scores[:-1]).any():
            return []
        if not (scores[1:] > scores[:-1]).any():
            for block in blocks(len(scores) // 2):  # in place, with no second copy
                scores[block], scores[::-1][block] = scores[::-1][block], scores[block].copy()
            return []
        if rows < WORTH_THREADS:
            return [scores]
        scores.partition(middle := len(scores) // 2)
        return [scores[:middle], scores[middle:]]

    each(np.ndarray.sort, [half for pair in each(halves, arrays, rows) for half in pair], rows)


def first_of_each(ascending: Array) -> Ints:
    """Where each distinct value starts in a sorted array."""
    starts = np.empty(len(ascending), dtype=bool)
    starts[:1] = True
    np.not_equal(ascending[1:], ascending[:-1], out=starts[1:])
    return starts.nonzero()[0]


def distinct(ascending: Array) -> Array:
    """A sorted array without its repeats."""
    tied = np.count_nonzero(ascending[1:] == ascending[:-1])
    return ascending[first_of_each(ascending)] if tied else ascending
