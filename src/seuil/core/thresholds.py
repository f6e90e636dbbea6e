"""`score >= threshold`, exactly, whatever the two types."""

import math
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Values


def check_thresholds(threshold: Values) -> Array:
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


def as_levels(thresholds: Array, dtype: np.dtype[Any]) -> tuple[Array, Bools]:
    """The lowest value of `dtype` that reaches each threshold, and whether there is one.

    Comparing scores with these levels is exact. NumPy would round a threshold to the scores'
    type, or large integer scores to the threshold's.
    """
    if thresholds.dtype == dtype:
        return thresholds, np.ones(len(thresholds), dtype=bool)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            levels = thresholds.astype(dtype)
            exact = thresholds.dtype if thresholds.dtype.kind == "f" else object
            short = levels.astype(np.promote_types(exact, dtype)) < thresholds.astype(exact)
            levels[short] = np.nextafter(levels[short], dtype.type(np.inf))
        return levels, np.ones(len(thresholds), dtype=bool)
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = thresholds.tolist()
    levels = np.array([math.ceil(min(max(value, lowest), highest)) for value in values], dtype)
    return levels, np.array([value <= highest for value in values], dtype=bool)


def flag(scores: Array, threshold: Values) -> Bools:
    """Whether each score reaches the threshold.

    >>> flag(np.array([0.75], dtype=np.float32), 0.75000001)
    array([False])
    """
    levels, reachable = as_levels(check_thresholds(threshold).ravel(), scores.dtype)
    flagged: Bools = (scores >= levels[0]) & reachable[0]
    return flagged
