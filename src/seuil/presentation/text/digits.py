"""How many digits a figure or a threshold is shown with."""

import math
from decimal import ROUND_FLOOR, Context

from seuil.inference.intervals import Interval
from seuil.presentation.text.words import Words


def decimals(value: float, fewest: int = 3) -> int:
    """Enough decimals for two significant digits, as the figures of a rare class are small.

    >>> decimals(0.731), decimals(0.0094), decimals(0)
    (3, 4, 3)
    """
    return max(fewest, 1 - math.floor(math.log10(abs(value)))) if 1e-7 < abs(value) < 1 else fewest


def with_bounds(interval: Interval, words: Words, fewest: int = 3) -> str:
    """An estimate and its bounds: "0.731 [0.620, 0.820]"."""
    digits = decimals(interval.estimate, fewest)
    estimate, low, high = (
        words.decimal(v, digits) for v in (interval.estimate, interval.low, interval.high)
    )
    if math.isnan(interval.estimate):
        return estimate
    return words("summary.bounds", estimate=estimate, low=low, high=high)


def shortened(score: float, below: float | None, fewest: int) -> float:
    """The score rounded down to as few digits, from `fewest`, as keep it above the one below.

    >>> shortened(0.48317, 0.47, 3), shortened(0.48317, 0.4831, 3)
    (0.483, 0.48317)
    """
    if isinstance(score, int) or not math.isfinite(score):
        return score
    for digits in range(fewest, 17):
        short = float(Context(digits, ROUND_FLOOR).create_decimal(str(score)))
        if math.isfinite(short) and (below is None or short > below):
            return short
    return score
