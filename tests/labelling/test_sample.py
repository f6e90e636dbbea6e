import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import seuil
from seuil.presentation import describe
from tests.phrases import says

GOALS = [
    *(None, "precision=0.9", "precision=1", "recall=0.9", "fpr=0.01", "f1", "cost=1:5", "youden"),
    *("npv=0.99", "mcc", "top=5", "top=50%", "f0.5,precision=0.8", "precision=0.5,recall=0.5"),
    seuil.MinPrecision(0.8, confidence_level=None),
]


def pool(rows=50_000, share=0.02, gap=3.3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < share
    return y, rng.normal(size=rows) + gap * y


def revealed(y, rows):
    known = np.full(len(y), np.nan)
    known[rows] = y[rows]
    return known


def second_round(y, scores, goal, sizes=(60, 240), rng=0):
    pilot = seuil.sample(scores, sizes[0], goal=goal, rng=rng)
    return seuil.sample(scores, sizes[1], goal=goal, y_true=revealed(y, pilot.rows), rng=rng)


@pytest.mark.parametrize("goal", GOALS, ids=str)
@given(
    rows=st.sampled_from([1, 2, 7, 60, 3000]),
    size=st.integers(1, 80),
    levels=st.sampled_from([1, 2, 10, 10**6]),
    labelled=st.sampled_from([0, 0.02, 1]),
    share=st.sampled_from([0, 0.05, 1]),
)
def test_each_rate_is_the_share_drawn_from_a_range_of_scores(
    goal, rows, size, levels, labelled, share
):
    rng = np.random.default_rng(size)
    scores = np.floor(levels * rng.random(rows) ** 6)
    known = np.where(rng.random(rows) < labelled, scores >= np.quantile(scores, 1 - share), np.nan)
    drawn = seuil.sample(scores, size, goal=goal, y_true=known * (share > 0))
    assert len(set(drawn.rows)) == len(drawn) == min(size, rows)
    assert np.array_equal(drawn.labelled, ~np.isnan(known[drawn.rows]))
    above = np.inf
    for stratum in drawn.strata:
        members = (scores >= stratum.lowest_score) & (scores < above)
        own = members[drawn.rows]
        assert stratum.population == members.sum() >= own.sum() == stratum.sampled > 0
        assert (drawn.sampling_rate[own] == own.sum() / members.sum()).all()
        above = stratum.lowest_score
    assert above == scores.min()
    assert describe(drawn, "fr") != drawn.message


def test_each_row_is_drawn_as_often_as_its_rate_says():
    scores = np.arange(300) // 7
    samples = [seuil.sample(scores, 40, rng=seed) for seed in range(1000)]
    rates = np.zeros(300)
    for drawn in samples:
        rates[drawn.rows] = drawn.sampling_rate
    counts = np.bincount(np.concatenate([drawn.rows for drawn in samples]))
    deviations = (counts - 1000 * rates) ** 2 / (1000 * rates * (1 - rates))
    assert stats.chi2.sf(deviations.sum(), 300) > 0.001


def test_a_later_round_with_the_same_seed_is_a_new_draw():
    y, scores = pool()
    first = seuil.sample(scores, 200, goal="recall=0.9")
    second = seuil.sample(scores, 200, goal="recall=0.9", y_true=revealed(y, first.rows))
    assert second.labelled.sum() < 8


def test_a_pool_of_many_blocks_is_drawn_from_correctly(monkeypatch):
    monkeypatch.setattr("seuil.labelling.pool._BLOCK_ROWS", 999)
    for scores in (pool()[1], np.arange(50_000)):
        drawn = seuil.sample(scores, 600, goal="top=400")
        top = drawn.strata[0]
        assert 380 <= top.population == top.sampled <= 430
        assert set(np.argsort(-scores)[: top.population]) < set(drawn.rows)


def test_only_the_order_of_the_scores_matters():
    y, scores = pool()
    drawn = [second_round(y, each, "precision=0.9") for each in (scores, np.exp(scores) - 40)]
    assert np.array_equal(drawn[0].rows, drawn[1].rows)


def test_rows_come_in_random_order_and_the_seed_changes_them():
    _, scores = pool()
    drawn = seuil.sample(scores, 500)
    assert abs(stats.spearmanr(np.arange(500), scores[drawn.rows]).statistic) < 0.15
    assert drawn == seuil.sample(scores, 500) != seuil.sample(scores, 500, rng=1)
    assert json.loads(json.dumps(drawn.to_dict()))["rows"] == drawn.rows.tolist()


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_earlier_labels_put_the_top_stratum_near_the_threshold(share):
    y, scores = pool(share=share)
    precision = y[np.argsort(-scores)].cumsum() / np.arange(1, len(y) + 1)
    best = np.flatnonzero(precision >= 0.8).max()
    tops = [second_round(y, scores, "precision=0.8", rng=seed).strata[0] for seed in range(9)]
    assert min(top.sampled for top in tops) > 220
    assert 0.8 < np.median([top.population for top in tops]) / best < 1.3


def test_earlier_labels_are_read_in_any_spelling():
    y, scores = pool(2000)
    known = revealed(y, seuil.sample(scores, 100).rows)
    words = [None if np.isnan(value) else ["ok", "spam"][int(value)] for value in known]
    wanted = seuil.sample(scores, 50, goal="f1", y_true=known)
    for column in (words, pd.Series(words), pl.Series(words)):
        assert seuil.sample(scores, 50, goal="f1", y_true=column, pos_label="spam") == wanted
    for column in (pd.Series(known).astype("boolean"), pl.Series(known), list(known)):
        assert seuil.sample(scores, 50, goal="f1", y_true=column) == wanted


def test_the_message_gives_the_labels_that_a_recall_floor_takes():
    _, scores = pool()
    # 0.9 ** 22 is the first power of 0.9 under 0.1.
    for goal in (None, "precision=0.9", "recall=0.9"):
        assert "2,200" in seuil.sample(scores, 300, goal=goal).message
    assert says(seuil.sample(scores, 300, goal="recall=0.9").message, "labelling.recall-enough")
    assert "too small" not in seuil.sample(scores, 3000, goal="recall=0.9").message


def test_the_message_says_when_the_first_round_found_no_positive():
    y, scores = pool()
    drawn = second_round(np.zeros_like(y), scores, "precision=0.9")
    assert drawn.rough_prevalence is None
    assert "No earlier label is positive" in drawn.message
    assert "No earlier label" not in second_round(y, scores, "precision=0.9").message


def test_no_recall_is_announced_when_hardly_an_unflagged_row_is_labelled(tmp_path):
    scores = np.append(np.linspace(9, 8, 200), np.linspace(2, 0, 10))
    y = (np.arange(210) < 200) & (np.arange(210) % 40 != 20)
    sparse = seuil.evaluate(y, scores, sampling_rate=np.repeat([0.05, 1e-5], [200, 10]))
    choice = sparse.choose("precision=0.9")
    choice.save(tmp_path / "choice.json")
    assert "to estimate recall (95% CI 1% to 100%)" in choice.message
    assert "Expected recall" not in choice.message
    assert "misses" not in choice.message
    assert "estimer le rappel" in describe(choice, "fr")
    log = np.append(np.linspace(9, 8, 40), np.linspace(2, 0, 10_000))
    period = seuil.monitor(tmp_path / "choice.json", log, ["2025-01-01"] * len(log)).periods[0]
    assert period.implied_precision == pytest.approx(0.975, abs=0.02)
    assert np.isnan(period.implied_recall)

    dense = seuil.evaluate(y, scores, sampling_rate=np.repeat([0.05, 0.01], [200, 10]))
    assert "Expected recall" in dense.choose("precision=0.9").message


def test_the_cells_of_the_population_add_up_to_its_size():
    # Rounded one by one, these cells would add up to 99.
    y, scores = [1, 0, 1, 0], [4, 3, 2, 1]
    ev = seuil.evaluate(y, scores, sampling_rate=1 / np.array([10.3, 20.3, 30.2, 39.2]))
    assert "out of 100" in ev.choose("f1", threshold=2.5).message


def test_the_message_gives_the_positives_that_a_precision_floor_takes():
    y, scores = pool()
    drawn = second_round(y, scores, "precision=0.9")
    top = drawn.strata[0]
    needed = int(stats.binom.isf(0.1, top.sampled, 0.9)) + 1
    assert says(drawn.message, "labelling.top-proves", positives=needed)
    assert f"The {(scores >= top.lowest_score).sum():,} highest" in drawn.message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(({"size": size}, "whole number") for size in (0, -1, 0.1, np.inf, "9", None, True)),
        ({"y_score": []}, "empty"),
        ({"y_score": [1, np.nan, 3]}, "row 1"),
        ({"y_true": [1, 0]}, "3 rows"),
        ({"y_true": ["a", None, "b"]}, "pos_label"),
        ({"goal": "precison=0.9"}, "Did you mean"),
        ({"rng": -1}, "seed"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(seuil.InputError, match=cause):
        seuil.sample(**{"y_score": [1, 2, 3], "size": 2} | arguments)


@pytest.mark.slow
def test_with_no_goal_a_third_of_the_labels_match_a_uniform_sample():
    y, scores = pool(100_000, share=0.01, gap=2.6)
    threshold, rng = np.median(scores[y]), np.random.default_rng(0)

    def figures(rows, weights=None):
        ev = seuil.evaluate(y[rows], scores[rows], sample_weight=weights)
        return ev.at(threshold).recall, ev.average_precision

    drawn = (seuil.sample(scores, 500, rng=seed) for seed in range(300))
    ours = [figures(each.rows, 1 / each.sampling_rate) for each in drawn]
    uniform = [figures(rng.choice(len(y), 1500, replace=False)) for _ in range(300)]
    errors = [
        np.mean(np.subtract(each, figures(slice(None))) ** 2, axis=0) for each in (ours, uniform)
    ]
    assert (errors[0] < errors[1]).all()
