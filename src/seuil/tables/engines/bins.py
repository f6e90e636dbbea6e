"""The summary of a table: what each class holds in disjoint ranges of scores."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.types import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges that do not overlap, lowest first. `low` and `high` are scores that some rows have.

    So `score >= low[i]` flags exactly the bins from `i` up, however the engine drew them.
    """

    low: Array
    high: Array
    #: By measure (mass, squares, rows), then by class (positives, negatives), then by bin.
    amounts: Floats
    weighted: bool
    #: The weight of the heaviest positive, then of the heaviest negative.
    largest: Floats

    @classmethod
    def of(cls, groups: pl.DataFrame) -> tuple[Bins, Ints]:
        """The bins of an engine's groups of rows, and the bin that each group went to.

        Groups whose ranges meet are merged: the two classes of one range, or neighbours that a
        logarithm's rounding made overlap.
        """
        order = groups["low"].arg_sort().to_numpy()
        low, high = (groups[name].to_numpy()[order] for name in ("low", "high"))
        reach = np.maximum.accumulate(high)
        opens = np.append(True, low[1:] > reach[:-1])
        places = np.empty(len(order), dtype=np.intp)
        places[order] = np.cumsum(opens) - 1
        count = np.count_nonzero(opens)
        cells = places + count * ~groups["positive"].to_numpy()
        weighted = "weights" in groups.columns
        names = ("weights", "squared_weights", "rows") if weighted else ("rows",) * 3
        sums = [np.bincount(cells, groups[name].to_numpy(), 2 * count) for name in names]
        amounts = np.array(sums, dtype=np.float64).reshape(3, 2, count)
        largest = np.zeros(2)
        np.maximum.at(largest, cells // count, groups["largest"].to_numpy() if weighted else 1)
        return cls(
            low[opens], reach[np.append(opens[1:], True)], amounts, weighted, largest
        ), places

    @property
    def mixed(self) -> Bools:
        """Whether each bin holds more than one score."""
        return np.asarray(self.low < self.high)

    @property
    def are_probabilities(self) -> bool:
        """Whether every score lies in [0, 1]."""
        return bool(self.low[0] >= 0 and self.high[-1] <= 1)

    def ranking(self, *, centred: bool = False) -> Ranking:
        """With each bin at its lowest score or, for what reads scores as values, at its middle."""
        scores = self.low
        if centred and scores.dtype.kind == "f":
            middles = np.clip(self.low / 2 + self.high / 2, self.low, self.high)
            scores = np.where(self.mixed, middles, self.low)

        def class_(index: int) -> ClassScores:
            held = self.amounts[0, index] > 0
            weights, squared, rows = self.amounts[:, index, held]
            return ClassScores(
                scores[held], weights, squared, rows, None, float(self.largest[index])
            )

        return Ranking(class_(0), class_(1), weighted=self.weighted)

    def scaled(self, factor: float | None) -> Bins:
        """The same bins, with each negative standing for `factor` times as many, if given."""
        if factor is None:
            return self
        factors = np.array([[1, factor], [1, factor**2], [1, factor]])
        amounts, largest = self.amounts * factors[..., np.newaxis], self.largest * factors[0]
        return replace(self, amounts=amounts, weighted=True, largest=largest)

    def straddling(self, thresholds: Array) -> Ints:
        """For each level, the bin with scores on both sides of it; -1 where there is none."""
        below = self.low.searchsorted(thresholds) - 1
        return np.where(self.high[below] >= thresholds, below, -1)

    def split(self, places: Ints, finer: Bins) -> Bins:
        """With the bins at `places` replaced by those of `finer` that lie inside them."""
        kept = np.ones(len(self.low), dtype=bool)
        kept[places] = False
        inside = ~kept[self.low.searchsorted(finer.low, "right") - 1]
        at = self.low[kept].searchsorted(finer.low[inside])
        low, high, amounts = (
            np.insert(old[..., kept], at, new[..., inside], axis=-1)
            for old, new in zip(
                (self.low, self.high, self.amounts),
                (finer.low, finer.high, finer.amounts),
                strict=True,
            )
        )
        return Bins(low, high, amounts, self.weighted, self.largest)
