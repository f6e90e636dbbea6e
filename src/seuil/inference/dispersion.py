"""How much a proportion ordinarily varies between time steps, beyond its sampling error.

Each step's true log-odds is modelled as a common level plus noise of standard deviation `tau`
(overdispersion). Differences between successive steps estimate `tau` whatever the level is, and a
real change spoils only one of them (von Neumann, 1941). Every figure for a step uses that step and
the earlier ones only, so later rows never change it.
"""

from __future__ import annotations

import numpy as np

from seuil.core.types import Floats, Ints

#: The values of `tau` that are considered, and their prior probabilities: seuil's own settings.
TAUS, _PRIOR = np.array(
    [
        [0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.27, 0.35, 0.5, 0.7, 1, 1.5, 2.2],
        [500, 80, 80, 70, 70, 80, 85, 18, 9, 4, 2, 1, 0.5, 0.5],
    ]
)
#: Variation that only blocks of steps show is this much less likely beforehand.
_SLOW_VARIATION_ODDS = 0.1
#: The log-density of a difference that is a real change, and the most that are set aside.
_CHANGE_LOG_DENSITY, _MAX_CHANGES = -3.3, 6
#: Successive differences share a step, so each one counts as this much of an observation.
_INFORMATION = 2 / 3


def tau_posterior(
    counts: Floats, scales: Floats, block: int = 1, steps_per_change: int = 4
) -> Floats:
    """The probability of each of `TAUS` (rows) after each step (columns).

    `counts` has each step's hits and misses, and `scales` the typical weight of one of each.
    With `block`, sums of so many steps are compared, which also captures slower variation. One
    difference in `steps_per_change` may be set aside as a real change.

    >>> counts = np.array([[700.0, 600] * 10, [300, 400] * 10])
    >>> float(TAUS[tau_posterior(counts, np.ones((2, 20)))[:, -1].argmax()])
    0.27
    """
    steps = counts.shape[1]
    blocks = steps // block
    hits, misses = counts[:, : blocks * block].reshape(2, blocks, block).sum(axis=2)
    hit_scale, miss_scale = scales[:, 2 * block - 1 :: block]
    totals = hits + misses
    pooled = (hits[1:] + hits[:-1]) / (totals[1:] + totals[:-1])
    informative = (pooled > 0) & (pooled < 1)
    pooled = np.where(informative, pooled, 0.5)
    differences = np.diff(hits / totals) / (pooled * (1 - pooled))
    sampling = (hit_scale / pooled + miss_scale / (1 - pooled)) * (1 / totals[1:] + 1 / totals[:-1])
    # Pearson's statistic of a table of n rows has a mean of n / (n - 1).
    rows = (totals[1:] + totals[:-1]) * (pooled / hit_scale + (1 - pooled) / miss_scale)
    sampling *= rows / np.maximum(rows - 1, rows / 2)

    variances = sampling + 2 * TAUS[:, np.newaxis] ** 2 / block
    log_densities = -(np.log(variances) + differences**2 / variances) / 2
    gains = np.maximum(_CHANGE_LOG_DENSITY - np.log1p(sampling) / 2 - log_densities, 0)
    allowed = 1 + np.arange(1, len(differences) + 1) // steps_per_change
    log_likelihood = (log_densities * informative).cumsum(axis=1)
    log_likelihood += _sum_of_largest(gains * informative, allowed)

    known = np.maximum(np.arange(1, steps + 1) // block - 1, 0)
    logs = _INFORMATION * np.pad(log_likelihood, ((0, 0), (1, 0)))
    prior = _PRIOR * np.where(TAUS > 0, 1 if block == 1 else _SLOW_VARIATION_ODDS, 1)
    posterior = prior[:, np.newaxis] * np.exp(logs - logs.max(axis=0))
    return np.asarray((posterior / posterior.sum(axis=0))[:, known])


def _sum_of_largest(values: Floats, allowed: Ints) -> Floats:
    """For each column, the sum of the `allowed` largest values up to it. No value is negative."""
    total = np.zeros_like(values)
    for rank in range(min(_MAX_CHANGES, int(allowed.max(initial=0)))):
        largest = np.maximum.accumulate(values, axis=1)
        total += largest * (rank < allowed)
        values = np.minimum(values, np.pad(largest[:, :-1], ((0, 0), (1, 0))))
    return total
