"""Where to cut a column of numbers or dates: near its quantiles, at values that read well."""

import datetime as dt
import math
from typing import Literal

import numpy as np

from seuil.core.types import Floats

BINS = 48
#: Quantiles taken of each class for each bin. A cut may move by one of them to become rounder.
_FINENESS = 4
#: Up to this many whole numbers keep a bin each, as they may be the codes of categories.
_MOST_CODES = 120
_DAY = 86_400

#: A class's values in order, with the running count of their rows unless each is one.
Ascending = tuple[Floats, Floats | None]


def cut_points(sides: list[Ascending], *, dates: bool, whole: bool) -> tuple[Floats, Floats]:
    """Where bins start, and the lone value of each bin, or NaN. No bin is empty.

    Both classes have an equal say, so that the rare one is cut as finely as the other.
    """
    marks = np.sort(np.concatenate([_quantiles(*side) for side in sides]))
    stride = len(marks) // BINS
    common, times = np.unique(marks, return_counts=True)
    after = _first(sides, common, "right")
    windows: list[tuple[float, float]] = []
    if len(np.union1d(common, after)) > (_MOST_CODES if whole else BINS + 1):
        common, after = common[times >= stride], after[times >= stride]
        reach = stride // _FINENESS
        lows, highs = marks[stride - 1 - reach :: stride], marks[stride + reach :: stride]
        windows += zip(lows.tolist(), highs.tolist(), strict=False)
    # A value that many rows share gets a bin to itself.
    windows += zip(common.tolist(), after.tolist(), strict=True)
    cuts = [(_roundest_date if dates else _roundest)(a, b) for a, b in windows if a < b]
    points = np.concatenate([np.ceil(cuts) if whole else cuts, common])
    points = np.unique(points[points > -np.inf])
    lowest = _first(sides, np.append(-np.inf, points), "left")
    # Of cuts with no value between them, the first stays.
    useful = (lowest[1:] > lowest[:-1]) & ~np.isnan(lowest[1:])
    points, lowest = points[useful], lowest[np.append(True, useful)]
    second = _first(sides, lowest, "right")
    alone = np.isnan(second) | (second >= np.append(points, np.nan))
    return points, np.where(alone, lowest, np.nan)


def _quantiles(values: Floats, running: Floats | None) -> Floats:
    count = BINS * _FINENESS
    total = len(values) if running is None else running[-1]
    ranks = ((np.arange(count) + 0.5) / count * total).astype(np.intp)
    return values[ranks if running is None else running.searchsorted(ranks, "right")]


def _first(sides: list[Ascending], bounds: Floats, side: Literal["left", "right"]) -> Floats:
    """The lowest value that reaches ("left") or passes ("right") each bound; NaN if none does."""
    found = np.full(len(bounds), np.nan)
    for values, _ in sides:
        index = values.searchsorted(bounds, side)
        found = np.fmin(
            found, np.where(index < len(values), values.take(index, mode="clip"), np.nan)
        )
    return found


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits above `low`, up to `high`.

    >>> _roundest(23.7, 26.1), _roundest(0.0412, 0.0437)
    (25.0, 0.042)
    """
    if low < 0 <= high:
        return 0.0
    if not 1e-290 < high - low < 1e290:
        return high
    coarse = math.floor(math.log10(high - low)) + 1
    for step, power in ((1, coarse), (5, coarse - 1), (2, coarse - 1), (1, coarse - 1)):
        candidate = float(f"{math.floor(high / step / 10.0**power) * step}e{power}")
        if low < candidate <= high:
            return candidate
    return high


def _roundest_date(low: float, high: float) -> float:
    moment = np.datetime64(int(high), "s")
    starts = (moment.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64) for unit in "YMDhm")
    return next((float(start) for start in starts if start > low), high)


def as_date(seconds: float) -> dt.date:
    """The day, or the moment if it is not midnight."""
    moment = np.datetime64(int(min(max(seconds, -62_135_596_800), 253_402_300_799)), "s")
    date: dt.date = (moment if seconds % _DAY else moment.astype("M8[D]")).item()
    return date
