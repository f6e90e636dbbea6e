"""A daily cap is never applied to each timestamp, however the timestamps are written."""

import numpy as np
import polars as pl
import pytest

import seuil

#: Five days of twenty rows.
TIMES = pl.Series(np.datetime64("2025-01-13", "us") + np.arange(100) * np.timedelta64(72, "m"))
SCORES = np.linspace(0.6, 0.9, 100)
READ = {
    "microseconds": TIMES.dt.epoch("us"),
    "nanoseconds": TIMES.dt.epoch("ns"),
    "spreadsheet": TIMES.dt.epoch("s") / 86_400 + 25_569,
    "digits": TIMES.dt.strftime("%Y%m%d%H%M%S"),
    "basic ISO": TIMES.dt.strftime("%Y%m%dT%H%M%SZ"),
    "Oracle": TIMES.dt.strftime("%d-%b-%y %I.%M.%S.000000 %p").str.to_uppercase(),
}
UNREAD = {"ctime": TIMES.dt.strftime("%a %b %d %H:%M:%S %Y")}


@pytest.mark.parametrize("form", READ | UNREAD)
def test_predict_caps_each_day_or_stops(run_cli, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    seuil.Choice.given(0.5).save("choice.json")
    pl.DataFrame({"p": SCORES, "date": (READ | UNREAD)[form]}).write_csv("rows.csv")
    line = "predict choice.json rows.csv --score p --at-most 1 --per date --output out.csv"
    assert run_cli(*line.split()).status == (0 if form in READ else 2)
    if form in READ:
        assert pl.read_csv("out.csv")["flagged"].arg_true().to_list() == [19, 39, 59, 79, 99]


@pytest.mark.parametrize("form", READ | UNREAD)
def test_flag_refuses_times_whose_day_it_cannot_tell(form):
    with pytest.raises(seuil.InputError, match="look like times"):
        seuil.Choice.given(0.5).flag(SCORES, at_most=1, per=(READ | UNREAD)[form])


@pytest.mark.parametrize("groups", [[44_000, 35_000], ["A-12-34", "B-12-34"]])
def test_codes_are_not_taken_for_times(groups):
    assert seuil.Choice.given(0.5).flag([0.6, 0.7], at_most=1, per=groups).all()
