import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seuil
from seuil.tables.engines import adapters
from seuil.tables.io import source
from seuil.workflows import monitor_files
from tests.phrases import says

COLUMNS = ("--score", "p", "--time", "date")


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Six months, of which the last two are worse. Only alerts and one row in two have a label."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    p, month = rng.random(6000).round(4), np.arange(6).repeat(1000)
    y = np.where(rng.random(6000) < p**3 * np.where(month > 3, 0.5, 1), "fraud", "no")
    choice = seuil.evaluate(y[:4000], p[:4000], pos_label="fraud").choose("precision=0.7")
    choice.save("c.json")
    known = choice.flag(p) | (np.arange(6000) % 2 == 0)
    date = (np.datetime64("2025-01") + month.astype("m8[M]")).astype("M8[D]") + np.timedelta64(
        14, "D"
    )
    table = pl.DataFrame({"p": p, "date": date, "y": y, "w": np.where(choice.flag(p), 1, 2)})
    table = table.with_columns(pl.when(pl.Series(known)).then("y"))
    table.write_csv("t.csv", separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    return table


@pytest.mark.parametrize("streamed", [False, True])
def test_the_json_is_that_of_python_and_an_alarm_gives_status_4(
    run_cli, rows, monkeypatch, streamed
):
    expected = seuil.monitor("c.json", "p", "date", "y", sample_weight="w", data=rows).to_dict()
    if streamed:
        monkeypatch.setattr(monitor_files, "STREAMED_CELLS", 10)
        monkeypatch.setattr(adapters, "WHOLE_ROWS", 10)
        monkeypatch.setattr(source, "_BATCH_CELLS", 2000)
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS, "--label", "y", "--weight", "w", "--json")
    found = json.loads(run.out)
    assert (run.status, found["periods"]) == (4, expected["periods"])
    assert [(a["code"], a["period"]) for a in found["alarms"]] == [("floor-broken", "2025-05")]


def test_no_alarm_gives_status_0_and_says_what_was_not_checked(run_cli, rows):
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS, "--period", "quarter")
    assert (run.status, says(run.out, "monitoring.no-alarm", count=2)) == (0, True)
    assert says(run.out, "monitoring.no-labels")
    assert says(run.out, "monitoring.assumption")


def test_the_summary_and_the_page_speak_french(run_cli, rows):
    options = ("--label", "y", "--lang", "fr", "--report", "page.html")
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS, *options)
    page = Path("page.html").read_text("utf-8")
    for text in (run.out, page):
        assert "Alarme\u00a0: la précision est sous 70\u00a0%" in text
        assert says(text, "monitoring.alerts-only", "fr")
    assert page.count("<svg") == 4


def test_a_model_file_is_watched_through_its_scores(run_cli, rows):
    model = Path(__file__).parents[1] / "learning" / "fixtures" / "version-1.seuil"
    run = run_cli("monitor", model, "t.csv", *COLUMNS, "--json")
    assert json.loads(run.out)["threshold"] == seuil.load(model).threshold_


@pytest.mark.parametrize("column", ["p", "date"])
def test_a_missing_score_or_date_is_named_by_its_line(run_cli, rows, column):
    rows.with_columns(pl.when(pl.int_range(6000) != 7).then(column)).write_csv("t.csv")
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS)
    assert run.status == 2
    assert f'"{column}" has 1 missing value, at t.csv, line 9' in run.err


@pytest.fixture
def payments(tmp_path, monkeypatch):
    """Ten months. From the eighth, a new channel brings false alerts."""
    monkeypatch.chdir(tmp_path)
    rng, month = np.random.default_rng(0), np.arange(10).repeat(1000)
    p, new = rng.random(10_000).round(6), (month >= 7) & (rng.random(10_000) < 0.5)
    date = (np.datetime64("2025-01") + month.astype("m8[M]")).astype(str)
    y = (rng.random(10_000) < p * ~new).astype(int)
    channel = np.where(new, "app", "web")
    return pl.DataFrame({"id": range(10_000), "date": date, "p": p, "channel": channel, "y": y})


@pytest.fixture(params=["loaded", "streamed"])
def watch(request, run_cli, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(monitor_files, "STREAMED_CELLS", 10)
        monkeypatch.setattr(adapters, "WHOLE_ROWS", 500)

    def run(*words):
        goal = ("--goal", "precision=0.8", "--label", "y", "--json")
        done = run_cli("monitor", "0.8", *words, *COLUMNS, *goal)
        return done.err if done.status == 2 else json.loads(done.out) | {"exit": done.status}

    return run


def test_a_plain_threshold_is_watched_and_the_other_columns_name_the_cause(watch, payments):
    payments.write_csv("t.csv")
    found = watch("t.csv", "--report", "page.html")
    cause = found["alarms"][0]["values"]["cause"]
    assert (found["status"], found["exit"], cause["grew"]["values"]) == ("alarm", 4, ["app"])
    assert watch("t.csv", "--drop", "channel")["alarms"][0]["values"]["cause"] is None
    assert [s["name"] for s in watch("t.csv", "--by", "channel")["segments"]] == ["app", "web"]


def test_an_alarm_that_has_ended_gives_status_0(watch, payments):
    payments.with_columns(
        pl.col("date").replace({"2025-06": "2025-11", "2025-07": "2025-12"})
    ).write_csv("t.csv")
    found = watch("t.csv")
    assert (found["exit"], found["alarms"][0]["until"]) == (0, "2025-10")


@pytest.mark.parametrize("option", [(), ("--id", "id")])
def test_cumulative_extracts_count_once_and_keep_their_latest_labels(watch, payments, option):
    payments.write_csv("whole.csv")
    Path("extracts").mkdir()
    for number, rows in enumerate((2500, 6200, 10_000)):
        settled = pl.when((pl.col("id") < rows - 1000) | (rows == 10_000)).then("y")
        payments.head(rows).with_columns(settled).write_csv(f"extracts/{number}.csv")
    found = watch("extracts", *option)
    assert found["input_counts"] == {"repeated_rows": 8700}
    assert found["periods"] == watch("whole.csv")["periods"]


def test_rows_that_files_share_by_chance_are_all_kept(watch, payments):
    coarse = payments.select("date", pl.col("p").round(1), "y")
    for number in range(2):
        coarse.gather_every(2, number).write_csv(f"part{number}.csv")
    assert sum(period["rows"] for period in watch("part0.csv", "part1.csv")["periods"]) == 10_000
    coarse.write_csv("a.csv")
    coarse.head(4000).write_csv("b.csv")
    assert watch("a.csv", "b.csv")["input_counts"] == {"repeated_rows": 4000}


def test_labels_are_joined_from_their_own_file(watch, payments):
    payments.write_csv("whole.csv")
    payments.drop("y").write_parquet("scored.parquet")
    labels = payments.select("id", "y").sample(fraction=1, shuffle=True, seed=0)
    outdated, strangers = labels.head(3).with_columns(y=1 - pl.col("y")), labels.head(2) - 20_000
    pl.concat([outdated, labels, strangers.with_columns(pl.col("y") * 0)]).write_csv("labels.csv")
    found = watch("scored.parquet", "--labels", "labels.csv", "--id", "id")
    assert found["periods"] == watch("whole.csv")["periods"]
    counts = {"repeated_rows": 0, "unmatched_labels": 2, "repeated_labels": 3}
    assert found["input_counts"] == counts


def test_a_file_of_labels_brings_its_sampling_rates(watch, payments):
    payments.drop("y").write_csv("scored.csv")
    rated = payments.with_columns(sampling_rate=pl.when(pl.col("p") >= 0.8).then(1).otherwise(0.25))
    drawn = rated.filter((pl.col("p") >= 0.8) | (pl.col("id") % 4 == 0))
    drawn.select("id", "y", "sampling_rate").write_csv("labels.csv")
    first = watch("scored.csv", "--labels", "labels.csv", "--id", "id")["periods"][0]
    assert first["fn"] == 4 * drawn.filter(pl.col("id") < 1000, pl.col("p") < 0.8)["y"].sum()


def test_identifiers_that_cannot_be_joined_are_refused(watch, payments):
    payments.write_csv("t.csv")
    payments.select(pl.format("x{}", "id"), "y").write_csv("labels.csv")
    assert "needs --id" in watch("t.csv", "--labels", "labels.csv")
    assert "spell the identifiers alike" in watch("t.csv", "--labels", "labels.csv", "--id", "id")
    assert "does not identify a row" in watch("t.csv", "--id", "channel")


@pytest.mark.parametrize("cells", [10, 10**6])
def test_the_cap_of_a_choice_is_applied_to_the_column_of_per(run_cli, payments, monkeypatch, cells):
    monkeypatch.setattr(monitor_files, "STREAMED_CELLS", cells)
    monkeypatch.setattr(adapters, "WHOLE_ROWS", 500)
    payments.write_csv("t.csv")
    evaluation, batch = (
        seuil.evaluate(payments["y"], payments["p"]),
        payments["date"].str.to_date("%Y-%m"),
    )
    evaluation.choose("f1", at_most=50, per=batch).save("c.json")
    assert "Pass --per" in run_cli("monitor", "c.json", "t.csv", *COLUMNS).err
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS, "--per", "date", "--json")
    assert [period["flagged"] for period in json.loads(run.out)["periods"]] == [50] * 10
