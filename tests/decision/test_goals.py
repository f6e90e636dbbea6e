import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from sklearn.metrics import matthews_corrcoef

import seuil
from seuil import FBeta, MaxFPR, MinCost, MinPrecision, MinRecall, Top, Youden
from seuil.decision.parsing import parse_goal, parse_threshold
from tests import oracle
from tests.phrases import says

AS_READ = {"confidence_level": None}
FINITE = oracle.st.integers(0, 8).map(float)


def f_half(tp, fp, fn, tn):
    return 5 * tp / (5 * tp + fn + 4 * fp)


class Balanced(seuil.Goal):
    """Not monotone in the false positives, so it may stop at a negative's score."""

    def value(self, point):
        return -abs(point.fp - point.fn) - (point.flagged == 0) * 1e9


MERITS = [
    (FBeta(), lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    (FBeta(0.5), f_half),
    (
        MinPrecision(0.6, **AS_READ),
        lambda tp, fp, fn, tn: tp if tp >= Fraction(3, 5) * (tp + fp) else None,
    ),
    (
        MinRecall(0.7, **AS_READ),
        lambda tp, fp, fn, tn: tp / (tp + fp) if tp >= Fraction(7, 10) * (tp + fn) else None,
    ),
    (
        MaxFPR(0.3, **AS_READ),
        lambda tp, fp, fn, tn: tp if tp and fp <= Fraction(3, 10) * (fp + tn) else None,
    ),
    (
        FBeta(0.5, floor=MinRecall(0.5, **AS_READ)),
        lambda tp, fp, fn, tn: f_half(tp, fp, fn, tn) if tp >= fn else None,
    ),
    (Balanced(), lambda tp, fp, fn, tn: -abs(fp - fn)),
]
#: These may do best by flagging nothing, which gains 0.
GAINS = [
    (Youden(), lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn)),
    (MinCost(fp=2, fn=3), lambda tp, fp, fn, tn: 3 * tp - 2 * fp),
]


@pytest.mark.parametrize(
    ("goal", "merit"), MERITS + GAINS, ids=lambda g: str(g) * isinstance(g, seuil.Goal)
)
@given(sample=oracle.samples(FINITE))
def test_the_choice_is_the_highest_of_the_best_thresholds(goal, merit, sample):
    y, s, w = sample
    ev = seuil.evaluate(y, s, sample_weight=w and [0.1 * weight for weight in w])
    assume(0 < ev.positives < ev.rows)
    best = oracle.best_threshold(y, s, w, merit)
    if (goal, merit) in GAINS and merit(*oracle.confusion(y, s, best, w)) <= 0:
        best = math.inf
    choice = ev.choose(goal)
    present = [score for score, weight in zip(s, w or [1] * len(s), strict=True) if weight]
    assert choice.met == (best is not None)
    assert oracle.lowest_flagged(present, choice.threshold) == best
    if choice.met:
        assert choice.point.cells == pytest.approx(ev.at(best).cells)
        assert choice.about_as_good[0] <= choice.threshold <= choice.about_as_good[1]
        assert min(choice.expected.point.cells) >= 0


@given(oracle.samples(FINITE), oracle.st.integers(1, 30))
def test_a_budget_is_filled_and_never_exceeded(sample, k):
    y, s, counts = sample
    ev = seuil.evaluate(y, s, counts=counts)
    assume(ev.positives)
    fitting = [n for n in ev.table().flagged if n <= k]
    assert ev.choose(Top(k)).point.flagged == max(fitting, default=0)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_best_mcc_is_that_of_a_search_with_scikit_learn(weighted):
    y, s = oracle.simulated(400, 0.2)
    s, w = s.round(2), np.random.default_rng(0).random(400) if weighted else None
    values = {t: matthews_corrcoef(y, s >= t, sample_weight=w) for t in np.unique(s)[1:]}
    choice = seuil.evaluate(y, s, sample_weight=w).choose("mcc")
    assert choice.value == pytest.approx(max(values.values()))
    assert values[oracle.lowest_flagged(s, choice.threshold)] == pytest.approx(choice.value)
    assert choice.interval("value").low < choice.expected.value < choice.value


def test_a_stored_goal_of_ones_own_is_not_taken_for_the_built_in_one_of_that_name(tmp_path):
    class MCC(seuil.Goal):
        def value(self, point):
            return point.mcc**2

    seuil.evaluate(*oracle.simulated(400, 0.2)).choose(MCC()).save(tmp_path / "choice.json")
    assert not isinstance(seuil.Choice.load(tmp_path / "choice.json").goal, seuil.MCC)


def test_a_budget_counts_rows_and_a_share_counts_weight():
    y, s = oracle.simulated(1000)
    assert seuil.evaluate(y, s).choose(Top(0.07)).point.flagged == 70
    weighted = seuil.evaluate(y, s, sample_weight=1 + 9 * y)
    assert (s >= weighted.choose(Top(100)).threshold).sum() == 100
    assert 0.29 < weighted.choose(Top(share=0.3)).point.flagged_share <= 0.3


def test_each_row_can_have_its_own_cost():
    y, s = oracle.simulated(400)
    rng = np.random.default_rng(0)
    amounts, w = rng.lognormal(2, 1, 400) * (rng.random(400) > 0.1), rng.random(400)
    costs = {t: np.average(np.where(y, amounts * (s < t), 3 * (s >= t)), weights=w) for t in s}
    choice = seuil.evaluate(y, s, sample_weight=w).choose(MinCost(fp=3, fn=amounts))
    assert choice.value == pytest.approx(min(costs.values()))
    lowest = oracle.lowest_flagged(s, choice.threshold)
    assert lowest == max(t for t in s if costs[t] == pytest.approx(choice.value))
    assert choice.expected.value > choice.value
    with pytest.raises(seuil.InputError, match="indexes"):
        seuil.evaluate(pd.Series(y), s).choose(MinCost(fn=pd.Series(amounts)[::-1]))


def test_large_integer_thresholds_stay_exact():
    choice = seuil.evaluate([0, 0, 1, 1], 2**60 + np.arange(4)).choose()
    assert choice.threshold == choice.point.threshold == 2**60 + 2


def test_infinite_scores_cannot_be_left_unflagged():
    choice = seuil.evaluate([0, 0, 1], [math.inf, 2, 1]).choose(MinCost(fp=9, fn=1))
    assert (choice.point.fp, choice.point.tp) == (1, 0)
    assert 2 < choice.threshold < math.inf


@pytest.mark.parametrize("goal", ["f1", "precision=0.7", "recall=0.8", "cost=1:5", "top=40"])
def test_counts_repeat_rows_and_the_scale_of_weights_is_nothing(goal):
    y, s = oracle.simulated(600, 0.2)
    n = np.random.default_rng(0).integers(0, 4, 600)
    pairs = [
        (seuil.evaluate(y, s, counts=n), seuil.evaluate(np.repeat(y, n), np.repeat(s, n))),
        (seuil.evaluate(y, s, sample_weight=n), seuil.evaluate(y, s, sample_weight=n * 1e-7)),
        (seuil.evaluate(y, s), seuil.evaluate(y, s, sample_weight=np.full(600, 0.3))),
    ]
    for first, second in ((a.choose(goal), b.choose(goal)) for a, b in pairs):
        assert first.threshold == second.threshold
        assert first.expected.f1 == pytest.approx(second.expected.f1)


def test_the_same_input_gives_the_same_output_until_the_seed_changes():
    ev = seuil.evaluate(*oracle.simulated(500))
    assert ev.choose().expected == ev.choose().expected != ev.choose(rng=1).expected


def test_a_pickled_choice_keeps_its_figures_and_no_row():
    choice = seuil.evaluate(*oracle.simulated(50_000)).choose("f2,precision=0.3")
    saved = pickle.dumps(choice)
    assert len(saved) < 3000
    assert pickle.loads(saved).message == choice.message


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("F0,5", FBeta(0.5)),
        ("precision = 70%", MinPrecision(0.7)),
        ("fpr=1e-3", MaxFPR(0.001)),
        ("cost=1:5", MinCost(fp=1, fn=5)),
        ("top=100", Top(100)),
        ("top=7%", Top(share=0.07)),
        ("MCC,precision=0.5", seuil.MCC(floor=MinPrecision(0.5))),
        ("recall=0.8,youden", Youden(floor=MinRecall(0.8))),
        ("precision=0.5,recall=0.8", MinPrecision(0.5, floor=MinRecall(0.8))),
    ],
)
def test_a_goal_is_read_from_its_text_and_back(text, goal):
    assert parse_goal(text) == goal == parse_goal(str(goal))


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("precision=70", "write precision=0.7"),
        ("precison=0.7", "Did you mean precision=0.7"),
        ("precision>0.7", "Did you mean precision=0.7"),
        ("recall", "Did you mean recall=0.9"),
        ("recall=0", "recall=0.7"),
        ("cost=5", "Did you mean cost=1:5"),
        ("cost=0:0", "Raise one"),
        ("top=0", "top=100"),
        ("top=150%", "top=5%"),
        ("f0", "such as 0.5"),
        ("f1,f2", "two goals"),
        ("", "Write f1"),
    ],
)
def test_a_wrong_goal_shows_the_right_spelling(text, cure):
    with pytest.raises(seuil.InputError, match=cure):
        parse_goal(text)


@pytest.mark.parametrize(
    "build",
    [
        lambda: FBeta(floor=0.8),
        lambda: FBeta(floor=Youden()),
        lambda: MinPrecision("high"),
        lambda: MinRecall(0.9, confidence_level=90),
        lambda: MinCost(fp=-1),
        lambda: Top(2.5),
        lambda: Top(),
        lambda: seuil.evaluate([0, 1], [0, 1]).choose(FBeta),
    ],
)
def test_a_goal_that_means_nothing_is_refused(build):
    with pytest.raises(seuil.InputError):
        build()


def test_a_typed_threshold_keeps_every_digit():
    assert parse_threshold(str(2**60 + 1)) == 2**60 + 1
    assert parse_threshold("0,30000000000000004") == 0.1 + 0.2
    assert parse_threshold("-inf") == -math.inf


def test_thousands_are_never_taken_for_decimals():
    assert parse_goal("top=1,000") == parse_goal("top=1 000") == Top(1000)
    assert parse_goal("precision=0,750") == MinPrecision(0.75)
    with pytest.raises(seuil.InputError, match=r"Write 1000 or 1\.000"):
        parse_goal("cost=1:1,000")


@pytest.mark.parametrize("prevalence", [0.005, 0.5])
def test_a_budget_counts_the_rows_of_a_restated_prevalence(prevalence):
    ev = seuil.evaluate(*oracle.simulated(5000)).with_prevalence(prevalence)
    assert ev.choose(Top(400)).point.flagged == max(n for n in ev.table().flagged if n <= 400)


def test_a_goal_may_read_the_threshold():
    class NearHalf(seuil.Goal):
        def value(self, point):
            return point.f1 - abs(point.threshold - 0.5)

    choice = seuil.evaluate(*oracle.simulated(500)).choose(NearHalf())
    assert choice.value == choice.point.f1 - abs(choice.threshold - 0.5)


def test_ties_beyond_the_budget_are_explained():
    assert says(seuil.evaluate([0, 1, 1], [1, 1, 1]).choose(Top(2)).message, "decision.over-budget")


def test_a_lone_positive_is_not_expected_to_be_found_every_time():
    choice = seuil.evaluate(np.arange(200) == 199, np.arange(200)).choose()
    assert (choice.point.recall, choice.expected.recall) == (1, 0.5)


def test_absent_rows_do_not_change_the_draws_of_groups():
    y, s = oracle.simulated(200)
    groups, counts = np.arange(200) // 10, (np.arange(200) >= 30).astype(int)
    counted = seuil.evaluate(y, s, counts=counts, groups=groups)
    present = seuil.evaluate(y[30:], s[30:], groups=groups[30:])
    assert counted.choose().expected.f1 == pytest.approx(present.choose().expected.f1)
