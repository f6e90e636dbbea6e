"""Champion against challenger: the differences in precision and recall, with their intervals."""

import math

from seuil.evaluation.threshold_comparison import ThresholdComparison
from seuil.presentation.charts import theme
from seuil.presentation.charts.estimates import Estimate, estimates_chart
from seuil.presentation.text.threshold_comparison import signed
from seuil.presentation.text.words import Words, decimals


def threshold_comparison_chart(comparison: ThresholdComparison, words: Words) -> theme.Spec:
    """A row for each metric of each challenger."""
    words = words.weighted_by(comparison.weight_name)
    rows = [
        Estimate(
            words("comparison.chart-row", metric=words.metric(found.metric), name=found.first),
            100 * found.estimate,
            100 * found.low,
            100 * found.high,
            signed(100 * found.estimate, decimals(100 * (found.high - found.low), 1), words),
        )
        for found in comparison.differences
        if found.metric != "alerts" and not math.isnan(found.estimate)
    ]
    if not rows:
        return theme.blank(words("comparison.chart-undefined"))
    about = [
        words("comparison.chart-about"),
        words("charts.bars", confidence=comparison.differences[0].confidence_level),
        words("charts.shares"),
    ]
    reach = max(max(-row.low, row.high) for row in rows) or 1
    return estimates_chart(
        words("comparison.chart-title", champion=comparison.champion),
        " ".join(filter(None, about)),
        rows,
        theme.axis("x", None, words, (-reach, reach)),
        reference=0,
    )
