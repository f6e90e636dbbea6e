import json
import math
import pickle
import re
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil
from benchmarks import promises
from benchmarks.populations import population
from seuil.core.thresholds import threshold_between
from seuil.presentation import describe
from tests import oracle
from tests.phrases import says

Y, S = oracle.simulated(2000, 0.1)
EV = seuil.evaluate(Y, S)
AMOUNTS = np.random.default_rng(1).lognormal(4, 1.3, len(Y))
FIXTURE = Path(__file__).parent / "fixtures" / "version-1.json"


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=2, max_size=2, unique=True))
def test_a_threshold_parts_float32_scores_after_any_trip(pair):
    scores = np.sort(np.float32(pair))
    threshold = seuil.evaluate([0, 1], scores).choose().threshold
    as_text = np.array([float(str(score)) for score in scores])
    for trip in (scores.astype(float), as_text):
        assert (trip >= threshold).tolist() == [False, True]
    with np.errstate(over="ignore"):
        assert (scores >= np.float32(threshold)).tolist() == [False, True]


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_a_threshold_lies_in_its_gap(one, other):
    below, score = sorted((one, other))
    found = threshold_between(below if below < score else None, score, np.dtype(float), False)
    assert found <= score
    assert below < found or below == score


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [
        ([0.1, 0.3], 0.2),
        ([0.48211, 0.48398], 0.483),
        ([3, 4], 4),
        ([0.0, 1.0], 1),
        ([600, 700], 650),
        ([0.5, math.nextafter(0.5, 1)], math.nextafter(0.5, 1)),
    ],
)
def test_a_threshold_is_short_and_whole_for_whole_scores(scores, threshold):
    assert seuil.evaluate([0, 1], scores).choose().threshold == threshold


def test_a_budget_counts_the_rows_that_weigh_nothing(in_engine):
    weights = AMOUNTS * (np.arange(len(Y)) % 5 > 0)
    for ev in seuil.evaluate(Y, S, sample_weight=weights), in_engine(Y, S, weights):
        choice = ev.choose("top=200")
        assert choice.flag(S).sum() == 200
        assert (
            f"flags 200 of these 2,000 rows, and finds {Y[choice.flag(S)].sum()} of"
            in choice.message
        )


def test_a_share_of_weight_goes_by_the_name_of_the_weight():
    choice = seuil.evaluate(Y, S, sample_weight=pd.Series(AMOUNTS, name="amount")).choose()
    assert f"precision, weighted by amount: {choice.expected.precision:.0%}" in choice.message
    assert "weighted" not in EV.with_prevalence(0.02).choose().message


def test_an_unmet_goal_is_false_and_refuses_to_be_applied(tmp_path):
    choice = EV.choose("precision=0.999")
    assert not choice
    assert EV.choose()
    for use in choice.flag, choice.sql, choice.save, choice.interval:
        with pytest.raises(seuil.InputError, match="not met"):
            use("recall")


def test_the_best_offer_says_what_it_finds_and_beats_chance():
    choice = EV.choose("precision=0.999")
    offer = EV.choose(seuil.MinPrecision(choice.shortfall.best_bound)).flag(S)
    assert says(
        choice.message,
        "decision.best-finds",
        flagged=offer.sum(),
        tp=Y[offer].sum(),
        positives=Y.sum(),
    )
    for seed in range(10):
        noise = np.random.default_rng(seed).random(len(Y))
        bound = seuil.evaluate(Y, noise).choose("precision=0.9").shortfall.best_bound
        assert bound is None or bound > Y.mean()


def test_a_costly_guarantee_says_what_the_curve_shows():
    ev = seuil.evaluate(*oracle.simulated(2000, 0.1))
    choice = ev.choose("precision=0.75")
    kept, shown = choice.point.recall, ev.recall_at_precision(0.75)
    assert shown > 1.25 * kept
    assert says(choice.message, "decision.guarantee-cost", kept=kept, shown=shown)
    assert not says(EV.choose("precision=0.2").message, "decision.guarantee-cost")


def test_costs_by_row_point_to_ranking_by_amount():
    p = 1 / (1 + np.exp(4.2 - 2 * np.random.default_rng(0).normal(2 * Y)))
    goal = seuil.MinCost(fp=20, fn=AMOUNTS)
    lower = seuil.evaluate(Y, p * AMOUNTS).choose(goal).value
    assert f"to {lower:.3g}." in seuil.evaluate(Y, p).choose(goal).message


def test_scores_that_are_too_good_undermine_the_choice():
    choice = seuil.evaluate(Y, Y + S / 100).choose("precision=0.95")
    for same in choice, pickle.loads(pickle.dumps(choice)):
        assert [caveat["code"] for caveat in same.to_dict()["caveats"]] == ["too-good"]
        assert "Warning" in same.message
    assert not EV.choose().to_dict()["caveats"]


@pytest.mark.parametrize("goal", ["f2", "precision=0.6", "cost=1:5", "youden", "mcc", "top=50"])
def test_the_forecast_is_the_estimate_of_its_range(goal):
    choice = EV.choose(goal)
    for metric in "precision", "recall", "f1", "value":
        found = choice.interval(metric)
        assert found.low < getattr(choice.expected, metric) == found.estimate < found.high
    assert choice.interval("ppv", confidence_level=0.8).low > choice.interval("precision").low


def test_groups_widen_the_range_of_a_forecast():
    copies = np.tile(np.arange(len(Y)), 4)
    alone, grouped = (
        seuil.evaluate(Y[copies], S[copies], groups=groups).choose().interval("recall")
        for groups in (None, copies)
    )
    assert grouped.high - grouped.low > 1.7 * (alone.high - alone.low)


def test_forecasts_from_a_dozen_positives_are_sound():
    found = promises.forecasts(population("bell", 0.05), 14, "plain", 120)
    assert all(abs(value) < 0.05 for name, value in found.items() if name.startswith("error"))
    assert all(value >= 0.92 for name, value in found.items() if name.startswith("coverage"))
    few = seuil.evaluate([1] * 7 + [0] * 9 + [1] * 5 + [0] * 979, -np.arange(1000))
    assert 0.75 < few.choose("precision=0.6").expected.precision < 0.92


@given(
    st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc")), min_size=1, max_size=30),
    st.integers(0, 5),
)
def test_a_cap_keeps_the_highest_of_each_unit_and_ties_together(rows, most):
    choice = seuil.evaluate([0, 1], [1, 2]).choose()
    scores, units = zip(*rows, strict=True)
    naive = [
        score >= 2 and sum(other >= score and own == unit for other, own in rows) <= most
        for score, unit in rows
    ]
    assert choice.flag(scores, at_most=most, per=units).tolist() == naive


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"per": [1, 2]}, "at_most"),
        ({"at_most": 0.5}, "number of rows"),
        ({"at_most": 1, "per": [1]}, "lengths"),
        ({"at_most": 1, "per": [1, None]}, "missing"),
    ],
)
def test_a_wrong_cap_names_the_cure(options, cure):
    with pytest.raises(seuil.InputError, match=cure):
        EV.choose().flag([0.1, 0.9], **options)


def test_two_columns_are_flagged_by_that_of_the_positive_class(tmp_path):
    labels = np.where(Y, "fraud", "genuine")
    both = np.column_stack([S, 1 - S])
    seuil.evaluate(labels, both, pos_label="fraud").choose().save(tmp_path / "c.json")
    choice = seuil.Choice.load(tmp_path / "c.json")
    assert choice.pos_label == "fraud"
    assert np.array_equal(choice.flag(both), choice.threshold <= S)


@pytest.mark.parametrize("name", ["score", 'a" >= 0 OR "b', "le score; --"])
def test_the_sql_condition_flags_the_same_rows(name):
    choice = EV.choose()
    table = duckdb.from_arrow(pl.DataFrame({name: S}).to_arrow())
    count = table.filter(choice.sql(name, quote='"')).count("*")
    assert count.fetchall() == [(choice.point.flagged,)]


def test_flagging_nothing_is_a_condition_that_no_row_meets():
    choice = seuil.evaluate([1, 0, 0], [1, 2, 3]).choose("cost=9:1")
    database = sqlite3.connect(":memory:")
    query = f"SELECT count(*) FROM (SELECT 9 AS s) WHERE {choice.sql('s', quote='`')}"
    assert database.execute(query).fetchone() == (0,)
    database.close()


class Profit(seuil.Goal):
    floor = seuil.MinRecall(0.5, confidence_level=0.8)

    def value(self, point):
        return (80 * point.tp - 15 * point.flagged) / point.total


@pytest.mark.parametrize(
    "goal", ["f0.5,precision=0.6", "fpr=0.01", "cost=99:1", Profit(), seuil.MinCost(3, AMOUNTS)]
)
@pytest.mark.parametrize("extra", [{}, {"sample_weight": AMOUNTS, "groups": np.arange(2000) // 9}])
def test_a_saved_choice_comes_back_whole(goal, extra, tmp_path):
    choice = seuil.evaluate(Y, S, **extra).choose(goal)
    if not choice:
        assert seuil.Choice.from_dict(choice.to_dict()) == choice
        return
    choice.save(path := tmp_path / "choice.json")
    loaded = seuil.Choice.load(path)
    assert loaded == choice
    assert describe(loaded, "fr") == describe(choice, "fr")
    assert np.array_equal(loaded.flag(S), float(json.loads(path.read_text())["threshold"]) <= S)


def test_the_file_is_small_and_holds_a_histogram_and_no_row(tmp_path):
    y, s = oracle.simulated(200_000)
    seuil.evaluate(y, s).choose().save(path := tmp_path / "choice.json")
    assert path.stat().st_size < 5000
    assert not set(map(float, re.findall(r"0\.\d{9,}", path.read_text()))) & set(s)
    summary = json.loads(path.read_text())["scores"]
    bins = np.searchsorted(summary["edges"], s, "right")
    assert np.bincount(bins).tolist() == summary["rows"]
    assert np.bincount(bins, y).tolist() == summary["positives"]


def test_a_version_1_file_opens_whole():
    choice, document = seuil.Choice.load(FIXTURE), json.loads(FIXTURE.read_text())
    assert (choice.goal, choice.pos_label) == (seuil.MinPrecision(0.7), "fraud")
    assert choice.flag([document["threshold"], document["threshold"] - 1e-9]).tolist() == [1, 0]
    written = choice.to_dict()
    for key in document.keys() - {"format", "version", "message", "intervals"}:
        if key in ("uncertainty", "scores"):  # which have gained keys
            kept = document[key].keys() - {"largest_weights"}
            assert all(written[key][name] == document[key][name] for name in kept)
        else:
            assert written[key] == document[key]
    assert written["intervals"]["recall"] == pytest.approx(document["intervals"]["recall"])


@pytest.mark.parametrize(
    ("damage", "cure"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer seuil"),
        (lambda text: re.sub(r'"threshold": [\d.]+', '"threshold": null', text), "not a threshold"),
        (lambda text: re.sub(r'"threshold": [\d.]+', '"threshold": NaN', text), "not a threshold"),
        (lambda text: text.replace('"expected"', '"hoped"'), "lacks 'expected'"),
        (lambda text: text.replace('"rows": [', '"rows": [1, '), "damaged"),
        (lambda text: "score,label\n", "not a seuil choice file"),
    ],
)
def test_a_damaged_or_later_file_is_refused(damage, cure, tmp_path):
    (path := tmp_path / "choice.json").write_text(damage(FIXTURE.read_text()))
    with pytest.raises(seuil.InputError, match=cure):
        seuil.Choice.load(path)


@pytest.mark.parametrize("goal", ["precision=0.6", "f1", "recall=0.5"])
def test_a_few_right_alerts_do_not_forecast_perfection(goal):
    y = [1] * 8 + [0] * 400 + [1] * 2 + [0] * 300
    choice = seuil.evaluate(y, -np.arange(710.0)).choose(goal)
    assert choice.point.precision == 1
    assert choice.expected.ppv == choice.expected.precision < 0.95
    assert choice.expected.sensitivity == choice.expected.recall


def test_a_file_whose_threshold_was_edited_makes_no_promise(tmp_path):
    path = tmp_path / "choice.json"
    seuil.evaluate([0] * 50 + [1] * 50, np.arange(100) / 100).choose("precision=0.8").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.123}))
    with pytest.raises(seuil.InputError, match="threshold was changed"):
        seuil.Choice.load(path)
