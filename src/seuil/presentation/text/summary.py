"""The sentences and the tables that the terminal and the page both show."""

import math
from collections.abc import Iterable, Mapping, Sequence

from seuil.decision.goals import NoGoal
from seuil.diagnosis.findings import Finding
from seuil.evaluation.segments import Gaps, Segment
from seuil.inference.intervals import Interval
from seuil.presentation.text import sentences
from seuil.presentation.text.findings import time_grouping_in_words
from seuil.presentation.text.words import TextTable, Words, decimals, interval_decimals
from seuil.workflows.assessment import Assessment, ModelAssessment

_RIVALS_NAMED = 3
_WORSE_WHEN_HIGH = ("fpr", "flagged_share", "prevalence")


def rows_in_words(assessment: Assessment, words: Words) -> str:
    """How many rows and positives there are, and how many rows were left out."""
    rows, weighted = assessment.in_rows, words.weighted_by(assessment.weight_name)
    parts = [
        words("summary.rows", rows=rows.total, positives=rows.positives, share=rows.prevalence)
    ]
    if (population := assessment.in_population) is not None:
        parts.append(words("summary.population", population=population))
    if weighted.weight:
        parts.append(weighted("summary.weighted", share=assessment.models[0].evaluation.prevalence))
    if assessment.time_grouping:
        parts.append(time_grouping_in_words(assessment.time_grouping, words))
    if assessment.dropped:
        positives = assessment.dropped_positives
        key = "summary.dropped" if positives is None else "summary.dropped-positives"
        parts.append(words(key, rows=assessment.dropped, positives=positives))
    return " ".join(parts)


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


def shown_findings(assessment: Assessment) -> list[Finding]:
    """The findings, without the advice against 0.5 if the user has a goal or a threshold."""
    suggest = assessment.options.suggest_thresholds
    return [f for f in assessment.findings if suggest or f.code != "poor-default-threshold"]


def decision_notes(model: ModelAssessment, words: Words) -> list[str]:
    """Notes on a model's threshold: the goal's value, and the thresholds that are as good."""
    choice = model.choice
    if model.point is None:
        if model.diagnosed is None:
            return []
        offered = choice.shortfall and choice.shortfall.best_point
        key = "summary.diagnosed-offer" if offered else "summary.diagnosed-f1"
        return [words(key, threshold=model.diagnosed.threshold)]
    goal = choice.goal
    notes: list[str] = []
    if goal.measure not in ("precision", "recall", "specificity") and not isinstance(goal, NoGoal):
        figures = {"measure": sentences.measure_in_words(goal, words), "seen": choice.value}
        key = "summary.value" if choice.chosen else "summary.value-seen"
        notes.append(words(key, new=choice.interval("value"), **figures))
    if goal.measure == "cost" and model.point.flagged:
        notes.append(words("summary.idle-cost", cost=model.goal_value(math.inf)))
    if (near := choice.about_as_good) is not None and near[0] < near[1]:
        low, high = near
        if math.isfinite(low):
            key = "summary.about-as-good" if math.isfinite(high) else "summary.as-good-above"
            notes.append(words(key, low=low, high=high))
    return notes


def best_in_words(assessment: Assessment, words: Words) -> str:
    """Which of several models is the best, and whether these rows show it clearly."""
    (best, *others), metric, rivals = assessment.standings
    if math.isnan(best.evaluation.average_precision):
        return words("summary.no-best")
    if metric == "average_precision":
        why = words("summary.best-area", area=best.evaluation.average_precision)
    else:
        why = words(
            "summary.best-goal", goal=sentences.goal_in_words(assessment.options.goal, words)
        )
    values = {"name": best.name, "count": len(others) + 1, "why": why}
    if not rivals:
        return words("summary.best", **values)
    named = list(map(str, rivals))
    if len(named) > _RIVALS_NAMED:
        named[_RIVALS_NAMED - 1 :] = [words("summary.others", count=len(named) - _RIVALS_NAMED + 1)]
    return words("summary.best-unsure", rivals=words.join(named), **values)


def verdicts(assessment: Assessment, models: Sequence[ModelAssessment], words: Words) -> list[str]:
    """For each pair of these models, which is better, and whether their curves cross."""
    names = {model.name for model in models}
    return [
        sentences.difference_in_words(found, assessment.options.goal, words)
        for found in assessment.differences
        if {found.first, found.second} <= names and found.metric != "gini"  # it repeats ROC AUC
    ] + [
        words("summary.curves-cross", first=first, second=second)
        for first, second in assessment.crossings
        if {first, second} <= names
    ]


def titles(words: Words, *names: str) -> list[str]:
    """The titles of a table's columns."""
    return [words(f"summary.{name}") for name in names]


def area_cells(model: ModelAssessment, words: Words) -> TextTable:
    """The metrics that need no threshold, beside those of a random model."""
    share = model.evaluation.prevalence
    chance = {"average_precision": share, "roc_auc": 0.5, "brier": share * (1 - share)}
    return titles(words, "measure", "estimate", "chance"), [
        [
            words(f"summary.{name}"),
            words.interval(found),
            words.decimal(chance[name], decimals(chance[name])),
        ]
        for name, found in model.intervals.items()
        if name not in model.evaluation.undefined
    ]


def interval_cells(intervals: Mapping[str, Interval], words: Words) -> TextTable:
    """Metrics with their intervals."""
    return titles(words, "measure", "estimate"), [
        [words.metric(name), words.interval(found)] for name, found in intervals.items()
    ]


def point_cells(model: ModelAssessment, words: Words) -> TextTable:
    """The main metrics at the threshold. A clinical goal has those of a diagnostic test first."""
    intervals, point = model.point_intervals, model.diagnosed
    if words.clinical and point is not None:
        first = ("recall", "specificity", "precision", "npv")
        intervals = {name: model.interval(name, point.threshold) for name in first} | intervals
    return interval_cells(intervals, words)


def f_choice_cells(model: ModelAssessment, words: Words) -> TextTable:
    """What to expect of the thresholds for F0.5, F1 and F2; no row if the user has a goal."""
    choices = model.f_choices if model.options.suggest_thresholds else {}
    return titles(words, "goal", "threshold", "precision", "recall", "flagged-here"), [
        [
            f"F{words.number(beta)}",
            words.exact(point.threshold),
            *(words.interval(choice.interval(metric), 2) for metric in ("precision", "recall")),
            words.count(model.in_rows(point).flagged),
        ]
        for beta, choice in choices.items()
        if (point := choice.point) is not None
    ]


def segment_name(name: object, words: Words) -> str:
    """What a segment is called, from its value in each of the columns that are crossed."""
    values = name if isinstance(name, tuple) else (name,)
    return ", ".join(words("summary.missing") if v is None else words.category(v) for v in values)


def worst_segments(segments: Sequence[Segment], metric: str, count: int) -> list[Segment]:
    """The `count` worst segments. Ties go by confidence bound. Undefined ones come last."""

    def rank(segment: Segment) -> tuple[float, float]:
        found = segment.intervals[metric]
        if math.isnan(found.estimate):
            return math.inf, -segment.rows
        if metric in _WORSE_WHEN_HIGH:
            return -found.estimate, -found.low
        return found.estimate, found.high

    return sorted(segments, key=rank)[:count]


def largest_gap_in_words(gaps: Gaps, words: Words) -> str:
    """The largest gap in recall and that in the false-positive rate: those of equalised odds."""
    parts = []
    for gap in (gaps["recall"], gaps["fpr"]):
        if math.isnan(gap.difference):
            continue
        ends = gap.difference, gap.difference_low, gap.difference_high
        size, low, high = (words.decimal(end, interval_decimals(*ends, 2)) for end in ends)
        verdict = "significant" if gap.difference_low > 0 else "not-significant"
        parts.append(
            words(
                f"segments.{verdict if gap.difference else 'equal'}",
                metric=words(f"segments.{gap.metric}"),
                gap=words(
                    "segments.gap", size=size, low=low, high=high, level=gaps.confidence_level
                ),
                highest=segment_name(gap.highest, words),
                lowest=segment_name(gap.lowest, words),
            )
        )
    return " ".join(parts)


def segment_cells(segments: Sequence[Segment], most: int, name: str, words: Words) -> TextTable:
    """The figures of the `most` segments of lowest recall, in their order. `name` heads them."""

    def flagged_share(segment: Segment) -> float:
        return float((segment.point_in_rows if words.weight else segment.point).flagged_share)

    shown = set(map(id, worst_segments(segments, "recall", most)))
    figures = ("average_precision", "precision", "recall", "fpr")
    return [name, *titles(words, "row-count", "positives", "flagged", *figures)], [
        [
            segment_name(segment.name, words),
            words.count(segment.rows),
            words.count(segment.positives),
            f"{words.count(segment.point_in_rows.flagged)} "
            f"({words.percent(flagged_share(segment))})",
            *(words.interval(segment.intervals[figure], 2) for figure in figures),
        ]
        for segment in segments
        if id(segment) in shown
    ]
