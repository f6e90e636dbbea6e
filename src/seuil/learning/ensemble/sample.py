"""One fold of encoded rows, balanced and ready for the default model's members."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seuil.core.types import Array, Bools, Floats


@dataclass(frozen=True, eq=False)
class WeightedMatrix:
    """Features, classes, and weights whose mean is 1."""

    matrix: Array
    positive: Bools
    weights: Floats

    @classmethod
    def of(cls, matrix: Array, positive: Bools, weights: Floats | None) -> WeightedMatrix:
        """Scaling all the weights changes nothing."""
        unit = np.ones(len(positive)) if weights is None else weights / weights.mean()
        return cls(matrix, positive, unit)

    def __len__(self) -> int:
        return len(self.positive)

    @property
    def odds(self) -> float:
        """The weight of the positives, for each unit of weight of the negatives."""
        return float(self.weights[self.positive].sum() / self.weights[~self.positive].sum())

    def thinned(self, most: int, rng: np.random.Generator) -> WeightedMatrix:
        """Sample at most `most` rows of each class, weighted to keep each class's total."""
        sides = [np.flatnonzero(side) for side in (self.positive, ~self.positive)]
        if max(map(len, sides)) <= most:
            return self
        kept = [rng.choice(side, min(most, len(side)), replace=False) for side in sides]
        rows = np.concatenate(kept)
        factors = [len(side) / max(len(some), 1) for side, some in zip(sides, kept, strict=True)]
        weights = self.weights[rows] * np.where(self.positive[rows], *factors)
        return WeightedMatrix.of(self.matrix[rows], self.positive[rows], weights)


@dataclass(frozen=True, eq=False)
class Fold:
    """What one model of each member trains on, and its validation rows."""

    train: WeightedMatrix
    #: `None` for a model that trains on every row.
    validation: WeightedMatrix | None
    #: Whether this fold's models are part of the model that is kept.
    kept: bool
    seed: int
    #: By how much balancing multiplied the odds of a positive.
    odds_ratio: float = 1.0
