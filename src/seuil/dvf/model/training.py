"""Which months train the classifier, choose its threshold and judge it, and how it is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.types import Floats, Seed
from seuil.decision.base import Goal
from seuil.decision.floors import MinPrecision, MinRecall
from seuil.decision.goals import FBeta
from seuil.dvf.data.label import FEWEST_SALES
from seuil.dvf.data.months import MONTH, first_knowing, month_name, newest_published
from seuil.evaluation.evaluation import Evaluation, evaluate
from seuil.learning.classifier import ThresholdClassifier
from seuil.learning.examples import check_examples

TEST_MONTHS = 12
_THRESHOLD_MONTHS = 6
# Two for the threshold, and twice as many to train on.
_FEWEST_MONTHS = 6

# More would add time and memory, and next to nothing to the model or to its thresholds.
_MOST_SALES = {"training": 500_000, "threshold": 200_000}
_FEWEST_OF_A_CLASS = 10

# The sales of one commune and month share a reference, so their errors are correlated. Counting
# them as one group widens a floor's margin enough for it to hold through the next year's drift.
_CLUSTER = pl.struct(pl.col("commune").cast(pl.String), MONTH).rank("dense")


@dataclass(frozen=True)
class Periods:
    """Months, as in `months.MONTH`. A history's first ones serve only as comparables."""

    training: range
    threshold: range
    test: range

    def names(self) -> dict[str, tuple[str, str]]:
        """The first and last month of each period that is not empty."""
        periods = {name: months for name, months in vars(self).items() if months}
        return {name: (month_name(m[0]), month_name(m[-1])) for name, m in periods.items()}


def split(history: range, lag: int | None = None, test_from: int | None = None) -> Periods:
    """Fit on what was published when the test began: by the calendar, or `lag` months before."""
    if lag is not None and lag < 1:
        raise InputError(
            f"The lag is at least 1 month, not {lag}: a sale's own month sets its label."
        )
    span = f"{month_name(history[0])} to {month_name(history[-1])}"
    if test_from is not None and test_from not in history:
        raise InputError(
            f"The test cannot start in {month_name(test_from)}, as the sales run from {span}. "
            "Give --test-from one of those months."
        )
    start = history.stop - TEST_MONTHS if test_from is None else test_from
    test = range(start, history.stop)
    usable = range(first_knowing(history.start, lag), newest_published(start, lag) + 1)
    if len(usable) < _FEWEST_MONTHS:
        earliest = first_knowing(usable.start + _FEWEST_MONTHS - 1, lag)
        before = earliest - history.start
        later = f", --test-from {month_name(earliest)}" if earliest in history else ""
        delay = "DVF's release calendar" if lag is None else f"a lag of {lag}"
        raise InputError(
            f"With {delay}, the study needs {before + len(test)} months of sales, "
            f"{before} of them before the test. The files hold {len(history)}, from {span}. "
            f"Give earlier years{later} or a {'short' if lag is None else 'smaller'} --lag."
        )
    validation = min(_THRESHOLD_MONTHS, len(usable) // 3)
    return Periods(usable[:-validation], usable[-validation:], test)


def audiences(confidence_level: float | None = 0.9) -> dict[str, Goal]:
    """A hurried buyer must trust each alert. An agency wants volume, and sorts out false ones."""
    return {
        "buyer": FBeta(0.5, floor=MinPrecision(0.8, confidence_level=confidence_level)),
        "agency": FBeta(2, floor=MinRecall(0.8, confidence_level=confidence_level)),
    }


@dataclass(frozen=True)
class Recipe:
    """How to train: the same for the study's model and for the one that scores listings."""

    lag: int | None
    goal: Goal
    balance: Any
    rng: Seed

    def fit(
        self, X: pl.DataFrame, training: pl.DataFrame, threshold: pl.DataFrame
    ) -> ThresholdClassifier:
        """`X` holds the features of the `training` sales, then of the `threshold` sales."""
        y = pl.concat([training["below_market"], threshold["below_market"]])
        rows = np.arange(len(y))
        split = rows[: len(training)], rows[len(training) :]
        clusters = len(training) + threshold.select(_CLUSTER).to_series().to_numpy()
        classifier = ThresholdClassifier(
            goal=self.goal, balance=self.balance, cv=[split], rng=self.rng
        )
        # Without `fit`'s warning of an unmet goal, which the result itself reports.
        examples = check_examples(X, y, groups=np.concatenate([split[0], clusters]))
        return classifier.fit_examples(examples)


def clustered(sales: pl.DataFrame, scores: Floats) -> Evaluation:
    """The evaluation of `scores`, with the sales of one commune and month as a group."""
    return evaluate(sales["below_market"], scores, groups=sales.select(_CLUSTER).to_series())


def by_period(sales: pl.DataFrame, periods: Periods) -> dict[str, pl.DataFrame]:
    """The labelled sales of each period that is not empty."""
    parts = {}
    for name, (first, last) in periods.names().items():
        months = getattr(periods, name)
        within = MONTH.is_between(months[0], months[-1])
        rows = sales.select(pl.arg_where(within & pl.col("below_market").is_not_null())).to_series()
        if len(rows) > (most := _MOST_SALES.get(name, len(rows))):
            rows = rows[np.linspace(0, len(rows) - 1, most).astype(int)]
        parts[name] = part = sales[rows]
        below = int(part["below_market"].sum())
        if min(below, len(part) - below) < (1 if name == "test" else _FEWEST_OF_A_CLASS):
            raise InputError(
                f"The {name} months, {first} to {last}, hold {below:,} sales below the market and "
                f"{len(part) - below:,} others, which is too few. A sale has a label only where "
                f"its area has {FEWEST_SALES} in the month. Give files that cover every month and "
                "a wider area, or change the label options."
            )
    return parts
