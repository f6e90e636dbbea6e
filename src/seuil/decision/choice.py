"""The threshold that serves a goal: what to expect of it, and how to apply and store it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.arrays import check_aligned
from seuil.core.confusion import OperatingPoint, check_metric
from seuil.core.errors import InputError, SeuilWarning, check_confidence
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Described, present, record
from seuil.core.rows import check_scores
from seuil.core.thresholds import flag, one_threshold
from seuil.core.types import Array, ArrayLike, Bools, PathName, Seed
from seuil.decision import choice_file, choice_json
from seuil.decision.base import Goal
from seuil.decision.cap import ARGUMENTS, CapNames, LoweredRecall, check_cap, within_cap
from seuil.decision.floor_check import KEPT, FloorCheck, check_floors
from seuil.decision.forecast import (
    FORECAST_METRICS,
    Caveat,
    Details,
    Expected,
    LazyDetails,
    without_single_amount,
)
from seuil.decision.goals import NoGoal
from seuil.decision.groups import group_codes
from seuil.decision.parsing import as_goal
from seuil.decision.search import GivenThreshold, Search, only_point
from seuil.decision.shortfall import Shortfall
from seuil.decision.sql import capped_condition, threshold_condition
from seuil.inference.interval import Interval

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

_RANGES = {"cost": (0, math.inf), "youden": (-1, 1), "mcc": (-1, 1)}


@record
class Choice(Described):
    """A decision rule: a threshold with its goal, its expected performance and its optional cap.

    It comes from `Evaluation.choose` or `Choice.load`, and is false when the goal is not met. If
    no threshold serves the goal, its figures are `None`.

    Attributes
    ----------
    goal : Goal
        What the threshold was chosen for, or is tested against.
    threshold : float or None
        Flag the scores that reach it. It is a short decimal in the gap under the last flagged
        score; infinity means that flagging nothing is best.
    point : OperatingPoint or None
        Its metrics on the evaluated rows. They are optimistic if the threshold was chosen on those
        rows, so quote `expected`.
    value : float or None
        The goal's value on those rows.
    approximate : bool
        Whether the floors rest on an approximation, as they do with weights or groups.
    weight_name : str
        The name of the weights; empty if the metrics count rows.
    chosen : bool
        False if the threshold was given, as one that is already in service is.
    floor_checks : tuple of FloorCheck
        For a given threshold, what the evaluated rows say of each floor.
    at_most : int or None
        The cap: how many rows may be flagged for each value of `per`, such as each day.
    per_day : bool
        Whether `per` held dates or timestamps.
    score_negated : bool
        Whether the scores were a column with its sign changed, as by `--score=-points`. `flag`
        then takes negated scores too, and `sql` negates the column itself.

    See Also
    --------
    Evaluation.choose : Choose a decision threshold, or test a given one.
    monitor : Check that a choice still holds in production.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9]).choose("f1")
    >>> bool(choice), choice.threshold
    (True, 0.5)
    """

    goal: Goal
    threshold: float | None
    point: OperatingPoint | None = None
    value: float | None = None
    approximate: bool = False
    weight_name: str = ""
    chosen: bool = True
    floor_checks: tuple[FloorCheck, ...] = ()
    at_most: int | None = None
    per_day: bool = False
    score_negated: bool = False
    # Each label value, and whether it is the positive class's. skops would spoil a dict's keys.
    classes: tuple[tuple[Any, bool], ...] = field(default=(), metadata=INTERNAL)
    details: Details | LazyDetails = field(default=Details(), metadata=INTERNAL)

    @classmethod
    def given(cls, threshold: float, goal: Goal | str | None = None) -> Choice:
        """Make a choice of a threshold that was set elsewhere, with no figures.

        Parameters
        ----------
        threshold : float
            Scores that reach it are flagged.
        goal : Goal or str, optional
            The floors that it should keep.

        Returns
        -------
        Choice
            To have its figures too, call `Evaluation.choose` with `threshold`.

        See Also
        --------
        Choice.with_threshold : Replace the threshold of a choice.
        Evaluation.choose : Choose a decision threshold for a goal.

        Examples
        --------
        >>> import seuil
        >>> seuil.Choice.given(0.11).flag([0.1, 0.2]).tolist()
        [False, True]
        """
        return cls(
            NoGoal() if goal is None else as_goal(goal), one_threshold(threshold), chosen=False
        )

    def with_threshold(self, threshold: float | None) -> Choice:
        """Replace the threshold, and keep the goal and the cap.

        Parameters
        ----------
        threshold : float or None
            `None`, or this choice's own threshold, changes nothing.

        Returns
        -------
        Choice
            It has no figures, since they were about the other threshold.

        See Also
        --------
        Choice.given : Make a choice from an existing threshold.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.31, 0.68]).choose().with_threshold(0.2).expected is None
        True
        """
        if threshold is None or threshold == self.threshold:
            return self
        unknown: dict[str, Any] = {"point": None, "value": None, "floor_checks": ()}
        details = Details(scores=self.details.scores)
        return replace(
            self, threshold=one_threshold(threshold), chosen=False, details=details, **unknown
        )

    @property
    def met(self) -> bool:
        """Whether a threshold serves the goal. A given one must pass the test of each floor."""
        kept = all(check.verdict == KEPT for check in self.floor_checks)
        return self.threshold is not None and kept

    @property
    def proved(self) -> bool | None:
        """Whether the evaluated rows prove the goal's floors; `None` if it guarantees nothing."""
        if not self.goal.promises:
            return None
        return self.met and (self.chosen or bool(self.floor_checks))

    def __bool__(self) -> bool:
        return self.met

    @property
    def measures_recall(self) -> bool:
        """False for a sample in which one more missed positive would about halve the recall.

        Such a sample seldom holds one, so its estimate is most often far too high.

        :meta private:
        """
        if self.details.population is None or self.threshold is None:
            return True
        found = self.interval("recall")
        return not (found.low < found.estimate / 4 and found.high - found.low > 0.5)

    @property
    def shareable_point(self) -> Any:
        """`point`, rounded if it would show one row's weight.

        :meta private:
        """
        if self.point is None or not self.weight_name:
            return self.point
        return without_single_amount(self.point, self.details.rows)

    @property
    def pos_label(self) -> Any:
        """The label of the positive class; `None` if no row had it."""
        return next((label for label, positive in dict(self.classes).items() if positive), None)

    @property
    def expected(self) -> Expected | None:
        """The expected metrics on new data, corrected for the optimism of threshold tuning."""
        expected = self.details.expected
        return expected and replace(expected, interval_of=self.interval)

    @property
    def about_as_good(self) -> tuple[float, float] | None:
        """The lowest and highest thresholds that are within one standard error of the best."""
        return self.details.about_as_good

    @property
    def shortfall(self) -> Shortfall | None:
        """Why the goal is not met, and what can be guaranteed instead."""
        return self.details.shortfall

    def interval(self, metric: str, *, confidence_level: float = 0.95) -> Interval:
        """Estimate a metric at this threshold on new data, with its confidence interval.

        Parameters
        ----------
        metric : str
            "precision", "recall", "f1", "fpr", "specificity", "npv", "flagged_share", or
            "value" for the goal's own figure.
        confidence_level : float, default=0.95
            The probability that the interval contains the population's value.

        Returns
        -------
        Interval
            Its `estimate` is that of `expected`.

        See Also
        --------
        Choice.expected : The expected metrics on new data.
        Evaluation.interval : The confidence interval of one metric.

        Examples
        --------
        >>> import seuil
        >>> found = seuil.evaluate([0] * 9 + [1] * 9, range(18)).choose().interval("recall")
        >>> found.low < found.estimate < 1
        True
        """
        check_confidence(confidence_level)
        self.require_threshold()
        expected, uncertainty = self.details.expected, self.details.uncertainty
        if expected is None or self.point is None:
            return Interval(metric, math.nan, math.nan, math.nan, confidence_level, "undefined")
        measure = self.goal.measure
        name = measure if metric == "value" else check_metric(metric, FORECAST_METRICS)
        estimate = expected.value if metric == "value" else float(getattr(expected.point, name))
        if uncertainty is None or math.isnan(estimate):
            return Interval(metric, estimate, math.nan, math.nan, confidence_level, "undefined")
        beta = getattr(self.goal, "beta", None) if metric == "value" else None
        # The observed metrics are optimistic, and the correction for that is itself uncertain.
        if name in FORECAST_METRICS or beta:
            observed = self.shareable_point
            points = (p for p in (expected.point, observed) if name != "precision" or p.flagged)
            options = "fbeta" if beta else name, confidence_level, beta or 1
            ends = [end for p in points for end in uncertainty.bounds(p, expected.point, *options)]
        else:
            values = estimate, self.value or 0
            ends = [end for v in values for end in uncertainty.value_bounds(v, confidence_level)]
            ends = np.clip(ends, *_RANGES.get(measure, (-math.inf, math.inf))).tolist()
        return Interval(metric, estimate, min(ends), max(ends), confidence_level, "forecast")

    def flag(
        self, scores: ArrayLike | float, *, at_most: int | None = None, per: ArrayLike | None = None
    ) -> Bools:
        """Apply the decision threshold to new scores: predict which rows are positive.

        Parameters
        ----------
        scores : array-like or float
            New scores of the same model, or its two columns of class probabilities. One number
            is read as one row.
        at_most : int, optional
            Flag no more than this many rows: the highest. Tied rows stay or go together. It
            replaces the choice's own cap. If it takes recall away from a recall floor, a warning
            says how much is left.
        per : array-like, optional
            Each row's day, team or other unit, so that `at_most` holds for each. A timestamp
            means its day. A choice that has a cap needs it.

        Returns
        -------
        ndarray of bool
            One value a row.

        Raises
        ------
        InputError
            If the goal is not met, a score is missing, or the choice has a cap and `per` is absent.

        See Also
        --------
        Choice.sql : Apply the threshold in a database.
        monitor : Monitor a decision threshold in production.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9]).choose()
        >>> choice.flag([0.2, 0.6, 0.7, 0.8], at_most=1, per=["a", "a", "b", "b"]).tolist()
        [False, True, False, True]
        """
        threshold = self.require_threshold()
        column: Any = [scores] if isinstance(scores, Real) else scores
        values = check_scores(column, self.classes)
        flagged = flag(values, threshold)
        if (cap := self.cap_for(at_most, has_per=per is not None)) is None:
            return flagged
        check_aligned({"scores": column, "per": per})
        codes = None if per is None else group_codes(per).codes
        kept = within_cap(values, codes, cap, among=flagged)
        if (lowered := self.lowered_recall(cap, values[flagged], kept[flagged])) is not None:
            warnings.warn(lowered.message, SeuilWarning, stacklevel=2)
        return kept

    def cap_for(
        self, at_most: int | None, *, has_per: bool, names: CapNames = ARGUMENTS
    ) -> int | None:
        """The cap that applies: `at_most`, or else this choice's own.

        :meta private:
        """
        if self.at_most is not None and not has_per:
            unit = "day" if self.per_day else "group"
            raise InputError(
                f"This choice flags at most {self.at_most:,} rows for each {unit}, and its figures "
                f"hold only with that cap. Pass {names.per} with each row's {unit}."
            )
        if at_most is None and self.at_most is None and has_per:
            raise InputError(f"{names.per} says where a cap applies. Pass {names.at_most} with it.")
        return self.at_most if at_most is None else check_cap(at_most)

    def lowered_recall(self, cap: int, scores: Array, kept: Bools) -> LoweredRecall | None:
        """What another cap than its own does to a recall floor, given the flagged rows' scores.

        :meta private:
        """
        floor = next((floor for floor in self.goal.floors if floor.metric == "recall"), None)
        expected, histogram = self.details.expected, self.details.scores
        if floor is None or expected is None or kept.all() or cap >= (self.at_most or math.inf):
            return None
        chances = np.ones(len(scores)) if histogram is None else histogram.positive_rates(scores)
        # Where the choice has a cap, its recall is already that of the rows within it.
        recall = expected.recall if self.at_most is None else self._recall_without_cap()
        left = recall * float(np.average(kept, weights=chances + 1e-12))
        return LoweredRecall(
            floor, cap, int(np.count_nonzero(~kept)), expected.recall, min(left, expected.recall)
        )

    def _recall_without_cap(self) -> float:
        histogram = self.details.scores
        return 1.0 if histogram is None else histogram.recall(self.require_threshold())

    def sql(self, column: str, *, per: str | None = None, quote: str | None = None) -> str:
        """Write the decision threshold as a SQL condition.

        The condition flags the same rows as `flag`. A NULL or NaN score is never flagged.

        Parameters
        ----------
        column : str
            The name of the column of scores. It is never read as SQL. A plain name (ASCII
            letters, digits and underscores) is written without quotes, so the database treats
            its letter case as in any query that you type.
        per : str, optional
            For a choice that has a cap, the column of each row's day or group.
        quote : {'"', '`'}, optional
            Required for any other name, or for a reserved word. Use '"' for PostgreSQL, DuckDB
            and Snowflake, and '`' for MySQL, MariaDB, SQLite, Spark and BigQuery. With the wrong
            quote, a database may read the name as a string and raise no error.

        Returns
        -------
        str
            A condition for a `WHERE` clause. Its second half excludes NaN, which PostgreSQL,
            DuckDB and Spark sort above every number. With a cap, the condition holds a window
            function, so it goes in a `SELECT` list or a `QUALIFY` clause.

        See Also
        --------
        Choice.flag : Apply the threshold to new scores.

        Examples
        --------
        >>> import seuil
        >>> print(seuil.evaluate([0, 1], [0.31, 0.68]).choose().sql("score"))
        (score >= 0.5 AND -1.0 * score <= 0)
        """
        threshold, negated = self.require_threshold(), self.score_negated
        if (cap := self.cap_for(None, has_per=per is not None)) is None:
            return threshold_condition(column, threshold, quote=quote, negated=negated)
        return capped_condition(
            column, threshold, cap, per, by_day=self.per_day, quote=quote, negated=negated
        )

    def save(self, path: PathName) -> None:
        """Write the choice as a small JSON file, which holds no row.

        A service needs only its "threshold": flag a row when `score >= threshold`.

        Parameters
        ----------
        path : str or path-like
            The file is written whole, or left as it was.

        Raises
        ------
        InputError
            If there is no threshold, since there is then nothing to apply.

        See Also
        --------
        Choice.load : Load a saved choice.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.31, 0.68]).choose().save("fraud.json")
        """
        self.require_threshold()
        choice_file.write(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathName) -> Choice:
        """Read a choice that `save` or `seuil evaluate --save` wrote.

        Parameters
        ----------
        path : str or path-like
            A choice file of this release or of an earlier one.

        Returns
        -------
        Choice
            It has every figure, and no curve to draw.

        See Also
        --------
        Choice.save : Save the choice as a JSON file.
        load : Load a saved classifier.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.31, 0.68]).choose().save("fraud.json")
        >>> seuil.Choice.load("fraud.json").flag([0.4, 0.6]).tolist()
        [False, True]
        """
        return choice_file.read(path, cls.from_dict)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Choice:
        """The inverse of `to_dict`. It raises a built-in error on any other document.

        :meta private:
        """
        return cls(**choice_json.decode(document))

    def plot(self, kind: str = "pr", *, ax: Any = None, lang: str = "en") -> alt.TopLevelMixin:
        """Draw a curve with the chosen threshold marked, under what to expect of it.

        Parameters
        ----------
        kind : str, default="pr"
            As for `Evaluation.plot`. A stored choice draws its expected confusion matrix.
        ax : matplotlib.axes.Axes, optional
            Draw on these axes, and return them.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart, unless `ax` is given.

        See Also
        --------
        Evaluation.plot : Plot one of the curves.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1], [0.31, 0.68]).choose().plot("roc")
        """
        return present("plot", self, kind, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def require_threshold(self) -> float:
        """The threshold, or an error if the goal is not met.

        :meta private:
        """
        if self.threshold is None:
            raise InputError(f"The goal is not met, so there is no threshold. {self.message}")
        return self.threshold

    def main_fields(self) -> dict[str, Any]:
        fields = {"goal": str(self.goal), "met": self.met, "threshold": self.threshold}
        fields |= {} if self.at_most is None else {"at_most": self.at_most}
        if self.expected is None:
            return fields | {"message": self.message}
        figures = self.expected.main_fields().items()
        return fields | {f"expected_{n}": v for n, v in figures if not n.startswith("value")}

    def _values(self) -> dict[str, Any]:
        return choice_json.encode(self)

    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame([self.main_fields()])

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the goal and the figures, and none of the scores."""
        details = self.details
        return vars(self) | {
            "details": details if isinstance(details, Details) else details.settled()
        }


def choose(
    search: Search,
    rng: Seed = None,
    classes: Mapping[Any, bool] | None = None,
    caveats: Callable[[], tuple[Caveat, ...]] = tuple,
    cost_by_amount: float | None = None,
    uncapped: Ranking | None = None,
) -> Choice:
    """The choice that a search makes. `caveats` gives the findings that undermine it.

    Where the search applied a cap, `uncapped` is the ranking of the scores as they are.
    """
    ranking, goal, point, value = search.ranking, search.goal, None, None
    given = isinstance(search, GivenThreshold)
    if (threshold := search.threshold) is not None:
        observed = search.observed()
        point = ranking.whole(only_point(observed, threshold)).weighted_by(ranking.weight_name)
        value = float(goal.values_on_grid(observed)[0])
    return Choice(
        goal=goal,
        threshold=threshold,
        point=point,
        value=value,
        approximate=goal.promises and (ranking.weighted or ranking.grouped),
        weight_name=ranking.weight_name,
        chosen=not given,
        floor_checks=check_floors(ranking, threshold, goal)
        if given and threshold is not None
        else (),
        classes=tuple((classes or {False: False, True: True}).items()),
        details=LazyDetails(search, rng, caveats, cost_by_amount, uncapped),
    )
