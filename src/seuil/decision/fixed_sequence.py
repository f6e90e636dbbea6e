"""The thresholds at which a precision, or a negative predictive value, can be guaranteed.

Precision is not monotone in the threshold, so no single order statistic bounds it. A fixed-sequence
test takes the thresholds from the top down and stops at the first failure. To accept one that
breaks the floor, it must pass the first such threshold, which happens with probability `alpha` at
most, however many were tested before.

At the very top, too few rows pass any test, and one unlucky stretch should not end the search. So
several sequences start from preset ranks and share `alpha`. One that reaches the next start hands
its share over (the fallback procedure of Wiens, 2003).

The negative predictive value is the precision of the unflagged rows. It is tested in the same way,
from the bottom up.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.ranking import CumulativeCounts
from seuil.core.types import Array, Bools, Floats, Values
from seuil.core.weighting import UnseenWeights
from seuil.decision.grid import ThresholdGrid
from seuil.inference.proportions import Cells, WeightedCount, p_value

Plan = tuple[tuple[float, float], ...]

#: Each sequence's start, as the recall that a threshold at the floor would have there, and its
#: share of alpha. The first serves very high floors, and the last ones rankings whose top is wrong.
STARTS: Plan = ((0.002, 0.02), (0.03, 0.05), (0.15, 0.45), (0.35, 0.38), (0.6, 0.07), (0.85, 0.03))
#: For a sample that was aimed at the floor. Its threshold is seldom in its upper half, so nearly
#: all of alpha goes to one late sequence.
LATE_STARTS: Plan = ((0.1, 0.02), (0.54, 0.98))
#: In such a sample, the top stratum's positives make up this much of the floor's share of all rows.
_MIN_TOP_STRATUM_SHARE = 0.75
#: With fewer distinct scores in that stratum, one late sequence would skip the best threshold.
_MIN_THRESHOLDS = 20


def fixed_sequence_test(grid: ThresholdGrid, floor: float, alpha: float) -> Bools:
    """Whether a sequence passes each threshold of the grid."""
    sums, squared = (_sequence(grid.cumulative_counts(c)) for c in ("weights", "squared_weights"))
    # With amounts, allowing for the largest false positive would prove almost no floor.
    weighting = grid.weighting()
    unseen = grid.unseen._replace(fp=grid.unseen.fp * weighting.typical_fp)
    cells = Cells.of(
        sums.points(), squared.points(), UnseenWeights(*map(_in_sequence_order, unseen))
    )
    hits, misses = cells.proportion("precision")
    effect = grid.design_effect("precision", alpha)
    p_values = p_value(
        hits.clustered(_in_sequence_order(effect)),
        misses.clustered(_in_sequence_order(effect)),
        floor,
    )

    rows = _sequence(grid.cumulative_counts("rows"))
    unit = weighting.amounts_effect * max(np.median(effect), 1)
    plan = LATE_STARTS if _is_aimed_at(floor, grid) else STARTS
    k = weighting.class_ratio
    starts = _starts(rows.positives, rows.negatives, floor, k, unit, alpha, plan)
    return _fallback(p_values, rows.tp + rows.fp, starts, alpha, plan=plan)[..., ::-2]


def _is_aimed_at(floor: float, grid: ThresholdGrid) -> bool:
    """Whether most labels are in a top stratum whose precision is near the floor, or above it."""
    borders = grid.weighting().borders
    if not len(borders) or (on_top := grid.thresholds > borders[-1]).sum() < _MIN_THRESHOLDS:
        return False
    rows = grid.cumulative_counts("rows")
    positives = np.mean(rows.tp[..., on_top.argmax()])
    return bool(
        positives >= _MIN_TOP_STRATUM_SHARE * floor * np.mean(rows.positives + rows.negatives)
    )


def npv_sequence_test(grid: ThresholdGrid, floor: float, alpha: float) -> Bools:
    """Whether a sequence passes each threshold of the grid, for the negative predictive value."""
    weighting, effect = grid.weighting(), grid.design_effect("npv", alpha)
    # From the bottom up: under each threshold, then with its own rows, where the value dips.
    sums, squared, rows = (
        _unflagged(grid.cumulative_counts(c)) for c in ("weights", "squared_weights", "rows")
    )
    ranks = rows.unflagged
    per_point = (_in_sequence_order(value) for value in (grid.unseen.tn, grid.unseen.fn, effect))
    columns = np.array(
        np.broadcast_arrays(
            sums.tn, squared.tn, sums.fn, squared.fn, *(np.flip(value) for value in per_point)
        )
    ).clip(0)

    def p_values(columns: Floats) -> Floats:
        tn, squared_tn, fn, squared_fn, unseen_tn, unseen_fn, effect = columns
        hits = WeightedCount(tn, squared_tn, unseen_tn).clustered(effect)
        return p_value(hits, WeightedCount(fn, squared_fn, unseen_fn).clustered(effect), floor)

    unit = weighting.amounts_effect * max(np.median(effect), 1)
    starts = _starts(rows.negatives, rows.positives, floor, 1 / weighting.class_ratio, unit, alpha)

    def p_value_at(rank: float) -> Floats:
        """The p-value of the lowest rows up to a rank, which may be between two grid points."""
        after = np.minimum((ranks < rank).sum(axis=-1, keepdims=True), ranks.shape[-1] - 1)
        ends = np.maximum(after - 1, 0), after
        low, high = (np.take_along_axis(columns, end[np.newaxis], -1) for end in ends)
        low_rank, high_rank = (np.take_along_axis(ranks, end, -1) for end in ends)
        low[:4] *= after > 0
        low[4:], low_rank = high[4:], low_rank * (after > 0)
        reached = np.nan_to_num(ratio(rank - low_rank, high_rank - low_rank)).clip(0, 1)
        # Every other step of the grid is one tie, which no threshold can cut.
        return np.where(after % 2, 0, p_values(low + reached * (high - low)))

    # A sequence mostly starts inside a run of negatives, which the grid skips. To test only the end
    # of that run would reward its lucky length, so the rows up to the start are tested first.
    at_starts = [p_value_at(start) for start in starts]
    return _fallback(p_values(columns), ranks, starts, alpha, at_starts)[..., ::2]


def _starts(
    hits: Values,
    misses: Values,
    floor: float,
    miss_weight: float,
    unit: float,
    alpha: float,
    plan: Plan = STARTS,
) -> Floats:
    """The ranks of the labelled rows at which the sequences start, given each class's rows.

    If a miss weighs k times as much as a hit, the floor b is the floor bk / (bk + 1 - b) on those
    rows. `unit` is the design effect.
    """
    k = miss_weight
    row_floor = floor if k == 1 else floor * k / (floor * k + 1 - floor)
    most = np.mean(np.minimum(hits / row_floor, hits + misses))
    return unit * starting_ranks(most / unit, row_floor, alpha, plan) * (1 - 1e-9)


def _fallback(
    p_values: Floats,
    ranks: Array,
    starts: Floats,
    alpha: float,
    at_starts: Sequence[Values] = (),
    plan: Plan = STARTS,
) -> Bools:
    """Whether each point passes. `at_starts` are p-values that the sequences must pass first."""
    passed = np.zeros(ranks.shape, dtype=bool)
    level: Array = np.zeros((*ranks.shape[:-1], 1))
    ends, firsts = [*starts[1:], math.inf], at_starts or [0] * len(starts)
    for start, end, first, (_, share) in zip(starts, ends, firsts, plan, strict=True):
        level = level + share * alpha
        stretch = (ranks >= start) & (ranks < end)
        going = np.logical_and.accumulate((p_values <= level) | ~stretch, axis=-1)
        going &= (first <= level) | (start == end)
        passed |= going & stretch
        level = level * going[..., -1:]
    return passed


def _in_sequence_order(values: Values) -> Values:
    """One value for each threshold, or for all, in the order of `_sequence`."""
    return np.repeat(np.flip(values), 2) if np.ndim(values) else values


def _sequence(counts: CumulativeCounts) -> CumulativeCounts:
    """From the top down, the counts just above each threshold, where precision dips, and at it."""

    def interleaved(above: Array, reaching: Array) -> Array:
        both = np.stack([above[..., ::-1], reaching[..., ::-1]], axis=-1)
        return both.reshape(*above.shape[:-1], -1)

    tp, fp = interleaved(counts.tp_above, counts.tp), interleaved(counts.fp_above, counts.fp)
    return CumulativeCounts(tp, tp, fp, fp, counts.positives, counts.negatives)


def _unflagged(counts: CumulativeCounts) -> OperatingPoint[Array]:
    """The confusion matrices of `_sequence`, from the bottom up."""
    top_down = _sequence(counts)
    return top_down._replace(tp=top_down.tp[..., ::-1], fp=top_down.fp[..., ::-1]).points()


def starting_ranks(most: float, floor: float, alpha: float, plan: Plan = STARTS) -> Floats:
    """Where the sequences start, given the `most` rows that a threshold at the floor could flag.

    Each is moved to the nearest rank at which the test first allows one more false positive.
    """
    if floor == 1:
        return np.full(len(plan), math.inf)
    wanted = np.array([recall for recall, _ in plan]) * most
    levels = alpha * np.cumsum([share for _, share in plan])
    allowed = np.rint(np.nan_to_num(special.bdtrik(levels, wanted, 1 - floor)))
    ranks = np.ceil(special.bdtrin(allowed, levels, 1 - floor))
    # A sequence that would start no later than the one before joins it.
    return np.asarray(np.minimum.accumulate(ranks[::-1])[::-1])
