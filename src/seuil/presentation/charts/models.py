"""The charts of an evaluation, of a choice, and of several models at once."""

import math
from collections.abc import Callable, Mapping

from seuil.core.curves import GainCurve, PRCurve, ROCCurve
from seuil.core.errors import check_name
from seuil.core.ranking import Ranking
from seuil.decision.choice import Choice
from seuil.decision.forecast import LazyDetails
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.scores import Evaluation
from seuil.presentation.charts.curves import Curve, curves_chart
from seuil.presentation.charts.points import thresholds_chart
from seuil.presentation.charts.theme import Spec, blank, draw, heading
from seuil.presentation.text.sentences import outcome_in_words, sentence
from seuil.presentation.text.words import Words

#: Each kind of curve, and the area that ranks models on it.
_CURVES: dict[str, tuple[Callable[[Ranking], Curve], str]] = {
    "pr": (PRCurve._of, "average_precision"),
    "roc": (ROCCurve._of, "roc_auc"),
    "gain": (GainCurve._of, "roc_auc"),
}


@draw.register
def _evaluation(
    evaluation: Evaluation, words: Words, kind: str = "pr", threshold: float | None = None
) -> Spec:
    return _ranking_chart(evaluation._ranking, words, kind, threshold)


def _ranking_chart(ranking: Ranking, words: Words, kind: str, threshold: float | None) -> Spec:
    check_name(kind, (*_CURVES, "thresholds"), "chart")
    if kind == "thresholds":
        return thresholds_chart(ranking.every_point(), words, threshold)
    return curves_chart([("", _CURVES[kind][0](ranking), threshold)], words)


@draw.register
def _choice(choice: Choice, words: Words, kind: str = "pr") -> Spec:
    if not isinstance(
        details := choice._details, LazyDetails
    ):  # a stored choice holds its figures and no curve
        return draw(choice.expected, words) if choice.met else blank(sentence(choice, words))
    spec = _ranking_chart(details.search.ranking, words, kind, choice.threshold)
    if choice.expected is None or "usermeta" in spec:
        return spec
    title = words("decision.expect", outcome=outcome_in_words(choice.expected.point, words))
    return spec | {"title": heading(title.removesuffix("."), " ".join(spec["title"]["subtitle"]))}


@draw.register
def _comparison(comparison: Comparison, words: Words, kind: str = "pr") -> Spec:
    return models_chart(comparison.models, {}, words, kind)


def models_chart(
    models: Mapping[str, Evaluation], thresholds: Mapping[str, float], words: Words, kind: str
) -> Spec:
    """Several models' curves, with a ring on those that have a threshold."""
    check_name(kind, _CURVES, "chart")
    curve_of, area = _CURVES[kind]
    areas = {name: getattr(model, area) for name, model in models.items()}
    best, second = sorted(areas, key=lambda name: -areas[name])[:2]
    title = words(
        "charts.models-title",
        metric=words(f"summary.{area}"),
        best=best,
        second=second,
        high=areas[best],
        low=areas[second],
    )
    curves = (
        (str(name), curve_of(model._ranking), thresholds.get(name))
        for name, model in models.items()
    )
    return curves_chart(curves, words, None if math.isnan(areas[best]) else title)
