"""The strata of a sample, and how many labels each one gets."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from seuil.core.confusion import OperatingPoint
from seuil.core.types import Array, Floats, Ints
from seuil.decision.base import Floor, Goal
from seuil.decision.goals import Top
from seuil.labelling.pool import Pool

#: A stratum has this many labels or more, where the budget and the ties allow.
_FEWEST_LABELS = 4
#: The share of the labels that goes to the top stratum: when the goal is a precision floor alone,
#: when it is a number of alerts, and when it also depends on the positives that are missed.
_PRECISION_SHARE, _BUDGET_SHARE, _OTHER_SHARE = 0.96, 0.8, 0.6
#: The top stratum ends this many times as far down the ranking as the likely threshold.
_MARGIN = 1.5


class Allocation(NamedTuple):
    """For each stratum, from the highest scores down: its last bin, and its number of labels."""

    last_bins: Ints
    sizes: Ints
    #: Whether the first stratum is meant to hold all the rows to flag.
    has_top_stratum: bool = False


def allocate(pool: Pool, size: int, goal: Goal | None, rates: Floats | None) -> Allocation:
    """Share `size` labels out. `rates` holds the plausible shares of positives, if any is known."""
    size = min(size, len(pool))
    density = _density(pool, size, goal, rates)
    top = None if goal is None or size == len(pool) else _top_stratum(pool, size, goal, rates)
    if top is None or size < 2:
        return _stratify(pool.counts, density, size)
    last, share = top
    others = pool.counts[last + 1 :]
    # The other rows get one label at least, and never a higher rate than the top stratum.
    labels = min(max(int(share * size), math.ceil(size * pool.ranks[last] / len(pool))), size - 1)
    labels = min(labels, int(pool.ranks[last]))
    if not len(others) or size - labels > others.sum():
        return _stratify(pool.counts, np.ones(len(density)), size)
    rest = _stratify(others, density[last + 1 :], size - labels)
    last_bins = np.append(last, last + 1 + rest.last_bins)
    return Allocation(last_bins, np.append(labels, rest.sizes), has_top_stratum=True)


def floor_on(metric: str, goal: Goal | None) -> Floor | None:
    """The goal's floor on this metric, if it has one."""
    return next((f for f in (goal.floors if goal else ()) if f.metric == metric), None)


def needs_uniform_sample(goal: Goal | None) -> bool:
    """Whether a floor bounds the missed positives, for which the lowest rate sets the limit."""
    return bool(floor_on("recall", goal) or floor_on("npv", goal))


def _density(pool: Pool, size: int, goal: Goal | None, rates: Floats | None) -> Floats:
    """What the sampling rate of each bin is proportional to, a top stratum aside."""
    rows, rank = len(pool), pool.ranks - pool.counts / 2
    if needs_uniform_sample(goal):
        return np.ones(len(rank))
    if goal is not None and rates is None and not isinstance(goal, Top):
        # A first round looks for the threshold: as many labels for each doubling of the rank.
        fpr = floor_on("fpr", goal)
        first = max(size, math.sqrt(rows) / 2, fpr.bound * rows if fpr else 0)
        return 1 / ((rank + first) * (rank + first + rows / 10))
    density: Floats = (rank + 0.005 * rows) ** -0.7
    if rates is None:
        return density
    # Neyman's allocation, averaged with the default in case the earlier labels mislead.
    deviation = np.sqrt(rates.mean(axis=0))
    return np.asarray(density / (density @ pool.counts) + deviation / (deviation @ pool.counts))


def _top_stratum(
    pool: Pool, size: int, goal: Goal, rates: Floats | None
) -> tuple[int, float] | None:
    """The last bin and the share of the labels of a stratum that holds the rows to flag.

    Its rows have one sampling rate, so that a floor's test on them is the exact binomial test.
    """
    if needs_uniform_sample(goal):
        return None
    if isinstance(goal, Top):
        return _bin_at(pool, goal.k or (goal.share or 1) * len(pool)), _BUDGET_SHARE
    if rates is None or goal.by_row:
        return None
    tp = np.cumsum(rates * pool.counts, axis=1)
    fp = pool.ranks - tp
    points = OperatingPoint(pool.edges, tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp)
    best = _best_bins(goal, points)
    precision = floor_on("precision", goal)
    share = _PRECISION_SHARE if precision is goal and goal.floor is None else _OTHER_SHARE
    if not len(best):  # the goal seems out of reach, and the highest scores have the best chance
        return _bin_at(pool, share * size), share
    if precision is goal and goal.floor is None and precision is not None:
        return _bin_for_precision(pool, share * size, precision, points, best), share
    return _bin_at(pool, _MARGIN * float(np.median(pool.ranks[best]))), share


def _bin_at(pool: Pool, rank: float) -> int:
    return int(pool.ranks.searchsorted(min(rank, len(pool))))


def _best_bins(goal: Goal, points: OperatingPoint[Array]) -> Ints:
    """For each curve on which the goal can be met, the last bin that it flags."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.asarray(goal.value(points)) * (1 if goal.greater_is_better else -1)
    allowed = ~np.isnan(values)
    for floor in goal.floors:
        allowed &= floor.holds(getattr(points, floor.metric))
    return np.asarray(np.where(allowed, values, -np.inf).argmax(axis=1)[allowed.any(axis=1)])


def _bin_for_precision(
    pool: Pool, labels: float, floor: Floor, points: OperatingPoint[Array], best: Ints
) -> int:
    """Where to end the top stratum, for the largest expected share of the attainable recall.

    If it ends too early, the lower thresholds cannot be tested. If it ends too late, few of its
    labels fall above the threshold.
    """
    attainable = np.where(floor.holds(points.precision), points.tp, 0).max(axis=1, keepdims=True)
    gains = np.diff(points.tp, prepend=0) / np.where(attainable > 0, attainable, np.inf)
    # Under the arcsine transform, a proportion of n rows has a variance of 1 / n.
    effects = 2 * (np.arcsin(np.sqrt(points.precision)) - math.asin(math.sqrt(floor.bound)))
    critical = special.ndtri(floor.confidence_level or 0.5)

    def expected_share(last: int) -> float:
        above = min(labels / pool.ranks[last], 1) * pool.ranks[: last + 1]
        passes = special.ndtr(effects[:, : last + 1] * np.sqrt(above) - critical)
        # A bin is flagged if its own threshold passes, or a lower one does.
        flagged = np.maximum.accumulate(passes[:, ::-1], axis=1)[:, ::-1]
        return float((flagged * gains[:, : last + 1]).sum())

    widest = _bin_at(pool, _MARGIN * pool.ranks[best.max()])
    narrowest = min(_bin_at(pool, max(labels, pool.ranks[best.min()] / 2)) - 1, widest)
    return max(range(max(narrowest, 0), widest + 1), key=expected_share)


def _stratify(counts: Ints, density: Floats, size: int) -> Allocation:
    """Strata within which the wanted sampling rate varies by a factor of two at most."""
    rates = _capped_rates(counts, density, size)
    labels = np.rint(np.cumsum(rates * counts)).astype(np.intp)
    last_bins, first, spent = [], 0, 0
    for last in range(len(counts) - 1):
        differs = not 0.5 < rates[last + 1] / rates[first] < 2 or rates[last + 1] < rates[last] == 1
        if differs and min(labels[last] - spent, size - labels[last]) >= _FEWEST_LABELS:
            last_bins.append(last)
            first, spent = last + 1, labels[last]
    last_bins.append(len(counts) - 1)
    return Allocation(np.array(last_bins), np.diff(labels[last_bins], prepend=0))


def _capped_rates(counts: Ints, density: Floats, size: int) -> Floats:
    """Rates proportional to `density`, but never above 1, that draw `size` rows."""
    rates, free = np.ones(len(counts)), np.ones(len(counts), dtype=bool)
    while free.any():
        rates[free] = density[free] * (size - counts[~free].sum()) / (density[free] @ counts[free])
        if rates.max() <= 1:
            break
        free &= rates < 1
        rates[~free] = 1
    return rates
