"""Which months train the model, which choose its threshold, and which judge it."""

from dataclasses import dataclass

from seuil.core.errors import InputError
from seuil.dvf.data.months import first_knowing, month_name, newest_published

TEST_MONTHS = 12
_THRESHOLD_MONTHS = 6
# Two for the threshold, and twice as many to train on.
_FEWEST_MONTHS = 6


@dataclass(frozen=True)
class Periods:
    """Months, as in `months.MONTH`. A history's first ones serve only as comparables."""

    training: range
    threshold: range
    test: range

    def names(self) -> dict[str, tuple[str, str]]:
        """The first and last month of each period that is not empty."""
        periods = {name: months for name, months in vars(self).items() if months}
        return {name: (month_name(m[0]), month_name(m[-1])) for name, m in periods.items()}


def split(history: range, lag: int | None = None, test_from: int | None = None) -> Periods:
    """Fit on what was published when the test began: by the calendar, or `lag` months before."""
    if lag is not None and lag < 1:
        raise InputError(
            f"The lag is at least 1 month, not {lag}: a sale's own month sets its label."
        )
    span = f"{month_name(history[0])} to {month_name(history[-1])}"
    if test_from is not None and test_from not in history:
        raise InputError(
            f"The test cannot start in {month_name(test_from)}, as the sales run from {span}. "
            "Give --test-from one of those months."
        )
    start = history.stop - TEST_MONTHS if test_from is None else test_from
    test = range(start, history.stop)
    usable = range(first_knowing(history.start, lag), newest_published(start, lag) + 1)
    if len(usable) < _FEWEST_MONTHS:
        earliest = first_knowing(usable.start + _FEWEST_MONTHS - 1, lag)
        before = earliest - history.start
        later = f", --test-from {month_name(earliest)}" if earliest in history else ""
        delay = "DVF's release calendar" if lag is None else f"a lag of {lag}"
        raise InputError(
            f"With {delay}, the study needs {before + len(test)} months of sales, "
            f"{before} of them before the test. The files hold {len(history)}, from {span}. "
            f"Give earlier years{later} or a {'short' if lag is None else 'smaller'} --lag."
        )
    validation = min(_THRESHOLD_MONTHS, len(usable) // 3)
    return Periods(usable[:-validation], usable[-validation:], test)
