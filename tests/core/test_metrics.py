import math

import numpy as np
import pytest
from hypothesis import given
from scipy import integrate
from sklearn import metrics as sk

import seuil
from tests import oracle


def exactly(value):
    return pytest.approx(value, abs=1e-12, nan_ok=True)


@given(oracle.samples())
def test_areas_equal_their_definitions(sample):
    y, s, w = sample
    ev = seuil.evaluate(y, s, sample_weight=w)
    assert ev.roc_auc == exactly(oracle.roc_auc(y, s, w))
    assert ev.average_precision == exactly(oracle.average_precision(y, s, w))


@given(oracle.samples(), oracle.SCORES)
def test_counts_equal_a_loop_over_the_rows(sample, threshold):
    y, s, w = sample
    ev = seuil.evaluate(y, s, sample_weight=w)
    assert ev.at(threshold).cells == oracle.confusion(y, s, threshold, w)
    table, several = ev.table(), ev.at([threshold, *s])
    assert (
        table.threshold.tolist()
        == sorted({v for v, u in zip(s, w or s, strict=True) if u or not w})[::-1]
    )
    for points in (table, several):
        for index, value in enumerate(points.threshold):
            assert points[index].cells == oracle.confusion(y, s, value, w)


def figures(ev):
    names = ("prevalence", "roc_auc", "average_precision", "pr_auc", "brier", "log_loss")
    return [getattr(ev, name) for name in names] + [ev.at(0.5).mcc, ev.at(0.5).f1]


@given(oracle.samples(scores=oracle.st.integers(1, 9).map(lambda n: n / 10)))
def test_order_scale_and_repetition_change_nothing(sample):
    y, s, w = sample
    w = np.array(w or [1] * len(y))
    expected = exactly(figures(seuil.evaluate(np.repeat(y, w), np.repeat(s, w))))
    assert figures(seuil.evaluate(y, s, counts=w)) == expected
    assert figures(seuil.evaluate(y[::-1], s[::-1], sample_weight=w[::-1] * 1e-40)) == expected
    assert figures(seuil.evaluate(y, s, sample_weight=[7] * len(y), counts=w)) == expected


def _large_cases():
    y, s = oracle.simulated(300_000, 0.02)
    common, scores = oracle.simulated(300_000, 0.6)
    rounded = np.round(s, 2)
    return {
        "rare": (y, s, None),
        "float32": (y, s.astype(np.float32), None),
        "common": (common, scores, None),
        "common, with ties across blocks": (common, np.round(scores, 4), None),
        "nearly all positive, with ties": (~y, np.round(s, 5), None),
        "few values": (y, rounded, None),
        "few values and some strays": (
            y,
            np.where(np.arange(len(s)) % 97, rounded, s).astype("f4"),
            None,
        ),
        "integers": (y, (s * 30).astype(int) - 9, None),
        "sorted": (common[scores.argsort()], np.sort(scores), None),
        "rare and reversed": (y[(-s).argsort()], -np.sort(-s), None),
        "common and reversed": (common[(-scores).argsort()], -np.sort(-scores), None),
        "nearly sorted": (y[s.argsort()], np.append(np.sort(s)[:-1], 0), None),
        "weighted": (common, scores, np.random.default_rng(0).lognormal(size=len(s))),
    }


LARGE = _large_cases()


@pytest.mark.parametrize("name", LARGE)
def test_every_fast_route_agrees_with_scikit_learn(name):
    y, s, w = LARGE[name]
    before = s.copy()
    ev = seuil.evaluate(y, s, sample_weight=w)
    assert ev.roc_auc == pytest.approx(sk.roc_auc_score(y, s, sample_weight=w), abs=1e-11)
    precision, recall, thresholds = sk.precision_recall_curve(y, s, sample_weight=w)
    assert ev.average_precision == pytest.approx(-np.diff(recall) @ precision[:-1], abs=1e-11)
    assert ev.at(thresholds[7]).precision == pytest.approx(precision[7], abs=1e-11)
    curve = ev.pr_curve()
    np.testing.assert_array_equal(curve.thresholds, thresholds[::-1])
    np.testing.assert_allclose(curve.precision, precision[-2::-1], atol=1e-11)
    np.testing.assert_allclose(curve.recall, recall[-2::-1], atol=1e-11)
    np.testing.assert_allclose(ev.table().frame()["recall"], recall[-2::-1], atol=1e-11)
    assert (ev.rows, ev.positives) == (len(y), y.sum())
    np.testing.assert_array_equal(s, before)


def test_metrics_at_a_threshold_agree_with_scikit_learn():
    y, s = oracle.simulated(2000)
    w = {"sample_weight": np.random.default_rng(1).random(2000)}
    ev, flagged = seuil.evaluate(y, s, **w), s >= 0.3
    point = ev.at(0.3)
    expected = {
        "precision": sk.precision_score(y, flagged, **w),
        "recall": sk.recall_score(y, flagged, **w),
        "specificity": sk.recall_score(~y, ~flagged, **w),
        "fpr": 1 - sk.recall_score(~y, ~flagged, **w),
        "npv": sk.precision_score(~y, ~flagged, **w),
        "f1": sk.f1_score(y, flagged, **w),
        "mcc": sk.matthews_corrcoef(y, flagged, **w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, flagged, **w),
        "accuracy": sk.accuracy_score(y, flagged, **w),
        "baseline_accuracy": sk.accuracy_score(y, y & False, **w),
        "flagged_share": np.average(flagged, weights=w["sample_weight"]),
        "lift": sk.precision_score(y, flagged, **w) / np.average(y, weights=w["sample_weight"]),
    }
    assert {name: getattr(point, name) for name in expected} == exactly(expected)
    assert point.fbeta(2) == exactly(sk.fbeta_score(y, flagged, beta=2, **w))
    assert ev.brier == exactly(sk.brier_score_loss(y, s, **w))
    assert ev.log_loss == exactly(sk.log_loss(y, s, **w))
    fpr, tpr, _ = sk.roc_curve(y, s, drop_intermediate=False, **w)
    np.testing.assert_allclose(ev.roc_curve().fpr, fpr[1:])
    np.testing.assert_allclose(ev.roc_curve().tpr, tpr[1:])
    np.testing.assert_allclose(ev.gain_curve().flagged_share, ev.table().flagged_share)


def test_pr_auc_is_the_integral_of_the_interpolated_curve():
    y, s = oracle.simulated(300)
    ev = seuil.evaluate(y, np.round(s, 1))
    tp, fp = np.append(0, ev.table().tp), np.append(0, ev.table().fp)
    area = 0
    for a, b, gained, added in zip(tp, fp, np.diff(tp), np.diff(fp), strict=False):
        step = integrate.quad(
            lambda x, a, b, g, f: (a + x * g) / (a + b + x * (g + f)), 0, 1, (a, b, gained, added)
        )
        area += gained * step[0]
    assert ev.pr_auc == pytest.approx(area / y.sum(), abs=1e-9)


def test_more_negatives_leave_the_roc_curve_and_lower_precision():
    positives, negatives = np.repeat([0.9, 0.2], [800, 200]), np.repeat([0.9, 0.2], [100, 900])
    even, rare = (
        seuil.evaluate(
            np.repeat([1, 0], [1000, 1000 * n]), np.append(positives, np.tile(negatives, n))
        )
        for n in (1, 10)
    )
    assert (even.at(0.5).fpr, even.at(0.5).fp, rare.at(0.5).fpr, rare.at(0.5).fp) == (
        0.1,
        100,
        0.1,
        1000,
    )
    assert even.roc_curve().frame().equals(rare.roc_curve().frame())
    assert (even.at(0.5).precision, rare.at(0.5).precision) == (8 / 9, 8 / 18)
    assert figures(even.with_prevalence(1 / 11)) == exactly(figures(rare))


def test_reading_one_metric_off_the_curve_takes_the_best_threshold():
    ev = seuil.evaluate([0, 1, 1, 1, 0, 0, 1], [7, 6, 5, 4, 3, 2, 1])
    assert (ev.precision_at_recall(0.25), ev.precision_at_recall(1)) == (0.75, 4 / 7)
    assert (ev.recall_at_precision(0.75), ev.recall_at_precision(0.76)) == (0.75, 0)


def test_what_is_undefined_is_nan_and_says_why():
    ev = seuil.evaluate([0, 0], [3, 4])
    assert math.isnan(ev.roc_auc)
    assert "roc_auc=nan (there are no positives)" in repr(ev)
    assert ev.undefined["brier"] == "not-probabilities"
    assert "precision=nan (no row is flagged)" in repr(ev.at(5))
    assert np.isnan(ev.pr_curve().recall).all()
    assert seuil.evaluate([0, 1], [1.0, 1.0]).log_loss == math.inf


def test_a_result_outlives_changes_to_its_input_and_cannot_be_changed():
    y, s = oracle.simulated(5000)
    ev, expected = seuil.evaluate(y, s), sk.roc_auc_score(y, s)
    y[:], s[:] = False, 0
    assert ev.roc_auc == exactly(expected)
    with pytest.raises(AttributeError):
        ev.roc_auc = 1
    with pytest.raises(ValueError, match="read-only"):
        ev.pr_curve().thresholds[0] = 1


def test_a_printed_threshold_flags_the_same_rows():
    y, s = oracle.simulated(500)
    ev = seuil.evaluate(y, s.astype(np.float32))
    point = ev.choose().point
    assert ev.at(float(repr(point).split("threshold=")[1].split(",")[0])) == point


def test_curves_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        seuil.evaluate([0, 1], [0.2, 0.6]).pr_curve().precision[:] = 0
