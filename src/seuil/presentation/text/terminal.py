"""An assessment as a summary on the terminal."""

from seuil.core.confusion import OperatingPoint
from seuil.presentation.text import summary
from seuil.presentation.text.console import Printer
from seuil.presentation.text.findings import findings_in_words
from seuil.presentation.text.sentences import outcome_in_words, sentence
from seuil.workflows.assessment import Assessment, ModelAssessment

_SEGMENTS_SHOWN = 30
_PERIODS_SHOWN = 36


def print_assessment(assessment: Assessment, printer: Printer) -> None:
    """The rows, each model's figures and threshold, then the comparison and the findings."""
    words = printer.words
    printer.say(summary.rows_in_words(assessment, words))
    for model in assessment.models:
        trained = model.question.settled is not None
        printer.heading(words(f"summary.{'own-scores' if trained else 'scores'}", name=model.name))
        printer.table(*summary.area_cells(model, words))
        printer.note(summary.undefined_in_words(model.evaluation.undefined, model.intervals, words))
        _print_decision(model, printer)
        if model.point is not None:
            _print_point(model, model.point, printer)
        # Test rows must not seem to offer thresholds of their own.
        if model.evaluation.positives and not trained:
            printer.heading(words("summary.f-choices"))
            printer.table(*summary.f_choice_cells(model, words))
        _print_segments(model, printer)
        _print_backtest(model, printer)
    if assessment.comparison is not None:
        printer.heading(words("summary.comparison"))
        printer.bullets(summary.verdicts(assessment, assessment.models, words))
    if assessment.findings:
        printer.heading(words("summary.findings"))
        named = len(assessment.models) > 1
        printer.bullets(findings_in_words(assessment.findings, words, named=named))


def _print_decision(model: ModelAssessment, printer: Printer) -> None:
    words = printer.words
    printer.heading(words("summary.threshold"))
    if model.choice is not None:
        printer.say(sentence(model.choice, words))
    elif model.point is not None:
        outcome = outcome_in_words(model.point, words)
        printer.say(words("summary.given", threshold=model.point.threshold, outcome=outcome))
    for note in summary.decision_notes(model, words):
        printer.say(note)


def _print_point(model: ModelAssessment, point: OperatingPoint, printer: Printer) -> None:
    words = printer.words
    flattered = model.choice is not None and model.choice.goal._reads_labels
    printer.heading(words("summary.chosen-rows" if flattered else "summary.given-rows"))
    printer.table(
        ["", *summary.titles(words, "flagged", "unflagged")],
        [
            [words(f"summary.{side}"), *(words(f"summary.{c}", n=getattr(point, c)) for c in cells)]
            for side, cells in (("positives", ("tp", "fn")), ("negatives", ("fp", "tn")))
        ],
    )
    printer.say("")
    printer.table(*summary.point_cells(model, words))
    printer.note(words("summary.baseline", accuracy=point.baseline_accuracy))
    printer.note(summary.undefined_in_words(point.undefined, model.point_intervals, words))


def _print_segments(model: ModelAssessment, printer: Printer) -> None:
    if model.segments is None:
        return
    words, name = printer.words, model.question.segments_name or ""
    segments = model.segments.segments
    printer.heading(words("summary.segments", name=name))
    printer.table(*summary.segment_cells(segments[:_SEGMENTS_SHOWN], name, words))
    if (more := len(segments) - _SEGMENTS_SHOWN) > 0:
        printer.note(words("summary.more-segments", count=more))


def _print_backtest(model: ModelAssessment, printer: Printer) -> None:
    if (backtest := model.backtest) is None:
        return
    words = printer.words
    printer.heading(words("summary.periods"))
    printer.say(sentence(backtest, words))
    printer.table(*summary.period_cells(backtest, _PERIODS_SHOWN, model.evaluation._ranking, words))
    if (more := len(backtest.periods) - _PERIODS_SHOWN) > 0:
        printer.note(words("summary.earlier-periods", count=more))
