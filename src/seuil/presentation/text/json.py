"""Results as strict JSON: undefined is `null`, and an infinite value is "inf" or "-inf"."""

import json
from typing import Any

from seuil.core.confusion import METRICS, OperatingPoint
from seuil.core.result import json_safe
from seuil.decision.choice import Choice
from seuil.inference.intervals import Interval
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, ModelAssessment

_CELLS = ("tp", "fp", "fn", "tn")


def dumps(document: Any) -> str:
    """JSON that any parser reads. A float keeps every digit."""
    return json.dumps(json_safe(document), indent=2, allow_nan=False, default=str)


def assessment_document(assessment: Assessment, words: Words) -> dict[str, Any]:
    """What `--json` prints of an assessment."""
    first = assessment.models[0].evaluation
    document = {
        "rows": first.rows,
        "positives": first.positives,
        "prevalence": first.prevalence,
        "dropped": assessment.dropped,
        "models": {model.name: _model(model, words) for model in assessment.models},
        "findings": [
            {"code": f.code, "model": f.model, "message": sentence(f, words), "values": f.values}
            for f in assessment.findings
        ],
    }
    if assessment.comparison is not None:
        document["differences"] = [vars(difference) for difference in assessment.differences]
        document["curves_cross"] = assessment.crossings
    return document


def _model(model: ModelAssessment, words: Words) -> dict[str, Any]:
    evaluation = model.evaluation
    document: dict[str, Any] = {name: _interval(found) for name, found in model.intervals.items()}
    document |= {"pr_auc": evaluation.pr_auc, "log_loss": evaluation.log_loss}
    if model.choice is not None:
        choice = choice_document(model.choice, words)
    else:
        assert model.point is not None
        expected = {name: getattr(model.point, name) for name in ("precision", "recall", "f1")}
        choice = {"goal": None, "met": True, **_point(model.point), "expected": expected}
    choice["intervals"] = {name: _interval(found) for name, found in model.point_intervals.items()}
    document["choice"] = choice
    document["undefined"] = evaluation.undefined | (model.point.undefined if model.point else {})
    if model.segments is not None:
        document["segments"] = [
            {"segment": segment.name, "rows": segment.rows, "positives": segment.positives}
            | {cell: getattr(segment.point, cell) for cell in _CELLS}
            | {name: _interval(found) for name, found in segment.intervals.items()}
            for segment in model.segments.segments
        ]
    parts = ("miscalibration", "discrimination", "uncertainty")
    document["calibration"] = {name: getattr(model.calibration, name) for name in parts}
    if model.backtest is not None:
        document["backtest"] = {
            "unit": model.backtest.unit,
            "held": model.backtest.held,
            "message": sentence(model.backtest, words),
            "periods": model.backtest.frame().to_dicts(),
        }
    return document


def choice_document(choice: Choice, words: Words) -> dict[str, Any]:
    """A choice. Every key is there whether or not the goal is met."""
    expected, shortfall = choice.expected, choice.shortfall
    return {
        "goal": str(choice.goal),
        "met": choice.met,
        **_point(choice.point),
        "value": choice.value,
        "expected": {
            name: getattr(expected, name, None) for name in ("precision", "recall", "f1", "value")
        },
        "about_as_good": choice.about_as_good,
        "approximate": choice.approximate,
        "shortfall": shortfall and vars(shortfall),
        "message": sentence(choice, words),
    }


def _point(point: OperatingPoint | None) -> dict[str, Any]:
    return {name: getattr(point, name, None) for name in ("threshold", *_CELLS, *METRICS)}


def _interval(interval: Interval) -> dict[str, Any]:
    return {name: getattr(interval, name) for name in ("estimate", "low", "high", "method")}
