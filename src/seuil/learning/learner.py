"""What the default model and a user's estimator have in common."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from seuil.core.types import Floats, Ints
from seuil.learning.balancing.methods import Balancing
from seuil.learning.examples import Examples
from seuil.learning.splits import Split

#: Told the code of the stage in hand, and the share of it that is done.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """The progress of a run that nobody watches."""


class Model(Protocol):
    """A fitted model."""

    def scores(self, X: Any) -> Floats:
        """The probability of the positive class for each row."""


class Fitted(NamedTuple):
    """The model to keep, and scores of some rows from models that were not trained on them."""

    model: Model
    held: Ints
    scores: Floats


class Trial(NamedTuple):
    """Held-out scores under one balancing method."""

    held: Ints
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
        """Score each split's held rows, and keep a model that has learned from all the rows."""

    def fit_apart(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """Keep the very model that scores the held rows. They shape nothing of its ranking."""

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """A function that tries a balancing method, always on these splits."""
