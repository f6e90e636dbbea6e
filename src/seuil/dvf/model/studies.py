"""`study`: train on the past, choose the threshold on the months after, judge on the last ones."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.types import Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.parsing import as_goal
from seuil.diagnosis.backtest import Backtest
from seuil.dvf.data.departments import Departments
from seuil.dvf.data.label import Label
from seuil.dvf.data.months import parse_month
from seuil.dvf.data.sales import Files, Sales, prepare
from seuil.dvf.model import present, textbook
from seuil.dvf.model.features import features
from seuil.dvf.model.listing_model import ListingModel
from seuil.dvf.model.periods import Periods, split
from seuil.dvf.model.training import Recipe, audiences, by_period
from seuil.evaluation.scores import Evaluation, evaluate
from seuil.learning.balancing.methods import check_balance

if TYPE_CHECKING:
    from seuil.presentation.page import Report

# Nothing that would find a home: no address, parcel or position.
_SCORED = ("id", "date", "department", "commune", "kind", "surface", "price", "below_market")


@record
class Verdict(Result):
    """A threshold chosen on earlier months, and what it gave in the test. Unmet, it has neither."""

    choice: Choice
    point: OperatingPoint | None
    backtest: Backtest | None

    def _fields(self) -> dict[str, Any]:
        fields = {"goal": str(self.choice.goal), "threshold": self.choice.threshold}
        figures = {name: getattr(self.point, name, None) for name in ("precision", "recall")}
        return fields | figures | {"held": self.backtest and self.backtest.held}


@record
class Study(Result):
    """How well the past tells which homes sell below the market."""

    sales: Sales
    periods: Periods
    #: The scores of the test months, and the textbook forest's if it was asked for.
    evaluation: Evaluation
    baseline: Evaluation | None
    #: For the study's own goal, then for the "buyer" and the "agency".
    verdict: Verdict
    audiences: dict[str, Verdict]
    #: The method that balanced the classes, which "auto" leaves to the data.
    balance: str
    _recipe: Recipe
    _tested: pl.DataFrame

    @property
    def lag(self) -> int | None:
        return self._recipe.lag

    @cached_property
    def model(self) -> ListingModel:
        """The model for listings, fitted when first read on the newest sales, test months too."""
        return ListingModel.fit(self.sales, self._recipe)

    @cached_property
    def surface_roc_auc(self) -> float:
        """How far "the smaller, the cheaper" alone tells the label."""
        return evaluate(self._tested["below_market"], -self._tested["surface"]).roc_auc

    def frame(self) -> pl.DataFrame:
        """The test sales, with their `score`."""
        return self._tested.select(*_SCORED, "score")

    def plot(self, kind: str = "pr", **options: Any) -> Any:
        """The test's precision-recall curve, with the chosen point."""
        return self.evaluation.plot(kind, threshold=self.verdict.choice.threshold, **options)

    def report(self, lang: str = "en") -> "Report":
        """The page, which `.save(path)` writes."""
        return present("page.study_report", self, lang)  # type: ignore[no-any-return]

    def _fields(self) -> dict[str, Any]:
        test = {"test": " to ".join(self.periods.names()["test"]), "sales": self.evaluation.rows}
        area = {"average_precision": self.evaluation.average_precision}
        return test | area | self.verdict._fields()


def study(
    sales: Sales | Files,
    label: Label | None = None,
    *,
    department: Departments | None = None,
    goal: Goal | str | None = None,
    lag: int | None = 6,
    test_from: str | None = None,
    balance: Any = "none",
    baseline: bool = False,
    confidence_level: float | None = 0.9,
    rng: Seed = 0,
    progress: Callable[[str], object] = lambda step: None,
) -> Study:
    """Study DVF files, or the `Sales` that `prepare` made of them.

    A sale of month m is scored from the sales of month m - `lag` and earlier alone. The test runs
    from `test_from` (YYYY-MM), by default the last twelve months, and the model and its threshold
    know only what was published when it began. `goal` is a goal, "buyer" or "agency";
    `confidence_level` is that of those two's floors. `baseline` adds the textbook forest.
    """
    goals = audiences(confidence_level)
    own = goals[goal] if isinstance(goal, str) and goal in goals else as_goal(goal)
    recipe = Recipe(lag, own, balance, rng)
    check_balance(balance, 1)
    start = None if test_from is None else parse_month(test_from)
    if not isinstance(sales, Sales):
        sales = prepare(sales, label, department=department)
    elif department is not None:
        raise InputError("These sales are already read. Pass the department to prepare.")
    elif label not in (None, sales.label):
        raise InputError("These sales already have another label. Pass this one to prepare.")
    if baseline:
        textbook.check_size(sales.frame())
    periods = split(sales.months, lag, start)
    training, threshold, test = by_period(sales.frame(), periods).values()

    progress("features")
    X = features(pl.concat([training, threshold, test]), sales.frame(), sales.label, lag)
    progress("training")
    classifier = recipe.fit(X.head(-len(test)), training, threshold)
    tested = test.with_columns(score=classifier.score_samples(X.tail(len(test))))
    evaluation = evaluate(tested["below_market"], tested["score"])
    forest = None
    if baseline:
        progress("baseline")
        forest_scores = textbook.textbook_scores(sales.frame(), periods.test.start)
        forest = evaluate(tested["below_market"], forest_scores)

    def judge(choice: Choice) -> Verdict:
        if (at := choice.threshold) is None:
            return Verdict(choice, None, None)
        rows = evaluation._source.rows("A backtest")
        monthly = Backtest.of(rows, tested["date"], choice.goal, threshold=at, period="month")
        return Verdict(choice, evaluation.at(at), monthly)

    verdict = judge(classifier.choice_)
    verdicts = {
        name: verdict if aim == own else judge(classifier.held_out_.choose(aim, rng=rng))
        for name, aim in goals.items()
    }
    return Study(
        sales, periods, evaluation, forest, verdict, verdicts, classifier.balance_, recipe, tested
    )
