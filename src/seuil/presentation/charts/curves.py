"""The precision-recall, ROC and gain curves, of one model or of several."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.core.curves import GainCurve, PRCurve, ROCCurve
from seuil.core.thresholds import flag
from seuil.core.types import Floats
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, draw, records
from seuil.presentation.charts.thinning import thin
from seuil.presentation.text.words import Words

Curve = PRCurve | ROCCurve | GainCurve


def _pr_guides(curve: PRCurve, words: Words) -> list[Spec]:
    levels = np.array([0.2, 0.4, 0.6, 0.8])
    contours = []
    for f1 in levels:
        recall = np.geomspace(f1 / (2 - f1), 1, 30)
        contours += records(x=recall, y=np.minimum(f1 * recall / (2 * recall - f1), 1), f1=f1)
    names = [f"F1 {words.decimal(f1, 1)}" for f1 in levels]
    chance = curve.prevalence
    return [
        theme.line(
            contours,
            {"color": theme.FAINT, "strokeWidth": 0.6},
            detail={"field": "f1", "type": "nominal"},
        ),
        theme.text(
            records(x=1, y=levels / (2 - levels), text=names), align="left", dx=4, fontSize=11
        ),
        theme.guide([0, 1], [chance, chance]),
        theme.text(
            records(x=0, y=chance, text=words("summary.chance")),
            align="left",
            dx=4,
            dy=-8 if chance < 0.2 else 10,
        ),
    ]


def _roc_guides(curve: Curve, words: Words) -> list[Spec]:
    label = records(x=0.6, y=0.6, text=words("summary.chance"))
    return [theme.guide([0, 1], [0, 1]), theme.text(label, align="left", dx=6, dy=8)]


def _gain_guides(curve: GainCurve, words: Words) -> list[Spec]:
    perfect = theme.guide([0, curve.prevalence, 1], [0, 1, 1], theme.FAINT)
    return [perfect, *_roc_guides(curve, words)]


@dataclass(frozen=True)
class _Kind:
    name: str
    x: str
    y: str
    guides: Callable[[Any, Words], list[Spec]]
    #: The title reads the curve at the first point where this field reaches this value.
    reading: tuple[str, float]


_KINDS = {
    PRCurve: _Kind("pr", "recall", "precision", _pr_guides, ("recall", 0.5)),
    ROCCurve: _Kind("roc", "fpr", "tpr", _roc_guides, ("tpr", 0.8)),
    GainCurve: _Kind("gain", "flagged_share", "recall", _gain_guides, ("recall", 0.5)),
}


@draw.register
def _one(curve: Curve, words: Words, threshold: float | None = None) -> Spec:
    return curves_chart([("", curve, threshold)], words)


def curves_chart(
    curves: Iterable[tuple[str, Curve, float | None]], words: Words, title: str | None = None
) -> Spec:
    """Named curves of one kind on the same rows, each with a ring at its threshold."""
    names, lines, rings = [], [], []
    for name, curve, threshold in curves:
        kind = _KINDS[type(curve)]
        x, y = getattr(curve, kind.x), getattr(curve, kind.y)
        if math.isnan(x[-1] + y[-1]):
            only_positives = kind.name == "roc" and not math.isnan(y[-1])
            reason = "no-negatives" if only_positives else "no-positives"
            return theme.undefined(words(f"charts.{kind.name}-name"), reason, words)
        names.append(name)
        lines += _drawn(x, y, name, steps=kind.name == "pr")
        if threshold is not None and (
            reached := np.count_nonzero(flag(curve.thresholds, threshold))
        ):
            rings += records(x=x[reached - 1], y=y[reached - 1], series=name)

    channels = theme.series(names)
    # A straight line between two PR points shows precisions that no threshold gives.
    joins = {"interpolate": "step-before" if kind.name == "pr" else "linear"}
    ring = {"type": "point", "size": 200, "strokeWidth": 2, "fill": "white", "opacity": 1}
    about = [words(f"charts.{kind.name}-about"), words("charts.ring") if rings else ""]
    return theme.chart(
        title or _reading(curve, kind, words),
        " ".join(about),
        [
            *kind.guides(curve, words),
            theme.line(lines, joins, **channels),
            theme.layer(ring, rings, color=channels["color"] | {"legend": None}),
        ],
        x=theme.share_axis("x", words(f"charts.axis-{kind.x}"), words),
        y=theme.share_axis("y", words(f"charts.axis-{kind.y}"), words),
    )


def _drawn(x: Floats, y: Floats, name: str, *, steps: bool) -> list[Spec]:
    kept = thin(x, y)
    start = records(x=0, y=y[0] if steps else 0, series=name)
    return start + records(x=x[kept], y=y[kept], series=name)


def _reading(curve: Curve, kind: _Kind, words: Words) -> str:
    field, value = kind.reading
    at = getattr(curve, field).searchsorted(value)
    return words(
        f"charts.{kind.name}-title",
        x=getattr(curve, kind.x)[at],
        y=getattr(curve, kind.y)[at],
        chance=getattr(curve, "prevalence", None),
    )
