"""The rows to learn from, checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import (
    as_array,
    check_aligned,
    factorize,
    library,
    one_dimension,
    refuse_missing,
)
from seuil.core.errors import InputError
from seuil.core.labels import Origin, check_labels
from seuil.core.rows import Rows, check_weights
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints
from seuil.learning import frames
from seuil.learning.encoding import iso_times
from seuil.tables.missing import clean

ARGUMENTS = Origin(label="y")


@dataclass(frozen=True, eq=False)
class Examples:
    """Features and labels, with what says how much each row counts and where it may go."""

    X: Any
    positive: Bools
    #: The negative class's label, then the positive one's.
    classes: Array
    #: Each row's position in the table that was given.
    positions: Ints
    #: The rows of that table, and those of them that have some weight. `take` changes neither.
    given: int
    present: int
    weights: Floats | None = None
    #: Each row's group, as a code from 0.
    groups: Ints | None = None
    #: Each row's rank among the distinct times.
    time: Ints | None = None

    def __len__(self) -> int:
        return len(self.positive)

    def take(self, rows: Ints) -> Examples:
        """The examples at these positions."""
        names = ("positive", "positions", "weights", "groups", "time")
        columns = {name: v[rows] for name in names if (v := getattr(self, name)) is not None}
        return replace(self, X=None if self.X is None else frames.take(self.X, rows), **columns)

    def scored(self, rows: Ints, scores: Array) -> Rows:
        """Some of the examples with their scores, ready to be ranked."""
        part = replace(self, X=None).take(rows)
        groups = None if part.groups is None else factorize(pl.Series(part.groups), "groups")[0]
        return Rows(part.positive, scores, sample_weight=part.weights, groups=groups)


def check_examples(
    X: Any,
    y: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    groups: ArrayLike = None,
    time: ArrayLike = None,
    origin: Origin = ARGUMENTS,
) -> Examples:
    """Apply the input rules, or raise `InputError`. Rows of weight 0 are absent."""
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    X = frames.indexable(X)
    y = y if hasattr(y, "__len__") else as_array(y, origin.label)
    rows = X if library(X) == "pandas" else range(X.shape[0])
    columns = {origin.label: y, origin.weight: sample_weight, origin.groups: groups, "time": time}
    for name, column in columns.items():
        if isinstance(column, str):
            raise InputError(f'{name} is the name "{column}". Pass the column itself.')
    check_aligned({"X": rows, **columns})
    if not X.shape[0]:
        raise InputError("X is empty: there are no rows to learn from.")
    if not all(X.shape):
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    positive = _positive(y, pos_label, origin)
    weights = None if sample_weight is None else check_weights(sample_weight, origin.weight, origin)
    present = positive if weights is None else positive[weights > 0]
    if present.all() or not present.any():
        raise InputError(
            f"{origin.label} holds one class alone: every row is "
            f"{'positive' if present.any() else 'negative'}. Training needs rows of both."
        )
    examples = Examples(
        X,
        positive,
        as_array(y, origin.label)[[positive.argmin(), positive.argmax()]],
        np.arange(len(positive)),
        len(positive),
        len(present),
        weights,
        None if groups is None else factorize(groups, origin.groups, origin.locate)[0],
        None if time is None else _ranks(time, origin),
    )
    return examples if len(present) == len(positive) else examples.take(np.flatnonzero(weights))  # type: ignore[arg-type]


def _positive(y: ArrayLike, pos_label: Any, origin: Origin) -> Bools:
    try:
        return check_labels(y, pos_label, origin)[0]
    except InputError as error:
        if origin is not ARGUMENTS or len(factorize(y, origin.label)[1]) <= 2:
            raise
        # scikit-learn's tools look for these words.
        kind = "continuous" if as_array(y, origin.label).dtype.kind == "f" else "multiclass"
        raise InputError(
            f"Only binary classification is supported. The target is {kind}: {error}"
        ) from None


def _ranks(time: ArrayLike, origin: Origin) -> Ints:
    if library(time) != "polars":
        time = frames.column(one_dimension(as_array(time, "time"), "time")[:, np.newaxis], 0)
    if (missing := clean(time).is_null()).any():
        refuse_missing(missing.to_numpy(), "time", origin.locate)
    if not (time.dtype.is_numeric() or time.dtype.is_temporal()):
        text = time.cast(pl.String)
        # "2024-03" and "2024Q1" sort as text; "01/03/2024" does not.
        periods = text.str.contains(r"^\d{4}(?:-\d\d|-?[QW]\d\d?)?$").all()
        time = text if periods and text.str.len_bytes().n_unique() == 1 else iso_times(text)
        if time is None:
            raise InputError(
                f'time holds text such as "{text[0]}", whose order is unclear. '
                "Convert it to dates or numbers."
            )
    return time.rank("dense").to_numpy().astype(np.intp)  # type: ignore[no-any-return]
