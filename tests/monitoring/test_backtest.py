import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import seuil
from seuil.decision.floor_check import check_floors
from seuil.decision.parsing import as_goal
from seuil.presentation import describe
from seuil.presentation.text.periods import backtest_cells
from seuil.presentation.text.words import Words
from tests.phrases import says


def simulated(rows=6000, days=365, seed=0):
    rng = np.random.default_rng(seed)
    score = special.expit(2.5 * rng.normal(size=rows) - 3)
    return (
        rng.random(rows) < score,
        score,
        np.datetime64("2023-01-01") + rng.integers(0, days, rows).astype("m8[D]"),
    )


def labels(result):
    return [period.label for period in result.periods]


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize("goal", ["f1", "precision=0.7", "recall=0.8", "top=5%"])
def test_each_threshold_is_chosen_on_earlier_periods_alone(goal, lag):
    y, score, day = simulated()
    weight, month = 1 + score, day.astype("M8[M]")
    result = seuil.backtest(y, score, day, goal, lag=lag, sample_weight=weight)
    assert labels(result) == [str(each) for each in np.unique(month)]
    for period in result.periods:
        now, past = (
            month == np.datetime64(period.label),
            month < np.datetime64(period.label) - np.timedelta64(lag, "M"),
        )
        chosen = None
        if past.any():
            earlier = seuil.evaluate(
                y[past], score[past], sample_weight=weight[past], groups=day[past]
            )
            chosen = earlier.choose(goal).threshold
        assert period.threshold == chosen
        if chosen is not None:
            flagged = now & (score >= chosen)
            assert period.point.precision == pytest.approx(np.average(y, weights=weight * flagged))


def test_the_lag_counts_periods_that_have_no_rows():
    y, score, _ = simulated(300)
    months = ["2023-01", "2023-04", "2023-05"] * 100
    result = seuil.backtest(y, score, months, period="month", lag=2)
    assert result.periods[1].threshold == result.periods[2].threshold is not None


def test_a_period_under_the_floor_is_broken_only_when_the_test_shows_it():
    hits = {1: 14, 2: 13, 3: 3}
    y = [n < found for found in hits.values() for n in range(20)]
    time = np.repeat(list(hits), 20)
    result = seuil.backtest(y, np.ones(60), time, seuil.MinPrecision(0.7), threshold=1)
    highs = [stats.binomtest(found, 20).proportion_ci().high for found in hits.values()]
    assert [period.intervals["precision"].high for period in result.periods] == pytest.approx(highs)
    assert result.frame().select("under_floor", "verdict").rows() == [
        (False, "not shown broken"),
        (True, "not shown broken"),
        (True, "broken"),
    ]
    assert result.verdict == "broken"
    assert result.point.tp == 30
    assert says(result.message, "periods.floors-broken", broken=1, judged=3, under=2)


def test_a_floor_with_periods_under_it_is_never_said_to_hold():
    y = [n < found for found in [72, 68, 75] * 4 for n in range(100)]
    result = seuil.backtest(y, np.ones(1200), np.arange(1200) // 100, "precision=0.7", threshold=1)
    assert result.verdict == "not shown broken"
    assert says(result.message, "periods.floors-under", under=4, judged=12)
    assert "4 of 12 periods fell short" in " ".join(result.plot("precision").title["subtitle"])


def test_a_ceiling_is_broken_from_below():
    score = [0] * 99 + [1] + [0] * 70 + [1] * 30
    result = seuil.backtest([0] * 200, score, np.repeat([1, 2], 100), "fpr=0.05", threshold=1)
    assert [period.verdict for period in result.periods] == ["not shown broken", "broken"]


def test_a_period_with_nothing_flagged_has_no_verdict():
    y, score, day = simulated()
    result = seuil.backtest(y, score, day, "precision=0.5", threshold=2)
    assert result.verdict is None
    assert result.frame()["verdict"].null_count() == 12


@pytest.mark.parametrize(
    ("days", "unit", "first"),
    [
        (10, "day", "2023-01-01"),
        (60, "week", "2022-W52"),
        (1500, "month", "2023-01"),
        (4000, "quarter", "2023-Q1"),
        (9000, "year", "2023"),
    ],
)
def test_periods_suit_the_dates(days, unit, first):
    result = seuil.backtest(*simulated(days=days), threshold=0.5)
    assert (result.unit, result.periods[0].label) == (unit, first)


def test_many_numbers_are_cut_into_bands():
    y, score, _ = simulated()
    assert labels(seuil.backtest(y, score, np.arange(6000), threshold=0.5))[:2] == ["0+", "500+"]


@pytest.mark.parametrize(
    "convert",
    [
        pl.Series,
        pd.Series,
        pd.DatetimeIndex,
        np.ndarray.tolist,
        lambda day: day.astype(str),
        lambda day: pl.Series(day).to_arrow(),
        lambda day: pl.Series(day).cast(pl.String),
        lambda day: pd.Series(day).dt.to_period("M"),
        lambda day: pd.Series(day).dt.tz_localize("Asia/Tokyo"),
        lambda day: pl.Series(day).cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
    ],
)
def test_dates_of_any_kind_give_the_same(convert):
    y, score, day = simulated(1000, 150)
    expected = seuil.backtest(y, score, day).frame()
    assert seuil.backtest(y, score, convert(day)).frame().equals(expected)


def test_a_period_of_a_few_rows_joins_its_neighbour():
    time = [1] * 2 + [2] * 10 + [3] * 10 + [4] * 4
    result = seuil.backtest([0, 1] * 13, range(26), time)
    assert [(period.label, period.rows) for period in result.periods] == [
        ("1 – 2", 12),
        ("3 – 4", 14),
    ]


@pytest.mark.parametrize("goal", ["precision=0.6", "top=200"])
def test_counts_are_repeated_rows(goal):
    y, score, day = simulated(3000, 150)
    counts = np.random.default_rng(1).integers(0, 4, 3000)
    counted = seuil.backtest(y, score, day, goal, counts=counts)
    repeated = seuil.backtest(*(column.repeat(counts) for column in (y, score, day)), goal)
    assert counted.frame().equals(repeated.frame())


def test_a_budget_does_not_shrink_as_the_past_grows():
    result = seuil.backtest(*simulated(), seuil.Top(600))
    assert result.point.flagged_share == pytest.approx(0.1, abs=0.015)


def test_costs_follow_their_rows():
    y, score, day = simulated()
    amount, past = np.random.default_rng(1).lognormal(2, 1, 6000), day < np.datetime64("2023-12")
    chosen = seuil.evaluate(y[past], score[past]).choose(seuil.MinCost(fn=amount[past]))
    result = seuil.backtest(y, score, day, seuil.MinCost(fn=amount))
    assert result.periods[-1].threshold == chosen.threshold


def test_a_change_is_dated():
    y, score, day = simulated(30_000)
    late = day >= np.datetime64("2023-09")
    drifts = seuil.backtest(y, np.where(late, score / 2, score), day).drifts
    recall = next(drift for drift in drifts if drift.metric == "recall")
    assert recall.since == "2023-09"
    assert recall.after.high < recall.before.low
    assert "prevalence" not in [drift.metric for drift in drifts]


def with_weak_months(months, seed=0, rows=30_000):
    rng = np.random.default_rng(seed)
    month, y = rng.integers(1, 13, rows), rng.random(rows) < 0.08
    return y, rng.normal(size=rows) + y * (2.8 - 1.3 * np.isin(month, months)), month


@pytest.mark.parametrize(
    ("months", "episodes", "since"),
    [
        ([6], {("6", "6")}, []),
        ([1], {("1", "1")}, []),
        ([12], {("12", "12")}, []),
        ([4, 5, 6], {("4", "6")}, []),
        ([3, 9], {("3", "3"), ("9", "9")}, []),
        ([9, 10, 11, 12], set(), ["9"]),
        ([1, 2, 3, 4, 5], set(), ["6"]),
        ([2, 8, 9, 10, 11, 12], {("2", "2")}, ["8"]),
    ],
)
def test_an_episode_is_told_from_a_shift(months, episodes, since):
    result = seuil.backtest(*with_weak_months(months), threshold=2.3)
    assert {(e.first, e.last) for e in result.episodes if e.metric == "recall"} == episodes
    assert [drift.since for drift in result.drifts if drift.metric == "recall"] == since
    said = " ".join(f.message for f in result.findings_for() if f.values["metric"] == "recall")
    assert says(said, "periods.drift") == bool(since)
    assert says(said, "periods.episode-latest") == (months == [12])


@pytest.mark.parametrize("seed", range(12))
def test_every_figure_that_is_said_is_a_direct_count(seed):
    rng = np.random.default_rng(seed)
    months = [[6], [3, 4], [9, 10, 11, 12]][seed % 3]
    y, score, month = with_weak_months(months, seed, 20_000)
    score = score.round(seed % 4)
    weight = rng.lognormal(0, 0.5, len(y)) * (rng.random(len(y)) < 0.9) if seed % 2 else None
    named = None if weight is None else pl.Series("amount", weight)
    result = seuil.backtest(y, score, month, "recall=0.68", threshold=2.2, sample_weight=named)
    flagged, words = score >= 2.2, Words()

    def count(metric, rows):
        hit, among = {"recall": (flagged, y), "precision": (y, flagged)}.get(metric, (y, True))
        return np.average(hit, weights=(rows & among) * (1.0 if weight is None else weight))

    recalls = {m: count("recall", month == m) for m in range(1, 13)}
    assert says(
        result.message,
        "periods.floors-broken",
        under=sum(recall < 0.68 for recall in recalls.values()),
    )
    assert ("amount" in result.message) == (weight is not None)
    for row, m in zip(backtest_cells(result, words)[1], recalls, strict=True):
        now = month == m
        counted = (f"{n.sum():,}" for n in (now, now & y, now & flagged))
        assert [row[4], row[5].split()[0], row[7]] == list(counted)
        assert float(row[3].split()[0]) == pytest.approx(recalls[m], abs=0.00501)
    title = " ".join(result.plot("recall").title["text"])
    assert all(words.percent(end(recalls.values())) in title for end in (min, max))
    findings = list(result.findings_for())
    about_recall = [f.code for f in findings if f.values["metric"] == "recall"]
    assert about_recall == ["floor-broken"] + ["drift"] * (12 in months)
    for finding in findings:
        values = finding.values
        if finding.code == "floor-broken":
            parts = [month == int(values["worst_period"])]
            assert all(recalls[int(label)] < 0.68 for label in values["periods"])
        elif finding.code == "drift":
            parts = [month < int(values["since"]), month >= int(values["since"])]
        else:
            inside = (month >= int(values["first"])) & (month <= int(values["last"]))
            parts = [inside, ~inside]
        shares = [words.percent(count(values["metric"], rows)) for rows in parts]
        assert re.findall(r"[\d.]+%", finding.message)[-len(shares) :] == shares
        assert ("weighted by amount" in finding.message) == (weight is not None)
        assert describe(finding, "fr") != finding.message


def test_a_period_whose_rows_weigh_nothing_keeps_its_rows_and_has_no_figure():
    y, score, day = simulated(600, 120)
    weight = 1.0 * (day.astype("M8[M]") != np.datetime64("2023-02"))
    result = seuil.backtest(y, score, day, "precision=0.5", threshold=0.3, sample_weight=weight)
    assert (result.periods[1].rows, result.periods[1].verdict) == ((weight == 0).sum(), None)


@pytest.mark.parametrize("factor", ["sample_weight", "groups"])
def test_the_intervals_are_those_of_an_evaluation(factor):
    y, score, day = simulated(2000, 120)
    column, now = 1 + np.arange(2000) % 50, day < np.datetime64("2023-02")
    first = seuil.backtest(y, score, day, threshold=0.3, **{factor: column}).periods[0]
    own = seuil.evaluate(y[now], score[now], **{factor: column[now]})
    for metric in ("precision", "recall", "fpr"):
        expected = own.interval(metric, threshold=0.3).to_dict() | {"method": "beta"}
        assert first.intervals[metric].to_dict() == pytest.approx(expected)


def test_quarters_written_as_text_are_named_so():
    y, score, _ = simulated(400)
    quarters = ["2022Q1", "2022Q2", "2022Q3", "2022Q4"] * 100
    assert labels(seuil.backtest(y, score, quarters))[:2] == ["2022-Q1", "2022-Q2"]


@pytest.mark.parametrize(
    ("goal", "right", "verdict"),
    [
        ("precision=0.7", 80, "kept"),
        ("precision=0.7", 74, "not shown broken"),
        ("precision=0.7", 64, "not shown broken"),
        ("precision=0.7", 58, "broken"),
        (seuil.MinPrecision(0.7, confidence_level=None), 70, "kept"),
        ("fpr=0.3", 80, "kept"),
        ("fpr=0.1", 70, "broken"),
    ],
)
def test_a_given_threshold_keeps_a_floor_breaks_it_or_neither(goal, right, verdict):
    ranking = seuil.evaluate(np.arange(200) < right, np.arange(200) < 100).ranking
    (check,) = check_floors(ranking, 1, as_goal(goal))
    assert check.verdict == verdict
    assert Words().percent(check.interval.estimate) in check.message
    assert check_floors(ranking, 2, as_goal("precision=0.7"))[0].verdict is None


@pytest.mark.parametrize("grouped", [False, True])
def test_steady_rows_seldom_show_drift(grouped):
    found = 0
    for seed in range(40):
        groups = np.arange(4000) // (10 if grouped else 1)
        y, score, day = (column[groups] for column in simulated(4000, 150, seed))
        result = seuil.backtest(y, score, day, threshold=0.3, groups=groups if grouped else None)
        found += bool(result.drifts or result.episodes)
    assert found <= 2


def test_one_period_says_why_nothing_is_judged():
    result = seuil.backtest([0, 1] * 5, range(10), [dt.date(2024, 1, 1)] * 10)
    assert result.point is None
    assert says(repr(result), "periods.one-period")


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ([1, None, 3], {}, "missing value, at row 1"),
        (["2023-01", None, "2023-02"], {}, "missing value, at row 1"),
        (["01/02/2023"] * 3, {}, "several ways"),
        ([1, 2], {}, "has 2"),
        ([], {}, "has 0"),
        (None, {}, "list or a column"),
        ([1, 2, 3], {"period": "month"}, "needs dates"),
        ([1, 2, 3], {"period": "monthly"}, 'mean "month"'),
        ([1, 2, 3], {"lag": -1}, "whole number"),
    ],
)
def test_bad_input_is_refused(time, options, message):
    with pytest.raises(seuil.InputError, match=message):
        seuil.backtest([0, 1, 0], [0.1, 0.2, 0.3], time, **options)


def test_too_many_periods_are_refused():
    with pytest.raises(seuil.InputError, match="longer period"):
        seuil.backtest(*simulated(days=2000), period="day")
