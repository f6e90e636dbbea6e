"""With a time and no groups, the rows of one day are a group."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import seuil
from benchmarks import dependence
from benchmarks.populations import population
from seuil.core.rows import check_rows
from seuil.presentation.text.words import Words
from seuil.tables.time_groups import time_groups
from tests.phrases import says

Y, SCORE, OTHER, DAY = dependence.draw_days(
    population("bell", 0.1), np.random.default_rng(0), days=80, correlation=0.25, positives=400
)
SECONDS = 1_735_689_600 + 86_400 * DAY + np.arange(len(DAY)) * 7919 % 86_400
TIME = SECONDS.astype("M8[s]").astype("M8[ms]")


@pytest.mark.parametrize(
    "time",
    [TIME, TIME.astype("M8[D]"), TIME.astype(str), SECONDS, 1000 * SECONDS],
    ids=["timestamps", "dates", "text", "Unix seconds", "Unix milliseconds"],
)
def test_a_timestamp_means_its_day(time):
    rows = check_rows(Y, SCORE).grouped_by_time(time_groups(time))
    assert rows.time_grouping == ("day", 80, True)
    assert np.array_equal(rows.groups, check_rows(Y, SCORE, groups=DAY).groups)


@pytest.mark.parametrize(
    ("time", "grouping"),
    [
        (DAY, ("period", 80, True)),
        (DAY.astype("M8[M]").astype("M8[D]"), ("period", 80, True)),
        (2020 + DAY % 9, ("period", 9, False)),
        (np.arange(len(DAY)).astype("M8[D]"), None),
    ],
    ids=["numbers", "months", "too few", "one row a day"],
)
def test_other_times(time, grouping):
    rows = check_rows(Y, SCORE).grouped_by_time(time_groups(time))
    assert rows.time_grouping == grouping
    assert (rows.groups is not None) == bool(grouping and grouping[2])


def test_given_groups_come_first_and_days_replace_strata():
    own = check_rows(Y, SCORE, groups=DAY % 3)
    assert own.grouped_by_time(time_groups(TIME)) is own
    sample = check_rows(Y[:400], SCORE[:400], sampling_rate=200 / np.repeat([1013, 7001], 200))
    assert sample.strata is not None
    assert sample.grouped_by_time(time_groups(TIME[:400])).strata is None


def test_a_part_with_few_days_has_no_groups():
    rows = check_rows(Y, SCORE).grouped_by_time(time_groups(TIME))
    assert rows.take(DAY < 10).groups is not None
    assert rows.take(DAY < 9).groups is None


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_a_report_with_a_time_is_that_of_days_as_groups(prevalence):
    plain, grouped = seuil.evaluate(Y, SCORE), seuil.evaluate(Y, SCORE, groups=DAY)
    if prevalence:
        plain, grouped = plain.with_prevalence(prevalence), grouped.with_prevalence(prevalence)
    page = seuil.report(plain, goal="recall=0.6", time=TIME)
    (model,) = page.assessment.models
    assert model.choice.threshold == grouped.choose("recall=0.6").threshold
    assert model.choice.threshold < plain.choose("recall=0.6").threshold
    assert model.interval("roc_auc") == grouped.interval("roc_auc")
    assert model.evaluation.population_size == plain.population_size
    assert page.html.count(Words()("dependence.day-groups", count=80)) == 1


def test_a_backtest_chooses_its_thresholds_with_days_as_groups():
    found = seuil.backtest(Y, SCORE, TIME, "recall=0.6", period="month")
    past = DAY < 59
    chosen = seuil.evaluate(Y[past], SCORE[past], groups=DAY[past]).choose("recall=0.6")
    assert found.periods[-1].threshold == chosen.threshold


def test_fit_groups_the_held_out_days_and_splits_as_before():
    X, order = SCORE[:, np.newaxis], np.unique(TIME, return_inverse=True)[1]
    by_day, by_row = (
        seuil.ThresholdClassifier(LogisticRegression(), "recall=0.6", rng=0).fit(X, Y, time=time)
        for time in (TIME, order)
    )
    assert np.array_equal(by_day.predict_proba(X), by_row.predict_proba(X))
    assert by_day.held_out_.rows == by_row.held_out_.rows
    assert by_day.choice_.approximate
    assert by_day.threshold_ < by_row.threshold_


def test_a_comparison_of_balancing_says_that_days_were_groups():
    found = seuil.compare_balancing(
        SCORE[:, np.newaxis], Y, LogisticRegression(), methods="weights", time=TIME
    )
    assert found.time_grouping.used
    assert says(found.verdict, "dependence.day-groups")


def test_the_command_groups_days_and_names_a_repeated_identifier(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customer = [f"C{77000 + row % 900}" for row in range(len(Y))]
    table = pl.DataFrame({"y": Y, "p": SCORE, "at": TIME, "day": DAY, "customer_id": customer})
    table.with_columns(region_id=DAY, customer_age=DAY + 18).write_csv("rows.csv")

    def document(*options):
        run = run_cli("evaluate", "rows.csv", "--label", "y", "--score", "p", "--json", *options)
        assert "C77" not in run.out
        found = json.loads(run.out)
        named = [f["values"] for f in found["findings"] if f["code"] == "repeated-identifier"]
        return found["time_groups"], found["models"]["p"]["average_precision"], named

    days, interval, named = document("--time", "at")
    assert days == {"unit": "day", "number": 80, "used": True}
    assert named == [{"column": "customer_id"}]
    assert document("--group", "day") == (None, interval, [])


def test_a_report_names_a_repeated_identifier_among_its_features():
    features = {"patient": np.arange(len(Y)) % 900}
    (found,) = (
        finding
        for finding in seuil.report(Y, SCORE, features).assessment.findings
        if finding.code == "repeated-identifier"
    )
    assert found.values == {"column": "patient"}
    assert "--group" in found.message


@pytest.mark.slow
def test_intervals_cover_and_slices_are_true_on_correlated_days():
    found = dependence.on_days(days=30, correlation=0.25, count=100)
    assert np.mean([found[metric] for metric in dependence.METRICS]) >= 0.93
    assert found["floor broken"] <= 0.1
    assert found["false slice"] <= 0.05
