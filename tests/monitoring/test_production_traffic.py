"""Episodes, the status, and labels as they come in production. The rows are simulated."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import seuil
from benchmarks import monitoring as simulation
from seuil.presentation import describe
from tests.phrases import says


def draw(rows, seed=1, quality=1.0):
    rng = np.random.default_rng(seed)
    score = rng.beta(0.2, 1.5, rows)
    return rng.random(rows) < score * quality, score


def choose(goal="precision=0.7"):
    return seuil.evaluate(*draw(20_000, 0)).choose(goal)


def months(count, rows):
    return np.datetime64("2025-01") + np.arange(count).repeat(rows).astype("m8[M]")


def days(numbers):
    return np.datetime64("2025-01-01") + np.asarray(numbers).astype("m8[D]")


def of_hits(hits, alerts=200):
    """Numbered periods whose alerts have so many positives, under a precision floor of 0.7."""
    rows = np.broadcast_to(alerts, len(hits))
    y = np.concatenate([np.arange(n) < k for k, n in zip(hits, rows, strict=True)])
    time = np.arange(1, len(hits) + 1).repeat(rows)
    return seuil.monitor(0.5, np.ones(len(y)), time, y, goal="precision=0.7")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


CHOICE = choose()
MONTH, NUMBER = months(12, 5000), np.arange(12).repeat(5000)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(simulation.TRAFFIC)[1:])
def test_days_that_vary_as_they_always_did_seldom_raise_an_alarm(name):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        choice, _, new = simulation.traffic_rows(rng, 1000, *simulation.TRAFFIC[name])
        alarms += bool(seuil.monitor(choice, "score", "date", "y", data=new).alarms)
    assert alarms <= 2


def test_a_fall_is_still_caught_on_days_that_vary():
    rng = np.random.default_rng(0)
    choice, _, new = simulation.traffic_rows(rng, 1000, 0.15, 0.5, 0.1, separation_after=0.65)
    watch = seuil.monitor(choice, "score", "date", "y", period="week", data=new)
    assert (watch.current[0].code, watch.current[0].since) == ("floor-broken", "2025-W10")


def test_a_large_fall_after_eight_steady_months_is_an_alarm_in_its_first_month():
    """The first example of the released manual, which asserts this."""
    rng = np.random.default_rng(0)
    score = rng.beta(0.2, 1.5, 56_000)
    y = rng.random(56_000) < score * np.append(np.ones(44_000), np.full(12_000, 0.75))
    month = np.datetime64("2025-01") + np.arange(12).repeat(3000).astype("timedelta64[M]")
    choice = seuil.evaluate(y[:20_000], score[:20_000]).choose("precision=0.7")
    watch = seuil.monitor(choice, score[20_000:], month, y[20_000:])
    assert [(alarm.code, alarm.period) for alarm in watch.alarms] == [("floor-broken", "2025-09")]


def test_the_status_is_about_now():
    sound = [146, 144, 148, 145] * 3
    assert [of_hits(sound + more).status for more in ([], [124], [90], [90, 150])] == [
        "ok",
        "warning",
        "alarm",
        "ok",
    ]


def test_the_message_opens_with_the_answer_and_one_action():
    score = draw(60_000)[1]
    y, _ = draw(60_000, quality=np.where((NUMBER >= 6) & (score < 0.7), 0.5, 1))
    watch = seuil.monitor(CHOICE, score, MONTH, y)
    answer, action, *_ = watch.message.splitlines()
    assert answer == "Alarm: precision has been under 70% since July 2025."
    alerts = (score[NUMBER >= 6] >= watch.alarms[0].values["threshold"]).sum()
    assert says(action, "monitoring.new-threshold", alerts=alerts)
    assert describe(watch, "fr").startswith(
        "Alarme\xa0: la précision est sous 70\xa0% depuis juillet 2025"
    )
    html = watch.report().html
    assert html.index(answer) < html.index(action) < html.index("<table")


def test_an_episode_that_ended_is_listed_without_advice():
    watch = of_hits([146] * 8 + [90, 95] + [150] * 3)
    (alarm,) = watch.alarms
    assert (alarm.since, alarm.until, alarm.ended, watch.current) == ("9", "10", True, ())
    assert (alarm.values["value"], alarm.values["later"]) == (185 / 400, 0.75)
    assert "etrain" not in watch.message


def test_each_score_shift_has_its_own_episode():
    score = draw(60_000)[1]
    score = np.select([NUMBER == 5, NUMBER == 11], [score**0.4, score * 0.3], score)
    watch = seuil.monitor(CHOICE, score, MONTH)
    assert [(a.since, a.until) for a in watch.alarms] == [("2025-06", "2025-06"), ("2025-12", None)]


def test_a_collapse_in_recall_is_an_alarm_under_a_precision_floor(rng):
    y, score = draw(60_000)
    unseen = (NUMBER >= 6) & (rng.random(len(y)) < 0.2 * (score < 0.05))
    (alarm,) = seuil.monitor(CHOICE, score, MONTH, y | unseen).alarms
    assert (alarm.code, alarm.values["metric"]) == ("performance-drop", "recall")
    late = (y | unseen) & (NUMBER >= 6)
    assert alarm.values["value"] == pytest.approx(CHOICE.flag(score)[late].mean())


def test_a_plain_threshold_is_held_to_its_goal_and_to_its_first_periods(rng):
    y, score = draw(60_000)
    assert seuil.monitor(0.5, score, MONTH, y).alarms == ()
    (alarm,) = seuil.monitor(0.2, score, MONTH, y, goal="precision=0.7").alarms
    assert (alarm.code, alarm.since) == ("floor-broken", "2025-01")
    unseen = (NUMBER >= 8) & (rng.random(len(y)) < 0.2 * (score < 0.05))
    (alarm,) = seuil.monitor(0.55, score, MONTH, y | unseen, goal="precision=0.7").alarms
    first = (score >= 0.55)[y & (NUMBER < 6)].mean()
    assert (alarm.since, alarm.values["reference"]) == ("2025-09", pytest.approx(first))
    with pytest.raises(seuil.InputError, match="already has its goal"):
        seuil.monitor(CHOICE, score, MONTH, goal="f1")


def test_an_alarm_stays_listed_whatever_the_period_and_the_later_rows():
    day = np.arange(130).repeat(500)
    y, score = draw(len(day), quality=np.where((day >= 10) & (day < 17), 0.55, 1))
    for stop, period in [(17, None), (17, "month"), (31, "month"), (90, None), (130, None)]:
        kept = day < stop
        watch = seuil.monitor(CHOICE, score[kept], days(day[kept]), y[kept], period=period)
        (alarm,) = watch.alarms
        assert (alarm.values["first"], alarm.ended) == ("2025-01-11", stop > 17)


def test_an_unfinished_day_gives_a_warning_and_no_alarm():
    hour = np.arange(24 * 21).repeat(100)
    y, score = draw(len(hour), quality=np.where(hour >= 24 * 20, 0.1, 1))
    time = np.datetime64("2025-01-01T00", "us") + hour.astype("m8[h]")
    morning = hour < 24 * 20 + 12
    statuses = [seuil.monitor(CHOICE, score[k], time[k], y[k]).status for k in (morning, ...)]
    assert statuses == ["warning", "alarm"]


@pytest.mark.parametrize("seed", range(15))
def test_a_later_and_worse_period_is_never_judged_better(seed):
    rng = np.random.default_rng(seed)
    truth = np.repeat(rng.choice([0.6, 0.66, 0.7, 0.75], 4), 6)
    table = of_hits(rng.binomial(400, truth), 400).frame()
    broken = pl.col("verdict") == "broken"
    best_broken = pl.when(broken).then("precision").cum_max().forward_fill()
    assert table.filter(~broken & (pl.col("precision") <= best_broken)).is_empty()
    assert table.filter(broken & (pl.col("precision") >= 0.7)).is_empty()


def test_one_clearly_bad_period_is_a_warning_that_does_not_blame_chance():
    watch = of_hits([117])  # a p-value of 0.0003
    assert (watch.status, watch.knows_variation) == ("warning", False)
    assert watch.warnings[0].values["p_value"] == pytest.approx(0.0004, abs=1e-4)
    assert "chance" not in watch.message
    assert says(watch.message, "monitoring.few-periods")


def test_missing_periods_are_named():
    y, score = draw(60_000)
    kept = ~np.isin(NUMBER, [3, 4])
    watch = seuil.monitor(CHOICE, score[kept], MONTH[kept], y[kept])
    assert watch.missing_periods == ("2025-04", "2025-05")
    replay = seuil.backtest(y[kept], score[kept], MONTH[kept])
    assert all("no row for 2025-04 and 2025-05" in result.message for result in (watch, replay))


def test_labels_of_positives_alone_are_set_aside_from_the_day_that_they_start():
    day = np.arange(90).repeat(300)
    y, score = draw(len(day), quality=0.5)
    watch = seuil.monitor(
        CHOICE, score, days(day), np.where((day < 45) | y, y, np.nan), period="month"
    )
    settled = CHOICE.flag(score) & (day >= 31) & (day < 45)
    assert watch.frame()["precision"].to_list()[1:] == [pytest.approx(y[settled].mean()), None]
    assert (watch.positives_only, watch.status) == (("2025-02", "2025-03"), "alarm")


def test_confirmed_alerts_alone_give_no_precision():
    y, score = draw(60_000)
    watch = seuil.monitor(CHOICE, score, MONTH, np.where(y & CHOICE.flag(score), 1, np.nan))
    assert watch.frame()["precision"].is_null().all()
    assert says(watch.message.splitlines()[0], "monitoring.ok-scores")


def test_recall_is_checked_and_unbiased_when_a_few_labels_are_missing(rng):
    choice, (y, score) = choose("recall=0.8"), draw(60_000)
    score = np.where(y & (rng.random(len(y)) < 0.15), score / 10, score)
    labels = np.where(choice.flag(score) | (rng.random(len(y)) < 0.92), y, np.nan)
    alarm = seuil.monitor(choice, score, MONTH, labels).current[0]
    assert alarm.code == "floor-broken"
    assert alarm.values["value"] == pytest.approx(choice.flag(score)[y].mean(), abs=0.005)


def test_the_positive_class_comes_from_the_choice():
    y, score = draw(20_000, 0)
    choice = seuil.evaluate(2 - y, score, pos_label=1).choose("precision=0.7")
    assert seuil.monitor(choice, score, [1] * len(y), 2 - y).periods[0].positives == y.sum()


def audit(choice, y, score, rate, rng):
    rates = np.where(choice.flag(score), 1, rate)
    drawn = rng.random(len(y)) < rates
    return np.where(drawn, y, np.nan), np.where(drawn, rates, np.nan)


def test_an_audit_that_draws_no_positive_does_not_prove_a_perfect_recall(rng):
    y, score = draw(120_000)
    time = np.arange(40).repeat(3000)
    labels, rates = audit(CHOICE, y, score, 0.004, rng)
    table = seuil.monitor(CHOICE, score, time, labels, sampling_rate=rates).frame()
    table, truth = table.drop_nulls("recall"), CHOICE.flag(score)[y].mean()
    assert (table["recall"] == 1).sum() >= 5
    assert table.select(pl.lit(truth).is_between("recall_low", "recall_high").mean()).item() > 0.95


def test_a_table_of_the_sample_alone_stands_for_the_population(rng):
    y, score = draw(60_000)
    labels, rates = audit(CHOICE, y, score, 0.1, rng)
    drawn = ~np.isnan(labels)
    whole = seuil.monitor(CHOICE, score, MONTH, labels, sampling_rate=rates)
    part = seuil.monitor(CHOICE, score[drawn], MONTH[drawn], y[drawn], sampling_rate=rates[drawn])
    assert part.alarms == whole.alarms == ()
    assert part.frame()["recall"].equals(whole.frame()["recall"])
    assert part.frame()["rows"].mean() == pytest.approx(5000, rel=0.05)


@pytest.mark.parametrize("declared", [True, False])
def test_a_choice_made_on_a_sample_accepts_rows_that_are_all_labelled(rng, declared):
    y, score = draw(100_000, 0)
    rates = np.where(score > 0.4, 1, 0.1)
    drawn = rng.random(len(y)) < rates
    design = {"sampling_rate": rates[drawn]} if declared else {"sample_weight": 1 / rates[drawn]}
    choice = seuil.evaluate(y[drawn], score[drawn], **design).choose("precision=0.7")
    y, score = draw(60_000)
    watch = seuil.monitor(choice, score, MONTH, y)
    assert watch.alarms == ()
    assert watch.frame()["psi"].max() < 0.05


def test_a_sampling_rate_is_checked_where_there_is_a_label():
    with pytest.raises(seuil.InputError, match="sampling_rate has 1 impossible"):
        seuil.monitor(0.5, [0.1, 0.2, 0.9], [1] * 3, [None, 0, 1], sampling_rate=[50, 20, 1])


@pytest.mark.slow
def test_a_forked_worker_is_refused_and_does_not_hang():
    script = """
import os, signal, seuil
rows = [0.1, 0.9] * 500, ["2025-01", "2025-02"] * 500
seuil.monitor(0.5, *rows)
if not (child := os.fork()):
    signal.alarm(20)
    for call in (lambda: seuil.monitor(0.5, *rows), lambda: seuil.backtest([0, 1] * 500, *rows)):
        try:
            call()
        except seuil.InputError as error:
            print("spawn" in str(error), flush=True)
    os._exit(0)
os.waitpid(child, 0)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["True", "True"]


def test_a_backtest_gives_one_finding_for_one_bad_month_and_no_advice_once_it_has_ended(rng):
    month, y = rng.integers(1, 13, 30_000), rng.random(30_000) < 0.08
    score = rng.normal(size=30_000) + y * np.where(month == 6, 1.5, 2.8)
    (finding,) = seuil.backtest(y, score, month, "recall=0.6", threshold=2.3).findings_for()
    assert (finding.code, finding.values["periods"]) == ("floor-broken", ["6"])
    assert "retrain" not in finding.message
    assert len(list(seuil.backtest(y, score, month, threshold=1.5).findings_for())) == 1


@pytest.mark.slow
def test_a_backtest_of_days_that_vary_as_they_always_did_seldom_gives_a_finding(rng):
    found = 0
    for _ in range(40):
        choice, _, new = simulation.traffic_rows(rng, 1000, 0.15, 0.5, 0.1)
        options = {"threshold": choice.threshold, "period": "day"}
        result = seuil.backtest(new["y"], new["score"], new["date"], choice.goal, **options)
        found += any(result.findings_for())
    assert found <= 5  # the floor's risk is 4%, and that of the search for changes is 2%
