import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seuil
from seuil.presentation.text.words import Words
from tests.phrases import says


@pytest.fixture
def customers(tmp_path, monkeypatch):
    """Simulated customers, in customers.csv of the current folder."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), 500
    calls = rng.poisson(2, rows)
    spend = rng.gamma(2, 20, rows).round(2)
    left = rng.random(rows) < 1 / (1 + np.exp(4 - calls + spend / 50))
    table = pl.DataFrame(
        {
            "customer": [f"{number:06}" for number in range(rows)],
            "number": np.arange(rows),
            "calls": calls,
            "^spend$": spend,
            "</script><b>": rng.choice(["01", "02", "pro"], rows),
            "month": [f"2024-{1 + row * 7 % 12:02}-01" for row in range(rows)],
            "left": np.where(left, "oui", "non"),
        }
    )
    table.write_csv("customers.csv")
    return table


@pytest.fixture
def train(run_cli, customers):
    def run(*options):
        defaults = {"--label": "left", "--model": "m.seuil", "--cv": 2}
        kept = [part for pair in defaults.items() if pair[0] not in options for part in pair]
        return run_cli("train", "customers.csv", *kept, *options)

    return run


def test_figures_come_from_other_rows_at_the_saved_threshold(train):
    run = train("--json")
    document, model = json.loads(run.out), seuil.load("m.seuil")
    choice = document["models"]["model"]["choice"]
    assert run.status == 0
    assert (document["rows"], document["training"]["rows"]) == (100, 400)
    assert choice["threshold"] == model.threshold_ == document["training"]["choice"]["threshold"]
    assert model.measured_["test"]["f1"] == choice["f1"]
    assert document["models"]["model"]["roc_auc"]["estimate"] > 0.75
    assert document["training"]["left_out"] == {"customer": "identifier", "number": "identifier"}
    assert document["training"]["importance"][0]["column"] == "calls"
    assert document["training"]["average_precision"] > document["prevalence"]
    assert (document["training"]["positive"], document["training"]["split"]) == ("oui", "random")
    assert document["training"]["balancing"]["methods"]
    assert "label-leak" not in [finding["code"] for finding in document["findings"]]


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("left").replace({"oui": "closed", "non": "open"}),
        (pl.col("left") == "oui") * 1000 + pl.col("^.spend.$"),
        pl.when((pl.col("left") == "oui") & (pl.col("number") % 3 > 0)).then(pl.col("calls")),
    ],
    ids=["text", "number", "gaps"],
)
def test_a_column_that_gives_the_label_away_stops_until_it_is_named(train, customers, leak):
    customers.with_columns(refund=leak).write_csv("customers.csv")
    run = train()
    assert (run.status, Path("m.seuil").exists()) == (2, False)
    assert 'pass --drop "refund"' in " ".join(run.err.split())
    assert not any(
        map(partial(says, train("--drop", "refund").out), ("training.leak", "findings.too-good"))
    )


def test_the_page_and_the_summary_tell_the_whole_story(train, customers, tmp_path):
    customers.with_columns(refund=pl.col("left") == "oui").write_csv("customers.csv")
    run = train("--balance", "auto", "--keep", "refund", "--report", "page.html", "--lang", "fr")
    page = (tmp_path / "page.html").read_text()
    assert run.status == 0
    for text in ("fuite de données", "un identifiant", "Ne rééquilibrez pas", "vaut «\u00a0oui"):
        assert text in run.out.replace("\n", " ")
        assert text in page
    for text in ("Jeu d’entraînement", "Importance par permutation", "NearMiss"):
        assert text in page
    assert "</script><b>" not in page
    assert not re.search(r"«\s(over|weights|none)\s»|>model<", page)


def test_rows_in_date_order_are_tested_on_the_latest_unless_told_otherwise(train, customers):
    customers.sort("month", descending=True).write_csv("customers.csv")
    summary = " ".join(train().out.split())
    assert says(summary, "training.order-orders", column='"month"')
    assert says(summary, "training.tested-time")
    assert "2024-12" in summary
    assert says(" ".join(train("--random-split").out.split()), "training.tested-random")


def test_blank_groups_and_dropped_rows_are_accounted_for(train, customers):
    number = pl.col("number")
    customers.with_columns(
        berth=pl.when(number < 140).then("B" + (number % 70).cast(str)),
        weight=pl.when(number >= 50).then(1),
    ).write_csv("customers.csv")
    run = train("--group", "berth", "--weight", "weight", "--drop-missing", "--json")
    document = json.loads(run.out)
    positives = (customers["left"][:50] == "oui").sum()
    assert (document["dropped"], document["dropped_positives"]) == (50, positives)
    assert document["rows"] + document["training"]["rows"] == 450


def test_with_a_time_the_test_rows_are_the_latest(train):
    options = (
        "--time",
        "month",
        "--drop",
        "calls",
        "--goal",
        "cost=5:1",
        "--cost-column",
        "^spend$",
    )
    document = json.loads(train(*options, "--json").out)
    periods = document["models"]["model"]["backtest"]["periods"]
    assert "2024-12" in periods[-1].values()
    assert sum(period["rows"] for period in periods) == document["rows"] < 200
    assert document["training"]["columns"] == ["</script><b>", "^spend$ (1)"]


def test_an_unmet_goal_exits_3_and_still_writes_a_model_that_scores(train, run_cli):
    run = train("--goal", "precision=0.99", "--json")
    assert run.status == 3
    assert json.loads(run.out)["models"]["model"]["choice"]["met"] is False
    assert run_cli("predict", "m.seuil", "customers.csv", "--output", "out.csv").status == 3
    scored = pl.read_csv("out.csv")
    assert (scored["score"].null_count(), scored["flagged"].null_count()) == (0, 500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--model", "customers.csv"), "also an input"),
        (("--report", "m.seuil"), "two outputs"),
        (("--drop", "cals"), 'Did you mean "calls"'),
        (("--drop", "left"), "is the label"),
        (("--keep", "cals"), 'Did you mean "calls"'),
        (("--time", "month", "--random-split"), "Pass one"),
        (("--balance", "smot"), 'Did you mean "smote"'),
        (("--label", "calls"), "a binary classifier has two"),
    ],
)
def test_bad_input_exits_2(train, options, message):
    run = train(*options)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_too_few_positives_leave_the_earlier_model_whole(train, customers, tmp_path):
    customers.with_columns(left=pl.col("number") < 4).write_csv("customers.csv")
    (tmp_path / "m.seuil").write_text("earlier")
    assert 'Too few positives: Column "left" has 4' in train().err
    assert (tmp_path / "m.seuil").read_text() == "earlier"


def test_a_run_interrupted_on_its_page_leaves_the_earlier_model(train, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("seuil.presentation.page.training.training_report", interrupted)
    (tmp_path / "m.seuil").write_text("earlier")
    assert train("--report", "page.html").status == 130
    assert (tmp_path / "m.seuil").read_text() == "earlier"


def test_a_budget_is_out_of_all_the_rows_of_the_file(train):
    document = json.loads(train("--goal", "top=100", "--json").out)
    choice = document["training"]["choice"]
    assert choice["goal"] == "top=100"
    assert choice["tp"] + choice["fp"] == 80


def test_an_identifier_that_repeats_calls_for_groups(train, customers):
    customers.with_columns(
        customer="c" + (pl.col("number") // 5).cast(str), country=pl.lit("FR")
    ).write_csv("customers.csv")
    summary = " ".join(train().out.split())
    assert says(summary, "training.repeats", argument='"customer"')
    assert f'"country" ({Words()("findings.constant")})' in summary
    assert not any(
        map(partial(says, train("--group", "customer").out), ("training.repeats", "training.leak"))
    )


def test_rows_that_serve_on_neither_side_are_counted(train, customers):
    shop = pl.when(pl.col("number") % 10 > 0).then("number")
    customers.with_columns(shop=shop.fill_null(-1)).write_csv("customers.csv")
    document = json.loads(train("--group", "shop", "--time", "month", "--json").out)
    training = document["training"]
    assert training["unused_rows"] == 500 - training["rows"] - document["rows"] > 0
