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
from tests.phrases import says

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
    error = seuil.evaluate(Y, S).calibration().expected_calibration_error()
    assert model["calibration"]["expected_calibration_error"] == pytest.approx(error)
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
    assert says(summary, "summary.idle-cost-by-weight", cost=idle, weight="n")
    assert says(summary, "summary.weighted", weight="n")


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


def test_the_summary_by_segment_has_the_false_positive_rate_and_the_largest_gaps(run_cli, scores):
    summary = run_cli("evaluate", scores, *COLUMNS, "--threshold", "0.4", "--by", "shop").out
    for name, of_class in (("recall", Y), ("false-positive rate", ~Y)):
        rates = {
            shop: (S >= 0.4)[of_class & (TABLE["shop"] == shop).to_numpy()].mean()
            for shop in ("north", "south")
        }
        lowest, highest = sorted(rates, key=rates.get)
        pattern = rf"gap in {name} is (\S+) \(95% CI 0\.0+ to \S+ between {highest} \S+ and "
        gap = float(re.search(pattern + rf"{lowest} \(lowest\); it is not", summary)[1])
        assert gap == pytest.approx(rates[highest] - rates[lowest], abs=0.005)
    row = next(line for line in summary.splitlines() if line.split()[:1] == ["north"])
    assert float(row.split()[-3]) == pytest.approx(rates["north"], abs=0.005)


def test_the_summary_names_the_better_model_and_keeps_names_as_text(run_cli, scores):
    summary = run_cli("evaluate", scores, *COLUMNS, "--score", "[b]noisy", "--by", "shop").out
    assert "ROC AUC: s is better (s minus [b]noisy: 0." in summary
    assert "Brier score is undefined: some scores lie outside [0, 1]" in summary
    assert all(
        word in summary for word in ("Random model", "false positives", "F0.5", "F2", "north")
    )


def test_an_unmet_goal_exits_3_with_its_output(evaluate):
    choice = evaluate("--goal", "precision=0.999", status=3)["models"]["s"]["choice"]
    assert (choice["met"], choice["threshold"], choice["tp"]) == (False, None, None)
    assert choice["shortfall"]["best_bound"] < 0.99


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
    scores.write_text("y,s\n1,0.5\n0,\n1,\n,0.3\n0,0.2\n")
    document = evaluate("--drop-missing")
    assert (document["dropped"], document["dropped_positives"]) == (3, 1)
    summary = run_cli("evaluate", scores, *COLUMNS, "--drop-missing").out
    assert says(summary, "summary.dropped-positives", rows=3, positives=1)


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


def test_weights_are_named_with_the_counts_of_rows_beside_them(evaluate, run_cli, scores):
    amount = TABLE["amount"].to_numpy() * (np.arange(1500) % 7 > 0)
    TABLE.with_columns(amount=amount).write_csv(scores)
    document = evaluate("--weight", "amount", "--by", "shop")
    model = document["models"]["s"]
    flagged = model["choice"]["threshold"] <= S
    assert (document["rows"], document["positives"], document["weight"]) == (
        1500,
        Y.sum(),
        "amount",
    )
    assert model["choice"]["tp"] == pytest.approx(amount[flagged & Y].sum())
    assert model["choice"]["in_rows"]["fp"] == (flagged & ~Y).sum()
    assert sum(each["in_rows"]["tp"] for each in model["segments"]) == (flagged & Y).sum()
    summary = run_cli("evaluate", scores, *COLUMNS, "--weight", "amount").out
    assert says(summary, "summary.tp", n=(flagged & Y).sum())
    assert "flagged rows" not in summary


def test_the_json_has_the_reviewers_figures_and_crosses_segments(evaluate):
    model = evaluate("--threshold", "0.5", "--by", "shop", "--by", "n")["models"]["s"]
    fpr, tpr, _ = sk.roc_curve(Y, S)
    assert model["gini"]["estimate"] == pytest.approx(2 * sk.roc_auc_score(Y, S) - 1)
    assert model["ks"]["estimate"] == pytest.approx((tpr - fpr).max())
    assert model["partial_auc"]["estimate"] == pytest.approx(sk.roc_auc_score(Y, S, max_fpr=0.1))
    ratio = sk.class_likelihood_ratios(Y, S >= 0.5)[0]
    assert model["summary"]["lr_positive"]["estimate"] == pytest.approx(ratio)
    assert model["calibration"]["observed_over_expected"] == pytest.approx(Y.sum() / S.sum())
    assert sum(band["positives"] for band in model["deciles"]) == Y.sum()
    benefit = ((S >= 0.5) * (2.0 * Y - 1)).mean()
    assert model["decision_curve"]["net_benefit"][49] == pytest.approx(benefit)
    assert [each["segment"] for each in model["segments"]][:2] == [["north", "1"], ["north", "2"]]
    recalls = [each["recall"]["estimate"] for each in model["segments"]]
    gaps = {gap["metric"]: gap["difference"] for gap in model["gaps"]}
    assert gaps["recall"] == pytest.approx(np.ptp(recalls))


def test_a_saved_choice_is_the_one_that_was_printed(evaluate, run_cli, scores, tmp_path):
    path = tmp_path / "choice.json"
    printed = evaluate("--goal", "precision=0.6", "--save", path)["models"]["s"]["choice"]
    saved, before = seuil.Choice.load(path), path.read_bytes()
    assert (saved.threshold, saved.flag(S).sum()) == (
        printed["threshold"],
        printed["tp"] + printed["fp"],
    )
    assert saved.interval("recall").low == printed["expected_intervals"]["recall"]["low"]
    unmet = run_cli("evaluate", scores, *COLUMNS, "--goal", "precision=0.999", "--save", path)
    assert (unmet.status, says(unmet.err, "summary.choice-kept"), path.read_bytes()) == (
        3,
        True,
        before,
    )
    assert "also an input" in run_cli("evaluate", scores, *COLUMNS, "--save", scores).err


@pytest.mark.parametrize(
    ("margin", "verdict", "status"),
    [(-0.1, "kept", 0), (0, "not shown broken", 3), (0.1, "broken", 3)],
)
def test_a_given_threshold_is_tested_against_a_floor(evaluate, margin, verdict, status):
    goal = f"recall={(S[Y] >= 0.5).mean() + margin:.2f}"
    choice = evaluate("--goal", goal, "--threshold", "0.5", status=status)["models"]["s"]["choice"]
    assert (choice["threshold"], choice["met"]) == (0.5, verdict == "kept")
    assert [floor["verdict"] for floor in choice["floors"]] == [verdict]


def test_an_unmet_goal_is_diagnosed_at_the_nearest_offer(evaluate):
    model = evaluate("--goal", "precision=0.999", "--by", "shop", status=3)["models"]["s"]
    offer = seuil.evaluate(Y, S).choose(
        seuil.MinPrecision(model["choice"]["shortfall"]["best_bound"])
    )
    assert model["diagnosed_at"] == offer.threshold
    assert sum(segment["tp"] for segment in model["segments"]) == offer.point.tp


def test_the_best_model_is_the_one_that_clearly_serves_the_goal(evaluate, scores):
    # "wide" ranks most positives well but a few negatives first; "sure" is only right at the top.
    wide = np.where(~Y & (np.arange(1500) % 40 == 0), 9, Y + S / 10)
    sure = np.where(Y & (np.arange(1500) % 4 == 0), 9 + S, RNG.random(1500))
    pl.DataFrame({"y": Y, "s": sure, "wide": wide, "twin": wide + S / 1e3}).write_csv(scores)
    best = evaluate("--score", "wide", "--score", "twin")["best"]
    assert {best["model"], *best["rivals"]} == {"wide", "twin"}
    assert all(rival in best["message"] for rival in best["rivals"])
    best = evaluate("--score", "wide", "--goal", "precision=0.95", status=3)["best"]
    assert (best["model"], best["metric"], best["rivals"]) == ("s", "precision=0.95", [])


def test_no_control_character_of_a_file_reaches_the_terminal(run_cli, scores):
    TABLE.with_columns(shop=pl.col("shop") + "\x1b[2J\x9b\u202e").write_csv(scores)
    summary = run_cli("evaluate", scores, *COLUMNS, "--by", "shop").out
    assert r"north\x1b[2J" in summary
    assert not re.search("[\x1b\x9b\u202e]", summary)
