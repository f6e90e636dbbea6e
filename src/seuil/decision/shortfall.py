"""What to tell someone whose goal cannot be met."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.result import Result, record
from seuil.decision.base import Floor
from seuil.decision.grid import ThresholdGrid
from seuil.decision.search import Search

#: Advice to gather more than this many times the rows would help nobody.
_MOST_GROWTH = 200
_FEW_THRESHOLDS = 2000


@record
class Shortfall(Result):
    """Why a goal is unmet, and what can be promised instead. A field that does not apply is `None`.

    Attributes
    ----------
    reason : str
        "no-positives", "no-negatives", "undefined" (the goal has no value at any threshold),
        "conflict" (each floor can be kept, but not with the rest of the goal), "too-few-rows" (the
        curve keeps the floor, but these rows cannot prove it) or "out-of-reach" (it does not).
    floor : MinPrecision, MinRecall or MaxFPR
        The floor that cannot be kept.
    best_bound : float
        The nearest bound that can be promised on these rows, if that beats chance.
    more_rows : int
        About how many more positives (for `MaxFPR`, negatives) like these would prove the floor.
    best_point : OperatingPoint
        The threshold that keeps `best_bound`, and what it gives on these rows, counted in rows.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0] * 9 + [1] * 9, range(18)).choose("recall=0.9").shortfall.more_rows
    13
    """

    reason: str
    floor: Floor | None = None
    best_bound: float | None = None
    more_rows: int | None = None
    best_point: OperatingPoint | None = dataclasses.field(default=None, repr=False)


def explain(search: Search) -> Shortfall:
    """The shortfall of a search that found no threshold."""
    ranking = search.ranking
    if not len(ranking.positives):
        return Shortfall("no-positives")
    grid = ThresholdGrid.of(ranking, ranking.thresholds)
    floor = next((floor for floor in search.goal.floors if not floor._allows(grid).any()), None)
    if not len(ranking.negatives) and (floor is None or not floor.is_minimum):
        return Shortfall("no-negatives")
    if floor is None:
        return Shortfall("conflict" if search.goal.floors else "undefined")
    best, point = _best_offer(search, floor, grid)
    if (growth := _growth(floor, grid)) is None:
        return Shortfall("out-of-reach", floor, best, None, point)
    rows = (ranking.positives if floor.is_minimum else ranking.negatives).total("rows")
    return Shortfall("too-few-rows", floor, best, math.ceil(rows * (growth - 1) - 1e-3), point)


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


def _best_offer(
    search: Search, floor: Floor, grid: ThresholdGrid
) -> tuple[float | None, OperatingPoint | None]:
    """The nearest bound and its point, unless flagging at random would do as well."""
    if (bound := _best_bound(floor, grid)) is None:
        return None, None
    alone = dataclasses.replace(floor._with_bound(bound), floor=None)  # type: ignore[type-var]
    if (threshold := Search(search.ranking, alone).threshold) is None:
        return None, None
    point = search.ranking.at(threshold)
    precision = min(point.precision, bound) if floor.metric == "precision" else point.precision
    if precision <= point.prevalence * (1 + 1e-9):
        return None, None
    return bound, search.ranking.rows_at(threshold)


def _best_bound(floor: Floor, grid: ThresholdGrid) -> float | None:
    """The nearest looser bound, of two significant digits, that can be promised."""
    small = np.concatenate([np.arange(10, 100) / 10**digits for digits in (6, 5, 4, 3, 2)])
    if floor.is_minimum:
        bounds = np.concatenate([small[-180:], np.arange(991, 1000) / 1000])
        bounds = bounds[bounds < floor.bound]
    else:
        bounds = small[small > floor.bound][::-1]

    def kept_at(bound: float) -> bool:
        return bool(floor._with_bound(float(bound))._allows(grid).any())

    if floor.metric == "precision" and len(grid.thresholds) <= _FEW_THRESHOLDS:
        # The sequences' starts move with the bound, so a bisection can miss some.
        observed = np.max(grid.cumulative_counts("weights").points().precision)
        return next(filter(kept_at, bounds[bounds <= observed][::-1].tolist()), None)
    kept, refused = -1, len(bounds)
    while refused - kept > 1:
        middle = (kept + refused) // 2
        kept, refused = (middle, refused) if kept_at(bounds[middle]) else (kept, middle)
    return float(bounds[kept]) if kept >= 0 else None


def _growth(floor: Floor, grid: ThresholdGrid) -> float | None:
    """How many times more rows, spread as these are, would let the floor be promised."""
    as_read = dataclasses.replace(floor, confidence_level=None)._allows(grid)  # type: ignore[type-var]
    if not as_read.any():
        return None
    grid = grid.around(int(as_read.argmax()))[0]
    refused, kept = 1.0, float(_MOST_GROWTH)
    if not floor._allows(grid.scaled(rows=kept)).any():
        return None
    for _ in range(20):
        middle = math.sqrt(refused * kept)
        enough = floor._allows(grid.scaled(rows=middle)).any()
        refused, kept = (refused, middle) if enough else (middle, kept)
    return kept
