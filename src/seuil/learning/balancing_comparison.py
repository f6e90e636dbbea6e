"""`compare_balancing`: test whether resampling or class weights help with class imbalance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.result import Result, present, record, whole_table
from seuil.core.rows import TimeGrouping
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.evaluation import Evaluation
from seuil.inference.paired import Difference, holm
from seuil.inference.resampling import generator
from seuil.learning.balancing.methods import METHODS, Balancing
from seuil.learning.examples import Examples
from seuil.learning.learner import Learner, Progress, evaluation_of, silent
from seuil.learning.splits import Split, enough_splits, splits_of
from seuil.learning.wrapped import check_training, learner_of

#: The chance, over all the methods together, of calling one better or worse when none is.
_ALPHA = 0.05
_RESAMPLES = 300
#: The time of these methods grows with the square of the rows. Past this many, they must be named.
_SLOW_METHODS, _MOST_ROWS_FOR_SLOW = ("smote-enn", "smote-tomek"), 100_000


@record
class Method(Result):
    """The held-out metrics of one balancing method, and their differences from no balancing.

    See Also
    --------
    compare_balancing : Compare the methods for class imbalance.
    BalancingComparison : The result of comparing balancing methods.

    Examples
    --------
    >>> import seuil
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> found = seuil.compare_balancing(X, y, GaussianNB(), methods="under")
    >>> found["under"].standing
    'same'
    """

    name: str
    average_precision: float
    roc_auc: float
    #: At its own threshold, as expected on new rows; `None` if it cannot meet the goal.
    tuned: OperatingPoint | None
    #: The goal's value there.
    value: float | None
    #: At 0.5, on probabilities as balancing leaves them: what is usually reported.
    at_half: OperatingPoint
    gain: Difference | None = None
    gain_in_average_precision: Difference | None = None
    #: "better", "worse", or "same" when the difference is not significant.
    standing: str = "same"


@record
class BalancingComparison(Result):
    """The cross-validated comparison of methods for class imbalance, from `compare_balancing`.

    Every method is evaluated on the same folds. `best` is "none" unless a method is clearly better.

    See Also
    --------
    compare_balancing : Compare the methods for class imbalance.
    ThresholdClassifier : A scikit-learn classifier that tunes its decision threshold.

    Examples
    --------
    >>> import seuil
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> found = seuil.compare_balancing(X, y, GaussianNB(), methods="under")
    >>> list(found.methods)
    ['none', 'under']
    """

    goal: Goal
    best: str
    methods: dict[str, Method]
    #: Why each method that could not run did not.
    skipped: dict[str, str] = field(default_factory=dict)
    #: What the figures are shares of; empty if that is rows.
    weight_name: str = ""
    #: Whether every method, "none" included, was trained with the user's class weights.
    class_weighted: bool = False
    #: Whether the days of `time` were the groups of the paired tests.
    time_grouping: TimeGrouping | None = None

    def __getitem__(self, name: str) -> Method:
        return self.methods[name]

    @property
    def verdict(self) -> str:
        """Whether balancing helps, in words."""
        return str(present("describe", self))

    def _values(self) -> dict[str, Any]:
        return super()._values() | {"verdict": self.verdict}

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([_frame_row(method) for method in self.methods.values()])

    def __repr__(self) -> str:
        shown = ["method", "average_precision", "f1_at_half", "value", "gain", "low", "high"]
        return f"{self.verdict}\n{whole_table(self.frame().select(shown))}"


def _frame_row(method: Method) -> dict[str, Any]:
    def interval(difference: Difference | None, *names: str) -> dict[str, float | None]:
        parts = ("estimate", "low", "high")
        return {
            name: getattr(difference, part, None) for name, part in zip(names, parts, strict=True)
        }

    metrics = ("precision", "recall", "f1")
    area = "average_precision"
    return {
        "method": method.name,
        "standing": method.standing,
        "value": method.value,
        **interval(method.gain, "gain", "low", "high"),
        **{name: method.tuned and getattr(method.tuned, name) for name in ("threshold", *metrics)},
        **{f"{name}_at_half": getattr(method.at_half, name) for name in metrics},
        area: method.average_precision,
        **interval(method.gain_in_average_precision, f"{area}_gain", f"{area}_low", f"{area}_high"),
        "roc_auc": method.roc_auc,
    }


def compare_balancing(
    X: Any,
    y: ArrayLike,
    estimator: Any = None,
    goal: Goal | str | None = None,
    *,
    methods: Sequence[Any] | None = None,
    ratio: float = 1.0,
    cv: Any = 5,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    params: Mapping[str, Any] | None = None,
    rng: Seed = None,
) -> BalancingComparison:
    """Compare methods for class imbalance (SMOTE, undersampling, class weights) with no balancing.

    Each method is applied inside the same training folds, which avoids data leakage.

    Parameters
    ----------
    X, y
        As for `ThresholdClassifier.fit`.
    estimator : classifier, optional
        By default, the boosted trees of the default model are used.
    goal : Goal or str, default="f1"
        What each method is judged on, at its own threshold.
    methods : list, optional
        Values of `ThresholdClassifier`'s `balance`; by default, every named one.
    ratio, cv, pos_label, rng : optional
        As for `ThresholdClassifier`. On a large table, only as many folds are trained as hold out
        40,000 rows and 1,000 of each class.
    sample_weight, groups, time : array-like, optional
        As for `ThresholdClassifier.fit`.
    params : dict, optional
        For the estimator's `fit`.

    Returns
    -------
    BalancingComparison
        With its `verdict`, `best`, `frame()` and `plot()`.

    See Also
    --------
    ThresholdClassifier : A scikit-learn classifier that tunes its decision threshold.
    compare : Compare several models on the same rows.

    References
    ----------
    Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of
    Statistics 6(2).

    Examples
    --------
    >>> import seuil
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> seuil.compare_balancing(X, y, GaussianNB(), methods=["weights", "smote"]).best
    'none'
    """
    goal, random = as_goal(goal), generator(rng)
    metadata = {"sample_weight": sample_weight, "groups": groups, "time": time, **(params or {})}
    examples, params, cv = check_training(estimator, cv, X, y, goal, pos_label, metadata)
    learner = learner_of(estimator, cv, params)
    splits = splits_of(examples, cv, random)
    if isinstance(methods, str) or hasattr(methods, "fit_resample"):
        methods = [methods]
    return compare_on(examples, splits, learner, goal, ratio, random, methods)


def compare_on(
    examples: Examples,
    splits: Sequence[Split],
    learner: Learner,
    goal: Goal,
    ratio: float,
    rng: np.random.Generator,
    methods: Sequence[Any] | None = None,
    progress: Progress = silent,
) -> BalancingComparison:
    """The comparison, on checked rows and given splits."""
    wanted: dict[str, Balancing] = {"none": Balancing()}
    for balancing in (
        Balancing.of(method, ratio, examples.classes) for method in methods or METHODS
    ):
        twin = balancing.name in wanted and balancing.steps != wanted[balancing.name].steps
        wanted[f"{balancing.name} {len(wanted)}" if twin else balancing.name] = balancing
    seed = int(rng.integers(2**31))
    run = learner.trials(examples, enough_splits(splits, examples), seed)
    evaluations: dict[str, Evaluation] = {}
    points_at_half, skipped = {}, {}
    for number, (name, balancing) in enumerate(wanted.items()):
        progress("balancing", number / len(wanted))
        if not methods and name in _SLOW_METHODS and len(examples) > _MOST_ROWS_FOR_SLOW:
            skipped[name] = f"It is too slow above {_MOST_ROWS_FOR_SLOW:,} rows. Name it to run it."
            continue
        try:
            validation, scores, uncorrected = run(balancing)
        except InputError as error:
            if methods or name == "none":
                raise
            skipped[name] = str(error)
            continue
        evaluations[name] = evaluation_of(examples, validation, scores, goal)
        rows = examples.scored(validation, uncorrected)
        points_at_half[name] = Ranking.of(rows).at(0.5)
    goal = examples.goal(goal, validation)
    found = _compare_methods(evaluations, points_at_half, goal, seed)
    better = [method for method in found.values() if method.standing == "better"]
    best = max(better, key=lambda method: abs(method.gain.estimate), default=found["none"])  # type: ignore[union-attr]
    progress("balancing", 1)
    return BalancingComparison(
        goal,
        best.name,
        found,
        skipped,
        examples.weight_name,
        examples.class_weighted,
        rows.time_grouping,
    )


def _compare_methods(
    evaluations: dict[str, Evaluation],
    points_at_half: dict[str, OperatingPoint],
    goal: Goal,
    seed: int,
) -> dict[str, Method]:
    """A method is better if it serves the goal clearly better, and ranks no worse."""
    gains = _gains(evaluations, goal, seed)
    found = {}
    for name, evaluation in evaluations.items():
        expected = evaluation.choose(goal, rng=seed).expected
        gain = gains.get(name)
        in_area, standing = None, "same"
        if gain is not None:
            in_area = Comparison({"none": evaluations["none"], name: evaluation}).differences()[0]
            if gain.better == "none":
                standing = "worse"
            elif gain.better and in_area.estimate >= 0:
                standing = "better"
        found[name] = Method(
            name,
            evaluation.average_precision,
            evaluation.roc_auc,
            expected.point if expected else None,
            expected.value if expected else None,
            points_at_half[name],
            gain,
            in_area,
            standing,
        )
    return found


def _gains(evaluations: dict[str, Evaluation], goal: Goal, seed: int) -> dict[str, Difference]:
    """Each method against no balancing, with Holm's correction for those tests alone."""
    if len(evaluations) == 1:
        return {}
    # One comparison resamples each method once, where pairs would resample "none" each time.
    pairs = Comparison(evaluations).differences(goal, n_resamples=_RESAMPLES, rng=seed)
    gains = [gain for gain in pairs if gain.second == "none"]
    p_values = holm(np.array([gain.unadjusted_p_value for gain in gains])).tolist()
    found = {}
    for gain, p_value in zip(gains, p_values, strict=True):
        winner = gain.first if (gain.estimate > 0) == goal.greater_is_better else "none"
        found[gain.first] = replace(
            gain, p_value=p_value, better=winner if p_value < _ALPHA else None
        )
    return found
