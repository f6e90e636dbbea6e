"""The sections on what the metrics hide: findings, weak slices, periods and the worst mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seuil.core.ranking import Ranking
from seuil.diagnosis.backtest import Period
from seuil.diagnosis.features import named_columns
from seuil.evaluation.assessment import Assessment, ModelAssessment
from seuil.presentation.charts import draw
from seuil.presentation.charts.backtest import backtest_charts
from seuil.presentation.charts.errors import profile_chart
from seuil.presentation.findings import findings_in_words, left_out_in_words
from seuil.presentation.page.blocks import Section, Table
from seuil.presentation.page.stops import readable
from seuil.presentation.sentences import sentence
from seuil.presentation.terminal import with_bounds
from seuil.presentation.words import Words

_MOST_SLICES, _MOST_PROFILES, _MOST_PERIODS, _MOST_COLUMNS = 4, 4, 72, 8


def findings(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> list[str]:
    """What is worth knowing of the rows, and of the models shown in detail."""
    about = [None, *(model.name for model in detailed)]
    found = [finding for finding in assessment.findings if finding.model in about]
    return findings_in_words(found, words, named=len(assessment.models) > 1)


def errors_section(model: ModelAssessment, words: Words) -> Section | None:
    """The weak slices, and both error rates along the most telling features."""
    if (analysis := model.errors) is None:
        return None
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
    titles = ("row-count", "positives", "threshold", "precision", "recall")
    header = [words("page.period"), *(words(f"summary.{title}") for title in titles)]
    header += [words("page.held")] if backtest.goal.floors else []
    latest = backtest.periods[-_MOST_PERIODS:]
    rows = [_period(period, model.evaluation.ranking, words)[: len(header)] for period in latest]
    caption = words(
        "page.periods" if latest == backtest.periods else "page.latest", count=len(rows)
    )
    return Section(
        words("page.backtest"),
        [
            sentence(backtest, words),
            *backtest_charts(backtest, words),
            Table(header, rows, caption, folded=True),
        ],
    )


def _period(period: Period, ranking: Ranking, words: Words) -> list[str]:
    counts = [period.label, words.count(period.rows), words.count(period.positives)]
    if period.threshold is None:
        return [*counts, *["—"] * 4]
    return [
        *counts,
        words.exact(readable(period.threshold, ranking)),
        *(with_bounds(period.intervals[metric], words, 2) for metric in ("precision", "recall")),
        "—" if period.held is None else words("page.kept" if period.held else "page.broken"),
    ]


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
