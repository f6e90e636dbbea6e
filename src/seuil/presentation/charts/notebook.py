"""Altair charts that show as a picture, which needs no network, and that can be added together."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import altair as alt
import vl_convert

from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec

#: What a layer may not have, and the chart that holds it must.
_OUTER = ("title", "width", "height", "view", "config", "background", "usermeta")
_SCALE = 2


class _Static:
    """Keeps a chart, and those that are composed from it, showing as a picture."""

    def _repr_mimebundle_(self: Any, *args: Any, **options: Any) -> Any:
        if alt.renderers.active != "default":  # the user chose how charts show
            return alt.TopLevelMixin._repr_mimebundle_(self, *args, **options)
        png = vl_convert.vegalite_to_png(self.to_dict(), scale=_SCALE)
        width = int.from_bytes(png[16:20]) // _SCALE
        return {"image/png": b64encode(png).decode()}, {"image/png": {"width": width}}

    def __or__(self: Any, other: Any) -> Any:
        return _HConcat(hconcat=[self, other])

    def __and__(self: Any, other: Any) -> Any:
        return _VConcat(vconcat=[self, other])


class _HConcat(_Static, alt.HConcatChart): ...


class _VConcat(_Static, alt.VConcatChart): ...


class _Concat(_Static, alt.ConcatChart): ...


class _Layers(_Static, alt.LayerChart):
    def __add__(self, other: Any) -> Any:
        if not isinstance(other, alt.Chart | alt.LayerChart):
            return super().__add__(other)  # which says why it cannot
        parts = [chart.copy() for chart in (self, other)]
        outer = {name: self[name] for name in _OUTER}
        for part in parts:
            for name in _OUTER:
                part[name] = alt.Undefined
        if isinstance(other, _Layers):
            _share_colour_scale(parts)
            if isinstance(heading := outer["title"], dict) and heading.get("subtitle"):
                # The title spoke of the first curve alone.
                outer["title"] = heading | {"text": heading["subtitle"], "subtitle": []}
        return _Layers(layer=parts, resolve=theme.OWN_COLOURS, **outer)

    __iadd__ = __add__


def as_altair(spec: Spec) -> Any:
    """A specification as the object that notebooks show, and that saves to PNG and SVG."""
    # Altair's own `from_dict` would spend a second looking up the schema of every row of data.
    kinds: dict[str, Any] = {"layer": _Layers, "hconcat": _HConcat, "concat": _Concat}
    if "encoding" in spec:
        encoding = alt.SharedEncoding if "layer" in spec else alt.FacetedEncoding
        spec = spec | {"encoding": encoding(**spec["encoding"])}
    for key, kind in kinds.items():
        if key in spec:
            return kind(**spec | {key: [as_altair(part) for part in spec[key]]})
    return alt.Chart(**spec)


def _share_colour_scale(charts: list[Any]) -> None:
    """Give the curves of several charts distinct colours, and one legend."""
    encodings = [encoding for chart in charts for encoding in _series_encodings(chart)]
    names = [name for encoding in encodings for name in encoding["color"]["scale"]["domain"]]
    colour = theme.series(names)["color"]
    for number, encoding in enumerate(encodings):
        encoding["color"] = colour | {"legend": None} if number else colour


def _series_encodings(chart: Any) -> Iterator[Any]:
    if isinstance(chart, alt.LayerChart):
        for layer in chart.layer:
            yield from _series_encodings(layer)
    elif isinstance(colour := chart.encoding._get("color"), dict):  # noqa: SLF001
        palette = (colour.get("scale") or {}).get("range")
        if palette and set(palette) <= set(theme.SERIES):
            yield chart.encoding
