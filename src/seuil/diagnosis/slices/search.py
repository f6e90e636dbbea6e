"""The search for slices, of one feature or of two, in which one kind of error is more frequent.

This is seuil's own heuristic. It works on small contingency tables, with a column for each bin and
three rows: errors, weights and squared weights. The best slice is tested on the rows, its rows are
set aside, and the search starts again: a slice with the same errors is then no longer significant.

Each candidate has a `critical` value of -log p. Over a feature's, `exp(-critical)` adds up to 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.diagnosis.slices.binning import Feature
from seuil.inference.contingency import ALPHA, MIN_ROWS, Trials, log_likelihood_ratio, odds_differ

_ROUNDS = 6
#: Pairs are sought among the most significant features, and among their commonest categories.
_PAIRED_FEATURES, _PAIRED_BINS = 24, 126
_START_PARTS, _START_VALUES, _OPTIMISED_PAIRS = 8, 24, 6
#: With many rows critical values are negligible, yet a second condition must still add much.
_PAIR_DISCOUNT = 0.85
#: About how far a slice's -log p can exceed its log-likelihood ratio.
_SLACK = 4
#: A slice's errors beyond those of the overall rate must reach this share of `avoidable_errors`.
_MIN_EXCESS = 0.02
#: Its odds must pass the overall ones too, or anything near a slice with few errors would qualify.
_MIN_ODDS_OVERALL = 1.25
_MAX_VALUES = 12
#: Numbers may be codes with no order, if most bins hold one value. Their sets get this much alpha.
_ALPHA_SHARE_OF_CODES = 0.2


class Candidate(NamedTuple):
    """The chosen bins of each feature, by its number, with its statistic and critical value."""

    bins: dict[int, Bools]
    statistic: float
    critical: float

    def margin(self, neg_log_p: float) -> float:
        """How far it passes its critical value, which decides between slices that overlap."""
        return neg_log_p * (_PAIR_DISCOUNT if len(self.bins) > 1 else 1) - self.critical

    def contains(self, codes: list[Array]) -> Bools:
        """Whether each row is in the slice."""
        masks = [chosen.take(codes[number]) for number, chosen in self.bins.items()]
        return masks[0] if len(masks) == 1 else masks[0] & masks[1]


def find_slices(features: list[Feature], codes: list[Array], trials: Trials) -> Iterator[Candidate]:
    """Slices that pass the test, best first. `codes` are the features' bins on the `trials`."""
    if not features or trials.hit.all() or not trials.hit.any():
        return
    search = _Search(features, codes, trials)
    for _ in range(_ROUNDS):
        best, best_margin = None, -math.inf
        for candidate in search.best_candidates():
            if candidate.margin(candidate.statistic + _SLACK) < best_margin + _SLACK / 2:
                break
            inside = candidate.contains(codes)
            rows = inside.sum() if trials.counts is None else trials.counts[inside].sum()
            neg_log_p = trials.neg_log_p(inside, candidate.critical) if rows >= MIN_ROWS else 0
            if neg_log_p > candidate.critical and candidate.margin(neg_log_p) > best_margin:
                best, best_margin = candidate, candidate.margin(neg_log_p)
        if best is None:
            return
        yield best
        inside = best.contains(codes)
        gone, left = np.flatnonzero(inside), np.flatnonzero(~inside)
        search.remove([column.take(gone) for column in codes], trials.take(gone))
        codes, trials = [column.take(left) for column in codes], trials.take(left)


class _Search:
    """Tables of sums by bin. Their first axis holds errors, weight and squared weight."""

    def __init__(self, features: list[Feature], codes: list[Array], trials: Trials) -> None:
        self._features = features
        self._singles = self._single_tables(codes, trials)
        self._avoidable = avoidable_errors(self._whole)
        # Half of alpha goes to each kind of error, and half of that to the pairs.
        self._single_critical = math.log(4 * len(features) / ALPHA)
        self._pair_critical = math.log(4 * max(math.comb(len(features), 2), 1) / ALPHA)
        numbers = list(range(len(features)))
        if len(numbers) > _PAIRED_FEATURES:
            margins = [alone.margin(alone.statistic) for alone in map(self._best_single, numbers)]
            numbers.sort(key=lambda number: -margins[number])
        self._paired = sorted(numbers[:_PAIRED_FEATURES])
        self._pairs = self._pair_tables(codes, trials)

    @property
    def _whole(self) -> Floats:
        return np.asarray(self._singles[0].sum(axis=1))

    def remove(self, codes: list[Array], trials: Trials) -> None:
        """Take some rows out of the tables."""
        tables = [*self._singles, *self._pairs.values()]
        gone = [*self._single_tables(codes, trials), *self._pair_tables(codes, trials).values()]
        for table, sums in zip(tables, gone, strict=True):
            table[:] = np.where(table[1] - sums[1] > 1e-9 * table[1], (table - sums).clip(0), 0)

    def _single_tables(self, codes: list[Array], trials: Trials) -> list[Floats]:
        def table(number: int) -> Floats:
            size = self._features[number].size
            return _sums(lambda block: 2 * codes[number][block].astype(np.intp), size, trials)

        return thread_map(table, range(len(codes)), len(trials))

    def _pair_tables(self, codes: list[Array], trials: Trials) -> dict[tuple[int, int], Floats]:
        sizes = {n: min(self._features[n].size, _PAIRED_BINS) for n in self._paired}
        folded = {
            n: 2 * _to_pair_bins(self._features[n].size).astype(np.int16).take(codes[n])
            for n in sizes
        }

        def table(pair: tuple[int, int]) -> Floats:
            first, second = (folded[number] for number in pair)
            height, width = (sizes[number] for number in pair)
            sums = _sums(lambda block: first[block] * width + second[block], height * width, trials)
            return sums.reshape(3, height, width)

        pairs = list(combinations(self._paired, 2))
        return dict(zip(pairs, thread_map(table, pairs, len(trials)), strict=True))

    def best_candidates(self) -> list[Candidate]:
        """Each feature's best slice and the best pairs, if they may be significant; best first."""
        hits, weights, _ = self._whole
        if not 0 < hits < weights:
            return []
        found = [self._best_single(number) for number in range(len(self._features))]
        sets = {n: _starting_sets(self._features[n], found[n].bins[n]) for n in self._paired}
        starts = []
        for (first, second), table in self._pairs.items():
            # Anscombe's residual: near the likelihood ratio, and far quicker.
            errors, weight, squared_weights = sets[first] @ table @ sets[second].T
            lift = np.cbrt((errors / (weight * (hits / weights) + 1e-300)).astype(np.float32))
            residuals = (
                (lift**2 - 1)
                * weight
                / np.sqrt(squared_weights * (1.001 - weight / weights) + 1e-300)
            )
            best = int(residuals.argmax())
            starts.append((residuals.flat[best], first, second, best % residuals.shape[1]))
        for _, first, second, start in sorted(starts, reverse=True)[:_OPTIMISED_PAIRS]:
            found.append(self._optimise(first, second, sets[second][start]))
        promising = [slice_ for slice_ in found if slice_.statistic + _SLACK > slice_.critical]
        return sorted(promising, key=lambda slice_: -slice_.margin(slice_.statistic))

    def _best_of(self, feature: Feature, table: Floats) -> _Best:
        return _best_bins(feature, table, self._whole, self._avoidable)

    def _best_single(self, number: int) -> Candidate:
        chosen, statistic, critical = self._best_of(self._features[number], self._singles[number])
        return Candidate({number: chosen}, statistic, critical + self._single_critical)

    def _optimise(self, first: int, second: int, start: Floats) -> Candidate:
        """From a rough condition on the second feature, improve each of the two in turn."""
        table, bins, criticals, statistic = self._pairs[first, second], {}, {}, 0.0
        for number in (first, second, first, second):
            feature = self._features[number]
            sums = table @ start if number == first else start @ table
            unfolded = np.zeros((3, feature.size))
            unfolded[:, _pair_bins(feature.size)] = sums
            bins[number], statistic, criticals[number] = self._best_of(feature, unfolded)
            start = bins[number][_pair_bins(feature.size)].astype(np.float64)
        return Candidate(bins, statistic, sum(criticals.values()) + self._pair_critical)


def _sums(doubled: Callable[[slice], Array], size: int, trials: Trials) -> Floats:
    """Errors, weight and squared weight by bin. `doubled` gives twice the bins of a block."""
    weights, squared_weights = np.zeros((2, 2 * size))
    for block in blocks(len(trials)):
        index = (doubled(block) + trials.hit[block]).astype(np.intp, copy=False)
        weights += np.bincount(
            index, None if trials.weights is None else trials.weights[block], 2 * size
        )
        if trials.squared_weights is not None and trials.squared_weights is not trials.weights:
            squared_weights += np.bincount(index, trials.squared_weights[block], 2 * size)
    squared_weights = weights if trials.squared_weights is trials.weights else squared_weights
    return np.array(
        [weights[1::2], weights[::2] + weights[1::2], squared_weights[::2] + squared_weights[1::2]]
    )


@cache
def _pair_bins(size: int) -> Array:
    """The bins that a pair's table keeps apart."""
    return np.append(np.arange(min(size, _PAIRED_BINS) - 2), [size - 2, size - 1])


def _to_pair_bins(size: int) -> Array:
    """Each bin's place in a pair's table, where the rarest categories join the unnamed ones."""
    kept = _pair_bins(size)
    return np.append(np.minimum(np.arange(size - 1), len(kept) - 2), len(kept) - 1)


def _starting_sets(feature: Feature, best: Bools) -> Floats:
    """Rough conditions from which to look for pairs, on the bins that a pair's table keeps."""
    kept, named = _pair_bins(feature.size), len(feature.values)
    rows = [kept == feature.size - 1, best[kept]]
    if feature.cuts is None or named <= _START_VALUES:
        rows += [kept == number for number in range(min(named, _START_VALUES))]
    if feature.cuts is not None:
        marks = sorted({round(named * part / _START_PARTS) for part in range(_START_PARTS + 1)})
        rows += [(kept >= start) & (kept < end) for start, end in combinations(marks, 2)]
    return np.array(rows, dtype=np.float64)


class _Best(NamedTuple):
    """The bins whose log-likelihood ratio most exceeds their critical value."""

    bins: Bools
    statistic: float
    critical: float


class _CandidateFamily(NamedTuple):
    sums: Floats
    criticals: Floats
    bins: Callable[[int], Bools]


def _best_bins(feature: Feature, table: Floats, whole: Floats, avoidable: float) -> _Best:
    """A feature's best candidate among rows that add up to `whole`."""
    if feature.cuts is None:
        families = [(_subsets(feature, table, whole), 1.0)]
    elif 2 * feature.values.count(None) < len(feature.values) > 2:
        families = [
            (_ranges(table), 1 - _ALPHA_SHARE_OF_CODES),
            (_subsets(feature, table, whole), _ALPHA_SHARE_OF_CODES),
        ]
    else:
        families = [(_ranges(table), 1.0)]
    best = _Best(np.zeros(feature.size, dtype=bool), -math.inf, 0.0)
    for family, share in families:
        if len(kept := np.flatnonzero(has_practical_effect(family.sums, whole, avoidable))):
            statistics, criticals = (
                log_likelihood_ratio(family.sums[:, kept], whole),
                family.criticals[kept],
            )
            pick = int((statistics - criticals).argmax())
            statistic, critical = float(statistics[pick]), float(criticals[pick]) - math.log(share)
            if statistic - critical > best.statistic - best.critical:
                best = _Best(family.bins(kept[pick]), statistic, critical)
    return best


def avoidable_errors(whole: Floats) -> float:
    """The errors, or the right answers if they are fewer.

    When most rows are errors, as under a tight budget, even the worst slice adds few errors.
    """
    return float(min(whole[0], whole[1] - whole[0]))


def has_practical_effect(part: Floats, whole: Floats, avoidable: float) -> Bools:
    """Whether each part's error rate exceeds that of the rest by enough to act on."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rate, elsewhere = part[0] / part[1], (whole[0] - part[0]) / (whole[1] - part[1])
        overall = whole[0] / whole[1]
        worse = odds_differ(rate, elsewhere) & odds_differ(rate, overall, _MIN_ODDS_OVERALL)
        return np.asarray(worse & (part[0] - overall * part[1] >= _MIN_EXCESS * avoidable))


def _ranges(table: Floats) -> _CandidateFamily:
    """Every run of ordered bins, and missing."""
    bins = np.arange(table.shape[1])
    starts, ends, criticals = _contiguous_ranges(len(bins) - 2)
    running = np.hstack([np.zeros((3, 1)), table.cumsum(axis=1)])
    sums = running.take(ends, axis=1) - running.take(starts, axis=1)
    return _CandidateFamily(
        sums, criticals, lambda pick: (bins >= starts[pick]) & (bins < ends[pick])
    )


@cache
def _contiguous_ranges(named: int) -> tuple[Ints, Ints, Floats]:
    """Runs open at one end, which are few, and narrow ones, which overlap least, get more alpha."""
    starts, ends = np.triu_indices(named + 1, 1)
    open_ = (starts == 0) | (ends == named)
    closed = np.where(open_, 0, (ends - starts) ** -0.5)
    shares = np.append(0.4 * open_ / open_.sum() + 0.5 * closed / (closed.sum() or 1), [0.1])
    return np.append(starts, named + 1), np.append(ends, named + 2), -np.log(shares / shares.sum())


def _subsets(feature: Feature, table: Floats, whole: Floats) -> _CandidateFamily:
    """The worst value, the two worst, and so on; each is tested as any set of its size."""
    errors, weight, squared_weights = table
    nameable = np.array([value is not None for value in feature.values] + [False, True])
    choices = np.flatnonzero(nameable & (weight > 0))
    excess = (errors - weight * whole[0] / whole[1])[choices] / np.sqrt(
        squared_weights[choices] + 1e-300
    )
    worst = choices[np.argsort(-excess, kind="stable")[:_MAX_VALUES]]
    criticals = [
        math.log(math.comb(len(choices), k) * k * (k + 1)) for k in range(1, len(worst) + 1)
    ]
    return _CandidateFamily(
        table[:, worst].cumsum(axis=1),
        np.array(criticals),
        lambda pick: np.bincount(worst[: pick + 1], minlength=feature.size) > 0,
    )
