"""The default model once fitted: members whose log-odds are weighted and added up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Floats
from seuil.learning.column_check import FEWEST_ROWS, ColumnCheck, Mismatch
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble.network import Network
from seuil.learning.ensemble.trees import Trees
from seuil.learning.examples import indexable, is_records

#: Scoring a row costs about as much as a plain pass over so many.
_COST_OF_A_ROW = 16


@dataclass(frozen=True, eq=False)
class Boosted:
    """The mean of `count` boosted models, whose trees are all in `trees`."""

    trees: Trees
    count: int

    def predict(self, matrix: Array) -> Floats:
        """The log-odds of each row."""
        return self.trees.predict(matrix) / self.count


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves are shares of positives. `margin` keeps the odds of 0 and 1 finite."""

    trees: Trees
    margin: tuple[float, float]

    def predict(self, matrix: Array) -> Floats:
        """The log-odds of each row."""
        share = (self.trees.predict(matrix) / len(self.trees)).clip(0, 1)
        odds: Floats = (share + self.margin[0]) / (1 - share + self.margin[1])
        return np.log(odds)


Member = Boosted | Forest | Network


@dataclass(frozen=True, eq=False)
class Blend:
    """The default model: it encodes a table, and averages the log-odds of its members."""

    encoding: Encoding
    members: Sequence[tuple[float, Member]]
    intercept: float
    is_calibrated: ClassVar[bool] = True

    @property
    def estimator(self) -> Blend:
        """The default model wraps no other."""
        return self

    def check_storable(self) -> None:
        """A model file can always hold the default model."""

    def scores(self, X: Any) -> Floats:
        """The probability of each row."""
        return self.scores_of_features(self.encoding.encode(X))

    def checked_scores(self, X: Any, n_jobs: int | None = None) -> tuple[Floats, list[Mismatch]]:
        """The same, and the columns of `X` that are far from those of training."""
        selected = self.encoding.select(X if is_records(X) else indexable(X))
        matrix, mismatches = self.encoding.encode_selected(selected), []
        if len(matrix) >= FEWEST_ROWS:
            check = ColumnCheck(self.encoding)
            check.add_selected(matrix, selected)
            mismatches = check.mismatches()
        return self.scores_of_features(matrix), mismatches

    def scores_of_features(self, matrix: Array) -> Floats:
        """The probability of rows that are already encoded."""
        logits = np.full(len(matrix), self.intercept)

        def add_members(block: slice) -> None:
            for weight, member in self.members:
                logits[block] += weight * member.predict(matrix[block])

        thread_map(add_members, blocks(len(matrix), 4096), _COST_OF_A_ROW * len(matrix), blas=True)
        return probabilities(logits)


def probabilities(logits: Floats) -> Floats:
    """Rounding gives a row one score whatever the order of a sum, and so the batch or processor."""
    return expit(logits.round(8))  # type: ignore[no-any-return]
