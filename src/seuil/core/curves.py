"""Curves: one entry for each distinct score, highest first, with no invented end point."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.options import check_share
from seuil.core.ranking import Ranking
from seuil.core.result import Arrays
from seuil.core.types import Array, Floats, Values


@dataclass(frozen=True, repr=False, eq=False)
class PRCurve(Arrays):
    """Precision and recall at every threshold. Chance gives a precision of `prevalence`."""

    thresholds: Array
    precision: Floats
    recall: Floats
    prevalence: float = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking) -> PRCurve:
        """The curve of a ranking."""
        thresholds, tp, fp = ranking.every_threshold()
        precision = np.add(tp, fp, dtype=np.float64)
        np.divide(tp, precision, out=precision)
        return cls(thresholds, precision, ratio(tp, tp[-1]), float(precision[-1]))


@dataclass(frozen=True, repr=False, eq=False)
class ROCCurve(Arrays):
    """The false-positive rate and the true-positive rate (recall) at every threshold."""

    thresholds: Array
    fpr: Floats
    tpr: Floats

    @classmethod
    def of(cls, ranking: Ranking) -> ROCCurve:
        """The curve of a ranking."""
        thresholds, tp, fp = ranking.every_threshold()
        return cls(thresholds, ratio(fp, fp[-1]), ratio(tp, tp[-1]))


@dataclass(frozen=True, repr=False, eq=False)
class GainCurve(Arrays):
    """The share of rows flagged, and the share of positives among them, at every threshold."""

    thresholds: Array
    flagged_share: Floats
    recall: Floats
    prevalence: float = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking) -> GainCurve:
        """The curve of a ranking."""
        thresholds, tp, fp = ranking.every_threshold()
        total = tp[-1] + fp[-1]
        return cls(thresholds, (tp + fp) / total, ratio(tp, tp[-1]), float(tp[-1] / total))


def precision_at_recall(ranking: Ranking, recall: float) -> float:
    """The best precision of any threshold with at least this recall."""
    check_share(recall, "recall")
    points = ranking.at_levels(ranking.levels)
    if not len(points.tp):
        return math.nan
    return float(points.precision[at_least(points.recall, recall)].max())


def recall_at_precision(ranking: Ranking, precision: float) -> float:
    """The best recall of any threshold with at least this precision; 0 if none has."""
    check_share(precision, "precision")
    points = ranking.at_levels(ranking.levels)
    if not len(points.tp):
        return math.nan
    return float(points.recall[at_least(points.precision, precision)].max(initial=0))


def at_least(values: Values, bound: Values) -> Values:
    """`values >= bound`, forgiving the rounding of weighted sums and of `1 - share`."""
    return values >= bound - 1e-13 * np.abs(bound)
