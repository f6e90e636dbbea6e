import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

import seuil
from benchmarks.diagnosis import covered, real_scores, recalibrated_briers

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


@pytest.mark.slow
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


def figures(calibration):
    return calibration.slope, calibration.intercept, calibration.observed_over_expected


def by_statsmodels(y, score, weights=None):
    import statsmodels.api as sm

    x = logit(np.where(score == 0, 1e-6, np.where(score == 1, 1 - 1e-6, score)))
    options = {"family": sm.families.Binomial(), "freq_weights": weights}
    line = sm.GLM(1.0 * y, sm.add_constant(x), **options).fit()
    shift = sm.GLM(1.0 * y, np.ones(len(y)), offset=x, **options).fit(
        start_params=[0], method="newton"
    )
    ratio = np.average(y, weights=weights) / np.average(score, weights=weights)
    return (line.params[1], shift.params[0], ratio), line.conf_int()[1]


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return rng.random(rows) < expit(x - 2), expit(1.5 * x - 1.5), rng.integers(1, 5, rows)


def test_slope_and_intercept_are_those_of_statsmodels_on_real_scores(data):
    checked = 0
    for name, y, score in real_scores(data / "scores"):
        if score.min() >= 0 and score.max() <= 1 and len(set(score)) > 2 and "perf" not in name:
            found = figures(seuil.evaluate(y, score).calibration())
            assert found == pytest.approx(by_statsmodels(y, score)[0], abs=1e-5), name
            checked += 1
    assert checked >= 15


@pytest.mark.parametrize("option", ["sample_weight", "counts"])
def test_weighted_slopes_are_those_of_statsmodels(option, in_engine):
    y, score, weights = simulated(4000)
    expected, bounds = by_statsmodels(y, score, weights)
    calibration = seuil.evaluate(y, score, **{option: weights}).calibration()
    assert figures(calibration) == pytest.approx(expected, abs=1e-5)
    assert figures(in_engine(y, score, weights).calibration()) == pytest.approx(expected, abs=1e-3)
    if option == "counts":
        found = calibration.interval("slope")
        assert (found.low, found.high) == pytest.approx(bounds, abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("sample", ["20 positives", "heavy weights", "20 groups"])
def test_intervals_cover_the_population(sample):
    assert min(covered(sample, 80)) >= 0.9


@pytest.mark.parametrize(
    ("y", "score", "undefined"),
    [
        ([0, 0, 1, 1], [0.1, 0.2, 0.2, 0.9], {"slope": "no-overlap"}),
        ([0, 0], [0.1, 0.2], {"slope": "no-positives", "intercept": "no-positives"}),
        ([0, 1], [0, 0], {"slope": "no-overlap", "observed_over_expected": "zero-scores"}),
    ],
)
def test_an_undefined_figure_has_its_reason(y, score, undefined):
    calibration = seuil.evaluate(y, score).calibration()
    document = json.loads(json.dumps(calibration.to_dict(), allow_nan=False))
    assert document["undefined"] == undefined
    assert {name for name, value in document.items() if value is None} == set(undefined)
    assert "slope=nan" in repr(calibration)


def test_recalibration_is_as_good_as_the_better_peer_on_real_scores(data):
    for name, y, score in real_scores(data / "scores"):
        if name.startswith(("rocr", "segment", "two_class", "asah.csv: s100b")):
            own, *peers = recalibrated_briers(y, score, 8)
            assert own <= 1.01 * min(peers), name


@pytest.mark.parametrize("scale", [logit, lambda p: p, lambda p: (1000 * p).astype(int)])
def test_any_scale_of_scores_is_mapped_to_the_true_chances(scale):
    y, score, _ = simulated(40_000)
    new = np.linspace(0.02, 0.9, 200)
    mapped = seuil.evaluate(y, scale(score)).calibration().apply(scale(new))
    truth = expit((logit(new) + 1.5) / 1.5 - 2)
    peer = IsotonicRegression().fit(score, 1.0 * y).predict(new)
    assert np.abs(mapped - truth).mean() < min(1.1 * np.abs(peer - truth).mean(), 0.02)
    assert (np.diff(mapped) > 0).all()


ANY = st.floats(allow_nan=False) | st.integers(-3, 3).map(float)


@given(st.lists(st.tuples(st.booleans(), ANY)), ANY, ANY, st.lists(ANY, min_size=1))
def test_the_map_keeps_any_order_and_gives_probabilities(rows, positive, negative, new):
    y, score = zip(*rows, (True, positive), (False, negative), strict=True)
    mapped = seuil.evaluate(y, score).calibration().apply(sorted([*new, *score]))
    assert (np.diff(mapped, prepend=0, append=1) >= 0).all()


def test_the_map_needs_both_classes_and_scores():
    with pytest.raises(seuil.InputError, match="both classes"):
        seuil.evaluate([0, 0], [0.1, 0.2]).calibration().apply([0.5])
    with pytest.raises(seuil.InputError, match="missing"):
        seuil.evaluate([0, 1], [0.1, 0.2]).calibration().apply([math.nan])
