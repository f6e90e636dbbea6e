"""What earlier labels suggest about the share of positives along the ranking.

The model only decides where the next labels go. If it is wrong, the sample is less useful, but no
estimate is biased and no guarantee is lost. It reads ranks, so the scores need no calibration.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from seuil.core.types import Array, Bools, Floats
from seuil.labelling.pool import Pool

#: The prior, as each parameter's values and their probabilities: how fast the share of positives
#: falls with the log of the rank; that share among high scores, and among low scores; and whether
#: the very highest scores belong to negatives.
_PRIOR: tuple[dict[float, float], ...] = (
    dict.fromkeys((1, 1.5, 2.2, 3.2, 4.7, 7, 10), 1 / 7),
    {1: 0.7, 0.96: 0.15, 0.88: 0.15},
    {0: 0.7, 0.003: 0.2, 0.03: 0.1},
    {0: 0.9, 1: 0.1},
)
#: The prior of the rank at which the share has halved is uniform in its log, with this step.
_LOG_RANK_STEP = 0.15
#: The model is only roughly right, so no label may rule a curve out, and many labels count as few.
_MOST_CERTAIN, _MOST_LABELS = 0.998, 200
_CURVES = 48


def plausible_positive_rates(pool: Pool, scores: Array, positive: Bools) -> Floats:
    """Equally likely curves of the posterior: one row each, with a column for each bin."""
    log_ranks = np.log(pool.ranks - pool.counts / 2)
    midpoints = np.arange(0, math.log(len(pool)) + 1, _LOG_RANK_STEP)
    priors = [*_PRIOR, dict.fromkeys(midpoints.tolist(), 1.0)]
    values = [np.array(list(prior), dtype=np.float64) for prior in priors]
    log_prior = sum(np.ix_(*(np.log(list(prior.values())) for prior in priors)))

    # One axis for each parameter, and a last one for the bins that have labels.
    bins, index = np.unique(pool.bin_of(scores), return_inverse=True)
    positives, negatives = np.bincount(index, positive), np.bincount(index, ~positive)
    *parameters, log_rank = np.ix_(*values, log_ranks[bins])
    rates = _positive_rate(log_rank, *parameters).clip(1 - _MOST_CERTAIN, _MOST_CERTAIN)
    likelihood = np.log(rates) @ positives + np.log(1 - rates) @ negatives
    posterior = special.softmax(log_prior + likelihood * min(1, _MOST_LABELS / len(scores)))

    picked = posterior.cumsum().searchsorted((np.arange(_CURVES) + 0.5) / _CURVES)
    places = np.unravel_index(picked[:, np.newaxis], posterior.shape)
    return _positive_rate(log_ranks, *(own[at] for own, at in zip(values, places, strict=True)))


def _positive_rate(
    log_rank: Floats, slope: Floats, high: Floats, low: Floats, wrong_top: Floats, midpoint: Floats
) -> Floats:
    falling = special.expit(slope * (midpoint - log_rank))
    # The negatives at the top, if any, fill the first twentieth of the ranks above the midpoint.
    at_top = special.expit(4 * (midpoint - math.log(20) - log_rank))
    return np.asarray((low + (high - low) * falling) * (1 - wrong_top * at_top))
