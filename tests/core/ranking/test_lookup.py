import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil.core.ranking.class_scores import ClassScores
from seuil.core.ranking.lookup import locate
from seuil.core.ranking.splitting import split_unordered
from seuil.core.threads import limit_threads
from seuil.core.thresholds import flag

RNG = np.random.default_rng(0)
EXTREMES = [-np.inf, -1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1.7e308, np.inf]
SCORES = {
    "probabilities": RNG.random(9000) ** 5,
    "logits": RNG.normal(size=9000),
    "negative": -RNG.random(9000),
    "float32": RNG.normal(size=9000).astype(np.float32),
    "crowded near one": np.append(1 - RNG.random(9000) * 1e-13, [0.0] * 50),
    "from zero": np.append(RNG.random(9000), [0.0, -0.0, -1.0] * 20),
    "extremes": np.append(RNG.normal(size=9000), EXTREMES * 50),
    "small integers": RNG.integers(-50, 50, 9000),
    "integers beyond floats": 2**60 + RNG.integers(0, 3000, 9000),
    "whole range": RNG.integers(-(2**63), 2**63 - 1, 9000),
    "unsigned": RNG.integers(0, 2**64 - 1, 9000, dtype=np.uint64),
}


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("step", [1, 7, 500, 5000])
def test_the_table_places_scores_as_a_binary_search_does(name, step):
    scores = SCORES[name]
    levels = np.unique(scores[::-step])
    expected = levels.searchsorted(scores) + levels.searchsorted(scores, side="right")
    np.testing.assert_array_equal(locate(levels, scores), expected)


def assert_counts_as_a_sort_does(scores, levels):
    above, reaching, total = ClassScores(scores).tail_sums(levels)
    ascending = np.sort(scores)
    assert total == len(scores)
    np.testing.assert_array_equal(above, total - ascending.searchsorted(levels, "right"))
    np.testing.assert_array_equal(reaching, total - ascending.searchsorted(levels))


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("step", [1, 40, 300])
@pytest.mark.parametrize("part", [slice(None), slice(13), slice(-13, None)])
def test_counting_by_bucket_gives_the_counts_of_a_sort(name, step, part):
    scores = SCORES[name]
    assert_counts_as_a_sort_does(scores, np.unique(scores[::-step])[part])


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("decimals", [3, 15])
def test_counts_do_not_depend_on_the_number_of_threads(n_jobs, decimals):
    scores = np.random.default_rng(1).normal(size=1_200_000).round(decimals)
    with limit_threads(n_jobs):
        assert_counts_as_a_sort_does(scores, np.unique(scores[::200]))


@pytest.mark.parametrize("start", [0, 150_000, 280_000])
def test_columns_are_split_in_one_order_wherever_the_positives_are(start):
    positive = np.random.default_rng(2).random(300_000) < 0.01
    positive[start : start + 20_000] = True
    numbers = np.arange(len(positive))
    halves, doubled = split_unordered(positive, numbers), split_unordered(positive, 2.0 * numbers)
    for half, twice, rows in zip(halves, doubled, (positive, ~positive), strict=True):
        np.testing.assert_array_equal(np.sort(half), numbers[rows])
        np.testing.assert_array_equal(twice, 2 * half)


NUMBERS = st.one_of(
    st.floats(allow_nan=False),
    st.integers(-(2**70), 2**70),
    st.integers(-3, 3).map(lambda offset: 2**60 + offset),
)


@given(
    st.one_of(
        st.lists(st.floats(allow_nan=False, width=32), min_size=1).map(lambda v: np.array(v, "f4")),
        st.lists(NUMBERS, min_size=1).map(lambda v: np.array(v, "f8")),
        st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1).map(lambda v: np.array(v, "i8")),
    ),
    NUMBERS,
)
def test_flagging_is_as_exact_as_python_whatever_the_types(scores, threshold):
    first = scores[0].item()
    nearby = [first, float(np.nextafter(float(first), 0))]
    nearby += [int(first) + 1] if abs(first) < 2**70 else []
    for value in (threshold, *nearby):
        assert flag(scores, value).tolist() == [score >= value for score in scores.tolist()]
