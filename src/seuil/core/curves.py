"""Curves: one entry for each threshold, with no invented end point."""

from __future__ import annotations

import math
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.errors import check_share
from seuil.core.ranking import Ranking
from seuil.core.result import Arrays, present, record
from seuil.core.types import Array, Floats, Values

if TYPE_CHECKING:
    import altair as alt


@record
class Curve(Arrays):
    """What the curves share."""

    #: What the figures are shares of; empty if that is rows.
    _weight_name: str = field(default="", kw_only=True)

    def plot(
        self, threshold: float | None = None, *, ax: Any = None, lang: str = "en"
    ) -> alt.TopLevelMixin:
        """Draw the curve.

        Parameters
        ----------
        threshold : float, optional
            A threshold to mark.
        ax : matplotlib.axes.Axes, optional
            Draw on these axes, and return them.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart, unless `ax` is given.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).pr_curve().plot(3)
        """
        return present("plot", self, threshold, ax=ax, lang=lang)  # type: ignore[no-any-return]


@record
class PRCurve(Curve):
    """Precision and recall at every distinct score, highest first.

    Attributes
    ----------
    thresholds, precision, recall : ndarray
        Of equal lengths.
    prevalence : float
        The precision of chance.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1], [0.2, 0.9]).pr_curve().thresholds.tolist()
    [0.9, 0.2]
    """

    thresholds: Array
    precision: Floats
    recall: Floats
    prevalence: float = field(repr=False)

    @classmethod
    def _of(cls, ranking: Ranking) -> PRCurve:
        thresholds, tp, fp = ranking.every_threshold()
        precision = np.add(tp, fp, dtype=np.float64)
        np.divide(tp, precision, out=precision)
        return cls(
            thresholds,
            precision,
            ratio(tp, tp[-1]),
            float(precision[-1]),
            _weight_name=ranking.weight_name,
        )


@record
class ROCCurve(Curve):
    """The false- and true-positive rates at every distinct score, highest first.

    Attributes
    ----------
    thresholds, fpr, tpr : ndarray
        Of equal lengths. `tpr` is recall.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1], [0.2, 0.9]).roc_curve().tpr.tolist()
    [1.0, 1.0]
    """

    thresholds: Array
    fpr: Floats
    tpr: Floats

    @classmethod
    def _of(cls, ranking: Ranking) -> ROCCurve:
        thresholds, tp, fp = ranking.every_threshold()
        return cls(
            thresholds, ratio(fp, fp[-1]), ratio(tp, tp[-1]), _weight_name=ranking.weight_name
        )


@record
class GainCurve(Curve):
    """The share of rows flagged, and of positives found, at every distinct score, highest first.

    Attributes
    ----------
    thresholds, flagged_share, recall : ndarray
        Of equal lengths.
    prevalence : float
        The share that a perfect ranking flags to find every positive.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1], [0.2, 0.9]).gain_curve().recall.tolist()
    [1.0, 1.0]
    """

    thresholds: Array
    flagged_share: Floats
    recall: Floats
    prevalence: float = field(repr=False)

    @classmethod
    def _of(cls, ranking: Ranking) -> GainCurve:
        thresholds, tp, fp = ranking.every_threshold()
        total = tp[-1] + fp[-1]
        shares = (tp + fp) / total, ratio(tp, tp[-1])
        return cls(thresholds, *shares, float(tp[-1] / total), _weight_name=ranking.weight_name)


@record
class DecisionCurve(Curve):
    """Net benefit: true positives a row, less false ones weighted by the threshold's odds.

    Attributes
    ----------
    thresholds : ndarray
        Probabilities at which acting becomes worthwhile.
    net_benefit : ndarray
        That of flagging the scores that reach each. Flagging nothing gets 0.
    net_benefit_all : ndarray
        That of flagging every row.
    net_benefit_low, net_benefit_high : ndarray
        The confidence interval of `net_benefit`, for each threshold taken alone.
    confidence_level : float
        That of the interval.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1], [0.2, 0.9]).decision_curve([0.5]).net_benefit_all.tolist()
    [0.0]
    """

    thresholds: Floats
    net_benefit: Floats
    net_benefit_all: Floats
    net_benefit_low: Floats
    net_benefit_high: Floats
    confidence_level: float = field(repr=False)


def precision_at_recall(ranking: Ranking, recall: float) -> float:
    """The best precision of any threshold with at least this recall."""
    check_share(recall, "recall")
    points = ranking.at_sorted(ranking.thresholds)
    if not len(points.tp):
        return math.nan
    return float(points.precision[at_least(points.recall, recall)].max())


def recall_at_precision(ranking: Ranking, precision: float) -> float:
    """The best recall of any threshold with at least this precision; 0 if none has."""
    check_share(precision, "precision")
    points = ranking.at_sorted(ranking.thresholds)
    if not len(points.tp):
        return math.nan
    return float(points.recall[at_least(points.precision, precision)].max(initial=0))


def at_least(values: Values, bound: Values) -> Values:
    """`values >= bound`, forgiving the rounding of weighted sums and of `1 - share`."""
    return values >= bound - 1e-13 * np.abs(bound)
