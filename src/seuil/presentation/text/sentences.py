"""Goals, choices and differences in words."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import TYPE_CHECKING

from seuil.core.confusion import OperatingPoint
from seuil.decision.base import Floor, Goal
from seuil.decision.cap import LoweredRecall
from seuil.decision.choice import Choice
from seuil.decision.choice_json import NamedGoal
from seuil.decision.floor_check import BROKEN, KEPT, NOT_SHOWN_BROKEN, FloorCheck
from seuil.decision.goals import MCC, FBeta, MinCost, Top, Youden
from seuil.decision.shortfall import Shortfall
from seuil.presentation.text.words import Words
from seuil.presentation.views import function_for

if TYPE_CHECKING:
    from seuil.inference.interval import Interval
    from seuil.inference.paired import Difference


def describe(result: object, lang: str = "en") -> str:
    """A result in a sentence or two."""
    return sentence(result, Words(lang))


def sentence(result: object, words: Words) -> str:
    """A result in the language of `words`. An object with no sentence is given by `str`."""
    write = function_for(result, "sentence")
    return str(write(result, words) if write else result)


def in_terms_of(goal: Goal, words: Words) -> Words:
    """The same language, with the names that the user gave to the metrics of a goal."""
    return words.in_clinical_terms(any(floor.clinical for floor in goal.floors))


def goal_in_words(goal: Goal, words: Words) -> str:
    """A goal with its floors, as a noun phrase: "the best F0.5 with a precision of 80% or more"."""
    aim = aim_in_words(goal, in_terms_of(goal, words))
    floors = [floor_in_words(floor, words) for floor in goal.floors]
    return words("decision.with-floors", aim=aim, floors=words.join(floors)) if floors else aim


@singledispatch
def aim_in_words(goal: Goal, words: Words) -> str:
    """What a goal seeks, floors aside."""
    return words("decision.aim-own", name=type(goal).__name__)


@aim_in_words.register
def _named(goal: NamedGoal, words: Words) -> str:
    if goal.measure == "cost":
        return words("decision.aim-row-cost")
    return words("decision.aim-own", name=goal.name)


@aim_in_words.register
def _fbeta(goal: FBeta, words: Words) -> str:
    return words("decision.aim-fbeta", beta=goal.beta)


@aim_in_words.register
def _by_measure(goal: Floor | Youden | MCC, words: Words) -> str:
    return words(f"decision.aim-{goal.measure}")


@aim_in_words.register
def _cost(goal: MinCost, words: Words) -> str:
    if goal.by_row:
        return words("decision.aim-row-cost")
    return words("decision.aim-cost", fp=goal.fp, fn=goal.fn)


@aim_in_words.register
def _top(goal: Top, words: Words) -> str:
    if goal.k:
        return words("decision.aim-top", k=goal.k)
    return words("decision.aim-top-share", share=words.bound(goal.share or 0))


def floor_in_words(floor: Floor, words: Words) -> str:
    """A floor as a noun phrase: "a precision of at least 80%"."""
    words = words.in_clinical_terms(floor.clinical)
    return words(f"decision.floor-{floor.metric}", bound=floor.bound, complement=1 - floor.bound)


def outcome_in_words(point: OperatingPoint, words: Words, weight_name: str = "") -> str:
    """The two main metrics at a threshold, as a clause."""
    if not point.flagged:
        return words("decision.outcome-nothing")
    if not point.positives:
        return words("decision.outcome-no-positives")
    outcome = words("decision.outcome", point=point)
    if weight_name:
        return words("decision.outcome-weighted", name=weight_name, outcome=outcome)
    return outcome


def rows_flagged_in_words(rows: OperatingPoint, words: Words) -> str:
    """What a threshold does to the rows at hand, counted one by one."""
    return words(
        "decision.rows", flagged=rows.flagged, rows=rows.total, tp=rows.tp, positives=rows.positives
    )


def population_in_words(choice: Choice, words: Words) -> str:
    """What a threshold does in the population of a sample; empty if the rows are not a sample."""
    if (population := choice.details.population) is None:
        return ""
    counts = {name: getattr(population, name) for name in ("flagged", "total", "tp", "fn")}
    return words(
        "decision.population" if choice.measures_recall else "decision.population-found", **counts
    )


def expected_in_words(
    interval: Callable[[str], Interval], metrics: Iterable[str], words: Words
) -> list[str]:
    """For each metric that is defined: "Expected precision: 72% (95% CI 69% to 75%)."."""
    parts = []
    for metric in metrics:
        if math.isnan((found := interval(metric)).estimate):
            continue
        name = words(f"decision.expected-{metric}")
        percents = words.percents(found)
        figure = words("decision.expected", name=name, **percents)
        bounded = words("decision.with-interval", figure=figure, **percents)
        parts.append(f"{figure}." if math.isnan(found.low) else bounded)
    return parts


def _reported_metric(floor: Floor) -> str:
    return "specificity" if floor.clinical and floor.metric == "fpr" else floor.metric


def forecast_in_words(choice: Choice, words: Words) -> str:
    """The metrics expected on new rows, as one paragraph."""
    return " ".join(forecast_lines(choice, words))


def forecast_lines(choice: Choice, words: Words) -> list[str]:
    """The metrics expected on new rows: the usual two, and those that the goal bounds."""
    if choice.expected is None or (point := choice.point) is None:
        return []
    words = in_terms_of(choice.goal, words)
    if not (point.flagged and point.positives):
        return [words("decision.observed-outcome", outcome=outcome_in_words(point, words)) + "."]
    usual = ["recall", "specificity"] if words.clinical else ["precision", "recall"]
    metrics = dict.fromkeys([*usual, *map(_reported_metric, choice.goal.floors)])
    unknown = []
    if not choice.measures_recall:
        del metrics["recall"]
        found = choice.interval("recall")
        low, high = words.percent(found.low, 0), words.percent(found.high, 0)
        unknown = [words("decision.recall-unknown", low=low, high=high)]
    words = words.weighted_by(choice.weight_name)
    return expected_in_words(choice.interval, metrics, words) + unknown


def tradeoff_in_words(choice: Choice, words: Words) -> str:
    """A note when another goal or ranking would do much better on these rows; or nothing."""
    npv = max((floor.bound for floor in choice.goal.floors if floor.metric == "npv"), default=None)
    if npv is not None and choice.point is not None and choice.point.baseline_accuracy >= npv:
        return words("decision.npv-trivial", npv=words.percent(choice.point.baseline_accuracy, 2))
    lower, cost = choice.details.cost_by_amount, choice.value
    if lower is not None and cost is not None and lower < 0.85 * cost:
        return words("decision.price-cost", lower=lower, cost=cost)
    shown, kept = choice.details.unpromised_value, choice.value
    if shown is None or kept is None or shown < max(1.25 * kept, kept + 0.1):
        return ""
    name = measure_in_words(choice.goal, words)
    return words("decision.guarantee-cost", name=name, shown=shown, kept=kept)


def caveats_in_words(choice: Choice, words: Words) -> list[str]:
    """The findings that make a choice unreliable."""
    if not (caveats := choice.details.caveats):
        return []
    from seuil.diagnosis.findings import CODES, Finding

    found = (Finding(code, dict(values)) for code, values in caveats if code in CODES)
    return [words("decision.caveat", finding=sentence(finding, words)) for finding in found]


def guarantee_in_words(choice: Choice, words: Words) -> str:
    """What a chosen threshold guarantees, as one paragraph; empty if its goal has no floor."""
    return _paragraph(*_guarantee_lines(choice, words), _why_approximate(choice, words))


def _guarantee_lines(choice: Choice, words: Words) -> list[str]:
    return [
        words(
            "decision.no-guarantee"
            if floor.confidence_level is None
            else "decision.guarantee-approximate"
            if choice.approximate
            else "decision.guarantee",
            floor=floor_in_words(floor, words),
            confidence=floor.confidence_level,
        )
        for floor in choice.goal.floors
        if choice.chosen
    ]


def _why_approximate(choice: Choice, words: Words) -> str:
    if not (choice.approximate and choice.chosen and choice.point):
        return ""
    if choice.weight_name:
        return words("decision.approximate-weighted", name=choice.weight_name)
    # Only weights make the confusion matrix hold floats.
    cause = "reweighted" if isinstance(choice.point.tp, float) else "groups"
    return words(f"decision.approximate-{cause}")


def wider_interval_in_words(choice: Choice, words: Words) -> str:
    """Why a confidence interval extends past a guaranteed floor; empty if none does."""
    if not choice.proved or choice.expected is None:
        return ""
    for floor in choice.goal.floors:
        found = choice.interval(floor.metric)
        worst = found.low if floor.is_minimum else found.high
        if floor.confidence_level and not math.isnan(worst) and not floor.holds(worst):
            bound = floor.bound if _reported_metric(floor) == floor.metric else 1 - floor.bound
            return words("decision.wider-interval", confidence=floor.confidence_level, bound=bound)
    return ""


def choice_sentence(choice: Choice, words: Words) -> str:
    return "\n".join(choice_lines(choice, words))


def choice_lines(choice: Choice, words: Words) -> list[str]:
    """The rule, each expected metric, each guarantee, then the notes and the warnings."""
    rows, caveats = choice.details.rows, caveats_in_words(choice, words)
    if choice.threshold is None:  # one paragraph, because errors and warnings quote it
        return [_paragraph(_shortfall(choice, words), cap_in_words(choice, words), *caveats)]
    if choice.threshold == math.inf and choice.chosen and not (rows and rows.flagged):
        rule = words("decision.rule-nothing", goal=goal_in_words(choice.goal, words))
        return [
            _paragraph(rule, words("decision.over-budget") * choice.goal.is_flag_budget),
            *caveats,
        ]
    lines = [
        _rule_in_words(choice, words),
        _paragraph(cap_in_words(choice, words), words("decision.negated") * choice.score_negated),
        *forecast_lines(choice, words),
        rows_flagged_in_words(rows, words) if rows and choice.weight_name else "",
        population_in_words(choice, words),
        *(verdict_in_words(check, words, choice.approximate) for check in choice.floor_checks),
        *_guarantee_lines(choice, words),
        _why_approximate(choice, words),
        wider_interval_in_words(choice, words),
        tradeoff_in_words(choice, words),
        *caveats,
    ]
    return list(filter(None, lines))


def _paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def rule_key(threshold: float, flags: bool) -> str:
    """Which phrase states a threshold: an infinite one is no number to compare scores with."""
    if threshold == math.inf:
        return "rule-infinite" if flags else "rule-nothing"
    return "rule-everything" if threshold == -math.inf else "rule"


def _rule_in_words(choice: Choice, words: Words) -> str:
    key = rule_key(choice.threshold or 0, bool(choice.point and choice.point.flagged))
    if not choice.chosen:
        return words(f"summary.{key}", threshold=choice.threshold) + "."
    goal = goal_in_words(choice.goal, words)
    return words(f"decision.{key}", threshold=choice.threshold, goal=goal)


def cap_in_words(choice: Choice, words: Words) -> str:
    """A choice's cap; empty if it has none."""
    if choice.at_most is None:
        return ""
    return words("decision.cap-day" if choice.per_day else "decision.cap", k=choice.at_most)


def lowered_recall_sentence(lowered: LoweredRecall, words: Words) -> str:
    floor = floor_in_words(lowered.floor, words)
    return words("decision.lowered-recall", **lowered.main_fields() | {"floor": floor})


def verdict_in_words(check: FloorCheck, words: Words, approximate: bool) -> str:
    """Whether the rows prove a floor at a given threshold, reject it, or do neither."""
    floor = check.floor
    kept = "read" if not floor.confidence_level else "kept-approximate" if approximate else "kept"
    key = {KEPT: kept, BROKEN: "broken", NOT_SHOWN_BROKEN: "open", None: "undefined"}[check.verdict]
    wanted = floor_in_words(floor, words)
    return words(f"decision.check-{key}", floor=wanted, confidence=floor.confidence_level)


def floor_check_sentence(check: FloorCheck, words: Words) -> str:
    verdict = verdict_in_words(check, words, bool(check.weight_name))
    if check.verdict is None:
        return verdict
    words = in_terms_of(check.floor, words.weighted_by(check.weight_name))
    name, found = words.metric(check.floor.metric), check.interval
    return f"{verdict} {words('decision.check-figure', name=name, **words.percents(found))}"


def _shortfall(choice: Choice, words: Words) -> str:
    shortfall = choice.shortfall
    assert shortfall is not None
    floor = shortfall.floor
    if floor is None and shortfall.reason == "undefined" and choice.goal.is_flag_budget:
        return words("decision.over-budget")  # even an infinite threshold flags infinite scores
    if floor is None:
        return words(f"decision.unmet-{shortfall.reason}", goal=goal_in_words(choice.goal, words))
    key = "decision.not-proved" if shortfall.reason == "too-few-rows" else "decision.not-reached"
    wanted = floor_in_words(floor, words)
    parts = [words(key, floor=wanted, confidence=floor.confidence_level)]
    if shortfall.best_bound is not None:
        key = "decision.best-guaranteed" if floor.confidence_level else "decision.best-observed"
        parts.append(
            words(key, floor=floor_in_words(floor.with_bound(shortfall.best_bound), words))
        )
    if (point := shortfall.best_point) is not None:
        counts = {"tp": point.tp, "positives": point.positives, "flagged": point.flagged}
        parts.append(words("decision.best-finds", **counts))
    if shortfall.more_rows is not None:
        parts.append(_lacking_labels(shortfall, wanted, words))
    elif shortfall.best_bound is None:
        parts.append(words("decision.no-bound"))
    elif shortfall.reason == "too-few-rows":
        parts.append(words("decision.no-labels-help", floor=wanted))
    return " ".join(parts)


def _lacking_labels(shortfall: Shortfall, floor: str, words: Words) -> str:
    counts = {"positives": shortfall.more_positives, "negatives": shortfall.more_negatives}
    parts = [
        words(f"decision.more-{name}", floor=floor, rows=n)
        for name, n in counts.items()
        if n is not None
    ]
    if shortfall.more_rows is not None:
        parts.append(
            words(
                f"decision.label-{shortfall.rows_to_label}", floor=floor, rows=shortfall.more_rows
            )
        )
    return " ".join(parts)


def measure_in_words(goal: Goal, words: Words) -> str:
    """The name of a goal's value: "F0.5", "Recall", "Mean cost of a row"."""
    if beta := re.fullmatch(r"f([\d.]+)", goal.measure):
        return f"F{words.number(float(beta[1]))}"
    built_in = goal.measure in ("precision", "recall", "cost", "youden", "mcc", "specificity")
    return in_terms_of(goal, words).metric(goal.measure) if built_in else goal.measure


def difference_in_words(difference: Difference, goal: Goal, words: Words) -> str:
    """Which of two models is better on one figure, or that the difference is not significant."""
    if difference.metric != str(goal):
        metric = words(f"summary.{difference.metric}")
    else:
        metric = words("summary.own-thresholds", measure=measure_in_words(goal, words))
    first, second, p_value = difference.first, difference.second, difference.p_value
    if math.isnan(p_value):
        return words("summary.incomparable", metric=metric, first=first, second=second)
    estimate, low, high = difference.estimate, difference.low, difference.high
    if difference.better == second:
        first, second, estimate, low, high = second, first, -estimate, -high, -low
    evidence = words(
        "summary.evidence",
        first=first,
        second=second,
        estimate=estimate,
        low=low,
        high=high,
        sign="=" if p_value >= 0.001 else "<",
        p=max(p_value, 0.001),
    )
    if p_value > difference.unadjusted_p_value and not low <= 0 <= high and not difference.better:
        evidence = words("summary.adjusted", evidence=evidence)
    key = "summary.cannot-tell" if difference.better is None else "summary.better"
    return words(key, metric=metric, name=difference.better, evidence=evidence)
