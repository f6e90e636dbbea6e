"""The model file: gzipped JSON. Every release must read each format in docs/training.md."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.result import json_safe
from seuil.core.types import Array, PathName
from seuil.decision.choice import Choice
from seuil.learning.ensemble.blend import Blend
from seuil.learning.ensemble.schema import blend_from_json, blend_to_json

if TYPE_CHECKING:
    from seuil.learning.learner import Model

FORMAT, VERSION = "seuil-model", 2
MAX_UNPACKED_BYTES = 128 * 2**20
_SIGNATURE = f'"{FORMAT}"'.encode()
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


def write_model(stored: Stored, path: PathName) -> None:
    """Write the file whole, or leave the earlier one as it was."""
    assert isinstance(stored.model, Blend)
    labels = [label.item() if isinstance(label, np.generic) else label for label in stored.classes]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"seuil {version('seuil')}",
        "classes": dict(zip(("negative", "positive"), labels, strict=True)),
        "threshold": json_safe(stored.threshold),
        "choice": stored.choice.to_dict(),
        "balance": stored.balance,
        "measured": json_safe(stored.measured),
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
            Choice._from_dict(
                _choice_of_version_1(document, labels)
                if document["version"] == 1
                else document["choice"]
            ),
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


def _choice_of_version_1(document: Mapping[str, Any], labels: list[Any]) -> dict[str, Any]:
    """Version 1 kept no weights: a forecast has a range only where its counts are plainly rows."""
    choice = dict(document["choice"])
    seen = [choice["observed"][cell] for cell in _CELLS] if choice["met"] else []
    counted = bool(seen) and not choice["approximate"] and all(type(n) is int for n in seen)
    return choice | {
        "floors": [{"confidence_level": level} for level in choice["confidence_levels"]],
        "classes": list(zip(labels, (False, True), strict=True)),
        "weight_name": "sample_weight" if seen and type(seen[0]) is not int else "",
        "observed_rows": choice["observed"] if counted else None,
        "uncertainty": {
            "squared_weights": [choice["expected"][cell] for cell in _CELLS],
            "largest_weights": [1, 1],
            "design_effects": {},
        }
        if counted
        else None,
        "shortfall": choice.get("shortfall", {}) | {"best_point": None},
        "unpromised_value": None,
        "caveats": [],
        "scores": None,
    }
