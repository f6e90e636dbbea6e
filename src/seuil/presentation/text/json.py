"""Results as strict JSON: undefined is `null`, and an infinite value is "inf" or "-inf"."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from seuil.core.confusion import OperatingPoint
from seuil.core.result import json_safe
from seuil.decision.choice import Choice
from seuil.decision.choice_json import encode
from seuil.decision.forecast import without_single_amount
from seuil.inference.intervals import Interval
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.summary import best_in_words
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, ModelAssessment

_CELLS = ("tp", "fp", "fn", "tn")


def dumps(document: Any) -> str:
    """JSON that any parser reads. A float keeps every digit."""
    return json.dumps(json_safe(document), indent=2, allow_nan=False, default=str)


def assessment_document(assessment: Assessment, words: Words) -> dict[str, Any]:
    """What `--json` prints of an assessment."""
    words = words.weighted_by(assessment.weight_name)
    document: dict[str, Any] = {
        "rows": assessment.in_rows.total,
        "positives": assessment.in_rows.positives,
        "population_size": (assessment.in_population or assessment.in_rows).total,
        "weight": assessment.weight_name or None,
        "prevalence": assessment.models[0].evaluation.prevalence,
        "time_groups": assessment.time_grouping and assessment.time_grouping._asdict(),
        "dropped": assessment.dropped,
        "dropped_positives": assessment.dropped_positives,
        "models": {model.name: _model(model, words) for model in assessment.models},
        "findings": [
            {"code": f.code, "model": f.model, "message": sentence(f, words), "values": f.values}
            for f in assessment.findings
        ],
    }
    if assessment.comparison is not None:
        (best, *_), metric, rivals = assessment.standings
        message = best_in_words(assessment, words)
        document["best"] = {
            "model": best.name,
            "metric": metric,
            "rivals": rivals,
            "message": message,
        }
        document["differences"] = assessment.differences
        document["curves_cross"] = assessment.crossings
    if (compared := assessment.at_thresholds) is not None:
        document["at_thresholds"] = compared.to_dict() | {"message": sentence(compared, words)}
    return document


def _model(model: ModelAssessment, words: Words) -> dict[str, Any]:
    evaluation, point = model.evaluation, model.point
    document: dict[str, Any] = _intervals(model.intervals | model.ranking_intervals)
    document |= {"pr_auc": evaluation.pr_auc, "log_loss": evaluation.log_loss}
    choice = choice_document(model.choice, words)
    choice["intervals"] = _intervals(model.point_intervals if point else {})
    document |= {
        "choice": choice,
        "undefined": evaluation.undefined | (point.undefined if point else {}),
        "diagnosed_at": model.diagnosed and model.diagnosed.threshold,
        "summary": model.summary and _intervals(model.summary.intervals),
        "deciles": model.deciles.frame().to_dicts(),
        "decision_curve": model.decision_curve,
    }
    if model.segments is not None:
        document["segments"] = [
            {"segment": segment.name, "rows": segment.rows, "positives": segment.positives}
            | _cells(
                without_single_amount(segment.point, segment.point_in_rows)
                if words.weight
                else segment.point
            )
            | {"in_rows": _cells(segment.point_in_rows)}
            | _intervals(segment.intervals)
            for segment in model.segments.segments
        ]
        document["gaps"] = model.segments.gaps().gaps
    parts = ("miscalibration", "discrimination", "uncertainty")
    document["calibration"] = {name: getattr(model.calibration, name) for name in parts}
    error = model.calibration.expected_calibration_error()
    document["calibration"]["expected_calibration_error"] = error
    figures = model.calibration_intervals
    document["calibration"] |= {name: found.estimate for name, found in figures.items()}
    document["calibration"]["intervals"] = _intervals(figures)
    if model.backtest is not None:
        from seuil.presentation.text.periods import backtest_document

        document["backtest"] = backtest_document(model.backtest, words)
    return document


def choice_document(choice: Choice, words: Words) -> dict[str, Any]:
    """A choice, with its sentences. Every key is there whether or not the goal is met."""
    document: dict[str, Any] = encode(choice, stored=False) | {"message": sentence(choice, words)}
    for floor, check in zip(document["floors"], choice.floor_checks, strict=False):
        floor["message"] = sentence(check, words)
    return document


def _cells(point: OperatingPoint) -> dict[str, Any]:
    return dict(zip(_CELLS, point.cells, strict=True))


def _intervals(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    return {name: _interval(found) for name, found in intervals.items()}


def _interval(found: Interval) -> dict[str, Any]:
    return {key: getattr(found, key) for key in ("estimate", "low", "high", "method")}
