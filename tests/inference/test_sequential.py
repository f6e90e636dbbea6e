import numpy as np
import pytest
from scipy import stats

from seuil.inference import sequential
from seuil.inference.proportions import WeightedCount
from seuil.inference.sequential import proportion_falls, rate_change, start_weights


def counts(hits, misses, weights=(1, 1)):
    return [
        tuple(WeightedCount(n, n).times(w) for n, w in zip(pair, weights, strict=True))
        for pair in zip(hits, misses, strict=True)
    ]


def naive_first_alarm(hits, rows, bound, alpha):
    lower = bound / (bound + (1 - bound) * sequential._ODDS[:, np.newaxis])
    ratios = stats.binom.pmf(hits, rows, lower) / stats.binom.pmf(hits, rows, bound)
    for now in range(len(hits)):
        mixed = [sequential._ODDS_WEIGHTS @ ratios[:, s : now + 1].prod(1) for s in range(now + 1)]
        if start_weights(now + 1) @ mixed >= 1 / alpha:
            return [now]
    return []


def test_the_weights_add_up_to_one_at_most():
    assert sequential._ODDS_WEIGHTS.sum() == pytest.approx(1)
    assert 0.999 < start_weights(10**5).sum() < 1


@pytest.mark.parametrize("seed", range(20))
def test_the_alarm_comes_when_the_sum_of_binomial_likelihood_ratios_says(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 150, 15)
    hits = rng.binomial(rows, np.where(np.arange(15) < 6, 0.7, 0.6))
    found = proportion_falls(counts(hits, rows - hits), 0.7, 0.04)
    assert [each.shown for each in found[:1]] == naive_first_alarm(hits, rows, 0.7, 0.04)


def test_misses_that_stand_for_twenty_rows_count_as_the_few_that_they_are():
    hits, misses = [90, 80, 70, 40], [1, 2, 6, 9]
    weighted = proportion_falls(counts(hits, misses, (1, 20)), 0.8, 0.04)
    assert weighted == proportion_falls(counts(hits, misses), 80 / 81, 0.04) != []


def test_a_fall_that_goes_on_is_shown_again_on_less_evidence():
    hits = np.array([70, 70, 40, 54, 54])
    assert proportion_falls(counts(hits, 100 - hits), 0.7, 0.04) == [(2, 2), (3, 3), (4, 4)]
    assert proportion_falls(counts([70, 54], [30, 46]), 0.7, 0.04) == []


def test_a_period_with_no_row_neither_dates_nor_shows_a_fall():
    assert proportion_falls(counts([0, 0, 30, 0], [0, 0, 70, 0]), 0.7, 0.04) == [(2, 2)]


def test_sound_periods_seldom_raise_an_alarm_however_often_one_looks():
    hits = np.random.default_rng(0).binomial(300, 0.7, (100, 40))
    assert sum(bool(proportion_falls(counts(run, 300 - run), 0.7, 0.04)) for run in hits) <= 4


def test_a_steady_rate_seldom_changes_even_against_a_small_reference():
    rng, rows = np.random.default_rng(0), np.full(24, 4000.0)
    runs = ((rng.binomial(4000, 0.02, 24), (rng.binomial(500, 0.02), 500)) for _ in range(200))
    assert sum(rate_change(n, rows, first, 1, 0.05) is not None for n, first in runs) <= 10


@pytest.mark.parametrize(("times", "shown"), [(0.5, True), (1.15, False), (1.5, True)])
def test_a_rate_must_move_enough_to_matter(times, shown):
    found = rate_change(np.array([1e4, 1e4 * times]), np.full(2, 1e6), (1e4, 1e6), 1.25, 0.01)
    assert found == ((1, 1) if shown else None)
