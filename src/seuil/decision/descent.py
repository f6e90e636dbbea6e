"""The thresholds at which a precision can be promised.

Precision is not monotone in the threshold, so no single order statistic bounds it. Instead, walk
down the ranking, test each threshold, and stop at the first failure. To pass a threshold that
breaks the floor, the walk must pass the test at the first such threshold, which happens with
probability `risk` at most, however many were tested before.

A walk cannot start at the very top, where too few rows pass no test, and one unlucky stretch
should not end it. So several walks start from preset ranks and share the risk. A walk that
reaches the next start hands its share over (the fallback procedure of Wiens, 2003).
"""

import math

import numpy as np
from scipy import special

from seuil.core.ranking import Steps
from seuil.core.types import Array, Bools, Floats
from seuil.decision.ladder import Ladder
from seuil.inference.shares import Cells, p_value

#: Each walk's start, as the recall that a threshold at the floor would have there, and its share
#: of the risk. The first serves very high floors, and the last ones rankings whose top is wrong.
STARTS = ((0.002, 0.02), (0.03, 0.05), (0.15, 0.45), (0.35, 0.38), (0.6, 0.07), (0.85, 0.03))


def descend(ladder: Ladder, floor: float, risk: float) -> Bools:
    """Whether each of the ladder's levels is reached by a walk."""
    mass, squares = (_path(ladder.steps(column)) for column in ("mass", "squares"))
    hits, misses = Cells.of(mass.points(), squares.points()).share("precision")
    effect = ladder.effect("precision", risk)
    along = np.repeat(effect[::-1], 2) if np.ndim(effect) else effect
    p_values = p_value(hits.clustered(along), misses.clustered(along), floor)

    flagged = mass.tp + mass.fp
    # The weight that one independent row stands for, at the top of the ranking.
    unit = np.mean(floor * hits.unit + (1 - floor) * misses.unit) * np.median(effect)
    most = np.mean(np.minimum(mass.positives / floor, mass.positives + mass.negatives))
    starts = unit * starting_ranks(most / unit, floor, risk) * (1 - 1e-9)

    reached = np.zeros(flagged.shape, dtype=bool)
    budget: Array = np.zeros((*flagged.shape[:-1], 1))
    for start, end, (_, share) in zip(starts, [*starts[1:], math.inf], STARTS, strict=True):
        budget = budget + share * risk
        stretch = (flagged >= start) & (flagged < end)
        going = np.logical_and.accumulate((p_values <= budget) | ~stretch, axis=-1)
        reached |= going & stretch
        budget = budget * going[..., -1:]
    return reached[..., ::-2]


def _path(steps: Steps) -> Steps:
    """From the top down, the counts just above each level, where precision dips, and at it."""

    def interleaved(above: Array, reaching: Array) -> Array:
        both = np.stack([above[..., ::-1], reaching[..., ::-1]], axis=-1)
        return both.reshape(*above.shape[:-1], -1)

    tp, fp = interleaved(steps.tp_above, steps.tp), interleaved(steps.fp_above, steps.fp)
    return Steps(tp, tp, fp, fp, steps.positives, steps.negatives)


def starting_ranks(most: float, floor: float, risk: float) -> Floats:
    """Where the walks start, given the `most` rows that a threshold at the floor could flag.

    Each is moved to the nearest rank at which the test first forgives one more false alarm.
    """
    if floor == 1:
        return np.full(len(STARTS), math.inf)
    wanted = np.array([recall for recall, _ in STARTS]) * most
    budgets = risk * np.cumsum([share for _, share in STARTS])
    forgiven = np.rint(np.nan_to_num(special.bdtrik(budgets, wanted, 1 - floor)))
    ranks = np.ceil(special.bdtrin(forgiven, budgets, 1 - floor))
    # A walk that would start no later than the one before joins it.
    return np.asarray(np.minimum.accumulate(ranks[::-1])[::-1])
