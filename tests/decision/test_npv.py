"""A floor on the negative predictive value."""

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import seuil
from benchmarks import promises
from benchmarks.populations import flat, population
from seuil.decision.fixed_sequence import STARTS, starting_ranks
from seuil.decision.parsing import parse_goal
from seuil.presentation.text.sentences import describe
from seuil.presentation.text.words import Words
from tests import oracle
from tests.phrases import says

Y, SCORE = oracle.simulated(5000, 0.2)


def naive_unflagged(y, floor, alpha):
    """The most rows that the sequences leave unflagged, testing every rank from the bottom up."""
    ranks = np.arange(1, len(y) + 1)
    p_values = stats.binom.sf((~y).cumsum() - 1, ranks, floor)
    starts = starting_ranks(min((~y).sum() / floor, len(y)), floor, alpha)
    level, best = 0, None
    for start, end, (_, share) in zip(starts, [*starts[1:], np.inf], STARTS, strict=True):
        level += share * alpha
        for rank in ranks[(ranks >= start) & (ranks < end)]:
            if p_values[rank - 1] > level:
                level = 0
                break
            best = rank if rank < len(y) and y[rank] else best
    return best


@pytest.mark.parametrize("floor", [0.9, 0.97, 0.99])
@pytest.mark.parametrize("seed", range(12))
def test_the_choice_is_that_of_binomial_tests_at_every_rank(floor, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(1500) < (1 - floor) * np.geomspace(0.3, 8, 1500)
    choice = seuil.evaluate(y, np.arange(1500)).choose(seuil.MinNPV(floor))
    assert (choice.point.unflagged if choice else None) == naive_unflagged(y, floor, 0.1)


@pytest.mark.slow
@given(oracle.samples())
def test_any_rows_give_a_threshold_that_shows_the_floor_or_a_reason(sample):
    y, score, counts = sample
    ev = seuil.evaluate(y, score, counts=counts and [20 * count for count in counts])
    for level in (0.9, None):
        choice = ev.choose(seuil.MinNPV(0.7, confidence_level=level))
        assert choice.point.npv >= 0.7 - 1e-9 if choice else choice.shortfall.reason


def test_without_a_guarantee_it_is_the_highest_threshold_that_shows_the_floor():
    choice = seuil.evaluate(Y, SCORE).choose(seuil.MinNPV(0.97, confidence_level=None))
    shown = [t for t in SCORE[Y] if (t > SCORE).any() and (~Y[t > SCORE]).mean() >= 0.97]
    assert oracle.lowest_flagged(SCORE, choice.threshold) == max(shown)


def test_it_is_spelt_combined_saved_and_put_in_words(tmp_path):
    assert parse_goal("NPV=99%") == seuil.MinNPV(0.99)
    ev = seuil.evaluate(Y, SCORE)
    for text in ("npv=0.97", "f1,npv=0.97", "npv=0.97,recall=0.9"):
        choice = ev.choose(text)
        assert choice.point.npv > 0.97
        assert choice.interval("npv").low < choice.expected.point.npv < choice.interval("npv").high
        choice.save(tmp_path / "choice.json")
        assert seuil.Choice.load(tmp_path / "choice.json").message == choice.message
        assert says(describe(choice, "fr"), "decision.floor-npv", "fr")


def test_an_unmet_floor_says_what_can_be_proved_and_what_it_would_take():
    y, score = np.arange(300) >= 200, np.arange(300)
    shortfall = seuil.evaluate(y, score).choose("npv=0.999").shortfall
    assert (shortfall.reason, shortfall.best_bound) == ("too-few-rows", 0.98)
    times = 1 + np.ceil(shortfall.more_negatives / 200)
    assert seuil.evaluate(y, score, counts=np.full(300, times)).choose("npv=0.999").met
    assert seuil.evaluate([1, 1], [1, 2]).choose("npv=0.9").shortfall.reason == "no-negatives"


def test_a_floor_that_flagging_nothing_would_keep_is_pointed_out():
    ev = seuil.evaluate(Y, SCORE)
    assert says(ev.choose("npv=0.7").message, "decision.npv-trivial", npv=f"{(~Y).mean():.2%}")
    assert not says(ev.choose("npv=0.97").message, "decision.npv-trivial")


def test_a_value_close_to_one_is_shown_with_enough_digits():
    found = seuil.evaluate([0, 1, 1], [0, 0, 1], counts=[9962, 38, 50]).interval("npv", threshold=1)
    assert Words().interval(found, 2).startswith("0.9962 [0.994")


def test_labels_are_drawn_and_counted_for_it():
    assert seuil.sample_size("npv=0.9", expected=0.95) == seuil.sample_size("recall=0.9", 0.95)
    drawn = seuil.sample(SCORE, 2000, goal="npv=0.95", rng=0)
    assert says(drawn.message, "labelling.needs-npv")
    ev = seuil.evaluate(Y[drawn.rows], SCORE[drawn.rows], sampling_rate=drawn.sampling_rate)
    assert (~Y[~ev.choose("npv=0.95").flag(SCORE)]).mean() >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
@pytest.mark.parametrize("shape", ["bell", "hidden positives", "flat"])
def test_the_floor_is_broken_no_more_often_than_its_confidence_level_allows(shape, design):
    world = flat(0.1) if shape == "flat" else population(shape, 0.1)
    found = promises.broken_npv(world, 200, design, 200)
    assert found["broken"] <= 0.13
    assert shape == "flat" or found["met"] > 0.25  # so that the test is not vacuous


@pytest.mark.slow
def test_the_floor_holds_when_few_of_the_low_scores_are_labelled():
    world, rng, broken, met = population("hidden positives", 0.1), np.random.default_rng(0), 0, 0
    cut = world.threshold_at_recall(0.5)
    floor = seuil.MinNPV(world.at("npv", world.threshold_at_recall(0.7)))
    for _ in range(200):
        y, score = world.draw(rng, 2000).values()
        rate = np.where(score >= cut, 1, 0.05)
        kept = rng.random(len(y)) < rate
        if choice := seuil.evaluate(y[kept], score[kept], sampling_rate=rate[kept]).choose(floor):
            met, broken = met + 1, broken + (not floor.holds(world.at("npv", choice.threshold)))
    assert broken <= 26
    assert met > 50
