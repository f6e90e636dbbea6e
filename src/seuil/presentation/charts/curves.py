"""The precision-recall, ROC, gain, reliability and decision curves, of one model or of several."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from seuil.core.curves import DecisionCurve, GainCurve, PRCurve, ROCCurve
from seuil.core.ranking import Ranking
from seuil.core.thresholds import flag
from seuil.core.types import Floats
from seuil.diagnosis.calibration import BAND_LEVEL, Calibration
from seuil.inference.intervals import Interval
from seuil.inference.net_benefit import decision_curve
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, records, thin
from seuil.presentation.text.words import Words, abbreviations

Curve = PRCurve | ROCCurve | GainCurve | DecisionCurve | Calibration

_LONGEST_NAME, _MEAN_POINTS = 40, 401


class Kind:
    """One kind of curve: its points, guides, axes and title."""

    name: ClassVar[str]
    result: ClassVar[Any]
    #: The curve's fields along each axis.
    x: ClassVar[str]
    y: ClassVar[str]
    #: With no threshold, the title reads the curve where this field comes nearest to this value.
    reading: ClassVar[tuple[str, float]] = ("recall", 0.5)
    in_steps: ClassVar[bool] = False

    def of(self, ranking: Ranking) -> Any:
        return self.result.of(ranking)

    def why_undefined(self, curve: Any) -> str | None:
        if math.isnan(getattr(curve, self.x)[-1] + getattr(curve, self.y)[-1]):
            return "no-negatives" if getattr(curve, self.reading[0])[-1] > 0 else "no-positives"
        return None

    def points(self, curve: Any) -> tuple[Floats, Floats]:
        x, y = getattr(curve, self.x), getattr(curve, self.y)
        return np.append([0], x), np.append([y[0] if self.in_steps else 0], y)

    def area(self, curve: Any, x: Floats, y: Floats) -> float:
        """The area or score that the legend shows; NaN if there is none."""
        return float(np.diff(x) @ y[1:] if self.in_steps else np.trapezoid(y, x))

    def marked(self, curve: Any, threshold: float | None) -> int | None:
        """The index of the point that a threshold gives."""
        if threshold is None:
            return None
        return int(np.count_nonzero(flag(curve.thresholds, threshold))) or None

    def ring(self, x: Floats, y: Floats, at: int, threshold: float) -> tuple[float, float]:
        """The coordinates of the ring that marks the threshold."""
        return x[at], y[at]

    def guides(self, curves: Sequence[Any], words: Words) -> list[Spec]:
        return _chance([0, 1], [0, 1], {"x": 0.6, "y": 0.6}, words, dx=6, dy=8)

    def axes(self, curves: Sequence[Any], words: Words) -> dict[str, Spec]:
        return {
            axis: theme.share_axis(axis, words(f"charts.axis-{field}"), words)
            for axis, field in (("x", self.x), ("y", self.y))
        }

    def title(self, curve: Any, threshold: float | None, words: Words) -> str:
        """The curve's values at the threshold or, without one, at a typical point."""
        last, reached = len(curve.thresholds), self.marked(curve, threshold)
        if threshold is not None and reached in (None, last):
            return words("charts.flags-all" if reached else "charts.flags-none")
        if last == 1:
            return words("charts.one-score")
        field, value = self.reading
        at = reached - 1 if reached else np.abs(getattr(curve, field)[:-1] - value).argmin()
        return words(
            f"charts.{self.name}-title",
            x=getattr(curve, self.x)[at],
            y=getattr(curve, self.y)[at],
            chance=getattr(curve, "prevalence", None),
        )


class _PR(Kind):
    name, result, x, y = "pr", PRCurve, "recall", "precision"
    # A straight line between two points would show precisions that no threshold gives.
    in_steps = True

    def guides(self, curves: Sequence[PRCurve], words: Words) -> list[Spec]:
        levels = np.array([0.2, 0.4, 0.6, 0.8])
        contours = []
        for f1 in levels:
            recall = np.geomspace(f1 / (2 - f1), 1, 30)
            contours += records(x=recall, y=np.minimum(f1 * recall / (2 * recall - f1), 1), f1=f1)
        names = [f"F1 {words.decimal(f1, 1)}" for f1 in levels]
        *others, top = sorted({words.percent(c.prevalence): c.prevalence for c in curves}.values())
        return [
            theme.line(
                contours,
                {"color": theme.FAINT, "strokeWidth": 0.6},
                detail={"field": "f1", "type": "nominal"},
            ),
            theme.text(
                records(x=1, y=levels / (2 - levels), text=names), align="left", dx=4, fontSize=11
            ),
            *(theme.guide([0, 1], [chance] * 2) for chance in others),
            *_chance([0, 1], [top] * 2, {"x": 0, "y": top}, words, dx=4, dy=-8),
        ]


class _ROC(Kind):
    name, result, x, y, reading = "roc", ROCCurve, "fpr", "tpr", ("tpr", 0.8)


class _Gain(Kind):
    name, result, x, y = "gain", GainCurve, "flagged_share", "recall"

    def guides(self, curves: Sequence[GainCurve], words: Words) -> list[Spec]:
        perfect = (
            theme.guide([0, share, 1], [0, 1, 1], theme.FAINT, words("charts.perfect"))
            for share in sorted({curve.prevalence for curve in curves})
        )
        return [*perfect, *super().guides(curves, words)]


class _Reliability(Kind):
    name, result = "reliability", Calibration

    def of(self, ranking: Ranking) -> Calibration:
        return Calibration.of(ranking)

    def why_undefined(self, curve: Calibration) -> str | None:
        return None if len(curve.curve.low) else "not-probabilities"

    def points(self, curve: Calibration) -> tuple[Floats, Floats]:
        steps = curve.curve
        return np.column_stack([steps.low, steps.high]).ravel(), steps.observed.repeat(2)

    def area(self, curve: Calibration, x: Floats, y: Floats) -> float:
        return curve.brier

    def marked(self, curve: Calibration, threshold: float | None) -> int | None:
        if threshold is None:
            return None
        at = int(self.points(curve)[0].searchsorted(threshold))
        return at if at < 2 * len(curve.curve.low) else None

    def ring(self, x: Floats, y: Floats, at: int, threshold: float) -> tuple[float, float]:
        return max(threshold, x[0]), float(np.interp(threshold, x, y))

    def guides(self, curves: Sequence[Calibration], words: Words) -> list[Spec]:
        right = self._ends(curves)[0]
        layers = [theme.guide([0, right], [0, right], name=words("charts.calibrated"))]
        if len(curves) == 1:
            band, steps = curves[0].band, curves[0].curve
            area = {"type": "area", "color": theme.FAINT, "opacity": 0.4}
            rows = records(x=band.score, y=band.low, y2=band.high)
            name = {"description": words("charts.band", level=BAND_LEVEL)}
            layers.insert(0, theme.layer(area, rows, y2="y2") | name)
            if (steps.low == steps.high).all():  # a few tied scores, which a line alone would hide
                dots = {"type": "circle", "color": theme.INK, "size": 50, "opacity": 1}
                layers.append(theme.layer(dots, records(x=steps.low, y=steps.observed)))
        return layers

    def axes(self, curves: Sequence[Calibration], words: Words) -> dict[str, Spec]:
        right, top = self._ends(curves)
        return {
            "x": theme.share_axis("x", words("charts.score-as-share"), words, right),
            "y": theme.share_axis("y", words("charts.observed"), words, top),
        }

    def _ends(self, curves: Sequence[Calibration]) -> tuple[float, float]:
        right = theme.round_share(max(each.curve.high[-1] for each in curves))
        tops = [each.curve.observed[-1] for each in curves]
        tops += [curves[0].band.high.max()] if len(curves) == 1 else []
        return right, theme.round_share(max(right, *tops))

    def title(self, curve: Calibration, threshold: float | None, words: Words) -> str:
        steps, marked = curve.curve, self.marked(curve, threshold)
        positives = (steps.share * steps.observed).cumsum()
        at = positives.searchsorted(positives[-1] / 2) if marked is None else marked // 2
        return words("charts.reliability-title", score=steps.score[at], seen=steps.observed[at])


class _Decision(Kind):
    name, result = "decision", DecisionCurve

    def of(self, ranking: Ranking) -> DecisionCurve:
        return decision_curve(ranking)

    def why_undefined(self, curve: DecisionCurve) -> None:
        return None

    def points(self, curve: DecisionCurve) -> tuple[Floats, Floats]:
        x, order = np.unique(curve.thresholds, return_index=True)
        return x, curve.net_benefit[order]

    def area(self, curve: DecisionCurve, x: Floats, y: Floats) -> float:
        return math.nan

    def marked(self, curve: DecisionCurve, threshold: float | None) -> int | None:
        x = self.points(curve)[0]
        if threshold is None or not x[0] <= threshold <= x[-1]:
            return None
        return int(np.abs(x - threshold).argmin())

    def guides(self, curves: Sequence[DecisionCurve], words: Words) -> list[Spec]:
        every, none = words("charts.flag-all"), words("charts.flag-none")
        (left, right), (bottom, top) = self._ends(curves)
        across, up = self._clear_of_curves(curves)
        layers = [
            theme.guide([left, right], [0, 0], theme.FAINT, none),
            theme.text(records(x=across, y=up, text=none), align="center"),
        ]
        for curve in curves:
            x, order = np.unique(curve.thresholds, return_index=True)
            y = curve.net_benefit_all[order]
            layers.append(theme.guide(x.tolist(), y.tolist(), name=every, clip=True))
        if len(curves) == 1:
            ends = (
                end[order].clip(bottom, top)
                for end in (curve.net_benefit_low, curve.net_benefit_high)
            )
            rows = records(x=x, y=next(ends), y2=next(ends))
            area = {"type": "area", "color": theme.FAINT, "opacity": 0.4}
            name = words("charts.confidence-band", level=curve.confidence_level)
            layers.insert(0, theme.layer(area, rows, y2="y2") | {"description": name})
        label = records(x=np.interp(-bottom / 2, -y, x), y=bottom / 2, text=every)
        return [*layers, theme.text(label, align="left", dx=6)]

    def _clear_of_curves(self, curves: Sequence[DecisionCurve]) -> tuple[float, float]:
        """The place for a label, just over or under zero, clear of the curves and central."""
        (_, right), (_, top) = self._ends(curves)
        centres, heights = right * np.linspace(0.15, 0.85, 15), top * np.array([0.045, -0.045])
        spans = centres[:, None] + right * np.linspace(-0.15, 0.15, 61)
        lines = []
        for curve in curves:
            x, order = np.unique(curve.thresholds, return_index=True)
            for y in (curve.net_benefit, curve.net_benefit_all):
                lines.append(np.interp(spans, x, y[order]))
        gaps = np.abs(np.subtract.outer(heights, lines)).min(axis=(1, 3))
        merit = np.minimum(gaps / top, 0.08) - 0.001 * np.abs(centres / right - 0.55)
        side, at = np.unravel_index(merit.argmax(), merit.shape)
        return float(centres[at]), float(heights[side])

    def axes(self, curves: Sequence[DecisionCurve], words: Words) -> dict[str, Spec]:
        across, up = self._ends(curves)
        return {
            "x": theme.axis("x", words("charts.threshold-probability"), words, across, format="~%"),
            "y": theme.axis("y", words("charts.net-benefit"), words, up),
        }

    def _ends(self, curves: Sequence[DecisionCurve]) -> tuple[tuple[float, float], ...]:
        top = 1.05 * max(max(c.net_benefit.max(), c.net_benefit_all.max(), 1e-3) for c in curves)
        top = max(top, curves[0].net_benefit_high.max()) if len(curves) == 1 else top
        right = theme.round_share(max(curve.thresholds.max() for curve in curves))
        return (0, right), (-top / 4, top)

    def title(self, curve: DecisionCurve, threshold: float | None, words: Words) -> str:
        """The longest run of thresholds where the scores beat both default policies."""
        x, order = np.unique(curve.thresholds, return_index=True)
        gain = (curve.net_benefit - np.maximum(curve.net_benefit_all, 0))[order]
        starts, ends = np.flatnonzero(np.diff(gain > 1e-12, prepend=0, append=0)).reshape(-1, 2).T
        if not len(starts):
            return words("charts.decision-never")
        run = (ends - starts).argmax()
        low, high = x[starts[run]], x[ends[run] - 1]
        return words(f"charts.decision-{'title' if low < high else 'once'}", low=low, high=high)


KINDS = {kind.name: kind for kind in (_PR(), _ROC(), _Gain(), _Reliability(), _Decision())}


def curve_chart(curve: Curve, words: Words, threshold: float | None = None) -> Spec:
    if isinstance(curve, Calibration):
        words = words.weighted_by(curve.ranking.weight_name)
    return curves_chart([("", curve, threshold)], words)


def curves_chart(
    curves: Iterable[tuple[str, Curve, float | None]],
    words: Words,
    title: str | None = None,
    *,
    mean: bool = False,
    intervals: Sequence[Interval] = (),
) -> Spec:
    """Named curves of one kind, each with a ring at its threshold; and with their `mean`.

    `intervals` are those of the curves' areas, for the legend.
    """
    names, results, thresholds = zip(*curves, strict=True)
    kind = next(kind for kind in KINDS.values() if isinstance(results[0], kind.result))
    if reason := next(filter(None, map(kind.why_undefined, results)), None):
        return theme.undefined(words(f"charts.{kind.name}-name"), reason, words)

    points = [kind.points(curve) for curve in results]
    areas = [kind.area(curve, *own) for curve, own in zip(results, points, strict=True)]
    figures: Sequence[float | Interval] = intervals or areas
    labels = [
        _label(name, figure, kind, words)
        for name, figure in zip(abbreviations(names, _LONGEST_NAME), figures, strict=True)
    ]
    lines, rings = [], []
    for label, curve, (x, y), threshold in zip(labels, results, points, thresholds, strict=True):
        kept = thin(x, y)
        lines += records(x=x[kept], y=y[kept], series=label)
        if threshold is not None and (at := kind.marked(curve, threshold)) is not None:
            across, up = kind.ring(x, y, at, threshold)
            rings += records(x=across, y=up, series=label)

    style: Spec = {"interpolate": "step-before" if kind.in_steps else "linear"}
    style |= {"clip": True} if kind.name == "decision" else {}
    if mean:
        labels.insert(0, _label(words("charts.mean"), float(np.mean(areas)), kind, words))
    channels = theme.series(labels)
    unlisted = channels["color"] | {"legend": None}
    pale = {"strokeWidth": 1, "opacity": 0.7} if mean else {}
    layers = [*kind.guides(results, words), theme.line(lines, style | pale, **channels)]
    if mean:
        x, y = _vertical_mean(points, kind.in_steps)
        bold = style | {"strokeWidth": 2.5, "color": theme.INK}
        layers.append(theme.line(records(x=x, y=y, series=labels[0]), bold, color=unlisted))
    ring = {"type": "point", "size": 200, "strokeWidth": 2, "fill": "white", "opacity": 1}
    about = [words(f"charts.{kind.name}-about"), words("charts.ring") if rings else ""]
    if kind.name == "decision" and len(results) == 1:
        about.append(words("charts.confidence-band-about", level=results[0].confidence_level))
    if intervals:
        key = "charts.brackets" if len(labels) > 1 else "charts.only-area"  # it has no legend
        about.append(words(key, label=labels[0], confidence=intervals[0].confidence_level))
    return theme.chart(
        title or kind.title(results[0], thresholds[0], words),
        " ".join(filter(None, about)),
        [*layers, theme.layer(ring, rings, color=unlisted)],
        **kind.axes(results, words),  # type: ignore[arg-type]
    )


def _label(name: str, area: float | Interval, kind: Kind, words: Words) -> str:
    if isinstance(area, Interval):
        shown = words.interval(area)
    elif math.isnan(area):
        return name or words("charts.score")
    else:
        shown = words.number(area) if kind.name == "reliability" else words.decimal(area)
    figure = words(f"charts.{kind.name}-area", area=shown)
    return f"{name} ({figure})" if name else figure


def _vertical_mean(
    curves: Sequence[tuple[Floats, Floats]], in_steps: bool
) -> tuple[Floats, Floats]:
    """The mean height of curves, where all of them are defined (Fawcett, 2006)."""
    left, right = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    if left > right:
        return np.empty(0), np.empty(0)
    grid = np.linspace(left, right, _MEAN_POINTS)
    heights = [y[x.searchsorted(grid)] if in_steps else np.interp(grid, x, y) for x, y in curves]
    start = np.mean([y[x.searchsorted(left)] for x, y in curves])  # below any vertical first step
    return np.append(left, grid), np.append(start, np.mean(heights, axis=0))


def _chance(x: list[float], y: list[float], at: Spec, words: Words, **style: int) -> list[Spec]:
    name = words("summary.chance")
    label = theme.text(records(**at, text=name), align="left", **style)
    return [theme.guide(x, y, name=name), label | {"description": name}]
