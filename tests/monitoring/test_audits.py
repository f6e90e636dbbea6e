"""Audits and late labels, in each form in which a fraud team has them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import seuil

FIXTURES = Path(__file__).parent / "fixtures"
RNG = np.random.default_rng(0)
DAY = np.datetime64("2026-01-01") + np.arange(120).repeat(800).astype("timedelta64[D]")
SCORE = expit(RNG.normal(-5.5, 2.4, len(DAY)))
Y = RNG.random(len(DAY)) < SCORE
DRAW = RNG.random(len(DAY))
PLAIN = seuil.evaluate(Y, SCORE).choose("precision=0.6")
CAPPED = seuil.evaluate(Y, SCORE).choose("precision=0.6", at_most=7, per=DAY)


@pytest.fixture(params=["memory", "engine"])
def watch(request, monkeypatch):
    """Monitor the rows that `among` keeps, in memory or counted by an engine."""
    monkeypatch.setattr("seuil.tables.engines.adapters.WHOLE_ROWS", 0)

    def run(choice, y, among=True, **columns):
        table = pl.DataFrame({"s": SCORE, "t": DAY, "y": y, **columns}).filter(among)
        data = table.lazy() if request.param == "engine" else table
        return seuil.monitor(choice, "s", "t", "y", data=data, **{name: name for name in columns})

    return run


@pytest.mark.parametrize("choice", [PLAIN, CAPPED], ids=["plain", "capped"])
def test_an_audit_alone_stands_for_the_population_when_given_as_weights(watch, choice):
    rate = np.where(choice.threshold <= SCORE, 1, 0.05)
    by_weight = watch(choice, Y, rate > DRAW, sample_weight=1 / rate)
    by_rate = watch(choice, Y, rate > DRAW, sampling_rate=rate)
    assert by_weight.alarms == ()
    shown = ["rows", "flagged", "flagged_share", "precision", "recall"]
    np.testing.assert_allclose(by_weight.frame()[shown], by_rate.frame()[shown])


def test_reviewed_alerts_keep_their_interval_when_an_audit_draws_rows_over_the_cap(watch):
    flagged = CAPPED.flag(SCORE, per=DAY)
    rate = np.where(flagged, 1, 0.05)
    assert ((rate > DRAW) & ~flagged & (CAPPED.threshold <= SCORE)).any()
    audited = watch(CAPPED, np.where(rate > DRAW, Y, np.nan), sampling_rate=rate)
    shown = ["precision", "precision_low", "precision_high"]
    np.testing.assert_allclose(audited.frame()[shown], watch(CAPPED, Y).frame()[shown], atol=0.005)


def test_a_sample_of_the_alerts_cannot_place_them_under_a_cap(watch):
    with pytest.raises(seuil.InputError, match="unlabelled rows"):
        watch(CAPPED, Y, DRAW < 0.2, sampling_rate=np.full(len(Y), 0.2))


@pytest.mark.parametrize("name", ["audit", "audit-without-a-miss"])
def test_a_version_1_choice_made_on_an_audit_accepts_later_labels(name):
    """The files were written by the release, from rows that were drawn as these are."""
    path = FIXTURES / f"version-1-{name}.json"
    rate = np.where(SCORE >= 0.2, 1, 0.05)
    audited = np.where(rate > DRAW, Y, np.nan)
    assert seuil.monitor(path, SCORE, DAY, Y).status == "ok"
    assert seuil.monitor(path, SCORE, DAY, audited, sampling_rate=rate).status == "ok"
    assert seuil.monitor(path, SCORE, DAY, audited, sample_weight=1 / rate).status == "ok"


def test_a_version_1_choice_made_with_amounts_still_needs_them():
    with pytest.raises(seuil.InputError, match="sample_weight"):
        seuil.monitor(FIXTURES / "version-1-small-amounts.json", SCORE, DAY, Y)


def test_the_figure_of_an_alarm_is_not_said_to_cover_periods_without_labels():
    y = np.where(np.datetime64("2026-03") > DAY, Y & (np.datetime64("2026-02") > DAY), np.nan)
    alarm = seuil.monitor(PLAIN, SCORE, DAY, y).current[0]
    assert (alarm.values["first"], alarm.values["last"], alarm.ended) == (
        "2026-02",
        "2026-02",
        False,
    )


def test_an_episode_within_one_month_is_named_by_its_days():
    bad = (np.datetime64("2026-02-01") <= DAY) & (np.datetime64("2026-02-15") > DAY)
    alarm = seuil.monitor(PLAIN, SCORE, DAY, Y & ~bad).alarms[0]
    assert (alarm.values["first"], alarm.values["last"]) == ("2026-02-01", "2026-02-14")
