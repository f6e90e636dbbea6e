"""The decision that opens the page."""

from dataclasses import dataclass

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking
from seuil.decision.choice import Choice
from seuil.evaluation.assessment import ModelAssessment
from seuil.presentation.page.stops import readable
from seuil.presentation.sentences import (
    goal_in_words,
    measure_in_words,
    outcome_in_words,
    promise_in_words,
    sentence,
)
from seuil.presentation.words import Words


@dataclass(frozen=True)
class Hundred:
    """So many out of 100, in figures and in dots. `dots` names the outcome of each one."""

    figure: str
    text: str
    note: str
    dots: list[str]


@dataclass(frozen=True)
class Decision:
    """What to do with one model, and what to expect of it."""

    name: str
    #: `None` when the goal is not met.
    threshold: str | None
    lead: str
    hundreds: list[Hundred]
    notes: list[str]

    @classmethod
    def of(cls, model: ModelAssessment, words: Words) -> "Decision":
        """A model's decision, in words."""
        choice, outlook, ranking = model.choice, model.outlook, model.evaluation.ranking
        if outlook is None:
            asked = model.question.features is not None or model.question.segments is not None
            return cls(
                model.name, None, sentence(choice, words), [], [words("page.no-errors")] * asked
            )
        if choice is None:
            lead, notes = words("page.given"), []
        else:
            lead = words("page.chosen", goal=goal_in_words(choice.goal, words))
            notes = _notes(choice, ranking, words)
        hundreds = _hundreds(outlook, words)
        if not hundreds:
            lead += f" {outcome_in_words(outlook, words)}."
        if (short := readable(outlook.threshold, ranking)) != outlook.threshold:
            notes.append(words("page.exact", threshold=outlook.threshold))
        return cls(model.name, words.exact(short), lead, hundreds, notes)


def _hundreds(point: OperatingPoint, words: Words) -> list[Hundred]:
    if not point.flagged or not point.positives:
        return []
    right, missed = point.precision, 1 - point.recall
    return [
        Hundred(
            words.per_hundred(right),
            words("page.right"),
            words("page.right-note", chance=point.prevalence),
            _dots(right, "tp", "fp"),
        ),
        Hundred(
            words.per_hundred(missed),
            words("page.missed"),
            words("page.missed-note", found=point.recall, flagged=point.flagged_share),
            _dots(missed, "fn", "tp"),
        ),
    ]


def _dots(share: float, counted: str, others: str) -> list[str]:
    count = round(100 * share)
    return [counted] * count + [others] * (100 - count)


def _notes(choice: Choice, ranking: Ranking, words: Words) -> list[str]:
    notes = [promise_in_words(choice, words)]
    if choice.expected is not None and choice.goal.measure not in ("precision", "recall"):
        measure, new = measure_in_words(choice.goal, words), choice.expected.value
        notes.append(words("summary.value", measure=measure, new=new, seen=choice.value))
    if (near := choice.about_as_good) is not None and near[0] < near[1]:
        low, high = (readable(end, ranking) for end in near)
        notes.append(words("summary.about-as-good", low=low, high=high))
    return list(filter(None, notes))
