"""Probability calibration: the CORP curve, the Brier score decomposition and the slope."""

from __future__ import annotations

import math
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from seuil.core import losses
from seuil.core.arrays import as_array, numbers
from seuil.core.confusion import ratio
from seuil.core.errors import InputError, check_confidence, check_name
from seuil.core.labels import ARGUMENTS
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Described, Result, present, record
from seuil.core.types import Array, ArrayLike, Floats, Ints, Seed
from seuil.diagnosis.bins import bin_of, sums_by_bin
from seuil.diagnosis.calibration_error import expected_calibration_error
from seuil.diagnosis.recalibration import (
    Binned,
    CalibrationMap,
    Outcomes,
    intercept_in_the_large,
    isotonic,
    isotonic_shares,
    log_odds,
    logistic,
    residual_moments,
)
from seuil.inference.contingency import Trials
from seuil.inference.design_effect import measured_effect, t_inflation
from seuil.inference.intervals import Interval
from seuil.inference.proportions import WeightedCount, count_interval
from seuil.inference.resampling import generator
from seuil.inference.variance import pooled, variance_of_entries

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

BAND_LEVEL = 0.9
_BAND_BINS, _BAND_RESAMPLES = 400, 200
_PARTS = ("brier", "miscalibration", "discrimination", "uncertainty")
#: The figures that have an interval.
FIGURES = ("slope", "intercept", "observed_over_expected")


@record
class ReliabilityCurve(Result):
    """The steps of the isotonic fit, lowest scores first."""

    #: The lowest, highest and mean score of each step.
    low: Floats
    high: Floats
    score: Floats
    #: The share of its rows that are positive, which is their calibrated probability.
    observed: Floats
    #: Its share of all rows.
    share: Floats


@record
class Band(Result):
    """Where the curve of calibrated scores would lie nine times in ten, at each `score`."""

    score: Floats
    low: Floats
    high: Floats


@record
class Calibration(Described):
    """Probability calibration: the reliability diagram, its metrics, and recalibration.

    Every figure is NaN if a score lies outside [0, 1]; `apply` takes any scores.

    See Also
    --------
    Evaluation.calibration : Check and correct the calibration of the probabilities.
    Evaluation.decision_curve : Compute the net benefit at each threshold.

    References
    ----------
    Dimitriadis, Gneiting and Jordan (2021), Stable reliability diagrams for probabilistic
    classifiers, PNAS 118(8). Cox (1958), Two further applications of a model for binary
    regression, Biometrika 45(3/4).

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [0.25] * 4).calibration().observed_over_expected
    2.0
    """

    ranking: Ranking = field(metadata=INTERNAL)
    _rng: Seed = field(repr=False)
    #: The exact Brier score from an engine, whose bins would only approximate it.
    _exact_brier: float | None = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking, rng: Seed = None, brier: float | None = None) -> Calibration:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        return cls(ranking, rng, brier)

    @cached_property
    def brier(self) -> float:
        """The Brier score, which is `miscalibration - discrimination + uncertainty`."""
        known = self._exact_brier
        return losses.mean_loss(losses.brier, self.ranking) if known is None else known

    @property
    def miscalibration(self) -> float:
        """The reduction of the Brier score that isotonic recalibration gives on these rows."""
        return float(np.maximum(self.brier - self._least_brier, 0))

    @property
    def discrimination(self) -> float:
        """How much lower the recalibrated Brier score is than that of a constant prediction."""
        return float(np.maximum(self.uncertainty - self._least_brier, 0))

    @property
    def uncertainty(self) -> float:
        """The Brier score of a constant prediction equal to the prevalence."""
        positives, negatives = (class_.total() for class_ in self.ranking.classes)
        prevalence = float(positives / (positives + negatives))
        return math.nan if math.isnan(self.brier) else prevalence * (1 - prevalence)

    @cached_property
    def _least_brier(self) -> float:
        if math.isnan(self.brier):
            return math.nan
        _, hits, totals = _fit(self.ranking)
        return float((hits * (1 - hits / totals)).sum() / totals.sum())

    @cached_property
    def undefined(self) -> dict[str, str]:
        """For each figure that is NaN, the code of the reason."""
        if math.isnan(self.brier):
            return dict.fromkeys(_PARTS + FIGURES, "not-probabilities")
        positives, negatives = (class_.scores for class_ in self.ranking.classes)
        zeros = not positives.any() and not negatives.any()
        found = {"observed_over_expected": "zero-scores"} if zeros else {}
        if not len(positives) or not len(negatives):
            absent = "no-negatives" if len(positives) else "no-positives"
            return found | {"slope": absent, "intercept": absent}
        if (
            all(((scores == 0) | (scores == 1)).all() for scores in (positives, negatives))
            and not zeros
        ):
            return found | {"slope": "hard-predictions"}
        overlap = positives.min() < negatives.max() and negatives.min() < positives.max()
        return found if overlap else found | {"slope": "no-overlap"}

    @property
    def slope(self) -> float:
        """The calibration slope. Under 1, the model is overconfident.

        It is the slope of the logistic regression of the labels on the log-odds of the scores. It
        is NaN when the classes are perfectly separated.
        """
        return float(self._line[1])

    @cached_property
    def intercept(self) -> float:
        """The calibration intercept, with the slope fixed at 1. Under 0, scores are too high."""
        return math.nan if "intercept" in self.undefined else intercept_in_the_large(self.ranking)

    @cached_property
    def observed_over_expected(self) -> float:
        """The number of positives over the sum of the scores. Under 1, scores are too high."""
        if math.isnan(self.brier) or not self._expected:
            return math.nan
        return float(self.ranking.positives.total() / self._expected)

    @cached_property
    def _expected(self) -> float:
        terms = (
            c.scores if c.weights is None else c.scores * c.weights for c in self.ranking.classes
        )
        return sum(float(each.sum(dtype=np.float64)) for each in terms)

    @cached_property
    def _bins(self) -> Binned:
        return Binned.of(self.ranking)

    @cached_property
    def _outcomes(self) -> list[Outcomes]:
        classes = zip((True, False), self.ranking.classes, strict=True)
        return [Outcomes(positive, log_odds(c.scores), c.weights) for positive, c in classes]

    @cached_property
    def _line(self) -> Floats:
        if "slope" in self.undefined:
            return np.full(2, np.nan)
        return logistic(self._outcomes, self._bins.platt(log_odds(self._bins.scores))[0])

    @cached_property
    def _map(self) -> CalibrationMap:
        if not all(map(len, self.ranking.classes)):
            raise InputError("Recalibrating needs rows of both classes. Check the labels.")
        return CalibrationMap.of(self._bins)

    def expected_calibration_error(self, n_bins: int = 10, strategy: str = "uniform") -> float:
        """Give the expected calibration error (ECE): the mean gap between score and outcome.

        In each bin of scores, the gap is the absolute difference between the mean score and the
        share of positives. The gaps are averaged in proportion to the weight of the bins.

        Parameters
        ----------
        n_bins : int, default=10
            The number of bins.
        strategy : {"uniform", "quantile"}, default="uniform"
            Bins of equal width, or with equal numbers of rows. Tied scores stay in one bin.

        Returns
        -------
        float
            From 0 to 1; NaN if a score lies outside [0, 1].

        See Also
        --------
        miscalibration : A measure of the same fault that needs no bins.

        Notes
        -----
        Sampling noise makes the ECE positive even for calibrated scores, and more so with more
        bins or fewer rows. Report the bins with the figure.

        References
        ----------
        Naeini, Cooper and Hauskrecht (2015), Obtaining well calibrated probabilities using
        Bayesian binning, AAAI.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [0.25] * 4).calibration().expected_calibration_error()
        0.25
        """
        if math.isnan(self.brier):
            return math.nan
        return expected_calibration_error(self.ranking, n_bins, strategy)

    def apply(self, y_score: ArrayLike) -> Floats:
        """Recalibrate: convert this model's scores to probabilities, keeping their order.

        The map is seuil's own blend of sigmoids, one step and isotonic regression, each
        weighted by how well it fits. With `sample_weight`, it gives shares of that weight.

        Parameters
        ----------
        y_score : array-like
            One score a row, on the scale of those that were evaluated. They need not be
            probabilities.

        Returns
        -------
        numpy.ndarray
            The probabilities. Evaluate them on other rows than those used for the calibration.

        See Also
        --------
        Calibration.plot : Plot the reliability diagram.
        Calibration.expected_calibration_error : The expected calibration error (ECE).

        Examples
        --------
        >>> import seuil
        >>> y, margins = [0, 0, 0, 1] * 50 + [0, 1] * 100, [-2] * 200 + [3] * 200
        >>> calibration = seuil.evaluate(y, margins).calibration()
        >>> calibration.apply([-2, 3]).round(2).tolist()
        [0.25, 0.5]
        """
        scores = numbers(as_array(y_score, "y_score"), "y_score", ARGUMENTS.locate)
        return self._map(scores.astype(np.float64, copy=False))

    def interval(self, metric: str, *, confidence_level: float = 0.95) -> Interval:
        """Give a figure with its confidence interval, which allows for weights and groups.

        Parameters
        ----------
        metric : {"slope", "intercept", "observed_over_expected"}
            The figure.
        confidence_level : float, default=0.95
            The probability that the interval contains the population's value.

        Returns
        -------
        Interval
            Wald's for the first two, on the larger of the model's variance and the sandwich one.
            For the ratio, Fay and Feuer's gamma interval.

        Examples
        --------
        >>> import seuil
        >>> calibration = seuil.evaluate([0, 1] * 50, [0.25] * 100).calibration()
        >>> calibration.interval("observed_over_expected").low > 1
        True
        """
        check_name(metric, FIGURES, "metric")
        check_confidence(confidence_level)
        estimate, alpha = getattr(self, metric), (1 - confidence_level) / 2
        if not math.isfinite(estimate):
            return Interval(metric, estimate, math.nan, math.nan, confidence_level, "undefined")
        if metric == "observed_over_expected":
            (low, high), method = self._gamma_bounds(alpha), "gamma"
        else:
            margin = self._wald_margin(metric == "slope", alpha)
            low, high, method = estimate - margin, estimate + margin, "sandwich"
        method = f"cluster {method}" if self.ranking.grouped else method
        return Interval(metric, estimate, low, high, confidence_level, method)

    def _wald_margin(self, slope: bool, alpha: float) -> float:
        a, b = self._line if slope else (self.intercept, 1.0)
        ranking = self.ranking
        pairs = list(zip(self._outcomes, ranking.classes, strict=True))
        moments = np.array(
            [residual_moments(part, c.measure("squared_weights"), a, b) for part, c in pairs]
        )
        hessian = moments[:, 0].sum(axis=0)
        row = np.linalg.pinv(hessian)[1] if slope else np.array([ratio(1.0, hessian[0, 0]), 0])
        _, typical, model_based, empirical = (moments @ row @ row).T
        sandwich = pooled(empirical, ranking.effective_sizes)
        if ranking.has_design_effect:

            def influence(positive: bool, scores: Array) -> Floats:
                x = log_odds(scores)
                return np.asarray((row[0] + row[1] * x) * (positive - special.expit(a + b * x)))

            sandwich = variance_of_entries(ranking, influence)
        variance, weighting = sandwich.value * t_inflation(sandwich.df, alpha), ranking.weighting
        # The model's variance takes a row's weight to be the same whatever its label.
        if weighting.has_amounts or weighting.class_ratio == 1:
            variance = max(variance, model_based.sum())
        if weighting.has_amounts:  # a sample often lacks its heaviest rows
            largest = np.array(weighting.extremes[2:])
            variance += max(typical * largest**2 / [c.total() for c in ranking.classes])
        return float(-special.ndtri(alpha) * math.sqrt(variance))

    def _gamma_bounds(self, alpha: float) -> tuple[float, float]:
        ranking, estimate = self.ranking, self.observed_over_expected
        found = variance_of_entries(ranking, lambda y, p: y - estimate * p.astype(np.float64))
        variance = found.value * t_inflation(found.df, alpha)
        if variance == math.inf:
            return 0.0, math.inf
        count = WeightedCount(ranking.positives.total(), variance, ranking.weighting.extremes.fn)
        low, high = count_interval(count, 1 - 2 * alpha)
        return low / self._expected, high / self._expected

    @cached_property
    def curve(self) -> ReliabilityCurve:
        """The reliability curve; empty when the scores are not probabilities."""
        if math.isnan(self.brier):
            return ReliabilityCurve(*np.empty((5, 0)))
        cuts, hits, totals = _fit(self.ranking)
        low, high, sums = np.ones(len(hits)), np.zeros(len(hits)), np.zeros(len(hits))
        for class_ in self.ranking.classes:
            step, scores = bin_of(cuts, class_.scores), class_.scores.astype(np.float64, copy=False)
            np.minimum.at(low, step, scores)
            np.maximum.at(high, step, scores)
            weighted = scores if class_.weights is None else scores * class_.weights
            sums += np.bincount(step, weighted, len(hits))
        means = (sums / totals).clip(low, high)
        return ReliabilityCurve(low, high, means, hits / totals, totals / sum(totals))

    @cached_property
    def band(self) -> Band:
        """The consistency band: outcomes are drawn as the scores say, and the curve is refitted."""
        if math.isnan(self.brier):
            return Band(*np.empty((3, 0)))
        score, weights, rows = _fine_bins(self.ranking)
        drawn = generator(self._rng).binomial(rows, score, (_BAND_RESAMPLES, len(rows))) / rows
        fits = [isotonic_shares(shares * weights, weights) for shares in drawn]
        tail = (1 - BAND_LEVEL) / 2
        return Band(score, *np.quantile(fits, [tail, 1 - tail], axis=0))

    def frame(self) -> pl.DataFrame:
        return self.curve.frame()

    def plot(self, *, ax: Any = None, lang: str = "en") -> alt.TopLevelMixin:
        """Draw the reliability curve over its consistency band.

        Parameters
        ----------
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
        >>> chart = seuil.evaluate([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]).calibration().plot()
        """
        return present("plot", self, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def main_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARTS + FIGURES}

    def _values(self) -> dict[str, Any]:
        intervals = {name: self.interval(name) for name in FIGURES}
        error = {"expected_calibration_error": self.expected_calibration_error()}
        return super()._values() | error | {"intervals": intervals, "undefined": self.undefined}

    def __repr__(self) -> str:
        return self._describe(self.main_fields(), self.undefined)


def isotonic_at(ranking: Ranking, scores: Array) -> Floats:
    """The isotonic fit at some of the ranking's scores, which need not be probabilities."""
    cuts, hits, totals = _fit(ranking)
    return (hits / totals).take(bin_of(cuts, scores))


def _fit(ranking: Ranking) -> tuple[Array, Floats, Floats]:
    """The scores at which the fit rises, and the positives and the total of each of its steps.

    It can rise only at a positive's score, so the negatives need no order.
    """
    counts = ranking.cumulative_counts()
    hits = np.append([0.0], counts.tp - counts.tp_above)
    totals = hits - np.diff(counts.fp, prepend=counts.negatives, append=0)
    # Nothing may lie below the lowest positive, and a tiny weight may vanish from a long sum.
    filled = np.flatnonzero(totals > 0)
    starts, hits, totals = isotonic(hits[filled], totals[filled])
    return ranking.thresholds[filled[starts[1:]] - 1], hits, totals


def _fine_bins(ranking: Ranking) -> tuple[Floats, Floats, Ints]:
    """The mean score, the weight and the effective rows of bins far narrower than a step."""
    classes = [class_ for class_ in ranking.classes if len(class_)]
    ends = min(c.scores.min() for c in classes), max(c.scores.max() for c in classes)
    # On this scale the variance of a proportion is the same everywhere.
    first, last = (math.asin(math.sqrt(end)) for end in ends)
    angles = np.linspace(first, last, _BAND_BINS + 1)
    cuts = np.unique(np.sin(angles[1:-1]) ** 2)
    sums = np.sum([sums_by_bin(class_, cuts) for class_ in classes], axis=0)
    weights, squared_weights, expected, _ = sums[:, sums[1] > 0]
    rows = np.rint(weights**2 / squared_weights / _design_effect(ranking)).clip(1).astype(np.intp)
    return (expected / weights).clip(0, 1), weights, rows


def _design_effect(ranking: Ranking) -> float:
    """The design effect of the sum of the residuals from the isotonic fit."""
    if not ranking.grouped:
        return 1.0
    trials = Trials.of_classes(ranking)
    scores = np.concatenate([class_.scores for class_ in ranking.classes])
    terms = trials.group_terms(trials.hit - isotonic_at(ranking, scores))
    return float(measured_effect(*terms, (1 - BAND_LEVEL) / 2))
