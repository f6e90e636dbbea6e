"""A user's own estimator, trained with balancing and weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import sklearn
from scipy.special import expit
from sklearn.utils.validation import has_fit_parameter

from seuil.core.errors import InputError
from seuil.core.types import Floats, Ints
from seuil.evaluation.scoring import positive_scores
from seuil.learning import frames
from seuil.learning.balancing.methods import Balancing, drawn_weights
from seuil.learning.balancing.space import Space
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble.stacking import stack
from seuil.learning.examples import Examples
from seuil.learning.learner import Fitted, Trial
from seuil.learning.seeding import seeded_clone
from seuil.learning.splits import Split

#: Keeps the odds of a forest's 0 and 1 finite, and the order of all others as it was.
_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class Wrapped:
    """A fitted estimator, with what turns its scores into true probabilities if they are not."""

    estimator: Any
    pos_label: Any
    #: The intercept and slope that apply to its log-odds.
    correction: tuple[float, float] | None = None

    def scores(self, X: Any) -> Floats:
        """The probability of the positive class for each row."""
        return self.corrected(self.raw(X))

    def raw(self, X: Any) -> Floats:
        """The estimator's own probabilities, or its margins."""
        return np.asarray(positive_scores(self.estimator, X, self.pos_label), dtype=np.float64)

    def corrected(self, raw: Floats) -> Floats:
        """`raw` scores as probabilities."""
        if self.correction is None:
            return raw
        return expit(self.correction[0] + self.correction[1] * self._logits(raw))  # type: ignore[no-any-return]

    def calibrated(self, examples: Examples, held: Ints, raw: Floats, *, balanced: bool) -> Fitted:
        """Fit the correction on held-out scores. It keeps their order, so a floor is untouched."""
        model = self
        if balanced or not hasattr(self.estimator, "predict_proba"):
            rows = examples.scored(held, raw)
            logits = self._logits(raw)[:, np.newaxis]
            intercept, (slope,) = stack(logits, rows.positive, rows.sample_weight, 0.1)
            model = replace(self, correction=(intercept, float(slope)))
        return Fitted(model, held, model.corrected(raw))

    def _logits(self, raw: Floats) -> Floats:
        if not hasattr(self.estimator, "predict_proba"):
            return raw
        return np.log((raw + _MARGIN) / (1 - raw + _MARGIN))


@dataclass(frozen=True)
class WrappedLearner:
    """Trains copies of a scikit-learn classifier."""

    estimator: Any

    def cross_fit(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Fitted:
        """The kept model is trained anew on all the rows."""
        _, held, raw = self._held_out(examples, splits, balancing, rng)
        model = self._fit(examples, balancing, rng)
        return model.calibrated(examples, held, raw, balanced=bool(balancing.steps))

    def fit_apart(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """The kept model is the one of the training rows."""
        model, held, raw = self._held_out(examples, [split], balancing, rng)
        return model.calibrated(examples, held, raw, balanced=bool(balancing.steps))

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """Each trial trains one copy a split."""

        def trial(balancing: Balancing) -> Trial:
            model, held, raw = self._held_out(
                examples, splits, balancing, np.random.default_rng(seed)
            )
            scores = model.calibrated(examples, held, raw, balanced=bool(balancing.steps)).scores
            return Trial(
                held, scores, raw if hasattr(model.estimator, "predict_proba") else expit(raw)
            )

        return trial

    def _held_out(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> tuple[Wrapped, Ints, Floats]:
        raw = []
        for train, held in splits:
            model = self._fit(examples.take(train), balancing, rng)
            raw.append(model.raw(frames.take(examples.X, held)))
        return model, np.concatenate([split.held for split in splits]), np.concatenate(raw)

    def _fit(self, train: Examples, balancing: Balancing, rng: np.random.Generator) -> Wrapped:
        X, positive, weights = train.X, train.positive, train.weights
        own = np.random.default_rng(rng.integers(2**31))
        estimator = seeded_clone(self.estimator, own)
        if balancing.steps:
            space = cache(lambda: _TableSpace.of(train.X))
            draw = balancing.draw(positive, space, own)
            X, positive = frames.take(X, draw.rows), draw.positive
            weights = drawn_weights(draw, weights)
            if draw.shifts is not None:
                X = frames.moved(X, space().places[space().movable].tolist(), draw.shifts)
        options = {} if weights is None else {_weight_argument(estimator): weights}
        estimator.fit(X, train.classes[positive.astype(np.intp)], **options)
        if not hasattr(estimator, "classes_"):
            raise InputError(
                f"{type(estimator).__name__} is no classifier. Pass one, such as "
                "LogisticRegression(), or a Pipeline that ends in one."
            )
        return Wrapped(estimator, train.classes[1])


@dataclass(frozen=True, eq=False)
class _TableSpace(Space):
    #: The position, in the user's table, of the column behind each feature.
    places: Ints

    @classmethod
    def of(cls, X: Any) -> _TableSpace:
        if not frames.is_table(X):
            raise InputError(
                "Balancing by neighbours needs a dense table, and X is sparse or not a table. "
                'Use balance="weights", "under" or "over".'
            )
        encoding = Encoding.learn(X)
        places = np.array([encoding.names.index(column.name) for column in encoding.sources])
        # The estimator expects durations, and numbers written as text, to stay what they are.
        typed = [frames.column(X, int(place)).dtype.is_numeric() for place in places]
        return cls(encoding.encode(X), encoding.categorical, encoding.numeric & typed, places)


def _weight_argument(estimator: Any) -> str:
    """The name under which `fit` takes weights: a pipeline hands them to its last step."""
    if sklearn.get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
        return _weight_argument(estimator.estimator)
    voters = [voter for _, voter in getattr(estimator, "estimators", ()) if voter != "drop"]
    if not all(has_fit_parameter(part, "sample_weight") for part in voters or [estimator]):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so it can use neither your "
            'weights nor class weights. Use another estimator, or balance="over" or "under".'
        )
    return "sample_weight"
