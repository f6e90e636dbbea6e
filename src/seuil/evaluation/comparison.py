"""`compare`: several models on the same rows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import combinations
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.areas import AREAS, mcclish
from seuil.core.arrays import check_aligned
from seuil.core.confusion import metric_name
from seuil.core.errors import InputError, check_confidence, check_name
from seuil.core.labels import ARGUMENTS
from seuil.core.ranking import Ranking
from seuil.core.result import Result, present
from seuil.core.rows import Rows, check_rows
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike, Floats, Seed, SupportsColumns
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.decision.search import UNMET, Search, cost_weighted
from seuil.evaluation.choosing import search_for
from seuil.evaluation.evaluation import Evaluation
from seuil.evaluation.threshold_comparison import ThresholdComparison
from seuil.inference import paired
from seuil.inference.intervals import check_method, resample_area
from seuil.inference.paired import Difference, Differences
from seuil.inference.resampling import bootstrap, generator
from seuil.inference.variance import Variance

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

MAX_MODELS = 200
#: The metrics that can be compared with no threshold.
_SCORE_METRICS = (*AREAS, "gini", "partial_auc", "brier")

#: Each model's figure, the variance of the difference between two of them, and the method's name.
_Estimates = tuple[list[float], Callable[[int, int], Variance], str]


def compare(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike] | SupportsColumns,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    sampling_rate: ArrayLike | None = None,
) -> Comparison:
    """Compare several classifiers on the same test set, with paired statistical tests.

    Parameters
    ----------
    y_true : array-like
        The labels.
    scores : dict or table
        Each model's scores, by name; from 2 to 200 models.
    pos_label, sample_weight, counts, groups, sampling_rate : optional
        As for `evaluate`.

    Returns
    -------
    Comparison
        `comparison[name]` is one model's `Evaluation`.

    See Also
    --------
    evaluate : Evaluate a classifier from its labels and scores.
    Comparison.differences : Test the difference between every pair of models.
    Comparison.at : Compare the models' decisions at given thresholds.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> both.difference("new", "old", metric="roc_auc").estimate
    0.75
    """
    keys = getattr(scores, "columns", scores if isinstance(scores, Mapping) else ())
    names = list(getattr(scores, "column_names", keys))
    if not 2 <= len(names) <= MAX_MODELS:
        raise InputError(
            f"Comparing needs from 2 to {MAX_MODELS} named models, as in "
            'compare(y_true, {"old": old_scores, "new": new_scores}).'
        )
    check_aligned({f"The scores of {name!r}": scores[name] for name in names})
    models, kept = {}, None
    for name in names:
        rows = check_rows(
            y_true,
            scores[name],
            pos_label=pos_label,
            sample_weight=sample_weight,
            counts=counts,
            groups=groups,
            sampling_rate=sampling_rate,
            origin=dataclasses.replace(ARGUMENTS, score=f"The scores of {name!r}"),
        )
        # Differences read the rows later, and the caller may have changed its arrays by then.
        rows.scores = rows.scores.copy()
        for column in ("sample_weight", "counts", "sampling_rate"):
            if (first := getattr(kept or rows, column)) is not None:
                setattr(rows, column, first if kept else first.copy())
        kept = rows
        models[name] = Evaluation.of(rows)
    return Comparison(models)


class Comparison(Result):
    """The comparison of several models on the same rows, from `compare`.

    `comparison[name]` is the `Evaluation` of one model.

    See Also
    --------
    compare : Compare several models on the same rows.
    Evaluation : The metrics and curves of one model.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> both["new"].roc_auc
    1.0
    """

    def __init__(self, models: Mapping[str, Evaluation]) -> None:
        self._models = dict(models)
        self._variances: dict[tuple[str, float], Callable[[int, int], Variance]] = {}

    @property
    def models(self) -> Mapping[str, Evaluation]:
        """Each model's evaluation, by name."""
        return MappingProxyType(self._models)

    def __getitem__(self, name: str) -> Evaluation:
        check_name(name, self._models, "model")
        return self._models[name]

    def at(
        self, thresholds: Mapping[str, float] | float, *, confidence_level: float = 0.95
    ) -> ThresholdComparison:
        """Compare challengers with a champion, each model at its own decision threshold.

        Parameters
        ----------
        thresholds : dict or float
            The threshold of each of two or more models, by name. The first is the champion. A
            number applies to every model. No threshold may have been tuned on these rows.
        confidence_level : float, default=0.95
            The level of the confidence intervals, and of the test behind `better`.

        Returns
        -------
        ThresholdComparison
            `.frame()` has the paired differences in precision, recall and number of alerts.
            `.swap_set()` counts the rows that only one model flags, and ``.message`` says both.

        See Also
        --------
        differences : Compare the models' scores over all thresholds.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.at({"old": 3, "new": 2}).swap_set().rows()
        [('new', 'old', 2, 1), ('old', 'new', 1, 0)]
        """
        check_confidence(confidence_level)
        if not isinstance(thresholds, Mapping) and not np.ndim(thresholds):
            thresholds = dict.fromkeys(self._models, thresholds)
        if not isinstance(thresholds, Mapping) or len(thresholds) < 2:
            example = dict(zip(self._models, (0.8, 0.5), strict=False))
            raise InputError(
                f"Pass the thresholds of two or more models by name, as in at({example})."
            )
        points = {name: self[name].at(one_threshold(own)) for name, own in thresholds.items()}
        sources = {name: self[name].source for name in points}
        return ThresholdComparison.of(sources, points, self.weight_name, confidence_level)

    def difference(
        self, first: str, second: str, metric: str | Goal = "average_precision", **options: Any
    ) -> Difference:
        """Test whether the difference between two models is statistically significant.

        Parameters
        ----------
        first, second : str
            The models' names.
        metric : str or Goal, default="average_precision"
            As for `differences`.
        **options
            Those of `differences`.

        Returns
        -------
        Difference
            `first` minus `second`.

        See Also
        --------
        Comparison.differences : Test the difference between every pair of models.
        Comparison.at : Compare the models' decisions at given thresholds.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.difference("new", "old").better is None  # four rows cannot tell
        True
        """
        if self[first] is self[second]:
            raise InputError(f"Name two different models, not {first!r} twice.")
        for found in self.differences(metric, **options):
            if (found.first, found.second) == (first, second):
                return found
            if (found.second, found.first) == (first, second):
                break
        # Negating a zero would print as "-0".
        flipped = {"estimate": 0 - found.estimate, "low": 0 - found.high, "high": 0 - found.low}
        return dataclasses.replace(
            found,
            first=first,
            second=second,
            statistic=0 - found.statistic,
            **flipped,  # type: ignore[arg-type]
        )

    def differences(
        self,
        metric: str | Goal = "average_precision",
        *,
        max_fpr: float | None = None,
        confidence_level: float = 0.95,
        method: str = "auto",
        n_resamples: int = 1000,
        rng: Seed = None,
    ) -> Differences:
        """Test the paired difference of every pair of models, the later minus the earlier.

        Parameters
        ----------
        metric : str or Goal, default="average_precision"
            "average_precision", "pr_auc", "roc_auc", "gini", "partial_auc", "brier", or a goal.
            For a goal, each model is judged at its own threshold, chosen again in each resample,
            and an unmet goal counts as being wrong on every row.
        max_fpr : float, optional
            The false-positive rate at which "partial_auc" stops; 0.1 by default.
        confidence_level : float, default=0.95
            The level of the confidence intervals, and of the test behind `better`.
        method : {"auto", "delong", "bootstrap"}, default="auto"
            "delong" is for ROC AUC and Gini. Goals always take the bootstrap.
        n_resamples : int, default=1000
            For the bootstrap.
        rng : int or numpy.random.Generator, optional
            The seed of the bootstrap.

        Returns
        -------
        Differences
            A list with `.frame()`. Its p-values have Holm's correction.

        See Also
        --------
        Comparison.difference : Test the difference between two models.
        Comparison.at : Compare the models' decisions at given thresholds.

        References
        ----------
        DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated
        receiver operating characteristic curves, Biometrics 44(3).

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.differences("roc_auc").frame()["estimate"].to_list()
        [0.75]
        """
        check_confidence(confidence_level)
        metric = metric_name(metric) if metric_name(metric) in _SCORE_METRICS else metric
        goal = None if isinstance(metric, str) and metric in _SCORE_METRICS else _as_goal(metric)
        label = str(metric if goal is None else goal)
        check_method(method, label)
        if max_fpr is not None and label != "partial_auc":
            raise InputError('Pass max_fpr with the metric "partial_auc", and with no other.')
        max_fpr = 0.1 if max_fpr is None else max_fpr
        seed = rng if isinstance(rng, int | None) else int(generator(rng).integers(2**63))
        if goal is not None:
            values, variance, method = self._of_goal(goal, n_resamples, seed)
        else:
            values, variance, method = self._of_scores(label, max_fpr, method, n_resamples, seed)

        names = list(self._models)
        pairs = [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
        # The difference is undefined for two models that both miss the goal.
        unmet = [
            goal is not None and not search_for(model.source, goal).met
            for model in self._models.values()
        ]
        gaps = [math.nan if unmet[a] and unmet[b] else values[a] - values[b] for a, b in pairs]

        def test(gap: float, a: int, b: int) -> tuple[float, float, float]:
            if math.isnan(gap):
                return math.nan, math.nan, math.nan
            if method == "delong":
                return paired.t_test(gap, variance(a, b)._replace(df=math.inf), confidence_level)
            return paired.t_test(
                gap, paired.variance_floor(variance(a, b), gap, self._units), confidence_level
            )

        tests = [test(gap, *pair) for gap, pair in zip(gaps, pairs, strict=True)]
        adjusted = paired.holm(np.array([p_value for _, _, p_value in tests])).tolist()
        sign = 1 if (label != "brier" if goal is None else goal.greater_is_better) else -1
        span = (2.0 if label == "gini" else 1.0) if goal is None else float(goal.max_value_gap)
        return Differences(
            Difference(
                first=names[a],
                second=names[b],
                metric=label,
                estimate=gap,
                low=max(gap - margin, -span),
                high=min(gap + margin, span),
                p_value=p_value,
                unadjusted_p_value=raw,
                statistic=statistic,
                confidence_level=confidence_level,
                method=method,
                better=names[a if sign * gap > 0 else b]
                if p_value < 1 - confidence_level
                else None,
            )
            for (a, b), gap, (margin, statistic, raw), p_value in zip(
                pairs, gaps, tests, adjusted, strict=True
            )
        )

    def curves_cross(self, first: str, second: str) -> bool:
        """Check whether two ROC curves cross, so that each model is better at some thresholds.

        Parameters
        ----------
        first, second : str
            The models' names.

        Returns
        -------
        bool
            If so, compare them on your goal, and not on an area.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.curves_cross("new", "old")
        False
        """
        return paired.curves_cross(self[first].ranking, self[second].ranking)

    def _of_scores(
        self, metric: str, max_fpr: float, method: str, n_resamples: int, seed: int | None
    ) -> _Estimates:
        models = list(self._models.values())
        values = [
            model.partial_auc(max_fpr) if metric == "partial_auc" else getattr(model, metric)
            for model in models
        ]
        if np.isfinite(values).sum() < 2:
            return values, lambda a, b: Variance(math.nan, 1), "undefined"
        # Gini and the standardised partial area are linear in the area that is measured.
        slopes = {"gini": 2, "partial_auc": mcclish(1, max_fpr) - mcclish(0, max_fpr)}
        slope, metric = slopes.get(metric, 1), "roc_auc" if metric == "gini" else metric
        defined = {i: model for i, model in enumerate(models) if not math.isnan(values[i])}
        if method == "bootstrap":
            drawn = self._resampled(metric, max_fpr, n_resamples, seed)
            return values, lambda a, b: self._variance(slope * (drawn[a] - drawn[b])), method
        if (key := (metric, max_fpr)) not in self._variances:
            sources = [model.source for model in defined.values()]
            self._variances[key] = sources[0].paired(sources, metric, max_fpr)
        places = {number: place for place, number in enumerate(defined)}

        def variance(a: int, b: int) -> Variance:
            found = self._variances[key](places[a], places[b])
            return found._replace(value=slope**2 * found.value)

        return values, variance, "delong" if method == "delong" else "paired t"

    def _resampled(
        self, metric: str, max_fpr: float, n_resamples: int, seed: int | None
    ) -> list[Floats]:
        """Each model's metric on the same resamples."""
        everyone = (rows for rows, _ in self._in_blocks(None, seed))
        if metric == "brier":
            return [
                np.empty(0)
                if math.isnan(m.brier)
                else paired.resample_brier(rows, n_resamples, seed)
                for m, rows in zip(self._models.values(), everyone, strict=True)
            ]
        area = paired.area_of(metric, max_fpr)
        width = len(next(iter(self._models.values())).ranking.positives)
        return [
            resample_area(Ranking.of(rows), area, n_resamples, seed, width) for rows in everyone
        ]

    def _of_goal(self, goal: Goal, n_resamples: int, seed: int | None) -> _Estimates:
        models = list(self._models.values())
        if not models[0].positives:
            return [math.nan] * len(models), lambda a, b: Variance(math.nan, 1), "undefined"
        values, corrections, statistics = [], [], []
        searches = [search_for(model.source, goal) for model in models]
        blocks = self._in_blocks(goal, seed)
        for model, search, (rows, costs) in zip(models, searches, blocks, strict=True):
            seen = search.comparable_value()
            expected = (
                math.nan if search.index == UNMET else goal.values_on_grid(search.expected(seed))[0]
            )
            values.append(seen if math.isnan(expected) else float(expected))
            corrections.append(np.array([seen - values[-1], _loss_from_groups(model, goal, seen)]))
            sizes, statistic = search.bootstrap_statistic(Ranking.of(rows), costs)
            statistics.append(statistic)
        drawn = bootstrap(
            sizes, lambda f: np.column_stack([s(f) for s in statistics]), n_resamples, seed, 1024
        ).T

        def variance(a: int, b: int) -> Variance:
            # Resamples keep these corrections as they are, so their gaps count as error.
            value, df, _ = self._variance(drawn[a] - drawn[b])
            value += ((corrections[a] - corrections[b]) ** 2).sum()
            return Variance(value + _unseen_disagreement(searches[a], searches[b]) ** 2, df)

        return values, variance, "bootstrap"

    def _in_blocks(
        self, goal: Goal | None, seed: int | None
    ) -> Iterator[tuple[Rows, Ranking | None]]:
        """Each model's rows, and the ranking of their costs, in the same blocks."""
        everyone = [model.source.rows("A resampled comparison") for model in self._models.values()]
        source, blocked = paired.in_blocks(everyone[0], seed)
        costs = None if goal is None else goal.costs_of_rows(everyone[0])
        for rows in everyone:
            own = dataclasses.replace(blocked, scores=rows.scores[source])
            yield own, cost_weighted(own, None if costs is None else costs[source])

    def _variance(self, differences: Floats) -> Variance:
        return paired.variance_of_resamples(differences, self._units)

    @cached_property
    def _units(self) -> float:
        return next(iter(self._models.values())).ranking.independent_units

    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(
            [{"model": name} | model.main_fields() for name, model in self.models.items()]
        )

    def plot(self, kind: str = "pr", *, ax: Any = None, lang: str = "en") -> alt.TopLevelMixin:
        """Draw every model's curve.

        Parameters
        ----------
        kind : str, default="pr"
            As for `seuil.plot`.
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
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> chart = both.plot("roc")
        """
        return present("plot", self, kind, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def _values(self) -> dict[str, Any]:
        return {"models": self._models}

    @property
    def weight_name(self) -> str:
        """The name of the weights; empty if the metrics count rows.

        :meta private:
        """
        return next(iter(self._models.values())).weight_name

    def __repr__(self) -> str:
        return self._tabulate(f"Comparison of {len(self._models)} models", self.frame())


def _unseen_disagreement(first: Search, second: Search) -> float:
    """In a stratified sample, the most that an unseen positive would add to a difference.

    No resample holds such a row. It matters most when only one of the two models flags it.
    """
    if not first.ranking.weighting.stratified:
        return 0.0

    def shift(flags: Search, misses: Search) -> float:
        weight = float(min(flags.unseen.tp, misses.unseen.fn))
        found = flags.shift_by_positive(weight, flagged=True)
        return abs(found - misses.shift_by_positive(weight, flagged=False))

    return max(shift(first, second), shift(second, first))


def _loss_from_groups(model: Evaluation, goal: Goal, value: float) -> float:
    """What a floor's wider margin for groups takes off the goal's value."""
    if not (goal.floors and model.ranking.grouped):
        return 0.0
    rows = dataclasses.replace(model.source.rows("A resampled comparison"), groups=None)
    return Search.of(rows, goal).comparable_value() - value


def _as_goal(metric: str | Goal) -> Goal:
    try:
        return as_goal(metric)
    except InputError as error:
        raise InputError(
            f"The metric is one of {', '.join(_SCORE_METRICS)}, or a goal. {error}"
        ) from None
