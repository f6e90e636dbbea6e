import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import rankdata

import seuil
from seuil.monitoring.score_shift import ScaleCheck
from seuil.presentation.text.words import Words
from seuil.tables.io import source
from tests.phrases import says

FIXTURES = Path(__file__).parents[1] / "learning" / "fixtures"
MODEL = FIXTURES / "version-1.seuil"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pl.read_csv(FIXTURES / "version-1.csv", infer_schema=False)


@pytest.fixture
def predict(run_cli):
    def run(table, *options, model=MODEL, **dialect):
        table.write_csv("in.csv", **dialect)
        return run_cli("predict", model, "in.csv", "--output", "out.csv", *options)

    return run


def written(**dialect):
    return pl.read_csv("out.csv", infer_schema=False, **dialect)


def test_rows_come_back_as_they_were_with_the_scores_of_python(predict, rows, monkeypatch):
    monkeypatch.setattr(source, "_BATCH_CELLS", 1)
    rows = pl.concat([rows] * 8)
    table = rows.drop("score")[:, ::-1].rename({"plan": "PLAN"}).with_columns(zip=pl.lit("007"))
    assert predict(table).status == 0
    assert written().drop("score", "flagged").equals(table)
    assert written()["score"].cast(float).to_list() == list(seuil.load(MODEL).score_samples(rows))
    assert (written()["flagged"] == "true").equals(rows["predicted"] == "yes")


def test_a_french_spreadsheet_gets_the_same_scores_in_its_own_dialect(predict, rows):
    french = rows.drop("score").with_columns(pl.col("spend").str.replace(".", ",", literal=True))
    assert predict(french, separator=";").status == 0
    scores = written(separator=";")["score"].str.replace(",", ".").cast(float)
    assert scores.to_list() == list(seuil.load(MODEL).score_samples(rows))


def test_an_input_column_is_never_overwritten(predict, rows):
    table = rows.with_columns(Flagged=pl.lit("mine"), seuil_score=pl.lit("mine too"))
    run = predict(table)
    assert written().columns == [*table.columns, "seuil_score_2", "seuil_flagged"]
    assert written().select(table.columns).equals(table)
    assert "The new one is seuil_flagged" in run.err


def test_a_given_threshold_takes_the_place_of_the_stored_one(predict, rows):
    threshold = sorted(seuil.load(MODEL).score_samples(rows))[3]
    predict(rows.drop("score"), "--threshold", threshold)
    assert (written()["flagged"] == "false").sum() == 3


def test_new_categories_are_counted(predict, rows):
    run = predict(rows.with_columns(plan=pl.lit("gold")))
    assert f'Column "plan": {len(rows)} cells hold a category' in run.err


def test_an_empty_column_and_a_row_with_nothing_to_score_are_mentioned(predict, rows):
    assert "empty" not in predict(rows).err
    note = pl.DataFrame({"unused": ["Exported on Monday"]})
    run = predict(pl.concat([rows.with_columns(since=pl.lit("")), note], how="diagonal"))
    assert says(run.err, "prediction.empty-column", column='"since"')
    assert "1 row holds nothing that the model can use" in run.err
    assert len(written()) == len(rows) + 1


def test_what_cannot_be_scored_is_named_and_nothing_is_written(predict, run_cli, rows):
    Path("cut.seuil").write_bytes(MODEL.read_bytes()[:500])
    seuil.load(MODEL).save("dvf.seuil", notes={"predict_with": "seuil dvf predict"})
    runs = {
        'no column "spend"': predict(rows.drop("spend")),
        'line 2, column "spend": "much"': predict(rows.with_columns(spend=pl.lit("much"))),
        "truncated": predict(rows, model="cut.seuil"),
        "not a seuil model": predict(rows, model=FIXTURES / "version-1.csv"),
        "seuil dvf predict": predict(rows, model="dvf.seuil"),
        "also an input": run_cli("predict", MODEL, "in.csv", "--output", "in.csv"),
    }
    for message, run in runs.items():
        assert run.status == 2
        assert message in run.err
    assert not Path("out.csv").exists()


def test_categories_match_in_any_batch_and_any_typography(predict, rows):
    kinds = ["+", "-", "L’Île", "NA"]
    X = pl.DataFrame({"kind": kinds * 50})
    y = [row // 4 % 5 < row % 4 for row in range(200)]
    model = seuil.ThresholdClassifier(cv=2).fit(X, y)
    model.save("kinds.seuil")
    run = predict(pl.DataFrame({"kind": ["-", "L'I\u0302le", "NA"]}), model="kinds.seuil")
    assert written()["score"].cast(float).to_list() == list(model.score_samples(X[1:4]))
    assert written()["score"].n_unique() == 3
    assert not says(run.err, "prediction.unknown-categories")


def test_repeated_and_blank_headers_come_back_as_they_were(run_cli, rows):
    header, *lines = rows.write_csv().splitlines()
    text = [f",note,note,{header}", *(f"1,a,b,{line}" for line in lines)]
    Path("in.csv").write_text("\n".join(text) + "\n", "utf-8")
    assert run_cli("predict", MODEL, "in.csv", "--output", "out.csv").status == 0
    assert Path("out.csv").read_text("utf-8").replace('""', "").startswith(text[0] + ",")


def test_predicting_loads_neither_lightgbm_nor_scikit_learn(rows):
    rows.write_csv("in.csv")
    program = "from seuil.cli.app import main; main()"
    command = ["-X", "importtime", "-c", program, "predict", MODEL, "in.csv", "--output", "out.csv"]
    loaded = subprocess.run([sys.executable, *command], capture_output=True, check=True).stderr
    assert b"seuil.learning.model_file" in loaded
    assert b"lightgbm" not in loaded
    assert b"sklearn.utils" not in loaded


def test_a_column_far_from_training_stops_the_command_unless_it_is_told_to_go_on(predict, rows):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"amount": rng.lognormal(4, 0.5, 400).round(2), "x": rng.normal(size=400)})
    seuil.ThresholdClassifier(cv=2).fit(X, X["amount"] + 30 * rng.normal(size=400) > 90).save(
        "m.seuil"
    )
    assert "Warning" not in predict(X, model="m.seuil").err
    before = Path("out.csv").read_bytes()
    broken = pl.when(pl.int_range(400) % 10 > 0).then(pl.lit("#REF!")).otherwise("amount")
    for amounts in (pl.col("amount") * 100, broken):
        run = predict(X.with_columns(amount=amounts), model="m.seuil")
        assert run.status == 2
        assert '"amount"' in run.err
        assert "--allow-shift" in run.err
        assert Path("out.csv").read_bytes() == before
    run = predict(X.with_columns(pl.col("amount") * 100), "--allow-shift", model="m.seuil")
    assert (run.status, run.err.count("Warning")) == (0, 1)
    assert says(run.err, "prediction.column", column="amount")
    run = predict(X.with_columns(amount=None), "--allow-shift", "--lang", "fr", model="m.seuil")
    assert says(run.err, "prediction.column-missing", "fr", low=Words("fr").percent(0))


def saved_choice(scores, goal="top=10%"):
    y = np.random.default_rng(0).random(len(scores)) < rankdata(scores) ** 4 / len(scores) ** 4
    choice = seuil.evaluate(y, scores).choose(goal)
    choice.save("choice.json")
    return choice


@pytest.mark.parametrize(("at_most", "per"), [(None, None), (25, None), (4, "day"), (0, None)])
def test_a_choice_flags_what_python_does_across_batches(predict, rows, monkeypatch, at_most, per):
    monkeypatch.setattr(source, "_BATCH_CELLS", 1)
    rng = np.random.default_rng(1)
    choice = saved_choice(rng.random(2000).round(3))
    table = pl.DataFrame({"p": rng.random(3000).round(3), "day": rng.integers(0, 9, 3000)})
    caps = ["--at-most", at_most] * (at_most is not None) + ["--per", per] * (per is not None)
    run = predict(table, "--score", "P", *caps, model="choice.json")
    expected = choice.flag(table["p"], at_most=at_most, per=per and table[per])
    assert written().columns == ["p", "day", "flagged"]
    assert (written()["flagged"] == "true").to_list() == expected.tolist()
    assert f"{expected.sum()} flagged" in run.err
    left_out = choice.flag(table["p"]).sum() - expected.sum()
    assert says(run.err, "prediction.capped", rows=left_out) == (at_most is not None)


def test_a_cap_applies_to_the_scores_of_a_model(predict, rows):
    predict(rows.drop("score"), "--at-most", 2)
    scores = written()["score"].cast(float)
    assert scores.filter(written()["flagged"] == "true").sort().equals(scores.top_k(2).sort())


SCALES = {
    "probability": expit,
    "percent": lambda logit: 100 * expit(logit),
    "logit": lambda logit: logit,
    "points": lambda logit: (600 + 40 * logit).round(),
    "complement": lambda logit: expit(-logit),
}


@pytest.mark.parametrize("old", SCALES)
def test_scores_of_another_scale_stop_the_command(predict, rows, old):
    rng = np.random.default_rng(0)
    saved_choice(SCALES[old](rng.normal(-4, 2, 3000)))
    for new, scale in SCALES.items():
        table = pl.DataFrame({"p": scale(rng.normal(-4, 2, 200))})
        run = predict(table, "--score", "p", model="choice.json")
        assert says(run.err, "prediction.scale", column="p") == (new != old), new
        assert run.status == (0 if new == old else 2)
        assert predict(table, "--score", "p", "--allow-shift", model="choice.json").status == 0


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_drift_and_small_files_pass_the_check_of_the_scale(rows, scale):
    rng = np.random.default_rng(0)
    choice, stops = saved_choice(scale(rng.normal(-4, 2, 3000))), 0
    for size in [1, 3, 10, 30, 1000] * 40:
        check = ScaleCheck(choice)
        check.add(scale(rng.normal(rng.uniform(-5, -3), 2, size)))
        stops += check.mismatch("p") is not None
    assert stops <= 1


@pytest.mark.parametrize("known", [60, 300])
def test_scores_that_only_happened_to_stay_under_one_may_drift_past_it(rows, known):
    rng = np.random.default_rng(0)
    choice = saved_choice(np.minimum(rng.lognormal(-1, 0.35, known), 0.99))
    for size, times in [(1, 1), (20, 1), (5000, 1), (1, 100), (5000, 100)]:
        check = ScaleCheck(choice)
        check.add(np.append(1.1, rng.lognormal(-0.85, 0.35, size - 1)) * times)
        assert (check.mismatch("p") is None) == (times == 1)


def test_the_warning_of_another_scale_speaks_french(predict, rows):
    saved_choice(np.linspace(0, 1, 500))
    options = "--score", "p", "--allow-shift", "--lang", "fr"
    run = predict(pl.DataFrame({"p": [0.5, 37.5]}), *options, model="choice.json")
    how = Words("fr")("prediction.scale-were-inside")
    assert says(run.err, "prediction.scale", "fr", how=how, low=0.5, high=37.5)


def test_options_that_do_not_go_together_are_named(predict, rows):
    saved_choice(np.linspace(0, 1, 500))
    table, file = pl.DataFrame({"p": [0.5, 0.99], "day": [1, None]}), {"model": "choice.json"}
    runs = {
        "with --score": predict(table, **file),
        "Leave out --score": predict(rows, "--score", "score"),
        "Pass --at-most": predict(table, "--score", "p", "--per", "day", **file),
        '"day" has 1 missing value, at in.csv, line 3': predict(table, "--score", "day", **file),
        "1 missing value": predict(table, "--score", "p", "--at-most", 1, "--per", "day", **file),
    }
    for message, run in runs.items():
        assert (run.status, message in run.err) == (2, True), run.err
    assert not Path("out.csv").exists()
