import gzip
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import seuil
from tests import oracle

Y, S = oracle.simulated(1500, 0.2)
RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "y": Y.astype(int),
        "s": S,
        "[b]noisy": S + RNG.normal(0, 0.4, 1500),
        "amount": RNG.lognormal(2, 1, 1500),
        "n": RNG.integers(1, 4, 1500),
        "shop": RNG.choice(["north", "south"], 1500),
        "customer": RNG.integers(0, 300, 1500),
    }
)
COLUMNS = ("--label", "y", "--score", "s")


@pytest.fixture
def scores(tmp_path):
    TABLE.write_csv(tmp_path / "scores.csv")
    return tmp_path / "scores.csv"


@pytest.fixture
def evaluate(run_cli, scores):
    def run(*options, file=scores, status=0):
        ending = run_cli("evaluate", file, *COLUMNS, "--json", *options)
        assert ending.status == status, ending.err
        return json.loads(ending.out, parse_constant=pytest.fail)

    return run


def test_csv_gzip_and_parquet_give_scikit_learns_figures(evaluate, scores, tmp_path):
    (tmp_path / "scores.csv.gz").write_bytes(gzip.compress(scores.read_bytes()))
    TABLE.write_parquet(tmp_path / "scores.parquet")
    document = evaluate()
    assert (
        document
        == evaluate(file=tmp_path / "scores.csv.gz")
        == evaluate(file=tmp_path / "scores.parquet")
    )
    model = document["models"]["s"]
    assert (document["rows"], document["positives"]) == (1500, Y.sum())
    assert model["roc_auc"]["estimate"] == pytest.approx(sk.roc_auc_score(Y, S))
    assert model["average_precision"]["low"] < sk.average_precision_score(Y, S)
    choice = model["choice"]
    assert choice["goal"] == "f1"
    assert choice["f1"] == pytest.approx(sk.f1_score(Y, choice["threshold"] <= S))
    assert choice["expected"]["f1"] < choice["f1"]


@pytest.mark.parametrize("lang", ["en", "fr"])
def test_the_printed_threshold_flags_the_same_rows(run_cli, evaluate, scores, lang):
    choice = evaluate()["models"]["s"]["choice"]
    summary = run_cli("evaluate", scores, *COLUMNS, "--lang", lang).out
    printed = next(
        line.split()[1]
        for line in summary.splitlines()
        if line.split()[:1] == ["F1"] and line.count("[") == 2
    )
    again = evaluate("--threshold", printed)["models"]["s"]["choice"]
    assert (again["tp"], again["fp"]) == (choice["tp"], choice["fp"])
    assert repr(choice["threshold"]) in summary.replace(",", ".")


def test_options_reach_the_library(evaluate):
    ev = seuil.evaluate(Y, S, 0, TABLE["amount"], TABLE["n"], TABLE["customer"])
    roles = ("--positive", "0", "--weight", "amount", "--counts", "n", "--group", "customer")
    model = evaluate(*roles, "--goal", "recall=0.5", "--confidence", "99%")["models"]["s"]
    assert model["roc_auc"]["low"] == pytest.approx(ev.interval("roc_auc").low)
    assert (
        model["choice"]["threshold"]
        == ev.choose(seuil.MinRecall(0.5, confidence_level=0.99)).threshold
    )


def test_a_cost_column_prices_each_miss(evaluate):
    choice = evaluate("--goal", "cost=5:2", "--cost-column", "amount")["models"]["s"]["choice"]
    assert (
        choice["value"] == seuil.evaluate(Y, S).choose(seuil.MinCost(5, 2 * TABLE["amount"])).value
    )


@pytest.mark.parametrize("by_row", [False, True])
def test_a_cost_stands_beside_that_of_flagging_nothing(run_cli, scores, by_row):
    options = ["--goal", "cost=1:4", "--weight", "n", *["--cost-column", "amount"] * by_row]
    summary = run_cli("evaluate", scores, *COLUMNS, *options).out
    idle = np.average(4 * Y * (TABLE["amount"].to_numpy() if by_row else 1), weights=TABLE["n"])
    assert f"Flagging nothing would cost {idle:.3g} a row, in a mean weighted by n." in summary
    assert "Figures are weighted by n" in summary


def test_a_narrow_terminal_cuts_no_figure(run_cli, scores, monkeypatch):
    command = ("evaluate", scores, *COLUMNS, "--by", "shop", "--time", "n", "--lang", "fr")
    figures = re.findall(r"\S+ \[\d.*?\]|\d+\u202f\d+|\d+\u00a0%", run_cli(*command).out)
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    narrow = re.sub(r"\x1b\[\d*m", "", run_cli(*command).out)
    assert max(map(len, narrow.splitlines())) <= 50
    assert len(figures) > 15
    assert [figure for figure in figures if figure not in narrow] == []


def test_the_figures_of_a_rare_class_keep_two_digits(run_cli, scores):
    scores.write_text("y,s,n\n1,0.9,30\n1,0.01,10\n0,0.9,20\n0,0,100000\n")
    summary = run_cli("evaluate", scores, *COLUMNS, "--counts", "n").out
    assert re.search(r"False-positive rate +0\.00020 ", summary)
    assert re.search(r"Brier score +0\.00026 .* 0\.00040\n", summary)


def test_segments_share_the_threshold(evaluate):
    model = evaluate("--by", "shop")["models"]["s"]
    assert {segment["segment"] for segment in model["segments"]} == {"north", "south"}
    assert sum(segment["tp"] for segment in model["segments"]) == model["choice"]["tp"]


def test_the_summary_names_the_better_model_and_keeps_names_as_text(run_cli, scores):
    summary = run_cli("evaluate", scores, *COLUMNS, "--score", "[b]noisy", "--by", "shop").out
    assert "ROC AUC: s is better (s minus [b]noisy: 0." in summary
    assert "Brier score is undefined: some scores lie outside [0, 1]" in summary
    assert all(word in summary for word in ("Chance", "false alarms", "F0.5", "F2", "north"))


def test_an_unmet_goal_exits_3_with_its_output(evaluate):
    choice = evaluate("--goal", "precision=0.999", status=3)["models"]["s"]["choice"]
    assert (choice["met"], choice["threshold"], choice["tp"]) == (False, None, None)
    assert "best that can be promised" in choice["message"]


def test_json_spells_infinity_and_undefined(evaluate):
    choice = evaluate("--threshold", "inf")["models"]["s"]["choice"]
    assert (choice["threshold"], choice["precision"]) == ("inf", None)


@pytest.mark.parametrize(
    "content", ["y,s\n0,0.2\n0,0.7\n", "y,s\n1,3\n1,3\n", "y,s\n1,inf\n0,-inf\n"]
)
@pytest.mark.parametrize("goal", ["f1", "cost=1:5", "top=1"])
def test_degenerate_files_still_get_a_summary(run_cli, tmp_path, content, goal):
    (tmp_path / "odd.csv").write_text(content)
    ending = run_cli("evaluate", tmp_path / "odd.csv", *COLUMNS, "--goal", goal)
    assert ending.status in (0, 3)
    assert ending.out.startswith("2 rows")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"y,s\n", (), "no row"),
        (b"y,s\n1,0.5\n0,\n", (), "line 3"),
        (b"y,s\n1,0.5\n0,0.1\n2,0.3\n", (), "3 values (1, 0 and 2)"),
        (b"y,s\nA,0.5\nB,0.1\n", (), "--positive A or --positive B"),
        (b"y,s,w\n1,0.5,1\n0,0.1,-2\n", ("--weight", "w"), "line 3"),
        (b"y,s,weight\n1,0.5,1\n", ("--weight", "wieght"), '"weight"'),
        (b"PAR1\x00\x01\x02", (), "bad.csv"),
        (b"y,s\n1,0.5\n", ("--goal", "precision=70"), "precision=0.7"),
        (b"y,s\n1,0.5\n", ("--save", "c.json", "--threshold", "0.5"), "chooses none"),
        (b"y,s\n1,0.5\n", ("--save", "c.json", "--score", "y"), "one --score"),
        (b"y,s\n1,\n", ("--save", "absent/c.json"), "absent"),
        (b"y,s\n1,0.5\n", ("--drop", "s"), "another option"),
        (b"y,s,email\n1,0.5,a\n", ("--drop", "emial"), '"email"'),
        (b"y,s\n1,0.5\n", ("--score", "S"), "twice"),
        (b"y,s\n1,0.5\n", ("--cost-column", "s"), "--goal cost="),
    ],
)
def test_bad_input_is_one_message_and_status_2(run_cli, tmp_path, content, options, message):
    (tmp_path / "bad.csv").write_bytes(content)
    ending = run_cli("evaluate", tmp_path / "bad.csv", *COLUMNS, *options)
    assert (ending.status, ending.out, ending.err.count("\n")) == (2, "", 1)
    assert message.lower() in ending.err.lower()


def test_dropped_rows_are_counted(evaluate, run_cli, scores):
    scores.write_text("y,s\n1,0.5\n0,\n0,0.2\n")
    assert evaluate("--drop-missing")["dropped"] == 1
    assert (
        "1 row with a missing value" in run_cli("evaluate", scores, *COLUMNS, "--drop-missing").out
    )


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import seuil; seuil.evaluate([0, 1], [0, 1]).choose().threshold", "polars scipy pandas"),
        ("import seuil.cli.app", "numpy polars"),
    ],
)
def test_heavy_libraries_load_only_when_they_are_needed(code, absent):
    probe = f"{code}; import sys; print(*set({absent.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""


def test_a_report_named_for_another_format_is_refused_before_any_work(run_cli):
    run = run_cli("train", "absent.csv", "--label", "y", "--model", "m", "--report", "page.pdf")
    assert run.status == 2
    assert "End its name with .html" in run.err


def test_hard_predictions_may_be_written_as_words(run_cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,s\n1,True\n0,False\n1,False\n0,False\n")
    run = run_cli("evaluate", path, "--label", "y", "--score", "s", "--json")
    assert json.loads(run.out)["models"]["s"]["roc_auc"]["estimate"] == 0.75
