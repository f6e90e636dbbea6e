"""Resamples and folds of a ranking, drawn cell by cell or group by group, never row by row.

Rows of one class that lie between the same two thresholds are alike to every metric. So one Poisson
count stands for all of them, and a resample costs as much as there are thresholds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.ranking.class_scores import ClassScores, Measure
from seuil.core.ranking.lookup import locate
from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Floats, Seed, Values

#: More groups than this are pooled into as many units, which stay independent of each other.
MAX_UNITS = 4096
MAX_RESAMPLES = 1_000_000
#: Numbers drawn at once, which bounds memory.
_BATCH = 1 << 17


def generator(rng: Seed) -> np.random.Generator:
    """A generator; by default always the same one, so that the same input gives the same output."""
    try:
        return np.random.default_rng(0 if rng is None else rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"The seed must be a whole number from 0, not {rng!r}.") from error


def unit_count(ranking: Ranking) -> int:
    """How many units the groups make."""
    last = max(
        int(class_.groups.max(initial=0)) for class_ in ranking.classes if class_.groups is not None
    )
    return min(last + 1, MAX_UNITS)


def by_unit(class_: ClassScores, thresholds: Array, what: Measure, units: int) -> Any:
    """A sparse table of the class's amounts: a row for each cell from the top, a column a unit."""
    from scipy import sparse

    assert class_.groups is not None
    amounts = class_.measure(what)
    amounts = np.ones(len(class_)) if amounts is None else amounts
    shape = (2 * len(thresholds) + 1, units)
    place = shape[0] - 1 - locate(thresholds, class_.scores), class_.groups.astype(np.intp) % units
    if shape[0] * units > len(class_):
        return sparse.csr_array((amounts, place), shape=shape)
    dense = np.bincount(place[0] * units + place[1], amounts, shape[0] * units)
    return sparse.csr_array(dense.reshape(shape))


def cell_amounts(cumulative: CumulativeCounts) -> tuple[Floats, Floats]:
    """What each cell holds of the positives and of the negatives, from the top down."""

    def cells(above: Array, reaching: Array, total: Values) -> Floats:
        reached = np.empty(2 * len(above) + 2)
        reached[0], reached[-1] = 0, total
        reached[1:-1:2], reached[2:-1:2] = above[::-1], reaching[::-1]
        return np.diff(reached)

    return (
        cells(cumulative.tp_above, cumulative.tp, cumulative.positives),
        cells(cumulative.fp_above, cumulative.fp, cumulative.negatives),
    )


class Units:
    """The independent pieces of a sample, and how to add them up again with new factors.

    A unit is a group of rows or, without groups, the rows of one class in one cell. `sizes` says
    how many equal rows each one is worth.
    """

    def __init__(
        self,
        ranking: Ranking,
        thresholds: Array,
        weights: CumulativeCounts,
        squared_weights: CumulativeCounts,
        *,
        by_group: bool = True,
    ) -> None:
        self._thresholds = thresholds
        self._grouped = ranking.grouped and by_group
        if self._grouped:
            self.sizes = np.ones(unit_count(ranking))
            return
        masses = cell_amounts(weights)
        self._occupied = [cells > 0 for cells in masses]
        self.sizes = self.effective_rows(weights, squared_weights)

    def effective_rows(
        self, weights: CumulativeCounts, squared_weights: CumulativeCounts
    ) -> Floats:
        """How many equal rows would vary as much as each cell's weighted ones."""
        first, second = (
            np.concatenate([c[keep] for c, keep in zip(cells, self._occupied, strict=True)])
            for cells in (cell_amounts(weights), cell_amounts(squared_weights))
        )
        return effective_rows(first, second)

    def adder(
        self, ranking: Ranking, what: Measure, cumulative: CumulativeCounts
    ) -> Callable[[Array], CumulativeCounts]:
        """A function from factors, one row a resample and one column a unit, to their steps."""
        if self._grouped:
            tables = [
                by_unit(class_, self._thresholds, what, len(self.sizes))
                for class_ in ranking.classes
            ]
            kept = [np.diff(table.indptr) > 0 for table in tables]
            tables = [table[keep] for table, keep in zip(tables, kept, strict=True)]

            def amounts(factors: Array, class_: int) -> Array:
                return np.asarray((tables[class_] @ factors.T).T)
        else:
            kept = self._occupied
            cells = [c[keep] for c, keep in zip(cell_amounts(cumulative), kept, strict=True)]
            columns = slice(0, len(cells[0])), slice(len(cells[0]), None)

            def amounts(factors: Array, class_: int) -> Array:
                return np.asarray(factors[:, columns[class_]] * cells[class_])

        # For each threshold, lowest first: the occupied cells above it, and those that reach it.
        ranks = [np.cumsum(keep)[-2::-1] for keep in kept]
        ranks = [np.stack([rank[1::2], rank[::2]]) for rank in ranks]

        def add_up(factors: Array) -> CumulativeCounts:
            sums = []
            for class_, (above, reaching) in enumerate(ranks):
                parts = amounts(factors, class_)
                running = np.zeros((len(parts), parts.shape[1] + 1))
                np.cumsum(parts, axis=1, out=running[:, 1:])
                sums.append((running.take(above, 1), running.take(reaching, 1), running[:, -1:]))
            (tp_above, tp, positives), (fp_above, fp, negatives) = sums
            return CumulativeCounts(tp_above, tp, fp_above, fp, positives, negatives)

        return add_up


def effective_rows(weights: Floats, squared_weights: Floats) -> Floats:
    """Kish's effective size of each sum of weights, at least 1."""
    sizes = np.divide(
        weights**2, squared_weights, out=np.ones(len(weights)), where=squared_weights > 0
    )
    # Rounded, so that scaling every weight draws the same resamples.
    return np.maximum(sizes.astype(np.float32), 1).astype(np.float64)


def bootstrap(
    sizes: Floats, statistic: Callable[[Array], Array], n_resamples: int, rng: Seed, width: int = 0
) -> Array:
    """`statistic` of the factors of Poisson resamples (Hanley and MacGibbon, 2006), stacked.

    `width` is the statistic's working size for one resample, if that exceeds the units' number.
    """
    if not (isinstance(n_resamples, int | np.integer) and 2 <= n_resamples <= MAX_RESAMPLES):
        raise InputError(
            f"n_resamples must be a whole number from 2 to {MAX_RESAMPLES:,}, not {n_resamples!r}."
        )
    batches = blocks(n_resamples, max(_BATCH // max(len(sizes), width), 1))
    seeds = generator(rng).integers(2**63, size=len(batches))

    def run(number: int) -> Array:
        shape = (batches[number].stop - batches[number].start, len(sizes))
        return statistic(np.random.default_rng(seeds[number]).poisson(sizes, shape) / sizes)

    return np.concatenate(thread_map(run, range(len(batches)), n_resamples * len(sizes)))


def held_out(sizes: Floats, folds: int, repeats: int, rng: Seed) -> Floats:
    """The share of each unit in each fold of repeated cross-validation, a row for each fold."""
    rows = np.rint(sizes).astype(np.int64)
    dealt = generator(rng).multinomial(rows, np.full(folds, 1 / folds), (repeats, len(rows)))
    shares: Floats = dealt.transpose(0, 2, 1).reshape(-1, len(rows)) / rows
    return shares
