"""Confidence intervals for the areas, the Brier score and the metrics at a threshold."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from scipy import special

from seuil.core import areas, losses
from seuil.core.areas import AREAS, Area, measure_area
from seuil.core.confusion import (
    LIKELIHOOD_RATIOS,
    METRICS,
    OperatingPoint,
    check_metric,
    ratio,
)
from seuil.core.errors import InputError, check_confidence, check_name
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.thresholds import cast_thresholds, check_thresholds
from seuil.core.types import Array, Floats, Seed, V, Values
from seuil.inference import influence, resampling
from seuil.inference.design_effect import design_effect
from seuil.inference.interval import Interval as Interval
from seuil.inference.proportions import (
    PROPORTIONS,
    Cells,
    WeightedCount,
    count_interval,
    lower_bound,
    proportion_interval,
)
from seuil.inference.variance import Variance, beta_bounds, variance_of_cells, variance_of_entries

Metric = Callable[[OperatingPoint[Any]], Values]
#: The lower and upper bounds, and the name of their method.
Bounds = tuple[float, float, str]

_WITHOUT_THRESHOLD = (*AREAS, "partial_auc", "gini", "ks", "brier", "prevalence")
_COUNTS = ("tp", "fp", "fn")
_AT_A_THRESHOLD = (*METRICS, *LIKELIHOOD_RATIOS, "fbeta", *_COUNTS)
#: The parts of an unseen row that bounds allow for, as set by simulation (docs/methods.md).
_UNSEEN_RANK, _UNSEEN_LOSS = 0.35, 0.75
_DRAWS = 8000
_LOSS_BINS = 1024
_KS_PROBES = 32


def check_method(method: str, metric: str) -> None:
    """Refuse a method that does not exist, or not for this metric."""
    check_name(method, ("auto", "delong", "bootstrap"), "method")
    if method == "delong" and metric not in ("roc_auc", "gini"):
        raise InputError(f'DeLong\'s method is for "roc_auc" alone. For {metric}, leave it out.')


def interval(
    ranking: Ranking,
    metric: str,
    *,
    threshold: float | None = None,
    beta: float | None = None,
    max_fpr: float | None = None,
    confidence_level: float = 0.95,
    method: str = "auto",
    n_resamples: int = 1000,
    rng: Seed = None,
) -> Interval:
    """The interval of any metric; see `Evaluation.interval`."""
    name = check_metric(metric, _WITHOUT_THRESHOLD + _AT_A_THRESHOLD)
    check_method(method, name)
    check_confidence(confidence_level)
    if (threshold is None) == (name in _AT_A_THRESHOLD) or np.ndim(threshold):  # type: ignore[arg-type]
        need = "takes no threshold" if name in _WITHOUT_THRESHOLD else "needs one threshold"
        raise InputError(f"The interval of {metric} {need}; threshold={threshold!r} was given.")
    if (beta is None) == (name == "fbeta"):
        raise InputError('Pass beta with the metric "fbeta", and with no other.')
    if max_fpr is not None and name != "partial_auc":
        raise InputError('Pass max_fpr with the metric "partial_auc", and with no other.')

    figure: _Area | _Brier | _KolmogorovSmirnov | _AtThreshold
    scale: Callable[[float], float] = (lambda auc: 2 * auc - 1) if name == "gini" else float
    if name in AREAS or name == "gini":
        area = name if name in AREAS else "roc_auc"
        figure = _Area(ranking, AREAS[area], influence.INFLUENCES[area])
    elif name == "partial_auc":
        max_fpr = 0.1 if max_fpr is None else max_fpr
        slopes = partial(influence.partial_roc_auc, max_fpr=max_fpr)
        figure = _Area(ranking, areas.partial_roc_auc(max_fpr), slopes, truncated=True)
        scale = partial(areas.mcclish, max_fpr=max_fpr)
    elif name in ("brier", "ks"):
        figure = _Brier(ranking) if name == "brier" else _KolmogorovSmirnov(ranking)
    else:
        figure = _AtThreshold(ranking, name, -math.inf if threshold is None else threshold, beta)

    alpha = (1 - confidence_level) / 2
    if math.isnan(figure.estimate):
        low, high, method = math.nan, math.nan, "undefined"
    elif method == "bootstrap":
        values = figure.resample(n_resamples, rng)
        # A resample with no row of a class says nothing about the figure.
        defined = np.append(values[~np.isnan(values)], [figure.estimate])
        low, high = _quantiles(defined, [alpha, 1 - alpha])
    elif method == "delong":
        assert isinstance(figure, _Area)
        low, high = figure.delong(alpha)
    else:
        low, high, method = figure.bounds(alpha, rng)
    method = f"cluster {method}" if ranking.grouped and method != "undefined" else method
    estimate, low, high = (float(scale(value)) for value in (figure.estimate, low, high))
    return Interval(metric, estimate, low, high, confidence_level, method)


def cells_at(ranking: Ranking, threshold: V) -> Cells:
    """The confusion matrix with what its variance needs, were the rows independent."""
    point = ranking.at(threshold)
    squared = ranking.at(threshold, "squared_weights") if ranking.weighted else point
    return Cells.of(point, squared, ranking.weighting.unseen(threshold))


def proportion_counts(
    ranking: Ranking, metrics: Iterable[str], threshold: float, alpha: float
) -> dict[str, tuple[WeightedCount, WeightedCount]]:
    """Each proportion's successes and failures at a threshold, with groups allowed for."""
    cells = cells_at(ranking, threshold)
    return {
        name: _clustered(cells, ranking, threshold, attrgetter(name), alpha).proportion(name)
        for name in metrics
    }


def resample_counts(
    ranking: Ranking,
    thresholds: Array,
    statistic: Callable[[CumulativeCounts], Array],
    n_resamples: int,
    rng: Seed,
    width: int = 0,
) -> Array:
    """A statistic of each resample's counts. The same groups, seed and width draw the same ones."""
    sums = ranking.cumulative_counts("weights", thresholds)
    squared = ranking.cumulative_counts("squared_weights", thresholds)
    units = resampling.Units(ranking, thresholds, sums, squared)
    add_up = units.adder(ranking, "weights", sums)
    return resampling.bootstrap(
        units.sizes, lambda f: statistic(add_up(f)), n_resamples, rng, width
    )


def resample_area(ranking: Ranking, area: Area, n_resamples: int, rng: Seed, width: int) -> Array:
    """An area on each resample."""
    thresholds = ranking.thresholds

    def statistic(counts: CumulativeCounts) -> Array:
        part, whole = area(counts)
        return np.asarray(ratio(part, whole))

    return resample_counts(ranking, thresholds, statistic, n_resamples, rng, width)


def _cast(ranking: Ranking, threshold: float) -> Array:
    return cast_thresholds(check_thresholds(threshold).ravel(), ranking.positives.scores.dtype)[0]


def _clustered(
    cells: Cells, ranking: Ranking, threshold: float, metric: Metric, alpha: float
) -> Cells:
    if not ranking.has_design_effect:
        return cells
    effect = design_effect(ranking, _cast(ranking, threshold), metric, alpha)[0]
    return Cells(*(count.clustered(effect) for count in cells))


def _quantiles(values: Array, levels: list[float]) -> Floats:
    """Interpolated, unless a ratio's draws hold infinities."""
    return np.quantile(values, levels, method="linear" if np.isfinite(values).all() else "nearest")


class _Area:
    def __init__(
        self,
        ranking: Ranking,
        area: Area,
        slopes: Callable[..., influence.Influence],
        truncated: bool = False,
    ) -> None:
        self._truncated = truncated
        self._ranking, self._area, self._slopes = ranking, area, slopes
        self._counts = ranking.cumulative_counts()
        self.estimate = measure_area(area, ranking)

    def _variance(self) -> Variance:
        return variance_of_cells(self._ranking, self._slopes(self._counts, self.estimate))

    def delong(self, alpha: float) -> tuple[float, float]:
        margin = -special.ndtri(alpha) * math.sqrt(self._variance().value)
        return max(self.estimate - margin, 0), min(self.estimate + margin, 1)

    def bounds(self, alpha: float, rng: Seed) -> Bounds:
        worst, best = self._effect_of_one_row()
        return *beta_bounds(
            self.estimate, self._variance(), worst, best, _UNSEEN_RANK, alpha
        ), "beta"

    def _effect_of_one_row(self) -> tuple[float, float]:
        """How far the area moves, down and up, with one more row at either end of the ranking."""
        tp_above, tp, fp_above, fp, positives, negatives = self._counts
        positive, negative, missed, _ = self._ranking.weighting.extremes
        if self._ranking.weighting.stratified:
            # A missed positive is a random row of its stratum. It lowers a ROC area less than the
            # very last row would, and a precision area in full. The factors were set by simulation.
            missed *= 0.7 if self._area is areas.roc_auc else 1.3
        grown = positives + positive

        def moved(*counts: Values, added: Values = 0) -> float:
            part, whole = self._area(CumulativeCounts._make(counts))
            return float(ratio(part + added * whole, whole)) - self.estimate

        raised = tp_above + positive, tp + positive, fp_above, fp, grown, negatives
        lowered = tp_above, tp, fp_above + negative, fp + negative, positives, negatives + negative
        at_bottom = -self.estimate * missed / (positives + missed)
        best = moved(*raised, added=positive / grown)
        if self._truncated and negatives > negative:
            # One negative at the top can fill the range, and then no slope shows its effect.
            fewer = (np.maximum(cell - negative, 0) for cell in (fp_above, fp))
            best = max(best, moved(tp_above, tp, *fewer, positives, negatives - negative))
        return min(float(at_bottom), moved(*lowered)), best

    def resample(self, count: int, rng: Seed) -> Array:
        return resample_area(self._ranking, self._area, count, rng, len(self._counts.tp))


class _KolmogorovSmirnov:
    """seuil's own bounds: those of the gaps, the lower one at a level set for their search."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self.estimate = areas.kolmogorov_smirnov(ranking)

    def bounds(self, alpha: float, rng: Seed) -> Bounds:
        ranking = self._ranking
        ahead, behind = areas.distribution_gaps(ranking.cumulative_counts())
        inverted = behind.max() > ahead.max()
        gaps = behind if inverted else ahead
        # The population's widest gap may be at another threshold, where the bounds are wider.
        spaced = np.linspace(0, len(gaps) - 1, _KS_PROBES).astype(np.intp)
        index = np.append(gaps.argmax(), spaced)

        def points(what: Measure) -> OperatingPoint[Array]:
            counts = ranking.cumulative_counts(what).only(index)
            above = counts._replace(tp=counts.tp_above, fp=counts.fp_above)
            return (above if inverted else counts).points()

        unseen = ranking.weighting.unseen(ranking.thresholds[index])
        cells = Cells.of(points("weights"), points("squared_weights"), unseen)
        widest, rates = ranking.thresholds[index[0]].item(), []
        for name in ("recall", "specificity"):
            rate = _clustered(cells, ranking, widest, attrgetter(name), alpha).proportion(name)
            rates.append(rate[::-1] if inverted else rate)

        def margins(level: float, sign: int) -> Array:
            pairs = (rate[::sign] for rate in rates)
            ends = (
                a.weights / (a.weights + b.weights) - lower_bound(a, b, level) for a, b in pairs
            )
            return np.asarray(np.hypot(*ends))

        # The tail of the widest gap of a Brownian bridge, in standard errors at its middle.
        searched = special.ndtr(-math.sqrt(2 * math.log(2 / alpha)))
        low, high = (
            self.estimate - margins(searched, 1)[0],
            (gaps[index] + margins(alpha, -1)).max(),
        )
        return max(low, 0), min(max(high, self.estimate), 1), "mover"

    def resample(self, count: int, rng: Seed) -> Array:
        def widest(counts: CumulativeCounts) -> Array:
            return np.asarray(np.maximum(*areas.distribution_gaps(counts)).max(axis=-1))

        return resample_counts(self._ranking, self._ranking.thresholds, widest, count, rng)


class _Brier:
    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self.estimate = losses.mean_loss(losses.brier, ranking)

    def _losses(self) -> list[Array]:
        positives, negatives = self._ranking.classes
        return [losses.brier(positives.scores, True), losses.brier(negatives.scores, False)]

    def bounds(self, alpha: float, rng: Seed) -> Bounds:
        total = sum(class_.total() for class_ in self._ranking.classes)

        def influence(positive: bool, scores: Array) -> Array:
            return np.asarray((losses.brier(scores, positive) - self.estimate) / total)

        variance = variance_of_entries(self._ranking, influence)
        weight = max(map(float, self._ranking.weighting.extremes))
        step = weight / (total + weight)
        down, up = -self.estimate * step, (1 - self.estimate) * step
        return *beta_bounds(self.estimate, variance, down, up, _UNSEEN_LOSS, alpha), "beta"

    def resample(self, count: int, rng: Seed) -> Array:
        """Rows of nearly equal loss are drawn together."""
        size = resampling.MAX_UNITS
        sums = np.zeros((3, size))
        for class_, loss in zip(self._ranking.classes, self._losses(), strict=True):
            bins = (np.sqrt(loss) * _LOSS_BINS).astype(np.intp)
            units = bins if class_.groups is None else class_.groups.astype(np.intp) % size
            weighted = loss if class_.weights is None else loss * class_.weights
            terms = class_.weights, class_.measure("squared_weights"), weighted
            sums += [np.bincount(units, term, size) for term in terms]
        weights, squared, lost = sums[:, sums[0] > 0]
        sizes = resampling.effective_rows(weights, weights**2 if self._ranking.grouped else squared)
        return resampling.bootstrap(sizes, lambda f: ratio(f @ lost, f @ weights), count, rng)


class _AtThreshold:
    def __init__(self, ranking: Ranking, name: str, threshold: float, beta: float | None) -> None:
        self._ranking, self._name, self._beta = ranking, name, beta or 1
        self._metric: Metric = attrgetter(name) if beta is None else methodcaller("fbeta", beta)
        self._threshold = threshold
        self._cells = cells_at(ranking, threshold)
        self.estimate = float(self._metric(self._cells.point(threshold)))

    def bounds(self, alpha: float, rng: Seed) -> Bounds:
        ranking = self._ranking
        cells = _clustered(self._cells, ranking, self._threshold, self._metric, alpha)
        if self._name in _COUNTS:
            return *count_interval(getattr(cells, self._name), 1 - 2 * alpha), "gamma"
        if self._name in PROPORTIONS:
            hits, misses = cells.proportion(self._name, self._beta)
            low, high = map(float, proportion_interval(hits, misses, 1 - 2 * alpha))
            exact = not (ranking.weighted or ranking.grouped or self._name in ("f1", "fbeta"))
            return low, high, "clopper-pearson" if exact else "beta"
        # The same bounds, by simulation: one more error of each kind, then one more success.
        draws = resampling.generator(rng)

        def bound(extra: tuple[int, ...], level: float) -> float:
            gammas = (cell.gamma(rows) for cell, rows in zip(cells, extra, strict=True))
            # Rounded, so that scaling every weight draws the same values.
            drawn = (draws.gamma(np.round(shape, 6), scale, _DRAWS) for shape, scale in gammas)
            values = np.asarray(self._metric(OperatingPoint.of_cells(*drawn)))
            defined = np.append(values[~np.isnan(values)], [self.estimate])
            return float(_quantiles(defined, [level])[0])

        worse, better = (0, 1, 1, 0), (1, 0, 0, 1)
        lower, upper = (better, worse) if self._name == "lr_negative" else (worse, better)
        low, high = bound(lower, alpha), bound(upper, 1 - alpha)
        return min(low, self.estimate), max(high, self.estimate), "gamma"

    def resample(self, count: int, rng: Seed) -> Array:
        at = _cast(self._ranking, self._threshold)
        return resample_counts(
            self._ranking, at, lambda c: np.asarray(self._metric(c.points()))[:, 0], count, rng
        )
