"""A backtest's figures, period by period."""

import math

import numpy as np

from seuil.core.errors import check_name
from seuil.diagnosis.backtest import Backtest
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, draw, records
from seuil.presentation.text.words import Words

_METRICS = ("precision", "recall", "fpr", "prevalence")
_WIDTH, _HEIGHT = theme.WIDTH + 30, 160
#: With more periods than this, dots would hide the line.
_MOST_DOTS = 48


@draw.register
def _backtest(backtest: Backtest, words: Words, metric: str | None = None) -> Spec:
    if metric is None:
        return theme.grid(backtest_charts(backtest, words))
    check_name(metric, _METRICS, "metric")
    return _metric_chart(backtest, metric, words)


def backtest_charts(backtest: Backtest, words: Words) -> list[Spec]:
    """A chart for each metric."""
    return [_metric_chart(backtest, metric, words) for metric in _METRICS]


def _metric_chart(backtest: Backtest, metric: str, words: Words) -> Spec:
    periods, name = backtest.periods, words(f"charts.name-{metric}")
    found = [period.intervals.get(metric) for period in periods]
    value, low, high = (
        np.array([getattr(each, end, math.nan) for each in found])
        for end in ("estimate", "low", "high")
    )
    if np.isnan(value).all():
        return theme.blank(words("charts.no-period", metric=name))
    x = np.arange(len(periods)) + 0.5
    floors = [floor for floor in backtest.goal.floors if floor.metric == metric]
    top = theme.round_share(max([np.nanmax(high), *(floor.bound for floor in floors)]))
    width = min(5.0, 0.7 * _WIDTH / len(periods))
    layers = [
        theme.layer(
            {"type": "rule", "color": theme.INK, "opacity": 0.2, "strokeWidth": width},
            records(x=x, y=low, y2=high),
            y2="y2",
        ),
        theme.line(records(x=x, y=value), {"color": theme.INK, "strokeWidth": 1.5}),
        _labels([period.label for period in periods]),
    ]
    dot = {"type": "circle", "color": theme.INK, "size": 30, "opacity": 1}
    if len(periods) <= _MOST_DOTS:
        layers.append(theme.layer(dot, records(x=x, y=value)))
    about = [words("charts.bars", confidence=0.95)]
    for floor in floors:
        reach = high if floor.is_minimum else low
        broken = ~np.isnan(reach) & ~np.asarray(floor.holds(reach))
        cross = dot | {"type": "point", "shape": "diamond", "filled": True, "size": 130}
        layers += [
            theme.guide([0, len(periods)], [floor.bound] * 2),
            theme.layer(cross | {"color": theme.SERIES[2]}, records(x=x[broken], y=value[broken])),
        ]
        about.append(words("charts.floor", bound=floor.bound))
        about.append(words("charts.broken") if broken.any() else "")
    return theme.chart(
        words("charts.period-title", metric=name, low=np.nanmin(value), high=np.nanmax(value)),
        " ".join(about),
        layers,
        width=_WIDTH,
        height=_HEIGHT,
        x=theme.bare_axis("x", (0, len(periods))),
        y=theme.share_axis("y", None, words, top),
    )


def _labels(names: list[str]) -> Spec:
    """As many of the periods' names as fit under the chart."""
    fitting = max(1, _WIDTH // (8 * max(map(len, names)) + 16))
    shown = range(0, len(names), math.ceil(len(names) / fitting))
    return theme.text(records(x=np.array(shown) + 0.5, y=0, text=names[:: shown.step]), dy=16)
