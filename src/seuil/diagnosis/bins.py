"""Bins of scores or of any numbers: their edges, and what each holds."""

import math
from typing import Literal

import numpy as np

from seuil.core.ranking.class_scores import ClassScores
from seuil.core.ranking.lookup import Lookup, locate
from seuil.core.rounding import round_significant
from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Floats, Ints

_BINS = 48
#: Quantiles taken of each class for each bin. A cut may move by one of them to become rounder.
_QUANTILES_PER_BIN = 4
#: Up to this many whole numbers keep a bin each, as they may be the codes of categories.
_MAX_CODES = 120

#: A class's values in order, with the running count of their rows unless each is one.
Ascending = tuple[Floats, Floats | None]


def round_edges(low: float, high: float, most: int) -> Floats:
    """Evenly spaced round numbers that span `low` to `high` in about `most` steps or fewer."""
    least = high / most - low / most
    if not 1e-300 < least < 1e300 or least < 1e-13 * max(abs(low), abs(high)):
        return np.array([low, high])
    power = math.floor(math.log10(least))
    step = next(step for step in (1, 2, 5, 10) if step * 10.0**power >= least * (1 - 1e-9))
    first, last = math.floor(low / step / 10.0**power), math.ceil(high / step / 10.0**power)
    # Reading each from its digits gives the very number that a file holds, such as 0.3.
    edges = np.array([float(f"{n * step}e{power}") for n in range(first - 1, last + 2)])
    return edges[edges.searchsorted(low, "right") - 1 : edges.searchsorted(high) + 1]


def bin_of(cuts: Array, values: Array) -> Ints:
    """How many of the ascending, distinct `cuts` each value reaches."""
    cells = locate(cuts, values)
    cells += 1
    cells >>= 1
    return cells


def sums_by_bin(class_: ClassScores, cuts: Floats) -> Floats:
    """Between `cuts`: the sums of weights, of squared weights, of weighted scores, and of rows."""
    if (weights := class_.weights) is None:  # each bin is then a stretch of the sorted scores
        ascending = class_.ascending.astype(np.float64, copy=False)
        starts = np.append(0, ascending.searchsorted(cuts))
        counts = np.diff(starts, append=len(ascending))
        sums = np.zeros(len(counts))
        sums[counts > 0] = np.add.reduceat(ascending, starts[counts > 0])
        return np.array([counts, counts, sums, counts])
    size, everything = len(cuts) + 1, class_.scores.astype(np.float64, copy=False)
    lookup = Lookup(cuts, everything)
    squared_weights, rows = class_.measure("squared_weights"), class_.measure("rows")

    def add_up(block: slice) -> Floats:
        scores = everything[block]
        bins = (lookup.cells(scores) + 1) >> 1

        def summed(amounts: Floats | None) -> Array:
            return np.bincount(bins, None if amounts is None else amounts[block], size)

        expected = np.bincount(bins, scores * weights[block], size)
        return np.array([summed(weights), summed(squared_weights), expected, summed(rows)])

    return sum(thread_map(add_up, blocks(len(class_)), len(class_)), np.zeros((4, size)))


def cut_points(
    classes: list[Ascending], *, dates: bool, whole: bool, exact: bool = False
) -> tuple[Floats, Floats]:
    """Where bins start, at round values near quantiles; and each bin's only value, or NaN.

    No bin is empty. Both classes have equal weight, so that the rare one is cut as finely. Unless
    `exact`, every result has three significant digits at most, or is the start of a month, so that
    none can identify a row. Rows are then counted between these rounded bounds.
    """
    marks = np.sort(np.concatenate([_quantiles(*class_) for class_ in classes]))
    stride = len(marks) // _BINS
    common, times = np.unique(marks, return_counts=True)
    after = _first(classes, common, "right")
    windows: list[tuple[float, float]] = []
    if len(np.union1d(common, after)) > (_MAX_CODES if whole else _BINS + 1):
        common, after = common[times >= stride], after[times >= stride]
        reach = stride // _QUANTILES_PER_BIN
        lows, highs = marks[stride - 1 - reach :: stride], marks[stride + reach :: stride]
        windows += zip(lows.tolist(), highs.tolist(), strict=False)
    # A value that many rows share gets a bin to itself.
    windows += zip(common.tolist(), after.tolist(), strict=True)
    cuts = [(_roundest_date if dates else _roundest)(a, b) for a, b in windows if a < b]
    points = np.ceil(cuts) if whole else np.array(cuts)
    if not exact:
        points, common = _rounded(points, "up", dates), _rounded(common, "down", dates)
    points = np.concatenate([points, common])
    points = np.unique(points[points > -np.inf])
    lowest = _first(classes, np.append([-np.inf], points), "left")
    # Of cuts with no value between them, the first stays.
    useful = (lowest[1:] > lowest[:-1]) & ~np.isnan(lowest[1:])
    points, lowest = points[useful], lowest[np.append(True, useful)]
    second = _first(classes, lowest, "right")
    alone = np.isnan(second) | (second >= np.append(points, [np.nan]))
    if not exact:
        alone &= _rounded(lowest, "down", dates) == lowest
    return points, np.where(alone, lowest, np.nan)


def _rounded(values: Floats, direction: Literal["up", "down"], dates: bool) -> Floats:
    """Round numbers to three significant digits, or seconds since 1970 to the start of a month."""
    if not dates:
        return np.array([round_significant(value, direction) for value in values.tolist()])
    months = values.astype(np.int64).astype("M8[s]").astype("M8[M]")
    if direction == "up":
        months += (months.astype("M8[s]").astype(np.int64) < values).astype("m8[M]")
    return months.astype("M8[s]").astype(np.int64).astype(np.float64)


def _quantiles(values: Floats, running: Floats | None) -> Floats:
    count = _BINS * _QUANTILES_PER_BIN
    total = len(values) if running is None else running[-1]
    ranks = ((np.arange(count) + 0.5) / count * total).astype(np.intp)
    return values[ranks if running is None else running.searchsorted(ranks, "right")]


def _first(classes: list[Ascending], bounds: Floats, side: Literal["left", "right"]) -> Floats:
    """The lowest value that reaches ("left") or passes ("right") each bound; NaN if none does."""
    found = np.full(len(bounds), np.nan)
    for values, _ in classes:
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
