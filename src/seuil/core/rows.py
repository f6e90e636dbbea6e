"""Input validation: labels, scores, weights and groups, checked once and kept in row order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from seuil.core.arrays import (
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
from seuil.core.messages import message
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints
from seuil.core.weighting import (
    Entries,
    Strata,
    Weighting,
    fixed_strata,
    read_sample,
    read_weights,
    without_rounding_errors,
)

#: Weights are squared and multiplied, so the largest must stay well inside float64's range.
WEIGHT_RANGE = (1e-70, 1e70)
MIN_SAMPLING_RATE = 1e-12
#: Fewer days than this cannot show how much days differ.
MIN_TIME_GROUPS = 10
#: With no more rows a day than this, on average, grouping them would change nothing.
_MIN_ROWS_PER_TIME_GROUP = 1.1


class TimeGroups(NamedTuple):
    """Each row's day or period, as a code from 0; and which of the two words applies."""

    codes: Ints
    unit: str


class TimeGrouping(NamedTuple):
    """How many days or periods the rows fall in, and whether those are enough to be the groups."""

    unit: str
    number: int
    used: bool


@dataclass(eq=False, slots=True)
class Rows:
    """Checked rows. `scores` may be the caller's own array, so it is only ever read."""

    positive: Bools
    scores: Array
    #: The user's weights, divided by the sampling rates if there are any.
    sample_weight: Floats | None = None
    counts: Floats | None = None
    #: Each row's group, as a code from 0.
    groups: Ints | None = None
    #: The pandas column that the rows came from, if any: later columns must share its index.
    index: ArrayLike | None = None
    #: Each label value, and whether it is the positive class's.
    classes: dict[Any, bool] = field(default_factory=lambda: {False: False, True: True})
    #: What sentences call `sample_weight`; empty if the figures are shares of a population's rows.
    weight_name: str = "sample_weight"
    #: The chance that each row was labelled, and the strata if their sizes were fixed.
    sampling_rate: Floats | None = None
    strata: Strata | None = None
    #: Whether a score of minus infinity marks a row that a cap leaves out.
    capped: bool = False
    #: Whether the negatives were reweighted to give another prevalence.
    restated: bool = False
    #: Set if the rows share days or periods, and the user gave no groups.
    time_grouping: TimeGrouping | None = None
    #: Set once `weighting` has been read. A subset inherits it, and `replace` clears it.
    known_weighting: Weighting | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def weights(self) -> Floats | None:
        """What each row adds to a confusion matrix; `None` when that is always 1."""
        if self.sample_weight is None or self.counts is None:
            return self.counts if self.sample_weight is None else self.sample_weight
        return self.sample_weight * self.counts

    @property
    def weighting(self) -> Weighting:
        """What the weights mean."""
        if self.known_weighting is None:
            self.known_weighting = self._read_weighting()
        return self.known_weighting

    def _read_weighting(self) -> Weighting:
        def entries(weights: Floats) -> Entries:
            return Entries.of(self.positive, self.scores, weights, self.counts)

        if self.sample_weight is None:
            return Weighting()
        if (rates := self.sampling_rate) is None:
            return read_weights(entries(self.sample_weight))
        if not self.weight_name:
            return read_sample(entries(1 / rates), None)
        amounts = without_rounding_errors(self.sample_weight * rates)
        return read_sample(entries(1 / rates), entries(amounts))

    @property
    def known_groups(self) -> Ints | None:
        """The user's `groups`, with -1 for the rows of weight 0, whose group is not kept."""
        if self.time_grouping is not None:
            return None
        if self.groups is None or (weights := self.weights) is None:
            return self.groups
        return np.where(weights > 0, self.groups.astype(np.intp), -1)

    def check_aligned(self, **columns: ArrayLike | None) -> None:
        """Refuse columns that do not go with these rows."""
        check_aligned({"y_true": self.positive if self.index is None else self.index, **columns})

    def rescored(self, scores: ArrayLike, name: str, locate: Locate) -> Rows:
        """The same rows, with another model's column of scores."""
        origin = Origin(score=name, locate=locate)
        return replace(self, scores=check_scores(scores, self.classes, origin))

    def scaled(self, factor: float) -> Rows:
        """The same rows, with each negative weighing `factor` times as much."""
        factors = np.where(self.positive, 1.0, factor)
        if self.sample_weight is None:
            rows = replace(self, sample_weight=factors, weight_name="")
        else:
            rows = replace(self, sample_weight=factors * self.sample_weight)
        rows.known_weighting, rows.restated = self.weighting.scaled(factor), True
        return rows

    def take(self, index: Array | slice) -> Rows:
        """The rows at `index`. Their weights keep the meaning that they have among all the rows."""
        names = ("positive", "scores", "sample_weight", "counts", "groups", "sampling_rate")
        columns = {name: getattr(self, name) for name in names}
        kept = {name: column[index] for name, column in columns.items() if column is not None}
        strata = self.strata and self.strata._replace(codes=self.strata.codes[index])
        rows = replace(self, index=None, strata=strata, **kept)
        rows.known_weighting = self.weighting
        if rows.time_grouping is None or rows.groups is None:
            return rows
        days = np.count_nonzero(np.bincount(rows.groups, rows.weights))
        return rows if days >= MIN_TIME_GROUPS else rows.without_time_groups()

    def grouped_by_time(self, time: TimeGroups) -> Rows:
        """The same rows with their days as groups, unless they have groups already."""
        if self.groups is not None:
            return self
        self.check_aligned(time=time.codes)
        present = slice(None) if (weights := self.weights) is None else weights > 0
        codes, days = factorize(time.codes[present], "time")
        rows = len(codes) if self.counts is None else self.counts[present].sum()
        if rows <= _MIN_ROWS_PER_TIME_GROUP * len(days):
            return self
        grouping = TimeGrouping(time.unit, len(days), used=len(days) >= MIN_TIME_GROUPS)
        grouped = replace(self, time_grouping=grouping)
        if grouping.used:
            grouped.groups, grouped.strata = np.zeros(len(self), dtype=codes.dtype), None
            grouped.groups[present] = codes
        grouped.known_weighting = self.known_weighting
        return grouped

    def without_time_groups(self) -> Rows:
        """The same rows, for a method that allows for differences between days in its own way."""
        if self.time_grouping is None:
            return self
        rows = replace(self, groups=None, time_grouping=None)
        rows.known_weighting = self.known_weighting
        return rows

    def sampled(self, sampling_rate: ArrayLike, origin: Origin = ARGUMENTS) -> Rows:
        """The same rows, each of which had this chance of being labelled."""
        rates = check_sampling_rate(sampling_rate, origin)
        return replace(
            self,
            sample_weight=(1 if self.sample_weight is None else self.sample_weight) / rates,
            weight_name="" if self.sample_weight is None else self.weight_name,
            sampling_rate=rates,
            strata=fixed_strata(rates, self.counts) if self.groups is None else None,
        )


def check_rows(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sampling_rate: ArrayLike | None = None,
    origin: Origin = ARGUMENTS,
) -> Rows:
    """Apply the input rules, or raise `InputError`."""
    scores = as_array(y_score, origin.score)
    positive, classes = check_labels(y_true, pos_label, origin)
    plain = sample_weight is None and counts is None and groups is None and sampling_rate is None
    if not plain or len(positive) != len(scores) or scores is not y_score:
        names = (origin.label, origin.score, origin.weight, origin.counts, origin.groups)
        given = (y_true, y_score, sample_weight, counts, groups)
        check_aligned(dict(zip(names, given, strict=True)) | {origin.sampling_rate: sampling_rate})
    if not len(scores):
        raise InputError(f"{origin.label} and {origin.score} are empty: there are no rows.")
    if scores.ndim == 1:
        scores = numbers(scores, origin.score, origin.locate)
    else:
        scores = check_scores(y_score, classes, origin)
    index = y_true if has_index(y_true) else y_score if has_index(y_score) else None
    if plain:
        return Rows(positive, scores, None, None, None, index, classes)
    rows = Rows(
        positive,
        scores,
        None if sample_weight is None else check_weights(sample_weight, origin.weight, origin),
        None if counts is None else _check_counts(counts, origin),
        None if groups is None else factorize(groups, origin.groups, origin.locate)[0],
        index,
        classes,
        name_of(sample_weight, origin.weight),
    )
    if (weights := rows.weights) is not None and weights.min() == 0:
        if not weights.any():
            raise InputError(f"Every row has a zero in {origin.weight} or in {origin.counts}.")
        if rows.groups is not None:  # an absent row must not number a group, or draws would differ
            codes, rows.groups = rows.groups[weights > 0], np.zeros(len(rows), dtype=np.intp)
            rows.groups[weights > 0] = factorize(codes, origin.groups)[0]
    return rows if sampling_rate is None else rows.sampled(sampling_rate, origin)


def name_of(column: ArrayLike | None, title: str) -> str:
    """A column's own name or, failing that, its `title` in messages."""
    if title.startswith('Column "'):
        return title.removeprefix('Column "').removesuffix('"')
    name = getattr(column, "name", None)
    return name if name and isinstance(name, str) else title


def check_amounts(values: ArrayLike, name: str, origin: Origin = ARGUMENTS) -> Floats:
    """Finite numbers that are zero or more, as float64: weights, counts or costs."""
    amounts = numbers(as_array(values, name), name, origin.locate).astype(np.float64, copy=False)
    if amounts.min(initial=0) < 0:
        cure = message(
            "it-is", value=amounts[(amounts < 0).argmax()], cure=message("use-zero-or-more")
        )
        refuse_rows(amounts < 0, "negative", name, origin.locate, cure)
    if amounts.max(initial=0) == np.inf:
        refuse_rows(np.isinf(amounts), "infinite", name, origin.locate, message("use-finite"))
    return amounts


def check_weights(values: ArrayLike, name: str, origin: Origin = ARGUMENTS) -> Floats:
    """Amounts of which at least one is above zero."""
    weights = check_amounts(values, name, origin)
    largest = weights.max(initial=0)
    if largest == 0:
        raise InputError(message("zero-weights", name=name))
    if not WEIGHT_RANGE[0] <= largest <= WEIGHT_RANGE[1]:
        raise InputError(
            f"The largest value of {name} is {largest:g}; it must lie between {WEIGHT_RANGE[0]:g} "
            f"and {WEIGHT_RANGE[1]:g}. Divide them all by it, which changes no ratio."
        )
    return weights


def check_sampling_rate(values: ArrayLike, origin: Origin = ARGUMENTS) -> Floats:
    """Probabilities above zero, as a copy."""
    name = origin.sampling_rate
    rates = numbers(as_array(values, name), name, origin.locate).astype(np.float64)
    if (wrong := (rates < MIN_SAMPLING_RATE) | (rates > 1)).any():
        cure = message("it-is", value=rates[wrong.argmax()], cure=message("sampling-rate-meaning"))
        refuse_rows(wrong, "impossible", name, origin.locate, cure)
    return rates


def _check_counts(values: ArrayLike, origin: Origin) -> Floats:
    counts = check_weights(values, origin.counts, origin)
    if (partial := counts != np.floor(counts)).any():
        cure = message("whole-counts")
        refuse_rows(partial, "fractional", origin.counts, origin.locate, cure)
    if counts.sum() >= 2**53:
        raise InputError(f"{origin.counts} adds up to 2**53 rows or more. Pass them as weights.")
    return counts


def check_scores(
    y_score: ArrayLike,
    classes: Mapping[Any, bool] | Iterable[tuple[Any, bool]],
    origin: Origin = ARGUMENTS,
) -> Array:
    """One number a row. Of two columns of class probabilities, that of the positive class."""
    scores = as_array(y_score, origin.score)
    if scores.ndim != 2 or scores.shape[1] != 2:
        return numbers(scores, origin.score, origin.locate)
    columns = [numbers(column, origin.score, origin.locate) for column in scores.T]
    if not np.allclose(columns[0] + columns[1], 1, atol=1e-2):
        raise InputError(
            f"{origin.score} has two columns that do not add up to 1, so they are not class "
            "probabilities. If they are logits or log-probabilities, pass their difference: the "
            "positive class's minus the other. If they are two models' scores, pass one of them."
        )
    names = list(getattr(y_score, "column_names", getattr(y_score, "columns", [])))
    # pandas numbers unnamed columns 0 and 1, which says nothing about the classes.
    return columns[positive_column(dict(classes), [] if names == [0, 1] else names, origin)]
