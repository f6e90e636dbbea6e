"""The sections that back the decision: the scores' worth, the models side by side, the segments."""

import dataclasses
import math
from collections.abc import Sequence

from seuil.inference.contingency import MIN_ROWS
from seuil.presentation.charts import draw
from seuil.presentation.charts.estimates import MOST_ROWS
from seuil.presentation.charts.models import models_chart
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.text import summary
from seuil.presentation.text.digits import decimals, with_bounds
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import AREAS_SHOWN, Assessment, ModelAssessment

_MOST_SEGMENTS = 50


def scores_section(model: ModelAssessment, words: Words) -> Section:
    """The areas and the metrics at the threshold, with their intervals."""
    evaluation = model.evaluation
    header, rows = summary.area_cells(model, words)
    if not (parts := model.calibration).undefined:
        by_chance = {"miscalibration": 0, "discrimination": 0, "uncertainty": parts.uncertainty}
        digits = decimals(parts.brier)
        rows += [
            [words(f"page.{part}"), *(words.decimal(v, digits) for v in (getattr(parts, part), at))]
            for part, at in by_chance.items()
        ]
    caption = words("page.at-given" if model.choice is None else "page.at-chosen")
    return Section(
        words("page.scores"),
        [
            words("page.scores-about"),
            Table(header, rows, words("page.any-threshold")),
            Table(*summary.point_cells(model, words), caption),
            summary.undefined_in_words(evaluation.undefined, model.intervals, words),
            Table(*summary.f_choice_cells(model, words), words("summary.f-choices")),
        ],
    )


def comparison_section(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> Section | None:
    """Every model's figures, then the curves and the paired tests of those shown in detail."""
    if len(assessment.models) < 2:
        return None
    models = {model.name: model.evaluation for model in detailed}
    thresholds = {m.name: m.point.threshold for m in detailed if m.point is not None}
    rows = [
        [
            str(model.name),
            *(with_bounds(model.intervals[area], words) for area in AREAS_SHOWN),
            *(
                words.decimal(getattr(model.expected_point, m, math.nan))
                for m in ("precision", "recall")
            ),
        ]
        for model in assessment.models
    ]
    titles = summary.titles(words, *AREAS_SHOWN, "precision", "recall")
    given = assessment.question.threshold is not None
    caption = words("page.models-given" if given else "page.models-chosen")
    kinds = ("pr", "roc") if len(detailed) > 1 else ()
    fewer = len(detailed) < len(assessment.models)
    return Section(
        words("summary.comparison"),
        [
            words("page.best-models", shown=len(detailed), count=len(rows)) if fewer else "",
            Bullets(summary.verdicts(assessment, detailed, words)),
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
    named = dataclasses.replace(model.segments, segments=shown)
    hidden = len(everyone) - len(shown)
    return Section(
        words("summary.segments", name=name),
        [
            *(draw(named, words, metric) for metric in ("recall", "precision") if shown),
            Table(*summary.segment_cells(shown, name, words), folded=len(shown) > MOST_ROWS),
            words("page.more-segments", count=hidden, fewest=MIN_ROWS) if hidden else "",
        ],
    )
