"""The best threshold of a grid for a goal, and what resampling says about that choice."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.rows import Rows
from seuil.core.thresholds import cast_thresholds
from seuil.core.types import Array, Floats, Ints, Seed, Values
from seuil.core.weighting import UnseenWeights
from seuil.decision.base import Goal
from seuil.decision.goals import MinCost
from seuil.decision.grid import Resampler, Summand, ThresholdGrid
from seuil.inference.resampling import bootstrap, held_out

#: The index of a goal that cannot be met. In a grid, it is the threshold that flags nothing.
UNMET = -1
_FOLDS, _REPEATS = 20, 10
_RESAMPLES, _SELECTION_RESAMPLES = 400, 100
#: In true and in false positives, as set by simulation (docs/methods.md).
_SELECTION_BIAS = np.array([1, -2.5])
#: With fewer groups than this, folds of whole groups show no optimism; folds of rows show some.
_MIN_GROUPS = 3


def objective(goal: Goal, grid: ThresholdGrid) -> Floats:
    """What to maximise; minus infinity where it is undefined or a floor is not kept."""
    values = goal.objective_on_grid(grid)
    refused = np.isnan(values)
    if goal.floors:
        # A threshold that flags no positive is useless, even if it satisfies the floor.
        refused[..., -1] = True
        refused[..., :-1] |= grid.cumulative_counts("weights").tp <= 0
    elif len(grid.thresholds) and grid.thresholds[-1] == math.inf:
        refused[..., -1] = True  # no threshold lies above an infinite score
    if len(grid.thresholds):
        for floor in goal.floors:
            refused[..., :-1] |= ~floor.allowed_on_grid(grid)
    return np.where(refused, -math.inf, values)


def best_index(values: Floats) -> Ints:
    """The last index of the maximum, up to rounding errors; `UNMET` if no value is allowed."""
    best = values.max(axis=-1, keepdims=True)
    scale = np.abs(values).max(axis=-1, keepdims=True, where=np.isfinite(values), initial=0)
    highest = values.shape[-1] - 1 - (values >= best - 1e-14 * scale)[..., ::-1].argmax(axis=-1)
    return np.where(best[..., 0] > -math.inf, highest, UNMET)


def cost_weighted(rows: Rows, costs: Floats | None) -> Ranking | None:
    """The ranking of rows that weigh what a mistake on them costs."""
    if costs is None:
        return None
    weights = costs if rows.sample_weight is None else costs * rows.sample_weight
    return Ranking.of(dataclasses.replace(rows, sample_weight=weights, weight_name="cost"))


def cost_by_expected_loss(rows: Rows, goal: Goal) -> float | None:
    """The mean cost when probabilities are first multiplied by what a miss costs (Elkan, 2001)."""
    if not isinstance(goal, MinCost) or rows.scores.min() < 0 or rows.scores.max() > 1:
        return None
    rows.check_aligned(**goal.cost_columns)
    fp, fn = goal.checked_costs()
    rescored = dataclasses.replace(rows, scores=np.nan_to_num(ratio(rows.scores * fn, fp)))
    search = Search.of(rescored, goal)
    return search.comparable_value() if search.met else None


class Search:
    """One goal on one ranking. `costs` holds the same rows, weighted by costs that vary by row."""

    def __init__(self, ranking: Ranking, goal: Goal, costs: Ranking | None = None) -> None:
        self.ranking, self.goal, self.costs = ranking, goal, costs
        candidates = ranking.reachable(goal.candidate_thresholds(ranking))
        self._optimise(candidates)
        if self.index == len(candidates) and (ranking.negatives.scores == math.inf).any():
            # Even an infinite threshold flags these rows, so it must be judged with them.
            self._optimise(np.append(candidates, candidates.dtype.type(math.inf)))

    def _optimise(self, candidates: Array) -> None:
        self.grid = ThresholdGrid.of(self.ranking, candidates, self.costs)
        self._objective = objective(self.goal, self.grid)
        self.index = int(best_index(self._objective))

    @classmethod
    def of(cls, rows: Rows, goal: Goal) -> Search:
        """The search on checked rows."""
        return cls(Ranking.of(rows), goal, cost_weighted(rows, goal.costs_of_rows(rows)))

    @property
    def met(self) -> bool:
        """Whether some threshold serves the goal."""
        has_value = len(self.ranking.positives) > 0 or self.goal.measure == "cost"
        return self.index != UNMET and has_value

    @cached_property
    def threshold(self) -> float | None:
        """The threshold to show, save and apply; `None` if the goal is not met."""
        return self._threshold_at(self.index) if self.met else None

    def _threshold_at(self, index: int) -> float:
        if index == len(self.grid.thresholds):
            return math.inf
        score = self.grid.thresholds[index].item()
        return self.ranking.threshold_under(score, weightless=self.goal.is_flag_budget)

    @cached_property
    def _coarse(self) -> tuple[ThresholdGrid, int, Resampler]:
        grid, index = self.grid.around(self.index % (len(self.grid.thresholds) + 1))
        by_group = self.ranking.grouped and self.ranking.independent_units >= _MIN_GROUPS
        return grid, index, Resampler(grid, self.ranking, self.costs, by_group=by_group)

    def comparable_value(self) -> float:
        """The goal's value on these rows. If it is unmet, that of being wrong on every one."""
        return self._worst if self.index == UNMET else self._value_of(self.observed())

    @cached_property
    def _worst(self) -> float:
        def all_wrong(summand: Summand) -> Floats:
            *_, positives, negatives = self.grid.cumulative_counts(summand)
            return np.array([0, negatives, positives, negatives], dtype=np.float64)

        return self._value_of(self._single_threshold(all_wrong))

    def _value_of(self, outcome: ThresholdGrid) -> float:
        return float(np.nan_to_num(self.goal.values_on_grid(outcome)[0]))

    def _single_threshold(self, cells: Callable[[Summand], Floats]) -> ThresholdGrid:
        def counts(summand: Summand) -> CumulativeCounts:
            tp, fp, positives, negatives = cells(summand)[:, np.newaxis]
            return CumulativeCounts(tp, tp, fp, fp, positives, negatives)

        # A user's own goal may read the threshold. For the others, finding it would be a waste.
        threshold = None if self.goal.optimum_is_at_positive else self.threshold
        return ThresholdGrid(np.array([math.inf if threshold is None else threshold]), counts)

    def observed(self) -> ThresholdGrid:
        """A grid of the chosen threshold alone: what it gives on these rows."""
        return self._single_threshold(lambda s: _counts_at(self.grid, s, np.array(self.index)))

    def expected(self, rng: Seed) -> ThresholdGrid:
        """The same as `observed`, corrected for the optimism of threshold tuning.

        The choice is made again on all folds but one and judged on that one. The gap
        between the two, cell by cell of the confusion matrix, is the optimism. The selection bias
        of having met a precision floor is also removed.
        """
        if not (self.goal.depends_on_labels or self.goal.floors) or self._flags_every_row:
            return self.observed()
        grid, index, resampler = self._coarse
        shares = held_out(resampler.sizes, _FOLDS, _REPEATS, rng)
        validation, training = resampler.grids(shares), resampler.grids(1 - shares)
        indices = best_index(objective(self.goal, training.scaled(_FOLDS / (_FOLDS - 1))))
        # A fold that cannot meet the goal has no choice to judge: it keeps the actual one.
        indices = np.where(indices == UNMET, index, indices)

        selection_bias = self._selection_bias(rng)

        def corrected(summand: Summand) -> Floats:
            seen, unseen = (
                _counts_at(part, summand, indices).mean(axis=-1) for part in (training, validation)
            )
            actual = _counts_at(grid, summand, np.array(index))
            cells = actual + _FOLDS * unseen - seen * _FOLDS / (_FOLDS - 1)
            cells[:2] -= selection_bias * actual[2:]
            if self.ranking.positives.total("rows") == 1:
                # No fold can show it, but a new positive beats the only known one half the time.
                cells[:2] = actual[0] / 2, actual[1]
            if actual[0] and actual[3]:
                # Nor can any fold show a false alarm above the highest negative. As under
                # Jeffreys' prior, half a row is expected there.
                scale = actual[3] / _counts_at(grid, "weights", np.array(index))[3]
                cells[1] = max(cells[1], scale * self._typical_fp / 2)
            return np.append(cells[:2].clip(0, actual[2:]), actual[2:])

        return self._single_threshold(corrected)

    @property
    def _flags_every_row(self) -> bool:
        return (
            self._lowest_flagged < math.inf
            and self.ranking.highest_below(self._lowest_flagged) is None
        )

    @property
    def _lowest_flagged(self) -> float:
        flags = 0 <= self.index < len(self.grid.thresholds)
        return self.grid.thresholds[self.index].item() if flags else math.inf

    @property
    def unseen(self) -> UnseenWeights:
        """At the chosen threshold, the weights of the rows that the sample may have missed."""
        return self.ranking.weighting.unseen(self._lowest_flagged)

    @property
    def _typical_fp(self) -> float:
        return float(self.unseen.fp * self.ranking.weighting.typical_fp)

    @property
    def unseen_cost(self) -> float | None:
        """For a cost, what the most costly unseen error would add to the mean cost of a row."""
        if not isinstance(self.goal, MinCost):
            return None
        total = sum(class_.total() for class_ in self.ranking.classes)
        if self.costs is None:
            cost_fp, cost_fn = self.goal.checked_costs()
            fp, fn = cost_fp * self.unseen.fp, cost_fn * self.unseen.fn
        else:
            _, fp, fn, _ = self.costs.weighting.unseen(self._lowest_flagged)
        return float(max(fp, fn) / total)

    def shift_by_positive(self, weight: float, *, flagged: bool) -> float:
        """How far one more positive of this weight would move the goal's value at the threshold."""
        if self.index == UNMET:
            return 0.0
        cost: Values = 0.0
        if self.costs is not None:
            cost = self.costs.weighting.extremes.fn * weight / self.ranking.weighting.extremes.fn
        more = {"weights": weight, "costs": cost}

        def cells(summand: Summand) -> Floats:
            added = more.get(summand, 0) * np.array([flagged, 0, 1, 0])
            return np.asarray(_counts_at(self.grid, summand, np.array(self.index)) + added)

        return self._value_of(self._single_threshold(cells)) - self.comparable_value()

    def _selection_bias(self, rng: Seed) -> Floats:
        """The bias of recall and of the false positive rate when a floor was barely met.

        This is seuil's own heuristic. As for a truncated normal, the bias in standard errors is
        about proportional to the chance of failing, here that of the resamples.
        """
        if not any(floor.metric == "precision" for floor in self.goal.floors):
            return np.zeros(2)
        grid, index, resampler = self._coarse

        def unmet(factors: Array) -> Array:
            return np.asarray(best_index(objective(self.goal, resampler.grids(factors))) == UNMET)

        failing = bootstrap(resampler.sizes, unmet, _SELECTION_RESAMPLES, rng, width=1024).mean()
        tp, fp, *_ = _counts_at(grid, "squared_weights", np.array(index))
        errors = np.sqrt([tp, fp + self._typical_fp**2])
        totals = _counts_at(grid, "weights", np.array(index))[2:]
        return np.asarray(failing * _SELECTION_BIAS * errors / np.where(totals > 0, totals, np.inf))

    def bootstrap_statistic(
        self, blocked: Ranking, costs: Ranking | None
    ) -> tuple[Floats, Callable[[Array], Floats]]:
        """The sizes to resample, and the goal's value at the threshold that each resample chooses.

        `blocked` and `costs` hold the same rows, in the groups to resample.
        """
        resampler = Resampler(self._coarse[0], blocked, costs, by_group=True)

        def values(factors: Array) -> Floats:
            grids = resampler.grids(factors)
            indices = best_index(objective(self.goal, grids))
            found = np.nan_to_num(self.goal.values_on_grid(grids)[np.arange(len(indices)), indices])
            return np.where(indices == UNMET, self._worst, found)

        return resampler.sizes, values

    def standard_error(self, rng: Seed) -> float:
        """The bootstrap standard error of the goal's value at the chosen threshold."""
        _, index, resampler = self._coarse

        def value(factors: Array) -> Floats:
            return self.goal.values_on_grid(resampler.grids(factors))[:, index]

        values = bootstrap(resampler.sizes, value, _RESAMPLES, rng)
        return float(values.std(where=kept)) if (kept := np.isfinite(values)).any() else 0.0

    def about_as_good(self, error: float) -> tuple[float, float]:
        """The lowest and highest thresholds whose value is within `error` of the best."""
        indices = np.array([self.index])
        if self.goal.depends_on_labels:
            # A goal may optimise a smoothed objective; these thresholds go by its plain value.
            plain = Goal.objective_on_grid(self.goal, self.grid)
            plain = np.where(np.isfinite(self._objective), plain, -np.inf)
            indices = np.append(indices, np.flatnonzero(plain >= plain.max() - error))
        return self._threshold_at(indices.min()), self._threshold_at(indices.max())


class GivenThreshold(Search):
    """A threshold that was set on other rows: nothing is searched, so nothing is optimistic."""

    def __init__(
        self, ranking: Ranking, goal: Goal, costs: Ranking | None, threshold: float
    ) -> None:
        if ranking.capped and threshold == -math.inf:
            raise InputError(
                "With a cap, the threshold must be finite. Pass one under every score."
            )
        self.ranking, self.goal, self.costs, self.threshold = ranking, goal, costs, threshold
        cast, reachable = cast_thresholds(np.array([threshold]), ranking.positives.scores.dtype)
        self.grid, self.index = ThresholdGrid.of(ranking, cast, costs), int(not reachable[0])

    @property
    def met(self) -> bool:
        return True

    def expected(self, rng: Seed) -> ThresholdGrid:
        return self.observed()


def _counts_at(grid: ThresholdGrid, summand: Summand, indices: Ints) -> Floats:
    """True and false positives at an index of each grid, then the two classes' totals."""
    counts = grid.cumulative_counts(summand)
    flags = (indices != UNMET) & (indices < len(grid.thresholds))
    if not len(grid.thresholds):
        tp = fp = np.zeros(indices.shape)
    else:
        index = (indices * flags)[..., np.newaxis]
        tp, fp = (np.take_along_axis(c, index, -1)[..., 0] * flags for c in (counts.tp, counts.fp))
    totals = (np.reshape(total, indices.shape) for total in (counts.positives, counts.negatives))
    return np.array([tp, fp, *totals], dtype=np.float64)


def only_point(
    grid: ThresholdGrid, threshold: float, summand: Summand = "weights"
) -> OperatingPoint:
    """The confusion matrix of a grid of one threshold."""
    return dataclasses.replace(grid.points(summand)[0], threshold=threshold)
