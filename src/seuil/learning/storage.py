"""The model file: gzipped JSON. Every release must read each format in docs/training.md."""

from __future__ import annotations

import dataclasses
import gzip
import json
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.strict import strict
from seuil.core.types import Array, Values
from seuil.decision.choice import Choice, Expected
from seuil.decision.goals import Goal
from seuil.decision.shortfall import Shortfall
from seuil.decision.spelling import parse_goal
from seuil.learning.blend import Blend
from seuil.learning.schema import blend_from_json, blend_to_json
from seuil.tables.atomic import atomic_path
from seuil.tables.paths import PathName

if TYPE_CHECKING:
    from seuil.learning.learner import Model

FORMAT, VERSION = "seuil-model", 1
MAX_UNPACKED_BYTES = 128 * 2**20
_SIGNATURE = f'"{FORMAT}"'.encode()
_CELLS = ("tp", "fp", "fn", "tn")
_FIGURES = ("precision", "recall", "f1", "value")


class Stored(NamedTuple):
    """All that a fitted classifier needs."""

    model: Model
    #: The negative class's label, then the positive one's.
    classes: Array
    #: That of the choice, unless the user set another.
    threshold: float | None
    choice: Choice
    balance: str
    measured: dict[str, Any]
    notes: dict[str, Any]


def write_model(stored: Stored, path: PathName) -> None:
    """Write the file whole, or leave the earlier one as it was."""
    assert isinstance(stored.model, Blend)
    labels = [label.item() if isinstance(label, np.generic) else label for label in stored.classes]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"seuil {version('seuil')}",
        "classes": dict(zip(("negative", "positive"), labels, strict=True)),
        "threshold": strict(stored.threshold),
        "choice": strict(_choice_to_json(stored.choice)),
        "balance": stored.balance,
        "measured": strict(stored.measured),
        "notes": stored.notes,
        **blend_to_json(stored.model),
    }
    try:
        text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The labels and the notes of a model must be plain JSON: {error}."
        ) from error
    if len(text) > MAX_UNPACKED_BYTES:
        raise InputError(f"This model takes {_over_limit()}. Use fewer leaves, or shorter notes.")
    with atomic_path(path) as draft:
        draft.write_bytes(gzip.compress(text, compresslevel=6, mtime=0))


def read_model(path: PathName) -> Stored:
    """The model in a file."""
    text = _unpack(Path(path))
    try:
        document = json.loads(text)
        if document["version"] > VERSION:
            raise InputError(
                f"{path} is in version {document['version']} of the model format, and this seuil "
                f"reads up to version {VERSION}: a newer seuil wrote it. Upgrade seuil."
            )
        labels = [document["classes"][side] for side in ("negative", "positive")]
        if labels[0] == labels[1] or not all(isinstance(v, str | int | float) for v in labels):
            raise ValueError("it needs two classes")
        return Stored(
            blend_from_json(document),
            np.array(labels, dtype=object if str in map(type, labels) else None),
            _optional(document["threshold"]),
            _choice_from_json(document["choice"]),
            str(document["balance"]),
            dict(document["measured"]),
            dict(document["notes"]),
        )
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise _damaged(path, fault) from error


def _unpack(path: Path) -> bytes:
    foreign = InputError(
        f"{path} is not a seuil model file. Pass one that `seuil train --model` or "
        "ThresholdClassifier.save wrote."
    )
    try:
        with path.open("rb") as packed:
            if (magic := packed.peek(2)[:2]) != b"\x1f\x8b":
                raise foreign if len(magic) == 2 else _damaged(path, "it is empty")
            with gzip.open(packed) as file:
                if _SIGNATURE not in (head := file.read(64)):
                    raise foreign
                text = head + file.read(MAX_UNPACKED_BYTES)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise _damaged(path, "it is truncated or corrupt") from error
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror}. Check its name."
        ) from error
    if len(text) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {_over_limit()}. No model is so large: train it again."
        )
    return text


def _over_limit() -> str:
    return f"more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB"


def _damaged(path: PathName, fault: str) -> InputError:
    return InputError(f"The model file {path} is damaged: {fault}. Copy it again, or train anew.")


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


def _number(value: Any) -> float:
    return value if isinstance(value, int) else float("nan" if value is None else value)


def _choice_to_json(choice: Choice) -> dict[str, Any]:
    goal, expected, shortfall = choice.goal, choice.expected, choice.shortfall
    document: dict[str, Any] = {
        "goal": str(goal),
        "measure": goal.measure,
        "confidence_levels": [floor.confidence_level for floor in goal.floors],
        "approximate": choice.approximate,
        "met": choice.met,
    }
    if shortfall is not None:
        floor = None if shortfall.floor is None else str(shortfall.floor)
        figures = {name: getattr(shortfall, name) for name in ("reason", "best_bound", "more_rows")}
        return document | {"shortfall": figures | {"floor": floor}}
    assert expected is not None
    return document | {
        "threshold": choice.threshold,
        "about_as_good": choice.about_as_good,
        "observed": {cell: getattr(choice.point, cell) for cell in _CELLS}
        | {"value": choice.value},
        "expected": {cell: getattr(expected.point, cell) for cell in _CELLS}
        | {name: getattr(expected, name) for name in _FIGURES},
    }


def _choice_from_json(document: Mapping[str, Any]) -> Choice:
    goal = _goal_from_json(document)
    figures: dict[str, Any] = dict.fromkeys(("expected", "about_as_good", "shortfall"))
    threshold = point = value = None
    if document["met"]:
        threshold, value = float(document["threshold"]), _number(document["observed"]["value"])
        point, hoped = (
            OperatingPoint(threshold, *(_number(document[part][cell]) for cell in _CELLS))
            for part in ("observed", "expected")
        )
        precision, recall, f1, worth = (_number(document["expected"][name]) for name in _FIGURES)
        figures["expected"] = Expected(precision, recall, f1, worth, hoped)
        figures["about_as_good"] = tuple(map(float, document["about_as_good"]))
    else:
        gap = document["shortfall"]
        floor = next((floor for floor in goal.floors if str(floor) == gap["floor"]), None)
        more = None if gap["more_rows"] is None else int(gap["more_rows"])
        figures["shortfall"] = Shortfall(
            str(gap["reason"]), floor, _optional(gap["best_bound"]), more
        )
    met, approximate = bool(document["met"]), bool(document["approximate"])
    choice = Choice(goal, met, threshold, point, value, approximate, None, None)  # type: ignore[arg-type]
    vars(choice).update(figures)  # as in a pickled choice: its figures, and none of its rows
    return choice


def _goal_from_json(document: Mapping[str, Any]) -> Goal:
    text, levels = str(document["goal"]), list(document["confidence_levels"])

    def with_levels(goal: Any) -> Any:
        own = {"confidence_level": levels.pop(0)} if goal in goal.floors else {}
        return dataclasses.replace(goal, floor=goal.floor and with_levels(goal.floor), **own)

    try:
        return with_levels(parse_goal(text))  # type: ignore[no-any-return]
    except InputError:
        name, _, floors = text.partition(",")
        floor = with_levels(parse_goal(floors)) if levels else None
        return _NamedGoal(name, str(document["measure"]), floor)


@dataclasses.dataclass(frozen=True)
class _NamedGoal(Goal):
    """A user's own goal, or costs for each row: a file holds the name, but no code and no row."""

    name: str
    measured_by: str
    floor: Any = None

    def value(self, point: OperatingPoint) -> Values:
        raise InputError(f"A model file holds only the name of the goal {self.name}. Pass it anew.")

    @property
    def measure(self) -> str:
        return self.measured_by

    def _spelling(self) -> str:
        return self.name
