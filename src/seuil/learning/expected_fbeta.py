"""A smoothed F-beta threshold, for a model whose scores are true probabilities.

The empirical F-beta is noisy near its maximum, so its best threshold has a high variance. The
expected F-beta under the probabilities is smooth, and peaks near the optimum (Lipton et al., 2014).
Mixing the two is seuil's own heuristic.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from seuil.core.confusion import fbeta
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows
from seuil.core.types import Floats
from seuil.decision.choice import Choice
from seuil.decision.goals import FBeta
from seuil.decision.grid import ThresholdGrid
from seuil.evaluation.evaluation import Evaluation

#: The weight of the expected F-beta. The counted one has the rest, in case of miscalibration.
_SMOOTHING = 0.85


@dataclass(frozen=True, eq=False)
class _Smoothed(FBeta):
    #: Each row twice: as a positive for its probability, and as a negative for the rest.
    soft: Ranking = field(kw_only=True)

    def objective_on_grid(self, grid: ThresholdGrid) -> Floats:
        point = self.soft.at_sorted(grid.thresholds)
        smooth: Floats = np.append(fbeta(point.tp, point.fp, point.fn, self.beta), [0])
        return _SMOOTHING * smooth + (1 - _SMOOTHING) * self.values_on_grid(grid)


def expected_fbeta_choice(evaluation: Evaluation, goal: FBeta, seed: int) -> Choice:
    """The choice for an F-beta, within its floor. Its figures still come from the labels alone."""
    rows = evaluation.source.rows("Choosing")
    weights = np.concatenate([rows.scores, 1 - rows.scores])
    weights *= 1 if rows.sample_weight is None else np.tile(rows.sample_weight, 2)
    soft = Rows(np.repeat([True, False], len(rows)), np.tile(rows.scores, 2), sample_weight=weights)
    smoothed = evaluation.choose(
        _Smoothed(goal.beta, floor=goal.floor, soft=Ranking.of(soft)), rng=seed
    )
    return replace(smoothed, goal=goal)
