"""The design effect: the variance with groups or strata, over that of independent rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import cell_sums
from seuil.core.types import Array, Floats, Values
from seuil.inference.resampling import by_unit, unit_count


def t_inflation(degrees_of_freedom: Values, alpha: float) -> Values:
    """The factor on a variance that turns a normal bound into Student's."""
    alpha = min(alpha, 0.4)
    student: Values = special.stdtrit(np.maximum(degrees_of_freedom, 1), alpha)
    normal: float = special.ndtri(alpha)
    return (student / normal) ** 2


def cluster_variance(contributions: Floats) -> tuple[Values, Values]:
    """The variance of a sum of centred terms, one a group on the last axis, and its df.

    A few large groups leave fewer degrees of freedom than their number (Satterthwaite, 1946).
    """
    squares = contributions**2
    total = squares.sum(axis=-1)
    relative = squares / np.where(total > 0, total, 1)[..., np.newaxis]
    present = np.count_nonzero(contributions, axis=-1)
    groups = np.maximum(np.fmin(present, ratio(2.0, (relative**2).sum(axis=-1))), 2)
    return total * groups / (groups - 1), groups - 1


def skewness(contributions: Floats) -> Values:
    """The skewness of a sum of centred terms, one a group on the last axis."""
    third_moment: Values = (contributions**3).sum(axis=-1)
    variance: Values = (contributions**2).sum(axis=-1)
    return ratio(third_moment, variance**1.5)


def skewness_correction(skew: Values, alpha: float) -> Values:
    """The variance factor that keeps a lower bound's coverage when the terms are left-skewed.

    A sample that misses such groups has both a high mean and a low variance. This is the skewness
    term of Student's statistic (Johnson, 1978).
    """
    z: float = -special.ndtri(min(alpha, 0.4))
    left_skew: Values = np.fmax(-skew, 0)
    return (1 + left_skew * (2 * z**2 + 1) / (6 * z)) ** 2


def measured_effect(contributions: Floats, independent: Values, alpha: float) -> Values:
    """The variance of the groups' centred terms over that of `independent` rows; at least 1.

    It is inflated for its degrees of freedom, at the one-sided level `alpha`.
    """
    variance, df = cluster_variance(contributions)
    return np.fmax(ratio(variance, independent), 1) * t_inflation(df, alpha)


def design_effect(
    ranking: Ranking,
    thresholds: Array,
    metric: Callable[[OperatingPoint[Any]], Values],
    alpha: float,
    *,
    floor: bool = False,
) -> Floats:
    """At each threshold, the metric's variance over what independent rows would give.

    With groups it is at least 1. It is inflated for the few groups that it is measured on (Korn
    and Graubard, 1998) and, for a `floor`, whose test is one-sided, for their skewness.
    """
    if not ranking.grouped:
        return _stratified_effect(ranking, thresholds, metric)
    units = unit_count(ranking)
    positives, negatives = (
        by_unit(class_, thresholds, "weights", units).toarray().cumsum(axis=0)
        for class_ in ranking.classes
    )
    tp, fp = positives[-2::-2], negatives[-2::-2]
    by_group = np.stack([tp, fp, positives[-1] - tp, negatives[-1] - fp])
    cells = by_group.sum(axis=-1)
    squares = np.array(ranking.at_sorted(thresholds, "squared_weights").cells, dtype=np.float64)
    slopes = metric_slopes(metric, cells)
    independent = (slopes**2 * squares).sum(axis=0)
    contributions = (slopes[..., np.newaxis] * by_group).sum(axis=0)
    # With no observed error, the correlation within groups is unknown: assume that it is 1.
    concerned = metric_slopes(metric, cells + 1e-3 * cells.sum(axis=0)) != 0
    worst = ratio(
        ((concerned[..., np.newaxis] * by_group).sum(axis=0) ** 2).sum(axis=-1),
        (concerned * squares).sum(axis=0),
    )
    measured = np.asarray(measured_effect(contributions, independent, alpha))
    measured *= skewness_correction(skewness(contributions), alpha) if floor else 1
    seen = independent > 0
    if not seen.any():
        return np.asarray(np.fmin(np.fmax(worst, 1), sum(s.total("rows") for s in ranking.classes)))
    # Where errors are few the measure is noisy, and often too low; the median is a lower limit.
    return np.asarray(np.fmax(np.where(seen, measured, 1), np.median(measured[seen])))


def _stratified_effect(
    ranking: Ranking, thresholds: Array, metric: Callable[[OperatingPoint[Any]], Values]
) -> Floats:
    """At most 1: fixing each stratum's size removes most of the variance between the strata."""
    if (reductions := ranking.strata_reductions) is None:
        return np.ones(len(thresholds))
    cells, squares = (
        np.array(ranking.at_sorted(thresholds, what).cells, dtype=np.float64)
        for what in ("weights", "squared_weights")
    )
    slopes, removed = metric_slopes(metric, cells), np.zeros(len(thresholds))
    for stratum in np.flatnonzero(reductions):
        total = np.zeros(len(thresholds))
        for class_, flagged, unflagged in zip(ranking.classes, slopes[:2], slopes[2:], strict=True):
            if (inside := np.asarray(class_.strata == stratum)).any():
                sums = cell_sums(
                    thresholds, class_.scores[inside], class_.amounts("weights")[inside]
                )
                reaching = sums[::-1].cumsum()[-2::-2]
                total += flagged * reaching + unflagged * (sums.sum() - reaching)
        removed += reductions[stratum] * total**2
    share = np.nan_to_num(ratio(removed, (slopes**2 * squares).sum(axis=0)))
    return np.asarray(np.clip(1 - share, 1e-6, 1))


def metric_slopes(metric: Callable[[OperatingPoint[Any]], Values], cells: Floats) -> Floats:
    """The partial derivatives of the metric with respect to the four cells."""
    nudge = 1e-6 * np.where(cells > 0, cells, cells.sum(axis=0))
    nudged = cells + np.eye(4)[..., np.newaxis] * nudge
    after, before = (metric(OperatingPoint.of_cells(*c)) for c in (nudged.swapaxes(0, 1), cells))
    with np.errstate(invalid="ignore"):  # a likelihood ratio can be infinite
        moved = after - before
    return np.where(np.isfinite(moved) & (np.abs(moved) > 1e-15), moved / nudge, 0)
