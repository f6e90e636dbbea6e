"""Rounding of the numbers that come from a feature or a weight, so that none identifies a row."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Literal

_MODES = {"nearest": ROUND_HALF_EVEN, "up": ROUND_CEILING, "down": ROUND_FLOOR}


def round_significant(
    value: float, direction: Literal["nearest", "up", "down"] = "nearest", digits: int = 3
) -> float:
    """Round to three significant digits. NaN and infinities are returned as they are.

    Round "up" (towards infinity) or "down" where the result must remain a bound of the value.

    >>> round_significant(48_213.57), round_significant(48_213.57, "up")
    (48200.0, 48300.0)
    """
    if not math.isfinite(value):
        return float(value)
    # The shortest text of 0.1 is already round, whereas its binary value would round up to 0.101.
    return float(Context(digits, _MODES[direction]).create_decimal(repr(float(value))))
