"""The thresholds that a goal chooses among, with all that it may want to know of each."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking, Steps
from seuil.core.side import Measure
from seuil.core.types import Array, Floats, Ints, Values

if TYPE_CHECKING:
    from seuil.inference.resampling import Units

Column = Literal["mass", "squares", "rows", "cost", "cost squares"]
#: The design effect of a metric at a risk, for each rung.
Effect = Callable[[str, float], Values]

_EFFECT_LEVELS = 24
_EVEN_RUNGS = 96


class Ladder:
    """Rungs of rising `levels`, and a last rung that flags nothing. Resamples stack in front.

    Columns are worked out when a goal first asks for them.
    """

    def __init__(self, levels: Array, steps: Callable[[Column], Steps], effect: Effect) -> None:
        self.levels = levels
        self.steps = cache(steps)
        self.effect = cache(effect)

    @classmethod
    def of(cls, ranking: Ranking, levels: Array, priced: Ranking | None = None) -> Ladder:
        """The ladder of a ranking. `priced` holds the same rows, weighted by their costs."""

        def steps(column: Column) -> Steps:
            source, measure = _source(column, ranking, priced)
            return source.steps(measure, levels)

        def effect(metric: str, risk: float) -> Values:
            return _design_effects(ranking, levels, metric, risk) if ranking.grouped else 1.0

        return cls(levels, steps, effect)

    def points(self, column: Column = "mass") -> OperatingPoint:
        """The confusion matrix at each rung."""
        steps = self.steps(column)
        nothing = np.zeros((*steps.tp.shape[:-1], 1), dtype=steps.tp.dtype)
        tp, fp = (np.concatenate([counts, nothing], axis=-1) for counts in (steps.tp, steps.fp))
        return steps._replace(tp=tp, fp=fp).points(np.append(self.levels, np.inf))

    def scaled(self, weight: float = 1, rows: float = 1) -> Ladder:
        """The ladder of rows that each weigh `weight` times more, and are `rows` times as many."""

        def steps(column: Column) -> Steps:
            factor = rows * weight ** (2 if column.endswith("squares") else 1)
            return Steps(*(factor * counts for counts in self.steps(column)))

        return Ladder(self.levels, steps, self.effect)

    def around(self, rung: int) -> tuple[Ladder, int]:
        """A few hundred rungs for resampling, dense at the ends and near `rung`; and its index."""
        count = len(self.levels)
        if count <= 2 * _EVEN_RUNGS:
            return self, rung
        strides = np.rint(np.geomspace(1, count, 12 * int(np.log10(count)))).astype(np.intp)
        even = np.linspace(0, count - 1, _EVEN_RUNGS).astype(np.intp)
        near: list[Values] = [
            even,
            [rung],
            rung - strides,
            rung + strides,
            count - strides,
            strides[::3],
        ]
        kept: Ints = np.unique(np.concatenate(near).clip(0, count - 1))

        def effect(metric: str, risk: float) -> Values:
            effects = self.effect(metric, risk)
            return effects[kept] if np.ndim(effects) else effects

        coarse = Ladder(self.levels[kept], lambda column: self.steps(column).only(kept), effect)
        return coarse, int(kept.searchsorted(rung))


class Resampler:
    """Makes ladders of reweighted rows."""

    def __init__(
        self, ladder: Ladder, ranking: Ranking, priced: Ranking | None, *, by_group: bool
    ) -> None:
        from seuil.inference.resampling import Units

        self._ladder = ladder
        units: Units = Units(
            ranking, ladder.levels, ladder.steps("mass"), ladder.steps("squares"), by_group=by_group
        )
        self.sizes = units.sizes
        if priced is not None and not by_group:
            # A cell's cost varies more than its weight, and the choice follows the cost.
            spread = units.effective_rows(ladder.steps("cost"), ladder.steps("cost squares"))
            self.sizes = np.minimum(self.sizes, spread)
        self._adder = cache(
            lambda column: units.adder(*_source(column, ranking, priced), ladder.steps(column))
        )

    def ladders(self, factors: Floats) -> Ladder:
        """One ladder for each row of `factors`, which has a column for each of `sizes`."""
        return Ladder(
            self._ladder.levels, lambda column: self._adder(column)(factors), self._ladder.effect
        )


def _source(column: Column, ranking: Ranking, priced: Ranking | None) -> tuple[Ranking, Measure]:
    if column in get_args(Measure):
        return ranking, column  # type: ignore[return-value]
    assert priced is not None
    return priced, "mass" if column == "cost" else "squares"


def _design_effects(ranking: Ranking, levels: Array, metric: str, risk: float) -> Floats:
    """Measured at a few levels, and interpolated between them."""
    from seuil.inference.clusters import design_effect

    probes = np.unique(np.linspace(0, len(levels) - 1, _EFFECT_LEVELS).astype(np.intp))
    effects = design_effect(ranking, levels[probes], attrgetter(metric), risk, floor=True)
    return np.interp(np.arange(len(levels)), probes, effects)
