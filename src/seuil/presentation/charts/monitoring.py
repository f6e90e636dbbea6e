"""A monitor's figures, period by period."""

import math

import numpy as np

from seuil.core.confusion import check_metric
from seuil.monitoring.psi import LARGE_PSI
from seuil.monitoring.watch import Watch
from seuil.presentation.charts import theme
from seuil.presentation.charts.periods import line_chart, metric_chart, range_title
from seuil.presentation.charts.theme import Spec
from seuil.presentation.text.words import Words

_IMPLIED = ("implied_precision", "implied_recall")
_METRICS = ("precision", "recall", "fpr", "prevalence", "flagged_share", "psi", *_IMPLIED)


def watch_chart(watch: Watch, words: Words, metric: str | None = None) -> Spec:
    if metric is None:
        return theme.grid(watch_charts(watch, words))
    return _chart(watch, check_metric(metric, _METRICS), words)


def watch_charts(watch: Watch, words: Words) -> list[Spec]:
    """What the labels show or, failing that, what the scores imply; then how the scores moved."""
    table = watch.frame()

    def known(metric: str) -> bool:
        return metric in table.columns and bool(table[metric].cast(float).is_finite().any())

    metrics = [m if known(m) else f"implied_{m}" for m in ("precision", "recall")]
    metrics += [floor.metric for floor in watch.goal.floors] + ["flagged_share", "psi"]
    return [_chart(watch, metric, words) for metric in dict.fromkeys(metrics) if known(metric)]


def _chart(watch: Watch, metric: str, words: Words) -> Spec:
    alarms = [alarm for alarm in watch.alarms if alarm.values["metric"] == metric]
    alarms = [alarm for alarm in alarms if alarm.segment is None]
    marked = [alarm.period for alarm in alarms]
    diamond = words("monitoring.chart-alarm") * bool(alarms)
    if metric != "psi" and metric not in _IMPLIED:
        level = alarms[0].values["reference"] if alarms else math.nan
        weight, what = watch.weight_name, "forecast" if watch.has_forecast else "first"
        if metric == "flagged_share":  # the reference is about the rows before any cap
            weight, what = "", "share"
            level = watch.reference_share if watch.at_most is None else math.nan
        about = f"{words(f'monitoring.chart-{what}', level=level)} {diamond}"
        guide = None if math.isnan(level) else (level, about)
        return metric_chart(watch.periods, metric, weight, words, guide, marked)
    name = words(f"monitoring.name-{metric}")
    values = np.array([getattr(period, metric) for period in watch.periods])
    if np.isnan(values).all():
        return theme.blank(words("monitoring.chart-unknown", name=name))
    if metric in _IMPLIED:
        title, axis = (
            range_title(name, values, words.percent, words),
            theme.share_axis("y", None, words),
        )
        return line_chart(watch.periods, values, title, words("monitoring.assumption"), axis)
    title = range_title(name, values, lambda psi: words.decimal(psi, 2), words)
    axis = theme.axis("y", None, words, (0, 1.1 * max(values.max(), LARGE_PSI)))
    about = f"{words('monitoring.psi', large=LARGE_PSI)} {diamond}"
    return line_chart(watch.periods, values, title, about, axis, LARGE_PSI, marked)
