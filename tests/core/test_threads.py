import threading

import pytest

from seuil.core.threads import limit_threads, thread_map, workers


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_results_are_in_order_and_no_thread_is_left(n_jobs):
    before = threading.active_count()
    with limit_threads(n_jobs):
        results = thread_map(lambda item: (item, workers()), range(50))
    assert results == [(item, n_jobs) for item in range(50)]
    assert threading.active_count() == before


def test_items_run_at_the_same_time():
    barrier = threading.Barrier(3, timeout=30)
    with limit_threads(3):
        assert sorted(thread_map(lambda _: barrier.wait(), range(3))) == [0, 1, 2]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_the_first_error_is_raised_and_stops_the_other_items(error):
    started = []

    def fail_from_the_third(item):
        started.append(item)
        if item >= 2:
            raise error(item)

    with limit_threads(2), pytest.raises(error, match=r"^2$"):
        thread_map(fail_from_the_third, range(1000))
    assert len(started) <= 4
