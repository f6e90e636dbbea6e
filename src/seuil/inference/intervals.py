"""Confidence intervals for the areas, the Brier score and the metrics at a threshold."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter, methodcaller

import numpy as np
from scipy import special

from seuil.core import losses
from seuil.core.areas import AREAS, measure_area
from seuil.core.confusion import METRICS, OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.options import check_confidence, check_name
from seuil.core.ranking import Ranking, Steps
from seuil.core.result import Result
from seuil.core.thresholds import as_levels, check_thresholds
from seuil.core.types import Array, Seed, Values
from seuil.inference import resampling
from seuil.inference.clusters import design_effect
from seuil.inference.influence import INFLUENCES
from seuil.inference.shares import SHARES, Cells, share_interval
from seuil.inference.spread import (
    beta_bounds,
    spread_of_cells,
    spread_of_entries,
    typical_weights,
)

Metric = Callable[[OperatingPoint], Values]

_WITHOUT_THRESHOLD = (*AREAS, "brier", "prevalence")
_AT_A_THRESHOLD = (*METRICS, "fbeta")
#: The parts of an unseen row that bounds allow for, as set by simulation (docs/methods.md).
_UNSEEN_RANK, _UNSEEN_LOSS = 0.35, 0.75
_DRAWS = 8000
_LOSS_BINS = 1024


@dataclass(frozen=True, repr=False)
class Interval(Result):
    """An estimate, and bounds that hold the population's value at the confidence level."""

    metric: str
    estimate: float
    low: float
    high: float
    confidence_level: float
    method: str


def check_method(method: str, metric: str) -> None:
    """Refuse a method that does not exist, or not for this metric."""
    check_name(method, ("auto", "delong", "bootstrap"), "method")
    if method == "delong" and metric != "roc_auc":
        raise InputError(f'DeLong\'s method is for "roc_auc" alone. For {metric}, leave it out.')


def interval(
    ranking: Ranking,
    metric: str,
    *,
    threshold: float | None = None,
    beta: float | None = None,
    confidence_level: float = 0.95,
    method: str = "auto",
    n_resamples: int = 1000,
    rng: Seed = None,
) -> Interval:
    """The interval of any metric; see `Evaluation.interval`."""
    check_name(metric, _WITHOUT_THRESHOLD + _AT_A_THRESHOLD, "metric")
    check_method(method, metric)
    check_confidence(confidence_level)
    if (threshold is None) == (metric in _AT_A_THRESHOLD) or np.ndim(threshold):  # type: ignore[arg-type]
        need = "takes no threshold" if metric in _WITHOUT_THRESHOLD else "needs one threshold"
        raise InputError(f"The interval of {metric} {need}; threshold={threshold!r} was given.")
    if (beta is None) == (metric == "fbeta"):
        raise InputError('Pass beta with the metric "fbeta", and with no other.')

    figure: _Area | _Brier | _AtThreshold
    if metric in AREAS:
        figure = _Area(ranking, metric)
    elif metric == "brier":
        figure = _Brier(ranking)
    else:
        figure = _AtThreshold(ranking, metric, -math.inf if threshold is None else threshold, beta)

    if math.isnan(figure.estimate):
        low, high, method = math.nan, math.nan, "undefined"
    elif method == "bootstrap":
        values = figure.resample(n_resamples, rng)
        risk = (1 - confidence_level) / 2
        # A resample with no row of a class says nothing about the figure.
        defined = np.append(values[~np.isnan(values)], figure.estimate)
        low, high = np.quantile(defined, [risk, 1 - risk])
    elif method == "delong":
        assert isinstance(figure, _Area)
        low, high = figure.delong(confidence_level)
    else:
        low, high, method = figure.bounds(confidence_level, rng)
    method = f"cluster {method}" if ranking.grouped and method != "undefined" else method
    return Interval(metric, figure.estimate, float(low), float(high), confidence_level, method)


class _Area:
    def __init__(self, ranking: Ranking, name: str) -> None:
        self._ranking, self._name = ranking, name
        self._steps = ranking.steps()
        self.estimate = measure_area(AREAS[name], ranking)

    def delong(self, confidence_level: float) -> tuple[float, float]:
        influence = INFLUENCES[self._name](self._steps, self.estimate)
        error = math.sqrt(spread_of_cells(self._ranking, influence).variance)
        margin = special.ndtri((1 + confidence_level) / 2) * error
        return max(self.estimate - margin, 0), min(self.estimate + margin, 1)

    def bounds(self, confidence_level: float, rng: Seed) -> tuple[float, float, str]:
        influence = INFLUENCES[self._name](self._steps, self.estimate)
        spread = spread_of_cells(self._ranking, influence)
        worst, best = self._reach_of_one_row()
        return *beta_bounds(
            self.estimate, spread, worst, best, _UNSEEN_RANK, confidence_level
        ), "beta"

    def _reach_of_one_row(self) -> tuple[float, float]:
        """How far the area moves, down and up, with one more row at either end of the ranking."""
        tp_above, tp, fp_above, fp, positives, negatives = self._steps
        positive, negative = typical_weights(self._ranking)
        negative = negative if negatives else positive
        area, grown = AREAS[self._name], positives + positive

        def measured(steps: Steps, added: float = 0) -> float:
            part, whole = area(steps)
            return float(ratio(part + added * whole, whole)) - self.estimate

        on_top = Steps(tp_above + positive, tp + positive, fp_above, fp, grown, negatives)
        pushed_down = Steps(
            tp_above, tp, fp_above + negative, fp + negative, positives, negatives + negative
        )
        at_bottom = -self.estimate * positive / grown
        return min(at_bottom, measured(pushed_down)), measured(on_top, positive / grown)

    def resample(self, count: int, rng: Seed) -> Array:
        return resample_area(self._ranking, self._name, count, rng, len(self._steps.tp))


def resample_area(ranking: Ranking, name: str, count: int, rng: Seed, width: int) -> Array:
    """An area on each of `count` resamples. The same groups, seed and width draw the same ones."""
    steps, area = ranking.steps(), AREAS[name]
    units = resampling.Units(ranking, ranking.levels, steps, ranking.steps("squares"))
    add_up = units.adder(ranking, "mass", steps)
    return resampling.bootstrap(units.sizes, lambda f: ratio(*area(add_up(f))), count, rng, width)


class _Brier:
    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self.estimate = losses.mean_loss(losses.brier, ranking)

    def _losses(self) -> list[Array]:
        return [
            losses.brier(side.scores, side is self._ranking.positives)
            for side in self._ranking.sides
        ]

    def bounds(self, confidence_level: float, rng: Seed) -> tuple[float, float, str]:
        total = sum(side.total() for side in self._ranking.sides)
        influences = [(loss - self.estimate) / total for loss in self._losses()]
        spread = spread_of_entries(self._ranking, influences)
        weight = np.nanmax(typical_weights(self._ranking))
        step = weight / (total + weight)
        down, up = -self.estimate * step, (1 - self.estimate) * step
        return *beta_bounds(self.estimate, spread, down, up, _UNSEEN_LOSS, confidence_level), "beta"

    def resample(self, count: int, rng: Seed) -> Array:
        """Rows of nearly equal loss are drawn together."""
        size = resampling.MAX_UNITS
        mass, squares, lost = np.zeros((3, size))
        for side, loss in zip(self._ranking.sides, self._losses(), strict=True):
            bins = (np.sqrt(loss) * _LOSS_BINS).astype(np.intp)
            units = bins if side.groups is None else side.groups.astype(np.intp) % size
            mass += np.bincount(units, side.mass, size)
            squares += np.bincount(units, side.measure("squares"), size)
            lost += np.bincount(units, loss if side.mass is None else loss * side.mass, size)
        mass, squares, lost = (column[mass > 0] for column in (mass, squares, lost))
        sizes = resampling.effective_rows(mass, mass**2 if self._ranking.grouped else squares)
        return resampling.bootstrap(sizes, lambda f: ratio(f @ lost, f @ mass), count, rng)


class _AtThreshold:
    def __init__(self, ranking: Ranking, name: str, threshold: float, beta: float | None) -> None:
        self._ranking, self._name, self._beta = ranking, name, beta or 1
        self._metric: Metric = attrgetter(name) if beta is None else methodcaller("fbeta", beta)
        self._point = ranking.at(threshold)
        self._threshold = threshold
        self.estimate = float(self._metric(self._point))

    @property
    def _levels(self) -> Array:
        wanted = check_thresholds(self._threshold).ravel()
        return as_levels(wanted, self._ranking.positives.scores.dtype)[0]

    def bounds(self, confidence_level: float, rng: Seed) -> tuple[float, float, str]:
        ranking, risk = self._ranking, (1 - confidence_level) / 2
        squares = ranking.at(self._threshold, "squares") if ranking.weighted else self._point
        cells = Cells.of(self._point, squares)
        if ranking.grouped:
            effect = design_effect(ranking, self._levels, self._metric, risk)[0]
            cells = Cells(*(count.clustered(effect) for count in cells))
        if self._name in SHARES:
            low, high = share_interval(*cells.share(self._name, self._beta), confidence_level)
            exact = not (ranking.weighted or ranking.grouped or self._name in ("f1", "fbeta"))
            return low, high, "clopper-pearson" if exact else "beta"
        # The same bounds, by simulation: one more error of each kind, then one more success.
        draws = resampling.generator(rng)

        def bound(extra: tuple[int, ...], level: float) -> float:
            laws = (cell.gamma(rows) for cell, rows in zip(cells, extra, strict=True))
            # Rounded, so that scaling every weight draws the same values.
            drawn = (draws.gamma(np.round(shape, 6), scale, _DRAWS) for shape, scale in laws)
            return float(np.nanquantile(self._metric(OperatingPoint(None, *drawn)), level))

        low, high = bound((0, 1, 1, 0), risk), bound((1, 0, 0, 1), 1 - risk)
        return min(low, self.estimate), max(high, self.estimate), "gamma"

    def resample(self, count: int, rng: Seed) -> Array:
        ranking, levels = self._ranking, self._levels
        steps = ranking.steps("mass", levels)
        units = resampling.Units(ranking, levels, steps, ranking.steps("squares", levels))
        add_up = units.adder(ranking, "mass", steps)
        return resampling.bootstrap(
            units.sizes, lambda factors: self._metric(add_up(factors).points())[:, 0], count, rng
        )
