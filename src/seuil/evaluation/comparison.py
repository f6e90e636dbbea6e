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

from seuil.core.areas import AREAS
from seuil.core.arrays import check_aligned
from seuil.core.confusion import metric_name
from seuil.core.errors import InputError, check_confidence, check_name
from seuil.core.labels import ARGUMENTS
from seuil.core.ranking import Ranking
from seuil.core.result import Result, present
from seuil.core.rows import check_rows
from seuil.core.types import ArrayLike, Floats, Seed
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.decision.search import UNMET, Search, cost_weighted
from seuil.evaluation.evaluation import Evaluation
from seuil.inference import paired
from seuil.inference.intervals import check_method, resample_area
from seuil.inference.paired import Difference, Differences
from seuil.inference.resampling import bootstrap, generator
from seuil.inference.variance import Variance

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

MAX_MODELS = 200

#: Each model's figure, the variance of the difference between two of them, and the method's name.
_Estimates = tuple[list[float], Callable[[int, int], Variance], str]


def compare(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    counts: ArrayLike = None,
    groups: ArrayLike = None,
) -> Comparison:
    """Evaluate several models on the same rows, for paired tests between them.

    Parameters
    ----------
    y_true : array-like
        The labels.
    scores : dict or table
        Each model's scores, by name; from 2 to 200 models.
    pos_label, sample_weight, counts, groups : optional
        As for `evaluate`.

    Returns
    -------
    Comparison
        `comparison[name]` is one model's `Evaluation`.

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
            origin=dataclasses.replace(ARGUMENTS, score=f"The scores of {name!r}"),
        )
        # Differences read the rows later, by when the caller's buffers may hold others.
        rows.scores = rows.scores.copy()
        for column in ("sample_weight", "counts"):
            if (first := getattr(kept or rows, column)) is not None:
                setattr(rows, column, first if kept else first.copy())
        kept = rows
        models[name] = Evaluation._of(rows)
    return Comparison(models)


class Comparison(Result):
    """Models that scored the same rows, from `compare`. `comparison[name]` is one `Evaluation`.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> both["new"].roc_auc
    1.0
    """

    def __init__(self, models: Mapping[str, Evaluation]) -> None:
        self._models = dict(models)
        self._areas: dict[str, Callable[[int, int], Variance]] = {}

    @property
    def models(self) -> Mapping[str, Evaluation]:
        """Each model's evaluation, by name."""
        return MappingProxyType(self._models)

    def __getitem__(self, name: str) -> Evaluation:
        check_name(name, self._models, "model")
        return self._models[name]

    def difference(
        self, first: str, second: str, metric: str | Goal = "average_precision", **options: Any
    ) -> Difference:
        """Test how much one model exceeds another.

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
        confidence_level: float = 0.95,
        method: str = "auto",
        n_resamples: int = 1000,
        rng: Seed = None,
    ) -> Differences:
        """Test the paired difference of every pair of models, the later minus the earlier.

        Parameters
        ----------
        metric : str or Goal, default="average_precision"
            An area, or a goal. Each model is then judged at its own threshold, chosen anew in each
            resample, and an unmet goal counts as being wrong on every row.
        confidence_level : float, default=0.95
            That of the intervals, and of `better`.
        method : {"auto", "delong", "bootstrap"}, default="auto"
            For an area. Goals always take the bootstrap.
        n_resamples : int, default=1000
            For the bootstrap.
        rng : int or numpy.random.Generator, optional
            Changes its draws.

        Returns
        -------
        Differences
            A list with `.frame()`. Its p-values have Holm's correction.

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
        metric = metric_name(metric) if metric_name(metric) in tuple(AREAS) else metric
        goal = None if isinstance(metric, str) and metric in AREAS else _as_goal(metric)
        label = str(metric if goal is None else goal)
        check_method(method, label)
        seed = rng if isinstance(rng, int | None) else int(generator(rng).integers(2**63))
        if goal is not None:
            values, variance, method = self._of_goal(goal, n_resamples, seed)
        else:
            values, variance, method = self._of_area(label, method, n_resamples, seed)

        names = list(self._models)
        pairs = [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
        # Nothing parts two models that both miss the goal.
        unmet = [
            goal is not None and not model._search(goal).met for model in self._models.values()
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
        sign = 1 if goal is None or goal.greater_is_better else -1
        span = 1.0 if goal is None else float(goal._span)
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
        """Tell whether each of two models is clearly the better one at some thresholds.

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
        return paired.curves_cross(self[first]._ranking, self[second]._ranking)

    def _of_area(self, area: str, method: str, n_resamples: int, seed: int | None) -> _Estimates:
        models = list(self._models.values())
        values = [getattr(model, area) for model in models]
        if math.isnan(values[0]):
            return values, lambda a, b: Variance(math.nan, 1), "undefined"
        if method == "bootstrap":
            width = len(models[0]._ranking.positives)
            drawn = [
                resample_area(ranking, AREAS[area], n_resamples, seed, width)
                for ranking, _ in self._in_blocks(None, seed)
            ]
            return values, lambda a, b: self._variance(drawn[a] - drawn[b]), method
        if area not in self._areas:
            self._areas[area] = models[0]._source.paired([m._source for m in models], area)
        return values, self._areas[area], "delong" if method == "delong" else "paired t"

    def _of_goal(self, goal: Goal, n_resamples: int, seed: int | None) -> _Estimates:
        models = list(self._models.values())
        if not models[0].positives:
            return [math.nan] * len(models), lambda a, b: Variance(math.nan, 1), "undefined"
        values, corrections, statistics = [], [], []
        for model, blocked in zip(models, self._in_blocks(goal, seed), strict=True):
            search = model._search(goal)
            seen = search.comparable_value()
            expected = math.nan if search.index == UNMET else goal._values(search.expected(seed))[0]
            values.append(seen if math.isnan(expected) else float(expected))
            corrections.append(np.array([seen - values[-1], _price_of_groups(model, goal, seen)]))
            sizes, statistic = search.choosing_anew(*blocked)
            statistics.append(statistic)
        drawn = bootstrap(
            sizes, lambda f: np.column_stack([s(f) for s in statistics]), n_resamples, seed, 1024
        ).T

        def variance(a: int, b: int) -> Variance:
            # Resamples keep these corrections as they are, so their gaps count as error.
            value, df, _ = self._variance(drawn[a] - drawn[b])
            return Variance(value + ((corrections[a] - corrections[b]) ** 2).sum(), df)

        return values, variance, "bootstrap"

    def _in_blocks(
        self, goal: Goal | None, seed: int | None
    ) -> Iterator[tuple[Ranking, Ranking | None]]:
        """Each model's ranking, and that of its costs, in the same blocks of rows."""
        everyone = [model._source.rows("A resampled comparison") for model in self._models.values()]
        source, blocked = paired.in_blocks(everyone[0], seed)
        costs = None if goal is None else goal._row_costs(everyone[0])
        for rows in everyone:
            own = dataclasses.replace(blocked, scores=rows.scores[source])
            yield Ranking.of(own), cost_weighted(own, None if costs is None else costs[source])

    def _variance(self, differences: Floats) -> Variance:
        return paired.variance_of_resamples(differences, self._units)

    @cached_property
    def _units(self) -> float:
        return next(iter(self._models.values()))._ranking.independent_units

    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(
            [{"model": name} | model._fields() for name, model in self.models.items()]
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
    def _weight_name(self) -> str:
        return next(iter(self._models.values()))._weight_name

    def __repr__(self) -> str:
        return self._tabulate(f"Comparison of {len(self._models)} models", self.frame())


def _price_of_groups(model: Evaluation, goal: Goal, value: float) -> float:
    """What a floor's wider margin for groups takes off the goal's value."""
    if not (goal.floors and model._ranking.grouped):
        return 0.0
    rows = dataclasses.replace(model._source.rows("A resampled comparison"), groups=None)
    return Search.of(rows, goal).comparable_value() - value


def _as_goal(metric: str | Goal) -> Goal:
    try:
        return as_goal(metric)
    except InputError as error:
        raise InputError(f"The metric is one of {', '.join(AREAS)}, or a goal. {error}") from None
