"""The page of a training run: the test rows' report, with sections on the model itself."""

from __future__ import annotations

import math

from seuil.presentation.charts import theme
from seuil.presentation.charts.balancing import (
    balancing_chart,
    ranking_chart,
)
from seuil.presentation.charts.curves import curves_chart
from seuil.presentation.charts.estimates import Estimate, estimates_chart
from seuil.presentation.charts.theme import Spec
from seuil.presentation.page import Report, Section, Table
from seuil.presentation.text.balancing import balancing_table, balancing_verdict
from seuil.presentation.text.training import column_findings, method_in_words, positive_class
from seuil.presentation.text.words import Words
from seuil.workflows.train import Training

_COLUMNS_SHOWN = 10


def training_report(training: Training, words: Words) -> Report:
    """The page."""
    charts = [_overfitting(training, words), _importance(training, words)]
    seen, test = training.train.positive.mean(), training.test.positive.mean()
    alike = 0.75 < seen / test < 1 / 0.75
    gap = words("training.overfitting" if alike else "training.shifted", seen=seen, test=test)
    hindsight = words("training.hindsight") if training.classifier.choice_ else ""
    sections = [Section(words("training.learned"), [gap, *charts, hindsight])]
    if (comparison := training.balancing) is not None:
        blocks = [
            balancing_verdict(comparison, words),
            balancing_chart(comparison, words),
            ranking_chart(comparison, words),
            words("training.table-about"),
            *([words("training.table-floors")] if comparison.goal.floors else []),
            Table(*balancing_table(comparison, words)),
        ]
        sections.append(Section(words("training.balancing"), blocks))
    warnings = [finding["message"] for finding in column_findings(training, words)]
    return Report(
        training.assessment,
        lang=words.lang,
        title=words(
            "training.title", label=training.dataset.label, value=positive_class(training, words)
        ),
        opening=[method_in_words(training, words), *warnings],
        sections=sections,
    )


def _overfitting(training: Training, words: Words) -> Spec:
    seen, test = training.on_training_rows, training.assessment.models[0].evaluation
    threshold = training.classifier.threshold_
    curves = [
        (words("training.test-rows"), test.pr_curve(), threshold),
        (words("training.training-rows"), seen.pr_curve(), threshold),
    ]
    title = words("training.curves-title", seen=seen.average_precision, test=test.average_precision)
    return curves_chart(curves, words, title)


def _importance(training: Training, words: Words) -> Spec:
    shown = training.importance[:_COLUMNS_SHOWN]
    rows = [Estimate(i.column, i.estimate, i.low, i.high, words.decimal(i.estimate)) for i in shown]
    ends = [0, 0.01, *(end for row in rows for end in row[1:4] if math.isfinite(end))]
    axis = theme.axis("x", words("training.importance-axis"), words, (min(ends), max(ends)))
    key = "training.importance-title" if shown[0].low > 0 else "training.importance-unclear"
    about = words("training.importance-about")
    if len(shown) < (count := len(training.importance)):
        about += " " + words("training.importance-first", shown=len(shown), count=count)
    return estimates_chart(words(key, column=shown[0].column), about, rows, axis, reference=0)
