"""The expected calibration error (ECE)."""

import numpy as np

from seuil.core.errors import InputError, check_name
from seuil.core.ranking import Ranking
from seuil.diagnosis.bins import sums_by_bin

MAX_BINS = 10_000


def expected_calibration_error(ranking: Ranking, n_bins: int, strategy: str) -> float:
    """The mean, over the rows, of their bin's gap between the share of positives and mean score."""
    check_name(strategy, ("uniform", "quantile"), "strategy")
    if not (isinstance(n_bins, int | np.integer) and 1 <= n_bins <= MAX_BINS):
        raise InputError(f"n_bins must be a whole number from 1 to {MAX_BINS:,}, not {n_bins!r}.")
    if strategy == "uniform":
        # As in scikit-learn's `calibration_curve`, a score on an edge is in the bin below it.
        cuts = np.nextafter(np.linspace(0, 1, n_bins + 1)[1:], 2)
    else:
        cuts = ranking.quantiles(np.arange(1, n_bins + 1) / n_bins)[::-1].astype(np.float64)
    (hits, _, of_positives, *_), (others, _, of_negatives, *_) = (
        sums_by_bin(class_, cuts) for class_ in ranking.classes
    )
    return float(np.abs(hits - of_positives - of_negatives).sum() / (hits + others).sum())
