"""The explanation of a goal that cannot be met, and the nearest goal that can."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.result import Result, record
from seuil.core.types import Values
from seuil.decision.base import Floor
from seuil.decision.grid import ThresholdGrid
from seuil.decision.search import Search

#: Advice to gather more than this many times the rows would not be practical.
_MAX_GROWTH = 200
_FEW_THRESHOLDS = 2000


@record
class Shortfall(Result):
    """Why a goal is not met, what can be guaranteed instead, and how many more labels are needed.

    A field that does not apply is `None`.

    Attributes
    ----------
    reason : str
        "no-positives", "no-negatives", "undefined" (the goal has no value at any threshold),
        "conflict" (each floor can be kept, but not with the rest of the goal), "too-few-rows" (the
        curve keeps the floor, but these rows cannot prove it) or "out-of-reach" (it does not).
    floor : MinPrecision, MinRecall, MaxFPR or MinNPV
        The floor that cannot be kept.
    best_bound : float
        The nearest bound that can be guaranteed on these rows, if that beats chance.
    more_rows : int
        About how many more rows to label, like these ones, to prove the floor.
    rows_to_label : {"any", "flagged", "unflagged"}
        Where to draw them. A stratified sample may lack labels on one side of the threshold only.
    more_positives, more_negatives : int
        Where any rows will do, how many of them belong to the class that the floor is about:
        the negatives for `MaxFPR` and `MinNPV`, and the positives for the other floors.
    best_point : OperatingPoint
        The threshold that keeps `best_bound`, and what it gives on these rows, counted in rows.

    See Also
    --------
    Choice.shortfall : Why a goal is not met.
    sample_size : How many labels are needed to prove a floor.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0] * 9 + [1] * 9, range(18)).choose("recall=0.9").shortfall.more_rows
    26
    """

    reason: str
    floor: Floor | None = None
    best_bound: float | None = None
    more_rows: int | None = None
    rows_to_label: str | None = None
    more_positives: int | None = None
    more_negatives: int | None = None
    best_point: OperatingPoint | None = dataclasses.field(default=None, repr=False)


def explain(search: Search) -> Shortfall:
    """The shortfall of a search that found no threshold."""
    ranking = search.ranking
    if not len(ranking.positives):
        return Shortfall("no-positives")
    grid = ThresholdGrid.of(ranking, ranking.reachable(ranking.thresholds))
    if not len(grid.thresholds):  # the cap leaves out every positive
        return Shortfall("undefined")
    floor = next(
        (floor for floor in search.goal.floors if not floor.allowed_on_grid(grid).any()), None
    )
    if not len(ranking.negatives) and (floor is None or floor.metric in ("fpr", "npv")):
        return Shortfall("no-negatives")
    if floor is None:
        return Shortfall("conflict" if search.goal.floors else "undefined")
    best, point = _best_alternative(search, floor, grid)
    shortfall = Shortfall("out-of-reach", floor, best, best_point=point)
    as_read = dataclasses.replace(floor, confidence_level=None).allowed_on_grid(grid)  # type: ignore[type-var]
    if not as_read.any():
        return shortfall
    lacking = _labels_needed(floor, grid.around(int(as_read.argmax()))[0])
    return dataclasses.replace(shortfall, reason="too-few-rows", **lacking)


def _labels_needed(floor: Floor, grid: ThresholdGrid) -> dict[str, Any]:
    """The fields of a `Shortfall` that say which labels would prove a floor; none if too many."""
    rows, weighting = grid.cumulative_counts("rows").points(), grid.weighting()

    def more(count: Values, growth: float) -> int:
        return math.ceil(float(np.max(count)) * (growth - 1) - 1e-3)

    if weighting.stratified and floor.metric in ("recall", "npv"):
        growth, index = _growth(floor, grid.with_more_unflagged_labels)
        if growth:
            return {"more_rows": more(rows.unflagged[index], growth), "rows_to_label": "unflagged"}
    growth, index = _growth(floor, lambda factor: grid.scaled(rows=factor))
    if not growth:
        return {}
    if len(weighting.borders) and floor.metric == "precision":
        return {"more_rows": more(rows.flagged[index], growth), "rows_to_label": "flagged"}
    class_ = "negatives" if floor.metric in ("fpr", "npv") else "positives"
    return {
        "more_rows": more(rows.total, growth),
        "rows_to_label": "any",
        f"more_{class_}": more(getattr(rows, class_), growth),
    }


def distance_from_floors(search: Search) -> float:
    """How far the best confidence bounds fall short of an unmet goal's floors, from 0 to 1 each."""
    from seuil.inference.proportions import lower_bound  # SciPy loads slowly

    grid, distance = search.grid, 0.0
    for floor in search.goal.floors:
        alpha = 1 - (floor.confidence_level or 0.5)
        metric = floor.metric if floor.is_minimum else "specificity"
        bounds = lower_bound(*grid.proportion(metric, alpha), alpha)
        wanted = floor.bound if floor.is_minimum else 1 - floor.bound
        distance += wanted - min(float(np.nanmax(bounds, initial=0)), wanted)
    return distance


def _best_alternative(
    search: Search, floor: Floor, grid: ThresholdGrid
) -> tuple[float | None, OperatingPoint | None]:
    """The nearest bound and its point, unless flagging at random would do as well."""
    if (bound := _best_bound(floor, grid)) is None:
        return None, None
    alone = dataclasses.replace(floor.with_bound(bound), floor=None)  # type: ignore[type-var]
    if (threshold := Search(search.ranking, alone).threshold) is None:
        return None, None
    point = search.ranking.at(threshold)
    precision = min(point.precision, bound) if floor.metric == "precision" else point.precision
    trivial = floor.metric == "npv" and bound <= point.baseline_accuracy
    if trivial or precision <= point.prevalence * (1 + 1e-9):
        return None, None
    return bound, search.ranking.rows_at(threshold)


def _best_bound(floor: Floor, grid: ThresholdGrid) -> float | None:
    """The nearest looser bound, of two significant digits, that can be guaranteed."""
    small = np.concatenate([np.arange(10, 100) / 10**digits for digits in (6, 5, 4, 3, 2)])
    if floor.is_minimum:
        bounds = np.concatenate([small[-180:], np.arange(991, 1000) / 1000])
        if floor.metric == "npv":  # with a rare class, every useful bound is close to 1
            bounds = np.append(bounds, np.arange(9991, 10_000) / 10_000)
        bounds = bounds[bounds < floor.bound]
    else:
        bounds = small[small > floor.bound][::-1]

    def kept_at(bound: float) -> bool:
        return bool(floor.with_bound(float(bound)).allowed_on_grid(grid).any())

    if floor.metric in ("precision", "npv") and len(grid.thresholds) <= _FEW_THRESHOLDS:
        # The sequences' starts move with the bound, so a bisection can miss some.
        observed = np.fmax.reduce(getattr(grid.cumulative_counts("weights").points(), floor.metric))
        return next(filter(kept_at, bounds[bounds <= observed][::-1].tolist()), None)
    kept, refused = -1, len(bounds)
    while refused - kept > 1:
        middle = (kept + refused) // 2
        kept, refused = (middle, refused) if kept_at(bounds[middle]) else (kept, middle)
    return float(bounds[kept]) if kept >= 0 else None


def _growth(floor: Floor, grown: Callable[[float], ThresholdGrid]) -> tuple[float | None, int]:
    """The least factor for which a `grown` grid proves the floor; and its lowest such threshold."""
    refused, kept = 1.0, float(_MAX_GROWTH)
    if not floor.allowed_on_grid(grown(kept)).any():
        return None, 0
    for _ in range(20):
        middle = math.sqrt(refused * kept)
        refused, kept = (
            (refused, middle) if floor.allowed_on_grid(grown(middle)).any() else (middle, kept)
        )
    return kept, int(floor.allowed_on_grid(grown(kept)).argmax())
