"""A comparison of balancing methods, as charts."""

from __future__ import annotations

import math

from seuil.inference.paired import Difference
from seuil.learning.balancing_comparison import BalancingComparison
from seuil.presentation.charts import theme
from seuil.presentation.charts.estimates import Estimate, estimates_chart
from seuil.presentation.charts.theme import Spec
from seuil.presentation.text.balancing import method_name, signed
from seuil.presentation.text.sentences import measure_in_words
from seuil.presentation.text.words import Words

_COLOURS = {"better": theme.SERIES[1], "worse": theme.SERIES[2], "same": theme.MUTED}


def balancing_chart(comparison: BalancingComparison, words: Words) -> Spec:
    """Each method's difference from no balancing, both at their own thresholds."""
    methods = comparison.methods.values()
    rows = [_row(m.name, m.gain, words, _COLOURS[m.standing]) for m in methods if m.gain]
    key = "balancing.chart-no-help" if comparison.best == "none" else "balancing.chart-helps"
    title = words(key, name=method_name(comparison.best, words))
    measure = measure_in_words(comparison.goal, words)
    return _differences(title, words("balancing.chart-about"), rows, measure, words)


def ranking_chart(comparison: BalancingComparison, words: Words) -> Spec:
    """The same for average precision, which no threshold affects."""
    gains = {name: method.gain_in_average_precision for name, method in comparison.methods.items()}
    rows = [_row(name, gain, words, theme.MUTED) for name, gain in gains.items() if gain]
    lower = sum(row.value < 0 for row in rows)
    title = words("balancing.ranking-title", lower=lower, count=len(rows))
    measure = words("summary.average_precision")
    return _differences(title, words("balancing.ranking-about"), rows, measure, words)


def _row(name: str, gain: Difference, words: Words, colour: str) -> Estimate:
    figure = signed(gain.estimate, words)
    return Estimate(method_name(name, words), gain.estimate, gain.low, gain.high, figure, colour)


def _differences(title: str, about: str, rows: list[Estimate], measure: str, words: Words) -> Spec:
    if not rows:
        return theme.blank(title)
    ends = [0, *(end for row in rows for end in (row.low, row.high) if math.isfinite(end))]
    margin = 0.04 * (max(ends) - min(ends)) or 0.01
    across = words("balancing.chart-axis", measure=measure)
    # The figures stand on the right, clear of the line at zero.
    axis = theme.axis("x", across, words, (min(ends) - margin, max(ends) + 4 * margin))
    return estimates_chart(title, about, rows, axis, reference=0)
