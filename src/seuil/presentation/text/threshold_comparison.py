"""Champion against challenger, in words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from seuil.evaluation.threshold_comparison import ThresholdComparison
from seuil.inference.paired import Difference
from seuil.presentation.text.words import Words, decimals

if TYPE_CHECKING:
    from seuil.presentation.text.console import Printer


def threshold_comparison_sentence(comparison: ThresholdComparison, words: Words) -> str:
    """For each challenger, a line that names the two thresholds, then a line for each result."""
    return "\n".join(
        line
        for opening, differences, swaps in challengers_in_words(comparison, words)
        for line in (opening, *differences, *swaps)
    )


def print_threshold_comparison(comparison: ThresholdComparison, printer: Printer) -> None:
    """The same lines, under a heading."""
    printer.heading(printer.words("comparison.title"))
    for opening, differences, swaps in challengers_in_words(comparison, printer.words):
        printer.say(opening)
        printer.bullets([*differences, *swaps])


def challengers_in_words(
    comparison: ThresholdComparison, words: Words
) -> list[tuple[str, list[str], list[str]]]:
    """For each challenger: the two thresholds, its differences, and its swap set."""
    words, champion = words.weighted_by(comparison.weight_name), comparison.champion
    swaps, sampled = comparison.swaps, "-sampled" * comparison.is_sample
    return [
        (
            words(
                "comparison.pair",
                first=name,
                first_threshold=point.threshold,
                second=champion,
                second_threshold=comparison.points[champion].threshold,
            ),
            [_difference(comparison, d, words) for d in comparison.differences if d.first == name],
            [
                words(f"comparison.{'swap' if swap.rows else 'no-swap'}{sampled}", swap=swap)
                for swap in swaps
                if name in (swap.flagged_by, swap.not_flagged_by)
            ],
        )
        for name, point in comparison.points.items()
        if name != champion
    ]


def signed(value: float, digits: int, words: Words) -> str:
    """A difference, with its sign unless it is 0."""
    return "+" * (round(value, digits) > 0) + words.decimal(value, digits)


def _difference(comparison: ThresholdComparison, found: Difference, words: Words) -> str:
    if math.isnan(found.estimate):
        return words(f"comparison.undefined-{found.metric}", metric=words.metric(found.metric))
    values = [comparison.value(name, found.metric) for name in (found.first, found.second)]
    ends = found.estimate, found.low, found.high
    if found.metric == "alerts":
        metric = words("comparison.alerts" + "-sampled" * comparison.is_sample)
        shown = [words.decimal(value, 0) for value in values]
        difference, low, high = (signed(end, 0, words) for end in ends)
    else:
        digits = decimals(100 * (found.high - found.low), 1)
        metric = words("comparison.metric", metric=words.metric(found.metric))
        shown = [words.percent(value, digits) for value in values]
        estimate, low, high = (signed(100 * end, digits, words) for end in ends)
        difference = words("comparison.points", estimate=estimate)
    alpha = 1 - found.confidence_level
    verdict = "significant" if found.p_value < alpha else "not-significant"
    if found.unadjusted_p_value < alpha <= found.p_value:
        verdict = "not-after-correction"
    names = {"first": found.first, "second": found.second}
    return " ".join(
        [
            words(
                "comparison.values",
                metric=metric,
                first_value=shown[0],
                second_value=shown[1],
                **names,
            ),
            words(
                f"comparison.{verdict}",
                difference=difference,
                confidence=found.confidence_level,
                low=low,
                high=high,
            ),
        ]
    )
