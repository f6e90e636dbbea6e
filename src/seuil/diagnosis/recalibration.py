"""Regressions of the labels on the scores, and the map from scores to probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from seuil.core.losses import are_probabilities
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Floats, Ints
from seuil.diagnosis.bins import bin_of, sums_by_bin

#: How far from 0 and 1 the scores that equal them are put, as their log-odds are infinite.
_EDGE = 1e-6
#: The map has up to this many knots for each class, at quantiles of a sample of its scores.
_KNOTS, _SAMPLE = 256, 1 << 18
#: The log-likelihood that is subtracted from a step function for its extra parameter.
_STEP_PENALTY = 1.5
#: The isotonic fit's least weight, and the excess deviance at which it gets all the weight.
_LEAST_ISOTONIC, _DEVIANCE_FOR_ALL = 0.02, 20


class Outcomes(NamedTuple):
    """Values of a predictor that all have one outcome, and their weights unless each is 1."""

    positive: bool
    x: Floats
    weights: Floats | None

    def total(self) -> float:
        return len(self.x) if self.weights is None else float(self.weights.sum())


def _odds(scores: Array) -> Floats:
    p = scores.astype(np.float64)
    if len(p) and not (p.min() > 0 and p.max() < 1):
        p[p <= 0], p[p >= 1] = _EDGE, 1 - _EDGE
    p /= 1 - p
    return p


def log_odds(scores: Array) -> Floats:
    """The logit of probabilities, kept finite."""
    logits = np.empty(len(scores))
    thread_map(lambda b: np.log(_odds(scores[b]), out=logits[b]), blocks(len(scores)), len(scores))
    return logits


def intercept_in_the_large(ranking: Ranking) -> float:
    """The shift of the log-odds that makes the expected positives equal the observed ones."""
    from scipy.optimize import brentq

    parts = [
        (_odds(class_.scores[block]), None if class_.weights is None else class_.weights[block])
        for class_ in ranking.classes
        for block in blocks(len(class_))
    ]
    positives, negatives = (class_.total() for class_ in ranking.classes)

    @cache
    def gap(shift: float) -> float:
        """In log-odds, where it is nearly linear."""
        expected = 0.0
        for odds, weights in parts:
            chances = odds + math.exp(-shift)
            np.divide(odds, chances, out=chances)
            expected += float((chances if weights is None else chances * weights).sum())
        share = min(max(expected / (positives + negatives), 1e-300), 1 - 1e-16)
        return float(special.logit(share)) - math.log(positives / negatives)

    low, high = -2.0, 2.0
    while gap(low) > 0 and low > -400:
        low *= 4
    while gap(high) < 0 and high < 400:
        high *= 4
    return float(brentq(gap, low, high, xtol=1e-8)) if gap(low) <= 0 <= gap(high) else math.nan


def isotonic(hits: Floats, totals: Floats) -> tuple[Ints, Floats, Floats]:
    """The first entry, hits and total of each step of the isotonic regression of the shares.

    >>> isotonic(np.array([0.0, 1, 0, 1]), np.ones(4))
    (array([0, 1, 3]), array([0., 1., 1.]), array([1., 2., 1.]))
    """
    from scipy.optimize import isotonic_regression  # which takes 0.2 s to import

    starts = isotonic_regression(hits / totals, weights=totals).blocks[:-1]
    return starts, np.add.reduceat(hits, starts), np.add.reduceat(totals, starts)


def isotonic_shares(hits: Floats, totals: Floats) -> Floats:
    """That regression's value at each entry."""
    starts, pooled_hits, pooled = isotonic(hits, totals)
    return np.repeat(pooled_hits / pooled, np.diff(starts, append=len(hits)))


def likelihood(data: Sequence[Outcomes], a: float, b: float) -> tuple[float, Floats, Floats]:
    """Minus the log-likelihood of `expit(a + b * x)`, with its gradient and its Hessian."""

    def sums(job: tuple[Outcomes, slice]) -> Floats:
        (positive, x, weights), block = job
        x, sign = x[block], -1 if positive else 1
        against = np.minimum(sign * b * x + sign * a, 700)
        odds = np.exp(against, out=against)
        loss, right = np.log1p(odds), 1 / (1 + odds)
        wrong = odds * right
        if weights is not None:
            loss, wrong = loss * weights[block], wrong * weights[block]
        curvature = wrong * right
        moments = [
            wrong.sum(),
            (wrong * x).sum(),
            curvature.sum(),
            (curvature := curvature * x).sum(),
        ]
        signs = np.array([1, sign, sign, 1, 1, 1])
        return np.asarray(signs * [loss.sum(), *moments, (curvature * x).sum()])

    jobs = [(part, block) for part in data for block in blocks(len(part.x), 1 << 14)]
    total = np.sum(thread_map(sums, jobs, sum(len(part.x) for part in data)), axis=0)
    return float(total[0]), total[1:3], total[[[3, 4], [4, 5]]]


def residual_moments(part: Outcomes, squared_weights: Floats | None, a: float, b: float) -> Floats:
    """Sums over the rows of `[[1, x], [x, x**2]]`, times each of four terms.

    They are the variance that `expit(a + b * x)` gives a row and its squared residual, first
    weighted and then weighted by the squared weights.
    """

    def sums(block: slice) -> Floats:
        x, sign = part.x[block], -1 if part.positive else 1
        odds = np.exp(np.minimum(sign * b * x + sign * a, 700))
        right = 1 / (1 + odds)
        wrong = odds * right
        terms = [wrong * right, wrong * wrong]
        if part.weights is not None and squared_weights is not None:
            terms = [term * w[block] for w in (part.weights, squared_weights) for term in terms]
        return np.array([[t.sum(), (tx := t * x).sum(), (tx * x).sum()] for t in terms])

    total = np.sum(thread_map(sums, blocks(len(part.x), 1 << 14), len(part.x)), axis=0)
    return np.resize(total, (4, 3))[:, [[0, 1], [1, 2]]]


def logistic(data: Sequence[Outcomes], start: Floats | list[float]) -> Floats:
    """The intercept and slope of greatest likelihood."""
    from scipy.optimize import minimize

    scale = min(part.total() for part in data)

    @lru_cache(1)
    def at(a: float, b: float) -> list[Any]:
        return [term / scale for term in likelihood(data, a, b)]

    found = minimize(
        lambda theta: at(*theta)[:2],
        start,
        jac=True,
        hess=lambda theta: at(*theta)[2],
        method="trust-exact",
        options={"gtol": 1e-7, "initial_trust_radius": 4},
    )
    return np.array(found.x, dtype=np.float64)


@dataclass(frozen=True)
class Binned:
    """Narrow bins of scores: each one's mean, and its positives and total in effective rows."""

    scores: Floats
    hits: Floats
    totals: Floats
    probabilities: bool

    @classmethod
    def of(cls, ranking: Ranking) -> Binned:
        marks = []
        for class_ in ranking.classes:
            if len(class_):
                marks.append(_quantiles(class_))
        cuts = np.unique(np.concatenate(marks))
        cuts = cuts[np.isfinite(cuts)] if np.isfinite(cuts).any() else np.zeros(1)
        with np.errstate(all="ignore"):
            positives, negatives = (sums_by_bin(class_, cuts) for class_ in ranking.classes)
            totals, squared_weights, sums, _ = positives + negatives
            # Infinite scores stand at the nearest cut.
            means = np.where(np.isfinite(sums), sums / totals, np.append(cuts[0], cuts))
        filled = totals > 0
        scores, index = np.unique(means[filled], return_inverse=True)
        unit = squared_weights.sum() / totals.sum()
        hits, totals = (np.bincount(index, each[filled]) / unit for each in (positives[0], totals))
        return cls(scores, hits, totals, are_probabilities(ranking))

    def platt(self, x: Floats) -> tuple[Floats, Floats]:
        """The intercept and slope of Platt's (1999) sigmoid in `x`, and its value in each bin."""
        misses = self.totals - self.hits
        positives, negatives = self.hits.sum(), misses.sum()
        targets = self.hits * (positives + 1) / (positives + 2) + misses / (negatives + 2)
        size = np.abs(x).max() or 1.0
        centre = np.average(x / size, weights=self.totals)
        spread = math.sqrt(np.average((x / size - centre) ** 2, weights=self.totals)) or 1.0
        z = (x / size - centre) / spread
        data = Outcomes(True, z, targets), Outcomes(False, z, self.totals - targets)
        flat = math.log(data[0].total() / data[1].total())
        a, b = logistic(data, [flat, 0])
        fitted = special.expit(a + b * z if b > 0 else np.full(len(z), flat))
        return np.array([a - b * centre / spread, float(b) / spread / float(size)]), fitted

    def log_likelihood(self, fitted: Floats) -> float:
        return float(_log_likelihood(self.hits, self.totals, fitted).sum())

    def step(self) -> tuple[float, Floats]:
        """One upward step, averaged over where it may stand; with its log-likelihood."""
        below = self.hits.cumsum()[:-1], self.totals.cumsum()[:-1]
        above = self.hits[::-1].cumsum()[-2::-1], self.totals[::-1].cumsum()[-2::-1]
        low, high = ((hits + 0.5) / (totals + 1) for hits, totals in (below, above))
        fits = _log_likelihood(*below, low) + _log_likelihood(*above, high)
        fits[high <= low] = -np.inf
        if not np.isfinite(fits).any():
            return -math.inf, np.zeros(len(self.scores))
        weights = special.softmax(fits)
        rises = np.append([0], (weights * (high - low)).cumsum())
        return float(special.logsumexp(fits, b=1 / len(fits))), (weights * low).sum() + rises


def _quantiles(class_: ClassScores) -> Floats:
    """Evenly spaced order statistics, the same for counted rows as for repeated ones."""
    step = 1 + len(class_) // _SAMPLE
    scores, rows = class_.scores[::step].astype(np.float64), class_.measure("rows")
    total = len(scores) if rows is None else int(rows[::step].sum())
    ranks = np.append(np.arange(0, total, 1 + total // _KNOTS), total - 1)
    if rows is None:
        return np.sort(scores).take(ranks)
    order = scores.argsort()
    return scores.take(order[rows[::step][order].cumsum().searchsorted(ranks, "right")])


def _log_likelihood(hits: Floats, totals: Floats, p: Floats) -> Floats:
    p = p.clip(1e-15, 1 - 1e-15)
    return np.asarray(hits * np.log(p) + (totals - hits) * np.log1p(-p))


@dataclass(frozen=True)
class CalibrationMap:
    """An increasing function from scores to probabilities, linear between its knots."""

    knots: Floats
    probabilities: Floats

    @classmethod
    def of(cls, bins: Binned) -> CalibrationMap:
        """seuil's own blend: simple shapes, and the isotonic fit as far as it beats them.

        The shapes are sigmoids of the score and of its log-odds, and one step. Each is weighted
        by its likelihood.
        """
        predictors = [bins.scores, *[log_odds(bins.scores)] * bins.probabilities]
        sigmoids = [bins.platt(x)[1] for x in predictors]
        step_fit, step = bins.step()
        fits = [*map(bins.log_likelihood, sigmoids), step_fit - _STEP_PENALTY]
        simple = np.average([*sigmoids, step], axis=0, weights=special.softmax(fits))
        free = isotonic_shares(bins.hits, bins.totals)
        deviance = 2 * (bins.log_likelihood(free) - bins.log_likelihood(simple))
        earned = max(deviance - 2 * len(np.unique(free)), 0) / _DEVIANCE_FOR_ALL
        weight = min(_LEAST_ISOTONIC + earned, 0.99)
        blend = np.maximum.accumulate(weight * free + (1 - weight) * simple)
        # A slight tilt keeps flat stretches in order, and every value inside (0, 1).
        tilt = 1e-4 * max(min(blend[-1], 1 - blend[0]), 1e-4)
        line = np.linspace(0, 1, len(blend) + 2)[1:-1]
        return cls(bins.scores, (1 - tilt) * blend + tilt * line)

    def __call__(self, scores: Floats) -> Floats:
        x, y = self.knots, self.probabilities
        inside = scores.clip(x[0], x[-1])
        below = bin_of(x[1:], inside) if len(x) > 1 else np.zeros(len(scores), dtype=np.intp)
        with np.errstate(over="ignore"):
            slopes = np.nan_to_num(np.append(np.diff(y) / np.diff(x), [0]))
            mapped = y.take(below) + slopes.take(below) * (inside - x.take(below))
            np.minimum(mapped, np.append(y[1:], y[-1]).take(below), out=mapped)
            # Beyond the knots it nears 0 and 1 slowly, so that far scores stay apart.
            far = np.flatnonzero(inside != scores)
            decay = 1 / (1 + np.abs(scores[far] - inside[far]) / (x[-1] / 2 - x[0] / 2 or 1))
        mapped[far] = np.where(scores[far] < x[0], y[0] * decay, y[-1] + (1 - y[-1]) * (1 - decay))
        return np.asarray(mapped)
