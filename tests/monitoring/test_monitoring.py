import json
import math
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import seuil
from benchmarks import monitoring as simulation
from seuil.presentation import describe
from seuil.presentation.text.words import Words
from seuil.tables.engines import adapters
from tests.phrases import says

ROWS = 4000
MONTH = np.datetime64("2025-01") + np.arange(8).repeat(ROWS).astype("m8[M]")
DATE = MONTH.astype("M8[D]") + (np.arange(len(MONTH)) % 28).astype("m8[D]")
LATE = np.datetime64("2025-06") <= MONTH


def scored(rows=8 * ROWS, seed=1, shift=0.0):
    rng = np.random.default_rng(seed)
    score = expit(2.5 * rng.normal(size=rows) - 3 + shift)
    return rng.random(rows) < score, score


def chosen(goal="precision=0.7", **options):
    return seuil.evaluate(*scored(20_000, 0), **options).choose(goal)


def spoiled(y, among, share=0.35):
    return y & ~(among & (np.random.default_rng(2).random(len(y)) < share))


def codes(watch):
    return [(alarm.code, alarm.period) for alarm in watch.alarms]


Y, SCORE = scored()
CHOICE = chosen()
FLAGGED = CHOICE.flag(SCORE)
WORSE = spoiled(Y, LATE)


def test_each_period_is_a_direct_count():
    watch = seuil.monitor(CHOICE, SCORE, DATE, Y)
    assert watch.alarms == ()
    for row in watch.frame().iter_rows(named=True):
        now = np.datetime64(row["period"]) == MONTH
        assert (row["rows"], row["flagged"]) == (ROWS, FLAGGED[now].sum())
        assert row["flagged_share"] == pytest.approx(FLAGGED[now].mean())
        assert row["precision"] == pytest.approx(Y[now & FLAGGED].mean())
        assert row["recall"] == pytest.approx(FLAGGED[now & Y].mean())


def test_a_broken_floor_is_dated_and_comes_with_the_threshold_of_recent_labels():
    (alarm,) = seuil.monitor(CHOICE, SCORE, DATE, spoiled(Y, LATE, 0.2)).alarms
    assert (alarm.code, alarm.period, alarm.since) == ("floor-broken", "2025-06", "2025-06")
    y = spoiled(Y, LATE, 0.2)
    threshold = seuil.evaluate(y[LATE], SCORE[LATE]).choose("precision=0.7").threshold
    assert alarm.values["threshold"] == threshold
    assert alarm.values["value"] == pytest.approx(y[LATE & FLAGGED].mean())
    assert alarm.values["alerts"] == (SCORE[LATE] >= threshold).sum()
    assert alarm.values["current_alerts"] == FLAGGED[LATE].sum()
    for figure in (Words().percent(alarm.values["value"]), threshold, alarm.values["alerts"]):
        assert str(figure) in alarm.message


def test_later_rows_do_not_move_an_alarm():
    sooner = np.datetime64("2025-07") > MONTH
    first = seuil.monitor(CHOICE, SCORE[sooner], DATE[sooner], WORSE[sooner])
    assert codes(first) == codes(seuil.monitor(CHOICE, SCORE, DATE, WORSE)) != []


def test_a_bad_month_is_said_to_be_over_and_a_new_break_has_its_own_alarm():
    y = spoiled(WORSE, np.datetime64("2025-02") == MONTH)
    first, second = seuil.monitor(chosen("precision=0.68"), SCORE, DATE, y).alarms
    assert (first.period, second.period) == ("2025-02", "2025-06")
    assert (first.until, second.until) == ("2025-02", None)
    assert (first.values["threshold"], "retrain" in first.message.lower()) == (None, False)


def test_a_few_right_alerts_are_no_recovery():
    known = np.datetime64("2025-08") > MONTH
    known[np.flatnonzero(~known & FLAGGED & WORSE)[:3]] = True
    (alarm,) = seuil.monitor(CHOICE, SCORE, DATE, np.where(known, WORSE, np.nan)).alarms
    assert not alarm.values["recovered"]


@pytest.mark.parametrize(("right", "alerts", "recovered"), [(15, 20, False), (150, 200, True)])
def test_an_unfinished_month_that_chance_explains_is_no_recovery(right, alerts, recovered):
    hits, rows = [360] * 8 + [290, right], [500] * 9 + [alerts]
    y = np.concatenate([np.arange(n) < k for k, n in zip(hits, rows, strict=True)])
    time = np.arange(10).repeat(rows)
    (alarm,) = seuil.monitor(0.5, np.ones(len(y)), time, y, goal="precision=0.7").alarms
    assert alarm.values["recovered"] == recovered


def test_a_table_of_the_alerts_alone_claims_no_recall():
    watch = seuil.monitor(CHOICE, SCORE[FLAGGED], DATE[FLAGGED], Y[FLAGGED])
    assert watch.frame()["recall"].is_null().all()
    assert watch.frame()["precision"].is_not_null().all()
    assert says(watch.message, "monitoring.all-flagged")


def test_labels_of_the_positives_alone_are_refused():
    with pytest.raises(seuil.InputError, match="Only positives have a label"):
        seuil.monitor(CHOICE, SCORE, DATE, np.where(WORSE, 1, np.nan))


def test_the_precision_of_capped_alerts_is_said_to_be_theirs():
    reviewed = CHOICE.flag(SCORE, at_most=100, per=MONTH)
    watch = seuil.monitor(CHOICE, SCORE, DATE, np.where(reviewed, Y, np.nan))
    assert watch.frame()["labelled_flagged"].to_list() == [100] * 8
    assert "In 8 periods, only some flagged rows" in watch.message
    assert not says(seuil.monitor(CHOICE, SCORE, DATE, Y).message, "monitoring.some-alerts")


def audited(share):
    drawn = FLAGGED | (np.random.default_rng(3).random(len(Y)) < share)
    return drawn, np.where(FLAGGED, 1, 1 / share)


def test_an_audit_too_thin_for_its_periods_does_not_overstate_the_misses():
    drawn, weights = audited(0.005)
    labels = np.where(drawn, Y, np.nan)
    daily = seuil.monitor(CHOICE, SCORE, DATE, labels, sample_weight=weights, period="day")
    assert daily.frame()["recall"].is_null().all()


def test_a_choice_made_on_an_audit_has_its_recall_judged_on_later_audits():
    drawn, weights = audited(0.2)
    choice = seuil.evaluate(Y[drawn], SCORE[drawn], sample_weight=weights[drawn]).choose()
    flagged = choice.flag(SCORE)
    labels = np.where(flagged | (np.arange(len(Y)) % 5 == 0), Y, np.nan)
    watch = seuil.monitor(choice, SCORE, DATE, labels, sample_weight=np.where(flagged, 1, 5))
    assert watch.frame()["recall"].mean() == pytest.approx(flagged[Y].mean(), abs=0.05)


@pytest.mark.parametrize("tilt", [0, 10])
def test_amounts_neither_hide_a_shift_nor_drop_the_psi(tilt):
    amounts = np.random.default_rng(0).lognormal(0, 1, 20_000) * (1 + tilt * scored(20_000, 0)[1])
    watch = seuil.monitor(chosen("f1", sample_weight=amounts), scored(shift=1.5)[1], DATE)
    assert codes(watch) == [("score-shift", "2025-01")]
    assert watch.periods[0].psi > 0.1


@pytest.mark.parametrize("goal", ["precision=0.7", "recall=0.8", "fpr=0.03"])
def test_a_backtest_at_the_same_threshold_gives_the_same_table(goal):
    choice, score = chosen(goal), np.where(LATE, SCORE ** (0.7 if "fpr" in goal else 1.5), SCORE)
    y = WORSE if "precision" in goal else Y
    watch = seuil.monitor(choice, score, DATE, y).frame()
    replay = seuil.backtest(y, score, DATE, goal, threshold=choice.threshold).frame()
    assert watch.select(replay.columns).equals(replay)
    assert watch["verdict"][-1] == "broken"


@pytest.mark.parametrize("goal", ["precision=0.7", "recall=0.8", "f1"])
def test_reviewed_alerts_tell_the_precision_and_nothing_of_the_recall(goal):
    choice = chosen(goal)
    flagged = choice.flag(SCORE)
    complaints = WORSE & (np.arange(len(Y)) % 3 == 0)
    for known in (flagged, flagged | complaints):
        watch = seuil.monitor(choice, SCORE, DATE, np.where(known, WORSE, np.nan))
        assert watch.frame().select("recall", "fpr", "prevalence", "fn").count().row(0) == (0,) * 4
        assert watch.periods[0].intervals["precision"].estimate == Y[:ROWS][flagged[:ROWS]].mean()
        assert [a.values["metric"] for a in watch.alarms] == ["precision"]
        assert says(watch.message, "monitoring.alerts-only")
        assert all((a.values["threshold"] or 1) > choice.threshold for a in watch.alarms)


def test_an_audit_with_its_weights_tells_the_recall():
    choice, score = chosen("recall=0.8"), np.where(LATE, SCORE / 4, SCORE)
    flagged = choice.flag(score)
    known = flagged | (np.random.default_rng(3).random(len(Y)) < 0.2)
    weight = np.where(known, np.where(flagged, 1, 5), np.nan)
    watch = seuil.monitor(choice, score, DATE, np.where(known, Y, None), sample_weight=weight)
    assert ("floor-broken", "2025-06") in codes(watch)
    first, among = watch.periods[0].intervals, (known & Y)[:ROWS]
    recall = np.average(flagged[:ROWS][among], weights=weight[:ROWS][among])
    assert first["recall"].estimate == pytest.approx(recall)
    plain = seuil.monitor(choice, score, DATE, Y).periods[0].intervals
    assert first["precision"].high == pytest.approx(plain["precision"].high)
    assert first["recall"].high - first["recall"].low > plain["recall"].high - plain["recall"].low


def test_late_labels_leave_their_periods_unjudged():
    luck = np.random.default_rng(4).random(len(Y))
    known = ~LATE | ((np.datetime64("2025-06") == MONTH) & (luck < 0.5))
    watch = seuil.monitor(CHOICE, SCORE, DATE, pd.Series(Y).astype("boolean").where(known))
    assert [period.verdict for period in watch.periods[-3:]] == ["not shown broken", None, None]
    assert watch.periods[-3].point.total == watch.periods[-3].labelled == (known & LATE).sum()
    assert "2 periods have no label yet" in watch.message


class Profit(seuil.Goal):
    def value(self, point):
        return 3 * point.tp - point.fp


AMOUNTS = np.random.default_rng(5).lognormal(1, 0.5, 20_000)


@pytest.mark.parametrize(
    ("goal", "metric"),
    [
        ("f1", "f1"),
        ("f2", "f2"),
        ("youden", "youden"),
        ("mcc", "mcc"),
        ("cost=1:3", "cost"),
        ("top=5%", "precision"),
        (Profit(), "Profit"),
        (seuil.MinCost(fn=AMOUNTS), "precision"),
    ],
)
def test_without_a_floor_the_value_is_held_to_its_forecast(goal, metric):
    choice = chosen(goal)
    assert seuil.monitor(choice, SCORE, DATE, Y).alarms == ()
    y = np.where(LATE & (np.arange(len(Y)) % 2 == 0), np.roll(Y, 1), Y)
    alarm = seuil.monitor(choice, SCORE, DATE, y).alarms[0]
    assert (alarm.code, alarm.period, alarm.values["metric"]) == (
        "performance-drop",
        "2025-06",
        metric,
    )
    point = seuil.evaluate(y[LATE], SCORE[LATE]).at(choice.threshold)
    value = point.precision if metric == "precision" else choice.goal.value(point)
    assert alarm.values["value"] == pytest.approx(value * (5 / 3 if metric == "Profit" else 1))
    assert describe(alarm, "fr") != alarm.message


def test_with_no_label_the_scores_imply_precision_and_recall():
    y, score = scored(shift=1.0 * LATE)
    watch = seuil.monitor(CHOICE, score, DATE)
    assert codes(watch) == [("score-shift", "2025-06")]
    truth = seuil.evaluate(y[LATE], score[LATE]).at(CHOICE.threshold)
    table = watch.frame()[-3:]
    assert table["implied_precision"].mean() == pytest.approx(truth.precision, abs=0.025)
    assert table["implied_recall"].mean() == pytest.approx(truth.recall, abs=0.025)
    deciles = np.quantile(scored(20_000, 0)[1], np.linspace(0, 1, 11))
    new = np.histogram(score[-ROWS:], [0, *deciles[1:-1], 1])[0] / ROWS
    assert table["psi"][-1] == pytest.approx((new - 0.1) @ np.log(new / 0.1), rel=0.03)
    assert says(watch.report().html, "monitoring.assumption")


def test_a_shift_under_the_threshold_is_seen_by_the_psi():
    (alarm,) = seuil.monitor(CHOICE, np.where(LATE & ~FLAGGED, SCORE / 20, SCORE), DATE).alarms
    assert (alarm.code, alarm.period, alarm.values["metric"]) == ("score-shift", "2025-06", "psi")


def test_a_choice_made_on_an_audit_is_compared_with_the_rows_that_it_stands_for():
    y, score = scored(60_000, 0)
    known = (score > 0.3) | (np.arange(len(y)) % 10 == 0)
    weights = np.where(score > 0.3, 1, 10)[known]
    choice = seuil.evaluate(y[known], score[known], sample_weight=weights).choose("top=15%")
    watch = seuil.monitor(choice, SCORE, DATE)
    assert (watch.alarms, watch.reference_share) == ((), pytest.approx(0.15, abs=0.005))


def test_a_promise_about_a_weight_needs_that_weight_and_names_it():
    choice = chosen(sample_weight=pl.Series("amount", AMOUNTS))
    with pytest.raises(seuil.InputError, match="weighted by amount"):
        seuil.monitor(choice, SCORE, DATE, Y)
    amounts = pl.Series("amount", np.resize(AMOUNTS, len(Y)))
    watch = seuil.monitor(choice, SCORE, DATE, WORSE, sample_weight=amounts)
    assert "Precision (weighted by amount) was" in watch.alarms[0].message
    assert watch.periods[0].flagged == choice.flag(SCORE[:ROWS]).sum()


def test_a_file_or_a_classifier_stands_for_its_choice(tmp_path):
    CHOICE.save(tmp_path / "c.json")
    assert seuil.monitor(tmp_path / "c.json", SCORE, DATE, WORSE) == seuil.monitor(
        CHOICE, SCORE, DATE, WORSE
    )
    path = Path(__file__).parents[1] / "learning" / "fixtures" / "version-1.seuil"
    model = seuil.load(path)
    watch = seuil.monitor(path, SCORE, DATE)
    assert watch == seuil.monitor(model, SCORE, DATE)
    assert (watch.threshold, math.isnan(watch.periods[0].psi)) == (model.threshold_, True)
    model.threshold_ = 0.9
    watch = seuil.monitor(model, np.where(LATE, SCORE**0.3, SCORE), DATE, Y)
    assert codes(watch) == [("score-shift", "2025-06")]
    assert says(watch.message, "monitoring.score-shift-first")


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (("ok", "fraud"), ("ok", "fraud")),
        (("no", "yes"), (0, 1)),
        ((0, 1), ("Non", "Oui")),
        ((1, 0), (1, 0)),
    ],
)
def test_labels_are_read_as_those_of_the_choice(then, now):
    y, score = scored(20_000, 0)
    evaluation = seuil.evaluate(np.where(y, then[1], then[0]), score, pos_label=then[1])
    labels = [None if late else now[int(each)] for each, late in zip(Y, LATE, strict=True)]
    watch = seuil.monitor(evaluation.choose("precision=0.7"), SCORE, DATE, labels)
    assert watch.periods[0].positives == Y[:ROWS].sum()


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(adapters, "WHOLE_ROWS", 10)
    known = FLAGGED | (np.arange(len(Y)) % 4 == 0)
    labels = np.where(known, spoiled(Y, LATE, 0.2), np.nan)
    moments = DATE.astype("M8[us]") + np.arange(len(Y)).astype("m8[s]")
    weights = np.where(known, np.where(FLAGGED, 1, 4), np.nan)
    return pl.DataFrame({"s": SCORE, "t": moments, "y": labels, "w": weights}, nan_to_null=True)


@pytest.mark.parametrize("lazy", [pl.DataFrame.lazy, lambda t: duckdb.from_arrow(t.to_arrow())])
@pytest.mark.parametrize("names", [{}, {"y_true": "y"}, {"y_true": "y", "sample_weight": "w"}])
def test_an_engine_counts_what_memory_does(table, lazy, names):
    held, counted = (seuil.monitor(CHOICE, "s", "t", **names, data=t) for t in (table, lazy(table)))
    assert counted.frame().equals(held.frame())
    assert codes(counted) == codes(held) == [("floor-broken", "2025-06")] * bool(names)
    for exact, coarse in zip(held.alarms, counted.alarms, strict=True):
        assert coarse.values["threshold"] == pytest.approx(exact.values["threshold"], abs=0.03)


@pytest.mark.parametrize("column", ["s", "t", "w"])
@pytest.mark.parametrize("hold", [pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_only_a_label_may_be_missing(table, column, hold):
    holed = table.with_columns(pl.when(pl.int_range(pl.len()) != 20).then(column))
    with pytest.raises(seuil.InputError, match=f'Column "{column}" has 1 missing'):
        seuil.monitor(CHOICE, "s", "t", "y", sample_weight="w", data=hold(holed))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, SCORE, DATE), "Pass a Choice"),
        ((seuil.evaluate([0, 1], [1, 2]).choose("precision=0.9"), SCORE, DATE), "not met"),
        ((CHOICE, SCORE, DATE[1:]), "lengths"),
        ((CHOICE, SCORE, None), "column"),
        ((CHOICE, [], []), "no rows"),
        ((CHOICE, "score", "date"), "data="),
        ((CHOICE, [0.1, 0.2], [1, 2], ["a", "b"]), "positive class"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.monitor(*arguments)


@pytest.mark.parametrize("goal", ["f1", "cost=1000:1", "top=100%", "fpr=0.05"])
@pytest.mark.parametrize("labels", [None, [0] * 12, [1] * 12, [None] * 11 + [1]])
def test_a_handful_of_rows_is_worded_and_drawn(goal, labels):
    watch = seuil.monitor(chosen(goal), np.linspace(0, 0.9, 12), [1] * 6 + [2] * 6, labels)
    assert json.dumps(watch.to_dict(), allow_nan=False)
    assert "nan" not in describe(watch, "fr") + str(watch.plot().to_dict()).replace("None", "")


@pytest.mark.slow
def test_sound_periods_at_the_floor_seldom_raise_an_alarm():
    assert simulation.false_alarms(30, 0.7, 40) <= 0.05


@pytest.mark.slow
def test_a_fall_is_caught_in_time():
    assert np.mean(simulation.fall_delays(0.7, 0.5, 4, 20) <= 2) >= 0.9
    assert np.median(simulation.fall_delays(0.7, 0.6, 4, 21)) <= 4


@pytest.mark.slow
def test_half_as_many_flags_again_are_caught_with_no_label():
    assert np.mean(simulation.share_delays(30, 20) <= 3) >= 0.9


def test_the_alarm_comes_when_the_market_turns_on_bank_marketing(data):
    assert codes(simulation.bank_watch(data))[0] == ("floor-broken", "2008-10")
