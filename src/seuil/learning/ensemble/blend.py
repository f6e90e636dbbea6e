"""The default model once fitted: members whose log-odds are weighed and added up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from seuil.core.types import Array, Floats
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble.network import Network
from seuil.learning.ensemble.trees import Trees


@dataclass(frozen=True, eq=False)
class Boosted:
    """The mean of `count` boosted models, whose trees are all in `trees`."""

    trees: Trees
    count: int

    def predict(self, matrix: Array, threads: int | None = None) -> Floats:
        """The log-odds of each row."""
        return self.trees.predict(matrix, threads) / self.count


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves are shares of positives. `margin` keeps the odds of 0 and 1 finite."""

    trees: Trees
    margin: tuple[float, float]

    def predict(self, matrix: Array, threads: int | None = None) -> Floats:
        """The log-odds of each row."""
        share = (self.trees.predict(matrix, threads) / len(self.trees)).clip(0, 1)
        odds: Floats = (share + self.margin[0]) / (1 - share + self.margin[1])
        return np.log(odds)


Member = Boosted | Forest | Network


@dataclass(frozen=True, eq=False)
class Blend:
    """A table in, the probability of the positive class out."""

    encoding: Encoding
    members: Sequence[tuple[float, Member]]
    intercept: float

    def scores(self, X: Any) -> Floats:
        """The probability of each row."""
        return self.scores_of_features(self.encoding.encode(X))

    def scores_of_features(self, matrix: Array) -> Floats:
        """The same, for rows that are already encoded."""
        logits = np.full(len(matrix), self.intercept)
        for weight, member in self.members:
            logits += weight * member.predict(matrix)
        return probabilities(logits)


def probabilities(logits: Floats) -> Floats:
    """Rounding gives a row the same score whatever the batch, and so the order of a sum."""
    return expit(logits.round(8))  # type: ignore[no-any-return]
