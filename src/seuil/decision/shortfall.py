"""What to tell someone whose goal cannot be met."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from seuil.core.result import Result
from seuil.decision.floors import Floor
from seuil.decision.ladder import Ladder
from seuil.decision.search import Search

#: Advice to gather more than this many times the rows would help nobody.
_MOST_GROWTH = 200
_FEW_LEVELS = 2000


@dataclass(frozen=True, repr=False)
class Shortfall(Result):
    """Why a goal is unmet. `reason` is a code; the other fields are `None` where they do not apply.

    Reasons: "no-positives", "no-negatives", "undefined" (the goal has no value at any threshold),
    "conflict" (each floor can be kept, but not with the rest of the goal), "too-few-rows" (the
    curve keeps the floor, but these rows cannot prove it) and "out-of-reach" (it does not).
    """

    reason: str
    floor: Floor | None = None
    #: The nearest bound that can be promised on these rows.
    best_bound: float | None = None
    #: About how many more positives (for `MaxFPR`, negatives) like these would prove the floor.
    more_rows: int | None = None


def explain(search: Search) -> Shortfall:
    """The shortfall of a search that found no threshold."""
    ranking = search.ranking
    if not len(ranking.positives):
        return Shortfall("no-positives")
    ladder = Ladder.of(ranking, ranking.levels)
    floor = next((floor for floor in search.goal.floors if not floor.allows(ladder).any()), None)
    if not len(ranking.negatives) and (floor is None or not floor.is_minimum):
        return Shortfall("no-negatives")
    if floor is None:
        return Shortfall("conflict" if search.goal.floors else "undefined")
    best = _best_bound(floor, ladder)
    growth = _growth(floor, ladder)
    if growth is None:
        return Shortfall("out-of-reach", floor, best)
    rows = (ranking.positives if floor.is_minimum else ranking.negatives).total("rows")
    return Shortfall("too-few-rows", floor, best, math.ceil(rows * (growth - 1) - 1e-3))


def _best_bound(floor: Floor, ladder: Ladder) -> float | None:
    """The nearest looser bound, of two significant digits, that can be promised."""
    small = np.concatenate([np.arange(10, 100) / 10**digits for digits in (6, 5, 4, 3, 2)])
    if floor.is_minimum:
        bounds = np.concatenate([small[-180:], np.arange(991, 1000) / 1000])
        bounds = bounds[bounds < floor.bound]
    else:
        bounds = small[small > floor.bound][::-1]
    if floor.metric == "precision" and len(ladder.levels) <= _FEW_LEVELS:
        # The walks' starts move with the bound, so with few positives a bisection can miss some.
        return next((b for b in bounds[::-1].tolist() if floor.at(b).allows(ladder).any()), None)
    kept, refused = -1, len(bounds)
    while refused - kept > 1:
        middle = (kept + refused) // 2
        if floor.at(float(bounds[middle])).allows(ladder).any():
            kept = middle
        else:
            refused = middle
    return float(bounds[kept]) if kept >= 0 else None


def _growth(floor: Floor, ladder: Ladder) -> float | None:
    """How many times more rows, spread as these are, would let the floor be promised."""
    as_read = dataclasses.replace(floor, confidence_level=None)  # type: ignore[type-var]
    if not as_read.allows(ladder).any():
        return None
    ladder = ladder.around(int(as_read.allows(ladder).argmax()))[0]
    refused, kept = 1.0, float(_MOST_GROWTH)
    if not floor.allows(ladder.scaled(rows=kept)).any():
        return None
    for _ in range(20):
        middle = math.sqrt(refused * kept)
        if floor.allows(ladder.scaled(rows=middle)).any():
            kept = middle
        else:
            refused = middle
    return kept
