"""The default model: boosted trees, a forest and small networks, blended on held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from seuil.core import threads
from seuil.core.types import Array, Floats
from seuil.learning.balancing.methods import Balancing, drawn_weights
from seuil.learning.balancing.space import Space, count_values
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble import recipes
from seuil.learning.ensemble.blend import Blend, Boosted, Forest, Member, probabilities
from seuil.learning.ensemble.boosting import Grower, Growth, hush
from seuil.learning.ensemble.network import Inputs, Network, fit_networks
from seuil.learning.ensemble.sample import Fold, Sample
from seuil.learning.ensemble.stacking import stack
from seuil.learning.ensemble.trees import Trees
from seuil.learning.examples import Examples
from seuil.learning.learner import Fitted, Progress, Trial, silent
from seuil.learning.splits import Split, folds, hold_out

#: Once this many rows are held out, with this many of each class, more folds add only time.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 40_000, 1_000


@dataclass(frozen=True)
class _Candidate:
    """A member of the blend, and its log-odds on the held-out rows."""

    member: Member
    logits: Floats


@dataclass(frozen=True)
class DefaultLearner:
    """Trains the default model."""

    #: The number of folds inside the training rows, when the threshold's rows are kept apart.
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
        rotating = all(len(train) + len(held) == len(examples) for train, held in splits)
        rotating &= sum(len(held) for _, held in splits) == len(examples)
        splits = _enough(splits, examples)
        encoding = Encoding.learn(examples.X)
        encoded = replace(examples, X=encoding.encode(examples.X))
        plan = [_fold(encoded, encoding, split, balancing, rng, kept=rotating) for split in splits]
        if not rotating:
            everything = Split(np.arange(len(examples)), np.arange(0))
            for _ in range(min(2, len(splits))):
                plan.append(_fold(encoded, encoding, everything, balancing, rng, kept=True))
        held = np.concatenate([split.held for split in splits])
        truth = examples.scored(held, held)
        inputs = Inputs.learn(encoded.X, encoding.categorical)
        discrete = encoding.categorical | (count_values(encoded.X) <= recipes.RULE_VALUES)
        del encoded
        with threads.pool(hush) as executor:
            found = self._members(plan, encoding, inputs, len(examples), executor)
            if discrete.sum() >= 2:
                found += self._rules(plan, encoding, discrete, found, executor)
            logits = np.column_stack([candidate.logits for candidate in found])
            intercept, weights = stack(logits, truth.positive, truth.sample_weight, recipes.PRIOR)
        members = [(float(w), c.member) for w, c in zip(weights, found, strict=True) if w]
        self.progress("training", 1)
        return Fitted(
            Blend(encoding, members, intercept), held, probabilities(intercept + logits @ weights)
        )

    def fit_apart(
        self, examples: Examples, split: Split, balancing: Balancing, rng: np.random.Generator
    ) -> Fitted:
        """Encoding, stopping and blending all happen inside the training rows."""
        train = examples.take(split.train)
        rare = min(train.positive.sum(), (~train.positive).sum())
        count = min(self.inner_folds, rare)
        inner = folds(train, count, rng) if count > 2 else [hold_out(train, 0.5, rng)]
        model = self.cross_fit(train, inner, balancing, rng).model
        return Fitted(model, split.held, model.scores(examples.take(split.held).X))

    def trials(
        self, examples: Examples, splits: Sequence[Split], seed: int
    ) -> Callable[[Balancing], Trial]:
        """The boosted trees alone stand for the blend, which makes a dozen trials affordable."""
        splits = _enough(splits, examples)
        encoding = Encoding.learn(examples.X)
        encoded = replace(examples, X=encoding.encode(examples.X))
        held = np.concatenate([split.held for split in splits])
        truth = examples.scored(held, held)

        def trial(balancing: Balancing) -> Trial:
            rng = np.random.default_rng(seed)
            plan = [_fold(encoded, encoding, split, balancing, rng, kept=True) for split in splits]
            grower = Grower(plan, encoding.categorical)
            growth = replace(recipes.boosted(len(examples), 1), most_rounds=150)
            with threads.pool(hush) as executor:
                logits = _trees(plan, grower, growth, executor).logits
            intercept, (slope,) = stack(
                logits[:, np.newaxis], truth.positive, truth.sample_weight, 1
            )
            return Trial(held, probabilities(intercept + slope * logits), expit(logits))

        return trial

    def _members(
        self,
        plan: Sequence[Fold],
        encoding: Encoding,
        inputs: Inputs,
        rows: int,
        executor: Executor,
    ) -> list[_Candidate]:
        networks = executor.submit(_networks, plan, inputs)
        grower = Grower(plan, encoding.categorical)
        growth = recipes.boosted(rows, sum(fold.kept for fold in plan))

        def report(rounds: int) -> None:
            self.progress("training", 0.9 * rounds / (rounds + 50))

        found = [_trees(plan, grower, growth, executor, report)]
        if rows <= recipes.MOST_FOREST_ROWS:
            found.append(_trees(plan, grower, recipes.FOREST, executor))
        return found + networks.result()

    def _rules(
        self,
        plan: Sequence[Fold],
        encoding: Encoding,
        discrete: Array,
        found: Sequence[_Candidate],
        executor: Executor,
    ) -> list[_Candidate]:
        """Greedy, patient trees, if a probe on one fold shows that the others miss a rule.

        When a class depends on several categories together and on none alone, cautious trees see
        no progress and stop.
        """
        first = plan[0]
        assert first.held is not None

        def masked(sample: Sample) -> Sample:
            return replace(sample, matrix=np.where(discrete, sample.matrix, np.float32("nan")))

        def only_discrete(fold: Fold) -> Fold:
            return replace(fold, train=masked(fold.train), held=fold.held and masked(fold.held))

        def grown(some: Sequence[Fold], growths: Sequence[Growth]) -> list[_Candidate]:
            grower = Grower(some, encoding.categorical)
            return [_trees(some, grower, growth, executor) for growth in growths]

        def loss(candidates: Sequence[_Candidate]) -> float:
            held = first.held
            assert held is not None
            logits = np.column_stack([candidate.logits[: len(held)] for candidate in candidates])
            intercept, weights = stack(logits, held.positive, held.weights, 1)
            blended = intercept + logits @ weights
            return float(held.weights @ (np.logaddexp(0, blended) - held.positive * blended))

        few = first.train.thinned(recipes.PROBE_ROWS_A_CLASS, np.random.default_rng(first.seed))
        probe = grown([only_discrete(replace(first, train=few, kept=True))], [recipes.PROBE])
        before = loss(found)
        if before - loss([*found, *probe]) < max(recipes.RULE_EVIDENCE, 0.02 * before):
            return []
        narrow = grown([only_discrete(fold) for fold in plan], recipes.RULES)
        return narrow if discrete.all() else narrow + grown(plan, recipes.RULES[:1])


def _enough(splits: Sequence[Split], examples: Examples) -> Sequence[Split]:
    """The last splits, as few as hold enough rows out."""
    rows = positives = 0
    for count, (_, held) in enumerate(reversed(splits), 1):
        rows, positives = rows + len(held), positives + int(examples.positive[held].sum())
        if rows >= _ENOUGH_ROWS and min(positives, rows - positives) >= _ENOUGH_OF_A_CLASS:
            return splits[-count:]
    return splits


def _fold(
    encoded: Examples,
    encoding: Encoding,
    split: Split,
    balancing: Balancing,
    rng: np.random.Generator,
    *,
    kept: bool,
) -> Fold:
    train, held = encoded.take(split.train), encoded.take(split.held)
    seed = int(rng.integers(2**31))
    plain = sample = Sample.of(train.X, train.positive, train.weights)
    if balancing.steps:
        space = Space(train.X, encoding.categorical, encoding.numeric)
        draw = balancing.draw(train.positive, lambda: space, np.random.default_rng(seed))
        sample = Sample.of(draw.matrix(), draw.positive, drawn_weights(draw, train.weights))
    judged = Sample.of(held.X, held.positive, held.weights) if len(held) else None
    return Fold(sample, judged, kept, seed, sample.odds / plain.odds)


def _trees(
    plan: Sequence[Fold],
    grower: Grower,
    growth: Growth,
    executor: Executor,
    report: Callable[[int], None] = lambda rounds: None,
) -> _Candidate:
    boosters = grower.grow(growth, executor, report)
    odds = plan[0].train.odds

    def member(some: Sequence[Any]) -> Boosted | Forest:
        if growth is recipes.FOREST:
            return Forest(Trees(some), recipes.forest_margin(odds))
        return Boosted(Trees(some), len(some))

    def judge(fold: Fold, booster: Any) -> Floats:
        if fold.held is None:
            return np.empty(0)
        return member([booster]).predict(fold.held.matrix, grower.threads)

    kept = [booster for fold, booster in zip(plan, boosters, strict=True) if fold.kept]
    return _Candidate(member(kept), np.concatenate(list(executor.map(judge, plan, boosters))))


def _networks(plan: Sequence[Fold], inputs: Inputs) -> list[_Candidate]:
    found = []
    for networks in fit_networks(plan, inputs, recipes.NETWORKS):
        pairs = list(zip(plan, networks, strict=True))
        logits = [network.predict(fold.held.matrix) for fold, network in pairs if fold.held]
        kept = Network.mean([network for fold, network in pairs if fold.kept])
        found.append(_Candidate(kept, np.concatenate(logits)))
    return found
