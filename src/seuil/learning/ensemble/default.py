"""Train the default model: boosted trees, a forest and small networks, stacked out of fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from seuil.core import threads
from seuil.core.types import Bools, Floats
from seuil.learning.balancing.methods import Balancing, drawn_weights
from seuil.learning.balancing.space import Space, count_values
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble import boosting
from seuil.learning.ensemble.blend import Blend, Boosted, Forest, Member, probabilities
from seuil.learning.ensemble.boosting import BoostingParameters, FoldBooster
from seuil.learning.ensemble.network import NETWORKS, Inputs, Network, fit_networks
from seuil.learning.ensemble.sample import Fold, WeightedMatrix
from seuil.learning.ensemble.stacking import stack
from seuil.learning.ensemble.trees import Trees
from seuil.learning.examples import Examples
from seuil.learning.learner import Fitted, Progress, Trial, silent
from seuil.learning.splits import Split, enough_splits, folds, hold_out

#: The strength of the penalty that draws the members' weights towards equality.
_STACKING_PENALTY = 50.0
#: A column of numbers with no more values than this may hold the codes of categories.
_FEW_VALUES = 12
#: The pilot's rows of each class, and the log-likelihood that it must add.
_PILOT_ROWS, _PILOT_GAIN = 5000, 4.0


@dataclass(frozen=True)
class _Candidate:
    """A member of the blend, and its log-odds on the validation rows."""

    member: Member
    logits: Floats


@dataclass(frozen=True)
class DefaultLearner:
    """Trains the default model."""

    #: The number of folds inside the training rows, when the threshold's rows are held out.
    inner_folds: int = 5
    progress: Progress = silent

    def cross_fit(
        self,
        examples: Examples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Fitted:
        """The kept model is the mean of the folds' models, unless those miss some of the rows."""
        encoding = Encoding.learn(examples.X, examples.groups)
        return self._cross_fit(_EncodedExamples(examples, encoding), splits, balancing, rng)

    def fit_hold_out(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """Categories, stopping and stacking are all settled inside the training rows."""
        # A sample of the rows may not show that a column numbers them.
        encoding = Encoding.learn(examples.X, examples.groups, split.train)
        train = examples.take(split.train)
        count = min(self.inner_folds, train.positive.sum(), (~train.positive).sum())
        inner = folds(train, count, rng) if count > 2 else [hold_out(train, 0.5, rng)]
        model = self._cross_fit(_EncodedExamples(train, encoding), inner, balancing, rng).model
        return Fitted(model, split.validation, model.scores(examples.take(split.validation).X))

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """Try each method on the boosted trees alone, which is much faster than the blend."""
        encoded = _EncodedExamples(examples, Encoding.learn(examples.X, examples.groups))
        validation = np.concatenate([split.validation for split in splits])
        labels = examples.labels(validation)
        parameters = replace(boosting.boosting_for(len(examples), 1), most_rounds=150)

        def trial(balancing: Balancing) -> Trial:
            rng = np.random.default_rng(seed)
            plan = [encoded.fold(split, balancing, rng, kept=True) for split in splits]
            with threads.pool(boosting.silence_logs) as executor:
                (found,) = encoded.trees(plan, [parameters], executor)
            intercept, (slope,) = stack(found.logits[:, np.newaxis], *labels, 1)
            scores = probabilities(intercept + slope * found.logits)
            return Trial(validation, scores, expit(found.logits))

        return trial

    def _cross_fit(
        self,
        encoded: _EncodedExamples,
        splits: Sequence[Split],
        balancing: Balancing,
        rng: np.random.Generator,
    ) -> Fitted:
        rows = len(encoded.examples)
        is_k_fold = all(len(train) + len(validation) == rows for train, validation in splits)
        is_k_fold &= sum(len(validation) for _, validation in splits) == rows
        splits = enough_splits(splits, encoded.examples)
        plan = [encoded.fold(split, balancing, rng, kept=is_k_fold) for split in splits]
        if not is_k_fold:
            everything = Split(np.arange(rows), np.arange(0))
            plan += [encoded.fold(everything, balancing, rng, kept=True) for _ in splits[:2]]
        validation = np.concatenate([split.validation for split in splits])
        labels = encoded.examples.labels(validation)
        inputs = Inputs.learn(encoded.examples.X, encoded.encoding.categorical)
        discrete = encoded.encoding.categorical | (count_values(encoded.examples.X) <= _FEW_VALUES)
        encoded.examples = replace(encoded.examples, X=None)  # the folds hold copies
        settings = [boosting.boosting_for(rows, sum(fold.kept for fold in plan))]
        settings += [boosting.FOREST] if rows <= boosting.MOST_FOREST_ROWS else []

        def report(rounds: int) -> None:
            self.progress("training", 0.9 * rounds / (rounds + 50))

        with threads.pool(boosting.silence_logs) as executor:
            networks = executor.submit(_network_members, plan, inputs)
            found = encoded.trees(plan, settings, executor, report) + networks.result()
            if discrete.sum() >= 2:
                found += _interaction_members(encoded, plan, discrete, found, executor)
            logits = np.column_stack([candidate.logits for candidate in found])
            intercept, weights = stack(logits, *labels, _STACKING_PENALTY)
        members = [(float(w), c.member) for w, c in zip(weights, found, strict=True) if w]
        self.progress("training", 1)
        scores = probabilities(intercept + logits @ weights)
        return Fitted(Blend(encoded.encoding, members, intercept), validation, scores)


class _EncodedExamples:
    """Examples whose `X` is their features."""

    def __init__(self, examples: Examples, encoding: Encoding) -> None:
        self.encoding = encoding
        self.examples = replace(examples, X=encoding.encode(examples.X))
        self._limits = boosting.bulk_limits(self.examples.X, encoding.categorical)

    def fold(
        self, split: Split, balancing: Balancing, rng: np.random.Generator, *, kept: bool
    ) -> Fold:
        """One split, with its training rows balanced."""
        train, rest = map(self.examples.take, split)
        seed, encoding = int(rng.integers(2**31)), self.encoding
        plain = sample = WeightedMatrix.of(train.X, train.positive, train.weights)
        if balancing.steps:
            at = {name: position for position, name in enumerate(encoding.names)}
            columns = np.array([at[column.name] for column in encoding.sources])
            space = Space(train.X, encoding.categorical, encoding.numeric, columns, encoding.names)
            draw = balancing.draw(train.positive, lambda: space, np.random.default_rng(seed))
            sample = WeightedMatrix.of(
                draw.matrix(), draw.positive, drawn_weights(draw, train.weights)
            )
        validation = WeightedMatrix.of(rest.X, rest.positive, rest.weights) if len(rest) else None
        return Fold(sample, validation, kept, seed, sample.odds / plain.odds)

    def trees(
        self,
        plan: Sequence[Fold],
        settings: Sequence[BoostingParameters],
        executor: Executor,
        report: Callable[[int], None] = lambda rounds: None,
    ) -> list[_Candidate]:
        """A member made of trees for each of the `settings`."""
        booster = FoldBooster(plan, self.encoding.categorical, self._limits, executor)
        return [
            _tree_member(plan, booster.train(each, report), each, executor) for each in settings
        ]


def _tree_member(
    plan: Sequence[Fold], models: list[Trees], parameters: BoostingParameters, executor: Executor
) -> _Candidate:
    def member(some: list[Trees]) -> Boosted | Forest:
        if parameters is not boosting.FOREST:
            return Boosted(Trees.join(some), len(some))
        odds = plan[0].train.odds  # the margin is a fifth of the rarer class's share
        return Forest(Trees.join(some), (min(odds / 5, 0.02), min(1 / odds / 5, 0.02)))

    def logits(fold: Fold, trees: Trees) -> Floats:
        return member([trees]).predict(fold.validation.matrix) if fold.validation else np.empty(0)

    kept = [trees for fold, trees in zip(plan, models, strict=True) if fold.kept]
    return _Candidate(member(kept), np.concatenate(list(executor.map(logits, plan, models))))


def _network_members(plan: Sequence[Fold], inputs: Inputs) -> list[_Candidate]:
    found = []
    for networks in fit_networks(plan, inputs, NETWORKS):
        pairs = list(zip(plan, networks, strict=True))
        logits = [net.predict(fold.validation.matrix) for fold, net in pairs if fold.validation]
        kept = Network.mean([network for fold, network in pairs if fold.kept])
        found.append(_Candidate(kept, np.concatenate(logits)))
    return found


def _interaction_members(
    encoded: _EncodedExamples,
    plan: Sequence[Fold],
    discrete: Bools,
    found: Sequence[_Candidate],
    executor: Executor,
) -> list[_Candidate]:
    """Barely regularised trees, if a pilot on one fold finds an interaction that was missed.

    When a class depends on several categories together and on none alone, early stopping sees no
    progress. The pilot is seuil's own heuristic.
    """
    first, validation = plan[0], plan[0].validation
    assert validation is not None

    def masked(sample: WeightedMatrix) -> WeightedMatrix:
        return replace(sample, matrix=np.where(discrete, sample.matrix, np.float32("nan")))

    def only_discrete(fold: Fold) -> Fold:
        rest = fold.validation
        return replace(fold, train=masked(fold.train), validation=rest and masked(rest))

    def loss(candidates: Sequence[_Candidate]) -> float:
        logits = np.column_stack([each.logits[: len(validation)] for each in candidates])
        intercept, weights = stack(logits, validation.positive, validation.weights, 1)
        z = intercept + logits @ weights
        return float(validation.weights @ (np.logaddexp(0, z) - validation.positive * z))

    few = first.train.thinned(_PILOT_ROWS, np.random.default_rng(first.seed))
    small = only_discrete(replace(first, train=few, kept=True))
    pilot, before = encoded.trees([small], [boosting.PILOT], executor), loss(found)
    if before - loss([*found, *pilot]) < max(_PILOT_GAIN, 0.02 * before):
        return []
    narrow = encoded.trees([only_discrete(fold) for fold in plan], boosting.RULES, executor)
    return narrow if discrete.all() else narrow + encoded.trees(plan, boosting.RULES[:1], executor)
