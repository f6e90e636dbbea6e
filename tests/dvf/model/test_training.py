import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil import InputError
from seuil.dvf.data.months import first_knowing, newest_published, parse_month
from seuil.dvf.model.training import split

START = parse_month("2021-01")


def test_a_release_counts_from_the_month_after_it():
    releases = {
        parse_month(f"{year}-04"): parse_month(f"{year - 1}-12") for year in range(2019, 2027)
    }
    releases |= {parse_month(f"{year}-10"): parse_month(f"{year}-06") for year in range(2019, 2027)}
    for month in range(START, START + 60):
        assert newest_published(month) == max(last for at, last in releases.items() if at < month)
        assert first_knowing(month) == min(at + 1 for at, last in releases.items() if last >= month)


def test_five_years_are_split_around_the_releases():
    assert split(range(START, START + 60)).names() == {
        "training": ("2021-11", "2023-12"),
        "threshold": ("2024-01", "2024-06"),
        "test": ("2025-01", "2025-12"),
    }


@pytest.mark.parametrize("first", range(START, START + 6))
def test_the_test_month_that_the_message_offers_is_the_first_that_works(first):
    history = range(first, first + 30)
    with pytest.raises(InputError, match="release calendar") as refusal:
        split(history, None, first + 1)
    offered = parse_month(str(refusal.value).partition("--test-from ")[2][:7])
    assert split(history, None, offered).threshold[-1] == newest_published(offered)
    with pytest.raises(InputError):
        split(history, None, offered - 1)


def test_five_years_are_split_around_the_lag():
    assert split(range(START, START + 60), 6).names() == {
        "training": ("2021-07", "2024-01"),
        "threshold": ("2024-02", "2024-07"),
        "test": ("2025-01", "2025-12"),
    }


@given(st.integers(1, 12), st.integers(0, 40))
def test_the_months_that_the_message_asks_for_are_enough(lag, spare):
    needed = 2 * lag + 17
    with pytest.raises(InputError, match=f"needs {needed} months .* hold {needed - 1}"):
        split(range(START, START + needed - 1), lag)
    history = range(START, START + needed + spare)
    periods = split(history, lag)
    assert START + lag == periods.training[0] <= periods.training[-1] < periods.threshold[0]
    assert periods.threshold[-1] == periods.test[0] - lag


def test_a_short_history_is_offered_a_later_test():
    with pytest.raises(InputError, match="--test-from 2022-06"):
        split(range(START, START + 18), 6)
    assert len(split(range(START, START + 18), 6, parse_month("2022-06")).test) == 1


@pytest.mark.parametrize(
    ("lag", "start", "message"), [(0, None, "at least 1 month"), (6, START + 60, "cannot start")]
)
def test_impossible_periods_are_refused(lag, start, message):
    with pytest.raises(InputError, match=message):
        split(range(START, START + 60), lag, start)
