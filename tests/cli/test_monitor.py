import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seuil
from seuil.tables.engines import adapters
from seuil.tables.io import source
from seuil.workflows import monitor_files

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
    assert (run.status, "No alarm in 2 periods" in run.out) == (0, True)
    assert "No row has a label" in run.out
    assert "assume that a score still means" in run.out


def test_the_summary_and_the_page_speak_french(run_cli, rows):
    options = ("--label", "y", "--lang", "fr", "--report", "page.html")
    run = run_cli("monitor", "c.json", "t.csv", *COLUMNS, *options)
    page = Path("page.html").read_text("utf-8")
    for text in (run.out, page):
        assert "Non : la précision est sous 70\u00a0%" in text
        assert "Le rappel ne peut être estimé" in text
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
