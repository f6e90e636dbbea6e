"""The scores of each class, coloured by outcome."""

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.types import Floats, Values
from seuil.diagnosis.distribution import Distribution
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, records
from seuil.presentation.text.findings import near_in_words
from seuil.presentation.text.words import Words

#: Each class's outcome below the threshold and from it up, and the way that its bars point.
CLASSES = {"positives": ("fn", "tp", 1), "negatives": ("tn", "fp", -1)}
_GAP = 0.08
_TICKS = np.array([1, 0.5, 0.25, 0.1, 0.05, 0.01])


def boundary(distribution: Distribution, side: str, unflagged: Values) -> Floats:
    """The score where a class's bars change colour, so that each colour covers its share of rows.

    This lies in the threshold's bin, and leaves tied rows on the side where they are counted.
    """
    below = np.append([0], getattr(distribution, side).cumsum())
    return np.asarray(np.interp(unflagged, below, distribution.edges))


def own_threshold_chart(distribution: Distribution, words: Words) -> Spec:
    return distribution_chart(distribution, words, chosen=True)


def distribution_chart(distribution: Distribution, words: Words, *, chosen: bool) -> Spec:
    """Positives above and negatives below. If `chosen`, the threshold is drawn and described."""
    words, edges = words.weighted_by(distribution.weight_name), distribution.edges
    gap = _GAP * (edges[1] / 2 - edges[0] / 2) * 2
    lows, highs = edges[:-1] + gap, edges[1:] - gap
    names = {cell: words(f"charts.{cell}") for cell in theme.OUTCOMES}
    bars, tallest = [], {}
    for side, (under, over, way) in CLASSES.items():
        counts = getattr(distribution, side)
        shares = np.nan_to_num(ratio(counts, counts.sum()))
        cut = boundary(distribution, side, getattr(distribution, under).sum()).clip(lows, highs)
        for cell, start, end in ((under, lows, cut), (over, cut, highs)):
            seen = (shares > 0) & (start < end)
            y = way * shares[seen]
            bars += records(x=start[seen], x2=end[seen], y=y, y2=0, series=names[cell])
        tallest[way] = shares.max()

    # Beyond its bars, each class has room for its name.
    room = sum(share**0.5 for share in tallest.values()) / 11
    top, bottom = (way * (tallest[way] ** 0.5 + room) ** 2 for way in (1, -1))
    palette = {names[cell]: colour for cell, colour in theme.OUTCOMES.items()}
    sides = [words(f"summary.{side}") for side in CLASSES]
    label = {"align": "right", "color": theme.INK, "fontWeight": "bold"}
    layers = [
        theme.layer("rect", bars, x2="x2", y2="y2", color=theme.colours(palette, "square")),
        theme.line(records(x=edges[[0, -1]], y=0), {"color": "white", "strokeWidth": 1}),
        theme.text(records(x=edges[-1], y=top, text=sides[0]), baseline="top", **label),
        theme.text(records(x=edges[-1], y=bottom, text=sides[1]), baseline="bottom", **label),
    ]
    if chosen and edges[0] <= distribution.threshold <= edges[-1]:
        layers.append(theme.guide([distribution.threshold] * 2, [bottom, top]))
    return theme.chart(
        near_in_words(distribution, words)
        if chosen
        else words("findings.chart-distribution-title"),
        words("findings.chart-distribution-about"),
        layers,
        x=theme.axis("x", words("charts.score"), words, (edges[0], edges[-1]), grid=False),
        y=_mirrored_axis(bottom, top, words),
    )


def _mirrored_axis(bottom: float, top: float, words: Words) -> Spec:
    """Shares on a square-root scale, where a class's thin tail shows beside its peak."""
    ticks = [0.0]
    room = (top**0.5 + (-bottom) ** 0.5) / 12
    for tick in _TICKS[::-1].tolist():
        if tick**0.5 - ticks[-1] ** 0.5 > room:
            ticks.append(tick)
    values = [tick for tick in sorted({*ticks, *(-t for t in ticks[1:])}) if bottom <= tick <= top]
    sign = "'%'" if words.lang == "en" else "'\u00a0%'"
    y = theme.axis(
        "y",
        words("findings.chart-class-share"),
        words,
        (bottom, top),
        values=values,
        tickCount=len(values),
        labelExpr=f"round(100 * abs(datum.value)) + {sign}",
    )
    y["scale"]["type"] = "sqrt"
    return y
