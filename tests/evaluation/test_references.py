"""Known traps, and the answers of pROC, PRROC and scikit-learn on public data."""

import json
import math

import numpy as np
import polars as pl
import pytest

import seuil


def _column(values, dtype):
    if values is None:
        return None
    values = [float(v) if v in ("nan", "inf", "-inf") else v for v in values]
    return np.array(values, dtype=dtype) if dtype else values


def test_every_known_trap(data):
    traps = json.loads((data.parent / "cases" / "traps.json").read_text())
    assert traps
    for trap in traps:
        arguments = {
            "y_true": _column(trap["y_true"], None),
            "y_score": _column(trap["y_score"], trap.get("score_dtype")),
            "sample_weight": _column(trap.get("sample_weight"), trap.get("weight_dtype")),
            "pos_label": trap.get("pos_label"),
        }
        if "error" in trap:
            with pytest.raises(seuil.InputError) as error:
                seuil.evaluate(**arguments)
            assert all(word in str(error.value) for word in trap["mentions"]), trap["name"]
            continue
        ev = seuil.evaluate(**arguments)
        point = ev.at(trap["threshold"])
        found = {name: getattr(ev if hasattr(ev, name) else point, name) for name in trap["expect"]}
        expected = {name: math.nan if v is None else v for name, v in trap["expect"].items()}
        assert found == pytest.approx(expected, abs=1e-12, rel=0, nan_ok=True), trap["name"]


def _delong(both, **options):
    return both.difference("score", "other", metric="roc_auc", method="delong", **options)


ONE_MODEL = {
    "roc_auc": lambda ev: ev.roc_auc,
    "average_precision": lambda ev: ev.average_precision,
    "pr_auc_integral": lambda ev: ev.pr_auc,
    "brier": lambda ev: ev.brier,
    "log_loss": lambda ev: ev.log_loss,
    "delong_ci_low": lambda ev: ev.interval("roc_auc", method="delong").low,
    "delong_ci_high": lambda ev: ev.interval("roc_auc", method="delong").high,
    "youden_j": lambda ev: ev.choose(seuil.Youden()).value,
    "youden_sensitivity": lambda ev: ev.choose(seuil.Youden()).point.recall,
    "youden_specificity": lambda ev: ev.choose(seuil.Youden()).point.specificity,
}
TWO_MODELS = {
    "delong_z": lambda both: _delong(both).statistic,
    "delong_p": lambda both: _delong(both).p_value,
}


@pytest.mark.parametrize("metric", [*ONE_MODEL, *TWO_MODELS])
def test_reference_values(data, metric):
    references = json.loads((data / "scores" / "reference.json").read_text())
    cases = [case for case in references if case["metric"] == metric]
    assert cases
    for case in cases:
        table = pl.read_csv(data / "scores" / case["file"], infer_schema=False)
        labels, scores = table[case["label"]], table[case["score"]].cast(float)
        if metric in ONE_MODEL:
            found = ONE_MODEL[metric](seuil.evaluate(labels, scores, case["positive"]))
        else:
            models = {"score": scores, "other": table[case["other_score"]].cast(float)}
            found = TWO_MODELS[metric](seuil.compare(labels, models, case["positive"]))
        assert found == pytest.approx(case["value"], abs=case["tolerance"], rel=0), case
