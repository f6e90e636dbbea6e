import numpy as np
import pytest
from scipy import special, stats

from seuil.inference import dispersion, sequential
from seuil.inference.proportions import WeightedCount
from seuil.inference.sequential import Bound, FallTest, start_weights

FLOOR = Bound(special.logit(0.7))


def fall_test(hits, misses, weights=(1, 1), cycle=1):
    sides = (np.asarray(side, dtype=float) for side in (hits, misses))
    counts = (WeightedCount(n, n).times(w) for n, w in zip(sides, weights, strict=True))
    return FallTest(*counts, cycle)


def episodes(hits, rows, bound=FLOOR, cycle=1):
    return fall_test(hits, np.subtract(rows, hits), cycle=cycle).episodes(bound, 0.04)


def naive_first_alarm(hits, rows, bound, alpha):
    lower = bound / (bound + (1 - bound) * sequential._ODDS[:, np.newaxis])
    ratios = stats.binom.pmf(hits, rows, lower) / stats.binom.pmf(hits, rows, bound)
    weights = start_weights(len(hits)) * (1 - sequential._FIRST_STEP_WEIGHT)
    weights[0] += sequential._FIRST_STEP_WEIGHT
    for now in range(len(hits)):
        mixed = [sequential._ODDS_WEIGHTS @ ratios[:, s : now + 1].prod(1) for s in range(now + 1)]
        if weights[: now + 1] @ mixed >= 1 / (alpha * sequential._CALIBRATION):
            return [now]
    return []


def test_the_weights_add_up_to_one_at_most():
    assert sequential._ODDS_WEIGHTS.sum() == pytest.approx(1)
    assert 0.999 < start_weights(10**5).sum() < 1


@pytest.mark.parametrize("seed", range(20))
def test_without_overdispersion_the_alarm_follows_binomial_likelihood_ratios(seed, monkeypatch):
    monkeypatch.setattr(dispersion, "_PRIOR", np.where(dispersion.TAUS > 0, 1e-300, 1))
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 150, 15)
    hits = rng.binomial(rows, np.where(np.arange(15) < 6, 0.7, 0.6))
    shown = [each.shown for each in episodes(hits, rows)[:1]]
    assert shown == naive_first_alarm(hits, rows, 0.7, 0.04)


@pytest.mark.parametrize("tau", [0, 0.1, 0.35])
def test_the_ordinary_variation_is_estimated_despite_a_real_change(tau):
    rng = np.random.default_rng(0)
    levels = np.where(np.arange(200) < 120, 1, -1) + tau * rng.normal(size=200)
    hits = rng.binomial(5000, special.expit(levels))
    posterior = dispersion.tau_posterior(np.array([hits, 5000.0 - hits]), np.ones((2, 200)))
    assert dispersion.TAUS[posterior[:, -1].argmax()] == tau


def test_misses_that_stand_for_twenty_rows_count_as_the_few_that_they_are():
    hits, misses = [90, 80, 70, 40], [1, 2, 6, 9]
    weighted = fall_test(hits, misses, (1, 20)).episodes(Bound(special.logit(0.8)), 0.04)
    assert weighted == episodes(hits, np.add(hits, misses), Bound(special.logit(80 / 81))) != []


def test_an_episode_lasts_until_the_proportion_is_shown_to_be_back():
    assert episodes([70] * 8 + [40, 54, 66, 68], 100) == [(8, 8, 12, False)]
    assert episodes([70] * 8 + [40, 44, 76, 78, 41], 100) == [(8, 8, 10, True), (12, 12, 13, False)]


def test_a_step_with_no_row_neither_dates_nor_shows_a_fall():
    assert episodes([0, 0, 30, 0], [0, 0, 100, 0]) == [(2, 2, 4, False)]


@pytest.mark.parametrize("cycle", [1, 7])
@pytest.mark.parametrize("seed", range(5))
def test_later_steps_never_change_when_an_episode_was_shown(seed, cycle):
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.choice([1.2, 0.2], 6), 15) + 0.15 * rng.normal(size=90)
    hits = rng.binomial(300, special.expit(levels))
    shown = [each.shown for each in episodes(hits, 300, cycle=cycle)]
    for stop in range(1, 90, 4):
        sooner = [each.shown for each in episodes(hits[:stop], 300, cycle=cycle)]
        assert sooner == [step for step in shown if step < stop]


@pytest.mark.parametrize(("tau", "weekend"), [(0, 0), (0.2, 0), (0, 0.6), (0, -0.6), (0.2, 0.6)])
def test_days_at_the_floor_seldom_raise_an_alarm_however_they_vary(tau, weekend):
    rng = np.random.default_rng(0)
    offsets = tau * rng.normal(size=(100, 56)) + weekend * (np.arange(56) % 7 >= 5)
    shares = special.expit(FLOOR.level + offsets)
    hits = rng.binomial(3000, shares - shares.mean() + 0.7)
    assert sum(bool(episodes(run, 3000, cycle=7)) for run in hits) <= 5


def test_a_steady_share_seldom_falls_even_against_a_small_reference():
    rng, alarms = np.random.default_rng(0), 0
    for hits in np.maximum(rng.binomial(500, 0.02, 200), 1):
        bound = Bound(np.log(hits / (500 - hits)), 1 / hits + 1 / (500 - hits))
        alarms += bool(episodes(rng.binomial(4000, 0.02, 24), 4000, bound))
    assert alarms <= 10


@pytest.mark.parametrize(("share", "shown"), [(0.005, True), (0.0085, False)])
def test_a_fall_must_be_large_enough_to_matter(share, shown):
    bound = Bound(special.logit(0.01), tolerance=np.log(1.25))
    assert bool(episodes(np.repeat([1e4, 1e6 * share], 20), 1e6, bound)) == shown


def test_the_p_value_of_one_look_is_the_binomial_tail_while_steps_are_few():
    found = fall_test([70, 58], [30, 42]).p_value(FLOOR, 1)
    assert found == pytest.approx(stats.binom.cdf(58, 100, 0.7))
