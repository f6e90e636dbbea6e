"""The door: labels, scores, weights and groups, checked once and kept in row order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.core.columns import (
    Locate,
    as_array,
    check_aligned,
    factorize,
    has_index,
    numbers,
    refuse_rows,
)
from seuil.core.errors import InputError
from seuil.core.labels import ARGUMENTS, Origin, check_labels, positive_column
from seuil.core.types import Array, Bools, Column, Floats, Ints

#: Weights are squared and multiplied, so the largest must stay well inside float64's range.
WEIGHT_RANGE = (1e-70, 1e70)


@dataclass(eq=False, slots=True)
class Rows:
    """Checked rows. `scores` may be the caller's own array, so it is only ever read."""

    positive: Bools
    scores: Array
    weights: Floats | None = None
    counts: Floats | None = None
    #: Each row's group, as a code from 0.
    groups: Ints | None = None
    #: The pandas column that the rows came from, if any: later columns must share its index.
    index: Column = None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def mass(self) -> Floats | None:
        """What each row adds to a confusion matrix; `None` when that is always 1."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    def check_aligned(self, **columns: Column) -> None:
        """Refuse columns that do not go with these rows."""
        check_aligned({"y_true": self.positive if self.index is None else self.index, **columns})

    def rescored(self, scores: Column, name: str, locate: Locate) -> Rows:
        """The same rows, with another model's column of scores."""
        return replace(self, scores=numbers(as_array(scores, name), name, locate))

    def scaled(self, factor: float) -> Rows:
        """The same rows, with each negative weighing `factor` times as much."""
        weights = np.where(self.positive, 1.0, factor)
        return replace(self, weights=weights if self.weights is None else weights * self.weights)

    def take(self, index: Array | slice) -> Rows:
        """The rows at `index`."""
        optional = (self.weights, self.counts, self.groups)
        kept: list[Any] = [None if column is None else column[index] for column in optional]
        return Rows(self.positive[index], self.scores[index], *kept)


def needed(rows: Rows | None, purpose: str) -> Rows:
    """The rows or, where only their summary is held, an error that says what needed them."""
    if rows is None:
        raise InputError(
            f"{purpose} needs the rows themselves, and this evaluation holds only their "
            "summary. Call seuil.evaluate on the columns, or on a sample of them."
        )
    return rows


def check_rows(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Any = None,
    sample_weight: Column = None,
    counts: Column = None,
    groups: Column = None,
    origin: Origin = ARGUMENTS,
) -> Rows:
    """Apply the input rules, or raise `InputError`."""
    scores = as_array(y_score, origin.score)
    positive, classes = check_labels(y_true, pos_label, origin)
    plain = sample_weight is None and counts is None and groups is None
    if not plain or len(positive) != len(scores) or scores is not y_score:
        names = (origin.label, origin.score, origin.weight, origin.counts, origin.groups)
        given = (y_true, y_score, sample_weight, counts, groups)
        check_aligned(dict(zip(names, given, strict=True)))
    if not len(scores):
        raise InputError(f"{origin.label} and {origin.score} are empty: there are no rows.")
    if scores.ndim == 2 and scores.shape[1] == 2:
        scores = _positive_probability(scores, y_score, classes, origin)
    scores = numbers(scores, origin.score, origin.locate)
    index = y_true if has_index(y_true) else y_score if has_index(y_score) else None
    if plain:
        return Rows(positive, scores, index=index)
    rows = Rows(
        positive,
        scores,
        None if sample_weight is None else check_weights(sample_weight, origin.weight, origin),
        None if counts is None else _check_counts(counts, origin),
        None if groups is None else factorize(groups, origin.groups, origin.locate)[0],
        index,
    )
    if (mass := rows.mass) is not None and not mass.all():
        if not mass.any():
            raise InputError(f"Every row has a zero in {origin.weight} or in {origin.counts}.")
        if rows.groups is not None:  # an absent row must not number a group, or draws would differ
            codes, rows.groups = rows.groups[mass > 0], np.zeros(len(rows), dtype=np.intp)
            rows.groups[mass > 0] = factorize(codes, origin.groups)[0]
    return rows


def check_amounts(values: Column, name: str, origin: Origin = ARGUMENTS) -> Floats:
    """Finite numbers that are zero or more, as float64: weights, counts or costs."""
    amounts = numbers(as_array(values, name), name, origin.locate).astype(np.float64, copy=False)
    if amounts.min(initial=0) < 0:
        cure = f"It is {amounts[(amounts < 0).argmax()]:g}. Use zero or more."
        refuse_rows(amounts < 0, "negative", name, origin.locate, cure)
    if amounts.max(initial=0) == np.inf:
        refuse_rows(np.isinf(amounts), "infinite", name, origin.locate, "Use finite numbers.")
    return amounts


def check_weights(values: Column, name: str, origin: Origin = ARGUMENTS) -> Floats:
    """Amounts of which at least one is above zero."""
    weights = check_amounts(values, name, origin)
    largest = weights.max(initial=0)
    if largest == 0:
        raise InputError(f"{name} is zero on every row, so no row counts. Check the weights.")
    if not WEIGHT_RANGE[0] <= largest <= WEIGHT_RANGE[1]:
        raise InputError(
            f"The largest value of {name} is {largest:g}; it must lie between {WEIGHT_RANGE[0]:g} "
            f"and {WEIGHT_RANGE[1]:g}. Divide them all by it, which changes no ratio."
        )
    return weights


def _check_counts(values: Column, origin: Origin) -> Floats:
    counts = check_weights(values, origin.counts, origin)
    if (partial := counts != np.floor(counts)).any():
        cure = "Counts are whole numbers of identical rows; pass other values as weights."
        refuse_rows(partial, "fractional", origin.counts, origin.locate, cure)
    if counts.sum() >= 2**53:
        raise InputError(f"{origin.counts} adds up to 2**53 rows or more. Pass them as weights.")
    return counts


def _positive_probability(
    table: Array, given: Column, classes: dict[Any, bool], origin: Origin
) -> Array:
    columns = [numbers(column, origin.score, origin.locate) for column in table.T]
    if not np.allclose(columns[0] + columns[1], 1, atol=1e-2):
        raise InputError(
            f"{origin.score} has two columns that do not add up to 1, so they are not class "
            "probabilities. Pass the positive class's scores alone."
        )
    names = list(getattr(given, "column_names", getattr(given, "columns", [])))
    # pandas numbers unnamed columns 0 and 1, which says nothing about the classes.
    return columns[positive_column(classes, [] if names == [0, 1] else names, origin)]
