"""Two probabilities a row, where no stored choice tells which one is the positive class's."""

import json

import numpy as np
import polars as pl
import pytest

import seuil

P = np.linspace(0.01, 0.6, 200)
DAYS = np.datetime64("2025-01-01") + (np.arange(200) // 10).astype("m8[D]")


@pytest.fixture(autouse=True)
def _rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"day": DAYS, "pair": np.c_[1 - P, P].tolist()}).write_parquet("rows.parquet")


@pytest.mark.parametrize(("more", "scores"), [([], P), (["--positive=0"], 1 - P)])
def test_a_plain_threshold_is_monitored_on_the_positive_class(run_cli, more, scores):
    done = run_cli("monitor", "0.5", "rows.parquet", "--score=pair", "--time=day", "--json", *more)
    periods = json.loads(done.out)["periods"]
    assert sum(period["flagged"] for period in periods) == (scores >= 0.5).sum()


@pytest.mark.parametrize(
    "line",
    ["monitor 0.5 rows.parquet --time day", "sample rows.parquet --size 30 --output sheet.csv"],
)
def test_a_class_whose_position_is_unknown_is_refused(run_cli, line):
    done = run_cli(*line.split(), "--score=pair", "--positive=fraud")
    assert done.status == 2
    assert "two" in done.err


def test_a_given_threshold_takes_the_second_column_unless_names_say_otherwise():
    choice = seuil.Choice.given(0.5)
    assert choice.flag(np.c_[1 - P, P]).tolist() == (P >= 0.5).tolist()
    assert choice.flag(pl.DataFrame({"p_1": P, "p_0": 1 - P})).tolist() == (P >= 0.5).tolist()
    with pytest.raises(seuil.InputError):
        choice.flag(pl.DataFrame({"fraud": P, "ok": 1 - P}))
