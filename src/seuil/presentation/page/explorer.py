"""The two controls, and all that they move.

Every word, count and position is worked out here, for each stop. The script only looks them up.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.types import Floats
from seuil.presentation.charts import draw
from seuil.presentation.charts.distribution import CLASSES, boundary, distribution_chart
from seuil.presentation.charts.theme import HEIGHT, OUTCOMES, WIDTH, Spec
from seuil.presentation.page.figures import Figure
from seuil.presentation.page.stops import stops
from seuil.presentation.text.digits import decimals
from seuil.presentation.text.sentences import outcome_in_words
from seuil.presentation.text.summary import undefined_in_words
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import METRICS_SHOWN, ModelAssessment

_PREVALENCES = (0.0001, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_CURVES = {
    "pr": ("recall", "precision"),
    "roc": ("fpr", "recall"),
    "gain": ("flagged_share", "recall"),
}


class Explorer:
    """One model's stops. `series` holds, under each name, a value for each stop."""

    def __init__(self, model: ModelAssessment, words: Words, key: str) -> None:
        self._model, self._words, self._key = model, words, key
        presets = self._presets()
        self.points = stops(model.evaluation._ranking, list(presets.values()))
        thresholds = self.points.threshold.tolist()
        #: The stop of each preset, by its label.
        self.presets = {label: thresholds.index(value) for label, value in presets.items()}
        starts = (
            self.presets.get(words(f"page.preset-{name}")) for name in ("own", "both", "half")
        )
        self.start = next((stop for stop in starts if stop is not None), len(thresholds) // 2)
        self.count = len(thresholds)
        self.series: dict[str, list[str]] = {}
        for stop in range(self.count):
            for name, text in self._in_words(self.points[stop]).items():
                self.series.setdefault(name, []).append(text)
        self.figures = {kind: self._curve(kind) for kind in _CURVES}
        self.figures["thresholds"] = self._thresholds()
        self.figures["distribution"] = self._distribution()

    def __getitem__(self, name: str) -> str:
        """A series' value where the control starts."""
        return self.series[name][self.start]

    def _presets(self) -> dict[str, float]:
        model, words = self._model, self._words
        presets = {}
        if model.point is not None:
            presets[words("page.preset-own")] = model.point.threshold
        if model.evaluation.positives:
            for name, choice in zip(("precision", "both", "recall"), model.f_choices, strict=True):
                if choice.threshold is not None:
                    presets[words(f"page.preset-{name}")] = choice.threshold
        if "brier" not in model.evaluation.undefined:
            presets[words("page.preset-half")] = 0.5
        return presets

    def _in_words(self, point: OperatingPoint) -> dict[str, str]:
        words = self._words
        outcome = outcome_in_words(point, words)
        texts = {
            "threshold": words.exact(point.threshold),
            "outcome": words("page.outcome", outcome=outcome),
            "flagged": words("page.flagged", count=point.flagged, share=point.flagged_share),
        }
        for cell in OUTCOMES:
            count, side = getattr(point, cell), "positives" if cell in ("tp", "fn") else "negatives"
            share = ratio(count, getattr(point, side))
            texts[cell] = words.count(count)
            texts[f"{cell}-share"] = (
                "" if math.isnan(share) else words(f"charts.of-{side}", share=share)
            )
        for metric in METRICS_SHOWN:
            value = getattr(point, metric)
            texts[metric] = words.decimal(value, min(decimals(value), 5))
            texts[f"{metric}-bar"] = f"width:{value if value > 0 else 0:.1%}"
        texts["undefined"] = undefined_in_words(point.undefined, METRICS_SHOWN, words)
        return texts

    @property
    def _threshold(self) -> float | None:
        return None if self._model.point is None else self._model.point.threshold

    def _cursor(self, name: str, x: Floats, y: Floats, mark: str) -> str:
        """A mark that follows the control. `x` and `y` go from 0 to 1 across the plot."""
        self.series[name] = [
            "scale(0)" if math.isnan(across + up) else f"translate({across:.1f},{up:.1f})"
            for across, up in zip(WIDTH * x, HEIGHT * (1 - y), strict=True)
        ]
        return f'<g class="cursor" data-transform="{name}" transform="{self[name]}">{mark}</g>'

    def _rule(self, name: str, spec: Spec) -> str:
        x = _across(spec, self.points.threshold.astype(np.float64))
        mark = f'<path class="rule" d="M0,0V{HEIGHT}"/><circle r="4"/>'
        return self._cursor(name, x, np.ones(self.count), mark)

    def _curve(self, kind: str) -> Figure:
        figure = Figure.of(draw(self._model.evaluation, self._words, kind, self._threshold))
        x, y = (getattr(self.points, metric) for metric in _CURVES[kind])
        if kind == "pr":
            figure.overlay('<g class="restated"><path/><circle r="0"/></g>')
        figure.overlay(self._cursor(kind, x, y, '<circle r="5.5"/>'))
        return figure

    def _thresholds(self) -> Figure:
        spec = draw(self._model.evaluation, self._words, "thresholds", self._threshold)
        figure = Figure.of(spec)
        if figure.picture is not None:
            figure.overlay(self._rule("thresholds", spec))
        return figure

    def _distribution(self) -> Figure:
        """Each class's bars take a fill that changes colour where the control says."""
        model, points = self._model, self.points
        found = model.distribution or model.evaluation.distribution(points.threshold[self.start])
        spec = distribution_chart(found, self._words, chosen=model.point is not None)
        figure = Figure.of(spec)
        for side, (under, over, _) in CLASSES.items():
            offsets = _across(spec, boundary(found, side, getattr(points, under)))
            self.series[side] = [f"{offset:.4f}" for offset in offsets]
            name, colours = f"{self._key}-{side}", (OUTCOMES[under], OUTCOMES[over])
            stop = f'<stop data-offset="{side}" offset="{self[side]}" stop-color="{{}}"/>'
            figure.overlay(
                f'<linearGradient id="{name}" gradientUnits="userSpaceOnUse" x2="{WIDTH}">'
                f"{''.join(map(stop.format, colours))}</linearGradient>"
            )
            figure.refill(dict.fromkeys(colours, f"url(#{name})"))
        figure.overlay(self._rule("distribution", spec))
        return figure

    @cached_property
    def restated(self) -> dict[str, Any] | None:
        """For each prevalence, the precision at each stop, in words and in pixels."""
        evaluation, words, points = self._model.evaluation, self._words, self.points
        own = evaluation.prevalence
        if not 0 < evaluation.positives < evaluation.rows:
            return None
        shares = sorted([own, *(share for share in _PREVALENCES if abs(share / own - 1) > 0.05)])
        precisions = [
            OperatingPoint(
                None, share * points.recall, (1 - share) * points.fpr, math.nan, math.nan
            ).precision
            for share in shares
        ]
        return {
            "own": shares.index(own),
            "labels": [words.percent(share) for share in shares],
            "precision": [[words.percent(value) for value in row] for row in precisions],
            "x": np.round(WIDTH * points.recall, 1).tolist(),
            "y": [
                [None if math.isnan(value) else round(HEIGHT * (1 - value), 1) for value in row]
                for row in precisions
            ],
        }


def _across(spec: Spec, values: Floats) -> Floats:
    """Where values lie on a chart's horizontal axis, from 0 to 1."""
    scale = spec["encoding"]["x"]["scale"]
    left, right = scale["domain"]
    values = values.clip(left, right)
    if scale.get("type") == "log":
        left, right, values = np.log(left), np.log(right), np.log(values)
    return np.asarray((values / 2 - left / 2) / (right / 2 - left / 2))
