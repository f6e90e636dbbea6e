"""Estimates with their intervals: a figure, a difference, a summary, segments, gaps or bands."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from seuil.core.confusion import LIKELIHOOD_RATIOS, check_metric
from seuil.evaluation.segments import Gaps, Segment, Segments
from seuil.evaluation.summaries import Deciles, Summary
from seuil.inference.intervals import Interval
from seuil.inference.paired import Difference
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, records
from seuil.presentation.text.summary import segment_name, worst_segments
from seuil.presentation.text.words import Words, abbreviations

_ROW_HEIGHT = 40
#: More rows than this cannot be read as one picture.
MOST_ROWS = 20
#: These ratios have no place on an axis that ends at 1.
_UNBOUNDED = (*LIKELIHOOD_RATIOS, "lift")


class Estimate(NamedTuple):
    """One row: its name, its dot and bar, and the figure in words."""

    label: str
    value: float
    low: float
    high: float
    figure: str
    color: str = theme.INK


def estimates_chart(
    title: str, about: str, rows: Sequence[Estimate], x: Spec, reference: float | None = None
) -> Spec:
    """A dot and a bar for each row, along the axis `x`. Names stand above, to fit a phone."""
    left, right = x["scale"]["domain"]
    y = [number + 0.7 for number in range(len(rows))]
    figures = [row.figure for row in rows]
    room = theme.FULL_WIDTH - 12 - 7 * max(map(len, figures))
    labels = abbreviations((row.label for row in rows), max(room // 7, 12))
    track = {"type": "rule", "color": theme.GRID, "strokeWidth": 2}
    layers = [
        theme.layer(track, records(x=left, x2=right, y=y), x2="x2"),
        *dots_and_bars(rows, y),
        theme.text(records(x=left, y=y, text=labels), align="left", dy=-14, color=theme.INK),
        theme.text(
            records(x=right, y=y, text=figures),
            align="right",
            dy=-14,
            color=theme.INK,
            fontWeight="bold",
        ),
    ]
    if reference is not None:
        layers.insert(0, theme.guide([reference] * 2, [0, len(rows)], theme.FAINT))
    return theme.chart(
        title,
        about,
        layers,
        height=_ROW_HEIGHT * len(rows),
        width=theme.FULL_WIDTH,
        x=x | {"axis": x["axis"] | {"grid": False}},
        y=theme.bare_axis("y", (len(rows), 0)),
    )


def dots_and_bars(rows: Sequence[Estimate], y: Sequence[float]) -> list[Spec]:
    """Each estimate over its interval, at the height `y`."""
    _, values, lows, highs, _, colors = zip(*rows, strict=True) if rows else [()] * 6
    color = {"field": "color", "type": "nominal", "scale": None}
    bar = {"type": "rule", "strokeWidth": 6, "strokeCap": "round", "opacity": 0.4}
    dot = {"type": "circle", "size": 90, "opacity": 1}
    return [
        theme.layer(bar, records(x=lows, x2=highs, y=y, color=colors), x2="x2", color=color),
        theme.layer(dot, records(x=values, y=y, color=colors), color=color),
    ]


def _bars(confidence_level: float, words: Words) -> str:
    return f"{words('charts.bars', confidence=confidence_level)} {words('charts.shares')}".strip()


def _row(label: str, found: Interval | Difference, words: Words) -> Estimate:
    return Estimate(label, found.estimate, found.low, found.high, words.decimal(found.estimate))


def _axis(rows: Sequence[Estimate], words: Words, *ends: float) -> Spec:
    spanned = [*ends, *(v for row in rows for v in row[1:4] if math.isfinite(v))]
    low, high = min(spanned), max(spanned)
    return theme.axis("x", None, words, (low, high if high > low else low + 1))


def interval_chart(found: Interval, words: Words) -> Spec:
    name = words.metric(found.metric)
    rows = [_row(name, found, words)]
    return estimates_chart(
        words("charts.interval-title", name=name, low=found.low, high=found.high),
        words("charts.bars", confidence=found.confidence_level),
        rows,
        _axis(rows, words, 0, 1),
    )


def difference_chart(found: Difference, words: Words) -> Spec:
    name = words.metric(found.metric)
    rows = [_row(words("charts.minus", first=found.first, second=found.second), found, words)]
    verdict = "charts.cannot-tell" if found.better is None else "charts.better"
    return estimates_chart(
        words(verdict, metric=name, name=found.better),
        words("charts.bars", confidence=found.confidence_level),
        rows,
        _axis(rows, words, 0),
        reference=0,
    )


def segment_chart(segment: Segment, words: Words) -> Spec:
    rows = [_row(words.metric(m), found, words) for m, found in segment.intervals.items()]
    return estimates_chart(
        words("charts.segment-title", name=segment_name(segment.name, words), rows=segment.rows),
        words("charts.bars", confidence=segment.intervals["recall"].confidence_level),
        rows,
        _axis(rows, words, 0, 1),
    )


def segments_chart(segments: Segments, words: Words, metric: str = "recall") -> Spec:
    """A metric in each segment, or in the worst of many. The title's range covers them all."""
    everyone = segments.segments
    metric = check_metric(metric, everyone[0].intervals)
    names = [segment_name(each.name, words) for each in everyone]
    rows = {
        id(each): _row(name, each.intervals[metric], words)
        for each, name in zip(everyone, names, strict=True)
    }
    title = words.metric(metric)
    if defined := [row for row in rows.values() if not math.isnan(row.value)]:
        low, high = (pick(defined, key=lambda row: row.value) for pick in (min, max))
        same = low.figure == high.figure
        title = words(
            f"charts.segments-{'same' if same else 'title'}", metric=title, low=low, high=high
        )
    about = _bars(everyone[0].intervals[metric].confidence_level, words)
    shown = list(rows.values())
    if len(everyone) > MOST_ROWS:
        shown = [rows[id(each)] for each in worst_segments(everyone, metric, MOST_ROWS)]
        about += " " + words("charts.worst", shown=MOST_ROWS, count=len(everyone))
    return estimates_chart(title, about, shown, _axis(shown, words, 0, 1))


def gaps_chart(gaps: Gaps, words: Words) -> Spec:
    defined = [gap for gap in gaps.gaps if not math.isnan(gap.difference)]
    if not defined:
        return theme.blank(words("charts.no-gaps"))
    rows = []
    for gap in defined:
        ends = abbreviations((segment_name(end, words) for end in (gap.highest, gap.lowest)), 14)
        label = words("charts.gap", metric=words.metric(gap.metric), first=ends[0], second=ends[1])
        bounds = gap.difference, gap.difference_low, gap.difference_high
        rows.append(Estimate(label, *bounds, words.decimal(gap.difference)))
    surest = max(defined, key=lambda gap: gap.difference_low)
    title = words(
        "charts.gaps-title" if surest.difference_low > 0 else "charts.gaps-unsure",
        metric=words.metric(surest.metric),
        gap=surest.difference,
    )
    about = f"{words('charts.gaps-about')} {_bars(gaps.confidence_level, words)}"
    return estimates_chart(title, about, rows, _axis(rows, words, 0), reference=0)


def summary_chart(summary: Summary, words: Words) -> Spec:
    rows = [
        _row(words.metric(name), found, words)
        for name, found in summary.intervals.items()
        if name not in _UNBOUNDED
    ]
    found = {name: summary[name].estimate for name in ("recall", "specificity")}
    return estimates_chart(
        words("charts.summary-title", threshold=summary.threshold, **found),
        _bars(summary["recall"].confidence_level, words),
        rows,
        _axis(rows, words, 0, 1),
    )


def deciles_chart(deciles: Deciles, words: Words) -> Spec:
    if not deciles.rate.any():
        return theme.undefined(words("charts.deciles-name"), "no-positives", words)
    x, prevalence, count = deciles.band, deciles.precision[-1], len(deciles.band)
    bars = records(x=x - 0.4, x2=x + 0.4, y=deciles.rate, y2=0)
    ranges = records(x=x, y=deciles.rate_low, y2=deciles.rate_high)
    top = {name: getattr(deciles, name)[0] for name in ("flagged_share", "rate", "lift")}
    ticks = x[:: math.ceil(count / 12)].tolist()
    return theme.chart(
        words("charts.deciles-title", **top) if count > 1 else words("charts.one-band"),
        words("charts.deciles-about", prevalence=prevalence),
        [
            theme.layer({"type": "rect", "color": theme.FAINT}, bars, x2="x2", y2="y2"),
            theme.layer({"type": "rule", "color": theme.INK}, ranges, y2="y2"),
            theme.guide([0.5, count + 0.5], [prevalence] * 2),
        ],
        x=theme.axis(
            "x",
            words("charts.bands"),
            words,
            (0.5, count + 0.5),
            grid=False,
            values=ticks,
            format="d",
        ),
        y=theme.share_axis(
            "y", words("charts.observed"), words, theme.round_share(deciles.rate_high.max())
        ),
    )
