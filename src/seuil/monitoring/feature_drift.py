"""Data drift: how far each feature's distribution moved between earlier and recent rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl

from seuil.core.result import INTERNAL, Described, Result, record, whole_table
from seuil.core.types import Bools, Floats
from seuil.diagnosis.slices.binning import Condition, Feature
from seuil.inference.contingency import MIN_ROWS
from seuil.monitoring.feature_counts import FeatureCounts
from seuil.monitoring.psi import MODERATE_PSI, decile_starts, g_test, psi

#: Categories that stay under this share of the rows are pooled, as each would add noise to the PSI.
_RARE = 0.01
#: The chance of naming a cause when no feature has moved.
_ALPHA = 0.01
_SCHEMA = {
    "column": pl.String,
    "psi": pl.Float64,
    "psi_flagged": pl.Float64,
    "grew": pl.String,
    "among": pl.String,
    "share_before": pl.Float64,
    "share_after": pl.Float64,
}


@record
class FeatureShift(Result):
    """How one feature moved.

    Attributes
    ----------
    column : str
        The feature's name.
    psi, psi_flagged : float
        The population stability index among all rows, and among the flagged rows.
    grew : Condition or None
        The values whose share grew the most; `None` if they may not be printed.
    among : {"all", "flagged"}
        The rows among which the feature moved more clearly. The shares are of those rows.
    share_before, share_after : float
        The share of those values in the earlier rows, and in the recent rows.
    """

    column: str
    psi: float
    psi_flagged: float
    grew: Condition | None
    among: str
    share_before: float
    share_after: float
    # The larger PSI, less what sampling adds to it; and the p-value of that shift.
    strength: float = field(metadata=INTERNAL)
    p_value: float = field(metadata=INTERNAL)


@record
class FeatureDrift(Described):
    """Data drift by feature, from `Watch.drift`: which inputs changed, and how.

    Attributes
    ----------
    shifts : tuple of FeatureShift
        One for each feature, largest PSI first.
    first, last : str
        The ends of the recent time, which is compared with all the earlier rows.
    rows_before, rows_after : int
        The numbers of earlier rows and of recent rows.

    See Also
    --------
    monitor : Takes the features.

    Examples
    --------
    >>> import seuil
    >>> features = {"channel": ["web", "shop"] * 100 + ["web"] * 200}
    >>> watch = seuil.monitor(0.5, [0.2] * 400, [1] * 200 + [2] * 200, features=features)
    >>> (shift,) = watch.drift().shifts
    >>> str(shift.grew), shift.share_before, shift.share_after
    ('channel is “web”', 0.5, 1.0)
    """

    shifts: tuple[FeatureShift, ...]
    first: str
    last: str
    rows_before: int
    rows_after: int

    @property
    def likeliest_cause(self) -> FeatureShift | None:
        """The feature that moved the most, if its PSI is 0.1 or more and beyond sampling error."""
        level = _ALPHA / (2 * max(len(self.shifts), 1))
        clear = [s for s in self.shifts if s.strength >= MODERATE_PSI and s.p_value <= level]
        return max(clear, key=lambda shift: shift.strength, default=None)

    def frame(self) -> pl.DataFrame:
        rows: list[dict[str, Any]] = [
            shift.main_fields() | {"grew": shift.grew and str(shift.grew)} for shift in self.shifts
        ]
        return pl.DataFrame(rows, schema=_SCHEMA)

    def __repr__(self) -> str:
        return f"{self.message}\n{whole_table(self.frame())}"


def feature_drift(
    features: Sequence[FeatureCounts], earlier: Bools, recent: slice, ends: tuple[str, str]
) -> FeatureDrift:
    """Compare the `recent` steps, whose `ends` are so named, with the `earlier` ones."""
    shifts, rows = [], [0, 0]
    for counted in features:
        old, new = (counted.counts[steps].sum(axis=0) for steps in (earlier, recent))
        rows = [int(old.sum()), int(new.sum())]
        if all(rows) and not _follows_the_calendar(counted):
            shifts.append(_shift(counted.feature, old, new))
    shifts.sort(key=lambda shift: -shift.psi)
    return FeatureDrift(tuple(shifts), *ends, *rows)


def _follows_the_calendar(counted: FeatureCounts) -> bool:
    """Whether each step has one value, which often changes, as a month's number does."""
    by_step = counted.counts.sum(axis=1)
    by_step = by_step[by_step.sum(axis=1) >= MIN_ROWS]
    if (np.count_nonzero(by_step, axis=1) > 1).any():
        return False
    return bool(np.count_nonzero(np.diff(by_step.argmax(axis=1))) > 1)


def _shift(feature: Feature, old: Floats, new: Floats) -> FeatureShift:
    """`old` and `new` have the histogram of the unflagged rows, then that of the flagged rows."""
    pairs = {"all": (old.sum(axis=0), new.sum(axis=0)), "flagged": (old[1], new[1])}
    found = {among: _compare(feature, *pair) for among, pair in pairs.items()}
    # The flagged rows are fewer, so they are preferred only if they show clearly more.
    among = "flagged" if found["flagged"][1] > max(2 * found["all"][1], MODERATE_PSI) else "all"
    before, after = (counts / counts.sum() for counts in pairs[among])
    chosen = _grown_bins(feature, after - before)
    printable = not feature.withheld and pairs[among][1][chosen].sum() >= MIN_ROWS
    return FeatureShift(
        column=feature.name,
        psi=found["all"][0],
        psi_flagged=found["flagged"][0],
        grew=feature.condition(chosen) if printable else None,
        among=among,
        share_before=float(before[chosen].sum()) if printable else math.nan,
        share_after=float(after[chosen].sum()) if printable else math.nan,
        strength=found[among][1],
        p_value=found[among][2],
    )


def _compare(feature: Feature, old: Floats, new: Floats) -> tuple[float, float, float]:
    """The PSI; the same less its mean when nothing changes; and the G-test's p-value."""
    if min(old.sum(), new.sum()) < MIN_ROWS:
        return math.nan, math.nan, 1.0
    table = np.array([old, new], dtype=np.float64)
    if feature.cuts is None:
        common = (table / table.sum(axis=1, keepdims=True)).max(axis=0) >= _RARE
        table = np.column_stack([table[:, common], table[:, ~common].sum(axis=1)])
    else:
        known = table[0, :-1] if table[0, :-1].any() else table[1, :-1] + 1
        table = np.add.reduceat(table, [*decile_starts(known), feature.size - 1], axis=1)
    table = table[:, table.any(axis=0)]
    value = float(psi(*table))
    noise = (table.shape[1] - 1) * (1 / table.sum(axis=1)).sum()
    return value, value - noise, float(g_test(*table))


def _grown_bins(feature: Feature, growth: Floats) -> Bools:
    """The range of numbers, or the few categories, that account for most of the growth."""
    chosen = np.zeros(feature.size, dtype=bool)
    if growth.max() <= 0:
        return chosen
    if feature.cuts is None:
        largest = np.argsort(-growth, stable=True)[:3]
        chosen[largest[growth[largest] >= growth.max() / 2]] = True
        return chosen
    running = np.append(0, growth[:-2].cumsum())
    gains = np.triu(running - running[:, np.newaxis], 1)
    gains[0, -1] = 0  # "any number" is no range
    if growth[-1] >= gains.max():
        chosen[-1] = True
        return chosen
    # Of the ranges that gain nearly the most, one with an open end, then the narrowest.
    firsts, stops = np.nonzero(gains >= 0.9 * gains.max())
    is_closed = (firsts > 0) & (stops < len(running) - 1)
    best = np.lexsort((stops - firsts, is_closed))[0]
    chosen[firsts[best] : stops[best]] = True
    return chosen
