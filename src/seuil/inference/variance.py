"""Variances of areas and losses, and the bounds that follow for a figure between 0 and 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.ranking.lookup import locate
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.types import Array, Floats, Ints, Values
from seuil.inference.design_effect import (
    cluster_variance,
    skewness,
    skewness_correction,
    t_inflation,
)
from seuil.inference.influence import Influence
from seuil.inference.resampling import cell_amounts

#: The factor on the second-order term of an area's variance with groups, as set by simulation.
_CANCELLED_TERMS = 3


class Variance(NamedTuple):
    """A variance, and its degrees of freedom."""

    value: float
    df: float
    #: The skewness of the groups' terms, where there are groups.
    skew: float = 0


def pooled(variances: Floats, sizes: Floats) -> Variance:
    """The sum of the two classes' variances, made unbiased, with Welch's degrees of freedom."""
    df = np.fmax(sizes - 1, 1)
    unbiased = variances * (df + 1) / df
    total = float(unbiased.sum())
    return Variance(total, 1 / float(((unbiased / total) ** 2 / df).sum()) if total else np.inf)


def variance_of_entries(
    ranking: Ranking, influence: Callable[[bool, Array], Floats], *, of_pairs: bool = False
) -> Variance:
    """The variance of a figure, given the influence of any scores of the positives or negatives.

    A figure `of_pairs`, such as an area, compares each positive with each negative.
    """
    reductions = ranking.strata_reductions
    codes = [class_.groups if ranking.grouped else class_.strata for class_ in ranking.classes]
    last = max((int(own.max(initial=0)) for own in codes if own is not None), default=0)
    count = last + 1 if reductions is None else len(reductions)

    def add_up(class_: ClassScores, codes: Ints | None) -> tuple[float, Floats]:
        squared, positive = class_.measure("squared_weights"), class_ is ranking.positives

        def of_block(block: slice) -> tuple[float, Floats]:
            values = influence(positive, class_.scores[block])
            variance = float(_weighted(squared, block, values**2).sum())
            if codes is None:
                return variance, np.zeros(1)
            terms = _weighted(class_.weights, block, values)
            return variance, np.bincount(codes[block], terms, count).astype(np.float64)

        # Each block of grouped rows gives a sum for every group, so they are taken in one.
        size = len(class_) + 1 if ranking.grouped else BLOCK
        parts = thread_map(of_block, blocks(len(class_), size), len(class_))
        return sum(part for part, _ in parts), sum((part for _, part in parts), np.zeros(count))

    variances, sums = zip(*map(add_up, ranking.classes, codes), strict=True)
    independent = pooled(np.array(variances, dtype=np.float64), ranking.effective_sizes)
    if ranking.grouped:
        units = ranking.independent_units
        variance = clustered(sums[0] + sums[1], independent, units)
        # A group that shifts both classes has terms that cancel. Yet its own pairs are ranked too
        # well, and with few groups they are a large share of all the pairs.
        cancelled = max(-2 * float(sums[0] @ sums[1]), 0.0) if of_pairs else 0.0
        return variance._replace(value=variance.value + _CANCELLED_TERMS * cancelled / units)
    removed = 0.0 if reductions is None else float(reductions @ (sums[0] + sums[1]) ** 2)
    return independent._replace(value=max(independent.value - removed, 0.0))


def clustered(contributions: Floats, independent: Variance, units: float) -> Variance:
    """The variance of a sum over groups, of which the scarcer class fills `units`.

    Centred terms cancel inside a group that holds most of a class, which hides its variance. So
    the result is never below that of independent rows, and with one group it is unknown.
    """
    if units < 1.01:
        return Variance(np.inf, 1)
    variance, df = cluster_variance(contributions)
    unbiased = float((contributions**2).sum()) * units / (units - 1)
    largest = max(float(variance), unbiased, independent.value)
    return Variance(largest, min(float(df), units - 1), float(skewness(contributions)))


def _weighted(weights: Floats | None, block: slice, values: Floats) -> Floats:
    return values if weights is None else weights[block] * values


def variance_of_cells(ranking: Ranking, influence: Influence) -> Variance:
    """The variance of an area. Independent rows need no pass: a cell's rows weigh on it alike."""
    if ranking.has_design_effect:
        return variance_of_entries(
            ranking,
            lambda positive, scores: influence[not positive][locate(ranking.thresholds, scores)],
            of_pairs=True,
        )
    squared_weights = cell_amounts(ranking.cumulative_counts("squared_weights"))
    variances = [
        (s[::-1] * cells**2).sum() for s, cells in zip(squared_weights, influence, strict=True)
    ]
    return pooled(np.array(variances), ranking.effective_sizes)


def beta_bounds(
    estimate: float,
    variance: Variance,
    worst: float,
    best: float,
    unseen: float,
    alpha: float,
) -> tuple[float, float]:
    """Quantiles of beta distributions around the estimate, each with an unseen row on its side.

    A small sample often lacks the rare rows that weigh most, and then understates its variance.
    `worst` and `best` are how far one more row could move the figure down and up. `unseen` is the
    part of that row to allow for: 1 is the analogue of Clopper and Pearson's bounds.
    """
    inflated = variance.value * t_inflation(variance.df, alpha)
    # The beta distribution and the unseen row already answer for about half of the skewness.
    below, above = (
        inflated * skewness_correction(sign * variance.skew / 2, alpha) for sign in (1, -1)
    )
    low = _quantile(estimate + unseen * worst, below + unseen * worst**2, alpha)
    high = _quantile(estimate + unseen * best, above + unseen * best**2, 1 - alpha)
    return min(low, estimate), max(high, estimate)


def _quantile(mean: float, variance: Values, level: float) -> float:
    if variance == np.inf:
        return float(level > 0.5)
    if not 0 < mean < 1 or variance <= 0:
        return float(np.clip(mean, 0, 1))
    size = max(mean * (1 - mean) / variance - 1, 0.5)
    return float(special.betaincinv(mean * size, (1 - mean) * size, level))
