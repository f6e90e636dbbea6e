import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil

SCORES = st.floats(allow_nan=False) | st.integers(0, 10).map(lambda n: n / 10)


@given(st.lists(st.tuples(st.booleans(), SCORES, st.integers(1, 4)), min_size=1), SCORES)
def test_each_row_is_counted_in_its_bin_and_outcome(rows, threshold):
    y, score, weight = map(np.array, zip(*rows, strict=True))
    found = seuil.evaluate(y, score, sample_weight=weight).distribution(threshold)
    bins, flagged = found.edges[1:-1].searchsorted(score, "right"), score >= threshold
    outcomes = {"tp": y & flagged, "fp": ~y & flagged, "fn": y & ~flagged, "tn": ~y & ~flagged}
    for name, chosen in outcomes.items():
        assert getattr(found, name) == pytest.approx(
            np.bincount(bins, weight * chosen, len(found.tp))
        )
    near = (found.near[0] <= score) & (score <= found.near[1])
    assert found.near_share == pytest.approx(np.average(near, weights=weight))
    assert len(found.frame()) <= 52


def test_near_means_a_quarter_more_or_less_in_odds():
    evaluation = seuil.evaluate([0, 1, 0, 1], [0.1, 0.45, 0.55, 0.56])
    assert evaluation.distribution(0.5).near == pytest.approx((4 / 9, 5 / 9))
    assert evaluation.distribution(0.5).near_share == 0.5


def test_a_far_tail_does_not_squeeze_the_histogram():
    rng = np.random.default_rng(0)
    score = np.append(rng.normal(size=2000), [-9999, 1e6])
    found = seuil.evaluate(rng.random(2002) < 0.2, score).distribution(1)
    assert -25 < found.edges[0] < found.edges[-1] < 25
    assert (found.positives + found.negatives).sum() == 2002


def test_near_is_in_proportion_for_odds():
    odds = np.exp(3 * np.random.default_rng(0).normal(size=2000))
    assert seuil.evaluate(odds > 30, odds).distribution(50).near == pytest.approx((40, 60))


def test_the_most_confident_mistakes_come_with_their_rows():
    y, score = [0, 1, 0, 1, 0, 1, 0, 0], [0.6, 0.2, 0.9, -math.inf, 0.9, 0.8, 0.1, 0.99]
    distribution = seuil.evaluate(y, score, sample_weight=[1] * 7 + [0]).distribution(0.5)
    assert distribution.mistakes(2).rows() == [
        (2, "fp", 0.9),
        (4, "fp", 0.9),
        (3, "fn", -math.inf),
        (1, "fn", 0.2),
    ]
    assert distribution.mistakes(0).is_empty()


def test_a_summary_has_a_distribution_but_no_rows_to_list(in_engine):
    whole = seuil.evaluate([0, 1, 0], [0.2, 0.7, 0.9])
    distribution = in_engine([0, 1, 0], [0.2, 0.7, 0.9]).distribution(0.5)
    assert distribution.frame().equals(whole.distribution(0.5).frame())
    with pytest.raises(seuil.InputError, match="rows themselves"):
        distribution.mistakes()


@pytest.mark.parametrize("threshold", [None, math.nan, [0.2, 0.5]])
def test_the_threshold_is_one_number(threshold):
    with pytest.raises(seuil.InputError, match="threshold"):
        seuil.evaluate([0, 1], [0.2, 0.7]).distribution(threshold)
