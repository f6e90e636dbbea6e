"""The decision curve: net benefit and its confidence interval, threshold by threshold."""

import numpy as np

from seuil.core.arrays import as_array, numbers, row_number
from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.curves import DecisionCurve
from seuil.core.errors import InputError, check_confidence
from seuil.core.losses import are_probabilities
from seuil.core.ranking import Ranking
from seuil.core.thresholds import cast_thresholds
from seuil.core.types import Array, ArrayLike, Floats, Values
from seuil.inference.design_effect import design_effect
from seuil.inference.intervals import cells_at
from seuil.inference.proportions import proportion_interval

#: With amounts, an unseen true positive weighs this many times the largest one, as set by
#: simulation. Recall needs less, since an amount adds to both of its terms.
_UNSEEN_AMOUNT = 2


def decision_curve(
    ranking: Ranking, thresholds: ArrayLike | float | None = None, confidence_level: float = 0.95
) -> DecisionCurve:
    """The decision curve, with a pointwise confidence interval.

    Net benefit is the share of true positives minus the odds times the share of false positives.
    Its bounds are recovered from those of the two shares and their correlation (Zou and Donner,
    2008), so they hold where few rows are flagged.
    """
    check_confidence(confidence_level)
    given = _check_thresholds(ranking, thresholds)
    odds = given / (1 - given)
    effect = _design_effects(ranking, given, odds, (1 - confidence_level) / 2)
    tp, fp, fn, tn = (cell.clustered(effect) for cell in cells_at(ranking, given))
    if ranking.weighting.has_amounts:
        tp = tp._replace(unit=tp.unit * _UNSEEN_AMOUNT)
    unflagged = fn.plus(tn)
    total = tp.weights + fp.weights + unflagged.weights
    tp_share, fp_share = tp.weights / total, fp.weights / total
    tp_low, tp_high = proportion_interval(tp, fp.plus(unflagged), confidence_level)
    fp_low, fp_high = proportion_interval(fp, tp.plus(unflagged), confidence_level)

    squares = np.array([cell.squared_weights for cell in (tp, fp, unflagged)])
    of_tp, of_fp = np.array([[1], [0], [0]]) - tp_share, np.array([[0], [1], [0]]) - fp_share
    spreads = np.sqrt((squares * of_tp**2).sum(axis=0)) * np.sqrt((squares * of_fp**2).sum(axis=0))
    correlation = np.nan_to_num(ratio((squares * of_tp * of_fp).sum(axis=0), spreads)).clip(-1, 1)

    def margin(of_gain: Floats, of_harm: Floats) -> Floats:
        variance = of_gain**2 + of_harm**2 - 2 * correlation * of_gain * of_harm
        return np.asarray(np.sqrt(np.maximum(variance, 0)))

    benefit, prevalence = (
        (tp.weights - odds * fp.weights) / total,
        (tp.weights + fn.weights) / total,
    )
    return DecisionCurve(
        thresholds=given,
        net_benefit=benefit,
        net_benefit_all=prevalence - (1 - prevalence) * odds,
        net_benefit_low=benefit - margin(tp_share - tp_low, odds * (fp_high - fp_share)),
        net_benefit_high=benefit + margin(tp_high - tp_share, odds * (fp_share - fp_low)),
        confidence_level=confidence_level,
        weight_name=ranking.weight_name,
    )


def _check_thresholds(ranking: Ranking, thresholds: ArrayLike | float | None) -> Floats:
    if not are_probabilities(ranking):
        raise InputError(
            "A decision curve reads the scores as probabilities, and some lie outside [0, 1]. "
            "Map them first, with calibration().apply(scores)."
        )
    if thresholds is None or isinstance(thresholds, int | float):
        thresholds = np.arange(1, 100) / 100 if thresholds is None else [thresholds]
    given = numbers(as_array(thresholds, "thresholds"), "thresholds", row_number).astype(float)
    if not len(given) or given.min() < 0 or given.max() >= 1:
        raise InputError("Pass thresholds from 0 up to, but without, 1, such as [0.05, 0.1].")
    return given


def _design_effects(ranking: Ranking, thresholds: Floats, odds: Floats, alpha: float) -> Values:
    if not ranking.has_design_effect:
        return 1.0
    cast = cast_thresholds(thresholds, ranking.positives.scores.dtype)[0]
    distinct, first, place = np.unique(cast, return_index=True, return_inverse=True)

    def net_benefit(point: OperatingPoint[Array]) -> Array:
        return (point.tp - odds[first] * point.fp) / point.total

    return design_effect(ranking, distinct, net_benefit, alpha)[place]
