"""The file that holds a choice. docs/choice-file.md describes the format."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.types import PathName
from seuil.decision.choice_json import MALFORMED, from_version_1

T = TypeVar("T")

FORMAT, VERSION = "seuil-choice", 2
_MAX_BYTES = 2**20
#: The keys that say which rows are flagged. Every figure of the file is about their values.
_RULE = ("threshold", "at_most", "per_day", "score_negated")


def write(document: Mapping[str, Any], path: PathName) -> None:
    """Write a choice's document, with one key on each line."""
    whole = {"format": FORMAT, "version": VERSION, **document, "checksum": _checksum(document)}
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
            text = file.read(_MAX_BYTES)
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
            first = document["version"] == 1
            if document["threshold"] is None:
                raise ValueError("null is not a threshold")
            choice = build(from_version_1(document) if first else document)
            if not (_matches_histogram(document) if first else _matches_checksum(document)):
                raise ValueError(
                    "its threshold was changed, or its cap, so its metrics no longer apply"
                )
            return choice
    except MALFORMED as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"The choice file {path} is damaged: {fault}. Copy it again, or save it again."
        ) from error
    raise InputError(
        f"{path} is in version {document['version']} of the choice format, and this seuil reads "
        f"up to version {VERSION}: a newer seuil wrote it. Upgrade seuil."
    )


def _checksum(document: Mapping[str, Any]) -> str:
    # Through floats, since a program that reformats JSON may write 4.0 as 4.
    rule = [None if document[key] is None else float(document[key]) for key in _RULE]
    return f"{zlib.crc32(repr(rule).encode()):08x}"


def _matches_checksum(document: Mapping[str, Any]) -> bool:
    return bool(document["checksum"] == _checksum(document))


def _matches_histogram(document: Mapping[str, Any]) -> bool:
    """Version 1 has no checksum, but its histogram counts the rows that the threshold flagged."""
    threshold, scores = float(document["threshold"]), document["scores"]
    low, high = map(float, document["about_as_good"])
    if not scores or not math.isfinite(threshold):
        return low <= threshold <= high and (threshold < math.inf or not document["observed"]["tp"])
    if document["threshold"] not in scores["edges"]:
        return False
    reaching = sum(scores["rows"][scores["edges"].index(document["threshold"]) + 1 :])
    # Rows were rounded cell by cell, after `with_prevalence`.
    return bool(abs(reaching - sum(map(document["observed_rows"].get, ("tp", "fp")))) <= 1)
