import numpy as np
import pytest
from scipy import stats

import seuil


def exact_power(sizes, floor, expected, alpha):
    needed = stats.binom.isf(alpha, sizes, floor) + 1
    return stats.binom.sf(needed - 1, sizes, expected)


@pytest.mark.parametrize(
    ("floor", "expected", "power", "level"),
    [
        (0.9, 0.95, 0.8, 0.9),
        (0.9, 1, 0.8, 0.9),
        (0.8, 0.9, 0.9, 0.95),
        (0.5, 0.55, 0.8, 0.9),
        (0.1, 0.15, 0.8, 0.9),
        (0.02, 0.05, 0.5, 0.99),
        (0.99, 0.995, 0.95, 0.9),
    ],
)
def test_it_is_the_smallest_size_from_which_the_power_holds(floor, expected, power, level):
    size = seuil.sample_size(seuil.MinRecall(floor, confidence_level=level), expected, power=power)
    powers = exact_power(np.arange(size - 1, 3 * size), floor, expected, 1 - level)
    assert type(size) is int
    assert powers[0] < power <= powers[1:].min()


def test_expected_is_a_value_of_the_metric_that_the_goal_names():
    size = seuil.sample_size("recall=0.9", 0.95)
    assert seuil.sample_size("Specificity = 90%", 0.95) == size
    assert seuil.sample_size("fpr=0.1", 0.05) == seuil.sample_size(seuil.MaxFPR(0.1), 0.05) == size


@pytest.mark.slow
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize(
    ("metric", "floor", "expected"),
    [("precision", 0.9, 0.95), ("precision", 0.5, 0.65), ("recall", 0.9, 0.95), ("fpr", 0.1, 0.05)],
)
def test_choose_proves_the_floor_that_often(metric, floor, expected, tied):
    rng, goal = np.random.default_rng(0), f"{metric}={floor}"

    def proved(size):
        """Whether the floor is proved for a threshold of 1, where the metric is `expected`."""
        place = rng.random(size)
        if metric == "precision":  # false positives are more frequent near the threshold
            y = np.append(rng.random(size) > 2 * (1 - expected) * (1 - place), [False] * 20)
            scores = np.append(1 + place, [0] * 20)
        else:
            y = np.repeat([metric == "recall", metric == "fpr"], [size, 20])
            scores = np.append(place + expected, [metric == "fpr"] * 20)
        scores = np.floor(scores) if tied else scores
        choice = seuil.evaluate(y, scores).choose(goal)
        return choice.met and (metric != "recall" or scores[choice.flag(scores)].min() >= 1)

    size = seuil.sample_size(goal, expected)
    assert np.mean([proved(size) for _ in range(300)]) >= 0.78
    assert not tied or np.mean([proved(size // 2) for _ in range(200)]) < 0.75


@pytest.mark.parametrize(
    ("goal", "expected", "options", "cause"),
    [
        ("recall=0.9", 0.9, {}, "no better than"),
        ("fpr=0.01", 0.99, {}, "no better than"),
        ("recall=0.9", 0.90000001, {}, "so near"),
        ("recall=0.9", 95, {}, "expected=0.95"),
        ("recall=0.9", 0.95, {"power": 1}, "power"),
        ("recall=1", 1, {}, "No number"),
        ("f1", 0.9, {}, "one floor"),
        ("recall=0.9,precision=0.5", 0.95, {}, "one floor"),
        (seuil.MinRecall(0.9, confidence_level=None), 0.95, {}, "nothing is proved"),
    ],
)
def test_a_question_with_no_answer_is_refused(goal, expected, options, cause):
    with pytest.raises(seuil.InputError, match=cause):
        seuil.sample_size(goal, expected, **options)
