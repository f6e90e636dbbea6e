"""The boosters, searches and tools that users bring, against the real libraries."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import skops.io
import xgboost
from catboost import CatBoostClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

import seuil
from seuil import InputError, ThresholdClassifier
from seuil.core.threads import workers


def xgb(rounds=10, **settings):
    return xgboost.XGBClassifier(n_estimators=rounds, max_depth=2, n_jobs=1, **settings)


def lgbm(rounds=10, **settings):
    return lightgbm.LGBMClassifier(n_estimators=rounds, verbose=-1, n_jobs=1, **settings)


def cat(rounds=10, **settings):
    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(rounds, 0.3, depth=2, **quiet, **settings)


@pytest.fixture(scope="module")
def rows(simulate):
    return simulate(600, base=-2)[:2]


@pytest.fixture(scope="module")
def shop(rows):
    """A pandas table with a category, and labels in words."""
    X, y = rows
    plan = pd.Categorical(np.where(X[:, 1] > 0, "pro", "free"), ["pro", "free"])
    table = pd.DataFrame({"spend": X[:, 0], "plan": plan, "calls": (9 * X[:, 2]).astype(int)})
    return table, np.where(y, "yes", "no")


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what `fit` was given, and scores by the second column."""

    def __init__(self, early_stopping_rounds=None):
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, X, y, sample_weight=None, groups=None, margin=None, mode=None, eval_set=None):
        self.classes_, self.given_ = np.unique(y), locals()
        return self

    def decision_function(self, X):
        return X[:, 1]


@pytest.mark.parametrize(
    ("booster", "params", "rounds"),
    [
        (xgb(300, early_stopping_rounds=3), {}, lambda m: m.best_iteration),
        (
            xgb(300, callbacks=[xgboost.callback.EarlyStopping(rounds=3)]),
            {},
            lambda m: m.best_iteration,
        ),
        (lgbm(300, early_stopping_rounds=3), {}, lambda m: m.best_iteration_),
        (
            lgbm(300),
            {"callbacks": [lightgbm.early_stopping(3, False, False)]},
            lambda m: m.best_iteration_,
        ),
        (cat(300, early_stopping_rounds=3), {}, lambda m: m.tree_count_),
    ],
    ids=["xgboost", "xgboost-callback", "lightgbm", "lightgbm-callback", "catboost"],
)
def test_boosters_stop_early_and_in_silence(rows, capfd, booster, params, rounds):
    X, y = rows
    model = ThresholdClassifier(booster, balance="over", cv=2).fit(
        X, np.where(y, "yes", "no"), **params
    )
    assert 0 < rounds(model.estimator_) < 200
    assert model.held_out_.roc_auc > 0.8
    assert set(model.predict(X)) == {"yes", "no"}
    assert capfd.readouterr().out == ""


def test_early_stopping_watches_real_later_rows_of_the_training_part(rows):
    X, y = rows
    time = np.arange(600.0)
    model = ThresholdClassifier(Recorder(5), "recall=0.5", "smote")
    given = model.fit(np.column_stack([time, X]), y, time=time).estimator_.given_
    ((watched, labels),) = given["eval_set"]
    assert given["X"][:, 0].max() < watched[:, 0].min()
    assert watched[:, 0].max() < 600 - model.held_out_.rows
    assert np.array_equal(labels, y[watched[:, 0].astype(int)])


@pytest.mark.parametrize("routed", [False, True])
def test_early_stopping_sees_its_rows_through_a_pipeline_or_a_search(shop, rows, routed):
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    booster = xgb(300, early_stopping_rounds=3)
    with sklearn.config_context(enable_metadata_routing=routed):
        piped = ThresholdClassifier(make_pipeline(encoder, booster), balance="weights", cv=2).fit(
            *shop
        )
        search = GridSearchCV(booster, {"max_depth": [1]}, cv=2)
        searched = ThresholdClassifier(search, cv=2).fit(*rows)
    assert piped.estimator_[-1].best_iteration < 200
    assert searched.estimator_.best_estimator_.best_iteration < 200


@pytest.mark.parametrize("cv", [None, 3, StratifiedKFold(3, shuffle=True, random_state=0)])
def test_a_search_inside_never_validates_on_copies_of_its_training_rows(rows, cv):
    """With copies on both sides, the nearest neighbour would seem nearly perfect."""
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 60]}, cv=cv)
    model = ThresholdClassifier(make_pipeline(search), balance="over", cv=0.3).fit(*rows)
    assert model.estimator_[-1].best_params_ == {"n_neighbors": 60}
    assert search.cv is cv


def test_the_users_own_validation_rows_are_used_with_their_labels(rows):
    X, y = rows[0], np.where(rows[1], "yes", "no")
    model = ThresholdClassifier(xgb(300, early_stopping_rounds=3), cv=2)
    model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    alone = xgb(300, early_stopping_rounds=3)
    alone.fit(X[:400], rows[1][:400], eval_set=[(X[400:], rows[1][400:])], verbose=False)
    assert np.array_equal(model.score_samples(X), alone.predict_proba(X)[:, 1])


@pytest.mark.parametrize("balance", ["none", "under", "smote+weights"])
def test_fit_parameters_and_groups_follow_their_rows(rows, balance):
    X, y = rows
    shop = np.arange(600) % 8
    model = ThresholdClassifier(Recorder(), balance=balance, cv=2)
    model.fit(np.column_stack([shop, X]), y, groups=shop + 100, margin=list(shop), mode="fast")
    given = model.estimator_.given_
    assert np.array_equal(given["margin"], given["X"][:, 0])
    assert np.array_equal(given["groups"], given["X"][:, 0] + 100)
    assert given["mode"] == "fast"


def test_groups_reach_a_search_only_if_it_splits_by_group(rows):
    for cv in (GroupKFold(2), 2):  # with groups, the second would warn
        search = make_pipeline(GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=cv))
        model = ThresholdClassifier(search, cv=2).fit(*rows, groups=np.arange(600) % 50)
        assert model.held_out_.roc_auc > 0.85


@pytest.mark.parametrize("scoring", ["f1", seuil.scorer("f1")], ids=["theirs", "ours"])
@pytest.mark.parametrize("labels", [["genuine", "fraud"], [1, 2], [1, 0]], ids=str)
def test_a_search_inside_scores_the_positive_class(rows, scoring, labels):
    X, y = rows
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring=scoring, cv=2)
    model = ThresholdClassifier(search, cv=2, pos_label=labels[1])
    model.fit(X, np.array(labels)[1 * y])
    assert model.estimator_.best_score_ == pytest.approx(clone(search).fit(X, y).best_score_)


def test_groups_that_need_routing_say_so_and_then_work(rows):
    model = ThresholdClassifier(CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)), cv=2)
    with pytest.raises(InputError, match="enable_metadata_routing=True"):
        model.fit(*rows, groups=np.arange(600) % 50)
    with sklearn.config_context(enable_metadata_routing=True):
        assert model.fit(*rows, groups=np.arange(600) % 50).held_out_.roc_auc > 0.85


def test_a_routed_pipeline_that_cannot_reach_its_booster_says_so(rows, routing):
    with pytest.raises(InputError, match="Turn routing off"):
        ThresholdClassifier(make_pipeline(FunctionTransformer(), cat(od_wait=2))).fit(*rows)


def test_metadata_is_routed_through_to_the_estimator_and_the_splitter(rows, routing):
    X, y = rows
    shop = np.arange(600) % 8
    inner = Recorder().set_fit_request(sample_weight="amount", margin=True, groups=False)
    model = ThresholdClassifier(inner, cv=GroupKFold(2).set_split_request(groups="site"))
    params = {"amount": shop + 1.0, "margin": shop, "site": shop, "groups": shop}
    found = cross_validate(
        model,
        np.column_stack([shop, X]),
        y,
        cv=2,
        params=params,
        return_estimator=True,
        error_score="raise",
    )
    given = found["estimator"][0].estimator_.given_
    assert np.array_equal(given["sample_weight"], given["X"][:, 0] + 1)
    assert np.array_equal(given["margin"], given["X"][:, 0])
    assert given["groups"] is None
    assert found["estimator"][0].choice_.weight_name == ""


def test_routing_refuses_weights_until_the_estimator_says(rows, routing):
    weights = 1 + np.arange(600) % 3
    with pytest.raises(UnsetMetadataPassedError):
        ThresholdClassifier(Recorder()).fit(*rows, sample_weight=weights)
    model = ThresholdClassifier(Recorder().set_fit_request(sample_weight=False))
    assert model.fit(*rows, sample_weight=weights).estimator_.given_["sample_weight"] is None
    assert model.choice_.weight_name == "sample_weight"


@pytest.mark.parametrize("booster", [xgb(), lgbm(), cat()], ids=["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize(
    "labels", [["kept", "churn"], [False, True], [1, 0], [-1, 1], [2.0, 7.0]], ids=str
)
def test_boosters_take_any_labels(rows, booster, labels):
    X, y = rows
    model = ThresholdClassifier(booster, cv=0.5, pos_label=labels[1]).fit(X, np.array(labels)[y])
    assert np.mean((model.predict(X) == labels[1]) == y) > 0.7


def test_an_estimator_that_takes_the_labels_keeps_them_for_its_settings(shop):
    inner = LogisticRegression(class_weight={"yes": 2, "no": 1})
    model = ThresholdClassifier(inner, cv=2).fit(shop[0][["spend"]], shop[1])
    assert list(model.estimator_.classes_) == ["no", "yes"]


def test_a_booster_fitted_on_0_and_1_takes_words_unless_1_was_the_other_class(rows):
    (X, y), words = rows, np.where(rows[1], "yes", "no")
    model = ThresholdClassifier(xgb().fit(X[:300], y[:300]), cv="prefit")
    assert model.fit(X[300:], words[300:]).held_out_.roc_auc > 0.8
    with pytest.raises(InputError, match="labels as it learned them"):
        model.fit(X[300:], np.where(y[300:], "no", "yes"))


def test_catboost_with_categories_is_cloned_and_balanced(shop):
    booster = cat(cat_features=["plan", "calls"])
    with pytest.raises(RuntimeError):
        clone(booster)
    model = ThresholdClassifier(make_pipeline(booster), balance="smote", cv=2)
    grid = {"estimator__catboostclassifier__depth": [1]}
    search = GridSearchCV(model, grid, scoring=seuil.scorer(), cv=2, error_score="raise")
    assert search.fit(*shop).best_score_ > 0.5
    assert not booster.is_fitted()


class Odd(LogisticRegression):
    def __init__(self, form=None):
        super().__init__()
        self.form = form

    def predict_proba(self, X):
        return self.form(self.decision_function(X))


@pytest.mark.parametrize(
    "estimator",
    [
        xgb(objective="binary:logitraw"),
        Odd(lambda margin: margin),
        Odd(lambda margin: 1 / (1 + np.exp(-margin[:, np.newaxis]))),
        Odd(lambda margin: np.column_stack([-margin, margin]) * 1e6),
        Odd(lambda margin: np.column_stack([-margin, margin]) * 1e-4),
    ],
    ids=["logitraw", "margins", "one-column", "huge", "tiny"],
)
@pytest.mark.parametrize("balance", ["none", "under"])
def test_any_scores_become_true_probabilities(rows, simulate, estimator, balance):
    new, _, chance = simulate(2000, 1, base=-2)
    scores = ThresholdClassifier(estimator, balance=balance, cv=2).fit(*rows).score_samples(new)
    assert 0 <= scores.min() <= scores.max() <= 1
    assert np.abs(scores - chance).mean() < 0.09


@pytest.mark.parametrize("cv", [2, "prefit"])
def test_a_fitted_booster_or_detector_is_pointed_to_evaluate(rows, cv):
    X, y = rows
    booster = lgbm().fit(X, y).booster_
    for fitted in (booster, xgb().fit(X, y).get_booster(), IsolationForest(n_estimators=2).fit(X)):
        with pytest.raises(InputError, match=r"seuil\.evaluate"):
            ThresholdClassifier(fitted, cv=cv).fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "params", "message"),
    [
        (SVC(kernel="precomputed"), {}, "precomputed kernel"),
        (CalibratedClassifierCV(xgb(early_stopping_rounds=3)), {}, "Early stopping needs"),
        (GridSearchCV(cat(cat_features=[]), {"depth": [1]}), {}, "put any search outside"),
        (Odd(lambda margin: margin * np.nan), {}, "gives NaN"),
        (None, {"eval_set": []}, 'argument "eval_set"'),
    ],
    ids=["kernel", "hidden-booster", "unclonable", "nan", "default"],
)
def test_what_cannot_work_names_the_cure(rows, estimator, params, message):
    with pytest.raises(InputError, match=message):
        ThresholdClassifier(estimator).fit(*rows, **params)


@pytest.mark.parametrize(
    "estimator", [None, LogisticRegression(), xgb()], ids=["default", "linear", "xgboost"]
)
def test_a_fitted_classifier_passes_through_skops(shop, estimator):
    X, y = shop[0].drop(columns="plan" if estimator else []), shop[1] == "yes"
    model = ThresholdClassifier(estimator, seuil.MinRecall(0.5), cv=2).fit(X, y)
    packed = skops.io.dumps(model)
    twin = skops.io.loads(packed, trusted=skops.io.get_untrusted_types(data=packed))
    assert np.array_equal(twin.predict(X), model.predict(X))
    types = [skops.io.get_untrusted_types(data=data) for data in (packed, skops.io.dumps(model))]
    assert types[0] == types[1], "predicting must not add caches to what is stored"
    assert twin.choice_ == model.choice_
    assert twin.held_out_.roc_auc == model.held_out_.roc_auc


@pytest.mark.parametrize(
    ("estimator", "convert"),
    [
        (None, pd.DataFrame),
        (lgbm(), pd.DataFrame),
        (xgb(enable_categorical=True), pd.DataFrame),
        # XGBoost takes an Enum, and its newest versions refuse a Categorical.
        (
            xgb(enable_categorical=True),
            lambda table: pl.from_pandas(table).cast({"plan": pl.Enum(["pro", "free"])}),
        ),
        (lgbm(), lambda table: pa.table(table.drop(columns="plan"))),
    ],
    ids=["default", "lightgbm", "xgboost", "polars", "arrow"],
)
def test_dicts_get_the_scores_of_the_same_rows_in_a_table(shop, estimator, convert):
    X, y = shop
    X = X.assign(spend=X["spend"].mask(X.index == 0))
    model = ThresholdClassifier(estimator, cv=2).fit(convert(X), y)
    records = [dict(reversed(row.items())) | {"id": "a"} for row in X.head(9).to_dict("records")]
    records[0]["spend"] = None
    expected = model.score_samples(convert(X))[:9]
    assert np.array_equal(model.score_samples(records), expected)
    assert np.array_equal([model.score_samples(row)[0] for row in records], expected)
    with pytest.raises(InputError, match='no column "calls"'):
        model.predict({"spend": 1.0, "plan": "pro"})


def test_a_model_of_unnamed_columns_refuses_a_dict(rows):
    with pytest.raises(InputError, match="no names"):
        ThresholdClassifier(GaussianNB()).fit(*rows).predict(dict.fromkeys("abcd", 0))


def test_an_estimator_that_reads_dicts_gets_them(shop):
    records, y = shop[0].to_dict("records"), shop[1]
    model = ThresholdClassifier(make_pipeline(DictVectorizer(), LogisticRegression()), cv=2)
    assert model.fit(records, y).score_samples(records[3]) == model.score_samples(records)[3]


def test_n_jobs_sets_the_threads(rows):
    seen = []

    def note(X):
        seen.append((workers(), max(pool["num_threads"] for pool in threadpool_info())))
        return X

    model = ThresholdClassifier(make_pipeline(FunctionTransformer(note), GaussianNB()), cv=0.5)
    model.set_params(n_jobs=1).fit(*rows).predict(rows[0])
    assert set(seen) == {(1, 1)}
    model.set_params(n_jobs=7).predict(rows[0])
    assert seen[-1][0] == 7


def test_scores_of_rows_that_a_fitted_estimator_has_seen_bring_a_warning(rows):
    forest = RandomForestClassifier(30, random_state=0).fit(*rows)
    with pytest.warns(seuil.SeuilWarning, match="too good.*rows that it has not seen"):
        ThresholdClassifier(forest, cv="prefit").fit(*rows)


def test_meta_estimators_keep_or_bypass_the_threshold_as_the_manual_says(rows):
    X, y = rows
    model = ThresholdClassifier(GaussianNB(), "f2", cv=2)
    own = clone(model).fit(X, y)
    at_half = own.score_samples(X) > 0.5
    assert not np.array_equal(own.predict(X), at_half)
    assert np.array_equal(VotingClassifier([("a", model)]).fit(X, y).predict(X), own.predict(X))
    for outer in (VotingClassifier([("a", model)], voting="soft"), OneVsRestClassifier(model)):
        assert np.array_equal(outer.fit(X, y).predict(X), at_half)
