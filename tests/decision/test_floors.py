import numpy as np
import pytest
from scipy import stats

import seuil
from benchmarks import promises
from benchmarks.populations import flat, population
from seuil import MaxFPR, MinPrecision, MinRecall
from seuil.decision.fixed_sequence import STARTS, starting_ranks
from tests import oracle
from tests.phrases import says


def separated(positives, negatives=500):
    return seuil.evaluate(
        np.arange(negatives + positives) >= negatives, np.arange(negatives + positives)
    )


def test_a_recall_of_nine_tenths_needs_22_positives():
    assert separated(22).choose(MinRecall(0.9)).point.fn == 0
    choice = separated(15).choose(MinRecall(0.9))
    assert (choice.met, choice.threshold, choice.point, choice.expected) == (
        False,
        None,
        None,
        None,
    )
    assert (choice.shortfall.more_positives, choice.shortfall.more_rows) == (7, 236)
    assert says(choice.message, "decision.label-any", rows=236)
    assert choice.shortfall.best_bound == np.floor(100 * 0.1 ** (1 / 15)) / 100
    assert says(choice.message, "decision.more-positives", rows=7)
    assert choice.shortfall.best_bound == 0.85


def test_recall_and_fpr_floors_are_order_statistics():
    y, s = oracle.simulated(800)
    ev, (positives, negatives) = seuil.evaluate(y, s), (y.sum(), (~y).sum())
    needed = stats.binom.isf(0.1, positives, 0.8) + 1
    expected = oracle.best_threshold(
        y[s > 0.05], s[s > 0.05], None, lambda tp, fp, *_: tp / (tp + fp) if tp >= needed else None
    )
    assert oracle.lowest_flagged(s, ev.choose(MinRecall(0.8)).threshold) == expected
    forbidden = np.sort(s[~y])[-int(stats.binom.ppf(0.1, negatives, 0.02))]
    lowest = oracle.lowest_flagged(s, ev.choose(MaxFPR(0.02)).threshold)
    assert lowest == s[y & (s > forbidden)].min()


@pytest.mark.parametrize("seed", range(12))
def test_a_precision_floor_is_a_fixed_sequence_test_of_every_distinct_score(seed):
    y, s = oracle.simulated(200 * (seed + 1), 0.2, seed, gap=1.5)
    ev = seuil.evaluate(y, np.round(s, 2) if seed % 2 else s)
    table, starts = (
        ev.table(),
        list(zip(starting_ranks(y.sum() / 0.6, 0.6, 0.1), STARTS, strict=True)),
    )
    p_values = stats.binom.sf(table.tp - 1, table.flagged, 0.6)
    budget, reached = 0, None
    for index, gained in enumerate(np.diff(table.tp, prepend=0)):
        while starts and starts[0][0] <= table.flagged[index]:
            budget += 0.1 * starts.pop(0)[1][1]
        if p_values[index] > budget:
            budget = 0
        elif gained and budget:
            reached = table.threshold[index]
    assert oracle.lowest_flagged(table.threshold, ev.choose(MinPrecision(0.6)).threshold) == reached


def test_the_walks_share_the_whole_risk_and_no_more():
    assert sum(share for _, share in STARTS) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "positives", "design"),
    [
        (flat(0.4), 100, "plain"),
        (population("wrong top", 0.2), 100, "plain"),
        (population("heavy ties", 0.2), 30, "plain"),
        (population("bell", 0.2), 200, "weights"),
        (population("bell", 0.2), 300, "groups"),
        (population("heavy tails", 0.02), 500, "groups"),
    ],
)
def test_floors_hold_in_the_population(world, positives, design):
    broken = promises.broken_floors(world, positives, design, 200)
    assert max(broken.values()) <= 0.1 + 2 * (0.09 / 200) ** 0.5


def test_a_precision_floor_keeps_most_of_the_recall():
    world = population("bell", 0.1)
    thresholds = [
        ev.choose(MinPrecision(0.7)).threshold for ev in promises.samples(world, 1000, "plain", 20)
    ]
    assert np.mean([world.at("recall", t) for t in thresholds]) > 0.9 * world.best_recall(0.7)


def test_a_wrong_top_does_not_hide_a_floor_further_down():
    y = np.repeat([0, 1, 0], [300, 2000, 5000])
    assert seuil.evaluate(y, -np.arange(len(y))).choose(MinPrecision(0.8)).point.recall == 1


def test_expected_f1_is_free_of_the_optimism_of_the_choice():
    bias = promises.optimism(population("bell", 0.1), 30, "plain", 400)
    assert bias["point.f1"] > 0.035
    assert abs(bias["expected.f1"]) < 0.015  # 0.01, and the simulation's own error


@pytest.mark.parametrize("floor", [MinPrecision(0.97), MinRecall(0.995), MaxFPR(0.0005)], ids=str)
def test_the_floor_that_is_offered_instead_can_be_promised(floor):
    ev = seuil.evaluate(*oracle.simulated(2000))
    shortfall = ev.choose(floor).shortfall
    assert ev.choose(floor.with_bound(shortfall.best_bound)).met


@pytest.mark.parametrize(
    ("y", "goal", "reason"),
    [
        ([0, 0, 0], "f1", "no-positives"),
        ([0, 0, 0], "precision=0.5", "no-positives"),
        ([1, 1, 1], "youden", "no-negatives"),
        ([1, 1, 1], "fpr=0.1", "no-negatives"),
        ([1, 0, 0, 0] * 50, "precision=0.9", "out-of-reach"),
        ([0] * 100 + [1] * 100, "top=5,recall=0.5", "conflict"),
    ],
)
def test_an_unmet_goal_says_why(y, goal, reason):
    choice = seuil.evaluate(y, np.arange(len(y))).choose(goal)
    assert (choice.met, choice.shortfall.reason) == (False, reason)
    assert choice.message in repr(choice)


def test_floors_on_weights_or_groups_are_called_approximate():
    y, s = oracle.simulated(3000)
    assert not seuil.evaluate(y, s, counts=np.full(3000, 2)).choose("recall=0.5").approximate
    for extra in ({"sample_weight": 1 + s}, {"groups": np.arange(3000) // 5}):
        assert "approximate" in seuil.evaluate(y, s, **extra).choose("recall=0.5").message


def test_a_floor_far_below_the_prevalence_is_met():
    assert seuil.evaluate(*oracle.simulated(2000)).choose(MinPrecision(0.0001)).point.recall == 1


@pytest.mark.slow
@pytest.mark.parametrize("design", ["heavy low", "heavy high"])
def test_floors_hold_when_heavy_rows_score_differently(design):
    broken = promises.broken_floors(population("bell", 0.2), 300, design, 300)
    assert max(broken.values()) <= 0.1


def test_large_amounts_among_low_scores_leave_a_precision_floor_within_reach():
    rng = np.random.default_rng(3)
    y = rng.random(30_000) < 0.04
    s = rng.normal(size=len(y)) + 2 * y
    amounts = rng.lognormal(4, 1.2, len(y))
    choice = seuil.evaluate(y, s, sample_weight=amounts).choose(MinPrecision(0.6))
    assert choice.met
    flagged = s >= choice.threshold
    assert np.average(y[flagged], weights=amounts[flagged]) >= 0.6


@pytest.mark.slow
def test_a_precision_floor_holds_when_the_highest_negatives_are_the_heaviest():
    world = population("hidden positives", 0.02)
    assert promises.broken_floors(world, 500, "heavy high", 300)["precision"] <= 0.1


def test_a_shortfall_can_be_written_as_a_table():
    table = separated(15).choose(MinRecall(0.9)).shortfall.frame()
    assert table.write_csv().splitlines()[1].startswith("too-few-rows,recall=0.9,0.85,236,any,7,")
