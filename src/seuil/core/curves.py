"""The precision-recall, ROC, gain and decision curves, with one entry for each threshold."""

from __future__ import annotations

import math
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.errors import check_share
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Arrays, present, record
from seuil.core.types import Array, Bools, Floats, Values

if TYPE_CHECKING:
    import altair as alt


@record
class Curve(Arrays):
    """The base class of the curves."""

    # What the figures are shares of; empty if that is rows.
    weight_name: str = field(default="", kw_only=True, metadata=INTERNAL)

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
    """The precision-recall curve: one point for each distinct score, highest first.

    Attributes
    ----------
    thresholds, precision, recall : ndarray
        Of equal lengths.
    prevalence : float
        The precision of a random classifier.

    See Also
    --------
    Evaluation.pr_curve : Compute the precision-recall curve.
    Evaluation.roc_curve : Compute the ROC curve.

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
    def of(cls, ranking: Ranking) -> PRCurve:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        thresholds, tp, fp = ranking.every_threshold()
        precision = np.add(tp, fp, dtype=np.float64)
        np.divide(tp, precision, out=precision)
        return cls(
            thresholds,
            precision,
            ratio(tp, tp[-1]),
            float(precision[-1]),
            weight_name=ranking.weight_name,
        )


@record
class ROCCurve(Curve):
    """The receiver operating characteristic (ROC) curve, from the highest score to the lowest.

    Attributes
    ----------
    thresholds, fpr, tpr : ndarray
        Of equal lengths. `tpr` is recall.

    See Also
    --------
    Evaluation.roc_curve : Compute the ROC curve.
    Evaluation.pr_curve : Compute the precision-recall curve.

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
    def of(cls, ranking: Ranking) -> ROCCurve:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        thresholds, tp, fp = ranking.every_threshold()
        return cls(
            thresholds, ratio(fp, fp[-1]), ratio(tp, tp[-1]), weight_name=ranking.weight_name
        )


@record
class GainCurve(Curve):
    """The cumulative gain curve: recall against the share of the rows that are flagged.

    It has one point for each distinct score, highest first.

    Attributes
    ----------
    thresholds, flagged_share, recall : ndarray
        Of equal lengths.
    prevalence : float
        The share that a perfect ranking flags to find every positive.

    See Also
    --------
    Evaluation.gain_curve : Compute the cumulative gain curve.
    Evaluation.deciles : The gains and lift table.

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
    def of(cls, ranking: Ranking) -> GainCurve:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        thresholds, tp, fp = ranking.every_threshold()
        total = tp[-1] + fp[-1]
        shares = (tp + fp) / total, ratio(tp, tp[-1])
        return cls(thresholds, *shares, float(tp[-1] / total), weight_name=ranking.weight_name)


@record
class DecisionCurve(Curve):
    """Decision curve analysis: the net benefit of a model at each threshold probability.

    Net benefit is the share of true positives among all rows, minus the share of false positives
    multiplied by the odds of the threshold.

    Attributes
    ----------
    thresholds : ndarray
        Probabilities at which acting becomes worthwhile.
    net_benefit : ndarray
        The net benefit of flagging the scores that reach each threshold. Flagging nothing gets 0.
    net_benefit_all : ndarray
        The net benefit of flagging every row.
    net_benefit_low, net_benefit_high : ndarray
        The confidence interval of `net_benefit`, for each threshold taken alone.
    confidence_level : float
        The confidence level of the interval.

    See Also
    --------
    Evaluation.decision_curve : Compute the net benefit at each threshold.
    MinCost : Minimise the cost of the errors.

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


def at_least(values: Values, bound: Values) -> Bools:
    """`values >= bound`, with a tolerance for floating-point errors in sums of weights."""
    return values >= bound - 1e-13 * np.abs(bound)
