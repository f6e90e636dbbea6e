"""A choice as JSON, in its own file or in a model file. docs/choice-file.md has the format."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from seuil.core.atomic import atomic_path
from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.errors import InputError
from seuil.core.types import PathName, Values
from seuil.decision.base import Floor, Goal, with_confidence
from seuil.decision.forecast import Details, Expected, ScoreSummary, Uncertainty
from seuil.decision.parsing import parse_goal
from seuil.decision.shortfall import Shortfall

T = TypeVar("T")

FORMAT, VERSION = "seuil-choice", 2
_MOST_BYTES = 2**20
_CELLS = ("tp", "fp", "fn", "tn")
_SHARES = ("shares", "positive_shares")
_FIGURES = ("precision", "recall", "f1", "value")
#: What reading a document of the wrong shape can raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class NamedGoal(Goal):
    """A user's own goal, or costs for each row: a file holds the name, but no code and no row."""

    name: str
    measured_by: str
    floor: Floor | None = None

    def value(self, point: OperatingPoint) -> Values:
        raise InputError(f"A file holds only the name of the goal {self.name}. Pass it anew.")

    @property
    def measure(self) -> str:
        return self.measured_by

    def _text(self) -> str:
        return self.name


def write(document: Mapping[str, Any], path: PathName) -> None:
    """Write a choice's document, a key a line."""
    whole = {"format": FORMAT, "version": VERSION, **document}
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in whole.items())
    with atomic_path(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "ascii")


def is_choice_file(path: PathName) -> bool:
    """Whether a file is meant as a choice, by its suffix or by its first bytes."""
    with suppress(OSError), Path(path).open("rb") as file:
        if FORMAT.encode() in file.read(256):
            return True
    return Path(path).suffix.lower() == ".json"


def read(path: PathName, build: Callable[[Mapping[str, Any]], T]) -> T:
    """What `build` makes of the document in a choice file."""
    try:
        with Path(path).open("rb") as file:
            text = file.read(_MOST_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its name.") from error
    if text and FORMAT.encode() not in text.replace(b"\0", b""):
        raise InputError(
            f"{path} is not a seuil choice file. Pass one that `seuil evaluate --save` or "
            "Choice.save wrote; a model file opens with seuil.load."
        )
    try:
        document = json.loads(text)
        if document["version"] <= VERSION:
            if not document["met"]:
                raise ValueError("it has no threshold")
            choice = build(from_version_1(document) if document["version"] == 1 else document)
            # The histogram has an edge at the threshold that the figures are about.
            threshold, scores = _threshold(document["threshold"]), document["scores"]
            if scores and math.isfinite(threshold) and threshold not in scores["edges"]:
                raise ValueError("its threshold was changed, so its figures and promise are void")
            return choice
    except MALFORMED as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"The choice file {path} is damaged: {fault}. Copy it again, or save it anew."
        ) from error
    raise InputError(
        f"{path} is in version {document['version']} of the choice format, and this seuil reads "
        f"up to version {VERSION}: a newer seuil wrote it. Upgrade seuil."
    )


def encode(choice: Any) -> dict[str, Any]:
    """A `Choice` as a document. Every key is there whether or not the goal is met."""
    goal, details = choice.goal, choice._details
    expected, shortfall = details.expected, details.shortfall
    intervals = {name: choice.interval(name) for name in _FIGURES[:3]} if choice else {}
    return {
        "threshold": choice.threshold,
        "met": choice.met,
        "goal": str(goal),
        "message": choice.message,
        "pos_label": choice.pos_label,
        "floors": [
            {"metric": f.metric, "bound": f.bound, "confidence_level": f.confidence_level}
            for f in goal.floors
        ],
        "approximate": choice.approximate,
        "measure": goal.measure,
        "weight_name": choice.weight_name,
        "expected": expected
        and {n: getattr(expected, n) for n in _FIGURES} | _cells(expected.point),
        "intervals": {name: [found.low, found.high] for name, found in intervals.items()},
        "about_as_good": details.about_as_good,
        "observed": choice.point and _cells(choice.point) | {"value": choice.value},
        "observed_rows": details.rows and _cells(details.rows),
        "population": details.population and _cells(details.population),
        "unpromised_value": details.unpromised_value,
        "cost_by_amount": details.cost_by_amount,
        "shortfall": shortfall
        and shortfall._fields() | {"best_point": _point(shortfall.best_point)},
        "caveats": [{"code": code, "values": values} for code, values in details.caveats],
        "classes": list(dict(choice._classes).items()),
        "uncertainty": details.uncertainty,
        "scores": details.scores,
    }


def decode(document: Mapping[str, Any]) -> tuple[Any, ...]:
    """The fields of the `Choice` that `encode` made this document of."""
    goal = _goal(document)
    approximate, weight_name = bool(document["approximate"]), str(document["weight_name"])
    threshold = point = value = None
    details: dict[str, Any] = {
        "caveats": tuple((str(c["code"]), dict(c["values"])) for c in document["caveats"]),
        "scores": document["scores"] and _summary(document["scores"]),
    }
    if document["met"]:
        threshold, value = _threshold(document["threshold"]), _number(document["observed"]["value"])
        point, forecast = (_read_point(document[p], threshold) for p in ("observed", "expected"))
        point = point._weighted_by(weight_name)
        precision, recall, f1, worth = (_number(document["expected"][name]) for name in _FIGURES)
        low, high = map(_threshold, document["about_as_good"])
        rows, population = document["observed_rows"], document["population"]
        details |= {
            "expected": Expected(precision, recall, f1, worth, forecast, weight_name),
            "uncertainty": document["uncertainty"] and _uncertainty(document["uncertainty"]),
            "about_as_good": (low, high),
            "rows": rows and _read_point(rows, threshold),
            "population": population and _read_point(population, threshold),
            "unpromised_value": _optional(document["unpromised_value"]),
            "cost_by_amount": _optional(document["cost_by_amount"]),
        }
    else:
        gap = document["shortfall"]
        best, counts = gap["best_point"], ("more_rows", "more_positives", "more_negatives")
        details["shortfall"] = Shortfall(
            reason=str(gap["reason"]),
            floor=next((floor for floor in goal.floors if str(floor) == gap["floor"]), None),
            best_bound=_optional(gap["best_bound"]),
            rows_to_label=gap["rows_to_label"],
            best_point=best and _read_point(best, _threshold(best["threshold"])),
            **{name: None if gap[name] is None else int(gap[name]) for name in counts},
        )
    classes = tuple({label: bool(positive) for label, positive in document["classes"]}.items())
    return goal, threshold, point, value, approximate, weight_name, classes, Details(**details)


def from_version_1(document: Mapping[str, Any]) -> dict[str, Any]:
    """The version 2 document that gives the same figures."""
    uncertainty, scores, gap = (document[key] for key in ("uncertainty", "scores", "shortfall"))
    if uncertainty:
        unseen = _unseen_weights_of_version_1(document["expected"], uncertainty)
        uncertainty = uncertainty | {"unseen_weights": unseen, "unseen_cost": None}
    if not document["met"]:  # `more_rows` counted the rows of one class
        counted = "more_negatives" if str(gap["floor"]).startswith("fpr") else "more_positives"
        unknown = dict.fromkeys(("more_rows", "more_positives", "more_negatives", "rows_to_label"))
        gap = gap | unknown | {counted: gap["more_rows"]}
    return {
        **document,
        "population": None,
        "uncertainty": uncertainty,
        "scores": scores and scores | {"shares": None, "positive_shares": None},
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


def _point(point: OperatingPoint | None) -> dict[str, Any] | None:
    return None if point is None else {"threshold": point.threshold} | _cells(point)


def _read_point(cells: Mapping[str, Any], threshold: float) -> OperatingPoint:
    counts = [_number(cells[cell]) for cell in _CELLS]
    if not all(0 <= count < math.inf for count in counts):
        raise ValueError("a count is not a number from 0")
    return OperatingPoint(threshold, *counts)


def _number(value: Any) -> float:
    return value if isinstance(value, int) else float("nan" if value is None else value)


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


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
        unseen_cost=_optional(document["unseen_cost"]),
    )


def _summary(document: Mapping[str, Any]) -> ScoreSummary:
    edges = tuple(map(_threshold, document["edges"]))
    rows, positives = (tuple(map(int, document[name])) for name in ("rows", "positives"))
    counted = all(0 <= p <= n for p, n in zip(positives, rows, strict=True)) and sum(rows) > 0
    if not (counted and len(rows) == len(edges) + 1 and list(edges) == sorted(set(edges))):
        raise ValueError("its summary of the scores does not add up")
    shares = (document[name] and tuple(map(float, document[name])) for name in _SHARES)
    return ScoreSummary(edges, rows, positives, bool(document["probabilities"]), *shares)


def _goal(document: Mapping[str, Any]) -> Goal:
    text = str(document["goal"])
    levels = [floor["confidence_level"] for floor in document["floors"]]
    try:
        goal: Goal | None = parse_goal(text)
    except InputError:
        goal = None
    # A user's own class may bear the name of a built-in goal, such as `MCC`.
    if goal is None or goal.measure != document["measure"]:
        name, _, floors = text.partition(",")
        floor: Any = parse_goal(floors) if levels else None
        goal = NamedGoal(name, str(document["measure"]), floor)
    return with_confidence(goal, levels)
