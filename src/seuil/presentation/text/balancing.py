"""A comparison of balancing methods, as a verdict and a table."""

from __future__ import annotations

from seuil.learning.balancing_comparison import BalancingComparison, Method
from seuil.presentation.text.findings import time_grouping_in_words
from seuil.presentation.text.sentences import measure_in_words
from seuil.presentation.text.words import Words, phrases

#: At 0.5, a method must add this much F1 for the verdict to say that tuning is enough.
_MIN_F1_GAIN_AT_HALF = 0.02


def method_name(name: str, words: Words) -> str:
    """A method's name in words; a sampler object goes by its class."""
    return " + ".join(
        words(f"balancing.method-{part}") if f"method-{part}" in phrases("balancing") else part
        for part in name.split("+")
    )


def balancing_verdict(comparison: BalancingComparison, words: Words) -> str:
    """Whether balancing helps, and whether it only seems to at a threshold of 0.5."""
    methods = list(comparison.methods.values())
    plain, best = comparison["none"], comparison[comparison.best]
    measure = measure_in_words(comparison.goal, words)
    if (gain := best.gain) is not None:
        name = method_name(best.name, words)
        parts = [words("balancing.helps", name=name, measure=measure, gain=gain)]
    elif all(method.value is None for method in methods):
        parts = [words("balancing.none-meets", count=len(methods) - 1)]
    else:
        parts = [words("balancing.no-help", count=len(methods) - 1, measure=measure)]
        best_at_half = max(methods, key=lambda method: method.at_half.f1)
        before, after = plain.at_half.f1, best_at_half.at_half.f1
        if after > before + _MIN_F1_GAIN_AT_HALF:
            name = method_name(best_at_half.name, words)
            parts.append(words("balancing.illusion", name=name, before=before, after=after))
    if worse := [method_name(m.name, words) for m in methods if m.standing == "worse"]:
        parts.append(words("balancing.harms", names=words.join(worse)))
    if comparison.skipped:
        names = [method_name(name, words) for name in comparison.skipped]
        parts.append(words("balancing.skipped", names=words.join(names)))
    if comparison.weight_name:
        parts.append(words("balancing.weighted", weight=comparison.weight_name))
    if comparison.class_weighted:
        parts.append(words("balancing.class-weighted"))
    if comparison.time_grouping:
        parts.append(time_grouping_in_words(comparison.time_grouping, words))
    return " ".join(parts)


def balancing_table(
    comparison: BalancingComparison, words: Words
) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each method."""
    header = [
        words("balancing.method"),
        words("summary.average_precision"),
        words("balancing.at-half"),
        words("balancing.tuned", measure=measure_in_words(comparison.goal, words)),
        words("balancing.against-none"),
    ]

    def row(method: Method) -> list[str]:
        value = words("balancing.unmet") if method.value is None else words.decimal(method.value)
        gap = ""
        if (gain := method.gain) is not None:
            low, high = words.decimal(gain.low), words.decimal(gain.high)
            gap = words("summary.bounds", estimate=signed(gain.estimate, words), low=low, high=high)
        figures = map(words.decimal, (method.average_precision, method.at_half.f1))
        return [method_name(method.name, words), *figures, value, gap]

    return header, [row(method) for method in comparison.methods.values()]


def signed(value: float, words: Words) -> str:
    """A difference, with its sign."""
    return "+" * (value >= 0.0005) + words.decimal(value)
