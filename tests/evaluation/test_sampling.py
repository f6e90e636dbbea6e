"""Sampled and weighted rows. Every population here is simulated."""

import json
import re

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import average_precision_score, roc_auc_score

import seuil
from benchmarks import designs, paired
from seuil.core.weighting import fixed_strata
from tests.phrases import says

CUT = 2.9


def audit(seed=1, rate=0.005):
    """Every alert, and a few of the other rows. With the default seed, none is positive."""
    rng = np.random.default_rng(seed)
    y = rng.random(100_000) < 0.01
    s = rng.normal(size=len(y)) + 3.5 * y
    rates = np.where(s >= CUT, 1, rate)
    kept = rng.random(len(y)) < rates
    return y[kept], s[kept], rates[kept]


def evaluated(argument, y, s, rates):
    return seuil.evaluate(y, s, **{argument: rates if argument == "sampling_rate" else 1 / rates})


either_way = pytest.mark.parametrize("argument", ["sampling_rate", "sample_weight"])


def test_figures_are_those_of_the_population():
    y, s, rates = audit(2)
    ev = seuil.evaluate(y, s, sampling_rate=rates)
    assert (ev.rows, ev.positives, ev.population_size) == (len(y), y.sum(), round(sum(1 / rates)))
    assert ev.roc_auc == pytest.approx(roc_auc_score(y, s, sample_weight=1 / rates))
    assert ev.average_precision == pytest.approx(
        average_precision_score(y, s, sample_weight=1 / rates)
    )
    assert ev.interval("fn", threshold=CUT).estimate == pytest.approx(200 * y[s < CUT].sum())


@either_way
def test_an_audit_without_a_positive_leaves_recall_uncertain(argument):
    y, s, rates = audit()
    assert not y[s < CUT].any()
    ev = evaluated(argument, y, s, rates)
    missed = ev.interval("fn", threshold=CUT)
    assert (missed.low, missed.high) == (0, pytest.approx(200 * stats.gamma.ppf(0.975, 1)))
    assert ev.interval("recall", threshold=CUT).low < 0.55
    assert not ev.choose("recall=0.9")


@either_way
def test_the_precision_of_an_audit_is_that_of_the_alerts_alone(argument):
    y, s, rates = audit()
    exact = stats.binomtest(int(y[s >= CUT].sum()), int((s >= CUT).sum())).proportion_ci()
    found = evaluated(argument, y, s, rates).interval("precision", threshold=CUT)
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high))


@either_way
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_a_threshold_does_not_reach_into_a_sparse_stratum(argument, decimals):
    y = np.repeat([1, 0], [100, 5])
    s = np.append(np.linspace(12, 9, 100), [4, 3, 2, 1, 0]).round(decimals)
    y[10] = 0
    ev = evaluated(argument, y, s, np.where(s >= 9, 1, 0.001))
    assert 8.95 < ev.choose("precision=0.8").threshold <= 9
    step = max(10.0**-decimals, 0.03)
    assert ev.interval("precision", threshold=9 - step / 2).low > 0.9
    assert ev.interval("precision", threshold=7).low < 0.1


def test_the_shortfall_says_how_many_unflagged_rows_to_label():
    y, s, rates = audit()
    choice = seuil.evaluate(y, s, sampling_rate=rates).choose("recall=0.9")
    more, unflagged = choice.shortfall.more_rows, s < CUT
    assert choice.shortfall.rows_to_label == "unflagged"
    assert says(choice.message, "decision.label-unflagged", rows=more)

    def met_with(extra):
        rows = unflagged.sum() + extra
        labels = np.append(y[~unflagged], np.zeros(rows, dtype=bool))
        scores = np.append(s[~unflagged], np.linspace(-3, 2, rows))
        rate = np.where(scores >= CUT, 1, rows / (200 * unflagged.sum()))
        return seuil.evaluate(labels, scores, sampling_rate=rate).choose("recall=0.9").met

    assert met_with(more + 10)
    assert not met_with(int(0.9 * more))


def test_a_budget_counts_rows_of_the_population():
    y, s, rates = audit(rate=0.02)
    choice = seuil.evaluate(y, s, sampling_rate=rates).choose("top=2000")
    assert 1950 < (choice.flag(s) / rates).sum() <= 2000


@given(st.integers(0, 1000), st.sampled_from([0.2, 5, 100]))
def test_class_weights_give_the_floor_of_the_raw_rows(seed, k):
    rng = np.random.default_rng(seed)
    y = np.arange(500) < 200
    s = rng.normal(size=500) + 2 * y
    bound = 0.8 / (0.8 + 0.2 * k)
    weighted = seuil.evaluate(y, s, sample_weight=np.where(y, 1, k))
    raw = seuil.evaluate(y, s).choose(seuil.MinPrecision(0.8))
    assert weighted.choose(seuil.MinPrecision(bound)).threshold == raw.threshold


def test_one_huge_amount_on_a_low_scoring_negative_leaves_a_precision_floor_within_reach():
    rng = np.random.default_rng(3)
    y = rng.random(30_000) < 0.04
    s = rng.normal(size=len(y)) + 2 * y
    for amounts in (rng.lognormal(4, 1.2, len(y)), np.ones(len(y))):
        amounts[np.flatnonzero(~y & (s < -1))[0]] = 20 * amounts.max()
        choice = seuil.evaluate(y, s, sample_weight=amounts).choose("precision=0.6")
        assert np.average(y[choice.flag(s)], weights=amounts[choice.flag(s)]) >= 0.6
        assert choice.point.recall > 0.25


def test_segments_keep_the_design_of_the_whole_sample():
    y, s, rates = audit()
    segment = np.where((s >= CUT) & (np.arange(len(y)) % 2 == 0), "alerts alone", "others")
    segments = seuil.evaluate(y, s, sampling_rate=rates).by(segment, CUT).segments
    assert all(one.intervals["recall"].low < 0.5 for one in segments)


def test_the_stratified_variance_is_that_of_the_textbook():
    sizes, drawn, hits = np.array([1013, 9001]), np.array([400, 700]), np.array([360, 70])
    y = np.concatenate([np.arange(n) < k for n, k in zip(drawn, hits, strict=True)])
    rates, scores = np.repeat(drawn / sizes, drawn), -np.arange(drawn.sum())
    found = seuil.evaluate(y, scores, sampling_rate=rates).interval("prevalence")
    shares, p = sizes / sizes.sum(), hits / drawn
    between = shares @ (p - shares @ p) ** 2 / sizes.sum()
    error = np.sqrt(shares**2 @ (p * (1 - p) / drawn) + between)
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * error, rel=0.05)


def test_coin_flips_are_seldom_taken_for_fixed_sizes():
    def fixed(drawn, rate):
        return fixed_strata(np.append(np.ones(7), np.full(drawn, rate)), None) is not None

    assert np.mean([fixed(drawn, 0.01) for drawn in range(401, 601)]) <= 0.02
    assert not fixed(187, 200 / 98_734)
    assert fixed(200, 200 / 98_734)
    assert fixed(200, 0.01)


def test_amounts_combine_with_a_sampling_rate():
    y, s, rates = audit(2)
    amounts = np.random.default_rng(0).lognormal(size=len(y))
    ev = seuil.evaluate(y, s, sample_weight=amounts, sampling_rate=rates)
    assert ev.at(CUT).recall == pytest.approx(np.average(s[y] >= CUT, weights=(amounts / rates)[y]))
    assert ev.population_size == round(sum(1 / rates))


@either_way
@pytest.mark.parametrize(
    "engine", [pl.DataFrame.lazy, lambda rows: duckdb.from_arrow(rows.to_arrow())]
)
def test_an_engine_reads_the_design_as_memory_does(argument, engine, monkeypatch):
    y, s, rates = audit()
    column = rates if argument == "sampling_rate" else 1 / rates
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 1)
    monkeypatch.setattr("seuil.evaluation.frames.GROUPED_ROWS", 1)
    table = engine(pl.DataFrame({"y": y, "s": s, "w": column}))
    lazy, held = (
        seuil.evaluate_frame(table, "y", "s", **{argument: "w"}),
        evaluated(argument, y, s, rates),
    )
    assert (lazy.rows, lazy.population_size) == (held.rows, held.population_size)
    for metric in ("precision", "recall"):
        found, wanted = (ev.interval(metric, threshold=CUT) for ev in (lazy, held))
        assert (found.low, found.high) == pytest.approx((wanted.low, wanted.high))
    assert lazy.choose("top=500").threshold == held.choose("top=500").threshold


@pytest.mark.parametrize("rate", [0, -0.1, 20, np.nan])
def test_an_impossible_sampling_rate_is_refused(rate):
    with pytest.raises(seuil.InputError, match=r"sampling_rate has 1 .* row 1"):
        seuil.evaluate([0, 1], [0.1, 0.9], sampling_rate=[1, rate])


def test_outputs_give_the_labelled_rows_and_the_population(run_cli, tmp_path):
    y, s, rates = audit()
    pl.DataFrame({"y": y, "s": s, "r": rates}).write_csv(path := tmp_path / "audit.csv")
    arguments = "evaluate", path, "--label", "y", "--score", "s", "--sampling-rate", "r"
    document, size = json.loads(run_cli(*arguments, "--json").out), round(sum(1 / rates))
    assert (document["rows"], document["population_size"]) == (len(y), size)
    assert all(f"{count:,}" in run_cli(*arguments).out for count in (len(y), size))


def test_a_case_control_report_counts_real_rows():
    y = np.arange(600) < 300
    ev = seuil.evaluate(y, special.expit(np.random.default_rng(0).normal(2 * y))).with_prevalence(
        0.03
    )
    assert (ev.rows, ev.population_size) == (600, 10_000)
    page = seuil.report(ev, threshold=0.8).html
    assert "600 rows" in page
    assert not re.search("10,000 rows", page)


def test_a_threshold_that_flags_every_row_is_forecast_to_miss_none():
    y, score = (np.repeat(v, [100, 62, 65, 133]) for v in ([1, 1, 0, 0], [1, 0, 1, 0]))
    ev = seuil.evaluate(y, score)
    choice = ev.choose("f1")
    assert choice.flag([0, 1]).all()
    assert choice.expected.recall == 1
    assert ev.calibration().undefined == {"slope": "hard-predictions"}


@given(st.integers(0, 1000))
def test_recalibration_with_counts_is_that_of_the_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    y, counts = np.arange(400) < 120, rng.integers(0, 5, 400)
    score = special.expit(rng.normal(size=400) + 1.5 * y - 1).round(2)
    counted = seuil.evaluate(y, score, counts=counts).calibration()
    repeated = seuil.evaluate(y.repeat(counts), score.repeat(counts)).calibration()
    assert counted.apply([0.1, 0.6]) == pytest.approx(repeated.apply([0.1, 0.6]), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("design", designs.DESIGNS)
def test_guarantees_hold_on_each_design(design):
    outcome = designs.simulate(design, 120)
    assert max(outcome.broken.values()) <= 0.1 + 2 * (0.09 / 120) ** 0.5
    assert min(outcome.coverage.values()) >= 0.93 - 2 * (0.065 / 120) ** 0.5


@pytest.mark.slow
def test_intervals_of_a_large_stratified_sample_are_not_needlessly_wide():
    outcome = designs.simulate("3 strata, 3,000 labels", 300)
    assert max(outcome.width.values()) <= 1.3
    assert min(outcome.proved.values()) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("law", ["lognormal", "pareto"])
def test_the_range_of_a_cost_forecast_covers_with_skewed_amounts(law):
    assert designs.cost_coverage(120, law) >= 0.93


@pytest.mark.slow
def test_calibration_intervals_are_of_use_with_down_sampled_negatives():
    found = []
    for rng in map(np.random.default_rng, range(100)):
        s = special.expit(-6 + 1.5 * rng.normal(size=30_000))
        y = rng.random(len(s)) < s
        kept = y | (rng.random(len(s)) < 0.01)
        ev = seuil.evaluate(y[kept], s[kept], sample_weight=np.where(y, 1, 100)[kept])
        one = ev.calibration().interval("intercept")
        found.append((one.estimate, one.low, one.high))
    estimate, low, high = np.transpose(found)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.88
    assert np.median(high - low) <= 1.5 * np.ptp(np.quantile(estimate, [0.025, 0.975]))


@pytest.mark.slow
def test_paired_tests_and_net_benefit_cover_with_heavy_amounts_and_few_positives():
    assert min(paired.coverage(0.5, 30, "amounts", 300).values()) >= 0.93
    assert paired.net_benefit_coverage(30, "amounts", 300).min() >= 0.93


@pytest.mark.parametrize("goal", ["youden", "f1", "cost=1:10", "costs by row"])
def test_an_audit_without_a_positive_does_not_show_that_its_own_model_is_better(goal):
    """The audit's positives are all the old model's alerts, which flatters that model."""
    y, old, rates = audit()
    new = np.random.default_rng(0).normal(3.5 * y)
    goal = seuil.MinCost(fp=1, fn=np.full(len(y), 10.0)) if goal == "costs by row" else goal
    both = seuil.compare(y, {"old": old, "new": new}, sampling_rate=rates)
    found = both.difference("new", "old", goal, n_resamples=100)
    assert found.low < 0 < found.high  # the two models are equally good


@pytest.mark.parametrize("argument", ["sampling_rate", "sample_weight"])
@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
def test_an_engine_allows_for_an_unseen_positive_as_memory_does(argument, metric, monkeypatch):
    y, s, rates = audit()
    rng = np.random.default_rng(0)
    scores = {"old": special.expit(s - 3), "new": special.expit(rng.normal(3.5 * y) - 3)}
    column = rates if argument == "sampling_rate" else rng.lognormal(0, 1.5, len(y))
    held = seuil.compare(y, scores, **{argument: column}).differences(metric)[0]
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 1)
    monkeypatch.setattr("seuil.evaluation.frames.GROUPED_ROWS", 1)
    table = pl.LazyFrame({"y": y, "w": column, **scores})
    found = seuil.evaluate_frame(table, "y", list(scores), **{argument: "w"}).differences(metric)[0]
    assert (found.low, found.high) == pytest.approx((held.low, held.high))


def test_a_backtest_spreads_a_budget_over_the_population_when_the_sampling_rate_changes():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.05
    s, year = rng.normal(2 * y), np.repeat([2023, 2024], 10_000)
    rates = np.where((s > 1) | (year == 2023), 1, 0.01)
    kept = rng.random(len(y)) < rates
    found = seuil.backtest(y[kept], s[kept], year[kept], "top=400", sampling_rate=rates[kept])
    assert found.frame()["flagged"][-1] == pytest.approx(200, rel=0.2)
