"""The sections that back the decision: the scores' worth, the models side by side, the segments."""

import dataclasses
import math
from collections.abc import Sequence

from seuil.diagnosis.contrast import MIN_ROWS
from seuil.evaluation.assessment import AREAS_SHOWN, Assessment, ModelAssessment
from seuil.inference.intervals import Interval
from seuil.presentation.charts import draw
from seuil.presentation.charts.estimates import MOST_ROWS, segment_name
from seuil.presentation.charts.models import models_chart
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.explorer import undefined_in_words
from seuil.presentation.page.stops import readable
from seuil.presentation.sentences import difference_in_words, measure_in_words
from seuil.presentation.terminal import with_bounds
from seuil.presentation.words import Words

_MOST_SEGMENTS = 50


def scores_section(model: ModelAssessment, words: Words) -> Section:
    """The areas and the metrics at the threshold, with their intervals."""
    evaluation, share = model.evaluation, model.evaluation.prevalence
    chance = {"average_precision": share, "roc_auc": 0.5, "brier": share * (1 - share)}
    rows = [
        [*_estimate(name, found, words), words.decimal(chance[name])]
        for name, found in model.intervals.items()
        if name not in evaluation.undefined
    ]
    if not (parts := model.calibration).undefined:
        by_chance = {"miscalibration": 0, "discrimination": 0, "uncertainty": parts.uncertainty}
        rows += [
            [words(f"page.{part}"), words.decimal(getattr(parts, part)), words.decimal(value)]
            for part, value in by_chance.items()
        ]
    header = [words("page.measure"), words("summary.estimate")]
    blocks: list[object] = [
        words("page.scores-about"),
        Table([*header, words("summary.chance")], rows, words("page.any-threshold")),
    ]
    if model.point is not None:
        rows = [_estimate(name, found, words) for name, found in model.point_intervals.items()]
        caption = words("page.at-given" if model.choice is None else "page.at-chosen")
        blocks.append(Table(header, rows, caption))
    blocks.append(undefined_in_words(evaluation.undefined, model.intervals, words))
    if evaluation.positives:
        blocks.append(_f_choices(model, words))
    return Section(words("page.scores"), blocks)


def _estimate(name: str, found: Interval, words: Words) -> list[str]:
    return [words(f"summary.{name}"), with_bounds(found, words)]


def _f_choices(model: ModelAssessment, words: Words) -> Table:
    rows = [
        [
            measure_in_words(choice.goal, words),
            words.exact(readable(expected.point.threshold, model.evaluation.ranking)),
            *map(words.decimal, (expected.precision, expected.recall, expected.value)),
        ]
        for choice in model.f_choices
        if (expected := choice.expected) is not None
    ]
    names = ("goal", "threshold", "precision", "recall", "f-score")
    return Table([words(f"summary.{name}") for name in names], rows, words("summary.f-choices"))


def comparison_section(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> Section | None:
    """Every model's figures, then the curves and the paired tests of those shown in detail."""
    if len(assessment.models) < 2:
        return None
    models = {model.name: model.evaluation for model in detailed}
    thresholds = {m.name: m.point.threshold for m in detailed if m.point is not None}
    verdicts = [
        difference_in_words(found, assessment.question.goal, words)
        for found in assessment.differences
        if found.first in models and found.second in models
    ]
    verdicts += [
        words("summary.curves-cross", first=first, second=second)
        for first, second in assessment.crossings
        if first in models and second in models
    ]
    rows = [
        [
            str(model.name),
            *(with_bounds(model.intervals[area], words) for area in AREAS_SHOWN),
            *(words.decimal(getattr(model.outlook, m, math.nan)) for m in ("precision", "recall")),
        ]
        for model in assessment.models
    ]
    titles = [words(f"summary.{name}") for name in (*AREAS_SHOWN, "precision", "recall")]
    given = assessment.question.threshold is not None
    caption = words("page.models-given" if given else "page.models-chosen")
    kinds = ("pr", "roc") if len(detailed) > 1 else ()
    fewer = len(detailed) < len(assessment.models)
    return Section(
        words("summary.comparison"),
        [
            words("page.best-models", shown=len(detailed), count=len(rows)) if fewer else "",
            Bullets(verdicts),
            Table([words("page.model"), *titles], rows, caption),
            *(models_chart(models, thresholds, words, kind) for kind in kinds),
        ],
    )


def segments_section(model: ModelAssessment, words: Words) -> Section | None:
    """The largest segments' figures at the threshold."""
    if model.segments is None:
        return None
    name, everyone = model.question.segments_name or words("page.segment"), model.segments.segments
    shown = tuple(each for each in everyone if each.rows >= MIN_ROWS)[:_MOST_SEGMENTS]
    figures = ("average_precision", "precision", "recall")
    rows = [
        [
            segment_name(segment, words),
            words.count(segment.rows),
            words.count(segment.positives),
            *(with_bounds(segment.intervals[figure], words, 2) for figure in figures),
        ]
        for segment in shown
    ]
    named = dataclasses.replace(model.segments, segments=shown)
    titles = [words(f"summary.{title}") for title in ("row-count", "positives", *figures)]
    hidden = len(everyone) - len(shown)
    return Section(
        words("summary.segments", name=name),
        [
            *(draw(named, words, metric) for metric in ("recall", "precision") if shown),
            Table([name, *titles], rows, folded=len(rows) > MOST_ROWS),
            words("page.more-segments", count=hidden, fewest=MIN_ROWS) if hidden else "",
        ],
    )
