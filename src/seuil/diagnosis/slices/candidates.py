"""The sets of a feature's bins that may make a slice, and what each costs to try.

A table has a column for each bin, and three lines: errors, weight and squared weight. Over a
feature's candidates, `exp(-cost)` adds up to 1 at most.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from seuil.core.types import Bools, Floats, Ints
from seuil.diagnosis.slices.binning import Feature
from seuil.inference.contingency import odds_differ, surprise

#: A slice must account for this share of the stake, beyond what the overall rate would give it.
_MIN_EXCESS = 0.02
#: Its odds must pass the overall ones too, or all that surrounds a strong spot would look weak.
_MIN_ODDS_OVERALL = 1.25
_MAX_VALUES = 12
#: Numbers may be codes with no order, if most bins hold one value. Their sets get this much risk.
_AS_CODES = 0.2


class Best(NamedTuple):
    """The bins whose surprise, `gain`, most exceeds their `cost`."""

    bins: Bools
    gain: float
    cost: float


class _Family(NamedTuple):
    sums: Floats
    costs: Floats
    bins: Callable[[int], Bools]


def best_bins(feature: Feature, table: Floats, whole: Floats, stake: float) -> Best:
    """A feature's best candidate among rows that add up to `whole`."""
    if feature.cuts is None:
        families = [(_subsets(feature, table, whole), 1.0)]
    elif 2 * feature.values.count(None) < len(feature.values) > 2:
        families = [(_ranges(table), 1 - _AS_CODES), (_subsets(feature, table, whole), _AS_CODES)]
    else:
        families = [(_ranges(table), 1.0)]
    best = Best(np.zeros(feature.size, dtype=bool), -math.inf, 0.0)
    for family, share in families:
        if len(kept := np.flatnonzero(matters(family.sums, whole, stake))):
            gains, costs = surprise(family.sums[:, kept], whole), family.costs[kept]
            pick = int((gains - costs).argmax())
            gain, cost = float(gains[pick]), float(costs[pick]) - math.log(share)
            if gain - cost > best.gain - best.cost:
                best = Best(family.bins(kept[pick]), gain, cost)
    return best


def at_stake(whole: Floats) -> float:
    """The errors, or the right answers if they are fewer.

    Where most rows err, as under a tight budget, even a blind slice adds few errors.
    """
    return float(min(whole[0], whole[1] - whole[0]))


def matters(part: Floats, whole: Floats, stake: float) -> Bools:
    """Whether parts err enough more than the rest to act on."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rate, elsewhere = part[0] / part[1], (whole[0] - part[0]) / (whole[1] - part[1])
        overall = whole[0] / whole[1]
        worse = odds_differ(rate, elsewhere) & odds_differ(rate, overall, _MIN_ODDS_OVERALL)
        return np.asarray(worse & (part[0] - overall * part[1] >= _MIN_EXCESS * stake))


def _ranges(table: Floats) -> _Family:
    """Every run of ordered bins, and missing."""
    bins = np.arange(table.shape[1])
    starts, ends, costs = _runs(len(bins) - 2)
    running = np.hstack([np.zeros((3, 1)), table.cumsum(axis=1)])
    sums = running.take(ends, axis=1) - running.take(starts, axis=1)
    return _Family(sums, costs, lambda pick: (bins >= starts[pick]) & (bins < ends[pick]))


@cache
def _runs(named: int) -> tuple[Ints, Ints, Floats]:
    """Costs favour runs open at one end, which are few, and narrow ones, which overlap least."""
    starts, ends = np.triu_indices(named + 1, 1)
    open_ = (starts == 0) | (ends == named)
    closed = np.where(open_, 0, (ends - starts) ** -0.5)
    shares = np.append(0.4 * open_ / open_.sum() + 0.5 * closed / (closed.sum() or 1), 0.1)
    return np.append(starts, named + 1), np.append(ends, named + 2), -np.log(shares / shares.sum())


def _subsets(feature: Feature, table: Floats, whole: Floats) -> _Family:
    """The worst value, the two worst, and so on; each costs as any set of its size would."""
    errors, weight, squared_weights = table
    nameable = np.array([value is not None for value in feature.values] + [False, True])
    choices = np.flatnonzero(nameable & (weight > 0))
    excess = (errors - weight * whole[0] / whole[1])[choices] / np.sqrt(
        squared_weights[choices] + 1e-300
    )
    worst = choices[np.argsort(-excess, kind="stable")[:_MAX_VALUES]]
    costs = [math.log(math.comb(len(choices), k) * k * (k + 1)) for k in range(1, len(worst) + 1)]
    return _Family(
        table[:, worst].cumsum(axis=1),
        np.array(costs),
        lambda pick: np.bincount(worst[: pick + 1], minlength=feature.size) > 0,
    )
