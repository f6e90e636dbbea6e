"""The best rung of a ladder for a goal, and what resampling says about that choice."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking, Steps
from seuil.core.rows import Rows
from seuil.core.types import Array, Floats, Ints, Seed
from seuil.decision.goals import Goal
from seuil.decision.ladder import Column, Ladder, Resampler

#: The rung of a goal that cannot be met. As an index, it is the one that flags nothing.
UNMET = -1
_FOLDS, _REPEATS = 20, 10
_RESAMPLES = 400
#: With fewer groups than this, folds of whole groups show no optimism; folds of rows show some.
_FEWEST_GROUPS = 3


def merits(goal: Goal, ladder: Ladder) -> Floats:
    """The goal's merit at each rung; minus infinity where it is undefined or a floor objects."""
    values = goal.merits(ladder)
    refused = np.isnan(values)
    if goal.floors:
        # Flagging no positive would keep any floor, and serve nobody.
        refused[..., -1] = True
        refused[..., :-1] |= ladder.steps("mass").tp <= 0
    elif len(ladder.levels) and ladder.levels[-1] == math.inf:
        refused[..., -1] = True  # no threshold lies above an infinite score
    if len(ladder.levels):
        for floor in goal.floors:
            refused[..., :-1] |= ~floor.allows(ladder)
    return np.where(refused, -math.inf, values)


def best_rung(values: Floats) -> Ints:
    """The highest rung among those that are best, rounding apart; `UNMET` if none will do."""
    best = values.max(axis=-1, keepdims=True)
    scale = np.abs(values).max(axis=-1, keepdims=True, where=np.isfinite(values), initial=0)
    highest = values.shape[-1] - 1 - (values >= best - 1e-14 * scale)[..., ::-1].argmax(axis=-1)
    return np.where(best[..., 0] > -math.inf, highest, UNMET)


def priced(rows: Rows, costs: Floats | None) -> Ranking | None:
    """The ranking of rows that weigh what a mistake on them costs."""
    if costs is None:
        return None
    weights = costs if rows.weights is None else costs * rows.weights
    return Ranking.of(dataclasses.replace(rows, weights=weights))


class Search:
    """One goal on one ranking."""

    def __init__(self, ranking: Ranking, goal: Goal, costs: Ranking | None = None) -> None:
        self.ranking, self.goal, self._costs = ranking, goal, costs
        levels = goal.levels(ranking)
        self._climb(levels)
        if self.rung == len(levels) and (ranking.negatives.scores == math.inf).any():
            # Even an infinite threshold flags these rows, so it must be judged with them.
            self._climb(np.append(levels, levels.dtype.type(math.inf)))

    def _climb(self, levels: Array) -> None:
        self.ladder = Ladder.of(self.ranking, levels, self._costs)
        self._merits = merits(self.goal, self.ladder)
        self.rung = int(best_rung(self._merits))

    @classmethod
    def of(cls, ranking: Ranking, goal: Goal, rows: Rows | None) -> Search:
        """The search on a ranking and, for costs that vary by row, on the rows behind it."""
        costs = goal.row_costs(rows)
        return cls(ranking, goal, None if rows is None else priced(rows, costs))

    def threshold(self, rung: int) -> float:
        """The threshold of a rung, in the scores' own values."""
        levels = self.ladder.levels
        return levels[rung].item() if rung < len(levels) else math.inf

    @cached_property
    def _coarse(self) -> tuple[Ladder, int, Resampler]:
        from seuil.inference.spread import independent_units

        ladder, rung = self.ladder.around(self.rung % (len(self.ladder.levels) + 1))
        by_group = self.ranking.grouped and independent_units(self.ranking) >= _FEWEST_GROUPS
        return ladder, rung, Resampler(ladder, self.ranking, self._costs, by_group=by_group)

    def comparable_value(self) -> float:
        """The goal's value on these rows. If it is unmet, that of being wrong on every one."""
        return self._worst if self.rung == UNMET else self._value_of(self.observed())

    @cached_property
    def _worst(self) -> float:
        def all_wrong(column: Column) -> Floats:
            *_, positives, negatives = self.ladder.steps(column)
            return np.array([0, negatives, positives, negatives], dtype=np.float64)

        return self._value_of(self._one_level(all_wrong))

    def _value_of(self, outcome: Ladder) -> float:
        return float(np.nan_to_num(self.goal.values(outcome)[0]))

    def _one_level(self, counts: Callable[[Column], Floats]) -> Ladder:
        def steps(column: Column) -> Steps:
            tp, fp, positives, negatives = counts(column)[:, np.newaxis]
            return Steps(tp, tp, fp, fp, positives, negatives)

        threshold = math.inf if self.rung == UNMET else self.threshold(self.rung)
        return Ladder(np.array([threshold]), steps, lambda metric, risk: 1.0)

    def observed(self) -> Ladder:
        """A one-level ladder: what the chosen threshold gives on these rows."""
        return self._one_level(lambda column: _picked(self.ladder, column, np.array(self.rung)))

    def expected(self, rng: Seed) -> Ladder:
        """The same, less the optimism of having been chosen on them.

        The choice is made again on all folds but one and judged on that one. The gap
        between the two, cell by cell of the confusion matrix, is the optimism.
        """
        from seuil.inference.resampling import held_out

        if not (self.goal.reads_labels or self.goal.floors):
            return self.observed()
        ladder, rung, resampler = self._coarse
        shares = held_out(resampler.sizes, _FOLDS, _REPEATS, rng)
        judging, choosing = resampler.ladders(shares), resampler.ladders(1 - shares)
        rungs = best_rung(merits(self.goal, choosing.scaled(_FOLDS / (_FOLDS - 1))))
        # A fold that cannot meet the goal has no choice to judge: it keeps the actual one.
        rungs = np.where(rungs == UNMET, rung, rungs)

        def corrected(column: Column) -> Floats:
            seen, unseen = (
                _picked(part, column, rungs).mean(axis=-1) for part in (choosing, judging)
            )
            actual = _picked(ladder, column, np.array(rung))
            cells = actual + _FOLDS * unseen - seen * _FOLDS / (_FOLDS - 1)
            if self.ranking.positives.total("rows") == 1:
                # No fold can show it, but a new positive beats the only known one half the time.
                cells[:2] = actual[0] / 2, actual[1]
            return np.append(cells[:2].clip(0, actual[2:]), actual[2:])

        return self._one_level(corrected)

    def resampled_values(
        self, blocked: Ranking, costs: Ranking | None, n_resamples: int, rng: Seed
    ) -> Floats:
        """For each resample, the goal's value at the threshold chosen on it.

        `blocked` and `costs` hold the same rows, in the groups to resample.
        """
        from seuil.inference.resampling import bootstrap

        ladder = self._coarse[0]
        resampler = Resampler(ladder, blocked, costs, by_group=True)

        def choose_anew(factors: Array) -> Floats:
            ladders = resampler.ladders(factors)
            rungs = best_rung(merits(self.goal, ladders))
            values = np.nan_to_num(self.goal.values(ladders)[np.arange(len(rungs)), rungs])
            return np.where(rungs == UNMET, self._worst, values)

        return bootstrap(resampler.sizes, choose_anew, n_resamples, rng, width=1024)

    def about_as_good(self, rng: Seed) -> tuple[float, float]:
        """The lowest and highest thresholds within one standard error of the best value."""
        from seuil.inference.resampling import bootstrap

        if not self.goal.reads_labels:
            return self.threshold(self.rung), self.threshold(self.rung)
        _, rung, resampler = self._coarse
        values = bootstrap(
            resampler.sizes,
            lambda f: self.goal.merits(resampler.ladders(f))[:, rung],
            _RESAMPLES,
            rng,
        )
        values = values[np.isfinite(values)]
        error = values.std() if len(values) else 0
        rungs = np.append(
            np.flatnonzero(self._merits >= self._merits[self.rung] - error), self.rung
        )
        return self.threshold(rungs.min()), self.threshold(rungs.max())


def _picked(ladder: Ladder, column: Column, rungs: Ints) -> Floats:
    """True and false positives at a rung of each ladder, then the two classes' totals."""
    steps = ladder.steps(column)
    flags = (rungs != UNMET) & (rungs < len(ladder.levels))
    if not len(ladder.levels):
        tp = fp = np.zeros(rungs.shape)
    else:
        index = (rungs * flags)[..., np.newaxis]
        tp, fp = (np.take_along_axis(c, index, -1)[..., 0] * flags for c in (steps.tp, steps.fp))
    totals = (np.reshape(total, rungs.shape) for total in (steps.positives, steps.negatives))
    return np.array([tp, fp, *totals], dtype=np.float64)


def only_point(ladder: Ladder, threshold: float) -> OperatingPoint:
    """The confusion matrix of a one-level ladder."""
    return dataclasses.replace(ladder.points()[0], threshold=threshold)
