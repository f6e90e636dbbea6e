"""A review capacity that belongs to the choice. The traffic is simulated."""

import itertools
import json
import pickle

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import seuil
from tests.phrases import says


def traffic(seed=0, days=60, rows=500):
    rng = np.random.default_rng(seed)
    day = np.datetime64("2025-01-01") + np.arange(days).repeat(rows).astype("timedelta64[D]")
    y = rng.random(days * rows) < (0.05 * rng.lognormal(0, 0.3, days)).repeat(rows)
    return y, special.expit(rng.normal(2.5 * y) * 2.5 - 6), day


def naive_flags(scores, day, threshold, at_most):
    as_high = [(scores[day == own] >= score).sum() for score, own in zip(scores, day, strict=True)]
    return (scores >= threshold) & (np.array(as_high) <= at_most)


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 2)), min_size=2, max_size=30
    ),
    st.integers(1, 4),
)
def test_the_threshold_is_the_best_one_under_the_cap(rows, at_most):
    y, scores, day = map(np.array, zip(*rows, strict=True))
    choice = seuil.evaluate(y, scores).choose("f1", at_most=at_most, per=day)

    def f1(threshold):
        flags = naive_flags(scores, day, threshold, at_most)
        return 2 * (flags & y).sum() / (flags.sum() + y.sum())

    if y.any():
        flags = choice.flag(scores, per=day)
        assert flags.tolist() == naive_flags(scores, day, choice.threshold, at_most).tolist()
        assert (choice.point.tp, choice.point.fp) == ((flags & y).sum(), (flags & ~y).sum())
        assert choice.value == pytest.approx(max(map(f1, range(8))))


def test_counted_rows_fill_the_cap_as_repeated_rows_do():
    rng = np.random.default_rng(0)
    y, counts, day = rng.random(300) < 0.3, rng.integers(0, 4, 300), rng.integers(0, 5, 300)
    s = rng.normal(2 * y)
    counted = seuil.evaluate(y, s, counts=counts).choose(at_most=15, per=day)
    y, s, day = (column.repeat(counts) for column in (y, s, day))
    assert counted.point == seuil.evaluate(y, s).choose(at_most=15, per=day).point


def test_a_recall_that_the_cap_rules_out_is_not_met():
    y, s, day = traffic()
    ev = seuil.evaluate(y, s)
    assert ev.choose("recall=0.8")
    choice = ev.choose("recall=0.8", at_most=12, per=day)
    assert (choice.met, choice.shortfall.reason) == (False, "out-of-reach")
    assert choice.shortfall.best_bound < naive_flags(s, day, 0, 12)[y].mean()


def test_the_cap_is_saved_and_needs_its_column(tmp_path):
    y, s, day = traffic()
    choice = seuil.evaluate(y, s).choose("precision=0.8", at_most=12, per=day)
    choice.save(tmp_path / "c.json")
    for stored in seuil.Choice.load(tmp_path / "c.json"), pickle.loads(pickle.dumps(choice)):
        assert stored == choice
        assert (
            stored.flag(s, per=day).tolist() == naive_flags(s, day, choice.threshold, 12).tolist()
        )
        for use in (lambda c: c.flag(s), lambda c: c.sql("p")):
            with pytest.raises(seuil.InputError, match="at most 12 rows for each day"):
                use(stored)


def test_sql_applies_the_cap():
    y, s, day = traffic(days=10)
    choice = seuil.evaluate(y, s).choose(at_most=12, per=day)
    moments = day + np.arange(len(s)) % 500 * np.timedelta64(1, "m")
    rows = pl.DataFrame({"p": s, "t": moments.astype("datetime64[us]")}).with_row_index()
    query = f"SELECT {choice.sql('p', per='t')} FROM rows ORDER BY index"
    found = duckdb.connect().register("rows", rows.to_arrow()).sql(query).fetchall()
    assert [flag for (flag,) in found] == choice.flag(s, per=moments).tolist()


@pytest.mark.parametrize("cap", [{"at_most": 5}, {"per": [1, 2]}])
def test_half_a_cap_is_refused(cap):
    with pytest.raises(seuil.InputError, match="both at_most"):
        seuil.evaluate([0, 1], [0.1, 0.9]).choose(**cap)


def test_a_cap_added_later_says_what_recall_it_leaves():
    y, s, _ = traffic()
    choice = seuil.evaluate(y, s).choose("recall=0.8")
    y, s, day = traffic(1)
    with pytest.warns(seuil.SeuilWarning, match="falls from") as caught:
        flags = choice.flag(s, at_most=12, per=day)
    said = int(str(caught[0].message).split("about ")[1].split("%")[0]) / 100
    assert said == pytest.approx(flags[y].mean(), abs=0.05)


def test_the_commands_choose_with_the_cap_and_apply_it(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y, s, day = traffic(days=20)
    pl.DataFrame({"y": y, "p": s, "day": day}).write_csv("t.csv")
    line = "evaluate t.csv --label y --score p --at-most 12 --per day --save c.json --json"
    choice = json.loads(run_cli(*line.split(), "--report", "r.html").out)["models"]["p"]["choice"]
    flags = naive_flags(s, day, choice["threshold"], 12)
    assert (choice["at_most"], choice["tp"]) == (12, (flags & y).sum())
    assert choice["intervals"]["recall"]["estimate"] == pytest.approx(flags[y].mean())
    predict = ["predict", "c.json", "t.csv", "--score", "p", "--output", "o.csv"]
    refused = run_cli(*predict)
    assert (refused.status, "--per" in refused.err) == (2, True)
    assert run_cli(*predict, "--per", "day").status == 0
    assert pl.read_csv("o.csv")["flagged"].to_list() == flags.tolist()


def test_a_total_budget_beside_dates_is_called_a_total():
    y, s, day = traffic(days=20)
    findings = seuil.report(y, s, goal="top=20", time=day).assessment.findings
    assert "total-budget" in [finding.code for finding in findings]


@pytest.mark.slow
@pytest.mark.parametrize("floor", [seuil.MinRecall(0.5), seuil.MinPrecision(0.8)], ids=str)
def test_floors_hold_under_the_cap_on_days_that_differ(floor):
    y, s, day = traffic(999, days=3000)
    capped = seuil.evaluate(y, np.where(seuil.Choice.given(0).flag(s, at_most=20, per=day), s, -1))
    choices = [
        seuil.evaluate(y, s).choose(floor, at_most=20, per=day)
        for y, s, day in map(traffic, range(150))
    ]
    values = [getattr(capped.at(c.threshold), floor.metric) for c in choices if c]
    assert len(values) > 100
    assert np.sum(~floor.holds(np.array(values))) / 150 <= 0.1 + 2 * (0.09 / 150) ** 0.5


def labelled(design, argument):
    """The evaluation of a sample of `traffic`, and its days."""
    y, scores, day = traffic()
    rates = {
        "uniform": np.full(len(y), 0.1),
        "half of the alerts": np.where(scores >= 0.2, 0.5, 0.02),
        "negatives": np.where(y, 1, 0.1),
        "every alert": np.where(scores >= 0.2, 1, 0.02),
    }[design]
    kept = np.random.default_rng(1).random(len(y)) < rates
    column = rates[kept] if argument == "sampling_rate" else 1 / rates[kept]
    return seuil.evaluate(y[kept], scores[kept], **{argument: column}), day[kept]


@pytest.mark.parametrize("threshold", [None, 0.2])
@pytest.mark.parametrize(
    ("design", "argument"),
    [
        ("uniform", "sampling_rate"),
        *itertools.product(["half of the alerts", "negatives"], ["sampling_rate", "sample_weight"]),
    ],
)
def test_a_cap_is_refused_where_unlabelled_rows_compete_for_its_places(design, argument, threshold):
    ev, day = labelled(design, argument)
    with pytest.raises(seuil.InputError, match="Label every row"):
        ev.choose("f1", threshold=threshold, at_most=10, per=day)


@pytest.mark.parametrize("argument", ["sampling_rate", "sample_weight"])
def test_a_cap_on_an_audit_flags_the_rows_that_it_does_in_the_population(argument):
    y, scores, every_day = traffic()
    ev, day = labelled("every alert", argument)
    for goal, threshold in (("f1", 0.2), ("cost=1:100", None)):
        choice = ev.choose(goal, threshold=threshold, at_most=60, per=day)
        flagged = choice.flag(scores, per=every_day)
        assert choice.point.precision == pytest.approx(y[flagged].mean(), abs=0.02)
    with pytest.raises(seuil.InputError, match="Label every row"):
        ev.choose(threshold=0.02, at_most=60, per=day)
    with pytest.raises(seuil.InputError, match="with_prevalence"):
        ev.with_prevalence(0.01).choose(at_most=60, per=day)


def test_a_cap_that_is_never_reached_changes_nothing_on_a_sample():
    ev, day = labelled("uniform", "sampling_rate")
    assert ev.choose("f1", at_most=200, per=day).point == ev.choose("f1").point


def test_whole_scores_get_a_whole_threshold_under_a_cap():
    choice = seuil.evaluate([0, 0, 1, 1], [3, 7, 8, 9]).choose(at_most=1, per=[1, 2, 1, 2])
    assert choice.threshold == 8


def test_one_number_is_flagged_as_one_row():
    choice = seuil.Choice.given(0.5)
    assert [choice.flag(score).tolist() for score in (0.7, np.float32(0.2))] == [[True], [False]]


def test_the_goal_of_two_models_is_compared_under_the_cap(run_cli, tmp_path):
    y, scores, day = traffic(days=20, rows=200)
    table = pl.DataFrame({"y": y, "a": scores, "b": np.random.default_rng(1).normal(y), "day": day})
    table.write_parquet(path := tmp_path / "rows.parquet")
    options = "--label", "y", "--score", "a", "--score", "b", "--at-most", "3", "--per", "day"
    found = json.loads(run_cli("evaluate", path, *options, "--json").out)["differences"][-1]
    a, b = (seuil.evaluate(y, table[m]).choose(at_most=3, per=day).expected.f1 for m in "ab")
    assert (found["metric"], found["better"]) == ("f1", "a")
    assert found["estimate"] == pytest.approx(b - a)


@pytest.mark.slow
def test_the_slider_of_a_page_counts_the_population_without_the_cap():
    y, scores, day = traffic(days=20, rows=200)
    rates = np.where(scores >= 0.2, 1, 0.5)
    page = seuil.report(y, scores, threshold=0.2, at_most=2, per=day, sampling_rate=rates)
    alerts = np.count_nonzero(scores >= 0.2)
    assert says(page.html, "page.flagged-sample", count=alerts, population__flagged=alerts)
