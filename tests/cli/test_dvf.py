import json

import polars as pl
import pytest

from seuil import dvf
from seuil.presentation.text.words import Words
from tests.phrases import says

LABEL = "--margin", "0.10", "--area", "commune", "--price", "per-m2"


@pytest.fixture
def market(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dvf.simulate("market", sales=2500, years=range(2022, 2025))
    return "market"


def test_prepare_writes_the_sales_and_accounts_for_the_rest(run_cli, market):
    done = run_cli("dvf", "prepare", market, *LABEL, "--output", "sales.parquet", "--json")
    summary, sales = json.loads(done.out), pl.read_parquet("sales.parquet")
    assert (summary["sales"], summary["below_market"]) == (len(sales), sales["below_market"].sum())
    assert summary["sales"] + sum(summary["set_aside"].values()) == 2500
    done = run_cli("dvf", "prepare", market, "--output", "sales.csv")
    assert says(done.out, "dvf.count-business-premises")
    assert "simulated" in done.out


def test_a_study_saves_a_model_that_ranks_listings(run_cli, market, tmp_path):
    outputs = "--scores", "scores.parquet", "--model", "homes.seuil"
    done = run_cli("dvf", "study", market, *LABEL, "--for", "agency", *outputs, "--json")
    document, scores = json.loads(done.out), pl.read_parquet("scores.parquet")
    choice = document["models"]["score"]["choice"]
    assert (done.status, choice["goal"], document["rows"]) == (0, "f2,recall=0.8", len(scores))
    assert choice["tp"] + choice["fp"] == (scores["score"] >= choice["threshold"]).sum()

    (tmp_path / "in.csv").write_text("commune,kind,surface\nParis,flat,40\n00001,house,90\n")
    done = run_cli(
        "dvf", "predict", "homes.seuil", "in.csv", "--history", market, "--output", "o.csv"
    )
    assert (done.status, "Scored 1 of 2" in done.out, "“Paris”" in done.err) == (0, True, True)
    assert pl.read_csv("o.csv", infer_schema=False)["commune"].to_list() == ["00001", "Paris"]
    assert (
        "seuil dvf predict" in run_cli("predict", "homes.seuil", "in.csv", "--output", "o.csv").err
    )


@pytest.mark.slow
def test_an_unmet_goal_still_writes_every_output(run_cli, market, tmp_path):
    outputs = "--scores", "scores.csv", "--model", "homes.seuil", "--report", "page.html"
    done = run_cli("dvf", "study", market, "--goal", "precision=0.9999", *outputs)
    assert (done.status, "The goal " in done.out) == (3, True)
    assert all((tmp_path / name).exists() for name in outputs[1::2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study", "--for", "buyer", "--goal", "f1"], "Pass only one"),
        (["study", "--lag", "12"], "needs 41 months"),
        (["study", "--department", "49"], "no sale in département 49"),
        (["prepare", "--department", "67", "--output", "o.csv"], "does not cover"),
        (["study", "--margin", "10"], "write 0.10"),
        (["prepare", "--output", "market/simulated-00.csv.gz"], "also an input"),
    ],
)
def test_bad_usage_gets_one_message(run_cli, market, arguments, message):
    done = run_cli("dvf", *arguments, market)
    assert (done.status, done.out, message in done.err) == (2, "", True)


def test_the_demo_writes_its_page_and_says_that_it_is_simulated(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run_cli("demo", "--lang", "fr")
    assert (done.status, done.out.startswith(Words("fr")("dvf.simulated"))) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == ["seuil-demo.html"]
    assert says((tmp_path / "seuil-demo.html").read_text("utf-8"), "dvf.title-simulated", "fr")
