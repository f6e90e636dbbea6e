"""The confusion matrix of each time step, with what its variance needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Floats, Ints, Values
from seuil.inference.proportions import Cells, WeightedCount


class Measures(NamedTuple):
    """What each entry adds to the sums of its cell. `None` stands for ones."""

    rows: Floats | None = None
    weights: Floats | None = None
    squared_weights: Floats | None = None
    #: The weight of the entry's heaviest row.
    largest: Floats | None = None

    @classmethod
    def of(cls, rows: Rows) -> Measures:
        """The measures of checked rows."""
        if rows.sample_weight is None:
            return cls(rows.counts, rows.counts, rows.counts)
        weights = rows.sample_weight * (1 if rows.counts is None else rows.counts)
        return cls(rows.counts, weights, weights * rows.sample_weight, rows.sample_weight)

    def take(self, index: Array | slice) -> Measures:
        """The measures of the entries at `index`."""
        return Measures._make(None if column is None else column[index] for column in self)


@dataclass(frozen=True, eq=False)
class StepCounts:
    """Arrays with a line for each cell (tp, fp, fn, tn) and a column for each step."""

    rows: Floats
    weights: Floats
    squared_weights: Floats
    #: The largest weight of the cell up to the step or, while the cell is empty, of any cell.
    largest: Floats

    @classmethod
    def of(
        cls, steps: Ints, n_steps: int, flagged: Bools, positive: Bools, measures: Measures
    ) -> StepCounts:
        """Count labelled entries."""
        index = steps * 4
        index += (~flagged).view(np.uint8) * 2 + (~positive).view(np.uint8)

        def sums(amounts: Floats | None) -> Floats:
            return np.bincount(index, amounts, 4 * n_steps).reshape(-1, 4).T.astype(np.float64)

        rows = sums(measures.rows)
        if measures.largest is None:
            return cls(rows, rows, rows, np.ones_like(rows))
        largest = np.zeros(4 * n_steps)
        np.maximum.at(largest, index, measures.largest)
        largest = np.maximum.accumulate(largest.reshape(-1, 4).T, axis=1)
        largest = np.where(largest > 0, largest, largest.max(axis=0))
        return cls(rows, sums(measures.weights), sums(measures.squared_weights), largest)

    def only(self, steps: Bools) -> StepCounts:
        """With no row in the other steps."""
        sums = (counts * steps for counts in (self.rows, self.weights, self.squared_weights))
        return StepCounts(*sums, self.largest)  # type: ignore[call-arg]

    def scaled(self, factors: Floats) -> StepCounts:
        """With each cell's weights multiplied, step by step."""
        weights, squared_weights = self.weights * factors, self.squared_weights * factors**2
        return replace(self, weights=weights, squared_weights=squared_weights)

    def cells(self, design_effect: Values = 1.0) -> Cells:
        """The four cells, each with an entry for each step."""
        counts = map(WeightedCount, self.weights, self.squared_weights, self.largest)
        return Cells(*(count.clustered(design_effect) for count in counts))

    def point(self, steps: slice, threshold: Any = None) -> OperatingPoint:
        """The confusion matrix of some steps together."""
        return OperatingPoint(threshold, *self.weights[:, steps].sum(axis=1).tolist())


def effect_on(metric: str, design_effects: Mapping[str, float]) -> float:
    """The design effect of the groups on a metric. Unlisted metrics use that of F1."""
    return max(design_effects.get(metric, design_effects.get("f1", 1)), 1)
