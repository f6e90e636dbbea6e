import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import seuil
from seuil.learning.ensemble import default

PLAN = 'plan, [type]: "x"'


def test_a_real_table_with_any_names_is_learned_as_it_is(fitted, customers):
    X, y = customers(2000, seed=5)
    ev = seuil.evaluate(y, fitted.predict_proba(X))
    assert ev.roc_auc > 0.88
    kinds = {column.name: column.kind for column in fitted.estimator_.encoding.columns}
    assert kinds == {
        "a b": "number",
        "a_b": "number",
        PLAN: "category",
        "since": "date",
        "^vip$": "boolean",
    }


def test_a_row_scores_the_same_alone_and_in_a_batch(fitted, customers):
    X, _ = customers(30, seed=2)
    assert [fitted.score_samples(row)[0] for row in X.iter_slices(1)] == list(
        fitted.score_samples(X)
    )
    assert fitted.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(("rows", "width", "levels"), [(1500, 5, 5), (1500, 3, 3)])
def test_an_exact_rule_over_categories_is_found(rows, width, levels):
    codes = np.random.default_rng(0).integers(levels, size=(rows + 500, width))
    X = pd.DataFrame(codes).add_prefix("c").astype(str).astype("category")
    y = codes[:, :3].sum(axis=1) % levels == 0
    ours, peer = (
        seuil.evaluate(y[rows:], model.fit(X[:rows], y[:rows]).predict_proba(X[rows:]))
        for model in (seuil.ThresholdClassifier(cv=3), HistGradientBoostingClassifier(max_iter=60))
    )
    assert ours.average_precision > max(peer.average_precision - 0.05, 0.8)


def test_the_rule_members_find_what_the_others_miss():
    """Without them, average precision is 0.65."""
    codes = np.random.default_rng(0).integers(7, size=(2500, 5))
    X = pd.DataFrame(codes).add_prefix("c").astype(str).astype("category")
    y = codes[:, :3].sum(axis=1) % 7 == 0
    scores = seuil.ThresholdClassifier(cv=3).fit(X[:2000], y[:2000]).score_samples(X[2000:])
    assert seuil.evaluate(y[2000:], scores).average_precision > 0.75


def test_threads_the_scale_of_weights_and_repeating_change_nothing(simulate, monkeypatch, capfd):
    X, y, _ = simulate(300)
    weights = 1.0 + np.arange(300) % 3
    scores = []
    for threads, scale in (("1", 1), ("2", 1024)):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = seuil.ThresholdClassifier(cv=3).fit(X, y, sample_weight=scale * weights)
        scores.append(model.score_samples(X))
    assert np.array_equal(*scores)
    assert capfd.readouterr() == ("", "")


def test_weights_shape_the_probabilities_unless_they_only_balance_the_classes(simulate):
    X, y, _ = simulate(800, strength=0, base=-2)
    weights = 1 + 4 * y + np.arange(800) % 2
    for given, mean in ((weights, np.average(y, weights=weights)), (1 + 4 * y, y.mean())):
        model = seuil.ThresholdClassifier(cv=2).fit(X, y, sample_weight=given)
        assert model.score_samples(simulate(500, 1)[0]).mean() == pytest.approx(mean, rel=0.1)


@pytest.mark.parametrize(("name", "least"), [("pc1", 0.3), ("hypothyroid", 0.9)])
def test_real_tables_do_not_collapse(data, name, least):
    X = pd.read_csv(data / "tabular" / f"{name}.csv.gz")
    y, test = X.pop("target"), np.arange(len(X)) % 3 == 0
    model = seuil.ThresholdClassifier().fit(X[~test], y[~test])
    assert seuil.evaluate(y[test], model.predict_proba(X[test])).average_precision > least


def test_each_member_learns_on_its_own_and_counts_in_the_blend(monkeypatch):
    """The truth has a linear part, and an interaction that the logistic regression cannot see."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4)).astype(np.float32)
    truth = 1.5 * X[:, 0] + 1.5 * X[:, 1] * X[:, 2] - 2
    y = rng.random(4000) < expit(truth)
    monkeypatch.setattr(default, "_STACKING_PENALTY", 1e6)  # so that no member is dropped
    blend = seuil.ThresholdClassifier(cv=3).fit(X[:2000], y[:2000]).estimator_
    logits = [member.predict(X[2000:]) for _, member in blend.members]
    boosted, forest, network, linear = (np.corrcoef(z, truth[2000:])[0, 1] for z in logits)
    assert boosted > 0.75
    assert forest > 0.6
    assert network > 0.93
    assert 0.65 < linear < 0.75
    for z in logits:
        assert expit(z).mean() == pytest.approx(y.mean(), abs=0.04)
    total = blend.intercept + np.mean(logits, axis=0)
    assert blend.scores(X[2000:]) == pytest.approx(expit(total), abs=0.005)


def test_a_fitted_model_passes_through_pickle_and_skops(fitted, customers):
    import skops.io  # it imports all of scikit-learn

    X, _ = customers(100, seed=4)
    blend = fitted.estimator_
    scores, packed = blend.scores(X), skops.io.dumps(blend)
    trusted = skops.io.get_untrusted_types(data=packed)
    assert all(name.startswith("seuil.") for name in trusted)
    assert b"free" not in pickle.dumps(blend)
    for copy in (pickle.loads(pickle.dumps(blend)), skops.io.loads(packed, trusted)):
        assert np.array_equal(copy.scores(X), scores)


FORKED = """
import os, signal, warnings
import numpy as np, polars as pl, seuil

X = np.random.default_rng(0).normal(size=(200, 3))
model = seuil.ThresholdClassifier(cv=2, n_jobs=2).fit(X, X[:, 0] > 1)
many = np.tile(X, (100, 1))
flags, texts = model.predict(many), pl.DataFrame(X).cast(pl.String)
warnings.simplefilter("ignore")
if not os.fork():
    signal.alarm(60)
    print(np.array_equal(model.predict(many), flags))
    for job in (lambda: model.predict(texts), lambda: model.fit(X, X[:, 0] > 1).predict(X)):
        try:
            print(np.array_equal(job(), flags[:200]), flush=True)
        except seuil.InputError as error:
            print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.slow
def test_after_a_fork_the_model_works_or_says_to_use_spawn():
    done = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 3, done.stderr
