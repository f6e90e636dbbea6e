from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import combine, over_sampling, under_sampling
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, clone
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


@given(
    st.integers(0, 999),
    st.integers(2, 400),
    st.integers(1, 10),
    st.sampled_from([64, 999]),
    st.sampled_from([1, 3]),
)
def test_neighbours_are_those_of_a_full_search(seed, count, k, chunk, width):
    rng = np.random.default_rng(seed)
    points, others = (rng.normal(size=(rows, width)).astype(np.float32) for rows in (count, 20))
    own = cdist(points, points, "sqeuclidean") + np.diag([np.inf] * count)
    with patch("seuil.learning.balancing.space._CHUNK", chunk):
        found, distances = nearest(points, points, k, np.arange(count))
    assert np.allclose(distances, np.sort(own)[:, : min(k, count - 1)], atol=1e-4)
    assert np.allclose(np.take_along_axis(own, found, 1), distances, atol=1e-4)
    reach = cdist(points, others, "sqeuclidean").min(axis=1, keepdims=True)
    clear = (np.abs(own - reach) > 1e-4).all(axis=1)  # float32 cannot order nearer ties
    expected = (own < reach).sum(axis=1) < k
    assert np.array_equal(has_other_neighbour(points, others, k)[clear], expected[clear])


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


@pytest.mark.parametrize("balance", ["smote", over_sampling.SMOTE()], ids=str)
def test_numbers_of_every_type_move_and_keep_it(simulate, balance):
    X, y, _ = simulate(300)
    counts = (50 + 12 * X[:, 1]).astype(int).clip(0)
    types = {"a": "int64", "b": "uint8", "c": "Int32", "d": "float32", "e": "int16[pyarrow]"}
    frame = pd.DataFrame(dict.fromkeys(types, counts)).astype(types).assign(f=10**12 + counts)
    frame.loc[0, "c"] = None
    seen = trained_on(frame, y, balance).X_
    assert seen.dtypes.equals(frame.dtypes)
    assert all(set(seen[name][300:].dropna()) - set(frame[name][y == 1]) for name in frame)
    for table in (pl.from_pandas(frame), pa.table(frame)):
        assert trained_on(table, y, balance).X_.schema == table.schema
    assert trained_on(counts[:, np.newaxis], y, balance).X_.dtype == counts.dtype


@pytest.mark.parametrize("named", [["shop"], [1], [False, True, False]], ids=str)
def test_smotenc_keeps_the_categories_that_its_user_named(simulate, named):
    X, y, _ = simulate(400)
    frame = pd.DataFrame(
        {"z": X[:, 0], "shop": np.arange(400) % 15 * 10.5, "a": np.arange(400) % 13 * 10}
    )
    seen = trained_on(frame, y, over_sampling.SMOTENC(named)).X_
    assert set(seen["shop"]) == set(frame["shop"])
    assert set(seen["a"]) > set(frame["a"])


def test_a_samplers_counts_name_the_users_labels(simulate):
    X, y, _ = simulate(400)
    sampler = under_sampling.RandomUnderSampler(sampling_strategy={"no": 70})
    assert list(trained_on(X, np.where(y, "yes", "no"), sampler).y_).count("no") == 70


@pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
def test_a_sampler_makes_of_sparse_rows_what_it_would_alone(simulate, sampler):
    X, y, _ = simulate(300)
    X, sampler = sparse.csr_matrix(X.clip(0)), clone(sampler).set_params(random_state=3)
    seen = trained_on(X, y, [sampler, "weights"], weights=2.0 - y + (X[:, 0].toarray().ravel() > 0))
    rows, labels = sampler.fit_resample(X, y)
    assert (rows != seen.X_).nnz == 0
    assert np.array_equal(seen.y_, labels)
    assert len(seen.weights_) == len(labels)


def test_a_sampler_that_picks_rows_takes_texts():
    texts, y = [f"word{row}" for row in range(60)], np.arange(60) < 12
    seen = trained_on(texts, y, under_sampling.RandomUnderSampler())
    assert seen.X_.shape == (24,)
    assert set(seen.X_[seen.y_]) == set(texts[:12])
