import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

import seuil

ROWS = st.lists(
    st.tuples(st.booleans(), st.integers(0, 12).map(lambda n: n / 12), st.integers(1, 5)),
    min_size=1,
    max_size=40,
)


def test_every_published_decomposition_is_met(data):
    document = json.loads((data / "scores" / "reference.json").read_text())
    entries = document["values"] if isinstance(document, dict) else document
    entries = [entry for entry in entries if entry["metric"].startswith("corp_")]
    assert len(entries) > 40
    for entry in entries:
        frame = pl.read_csv(data / "scores" / entry["file"], infer_schema_length=None)
        positive = (
            frame[entry["label"]].cast(pl.String).str.to_lowercase() == entry["positive"].lower()
        )
        calibration = seuil.evaluate(positive, frame[entry["score"]]).calibration()
        found = getattr(calibration, entry["metric"].removeprefix("corp_"))
        assert found == pytest.approx(entry["value"], abs=entry["tolerance"]), entry


@given(ROWS)
def test_the_weighted_fit_is_that_of_scikit_learn(rows):
    y, score, weight = map(np.array, zip(*rows, strict=True))
    fitted = IsotonicRegression().fit_transform(score, y.astype(float), sample_weight=weight)
    brier, best = (np.average((guess - y) ** 2, weights=weight) for guess in (score, fitted))
    prevalence = np.average(y, weights=weight)
    found = seuil.evaluate(y, score, sample_weight=weight).calibration()
    assert found.miscalibration == pytest.approx(brier - best, abs=1e-12)
    assert found.discrimination == pytest.approx(prevalence * (1 - prevalence) - best, abs=1e-12)
    step = found.curve.low.searchsorted(score, "right") - 1
    assert found.curve.observed[step] == pytest.approx(fitted)
    assert (score <= found.curve.high[step]).all()
    assert found.curve.score @ found.curve.share == pytest.approx(np.average(score, weights=weight))


@given(ROWS)
def test_counts_are_repeated_rows(rows):
    y, score, counts = map(np.array, zip(*rows, strict=True))
    counted = seuil.evaluate(y, score, counts=counts).calibration()
    repeated = seuil.evaluate(y.repeat(counts), score.repeat(counts)).calibration()
    assert counted.miscalibration == pytest.approx(repeated.miscalibration)
    assert counted.frame().to_numpy() == pytest.approx(repeated.frame().to_numpy())
    assert counted.band.score == pytest.approx(repeated.band.score)


@pytest.mark.parametrize("kind", ["plain", "weights", "groups"])
def test_the_band_holds_a_calibrated_curve_nine_times_in_ten(kind):
    rng, inside = np.random.default_rng(1), []
    for _ in range(30):
        groups = np.arange(3000) // (5 if kind == "groups" else 1)
        score, luck = rng.beta(1, 2, 3000)[groups], rng.random(3000)[groups]
        calibration = seuil.evaluate(
            luck < score,
            score,
            sample_weight=rng.lognormal(0, 0.7, 3000) if kind == "weights" else None,
            groups=groups if kind == "groups" else None,
        ).calibration()
        curve, band = calibration.curve, calibration.band
        fitted = curve.observed[curve.low.searchsorted(band.score, "right") - 1]
        middle = (band.score > 0.1) & (band.score < 0.7)
        inside.append(((band.low <= fitted) & (fitted <= band.high))[middle].mean())
    assert 0.84 < np.mean(inside) < 0.96


def test_scores_that_are_not_probabilities_have_no_calibration():
    calibration = seuil.evaluate([0, 1, 1], [-1.0, 0.5, 3.0]).calibration()
    assert math.isnan(calibration.miscalibration)
    assert calibration.undefined["miscalibration"] == "not-probabilities"
    assert "outside [0, 1]" in repr(calibration)
    assert calibration.frame().is_empty()
    assert not len(calibration.band.score)


@pytest.mark.parametrize("dtype", [np.int64, np.float32, bool])
def test_hard_predictions_of_any_type(dtype):
    calibration = seuil.evaluate([0, 0, 1, 1], np.array([0, 1, 1, 1], dtype=dtype)).calibration()
    assert calibration.curve.observed == pytest.approx([0, 2 / 3])
    assert calibration.band.high == pytest.approx([0, 1])
