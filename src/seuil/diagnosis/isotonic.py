"""Isotonic regression of shares, by pooling adjacent violators (Ayer and others, 1955)."""

import numpy as np

from seuil.core.types import Floats, Ints

#: Passes may together cover this many times the input; then one plain loop finishes the job.
_PATIENCE = 24


def pool(hits: Floats, totals: Floats) -> tuple[Ints, Floats, Floats]:
    """The first entry, hits and total of each run, so that `hits / totals` strictly rises.

    Violators can be pooled in any order, so each pass pools all that it sees. SciPy's routine
    would cost more to import than this costs to run.

    >>> pool(np.array([0.0, 1, 0, 1]), np.ones(4))
    (array([0, 1, 3]), array([0., 1., 1.]), array([1., 2., 1.]))
    """
    starts, budget = np.arange(len(hits)), _PATIENCE * len(hits)
    while len(starts) > 1:
        shares = hits / totals
        kept = np.flatnonzero(np.append(True, shares[1:] > shares[:-1]))
        if len(kept) == len(starts):
            break
        budget -= len(starts)
        if budget < 0:
            kept = _run_starts(hits, totals)
        starts = starts[kept]
        hits, totals = np.add.reduceat(hits, kept), np.add.reduceat(totals, kept)
    return starts, hits, totals


def _run_starts(hits: Floats, totals: Floats) -> Ints:
    """Linear in the worst case, where one heavy entry swallows its neighbours one at a time."""
    runs: list[tuple[int, float, float]] = []
    for start, (hit, total) in enumerate(zip(hits.tolist(), totals.tolist(), strict=True)):
        while runs and runs[-1][1] / runs[-1][2] >= hit / total:
            start, earlier_hit, earlier_total = runs.pop()
            hit, total = hit + earlier_hit, total + earlier_total
        runs.append((start, hit, total))
    return np.array([run[0] for run in runs])


def fit_each(shares: Floats, totals: Floats) -> Floats:
    """The isotonic fit of each row of `shares`, whose columns weigh `totals`."""
    # Lifting each row above the one before lets a single run of the algorithm serve them all.
    lift = 2.0 * np.arange(len(shares))[:, np.newaxis]
    starts, hits, pooled = pool(((shares + lift) * totals).ravel(), np.tile(totals, len(shares)))
    fitted = np.repeat(hits / pooled, np.diff(starts, append=shares.size))
    return np.asarray(fitted.reshape(shares.shape) - lift).clip(0, 1)
