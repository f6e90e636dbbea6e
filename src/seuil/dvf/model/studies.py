"""`study`: train on the past, choose the threshold on the months after, judge on the last ones."""

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.result import INTERNAL, Result, present, record
from seuil.core.types import Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.parsing import as_goal
from seuil.dvf.data.label import Label
from seuil.dvf.data.layouts import Departments
from seuil.dvf.data.months import parse_month
from seuil.dvf.data.sales import Files, Sales, as_text, prepare
from seuil.dvf.model import textbook
from seuil.dvf.model.features import features
from seuil.dvf.model.homes import COLUMNS
from seuil.dvf.model.listing_model import ListingModel
from seuil.dvf.model.training import Periods, Recipe, audiences, by_period, split
from seuil.evaluation.evaluation import Evaluation, evaluate
from seuil.learning.balancing.methods import check_balance
from seuil.monitoring.backtest import Backtest

if TYPE_CHECKING:
    import altair as alt
    from matplotlib.axes import Axes

    from seuil.presentation.page import Report

# Nothing that would find a home: no address, parcel or position.
_SCORED = ("id", "date", "department", "commune", "kind", "surface", "price", "below_market")
_SCORED_AT_ONCE = 100_000


@record
class Verdict(Result):
    """A decision threshold chosen on earlier months, with its results on the test months.

    Attributes
    ----------
    choice : Choice
        The goal, the threshold and its forecast.
    point : OperatingPoint or None
        What it gave over the test months; `None` if the goal is not met.
    backtest : Backtest or None
        The same, month by month.

    See Also
    --------
    Study : The result of a study.
    seuil.Choice : A decision threshold, with its goal and its expected performance.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = dvf.study(dvf.simulate(folder, sales=1500))
    >>> study.audiences["agency"].point.recall > 0.8
    True
    """

    choice: Choice
    point: OperatingPoint | None
    backtest: Backtest | None

    def main_fields(self) -> dict[str, Any]:
        fields = {"goal": str(self.choice.goal), "threshold": self.choice.threshold}
        figures = {name: getattr(self.point, name, None) for name in ("precision", "recall")}
        return fields | figures | {"verdict": self.backtest and self.backtest.verdict}


@record
class Study(Result):
    """The result of `study`: how well a model predicts which homes sell below the market.

    Attributes
    ----------
    sales : Sales
        All the sales, with their label.
    periods : Periods
        The months of training, of the choice of thresholds, and of the test.
    evaluation : Evaluation
        The scores of the test months.
    baseline : Evaluation or None
        The textbook forest's, if it was asked for.
    verdict : Verdict
        The threshold for the study's own goal, and what it gave.
    audiences : dict of str to Verdict
        The same for the "buyer" and the "agency".
    balance : str
        The method that balanced the classes, which "auto" leaves to the data.

    See Also
    --------
    study : Train and test a model of the sales below the market.
    predict : Rank listings by their probability of selling below the market.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = dvf.study(dvf.simulate(folder, sales=1500))
    >>> study.evaluation.roc_auc > 0.8
    True
    """

    sales: Sales
    periods: Periods
    evaluation: Evaluation
    baseline: Evaluation | None
    verdict: Verdict
    audiences: dict[str, Verdict]
    balance: str
    recipe: Recipe = field(metadata=INTERNAL)
    tested_sales: pl.DataFrame = field(metadata=INTERNAL)

    @property
    def lag(self) -> int | None:
        """The fixed lag in months; `None` where the release calendar stands for it."""
        return self.recipe.lag

    @cached_property
    def model(self) -> ListingModel:
        """The model for listings, fitted when first read on the newest sales, test months too."""
        return ListingModel.from_recipe(self.sales, self.recipe)

    @cached_property
    def surface_roc_auc(self) -> float:
        """The ROC AUC of a baseline that ranks homes by surface alone, smallest first."""
        return evaluate(self.tested_sales["below_market"], -self.tested_sales["surface"]).roc_auc

    def frame(self) -> pl.DataFrame:
        """Give the test sales.

        Returns
        -------
        polars.DataFrame
            One row a sale, with its `score`, and with no address, parcel or position.

        Examples
        --------
        >>> import tempfile
        >>> from seuil import dvf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = dvf.study(dvf.simulate(folder, sales=1500))
        >>> study.frame().columns[-2:]
        ['below_market', 'score']
        """
        return as_text(self.tested_sales.select(*_SCORED, "score"))

    def plot(
        self, kind: str = "pr", *, lang: str = "en", ax: "Axes | None" = None
    ) -> "alt.TopLevelMixin":
        """Draw a curve of the test months, with the chosen point.

        Parameters
        ----------
        kind : str, default="pr"
            Any kind of `Evaluation.plot`, such as "roc" or "gain".
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.
        ax : matplotlib.axes.Axes, optional
            Draw there, rather than with Altair.

        Returns
        -------
        altair.TopLevelMixin
            The chart, or else `ax`.

        Examples
        --------
        >>> import tempfile
        >>> from seuil import dvf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = dvf.study(dvf.simulate(folder, sales=1500))
        >>> chart = study.plot("roc")
        """
        return self.evaluation.plot(kind, threshold=self.verdict.choice.threshold, lang=lang, ax=ax)

    def report(self, lang: str = "en") -> "Report":
        """Make the study's page.

        Parameters
        ----------
        lang : {"en", "fr"}, default="en"
            The language of the page.

        Returns
        -------
        Report
            It shows in a notebook, and `.save(path)` writes it.

        Examples
        --------
        >>> import tempfile
        >>> from seuil import dvf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = dvf.study(dvf.simulate(folder, sales=1500))
        >>> page = study.report("fr")
        """
        return present("page_of", self, lang)  # type: ignore[no-any-return]

    def main_fields(self) -> dict[str, Any]:
        test = {"test": " to ".join(self.periods.names()["test"]), "sales": self.evaluation.rows}
        area = {"average_precision": self.evaluation.average_precision}
        return test | area | self.verdict.main_fields()


def study(
    sales: Sales | Files,
    label: Label | None = None,
    *,
    department: Departments | None = None,
    goal: Goal | str | None = None,
    lag: int | None = None,
    test_from: str | None = None,
    balance: Any = "none",
    baseline: bool = False,
    confidence_level: float | None = 0.9,
    rng: Seed = 0,
    progress: Callable[[str], object] = lambda step: None,
) -> Study:
    """Train a model of below-market sales, choose its threshold, and test it on later months.

    A sale is scored from the sales that were published by then, and the model and its thresholds
    know only what was published when the test began.

    Parameters
    ----------
    sales : Sales, path or iterable of paths
        DVF files, or what `prepare` made of them.
    label : Label, optional
        What "below the market" means, for files.
    department : str, int or iterable of them, optional
        Read only these départements of the files.
    goal : Goal or str, optional
        A goal, "buyer" or "agency". By default, the best F1.
    lag : int, optional
        A fixed delay of publication, in months, in place of DVF's release calendar.
    test_from : str, optional
        The test's first month, as YYYY-MM. By default, the test is the last twelve.
    balance : str, default="none"
        How to balance the classes, as in `ThresholdClassifier`.
    baseline : bool, default=False
        Also score the test with the textbook random forest.
    confidence_level : float or None, default=0.9
        That of the buyer's and the agency's floors.
    rng : int or numpy.random.Generator, default=0
        The seed.
    progress : callable, optional
        Called with the name of each step as it begins.

    Returns
    -------
    Study
        The test's figures, the page, and the model for listings.

    See Also
    --------
    prepare : Read DVF files and label the sales.
    predict : Rank listings by their probability of selling below the market.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = dvf.study(dvf.simulate(folder, sales=1500), goal="agency")
    >>> study.periods.names()["test"]
    ('2025-01', '2025-12')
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
        textbook.check_size(sales.raw_frame)
    periods = split(sales.months, lag, start)
    known = sales.raw_frame.select(*COLUMNS, "id", "price", "below_market")
    training, threshold, test = by_period(known, periods).values()

    progress("features")
    X = features(pl.concat([training, threshold, test]), known, sales.label, lag)
    progress("training")
    classifier = recipe.fit(X.head(-len(test)), training, threshold)
    # In batches, since scoring copies them; and with no check of units, as trends do change size.
    batches = X.tail(len(test)).iter_slices(_SCORED_AT_ONCE)
    tested = test.select(*_SCORED, "land", "longitude", "latitude").with_columns(
        score=np.concatenate([classifier.estimator_.scores(batch) for batch in batches])
    )
    del X, training, threshold, test
    evaluation = evaluate(tested["below_market"], tested["score"])
    forest = None
    if baseline:
        progress("baseline")
        forest_scores = textbook.textbook_scores(sales.frame(), periods.test.start)
        forest = evaluate(tested["below_market"], forest_scores)

    def judge(choice: Choice) -> Verdict:
        if (at := choice.threshold) is None:
            return Verdict(choice, None, None)
        rows = evaluation.source.rows("A backtest")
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
