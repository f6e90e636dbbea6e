from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import combine, over_sampling, under_sampling
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import seuil
from seuil.learning.balancing.methods import METHODS, Balancing, drawn_weights
from seuil.learning.balancing.space import Space, has_other_neighbour, nearest

SAMPLERS = [
    over_sampling.SMOTE(),
    over_sampling.RandomOverSampler(),
    under_sampling.RandomUnderSampler(),
    combine.SMOTEENN(),
]


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.classes_, self.X_, self.y_, self.weights_ = np.unique(y), X, y, sample_weight
        return self

    def predict_proba(self, X):
        return np.full((X.shape[0], 2), 0.5)


def trained_on(X, y, balance, weights=None, **options):
    model = seuil.ThresholdClassifier(Recorder(), balance=balance, cv=2, **options)
    return model.fit(X, y, sample_weight=weights).estimator_


def draw(X, y, balance, ratio=1.0):
    space = Space(X.astype(np.float32), np.zeros(X.shape[1], bool), np.ones(X.shape[1], bool))
    return Balancing.of(balance, ratio).draw(y == 1, lambda: space, np.random.default_rng(0))


@given(st.integers(0, 999), st.integers(2, 400), st.integers(1, 10), st.sampled_from([64, 999]))
def test_neighbours_are_those_of_a_full_search(seed, count, k, chunk):
    rng = np.random.default_rng(seed)
    points, others = (rng.normal(size=(rows, 3)).astype(np.float32) for rows in (count, 20))
    own = cdist(points, points, "sqeuclidean") + np.diag([np.inf] * count)
    with patch("seuil.learning.balancing.space._CHUNK", chunk):
        found, distances = nearest(points, points, k, np.arange(count))
    assert np.allclose(distances, np.sort(own)[:, : min(k, count - 1)], atol=1e-4)
    assert np.allclose(np.take_along_axis(own, found, 1), distances, atol=1e-4)
    reach = cdist(points, others, "sqeuclidean").min(axis=1, keepdims=True)
    assert np.array_equal(has_other_neighbour(points, others, k), (own < reach).sum(axis=1) < k)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("tomek", under_sampling.TomekLinks()),
        ("enn", under_sampling.EditedNearestNeighbours()),
        ("nearmiss", under_sampling.NearMiss()),
    ],
)
def test_under_sampling_keeps_the_rows_that_imbalanced_learn_keeps_on_scaled_columns(
    simulate, name, peer
):
    X, y, _ = simulate(800)
    peer.fit_resample(X / X.std(axis=0), y)
    assert list(draw(X * [1, 1000, 0.01, 5], y, name).rows) == sorted(peer.sample_indices_)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("smote-enn", under_sampling.EditedNearestNeighbours),
        ("smote-tomek", under_sampling.TomekLinks),
    ],
)
def test_cleaning_after_smote_is_that_of_imbalanced_learn(simulate, name, peer):
    X, y, _ = simulate(600)
    before = draw(X, y, "smote")
    kept = peer(sampling_strategy="all").fit_resample(before.points(), before.positive)[0]
    assert np.allclose(np.sort(draw(X, y, name).points(), axis=0), np.sort(kept, axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("smote", over_sampling.SMOTE),
        ("borderline", over_sampling.BorderlineSMOTE),
        ("adasyn", over_sampling.ADASYN),
    ],
)
def test_synthetic_rows_spread_as_those_of_imbalanced_learn(simulate, name, peer):
    X, y, _ = simulate(3000)
    ours, theirs = (
        draw(X, y, name).matrix()[3000:],
        peer(random_state=0).fit_resample(X, y)[0][3000:],
    )
    assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=0.08)
    assert ours.std(axis=0) == pytest.approx(theirs.std(axis=0), abs=0.06)


@pytest.mark.parametrize(
    "balance",
    [
        "weights",
        "under",
        "nearmiss",
        "over",
        "smote",
        "adasyn",
        "under+smote",
        "weights+smote",
        "enn+weights",
    ],
)
@pytest.mark.parametrize("ratio", [0.5, 1])
def test_the_ratio_is_reached(simulate, balance, ratio):
    X, y, _ = simulate(1000)
    drawn = draw(X, y, balance, ratio)
    negatives, positives = np.bincount(drawn.positive, drawn_weights(drawn, None))
    assert positives / negatives == pytest.approx(ratio, rel=0.02)


@pytest.mark.parametrize("balance", [*METHODS, *SAMPLERS], ids=str)
def test_noise_stays_noise_and_probabilities_stay_true(simulate, balance):
    tree = DecisionTreeClassifier(min_samples_leaf=3)
    noise = seuil.ThresholdClassifier(tree, balance=balance, cv=3).fit(
        *simulate(1500, strength=0, base=-2.5)[:2]
    )
    assert noise.held_out_.roc_auc == pytest.approx(0.5, abs=0.07)
    X, y, _ = simulate(1500, base=-4.5)
    model = seuil.ThresholdClassifier(GaussianNB(), balance=balance, cv=3).fit(X, y)
    assert model.score_samples(simulate(5000, 1)[0]).mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize("balance", ["under", "smote-enn+weights"])
def test_the_default_model_is_brought_back_to_the_prevalence(customers, balance):
    X, y = customers(1000)
    model = seuil.ThresholdClassifier(balance=balance, cv=3).fit(X, y)
    assert model.score_samples(customers(2000, 3)[0]).mean() == pytest.approx(
        np.mean(y == "yes"), rel=0.15
    )


@pytest.mark.parametrize("balance", ["smote", over_sampling.SMOTE()], ids=str)
def test_smote_keeps_the_mean_of_a_0_1_column(simulate, balance):
    X, y, _ = simulate(2000)
    flag = (np.random.default_rng(1).random(2000) < 0.4).astype(int)
    seen = trained_on(pd.DataFrame({"x": X[:, 0], "flag": flag}), y, balance).X_["flag"][2000:]
    assert set(seen) == {0, 1}
    assert seen.mean() == pytest.approx(flag[y == 1].mean(), abs=0.04)


@pytest.mark.parametrize("balance", [name for name in METHODS if name != "none"])
def test_few_positives_gaps_and_text_alone_all_work(balance):
    rng = np.random.default_rng(0)
    y = np.arange(100) < 5
    gaps = pl.DataFrame({"x": np.where(rng.random(100) < 0.3, np.nan, rng.normal(size=100))})
    text = pd.DataFrame(rng.choice(list("abcde"), size=(100, 3)))
    for X in (gaps, text, pd.concat([text, gaps.to_pandas()], axis=1).rename(columns=str)):
        seen = trained_on(X, y, balance)
        assert type(seen.X_) is type(X)
        assert seen.X_.shape[0] == len(seen.y_) > seen.y_.sum() > 0


def test_a_sampler_that_fails_names_a_method_that_works():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.arange(100) < 5
    with pytest.raises(seuil.InputError, match=r'SMOTE failed .* rare class.*balance="smote"'):
        trained_on(X, y, over_sampling.SMOTE())


@pytest.mark.parametrize("balance", [*METHODS, *SAMPLERS, over_sampling.SMOTENC(["tag"])], ids=str)
def test_weights_follow_their_rows_and_inputs_are_untouched(simulate, balance):
    X, y, _ = simulate(400)
    tag = 1 + np.arange(400) % 4
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "tag": tag.astype(str)})
    before = frame.copy()
    seen = trained_on(frame, y, balance, weights=tag)
    factor = seen.weights_ / seen.X_["tag"].astype(int).to_numpy()
    assert all(np.ptp(factor[seen.y_ == label]) < 1e-9 for label in (0, 1))
    assert frame.equals(before)


def test_a_positive_majority_is_the_class_that_shrinks(simulate):
    X, y, _ = simulate(400)
    assert np.bincount(trained_on(X, 1 - y, "under").y_).tolist() == [y.sum()] * 2


def test_synthetic_rows_keep_the_types_of_their_columns(simulate):
    X, y, _ = simulate(200)
    frame = pd.DataFrame({"x": X[:, 0], "wait": pd.to_timedelta(X[:, 1], "D"), "text": X[:, 2]})
    frame = frame.astype({"text": str})
    assert trained_on(frame, y, "smote").X_.dtypes.equals(frame.dtypes)
    objects = np.where(np.arange(200)[:, np.newaxis] % 9, X, None)
    assert len(set(trained_on(objects, y, "smote").X_[200:, 0]) - set(X[:, 0])) > 50


def test_one_rare_row_does_not_edit_out_all_the_rows_that_it_equals(simulate):
    X, y, _ = simulate(600)
    X[:200], y[:200] = X[0], np.arange(200) == 100
    assert np.count_nonzero(draw(X, y, "enn").rows < 200) == 200


def test_a_sampler_can_be_given_by_its_name():
    steps = Balancing.of("OneSidedSelection+weights").steps
    assert isinstance(steps[0], under_sampling.OneSidedSelection)
    with pytest.raises(seuil.InputError, match='Did you mean "smote"'):
        Balancing.of("smot")
