"""A chart's specification as what the user gets: an Altair chart, or marks on matplotlib axes.

The matplotlib renderer reads the specification's lines, bands and points, so no curve is defined
twice. It only calls the axes that it is given, and never imports matplotlib.
"""

from itertools import groupby
from typing import Any

from seuil.core.errors import InputError
from seuil.presentation.charts.theme import Spec
from seuil.presentation.text.words import Words

#: The room around the data, as a share of each axis, so that a line along an edge shows.
_MARGIN = 0.02


def render(spec: Spec, words: Words, ax: Any = None) -> Any:
    """The Altair chart or, if `ax` is given, those axes with the chart drawn on them."""
    if ax is None:
        from seuil.presentation.charts.notebook import as_altair  # Altair loads slowly

        return as_altair(spec)
    if not hasattr(ax, "fill_between"):
        raise InputError(
            f"ax takes one matplotlib Axes, as from `figure, ax = plt.subplots()`, "
            f"not a {type(ax).__name__}."
        )
    if "usermeta" in spec:
        why = _literal("\n".join(spec["title"]["text"]))
        ax.text(0.5, 0.5, why, transform=ax.transAxes, ha="center", va="center")
        return ax
    if "layer" not in spec or not any(map(_has_series, spec["layer"])):
        raise InputError("Only curves are drawn on matplotlib axes. Leave ax out for this chart.")
    shared = ax.has_data()
    colours: dict[str, Any] = {}
    for layer in sorted(spec["layer"], key=_has_series, reverse=True):
        if "detail" not in layer["encoding"]:  # contours would need their labels
            _draw_layer(ax, layer, colours)
    for name, channel in spec["encoding"].items():
        _set_axis(ax, name, channel, words, shared)
    ax.legend(fontsize="small")
    return ax


def _has_series(layer: Spec) -> bool:
    return bool(layer["encoding"].get("color", {}).get("field") == "series")


def _draw_layer(ax: Any, layer: Spec, colours: dict[str, Any]) -> None:
    """Series take the axes' own colours, so that each further call gets another one."""
    mark = layer["mark"] if isinstance(layer["mark"], dict) else {"type": layer["mark"]}
    for series, run in groupby(layer["data"]["values"], lambda row: row.get("series")):
        rows = list(run)
        x, y = ([row[field] for row in rows] for field in "xy")
        label = _literal(series or layer.get("description", ""))
        if series is None and label in ax.get_legend_handles_labels()[1]:
            label = ""
        style = {"color": colours.get(series, mark.get("color")), "alpha": mark.get("opacity")}
        if mark["type"] == "line":
            (line,) = ax.plot(
                x,
                y,
                label=label or "_guide",
                drawstyle="steps-pre" if mark.get("interpolate") == "step-before" else "default",
                linestyle="--" if "strokeDash" in mark else "-",
                linewidth=0.9 * mark["strokeWidth"],
                zorder=2 if series is None else 3,
                **style,
            )
            colours |= {} if series is None else {series: line.get_color()}
        elif mark["type"] == "area":
            ax.fill_between(x, y, [row["y2"] for row in rows], label=label, linewidth=0, **style)
        elif mark["type"] in ("point", "circle"):
            ax.plot(x, y, "o", markerfacecolor=mark.get("fill"), zorder=4, **style)


def _set_axis(ax: Any, name: str, channel: Spec, words: Words, shared: bool) -> None:
    low, high = channel["scale"]["domain"]
    if channel["scale"].get("type") == "log":
        ax.set(**{f"{name}scale": "log"})
    else:
        low, high = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
        if words.lang != "en":
            getattr(ax, f"{name}axis").set_major_formatter(
                lambda at, _: words.number(round(at, 12))
            )
    if shared:
        limits = [low, high, *getattr(ax, f"get_{name}lim")()]
        low, high = min(limits), max(limits)
    ax.set(**{f"{name}label": _literal(channel["axis"]["title"]), f"{name}lim": (low, high)})


def _literal(text: str) -> str:
    """Text that matplotlib neither reads as a formula nor hides from the legend."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
