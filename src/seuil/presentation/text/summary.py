"""The sentences and the tables that the terminal and the page both show."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from seuil.core.ranking import Ranking
from seuil.decision.goals import MinCost
from seuil.diagnosis.backtest import Backtest, Period
from seuil.evaluation.segments import Segment
from seuil.presentation.text.digits import decimals, with_bounds
from seuil.presentation.text.sentences import difference_in_words, measure_in_words
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, ModelAssessment

#: A header, and rows whose first cell names them.
Cells = tuple[list[str], list[list[str]]]

_WORSE_WHEN_HIGH = ("fpr", "flagged_share", "prevalence")


def rows_in_words(assessment: Assessment, words: Words) -> str:
    """How many rows and positives there are, and how many rows were left out."""
    first = assessment.models[0].evaluation
    key = "summary.rows-weighted" if first._ranking.weighted else "summary.rows"
    rows = words(key, rows=first.rows, positives=first.positives, share=first.prevalence)
    if not assessment.dropped:
        return rows
    return f"{rows} {words('summary.dropped', rows=assessment.dropped)}"


def undefined_in_words(undefined: dict[str, str], shown: Iterable[str], words: Words) -> str:
    """Which of the figures shown are undefined, and why."""
    return " ".join(
        words(
            "summary.undefined",
            metric=words(f"summary.{name}"),
            why=words(f"summary.{undefined[name]}"),
        )
        for name in shown
        if name in undefined
    )


def decision_notes(model: ModelAssessment, words: Words) -> list[str]:
    """What else to know of a model's threshold, or of its lack of one."""
    choice, ranking = model.choice, model.evaluation._ranking
    if model.point is None:
        asked = model.question.features is not None or model.question.segments is not None
        return [words("summary.needs-threshold")] * asked
    notes = [words("summary.weighted")] * ranking.weighted
    if choice is None or choice.expected is None:
        return notes
    if choice.goal.measure not in ("precision", "recall"):
        measure, new = measure_in_words(choice.goal, words), choice.expected.value
        notes.append(words("summary.value", measure=measure, new=new, seen=choice.value))
    if isinstance(choice.goal, MinCost) and model.point.flagged:
        notes.append(words("summary.idle-cost", cost=_idle_cost(choice.goal, model)))
    if (near := choice.about_as_good) is not None and near[0] < near[1]:
        low, high = near
        notes.append(words("summary.about-as-good", low=low, high=high))
    return notes


def _idle_cost(goal: MinCost, model: ModelAssessment) -> float:
    """The mean cost of a row if none is flagged."""
    if not goal.by_row:
        return float(goal.fn) * model.evaluation.prevalence
    rows = model.evaluation._source.rows("Costs for each row")
    costs = goal._row_costs(rows)
    assert costs is not None
    return float(np.average(rows.positive * costs, weights=rows.weights))


def verdicts(assessment: Assessment, models: Sequence[ModelAssessment], words: Words) -> list[str]:
    """For each pair of these models, which is better, and whether their curves cross."""
    names = {model.name for model in models}
    return [
        difference_in_words(found, assessment.question.goal, words)
        for found in assessment.differences
        if {found.first, found.second} <= names
    ] + [
        words("summary.curves-cross", first=first, second=second)
        for first, second in assessment.crossings
        if {first, second} <= names
    ]


def titles(words: Words, *names: str) -> list[str]:
    """The titles of a table's columns."""
    return [words(f"summary.{name}") for name in names]


def area_cells(model: ModelAssessment, words: Words) -> Cells:
    """The figures that need no threshold, beside what chance gets."""
    share = model.evaluation.prevalence
    chance = {"average_precision": share, "roc_auc": 0.5, "brier": share * (1 - share)}
    return titles(words, "measure", "estimate", "chance"), [
        [
            words(f"summary.{name}"),
            with_bounds(found, words),
            words.decimal(chance[name], decimals(chance[name])),
        ]
        for name, found in model.intervals.items()
        if name not in model.evaluation.undefined
    ]


def point_cells(model: ModelAssessment, words: Words) -> Cells:
    """The metrics at the threshold."""
    return titles(words, "measure", "estimate"), [
        [words(f"summary.{name}"), with_bounds(found, words)]
        for name, found in model.point_intervals.items()
    ]


def f_choice_cells(model: ModelAssessment, words: Words) -> Cells:
    """What to expect of the thresholds for F0.5, F1 and F2."""
    return titles(words, "goal", "threshold", "precision", "recall", "f-score"), [
        [
            measure_in_words(choice.goal, words),
            words.exact(expected.point.threshold),
            *map(words.decimal, (expected.precision, expected.recall, expected.value)),
        ]
        for choice in model.f_choices
        if (expected := choice.expected) is not None
    ]


def segment_name(name: object, words: Words) -> str:
    """What a segment is called, from its value in each of the columns that are crossed."""
    values = name if isinstance(name, tuple) else (name,)
    return ", ".join(words("summary.missing") if v is None else str(v) for v in values)


def worst_segments(segments: Sequence[Segment], metric: str, count: int) -> list[Segment]:
    """So many of the segments, worst first; among equals, the surest. Undefined ones come last."""

    def rank(segment: Segment) -> tuple[float, float]:
        found = segment.intervals[metric]
        if math.isnan(found.estimate):
            return math.inf, -segment.rows
        if metric in _WORSE_WHEN_HIGH:
            return -found.estimate, -found.low
        return found.estimate, found.high

    return sorted(segments, key=rank)[:count]


def segment_cells(segments: Iterable[Segment], name: str, words: Words) -> Cells:
    """Each segment's figures. `name` is that of their column."""
    figures = ("average_precision", "precision", "recall")
    return [name, *titles(words, "row-count", "positives", *figures)], [
        [
            segment_name(segment.name, words),
            words.count(segment.rows),
            words.count(segment.positives),
            *(with_bounds(segment.intervals[figure], words, 2) for figure in figures),
        ]
        for segment in segments
    ]


def period_cells(backtest: Backtest, latest: int, ranking: Ranking, words: Words) -> Cells:
    """The figures of so many of the `latest` periods."""
    names = ["period", "row-count", "positives"]
    names += ["threshold", "flagged", "precision", "recall"] * (backtest.point is not None)
    names += ["floor"] * (backtest.held is not None)
    periods = backtest.periods[-latest:]
    rows = [_period(period, words) for period in periods]
    return titles(words, *names), [row[: len(names)] for row in rows]


def _period(period: Period, words: Words) -> list[str]:
    share = words.percent(period.intervals["prevalence"].estimate)
    counts = [period.label, words.count(period.rows), f"{words.count(period.positives)} ({share})"]
    if period.point is None:
        return [*counts, *["—"] * 5]
    return [
        *counts,
        words.exact(period.point.threshold),
        words.count(period.point.flagged),
        *(with_bounds(period.intervals[metric], words, 2) for metric in ("precision", "recall")),
        "—" if period.held is None else words("summary.held" if period.held else "summary.broken"),
    ]
