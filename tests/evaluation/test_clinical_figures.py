"""Net benefit's interval, the expected calibration error and specificity by segment."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

import seuil
from benchmarks import paired

RNG = np.random.default_rng(0)
GROUP = RNG.integers(2000, size=40_000)
SCORE = 1 / (1 + np.exp(1.5 - RNG.normal(size=2000)[GROUP] - RNG.normal(size=40_000)))
Y = RNG.random(40_000) < SCORE**1.3
RATE = RNG.choice([0.5, 1], 40_000)
AT = [0.3, 0.05, 0.6]


@pytest.mark.parametrize(
    ("options", "weights", "fitting"),
    [
        ({}, 1, {"cov_type": "HC0"}),
        ({"sampling_rate": RATE}, 1 / RATE, {"cov_type": "HC0"}),
        ({"groups": GROUP}, 1, {"cov_type": "cluster", "cov_kwds": {"groups": GROUP}}),
    ],
)
def test_on_many_rows_the_interval_of_net_benefit_is_that_of_a_mean(options, weights, fitting):
    ev = seuil.evaluate(Y, SCORE, **options)
    for threshold in AT:
        benefit = (threshold <= SCORE) * np.where(Y, 1, -threshold / (1 - threshold))
        fit = sm.WLS(benefit, np.ones(len(Y)), weights).fit(**fitting)
        curve = ev.decision_curve([threshold], confidence_level=0.9)
        assert curve.net_benefit == pytest.approx(fit.params)
        bounds = [curve.net_benefit_low.item(), curve.net_benefit_high.item()]
        assert bounds == pytest.approx(fit.conf_int(0.1)[0], abs=0.15 * fit.bse[0])


@pytest.mark.parametrize(
    ("y", "score"), [([0, 0], [0.1, 0.7]), ([1, 1], [0, 1]), ([0, 1], [0.5, 0.5]), ([1], [1.0])]
)
@pytest.mark.parametrize("grouped", [False, True])
def test_a_handful_of_rows_have_wide_bounds_around_their_net_benefit(y, score, grouped):
    ev = seuil.evaluate(y, score, groups=range(len(y)) if grouped else None)
    curve = ev.decision_curve([0.6, 0, 0.2, 0.2])
    assert (curve.net_benefit_low <= curve.net_benefit).all()
    assert (curve.net_benefit <= curve.net_benefit_high).all()
    assert (curve.net_benefit_high - curve.net_benefit_low > 0.5).all()


@pytest.mark.slow
@pytest.mark.parametrize("design", paired.DESIGNS)
def test_the_interval_of_net_benefit_covers_the_population(design):
    assert min(paired.net_benefit_coverage(100, design, 300)) >= 0.92


@pytest.mark.parametrize(("strategy", "decimals"), [("uniform", 2), ("quantile", 16)])
def test_the_expected_calibration_error_is_that_of_scikit_learns_bins(strategy, decimals):
    score = SCORE.round(decimals)
    observed, mean = calibration_curve(Y, score, n_bins=10, strategy=strategy)
    edges = np.linspace(0, 1, 11)
    edges = edges if strategy == "uniform" else np.quantile(score, edges)
    sizes = np.bincount(np.searchsorted(edges[1:-1], score))
    found = seuil.evaluate(Y, score).calibration().expected_calibration_error(strategy=strategy)
    assert found == pytest.approx(np.average(np.abs(observed - mean), weights=sizes))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_a_sampled_row_counts_in_the_calibration_error_for_those_it_stands_for(strategy):
    times, y = (1 / RATE).astype(int), RNG.random(len(Y)) < SCORE
    sampled = seuil.evaluate(y, SCORE, sampling_rate=RATE).calibration()
    repeated = seuil.evaluate(y.repeat(times), SCORE.repeat(times)).calibration()
    found = sampled.expected_calibration_error(15, strategy)
    assert found == pytest.approx(repeated.expected_calibration_error(15, strategy))


def test_the_expected_calibration_error_needs_probabilities_and_bins():
    assert math.isnan(seuil.evaluate(Y, 9 * SCORE).calibration().expected_calibration_error())
    one_class = seuil.evaluate([0, 0], [0.2, 0.4]).calibration()
    assert one_class.to_dict()["expected_calibration_error"] == pytest.approx(0.3)
    with pytest.raises(seuil.InputError, match="n_bins"):
        one_class.expected_calibration_error(0)


def test_each_segment_has_its_specificity_with_the_exact_interval():
    site = GROUP % 3
    for row in seuil.evaluate(Y, SCORE).by(site, 0.3).frame().to_dicts():
        unflagged = SCORE[~Y & (site == row["segment"])] < 0.3
        bounds = proportion_confint(unflagged.sum(), len(unflagged), method="beta")
        found = [row[f"specificity{end}"] for end in ("", "_low", "_high")]
        assert found == pytest.approx([unflagged.mean(), *bounds])
