"""Each way of naming a score gives, in every command, what a plain column gives."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest

import seuil
from tests.phrases import says

RNG = np.random.default_rng(0)
P = RNG.beta(0.5, 2, 600)
ROWS = pl.DataFrame(
    {
        "y": RNG.random(600) < P,
        "day": np.datetime64("2024-01-01") + (np.arange(600) // 10).astype("m8[D]"),
        "town": RNG.choice(["Nantes", "NANTES", "Rennes"], 600),
        "p": P,
        "points": -P,
        "scores": [{"abuse": p} for p in P],
        "pair": [[1 - p, p] for p in P],
        "vector": [{"type": 1, "values": [1 - p, p]} for p in P],
    }
)


@pytest.fixture(autouse=True, params=["in memory", "streamed"])
def _rows(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_parquet("rows.parquet")
    if request.param == "streamed":
        monkeypatch.setattr("seuil.workflows.evaluate.STREAMED_ROWS", 0)
        monkeypatch.setattr("seuil.workflows.monitor_files.STREAMED_CELLS", 0)


def results(run_cli, score):
    given = ["rows.parquet", f"--score={score}"]
    evaluated = run_cli("evaluate", *given, "--label=y", "--by=town", "--save=c.json", "--json")
    predicted = run_cli("predict", "c.json", *given, "--output=out.parquet")
    # Whichever of the two is not the score would be watched for drift, as a feature.
    dropped = ["--drop=p", "--drop=points"]
    watched = run_cli("monitor", "c.json", *given, *dropped, "--label=y", "--time=day", "--json")
    assert [run.err for run in (evaluated, predicted, watched) if run.status] == []
    output = pl.read_parquet("out.parquet")
    assert output.drop("flagged").equals(ROWS)
    model = json.loads(evaluated.out)["models"][score]
    assert model["choice"].pop("score_negated") == score.startswith("-")
    assert (says(model["choice"].pop("message"), "decision.negated")) == score.startswith("-")
    return model, output["flagged"].to_list(), watched.out


@pytest.mark.parametrize("score", ["-points", "scores.abuse", "pair", "pair[1]", "vector"])
def test_evaluate_predict_and_monitor_agree_with_the_plain_column(run_cli, score):
    assert results(run_cli, score) == results(run_cli, "p")


def test_segments_ignore_letter_case(run_cli):
    segments = results(run_cli, "p")[0]["segments"]
    counted = ROWS["town"].str.to_lowercase().value_counts().rows()
    assert {each["segment"].lower(): each["rows"] for each in segments} == dict(counted)


def test_a_pair_gives_the_probability_of_the_class_that_is_named_positive(run_cli):
    line = ["rows.parquet", "--label=y", "--positive=false", "--score=pair", "--score=vector"]
    models = json.loads(run_cli("evaluate", *line, "--json").out)["models"]
    assert [model["roc_auc"]["estimate"] > 0.7 for model in models.values()] == [True, True]


def test_the_finding_on_points_names_the_minus_sign(run_cli):
    assert "--score=-" in run_cli("evaluate", "rows.parquet", "--label=y", "--score=points").out


@pytest.mark.parametrize(("chosen", "other"), [("-points", "points"), ("p", "-p")])
def test_a_choice_is_never_applied_with_the_other_sign(run_cli, tmp_path, chosen, other):
    run_cli("evaluate", "rows.parquet", "--label=y", f"--score={chosen}", "--save=c.json")
    ROWS.head(1).write_parquet("one.parquet")
    given = ["c.json", "one.parquet", f"--score={other}"]
    for run in (
        run_cli("predict", *given, "--output=out.csv", "--allow-shift"),
        run_cli("monitor", *given, "--time=day"),
    ):
        assert run.status == 2
        assert f"Pass --score={chosen}," in run.err
    assert not (tmp_path / "out.csv").exists()


def test_the_sql_of_a_choice_on_points_flags_the_same_rows(run_cli):
    flags = results(run_cli, "-points")[1]
    condition = seuil.Choice.load("c.json").sql("points")
    rows = ROWS.select("points")
    assert [flag for (flag,) in duckdb.from_arrow(rows).select(condition).fetchall()] == flags
