"""A floor that is chosen on a steered sample holds in the pool, and keeps most of the recall."""

import numpy as np
import pytest

import seuil

ROWS, FLOOR, GOAL = 30_000, 0.8, "precision=0.8"
RANK = np.arange(ROWS)
#: The scores of rows in order of rank, and each row's chance of being positive.
POOLS = {
    "falling": (-RANK, 1 / (1 + (RANK / 1500) ** 4)),
    "ten levels": (10 - np.floor(np.log2(1 + RANK / 60)), 1 / (1 + (RANK / 1500) ** 4)),
    "wrong top": (-RANK, (RANK > 40) / (1 + (RANK / 1500) ** 4)),
    "just under the floor": (-RANK, np.where(RANK < 1500, FLOOR - 0.003, 0.002)),
    "just under, then a slope": (-RANK, np.interp(RANK, [900, 3000], [FLOOR - 0.003, 0.002])),
}


def two_rounds(name, runs):
    """For each run, the rows that are flagged and their positives; then the most attainable."""
    scores, chances = POOLS[name]
    y = np.diff(np.floor(np.cumsum(chances)), prepend=0) > 0
    outcomes = []
    for seed in range(runs):
        known = np.full(ROWS, np.nan)
        pilot = seuil.sample(scores, 60, goal=GOAL, rng=seed).rows
        known[pilot] = y[pilot]
        main = seuil.sample(scores, 240, goal=GOAL, y_true=known, rng=seed)
        ev = seuil.evaluate(y[main.rows], scores[main.rows], sampling_rate=main.sampling_rate)
        choice = ev.choose(GOAL)
        flags = choice.flag(scores) if choice.met else []
        outcomes.append((len(y[flags]), y[flags].sum()))
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    found = y.cumsum()[ends]
    return *np.transpose(outcomes), found[found >= FLOOR * (ends + 1)].max(initial=0)


@pytest.mark.slow
def test_two_rounds_keep_the_floor_and_most_of_the_attainable_recall():
    shares = []
    for name in ("falling", "ten levels", "wrong top"):
        flagged, found, attainable = two_rounds(name, 50)
        assert np.mean(found < FLOOR * flagged) <= 0.1
        shares.append(found.mean() / attainable)
    assert np.mean(shares) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("name", ["just under the floor", "just under, then a slope"])
def test_a_floor_that_no_threshold_keeps_is_seldom_promised(name):
    flagged, _, attainable = two_rounds(name, 200)
    assert attainable == 0
    assert np.mean(flagged > 0) <= 0.1


@pytest.mark.parametrize("step", [1, 0.1])
def test_the_threshold_stays_above_tied_scores_that_got_no_label(step):
    scores = step * np.repeat([10, 5, 1], [200, 5, 5])
    rates = np.repeat([0.2, 1e-4], [200, 10])
    choice = seuil.evaluate(rates == 0.2, scores, sampling_rate=rates).choose(GOAL)
    assert choice.flag(step * np.array([9, 10])).tolist() == [False, True]


def test_a_round_does_not_repeat_the_draw_that_steers_it():
    rounds = [seuil.sample(RANK, 60, goal="top=3000").rows]
    for _ in range(2):
        known = np.where(np.isin(RANK, rounds[-1]), 1, np.nan)
        rounds.append(seuil.sample(RANK, 60, goal="top=3000", y_true=known).rows)
    assert len(np.intersect1d(*rounds[1:])) < 10


def test_the_top_stratum_is_covered_evenly_and_each_row_has_the_stated_chance():
    scores, runs = -np.arange(300), 600
    drawn = np.zeros((runs, len(scores)))
    for seed in range(runs):
        sample = seuil.sample(scores, 40, goal="top=70", rng=seed)
        drawn[seed, sample.rows] = 1
    top = sample.strata[0]
    rate = top.sampled / top.population
    chances = drawn[:, : top.population].mean(axis=0)
    assert np.abs(chances - rate).max() < 4 * np.sqrt(rate * (1 - rate) / runs)
    # A simple random sample would give the upper half a standard deviation of 2.1 labels.
    assert drawn[:, : top.population // 2].sum(axis=1).std() < 1
