"""A user's own estimator, trained with balancing and weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils.metadata_routing import process_routing

from seuil.core.arrays import library
from seuil.core.errors import InputError
from seuil.core.forks import refuse_after_fork
from seuil.core.rows import check_amounts
from seuil.core.types import Array, ArrayLike, Floats, Ints
from seuil.decision.base import Goal
from seuil.evaluation.scoring import positive_scores
from seuil.learning import early_stopping, estimators
from seuil.learning.balancing.drawn_rows import drawn_rows
from seuil.learning.balancing.methods import Balancing, with_class_weights
from seuil.learning.balancing.samplers import Draw
from seuil.learning.balancing.space import Space
from seuil.learning.column_check import Mismatch
from seuil.learning.ensemble.default import DefaultLearner
from seuil.learning.ensemble.stacking import stack
from seuil.learning.examples import (
    Examples,
    check_examples,
    group_codes,
    indexable,
    is_records,
    is_table,
    take_rows,
)
from seuil.learning.input_schema import InputSchema
from seuil.learning.learner import Fitted, Learner, Progress, Trial, silent
from seuil.learning.splits import Split, fold_count, hold_out

#: Added to probabilities so that the log-odds of 0 and 1 are finite. It keeps their order.
_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class Wrapped:
    """A user's fitted estimator, with the calibration of its scores if they need one."""

    estimator: Any
    #: The positive class, as the estimator knows it.
    pos_label: Any
    #: Whether its scores are margins, and no probabilities.
    margins: bool = False
    #: The intercept and slope that apply to its log-odds.
    correction: tuple[float, float] | None = None
    #: `None` if the training table had no column names.
    input_schema: InputSchema | None = None
    is_calibrated: ClassVar[bool] = False

    def scores(self, X: Any) -> Floats:
        """The probability of the positive class for each row."""
        return self.corrected(self.raw(X))

    def checked_scores(self, X: Any, n_jobs: int | None = None) -> tuple[Floats, list[Mismatch]]:
        """Score a user's rows. Their distribution is not compared with that of training."""
        X = self.input_schema.conform(X) if self.input_schema else indexable(X, dicts=True)
        with estimators.native_threads(self.estimator, n_jobs):
            return self.scores(X), []

    def check_storable(self) -> None:
        """Refuse a model file, which could hold this estimator only as a pickle."""
        raise InputError(
            f"Only the default model can be saved here. For {type(self.estimator).__name__}, "
            "use skops.io.dump, or joblib.dump, whose files run code when they are opened."
        )

    def raw(self, X: Any) -> Floats:
        """The estimator's own probabilities, or its margins."""
        raw = np.asarray(positive_scores(self.estimator, X, self.pos_label), dtype=np.float64)
        if raw.shape != X.shape[:1] or np.isnan(raw).any():
            raise InputError(
                f"{type(self.estimator).__name__} does not give one score for each row, or gives "
                "NaN. Check that it converged, and that it is a binary classifier."
            )
        return raw

    def corrected(self, raw: Floats) -> Floats:
        """`raw` scores as probabilities."""
        if self.correction is None:
            return raw.clip(0, 1)
        return expit(self.correction[0] + self.correction[1] * self.logits(raw))  # type: ignore[no-any-return]

    def calibrated(self, examples: Examples, rows: Ints, raw: Floats, *, balanced: bool) -> Fitted:
        """Platt scaling on validation rows. It keeps the ranking, so a floor still holds."""
        in_range = np.abs(raw - 0.5).max() <= 0.5 + 1e-6
        margins = not (in_range and hasattr(self.estimator, "predict_proba"))
        model = replace(self, margins=margins, input_schema=InputSchema.of(examples.X))
        if balanced or examples.class_weighted or model.margins:
            logits = model.logits(raw)
            # The penalty draws the slope to 1, which suits log-odds, but not margins of any unit.
            scale = float(logits.std() or 1) if model.margins else 1
            intercept, (slope,) = stack(logits[:, np.newaxis] / scale, *examples.labels(rows), 0.1)
            model = replace(model, correction=(float(intercept), float(slope / scale)))
        return Fitted(model, rows, model.corrected(raw))

    def logits(self, raw: Floats) -> Floats:
        if self.margins:
            return np.nan_to_num(raw, posinf=1e3, neginf=-1e3)
        raw = raw.clip(0, 1)
        return np.log((raw + _MARGIN) / (1 - raw + _MARGIN))


def score_fitted(estimator: Any, examples: Examples) -> Fitted:
    """Use an estimator as it is, with all the rows for validation."""
    if estimator is not None:
        estimators.check_classifier(estimator)
    known, labels = np.ravel(getattr(estimator, "classes_", ())).tolist(), examples.classes.tolist()
    if len(known) < 2:
        raise InputError(
            'cv="prefit" needs an estimator that is already fitted. Fit it on other rows, '
            "and wrap it in sklearn.frozen.FrozenEstimator if it will be cloned."
        )
    if labels[1] in known or known == [0, 1]:
        model = Wrapped(estimator, labels[1] if labels[1] in known else 1)
        raw, positive = model.raw(examples.X), examples.positive
        # Where the user recoded the labels, the scores show whether 1 stood for the positives.
        if labels[1] in known or raw[positive].mean() > raw[~positive].mean():
            return model.calibrated(examples, np.arange(len(examples)), raw, balanced=False)
    raise InputError(
        f"The estimator was fitted on the classes {known}, and y holds {labels}. "
        "Pass the labels as it learned them."
    )


def check_training(
    estimator: Any,
    cv: Any,
    X: Any,
    y: ArrayLike,
    goal: Goal,
    pos_label: Any,
    metadata: Mapping[str, Any],
) -> tuple[Examples, dict[str, Any], Any]:
    """The checked rows; the arguments of the estimator's `fit`; and `cv`, given its own."""
    refuse_after_fork()
    if is_records(X):
        X = indexable(X, dicts=estimators.reads_dicts(estimator))
    own = {name: metadata[name] for name in estimators.OWN_METADATA}
    examples = check_examples(X, y, pos_label=pos_label, **own)
    goal.check_cost_length(examples.given)
    params = {name: value for name, value in metadata.items() if value is not None}
    if estimator is not None and "groups" in params:
        codes, has_blanks = group_codes(params["groups"])
        params["groups"] = codes if has_blanks else params["groups"]
    if estimators.routing_enabled() and params:
        routed = process_routing(estimators.router(estimator, cv), "fit", **params)
        if any(value is not params.get("groups") for value in routed.splitter.split.values()):
            cv = list(cv.split(X, y, **routed.splitter.split))
        return examples, dict(routed.estimator.fit), cv
    weights, groups, _ = (params.pop(name, None) for name in estimators.OWN_METADATA)
    if estimator is None or estimators.is_prefit(estimator, cv):
        if params:
            raise InputError(
                f'fit got the argument "{next(iter(params))}", and there is no estimator to train '
                "with it. Its own arguments are sample_weight, groups and time."
            )
        return examples, params, cv
    estimators.check_trainable(estimator)
    if weights is not None:
        params[estimators.weight_argument(estimator)] = check_amounts(weights, "sample_weight")
    if groups is not None:
        params |= dict.fromkeys(estimators.group_arguments(estimator), groups)
    return examples, params, cv


def learner_of(
    estimator: Any, cv: Any, params: Mapping[str, Any], progress: Progress = silent
) -> Learner:
    """What trains this estimator, or the default model."""
    if estimator is None:
        return DefaultLearner(fold_count(cv), progress)
    estimators.check_trainable(estimator)
    return WrappedLearner(estimator, params, estimators.scores_class_one(estimator))


@dataclass
class WrappedLearner:
    """Trains copies of a scikit-learn classifier."""

    estimator: Any
    #: The arguments of its `fit`. Those with a value for each row of the table follow their rows.
    params: Mapping[str, Any]
    #: Whether the estimator is given 0 and 1, because it does not accept the user's labels.
    encodes_labels: bool

    def cross_fit(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Fitted:
        """The kept model is trained again on all the rows."""
        _, rows, raw = self._validate(examples, splits, balancing, rng)
        seeded = estimators.seeded_copy(self.estimator, rng)
        model = self._fit(seeded, examples, np.arange(len(examples)), balancing, rng)
        return model.calibrated(examples, rows, raw, balanced=bool(balancing.steps))

    def fit_hold_out(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """The kept model is the one of the training rows."""
        model, rows, raw = self._validate(examples, [split], balancing, rng)
        return model.calibrated(examples, rows, raw, balanced=bool(balancing.steps))

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """Each trial trains one copy a split."""

        def trial(balancing: Balancing) -> Trial:
            model, rows, raw = self._validate(
                examples, splits, balancing, np.random.default_rng(seed)
            )
            fitted = model.calibrated(examples, rows, raw, balanced=bool(balancing.steps))
            assert isinstance(fitted.model, Wrapped)
            return Trial(rows, fitted.scores, expit(raw) if fitted.model.margins else raw)

        return trial

    def _validate(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> tuple[Wrapped, Ints, Floats]:
        raw, seeded = [], estimators.seeded_copy(self.estimator, rng)
        for train, validation in splits:
            model = self._fit(seeded, examples, train, balancing, rng)
            raw.append(model.raw(take_rows(examples.X, validation)))
        return model, np.concatenate([split.validation for split in splits]), np.concatenate(raw)

    def _fit(
        self,
        seeded: Any,
        examples: Examples,
        rows: Ints,
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Wrapped:
        """Fit a copy on the user's labels, which `class_weight` may name, or else on 0 and 1."""
        seed = int(rng.integers(2**31))
        labels = np.arange(2) if self.encodes_labels else examples.classes
        try:
            return self._fit_copy(deepcopy(seeded), examples, rows, labels, balancing, seed)
        except InputError:
            raise
        except Exception as error:
            are_encoded = labels.dtype.kind in "iu" and set(labels.tolist()) == {0, 1}
            # An estimator refuses labels with one of these two errors.
            if are_encoded or not isinstance(error, ValueError | TypeError):
                early_stopping.explain_failure(self.estimator, self.params, error)
                raise
        self.encodes_labels = True
        return self._fit(seeded, examples, rows, balancing, rng)

    def _fit_copy(
        self,
        copy: Any,
        examples: Examples,
        rows: Ints,
        labels: Array,
        balancing: Balancing,
        seed: int,
    ) -> Wrapped:
        rng, held_out = np.random.default_rng(seed), None
        if share := early_stopping.validation_share(
            copy, self.params, len(rows), over_sampled=balancing.adds_rows
        ):
            inner = hold_out(examples.take(rows), share, rng)
            rows, held_out = rows[inner.train], examples.take(rows[inner.validation])
        others = None if is_table(examples.X) else take_rows(examples.X, rows)
        draw = balancing.draw(
            examples.positive[rows], lambda: Space.of(take_rows(examples.X, rows)), rng, others
        )
        X, y = drawn_rows(examples.X, rows, draw), labels[draw.positive.astype(np.intp)]
        params = self._fit_params_for_rows(examples.positions[rows[draw.rows]], examples.given)
        if balancing.adds_rows:
            estimators.keep_copies_together(copy, y, draw.rows)
        if draw.positive_weight != 1:
            name = estimators.weight_argument(copy)
            params[name] = with_class_weights(draw, params.get(name))
            estimators.request(copy, ["sample_weight"])
        if self.encodes_labels:
            params = _encode_eval_labels(params, examples.classes[1])
        with estimators.native_threads(copy, None):
            if held_out is None:
                copy.fit(X, y, **params)
            else:
                validation = early_stopping.ValidationRows(
                    held_out.X,
                    labels[held_out.positive.astype(np.intp)],
                    _matching_weights(held_out, draw) if balancing.steps else held_out.weights,
                )
                copy = early_stopping.fit_with_validation(copy, X, y, validation, params)
        if not hasattr(copy, "classes_"):
            raise estimators.no_classifier(copy)
        return Wrapped(copy, labels.tolist()[1])

    def _fit_params_for_rows(self, positions: Ints, given: int) -> dict[str, Any]:
        def taken(value: Any) -> Any:
            if isinstance(value, list | tuple | range) and len(value) == given:
                value = np.asarray(value)
            by_row = tuple(getattr(value, "shape", ()))[:1] == (given,) or (
                library(value) == "pyarrow" and len(value) == given
            )
            return take_rows(value, positions) if by_row else value

        return {name: taken(value) for name, value in self.params.items()}


def _encode_eval_labels(params: Mapping[str, Any], pos_label: Any) -> dict[str, Any]:
    """The same arguments, with 0 and 1 for the labels of the user's own validation rows."""
    return {
        name: [(X, 1 * (np.asarray(y) == pos_label)) for X, y in value]
        if name.endswith("eval_set") and "weight" not in name and isinstance(value, list)
        else value
        for name, value in params.items()
    }


def _matching_weights(held_out: Examples, draw: Draw) -> Floats:
    """Weights that give the validation rows the class balance of the balanced training rows."""
    trained, own = (side.sum() / (~side).sum() for side in (draw.positive, held_out.positive))
    factors = np.where(held_out.positive, draw.positive_weight * trained / own, 1)
    return factors if held_out.weights is None else factors * held_out.weights
