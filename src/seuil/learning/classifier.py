"""`ThresholdClassifier`: a model and the threshold that serves a goal, fitted with no leak."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from seuil.core.errors import InputError
from seuil.core.rows import check_rows
from seuil.core.thresholds import flag
from seuil.core.types import Array, ArrayLike, Floats, PathName, Seed
from seuil.decision.base import Goal
from seuil.decision.goals import FBeta, Top
from seuil.decision.parsing import as_goal
from seuil.evaluation.scores import Evaluation
from seuil.inference.resampling import generator
from seuil.learning import frames, plan
from seuil.learning.balancing.methods import Balancing, check_balance
from seuil.learning.balancing_comparison import BalancingComparison, compare_on
from seuil.learning.ensemble.blend import Blend
from seuil.learning.examples import Examples, check_examples
from seuil.learning.expected_fbeta import expected_fbeta_choice
from seuil.learning.learner import Fitted, Model, Progress, silent
from seuil.learning.model_file import Stored, read_model, write_model
from seuil.learning.splits import folds
from seuil.learning.wrapped import Wrapped


class ThresholdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier that flags a row when its probability reaches a tuned threshold.

    The threshold is chosen on rows that the scoring model did not see. When the goal promises a
    floor, the model that is kept never learns from those rows, so the promise is about it.

    Parameters
    ----------
    estimator
        Any classifier with `predict_proba` or `decision_function`. By default, a blend built on
        LightGBM, which takes text, dates and missing values as they are.
    goal
        What the threshold is chosen for: a goal, or its text, such as "precision=0.7".
    balance
        "none", "weights", "under", "tomek", "enn", "nearmiss", "over", "smote", "borderline",
        "adasyn", "smote-enn", "smote-tomek", several joined by "+", an imbalanced-learn sampler,
        or a list of these. "auto" tries each, and balances only if one is clearly better.
    cv
        A number of folds, a splitter, a list of splits, or "prefit" for a fitted estimator, whose
        threshold is then chosen on all the rows given to `fit`.
    pos_label
        The positive class, where the labels do not tell.
    ratio
        Rare rows for each common one, after balancing.
    rng
        A seed. The same input and seed give the same model.

    Attributes
    ----------
    threshold_
        `None` when the goal cannot be met: `predict_proba` still works, and `predict` raises.
    choice_
        The threshold with what to expect of it on new rows.
    estimator_
        The model that is kept.
    balance_, balancing_
        The balancing that was used and, with "auto", the comparison behind it.
    held_out_
        The `Evaluation` of the rows that set the threshold. A model file does not keep it.
    measured_
        Figures from held-out rows, as plain numbers.
    notes_
        What was passed to `save`, once the model is loaded.
    """

    def __init__(
        self,
        estimator: Any = None,
        goal: Goal | str = "f1",
        balance: Any = "none",
        cv: Any = 5,
        pos_label: Any = None,
        *,
        ratio: float = 1.0,
        rng: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.goal = goal
        self.balance = balance
        self.cv = cv
        self.pos_label = pos_label
        self.ratio = ratio
        self.rng = rng

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        groups: ArrayLike = None,
        time: ArrayLike = None,
    ) -> Self:
        """Train, and choose the threshold. Splits keep `groups` whole, and follow `time`."""
        examples = check_examples(
            X, y, pos_label=self.pos_label, sample_weight=sample_weight, groups=groups, time=time
        )
        if len(getattr(y, "shape", ())) > 1:
            message = "A column-vector y was passed when a 1d array was expected. It is flattened."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        plan.check_costs(as_goal(self.goal), examples)
        return self.fit_examples(examples)

    def fit_examples(self, examples: Examples, progress: Progress = silent) -> Self:
        """`fit`, on rows that are already checked."""
        goal, rng = as_goal(self.goal), generator(self.rng)
        comparison = None
        if (isinstance(self.cv, str) and self.cv == "prefit") or isinstance(
            self.estimator, FrozenEstimator
        ):
            balancing, fitted = Balancing(), self._score_prefit(examples)
        else:
            balancing, comparison, fitted = self._train(examples, goal, rng, progress)
        model, held, scores = fitted
        evaluation = plan.evaluation_of(examples, held, scores, goal)
        measured = {
            "rows": len(examples),
            "positives": int(examples.positive.sum()),
            "held_out": figures_of(evaluation),
        }
        seed = int(rng.integers(2**31))
        if isinstance(model, Blend) and type(goal) is FBeta and not goal.floors:
            choice = expected_fbeta_choice(evaluation, goal, seed)
        else:
            choice = evaluation.choose(plan.goal_on(goal, examples, held), rng=seed)
            if isinstance(goal, Top):  # the budget as it was asked for, not these rows' part of it
                choice = replace(choice, goal=goal)
        threshold, balance = choice.threshold, balancing.name
        self._keep(Stored(model, examples.classes, threshold, choice, balance, measured, {}))
        self.balancing_: BalancingComparison | None = comparison
        self.held_out_ = evaluation
        if len(examples.X.shape) == 2:
            self._name_features(frames.column_names(examples.X), examples.X.shape[1])
        return self

    def _train(
        self, examples: Examples, goal: Goal, rng: np.random.Generator, progress: Progress
    ) -> tuple[Balancing, BalancingComparison | None, Fitted]:
        balancing = check_balance(self.balance, self.ratio)
        learner = plan.learner_of(self.estimator, self.cv, progress)
        layout = plan.make_plan(examples, goal, self.cv, rng)
        # With a stream of its own, a comparison that changes nothing leaves the model as it was.
        aside, comparison = np.random.default_rng(rng.integers(2**31)), None
        if balancing is None:
            seen, splits = examples, layout.splits
            if layout.apart:
                seen = examples.take(splits[0].train)
                splits = folds(seen, plan.fold_count(self.cv), aside)
            comparison = compare_on(
                seen, splits, learner, goal, self.ratio, aside, progress=progress
            )
            balancing = Balancing.of(comparison.best, self.ratio)
        if layout.apart:
            fitted = learner.fit_apart(examples, layout.splits[0], balancing, rng)
        else:
            fitted = learner.cross_fit(examples, layout.splits, balancing, rng)
        return balancing, comparison, fitted

    def _score_prefit(self, examples: Examples) -> Fitted:
        if not hasattr(self.estimator, "classes_"):
            raise InputError(
                'cv="prefit" needs an estimator that is already fitted. Fit it on other rows, '
                "and wrap it in sklearn.frozen.FrozenEstimator if it will be cloned."
            )
        if self.balance not in ("none", None):
            raise InputError('A fitted estimator cannot be balanced any more. Use balance="none".')
        known, labels = np.asarray(self.estimator.classes_).tolist(), examples.classes.tolist()
        if labels[1] not in known:
            raise InputError(
                f"The estimator was fitted on the classes {known}, and y holds {labels}. "
                "Pass the labels as it learned them."
            )
        model = Wrapped(self.estimator, examples.classes[1])
        return model.calibrated(
            examples, np.arange(len(examples)), model.raw(examples.X), balanced=False
        )

    def _keep(self, stored: Stored) -> None:
        self._model: Model = stored.model
        self._classes: Array = stored.classes
        self.classes_: Array = np.array(sorted(stored.classes, key=_sortable), stored.classes.dtype)
        self.estimator_: Any = (
            stored.model.estimator if isinstance(stored.model, Wrapped) else stored.model
        )
        self.choice_ = stored.choice
        self.threshold_ = stored.threshold
        self.balance_ = stored.balance
        self.measured_ = stored.measured
        self.notes_ = stored.notes

    def _name_features(self, names: list[str] | None, count: int) -> None:
        self.n_features_in_ = count
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def score_samples(self, X: Any) -> Floats:
        """The probability of the positive class, which is what `threshold_` applies to."""
        check_is_fitted(self)
        X = frames.indexable(X)
        if isinstance(self._model, Wrapped) and hasattr(self, "feature_names_in_"):
            X = frames.select(X, self.feature_names_in_.tolist())
        return self._model.scores(X)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, at the true prevalence whatever the balancing."""
        scores = self.score_samples(X)
        both = np.column_stack([1 - scores, scores])
        return both if self.classes_[1] == self._classes[1] else both[:, ::-1]

    def predict(self, X: Any) -> Array:
        """The positive class where its probability reaches `threshold_`, else the other."""
        check_is_fitted(self)
        if self.threshold_ is None:
            raise InputError(
                f"This model has no threshold. {self.choice_.message} "
                "predict_proba still gives its scores."
            )
        return self._classes[flag(self.score_samples(X), self.threshold_).astype(np.intp)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike = None) -> float:
        """The accuracy of `predict`, as scikit-learn expects. To tune, use `seuil.scorer`."""
        flags = self.predict(X) == self._classes[1]
        rows = check_rows(
            y, flags, pos_label=self._classes[1:].tolist()[0], sample_weight=sample_weight
        )
        return float(np.average(rows.positive == flags, weights=rows.sample_weight))

    def save(self, path: PathName, *, notes: Mapping[str, Any] | None = None) -> None:
        """Write one file that `seuil.load` and `seuil predict` read. `notes` is any plain JSON."""
        check_is_fitted(self)
        if not isinstance(self._model, Blend):
            raise InputError(
                f"Only the default model can be saved: {type(self.estimator_).__name__} would "
                "need pickle, which runs code when it is opened. To accept that, use joblib.dump."
            )
        decision = self.threshold_, self.choice_, self.balance_, self.measured_
        kept = self.notes_ if notes is None else dict(notes)
        write_model(Stored(self._model, self._classes, *decision, kept), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        else:
            tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def figures_of(evaluation: Evaluation) -> dict[str, float]:
    """What a model keeps of some rows' scores."""
    names = ("rows", "positives", "prevalence", "roc_auc", "average_precision", "brier")
    return {name: getattr(evaluation, name) for name in names}


def _sortable(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label


def load(path: PathName) -> ThresholdClassifier:
    """Open a model file. It is data alone: opening it runs no code."""
    stored = read_model(path)
    assert isinstance(stored.model, Blend)
    classifier = ThresholdClassifier(goal=stored.choice.goal, pos_label=stored.classes.tolist()[1])
    classifier._keep(stored)
    classifier.balancing_ = None
    encoding = stored.model.encoding
    classifier._name_features(list(encoding.names) if encoding.named else None, len(encoding.names))
    return classifier
