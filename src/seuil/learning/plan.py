"""The train workflow's way to a learner and a goal."""

from typing import Any

from seuil.core.types import Ints
from seuil.decision.base import Goal
from seuil.learning import wrapped
from seuil.learning.examples import Examples
from seuil.learning.learner import Learner


def learner_of(estimator: Any, cv: Any) -> Learner:
    """What trains this estimator."""
    return wrapped.learner_of(estimator, cv, {})


def goal_on(goal: Goal, examples: Examples, held: Ints) -> Goal:
    """The goal as it applies to some of the rows."""
    return examples.goal(goal, held)
