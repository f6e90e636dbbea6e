"""A test for a fall in a proportion over time, which stays valid however often it is run.

It adds up likelihood ratios over a few alternatives and over every step in which the fall could
have started, with weights that total 1. Under the null hypothesis that sum is at most a
nonnegative supermartingale, so it ever reaches `1 / alpha` with probability `alpha` at most
(Ville's inequality). Counts are first divided by their overdispersion (quasi-likelihood), and the
result is averaged over what the steps so far say of that dispersion. That average is conservative,
so the critical value is set by simulation, as are the alternatives and the weights.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from seuil.core.types import Bools, Floats, Ints, Values
from seuil.inference.dispersion import TAUS, tau_posterior
from seuil.inference.proportions import WeightedCount, p_value

#: How many times lower the odds of a hit are under each alternative, and its weight.
_ODDS, _ODDS_WEIGHTS = np.array(
    [[1.07, 1.25, 1.55, 2.3, 4, 12], [0.05, 0.15, 0.3, 0.35, 0.1, 0.05]]
)
#: Half of the weight goes to the falls that start within so many steps. Days and hours are many,
#: so for them a share of the weight has a longer horizon.
_HORIZON, _LONG_HORIZON, _LONG_SHARE = 24, 365, 0.4
#: Ville's inequality is far from tight here, so the critical value is divided by this.
_CALIBRATION = 3
#: The weight of a fall that was there from the first step, or that resumes after an episode.
_FIRST_STEP_WEIGHT = 0.02
#: A reference that was estimated is moved by this many of its standard errors.
_STANDARD_ERRORS = 2.33
#: The log-likelihood ratio that ends an episode at the first try. Later tries need more.
_RECOVERY_EVIDENCE = 4.5
#: The ordinary variation counts as known from this many steps, and from one whole cycle.
ENOUGH_STEPS = 8


class Bound(NamedTuple):
    """The log-odds that a proportion should stay above. Each field may vary with the step."""

    #: Minus infinity where there is nothing to compare with.
    level: Values
    #: Its sampling variance, if it was estimated from other rows.
    variance: Values = 0.0
    #: A fall must be larger than this to be reported.
    tolerance: Values = 0.0
    #: A fall must also end under this level.
    at_most: Values = math.inf


class Detection(NamedTuple):
    """The steps of one episode: its likeliest first, the one that showed it, and its end."""

    start: int
    shown: int
    #: The first step after it, or the number of steps if it goes on.
    stop: int
    ended: bool

    @property
    def steps(self) -> slice:
        """The steps that it covers."""
        return slice(self.start, self.stop)


def start_weights(count: int, horizon: int = _HORIZON) -> Floats:
    """The first terms of a series whose sum is 1, so that no last term needs to be known.

    >>> float(start_weights(24).sum().round(6))
    0.5
    """
    later = np.arange(count, dtype=np.float64) + horizon
    return horizon / (later * (later + 1))


def likeliest_split(log_ratios: Floats, preferred: Floats) -> int:
    """Where to cut steps so that the later ones have the largest total, with a bonus by step."""
    return int((log_ratios[::-1].cumsum()[::-1] + preferred).argmax())


class FallTest:
    """The episodes in which a proportion of hits is under a bound.

    The counts have an entry for each step, and their `unit` is the largest weight up to it.
    `cycle` is the number of steps after which traffic may repeat itself: 7 for days. Until one
    cycle has been seen, `tau` is taken to be `unseen_tau` at least. A fall is not reported while
    the values of `tau` that would explain it keep a probability of `tau_risk`.

    >>> hits = np.array([70.0, 73, 68, 71, 40, 42, 74, 72])
    >>> test = FallTest(WeightedCount(hits, hits), WeightedCount(100 - hits, 100 - hits))
    >>> test.episodes(Bound(special.logit(0.7)), alpha=0.05)
    [Detection(start=4, shown=4, stop=6, ended=True)]
    """

    def __init__(
        self,
        hits: WeightedCount,
        misses: WeightedCount,
        cycle: int = 1,
        *,
        unseen_tau: float = 0.27,
        tau_risk: float = 0.04,
    ) -> None:
        sides = np.array([np.broadcast_arrays(*side) for side in (hits, misses)], dtype=np.float64)
        self._size, self._cycle, self._unseen_tau = sides.shape[2], cycle, unseen_tau
        self._tau_risk = tau_risk
        #: The steps that have rows. Every array below has an entry for each of them.
        self._present = np.flatnonzero(sides[:, 0].sum(axis=0) > 0)
        self._counts, self._squares, self._units = sides[:, :, self._present].swapaxes(0, 1)
        so_far = WeightedCount(self._counts.cumsum(1), self._squares.cumsum(1), self._units)
        self._scales: Floats = so_far.gamma()[1]
        totals = self._counts.sum(axis=0)
        # One typical size serves all steps, so that each row counts alike, as in a pooled figure.
        self._typical = np.maximum((totals**2).cumsum() / totals.cumsum(), totals / 2)

    @property
    def n_steps(self) -> int:
        """The number of steps that have rows."""
        return len(self._present)

    @property
    def knows_variation(self) -> bool:
        """Whether there are enough steps to measure the ordinary variation."""
        return self.n_steps >= max(ENOUGH_STEPS, self._cycle + 1)

    @cached_property
    def _posteriors(self) -> Floats:
        """The probabilities of `TAUS` after each step: from steps, and from blocks of them."""
        cycle = self._cycle
        if cycle == 1:
            return tau_posterior(self._counts, self._scales)[np.newaxis]
        by_step = tau_posterior(self._counts, self._scales, 1, 2 * cycle)
        lowest = TAUS.searchsorted(self._unseen_tau)
        by_step[lowest, :cycle] += by_step[:lowest, :cycle].sum(axis=0)
        by_step[:lowest, :cycle] = 0
        slower = (tau_posterior(self._counts, self._scales, n, 2) for n in (cycle, 4 * cycle))
        return np.array([by_step, *slower])

    @cached_property
    def _median_taus(self) -> Ints:
        """After each step, the place in `TAUS` of the estimate of `tau`."""
        return np.asarray((self._posteriors.cumsum(axis=1) < 0.5).sum(axis=1).max(axis=0))

    def _dispersion(self, tau: Values, share: Values, at: int | slice = slice(None)) -> Floats:
        """How many times the variance of a typical step exceeds its sampling variance."""
        hit_scale, miss_scale = self._scales[:, at]
        information = share * (1 - share) / (hit_scale * (1 - share) + miss_scale * share)
        return np.asarray(1 + tau**2 * self._typical[at] * information)

    def dispersion(self) -> float:
        """The overdispersion, as estimated from all the steps; 1 while they are too few."""
        if not self.knows_variation:
            return 1.0
        tau = self._median_taus[-1]
        if self._cycle == 1:  # looking back, more differences can be treated as changes
            tau = (tau_posterior(self._counts, self._scales, 1, 3)[:, -1].cumsum() < 0.5).sum()
        share = self._counts[0].sum() / self._counts.sum()
        return float(self._dispersion(TAUS[tau], share, -1))

    def _limits(self, bound: Bound) -> tuple[Floats, Floats]:
        """The null hypothesis for each `tau`, and what a reported fall is under, as shares."""
        level, variance, tolerance = (
            np.broadcast_to(field, self._size)[self._present] for field in bound[:3]
        )
        taus = TAUS[:, np.newaxis]
        # The reference rows varied from step to step as well, and came from one step at least.
        spread = np.minimum(
            variance * self._dispersion(taus, special.expit(level)), variance + taus**2
        )
        null = level - np.maximum(_STANDARD_ERRORS * np.sqrt(spread), tolerance / 2)
        limits = (special.expit(np.minimum(x, bound.at_most)) for x in (null, level - tolerance))
        return next(limits), next(limits)

    def _log_ratios(self, null: Floats) -> tuple[Floats, Floats]:
        """Each step's evidence, by `tau` and alternative; and that of one more, heaviest, hit.

        Sums of weights stand for scaled Poisson counts, as in `proportions`. A sample of unequal
        weights often lacks its heaviest hits, so one more is allowed for.
        """
        (a, b), (hit_scale, miss_scale) = self._counts / self._scales, self._scales
        share = (null * miss_scale / (null * miss_scale + (1 - null) * hit_scale))[:, np.newaxis]
        odds = _ODDS[:, np.newaxis]
        per_miss = -np.log1p(share * (1 / odds - 1))
        per_hit = per_miss - np.log(odds)
        factor = ((null > 0) / self._dispersion(TAUS[:, np.newaxis], null))[:, np.newaxis]
        heaviest = self._units[0] / hit_scale
        unseen = np.where(heaviest > 1 + 1e-6, heaviest, 0)
        return (a * per_hit + b * per_miss) * factor, unseen * per_hit * factor

    def episodes(
        self, bound: Bound, alpha: float, preferred: Floats | None = None
    ) -> list[Detection]:
        """Each fall under the bound. `preferred` is a bonus, by step, for dating its ends there."""
        if not len(self._present):
            return []
        null, limit = self._limits(bound)
        bonus = np.zeros(len(limit)) if preferred is None else preferred[self._present]
        places, found, previous = np.append(self._present, self._size).tolist(), [], 0
        for start, shown, confirmed in self._scan(null, limit, alpha):
            stop = len(limit) if confirmed is None else confirmed[0]
            log_ratios = self._evidence_of(slice(start, stop), limit[start])
            # The evidence dates an episode best once all of its steps are known.
            first = previous + likeliest_split(
                log_ratios[previous : shown + 1], bonus[previous : shown + 1]
            )
            if confirmed is not None:
                later = slice(shown + 1, confirmed[1] + 1)
                stop = later.start + likeliest_split(-log_ratios[later], bonus[later])
            if not self._is_under(slice(first, stop), limit[first]):
                first, stop = start, stop if confirmed is None else confirmed[0]
            found.append(Detection(places[first], places[shown], places[stop], bool(confirmed)))
            previous = stop
        return found

    def _is_under(self, steps: slice, limit: float) -> bool:
        hits, misses = self._counts[:, steps].sum(axis=1)
        return bool(hits < limit * (hits + misses))

    def _evidence_of(self, episode: slice, limit: float) -> Floats:
        """Each step's log-likelihood ratio for the level of an episode, against the limit."""
        at = episode.stop - 1
        scales = self._scales[:, at]
        low = self._counts[:, episode].sum(axis=1) / scales + 0.5
        high = np.array([limit, 1 - limit]).clip(1e-12) / scales
        logs = np.log(low / low.sum()) - np.log(high / high.sum())
        dispersion = self._dispersion(TAUS[self._median_taus[at]], limit, at)
        return np.asarray((logs / scales) @ self._counts / dispersion)

    def _scan(
        self, null: Floats, limit: Floats, alpha: float
    ) -> Iterator[tuple[int, int, tuple[int, int] | None]]:
        """Each episode's start, the step that shows it and, if it ended, `_recovery`."""
        log_ratios, unseen = self._log_ratios(null)
        weights = start_weights(len(limit))
        if self._cycle > 1:
            weights += _LONG_SHARE * (start_weights(len(limit), _LONG_HORIZON) - weights)
        weights *= 1 - _FIRST_STEP_WEIGHT
        first = 0
        while first < len(limit):
            log_weights = np.log(weights[: len(limit) - first])
            log_weights[0] = math.log(weights[0] + _FIRST_STEP_WEIGHT)
            found = self._first_fall(log_ratios, unseen, limit, log_weights, alpha)
            if found is None:
                return
            recovery = self._recovery(*found, limit[found[0]])
            yield *found, recovery
            first = len(limit) if recovery is None else recovery[1] + 1

    def _first_fall(
        self, log_ratios: Floats, unseen: Floats, limit: Floats, log_weights: Floats, alpha: float
    ) -> tuple[int, int] | None:
        """In the last steps, as many as `log_weights`: where a fall starts, and what shows it."""
        first = len(limit) - len(log_weights)
        totals = log_ratios[..., first:].cumsum(axis=2)
        openings = log_weights - (totals - log_ratios[..., first:])
        totals += unseen[..., first:] + np.log(_CALIBRATION * alpha * _ODDS_WEIGHTS)[:, np.newaxis]
        # The sum over starts, by the recursion of Shiryaev and Roberts. 1 is the critical value.
        sums = np.exp(np.minimum(totals + np.logaddexp.accumulate(openings, axis=2), 50)).sum(1)
        risks = (self._posteriors[..., first:] / np.maximum(sums, self._tau_risk)).sum(axis=1)
        running = np.pad(self._counts[:, first:].cumsum(axis=1), ((0, 0), (1, 0)))
        for now in np.flatnonzero(risks.max(axis=0) <= 1).tolist():
            hits, misses = running[:, now + 1, np.newaxis] - running[:, : now + 1]
            matters = hits < limit[first : first + now + 1] * (hits + misses)
            tau = self._median_taus[first + now]
            terms = totals[tau, :, now, np.newaxis] + openings[tau, :, : now + 1]
            terms = np.where(matters, terms, -np.inf)
            if np.exp(np.minimum(terms, 50)).sum() >= 1:
                return first + int(terms.max(axis=0).argmax()), first + now
        return None

    def _recovery(self, start: int, shown: int, limit: float) -> tuple[int, int] | None:
        """The first step after an episode, and the one that shows that it ended.

        The latest steps, a whole cycle at least, must be back at the limit, and clearly better
        than the episode was.
        """
        now = np.arange(shown + 1, len(self._present))
        lengths = np.geomspace(self._cycle, max(len(now), self._cycle), 24).round().astype(np.intp)
        stops = np.maximum(now + 1 - np.unique(lengths)[:, np.newaxis], shown + 1)
        running = np.pad(self._counts.cumsum(axis=1), ((0, 0), (1, 0)))
        during = running[:, stops] - running[:, start, np.newaxis, np.newaxis]
        after = running[:, np.newaxis, now + 1] - running[:, stops]
        is_back: Bools = after[0] >= (limit - 1e-12) * after.sum(axis=0)
        is_back &= (after[0] * during[1] > during[0] * after[1]) & (now - shown >= self._cycle)
        table = np.array([during, after]).clip(0) / self._scales[:, np.newaxis, now]
        expected = table.sum(0) * table.sum(1, keepdims=True) / table.sum((0, 1)).clip(1e-300)
        # The recovery itself is no part of the ordinary variation.
        dispersion = self._dispersion(TAUS[self._median_taus], limit)[stops - 1]
        evidence = special.rel_entr(table, expected).sum((0, 1)) / dispersion * is_back
        ended = np.flatnonzero(evidence.max(axis=0) >= _RECOVERY_EVIDENCE + np.log(now - shown))
        if not len(ended):
            return None
        return int(stops[evidence[:, ended[0]].argmax(), ended[0]]), int(now[ended[0]])

    def p_value(self, bound: Bound, first: int) -> float:
        """The p-value of one test of the steps from `first` on; 1 unless the fall is reportable."""
        steps = slice(int(self._present.searchsorted(first)), None)
        if steps.start == len(self._present):
            return 1.0
        null, limit = self._limits(bound)
        if not self._is_under(steps, limit[steps.start]):
            return 1.0
        tau = self._median_taus[-1] if self.knows_variation else 0
        share = null[tau, steps.start]
        sums = (self._counts[:, steps].sum(1), self._squares[:, steps].sum(1), self._units[:, -1])
        hits, misses = (
            WeightedCount(*side[:, np.newaxis]).clustered(self._dispersion(TAUS[tau], share, -1))
            for side in np.transpose(sums)
        )
        return float(p_value(misses, hits, 1 - share)[0])
