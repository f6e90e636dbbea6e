import json
import math
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

import seuil
from benchmarks import paired
from seuil.presentation.text.sentences import describe
from seuil.presentation.text.words import Words
from tests.phrases import says

RNG = np.random.default_rng(0)
Y = RNG.random(3000) < 0.1
OLD = np.round(1 / (1 + np.exp(3 - RNG.normal(size=3000) - 1.5 * Y)), 2)
NEW = 1 / (1 + np.exp(3.5 - RNG.normal(size=3000) - 2.5 * Y))
AMOUNT = RNG.lognormal(3, 1, 3000) * (RNG.random(3000) < 0.9)
MODELS, THRESHOLDS = {"old": OLD, "new": NEW}, {"old": 0.2, "new": 0.15}


def bounds(compared):
    return compared.frame().select("estimate", "low", "high", "p_value").to_numpy()


@pytest.mark.parametrize("weight", [None, AMOUNT])
def test_figures_and_swap_set_are_those_of_a_count(weight):
    compared = seuil.compare(Y, MODELS, sample_weight=weight).at(THRESHOLDS)
    old, new = OLD >= 0.2, NEW >= 0.15
    frame = compared.frame()
    for column, flags in (("first_value", new), ("second_value", old)):
        shares = (f(Y, flags, sample_weight=weight) for f in (sk.precision_score, sk.recall_score))
        assert frame[column].to_list() == pytest.approx([*shares, flags.sum()])
    assert np.allclose(frame["estimate"], frame["first_value"] - frame["second_value"])
    assert frame["better"].to_list() == ["new", "new", None]
    listed, swaps = compared.swapped_rows(), compared.swap_set().to_dicts()
    for swap, name, only in zip(swaps, ("new", "old"), (new & ~old, old & ~new), strict=True):
        assert (swap["flagged_by"], swap["rows"]) == (name, only.sum())
        assert swap["positives"] == Y[only].sum()
        assert listed.filter(flagged_by=name)["row"].to_list() == np.flatnonzero(only).tolist()
        assert f"{name} flags {only.sum()} rows" in compared.message
        assert f"dont {Y[only].sum()} positives" in describe(compared, "fr")
        if weight is not None:
            assert swap["positive_weight"] == pytest.approx(weight[only & Y].sum())
    assert ("weighted by" in compared.message) == (weight is not None)


@pytest.mark.parametrize(("gained", "lost"), [(5, 0), (9, 1), (20, 10), (60, 35), (12, 12)])
def test_recall_is_tested_much_as_by_mcnemars_exact_test(gained, lost):
    sizes = [gained, lost, 300, 300, 500]
    y, new, old = (np.repeat(v, sizes) for v in ([1, 1, 1, 1, 0], [1, 0, 1, 0, 1], [0, 1, 1, 0, 1]))
    recall = seuil.compare(y, {"old": old, "new": new}).at(1).differences[1]
    exact = stats.binomtest(gained, gained + lost).pvalue
    assert 0.95 * exact <= recall.p_value <= exact + 0.05


def test_a_large_sample_has_the_intervals_of_the_bootstrap():
    cells = np.array([80_000, 900, 1200, 1500, 3000, 400, 700, 2500])
    y, new, old = (np.arange(8) & bit > 0 for bit in (4, 2, 1))
    drawn = np.random.default_rng(0).multinomial(cells.sum(), cells / cells.sum(), 20_000)
    hits = [drawn @ (y & flags) for flags in (new, old)]
    gaps = [
        hits[0] / (drawn @ new) - hits[1] / (drawn @ old),
        (hits[0] - hits[1]) / (drawn @ y),
        drawn @ new - drawn @ old,
    ]
    found = seuil.compare(y, {"old": old, "new": new}, counts=cells).at(1).differences
    for each, gap in zip(found, gaps, strict=True):
        expected = np.quantile(gap, [0.025, 0.975])
        assert [each.low, each.high] == pytest.approx(expected, abs=0.1 * gap.std())


@given(st.lists(st.tuples(*[st.booleans()] * 3, st.integers(1, 30)), min_size=1, max_size=12))
def test_counts_order_and_the_scale_of_weights_change_nothing(rows):
    y, old, new, counts = map(np.array, zip(*rows, strict=True))
    both = seuil.compare(y, {"old": old, "new": new}, counts=counts)
    compared = both.at(1)
    y, old, new = (np.repeat(column, counts)[::-1] for column in (y, old, new))
    again = seuil.compare(y, {"old": old, "new": new}, sample_weight=np.full(len(y), 0.25)).at(1)
    assert bounds(again) == pytest.approx(bounds(compared), nan_ok=True, abs=1e-9)
    mirrored = bounds(both.at({"new": 1, "old": 1}))[:, [0, 2, 1, 3]] * [-1, -1, -1, 1]
    assert mirrored == pytest.approx(bounds(compared), nan_ok=True, abs=1e-9)
    for found in compared.differences:
        if not math.isnan(found.estimate):
            assert found.low - 1e-9 <= found.estimate <= found.high + 1e-9
            assert (found.p_value < 0.05) == (found.low > 0 or found.high < 0)
    assert "nan" not in compared.message + describe(compared, "fr")
    json.dumps(compared.to_dict(), allow_nan=False)


def test_repeated_rows_of_one_customer_add_no_evidence():
    once = bounds(seuil.compare(Y, MODELS).at(THRESHOLDS))[:2]
    repeated = {name: np.repeat(score, 5) for name, score in MODELS.items()}
    both = seuil.compare(np.repeat(Y, 5), repeated, groups=np.repeat(np.arange(3000), 5))
    assert bounds(both.at(THRESHOLDS))[:2] == pytest.approx(once, abs=0.002)


def test_challengers_meet_the_first_named_model_with_holms_correction():
    both = seuil.compare(Y, MODELS | {"twin": OLD + NEW / 20})
    frame = both.at({"twin": 0.2} | THRESHOLDS).frame()
    assert frame.select("first", "second").unique(maintain_order=True).rows() == [
        ("old", "twin"),
        ("new", "twin"),
    ]
    least = frame.filter(metric="recall").sort("p_value").row(0, named=True)
    assert least["p_value"] == pytest.approx(2 * least["unadjusted_p_value"])
    assert both.at(THRESHOLDS) == seuil.compare(Y, MODELS).at(THRESHOLDS)


@pytest.mark.parametrize(
    ("thresholds", "cause"),
    [
        ({"old": 0.2}, "two or more"),
        ([0.2, 0.3], "by name"),
        ({"old": 0.2, "nwe": 0.3}, "new"),
        ({"old": 0.2, "new": math.nan}, "must be a number"),
        ({"old": 0.2, "new": [0.1, 0.2]}, "one threshold"),
    ],
)
def test_bad_thresholds_are_refused(thresholds, cause):
    with pytest.raises(seuil.InputError, match=cause):
        seuil.compare(Y, MODELS).at(thresholds)


@pytest.mark.parametrize("weight", [None, AMOUNT])
def test_a_labelled_sample_gives_the_figures_of_the_population_that_it_stands_for(weight):
    rate = np.where(OLD >= 0.2, 1, 0.25)
    times = (1 / rate).astype(int)
    sampled = seuil.compare(Y, MODELS, sample_weight=weight, sampling_rate=rate)
    whole = seuil.compare(Y, MODELS, sample_weight=weight, counts=times)
    found, expected = sampled.at(THRESHOLDS), whole.at(THRESHOLDS)
    assert bounds(found)[:, 0] == pytest.approx(bounds(expected)[:, 0])
    assert (bounds(found)[:, 1] < bounds(expected)[:, 1]).all()
    swaps = found.swap_set()
    assert swaps["rows"][0] == ((NEW >= 0.15) & (OLD < 0.2)).sum()
    population = swaps.select("population", "population_positives").rows()
    assert population == expected.swap_set().select("rows", "positives").rows()
    assert f"about {population[0][0]:,} and {population[0][1]:,}" in found.message
    for metric in ("average_precision", "brier", "f1"):
        own, counted = (each.differences(metric, n_resamples=200)[0] for each in (sampled, whole))
        assert own.high - own.low > counted.high - counted.low


@pytest.mark.parametrize("rate", [None, "rate"])
@pytest.mark.parametrize("weight", [None, "amount"])
def test_a_table_in_its_engine_gives_the_same_tests(weight, rate, monkeypatch):
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 100)
    monkeypatch.setattr("seuil.evaluation.frames.GROUPED_ROWS", 100)
    table = pl.DataFrame({"y": Y, "amount": AMOUNT, "rate": np.where(Y, 1, 0.3)} | MODELS)
    relation = pytest.importorskip("duckdb").from_arrow(table.to_arrow())
    summarised = seuil.evaluate_frame(
        relation, "y", ["old", "new"], sample_weight=weight, sampling_rate=rate
    )
    assert not summarised["old"].source.in_memory
    both = seuil.compare(
        Y, MODELS, sample_weight=weight and table[weight], sampling_rate=rate and table[rate]
    )
    assert bounds(summarised.at(THRESHOLDS)) == pytest.approx(bounds(both.at(THRESHOLDS)), abs=1e-3)
    assert (
        summarised.at(THRESHOLDS).message.splitlines()[3:]
        == both.at(THRESHOLDS).message.splitlines()[3:]
    )
    for metric in paired.OF_SCORES:
        found, expected = (each.differences(metric)[0] for each in (summarised, both))
        assert (found.low, found.high) == pytest.approx((expected.low, expected.high))


def test_it_is_drawn_pickled_and_put_on_the_page():
    both = seuil.compare(Y, MODELS)
    compared = both.at(THRESHOLDS)
    assert pickle.loads(pickle.dumps(compared)) == compared
    assert "old" in " ".join(compared.plot().to_dict()["title"]["text"])
    page = seuil.report(both, threshold={"new": 0.15, "old": 0.2})
    assert page.assessment.at_thresholds == both.at({"new": 0.15, "old": 0.2})
    assert page.assessment.at_thresholds.message.splitlines()[1] in page.html
    with pytest.raises(seuil.InputError, match="'new' has no threshold"):
        seuil.report(both, threshold={"old": 0.2})


@pytest.mark.parametrize("weight", [None, AMOUNT])
@pytest.mark.parametrize(
    ("metric", "options", "reference"),
    [
        ("brier", {}, sk.brier_score_loss),
        ("gini", {}, lambda *rows, **more: 2 * sk.roc_auc_score(*rows, **more) - 1),
        ("partial_auc", {"max_fpr": 0.2}, sk.roc_auc_score),
    ],
)
def test_brier_gini_and_partial_auc_are_compared(metric, options, reference, weight):
    both = seuil.compare(Y, MODELS, sample_weight=weight)
    old, new = (reference(Y, score, sample_weight=weight, **options) for score in (OLD, NEW))
    found = both.difference("new", "old", metric, **options)
    assert (found.estimate, found.better) == (pytest.approx(new - old), "new")
    drawn = both.difference("new", "old", metric, method="bootstrap", **options)
    assert drawn.high - drawn.low == pytest.approx(found.high - found.low, rel=0.15)


def test_the_brier_test_is_students_on_squared_errors_and_needs_probabilities():
    found = seuil.compare(Y, {"logit": 9 * NEW} | MODELS).differences("brier")
    expected = stats.ttest_rel((NEW - Y) ** 2, (OLD - Y) ** 2)
    assert found[2].statistic == pytest.approx(expected.statistic, rel=0.005)
    assert [math.isnan(each.estimate) for each in found] == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("design", paired.DESIGNS)
def test_intervals_cover_the_true_differences(design):
    assert min(paired.coverage(0.5, 100, design, 200).values()) >= 0.91


def test_the_command_tests_every_metric_of_the_scores(run_cli, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.2
    scores = {"a": (rng.random(400) + 0.2 * y) / 2, "b": (rng.random(400) + 0.5 * y) / 2}
    pl.DataFrame({"y": y, **scores}).write_parquet(path := tmp_path / "scores.parquet")
    command = "evaluate", path, "--label", "y", "--score", "a", "--score", "b"
    found = {d["metric"]: d for d in json.loads(run_cli(*command, "--json").out)["differences"]}
    for metric in ("gini", "partial_auc", "brier"):
        expected = seuil.compare(y, scores).difference("b", "a", metric)
        assert found[metric]["p_value"] == pytest.approx(expected.p_value)
    assert says(run_cli(*command).out, "summary.better", metric=Words().metric("brier"), name="b")
