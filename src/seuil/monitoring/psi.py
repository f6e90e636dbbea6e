"""The population stability index (PSI), and the episodes in which that of the scores is large."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from seuil.core.types import Floats, Ints
from seuil.inference.sequential import Detection, likeliest_split, start_weights
from seuil.monitoring.calendar import Calendar

#: The customary limits: a smaller PSI is no real shift, and a larger one is a large shift.
MODERATE_PSI, LARGE_PSI = 0.1, 0.25
#: An episode ends when the PSI is back under this.
_RECOVERED_PSI = 0.15
#: The fewest rows on which a PSI is tested.
_WINDOW_ROWS = 200


def decile_starts(histogram: Floats) -> Ints:
    """The first bin of each decile. Ties can make them fewer than ten."""
    below = histogram.cumsum() / histogram.sum()
    ends = np.abs(below - np.arange(1, 10)[:, np.newaxis] / 10).argmin(axis=1) + 1
    return np.unique([0, *ends[ends < len(below)]])


def _shares(histogram: Floats) -> Floats:
    """Half a row in each bin keeps an empty one from making the index infinite."""
    return np.asarray((histogram + 0.5) / (histogram + 0.5).sum(axis=-1, keepdims=True))


def psi(old: Floats, new: Floats) -> Floats:
    """The PSI of each `new` histogram against the `old` one.

    >>> round(float(psi(np.array([5000, 5000]), np.array([7000, 3000]))), 3)
    0.169
    """
    before, after = _shares(old), _shares(new)
    return np.asarray(((after - before) * np.log(after / before)).sum(axis=-1))


def g_test(old: Floats, new: Floats, design_effect: float = 1) -> Floats:
    """The p-value of "both histograms come from one distribution"."""
    table = np.array(np.broadcast_arrays(old, new))
    expected = table.sum(0) * table.sum(-1, keepdims=True) / table.sum((0, -1))[..., np.newaxis]
    g = 2 * special.rel_entr(table, expected).sum((0, -1)) / design_effect
    return np.asarray(special.chdtrc(max(len(old) - 1, 1), np.maximum(g, 0)))


def psi_episodes(
    reference: Floats, histograms: Floats, calendar: Calendar, design_effect: float, alpha: float
) -> Iterator[Detection]:
    """The runs of steps whose scores are far from the reference.

    After each step, the PSI is taken on the latest steps: a whole cycle, and 200 rows at least.
    """
    count = len(histograms)
    running = np.pad(histograms.cumsum(axis=0), ((1, 0), (0, 0)))
    rows, stops = running.sum(axis=1), np.arange(1, count + 1)
    firsts = np.minimum(
        stops - calendar.cycle, rows.searchsorted(rows[1:] - _WINDOW_ROWS, "right") - 1
    )
    windows = running[1:] - running[firsts.clip(0)]
    values = psi(reference, windows)
    significant = g_test(reference, windows, design_effect) <= alpha * start_weights(count)
    large = np.flatnonzero((values >= LARGE_PSI) & significant & (stops >= calendar.cycle))
    small, bonus, previous = np.flatnonzero(values < _RECOVERED_PSI), calendar.start_bonus, 0
    while len(large):
        shown = int(large[0])
        confirmed = int(small[small > shown].min(initial=count))
        # A step counts for the episode if it is nearer to the shifted scores than to the reference.
        log_ratios = histograms @ np.log(_shares(windows[shown]) / _shares(reference))
        before, after = slice(previous, shown + 1), slice(shown + 1, confirmed + 1)
        start = previous + likeliest_split(log_ratios[before], bonus[before])
        previous = count
        if confirmed < count:
            previous = after.start + likeliest_split(-log_ratios[after], bonus[after])
        yield Detection(start, shown, previous, confirmed < count)
        large = large[large > confirmed]
