"""The decision that opens the page."""

from dataclasses import dataclass

from seuil.core.confusion import OperatingPoint
from seuil.presentation.text.sentences import (
    goal_in_words,
    outcome_in_words,
    promise_in_words,
    sentence,
)
from seuil.presentation.text.summary import decision_notes
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import ModelAssessment

#: Findings that put the scores themselves in doubt. They stand above the decision.
DOUBTS = ("constant-scores", "inverted-scores", "too-good", "no-signal")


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
    doubt: str
    #: `None` when the goal is not met.
    threshold: str | None
    lead: str
    hundreds: list[Hundred]
    notes: list[str]

    @classmethod
    def of(cls, model: ModelAssessment, words: Words) -> "Decision":
        """A model's decision, in words."""
        choice, expected_point = model.choice, model.expected_point
        doubt = " ".join(sentence(found, words) for found in model.findings if found.code in DOUBTS)
        notes = decision_notes(model, words)
        if expected_point is None:
            return cls(model.name, doubt, None, sentence(choice, words), [], notes)
        if choice is None:
            lead = words("page.given")
        else:
            lead = words("page.chosen", goal=goal_in_words(choice.goal, words))
            notes = [promise_in_words(choice, words), *notes] if choice.goal.floors else notes
        hundreds = _hundreds(expected_point, words)
        if not hundreds:
            lead += f" {outcome_in_words(expected_point, words)}."
        short = expected_point.threshold
        return cls(model.name, doubt, words.exact(short), lead, hundreds, notes)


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
