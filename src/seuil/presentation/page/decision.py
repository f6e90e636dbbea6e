"""The decision that opens the page."""

import math
from dataclasses import dataclass, field

from seuil.core.confusion import OperatingPoint
from seuil.presentation.text import sentences, summary
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import ModelAssessment

#: Findings that put the scores themselves in doubt. They stand above the decision.
DOUBTS = (
    "constant-scores",
    "predicted-class-confidence",
    "inverted-scores",
    "too-good",
    "no-signal",
)


@dataclass(frozen=True)
class DotGrid:
    """A share, as a number out of 100 and as 100 dots. `dots` gives each dot's outcome."""

    figure: str
    text: str
    note: str
    dots: list[str]


@dataclass(frozen=True)
class Decision:
    """What to do with one model, and what to expect of it."""

    name: str
    met: bool
    doubt: str
    #: The heading, in three parts: before the threshold, the threshold, and after it.
    rule: tuple[str, str, str]
    lead: str
    notes: list[str]
    alerts: str = ""
    #: The metrics expected on new rows, with their confidence intervals.
    forecast: str = ""
    #: Whether a given threshold keeps each floor.
    verdicts: list[str] = field(default_factory=list)
    hundreds: list[DotGrid] = field(default_factory=list)

    @classmethod
    def of(cls, model: ModelAssessment, words: Words) -> "Decision":
        """A model's decision, in words."""
        choice, point = model.choice, model.point
        doubt = " ".join(sentences.sentence(f, words) for f in model.findings if f.code in DOUBTS)
        notes = summary.decision_notes(model, words)
        if point is None:
            lead = sentences.sentence(choice, words)
            return cls(model.name, False, doubt, (words("page.unmet"), "", ""), lead, notes)
        rows = model.in_rows(point)
        before, marked, after = words(
            f"page.{sentences.rule_key(point.threshold, bool(rows.flagged))}", threshold="|"
        ).partition("|")
        population = model.in_population(point)
        counted = rows if words.weight else population or rows
        hundreds = _dot_grids(model, counted, words) if point.flagged and point.positives else []
        if not choice.chosen:
            lead = words("page.given")
        else:
            lead = words("page.chosen", goal=sentences.goal_in_words(choice.goal, words))
            budget = words("decision.over-budget") * (
                choice.goal.is_flag_budget and not rows.flagged
            )
            notes = [sentences.tradeoff_in_words(choice, words), budget, *notes]
        notes[:0] = [
            sentences.cap_in_words(choice, words),
            sentences.guarantee_in_words(choice, words),
            sentences.wider_interval_in_words(choice, words),
        ]
        return cls(
            model.name,
            choice.met,
            doubt,
            (before, marked and words.exact(point.threshold), after),
            lead,
            list(filter(None, notes)),
            words("page.alerts", alerts=rows.flagged, rows=rows.total, share=rows.flagged_share)
            if population is None
            else words("page.population-alerts", population=population),
            sentences.forecast_in_words(choice, words),
            [
                sentences.verdict_in_words(check, words, choice.approximate)
                for check in choice.floor_checks
            ],
            hundreds,
        )


def _dot_grids(model: ModelAssessment, rows: OperatingPoint, words: Words) -> list[DotGrid]:
    precision, recall = model.expected("precision"), model.expected("recall")
    if math.isnan(precision.estimate):
        return []
    show = words.percent if words.weight else words.per_hundred

    def hundred(name: str, share: float, low: float, high: float, *outcomes: str) -> DotGrid:
        counted = round(100 * share)
        span = words("page.range", low=show(low), high=show(high))
        note = words(f"page.{name}-note", rows=rows)
        dots = [outcomes[0]] * counted + [outcomes[1]] * (100 - counted)
        return DotGrid(show(share), words(f"page.{name}"), f"{span} {note}", dots)

    right = hundred("right", precision.estimate, precision.low, precision.high, "tp", "fp")
    missed = hundred("missed", 1 - recall.estimate, 1 - recall.high, 1 - recall.low, "fn", "tp")
    return [right, missed] if model.choice.measures_recall else [right]
