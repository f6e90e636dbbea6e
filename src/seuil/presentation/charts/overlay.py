"""The charts of an evaluation, of a choice, and of several evaluations at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from seuil.core.errors import InputError, check_name
from seuil.core.ranking import Ranking
from seuil.core.thresholds import one_threshold
from seuil.decision.choice import Choice
from seuil.decision.forecast import LazyDetails
from seuil.evaluation.comparison import MAX_MODELS, Comparison
from seuil.evaluation.evaluation import Evaluation
from seuil.inference.intervals import Interval, interval
from seuil.presentation.charts import theme
from seuil.presentation.charts.curves import KINDS, curves_chart
from seuil.presentation.charts.points import thresholds_chart
from seuil.presentation.charts.render import render
from seuil.presentation.charts.theme import Spec, draw
from seuil.presentation.text import sentences
from seuil.presentation.text.words import Words, abbreviations

if TYPE_CHECKING:
    import altair as alt

#: The area that ranks models on each kind of curve that has one.
_AREAS = {"pr": "average_precision", "roc": "roc_auc", "gain": "roc_auc"}


def plot(
    evaluations: Mapping[str, Evaluation] | Iterable[Evaluation],
    kind: str = "pr",
    ax: Any = None,
    *,
    mean: bool | None = None,
    lang: str = "en",
) -> alt.TopLevelMixin:
    """Plot the precision-recall or ROC curves of several evaluations, such as train and test.

    Parameters
    ----------
    evaluations : dict or list of Evaluation
        By name. Those of a list are folds, and are numbered.
    kind : {"pr", "roc", "gain", "reliability", "decision"}, default="pr"
        Which curve.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and return them.
    mean : bool, optional
        Whether to add the curves' vertical mean, with the mean of their areas. By default, a list
        has one and a dict has none.
    lang : {"en", "fr"}, default="en"
        The language of the words and numbers.

    Returns
    -------
    altair.TopLevelMixin
        The chart, unless `ax` is given. Its legend has each curve's area, with a 95% confidence
        interval for average precision and ROC AUC.

    See Also
    --------
    Evaluation.plot : Plot one of the curves.
    compare : Compare several models on the same rows.

    References
    ----------
    Fawcett (2006), An introduction to ROC analysis, Pattern Recognition Letters 27(8).

    Examples
    --------
    >>> import seuil
    >>> train = seuil.evaluate([0, 0, 1, 1], [1, 2, 3, 4])
    >>> test = seuil.evaluate([0, 1, 0, 1], [1, 2, 3, 4])
    >>> chart = seuil.plot({"train": train, "test": test}, kind="roc")
    """
    words, named = Words(lang), isinstance(evaluations, Mapping)
    models: dict[str, Any] = {}
    if isinstance(evaluations, Mapping):
        models = dict(evaluations)
    elif isinstance(evaluations, Iterable):
        models = {words("charts.fold", number=n): each for n, each in enumerate(evaluations, 1)}
    evaluated = all(isinstance(model, Evaluation) for model in models.values())
    if not evaluated or not 1 <= len(models) <= MAX_MODELS:
        raise InputError(
            f"plot takes from 1 to {MAX_MODELS} evaluations, as in "
            'seuil.plot({"train": seuil.evaluate(y_true, y_score), "test": ...}).'
        )
    mean = (not named if mean is None else mean) and len(models) > 1
    return render(models_chart(models, {}, words, kind, mean=mean), words, ax)  # type: ignore[no-any-return]


def evaluation_chart(
    evaluation: Evaluation, words: Words, kind: str = "pr", threshold: float | None = None
) -> Spec:
    threshold = None if threshold is None else one_threshold(threshold)
    ranking = _ranking(evaluation, kind, threshold)
    return _ranking_chart(ranking, evaluation.interval, words, kind, threshold)


def _ranking(evaluation: Evaluation, kind: str, threshold: float | None) -> Ranking:
    """The ranking that makes a chart exact where it is read, even if an engine holds the rows."""
    source = evaluation.source
    if kind == "reliability":
        return source.ranking_of_values()
    return source.ranking if threshold is None else source.ranking_at(threshold)


def _area_intervals(kind: str, models: Iterable[Callable[[str], Interval]]) -> list[Interval]:
    """The interval of the area under each model's curve, if that area is a metric."""
    return [interval_of(_AREAS[kind]) for interval_of in models] if kind in ("pr", "roc") else []


def _ranking_chart(
    ranking: Ranking,
    interval_of: Callable[[str], Interval],
    words: Words,
    kind: str,
    threshold: float | None,
) -> Spec:
    check_name(kind, (*KINDS, "thresholds"), "chart")
    words = words.weighted_by(ranking.weight_name)
    if kind == "thresholds":
        return thresholds_chart(ranking.every_point(), words, threshold, ranking.threshold_under)
    intervals = _area_intervals(kind, [interval_of])
    spec = curves_chart([("", KINDS[kind].of(ranking), threshold)], words, intervals=intervals)
    if words.weight and threshold is not None and kind in _AREAS:
        return theme.retitled(
            spec, more=sentences.rows_flagged_in_words(ranking.rows_at(threshold), words)
        )
    return spec


def choice_chart(choice: Choice, words: Words, kind: str = "pr") -> Spec:
    details, expected = choice.details, choice.expected
    words = sentences.in_terms_of(choice.goal, words.weighted_by(choice.weight_name))
    if not isinstance(details, LazyDetails):  # a stored choice has its figures, and no curve
        if expected is None:
            return theme.blank(" ".join(sentences.choice_lines(choice, words)))
        return draw(expected, words)
    ranking = details.search.ranking
    spec = _ranking_chart(ranking, partial(interval, ranking), words, kind, choice.threshold)
    if expected is None or "usermeta" in spec:
        return spec
    return theme.retitled(spec, sentences.forecast_in_words(choice, words).removesuffix("."))


def comparison_chart(comparison: Comparison, words: Words, kind: str = "pr") -> Spec:
    return models_chart(comparison.models, {}, words, kind)


def models_chart(
    models: Mapping[str, Evaluation],
    thresholds: Mapping[str, float],
    words: Words,
    kind: str,
    *,
    mean: bool = False,
) -> Spec:
    """Several evaluations' curves, with a ring on those that have a threshold."""
    check_name(kind, KINDS, "chart")
    weights = dict.fromkeys(model.ranking.weight_name for model in models.values())
    words = words.weighted_by(words.join(list(filter(None, weights))))
    curves = [
        (
            str(name),
            KINDS[kind].of(_ranking(model, kind, thresholds.get(name))),
            thresholds.get(name),
        )
        for name, model in models.items()
    ]
    title = _title(models, kind, words) if len(models) > 1 else None
    intervals = _area_intervals(kind, [model.interval for model in models.values()])
    return curves_chart(curves, words, title, mean=mean, intervals=intervals)


def _title(models: Mapping[str, Evaluation], kind: str, words: Words) -> str:
    """The highest area and the lowest, so that every curve lies between."""
    areas = [
        getattr(model, _AREAS[kind]) if kind in _AREAS else math.nan for model in models.values()
    ]
    if any(map(math.isnan, areas)):
        return words(f"charts.{kind}-name")
    ranked = sorted(zip(areas, abbreviations(map(str, models), 40), strict=True), reverse=True)
    (high, best), (low, worst) = ranked[0], ranked[-1]
    metric = words.metric(_AREAS[kind])
    return words("charts.models-title", metric=metric, best=best, worst=worst, high=high, low=low)
