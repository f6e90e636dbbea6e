"""Tests for a change, which stay valid however often one looks.

Each adds up likelihood ratios over a few alternatives and over every period in which the change
could have started, with weights that total 1. Under the null hypothesis that sum is at most a
nonnegative supermartingale, so it ever reaches `1 / alpha` with probability `alpha` at most
(Ville's inequality). The alternatives and the weights are seuil's own, set by simulation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.types import Floats
from seuil.inference.proportions import WeightedCount

#: Half of the weight goes to the changes that start within so many periods.
_HORIZON = 24
#: How many times lower the odds of a hit are under each alternative, and its weight.
_ODDS, _ODDS_WEIGHTS = np.array(
    [[1.07, 1.25, 1.55, 2.3, 4, 12], [0.05, 0.15, 0.4, 0.25, 0.1, 0.05]]
)
#: The same for a rate, which may rise or fall. These weigh the same.
_RATE_RATIOS = np.array([1 / 4, 1 / 2, 1 / 1.4, 1.3, 1.5, 2, 4])


class Detection(NamedTuple):
    """The period in which a change most likely began, and the one in which it was shown."""

    start: int
    shown: int

    @property
    def periods(self) -> slice:
        """The periods that hold the evidence."""
        return slice(self.start, self.shown + 1)


def start_weights(periods: int) -> Floats:
    """The first terms of a series whose sum is 1, so that no last period needs to be known.

    >>> float(start_weights(24).sum().round(6))
    0.5
    """
    later = np.arange(periods, dtype=np.float64) + _HORIZON
    return _HORIZON / (later * (later + 1))


def proportion_falls(
    counts: Sequence[tuple[WeightedCount, WeightedCount]], bound: float, alpha: float
) -> list[Detection]:
    """Each time that periods' hits and misses show a proportion of hits under `bound`.

    The test starts anew after each detection. It is exact for independent rows whose hits weigh
    the same, and whose misses do. Other sums of weights stand for scaled Poisson counts, and the
    hits are given one more row of the largest weight, as in `proportions`.

    >>> hits = [70, 73, 68, 45]
    >>> counts = [(WeightedCount(n, n), WeightedCount(100 - n, 100 - n)) for n in hits]
    >>> proportion_falls(counts, 0.7, 0.05)
    [Detection(start=3, shown=3)]
    """
    sides = np.array(counts, dtype=np.float64).reshape(-1, 2, 3).transpose(1, 2, 0)

    def likelihood_ratios(window: slice) -> Floats:
        totals = _from_each(sides[:, :2, window]), _from_each(sides[:, 2:, window], np.fmax)
        hits, misses = (WeightedCount(*side) for side in np.concatenate(totals, axis=1))
        unequal = hits.unit > hits.gamma()[1] * (1 + 1e-6)
        (a, hit_scale), (b, miss_scale) = hits.gamma(unequal), misses.gamma()
        null = bound * miss_scale / (bound * miss_scale + (1 - bound) * hit_scale)
        odds = _ODDS[:, np.newaxis]
        logs = -a * np.log(odds) - (a + b) * np.log1p(null * (1 / odds - 1))
        mixed = np.logaddexp.reduce(logs + np.log(_ODDS_WEIGHTS)[:, np.newaxis])
        # A change is neither dated nor shown by a period that has no row.
        present = sides[:, 0, window].sum(axis=0) > 0
        return np.where(present & present[-1], mixed, -np.inf)

    with np.errstate(invalid="ignore"):
        return list(_detections(likelihood_ratios, len(counts), alpha))


def rate_change(
    events: Floats, rows: Floats, reference: tuple[float, float], factor: float, alpha: float
) -> Detection | None:
    """When periods first show a rate of events other than that of the rows before them.

    `reference` holds the events and the rows that precede the first period. The unknown rate is
    removed by conditioning on the number of events. Only a rate that is `factor` times above or
    below the reference's is reported.

    >>> rate_change(np.array([200, 310.0]), np.array([1e4, 1e4]), (1000, 5e4), 1.25, 0.01)
    Detection(start=1, shown=1)
    """
    seen_events, seen_rows = reference[0] + events.cumsum(), reference[1] + rows.cumsum()

    def likelihood_ratios(window: slice) -> Floats:
        late_events, late_rows = _from_each(events[window]), _from_each(rows[window])
        late_share = late_rows / seen_rows[window][-1]
        times = _RATE_RATIOS[:, np.newaxis]
        logs = late_events * np.log(times)
        logs -= seen_events[window][-1] * np.log1p((times - 1) * late_share)
        change = ratio(late_events / late_rows, reference[0] / reference[1])
        matters = (change >= factor) | (change <= 1 / factor)
        return np.where(matters, np.logaddexp.reduce(logs) - math.log(len(times)), -np.inf)

    return next(_detections(likelihood_ratios, len(rows), alpha), None)


def _from_each(values: Floats, operation: np.ufunc = np.add) -> Floats:
    """The total from each period to the last."""
    return np.asarray(operation.accumulate(values[..., ::-1], axis=-1)[..., ::-1])


def _detections(
    log_ratios: Callable[[slice], Floats], periods: int, alpha: float
) -> Iterator[Detection]:
    """`log_ratios` gives the evidence of a change from each period of a window to its last.

    After a detection, half of the weight goes to the change going on.
    """
    weights, first = start_weights(periods), 0
    for now in range(periods):
        window = slice(first, now + 1)
        terms = log_ratios(window) + np.log(weights[: now + 1 - first])
        if np.logaddexp.reduce(terms) >= -math.log(alpha):
            yield Detection(first + int(terms.argmax()), now)
            weights, first = start_weights(periods) / 2, now + 1
            weights[0] += 1 / 2
