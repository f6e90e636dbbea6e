"""The model file: gzipped JSON. Every release must read each format in docs/model-file.md."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.result import json_safe
from seuil.core.types import Array, PathName
from seuil.decision.choice import Choice
from seuil.decision.choice_json import MALFORMED
from seuil.decision.choice_json import from_version_1 as choice_from_version_1
from seuil.learning.encoding import Categories, Column
from seuil.learning.ensemble.blend import Blend
from seuil.learning.ensemble.schema import (
    INPUTS,
    LAYERS,
    TREES,
    blend_from_json,
    blend_to_json,
    column_to_json,
    pack,
)
from seuil.learning.ensemble.trees import as_float32

if TYPE_CHECKING:
    from seuil.learning.learner import Model

FORMAT, VERSION = "seuil-model", 3
MAX_UNPACKED_BYTES = 128 * 2**20
_SIGNATURE = f'"{FORMAT}"'.encode()
_SIDES = ("negative", "positive")
_CELLS = ("tp", "fp", "fn", "tn")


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
    #: The classifier's constructor arguments, as plain JSON. Version 1 kept none.
    parameters: Mapping[str, Any] = MappingProxyType({})


def write_model(stored: Stored, path: PathName) -> None:
    """Write the file whole, or leave the earlier one as it was."""
    assert isinstance(stored.model, Blend)
    labels = [label.item() if isinstance(label, np.generic) else label for label in stored.classes]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"seuil {version('seuil')}",
        "classes": dict(zip(_SIDES, labels, strict=True)),
        "threshold": json_safe(stored.threshold),
        "choice": stored.choice.to_dict(),
        "balance": stored.balance,
        "measured": json_safe(stored.measured),
        "notes": stored.notes,
        "parameters": dict(stored.parameters),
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
        # Packed weights barely shrink, and inflating them would take most of the time of a load.
        draft.write_bytes(gzip.compress(text, compresslevel=0, mtime=0))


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
        if document["version"] == 1:
            document = _from_version_1(document)
        if document["version"] <= 2:  # version 3 differs by its choice alone
            document["choice"] = choice_from_version_1(document["choice"])
        labels = [document["classes"][side] for side in _SIDES]
        if labels[0] == labels[1] or not all(isinstance(v, str | int | float) for v in labels):
            raise ValueError("it needs two classes")
        return Stored(
            blend_from_json(document),
            np.array(labels, dtype=object if str in map(type, labels) else None),
            _optional(document["threshold"]),
            Choice.from_dict(document["choice"]),
            str(document["balance"]),
            dict(document["measured"]),
            dict(document["notes"]),
            dict(document["parameters"]),
        )
    except InputError:
        raise
    except MALFORMED as error:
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
    return InputError(f"The model file {path} is damaged: {fault}. Copy it again, or retrain.")


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """The version 2 document that gives the same scores."""
    inputs = document["inputs"]
    read = {column["name"] for column in document["columns"]}
    left_out = {name: "unknown" for name in inputs["names"] if name not in read}
    return document | {
        "choice": _choice_of_version_1(document),
        "parameters": {},
        "inputs": inputs | {"left_out": left_out},
        "columns": [_column_of_version_1(column) for column in document["columns"]],
        "members": [_member_of_version_1(member) for member in document["members"]],
    }


def _column_of_version_1(column: Mapping[str, Any]) -> dict[str, Any]:
    """Categories were in clear, and times in UTC."""
    kind = column["kind"]
    categories = Categories.of(column["categories"]) if kind == "category" else None
    origin = column["origin"] if kind == "number" else 0.0
    return column_to_json(Column(column["name"], kind, categories, origin, utc=True))


def _member_of_version_1(member: dict[str, Any]) -> dict[str, Any]:
    """Arrays were lists, and each tree an object whose `split` held thresholds and sets."""
    if member["kind"] == "network":
        return member | pack(member, INPUTS | LAYERS)
    trees = member["trees"]
    arrays: dict[str, Any] = {
        name: [value for tree in trees for value in tree[name]]
        for name in ("feature", "split", "missing_left", "left", "right", "leaf")
    }
    splits = [(0, each) if isinstance(each, list) else (each, []) for each in arrays["split"]]
    arrays |= {
        "sizes": [len(tree["feature"]) for tree in trees],
        "threshold": as_float32(np.array([threshold for threshold, _ in splits], dtype=float)),
        "set_sizes": [len(codes) for _, codes in splits],
        "codes": [code for _, codes in splits for code in codes],
    }
    return member | {"trees": pack(arrays, TREES)}


def _choice_of_version_1(document: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 kept no weights: a forecast has a range only where its counts are plainly rows."""
    choice = dict(document["choice"])
    seen = [choice["observed"][cell] for cell in _CELLS] if choice["met"] else []
    counted = bool(seen) and not choice["approximate"] and all(type(n) is int for n in seen)
    return choice | {
        "floors": [{"confidence_level": level} for level in choice["confidence_levels"]],
        "classes": [(document["classes"][side], side == "positive") for side in _SIDES],
        "weight_name": "sample_weight" if seen and type(seen[0]) is not int else "",
        "observed_rows": choice["observed"] if counted else None,
        "uncertainty": {
            "squared_weights": [choice["expected"][cell] for cell in _CELLS],
            "largest_weights": [1, 1],
            "design_effects": {},
            "value_error": None,
        }
        if counted
        else None,
        "shortfall": choice.get("shortfall", {}) | {"best_point": None},
        "unpromised_value": None,
        "cost_by_amount": None,
        "caveats": [],
        "scores": None,
    }
