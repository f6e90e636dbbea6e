"""Early stopping never validates on a copy of a training row."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seuil import ThresholdClassifier

X, Y = make_classification(1000, 6, n_informative=4, weights=[0.92], flip_y=0.05, random_state=0)


def last_step(estimator, balance="over", X=X, **params):
    model = ThresholdClassifier(estimator, balance=balance, cv=0.2, rng=0, n_jobs=1)
    fitted = model.fit(X, np.where(Y, "yes", "no"), **params).estimator_
    return fitted[-1] if hasattr(fitted, "steps") else fitted


@pytest.mark.parametrize("balance", ["over", "smote"])
@pytest.mark.parametrize("piped", [False, True])
def test_histogram_boosting_stops_before_it_overfits(balance, piped):
    trees = HistGradientBoostingClassifier(early_stopping=True, max_iter=200, max_depth=4)
    estimator = make_pipeline(StandardScaler(), trees) if piped else trees
    assert last_step(estimator, balance).n_iter_ < 80


def boosting():
    return HistGradientBoostingClassifier(early_stopping=True, max_iter=200, max_depth=3)


def test_boosting_stops_early_in_a_search_over_a_pipeline():
    search = GridSearchCV(make_pipeline(StandardScaler(), boosting()), {}, cv=2)
    assert last_step(search).best_estimator_[-1].n_iter_ <= 80


def test_boosting_stops_early_inside_a_meta_estimator():
    voters = [("trees", boosting()), ("linear", LogisticRegression())]
    assert last_step(VotingClassifier(voters, voting="soft")).estimators_[0].n_iter_ <= 80
    assert voters[0][1].early_stopping


def test_copies_do_not_turn_automatic_early_stopping_on():
    many, y = make_classification(8000, 4, weights=[0.95], random_state=0)
    model = ThresholdClassifier(HistGradientBoostingClassifier(max_iter=2), balance="over", cv=0.2)
    assert not model.fit(many, y).estimator_.do_early_stopping_


@pytest.mark.parametrize(
    ("estimator", "iterations"),
    [
        (GradientBoostingClassifier(n_estimators=400, n_iter_no_change=5), "n_estimators_"),
        (MLPClassifier((16,), early_stopping=True, max_iter=400), "n_iter_"),
        (SGDClassifier(early_stopping=True, max_iter=400), "n_iter_"),
    ],
    ids=["boosting", "network", "linear"],
)
def test_an_estimator_that_takes_no_validation_rows_is_stopped_from_outside(estimator, iterations):
    fitted = last_step(make_pipeline(StandardScaler(), estimator))
    assert getattr(fitted, iterations) <= 80
    assert not getattr(fitted, "early_stopping", fitted.n_iter_no_change)
    # With no copies, the estimator's own early stopping is sound, and is left alone.
    untouched = last_step(estimator, "under")
    assert getattr(untouched, "early_stopping", untouched.n_iter_no_change)


def test_catboost_validates_on_weighted_rows():
    class Recorder(CatBoostClassifier):
        def fit(self, X, y, sample_weight=None, eval_set=None):
            self.validation_ = eval_set
            return super().fit(X, y, sample_weight=sample_weight, eval_set=eval_set)

    table = pd.DataFrame({"x": X[:, 0], "plan": np.where(X[:, 1] > 0, "pro", "free")})
    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    booster = Recorder(20, early_stopping_rounds=3, cat_features=["plan"], **quiet)
    pool = last_step(booster, "weights", table).validation_
    positive = np.array(pool.get_label()) == "yes"
    assert np.average(positive, weights=pool.get_weight()) == pytest.approx(0.5, abs=0.01)


def test_a_failure_that_is_not_about_labels_is_not_retried():
    calls = []

    class Failing(LogisticRegression):
        def fit(self, X, y):
            calls.append(y)
            raise MemoryError

    with pytest.raises(MemoryError):
        last_step(Failing())
    assert len(calls) == 1
