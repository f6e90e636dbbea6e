"""From files to a trained model, and its figures on rows that took no part in any choice.

`read_dataset` makes checked examples of the files, and `train` splits them, fits and tests.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.rows import check_amounts
from seuil.core.types import Floats
from seuil.decision.parsing import as_goal, with_amounts
from seuil.evaluation.evaluation import Evaluation
from seuil.inference.resampling import generator
from seuil.learning.balancing_comparison import BalancingComparison
from seuil.learning.classifier import ThresholdClassifier, figures_of
from seuil.learning.examples import Examples, check_examples
from seuil.learning.importance import Importance, permutation_importance
from seuil.learning.leakage import RowOrder, TargetLeak, row_order, target_leaks
from seuil.learning.learner import Progress, silent
from seuil.learning.splits import TooFewRowsError, hold_out
from seuil.tables.identifiers import repeated_identifiers
from seuil.tables.io.read import Sources, read_table
from seuil.tables.io.table import FileTable
from seuil.tables.kinds import Typed, infer
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.assessment import Assessment, AssessmentOptions
from seuil.workflows.evaluate import Roles, file_origin

TEST_SHARE = 0.2
#: With fewer of a class, a test part and folds cannot each have one to speak of.
FEWEST_OF_A_CLASS = 10
#: Rows of each class that are enough to draw the training curve.
_CURVE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """The examples in some files, and what was noticed about them."""

    examples: Examples
    #: The label's column, and the positive class as the files spell it.
    label: str
    positive: str
    #: The code of the reason why each other column is no feature.
    left_out: dict[str, str]
    #: The keys that several rows share, when no split keeps those rows together.
    repeated: list[str]
    #: The columns that leak the target, and that the user chose to keep.
    leaks: list[TargetLeak]
    #: The order of time that was found in the rows, when none was given.
    order: RowOrder | None
    #: Each row's date or period, and its amount, by its position in the files.
    times: pl.Series | None
    amounts: Floats | None
    #: The features whose values may be printed even if they could name a person.
    show: list[str]
    dropped: int
    dropped_positives: int


def read_dataset(
    files: Sources,
    roles: Roles,
    *,
    keep: Collection[str] = (),
    random_split: bool = False,
    options: ReadOptions = DEFAULTS,
    drop_missing: bool = False,
) -> Dataset:
    """Every column is a feature, but for the label, weight, group, time and identifiers.

    A column that leaks the target is an error, unless it is in `keep`.
    """
    if random_split and roles.time is not None:
        raise InputError("--time tests on the latest rows, and --random-split does not. Pass one.")
    wanted = [*roles.required, *roles.drop, *roles.show, *keep]
    table = read_table(files, columns=wanted, others=True, options=options)
    table = table.complete(replace(roles, group=None).required, drop=drop_missing)
    columns, left_out = _read_features(table, roles)
    repeated = [] if roles.group or roles.time else repeated_identifiers(t.values for t in columns)
    features = [typed for typed in columns if typed.values.name not in left_out]
    if not features:
        raise InputError(message("no-features"))
    times = None if roles.time is None else table.times(roles.time)
    examples = _examples(table, roles, features, times)
    order = None
    if times is None and not random_split:
        positive = np.bincount(examples.positions, examples.positive, len(table)) > 0
        if order := row_order(features, positive):
            ranks = order.times.gather(examples.positions).rank("dense")
            examples = replace(examples, time=ranks.to_numpy().astype(np.intp))
            if order.times.dtype.is_temporal() and len(features) > 1:
                # Like a column that is given as the time, it orders the rows and is no feature.
                left_out[str(order.column)] = "time"
                times = order.times
                kept = [cells for cells in examples.X if cells.name != order.column]
                examples = replace(examples, X=pl.DataFrame(kept))
    leaks = target_leaks(examples.X, examples.positive)
    _refuse_leaks([leak for leak in leaks if leak.column not in map(table.find, keep)])
    amounts = None
    if roles.cost is not None:
        title = message("column", name=roles.cost)
        amounts = check_amounts(table.numbers(roles.cost), title, file_origin(table, roles))
    return Dataset(
        examples,
        table.find(roles.label),
        table.text(roles.label)[int(examples.positions[examples.positive.argmax()])],
        left_out,
        [name for name in repeated if left_out.get(name) != "free-text"],
        leaks,
        order,
        times,
        amounts,
        [name for name in map(table.find, roles.show) if name in examples.X.columns],
        table.dropped,
        table.dropped_positives(roles.label, roles.positive),
    )


def _read_features(table: FileTable, roles: Roles) -> tuple[list[Typed], dict[str, str]]:
    """The columns that have no other role, and why some of them cannot be features."""
    dropped = set(map(table.find, roles.drop))
    if table.find(roles.label) in dropped:
        raise InputError(message("label-dropped", name=roles.label))
    excluded = dropped | set(map(table.find, replace(roles, cost=None).required))
    columns = {name: infer(table.cells(name)) for name in table.columns if name not in excluded}
    left_out: dict[str, str] = {n: t.unusable for n, t in columns.items() if t.unusable}
    return [
        typed for name, typed in columns.items() if left_out.get(name) != "unsupported"
    ], left_out


def _examples(
    table: FileTable, roles: Roles, features: list[Typed], times: pl.Series | None
) -> Examples:
    origin, labels = file_origin(table, roles), table.labels(roles.label)
    # Categories were detected on all the rows. On the training rows alone, they might pass for
    # numbers.
    X = pl.DataFrame(
        [t.values.cast(pl.Categorical) if t.kind == "category" else t.values for t in features]
    )
    examples = check_examples(
        X,
        labels,
        pos_label=as_label(roles.positive, labels),
        sample_weight=None if roles.weight is None else table.numbers(roles.weight),
        groups=None
        if roles.group is None
        else table.text(roles.group).set(table.missing(roles.group), None),
        time=times,
        origin=origin,
    )
    for name, rows in (("positives", examples.positive), ("negatives", ~examples.positive)):
        if (count := int(rows.sum())) < FEWEST_OF_A_CLASS:
            raise InputError(
                f"Too few {name}: {origin.label} has {count}, and the folds and the test part "
                f"need at least {FEWEST_OF_A_CLASS} between them. Gather more {name}."
            )
    return examples


def as_argument(name: str) -> str:
    """A column's name as it can be pasted into a shell."""
    return shlex.quote(name) if set(name) & set('"$`\\!') else f'"{name}"'


def _refuse_leaks(leaks: list[TargetLeak]) -> None:
    if leaks:
        drop, keep = (
            " ".join(f"{option} {as_argument(leak.column)}" for leak in leaks)
            for option in ("--drop", "--keep")
        )
        raise InputError(
            f"{' '.join(map(str, leaks))} What is known only after the outcome makes a model "
            f"that fails on new rows: pass {drop}. If it is known beforehand, pass {keep}."
        )


@dataclass(frozen=True, eq=False)
class Training:
    """A fitted classifier, and its results on the test set. Each is computed when first read."""

    classifier: ThresholdClassifier
    dataset: Dataset
    train: Examples
    test: Examples
    progress: Progress

    @property
    def unused(self) -> int:
        """The rows of groups that span the split in time, used for neither training nor test."""
        return len(self.dataset.examples) - len(self.train) - len(self.test)

    @property
    def split(self) -> str:
        """How the test rows were picked: by "time", by "position", by "groups" or at "random"."""
        if self.test.time is None:
            return "random" if self.test.groups is None else "groups"
        order = self.dataset.order
        return "position" if order and order.evidence == "varies" else "time"

    @property
    def columns(self) -> list[str]:
        """The columns that the model reads."""
        return [column.name for column in self.classifier.estimator_.encoding.columns]

    @property
    def left_out(self) -> dict[str, str]:
        """Why each other column is not read, except those with a role such as the label."""
        return self.dataset.left_out | dict(self.classifier.estimator_.encoding.left_out)

    @cached_property
    def assessment(self) -> Assessment:
        """The test rows, at the threshold that was set without them."""
        classifier, test, dataset = self.classifier, self.test, self.dataset
        times = None if classifier.threshold_ is None else dataset.times
        options = AssessmentOptions(
            goal=test.goal(as_goal(classifier.goal)),
            given=[classifier.choice_],
            rng=classifier.rng,
            features=test.X,
            show=dataset.show,
            time=None if times is None else times[test.positions],
        )
        models = {"model": self._evaluated(test)}
        return Assessment(models, options, dataset.dropped, dataset.dropped_positives)

    @cached_property
    def on_training_rows(self) -> Evaluation:
        """The same model on its training rows, where the metrics are optimistic."""
        return self._evaluated(self.train.thinned(_CURVE_ROWS, generator(self.classifier.rng)))

    def _evaluated(self, examples: Examples) -> Evaluation:
        scores = self.classifier.estimator_.scores(examples.X)
        return Evaluation.of(examples.scored(np.arange(len(examples)), scores))

    @cached_property
    def importance(self) -> list[Importance]:
        """The permutation importance of each column, on the test rows."""
        self.progress("importance", 0)
        model, rng = self.classifier.estimator_, generator(self.classifier.rng)
        return permutation_importance(model, self.test, rng)

    @cached_property
    def balancing(self) -> BalancingComparison | None:
        """The comparison behind "auto", or one on some training rows; `None` if too few."""
        return self.classifier.compare_balancing_on(self.train, self.progress)


def train(
    dataset: Dataset, classifier: ThresholdClassifier, progress: Progress = silent
) -> Training:
    """Set the test rows aside, and fit on the others. The model is not refitted afterwards."""
    examples = dataset.examples
    if dataset.amounts is not None:
        classifier.set_params(goal=with_amounts(as_goal(classifier.goal), dataset.amounts))
    try:
        seen, test = map(examples.take, hold_out(examples, TEST_SHARE, generator(classifier.rng)))
        progress("training", 0)
        classifier.fit_examples(seen, progress)
    except TooFewRowsError as error:
        if dataset.order is None:
            raise
        raise InputError(
            f"{error} The rows seem to be in time order. If they are not, pass --random-split."
        ) from None
    progress("testing", 0)
    training = Training(classifier, dataset, seen, test, progress)
    model = training.assessment.models[0]
    figures = figures_of(model.evaluation)
    if model.point is not None:
        figures |= {name: getattr(model.point, name) for name in ("precision", "recall", "f1")}
    classifier.measured_["test"] = figures
    return training
