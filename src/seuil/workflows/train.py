"""From files to a trained model, and its figures on rows that took no part in any choice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.rows import Rows, check_amounts
from seuil.decision.parsing import as_goal, with_amounts
from seuil.evaluation.scores import Evaluation
from seuil.inference.resampling import generator
from seuil.learning import plan
from seuil.learning.balancing_comparison import BalancingComparison, compare_on
from seuil.learning.classifier import ThresholdClassifier, figures_of
from seuil.learning.ensemble.sample import Sample
from seuil.learning.examples import Examples, check_examples
from seuil.learning.importance import Importance, permutation_importance
from seuil.learning.leakage import Giveaway, repeated_keys, screen
from seuil.learning.learner import Progress, silent
from seuil.learning.splits import folds, hold_out
from seuil.tables.io.read import Sources, read_table
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.assessment import Assessment, AssessmentOptions
from seuil.workflows.evaluate import Roles, file_origin

TEST_SHARE = 0.2
#: With fewer of a class, a test part and folds cannot each have one to speak of.
FEWEST_OF_A_CLASS = 10
#: Rows of each class that are enough to draw the training curve.
_CURVE_ROWS = 20_000
#: Rows that are enough for a comparison that only informs the page.
_COMPARED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """The examples in some files, and what was noticed about their columns."""

    examples: Examples
    label: str
    #: Why each column that is no feature was left out: a `Reason` of `diagnosis.features`.
    left_out: dict[str, str]
    #: The keys that several rows share, when no split keeps those rows together.
    repeated: list[str]
    giveaways: list[Giveaway]
    #: Each row's time and amount, by its position in the files.
    times: Any
    amounts: Any
    dropped: int


def read_dataset(
    files: Sources,
    roles: Roles,
    drop: Sequence[str] = (),
    *,
    options: ReadOptions = DEFAULTS,
    drop_missing: bool = False,
) -> Dataset:
    """Every column is a feature, but for the label, weight, group, time and identifiers."""
    wanted = [*roles.required, *drop]
    table = read_table(files, columns=wanted, others=True, options=options)
    table = table.complete(roles.required, drop=drop_missing)
    if table.find(roles.label) in map(table.find, drop):
        raise InputError(f'Column "{roles.label}" is the label, so it cannot be dropped.')
    origin, labels = file_origin(table, roles), table.labels(roles.label)
    excluded = {table.find(name) for name in wanted if name != roles.cost or name in drop}
    features = table.features(excluded)
    if not features.width:
        raise InputError("The files have no column to learn from, beside the label. Add some.")
    times = None if roles.time is None else table.times(roles.time)
    examples = check_examples(
        features,
        labels,
        pos_label=as_label(roles.positive, labels),
        sample_weight=None if roles.weight is None else table.numbers(roles.weight),
        groups=None if roles.group is None else table.text(roles.group),
        time=times,
        origin=origin,
    )
    for side, rows in (("positives", examples.positive), ("negatives", ~examples.positive)):
        if (count := int(rows.sum())) < FEWEST_OF_A_CLASS:
            raise InputError(
                f"Too few {side}: {origin.label} has {count}, and the folds and the test part "
                f"need at least {FEWEST_OF_A_CLASS} between them. Gather more {side}."
            )
    amounts = None
    if roles.cost is not None:
        amounts = check_amounts(table.numbers(roles.cost), f'Column "{roles.cost}"', origin)
    left_out, giveaways = screen(examples.X, examples.positive)
    if len(left_out) == features.width:
        raise InputError(
            "Every column is an identifier, free text or a constant. Add some to learn from."
        )
    repeated = repeated_keys(features) if roles.group is None and roles.time is None else []
    left_out |= {n: "unsupported" for n in table.columns if n not in excluded and n not in features}
    # The reader chose text on all the rows. On the training rows alone, it might pass for numbers.
    kept = [
        cells.cast(pl.Categorical) if cells.dtype == pl.String else cells
        for cells in examples.X
        if cells.name not in left_out
    ]
    return Dataset(
        replace(examples, X=pl.DataFrame(kept)),
        table.find(roles.label),
        left_out,
        [name for name in repeated if left_out.get(name) != "free-text"],
        giveaways,
        times,
        amounts,
        table.dropped,
    )


@dataclass(frozen=True, eq=False)
class Training:
    """A fitted classifier, and what the test rows say of it. Each part is worked out when read."""

    classifier: ThresholdClassifier
    dataset: Dataset
    train: Examples
    test: Examples
    progress: Progress

    @property
    def unused(self) -> int:
        """The later rows of groups that training saw, which can neither teach nor test."""
        return len(self.dataset.examples) - len(self.train) - len(self.test)

    @cached_property
    def assessment(self) -> Assessment:
        """The test rows, at the threshold that was set without them."""
        classifier, test, times = self.classifier, self.test, self.dataset.times
        rows = test.scored(np.arange(len(test)), classifier.score_samples(test.X))
        question = AssessmentOptions(
            goal=plan.goal_on(as_goal(classifier.goal), test, np.arange(len(test))),
            threshold=classifier.threshold_,
            settled=classifier.choice_,
            rng=classifier.rng,
            features=test.X,
            time=None if times is None or classifier.threshold_ is None else times[test.positions],
        )
        models = {"model": Evaluation._of(rows)}
        return Assessment(models, question, self.dataset.dropped)

    @cached_property
    def on_training_rows(self) -> Evaluation:
        """The same model on the rows that it was given, which flatter it."""
        train, rng = self.train, generator(self.classifier.rng)
        few = Sample.of(np.arange(len(train)), train.positive, train.weights).thinned(
            _CURVE_ROWS, rng
        )
        rows = Rows(few.positive, self.classifier.score_samples(train.X[few.matrix]), few.weights)
        return Evaluation._of(rows)

    @cached_property
    def importance(self) -> list[Importance]:
        """What each column is worth on the test rows."""
        self.progress("importance", 0)
        model, rng = self.classifier.estimator_, generator(self.classifier.rng)
        return permutation_importance(model, self.test, rng)

    @cached_property
    def balancing(self) -> BalancingComparison | None:
        """The comparison behind "auto", or one on some training rows; `None` if too few."""
        classifier, seen, rng = self.classifier, self.train, generator(self.classifier.rng)
        if classifier.balancing_ is not None:
            return classifier.balancing_
        learner = plan.learner_of(None, classifier.cv)
        try:
            if len(seen) > 2 * _COMPARED_ROWS:
                seen = seen.take(hold_out(seen, _COMPARED_ROWS / len(seen), rng).held)
            splits = folds(seen, 3, rng)
        except InputError:
            return None
        goal = as_goal(classifier.goal)
        return compare_on(
            seen, splits, learner, goal, classifier.ratio, rng, progress=self.progress
        )


def train(
    dataset: Dataset, classifier: ThresholdClassifier, progress: Progress = silent
) -> Training:
    """Set the test rows aside, and fit on the others. The model is not refitted afterwards."""
    examples = dataset.examples
    if dataset.amounts is not None:
        classifier.set_params(goal=with_amounts(as_goal(classifier.goal), dataset.amounts))
    split = hold_out(examples, TEST_SHARE, generator(classifier.rng))
    seen, test = examples.take(split.train), examples.take(split.held)
    progress("training", 0)
    training = Training(classifier.fit_examples(seen, progress), dataset, seen, test, progress)
    progress("testing", 0)
    model = training.assessment.models[0]
    figures = figures_of(model.evaluation)
    if model.point is not None:
        figures |= {name: getattr(model.point, name) for name in ("precision", "recall", "f1")}
    classifier.measured_["test"] = figures
    return training
