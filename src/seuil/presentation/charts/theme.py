"""The look of every chart, and the pieces that charts are made of.

A chart is a Vega-Lite specification in plain dictionaries, so the page avoids Altair's import
and validation. Styles are written on each piece, with no `config`, so that users can set charts
side by side. Users' text is only ever a value in the data, never the name of a field.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, Ints
from seuil.presentation.text.words import Words
from seuil.presentation.views import function_for

Spec = dict[str, Any]

WIDTH, HEIGHT = 360, 260
#: The width of a chart that has no vertical axis, which then takes as much room as the others.
FULL_WIDTH = 430
INK, MUTED, FAINT, GRID = "#1b2733", "#566270", "#aab3bd", "#e9edf1"
#: After Okabe and Ito's palette for colour-blind readers. Errors are the warm colours.
OUTCOMES = {"tp": "#0b6aa8", "fn": "#c8500a", "fp": "#efb036", "tn": "#bcc5ce"}
#: For models and metrics, which are not outcomes. Further series are distinguished by dashes.
SERIES = (INK, "#009e73", "#b8569b", "#56b4e9", "#8c7a1e", "#7f8b98")
_DASHES = ([1, 0], [6, 3], [2, 2])
#: These fonts have the same widths, so text fits wherever the chart is measured and shown.
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
#: Otherwise, charts that are set side by side would all take the first one's colours.
OWN_COLOURS = {"scale": {"color": "independent", "strokeDash": "independent"}}
_COLUMNS = 200
#: No thinned curve has more points.
MOST_POINTS = 4 * _COLUMNS

_LABELS = {"labelFont": FONT, "labelFontSize": 13, "labelColor": MUTED}
_FRENCH_LABEL = "replace(replace(replace(datum.label, /,/g, '\u202f'), '.', ','), '%', '\u00a0%')"
_LONG_WORD = re.compile(r"(\S{40})\S{2,}(\S{40})")
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def draw(result: object, words: Words, *args: Any, **options: Any) -> Spec:
    """A result's chart, as a Vega-Lite specification."""
    if (build := function_for(result, "chart")) is None:
        raise InputError(f"{type(result).__name__} has no chart. Its .frame() gives the figures.")
    return dict(build(result, words, *args, **options))


def chart(
    title: str,
    subtitle: str,
    layers: Sequence[Spec],
    *,
    height: float = HEIGHT,
    width: float = WIDTH,
    **shared: Spec,
) -> Spec:
    """Layers under a title that states their point. `shared` holds the channels `x` and `y`."""
    return {"title": heading(title, subtitle, width)} | panel(layers, width, height, **shared)


def panel(layers: Sequence[Spec], width: float, height: float, **shared: Spec) -> Spec:
    """Layers that share their axes."""
    size = {"width": width, "height": height, "view": {"stroke": None}}
    return size | {"encoding": shared, "layer": list(layers), "resolve": OWN_COLOURS}


def grid(charts: Sequence[Spec]) -> Spec:
    """Charts two by two."""
    plain = [{key: value for key, value in each.items() if key != "usermeta"} for each in charts]
    return {"concat": plain, "columns": 2, "spacing": 36}


def heading(title: str, subtitle: str, width: float = WIDTH) -> Spec:
    """A title and the lines that say how to read the chart."""
    return {
        "text": _wrap(title, width / 6.8),
        "subtitle": _wrap(subtitle, width / 5.3),
        "anchor": "start",
        "offset": 12,
        "font": FONT,
        "fontSize": 14,
        "color": INK,
        "subtitleFont": FONT,
        "subtitleFontSize": 12,
        "subtitleColor": MUTED,
        "subtitlePadding": 6,
    }


def retitled(spec: Spec, title: str | None = None, more: str = "") -> Spec:
    """The chart under another `title`, which `more` then goes with; or with `more` at the end."""
    own, subtitle = (" ".join(spec["title"][part]) for part in ("text", "subtitle"))
    subtitle = f"{more} {subtitle}" if title else f"{subtitle} {more}"
    return spec | {"title": heading(title or own, subtitle.strip(), spec.get("width", WIDTH))}


def undefined(what: str, reason: str, words: Words) -> Spec:
    """A placeholder for a chart that is undefined. `reason` is the code of the cause."""
    return blank(words("summary.undefined", metric=what, why=words(f"summary.{reason}")))


def blank(title: str) -> Spec:
    """A chart that is only a title, which says why."""
    return chart(title, "", [layer("point", [])], height=1) | {"usermeta": {"undefined": True}}


def axis(
    field: str, title: str | None, words: Words, domain: Sequence[float], **style: Any
) -> Spec:
    """A linear channel that spans exactly `domain`, labelled in the language's number format."""
    drawn = _LABELS | {
        "title": title and printable(title),
        "titleFont": FONT,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "titleColor": INK,
        "titlePadding": 8,
        "labelPadding": 6,
        "labelSeparation": 8,
        "labelOverlap": True,
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
        "tickCount": 5,
    }
    if words.lang == "fr":
        drawn["labelExpr"] = _FRENCH_LABEL
    return bare_axis(field, domain) | {"axis": drawn | style}


def share_axis(field: str, title: str | None, words: Words, top: float = 1, **style: Any) -> Spec:
    """An axis in percent, from 0."""
    return axis(field, title, words, (0, top), format="~%", **style)


def round_share(share: float) -> float:
    """A round upper limit for an axis that must include this share.

    >>> round_share(0.031), round_share(0.62)
    (0.04, 1)
    """
    ends = (step / 10**digits for digits in (4, 3, 2, 1) for step in (1, 2, 4, 6))
    return next((end for end in ends if end >= share), 1)


def bare_axis(field: str, domain: Sequence[float]) -> Spec:
    """A linear channel with no axis drawn."""
    scale = {"domain": [float(end) for end in domain], "nice": False, "zero": False}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": None}


def colours(palette: Mapping[str, str], symbol: str = "stroke") -> Spec:
    """The channel that colours the field `series`, with a legend if there are several."""
    names = [printable(name) for name in palette]
    longest = max(map(len, names), default=0)
    legend = _LABELS | {
        "title": None,
        "orient": "bottom",
        "offset": 12,
        "columns": len(names) if sum(len(name) + 6 for name in names) < 66 else 1 + (longest < 27),
        "labelLimit": 0,
        "symbolType": symbol,
        "symbolOpacity": 1,
        "symbolStrokeWidth": 3 if symbol == "stroke" else 0,
    }
    return {
        "field": "series",
        "type": "nominal",
        "scale": {"domain": names, "range": list(palette.values())},
        "legend": legend if len(names) > 1 else None,
    }


def series(names: Iterable[str]) -> dict[str, Spec]:
    """The channels that distinguish lines."""
    palette = {name: SERIES[i % len(SERIES)] for i, name in enumerate(dict.fromkeys(names))}
    channels = {"color": colours(palette)}
    if len(palette) > len(SERIES):
        dashes = [_DASHES[i // len(SERIES) % len(_DASHES)] for i in range(len(palette))]
        scale = channels["color"]["scale"] | {"range": dashes}
        channels["strokeDash"] = channels["color"] | {"scale": scale}
    return channels


def layer(mark: str | Spec, rows: list[Spec], **channels: Spec | str) -> Spec:
    """One kind of mark. A channel given as text is the field of that name."""
    return {
        "mark": mark,
        "data": {"values": rows},
        "encoding": {k: {"field": v} if isinstance(v, str) else v for k, v in channels.items()},
    }


def line(rows: list[Spec], style: Spec | None = None, **channels: Spec | str) -> Spec:
    """A line through the rows, in their order."""
    mark = {"type": "line", "order": False, "strokeWidth": 2, "strokeJoin": "round"}
    return layer(mark | (style or {}), rows, **channels)


def guide(
    x: Sequence[float], y: Sequence[float], color: str = MUTED, name: str = "", **style: Any
) -> Spec:
    """A dashed line to read the data against. Its `name` stands in matplotlib's legend."""
    dashed = {"color": color, "strokeWidth": 1, "strokeDash": [4, 3]}
    return line(records(x=x, y=y), dashed | style) | {"description": name}


def text(rows: list[Spec], **style: Any) -> Spec:
    """The field `text`, written at `x` and `y`."""
    mark = {"type": "text", "font": FONT, "fontSize": 13, "color": MUTED}
    return layer(mark | style, rows, text="text")


def records(**columns: Any) -> list[Spec]:
    """Rows for a layer, from columns and from single values that every row shares.

    >>> records(x=np.array([0.5, np.nan]), series="a")
    [{'x': 0.5, 'series': 'a'}, {'x': None, 'series': 'a'}]
    """
    arrays = np.broadcast_arrays(*(np.array(c, dtype=object, ndmin=1) for c in columns.values()))
    return [
        dict(zip(columns, map(_plain, values), strict=True)) for values in zip(*arrays, strict=True)
    ]


def thin(x: Array, y: Array) -> Ints:
    """The points to draw, as positions in order. `x` never decreases, and nothing is NaN.

    Each narrow column of the picture keeps its first, last, lowest and highest points, so every
    peak and dip stays (Jugel et al., "M4", 2014).
    """
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    cuts = x.searchsorted(np.linspace(x[0], x[-1], _COLUMNS + 1)[1:-1], "right").tolist()
    kept: set[int] = set()
    for start, end in zip([0, *cuts], [*cuts, len(x)], strict=True):
        if start < end:
            column = y[start:end]
            kept |= {start, end - 1, start + int(column.argmin()), start + int(column.argmax())}
    return np.array(sorted(kept))


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    return float(value) if math.isfinite(value) else None


def printable(label: str) -> str:
    """Text without the control characters that no SVG may hold."""
    return _NOT_IN_XML.sub(" ", label)


def _wrap(label: str, columns: float) -> list[str]:
    """Wrap a text into lines. Only a very long word is shortened."""
    text = _LONG_WORD.sub(r"\1…\2", printable(label))
    unbroken = {"break_on_hyphens": False, "break_long_words": False}
    return textwrap.wrap(text, int(columns), max_lines=8, placeholder="…", **unbroken)  # type: ignore[arg-type]
