"""Permutation importance: what the model loses when one column is shuffled."""

from dataclasses import dataclass

import numpy as np

from seuil.core.rows import Rows
from seuil.core.types import Array
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.scores import Evaluation
from seuil.learning.ensemble.blend import Blend
from seuil.learning.ensemble.sample import Sample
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
    columns, matrix = model.encoding.columns, model.encoding.encode(test.X)
    most = int(np.clip(_BUDGET // (2 * len(columns)), *_ROWS_A_CLASS))
    sample = Sample.of(matrix, test.positive, test.weights).thinned(most, rng)
    weights = None if (sample.weights == 1).all() else sample.weights

    def evaluated(features: Array) -> Evaluation:
        rows = Rows(sample.positive, model.scores_of_features(features), sample_weight=weights)
        return Evaluation._of(rows)

    intact, found, start = evaluated(sample.matrix), [], 0
    for column in columns:
        own, shuffled = slice(start, start + column.width), sample.matrix.copy()
        # Values come from all the rows: the thinned ones hold more than their share of positives.
        shuffled[:, own] = matrix[rng.choice(len(matrix), len(sample), replace=False), own]
        pair = Comparison({"shuffled": evaluated(shuffled), "intact": intact})
        fall = pair.difference("intact", "shuffled")
        found.append(Importance(column.name, fall.estimate, fall.low, fall.high))
        start += column.width
    return sorted(found, key=lambda importance: -importance.estimate)
