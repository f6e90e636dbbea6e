"""The range of scores whose promise is furthest from the truth, if chance cannot explain it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from seuil.core.ranking import Ranking
from seuil.core.thresholds import flag
from seuil.core.types import Floats
from seuil.diagnosis.calibration import sums_by_bin
from seuil.inference.contingency import MIN_ROWS, Trials, odds_differ
from seuil.inference.proportions import WeightedCount, proportion_interval

_LOW = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.02, 0.05)
#: Fixed in advance, so that the outcomes have no say in which ranges are tested.
_CUTS = np.array([*_LOW, *(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99])
_RISK = 0.05
#: A gap matters from this ratio of odds, and from this share of the rarer class.
_MIN_ODDS, _MIN_GAP = 1.3, 0.1


class Misfit(NamedTuple):
    """Scores from `low` to `high` announce a share `expected` of positives, and have `observed`."""

    low: float
    high: float
    expected: float
    observed: float
    rows: int
    #: Their share of all rows.
    share: float


def worst_misfit(ranking: Ranking) -> Misfit | None:
    """The range that misplaces most positives. The scores must be probabilities."""
    bins = _bins(ranking)
    filled = np.flatnonzero(bins[-1])
    first, last = np.triu_indices(len(filled))
    members = (np.arange(len(filled)) >= first[:, None]) & (np.arange(len(filled)) <= last[:, None])
    hits, hit_squares, misses, miss_squares, promised, rows = bins[:, filled] @ members.T
    weights, level = hits + misses, 1 - _RISK / len(first)
    unit = (hit_squares + miss_squares) / weights
    low, high = proportion_interval(
        WeightedCount(hits, hit_squares, unit), WeightedCount(misses, miss_squares, unit), level
    )
    expected, observed, gaps = promised / weights, hits / weights, np.abs(promised - hits)
    wrong = (
        ((expected < low) | (expected > high))
        & odds_differ(np.maximum(expected, observed), np.minimum(expected, observed), _MIN_ODDS)
        & (gaps >= _MIN_GAP * min(bins[0].sum(), bins[2].sum()))
        & (rows >= MIN_ROWS)
    )
    if not wrong.any():
        return None
    worst = int(np.where(wrong, gaps, 0).argmax())
    everyone = len(filled) - 1
    if wrong[everyone] and gaps[everyone] >= 0.95 * gaps[worst]:
        worst = everyone  # which says the same more simply
    bounds = [0.0, *_CUTS.tolist(), 1.0]
    ends = bounds[filled[first[worst]]], bounds[filled[last[worst]] + 1]
    shares = float(expected[worst]), float(observed[worst])
    misfit = Misfit(*ends, *shares, round(rows[worst]), float(weights[worst] / weights.max()))
    return None if ranking.grouped and _groups_explain(misfit, ranking, level) else misfit


def _bins(ranking: Ranking) -> Floats:
    """By bin: each class's weight and squared weight, the sum of the scores, and the rows."""
    positives, negatives = (sums_by_bin(side, _CUTS) for side in ranking.classes)
    return np.array([*positives[:2], *negatives[:2], *(positives + negatives)[2:]])


def _groups_explain(misfit: Misfit, ranking: Ranking, level: float) -> bool:
    scores = np.concatenate([side.scores for side in ranking.classes])
    inside = flag(scores, misfit.low) & ~flag(scores, misfit.high if misfit.high < 1 else 2)
    rate = Trials.of_classes(ranking).rates(inside, 2, level)[1]
    return rate.low <= misfit.expected <= rate.high
