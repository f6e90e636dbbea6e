import gzip
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import seuil
from seuil import InputError, MinPrecision, ThresholdClassifier


class Spy(ClassifierMixin, BaseEstimator):
    """Scores by the second column, and fails if asked to score a first column that it has seen."""

    def __init__(self, forward=False):
        self.forward = forward

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X[:, 0].copy()
        return self

    def decision_function(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        assert not self.forward or X[:, 0].min() > self.seen_.max()
        return X[:, 1]


class LargerIsPositive(ThresholdClassifier):
    """Names the positive class, so that the checks whose labels are 1 and 2 run too."""

    def fit(self, X, y, sample_weight=None):
        labels = np.asarray(y).ravel().tolist()
        self.pos_label = max(labels, key=str) if len(set(labels)) == 2 else None
        try:
            return super().fit(X, y, sample_weight)
        finally:
            self.pos_label = None


CONTRADICTED = {
    "check_classifiers_train": "predict follows the threshold, not the larger probability",
    "check_sample_weight_equivalence_on_dense_data": "a weight is no count of repeated rows",
    "check_sample_weight_equivalence_on_sparse_data": "a weight is no count of repeated rows",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [LogisticRegression(), None], ids=["own", "default"])
def test_scikit_learn_checks_pass(estimator):
    results = check_estimator(
        LargerIsPositive(estimator, cv=2), expected_failed_checks=CONTRADICTED
    )
    assert sum(result["status"] == "passed" for result in results) >= 50


@pytest.mark.parametrize("goal", ["f1", "recall=0.5"])
@pytest.mark.parametrize("balance", ["none", "over"])
def test_duplicates_groups_and_the_future_are_never_trained_on_by_the_model_that_scores_them(
    simulate, goal, balance
):
    X, y, _ = simulate(600)
    key = np.arange(600) // 6
    keyed, copied = np.column_stack([key, X]), np.tile(X, (3, 1))
    models = [
        ThresholdClassifier(Spy(), goal, balance).fit(copied, np.tile(y, 3)),
        ThresholdClassifier(Spy(), goal, balance).fit(keyed, y, groups=key),
        ThresholdClassifier(Spy(forward=True), goal, balance).fit(
            keyed[::-1], y[::-1], time=key[::-1]
        ),
    ]
    assert all(model.held_out_.roc_auc > 0.6 for model in models)


def test_under_a_floor_the_kept_model_never_learns_from_the_rows_that_prove_it(simulate):
    X, y, _ = simulate(1000)
    model = ThresholdClassifier(Spy(), MinPrecision(0.3)).fit(X[:, ::-1][:, 2:], y)
    assert len(model.estimator_.seen_) + model.held_out_.rows == 1000
    assert len(ThresholdClassifier(Spy()).fit(X, y).estimator_.seen_) == 1000


def test_the_threshold_rows_shape_nothing_of_the_default_model(simulate):
    X, y, _ = simulate(500)
    split = [(np.arange(300), np.arange(350, 500))]
    other_X, other_y = X.copy(), y.copy()
    other_X[300:], other_y[300:] = 100 * X[300:], 1 - y[300:]
    one, other = (ThresholdClassifier(cv=split).fit(*rows) for rows in ((X, y), (other_X, other_y)))
    assert np.array_equal(one.score_samples(X), other.score_samples(X))
    assert np.array_equal(one.held_out_.source.rows("A test").scores, one.score_samples(X[350:]))


@pytest.mark.filterwarnings("ignore:The goal is not met")
def test_a_precision_floor_holds_for_the_kept_model(simulate):
    new, _, chance = simulate(5000, seed=1000, base=-2)
    tree = DecisionTreeClassifier(min_samples_leaf=8)
    precisions = []
    for seed in range(60):
        model = ThresholdClassifier(tree, MinPrecision(0.5)).fit(*simulate(1000, seed, base=-2)[:2])
        if model.choice_.met:
            precisions.append(chance[model.predict(new) == 1].mean())
    assert len(precisions) > 45
    assert np.count_nonzero(np.array(precisions) < 0.5) <= 6


def test_an_unmet_goal_warns_and_still_gives_scores(simulate):
    X, y, _ = simulate(300)
    with pytest.warns(seuil.SeuilWarning, match="not met"):
        model = ThresholdClassifier(GaussianNB(), "precision=0.99").fit(X, y)
    assert model.threshold_ is None
    assert model.predict_proba(X).shape == (300, 2)
    with pytest.raises(InputError, match="no threshold"):
        model.predict(X)


@pytest.mark.parametrize("estimator", [GaussianNB(), RidgeClassifier()])
@pytest.mark.parametrize(
    ("labels", "pos_label"), [(["kept", "churn"], "churn"), ([1, 0], 0), (["Non", "Oui"], None)]
)
def test_predictions_follow_the_positive_class_and_the_threshold(
    simulate, estimator, labels, pos_label
):
    X, y, _ = simulate(400)
    model = ThresholdClassifier(estimator, pos_label=pos_label).fit(X, np.array(labels)[y])
    scores = model.predict_proba(X)[:, list(model.classes_).index(labels[1])]
    assert list(model.classes_) == sorted(labels)
    assert np.array_equal(model.predict(X) == labels[1], scores >= model.threshold_)
    assert seuil.evaluate(y, scores).roc_auc > 0.85


def test_a_fitted_estimator_is_used_as_it_is(simulate):
    (X, y, _), inner = simulate(400), GaussianNB().fit(*simulate(400, 1)[:2])
    expected = seuil.evaluate(y, inner.predict_proba(X)).choose().threshold
    assert ThresholdClassifier(inner, cv="prefit").fit(X, y).threshold_ == expected
    assert ThresholdClassifier(FrozenEstimator(inner)).fit(X, y).threshold_ == expected


def test_it_works_in_a_pipeline_a_search_and_a_pickle(simulate):
    X, y, _ = simulate(300)
    pipeline = make_pipeline(StandardScaler(), ThresholdClassifier(GaussianNB(), cv=KFold(3)))
    grid = {
        "thresholdclassifier__estimator__var_smoothing": [1e-9],
        "thresholdclassifier__balance": ["none", "smote"],
    }
    search = GridSearchCV(pipeline, grid, scoring="f1", cv=2).fit(X, y)
    assert search.best_score_ > 2 * y.mean()
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


class ByPosition(GaussianNB):
    """Ignores the names of columns, as LightGBM does."""

    def fit(self, X, y):
        return super().fit(np.asarray(X), y)

    def predict_proba(self, X):
        return super().predict_proba(np.asarray(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_estimator_gets_its_columns_by_name(simulate, frame):
    X, y, _ = simulate(200)
    a, b, c, _ = X.T
    model = ThresholdClassifier(ByPosition()).fit(frame({"a": a, "b": b}), pa.chunked_array([y]))
    shuffled = model.score_samples(frame({"c": c, "b": b, "a": a}))
    assert np.array_equal(shuffled, model.score_samples(X[:, :2]))
    with pytest.raises(InputError, match='no column "b"'):
        model.predict(frame({"a": a, "c": c}))


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb__var_smoothing": [1e-9]}, cv=2),
        VotingClassifier([("bayes", GaussianNB())], voting="soft"),
    ],
)
def test_weights_reach_an_estimator_inside_another(simulate, estimator):
    X, y, _ = simulate(200)
    outer, plain = (
        ThresholdClassifier(each, balance="weights", cv=2).fit(X, y).estimator_
        for each in (estimator, GaussianNB())
    )
    assert outer.predict_proba(X) == pytest.approx(plain.predict_proba(X))


def test_the_default_model_survives_a_clone_and_a_pickle(fitted, customers):
    X, y = customers(600)
    for twin in (clone(fitted).fit(X, y), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(twin.predict_proba(X), fitted.predict_proba(X))
        assert twin.threshold_ == fitted.threshold_


def test_texts_and_sparse_rows_reach_an_estimator_that_reads_them():
    texts = [f"{'refund' if i % 5 == 0 else 'hello'} w{i}" for i in range(100)]
    y = np.arange(100) % 5 == 0
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    assert ThresholdClassifier(pipeline, balance="weights").fit(texts, y).held_out_.roc_auc == 1
    counts = sparse.coo_matrix(CountVectorizer().fit_transform(texts))
    assert (
        ThresholdClassifier(MultinomialNB(), balance="over").fit(counts, y).held_out_.roc_auc == 1
    )
    with pytest.raises(InputError, match=r'needs a dense table.*"weights"'):
        ThresholdClassifier(MultinomialNB(), balance="smote").fit(counts, y)


def test_rows_of_weight_zero_are_absent(simulate):
    X, y, _ = simulate(400)
    kept = np.arange(400) % 4 > 0
    padded = ThresholdClassifier(GaussianNB()).fit(X, y, sample_weight=1.0 * kept)
    assert padded.threshold_ == pytest.approx(
        ThresholdClassifier(GaussianNB()).fit(X[kept], y[kept]).threshold_
    )
    model = ThresholdClassifier(GaussianNB(), cv=PredefinedSplit(np.arange(400) // 200 - 1))
    assert model.fit(X, y, sample_weight=1.0 * kept).held_out_.rows == 150


@pytest.mark.parametrize("estimator", [LogisticRegression(), None], ids=["own", "default"])
def test_class_weights_train_the_model_and_inflate_no_figure(simulate, estimator):
    (X, y, _), (new, _, chance) = simulate(3000, base=-4), simulate(5000, 1, base=-4)
    model = ThresholdClassifier(estimator, "precision=0.4", cv=3)
    model.fit(X, y, sample_weight=np.where(y, 12, 1))
    assert 0.4 < chance[model.predict(new) == 1].mean() < 0.65
    assert model.score_samples(new).mean() == pytest.approx(chance.mean(), rel=0.2)
    assert model.held_out_.prevalence == pytest.approx(y.mean(), abs=0.002)
    assert (model.choice_.weight_name, model.balance_) == ("", "weights")


def test_class_weights_reach_the_estimator_as_they_are(simulate):
    X, y, _ = simulate(300)
    weights = np.where(y, 12, 1)
    inner = ThresholdClassifier(LogisticRegression()).fit(X, y, weights).estimator_
    assert inner.coef_ == pytest.approx(LogisticRegression().fit(X, y, weights).coef_)


@pytest.mark.parametrize(
    ("positives", "weights", "counted"),
    [
        (50, (1, 5), False),
        (150, (3, 1), False),
        (50, (5, 1), True),
        (101, (50, 1), True),
        (50, (1, 1 + np.arange(200) % 9), True),
    ],
    ids=["rare-positives", "rare-negatives", "common", "sampled-negatives", "amounts"],
)
def test_other_weights_count_in_the_figures_under_their_name(simulate, positives, weights, counted):
    X, y = simulate(200)[0], np.arange(200) < positives
    amount = pd.Series(np.where(y, weights[1], weights[0]), name="amount")
    model = ThresholdClassifier(GaussianNB()).fit(X, np.where(y, "yes", "no"), amount)
    assert model.held_out_.prevalence == pytest.approx(np.average(y, weights=amount**counted))
    assert ("amount" in model.choice_.message) == counted
    assert model.choice_.pos_label == "yes"


@pytest.mark.parametrize(
    ("cv", "goal", "held_out"),
    [
        (None, "f1", 600),
        (0.25, "f1", 150),
        (0.25, "recall=0.5", 150),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), "f1", 600),
        (10, "recall=0.5", 240),
        (KFold(10), "recall=0.5", 240),
        (TimeSeriesSplit(9), "recall=0.5", 240),
    ],
    ids=str,
)
def test_each_form_of_cv_holds_enough_rows_out_and_none_twice(simulate, cv, goal, held_out):
    X, y, _ = simulate(600)
    model = ThresholdClassifier(Spy(), goal, cv=cv).fit(X, y)
    assert model.held_out_.rows == pytest.approx(held_out, abs=1)


def test_budgets_and_costs_follow_the_rows_that_set_the_threshold(simulate):
    X, y, _ = simulate(2000)
    top = ThresholdClassifier(GaussianNB(), seuil.Top(200)).fit(X, y, time=np.arange(2000))
    assert top.choice_.goal == seuil.Top(200)
    assert top.predict(X).sum() == pytest.approx(200, rel=0.2)
    by_row, flat = (
        ThresholdClassifier(GaussianNB(), seuil.MinCost(1, fn)).fit(X, y, time=np.arange(2000))
        for fn in (1 + 6.0 * y, 7)
    )
    assert by_row.threshold_ == flat.threshold_


def test_the_default_models_threshold_is_near_the_true_best(simulate, fitted, customers):
    X, y = customers(4000, seed=9)
    ev = seuil.evaluate(y, fitted.score_samples(X))
    assert ev.at(fitted.threshold_).f1 > ev.choose().point.f1 - 0.03
    assert fitted.choice_.goal == seuil.FBeta()
    assert fitted.choice_.point == fitted.held_out_.at(fitted.threshold_)


def test_fit_warns_of_a_column_that_gives_the_label_away(simulate):
    X, y, _ = simulate(400)
    table = pd.DataFrame({"x": X[:, 0], "refund": y * (5 + X[:, 1] ** 2)})
    with pytest.warns(seuil.SeuilWarning, match='"refund" leaks the target') as caught:
        ThresholdClassifier(GaussianNB()).fit(table, y)
    assert [warning.filename for warning in caught] == [__file__]


def test_predict_warns_of_a_column_in_another_unit():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {"amount": rng.lognormal(4, 0.5, 400), "region": rng.choice(["NA", "EU"], 400)}
    )
    y = rng.random(400) < np.where(X["region"] == "NA", 0.6, 0.02)
    model = ThresholdClassifier(cv=2).fit(X, y)
    assert model.predict(X.filter(region="NA")).mean() > 0.8
    with pytest.warns(seuil.SeuilWarning, match='column "amount"'):
        model.predict(X.with_columns(pl.col("amount") * 100))


@pytest.mark.parametrize(
    "settings",
    [
        {"goal": "f2", "balance": "smote", "ratio": 0.5, "cv": 0.4, "rng": 3, "n_jobs": 1},
        {
            "goal": seuil.MinRecall(0.5),
            "balance": [SMOTE(k_neighbors=2, sampling_strategy={1: 99}), "weights"],
            "cv": RepeatedKFold(n_splits=2, n_repeats=1, random_state=1),
            "pos_label": 1,
        },
    ],
)
def test_a_loaded_model_has_its_parameters_and_trains_again_alike(simulate, tmp_path, settings):
    X, y, _ = simulate(200, base=-2)
    model = ThresholdClassifier(**settings).fit(X, y)
    model.save(tmp_path / "m.seuil")
    loaded = seuil.load(tmp_path / "m.seuil")
    assert repr(loaded.get_params(deep=False)) == repr(model.get_params(deep=False))
    assert clone(loaded).fit(X, y).threshold_ == model.threshold_


def test_a_model_file_builds_nothing_but_splitters_and_samplers(fitted, tmp_path):
    fitted.save(path := tmp_path / "m.seuil")
    document = json.loads(gzip.decompress(path.read_bytes()))
    document["parameters"]["cv"] = {"module": "builtins", "class": "dict", "settings": {}}
    path.write_bytes(gzip.compress(json.dumps(document).encode()))
    with pytest.raises(InputError, match="no splitter or sampler"):
        seuil.load(path)


ROWS = np.arange(40.0).reshape(20, 2)
HALF = np.arange(20) % 2


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": np.arange(20) < 3}, "Too few positives: 3 .* 5 folds .* lower cv to 3"),
        ({}, {"groups": np.arange(20) // 10}, "Too few groups with positives: 2 "),
        ({}, {"y": np.zeros(20)}, "one class alone"),
        ({}, {"y": HALF[:5]}, "X has 20 rows and y has 5"),
        ({}, {"y": HALF + 1}, "positive class is unclear"),
        ({}, {"time": np.zeros(20)}, "train on the past"),
        ({}, {"time": ["01/02/2024"] * 20}, "reads in several ways"),
        ({}, {"time": [None, *range(19)]}, "time has 1 missing value, at row 0"),
        ({}, {"X": pd.DataFrame(ROWS), "y": pd.Series(HALF)[::-1]}, "indexes of X and y differ"),
        ({"cv": KFold(2)}, {"time": np.arange(20)}, "no earlier"),
        ({"cv": [(range(9), range(9, 20))]}, {"groups": np.arange(20) // 2}, "group on both sides"),
        ({"cv": [(range(10), range(10, 21))]}, {}, "rows that X lacks"),
        ({"cv": (range(10), range(10, 20))}, {}, "is a pair"),
        ({"cv": [(range(10), [10, 12])]}, {}, "holds out one class alone"),
        ({}, {"groups": "shop"}, 'the name "shop". Pass the column'),
        ({"estimator": LinearRegression()}, {}, "no classifier"),
        ({"estimator": GaussianNB().fit(ROWS, HALF + 5), "cv": "prefit"}, {}, "classes .5, 6."),
        ({"balance": SMOTE}, {}, "not its class"),
        ({"balance": SMOTE(sampling_strategy={7: 50})}, {}, "SMOTE failed"),
        ({"balance": "atuo"}, {}, 'Did you mean "auto"'),
        ({"n_jobs": 0}, {}, "n_jobs is a number of threads"),
        ({"cv": 1}, {}, "number of folds from 2"),
        ({"cv": "prefit"}, {}, "already fitted"),
        ({"balance": "smot"}, {}, 'Did you mean "smote"'),
        ({"balance": "smote", "ratio": 50}, {}, "at most 1"),
        (
            {"estimator": KNeighborsClassifier(), "balance": "weights"},
            {"y": np.arange(20) < 7},
            "takes no sample_weight",
        ),
        ({"goal": seuil.MinCost(1, [1, 2])}, {}, "has 2 rows, and the data have 20"),
    ],
)
def test_bad_input_gets_a_clear_message(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        ThresholdClassifier(**settings).fit(**{"X": ROWS, "y": HALF} | arguments)


def test_accuracy_reads_labels_in_any_spelling(simulate):
    X, y, _ = simulate(400)
    spelled = np.where(y, np.where(np.arange(400) % 2, "Yes", "yes"), "no")
    model = seuil.ThresholdClassifier(LogisticRegression()).fit(X, spelled)
    assert model.score(X, spelled) == np.mean((model.predict(X) != "no") == y)
