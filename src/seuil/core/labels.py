"""Validation of the labels, and detection of the positive class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.core.arrays import Locate, as_array, factorize, library, row_number
from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.types import Array, ArrayLike, Bools

#: The words for no and yes, in any letter case.
YES_NO = (("no", "yes"), ("non", "oui"), ("false", "true"), ("faux", "vrai"))
#: The (negative, positive) pairs that need no `pos_label`. Booleans count as 0 and 1.
_PAIRS = ((0, 1), (-1, 1), *YES_NO)
_TRUTHS = {"false": 0, "faux": 0, "true": 1, "vrai": 1}
_TRUTH_WORDS = {word: bool(place) for pair in YES_NO for place, word in enumerate(pair)}
_WORD = r"[^\W\d_]+|(?:(?<![^\W_])-)?\d+"
_WORD_OR_SYMBOL = rf"{_WORD}|[^\w\s]"
_NAMED_AT_MOST = 8


@dataclass(frozen=True)
class Origin:
    """How messages name the inputs: as arguments by default, or as a file's columns and lines."""

    label: str = "y_true"
    score: str = "y_score"
    weight: str = "sample_weight"
    counts: str = "counts"
    groups: str = "groups"
    sampling_rate: str = "sampling_rate"
    positive_option: str = "pos_label={!r}"
    locate: Locate = row_number


ARGUMENTS = Origin()


def check_labels(
    y_true: ArrayLike, pos_label: Any = None, origin: Origin = ARGUMENTS
) -> tuple[Bools, dict[Any, bool]]:
    """Whether each row is positive, and the same for each label value."""
    if pos_label is None and _is_numeric(y_true):
        labels = as_array(y_true, origin.label)
        if labels.ndim == 1 and labels.dtype.kind == "b":
            return labels.copy(), {False: False, True: True}
        plain = labels.ndim == 1 and labels.dtype.kind in "iuf"
        if plain and (positive := _ones_among_zeros(labels)) is not None:
            return positive, {0: False, 1: True}
    codes, values = factorize(y_true, origin.label, origin.locate)
    is_positive = positive_values(values, pos_label, origin)
    if is_positive.count(True) == 1:
        positive = codes == is_positive.index(True)
    else:
        positive = np.array(is_positive, dtype=bool)[codes]
    return positive, dict(zip(values, is_positive, strict=True))


def _ones_among_zeros(labels: Array) -> Bools | None:
    if len(labels) <= BLOCK:
        ones: Bools = labels == 1
        return ones if np.count_nonzero(ones) == np.count_nonzero(labels) else None
    ones = np.empty(len(labels), dtype=bool)

    def check(block: slice) -> bool:
        some = labels[block]
        found = np.equal(some, 1, out=ones[block])
        if some.dtype.kind != "f":  # read as unsigned, a negative label is the largest
            return bool(some.view(some.dtype.str.replace("i", "u")).max() <= 1)
        return bool(np.count_nonzero(found) + np.count_nonzero(some == 0) == len(some))

    return ones if all(thread_map(check, blocks(len(labels)), len(labels) // 8)) else None


def _is_numeric(values: ArrayLike) -> bool:
    if type(values) is np.ndarray:
        return True
    if library(values) == "polars":
        dtype = getattr(values, "dtype", None)
        return dtype is not None and (dtype.is_numeric() or dtype.to_python() is bool)
    if isinstance(values, list):
        return bool(values) and isinstance(values[0], int | float)
    return getattr(getattr(values, "dtype", None), "kind", "O") in "biuf"


def positive_values(
    values: Sequence[Any], pos_label: Any = None, origin: Origin = ARGUMENTS
) -> list[bool]:
    """Whether each of a column's distinct `values` stands for the positive class.

    >>> positive_values(["Non", " oui", "OUI"])
    [False, True, True]
    """
    plain = [_normalise_label(value) for value in values]
    pair = next((pair for pair in _PAIRS if set(plain) <= set(pair)), None)
    if pair is None and len(values) > 2:
        raise InputError(
            message(
                "too-many-classes",
                label=origin.label,
                count=len(values),
                values=_format_values(values),
            )
        )
    if pos_label is None:
        if pair is None:
            options = message("or").join(origin.positive_option.format(value) for value in values)
            lone = message("or-absent-class") if len(values) == 1 else ""
            raise InputError(
                message(
                    "unclear-positive",
                    label=origin.label,
                    values=_format_values(values),
                    options=options,
                    lone=lone,
                )
            )
        return [value == pair[1] for value in plain]
    if pair is None and pos_label in values:
        return [bool(value == pos_label) for value in values]
    wanted = _normalise_label(pos_label)
    is_positive = [
        bool(_TRUTHS.get(value, value) == _TRUTHS.get(wanted, wanted)) for value in plain
    ]
    # With one class alone the positive one may be absent, but "yes" cannot pair with 0.
    absent = len(set(plain)) == 1 and (pair is None or _is_text(wanted) == _is_text(plain[0]))
    if (not any(is_positive) and not absent) or (pair is None and sum(is_positive) > 1):
        raise InputError(
            message(
                "unknown-positive",
                option=origin.positive_option.format(pos_label),
                label=origin.label,
                values=_format_values(values),
            )
        )
    return is_positive


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _normalise_label(value: Any) -> Any:
    """Normalise a label: " Oui" is "oui", and "1.0" is 1."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        return value.strip().casefold()


def _format_values(values: Sequence[Any]) -> str:
    names = [f'"{value}"' if _is_text(value) else str(value) for value in values[:_NAMED_AT_MOST]]
    if len(values) > _NAMED_AT_MOST:
        return ", ".join(names) + ", ..."
    return message("and").join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def positive_column(classes: Mapping[Any, bool], names: Sequence[Any], origin: Origin) -> int:
    """Which of two columns of class probabilities belongs to the positive class.

    Columns that are named after the classes go by name. Others are in the classes' sorted order,
    as `predict_proba` gives them. With no classes, they are taken to be 0 and 1.
    """
    is_positive = {_normalise_label(value): own for value, own in classes.items()} or {
        0: False,
        1: True,
    }
    for known in (is_positive, _TRUTH_WORDS | is_positive if _is_known_pair(is_positive) else {}):
        # Symbols distinguish ">50K" from "<=50K". Without them, "not-fraud" matches "p_not_fraud".
        for token in (_WORD_OR_SYMBOL, _WORD):
            if sorted(named := [_class_named(name, known, token) for name in names]) == [0, 1]:
                return named.index(1)
    if names and not classes:
        raise _unclear_column(origin)
    # R renames those two columns "X.50K" and "X..50K", which may be in either order.
    spellings = {_tokens(value, _WORD) for value in is_positive}
    if len(spellings) < len(is_positive) and any(
        spelling in _tokens(name, _WORD) for spelling in spellings for name in names
    ):
        raise _unclear_column(origin)
    if len(classes) == len(is_positive) == 2 and len({_is_text(value) for value in classes}) == 1:
        return int(classes[max(classes)])
    for negative, positive in _PAIRS:
        if set(is_positive) <= {negative, positive}:
            return int(
                is_positive[positive] if positive in is_positive else not is_positive[negative]
            )
    raise _unclear_column(origin)


def known_classes(classes: Mapping[Any, bool], pos_label: Any) -> Mapping[Any, bool]:
    """The classes for `positive_column`. If no label has been read, they come from `pos_label`."""
    return classes or ({} if pos_label is None else {pos_label: True})


def _unclear_column(origin: Origin) -> InputError:
    return InputError(message("unclear-probability-column", score=origin.score, label=origin.label))


def _is_known_pair(is_positive: Mapping[Any, bool]) -> bool:
    return any(
        all((value in pair) and (value == pair[1]) == own for value, own in is_positive.items())
        for pair in _PAIRS
    )


def _tokens(value: Any, token: str) -> str:
    """The matches of `token` in a label or a column's name, in lower case and between spaces."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return f" {' '.join(re.findall(token, text.casefold()))} "


def _class_named(name: Any, is_positive: Mapping[Any, bool], token: str) -> int:
    """1 or 0 if a column's name, such as ".pred_Yes", holds a class's label; otherwise -1."""
    labels = [(_tokens(value, token), own) for value, own in is_positive.items()]
    held = [(len(label), own) for label, own in labels if label in _tokens(name, token)]
    # "not fraud" holds "fraud" too, so the longest label wins.
    longest = {own for length, own in held if length == max(held)[0]}
    return int(longest.pop()) if len(longest) == 1 else -1
