import gzip
import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import seuil
from seuil.learning import model_file as storage
from seuil.learning.ensemble.trees import Trees

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "churn.seuil"
    fitted.save(path, notes={"owner": "retention"})
    return path


def edited(path, change):
    document = json.loads(gzip.decompress((FIXTURES / "version-1.seuil").read_bytes()))
    change(document)
    path.write_bytes(gzip.compress(json.dumps(document).encode(), 1))
    return path


def test_a_loaded_model_is_the_saved_one(fitted, saved, customers, tmp_path):
    X, _ = customers(500, seed=3)
    loaded = seuil.load(saved)
    assert np.array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    assert np.array_equal(loaded.predict(X), fitted.predict(X))
    assert loaded.choice_.message == fitted.choice_.message
    assert (loaded.measured_, loaded.notes_) == (fitted.measured_, {"owner": "retention"})
    assert list(loaded.feature_names_in_) == X.columns
    loaded.save(tmp_path / "again.seuil")
    assert (tmp_path / "again.seuil").read_bytes() == saved.read_bytes()


def test_the_version_1_file_gives_the_scores_that_it_always_gave():
    """Both fixtures come from simulated data. Never write them again."""
    model, rows = (
        seuil.load(FIXTURES / "version-1.seuil"),
        pl.read_csv(FIXTURES / "version-1.csv", infer_schema=False),
    )
    assert model.score_samples(rows) == pytest.approx(
        rows["score"].cast(float).to_numpy(), abs=1e-7
    )
    assert list(model.predict(rows)) == rows["predicted"].to_list()
    assert model.choice_.goal == seuil.FBeta(
        0.5, floor=seuil.MinPrecision(0.4, confidence_level=0.8)
    )


class Recall(seuil.Goal):
    def value(self, point):
        return point.recall - point.flagged_share


@pytest.mark.parametrize(
    "goal", [seuil.MinPrecision(0.99), Recall(), seuil.MinCost(1, np.arange(200))], ids=str
)
def test_unmet_and_own_goals_are_saved_too(simulate, tmp_path, goal):
    model = seuil.ThresholdClassifier(goal=goal, cv=2).fit(*simulate(200)[:2])
    model.save(tmp_path / "m.seuil")
    loaded = seuil.load(tmp_path / "m.seuil")
    assert (loaded.threshold_, str(loaded.choice_.goal)) == (model.threshold_, str(goal))
    assert loaded.choice_.shortfall == model.choice_.shortfall
    assert loaded.choice_.expected == model.choice_.expected


def test_the_file_holds_no_rare_name_and_no_value_of_a_row(simulate, tmp_path):
    X, y, _ = simulate(200)
    towns = ["Tinyville", *["Nantes", "Rennes"] * 100][:200]
    table = pl.DataFrame({"x": X[:, 0].astype(np.float32), "town": towns})
    seuil.ThresholdClassifier(cv=2).fit(table, y).save(tmp_path / "m.seuil")
    text = gzip.decompress((tmp_path / "m.seuil").read_bytes()).decode()
    assert "Nantes" in text
    assert "Tinyville" not in text
    assert not any(repr(value)[:12] in text for value in table["x"])


def test_stored_trees_score_as_lightgbm_does():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(900, 2)), rng.integers(70, size=900)])
    y = X[:, 0] + X[:, 1] + X[:, 2] % 3
    X[::7, 1:] = np.nan
    settings = {"verbosity": -1, "min_data_per_group": 2, "cat_smooth": 1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, categorical_feature=[2]), 8)
    X[::5, 0], X[1::9, 2] = np.nan, 200
    assert np.array_equal(
        Trees.from_json(Trees([booster]).to_json(), 3).predict(X), booster.predict(X)
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-3], "truncated"),
        (lambda data: data[:5], "truncated"),
        (lambda data: data[:900] + bytes(8) + data[908:], "truncated or corrupt"),
        (lambda data: b"", "empty"),
        (lambda data: pickle.dumps([1]), "not a seuil model"),
        (lambda data: gzip.compress(b"a,b\n1,2\n"), "not a seuil model"),
    ],
)
def test_a_truncated_or_foreign_file_is_named(saved, tmp_path, spoil, message):
    (tmp_path / "bad.seuil").write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(seuil.InputError, match=rf"bad\.seuil.*{message}"):
        seuil.load(tmp_path / "bad.seuil")


def first_tree(document):
    return document["members"][0]["trees"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=3, members=None), "version 3 .* newer seuil .* Upgrade"),
        (lambda d: d.pop("columns"), "damaged: it lacks 'columns'"),
        (lambda d: first_tree(d)["left"].__setitem__(0, 0), "leads nowhere"),
        (lambda d: first_tree(d)["right"].__setitem__(0, -9999), "leads nowhere"),
        (lambda d: first_tree(d)["feature"].__setitem__(0, 9999), "column that the model lacks"),
        (lambda d: first_tree(d)["split"].__setitem__(0, [10**9]), "category that the model lacks"),
        (lambda d: first_tree(d)["leaf"].pop(), "leaves do not fit"),
        (lambda d: d["members"][-1]["direct"].pop(), "damaged"),
        (lambda d: d["choice"].update(expected=3), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.load(edited(tmp_path / "m.seuil", change))


def test_a_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(storage, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(seuil.InputError, match="more than the limit"):
        seuil.load(saved)


def test_an_interrupted_save_leaves_the_earlier_file_whole(fitted, tmp_path, monkeypatch):
    def interrupted(path, data):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "m.seuil").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted.save(tmp_path / "m.seuil")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_what_would_need_pickle_is_refused(fitted, simulate, tmp_path):
    with pytest.raises(seuil.InputError, match="Only the default model"):
        seuil.ThresholdClassifier(GaussianNB()).fit(*simulate(200)[:2]).save(tmp_path / "m.seuil")
    with pytest.raises(seuil.InputError, match="plain JSON"):
        fitted.save(tmp_path / "m.seuil", notes={"f": print})
