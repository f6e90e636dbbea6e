"""A comparison of balancing methods, as a verdict, a table and charts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from seuil.presentation.charts import as_altair, theme
from seuil.presentation.charts.estimates import Estimate, estimates_chart
from seuil.presentation.charts.theme import Spec
from seuil.presentation.sentences import measure_in_words
from seuil.presentation.words import Words, phrases

if TYPE_CHECKING:
    from seuil.inference.paired import Difference
    from seuil.learning.comparison import BalancingComparison, Method

_COLOURS = {"better": theme.SERIES[1], "worse": theme.SERIES[2], "same": theme.MUTED}
#: At 0.5, a method must add this much F1 for the verdict to explain the illusion.
_ILLUSION = 0.02


def method_name(name: str, words: Words) -> str:
    """A method's name in words; a sampler object goes by its class."""
    return " + ".join(
        words(f"training.method-{part}") if f"method-{part}" in phrases("training") else part
        for part in name.split("+")
    )


def balancing_verdict(comparison: BalancingComparison, lang: str = "en") -> str:
    """Whether balancing helps, and why it may seem to."""
    words, methods = Words(lang), list(comparison.methods.values())
    plain, best = comparison["none"], comparison[comparison.best]
    measure = measure_in_words(comparison.goal, words)
    if (gain := best.gain) is not None:
        name = method_name(best.name, words)
        parts = [words("training.helps", name=name, code=best.name, measure=measure, gain=gain)]
    elif all(method.value is None for method in methods):
        parts = [words("training.none-meets", count=len(methods) - 1)]
    else:
        parts = [words("training.no-help", count=len(methods) - 1, measure=measure)]
        flattered = max(methods, key=lambda method: method.at_half.f1)
        before, after = plain.at_half.f1, flattered.at_half.f1
        if after > before + _ILLUSION:
            name = method_name(flattered.name, words)
            parts.append(words("training.illusion", name=name, before=before, after=after))
    if worse := [method_name(m.name, words) for m in methods if m.standing == "worse"]:
        parts.append(words("training.harms", names=words.join(worse)))
    if comparison.skipped:
        names = [method_name(name, words) for name in comparison.skipped]
        parts.append(words("training.skipped", names=words.join(names)))
    return " ".join(parts)


def balancing_table(
    comparison: BalancingComparison, words: Words
) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each method."""
    header = [
        words("training.method"),
        words("summary.average_precision"),
        words("training.at-half"),
        words("training.tuned", measure=measure_in_words(comparison.goal, words)),
        words("training.against-none"),
    ]

    def row(method: Method) -> list[str]:
        value = words("training.unmet") if method.value is None else words.decimal(method.value)
        gap = ""
        if (gain := method.gain) is not None:
            low, high = words.decimal(gain.low), words.decimal(gain.high)
            gap = words(
                "summary.bounds", estimate=_signed(gain.estimate, words), low=low, high=high
            )
        figures = map(words.decimal, (method.average_precision, method.at_half.f1))
        return [method_name(method.name, words), *figures, value, gap]

    return header, [row(method) for method in comparison.methods.values()]


def _signed(value: float, words: Words) -> str:
    return "+" * (value >= 0.0005) + words.decimal(value)


def balancing_chart(comparison: BalancingComparison, words: Words) -> Spec:
    """Each method's difference from no balancing, both at their own thresholds."""
    methods = comparison.methods.values()
    rows = [_row(m.name, m.gain, words, _COLOURS[m.standing]) for m in methods if m.gain]
    key = "training.chart-no-help" if comparison.best == "none" else "training.chart-helps"
    title = words(key, name=method_name(comparison.best, words))
    measure = measure_in_words(comparison.goal, words)
    return _differences(title, words("training.chart-about"), rows, measure, words)


def ranking_chart(comparison: BalancingComparison, words: Words) -> Spec:
    """The same for average precision, which no threshold affects."""
    gains = {name: method.gain_in_average_precision for name, method in comparison.methods.items()}
    rows = [_row(name, gain, words, theme.MUTED) for name, gain in gains.items() if gain]
    lower = sum(row.value < 0 for row in rows)
    title = words("training.ranking-title", lower=lower, count=len(rows))
    measure = words("summary.average_precision")
    return _differences(title, words("training.ranking-about"), rows, measure, words)


def _row(name: str, gain: Difference, words: Words, colour: str) -> Estimate:
    figure = _signed(gain.estimate, words)
    return Estimate(method_name(name, words), gain.estimate, gain.low, gain.high, figure, colour)


def _differences(title: str, about: str, rows: list[Estimate], measure: str, words: Words) -> Spec:
    if not rows:
        return theme.blank(title)
    ends = [0, *(end for row in rows for end in (row.low, row.high) if math.isfinite(end))]
    margin = 0.04 * (max(ends) - min(ends)) or 0.01
    across = words("training.chart-axis", measure=measure)
    # The figures stand on the right, clear of the line at zero.
    axis = theme.axis("x", across, words, (min(ends) - margin, max(ends) + 4 * margin))
    return estimates_chart(title, about, rows, axis, reference=0)


def plot_balancing(comparison: BalancingComparison, lang: str = "en") -> Any:
    """The first of those, as an Altair chart."""
    return as_altair(balancing_chart(comparison, Words(lang)))
