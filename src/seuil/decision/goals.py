"""Goals that optimise a figure: F-beta, Youden's index, MCC, a cost, a budget."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from seuil.core.confusion import OperatingPoint, check_beta, ratio
from seuil.core.curves import at_least
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, check_amounts
from seuil.core.types import Array, ArrayLike, Floats, V, Values
from seuil.decision.base import Floor, Goal, check_floor, format_number
from seuil.decision.grid import ThresholdGrid


@dataclass(frozen=True)
class FBeta(Goal):
    """Maximise the F1 or F-beta score, the weighted harmonic mean of precision and recall.

    Parameters
    ----------
    beta : float, default=1
        Recall counts this many times as much as precision.
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV, optional
        A guarantee that the threshold must also keep.

    See Also
    --------
    MinPrecision : Guarantee a minimum precision.
    MinCost : Minimise the cost of the errors.
    MCC : Maximise the Matthews correlation coefficient.

    References
    ----------
    van Rijsbergen (1979), Information Retrieval, 2nd edition.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [1, 2, 3, 4]).choose(seuil.FBeta(2)).threshold
    2
    """

    beta: float = 1
    _: KW_ONLY
    floor: Floor | None = None
    optimum_is_at_positive = True
    max_value_gap = 1

    def __post_init__(self) -> None:
        check_beta(self.beta)
        check_floor(self.floor)

    def value(self, point: OperatingPoint[V]) -> V:
        return point.fbeta(self.beta)

    @property
    def measure(self) -> str:
        return self._text()

    @property
    def beta_if_plain_fbeta(self) -> float | None:
        return self.beta if type(self) is FBeta and self.floor is None else None

    def _text(self) -> str:
        return f"f{format_number(self.beta)}"


class NoGoal(FBeta):
    """Stands for the goal of a threshold that was given without one. Its value is F1."""

    def __str__(self) -> str:
        return "none"


@dataclass(frozen=True)
class Youden(Goal):
    """Maximise Youden's J statistic: sensitivity plus specificity minus 1.

    Parameters
    ----------
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV, optional
        A guarantee that the threshold must also keep.

    See Also
    --------
    FBeta : Maximise the F1 or F-beta score.
    MaxFPR : Guarantee a maximum false positive rate.

    References
    ----------
    Youden (1950), Index for rating diagnostic tests, Cancer 3(1).

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 0, 1, 1], [1, 2, 3, 4]).choose(seuil.Youden()).value
    1.0
    """

    _: KW_ONLY
    floor: Floor | None = None
    optimum_is_at_positive = True

    def __post_init__(self) -> None:
        check_floor(self.floor)

    def value(self, point: OperatingPoint[V]) -> V:
        return point.youden

    @property
    def measure(self) -> str:
        return "youden"

    def _text(self) -> str:
        return "youden"


@dataclass(frozen=True)
class MCC(Goal):
    """The highest Matthews correlation coefficient (MCC) between the flags and the labels.

    Parameters
    ----------
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV, optional
        A guarantee that the threshold must also keep.

    See Also
    --------
    FBeta : A summary of precision and recall that ignores the true negatives.

    References
    ----------
    Matthews (1975), Comparison of the predicted and observed secondary structure of T4 phage
    lysozyme, Biochimica et Biophysica Acta 405(2).

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 0, 1, 1], [1, 2, 3, 4]).choose(seuil.MCC()).value
    1.0
    """

    _: KW_ONLY
    floor: Floor | None = None
    # One more false positive never raises the MCC.
    optimum_is_at_positive = True
    max_value_gap = 2

    def __post_init__(self) -> None:
        check_floor(self.floor)

    def value(self, point: OperatingPoint[V]) -> V:
        return point.mcc

    @property
    def measure(self) -> str:
        return "mcc"

    def _text(self) -> str:
        return "mcc"


@dataclass(frozen=True)
class MinCost(Goal):
    """Cost-sensitive threshold: minimise the mean cost of false positives and false negatives.

    Parameters
    ----------
    fp, fn : float or array-like, default=1
        The cost of a false positive and of a false negative. A column gives each row its own cost,
        such as an amount.
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV, optional
        A guarantee that the threshold must also keep.

    See Also
    --------
    FBeta : Maximise the F1 or F-beta score.
    Evaluation.decision_curve : Compute the net benefit at each threshold.

    References
    ----------
    Elkan (2001), The foundations of cost-sensitive learning, IJCAI.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [1, 2, 3, 4]).choose(seuil.MinCost(fp=1, fn=5)).value
    0.25
    """

    fp: float | ArrayLike = 1
    fn: float | ArrayLike = 1
    _: KW_ONLY
    floor: Floor | None = None
    greater_is_better = False
    optimum_is_at_positive = True

    def __post_init__(self) -> None:
        check_floor(self.floor)
        for name, cost in self._costs.items():
            if not np.ndim(cost) and not (hasattr(cost, "__float__") and 0 <= cost < math.inf):
                raise InputError(f"The cost {name} must be a number from 0, not {cost!r}.")
        if not self.by_row and self.fp == self.fn == 0:
            raise InputError("Both costs are 0, so every threshold is as good. Raise one of them.")

    @property
    def _costs(self) -> dict[str, Any]:
        """The two costs by name. Each is a number, or a column of any library."""
        return {"fp": self.fp, "fn": self.fn}

    @property
    def by_row(self) -> bool:
        return any(map(np.ndim, self._costs.values()))

    def value(self, point: OperatingPoint[V]) -> V:
        if self.by_row:
            raise InputError("Costs for each row need those rows: use Evaluation.choose.")
        fp, fn = map(float, self._costs.values())
        return ratio(fp * point.fp + fn * point.fn, point.total)

    def values_on_grid(self, grid: ThresholdGrid) -> Floats:
        if not self.by_row:
            return super().values_on_grid(grid)
        costs, counts = grid.points("costs"), grid.cumulative_counts("weights")
        return np.asarray(ratio(costs.fp + costs.fn, counts.positives + counts.negatives))

    @property
    def cost_columns(self) -> dict[str, ArrayLike]:
        """The costs that are columns, by their names in messages.

        :meta private:
        """
        return {f"The cost {name}": cost for name, cost in self._costs.items() if np.ndim(cost)}

    def checked_costs(self) -> list[Values]:
        """The two costs, each as a number or as a validated array.

        :meta private:
        """
        return [
            check_amounts(cost, f"The cost {name}") if np.ndim(cost) else cost
            for name, cost in self._costs.items()
        ]

    def costs_of_rows(self, rows: Rows) -> Floats | None:
        if not self.by_row:
            return None
        rows.check_aligned(**self.cost_columns)
        fp, fn = self.checked_costs()
        return np.asarray(np.where(rows.positive, fn, fp), dtype=np.float64)

    def check_cost_length(self, rows: int) -> None:
        for name, cost in self.cost_columns.items():
            if (length := len(check_amounts(cost, name))) != rows:
                raise InputError(f"{name} has {length:,} rows, and the data have {rows:,}.")

    def restricted_to_rows(self, index: Array | slice, share: float) -> Goal:
        fp, fn = (
            np.asarray(cost)[index] if np.ndim(cost) else cost for cost in self.checked_costs()
        )
        return replace(self, fp=fp, fn=fn)

    @property
    def measure(self) -> str:
        return "cost"

    def _text(self) -> str:
        fp, fn = (
            "column" if np.ndim(cost) else format_number(cost) for cost in self._costs.values()
        )
        return f"cost={fp}:{fn}"


@dataclass(frozen=True)
class Top(Goal):
    """Flag the top k rows, or a top share of the rows. The metric is precision at k.

    The budget is never exceeded. Tied rows stay together, so fewer rows may be flagged.

    Parameters
    ----------
    k : int, optional
        A number of rows, whatever their weights. With `sampling_rate`, they are rows of the
        population. `Top(0.05)` is read as a share.
    share : float, optional
        A share of the rows or, with weights, of their sum.
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV, optional
        A guarantee that the threshold must also keep.

    See Also
    --------
    MinPrecision : Guarantee a minimum precision.
    Evaluation.deciles : The gains and lift table.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [1, 2, 3, 4]).choose(seuil.Top(2)).point.flagged
    2
    """

    k: float | None = None
    share: float | None = None
    _: KW_ONLY
    floor: Floor | None = None
    depends_on_labels = False
    is_flag_budget = True
    max_value_gap = 1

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

    def value(self, point: OperatingPoint[V]) -> V:
        return point.precision

    def candidate_thresholds(self, ranking: Ranking) -> Array:
        rows = self.k or (self.share or 1) * sum(c.total("population") for c in ranking.classes)
        # Resamples move the last flagged rank by about its square root.
        reach = int(rows + 8 * math.sqrt(rows) + 8)
        if ranking.weighted and (self.share or ranking.negatives.measure("population") is not None):
            candidates = super().candidate_thresholds(ranking)
        else:
            candidates = ranking.highest(reach)
        if self.k and ranking.weightless is not None:
            return np.union1d(candidates, ranking.weightless.highest(reach))
        return candidates

    def objective_on_grid(self, grid: ThresholdGrid) -> Floats:
        used = grid.points("population").flagged if self.k else grid.points().flagged_share
        return np.where(at_least(np.float64(self.k or self.share), used), used, np.nan)

    def restricted_to_rows(self, index: Array | slice, share: float) -> Goal:
        return replace(self, k=max(1, round(self.k * share))) if self.k else self

    @property
    def measure(self) -> str:
        return "precision"

    def _text(self) -> str:
        return f"top={int(self.k)}" if self.k else f"top={100 * (self.share or 0):.12g}%"
