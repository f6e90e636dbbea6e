import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.svm import LinearSVC

import seuil
from benchmarks import promises
from benchmarks.populations import population
from tests import oracle

Y, GOOD = oracle.simulated(3000, 0.2)
NOISE = np.random.default_rng(1).normal(size=(3, 3000))
MODELS = {"good": GOOD, "poor": GOOD + 0.3 * NOISE[0], "twin": GOOD + 0.3 * NOISE[1]}


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1", "recall=0.8", "cost=1:5"])
def test_a_clearly_better_model_is_named_whichever_comes_first(metric):
    both = seuil.compare(Y, {name: MODELS[name] for name in ("good", "poor")})
    forth, back = (
        both.difference(*pair, metric, n_resamples=200)
        for pair in (("good", "poor"), ("poor", "good"))
    )
    assert forth.better == back.better == "good"
    assert (forth.estimate, forth.low, forth.p_value) == (-back.estimate, -back.high, back.p_value)
    assert (forth.low > 0) == (metric != "cost=1:5")


def test_a_goals_difference_is_that_of_the_expected_values():
    both = seuil.compare(Y, MODELS)
    gap = both["good"].choose().expected.f1 - both["poor"].choose().expected.f1
    assert both.difference("good", "poor", seuil.FBeta(), n_resamples=20).estimate == pytest.approx(
        gap
    )


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1"])
def test_the_same_ranking_twice_does_not_differ(metric):
    found = seuil.compare(Y, {"a": GOOD, "b": 2 * GOOD}).difference(
        "a", "b", metric, n_resamples=50
    )
    assert (found.estimate, found.p_value, found.better) == (0, 1, None)


def test_holms_correction_applies_beyond_two_models():
    found = sorted(seuil.compare(Y, MODELS).differences("roc_auc"), key=lambda d: d.p_value)
    assert [d.p_value / d.unadjusted_p_value for d in found] == pytest.approx([3, 2, 1])


@pytest.mark.parametrize("extra", ["sample_weight", "counts", "groups"])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_the_analytic_test_and_the_bootstrap_agree(metric, extra):
    values = np.random.default_rng(0).integers(1, 200 if extra == "groups" else 4, 3000)
    values[:3] = 1500 if extra == "counts" else 1
    both = seuil.compare(Y, MODELS, **{extra: values})
    analytic, drawn = (
        both.difference("twin", "poor", metric, method=m) for m in ("auto", "bootstrap")
    )
    assert drawn.high - drawn.low == pytest.approx(analytic.high - analytic.low, rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("design", promises.DESIGNS)
def test_equally_good_models_are_seldom_told_apart(design):
    rejected = promises.false_differences(population("bell", 0.2), 60, design, 300)
    assert max(rejected.values()) <= 0.065 + (0.05 * 0.95 / 300) ** 0.5


def test_crossing_curves_are_noticed():
    wide, narrow = (
        NOISE[0] * np.where(Y, width, 1) + Y * shift for width, shift in ((3, 2), (0.4, 1))
    )
    both = seuil.compare(Y, {"wide": wide, "narrow": narrow, **MODELS})
    assert both.curves_cross("wide", "narrow")
    assert not both.curves_cross("good", "poor")
    assert not both.curves_cross("twin", "poor")


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_one_class_alone_cannot_be_compared(metric):
    assert math.isnan(
        seuil.compare([0, 0], {"a": [1, 2], "b": [2, 1]}).difference("a", "b", metric).p_value
    )


def test_mistakes_name_the_model():
    with pytest.raises(seuil.InputError, match="scores of 'b' has 1 missing"):
        seuil.compare([0, 1], {"a": [1, 2], "b": [1, None]})
    with pytest.raises(seuil.InputError, match='Did you mean "good"'):
        seuil.compare(Y, MODELS).difference("god", "poor")
    with pytest.raises(seuil.InputError, match="named models"):
        seuil.compare(Y, [GOOD, GOOD])


X = np.column_stack([np.log(GOOD), NOISE[2]])


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_scorer_gives_the_goals_value_for_the_positive_class(model):
    labels = np.where(Y, "fraud", "legit")
    precision, recall, _ = sk.precision_recall_curve(Y, -model.fit(X, labels).decision_function(X))
    goal = seuil.MinPrecision(0.7, confidence_level=None)
    assert seuil.scorer(goal, pos_label="fraud")(model, X, labels) == recall[precision >= 0.7].max()


def test_a_search_can_tune_for_a_goal():
    grid = {"class_weight": [None, "balanced"]}
    search = GridSearchCV(LogisticRegression(), grid, scoring=seuil.scorer("precision=0.7"))
    assert 0.5 < search.fit(X, Y, sample_weight=1 + GOOD).best_score_ < 0.9
    scoring = {goal: seuil.scorer(goal) for goal in ("precision=0.9999", "cost=1:5")}
    scores = cross_validate(LogisticRegression(), X, Y, scoring=scoring)
    assert all(-1 < score < 0 for score in scores["test_precision=0.9999"])
    assert (scores["test_cost=1:5"] < 0).all()


def test_an_unmet_goal_never_beats_a_met_one():
    goal = "cost=9:1,recall=0.8,precision=0.3"
    both = seuil.compare(Y, {"good": GOOD, "noise": NOISE[0]})
    assert both.difference("good", "noise", goal, n_resamples=100).better == "good"
    good, noise = (seuil.scorer(goal)(LogisticRegression().fit(x, Y), x, Y) for x in (X, NOISE.T))
    assert good > noise


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize("positives", [1, 2])
def test_one_or_two_positives_prove_nothing(positives, method):
    y = np.arange(500) < positives
    both = seuil.compare(y, {"perfect": -np.arange(500), "inverted": np.arange(500)})
    assert both.difference("perfect", "inverted", "roc_auc", method=method).better is None


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_one_group_proves_nothing(metric):
    both = seuil.compare(Y, MODELS, groups=np.zeros(3000))
    assert both.difference("good", "poor", metric, n_resamples=20).p_value == 1
    found, choice = both["good"].interval("roc_auc"), both["good"].choose()
    assert (found.low, found.high) == (0, 1)
    assert choice.expected.f1 < choice.point.f1


def test_models_come_in_any_table_and_their_indexes_must_agree():
    assert list(seuil.compare(Y, pa.table(MODELS)).models) == list(MODELS)
    with pytest.raises(seuil.InputError, match="indexes"):
        seuil.compare(Y, {"a": pd.Series(GOOD), "b": pd.Series(GOOD)[::-1]})
