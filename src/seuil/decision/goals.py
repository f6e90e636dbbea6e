"""What a threshold is chosen for."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from seuil.core.confusion import OperatingPoint, check_beta, ratio
from seuil.core.curves import at_least
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, check_amounts
from seuil.core.types import Array, Column, Floats, Values
from seuil.decision.ladder import Ladder

if TYPE_CHECKING:
    from seuil.decision.floors import Floor


class Goal(ABC):
    """Subclass this and write `value` to have a goal of your own. Set `floor` to constrain it.

    >>> class GeometricMean(Goal):
    ...     def value(self, point):
    ...         return (point.recall * point.specificity) ** 0.5
    """

    floor: Floor | None = None
    greater_is_better: ClassVar[bool] = True
    #: Whether the best threshold is always a positive's score, so that no other needs trying.
    stops_at_positives: ClassVar[bool] = False
    #: Whether the choice looks at the labels. If not, it has no optimism to correct.
    reads_labels: ClassVar[bool] = True
    #: The largest gap that two values can have.
    span: ClassVar[float] = math.inf

    @abstractmethod
    def value(self, point: OperatingPoint) -> Values:
        """How well each confusion matrix serves the goal. The point's fields are arrays."""

    @property
    def measure(self) -> str:
        """The name of what `value` gives."""
        return str(self)

    @property
    def promises(self) -> bool:
        """Whether some floor is a promise about new rows, and no mere reading of the curve."""
        return any(floor.confidence_level for floor in self.floors)

    @property
    def floors(self) -> tuple[Floor, ...]:
        """Every promise that the threshold must keep."""
        return () if self.floor is None else self.floor.floors

    def levels(self, ranking: Ranking) -> Array:
        """The scores to try as thresholds, lowest first."""
        return ranking.levels if self.stops_at_positives else ranking.every_threshold()[0][::-1]

    def values(self, ladder: Ladder) -> Floats:
        """`value` at each rung."""
        points = ladder.points()
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(self.value(points), dtype=np.float64)
        if values.shape != points.tp.shape:
            raise InputError(
                f"{type(self).__name__}.value must give one number for each threshold. The point's "
                "fields are arrays: use NumPy's element-wise functions on them."
            )
        return values

    def merits(self, ladder: Ladder) -> Floats:
        """What the choice maximises at each rung; NaN where a rung will not do."""
        return self.values(ladder) if self.greater_is_better else -self.values(ladder)

    def row_costs(self, rows: Rows | None) -> Floats | None:
        """What a mistake on each row would cost, for a goal where rows differ."""
        return None

    def _spelling(self) -> str:
        return type(self).__name__

    def __str__(self) -> str:
        """The goal as `--goal` spells it."""
        return self._spelling() if self.floor is None else f"{self._spelling()},{self.floor}"


def spelled(number: float) -> str:
    """A number as short as can be, with no digit lost."""
    return np.format_float_positional(float(number), trim="-")


def check_floor(floor: object) -> None:
    """Refuse a floor that is not one."""
    if floor is not None and floor not in getattr(floor, "floors", ()):
        raise InputError(
            f"A floor is MinPrecision, MinRecall or MaxFPR, such as floor=MinPrecision(0.8), "
            f"not {floor!r}."
        )


@dataclass(frozen=True)
class FBeta(Goal):
    """The best F-beta: recall counts `beta` times as much as precision."""

    beta: float = 1
    _: KW_ONLY
    floor: Floor | None = None
    stops_at_positives = True
    span = 1

    def __post_init__(self) -> None:
        check_beta(self.beta)
        check_floor(self.floor)

    def value(self, point: OperatingPoint) -> Values:
        return point.fbeta(self.beta)

    @property
    def measure(self) -> str:
        return self._spelling()

    def _spelling(self) -> str:
        return f"f{spelled(self.beta)}"


@dataclass(frozen=True)
class Youden(Goal):
    """The largest gap between recall and the false-positive rate (Youden, 1950)."""

    _: KW_ONLY
    floor: Floor | None = None
    stops_at_positives = True

    def __post_init__(self) -> None:
        check_floor(self.floor)

    def value(self, point: OperatingPoint) -> Values:
        return point.youden

    @property
    def measure(self) -> str:
        return "youden"

    def _spelling(self) -> str:
        return "youden"


@dataclass(frozen=True)
class MinCost(Goal):
    """The lowest mean cost of a row, given what a false alarm and a miss each cost.

    `fp` and `fn` are numbers, or columns with each row's own cost, such as an amount.
    """

    fp: float | Column = 1
    fn: float | Column = 1
    _: KW_ONLY
    floor: Floor | None = None
    greater_is_better = False
    stops_at_positives = True

    def __post_init__(self) -> None:
        check_floor(self.floor)
        for name, cost in (("fp", self.fp), ("fn", self.fn)):
            if not np.ndim(cost) and not (hasattr(cost, "__float__") and 0 <= cost < math.inf):
                raise InputError(f"The cost {name} must be a number from 0, not {cost!r}.")
        if not self.by_row and self.fp == self.fn == 0:
            raise InputError("Both costs are 0, so every threshold is as good. Raise one of them.")

    @property
    def by_row(self) -> bool:
        """Whether each row has its own cost."""
        return bool(np.ndim(self.fp) or np.ndim(self.fn))

    def value(self, point: OperatingPoint) -> Values:
        if self.by_row:
            raise InputError("Costs for each row need those rows: use Evaluation.choose.")
        return ratio(float(self.fp) * point.fp + float(self.fn) * point.fn, point.total)

    def values(self, ladder: Ladder) -> Floats:
        if not self.by_row:
            return super().values(ladder)
        priced, steps = ladder.points("cost"), ladder.steps("mass")
        return np.asarray(ratio(priced.fp + priced.fn, steps.positives + steps.negatives))

    def row_costs(self, rows: Rows | None) -> Floats | None:
        if not self.by_row:
            return None
        if rows is None:
            raise InputError("Costs for each row need the rows themselves: use seuil.evaluate.")
        given = {"The cost fp": self.fp, "The cost fn": self.fn}
        columns = {name: cost for name, cost in given.items() if np.ndim(cost)}
        rows.check_aligned(**columns)
        fp, fn = (
            check_amounts(cost, name) if name in columns else cost for name, cost in given.items()
        )
        return np.where(rows.positive, fn, fp).astype(np.float64)

    @property
    def measure(self) -> str:
        return "cost"

    def _spelling(self) -> str:
        fp, fn = ("column" if np.ndim(cost) else spelled(cost) for cost in (self.fp, self.fn))
        return f"cost={fp}:{fn}"


@dataclass(frozen=True)
class Top(Goal):
    """Flag as many rows as a budget allows: `k` rows, or a `share` of them. Judged by precision.

    `Top(0.05)` is read as a share. Tied rows stay together, so fewer may be flagged.
    """

    k: float | None = None
    share: float | None = None
    _: KW_ONLY
    floor: Floor | None = None
    reads_labels = False
    span = 1

    def __post_init__(self) -> None:
        check_floor(self.floor)
        if self.share is None and isinstance(self.k, float | np.floating) and self.k < 1:
            object.__setattr__(self, "share", self.k)
            object.__setattr__(self, "k", None)
        k, share = self.k, self.share
        rows = hasattr(k, "__float__") and k is not None and k >= 1 and float(k).is_integer()
        part = hasattr(share, "__float__") and share is not None and 0 < share <= 1
        if not ((rows and share is None) or (part and k is None)):
            given = ", ".join(repr(value) for value in (k, share) if value is not None)
            raise InputError(
                f"Top({given}) is no budget. Pass a whole number of rows, as in Top(100), or a "
                "share between 0 and 1, as in Top(share=0.05)."
            )

    def value(self, point: OperatingPoint) -> Values:
        return point.precision

    def levels(self, ranking: Ranking) -> Array:
        if ranking.weighted and (self.share or ranking.negatives.measure("rows") is not None):
            return super().levels(ranking)
        rows = self.k or (self.share or 1) * sum(side.total("rows") for side in ranking.sides)
        # Resamples move the last flagged rank by about its square root.
        return ranking.highest(int(rows + 8 * math.sqrt(rows) + 8))

    def merits(self, ladder: Ladder) -> Floats:
        used = ladder.points("rows").flagged if self.k else ladder.points().flagged_share
        return np.where(at_least(np.float64(self.k or self.share), used), used, np.nan)

    @property
    def measure(self) -> str:
        return "precision"

    def _spelling(self) -> str:
        return f"top={int(self.k)}" if self.k else f"top={100 * (self.share or 0):.12g}%"
