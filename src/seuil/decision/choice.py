"""The threshold that serves a goal: what to expect of it, and how to apply and store it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.arrays import check_aligned
from seuil.core.confusion import OperatingPoint, check_metric
from seuil.core.errors import InputError, check_confidence
from seuil.core.result import Described, present, record
from seuil.core.rows import check_scores
from seuil.core.thresholds import flag
from seuil.core.types import ArrayLike, Bools, PathName, Seed
from seuil.decision import choice_file
from seuil.decision.base import Goal
from seuil.decision.cap import check_cap, within_cap
from seuil.decision.forecast import FORECAST_METRICS, Caveat, Details, Expected, LazyDetails
from seuil.decision.groups import group_codes
from seuil.decision.search import Search, only_point
from seuil.decision.shortfall import Shortfall
from seuil.decision.sql import threshold_condition

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

    from seuil.inference.intervals import Interval

_RANGES = {"cost": (0, math.inf), "youden": (-1, 1), "mcc": (-1, 1)}


@record
class Choice(Described):
    """A goal and its threshold, from `Evaluation.choose` or `Choice.load`.

    It is false when the goal is not met, and its figures are then `None`.

    Attributes
    ----------
    goal : Goal
        What the threshold was chosen for.
    threshold : float or None
        Flag the scores that reach it. It is a short decimal in the gap under the last flagged
        score; infinity means that flagging nothing is best.
    point : OperatingPoint or None
        What it gives on the rows that chose it, which flatter it. Quote `expected`.
    value : float or None
        The goal's value on those rows.
    approximate : bool
        Whether the floors rest on an approximation, as they do with weights or groups.
    weight_name : str
        What the figures are shares of; empty if that is rows.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9]).choose("f1")
    >>> bool(choice), choice.threshold
    (True, 0.5)
    """

    goal: Goal
    threshold: float | None
    point: OperatingPoint | None
    value: float | None
    approximate: bool
    weight_name: str
    #: Each label value, and whether it is the positive class's. skops would spoil a dict's keys.
    _classes: tuple[tuple[Any, bool], ...]
    _details: Details | LazyDetails = field(repr=False)

    @property
    def met(self) -> bool:
        """Whether some threshold serves the goal."""
        return self.threshold is not None

    def __bool__(self) -> bool:
        return self.met

    @property
    def pos_label(self) -> Any:
        """The label of the positive class; `None` if no row had it."""
        return next((label for label, positive in dict(self._classes).items() if positive), None)

    @property
    def expected(self) -> Expected | None:
        """The forecast for new rows, free of the optimism of choosing and judging on the same."""
        expected = self._details.expected
        return expected and replace(expected, _interval=self.interval)

    @property
    def about_as_good(self) -> tuple[float, float] | None:
        """The lowest and highest thresholds that these rows cannot tell from the best."""
        return self._details.about_as_good

    @property
    def shortfall(self) -> Shortfall | None:
        """Why the goal is not met, and what can be promised instead."""
        return self._details.shortfall

    def interval(self, metric: str, *, confidence_level: float = 0.95) -> Interval:
        """Give the forecast of a metric at this threshold, on new rows, with its range.

        Parameters
        ----------
        metric : str
            "precision", "recall", "f1", "fpr", "specificity", "npv", "flagged_share", or
            "value" for the goal's own figure.
        confidence_level : float, default=0.95
            How often the range holds the population's value.

        Returns
        -------
        Interval
            Its `estimate` is that of `expected`.

        Examples
        --------
        >>> import seuil
        >>> found = seuil.evaluate([0] * 9 + [1] * 9, range(18)).choose().interval("recall")
        >>> found.low < found.estimate < 1
        True
        """
        from seuil.inference.intervals import Interval  # SciPy loads slowly

        check_confidence(confidence_level)
        self._require_threshold()
        expected, uncertainty = self._details.expected, self._details.uncertainty
        assert expected is not None
        assert self.point is not None
        measure = self.goal.measure
        name = measure if metric == "value" else check_metric(metric, FORECAST_METRICS)
        estimate = expected.value if metric == "value" else float(getattr(expected.point, name))
        if uncertainty is None or math.isnan(estimate):
            return Interval(metric, estimate, math.nan, math.nan, confidence_level, "undefined")
        beta = getattr(self.goal, "beta", None) if metric == "value" else None
        # The rows flatter the threshold, and the correction for that is itself uncertain.
        if name in FORECAST_METRICS or beta:
            points = (p for p in (expected.point, self.point) if name != "precision" or p.flagged)
            options = "fbeta" if beta else name, confidence_level, beta or 1
            ends = [end for p in points for end in uncertainty.bounds(p, expected.point, *options)]
        else:
            values = estimate, self.value or 0
            ends = [end for v in values for end in uncertainty.value_bounds(v, confidence_level)]
            ends = np.clip(ends, *_RANGES.get(measure, (-math.inf, math.inf))).tolist()
        return Interval(metric, estimate, min(ends), max(ends), confidence_level, "forecast")

    def flag(
        self, scores: ArrayLike, *, at_most: int | None = None, per: ArrayLike = None
    ) -> Bools:
        """Tell which rows reach the threshold.

        Parameters
        ----------
        scores : array-like
            New scores of the same model, or its two columns of class probabilities.
        at_most : int, optional
            Flag no more than this many rows: the highest. Tied rows stay or go together.
        per : array-like, optional
            Each row's day, team or other unit, so that `at_most` holds for each. A timestamp
            means its day.

        Returns
        -------
        ndarray of bool
            One value a row.

        Raises
        ------
        InputError
            If the goal is not met, or a score is missing.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9]).choose()
        >>> choice.flag([0.2, 0.6, 0.7, 0.8], at_most=1, per=["a", "a", "b", "b"]).tolist()
        [False, True, False, True]
        """
        threshold = self._require_threshold()
        values = check_scores(scores, self._classes)
        flagged = flag(values, threshold)
        if at_most is None:
            if per is not None:
                raise InputError("per says where a cap applies. Pass at_most with it.")
            return flagged
        check_aligned({"scores": scores, "per": per})
        codes = None if per is None else group_codes(per).codes
        return within_cap(values, codes, check_cap(at_most), among=flagged)

    def sql(self, column: str, *, quote: str | None = None) -> str:
        """Write the decision threshold as a SQL condition.

        The condition flags the same rows as `flag`. A NULL or NaN score is never flagged.

        Parameters
        ----------
        column : str
            The name of the column of scores. It is never read as SQL. A plain name (ASCII
            letters, digits and underscores) is written without quotes, so the database treats
            its letter case as in any query that you type.
        quote : {'"', '`'}, optional
            Required for any other name, or for a reserved word. Use '"' for PostgreSQL, DuckDB
            and Snowflake, and '`' for MySQL, MariaDB, SQLite, Spark and BigQuery. With the wrong
            quote, a database may read the name as a string and raise no error.

        Returns
        -------
        str
            A condition for a `WHERE` clause. Its second half excludes NaN, which PostgreSQL,
            DuckDB and Spark sort above every number.

        Examples
        --------
        >>> import seuil
        >>> print(seuil.evaluate([0, 1], [0.31, 0.68]).choose().sql("score"))
        (score >= 0.5 AND -1.0 * score <= 0)
        """
        return threshold_condition(column, self._require_threshold(), quote=quote)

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
            If the goal is not met, since there is then nothing to apply.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.31, 0.68]).choose().save("fraud.json")
        """
        self._require_threshold()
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

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.31, 0.68]).choose().save("fraud.json")
        >>> seuil.Choice.load("fraud.json").flag([0.4, 0.6]).tolist()
        [False, True]
        """
        return choice_file.read(path, cls._from_dict)

    @classmethod
    def _from_dict(cls, document: Mapping[str, Any]) -> Choice:
        """The inverse of `to_dict`. It raises a built-in error on any other document."""
        return cls(*choice_file.decode(document))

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

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1], [0.31, 0.68]).choose().plot("roc")
        """
        return present("plot", self, kind, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def _require_threshold(self) -> float:
        if self.threshold is None:
            raise InputError(f"The goal is not met, so there is no threshold. {self.message}")
        return self.threshold

    def _fields(self) -> dict[str, Any]:
        fields = {"goal": str(self.goal), "met": self.met, "threshold": self.threshold}
        if self.expected is None:
            return fields | {"message": self.message}
        figures = self.expected._fields().items()
        return fields | {f"expected_{n}": v for n, v in figures if not n.startswith("value")}

    def _values(self) -> dict[str, Any]:
        return choice_file.encode(self)

    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame([self._fields()])

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the goal and the figures, and none of the scores."""
        details = self._details
        return vars(self) | {
            "_details": details if isinstance(details, Details) else details.settled()
        }


def choose(
    search: Search,
    rng: Seed = None,
    classes: Mapping[Any, bool] | None = None,
    caveats: Callable[[], tuple[Caveat, ...]] = tuple,
    cost_by_amount: float | None = None,
) -> Choice:
    """The choice that a search makes. `caveats` gives the findings that undermine it."""
    ranking, goal, point, value = search.ranking, search.goal, None, None
    if (threshold := search.threshold) is not None:
        observed = search.observed()
        point = ranking.whole(only_point(observed, threshold))._weighted_by(ranking.weight_name)
        value = float(goal._values(observed)[0])
    approximate = goal.promises and (ranking.weighted or ranking.grouped)
    details = LazyDetails(search, rng, caveats, cost_by_amount)
    pairs = tuple((classes or {False: False, True: True}).items())
    return Choice(goal, threshold, point, value, approximate, ranking.weight_name, pairs, details)
