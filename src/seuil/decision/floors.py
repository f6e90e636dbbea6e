"""Promises about the population: a precision or a recall at least, a false-positive rate at most.

Alone, a floor is a goal: the best recall that keeps a precision or a false-positive rate, or the
best precision that keeps a recall. The argument behind each is in docs/methods.md.
"""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.curves import at_least
from seuil.core.errors import InputError
from seuil.core.options import check_confidence, check_share
from seuil.core.types import Bools, Values
from seuil.decision.goals import Goal, check_floor, spelled
from seuil.decision.ladder import Ladder

if TYPE_CHECKING:
    from seuil.inference.shares import Count


class Floor(Goal):
    """A bound on `metric`, kept with probability `confidence_level`.

    With `confidence_level=None`, the bound is read off the curve as it is, and nothing is promised.
    """

    #: The bounded metric of an `OperatingPoint`, which also names the field that holds the bound.
    metric: ClassVar[str]
    #: Whether the metric must stay above the bound, rather than below.
    is_minimum: ClassVar[bool] = True
    stops_at_positives = True
    span = 1
    confidence_level: float | None

    def __post_init__(self) -> None:
        check_share(getattr(self, self.metric), self.metric)
        check_floor(self.floor)
        if self.bound == (0 if self.is_minimum else 1):
            raise InputError(
                f"{self._spelling()} holds at any threshold. Write, for example, "
                f"{self.metric}={0.7 if self.is_minimum else 0.01}."
            )
        if self.confidence_level is not None:
            check_confidence(self.confidence_level)

    @property
    def bound(self) -> float:
        """The value that is promised."""
        return float(getattr(self, self.metric))

    @property
    def floors(self) -> tuple[Floor, ...]:
        return (self, *super().floors)

    @property
    def measure(self) -> str:
        return "recall"

    def value(self, point: OperatingPoint) -> Values:
        return getattr(point, self.measure)

    def at(self, bound: float) -> Self:
        """The same promise, for another value."""
        return dataclasses.replace(self, **{self.metric: bound})  # type: ignore[type-var]

    def holds(self, value: Values) -> Values:
        """Whether a value of the metric keeps the bound."""
        bound = np.float64(self.bound)
        return at_least(value, bound) if self.is_minimum else at_least(bound, value)

    def allows(self, ladder: Ladder) -> Bools:
        """Whether the promise can be made at each of the ladder's levels."""
        if self.confidence_level is None:
            return np.asarray(self.holds(getattr(ladder.steps("mass").points(), self.metric)))
        return self._promised(ladder, 1 - self.confidence_level)

    @abstractmethod
    def _promised(self, ladder: Ladder, risk: float) -> Bools: ...

    def _counts(self, ladder: Ladder, metric: str, risk: float) -> tuple[Count, Count]:
        from seuil.inference.shares import Cells

        cells = Cells.of(ladder.steps("mass").points(), ladder.steps("squares").points())
        hits, misses = cells.share(metric)
        effect = ladder.effect(metric, risk)
        return hits.clustered(effect), misses.clustered(effect)

    def _spelling(self) -> str:
        return f"{self.metric}={spelled(self.bound)}"


@dataclass(frozen=True)
class MinRecall(Floor):
    """Find at least this share of the positives, as precisely as can be."""

    recall: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    metric = "recall"

    @property
    def measure(self) -> str:
        return "precision"

    def _promised(self, ladder: Ladder, risk: float) -> Bools:
        from seuil.inference.shares import p_value

        passed = p_value(*self._counts(ladder, "recall", risk), self.bound) <= risk
        return np.asarray(np.logical_or.accumulate(passed[..., ::-1], axis=-1)[..., ::-1])


@dataclass(frozen=True)
class MaxFPR(Floor):
    """Flag at most this share of the negatives, and find as many positives as can be."""

    fpr: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    metric = "fpr"
    is_minimum = False

    def _promised(self, ladder: Ladder, risk: float) -> Bools:
        from seuil.inference.shares import p_value

        passed = p_value(*self._counts(ladder, "specificity", risk), 1 - self.bound) <= risk
        return np.asarray(np.logical_or.accumulate(passed, axis=-1))


@dataclass(frozen=True)
class MinPrecision(Floor):
    """Be right on at least this share of the flagged rows, and find as many positives as can be."""

    precision: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    metric = "precision"

    def _promised(self, ladder: Ladder, risk: float) -> Bools:
        from seuil.decision.descent import descend

        return descend(ladder, self.bound, risk)
