"""The range of scores that is furthest from its share of positives, if chance cannot explain it.

This is seuil's own test: every run of fixed bins, with Bonferroni's correction.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.thresholds import flag
from seuil.core.types import Floats
from seuil.diagnosis.bins import sums_by_bin
from seuil.inference.contingency import ALPHA, MIN_ROWS, Trials, odds_differ
from seuil.inference.proportions import WeightedCount, proportion_interval

_LOW = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.02, 0.05)
#: Fixed in advance, so that the tested ranges do not depend on the labels.
CUTS = np.array([*_LOW, *(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99])
#: A gap matters from this odds ratio, and from this share of the rarer class.
_MIN_ODDS, _MIN_GAP = 1.3, 0.1


class MiscalibratedRange(NamedTuple):
    """Scores from `low` to under `high`, or to 1, average `expected`; `observed` are positive."""

    low: float
    high: float
    expected: float
    observed: float
    rows: int
    #: Their share of all rows.
    share: float


def worst_range(ranking: Ranking) -> MiscalibratedRange | None:
    """The range that misplaces most positives. The scores must be probabilities.

    A probability is about one row, whatever its weight, so rows are counted one by one.
    Only weights that correct a sampling are kept.
    """
    if not ranking.weighted or (
        ranking.weighting.corrects_sampling and not _has_amounts_and_sampling(ranking)
    ):
        return _worst_range(ranking)
    population = Ranking(*map(_without_amounts, ranking.classes), weighted=ranking.is_sample)
    return _worst_range(population, ranking.weightless)


def _has_amounts_and_sampling(ranking: Ranking) -> bool:
    """Whether the weights are amounts, times a correction that is known apart."""
    return ranking.is_sample and bool(ranking.weight_name)


def _without_amounts(class_: ClassScores) -> ClassScores:
    rows, population = class_.measure("rows"), class_.measure("population")
    squared = None if population is None else population**2 / class_.amounts("rows")
    return ClassScores(class_.scores, population, squared, rows, class_.groups)


def _worst_range(ranking: Ranking, weightless: Ranking | None = None) -> MiscalibratedRange | None:
    bins = _bins(ranking) + (0 if weightless is None else _bins(weightless))
    filled = np.flatnonzero(bins[-1])
    first, last = np.triu_indices(len(filled))
    members = (np.arange(len(filled)) >= first[:, None]) & (np.arange(len(filled)) <= last[:, None])
    hits, hit_squares, misses, miss_squares, scores, rows = bins[:, filled] @ members.T
    weights, level = hits + misses, 1 - ALPHA / len(first)
    # An unseen row of a range may be anywhere in it, so its lowest score sets that row's weight.
    unseen = ranking.weighting.unseen(np.append([0], CUTS)[filled[first]])
    low, high = proportion_interval(
        WeightedCount(hits, hit_squares, unseen.tp),
        WeightedCount(
            misses, miss_squares, unseen.fp if ranking.weighting.stratified else unseen.tn
        ),
        level,
    )
    expected, observed, gaps = scores / weights, hits / weights, np.abs(scores - hits)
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
    bounds = [0.0, *CUTS.tolist(), 1.0]
    found = MiscalibratedRange(
        bounds[filled[first[worst]]],
        bounds[filled[last[worst]] + 1],
        float(expected[worst]),
        float(observed[worst]),
        round(rows[worst]),
        float(weights[worst] / weights.max()),
    )
    return None if ranking.grouped and _groups_explain(found, ranking, level) else found


def _bins(ranking: Ranking) -> Floats:
    """By bin: each class's sums of weights and of their squares, the sum of scores, the rows."""
    positives, negatives = (sums_by_bin(class_, CUTS) for class_ in ranking.classes)
    return np.array([*positives[:2], *negatives[:2], *(positives + negatives)[2:]])


def _groups_explain(found: MiscalibratedRange, ranking: Ranking, level: float) -> bool:
    scores = np.concatenate([class_.scores for class_ in ranking.classes])
    inside = flag(scores, found.low) & ~flag(scores, found.high if found.high < 1 else 2)
    rate = Trials.of_classes(ranking).rates(inside, 2, level)[1]
    return rate.low <= found.expected <= rate.high
