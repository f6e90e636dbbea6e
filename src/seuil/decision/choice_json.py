"""A choice as a JSON document: for a command's output, its own file, or a model file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from seuil.core.confusion import LIKELIHOOD_RATIOS, METRICS, OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.types import Values
from seuil.decision.base import Floor, Goal, replace_in_floors
from seuil.decision.cap import check_cap
from seuil.decision.floor_check import FloorCheck
from seuil.decision.forecast import Details, Expected, ScoreSummary, Uncertainty
from seuil.decision.goals import NoGoal
from seuil.decision.parsing import parse_goal
from seuil.decision.shortfall import Shortfall
from seuil.inference.interval import Interval

T = TypeVar("T")

_CELLS = ("tp", "fp", "fn", "tn")
_SHARES = ("shares", "positive_shares")
_FIGURES = ("precision", "recall", "f1", "value")
_BOUNDS = ("estimate", "low", "high", "method")
#: The errors that reading a document of the wrong shape can raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class NamedGoal(Goal):
    """A user's own goal, or costs for each row: a file holds the name, but no code and no row."""

    name: str
    measured_by: str
    floor: Floor | None = None

    def value(self, point: OperatingPoint[Any]) -> Values:
        raise InputError(f"A file holds only the name of the goal {self.name}. Pass the goal.")

    @property
    def measure(self) -> str:
        return self.measured_by

    def _text(self) -> str:
        return self.name


def encode(choice: Any, *, stored: bool = True) -> dict[str, Any]:
    """A `Choice` as a document. Every key is there whether or not the goal is met.

    Unless it is `stored`, the document leaves out what only `decode` reads.
    """
    goal, details, point = choice.goal, choice.details, choice.shareable_point
    expected, rows = details.expected, details.rows
    forecasts = {name: choice.interval(name) for name in _FIGURES} if expected else {}
    checks = {check.floor: check for check in choice.floor_checks}
    document = {
        "threshold": choice.threshold,
        "at_most": choice.at_most,
        "per_day": choice.per_day,
        "score_negated": choice.score_negated,
        "goal": None if isinstance(goal, NoGoal) else str(goal),
        "chosen": choice.chosen,
        "met": choice.met,
        "proved": choice.proved,
        "floors": [_floor(floor, checks.get(floor)) for floor in goal.floors],
        "approximate": choice.approximate,
        "weight_name": choice.weight_name,
        "value": choice.value,
        "expected": {name: expected and getattr(expected, name) for name in _FIGURES}
        | (_cells(expected.point) if expected else {}),
        "expected_intervals": {name: _bounds(found) for name, found in forecasts.items()},
        "about_as_good": details.about_as_good,
        "population": details.population and _cells(details.population),
        "shortfall": details.shortfall,
    }
    if not stored:
        metrics = {
            name: getattr(choice.point, name, None) for name in (*METRICS, *LIKELIHOOD_RATIOS)
        }
        cells = _cells(point) if point else dict.fromkeys(_CELLS)
        return document | cells | metrics | {"in_rows": rows and _cells(rows)}
    return document | {
        "message": choice.message,
        "pos_label": choice.pos_label,
        "classes": list(dict(choice.classes).items()),
        "measure": goal.measure,
        "intervals": {n: [f.low, f.high] for n, f in forecasts.items() if n != "value"},
        "observed": point and _cells(point) | {"value": choice.value},
        "observed_rows": rows and _cells(rows),
        "unpromised_value": details.unpromised_value,
        "cost_by_amount": details.cost_by_amount,
        "caveats": [{"code": code, "values": values} for code, values in details.caveats],
        "uncertainty": details.uncertainty,
        "scores": details.scores,
    }


def _floor(floor: Floor, check: FloorCheck | None) -> dict[str, Any]:
    stated = {name: getattr(floor, name) for name in ("metric", "bound", "confidence_level")}
    stated |= {"clinical": True} if floor.clinical else {}
    if check is None:
        return stated
    return stated | {"floor": str(floor), "verdict": check.verdict} | _bounds(check.interval)


def _bounds(interval: Any) -> dict[str, Any]:
    return {name: getattr(interval, name) for name in _BOUNDS}


def decode(document: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the `Choice` that `encode` made this document of."""
    goal, weight_name = _goal(document), str(document["weight_name"])
    threshold = None if document["threshold"] is None else _threshold(document["threshold"])
    point = value = None
    details: dict[str, Any] = {
        "caveats": tuple((str(c["code"]), dict(c["values"])) for c in document["caveats"]),
        "scores": _optional(_summary, document["scores"]),
    }
    if threshold is None:
        details["shortfall"] = _shortfall(document["shortfall"], goal)
    elif document["observed"] is not None:
        at = partial(_read_point, threshold=threshold)
        point = at(document["observed"]).weighted_by(weight_name)
        value = _number(document["observed"]["value"])
        precision, recall, f1, worth = (_number(document["expected"][name]) for name in _FIGURES)
        forecast = at(document["expected"])
        details |= {
            "expected": Expected(precision, recall, f1, worth, forecast, weight_name),
            "uncertainty": _optional(_uncertainty, document["uncertainty"]),
            "about_as_good": _optional(_range, document["about_as_good"]),
            "rows": _optional(at, document["observed_rows"]),
            "population": _optional(at, document["population"]),
            "unpromised_value": _optional(float, document["unpromised_value"]),
            "cost_by_amount": _optional(float, document["cost_by_amount"]),
        }
    floors = zip(goal.floors, document["floors"], strict=True)
    return {
        "goal": goal,
        "threshold": threshold,
        "point": point,
        "value": value,
        "approximate": bool(document["approximate"]),
        "weight_name": weight_name,
        "chosen": bool(document["chosen"]),
        "floor_checks": tuple(_check(f, own, weight_name) for f, own in floors if "verdict" in own),
        "at_most": _optional(check_cap, document["at_most"]),
        "per_day": bool(document["per_day"]),
        "score_negated": bool(document["score_negated"]),
        "classes": tuple({label: bool(is_in) for label, is_in in document["classes"]}.items()),
        "details": Details(**details),
    }


def _shortfall(document: Mapping[str, Any], goal: Goal) -> Shortfall:
    return Shortfall(
        reason=str(document["reason"]),
        floor=next((floor for floor in goal.floors if str(floor) == document["floor"]), None),
        best_bound=_optional(float, document["best_bound"]),
        more_rows=_optional(int, document["more_rows"]),
        rows_to_label=_optional(str, document["rows_to_label"]),
        more_positives=_optional(int, document["more_positives"]),
        more_negatives=_optional(int, document["more_negatives"]),
        best_point=_optional(
            lambda p: _read_point(p, _threshold(p["threshold"])), document["best_point"]
        ),
    )


def _check(floor: Floor, document: Mapping[str, Any], weight_name: str) -> FloorCheck:
    estimate, low, high = (_number(document[name]) for name in _BOUNDS[:3])
    interval = Interval(floor.metric, estimate, low, high, 0.95, str(document["method"]))
    return FloorCheck(floor, interval, _optional(str, document["verdict"]), weight_name)


def from_version_1(document: Mapping[str, Any]) -> dict[str, Any]:
    """The version 2 document that gives the same figures."""
    uncertainty, scores, gap = (document[key] for key in ("uncertainty", "scores", "shortfall"))
    if uncertainty is not None:
        unseen = _unseen_weights_of_version_1(document["expected"], uncertainty)
        uncertainty = uncertainty | {"unseen_weights": unseen, "unseen_cost": None}
    if not document["met"]:  # `more_rows` counted the rows of one class
        counted = "more_negatives" if str(gap["floor"]).startswith("fpr") else "more_positives"
        unknown = dict.fromkeys(("more_rows", "more_positives", "more_negatives", "rows_to_label"))
        gap = gap | unknown | {counted: gap["more_rows"]}
    return {
        **document,
        **dict.fromkeys(("at_most", "population")),
        **dict.fromkeys(("per_day", "score_negated"), False),
        "chosen": True,
        "threshold": document["threshold"] if document["met"] else None,
        "uncertainty": uncertainty,
        "scores": None if scores is None else scores | {"shares": None, "positive_shares": None},
        "shortfall": gap,
    }


def _unseen_weights_of_version_1(
    expected: Mapping[str, Any], uncertainty: Mapping[str, Any]
) -> list[float]:
    """Version 1 stored each class's largest weight, and derived that of a false positive."""
    positive, negative = uncertainty["largest_weights"]
    sums, squared = np.array([[expected[cell] for cell in _CELLS], uncertainty["squared_weights"]])
    typical = ratio(squared[:2] + squared[2:], sums[:2] + sums[2:])
    false_positive = np.fmax(positive * ratio(typical[1], typical[0]), math.sqrt(squared[1]))
    return [positive, min(float(false_positive), negative), positive, negative]


def _cells(point: OperatingPoint) -> dict[str, Any]:
    return dict(zip(_CELLS, point.cells, strict=True))


def _read_point(cells: Mapping[str, Any], threshold: float) -> OperatingPoint:
    counts = [_number(cells[cell]) for cell in _CELLS]
    if not all(0 <= count < math.inf for count in counts):
        raise ValueError("a count is not a number from 0")
    return OperatingPoint(threshold, *counts)


def _number(value: Any) -> float:
    return value if isinstance(value, int) else float("nan" if value is None else value)


def _optional(read: Callable[[Any], T], value: Any) -> T | None:
    return None if value is None else read(value)


def _range(ends: Any) -> tuple[float, float]:
    low, high = map(_threshold, ends)
    return low, high


def _threshold(value: Any) -> float:
    if (type(value) not in (int, float) and value not in ("inf", "-inf")) or value != value:
        raise ValueError(f"{value!r} is not a threshold")
    return _number(value)


def _four(values: Any) -> tuple[float, ...]:
    tp, fp, fn, tn = map(float, values)
    return tp, fp, fn, tn


def _uncertainty(document: Mapping[str, Any]) -> Uncertainty:
    return Uncertainty(
        squared_weights=_four(document["squared_weights"]),
        unseen_weights=_four(document["unseen_weights"]),
        design_effects={str(name): _number(v) for name, v in document["design_effects"].items()},
        value_error=_number(document["value_error"]),
        unseen_cost=_optional(float, document["unseen_cost"]),
    )


def _summary(document: Mapping[str, Any]) -> ScoreSummary:
    edges = tuple(map(_threshold, document["edges"]))
    rows, positives = (tuple(map(int, document[name])) for name in ("rows", "positives"))
    counted = all(0 <= p <= n for p, n in zip(positives, rows, strict=True)) and sum(rows) > 0
    if not (counted and len(rows) == len(edges) + 1 and list(edges) == sorted(set(edges))):
        raise ValueError("its summary of the scores does not add up")
    shares = (_optional(lambda v: tuple(map(float, v)), document[name]) for name in _SHARES)
    return ScoreSummary(edges, rows, positives, bool(document["probabilities"]), *shares)


def _goal(document: Mapping[str, Any]) -> Goal:
    if document["goal"] is None:
        return NoGoal()
    text = str(document["goal"])
    try:
        goal: Goal | None = parse_goal(text)
    except InputError:
        goal = None
    # A user's own class may bear the name of a built-in goal, such as `MCC`.
    if goal is None or goal.measure != document["measure"]:
        name, _, floors = text.partition(",")
        floor: Any = parse_goal(floors) if document["floors"] else None
        goal = NamedGoal(name, str(document["measure"]), floor)
    changes = [
        {"confidence_level": stated["confidence_level"]}
        | ({"clinical": True} if stated.get("clinical") and not parsed.clinical else {})
        for parsed, stated in zip(goal.floors, document["floors"], strict=True)
    ]
    return replace_in_floors(goal, changes)
