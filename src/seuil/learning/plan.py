"""Which rows train the model, and which set its threshold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from seuil.core.arrays import as_array
from seuil.core.errors import InputError
from seuil.core.rows import check_amounts
from seuil.core.types import Floats, Ints
from seuil.decision.base import Goal
from seuil.decision.goals import MinCost, Top
from seuil.evaluation.scores import Evaluation
from seuil.learning.duplicates import find_copies
from seuil.learning.ensemble.default import DefaultLearner
from seuil.learning.examples import Examples
from seuil.learning.learner import Learner, Progress, silent
from seuil.learning.splits import Split, folds, given_splits, hold_out
from seuil.learning.wrapped import WrappedLearner

DEFAULT_FOLDS = 5
#: The rows that prove a floor aim at this many of the rarer class, within these shares of all.
_PROOF_ROWS, _PROOF_SHARES = 1000, (0.2, 0.4)
#: With more than this share of copies among them, those rows are not taken as independent.
_MANY_COPIES = 0.05


@dataclass(frozen=True)
class Plan:
    """With `apart`, the one split's model is kept as it is, and never learns from its held rows."""

    splits: list[Split]
    apart: bool


def make_plan(examples: Examples, goal: Goal, cv: Any, rng: np.random.Generator) -> Plan:
    """Folds, unless a floor is promised.

    A model refitted on all the rows, or a mean of fold models, spreads its scores differently from
    each fold's model. A floor is therefore proven on the kept model's own scores.
    """
    if goal.promises and _is_count(cv):
        rare = min(examples.positive.sum(), (~examples.positive).sum())
        share = float(np.clip(_PROOF_ROWS / rare, *_PROOF_SHARES))
        return Plan([hold_out(examples, share, rng)], apart=True)
    splits = splits_of(examples, cv, rng)
    apart = goal.promises or (len(splits) == 1 and not _is_count(cv))
    return Plan(splits[-1:] if apart else splits, apart)


def splits_of(examples: Examples, cv: Any, rng: np.random.Generator) -> list[Split]:
    """The splits that `cv` asks for."""
    return folds(examples, cv, rng) if _is_count(cv) else given_splits(cv, examples)


def _is_count(cv: Any) -> bool:
    """Whether `cv` is a number of folds."""
    return isinstance(cv, Integral) and int(cv) >= 2


def fold_count(cv: Any) -> int:
    """The number of folds to make inside a training part."""
    return int(cv) if _is_count(cv) else DEFAULT_FOLDS


def learner_of(estimator: Any, cv: Any, progress: Progress = silent) -> Learner:
    """What trains this estimator."""
    if estimator is None:
        return DefaultLearner(fold_count(cv), progress)
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(
            f"The estimator must be a classifier, such as LogisticRegression(), not {estimator!r}."
        )
    if isinstance(estimator, FrozenEstimator):
        raise InputError("A frozen estimator cannot be trained again. Pass the one inside it.")
    return WrappedLearner(estimator)


def check_costs(goal: Goal, examples: Examples) -> None:
    """Refuse, before any training, costs for each row that do not go with the rows."""
    if isinstance(goal, MinCost):
        for name, cost in (("The cost fp", goal.fp), ("The cost fn", goal.fn)):
            if np.ndim(cost) and len(check_amounts(cost, name)) != examples.given:
                raise InputError(f"{name} has {len(cost):,} rows and X has {examples.given:,}.")  # type: ignore[arg-type]


def goal_on(goal: Goal, examples: Examples, held: Ints) -> Goal:
    """The goal as it applies to some of the rows."""
    if isinstance(goal, MinCost) and goal.by_row:
        rows = examples.positions[held]
        fp, fn = (as_array(c, "cost")[rows] if np.ndim(c) else c for c in (goal.fp, goal.fn))
        return replace(goal, fp=fp, fn=fn)
    if isinstance(goal, Top) and goal.k and len(held) < examples.present:
        return replace(goal, k=max(1, round(goal.k * len(held) / examples.present)))
    return goal


def evaluation_of(examples: Examples, held: Ints, scores: Floats, goal: Goal) -> Evaluation:
    """The held-out scores against the truth."""
    rows = examples.scored(held, scores)
    if goal.promises and rows.groups is None:
        copies = find_copies(examples.take(held).X)
        if copies is not None and copies.max() < (1 - _MANY_COPIES) * len(held):
            rows = replace(rows, groups=copies)
    return Evaluation._of(rows)
