"""Permutation importance: the drop in average precision when one column is shuffled."""

from dataclasses import dataclass, replace

import numpy as np

from seuil.core.rows import Rows
from seuil.core.types import Array, Floats
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.evaluation import Evaluation
from seuil.learning.ensemble.blend import Blend
from seuil.learning.ensemble.network import Network
from seuil.learning.examples import Examples

#: The rows to score, over all the columns, and the bounds on those of one class for one column.
_BUDGET, _ROWS_A_CLASS = 120_000, (300, 3000)
#: Each column costs a pass over all the others.
_MOST_COLUMNS = 200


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
    """The model's columns, most important first. Pass rows that it did not learn from.

    Of more than 200 columns, only those with the most splits and weight are measured.
    """
    encoding, matrix = model.encoding, model.encoding.encode(test.X)
    usage = np.add.reduceat(_feature_usage(model), encoding.starts)
    measured = np.sort(np.argsort(-usage, kind="stable")[:_MOST_COLUMNS]).tolist()
    most = int(np.clip(_BUDGET // (2 * len(measured)), *_ROWS_A_CLASS))
    sample = replace(test, X=matrix).thinned(most, rng)

    def evaluated(features: Array) -> Evaluation:
        scores = model.scores_of_features(features)
        return Evaluation.of(Rows(sample.positive, scores, sample.validation_weights))

    intact, shuffled, found = evaluated(sample.X), sample.X.copy(), []
    for at in measured:
        column, start = encoding.columns[at], encoding.starts[at]
        own = slice(start, start + column.width)
        # Values come from all the rows: the thinned ones hold more than their share of positives.
        shuffled[:, own] = matrix[rng.choice(len(matrix), len(sample), replace=False), own]
        pair = Comparison({"shuffled": evaluated(shuffled), "intact": intact})
        fall = pair.difference("intact", "shuffled")
        found.append(Importance(column.name, fall.estimate, fall.low, fall.high))
        shuffled[:, own] = sample.X[:, own]
    return sorted(found, key=lambda importance: -importance.estimate)


def _feature_usage(model: Blend) -> Floats:
    """Each feature's share of the members' splits and squared direct weights."""
    usage = np.zeros(len(model.encoding.sources))
    for weight, member in model.members:
        if isinstance(member, Network):
            features = np.concatenate([member.inputs.numbers, member.inputs.flags])
            own = np.bincount(features, member.direct**2, len(usage))
        else:
            own = np.bincount(member.trees.feature, minlength=len(usage))
        usage += weight * own / (own.sum() or 1)
    return usage
