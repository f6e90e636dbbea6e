"""`scorer`: a goal as a scikit-learn scoring function."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from seuil.core.errors import InputError, check_name
from seuil.core.labels import check_labels
from seuil.core.rows import check_rows
from seuil.core.types import ArrayLike
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.decision.search import Search
from seuil.decision.shortfall import distance_from_floors


def scorer(goal: Goal | str | None = None, *, pos_label: Any = None) -> Scorer:
    """Make a scikit-learn scorer from a goal, for `GridSearchCV` and `cross_validate`.

    The score is the goal's value at its best threshold. Higher is better, so a cost is negated.
    With a floor, a fold that proves it scores the goal's value, and a fold that does not is
    penalised by its distance from the floor. The mean therefore ranks hyperparameters, but it is
    not a recall or a precision that can be reported.

    Parameters
    ----------
    goal : Goal or str, default="f1"
        As for `Evaluation.choose`.
    pos_label : optional
        The class to find; by default the model's own `pos_label`, if it has one.

    Returns
    -------
    callable
        `scorer(estimator, X, y)`. Under metadata routing, it takes weights after
        `.set_score_request(sample_weight=True)`.

    See Also
    --------
    ThresholdClassifier : A scikit-learn classifier that tunes its decision threshold.
    Evaluation.choose : Choose a decision threshold for a goal.

    Examples
    --------
    >>> import seuil
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> seuil.scorer("f1")(LogisticRegression().fit(X, y), X, y)
    1.0
    """
    goal = as_goal(goal)
    if goal.by_row:
        raise InputError(
            "A scorer sees one fold at a time, so it cannot follow costs for each row. Pass two "
            "numbers to MinCost, and the amounts as sample_weight."
        )
    return Scorer(goal, pos_label)


@dataclass
class Scorer:
    """Called as `scorer(estimator, X, y)`."""

    goal: Goal
    pos_label: Any = None
    #: What metadata routing does with each column. `None` makes it refuse one until the user says.
    _requests: dict[str, bool | str | None] = field(
        default_factory=lambda: dict.fromkeys(("sample_weight", "sampling_rate"))
    )

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sampling_rate: ArrayLike | None = None,
    ) -> float:
        pos_label = _own_pos_label(estimator) if self.pos_label is None else self.pos_label
        scores = positive_scores(estimator, X, pos_label)
        rows = check_rows(
            y, scores, pos_label=pos_label, sample_weight=sample_weight, sampling_rate=sampling_rate
        )
        search = Search.of(rows, self.goal)
        value = search.comparable_value() * (1 if self.goal.greater_is_better else -1)
        return value if search.met else value - distance_from_floors(search)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say whether metadata routing passes `sample_weight` or `sampling_rate`, or its alias."""
        for name in requests:
            check_name(name, self._requests, "metadata")
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's routers ask of a consumer."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, scikit-learn's searches ask this before they pass their weights on."""
        return True


def _own_pos_label(estimator: Any) -> Any:
    """The `pos_label` of the model, of a pipeline's last step, or of a search's best model."""
    while not hasattr(estimator, "pos_label"):
        if hasattr(estimator, "steps"):
            estimator = estimator.steps[-1][1]
        elif (estimator := getattr(estimator, "best_estimator_", None)) is None:
            return None
    return estimator.pos_label


def positive_scores(estimator: Any, X: Any, pos_label: Any = None) -> Any:
    """A fitted classifier's scores for the positive class."""
    is_positive = check_labels(np.asarray(estimator.classes_), pos_label)[0]
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(estimator.predict_proba(X))
        if scores.ndim == 2 and scores.shape[1] == len(is_positive):
            return scores[:, is_positive].sum(axis=1)
        return scores.ravel() if is_positive[-1] else 1 - scores.ravel()
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{type(estimator).__name__} has neither predict_proba nor decision_function, so it "
            "gives no scores to set a threshold on. Use a classifier that has one of them."
        )
    margins = np.asarray(estimator.decision_function(X))
    return margins if is_positive[-1] else -margins
