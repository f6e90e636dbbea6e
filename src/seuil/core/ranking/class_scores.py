"""The scores of one class, and the sums of their weights above any threshold."""

from __future__ import annotations

import math
from functools import reduce
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np

from seuil.core.ranking.lookup import Buckets, Lookup
from seuil.core.threads import BLOCK, WORTH_THREADS, blocks, thread_map, workers
from seuil.core.types import Array, Floats, Ints
from seuil.core.weighting import without_rounding_errors

#: What can be added up: the weight, the squared weight (for variances), the number of rows, or the
#: number of rows of the population that they stand for.
Measure = Literal["weights", "squared_weights", "rows", "population"]

#: Up to this many thresholds, comparing every score with each is quicker than placing the scores.
_MAX_THRESHOLDS_PER_PASS = 12
#: Sums are split in the same way on every machine, so that they round in the same way.
_PARTS = 4


class TailSums(NamedTuple):
    """For ascending thresholds, the sums strictly `above` each and `reaching` it."""

    above: Array
    reaching: Array
    total: Any


class ClassScores:
    """The entries of one class. An entry is a row, or several rows with the same score.

    Without `weights`, each entry is one row of weight 1, and the scores may be reordered.
    """

    def __init__(
        self,
        scores: Array,
        weights: Floats | None = None,
        squared_weights: Floats | None = None,
        rows: Floats | None = None,
        groups: Ints | None = None,
        *,
        population: Floats | None = None,
        strata: Ints | None = None,
        largest: Floats | None = None,
    ) -> None:
        """`largest` is the weight of each entry's heaviest row, where unequal ones are merged."""
        self._largest = largest
        self._population = population
        self.strata = strata
        self.scores = scores
        self.weights = weights
        self.groups = groups
        self._squared_weights = squared_weights
        self._rows = rows
        self._ascending: Array | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def measure(self, what: Measure) -> Floats | None:
        """Each entry's amount; `None` when that is always 1. Squares are computed if not stored."""
        if what == "squared_weights" and self._squared_weights is None and self.weights is not None:
            return self.weights**2
        return {
            "weights": self.weights,
            "squared_weights": self._squared_weights,
            "rows": self._rows,
            "population": self._rows if self._population is None else self._population,
        }[what]

    def total(self, what: Measure = "weights") -> Any:
        """The sum over all entries."""
        amounts = self.measure(what)
        return len(self) if amounts is None else float(amounts.sum())

    def amounts(self, what: Measure) -> Floats:
        """Each entry's amount, as an array even where it is always 1."""
        amounts = self.measure(what)
        return np.ones(len(self)) if amounts is None else amounts

    @property
    def largest_weights(self) -> Floats:
        """The weight of each entry's heaviest row."""
        if self._largest is not None:
            return self._largest
        weights = self.amounts("weights")
        return weights if self._rows is None else without_rounding_errors(weights / self._rows)

    def highest_below(self, score: Any) -> Any:
        """The highest score under one of the scores' own type; `None` if there is none."""
        if self._ascending is not None:
            index = self._ascending.searchsorted(self.scores.dtype.type(score))
            return self._ascending[index - 1].item() if index else None

        def highest(block: slice) -> Any:
            scores = self.scores[block]
            # Few scores reach a threshold, and a masked reduction is slow.
            reaching = scores >= score
            if reaching.all():
                return None
            return np.where(reaching, scores[reaching.argmin()], scores).max().item()

        found = thread_map(highest, blocks(len(self)), len(self) // 4)
        return max((value for value in found if value is not None), default=None)

    def has_same_entries(self, other: ClassScores) -> bool:
        """Whether both hold the same scores, weights and counts, in the same order."""
        columns = ((c.scores, c.weights, c.measure("rows")) for c in (self, other))
        return all(map(np.array_equal, *columns))

    def scaled(self, factor: float) -> ClassScores:
        """The same scores, with weights multiplied by `factor` and the same effective size."""
        return ClassScores(
            self.scores,
            self.amounts("weights") * factor,
            self.amounts("squared_weights") * factor**2,
            self._rows,
            self.groups,
            population=self.amounts("population") * factor,
            strata=self.strata,
        )

    @staticmethod
    def sort_in_place(classes: list[ClassScores]) -> None:
        """Sort classes that hold scores alone, before anything else can read them."""
        _sort([class_.scores for class_ in classes])
        for class_ in classes:
            class_._ascending = class_.scores  # noqa: SLF001 - an instance of this class

    @property
    def ascending(self) -> Array:
        """The scores, lowest first."""
        if self._ascending is None:
            _sort([copy := self.scores.copy()])
            self._ascending = copy
        return self._ascending

    @property
    def is_sorted(self) -> bool:
        """Whether `tail_sums` is a look-up, with no pass over the rows."""
        return self.weights is None and self._ascending is not None

    def tail_sums(self, thresholds: Array, what: Measure = "weights") -> TailSums:
        """Sums from the top down to each of the ascending, distinct `thresholds`."""
        amounts = self.measure(what)
        if amounts is None:
            if self._ascending is not None:
                return _search(self._ascending, thresholds)
            few = len(thresholds) < _MAX_THRESHOLDS_PER_PASS
            return (_compare if few else _count_by_bucket)(self.scores, thresholds)
        sums = cell_sums(thresholds, self.scores, amounts)
        np.cumsum(sums[::-1], out=sums[::-1])
        return TailSums(sums[2::2], sums[1::2], sums[0].item())


def _block_size(scores: Array) -> int:
    """Threads need long blocks, or they wait for each other. One is quicker with short blocks."""
    return BLOCK * 3 // 2 if len(scores) >= WORTH_THREADS else BLOCK // 4


def cell_sums(thresholds: Array, scores: Array, amounts: Floats) -> Array:
    """The amount in each cell that `Lookup` makes of `thresholds`."""
    lookup = Lookup(thresholds, scores)

    def add_up(part: list[slice]) -> Array:
        sums = np.zeros(lookup.size)
        for block in part:
            np.add.at(sums, lookup.cells(scores[block]), amounts[block])
        return sums

    pieces = blocks(len(scores), _block_size(scores))
    count = 1 if len(scores) < WORTH_THREADS else _PARTS if lookup.size <= BLOCK else 2
    first, *others = thread_map(add_up, [pieces[part::count] for part in range(count)], len(scores))
    while others:
        first += others.pop()
    return first


def _count_by_bucket(scores: Array, thresholds: Array) -> TailSums:
    """Count the scores by bucket, and sort only those that share a bucket with a threshold."""
    if not Buckets.are_worthwhile(thresholds, scores):
        return _search(np.sort(scores), thresholds)
    buckets = Buckets(thresholds, scores, most=1 << 19)
    is_shared = np.zeros(buckets.size, dtype=bool)
    is_shared[buckets.of_thresholds] = True
    sample = scores[:: 1 + len(scores) // 1024]
    mostly_shared = 2 * np.count_nonzero(is_shared.take(buckets.of(sample))) > len(sample)

    def count(part: slice) -> TailSums:
        some = scores[part]
        if mostly_shared:
            return _search(np.sort(some), thresholds)
        counts, shared = np.zeros(buckets.size, dtype=np.int32), []
        for block in blocks(len(some), _block_size(scores)):
            found = buckets.of(some[block])
            np.add.at(counts, found, np.int32(1))
            shared.append(some[block].take(is_shared.take(found, mode="clip").nonzero()[0]))
        (ascending := np.concatenate(shared)).sort()
        above, reaching, _ = _search(ascending, thresholds)
        counts[buckets.of_thresholds] = 0
        higher = counts.cumsum(out=counts)[-1] - counts.take(buckets.of_thresholds)
        return TailSums(above + higher, reaching + higher, len(some))

    # Short parts bound the memory, but each part repeats the search for every threshold.
    longest = min(max(16 * BLOCK, 64 * len(thresholds)), 1 << 30)
    parts = 1 if len(scores) < WORTH_THREADS else min(workers(), _PARTS)
    parts *= math.ceil(len(scores) / (parts * longest))
    counted = thread_map(count, blocks(len(scores), math.ceil(len(scores) / parts)), len(scores))
    return TailSums(*(reduce(add, sums) for sums in zip(*counted, strict=True)))


def _compare(scores: Array, thresholds: Array) -> TailSums:
    def count(block: slice) -> list[list[int]]:
        some = scores[block]
        tests = np.greater, np.greater_equal
        return [
            [int(np.count_nonzero(test(some, threshold))) for threshold in thresholds]
            for test in tests
        ]

    counts = thread_map(count, blocks(len(scores), 2 * BLOCK) or [slice(0)], len(scores) // 8)
    above, reaching = np.array(counts, dtype=np.int64).sum(axis=0)
    return TailSums(above, reaching, len(scores))


def _search(ascending: Array, thresholds: Array) -> TailSums:
    total = len(ascending)
    if len(thresholds) < 1024 or not total:
        below, reached = (
            ascending.searchsorted(thresholds),
            ascending.searchsorted(thresholds, "right"),
        )
        return TailSums(total - reached, total - below, total)
    if 2 * total < len(thresholds):  # placing the few among the many takes fewer searches
        passed = thresholds.searchsorted(ascending, "right")
        reaching = np.repeat(
            np.arange(total, -1, -1), np.diff(passed, prepend=0, append=len(thresholds))
        )
        above, ties = reaching.copy(), passed[thresholds[passed - 1] == ascending] - 1
        np.subtract.at(above, ties, 1)
        return TailSums(above, reaching, total)
    above, reaching = np.empty((2, len(thresholds)), dtype=np.int64)

    def search(block: slice) -> None:
        # Searching only the stretch that the block spans keeps it in the cache.
        wanted = thresholds[block]
        start = ascending.searchsorted(wanted[0])
        stretch = ascending[start : ascending.searchsorted(wanted[-1], "right") + 1]
        found = stretch.searchsorted(wanted)
        np.subtract(total - start, found, out=reaching[block])
        if len(stretch):
            tied = np.flatnonzero(stretch.take(found, mode="clip") == wanted)
            found[tied] = stretch.searchsorted(wanted[tied], "right")
        np.subtract(total - start, found, out=above[block])

    thread_map(search, blocks(len(thresholds), BLOCK // 8), len(thresholds))
    return TailSums(above, reaching, total)


def _sort(arrays: list[Array]) -> None:
    """Long arrays are first cut at their median, so that each thread has a half to sort."""
    rows = sum(map(len, arrays))
    if rows < WORTH_THREADS or workers() == 1:
        for scores in arrays:
            scores.sort()
        return

    def halves(scores: Array) -> list[Array]:
        if len(scores) > 1:
            scores.partition(len(scores) // 2)
        return [scores[: len(scores) // 2], scores[len(scores) // 2 :]]

    thread_map(np.ndarray.sort, [half for pair in thread_map(halves, arrays) for half in pair])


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
