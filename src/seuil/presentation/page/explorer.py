"""The threshold and prevalence sliders, and the text and charts that follow them.

A stop is one position of the threshold slider. Every text and coordinate is computed here for each
stop, so the page's script only looks them up.
"""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.thresholds import threshold_between
from seuil.core.types import Array, Floats, Ints
from seuil.evaluation.evaluation import Evaluation
from seuil.presentation.charts import draw
from seuil.presentation.charts.distribution import CLASSES, boundary, distribution_chart
from seuil.presentation.charts.theme import HEIGHT, OUTCOMES, WIDTH, Spec, retitled
from seuil.presentation.page.blocks import Figure
from seuil.presentation.text.sentences import outcome_in_words
from seuil.presentation.text.summary import undefined_in_words
from seuil.presentation.text.words import Words, decimals
from seuil.workflows.assessment import METRICS_SHOWN, ModelAssessment

_PREVALENCES = (0.0001, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
#: Stops along each of four scales. With no more distinct scores than all these, each is a stop.
_PER_SCALE = 60
_F_PRESETS: dict[float, str] = {0.5: "precision", 1: "both", 2: "recall"}
_CURVES = {
    "pr": ("recall", "precision"),
    "roc": ("fpr", "recall"),
    "gain": ("flagged_share", "recall"),
}


class Explorer:
    """One model's stops. `series` holds, under each name, a value for each stop."""

    def __init__(
        self, model: ModelAssessment, words: Words, key: str, presets: Mapping[str, float]
    ) -> None:
        self._model, self._words, self._key = model, words, key
        presets = self._presets(presets)
        self.points, rows = stops(model.evaluation, presets.values())
        thresholds = self.points.threshold.tolist()
        #: The stop of each preset, by its label.
        self.presets = {label: thresholds.index(value) for label, value in presets.items()}
        start = (
            presets.get(words("page.preset-half")) if model.diagnosed is None else self._threshold
        )
        self.start = len(thresholds) // 2 if start is None else thresholds.index(start)
        self.count = len(thresholds)
        self.series: dict[str, list[str]] = {}
        for stop in range(self.count):
            for name, text in self._in_words(self.points[stop], rows[stop]).items():
                self.series.setdefault(name, []).append(text)
        self.figures = {kind: self._curve(kind) for kind in _CURVES}
        self.figures["thresholds"] = self._thresholds()
        self.figures["distribution"] = self._distribution()
        self.figures["reliability"] = Figure.of(draw(model.calibration, words))

    def __getitem__(self, name: str) -> str:
        """A series' value where the control starts."""
        return self.series[name][self.start]

    def _presets(self, own: Mapping[str, float]) -> dict[str, float]:
        model, words = self._model, self._words
        presets = dict(own)
        if self._threshold is not None and self._threshold not in own.values():
            presets[words("page.preset-own" if model.point else "page.preset-nearest")] = (
                self._threshold
            )
        for beta, choice in ({} if own else model.f_choices).items():
            assert choice.threshold is not None
            presets[words(f"page.preset-{_F_PRESETS[beta]}")] = choice.threshold
        if "brier" not in model.evaluation.undefined:
            presets[words("page.preset-half")] = 0.5
        return presets

    def _in_words(self, point: OperatingPoint, rows: OperatingPoint) -> dict[str, str]:
        """Counts are of `rows`, and shares are those of `point`, which may be of a weight."""
        words = self._words
        outcome = words("page.outcome", outcome=outcome_in_words(point, words, words.weight))
        if point.flagged and point.positives and not words.weight:
            outcome += " " + words("page.outcome-per-hundred", point=point, missed=1 - point.recall)
        flagged = words("page.flagged", count=rows.flagged, share=rows.flagged_share)
        if (population := self._model.in_population(point, capped=False)) is not None:
            flagged = words("page.flagged-sample", count=rows.flagged, population=population)
        texts = {
            "threshold": words.exact(point.threshold),
            "outcome": outcome,
            "flagged": flagged,
        }
        for cell in OUTCOMES:
            count, side = getattr(point, cell), "positives" if cell in ("tp", "fn") else "negatives"
            share = ratio(count, getattr(point, side))
            texts[cell] = words.count(getattr(rows, cell))
            texts[f"{cell}-share"] = (
                "" if math.isnan(share) else words(f"page.of-{side}", share=share)
            )
        for metric in METRICS_SHOWN:
            value = getattr(point, metric)
            texts[metric] = words.decimal(value, min(decimals(value), 5))
            texts[f"{metric}-bar"] = f"width:{value if value > 0 else 0:.1%}"
        texts["undefined"] = undefined_in_words(point.undefined, METRICS_SHOWN, words)
        return texts

    @property
    def _threshold(self) -> float | None:
        return None if self._model.diagnosed is None else self._model.diagnosed.threshold

    def _cursor(self, name: str, x: Floats, y: Floats, mark: str) -> str:
        """A mark that follows the control. `x` and `y` go from 0 to 1 across the plot."""
        self.series[name] = [
            "scale(0)" if math.isnan(across + up) else f"translate({across:.1f},{up:.1f})"
            for across, up in zip(WIDTH * x, HEIGHT * (1 - y), strict=True)
        ]
        return f'<g class="cursor" data-transform="{name}" transform="{self[name]}">{mark}</g>'

    def _threshold_line(self, name: str, spec: Spec) -> str:
        x = _x_fraction(spec, self.points.threshold.astype(np.float64))
        mark = f'<path class="rule" d="M0,0V{HEIGHT}"/><circle r="4"/>'
        return self._cursor(name, x, np.ones(self.count), mark)

    def _naming_the_threshold(self, spec: Spec) -> Spec:
        """The chart with its threshold in its title, which stays as it is when the slider moves."""
        if self._threshold is None or not math.isfinite(self._threshold) or "usermeta" in spec:
            return spec
        title = " ".join(spec["title"]["text"])
        return retitled(
            spec, self._words("page.title-at-threshold", title=title, threshold=self._threshold)
        )

    def _curve(self, kind: str) -> Figure:
        spec = draw(self._model.evaluation, self._words, kind, self._threshold)
        for number, layer in enumerate(spec["layer"]):  # a name becomes a class, for the script
            if layer.get("description") == self._words("summary.chance"):
                layer["name"] = f"chance{number}"
            elif "color" in layer["encoding"]:
                layer["name"] = f"observed{number}"
        figure = Figure.of(self._naming_the_threshold(spec))
        x, y = (getattr(self.points, metric) for metric in _CURVES[kind])
        if kind == "pr":
            figure.overlay('<g class="restated"><path/><circle r="0"/></g>')
        figure.overlay(self._cursor(kind, x, y, '<circle r="5.5"/>'))
        return figure

    def _thresholds(self) -> Figure:
        spec = draw(self._model.evaluation, self._words, "thresholds", self._threshold)
        if not self._model.choice.chosen and "usermeta" not in spec:
            spec = retitled(spec, more=self._words("page.hindsight"))
        figure = Figure.of(spec)
        if figure.drawing is not None:
            figure.overlay(self._threshold_line("thresholds", spec))
        return figure

    def _distribution(self) -> Figure:
        """Each class's bars take a fill that changes colour where the control says."""
        model, points = self._model, self.points
        found = model.distribution or model.evaluation.distribution(points.threshold[self.start])
        chosen = self._threshold is not None and math.isfinite(self._threshold)
        spec = distribution_chart(found, self._words, chosen=chosen)
        figure = Figure.of(self._naming_the_threshold(spec))
        for side, (under, over, _) in CLASSES.items():
            offsets = _x_fraction(spec, boundary(found, side, getattr(points, under)))
            self.series[side] = [f"{offset:.4f}" for offset in offsets]
            name, colours = f"{self._key}-{side}", (OUTCOMES[under], OUTCOMES[over])
            stop = f'<stop data-offset="{side}" offset="{self[side]}" stop-color="{{}}"/>'
            figure.overlay(
                f'<linearGradient id="{name}" gradientUnits="userSpaceOnUse" x2="{WIDTH}">'
                f"{''.join(map(stop.format, colours))}</linearGradient>"
            )
            figure.refill(dict.fromkeys(colours, f"url(#{name})"))
        figure.overlay(self._threshold_line("distribution", spec))
        return figure

    @cached_property
    def restated(self) -> dict[str, Any] | None:
        """For each prevalence, the precision of each stop and of chance, in words and pixels."""
        evaluation, words, points = self._model.evaluation, self._words, self.points
        own = evaluation.prevalence
        if not 0 < evaluation.positives < evaluation.rows:
            return None
        shares = sorted([own, *(share for share in _PREVALENCES if abs(share / own - 1) > 0.05)])
        precisions = [
            ratio(share * points.recall, share * points.recall + (1 - share) * points.fpr)
            for share in shares
        ]
        return {
            "own": shares.index(own),
            "labels": [words.percent(share) for share in shares],
            "precision": [[words.percent(value) for value in row] for row in precisions],
            "chance": [round(HEIGHT * (own - share), 1) for share in shares],
            "x": np.round(WIDTH * points.recall, 1).tolist(),
            "y": [
                [None if math.isnan(value) else round(HEIGHT * (1 - value), 1) for value in row]
                for row in precisions
            ],
        }


def stops(
    evaluation: Evaluation, presets: Collection[float]
) -> tuple[OperatingPoint[Array], OperatingPoint[Array]]:
    """The exact confusion matrix at the presets and at a spread of thresholds, lowest first.

    It is given as the metrics see it, then in rows.
    """
    scores, tp, fp = evaluation.ranking.every_threshold()
    picked = scores[_slider_positions(scores, tp, fp)][::-1].tolist()
    whole = scores.dtype.kind != "f" or bool((scores == np.floor(scores)).all())
    short = (
        threshold_between(below, score, scores.dtype, whole)
        for below, score in zip([None, *picked], picked, strict=False)
    )
    thresholds = sorted({*presets, *short})
    ranking = evaluation.source.ranking_at(thresholds)
    points = ranking.at(np.array(thresholds, dtype=object))
    # A stop that flags the same rows as a preset would only make the control seem stuck.
    is_preset = np.array([threshold in presets for threshold in thresholds])
    repeats = np.isin(points.flagged, points.flagged[is_preset])
    points = points[is_preset | ~repeats]
    return points, ranking.rows_at(points.threshold)


def _slider_positions(scores: Array, tp: Array, fp: Array) -> Ints:
    """Even steps in recall, in rows flagged, in their logarithm and in score, highest first."""
    count = len(scores)
    if count <= 4 * _PER_SCALE:
        return np.arange(count)
    steps = np.linspace(0, 1, _PER_SCALE)
    flagged = tp + fp
    top, bottom = int(scores[0] == np.inf), count - 1 - int(scores[-1] == -np.inf)
    levels = float(scores[top]) * steps + float(scores[bottom]) * (1 - steps)
    found = [
        tp.searchsorted(steps * tp[-1]),
        flagged.searchsorted(steps * flagged[-1]),
        flagged.searchsorted(np.geomspace(flagged[0], flagged[-1], _PER_SCALE)),
        count - 1 - scores[::-1].searchsorted(levels),
    ]
    return np.unique(np.concatenate(found).clip(0, count - 1))


def _x_fraction(spec: Spec, values: Floats) -> Floats:
    """Where values lie on a chart's horizontal axis, from 0 to 1."""
    scale = spec["encoding"]["x"]["scale"]
    left, right = scale["domain"]
    values = values.clip(left, right)
    if scale.get("type") == "log":
        left, right, values = np.log(left), np.log(right), np.log(values)
    return np.asarray((values / 2 - left / 2) / (right / 2 - left / 2))
