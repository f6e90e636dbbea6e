import gzip
import json
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import seuil
from seuil.learning import model_file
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


@pytest.mark.stored
def test_the_version_1_file_gives_the_scores_that_it_always_gave(tmp_path):
    """The fixtures come from simulated data. Never write them again."""
    original = seuil.load(FIXTURES / "version-1.seuil")
    rows = pl.read_csv(FIXTURES / "version-1.csv", infer_schema=False)
    assert "team" not in json.dumps(document_of(original, tmp_path / "2.seuil")["columns"])
    for model in (original, seuil.load(tmp_path / "2.seuil")):
        expected = rows["score"].cast(float).to_numpy()
        assert model.score_samples(rows) == pytest.approx(expected, abs=1e-7)
        assert list(model.predict(rows)) == rows["predicted"].to_list()
        choice, floor = model.choice_, seuil.MinPrecision(0.4, confidence_level=0.8)
        assert choice.goal == seuil.FBeta(0.5, floor=floor)
        assert choice.threshold == model.threshold_ == 0.44819327556973937
        assert choice.point.cells == (89, 38, 113, 760)
        assert choice.about_as_good == (0.3756324403129224, 0.5217689421481864)
        precision = choice.interval("precision")
        assert precision.low < precision.estimate == 0.6911661070347802 < precision.high
        assert (model.notes_, model.measured_["rows"]) == ({"data": "simulated"}, 2500)


@pytest.mark.stored
def test_a_version_1_file_still_reads_zoned_times_in_utc():
    model = seuil.load(FIXTURES / "version-1.seuil")
    rows = pl.read_csv(FIXTURES / "version-1.csv", infer_schema=False)
    zoned, utc = (
        model.score_samples(rows.with_columns(since=pl.lit(time)))
        for time in ("2023-03-01T01:00:00+09:00", "2023-02-28 16:00:00")
    )
    assert np.array_equal(zoned, utc)


def test_a_version_1_choice_that_was_unmet_or_weighted_opens(tmp_path):
    def unmet(document):
        gap = {
            "reason": "unreachable",
            "best_bound": 0.3,
            "more_rows": None,
            "floor": "precision=0.4",
        }
        kept = ("goal", "measure", "confidence_levels", "approximate")
        choice = {name: document["choice"][name] for name in kept}
        document.update(threshold=None, choice=choice | {"met": False, "shortfall": gap})

    choice = seuil.load(edited(tmp_path / "m.seuil", unmet)).choice_
    assert (bool(choice), choice.shortfall.best_bound) == (False, 0.3)
    assert "40%" in choice.message
    weighted = edited(tmp_path / "m.seuil", lambda d: d["choice"]["observed"].update(tp=89.5))
    choice = seuil.load(weighted).choice_
    assert choice.weight_name in choice.message
    assert choice.to_dict()["observed_rows"] is None


@pytest.mark.stored
def test_the_version_2_file_gives_the_scores_that_it_always_gave():
    """The fixtures come from simulated data. Never write them again."""
    model = seuil.load(FIXTURES / "version-2.seuil")
    rows = pl.read_csv(FIXTURES / "version-2.csv", infer_schema=False)
    expected = rows["score"].cast(float).to_numpy()
    assert model.score_samples(rows) == pytest.approx(expected, abs=1e-7)
    assert list(model.predict(rows)) == rows["predicted"].to_list()
    assert model.goal == seuil.FBeta(0.5, floor=seuil.MinPrecision(0.3, confidence_level=0.8))
    assert (model.balance, model.ratio, model.cv.n_splits, model.rng) == ("weights", 0.5, 3, 7)
    assert (model.threshold_, model.choice_.point.cells) == (0.375, (41, 41, 65, 353))
    assert model.choice_.interval("precision").estimate == 0.4391344172019116
    assert (model.notes_, model.measured_["rows"]) == ({"data": "simulated"}, 1500)
    assert model.estimator_.encoding.left_out == {"row": "identifier", "unused": "constant"}
    with pytest.warns(seuil.SeuilWarning, match='"spend".*about 35, as in another unit'):
        model.predict(rows.with_columns(spend=3500))


@pytest.mark.stored
def test_the_version_3_file_gives_the_scores_that_it_always_gave():
    model = seuil.load(FIXTURES / "version-3.seuil")
    rows = pl.read_csv(FIXTURES / "version-3.csv")
    assert model.score_samples(rows) == pytest.approx(rows["score"].to_numpy(), abs=1e-7)
    assert list(model.predict(rows)) == rows["predicted"].to_list()
    assert (model.threshold_, model.choice_.proved, model.choice_.weight_name) == (
        0.4436,
        True,
        "spend",
    )
    assert model.choice_.interval("precision").low == pytest.approx(0.2773013279699229)


class Recall(seuil.Goal):
    def value(self, point):
        return point.recall - point.flagged_share


@pytest.mark.parametrize(
    "goal", [seuil.MinPrecision(0.99), Recall(), seuil.MinCost(1, np.arange(200))], ids=str
)
@pytest.mark.filterwarnings("ignore:The goal is not met")
def test_unmet_and_own_goals_are_saved_too(simulate, tmp_path, goal):
    model = seuil.ThresholdClassifier(goal=goal, cv=2).fit(*simulate(200)[:2])
    model.save(tmp_path / "m.seuil")
    loaded = seuil.load(tmp_path / "m.seuil")
    assert (loaded.threshold_, str(loaded.choice_.goal)) == (model.threshold_, str(goal))
    assert loaded.choice_.shortfall == model.choice_.shortfall
    assert loaded.choice_.expected == model.choice_.expected


def document_of(model, path):
    model.save(path)
    return json.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.filterwarnings("ignore:.*leaks the target")
def test_the_file_names_nobody_and_is_repeatable(tmp_path):
    rng = np.random.default_rng(0)
    who = rng.integers(20, size=400)
    table = pl.DataFrame(
        {
            "k1": [f"Kowalska{n}@example.org" for n in who],
            "k2": 4970_1000_1234_5600 + 7 * who,
            "k3": rng.integers(600_000_000, 700_000_000, 20)[who],
            "k4": np.r_[987_654.32 + np.arange(4), rng.integers(10, size=396)],
        }
    )
    y = (who % 4 == 0) | (np.arange(400) < 4)
    model, again = (seuil.ThresholdClassifier(cv=3).fit(table, y) for _ in range(2))
    document = document_of(model, tmp_path / "m.seuil")
    assert document == document_of(again, tmp_path / "again.seuil")
    assert model.held_out_.average_precision > 0.9
    assert not re.search(
        r"(?i)kowalska|example|49701000|9876\d\d\.", json.dumps(document["columns"])
    )
    emails, cards = document["columns"][:2]
    assert emails["salt"] != cards["salt"]
    assert document["columns"][3]["summary"]["bulk"] == [0, 9]
    loaded = seuil.load(tmp_path / "m.seuil").estimator_
    assert [column.kind for column in loaded.encoding.columns] == ["category"] * 3 + ["number"]
    trees = Trees.join([m.trees for _, m in loaded.members if hasattr(m, "trees")])
    assert trees.threshold[trees.feature == 3].max() <= 18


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
        (lambda d: d.update(version=4, members=None), "version 4 .* newer seuil .* Upgrade"),
        (lambda d: d.pop("columns"), "damaged: it lacks 'columns'"),
        (lambda d: first_tree(d)["left"].__setitem__(0, 0), "leads nowhere"),
        (lambda d: first_tree(d)["right"].__setitem__(0, -9999), "leads nowhere"),
        (lambda d: first_tree(d)["feature"].__setitem__(0, 9999), "column that the model lacks"),
        (lambda d: first_tree(d)["split"].__setitem__(0, [10**9]), "damaged"),
        (lambda d: first_tree(d)["leaf"].pop(), "leaves do not fit"),
        (lambda d: d["members"][-1]["direct"].pop(), "damaged"),
        (lambda d: first_tree(d)["right"].__setitem__(0, 1), "two branches"),
        (lambda d: first_tree(d)["leaf"].__setitem__(0, "nan"), "not a number"),
        (lambda d: d.update(members=[]), "it has no members"),
        (lambda d: d["members"][0].update(trees=[]), "no trees"),
        (lambda d: d["choice"].update(expected=3), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.load(edited(tmp_path / "m.seuil", change))


def test_a_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 1000)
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
