import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import seuil


def simulated(rows=6000, days=365, seed=0):
    rng = np.random.default_rng(seed)
    score = special.expit(2.5 * rng.normal(size=rows) - 3)
    return (
        rng.random(rows) < score,
        score,
        np.datetime64("2023-01-01") + rng.integers(0, days, rows),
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
        now, past = month == np.datetime64(period.label), month < np.datetime64(period.label) - lag
        chosen = None
        if past.any():
            earlier = seuil.evaluate(y[past], score[past], sample_weight=weight[past])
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


def test_a_floor_is_broken_only_when_the_interval_excludes_it():
    hits = {1: 14, 2: 11, 3: 5}
    y = [n < found for found in hits.values() for n in range(20)]
    time = np.repeat(list(hits), 20)
    result = seuil.backtest(y, np.ones(60), time, seuil.MinPrecision(0.7), threshold=1)
    highs = [stats.binomtest(found, 20).proportion_ci().high for found in hits.values()]
    assert [period.intervals["precision"].high for period in result.periods] == pytest.approx(highs)
    assert [period.held for period in result.periods] == [True, True, False]
    assert result.held is False
    assert result.point.tp == 30
    assert "broken in 1 of 3" in result.message


def test_a_ceiling_is_broken_from_below():
    score = [0] * 99 + [1] + [0] * 70 + [1] * 30
    result = seuil.backtest([0] * 200, score, np.repeat([1, 2], 100), "fpr=0.05", threshold=1)
    assert [period.held for period in result.periods] == [True, False]


def test_a_period_with_nothing_flagged_has_no_verdict():
    y, score, day = simulated()
    result = seuil.backtest(y, score, day, "precision=0.5", threshold=2)
    assert result.held is None
    assert result.frame()["held"].null_count() == 12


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


@pytest.mark.parametrize("grouped", [False, True])
def test_steady_rows_seldom_show_drift(grouped):
    found = 0
    for seed in range(40):
        groups = np.arange(4000) // (10 if grouped else 1)
        y, score, day = (column[groups] for column in simulated(4000, 150, seed))
        result = seuil.backtest(y, score, day, threshold=0.3, groups=groups if grouped else None)
        found += bool(result.drifts)
    assert found <= 2


def test_one_period_says_why_nothing_is_judged():
    result = seuil.backtest([0, 1] * 5, range(10), [dt.date(2024, 1, 1)] * 10)
    assert result.point is None
    assert "one period" in repr(result)


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ([1, None, 3], {}, "missing value, at row 1"),
        (["2023-01", None, "2023-02"], {}, "missing value, at row 1"),
        (["01/02/2023"] * 3, {}, "year first"),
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
