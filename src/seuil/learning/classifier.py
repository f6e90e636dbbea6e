"""`ThresholdClassifier`: a model and the threshold that serves a goal, fitted with no leak."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from seuil.core.errors import InputError, SeuilWarning
from seuil.core.rows import Rows, check_rows
from seuil.core.threads import limit_threads
from seuil.core.thresholds import flag
from seuil.core.types import Array, ArrayLike, Floats, PathName, Seed
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.evaluation.evaluation import Evaluation
from seuil.inference.resampling import generator
from seuil.learning import estimators
from seuil.learning.balancing.methods import Balancing, check_balance
from seuil.learning.balancing_comparison import BalancingComparison, compare_on
from seuil.learning.examples import Examples, is_records
from seuil.learning.expected_fbeta import expected_fbeta_choice
from seuil.learning.leakage import target_leaks
from seuil.learning.learner import Fitted, Model, Progress, evaluation_of, silent
from seuil.learning.model_file import Stored, read_model, write_model
from seuil.learning.splits import floor_split, fold_count, folds, hold_out, is_count, splits_of
from seuil.learning.wrapped import check_training, learner_of, score_fitted
from seuil.tables.columns import column_names

#: Rows that are enough for a comparison of balancing methods that only informs a page.
_COMPARED_ROWS = 20_000


class ThresholdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier for imbalanced data that tunes its decision threshold for a goal.

    The threshold is chosen on rows that the scoring model did not see. When the goal guarantees a
    floor, the model that is kept never learns from those rows, so the guarantee applies to it.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier with `predict_proba` or `decision_function`. By default, a blend built on
        LightGBM, which takes text, dates and missing values as they are.
    goal : Goal or str, default="f1"
        What the threshold is chosen for, such as "precision=0.7".
    balance : str, sampler or list, default="none"
        "none", "weights", "under", "tomek", "enn", "nearmiss", "over", "smote", "borderline",
        "adasyn", "smote-enn", "smote-tomek", several joined by "+", an imbalanced-learn sampler,
        or a list of these. "auto" tries each, and balances only if one is clearly better.
    cv : int, float, splitter, list of splits or "prefit", default=5
        A number of folds, or a share of the rows to hold out. With "prefit" the estimator is
        already fitted, and the threshold is chosen on all the rows given to `fit`.
    pos_label : optional
        The positive class, if it cannot be inferred from the labels.
    ratio : float, default=1.0
        Rare rows for each common one, after balancing.
    rng : int or numpy.random.Generator, optional
        A seed. The same input and seed give the same model.
    n_jobs : int, optional
        The number of threads; by default, the machine's cores or `OMP_NUM_THREADS`. An
        estimator's own setting comes first.

    Attributes
    ----------
    threshold_ : float or None
        `None` when the goal cannot be met: `predict_proba` still works, and `predict` raises.
    choice_ : Choice
        The threshold with what to expect of it on new rows.
    estimator_ : object
        The model that is kept.
    balance_ : str
        The balancing that was used.
    balancing_ : BalancingComparison or None
        With "auto", the comparison behind it.
    held_out_ : Evaluation
        The rows that set the threshold. A model file does not keep it.
    measured_ : dict
        Figures from held-out rows, as plain numbers.
    notes_ : dict
        What was passed to `save`, once the model is loaded.

    See Also
    --------
    Evaluation.choose : Choose a decision threshold for a goal.
    compare_balancing : Compare the methods for class imbalance.
    scorer : Use a goal for scoring in a scikit-learn search.
    load : Load a saved classifier.

    Examples
    --------
    >>> import seuil
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(500, weights=[0.8], random_state=0)
    >>> model = seuil.ThresholdClassifier(GaussianNB(), goal="recall=0.7").fit(X, y)
    >>> model.choice_.met
    True
    """

    # Leaving these behind in silence would let a group, or the future, leak into training.
    __metadata_request__fit: ClassVar = dict.fromkeys(estimators.OWN_METADATA, True)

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
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.goal = goal
        self.balance = balance
        self.cv = cv
        self.pos_label = pos_label
        self.ratio = ratio
        self.rng = rng
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train the model, and choose its threshold.

        Parameters
        ----------
        X : table
            A frame, an array, a list of dicts, or whatever the estimator reads.
        y : array-like
            The labels.
        sample_weight : array-like, optional
            How much each row matters. Weights that depend on the class alone and favour the rare
            one are balancing: they train the model, and the threshold uses the rows as they are.
        groups : array-like, optional
            Splits keep each group whole. A blank is a group of its own.
        time : array-like, optional
            Every split then trains on the past. Without `groups`, floors and confidence intervals
            treat the held-out rows of one day as a group.
        **params
            For the estimator's `fit`. Those with a value for each row follow their rows.

        Returns
        -------
        ThresholdClassifier
            Itself.

        Warns
        -----
        SeuilWarning
            If the goal is not met, a column leaks the target, or prefit scores are too good.

        See Also
        --------
        ThresholdClassifier.predict : Predict classes at the tuned threshold.
        compare_balancing : Compare the methods for class imbalance.

        Examples
        --------
        >>> import seuil
        >>> from sklearn.datasets import make_classification
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = make_classification(200, weights=[0.8], random_state=0)
        >>> shop = [row // 4 for row in range(200)]
        >>> seuil.ThresholdClassifier(GaussianNB()).fit(X, y, groups=shop).held_out_.rows
        200
        """
        metadata = {"sample_weight": sample_weight, "groups": groups, "time": time, **params}
        examples, params, cv = check_training(
            self.estimator, self.cv, X, y, as_goal(self.goal), self.pos_label, metadata
        )
        if len(getattr(y, "shape", ())) > 1:
            message = "A column-vector y was passed when a 1d array was expected. It is flattened."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        if self.n_jobs is not None and not (
            isinstance(self.n_jobs, int | np.integer) and self.n_jobs
        ):
            raise InputError(f"n_jobs is a number of threads, or -1 for all, not {self.n_jobs!r}.")
        with limit_threads(self.n_jobs), estimators.native_threads(None, self.n_jobs):
            self.fit_examples(examples, silent, params, cv)
        for message in self._fit_warnings(examples):
            warnings.warn(message, SeuilWarning, stacklevel=2)
        return self

    def fit_examples(
        self,
        examples: Examples,
        progress: Progress = silent,
        params: Mapping[str, Any] | None = None,
        cv: Any = None,
    ) -> Self:
        """`fit` on rows that are already checked, with no warning.

        :meta private:
        """
        goal, rng, cv = as_goal(self.goal), generator(self.rng), self.cv if cv is None else cv
        self.balancing_: BalancingComparison | None = None
        if estimators.is_prefit(self.estimator, cv):
            if self.balance not in ("none", None):
                raise InputError(
                    'A fitted estimator cannot be balanced any more. Use balance="none".'
                )
            balance, fitted = "none", score_fitted(self.estimator, examples)
        else:
            balance, fitted = self._train(examples, goal, cv, params or {}, rng, progress)
        model, validation, scores = fitted
        evaluation = evaluation_of(examples, validation, scores, goal)
        measured = {
            "rows": len(examples),
            "positives": int(examples.positive.sum()),
            "held_out": figures_of(evaluation),
        }
        seed = int(rng.integers(2**31))
        if model.is_calibrated and goal.beta_if_plain_fbeta is not None:
            choice = expected_fbeta_choice(evaluation, goal, seed)  # type: ignore[arg-type]
        else:
            choice = evaluation.choose(examples.goal(goal, validation), rng=seed)
            if goal.is_flag_budget:  # as it was asked for, and not these rows' part of it
                choice = replace(choice, goal=goal)
        self.restore_fitted(
            Stored(model, examples.classes, choice.threshold, choice, balance, measured, {})
        )
        self.held_out_ = evaluation
        if len(examples.X.shape) == 2:
            self.record_feature_names(column_names(examples.X), examples.X.shape[1])
        return self

    def _train(
        self,
        examples: Examples,
        goal: Goal,
        cv: Any,
        params: Mapping[str, Any],
        rng: np.random.Generator,
        progress: Progress,
    ) -> tuple[str, Fitted]:
        balancing = check_balance(self.balance, self.ratio, examples.classes)
        learner = learner_of(self.estimator, cv, params, progress)
        splits = [floor_split(examples, cv, rng)] if goal.promises else splits_of(examples, cv, rng)
        one_split = goal.promises or (len(splits) == 1 and not is_count(cv))
        # With a stream of its own, a comparison that changes nothing leaves the model as it was.
        comparison_rng = np.random.default_rng(rng.integers(2**31))
        if balancing is None:
            seen = examples.take(splits[0].train) if one_split else examples
            inner = folds(seen, fold_count(cv), comparison_rng) if one_split else splits
            self.balancing_ = compare_on(
                seen, inner, learner, goal, self.ratio, comparison_rng, progress=progress
            )
            balancing = Balancing.of(self.balancing_.best, self.ratio)
        name = "weights" if examples.class_weighted and not balancing.steps else balancing.name
        if one_split:
            return name, learner.fit_hold_out(examples, splits[0], balancing, rng)
        return name, learner.cross_fit(examples, splits, balancing, rng)

    def _fit_warnings(self, examples: Examples) -> list[str]:
        """The messages of the warnings that `fit` gives."""
        messages = [
            f"{leak} If it is known only after the outcome, drop it and fit again."
            for leak in target_leaks(examples.X, examples.positive)
        ]
        if estimators.is_prefit(self.estimator, self.cv) and self.held_out_.roc_auc > 0.99:
            messages += [
                f"The scores look too good to be true: ROC AUC is {self.held_out_.roc_auc:.3f}. If "
                "the estimator was trained on these rows, its threshold will not hold on new ones. "
                "Give fit rows that it has not seen."
                for finding in self.held_out_.findings
                if finding.code == "too-good"
            ]
        if not self.choice_:
            messages.append(f"The goal is not met, so predict will raise. {self.choice_.message}")
        return messages

    def compare_balancing_on(
        self, examples: Examples, progress: Progress = silent
    ) -> BalancingComparison | None:
        """The comparison behind "auto", or a quick one on some of these rows; `None` if too few.

        :meta private:
        """
        if self.balancing_ is not None:
            return self.balancing_
        rng = generator(self.rng)
        try:
            if len(examples) > 2 * _COMPARED_ROWS:
                share = _COMPARED_ROWS / len(examples)
                examples = examples.take(hold_out(examples, share, rng).validation)
            splits = folds(examples, 3, rng)
        except InputError:
            return None
        learner, goal = learner_of(self.estimator, self.cv, {}), as_goal(self.goal)
        return compare_on(examples, splits, learner, goal, self.ratio, rng, progress=progress)

    def restore_fitted(self, stored: Stored) -> None:
        """Set the fitted attributes from a stored model.

        :meta private:
        """
        self._model: Model = stored.model
        self._classes: Array = stored.classes
        self.classes_: Array = np.array(sorted(stored.classes, key=_sortable), stored.classes.dtype)
        self.estimator_: Any = stored.model.estimator
        self.choice_ = stored.choice
        self.threshold_ = stored.threshold
        self.balance_ = stored.balance
        self.measured_ = stored.measured
        self.notes_ = stored.notes

    def record_feature_names(self, names: list[str] | None, count: int) -> None:
        """Set the names and the number of the features.

        :meta private:
        """
        self.n_features_in_ = count
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def score_samples(self, X: Any) -> Floats:
        """Give the probability of the positive class, which is what `threshold_` applies to.

        Parameters
        ----------
        X : table, dict or list of dicts
            Columns go by name where they have one. A dict of plain values is one row.

        Returns
        -------
        ndarray
            One probability a row, at the true prevalence whatever the balancing.

        Warns
        -----
        SeuilWarning
            If a column is far from what the default model was trained on.

        Examples
        --------
        >>> import seuil
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = {"age": range(40)}, [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5
        >>> model = seuil.ThresholdClassifier(GaussianNB()).fit(X, y)
        >>> model.score_samples({"age": 35}).round(1)
        array([0.9])
        """
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        if is_records(X) and hasattr(self, "n_features_in_") != hasattr(self, "feature_names_in_"):
            raise InputError(
                "This model was fitted on columns with no names, so it cannot read a dict. Pass "
                "an array, or fit it on a DataFrame."
            )
        with limit_threads(self.n_jobs):
            scores, mismatches = self._model.checked_scores(X, self.n_jobs)
        for mismatch in mismatches:
            message = f"{mismatch.message} Check that it is written as it was in training."
            warnings.warn(message, SeuilWarning, stacklevel=2)
        return scores

    def predict_proba(self, X: Any) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : table, dict or list of dicts
            As for `score_samples`.

        Returns
        -------
        ndarray of shape (rows, 2)
            A column for each of `classes_`.

        See Also
        --------
        ThresholdClassifier.score_samples : Predict the probability of the positive class.
        ThresholdClassifier.predict : Predict classes at the tuned threshold.

        Examples
        --------
        >>> import seuil
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = {"age": range(40)}, [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5
        >>> seuil.ThresholdClassifier(GaussianNB()).fit(X, y).predict_proba(X).shape
        (40, 2)
        """
        scores = self.score_samples(X)
        both = np.column_stack([1 - scores, scores])
        return both if self.classes_[1] == self._classes[1] else both[:, ::-1]

    def predict(self, X: Any) -> Array:
        """Give the positive class where its probability reaches `threshold_`, else the other.

        Parameters
        ----------
        X : table, dict or list of dicts
            As for `score_samples`.

        Returns
        -------
        ndarray
            One label a row.

        Raises
        ------
        InputError
            If the goal is not met.

        See Also
        --------
        ThresholdClassifier.predict_proba : Predict the probability of each class.

        Examples
        --------
        >>> import seuil
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = {"age": range(40)}, [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5
        >>> seuil.ThresholdClassifier(GaussianNB()).fit(X, y).predict([{"age": -20}, {"age": 35}])
        array([0, 1])
        """
        scores = self.score_samples(X)
        if self.threshold_ is None:
            raise InputError(
                f"This model has no threshold. {self.choice_.message} "
                "predict_proba still gives its scores."
            )
        return self._classes[flag(scores, self.threshold_).astype(np.intp)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the accuracy of `predict`, as scikit-learn expects. To tune, use `seuil.scorer`.

        Parameters
        ----------
        X : table
            As for `score_samples`.
        y : array-like
            The labels.
        sample_weight : array-like, optional
            How much each row matters.

        Returns
        -------
        float
            The share of rows that get their own label.

        Examples
        --------
        >>> import seuil
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = {"age": range(40)}, [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5
        >>> seuil.ThresholdClassifier(GaussianNB()).fit(X, y).score(X, y) > 0.5
        True
        """
        flags = self.predict(X) == self._classes[1]
        rows = check_rows(
            y, flags, pos_label=self._classes[1:].tolist()[0], sample_weight=sample_weight
        )
        return float(np.average(rows.positive == flags, weights=rows.sample_weight))

    def save(self, path: PathName, *, notes: Mapping[str, Any] | None = None) -> None:
        """Write the default model as one file, which `seuil.load` and `seuil predict` read.

        Parameters
        ----------
        path : str or path-like
            The file is written whole, or left as it was.
        notes : dict, optional
            Any plain JSON, read back as `notes_`.

        See Also
        --------
        load : Load a saved classifier.

        Examples
        --------
        >>> import seuil
        >>> X, y = {"age": [18, 25, 31, 40, 57] * 20}, [0, 0, 0, 1, 1] * 10 + [0, 1, 0, 0, 1] * 10
        >>> seuil.ThresholdClassifier(cv=2).fit(X, y).save("churn.seuil")
        """
        check_is_fitted(self)
        self._model.check_storable()
        parameters = {}
        for name, value in self.get_params(deep=False).items():
            with suppress(TypeError):  # a goal object is in the choice; code is never stored
                parameters[name] = estimators.parameter_to_json(value)
        decision = self.threshold_, self.choice_, self.balance_, self.measured_
        kept = self.notes_ if notes is None else dict(notes)
        write_model(Stored(self._model, self._classes, *decision, kept, parameters), path)

    def get_metadata_routing(self) -> Any:
        """Say where `fit` sends metadata: to the splits, the estimator and the splitter.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
            What scikit-learn's searches and pipelines read.

        Examples
        --------
        >>> import seuil
        >>> seuil.ThresholdClassifier().get_metadata_routing().consumes("fit", ["groups", "other"])
        {'groups'}
        """
        return estimators.router(self.estimator, self.cv, self)

    def __getstate__(self) -> dict[str, Any]:
        """The held-out rows as plain arrays, which skops can store, and none of their caches."""
        state = dict(super().__getstate__())
        if "held_out_" in state:
            rows = self.held_out_.source.rows("Storing")
            names = ("positive", "scores", "sample_weight", "groups", "weight_name")
            state["held_out_"] = {name: getattr(rows, name) for name in names}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "held_out_" in state:
            classes = dict(zip(self._classes.tolist(), (False, True), strict=True))
            self.held_out_ = Evaluation.of(Rows(**state["held_out_"], classes=classes))

    def __sklearn_clone__(self) -> Self:
        shell = copy.copy(self)
        shell.estimator = None
        twin: Self = BaseEstimator.__sklearn_clone__(shell)
        twin.estimator = estimators.unfitted_copy(self.estimator)
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if (inner := estimators.tags_of(self.estimator)) is not None:
            tags.input_tags = inner.input_tags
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
    """Load a saved `ThresholdClassifier`. The file holds only data, so loading it runs no code.

    Parameters
    ----------
    path : str or path-like
        A file from `ThresholdClassifier.save` or `seuil train`, of any release so far.

    Returns
    -------
    ThresholdClassifier
        Fitted, with the parameters that it was saved with.

    See Also
    --------
    ThresholdClassifier.save : Save a fitted classifier.
    Choice.load : Load a saved choice.

    Examples
    --------
    >>> import seuil
    >>> X, y = {"age": [18, 25, 31, 40, 57] * 20}, [0, 0, 0, 1, 1] * 10 + [0, 1, 0, 0, 1] * 10
    >>> seuil.ThresholdClassifier(cv=2).fit(X, y).save("churn.seuil")
    >>> seuil.load("churn.seuil").predict({"age": 57})
    array([1])
    """
    stored = read_model(path)
    # What a file of any version holds, then the parameters that it stores.
    pos_label = stored.classes.tolist()[1]
    classifier = ThresholdClassifier(None, stored.choice.goal, stored.balance, pos_label=pos_label)
    try:
        for name in (classifier.get_params().keys() - {"estimator"}) & stored.parameters.keys():
            setattr(classifier, name, estimators.parameter_from_json(stored.parameters[name]))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(
            f"The model file {path} is damaged in its parameters: {error}. Copy it again."
        ) from error
    classifier.restore_fitted(stored)
    classifier.balancing_ = None
    encoding = classifier.estimator_.encoding
    classifier.record_feature_names(
        list(encoding.names) if encoding.named else None, len(encoding.names)
    )
    return classifier
