"""The search for slices, of one feature or of two, in which one kind of error is more frequent.

It works on small tables of sums by bin, so its cost hardly depends on the number of candidates.
The best slice is tested on the rows, its rows are set aside, and the search starts again: another
slice that only restates it then has nothing left to show.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Bools, Floats
from seuil.diagnosis.slices.binning import Feature
from seuil.diagnosis.slices.candidates import Best, at_stake, best_bins
from seuil.inference.contingency import MIN_ROWS, RISK, Trials

_ROUNDS = 6
#: Pairs are sought among the features that tell most alone, and among their commonest categories.
_PAIRED_FEATURES, _PAIRED_BINS = 24, 126
_SEED_PARTS, _SEED_VALUES, _FINALISTS = 8, 24, 6
#: With many rows costs count for nothing, yet a second condition must still earn its place.
_PAIR_DISCOUNT = 0.85
#: About how far a slice's evidence can exceed its `surprise`.
_SLACK = 4


class Candidate(NamedTuple):
    """The chosen bins of each feature, by its number, with the slice's surprise and cost."""

    bins: dict[int, Bools]
    gain: float
    cost: float

    def merit(self, evidence: float) -> float:
        """What decides between slices that overlap."""
        return evidence * (_PAIR_DISCOUNT if len(self.bins) > 1 else 1) - self.cost

    def holds(self, codes: list[Array]) -> Bools:
        """Whether each row is in the slice."""
        masks = [chosen.take(codes[number]) for number, chosen in self.bins.items()]
        return masks[0] if len(masks) == 1 else masks[0] & masks[1]


def find_slices(features: list[Feature], codes: list[Array], trials: Trials) -> Iterator[Candidate]:
    """Slices that pass the test, best first. `codes` are the features' bins on the `trials`."""
    if not features or trials.hit.all() or not trials.hit.any():
        return
    search = _Search(features, codes, trials)
    for _ in range(_ROUNDS):
        best, best_merit = None, -math.inf
        for candidate in search.finalists():
            if candidate.merit(candidate.gain + _SLACK) < best_merit + _SLACK / 2:
                break
            inside = candidate.holds(codes)
            rows = inside.sum() if trials.counts is None else trials.counts[inside].sum()
            evidence = trials.evidence(inside, candidate.cost) if rows >= MIN_ROWS else 0
            if evidence > candidate.cost and candidate.merit(evidence) > best_merit:
                best, best_merit = candidate, candidate.merit(evidence)
        if best is None:
            return
        yield best
        inside = best.holds(codes)
        gone, left = np.flatnonzero(inside), np.flatnonzero(~inside)
        search.remove([column.take(gone) for column in codes], trials.take(gone))
        codes, trials = [column.take(left) for column in codes], trials.take(left)


class _Search:
    """Tables of sums by bin. Their first axis holds errors, weight and squared weight."""

    def __init__(self, features: list[Feature], codes: list[Array], trials: Trials) -> None:
        self._features = features
        self._singles = self._single_tables(codes, trials)
        self._stake = at_stake(self._whole)
        # Half of the risk goes to each kind of error, and half of that to the pairs.
        self._single_cost = math.log(4 * len(features) / RISK)
        self._pair_cost = math.log(4 * max(math.comb(len(features), 2), 1) / RISK)
        numbers = list(range(len(features)))
        if len(numbers) > _PAIRED_FEATURES:
            merits = [alone.merit(alone.gain) for alone in map(self._alone, numbers)]
            numbers.sort(key=lambda number: -merits[number])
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
            n: 2 * _folding(self._features[n].size).astype(np.int16).take(codes[n]) for n in sizes
        }

        def table(pair: tuple[int, int]) -> Floats:
            first, second = (folded[number] for number in pair)
            height, width = (sizes[number] for number in pair)
            sums = _sums(lambda block: first[block] * width + second[block], height * width, trials)
            return sums.reshape(3, height, width)

        pairs = list(combinations(self._paired, 2))
        return dict(zip(pairs, thread_map(table, pairs, len(trials)), strict=True))

    def finalists(self) -> list[Candidate]:
        """Each feature's best slice and the best pairs, if they stand a chance; best first."""
        hits, weights, _ = self._whole
        if not 0 < hits < weights:
            return []
        found = [self._alone(number) for number in range(len(self._features))]
        seeds = {n: _seeds(self._features[n], found[n].bins[n]) for n in self._paired}
        starts = []
        for (first, second), table in self._pairs.items():
            # Anscombe's residual: near enough to the surprise, and far quicker.
            errors, weight, squared_weights = seeds[first] @ table @ seeds[second].T
            lift = np.cbrt((errors / (weight * (hits / weights) + 1e-300)).astype(np.float32))
            residuals = (
                (lift**2 - 1)
                * weight
                / np.sqrt(squared_weights * (1.001 - weight / weights) + 1e-300)
            )
            best = int(residuals.argmax())
            starts.append((residuals.flat[best], first, second, best % residuals.shape[1]))
        for _, first, second, seed in sorted(starts, reverse=True)[:_FINALISTS]:
            found.append(self._optimise(first, second, seeds[second][seed]))
        hopeful = [slice_ for slice_ in found if slice_.gain + _SLACK > slice_.cost]
        return sorted(hopeful, key=lambda slice_: -slice_.merit(slice_.gain))

    def _best(self, feature: Feature, table: Floats) -> Best:
        return best_bins(feature, table, self._whole, self._stake)

    def _alone(self, number: int) -> Candidate:
        chosen, gain, cost = self._best(self._features[number], self._singles[number])
        return Candidate({number: chosen}, gain, cost + self._single_cost)

    def _optimise(self, first: int, second: int, seed: Floats) -> Candidate:
        """From a rough condition on the second feature, improve each of the two in turn."""
        table, bins, costs, gain = self._pairs[first, second], {}, {}, 0.0
        for number in (first, second, first, second):
            feature = self._features[number]
            sums = table @ seed if number == first else seed @ table
            unfolded = np.zeros((3, feature.size))
            unfolded[:, _unfolding(feature.size)] = sums
            bins[number], gain, costs[number] = self._best(feature, unfolded)
            seed = bins[number][_unfolding(feature.size)].astype(np.float64)
        return Candidate(bins, gain, sum(costs.values()) + self._pair_cost)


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
def _unfolding(size: int) -> Array:
    """The bins that a pair's table keeps apart."""
    return np.append(np.arange(min(size, _PAIRED_BINS) - 2), [size - 2, size - 1])


def _folding(size: int) -> Array:
    """Each bin's place in a pair's table, where the rarest categories join the unnamed ones."""
    kept = _unfolding(size)
    return np.append(np.minimum(np.arange(size - 1), len(kept) - 2), len(kept) - 1)


def _seeds(feature: Feature, best: Bools) -> Floats:
    """Rough conditions from which to look for pairs, on the bins that a pair's table keeps."""
    kept, named = _unfolding(feature.size), len(feature.values)
    rows = [kept == feature.size - 1, best[kept]]
    if feature.cuts is None or named <= _SEED_VALUES:
        rows += [kept == number for number in range(min(named, _SEED_VALUES))]
    if feature.cuts is not None:
        marks = sorted({round(named * part / _SEED_PARTS) for part in range(_SEED_PARTS + 1)})
        rows += [(kept >= start) & (kept < end) for start, end in combinations(marks, 2)]
    return np.array(rows, dtype=np.float64)
