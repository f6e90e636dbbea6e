"""The sections on what the metrics hide: findings, weak slices, periods and the worst mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seuil.diagnosis.slices.binning import named_columns
from seuil.presentation.charts import draw
from seuil.presentation.charts.backtest import backtest_charts
from seuil.presentation.charts.errors import profile_chart
from seuil.presentation.page.blocks import Section, Table
from seuil.presentation.page.decision import DOUBTS
from seuil.presentation.text.findings import findings_in_words, left_out_in_words
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.summary import period_cells
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, ModelAssessment

_MOST_SLICES, _MOST_PROFILES, _MOST_PERIODS, _MOST_COLUMNS = 4, 4, 72, 8


def findings(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> list[str]:
    """What is worth knowing of the rows, and of the models shown in detail, doubts aside."""
    about = [None, *(model.name for model in detailed)]
    found = [f for f in assessment.findings if f.model in about and f.code not in DOUBTS]
    return findings_in_words(found, words, named=len(assessment.models) > 1)


def errors_section(model: ModelAssessment, words: Words) -> Section | None:
    """The weak slices, and both error rates along the most telling features."""
    if model.point is None or (analysis := model.errors) is None:
        return None
    if not model.point.flagged or not model.point.unflagged:
        return Section(words("page.errors"), [words("page.no-choice")])
    slices, profiles = analysis.findings[:_MOST_SLICES], analysis.profiles[:_MOST_PROFILES]
    verdict = "page.some-slices" if slices else "page.no-slice"
    searched = len(analysis.profiles)
    return Section(
        words("page.errors"),
        [
            words(verdict, count=searched) if searched else words("charts.no-features"),
            *(draw(each, words) for each in slices),
            words("page.profiles" if slices else "page.profiles-noise") if profiles else "",
            *(profile_chart(each, words, analysis) for each in profiles),
            left_out_in_words(analysis, words),
        ],
    )


def backtest_section(model: ModelAssessment, words: Words) -> Section | None:
    """Each period's figures, as charts and as a table."""
    if (backtest := model.backtest) is None:
        return None
    header, rows = period_cells(backtest, _MOST_PERIODS, model.evaluation._ranking, words)
    every = len(rows) == len(backtest.periods)
    caption = words("summary.periods" if every else "page.latest", count=len(rows))
    return Section(
        words("page.backtest"),
        [
            sentence(backtest, words),
            *backtest_charts(backtest, words),
            Table(header, rows, caption, folded=True),
        ],
    )


def mistakes_section(model: ModelAssessment, count: int, words: Words) -> Section | None:
    """The most confident mistakes of each kind: the only rows that a page ever holds."""
    if not count or model.distribution is None:
        return None
    features = model.question.features
    columns = {} if features is None else named_columns(features)
    names = list(columns)[:_MOST_COLUMNS]
    rows = [
        [
            words(f"page.mistake-{error}"),
            words.count(row + 1),
            words.number(score),
            *(_cell(columns[name], row, words) for name in names),
        ]
        for row, error, score in model.distribution.mistakes(count).iter_rows()
    ]
    header = [words("page.mistake"), words("page.row"), words("charts.score"), *names]
    about = words("page.mistakes-about" if rows else "page.no-mistake")
    return Section(words("page.mistakes"), [about, Table(header, rows)])


def _cell(column: Any, row: int, words: Words) -> str:
    value = (column.iloc if hasattr(column, "iloc") else column)[row]
    if isinstance(value, bool | np.bool_):
        return words("findings.true" if value else "findings.false")
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else words.exact(float(str(value)))
    return "" if value is None else str(value)
