import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import seuil
from seuil.learning.balancing.methods import METHODS
from tests.phrases import says


def test_balancing_only_seems_to_help_a_sound_model(simulate):
    X, y, _ = simulate(3000, strength=0.5, base=-3)
    found = seuil.compare_balancing(X, y, LogisticRegression(), methods=["weights", SMOTE()], cv=3)
    assert found.best == "none"
    assert found["weights"].at_half.f1 > found["none"].at_half.f1 + 0.1
    assert found["weights"].gain.low < 0 < found["weights"].gain.high
    assert says(found.verdict, "balancing.no-help")
    assert says(repr(found), "balancing.illusion")
    assert found.frame()["method"].to_list() == ["none", "weights", "SMOTE"]
    assert says(str(found.plot().to_dict(validate=False)), "balancing.chart-no-help")


def test_auto_balances_for_a_model_that_ignores_a_rare_class(simulate):
    X, y, _ = simulate(1500, base=-5)
    timid = DecisionTreeClassifier(min_impurity_decrease=0.05)
    model = seuil.ThresholdClassifier(timid, balance="auto", cv=2).fit(X, y)
    assert list(model.balancing_.methods) == list(METHODS)
    assert model.balance_ == model.balancing_.best != "none"
    assert model.balancing_[model.balance_].gain.low > 0
    assert says(model.balancing_.verdict, "balancing.helps")


def test_auto_leaves_the_data_and_the_model_alone_otherwise(simulate):
    X, y, _ = simulate(500)
    auto, none = (
        seuil.ThresholdClassifier(GaussianNB(), "recall=0.5", balance, cv=2).fit(X, y)
        for balance in ("auto", "none")
    )
    assert auto.balance_ == "none"
    assert np.array_equal(auto.predict_proba(X), none.predict_proba(X))
    assert auto.balancing_["none"].at_half.total + auto.held_out_.rows == 500


def test_a_method_that_cannot_run_is_named(simulate):
    X, y, _ = simulate(200)
    found = seuil.compare_balancing(X, y, KNeighborsClassifier(), cv=2)
    assert list(found.skipped) == ["weights"]
    assert says(found.verdict, "balancing.skipped", names="class weights")
    with pytest.raises(seuil.InputError, match="takes no sample_weight"):
        seuil.compare_balancing(X, y, KNeighborsClassifier(), methods=["weights"])


def test_a_goal_that_no_method_meets_is_said_to_be_out_of_reach(simulate):
    X, y, _ = simulate(300)
    found = seuil.compare_balancing(X, y, GaussianNB(), "precision=0.99", methods=SMOTE(), cv=2)
    assert says(found.verdict, "balancing.none-meets")
    assert not says(found.verdict, "balancing.illusion")


def test_a_frozen_estimator_has_nothing_to_compare(simulate):
    X, y, _ = simulate(200)
    with pytest.raises(seuil.InputError, match="cannot be trained again"):
        seuil.compare_balancing(X, y, FrozenEstimator(GaussianNB().fit(X, y)))


def test_methods_of_quadratic_time_must_be_named_on_a_large_table(simulate, monkeypatch):
    monkeypatch.setattr("seuil.learning.balancing_comparison._MOST_ROWS_FOR_SLOW", 300)
    X, y, _ = simulate(400)
    found = seuil.compare_balancing(X, y, GaussianNB(), cv=2)
    assert list(found.skipped) == ["smote-enn", "smote-tomek"]
    assert says(found.verdict, "balancing.skipped")
    assert "smote-enn" in seuil.compare_balancing(X, y, GaussianNB(), methods="smote-enn").methods


def test_a_large_table_trains_only_the_folds_that_hold_enough_rows_out(simulate, monkeypatch):
    monkeypatch.setattr("seuil.learning.splits._ENOUGH_ROWS", 400)
    monkeypatch.setattr("seuil.learning.splits._ENOUGH_OF_A_CLASS", 10)
    X, y, _ = simulate(1000)
    found = seuil.compare_balancing(X, y, GaussianNB(), methods="under")
    assert 400 <= found["none"].at_half.total == found["under"].at_half.total <= 600


def test_p_values_allow_for_the_number_of_methods(simulate):
    X, y, _ = simulate(600)
    methods = ["nearmiss", "under", "over"]
    found = seuil.compare_balancing(X, y, GaussianNB(), methods=methods, cv=2)
    gain = min((found[name].gain for name in methods), key=lambda gain: gain.unadjusted_p_value)
    assert gain.p_value == pytest.approx(min(3 * gain.unadjusted_p_value, 1))


def test_the_verdict_names_the_weights(simulate):
    X, y, _ = simulate(300)
    amounts, by_class = (
        seuil.compare_balancing(X, y, GaussianNB(), methods="under", cv=2, sample_weight=weights)
        for weights in (pl.Series("amount", np.exp(X[:, 3])), 1 + 9 * y)
    )
    assert says(amounts.verdict, "balancing.weighted", weight="amount")
    assert says(by_class.to_dict()["verdict"], "balancing.class-weighted")
    assert by_class["none"].at_half.total == 300
