"""Variances of areas and losses, and the bounds that follow for a figure between 0 and 1."""

from typing import NamedTuple

import numpy as np
from scipy import special

from seuil.core.confusion import ratio
from seuil.core.lookup import locate
from seuil.core.ranking import Ranking
from seuil.core.side import Side
from seuil.core.types import Floats, Values
from seuil.inference.clusters import cluster_variance, lopsidedness, skewness, widening
from seuil.inference.influence import Influence
from seuil.inference.resampling import cell_amounts
from seuil.inference.shares import typical_weight


class Spread(NamedTuple):
    """A variance, and its degrees of freedom."""

    variance: float
    freedom: float
    #: The skewness of the groups' terms, where there are groups.
    skew: float = 0


def effective_sizes(ranking: Ranking) -> Floats:
    """For each class, the number of equal rows that its weighted ones are worth (Kish, 1965)."""
    return np.array([ratio(s.total() ** 2, 1.0 * s.total("squares")) for s in ranking.sides])


def independent_units(ranking: Ranking) -> float:
    """How many equal and independent rows, or groups, the scarcer class is worth."""
    sizes = effective_sizes(ranking).tolist()
    for side in ranking.sides:
        if side.groups is not None and len(side):
            by_group = np.bincount(side.groups, side.mass).astype(np.float64)
            sizes.append(by_group.sum() ** 2 / (by_group**2).sum())
    return float(np.nanmin(sizes))


def typical_weights(ranking: Ranking) -> list[float]:
    """For each class, the weight of a row picked in proportion to its weight."""
    return [typical_weight(side.total(), side.total("squares")) for side in ranking.sides]


def pooled(variances: Floats, sizes: Floats) -> Spread:
    """The sum of the two classes' variances, made unbiased, with Welch's degrees of freedom."""
    freedom = np.fmax(sizes - 1, 1)
    unbiased = variances * (freedom + 1) / freedom
    total = float(unbiased.sum())
    return Spread(total, 1 / float(((unbiased / total) ** 2 / freedom).sum()) if total else np.inf)


def spread_of_entries(ranking: Ranking, influences: list[Floats]) -> Spread:
    """The spread of a figure, from the influence of each entry of the two sides."""
    pairs = list(zip(ranking.sides, influences, strict=True))
    variances = [
        _weighted(side.measure("squares"), influence**2).sum() for side, influence in pairs
    ]
    independent = pooled(np.array(variances), effective_sizes(ranking))
    if not ranking.grouped:
        return independent
    count = 1 + max(int(s.groups.max(initial=0)) for s in ranking.sides if s.groups is not None)
    by_group = sum(_by_group(side, influence, count) for side, influence in pairs)
    return clustered(np.asarray(by_group), independent, independent_units(ranking))


def clustered(contributions: Floats, independent: Spread, units: float) -> Spread:
    """The spread of a sum over groups, of which the scarcer class fills `units`.

    Centred terms cancel inside a group that holds most of a class, which hides its variance. So
    the result is never below that of independent rows, and with one group it is unknown.
    """
    if units < 1.01:
        return Spread(np.inf, 1)
    variance, freedom = cluster_variance(contributions)
    unbiased = float((contributions**2).sum()) * units / (units - 1)
    largest = max(float(variance), unbiased, independent.variance)
    return Spread(largest, min(float(freedom), units - 1), float(skewness(contributions)))


def _by_group(side: Side, influence: Floats, count: int) -> Floats:
    assert side.groups is not None
    return np.bincount(side.groups, _weighted(side.mass, influence), count).astype(np.float64)


def _weighted(weights: Floats | None, values: Floats) -> Floats:
    return values if weights is None else weights * values


def spread_of_cells(ranking: Ranking, influence: Influence) -> Spread:
    """The spread of an area. Independent rows need no pass: a cell's rows weigh on it alike."""
    if ranking.grouped:
        entries = [
            cells[locate(ranking.levels, side.scores)]
            for side, cells in zip(ranking.sides, influence, strict=True)
        ]
        return spread_of_entries(ranking, entries)
    squares = cell_amounts(ranking.steps("squares"))
    variances = [(s[::-1] * cells**2).sum() for s, cells in zip(squares, influence, strict=True)]
    return pooled(np.array(variances), effective_sizes(ranking))


def beta_bounds(
    estimate: float,
    spread: Spread,
    worst: float,
    best: float,
    unseen: float,
    confidence_level: float,
) -> tuple[float, float]:
    """Quantiles of beta laws fitted to the estimate, each with an unseen row on its own side.

    A small sample often lacks the rare rows that weigh most, and then understates its variance.
    `worst` and `best` are how far one more row could move the figure down and up. `unseen` is the
    part of that row to allow for: 1 is the analogue of Clopper and Pearson's bounds.
    """
    risk = (1 - confidence_level) / 2
    variance = spread.variance * widening(spread.freedom, risk)
    # The beta law and the unseen row already answer for about half of the skewness.
    below, above = (variance * lopsidedness(side * spread.skew / 2, risk) for side in (1, -1))
    low = _quantile(estimate + unseen * worst, below + unseen * worst**2, risk)
    high = _quantile(estimate + unseen * best, above + unseen * best**2, 1 - risk)
    return min(low, estimate), max(high, estimate)


def _quantile(mean: float, variance: Values, level: float) -> float:
    if variance == np.inf:
        return float(level > 0.5)
    if not 0 < mean < 1 or variance <= 0:
        return float(np.clip(mean, 0, 1))
    size = max(mean * (1 - mean) / variance - 1, 0.5)
    return float(special.betaincinv(mean * size, (1 - mean) * size, level))
