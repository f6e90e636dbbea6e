"""The Brier score and the log loss, which treat the scores as probabilities."""

import math
from collections.abc import Callable

import numpy as np

from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.types import Array, Floats

#: Each row's loss, from the scores of one class and whether that class is the positive one.
Loss = Callable[[Array, bool], Floats]


def brier(scores: Array, positive: bool) -> Floats:
    """The squared distance between the probability and the outcome."""
    return np.square(np.subtract(scores, 1, dtype=float) if positive else scores, dtype=np.float64)


def log_loss(scores: Array, positive: bool) -> Floats:
    """Minus the logarithm of the probability given to the outcome; infinite if that was 0."""
    scores = scores.astype(np.float64, copy=False)
    with np.errstate(divide="ignore"):
        return -np.log(scores) if positive else -np.log1p(-scores)


def are_probabilities(ranking: Ranking) -> bool:
    """Whether every score lies in [0, 1]."""
    return all(_within_0_and_1(class_.scores) for class_ in ranking.classes if len(class_))


def mean_loss(loss: Loss, ranking: Ranking) -> float:
    """The weighted mean of a loss; NaN when the scores are not probabilities."""
    positives, negatives = ranking.classes
    total = _total(loss, positives, True) + _total(loss, negatives, False)
    return float(total / (positives.total() + negatives.total())) + 0.0


def _within_0_and_1(scores: Array) -> bool:
    # Read as unsigned integers, negative numbers are the largest, so one pass checks both ends.
    bits = f"u{scores.itemsize}"
    if scores.view(bits).max() <= scores.dtype.type(1).view(bits):
        return True
    return bool(scores.min() >= 0 and scores.max() <= 1)  # which accepts -0.0


def _total(loss: Loss, class_: ClassScores, positive: bool) -> float:
    def block_total(block: slice) -> float:
        if not _within_0_and_1(scores := class_.scores[block]):
            return math.nan
        losses = loss(scores, positive)
        return float((losses if class_.weights is None else losses * class_.weights[block]).sum())

    return sum(thread_map(block_total, blocks(len(class_), 2 * BLOCK), len(class_)))
