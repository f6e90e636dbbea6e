"""The CORP reliability curve and Brier decomposition (Dimitriadis, Gneiting and Jordan, 2021)."""

from __future__ import annotations

import math
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from seuil.core import losses
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.ranking.lookup import Lookup, locate
from seuil.core.result import Described, Result, record
from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Floats, Ints, Seed
from seuil.diagnosis.isotonic import fit_each, pool

if TYPE_CHECKING:
    import polars as pl

BAND_LEVEL = 0.9
_BAND_BINS, _BAND_RESAMPLES = 400, 200


@record
class Curve(Result):
    """The steps of the isotonic fit, lowest scores first."""

    #: The lowest, highest and mean score of each step.
    low: Floats
    high: Floats
    score: Floats
    #: The share of its rows that are positive: what those scores should have said.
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
    """`brier = miscalibration - discrimination + uncertainty`. All are NaN outside [0, 1]."""

    _topic = "findings"
    brier: float
    #: What recalibrating the scores would take off the Brier score.
    miscalibration: float
    #: What the recalibrated scores gain over always answering with the prevalence.
    discrimination: float
    #: The Brier score of always answering with the prevalence.
    uncertainty: float
    _ranking: Ranking = field(repr=False)
    _rng: Seed = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking, rng: Seed = None) -> Calibration:
        """The decomposition for a ranking."""
        brier = losses.mean_loss(losses.brier, ranking)
        if math.isnan(brier):
            return cls(brier, brier, brier, brier, ranking, rng)
        _, hits, totals = _fit(ranking)
        prevalence = float(hits.sum() / totals.sum())
        uncertainty = prevalence * (1 - prevalence)
        best = float((hits * (1 - hits / totals)).sum() / totals.sum())
        parts = max(brier - best, 0.0), max(uncertainty - best, 0.0)
        return cls(brier, *parts, uncertainty, ranking, rng)

    @property
    def undefined(self) -> dict[str, str]:
        """For each figure that is NaN, the code of the reason."""
        return dict.fromkeys(self._fields(), "not-probabilities") if math.isnan(self.brier) else {}

    @cached_property
    def curve(self) -> Curve:
        """The reliability curve; empty when the scores are not probabilities."""
        if self.undefined:
            return Curve(*np.empty((5, 0)))
        cuts, hits, totals = _fit(self._ranking)
        low, high, sums = np.ones(len(hits)), np.zeros(len(hits)), np.zeros(len(hits))
        for side in self._ranking.classes:
            step, scores = bin_of(cuts, side.scores), side.scores.astype(np.float64, copy=False)
            np.minimum.at(low, step, scores)
            np.maximum.at(high, step, scores)
            sums += np.bincount(
                step, scores if side.weights is None else scores * side.weights, len(hits)
            )
        return Curve(
            low, high, (sums / totals).clip(low, high), hits / totals, totals / sum(totals)
        )

    @cached_property
    def band(self) -> Band:
        """The consistency band: outcomes are drawn as the scores say, and the curve fitted anew."""
        if self.undefined:
            return Band(*np.empty((3, 0)))
        from seuil.inference.resampling import generator

        score, weights, rows = _fine_bins(self._ranking)
        drawn = generator(self._rng).binomial(rows, score, (_BAND_RESAMPLES, len(rows))) / rows
        tail = (1 - BAND_LEVEL) / 2
        # Lifted sums lose the digits of a bin that weighs next to nothing.
        fits = fit_each(drawn, np.maximum(weights / weights.max(), 1e-9))
        return Band(score, *np.quantile(fits, [tail, 1 - tail], axis=0))

    def frame(self) -> pl.DataFrame:
        """A row for each step of the curve."""
        return self.curve.frame()

    def __repr__(self) -> str:
        return self._describe(self._fields(), self.undefined)


def bin_of(cuts: Array, values: Array) -> Ints:
    """How many of the ascending, distinct `cuts` each value reaches."""
    cells = locate(cuts, values)
    cells += 1
    cells >>= 1
    return cells


def recalibrated(ranking: Ranking, scores: Array) -> Floats:
    """The isotonic fit at some of the ranking's scores, which need not be probabilities."""
    cuts, hits, totals = _fit(ranking)
    return (hits / totals).take(bin_of(cuts, scores))


def sums_by_bin(side: ClassScores, cuts: Floats) -> Floats:
    """Between `cuts`: the weight, the squared weight, the weighted scores, and the rows."""
    lookup, squared_weights, rows = (
        Lookup(cuts, len(side)),
        side.measure("squared_weights"),
        side.measure("rows"),
    )

    def add_up(block: slice) -> Floats:
        scores = side.scores[block].astype(np.float64, copy=False)
        bins = (lookup.cells(scores) + 1) >> 1

        def summed(amounts: Floats | None) -> Array:
            return np.bincount(bins, None if amounts is None else amounts[block], len(cuts) + 1)

        weights = summed(side.weights)
        if side.weights is None:
            return np.array([weights, weights, np.bincount(bins, scores, len(weights)), weights])
        promised = np.bincount(bins, scores * side.weights[block], len(weights))
        return np.array([weights, summed(squared_weights), promised, summed(rows)])

    return sum(thread_map(add_up, blocks(len(side)), len(side)), np.zeros((4, len(cuts) + 1)))


def _fit(ranking: Ranking) -> tuple[Array, Floats, Floats]:
    """The scores at which the fit rises, and the positives and the total of each of its steps.

    It can rise only at a positive's score, so the negatives need no order.
    """
    steps = ranking.cumulative_counts()
    hits = np.append(0.0, steps.tp - steps.tp_above)
    totals = hits - np.diff(steps.fp, prepend=steps.negatives, append=0)
    # Nothing may lie below the lowest positive, and a tiny weight may vanish from a long sum.
    present = np.flatnonzero(totals > 0)
    starts, hits, totals = pool(hits[present], totals[present])
    return ranking.thresholds[present[starts[1:]] - 1], hits, totals


def _fine_bins(ranking: Ranking) -> tuple[Floats, Floats, Ints]:
    """The mean score, the weight and the effective rows of bins far narrower than a step."""
    sides = [side for side in ranking.classes if len(side)]
    ends = min(s.scores.min() for s in sides), max(s.scores.max() for s in sides)
    # On this scale the noise of a share is the same everywhere.
    first, last = (math.asin(math.sqrt(end)) for end in ends)
    angles = np.linspace(first, last, _BAND_BINS + 1)
    cuts = np.unique(np.sin(angles[1:-1]) ** 2)
    sums = np.sum([sums_by_bin(side, cuts) for side in sides], axis=0)
    weights, squared_weights, expected, _ = sums[:, sums[1] > 0]
    rows = np.rint(weights**2 / squared_weights / _group_effect(ranking)).clip(1).astype(np.intp)
    return (expected / weights).clip(0, 1), weights, rows


def _group_effect(ranking: Ranking) -> float:
    """How much more the outcomes stray from the fit, group by group, than independent ones."""
    if not ranking.grouped:
        return 1.0
    count = 1 + max(int(s.groups.max(initial=0)) for s in ranking.classes if s.groups is not None)
    by_group, independent = np.zeros(count), 0.0
    for outcome, side in zip((1, 0), ranking.classes, strict=True):
        assert side.groups is not None
        gaps, squared_weights = (
            outcome - recalibrated(ranking, side.scores),
            side.measure("squared_weights"),
        )
        by_group += np.bincount(
            side.groups, gaps if side.weights is None else gaps * side.weights, count
        )
        independent += float(
            (gaps**2 if squared_weights is None else gaps**2 * squared_weights).sum()
        )
    return max(float(by_group @ by_group) / independent, 1.0) if independent else 1.0
