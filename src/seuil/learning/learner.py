"""What the default model and a user's estimator have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from seuil.core.types import Floats, Ints
from seuil.decision.base import Goal
from seuil.evaluation.evaluation import Evaluation
from seuil.learning.balancing.methods import Balancing
from seuil.learning.column_check import Mismatch
from seuil.learning.examples import Examples, take_rows
from seuil.learning.splits import Split, find_duplicates

#: A callback that takes the code of the current stage, and the share of it that is done.
Progress = Callable[[str, float], None]
#: With more than this share of duplicates, the rows that prove a floor are not independent.
_MANY_DUPLICATES = 0.05


def silent(stage: str, done: float) -> None:
    """Ignore progress."""


class Model(Protocol):
    """A fitted model: the default one, or a user's estimator."""

    #: Whether the probabilities are always calibrated, so that they can help to set a threshold.
    is_calibrated: ClassVar[bool]

    @property
    def estimator(self) -> Any:
        """The object that users get as `estimator_`."""

    def scores(self, X: Any) -> Floats:
        """The probability of the positive class for each row."""

    def checked_scores(self, X: Any, n_jobs: int | None = None) -> tuple[Floats, list[Mismatch]]:
        """Score rows in any form, and list the columns that differ much from training."""

    def check_storable(self) -> None:
        """Raise `InputError` unless a model file can hold this model."""


class Fitted(NamedTuple):
    """The model to keep, and scores of some rows from models that were not trained on them."""

    model: Model
    validation: Ints
    scores: Floats


class Trial(NamedTuple):
    """Held-out scores under one balancing method."""

    validation: Ints
    #: At the true prevalence.
    scores: Floats
    #: As the balanced model gives them.
    uncorrected: Floats


class Learner(Protocol):
    """Trains models."""

    def cross_fit(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Fitted:
        """Score each split's validation rows, and keep a model that learns from all the rows."""

    def fit_hold_out(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """Train on one split, and keep that model: it never learns from the validation rows."""

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """A function that tries a balancing method, always on these splits."""


def evaluation_of(examples: Examples, validation: Ints, scores: Floats, goal: Goal) -> Evaluation:
    """Evaluate the scores of the validation rows."""
    rows = examples.scored(validation, scores)
    evaluation = Evaluation.of(rows)
    if not goal.promises or examples.groups is not None:
        return evaluation
    duplicates = find_duplicates(take_rows(examples.X, validation))
    if duplicates is None or duplicates.max() >= (1 - _MANY_DUPLICATES) * len(validation):
        return evaluation
    by_duplicate = Evaluation.of(replace(rows, groups=duplicates, time_grouping=None))
    if rows.groups is None:
        return by_duplicate
    # Rows have one grouping only, so keep the one that leaves more doubt: days or duplicates.
    return min(evaluation, by_duplicate, key=lambda each: each.interval("average_precision").low)
