"""What the default model and a user's estimator have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from seuil.core.types import Floats, Ints
from seuil.decision.base import Goal
from seuil.evaluation.evaluation import Evaluation
from seuil.learning.balancing.methods import Balancing
from seuil.learning.examples import Examples, take_rows
from seuil.learning.splits import Split, find_duplicates

#: Told the code of the stage in hand, and the share of it that is done.
Progress = Callable[[str, float], None]
#: With more than this share of duplicates, the rows that prove a floor are not independent.
_MANY_DUPLICATES = 0.05


def silent(stage: str, done: float) -> None:
    """The progress of a run that nobody watches."""


class Model(Protocol):
    """A fitted model."""

    def scores(self, X: Any) -> Floats:
        """The probability of the positive class for each row."""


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
        """Keep the very model that scores the validation rows, which shape none of its ranking."""

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """A function that tries a balancing method, always on these splits."""


def evaluation_of(examples: Examples, validation: Ints, scores: Floats, goal: Goal) -> Evaluation:
    """The validation rows' scores against the truth."""
    rows = examples.scored(validation, scores)
    if goal.promises and rows.groups is None:
        duplicates = find_duplicates(take_rows(examples.X, validation))
        if duplicates is not None and duplicates.max() < (1 - _MANY_DUPLICATES) * len(validation):
            rows = replace(rows, groups=duplicates)
    return Evaluation._of(rows)
