"""The test of a floor at one threshold that was set on other rows."""

from __future__ import annotations

import math

from seuil.core.ranking import Ranking
from seuil.core.result import Described, record
from seuil.decision.base import Floor, Goal
from seuil.inference.interval import Interval

KEPT, BROKEN, NOT_SHOWN_BROKEN = "kept", "broken", "not shown broken"


@record
class FloorCheck(Described):
    """What one set of rows says of a floor, at a threshold that was set on other rows.

    Attributes
    ----------
    floor : MinPrecision, MinRecall, MinNPV or MaxFPR
        The floor that is tested.
    interval : Interval
        The 95% confidence interval of its metric.
    verdict : {"kept", "broken", "not shown broken"} or None
        "kept" if the rows prove the floor at its confidence level, "broken" if the interval
        excludes it, and `None` if the metric is undefined.
    weight_name : str
        What the metric is a share of; empty if that is rows.

    Examples
    --------
    >>> import seuil
    >>> ev = seuil.evaluate([0] * 50 + [1] * 50, range(100))
    >>> ev.choose("recall=0.9", threshold=75).floor_checks[0].verdict
    'broken'
    """

    floor: Floor
    interval: Interval
    verdict: str | None
    weight_name: str


def check_floors(ranking: Ranking, threshold: float, goal: Goal) -> tuple[FloorCheck, ...]:
    """Test each of a goal's floors once, on all of a ranking's rows."""
    from seuil.inference.intervals import interval  # SciPy loads slowly

    def check(floor: Floor) -> FloorCheck:
        found = proof = interval(ranking, floor.metric, threshold=threshold)
        if one_sided := floor.confidence_level:
            level = max(2 * one_sided - 1, 0.5)
            proof = interval(ranking, floor.metric, threshold=threshold, confidence_level=level)
        worst, best = (proof.low, found.high) if floor.is_minimum else (proof.high, found.low)
        verdict: str | None = NOT_SHOWN_BROKEN if floor.holds(best) else BROKEN
        if math.isnan(found.estimate):
            verdict = None
        elif floor.holds(worst if one_sided else found.estimate):
            verdict = KEPT
        return FloorCheck(floor, found, verdict, ranking.weight_name)

    return tuple(map(check, goal.floors))
