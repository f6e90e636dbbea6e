"""A metric period by period, for a backtest or a monitor."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from seuil.core.confusion import check_metric
from seuil.core.types import Floats
from seuil.monitoring.backtest import Backtest
from seuil.monitoring.periods import Period
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, records
from seuil.presentation.text.periods import capitalised, metric_in_words
from seuil.presentation.text.words import Words

_METRICS = ("precision", "recall", "fpr", "prevalence")
_WIDTH, _HEIGHT = theme.WIDTH + 30, 160
#: With more periods than this, dots would hide the line.
_MOST_DOTS = 48
_DOT = {"type": "circle", "color": theme.INK, "size": 30, "opacity": 1}
_DIAMOND = _DOT | {"type": "point", "shape": "diamond", "filled": True, "size": 130}


def backtest_chart(backtest: Backtest, words: Words, metric: str | None = None) -> Spec:
    if metric is None:
        return theme.grid(backtest_charts(backtest, words))
    metric = check_metric(metric, _METRICS)
    return metric_chart(backtest.periods, metric, backtest.weight_name, words)


def backtest_charts(backtest: Backtest, words: Words) -> list[Spec]:
    """A chart for each metric."""
    return [metric_chart(backtest.periods, m, backtest.weight_name, words) for m in _METRICS]


def metric_chart(
    periods: Sequence[Period],
    metric: str,
    weight_name: str,
    words: Words,
    guide: tuple[float, str] | None = None,
    marked: Sequence[str] = (),
) -> Spec:
    """A metric with its intervals, and a line at its floor or else at a labelled `guide`."""
    name = capitalised(metric_in_words(metric, weight_name, words))
    found = [period.intervals.get(metric) for period in periods]
    value, low, high = (
        np.array([getattr(each, end, math.nan) for each in found])
        for end in ("estimate", "low", "high")
    )
    if np.isnan(value).all():
        return theme.blank(words("periods.chart-undefined", name=name))
    x, width = np.arange(len(periods)) + 0.5, min(5.0, 0.7 * _WIDTH / len(periods))
    bar = {"type": "rule", "color": theme.INK, "opacity": 0.2, "strokeWidth": width}
    bars = theme.layer(bar, records(x=x, y=low, y2=high), y2="y2")
    about = [words("periods.chart-bars")]
    if gaps := int(np.isnan(value).sum()):
        about.append(words("periods.chart-gaps", count=gaps))
    floor = next((f for p in periods for f in p.judged if f.metric == metric), None)
    if floor is not None:
        marked = [period.label for period in periods if floor in period.broken]
        under = sum(floor in period.under for period in periods)
        text = words("periods.chart-floor", bound=floor.bound, under=under, judged=len(x) - gaps)
        guide = floor.bound, f"{text} {words('periods.chart-broken')}" if marked else text
    level, meaning = guide or (math.nan, "")
    top = theme.round_share(np.nanmax([*high, level]))
    title, axis = (
        range_title(name, value, words.percent, words),
        theme.share_axis("y", None, words, top),
    )
    return line_chart(
        periods, value, title, " ".join([*about, meaning]), axis, level, marked, [bars]
    )


def range_title(name: str, values: Floats, show: Callable[[float], str], words: Words) -> str:
    """A title that gives the lowest and the highest of the periods' values."""
    low, high = show(np.nanmin(values)), show(np.nanmax(values))
    key = "periods.chart-flat" if low == high else "periods.chart-range"
    return words(key, name=name, low=low, high=high)


def line_chart(
    periods: Sequence[Period],
    values: Floats,
    title: str,
    about: str,
    axis: Spec,
    level: float = math.nan,
    marked: Sequence[str] = (),
    behind: Sequence[Spec] = (),
) -> Spec:
    """A value a period, with dashes at a `level` and a diamond on the periods that are `marked`."""
    x, labels = np.arange(len(periods)) + 0.5, [period.label for period in periods]
    rows, at = records(x=x, y=values), np.array([label in marked for label in labels])
    layers = [*behind, theme.line(rows, {"color": theme.INK, "strokeWidth": 1.5}), _labels(labels)]
    layers += [theme.layer(_DOT, rows)] * (len(periods) <= _MOST_DOTS)
    if not math.isnan(level):
        layers.append(theme.guide([0, len(periods)], [level] * 2))
    if at.any():
        diamonds = records(x=x[at], y=values[at])
        layers.append(theme.layer(_DIAMOND | {"color": theme.SERIES[2]}, diamonds))
    across = theme.bare_axis("x", (0, len(periods)))
    return theme.chart(title, about, layers, width=_WIDTH, height=_HEIGHT, x=across, y=axis)


def _labels(names: list[str]) -> Spec:
    """As many of the periods' names as fit under the chart."""
    fitting = max(1, _WIDTH // (8 * max(map(len, names)) + 16))
    shown = range(0, len(names), math.ceil(len(names) / fitting))
    return theme.text(records(x=np.array(shown) + 0.5, y=0, text=names[:: shown.step]), dy=16)
