"""One confusion matrix, and the metrics of many against their thresholds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.types import Array, Floats
from seuil.decision.forecast import Expected
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, records, thin
from seuil.presentation.text.sentences import expected_in_words, outcome_in_words
from seuil.presentation.text.words import Words

_METRICS = ("f1", "precision", "recall")
#: Each cell's column and row, and the class that it is a share of.
_CELLS = {
    "tp": (0, 0, "positives"),
    "fn": (1, 0, "positives"),
    "fp": (0, 1, "negatives"),
    "tn": (1, 1, "negatives"),
}


def operating_point_chart(
    point: OperatingPoint[Any], words: Words, threshold: float | None = None
) -> Spec:
    if not words.weight and np.asarray(point.tp).dtype.kind == "f":
        words = words.weighted_by(words("charts.weight"))
    if np.ndim(point.tp):
        return thresholds_chart(point, words, threshold, point.shorten_threshold or float)
    return matrix_chart(point, "charts.matrix-about", words)


def expected_chart(expected: Expected, words: Words) -> Spec:
    spec = matrix_chart(expected.point, "charts.matrix-expected", words)
    assert expected.interval_of is not None
    figures = expected_in_words(expected.interval_of, ("precision", "recall"), words)
    return theme.retitled(spec, more=" ".join(figures))


def matrix_chart(point: OperatingPoint, about: str, words: Words) -> Spec:
    """The confusion matrix. `about` is the key of the phrase that says of which rows."""
    layers = []
    for cell, (x, y, whole) in _CELLS.items():
        count, ink = getattr(point, cell), "white" if whole == "positives" else theme.INK
        share = words(f"charts.of-{whole}", share=ratio(count, getattr(point, whole)))
        figure = words(f"summary.{cell}", n=count)
        if words.weight:  # a sum of weights must not read as so many rows
            figure = words("charts.weight-of", cell=words(f"charts.{cell}"), sum=count)
        box = {"type": "rect", "color": theme.OUTCOMES[cell], "stroke": "white", "strokeWidth": 3}
        middle = {"x": x + 0.5, "y": y + 0.5}
        layers += [
            theme.layer(box, records(x=x, y=y, x2=x + 1, y2=y + 1), x2="x2", y2="y2"),
            theme.text(
                records(**middle, text=figure),
                color=ink,
                fontSize=14,
                fontWeight="bold",
                dy=-9,
            ),
            theme.text(records(**middle, text=share), color=ink, dy=11),
        ]
    columns = [words("summary.flagged"), words("summary.unflagged")]
    rows = [words("summary.positives"), words("summary.negatives")]
    layers += [
        theme.text(records(x=[0.5, 1.5], y=0, text=columns), dy=-10),
        theme.text(records(x=0, y=[0.5, 1.5], text=rows), align="right", dx=-6),
    ]
    outcome = outcome_in_words(point, words, words.weight)
    return theme.chart(
        outcome[0].upper() + outcome[1:],
        words(about, threshold=point.threshold),
        layers,
        height=180,
        x=theme.bare_axis("x", (0, 2)),
        y=theme.bare_axis("y", (2, 0)),
    )


def thresholds_chart(
    points: OperatingPoint[Array],
    words: Words,
    threshold: float | None = None,
    shorten: Callable[[float], float] = float,
) -> Spec:
    """Precision, recall and F1 against the threshold, with a line at the chosen threshold.

    `shorten` gives the threshold to quote for one of the points'.
    """
    scores = np.ravel(points.threshold).astype(np.float64)
    order = np.flatnonzero(np.isfinite(scores))[::-1]
    if (scores[order[1:]] < scores[order[:-1]]).any():
        order = order[scores[order].argsort()]
    name = words("charts.thresholds-name")
    if not np.any(points.positives):
        return theme.undefined(name, "no-positives", words)
    if not len(order) or scores[order[0]] == scores[order[-1]]:
        return theme.blank(words("charts.one-threshold"))
    recall = np.ravel(points.recall)
    telling, logarithmic = _informative_range(scores[order], recall[order])
    order = order[telling]

    x, lines = scores[order], []
    values = {metric: np.ravel(getattr(points, metric))[order] for metric in _METRICS}
    for metric, y in values.items():
        # Precision is undefined from the first threshold that flags nothing.
        defined = np.count_nonzero(~np.isnan(y))
        kept = thin((np.log(x) if logarithmic else x)[:defined], y[:defined])
        lines += records(x=x[kept], y=y[kept], series=words(f"summary.{metric}"))
    # Between two scores, a threshold flags the same rows as the higher one.
    names = [words(f"summary.{metric}") for metric in _METRICS]
    layers = [theme.line(lines, {"interpolate": "step-before"}, **theme.series(names))]
    about = words("charts.thresholds-about")
    if threshold is not None and x[0] <= threshold <= x[-1]:
        layers.append(theme.guide([threshold] * 2, [0, 1], name=words("summary.threshold")))
        about += " " + words("charts.rule")
    along = theme.axis("x", words("summary.threshold"), words, (x[0], x[-1]), grid=False)
    if logarithmic:
        along["scale"]["type"] = "log"
        along["axis"]["title"] = words("charts.log-threshold")
    f1 = np.ravel(points.f1)
    best = f1.argmax()
    peak = shorten(points[best].threshold)
    return theme.chart(
        words(
            f"charts.thresholds-{'title' if math.isfinite(peak) else 'peak'}",
            f1=f1[best],
            threshold=peak,
        ),
        about,
        layers,
        x=along,
        y=theme.share_axis("y", words("charts.thresholds-axis"), words),
    )


def _informative_range(ascending: Floats, recall: Floats) -> tuple[slice, bool]:
    """The range of thresholds where recall changes, and whether it needs a logarithmic axis.

    A few extreme scores would otherwise squeeze all the others into a corner.
    """
    reached = (-recall).searchsorted([-0.99, -0.5, -0.01], "right") - 1
    low, middle, high = ascending[reached.clip(0)].tolist()
    if low == high:
        return slice(None), False
    if low > 0 and 0 < middle - low < (high - low) / 20:
        return slice(ascending.searchsorted(low), None), True
    margin = high - low
    start = ascending.searchsorted(low - 3 * margin)
    return slice(start, ascending.searchsorted(high + margin, "right")), False
