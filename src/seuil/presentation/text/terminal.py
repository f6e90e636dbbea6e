"""An assessment as a summary on the terminal."""

from seuil.core.confusion import OperatingPoint
from seuil.decision.forecast import without_single_amount
from seuil.presentation.text import summary
from seuil.presentation.text.console import Printer
from seuil.presentation.text.findings import findings_in_words
from seuil.presentation.text.sentences import choice_lines, in_terms_of
from seuil.presentation.text.threshold_comparison import print_threshold_comparison
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, ModelAssessment

_SEGMENTS_SHOWN = 30
_CLASSES = {"positives": ("tp", "fn"), "negatives": ("fp", "tn")}


def print_assessment(assessment: Assessment, printer: Printer) -> None:
    """The rows, each model's figures and threshold, then the comparison and the findings."""
    words = in_terms_of(assessment.options.goal, printer.words.weighted_by(assessment.weight_name))
    printer.say(summary.rows_in_words(assessment, words))
    if several := len(assessment.models) > 1:
        printer.say(summary.best_in_words(assessment, words), "bold")
    for model in assessment.models:
        title = "summary.own-scores" if model.is_test_set else "summary.scores"
        printer.heading(words(title, name=model.name))
        printer.table(*summary.area_cells(model, words))
        printer.note(summary.undefined_in_words(model.evaluation.undefined, model.intervals, words))
        _print_decision(model, printer, words)
        if model.point is not None:
            _print_point(model, model.point, printer, words)
        header, rows = summary.f_choice_cells(model, words)
        if rows:
            printer.heading(words("summary.f-choices"))
            printer.table(header, rows)
        _print_segments(model, printer, words)
        if model.backtest is not None:
            from seuil.presentation.text.periods import print_backtest

            print_backtest(model.backtest, printer)
    if assessment.at_thresholds is not None:
        print_threshold_comparison(assessment.at_thresholds, printer)
    if several:
        printer.heading(words("summary.comparison"))
        printer.bullets(summary.verdicts(assessment, assessment.models, words))
    if findings := summary.shown_findings(assessment):
        printer.heading(words("summary.findings"))
        printer.bullets(findings_in_words(findings, words, named=several))


def _print_decision(model: ModelAssessment, printer: Printer, words: Words) -> None:
    printer.heading(words("summary.threshold"))
    for line in (*choice_lines(model.choice, words), *summary.decision_notes(model, words)):
        printer.say(line, hang="  ")


def _print_point(
    model: ModelAssessment, point: OperatingPoint, printer: Printer, words: Words
) -> None:
    optimistic = model.choice.chosen and model.choice.goal.depends_on_labels
    printer.heading(words("summary.chosen-rows" if optimistic else "summary.given-rows"))
    columns = summary.titles(words, "flagged", "unflagged")
    counted = {"row-count": model.in_rows(point), "in-population": model.in_population(point)}
    for title, rows in counted.items():
        if rows is not None:
            printer.table(
                [words(f"summary.{title}"), *columns],
                [
                    [words(f"summary.{name}")]
                    + [words(f"summary.{c}", n=getattr(rows, c)) for c in cells]
                    for name, cells in _CLASSES.items()
                ],
            )
            printer.say("")
    if words.weight:
        sums = without_single_amount(point, model.in_rows(point))
        printer.table(
            [words("summary.sum"), *columns],
            [
                [words(f"summary.{name}"), *(words.count(getattr(sums, c)) for c in cells)]
                for name, cells in _CLASSES.items()
            ],
        )
        printer.say("")
    printer.table(*summary.point_cells(model, words))
    printer.note(words("summary.baseline", accuracy=point.baseline_accuracy))
    printer.note(summary.undefined_in_words(point.undefined, model.point_intervals, words))


def _print_segments(model: ModelAssessment, printer: Printer, words: Words) -> None:
    if model.segments is None:
        return
    name, segments = model.options.segments_name or "", model.segments.segments
    printer.heading(words("summary.segments", name=name))
    printer.table(*summary.segment_cells(segments, _SEGMENTS_SHOWN, name, words))
    printer.note(words("charts.shares"))
    if len(segments) > _SEGMENTS_SHOWN:
        worst = words("summary.worst-segments", shown=_SEGMENTS_SHOWN, count=len(segments))
        printer.note(f"{worst} {words('summary.all-in-json')}")
    if gaps := summary.largest_gap_in_words(model.segments.gaps(), words):
        printer.say(gaps)
