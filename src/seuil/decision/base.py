"""The base classes of goals and of floors."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.curves import at_least
from seuil.core.errors import InputError, check_confidence, check_share
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Floats, Values
from seuil.decision.grid import ThresholdGrid


class Goal(ABC):
    """The base class of goals: the criteria for choosing a decision threshold.

    To optimise a custom metric, subclass it and implement `value`.

    Attributes
    ----------
    floor : MinPrecision, MinRecall, MaxFPR, MinNPV or None
        A guarantee that the threshold must also keep.
    greater_is_better : bool
        Set it to `False` if `value` is a loss.

    See Also
    --------
    Evaluation.choose : Choose a decision threshold for a goal.
    FBeta : Maximise the F1 or F-beta score.
    MinCost : Minimise the cost of the errors.
    MinPrecision : Guarantee a minimum precision.

    Examples
    --------
    >>> import seuil
    >>> class GeometricMean(seuil.Goal):
    ...     def value(self, point):
    ...         return (point.recall * point.specificity) ** 0.5
    >>> seuil.evaluate([0, 0, 1, 1], [1, 2, 3, 4]).choose(GeometricMean()).threshold
    3
    """

    floor: Floor | None = None
    greater_is_better: ClassVar[bool] = True
    # Whether the best threshold is always a positive's score, so that no other needs trying.
    optimum_is_at_positive: ClassVar[bool] = False
    # Whether the choice looks at the labels. If not, it has no optimism to correct.
    depends_on_labels: ClassVar[bool] = True
    # Whether it flags rows up to a number or a share of them.
    is_flag_budget: ClassVar[bool] = False
    # The largest gap that two values can have.
    max_value_gap: ClassVar[float] = math.inf

    @abstractmethod
    def value(self, point: OperatingPoint[Any]) -> Values:
        """Compute the metric to optimise, for each confusion matrix.

        Parameters
        ----------
        point : OperatingPoint
            Its fields are arrays, with an entry for each threshold.

        Returns
        -------
        float or ndarray
            One value for each threshold. NaN rules a threshold out.

        Examples
        --------
        >>> import seuil
        >>> seuil.FBeta().value(seuil.evaluate([0, 1, 1], [1, 2, 3]).at(2))
        1.0
        """

    @property
    def measure(self) -> str:
        """The name of the metric that `value` computes."""
        return str(self)

    @property
    def promises(self) -> bool:
        """Whether some floor has a confidence level, which makes it a guarantee for new data."""
        return any(floor.confidence_level for floor in self.floors)

    @property
    def floors(self) -> tuple[Floor, ...]:
        """Every floor that the threshold must keep."""
        return () if self.floor is None else self.floor.floors

    @property
    def by_row(self) -> bool:
        """Whether each row has its own cost."""
        return False

    def candidate_thresholds(self, ranking: Ranking) -> Array:
        """The scores to try as thresholds, lowest first.

        :meta private:
        """
        if self.optimum_is_at_positive:
            return ranking.thresholds
        return ranking.every_threshold()[0][::-1]

    def values_on_grid(self, grid: ThresholdGrid) -> Floats:
        """`value` at each threshold of the grid.

        :meta private:
        """
        points = grid.points()
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(self.value(points), dtype=np.float64)
        if values.shape != points.tp.shape:
            raise InputError(
                f"{type(self).__name__}.value must give one number for each threshold. The point's "
                "fields are arrays: use NumPy's element-wise functions on them."
            )
        return values

    def objective_on_grid(self, grid: ThresholdGrid) -> Floats:
        """The values to maximise; NaN for a threshold that is not allowed.

        :meta private:
        """
        return self.values_on_grid(grid) if self.greater_is_better else -self.values_on_grid(grid)

    def costs_of_rows(self, rows: Rows) -> Floats | None:
        """What a mistake on each row would cost, for a goal where rows differ.

        :meta private:
        """
        return None

    def check_cost_length(self, rows: int) -> None:
        """Refuse, before any other work, costs that do not go with so many rows.

        :meta private:
        """
        return

    def restricted_to_rows(self, index: Array | slice, share: float) -> Goal:
        """The goal for the rows at `index`, which are this `share` of those it was stated for.

        Costs follow their rows, and a budget shrinks in proportion.

        :meta private:
        """
        return self

    @property
    def beta_if_plain_fbeta(self) -> float | None:
        """The beta of a goal that is F-beta and nothing else.

        :meta private:
        """
        return None

    def _text(self) -> str:
        return type(self).__name__

    def __str__(self) -> str:
        """The goal as `--goal` spells it."""
        return self._text() if self.floor is None else f"{self._text()},{self.floor}"


class Floor(Goal):
    """A bound on `metric`, kept with probability `confidence_level`.

    With `confidence_level=None`, the bound applies to the observed metric, with no guarantee.
    """

    #: The bounded metric of an `OperatingPoint`, which also names the field that holds the bound.
    metric: ClassVar[str]
    #: Whether the metric must stay above the bound, rather than below.
    is_minimum: ClassVar[bool] = True
    confidence_level: float | None
    #: Whether messages say sensitivity, specificity and positive predictive value.
    clinical: bool = False
    optimum_is_at_positive = True
    max_value_gap = 1

    def __post_init__(self) -> None:
        check_share(getattr(self, self.metric), self.metric)
        check_floor(self.floor)
        if self.bound == (0 if self.is_minimum else 1):
            raise InputError(
                f"{self._text()} holds at any threshold. Write, for example, "
                f"{self.metric}={0.7 if self.is_minimum else 0.01}."
            )
        if self.confidence_level is not None:
            check_confidence(self.confidence_level)

    @property
    def bound(self) -> float:
        """The minimum or maximum value of the metric."""
        return float(getattr(self, self.metric))

    @property
    def floors(self) -> tuple[Floor, ...]:
        """Every floor that the threshold must keep."""
        return (self, *super().floors)

    @property
    def measure(self) -> str:
        """The name of the metric that `value` computes."""
        return "recall"

    def value(self, point: OperatingPoint[Any]) -> Values:
        value: Values = getattr(point, self.measure)
        return value

    def holds(self, value: Values) -> Bools:
        """Check whether a value of the metric satisfies the bound.

        Parameters
        ----------
        value : float or ndarray
            A precision, a recall or a false-positive rate.

        Returns
        -------
        bool or ndarray
            False for NaN.

        Examples
        --------
        >>> import seuil
        >>> bool(seuil.MaxFPR(0.01).holds(0.02))
        False
        """
        bound = np.float64(self.bound)
        return at_least(value, bound) if self.is_minimum else at_least(bound, value)

    def with_bound(self, bound: float) -> Self:
        """The same floor, with another bound.

        :meta private:
        """
        return dataclasses.replace(self, **{self.metric: bound})  # type: ignore[type-var]

    def allowed_on_grid(self, grid: ThresholdGrid) -> Bools:
        """Whether the floor can be guaranteed at each threshold of the grid.

        :meta private:
        """
        if self.confidence_level is None:
            points = grid.cumulative_counts("weights").points()
            return np.asarray(self.holds(getattr(points, self.metric)))
        return self._rejects(grid, 1 - self.confidence_level)

    @abstractmethod
    def _rejects(self, grid: ThresholdGrid, alpha: float) -> Bools:
        """Where "the floor is broken" is rejected, at a family-wise error rate of `alpha`."""

    def _text(self) -> str:
        return f"{self.metric}={format_number(self.bound)}"


def format_number(number: float) -> str:
    """A number as short as can be, with no digit lost."""
    return np.format_float_positional(float(number), trim="-")


def check_floor(floor: object) -> None:
    """Refuse a floor that is not one."""
    if not isinstance(floor, Floor | None):
        raise InputError(
            f"A floor is MinPrecision, MinRecall, MaxFPR or MinNPV, such as "
            f"floor=MinPrecision(0.8), not {floor!r}."
        )


def replace_in_floors(goal: Goal, changes: list[dict[str, Any]]) -> Goal:
    """A built-in goal whose floors, in order, have these fields changed."""
    own, rest = (changes[0], changes[1:]) if isinstance(goal, Floor) else ({}, changes)
    floor = goal.floor and replace_in_floors(goal.floor, rest)
    return dataclasses.replace(goal, floor=floor, **own)  # type: ignore[type-var]
