"""`scorer`: a goal as a scikit-learn scoring function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.labels import check_labels
from seuil.core.ranking import Ranking
from seuil.core.rows import check_rows
from seuil.core.types import Column
from seuil.decision.goals import Goal, MinCost
from seuil.decision.search import Search
from seuil.decision.spelling import as_goal


def scorer(goal: Goal | str | None = None, *, pos_label: Any = None) -> Scorer:
    """A `scoring=` for `GridSearchCV` and `cross_validate`: the goal's value at its best threshold.

    Higher is better, so a cost is negated. An unmet goal scores as being wrong on every row.
    """
    goal = as_goal(goal)
    if isinstance(goal, MinCost) and goal.by_row:
        raise InputError(
            "A scorer sees one fold at a time, so it cannot follow costs for each row. Pass two "
            "numbers to MinCost, and the amounts as sample_weight."
        )
    return Scorer(goal, pos_label)


@dataclass(frozen=True)
class Scorer:
    """Called as `scorer(estimator, X, y)`."""

    goal: Goal
    pos_label: Any = None

    def __call__(self, estimator: Any, X: Any, y: Column, sample_weight: Column = None) -> float:
        scores = positive_scores(estimator, X, self.pos_label)
        rows = check_rows(y, scores, pos_label=self.pos_label, sample_weight=sample_weight)
        search = Search(Ranking.of(rows), self.goal)
        value = search.comparable_value()
        return value if self.goal.greater_is_better else -value

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this before they pass their weights on."""
        return True


def positive_scores(estimator: Any, X: Any, pos_label: Any = None) -> Any:
    """A fitted classifier's scores for the positive class."""
    is_positive = check_labels(np.asarray(estimator.classes_), pos_label)[0]
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))[:, is_positive].sum(axis=1)
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{type(estimator).__name__} has neither predict_proba nor decision_function, so it "
            "gives no scores to set a threshold on. Use a classifier that has one of them."
        )
    margins = np.asarray(estimator.decision_function(X))
    return margins if is_positive[-1] else -margins
