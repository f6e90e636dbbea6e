"""`seuil.report`."""

from collections.abc import Mapping
from typing import Any

from seuil.core.errors import InputError
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.evaluation.comparison import Comparison, compare
from seuil.evaluation.scores import Evaluation, evaluate
from seuil.presentation.page.document import Report
from seuil.workflows.assessment import Assessment, AssessmentOptions


def report(
    y_true: ArrayLike | Evaluation | Comparison,
    y_score: ArrayLike | Mapping[str, ArrayLike] = None,
    features: Any = None,
    goal: Goal | str | None = None,
    *,
    threshold: float | None = None,
    time: ArrayLike = None,
    by: ArrayLike = None,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    counts: ArrayLike = None,
    groups: ArrayLike = None,
    lang: str = "en",
    title: str | None = None,
    mistakes: int = 0,
    rng: Seed = None,
) -> Report:
    """The decision and its evidence, as one HTML page: `report(y_true, y_score).save(path)`.

    `y_score` is one model's scores, or a mapping of names to several. An `Evaluation` or a
    `Comparison` can take the place of both columns. The threshold is chosen for `goal`, unless
    `threshold` gives one. `features` are searched for weak slices, `time` adds a backtest, and
    `by` names each row's segment. The page holds no row, unless `mistakes` asks for that many of
    the most confident false alarms and misses.
    """
    if goal is not None and threshold is not None:
        raise InputError("A goal chooses a threshold and threshold= sets one. Pass only one.")
    row_options = {
        "pos_label": pos_label,
        "sample_weight": sample_weight,
        "counts": counts,
        "groups": groups,
    }
    question = AssessmentOptions(
        goal=as_goal(goal),
        threshold=None if threshold is None else one_threshold(threshold),
        rng=rng,
        segments=None if by is None else lambda model, at: model.by(by, at),
        segments_name=_name(by),
        features=features,
        time=time,
    )
    models = _models(y_true, y_score, row_options)
    page = Report(Assessment(models, question), lang=lang, title=title, mistakes=mistakes)
    _ = page.html  # so that bad input is refused here, and later changes to it count for nothing
    return page


def _name(column: ArrayLike) -> str | None:
    name = getattr(column, "name", column)
    return name if isinstance(name, str) and name else None


def _models(y_true: Any, y_score: Any, row_options: dict[str, Any]) -> Mapping[str, Evaluation]:
    if isinstance(y_true, Evaluation | Comparison):
        for name, value in {"y_score": y_score, **row_options}.items():
            if value is not None:
                raise InputError(
                    f"The {type(y_true).__name__} already holds its rows, so {name} cannot apply. "
                    "Leave it out, and name the other arguments: report(evaluation, goal=...)."
                )
        return y_true.models if isinstance(y_true, Comparison) else {"score": y_true}
    if y_score is None:
        raise InputError("Pass the scores too, as in report(y_true, y_score), or an Evaluation.")
    if not isinstance(y_score, Mapping):
        y_score = {_name(y_score) or "score": y_score}
    if len(y_score) == 1:
        return {name: evaluate(y_true, scores, **row_options) for name, scores in y_score.items()}
    return compare(y_true, y_score, **row_options).models
