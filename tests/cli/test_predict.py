import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import seuil
from seuil.tables.io import source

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
    assert 'Column "since" is empty on every row' in run.err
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
    assert "did not see" not in run.err


def test_repeated_and_blank_headers_come_back_as_they_were(run_cli, rows):
    header, *lines = rows.write_csv().splitlines()
    text = [f",note,note,{header}", *(f"1,a,b,{line}" for line in lines)]
    Path("in.csv").write_text("\n".join(text) + "\n", "utf-8")
    assert run_cli("predict", MODEL, "in.csv", "--output", "out.csv").status == 0
    assert Path("out.csv").read_text("utf-8").replace('""', "").startswith(text[0] + ",")


def test_predicting_does_not_load_scikit_learn(rows):
    rows.write_csv("in.csv")
    program = "from seuil.cli.app import main; main()"
    command = ["-X", "importtime", "-c", program, "predict", MODEL, "in.csv", "--output", "out.csv"]
    loaded = subprocess.run([sys.executable, *command], capture_output=True, check=True).stderr
    assert b"lightgbm.basic" in loaded
    assert b"sklearn.utils" not in loaded
