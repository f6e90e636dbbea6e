"""Exact comparison of scores with a threshold of any type, and the rounding of thresholds."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, ArrayLike, Bools


def check_thresholds(threshold: float | ArrayLike) -> Array:
    """One threshold or several, as an array that holds each unchanged."""
    given = np.array(threshold)
    if given.dtype.kind == "f" and isinstance(threshold, list | tuple):
        exact = np.array(threshold, dtype=object)  # large integers beside floats would be rounded
        given = given if (given.astype(object) == exact).all() or np.isnan(given).any() else exact
    if given.dtype.kind == "O":
        valid = all(hasattr(value, "__float__") and value == value for value in given.flat)
    else:
        valid = given.dtype.kind in "biuf" and not np.isnan(given).any()
    if not valid:
        hint = " An unmet goal has none: check choice.met first." if threshold is None else ""
        raise InputError(f"A threshold must be a number, not {threshold!r}.{hint}")
    return given


def one_threshold(threshold: float) -> float:
    """A single threshold, as a Python number."""
    given = check_thresholds(threshold)
    if given.ndim:
        raise InputError(f"Pass one threshold, not {given.size} of them.")
    return given.item()  # type: ignore[no-any-return]


def cast_thresholds(thresholds: Array, dtype: np.dtype[Any]) -> tuple[Array, Bools]:
    """The lowest value of `dtype` that reaches each threshold, and whether there is one.

    Comparing scores with these values is exact. NumPy would round a threshold to the scores'
    type, or large integer scores to the threshold's.
    """
    if thresholds.dtype == dtype:
        return thresholds, np.ones(len(thresholds), dtype=bool)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            cast = thresholds.astype(dtype)
            exact = thresholds.dtype if thresholds.dtype.kind == "f" else object
            short = cast.astype(np.promote_types(exact, dtype)) < thresholds.astype(exact)
            cast[short] = np.nextafter(cast[short], dtype.type(np.inf))
        return cast, np.ones(len(thresholds), dtype=bool)
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = thresholds.tolist()
    cast = np.array([math.ceil(min(max(value, lowest), highest)) for value in values], dtype)
    return cast, np.array([value <= highest for value in values], dtype=bool)


def flag(scores: Array, threshold: float) -> Bools:
    """Whether each score reaches the threshold.

    >>> flag(np.array([0.75], dtype=np.float32), 0.75000001)
    array([False])
    """
    cast, reachable = cast_thresholds(check_thresholds(threshold).ravel(), scores.dtype)
    flagged: Bools = (scores >= cast[0]) & reachable[0]
    return flagged


def threshold_between(
    below: float | None, score: float, dtype: np.dtype[Any], whole: bool
) -> float:
    """A short decimal near the middle of the gap that flags `score` and not `below`.

    It still separates the two scores after they are converted to text or to float32, provided that
    they remain different. `below` is `None` under the lowest score, and `whole` says that scores
    are whole numbers.

    >>> threshold_between(0.4712, 0.4931, np.dtype(float), False)
    0.48
    >>> threshold_between(3, 4, np.dtype(int), True), threshold_between(10, 20, np.dtype(int), True)
    (4, 15)
    """
    if below is None or below == -math.inf:
        if whole or not math.isfinite(score):
            return score if below is None or (whole and math.isfinite(score)) else 0.0
        below = max(score - abs(score) / 50, -_LARGEST)
    elif score == math.inf:
        score = min(below + 2 * max(abs(below), 1), _LARGEST)
        if score == below:
            return math.inf
    if whole:
        found = _shortest(Decimal(below), Decimal(score), finest=0)
        return score if found is None else type(score)(found)
    with np.errstate(over="ignore"):
        lows, highs = (_round_trip_values(end) for end in (below, score))
        for low, high in ((max(lows), min(highs)), (below, score)):
            if -math.inf < low < high < math.inf:
                middle = float(_shortest(Decimal(low), Decimal(high)) or 0)
                separates = dtype != np.float32 or np.float32(middle) > np.float32(below)
                if below < middle <= score and separates:
                    return middle
    # The shortest text of a float32 can be under its value.
    return float(min(highs) if dtype == np.float32 else score)


_LARGEST = float(np.finfo(np.float64).max)


def _round_trip_values(score: float) -> tuple[float, float, float]:
    narrow = np.float32(score)
    return score, float(narrow), float(str(narrow))


def _shortest(low: Decimal, high: Decimal, finest: int = -400) -> Decimal | None:
    """The number of fewest digits in the middle half of a range; none finer than 10**finest."""
    middle, reach = low + (high - low) / 2, (high - low) / 4
    for exponent in range(reach.adjusted() + 2, max(reach.adjusted() - 1, finest) - 1, -1):
        rounded = middle.scaleb(-exponent).to_integral_value().scaleb(exponent)
        if abs(rounded - middle) <= reach:
            return rounded
    return None
