"""An assessment as a summary on the terminal."""

import math

from seuil.core.confusion import OperatingPoint
from seuil.decision.choice import Choice
from seuil.diagnosis.backtest import Backtest, Period
from seuil.evaluation.assessment import Assessment, ModelAssessment
from seuil.inference.intervals import Interval
from seuil.inference.segments import Segments
from seuil.presentation.console import Printer
from seuil.presentation.findings import findings_in_words
from seuil.presentation.sentences import (
    difference_in_words,
    measure_in_words,
    outcome_in_words,
    sentence,
)
from seuil.presentation.words import Words

_SEGMENTS_SHOWN = 30
_PERIODS_SHOWN = 36


def print_assessment(assessment: Assessment, printer: Printer) -> None:
    """The rows, each model's figures and threshold, then the comparison."""
    words, first = printer.words, assessment.models[0].evaluation
    weighted = "-weighted" if first.ranking.weighted else ""
    printer.say(
        words(
            f"summary.rows{weighted}",
            rows=first.rows,
            positives=first.positives,
            share=first.prevalence,
        )
    )
    if assessment.dropped:
        printer.say(words("summary.dropped", rows=assessment.dropped))
    for model in assessment.models:
        _print_areas(model, printer)
        _print_decision(model, printer)
        if model.segments is not None:
            _print_segments(model.segments, assessment.question.segments_name or "", printer)
        if model.backtest is not None:
            _print_backtest(model.backtest, printer)
    if assessment.comparison is not None:
        printer.heading(words("summary.comparison"))
        goal = assessment.question.goal
        printer.bullets(
            [difference_in_words(found, goal, words) for found in assessment.differences]
            + [words("summary.curves-cross", first=a, second=b) for a, b in assessment.crossings]
        )
    if assessment.findings:
        printer.heading(words("summary.findings"))
        named = len(assessment.models) > 1
        printer.bullets(findings_in_words(assessment.findings, words, named=named))


def with_bounds(interval: Interval, words: Words, digits: int = 3) -> str:
    """An estimate and its bounds: "0.731 [0.620, 0.820]"."""
    estimate, low, high = (
        words.decimal(v, digits) for v in (interval.estimate, interval.low, interval.high)
    )
    if math.isnan(interval.estimate):
        return estimate
    return words("summary.bounds", estimate=estimate, low=low, high=high)


def _print_areas(model: ModelAssessment, printer: Printer) -> None:
    words, evaluation = printer.words, model.evaluation
    share = evaluation.prevalence
    chance = {"average_precision": share, "roc_auc": 0.5, "brier": share * (1 - share)}
    printer.heading(words("summary.scores", name=model.name))
    printer.table(
        ["", words("summary.estimate"), words("summary.chance")],
        [
            (words(f"summary.{name}"), with_bounds(interval, words), words.decimal(chance[name]))
            for name, interval in model.intervals.items()
            if name not in evaluation.undefined
        ],
    )
    _print_undefined(evaluation.undefined, model.intervals, printer)


def _print_undefined(
    undefined: dict[str, str], shown: dict[str, Interval], printer: Printer
) -> None:
    words = printer.words
    for name in shown:
        if name in undefined:
            why = words(f"summary.{undefined[name]}")
            printer.say(words("summary.undefined", metric=words(f"summary.{name}"), why=why), "dim")


def _print_decision(model: ModelAssessment, printer: Printer) -> None:
    words, choice, point = printer.words, model.choice, model.point
    printer.heading(words("summary.threshold"))
    if choice is not None:
        printer.say(sentence(choice, words))
        _print_details(choice, printer)
    if point is not None:
        if choice is None:
            outcome = outcome_in_words(point, words)
            printer.say(words("summary.given", threshold=point.threshold, outcome=outcome))
        printer.heading(words("summary.given-rows" if choice is None else "summary.chosen-rows"))
        _print_confusion(point, printer)
        printer.say("")
        baseline = words("summary.baseline", accuracy=point.baseline_accuracy)
        printer.table(
            ["", words("summary.estimate"), ""],
            [
                (
                    words(f"summary.{name}"),
                    with_bounds(found, words),
                    baseline * (name == "accuracy"),
                )
                for name, found in model.point_intervals.items()
            ],
        )
        _print_undefined(point.undefined, model.point_intervals, printer)
    if model.evaluation.positives:
        printer.heading(words("summary.f-choices"))
        names = ("goal", "threshold", "precision", "recall", "f-score")
        printer.table(
            [words(f"summary.{name}") for name in names],
            [_f_choice(each, words) for each in model.f_choices],
        )


def _print_details(choice: Choice, printer: Printer) -> None:
    words, expected, near = printer.words, choice.expected, choice.about_as_good
    if expected is None or near is None:
        return
    if choice.goal.measure not in ("precision", "recall"):
        measure = measure_in_words(choice.goal, words)
        printer.say(words("summary.value", measure=measure, new=expected.value, seen=choice.value))
    if near[0] < near[1]:
        printer.say(words("summary.about-as-good", low=near[0], high=near[1]))


def _print_confusion(point: OperatingPoint, printer: Printer) -> None:
    words = printer.words
    printer.table(
        ["", words("summary.flagged"), words("summary.unflagged")],
        [
            (
                words("summary.positives"),
                words("summary.tp", n=point.tp),
                words("summary.fn", n=point.fn),
            ),
            (
                words("summary.negatives"),
                words("summary.fp", n=point.fp),
                words("summary.tn", n=point.tn),
            ),
        ],
    )


def _f_choice(choice: Choice, words: Words) -> list[str]:
    assert choice.expected is not None
    assert choice.threshold is not None
    figures = (choice.expected.precision, choice.expected.recall, choice.expected.value)
    name = measure_in_words(choice.goal, words)
    return [name, words.exact(choice.threshold), *map(words.decimal, figures)]


def _print_backtest(backtest: Backtest, printer: Printer) -> None:
    words = printer.words
    titles = ("row-count", "positives", "threshold", "precision", "recall")
    header = [words("findings.period"), *(words(f"summary.{title}") for title in titles)]
    header += [words("findings.floor")] * (backtest.held is not None)
    printer.heading(words("findings.backtest"))
    printer.say(sentence(backtest, words))
    shown = backtest.periods[-_PERIODS_SHOWN:]
    printer.table(header, [_period(period, words)[: len(header)] for period in shown])
    if (more := len(backtest.periods) - _PERIODS_SHOWN) > 0:
        printer.say(words("findings.earlier-periods", count=more), "dim")


def _period(period: Period, words: Words) -> list[str]:
    share = words.percent(period.intervals["prevalence"].estimate)
    cells = [period.label, words.count(period.rows), share]
    if period.threshold is not None:
        cells.append(words.exact(period.threshold))
        cells += [with_bounds(period.intervals[name], words, 2) for name in ("precision", "recall")]
    if period.held is not None:
        cells.append(words("findings.floor-held" if period.held else "findings.floor-not-held"))
    return cells


def _print_segments(segments: Segments, name: str, printer: Printer) -> None:
    words = printer.words
    figures = ("average_precision", "precision", "recall")
    printer.heading(words("summary.segments", name=name))
    printer.table(
        [name, *(words(f"summary.{title}") for title in ("row-count", "positives", *figures))],
        [
            [
                words("summary.missing") if segment.name is None else str(segment.name),
                words.count(segment.rows),
                words.count(segment.positives),
                *(with_bounds(segment.intervals[figure], words, 2) for figure in figures),
            ]
            for segment in segments.segments[:_SEGMENTS_SHOWN]
        ],
    )
    if (more := len(segments.segments) - _SEGMENTS_SHOWN) > 0:
        printer.say(words("summary.more-segments", count=more), "dim")
