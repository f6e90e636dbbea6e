"""Permutation importance: what the model loses when one column is shuffled."""

from dataclasses import dataclass, replace

import numpy as np

from seuil.core.rows import Rows
from seuil.core.types import Array
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.scores import Evaluation
from seuil.learning.ensemble.blend import Blend
from seuil.learning.examples import Examples

#: The rows to score, over all the columns, and the bounds on those of one class for one column.
_BUDGET, _ROWS_A_CLASS = 120_000, (300, 3000)


@dataclass(frozen=True)
class Importance:
    """The fall in average precision when `column` is shuffled, with its 95% interval."""

    column: str
    estimate: float
    low: float
    high: float


def permutation_importance(
    model: Blend, test: Examples, rng: np.random.Generator
) -> list[Importance]:
    """Every column of the model, most important first. Pass rows that it did not learn from."""
    encoding, matrix = model.encoding, model.encoding.encode(test.X)
    most = int(np.clip(_BUDGET // (2 * len(encoding.columns)), *_ROWS_A_CLASS))
    sample = replace(test, X=matrix).thinned(most, rng)

    def evaluated(features: Array) -> Evaluation:
        scores = model.scores_of_features(features)
        return Evaluation._of(Rows(sample.positive, scores, sample.validation_weights))

    intact, shuffled, found = evaluated(sample.X), sample.X.copy(), []
    for column, start in zip(encoding.columns, encoding.starts, strict=True):
        own = slice(start, start + column.width)
        # Values come from all the rows: the thinned ones hold more than their share of positives.
        shuffled[:, own] = matrix[rng.choice(len(matrix), len(sample), replace=False), own]
        pair = Comparison({"shuffled": evaluated(shuffled), "intact": intact})
        fall = pair.difference("intact", "shuffled")
        found.append(Importance(column.name, fall.estimate, fall.low, fall.high))
        shuffled[:, own] = sample.X[:, own]
    return sorted(found, key=lambda importance: -importance.estimate)
