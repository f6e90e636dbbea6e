"""Validated training data. `X` keeps its own type, which the user's estimator may need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from seuil.core.arrays import (
    as_array,
    check_aligned,
    computed,
    factorize,
    has_index,
    library,
    refuse_missing,
)
from seuil.core.errors import InputError
from seuil.core.labels import Origin, check_labels
from seuil.core.rows import Rows, TimeGroups, check_weights, name_of
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints
from seuil.decision.base import Goal
from seuil.tables.columns import as_table
from seuil.tables.kinds import read_times
from seuil.tables.time_groups import time_groups

ARGUMENTS = Origin(label="y")


@dataclass(frozen=True, eq=False)
class Examples:
    """Features and labels, with the weights, groups and times of their rows."""

    X: Any
    positive: Bools
    #: The negative class's label, then the positive one's.
    classes: Array
    #: Each row's position in the table that was given.
    positions: Ints
    #: The numbers of rows in that table: all, and with a nonzero weight. `take` changes neither.
    given: int
    present: int
    #: The training weights. Evaluation uses `validation_weights`.
    weights: Floats | None = None
    #: Each row's group, as a code from 0.
    groups: Ints | None = None
    #: Each row's rank among the distinct times.
    time: Ints | None = None
    weight_name: str = ""
    #: Whether `weights` only balance the classes.
    class_weighted: bool = False
    #: The day of each row of the table that was given. Only evaluation reads it, and no split.
    days: TimeGroups | None = None

    def __len__(self) -> int:
        return len(self.positive)

    @property
    def validation_weights(self) -> Floats | None:
        """The weights for thresholds, calibration and metrics: never class weights."""
        return None if self.class_weighted else self.weights

    def take(self, rows: Ints) -> Examples:
        """The examples at these positions."""
        names = ("positive", "positions", "weights", "groups", "time")
        columns = {name: v[rows] for name in names if (v := getattr(self, name)) is not None}
        return replace(self, X=take_rows(self.X, rows), **columns)

    def labels(self, rows: Ints) -> tuple[Bools, Floats | None]:
        """The classes of some rows, and their validation weights."""
        weights = self.validation_weights
        return self.positive[rows], None if weights is None else weights[rows]

    def scored(self, rows: Ints, scores: Array) -> Rows:
        """Some of the examples with their scores, ready to be ranked."""
        positive, weights = self.labels(rows)
        groups = None if self.groups is None else factorize(self.groups[rows], "groups")[0]
        classes = dict(zip(self.classes.tolist(), (False, True), strict=True))
        scored = Rows(
            positive, scores, weights, groups=groups, classes=classes, weight_name=self.weight_name
        )
        if self.days is None:
            return scored
        codes = self.days.codes[self.positions[rows]]
        return scored.grouped_by_time(self.days._replace(codes=codes))

    def thinned(self, most: int, rng: np.random.Generator) -> Examples:
        """Sample at most `most` rows of each class, weighted to keep each class's total."""
        sides = [np.flatnonzero(side) for side in (self.positive, ~self.positive)]
        if max(map(len, sides)) <= most:
            return self
        rows = np.concatenate([rng.permutation(side)[:most] for side in sides])
        positive, weights = self.labels(rows)
        factors = np.where(positive, *(max(len(side) / most, 1) for side in sides))
        weights = factors if weights is None else factors * weights
        return replace(self.take(rows), weights=weights, class_weighted=False)

    def goal(self, goal: Goal, rows: Ints | None = None) -> Goal:
        """A goal that was stated for the whole table, as it applies to these rows, or to all."""
        positions = self.positions if rows is None else self.positions[rows]
        return goal.restricted_to_rows(positions, len(positions) / self.present)


def check_examples(
    X: Any,
    y: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    origin: Origin = ARGUMENTS,
) -> Examples:
    """Apply the input rules, or raise `InputError`. Rows of weight 0 are absent."""
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    X = indexable(X)
    y = y if hasattr(y, "__len__") else as_array(y, origin.label)
    columns = {origin.label: y, origin.weight: sample_weight, origin.groups: groups, "time": time}
    for name, column in columns.items():
        if isinstance(column, str):
            raise InputError(f'{name} is the name "{column}". Pass the column itself.')
    check_aligned({"X": X if has_index(X) else range(X.shape[0]), **columns})
    if not X.shape[0]:
        raise InputError("X is empty: there are no rows to learn from.")
    if not all(X.shape):
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    positive = _is_positive(y, pos_label, origin)
    weights = None if sample_weight is None else check_weights(sample_weight, origin.weight, origin)
    present = np.arange(len(positive)) if weights is None else np.flatnonzero(weights)
    if np.count_nonzero(positive[present]) in (0, len(present)):
        raise InputError(
            f"{origin.label} holds one class alone: every row is "
            f"{'positive' if positive[present[0]] else 'negative'}. Training needs rows of both."
        )
    balanced = weights is not None and _are_class_weights(weights[present], positive[present])
    examples = Examples(
        X,
        positive,
        as_array(y, origin.label)[[positive.argmin(), positive.argmax()]],
        np.arange(len(positive)),
        len(positive),
        len(present),
        weights,
        None if groups is None else group_codes(groups, origin.groups)[0],
        None if time is None else _time_ranks(time, origin),
        "" if weights is None or balanced else name_of(sample_weight, origin.weight),
        balanced,
        None if time is None or groups is not None else time_groups(time),
    )
    return examples if len(present) == len(positive) else examples.take(present)


def _is_positive(y: ArrayLike, pos_label: Any, origin: Origin) -> Bools:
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


def _are_class_weights(weights: Floats, positive: Bools) -> bool:
    """Whether the weights depend on the class alone, and favour the rare one."""
    positives, negatives = weights[positive], weights[~positive]
    if any(np.ptp(side) > 1e-6 * side[0] for side in (positives, negatives)):
        return False
    if positives[0] > negatives[0] * (1 + 1e-6):
        return len(positives) < len(negatives)
    # Weights that put the negatives far above parity undo a sampling: they do not balance.
    near_parity = negatives.sum() <= 2 * positives.sum()
    favoured = negatives[0] > positives[0] * (1 + 1e-6)
    return bool(favoured and len(negatives) < len(positives) and near_parity)


def group_codes(groups: ArrayLike, name: str = "groups") -> tuple[Ints, bool]:
    """A code from 0 for each row's group, and whether any is blank: each blank is its own group."""
    codes, values = factorize(groups, name, keep_missing=True)
    blank = np.array([v is None or (isinstance(v, str) and not v.strip()) for v in values])[codes]
    if blank.any():
        codes = factorize(np.where(blank, len(values) + blank.cumsum(), codes), name)[0]
    return codes.astype(np.intp, copy=False), bool(blank.any())


def _time_ranks(time: ArrayLike, origin: Origin) -> Ints:
    times = read_times(time)
    if times.has_nulls():
        refuse_missing(times.is_null().to_numpy(), "time", origin.locate)
    return times.rank("dense").to_numpy().astype(np.intp)


def is_records(X: Any) -> bool:
    """Whether `X` is a dict, of one row or of columns, or a list of dicts."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping) and not sparse.issparse(first)


def indexable(X: Any, *, dicts: bool = False) -> Any:
    """`X` in a form whose rows can be counted and picked. With `dicts`, rows may stay dicts."""
    X = computed(X)
    if sparse.issparse(X):
        return X.tocsr()
    if dicts and is_records(X):
        return np.array([X] if isinstance(X, Mapping) else X)
    if is_records(X) or hasattr(type(X), "collect"):
        return as_table(X)
    if library(X) in ("pandas", "polars", "pyarrow") or has_index(X):
        return X
    try:
        array = np.asarray(X)
        if array.dtype.kind == "U" and isinstance(X, list | tuple):
            array = np.asarray(X, dtype=object)  # or numbers beside texts would become texts
    except ValueError as error:
        raise InputError("The rows of X have unequal lengths. Pass a table.") from error
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: X holds complex numbers. Pass real ones.")
    if not array.ndim:
        raise InputError(f"X must be a DataFrame or an array, not a {type(X).__name__}.")
    return array


def take_rows(X: Any, rows: Ints) -> Any:
    """The rows at these positions."""
    if isinstance(X, np.ndarray):
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    return X.take(rows) if hasattr(type(X), "take") else X[rows]


def is_table(X: Any) -> bool:
    """Whether `X` has rows and columns that are all stored, unlike texts or a sparse matrix."""
    return len(X.shape) == 2 and not sparse.issparse(X)
