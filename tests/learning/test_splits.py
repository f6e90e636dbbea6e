import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from seuil import InputError
from seuil.learning.examples import check_examples
from seuil.learning.splits import find_duplicates, folds, hold_out


def examples_of(seed, rows, **columns):
    rng = np.random.default_rng(seed)
    positive = np.arange(rows) % 7 == 0
    given = {name: rng.integers(count, size=rows) for name, count in columns.items()}
    return check_examples(rng.normal(size=(rows, 2)), positive, **given), rng


@given(st.integers(0, 999), st.integers(50, 400), st.integers(2, 6))
def test_folds_share_out_every_row_and_the_positives_evenly(seed, rows, count):
    examples, rng = examples_of(seed, rows)
    splits = folds(examples, count, rng)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(rows))
    assert np.ptp([examples.positive[held].sum() for _, held in splits]) <= 1
    assert np.ptp([len(held) for _, held in splits]) <= 2


@given(st.integers(0, 999), st.integers(2, 60), st.sampled_from([2, 3, 5]))
def test_groups_stay_whole_and_each_fold_has_a_positive(seed, groups, count):
    examples, rng = examples_of(seed, 200, groups=groups)
    assume(len(set(examples.groups[examples.positive])) >= count)
    for train, held in [*folds(examples, count, rng), hold_out(examples, 0.2, rng)]:
        assert not set(examples.groups[train]) & set(examples.groups[held])
        assert examples.positive[held].any()
        assert examples.positive[train].any()


@given(st.integers(0, 999), st.integers(2, 50), st.booleans())
def test_with_a_time_every_split_trains_on_the_past(seed, times, grouped):
    examples, rng = examples_of(seed, 300, time=times, **({"groups": 200} if grouped else {}))
    try:
        splits = [*folds(examples, 5, rng), hold_out(examples, 0.3, rng)]
    except InputError:
        assume(False)
    for train, held in splits:
        assert examples.time[train].max() < examples.time[held].min()
        assert not grouped or not set(examples.groups[train]) & set(examples.groups[held])


def test_copies_in_different_groups_stay_together():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[150:] = X[:50]
    examples = check_examples(X, np.arange(200) % 5 == 0, groups=np.arange(200) // 2)
    for train, held in folds(examples, 5, np.random.default_rng(0)):
        assert not set(X[train, 0]) & set(X[held, 0])


def test_rows_that_have_to_repeat_are_no_copies():
    rng = np.random.default_rng(0)
    assert find_duplicates(rng.integers(3, size=(500, 3))) is None
    assert find_duplicates(np.eye(9)[rng.integers(9, size=500)]) is None
    for width, repeats in ((1, 3), (3, 2), (3, 20)):
        assert find_duplicates(np.tile(rng.normal(size=(50, width)), (repeats, 1))).max() == 49


def test_with_groups_and_a_time_the_whole_past_is_learned_and_new_groups_are_judged():
    group, time = np.arange(600) // 6, np.arange(600) // 6 + np.arange(600) % 6 * 5
    X, positive = np.arange(600.0)[:, np.newaxis], np.arange(600) % 7 == 0
    examples = check_examples(X, positive, groups=group, time=time)
    train, held = hold_out(examples, 0.4, np.random.default_rng(0))
    assert list(train) == list(np.flatnonzero(time < time[held].min()))
    assert not set(group[train]) & set(group[held])


def test_a_row_that_fills_much_of_the_table_is_held_out_in_its_share():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[1400:], X[700:1400] = 0, X[:700]
    examples = check_examples(X, (np.arange(2000) % 10 == 0) & (X[:, 0] != 0))
    train, held = hold_out(examples, 0.2, np.random.default_rng(0))
    assert 0.22 < np.mean(X[held, 0] == 0) < 0.38
    assert set(X[train, 0]) & set(X[held, 0]) == {0}


def test_groups_that_always_recur_are_split_too():
    group, time = np.arange(600) % 30, np.arange(600) // 30
    X, positive = np.arange(600.0)[:, np.newaxis], np.arange(600) % 7 == 0
    examples = check_examples(X, positive, groups=group, time=time)
    train, held = hold_out(examples, 0.4, np.random.default_rng(0))
    assert time[train].max() < time[held].min()
    assert (len(set(group[train])), len(set(group[held]) - set(group[train]))) == (20, 10)


def test_each_blank_is_a_group_of_its_own():
    groups = ["a", None, "", "NA", " ", None, "a", "NA"]
    codes = check_examples(np.eye(8), np.arange(8) % 2, groups=groups).groups
    assert codes.tolist() == [0, 1, 2, 3, 4, 5, 0, 3]


def test_two_groups_and_a_repeated_row_are_split():
    X = np.random.default_rng(0).normal(size=(600, 2))
    X[1] = X[0]
    examples = check_examples(X, np.arange(600) % 5 == 0, groups=np.arange(600) // 300)
    splits = folds(examples, 2, np.random.default_rng(0))
    assert sorted(validation[0] for _, validation in splits) == [0, 300]


def test_times_are_read_as_the_commands_read_them():
    times = ["12.2022", "01.2023", "02.2022", "01.2023"]
    assert check_examples(np.eye(4), [0, 1, 0, 1], time=times).time.tolist() == [2, 3, 1, 3]


def test_thinned_rows_keep_the_prevalence_even_under_class_weights():
    positive = np.arange(1000) < 80
    examples = check_examples(np.eye(1000), positive, sample_weight=1 + 9 * positive)
    few = examples.thinned(100, np.random.default_rng(0))
    assert len(few) == 180
    assert np.isclose(np.average(few.positive, weights=few.validation_weights), 0.08)
