"""The thresholds at which a precision can be promised.

Precision is not monotone in the threshold, so no single order statistic bounds it. A fixed-sequence
test takes the thresholds from the top down and stops at the first failure. To accept one that
breaks the floor, it must pass the first such threshold, which happens with probability `alpha` at
most, however many were tested before.

At the very top, too few rows pass any test, and one unlucky stretch should not end the search. So
several sequences start from preset ranks and share `alpha`. One that reaches the next start hands
its share over (the fallback procedure of Wiens, 2003).
"""

import math

import numpy as np
from scipy import special

from seuil.core.ranking import CumulativeCounts
from seuil.core.types import Array, Bools, Floats, Values
from seuil.core.weighting import UnseenWeights
from seuil.decision.grid import ThresholdGrid
from seuil.inference.proportions import Cells, p_value

#: Each sequence's start, as the recall that a threshold at the floor would have there, and its
#: share of alpha. The first serves very high floors, and the last ones rankings whose top is wrong.
STARTS = ((0.002, 0.02), (0.03, 0.05), (0.15, 0.45), (0.35, 0.38), (0.6, 0.07), (0.85, 0.03))


def fixed_sequence_test(grid: ThresholdGrid, floor: float, alpha: float) -> Bools:
    """Whether a sequence passes each threshold of the grid."""
    sums, squared = (_sequence(grid.cumulative_counts(c)) for c in ("weights", "squared_weights"))
    # With amounts, allowing for the largest false positive would prove almost no floor.
    weighting = grid.weighting()
    unseen = grid.unseen._replace(fp=grid.unseen.fp * weighting.typical_fp)
    cells = Cells.of(sums.points(), squared.points(), UnseenWeights(*map(_along, unseen)))
    hits, misses = cells.proportion("precision")
    effect = grid.design_effect("precision", alpha)
    p_values = p_value(hits.clustered(_along(effect)), misses.clustered(_along(effect)), floor)

    # The sequences start at ranks of the labelled rows. If a negative weighs k times as much as a
    # positive, the floor b is the floor bk / (bk + 1 - b) on those rows.
    rows = _sequence(grid.cumulative_counts("rows"))
    flagged, k = rows.tp + rows.fp, weighting.class_ratio
    row_floor = floor if k == 1 else floor * k / (floor * k + 1 - floor)
    most = np.mean(np.minimum(rows.positives / row_floor, rows.positives + rows.negatives))
    # So many rows tell as much as one independent row of equal weight.
    unit = weighting.amounts_effect * max(np.median(effect), 1)
    starts = unit * starting_ranks(most / unit, row_floor, alpha) * (1 - 1e-9)

    passed = np.zeros(flagged.shape, dtype=bool)
    level: Array = np.zeros((*flagged.shape[:-1], 1))
    for start, end, (_, share) in zip(starts, [*starts[1:], math.inf], STARTS, strict=True):
        level = level + share * alpha
        stretch = (flagged >= start) & (flagged < end)
        going = np.logical_and.accumulate((p_values <= level) | ~stretch, axis=-1)
        passed |= going & stretch
        level = level * going[..., -1:]
    return passed[..., ::-2]


def _along(values: Values) -> Values:
    """One value for each threshold, or for all, in the order of `_sequence`."""
    return np.repeat(values[::-1], 2) if np.ndim(values) else values


def _sequence(counts: CumulativeCounts) -> CumulativeCounts:
    """From the top down, the counts just above each threshold, where precision dips, and at it."""

    def interleaved(above: Array, reaching: Array) -> Array:
        both = np.stack([above[..., ::-1], reaching[..., ::-1]], axis=-1)
        return both.reshape(*above.shape[:-1], -1)

    tp, fp = interleaved(counts.tp_above, counts.tp), interleaved(counts.fp_above, counts.fp)
    return CumulativeCounts(tp, tp, fp, fp, counts.positives, counts.negatives)


def starting_ranks(most: float, floor: float, alpha: float) -> Floats:
    """Where the sequences start, given the `most` rows that a threshold at the floor could flag.

    Each is moved to the nearest rank at which the test first allows one more false positive.
    """
    if floor == 1:
        return np.full(len(STARTS), math.inf)
    wanted = np.array([recall for recall, _ in STARTS]) * most
    levels = alpha * np.cumsum([share for _, share in STARTS])
    allowed = np.rint(np.nan_to_num(special.bdtrik(levels, wanted, 1 - floor)))
    ranks = np.ceil(special.bdtrin(allowed, levels, 1 - floor))
    # A sequence that would start no later than the one before joins it.
    return np.asarray(np.minimum.accumulate(ranks[::-1])[::-1])
