"""The charts of an evaluation, of a choice, and of several models at once."""

import math
from collections.abc import Callable, Mapping

from seuil.core.options import check_name
from seuil.decision.choice import Choice
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.scores import Evaluation
from seuil.presentation.charts.curves import Curve, curves_chart
from seuil.presentation.charts.points import thresholds_chart
from seuil.presentation.charts.theme import Spec, blank, draw, heading
from seuil.presentation.sentences import outcome_in_words, sentence
from seuil.presentation.words import Words

#: Each kind of curve, and the area that ranks models on it.
_CURVES: dict[str, tuple[Callable[[Evaluation], Curve], str]] = {
    "pr": (Evaluation.pr_curve, "average_precision"),
    "roc": (Evaluation.roc_curve, "roc_auc"),
    "gain": (Evaluation.gain_curve, "roc_auc"),
}


@draw.register
def _evaluation(
    evaluation: Evaluation, words: Words, kind: str = "pr", threshold: float | None = None
) -> Spec:
    check_name(kind, (*_CURVES, "thresholds"), "chart")
    if kind == "thresholds":
        return thresholds_chart(evaluation.table(), words, threshold)
    return curves_chart([("", _CURVES[kind][0](evaluation), threshold)], words)


@draw.register
def _choice(choice: Choice, words: Words, kind: str = "pr") -> Spec:
    if choice._search is None:  # a stored choice holds its figures and no curve
        return draw(choice.expected, words) if choice.met else blank(sentence(choice, words))
    spec = _evaluation(Evaluation(choice._search.ranking), words, kind, choice.threshold)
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
    curves = ((str(name), curve_of(model), thresholds.get(name)) for name, model in models.items())
    return curves_chart(curves, words, None if math.isnan(areas[best]) else title)
