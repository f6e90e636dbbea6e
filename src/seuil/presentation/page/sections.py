"""The sections of the report: metrics, model comparison, errors, segments and periods."""

import dataclasses
import datetime as dt
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from seuil.core.rounding import round_significant
from seuil.evaluation.segments import Gap, Gaps, Segments
from seuil.inference.contingency import MIN_ROWS
from seuil.inference.intervals import Interval
from seuil.monitoring.backtest import Backtest
from seuil.presentation.charts import draw, theme
from seuil.presentation.charts.estimates import MOST_ROWS
from seuil.presentation.charts.overlay import models_chart
from seuil.presentation.charts.periods import backtest_charts
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.decision import DOUBTS
from seuil.presentation.text import summary
from seuil.presentation.text.findings import findings_in_words, left_out_in_words
from seuil.presentation.text.periods import backtest_cells, weight_in_words
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import TextTable, Words, decimals
from seuil.tables.columns import as_table
from seuil.tables.kinds import infer
from seuil.tables.privacy import printable_cells, why_withheld
from seuil.workflows.assessment import AREAS_SHOWN, MAX_FPR, Assessment, ModelAssessment

_MOST_SEGMENTS, _MOST_SLICES, _MOST_PROFILES, _MOST_COLUMNS = 50, 4, 4, 8
_REVIEWED = (
    *("recall", "specificity", "precision", "npv", "lr_positive", "lr_negative"),
    *("youden", "balanced_accuracy", "lift", "flagged_share"),
)


def findings(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> list[str]:
    """The findings on the data and the detailed models, except those atop the page."""
    about = [None, *(model.name for model in detailed)]
    found = [
        each
        for each in summary.shown_findings(assessment)
        if each.model in about and not (each.code in DOUBTS and each.model in about[:2])
    ]
    return findings_in_words(found, words, named=len(assessment.models) > 1)


def comparison_section(
    assessment: Assessment, detailed: Sequence[ModelAssessment], words: Words
) -> Section | None:
    """Every model's figures, best first, then the curves and paired tests of those in detail."""
    if len(assessment.models) < 2:
        return None
    models = {model.name: model.evaluation for model in detailed}
    thresholds = {m.name: m.point.threshold for m in detailed if m.point is not None}
    rows = [
        [
            str(model.name),
            *(words.interval(model.interval(area)) for area in AREAS_SHOWN),
            *(words.interval(model.expected(metric), 2) for metric in ("precision", "recall")),
        ]
        for model in assessment.standings.models
    ]
    titles = summary.titles(words, *AREAS_SHOWN, "precision", "recall")
    given = bool(assessment.options.given)
    caption = words("page.models-given" if given else "page.models-chosen")
    kinds = ("pr", "roc") if len(detailed) > 1 else ()
    fewer = len(detailed) < len(assessment.models)
    return Section(
        words("summary.comparison"),
        [
            words("page.best-models", shown=len(detailed), count=len(rows)) if fewer else "",
            Table([words("page.model"), *titles], rows, caption),
            _explain_dashes(assessment, words),
            words("charts.shares"),
            *(models_chart(models, thresholds, words, kind) for kind in kinds),
            Bullets(summary.verdicts(assessment, detailed, words), words("page.paired-tests")),
        ],
    )


def _explain_dashes(assessment: Assessment, words: Words) -> str:
    """Why some models have no precision or no recall in the comparison."""
    unmet = [str(model.name) for model in assessment.models if model.point is None]
    notes = [words("page.dash-unmet", names=words.join(unmet))] if unmet else []
    for model in assessment.models:
        undefined = {} if model.point is None else model.point.undefined
        if why := undefined.get("precision") or undefined.get("recall"):
            notes.append(words("page.dash-undefined", name=model.name, why=words(f"summary.{why}")))
    return " ".join(notes)


def model_sections(model: ModelAssessment, mistakes: int, words: Words) -> list[Section | None]:
    """One model's sections. Each has the same place for every model, even where it is absent."""
    return [
        _scores(model, words),
        _errors(model, words),
        _segments(model, words),
        None if model.backtest is None else backtest_section(model.backtest, words),
        _mistakes(model, mistakes, words),
        _validation_metrics(model, words),
    ]


def _at_the_threshold(model: ModelAssessment, words: Words) -> str:
    if model.point is None and model.diagnosed is not None:
        return words("page.at-nearest", threshold=model.diagnosed.threshold)
    return words("page.at-chosen" if model.choice.chosen else "page.at-given")


def _scores(model: ModelAssessment, words: Words) -> Section:
    """The areas and the metrics at the threshold, with their intervals."""
    header, rows = summary.area_cells(model, words)
    if math.isclose((parts := model.calibration).brier, model.evaluation.brier):
        by_chance = {"miscalibration": 0, "discrimination": 0, "uncertainty": parts.uncertainty}
        digits = decimals(parts.brier)
        rows += [
            [words(f"page.{part}"), *(words.decimal(v, digits) for v in (getattr(parts, part), at))]
            for part, at in by_chance.items()
        ]
    return Section(
        words("page.scores"),
        [
            words("page.scores-about"),
            Table(header, rows, words("page.any-threshold")),
            Table(
                *summary.point_cells(model, words),
                _at_the_threshold(model, words),
            ),
            summary.undefined_in_words(model.evaluation.undefined, model.intervals, words),
            Table(*summary.f_choice_cells(model, words), words("summary.f-choices")),
        ],
    )


def _errors(model: ModelAssessment, words: Words) -> Section | None:
    """The weak slices, and both error rates for the most informative features."""
    if model.diagnosed is None or (analysis := model.errors) is None:
        return None
    if not model.diagnosed.flagged or not model.diagnosed.unflagged:
        return Section(words("page.errors"), [words("page.no-choice")])
    slices, profiles = analysis.findings[:_MOST_SLICES], analysis.profiles[:_MOST_PROFILES]
    verdict = "page.some-slices" if slices else "page.no-slice"
    searched = analysis.searched
    return Section(
        words("page.errors"),
        [
            words(verdict, count=searched) if searched else words("charts.no-features"),
            *(draw(each, words) for each in slices),
            words("page.profiles" if slices else "page.profiles-noise") if profiles else "",
            *(draw(each, words) for each in profiles),
            left_out_in_words(analysis, words),
        ],
    )


def _large_segments(model: ModelAssessment) -> Segments | None:
    """The segments with enough rows to be shown without exposing a person."""
    if model.segments is None:
        return None
    large = tuple(each for each in model.segments.segments if each.n_units >= MIN_ROWS)
    return dataclasses.replace(model.segments, segments=large)


def _segments(model: ModelAssessment, words: Words) -> Section | None:
    """Each segment's figures at the threshold; of many, the worst ones'."""
    if model.segments is None or (named := _large_segments(model)) is None:
        return None
    name, count = model.options.segments_name or words("page.segment"), len(named.segments)
    hidden = len(model.segments.segments) - count
    unit = words("page.groups" if model.evaluation.ranking.grouped else "page.rows")
    omitted = words("page.small-segments", count=hidden, fewest=MIN_ROWS, unit=unit) * bool(hidden)
    charts = [draw(named, words, metric) for metric in ("recall", "precision") if count]
    worst = words("summary.worst-segments", shown=_MOST_SEGMENTS, count=count)
    return Section(
        words("summary.segments", name=name),
        [
            *(theme.retitled(chart, more=omitted) for chart in charts),
            Table(
                *summary.segment_cells(named.segments, _MOST_SEGMENTS, name, words),
                worst if count > _MOST_SEGMENTS else "",
                folded=count > MOST_ROWS,
            ),
            words("charts.shares") if count else omitted,
        ],
    )


def _mistakes(model: ModelAssessment, count: int, words: Words) -> Section | None:
    """The most confident mistakes of each kind: the only rows that a page ever holds."""
    if not count or model.distribution is None:
        return None
    mistakes, options = model.distribution.mistakes(count), model.options
    features = [] if options.features is None else list(as_table(options.features, "features"))
    columns = [column for column in features if column.name in options.show]
    withheld = []
    groups = model.evaluation.source.rows("Listing mistakes").known_groups
    for column in (column for column in features if column.name not in options.show):
        if len(columns) >= _MOST_COLUMNS:
            break
        values = infer(column, strict=False).values  # so that numbers in text are rounded too
        if why_withheld(values):
            withheld.append(column.name)
        else:
            columns.append(values)
    cells = [_cells(column, mistakes["row"], options.show, groups, words) for column in columns]
    rows = [
        [words(f"page.mistake-{error}"), words.count(row + 1), words.number(score), *own]
        for (row, error, score), *own in zip(mistakes.iter_rows(), *cells, strict=True)
    ]
    rounded = any(
        column.name not in options.show
        and (column.dtype.is_numeric() or column.dtype.is_temporal())
        for column in columns
    )
    header = [words("page.mistake"), words("page.row"), words("charts.score")]
    return Section(
        words("page.mistakes"),
        [
            words("page.mistakes-about" if rows else "page.no-mistake"),
            Table([*header, *(column.name for column in columns)], rows),
            words("page.rounded") if rounded and rows else "",
            words("page.withheld", names=words.join(withheld)) if withheld and rows else "",
        ],
    )


def _cells(
    column: pl.Series, rows: pl.Series, show: Sequence[str], groups: Any, words: Words
) -> list[str]:
    """A column's values in some rows. A text that few rows share could name one of them."""
    if column.name in show:
        return [_cell(value, words) for value in column.gather(rows)]
    texts = [_cell(_rounded(value), words) for value in column.gather(rows)]
    shared = printable_cells(column, groups)[rows.to_numpy()]
    return [text if ok else words("page.rare") for text, ok in zip(texts, shared, strict=True)]


def _rounded(value: object) -> object:
    """A number to three significant digits, or a date to its month."""
    if isinstance(value, dt.date):
        return f"{value.year}-{value.month:02}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return round_significant(value)
    return value


def _cell(value: object, words: Words) -> str:
    if isinstance(value, bool):
        return words("findings.true" if value else "findings.false")
    if isinstance(value, float):
        short = round(value, 2) if abs(value) >= 1e4 else float(f"{value:.6g}")
        return "" if math.isnan(value) else words.exact(int(short) if short.is_integer() else short)
    return "" if value is None else str(value)


def _validation_metrics(model: ModelAssessment, words: Words) -> Section:
    """The metrics that model validation and journals ask for, in a folded section."""
    overall = model.ranking_intervals
    overall |= {} if "brier" in model.evaluation.undefined else model.calibration_intervals
    titles, figures = summary.interval_cells(overall, words)
    if not math.isnan(error := model.calibration.expected_calibration_error()):
        figures.append([words("page.ece"), words.decimal(error, decimals(error))])
    at_threshold = {name: model.summary[name] for name in _REVIEWED} if model.summary else {}
    header, rows = summary.interval_cells(at_threshold, words.in_clinical_terms())
    gaps = named.gaps() if (named := _large_segments(model)) and len(named.segments) > 1 else None
    return Section(
        words("page.reviewers"),
        [
            Table(titles, figures, words("page.any-threshold")),
            Table(header, rows, _at_the_threshold(model, words)),
            words("page.reviewers-about", fpr=MAX_FPR),
            draw(model.deciles, words),
            draw(model.decision_curve, words) if model.decision_curve else "",
            _deciles_table(model, words),
            _gaps_table(gaps, words) if gaps else "",
        ],
        folded=True,
    )


def _deciles_table(model: ModelAssessment, words: Words) -> Table:
    ranking = model.evaluation.ranking
    names = ("row-count", "positives", "prevalence", "lift", "flagged_share", "recall", "ks")
    rows = [
        [
            str(band["band"]),
            words.exact(ranking.threshold_under(band["min_score"])),
            *(words.count(band[name]) for name in ("rows", "positives")),
            words.percent(band["rate"]),
            words.decimal(band["lift"], 2),
            *(words.percent(band[name]) for name in ("flagged_share", "recall")),
            words.decimal(band["ks"]),
        ]
        for band in model.deciles.frame().iter_rows(named=True)
    ]
    header = [words("page.band"), words("page.scores-from"), *summary.titles(words, *names)]
    return Table(header, rows, words("page.deciles"))


def _gaps_table(gaps: Gaps, words: Words) -> Table:
    def bounded(gap: Gap, name: str) -> str:
        estimate, low, high = (getattr(gap, name + end) for end in ("", "_low", "_high"))
        return words.interval(Interval(name, estimate, low, high, gaps.confidence_level, ""), 2)

    rows = [
        [
            words.metric(gap.metric),
            *(summary.segment_name(end, words) for end in (gap.highest, gap.lowest)),
            *(bounded(gap, name) for name in ("difference", "ratio")),
        ]
        for gap in gaps.gaps
        if not math.isnan(gap.difference)
    ]
    names = ("highest", "lowest", "difference", "ratio")
    header = [words("summary.measure"), *(words(f"page.{name}") for name in names)]
    return Table(header, rows, words("page.gaps"))


_MOST_PERIODS = 72


def backtest_section(backtest: Backtest, words: Words) -> Section:
    """Each period's figures, as charts and as a table."""
    table = period_table(backtest_cells(backtest, words), backtest.weight_name, words, folded=True)
    blocks = [sentence(backtest, words), *backtest_charts(backtest, words), table]
    return Section(words("periods.section"), blocks)


def period_table(cells: TextTable, weight_name: str, words: Words, *, folded: bool) -> Table:
    """The latest rows of a table of periods."""
    header, rows = cells
    caption = words(
        f"periods.{'latest' if len(rows) > _MOST_PERIODS else 'title'}", count=_MOST_PERIODS
    )
    caption = ". ".join(filter(None, [caption, weight_in_words(weight_name, words)]))
    return Table(header, rows[-_MOST_PERIODS:], caption, folded=folded)
