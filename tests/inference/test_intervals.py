import math

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from sklearn import metrics as sk

import seuil
from benchmarks import promises
from benchmarks.populations import population
from seuil.core.areas import AREAS
from seuil.core.confusion import METRICS
from seuil.core.ranking.lookup import locate
from seuil.inference.influence import INFLUENCES
from tests import oracle

FIGURES = [(name, {}) for name in (*AREAS, "brier", "prevalence")]
FIGURES += [(name, {"threshold": 0.5}) for name in METRICS] + [
    ("fbeta", {"threshold": 0.5, "beta": 2})
]


def bounds(ev, **options):
    found = [ev.interval(name, **own, **options) for name, own in FIGURES]
    return np.array([(each.low, each.estimate, each.high) for each in found])


def test_shares_get_the_exact_binomial_interval():
    ev = seuil.evaluate(*oracle.simulated(400))
    point = ev.at(0.3)
    for metric, hits, rows in [
        ("precision", point.tp, point.flagged),
        ("fpr", point.fp, point.negatives),
        ("accuracy", point.tp + point.tn, 400),
    ]:
        found = ev.interval(metric, threshold=0.3, confidence_level=0.9)
        assert (found.low, found.high) == pytest.approx(
            stats.binomtest(hits, rows).proportion_ci(0.9)
        )


@pytest.mark.parametrize("area", ["roc_auc", "average_precision"])
def test_a_rows_influence_is_the_slope_of_scikit_learns_area(area):
    y, s = oracle.simulated(60, 0.3)
    s, score = np.round(s, 1), getattr(sk, f"{area}_score")
    ev = seuil.evaluate(y, s)
    cells = locate(ev.ranking.thresholds, s)
    influence = INFLUENCES[area](ev.ranking.cumulative_counts(), getattr(ev, area))
    slopes = [
        (score(y, s, sample_weight=1 + 1e-6 * row) - score(y, s)) / 1e-6 for row in np.eye(60)
    ]
    found = np.where(y, influence.positives[cells], influence.negatives[cells])
    np.testing.assert_allclose(found, slopes, atol=1e-7)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_bootstrap_matches_one_that_resamples_rows_or_groups(grouped):
    y, s = oracle.simulated(1200, 0.2, gap=1.2)
    rng = np.random.default_rng(0)
    groups = s.argsort().argsort() // 12 if grouped else np.arange(1200)
    w = rng.lognormal(0, 0.5, 1200)
    naive = []
    for _ in range(600):
        one = seuil.evaluate(y, s, sample_weight=w * rng.poisson(1, 1200)[groups])
        naive.append((one.roc_auc, one.average_precision, one.brier, one.at(0.3).f1))
    ev = seuil.evaluate(y, s, sample_weight=w, groups=groups if grouped else None)
    figures = ("roc_auc", "average_precision", "brier", "f1")
    for metric, (low, high) in zip(
        figures, np.quantile(naive, [0.025, 0.975], axis=0).T, strict=True
    ):
        found = ev.interval(metric, method="bootstrap", threshold=0.3 if metric == "f1" else None)
        assert (found.low, found.high) == pytest.approx((low, high), abs=0.12 * (high - low))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "positives", "design"),
    [
        ("wrong top", 30, "plain"),
        ("hidden positives", 30, "weights"),
        ("heavy ties", 200, "groups"),
    ],
)
def test_default_intervals_cover_the_truth(shape, positives, design):
    covered = promises.coverage(population(shape, 0.2), positives, design, 150)
    assert min(covered.values()) >= 0.93


@given(oracle.samples(oracle.st.integers(0, 4).map(lambda n: n / 4), most=12), oracle.st.booleans())
def test_an_interval_holds_its_estimate_or_is_undefined_with_it(sample, grouped):
    y, s, w = sample
    ev = seuil.evaluate(y, s, sample_weight=w, groups=np.arange(len(y)) // 3 if grouped else None)
    for low, estimate, high in bounds(ev):
        assert np.isnan([low, estimate, high]).all() or low - 1e-12 <= estimate <= high + 1e-12


@pytest.mark.parametrize(
    "extra", [{}, {"sample_weight": np.arange(1, 61)}, {"groups": np.arange(60) % 9}]
)
def test_a_perfect_score_still_gets_a_width(extra):
    y = np.arange(60) < 12
    low, _, high = bounds(seuil.evaluate(y, 1.0 * y, **extra)).T
    assert (high - low).min() > 0.01


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_counts_repeat_rows_and_the_scale_of_weights_is_nothing(method):
    y, s = oracle.simulated(300, 0.2)
    n = np.random.default_rng(0).integers(0, 4, 300)
    for first, second in [
        (seuil.evaluate(y, s, counts=n), seuil.evaluate(np.repeat(y, n), np.repeat(s, n))),
        (seuil.evaluate(y, s, sample_weight=n), seuil.evaluate(y, s, sample_weight=n * 1e9 / 7)),
    ]:
        options = {"method": method, "n_resamples": 50}
        np.testing.assert_allclose(bounds(first, **options), bounds(second, **options), rtol=1e-6)


def test_copies_of_a_row_in_one_group_tell_no_more_than_the_row():
    y, s = oracle.simulated(2000, 0.2)
    copies = seuil.evaluate(np.repeat(y, 6), np.repeat(s, 6), groups=np.repeat(np.arange(2000), 6))
    once, sixfold = (np.ptp(bounds(ev), axis=1) for ev in (seuil.evaluate(y, s), copies))
    np.testing.assert_allclose(sixfold, once, rtol=0.12)


def test_an_undefined_figure_has_an_undefined_interval():
    found = seuil.evaluate([1, 1], [2, 3]).interval("roc_auc", method="bootstrap")
    assert (math.isnan(found.low), found.method) == (True, "undefined")


@pytest.mark.parametrize(
    ("metric", "options", "cure"),
    [
        ("rocauc", {}, "roc_auc"),
        ("precision", {}, "needs one threshold"),
        ("roc_auc", {"threshold": 0.5}, "takes no threshold"),
        ("fbeta", {"threshold": 0.5}, "Pass beta"),
        ("brier", {"method": "delong"}, "roc_auc"),
        ("roc_auc", {"method": "boostrap"}, 'Did you mean "bootstrap"'),
        ("roc_auc", {"confidence_level": 95}, "confidence_level=0.95"),
        ("roc_auc", {"method": "bootstrap", "n_resamples": 0}, "n_resamples"),
        ("roc_auc", {"method": "bootstrap", "rng": -1}, "seed"),
    ],
)
def test_a_wrong_option_names_the_cure(metric, options, cure):
    with pytest.raises(seuil.InputError, match=cure):
        seuil.evaluate([0, 1], [0, 1]).interval(metric, **options)


def test_segments_are_evaluations_of_their_own_rows():
    y, s = oracle.simulated(900)
    names = np.array(["north", "south", None, "north"] * 225)
    table = seuil.evaluate(y, s).by(names, 0.3).frame()
    assert table["segment"].to_list() == ["north", "south", None]
    for row in table.iter_rows(named=True):
        part = seuil.evaluate(y[names == row["segment"]], s[names == row["segment"]])
        assert (row["rows"], row["tp"]) == (part.rows, part.at(0.3).tp)
        assert row["roc_auc_low"] == part.interval("roc_auc").low


@pytest.mark.parametrize("holders", [2, 3])
def test_positives_that_sit_in_few_groups_widen_the_interval(holders):
    rng, held = np.random.default_rng(0), []
    y, truth = np.arange(1000) < 90, stats.norm.cdf(1 / (2 + 0.5**2) ** 0.5)
    groups = np.arange(1000) % np.where(y, holders, 40)
    for _ in range(200):
        s = rng.normal(size=1000) + y * (1 + rng.normal(0, 0.5, 40)[groups])
        found = seuil.evaluate(y, s, groups=groups).interval("roc_auc")
        held.append(found.low <= truth <= found.high)
    assert np.mean(held) >= 0.93


def test_very_unequal_weights_in_groups_still_give_bounds():
    ev = seuil.evaluate(
        [0, 0, 0], [0.07, 0.48, 0.37], sample_weight=[1e-9, 1, 1e6], groups=[1, 0, 0]
    )
    found = ev.interval("npv", threshold=0.37)
    assert 0 <= found.low <= found.high == 1


@pytest.mark.parametrize(("metric", "threshold"), [("average_precision", None), ("recall", 0.3)])
def test_weighted_counts_give_the_interval_of_repeated_rows(metric, threshold):
    (y, s), rng = oracle.simulated(400), np.random.default_rng(1)
    w, n = rng.lognormal(size=400), rng.integers(1, 5, 400)
    counted = seuil.evaluate(y, s, sample_weight=w, counts=n)
    repeated = seuil.evaluate(y.repeat(n), s.repeat(n), sample_weight=w.repeat(n))
    first, second = (ev.interval(metric, threshold=threshold) for ev in (counted, repeated))
    assert (first.low, first.high) == pytest.approx((second.low, second.high), rel=1e-9)


def test_scaling_the_weights_draws_the_same_interval_of_mcc():
    y, s = [0, 1, 0, 1, 0, 1, 1, 1], [0, 1, 1, 1, 1, 0, 1, 0]
    w = np.array([0.6, 0.7, 0.7, 0.9, 0.2, 0.3, 0.8, 0.6])
    one, ten = (
        seuil.evaluate(y, s, sample_weight=k * w).interval("mcc", threshold=0.5) for k in (1, 10)
    )
    assert (one.low, one.high) == pytest.approx((ten.low, ten.high))
