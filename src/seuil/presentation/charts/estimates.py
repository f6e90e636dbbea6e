"""Estimates with their intervals, one under the other: a figure, a difference, or segments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from seuil.core.errors import check_name
from seuil.evaluation.segments import Segment, Segments
from seuil.inference.intervals import Interval
from seuil.inference.paired import Difference
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, draw, records
from seuil.presentation.text.summary import segment_name
from seuil.presentation.text.words import Words, phrases

_ROW_HEIGHT = 40
#: More rows than this cannot be read as one picture.
MOST_ROWS = 20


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
    labels, figures = [row.label for row in rows], [row.figure for row in rows]
    name = {"color": theme.INK, "limit": theme.FULL_WIDTH - 12 - 7 * max(map(len, figures))}
    track = {"type": "rule", "color": theme.GRID, "strokeWidth": 2}
    layers = [
        theme.layer(track, records(x=left, x2=right, y=y), x2="x2"),
        *dots_and_bars(rows, y),
        theme.text(records(x=left, y=y, text=labels), align="left", dy=-14, **name),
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


def metric_name(metric: str, words: Words) -> str:
    """A metric's name, in words if it has one."""
    return words(f"summary.{metric}") if metric in phrases("summary") else metric


def _row(label: str, found: Interval | Difference, words: Words) -> Estimate:
    return Estimate(label, found.estimate, found.low, found.high, words.decimal(found.estimate))


def _axis(rows: Sequence[Estimate], words: Words, *ends: float) -> Spec:
    spanned = [*ends, *(v for row in rows for v in row[1:4] if math.isfinite(v))]
    low, high = min(spanned), max(spanned)
    return theme.axis("x", None, words, (low, high if high > low else low + 1))


@draw.register
def _interval(found: Interval, words: Words) -> Spec:
    name = metric_name(found.metric, words)
    rows = [_row(name, found, words)]
    return estimates_chart(
        words("charts.interval-title", name=name, low=found.low, high=found.high),
        words("charts.bars", confidence=found.confidence_level),
        rows,
        _axis(rows, words, 0, 1),
    )


@draw.register
def _difference(found: Difference, words: Words) -> Spec:
    name = metric_name(found.metric, words)
    rows = [_row(words("charts.minus", first=found.first, second=found.second), found, words)]
    verdict = "charts.cannot-tell" if found.better is None else "charts.better"
    return estimates_chart(
        words(verdict, metric=name, name=found.better),
        words("charts.bars", confidence=found.confidence_level),
        rows,
        _axis(rows, words, 0),
        reference=0,
    )


@draw.register
def _segment(segment: Segment, words: Words) -> Spec:
    rows = [_row(metric_name(m, words), found, words) for m, found in segment.intervals.items()]
    return estimates_chart(
        words("charts.segment-title", name=segment_name(segment, words), rows=segment.rows),
        words("charts.bars", confidence=segment.intervals["recall"].confidence_level),
        rows,
        _axis(rows, words, 0, 1),
    )


@draw.register
def _segments(segments: Segments, words: Words, metric: str = "recall") -> Spec:
    shown = segments.segments[:MOST_ROWS]
    check_name(metric, shown[0].intervals, "metric")
    rows = [_row(segment_name(each, words), each.intervals[metric], words) for each in shown]
    name, defined = metric_name(metric, words), [r for r in rows if not math.isnan(r.value)]
    if defined:
        low, high = (pick(defined, key=lambda row: row.value) for pick in (min, max))
        name = words("charts.segments-title", metric=name, low=low, high=high)
    about = [words("charts.bars", confidence=shown[0].intervals[metric].confidence_level)]
    if len(shown) < len(segments.segments):
        about.append(words("charts.largest", shown=len(shown), count=len(segments.segments)))
    return estimates_chart(name, " ".join(about), rows, _axis(rows, words, 0, 1))
