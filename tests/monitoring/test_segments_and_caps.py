"""Segments, and a choice's daily cap. The rows are simulated."""

import numpy as np
import pytest

import seuil
from benchmarks import monitoring as simulation

RNG = np.random.default_rng(0)
NUMBER = np.arange(12).repeat(8000)
MONTH, ROWS = np.datetime64("2025-01") + NUMBER.astype("m8[M]"), len(NUMBER)
SCORE = RNG.random(ROWS)
Y = RNG.random(ROWS) < SCORE**3
COUNTRY = RNG.choice(["FR", "DE", "ES"], ROWS, p=[0.6, 0.3, 0.1])


def watch(y, **options):
    return seuil.monitor(0.9, SCORE, MONTH, y, goal="precision=0.75", by=COUNTRY, **options)


def test_a_small_segment_that_breaks_is_named_with_its_own_cause():
    hit = (COUNTRY == "ES") & (NUMBER >= 8) & (RNG.random(ROWS) < 0.5)
    found = watch(Y & ~hit, features={"channel": np.where(hit, "app", "web")})
    (alarm,) = found.alarms
    assert (alarm.segment, alarm.since, found.status) == ("ES", "2025-09", "alarm")
    among = (COUNTRY == "ES") & (NUMBER >= 8)
    assert alarm.values["value"] == pytest.approx((Y & ~hit)[among & (SCORE >= 0.9)].mean())
    assert alarm.values["cause"].share_after == pytest.approx(hit[among].mean())
    assert {s.name: s.status for s in found.segments} == {"DE": "ok", "ES": "alarm", "FR": "ok"}
    assert "“ES”" in found.message.splitlines()[0]
    assert found.segments[1].frame()["rows"].sum() == (COUNTRY == "ES").sum()


def test_a_segment_that_was_always_under_the_floor_is_mentioned_and_is_no_alarm():
    found = watch(Y & ~((COUNTRY == "ES") & (RNG.random(ROWS) < 0.4)))
    assert found.status == "ok"
    assert [segment.name for segment in found.segments if segment.always_under_floor] == ["ES"]
    assert "“ES” misses the goal" in found.message


@pytest.mark.slow
def test_many_segments_share_one_risk_of_a_false_alarm():
    rng = np.random.default_rng(0)
    assert sum(bool(simulation.segment_run(rng, 20, fall=False)) for _ in range(20)) <= 2


def test_rows_without_a_segment_are_one_and_too_many_segments_are_refused():
    found = seuil.monitor(0.5, [0.1] * 10, [1] * 10, by=["a"] * 6 + [None] * 4)
    assert [(s.name, s.periods[0].rows) for s in found.segments] == [("", 4), ("a", 6)]
    with pytest.raises(seuil.InputError, match="100 segments at most"):
        seuil.monitor(0.5, SCORE, MONTH, by=np.arange(ROWS))


MOMENT = np.datetime64("2025-01-01", "us") + (np.arange(ROWS) * 86_400 // 800).astype("m8[s]")
CAPPED = seuil.evaluate(Y, SCORE).choose("precision=0.6", at_most=30, per=MOMENT)


def test_the_daily_cap_of_a_choice_is_applied():
    found = seuil.monitor(CAPPED, SCORE, MOMENT, Y, period="year")
    flagged, (period,) = CAPPED.flag(SCORE, per=MOMENT), found.periods
    assert (period.flagged, found.alarms) == (flagged.sum(), ())
    assert period.point.recall == flagged[Y].mean() < (CAPPED.threshold <= SCORE)[Y].mean() - 0.01
    assert period.implied_recall == pytest.approx(period.point.recall, abs=0.02)
    replay = seuil.backtest(Y, SCORE, MOMENT, threshold=CAPPED.threshold, at_most=30)
    assert replay.point.cells == period.point.cells


def test_more_traffic_under_the_same_cap_is_seen_as_a_fall_in_recall():
    half = MOMENT[: ROWS // 2].repeat(2)
    found = seuil.monitor(CAPPED, SCORE, half, Y)
    assert [(a.code, a.values["metric"]) for a in found.alarms] == [("performance-drop", "recall")]


def test_a_cap_needs_each_row_s_group():
    by_team = seuil.evaluate(Y, SCORE).choose("precision=0.6", at_most=1000, per=COUNTRY)
    found = seuil.monitor(by_team, SCORE, MONTH, per=COUNTRY)
    assert found.frame()["flagged"].sum() == by_team.flag(SCORE, per=COUNTRY).sum()
    for choice, time in ((by_team, MOMENT), (CAPPED, MONTH), (CAPPED, NUMBER)):
        with pytest.raises(seuil.InputError, match="Pass per"):
            seuil.monitor(choice, SCORE, time)
    with pytest.raises(seuil.InputError, match="has no cap"):
        seuil.monitor(0.5, SCORE, MONTH, per=COUNTRY)


def test_a_choice_by_amount_needs_amounts_even_if_it_was_made_on_a_sample():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.1
    scores, amounts, month = rng.normal(2 * y), rng.lognormal(size=2000), np.arange(2000) // 500
    rates = np.where(scores > 1, 1, 0.1)
    choice = seuil.evaluate(y, scores, sample_weight=amounts, sampling_rate=rates).choose()
    with pytest.raises(seuil.InputError, match="sample_weight"):
        seuil.monitor(choice, scores, month, y)
    audit = seuil.evaluate(y, scores, sample_weight=1 / rates).choose()
    assert len(seuil.monitor(audit, scores, month, y).periods) == 4


def test_a_cap_needs_the_unlabelled_rows_when_alerts_are_sampled():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.05
    scores, day = rng.normal(2 * y), np.arange(20_000) // 500
    choice = seuil.evaluate(y, scores).choose(threshold=2, at_most=5, per=day)
    rates, drawn = np.full(len(y), 0.1), rng.random(len(y)) < 0.1
    sample = scores[drawn], day[drawn], y[drawn]
    with pytest.raises(seuil.InputError, match="unlabelled rows"):
        seuil.monitor(choice, *sample, sampling_rate=rates[drawn], per=day[drawn])
    labels = np.where(drawn, y, np.nan)
    whole = seuil.monitor(choice, scores, day, labels, sampling_rate=rates, per=day)
    assert whole.frame()["flagged"].sum() == choice.point.flagged
