"""How many labels it takes to prove a floor."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np
from scipy import special

from seuil.core.confusion import metric_name
from seuil.core.errors import InputError, check_share
from seuil.core.types import V
from seuil.decision.base import Floor, Goal
from seuil.decision.parsing import as_goal

#: Beyond this many errors among the labelled rows, the answer would serve nobody.
_MOST_ERRORS = 10_000_000


def sample_size(goal: Goal | str, expected: float, *, power: float = 0.8) -> int:
    """Compute how many labels it takes to prove a floor: a power analysis, before any data.

    The answer is for one threshold, at which the metric is truly `expected`, and for the exact
    binomial test that `Evaluation.choose` uses.

    Parameters
    ----------
    goal : str, MinPrecision, MinRecall, MaxFPR or MinNPV
        One floor, such as "precision=0.9", "recall=0.9", "fpr=0.01" or "specificity=0.99". As
        text, it has a confidence level of 0.9.
    expected : float
        The true value of the metric that `goal` names. It must be better than the floor.
    power : float, default=0.8
        The wanted probability that the labels prove the floor.

    Returns
    -------
    int
        The number of labelled rows that the metric divides by: flagged rows (alerts) for a
        precision, positives for a recall, negatives for a false-positive rate or a specificity, and
        unflagged rows for a negative predictive value.

    See Also
    --------
    sample : Draw the rows to label.
    Shortfall : How many more labels it takes, once some are at hand.

    Notes
    -----
    The power of an exact test rises with the sample size in a saw-toothed way. The result is the
    smallest size from which the power stays at `power` or above, so more labels never fall short.

    For a recall, divide the result by the share of positives to get the size of a uniform sample.

    Examples
    --------
    >>> import seuil
    >>> seuil.sample_size("recall=0.9", expected=0.95)
    152
    """
    floor = _one_floor(as_goal(goal))
    check_share(expected, "expected")
    check_share(power, "power")
    if not 0 < power < 1:
        raise InputError(f"power={power:g} is out of range. Write, for example, power=0.8.")
    named = metric_name(goal.partition("=")[0].strip()) if isinstance(goal, str) else floor.metric
    true_error = expected if named == "fpr" else 1 - expected
    if not true_error < _error_rate(floor) * (1 - 1e-9):
        raise InputError(
            f"expected={expected:g} is no better than the floor {goal}, so no number of labels can "
            f"prove it. Pass the {named} that you expect the model to have, or loosen the floor."
        )

    def lowest_power(errors: V) -> V:
        """The power at the largest sample size that allows only so many errors."""
        rows = rows_allowing(errors + 1, floor) - 1
        lowest: V = special.betainc(rows - errors, errors + 1, 1 - true_error)
        return lowest

    errors = bisect_left(range(_MOST_ERRORS), True, key=lambda k: lowest_power(k) >= power)
    if errors == _MOST_ERRORS:
        raise InputError(
            f"expected={expected:g} is so near the floor {goal} that proving it would take more "
            f"than {_MOST_ERRORS:,} labels. Loosen the floor."
        )
    # Sample sizes are whole numbers, so the power may dip again a little further on.
    further = errors + np.arange(20 + 8 * math.isqrt(errors))
    errors = (further[lowest_power(further) < power] + 1).max(initial=errors)
    return int(rows_allowing(errors, floor))


def rows_allowing(errors: V, floor: Floor) -> V:
    """The fewest labelled rows that prove the floor although so many of them are errors."""
    alpha = 1 - (floor.confidence_level or 0.5)
    rows: V = np.ceil(special.bdtrin(errors, alpha, _error_rate(floor)) - 1e-7)
    return rows


def errors_allowed(rows: int, floor: Floor) -> int:
    """The most errors with which so many labelled rows prove the floor; -1 if none would do."""
    return bisect_left(range(rows), True, key=lambda k: rows_allowing(k, floor) > rows) - 1


def _error_rate(floor: Floor) -> float:
    return 1 - floor.bound if floor.is_minimum else floor.bound


def _one_floor(goal: Goal) -> Floor:
    if len(goal.floors) != 1:
        raise InputError(
            f'A sample size is for one floor, and "{goal}" has {len(goal.floors) or "none"}. '
            'Pass one such as "precision=0.9", "recall=0.9" or "fpr=0.01".'
        )
    floor = goal.floors[0]
    if floor.confidence_level is None:
        raise InputError(
            "With confidence_level=None, nothing is proved. Pass a level, such as 0.9."
        )
    if not _error_rate(floor):
        raise InputError(f"No number of labels can prove {floor}. Allow for some errors.")
    return floor
