"""What the unknown order inside bins can do to an area, and where to look closer.

Take a bin with weights p of positives and n of negatives, under tp and fp in higher bins.

ROC AUC counts pairs, and only the p * n pairs inside a bin can go either way.

A positive of the bin has the precision (tp + x) / (tp + x + fp + y), where x in (0, p] and y in
[0, n] are the weights of the bin that are flagged with it. That grows with x and falls with y. So
it is at most its value at x = p and y = 0. And the sum over the bin's positives is at least the
integral over x with y = n, since each positive's x is the end of the stretch that it covers. The
interpolated area integrates the same ratio, so the same bounds hold for it.
"""

import numpy as np

from seuil.core.areas import AREAS, measure_area
from seuil.core.ranking import CumulativeCounts
from seuil.core.types import Floats, Ints
from seuil.tables.engines.bins import Bins

#: How far apart an area's bounds may lie.
TOLERANCE = 1e-4
#: The fewest and the most new bins that a pass shares out to narrow the bounds.
_FOR_AREAS = 1 << 15, 1 << 18
#: More bins, so that curves are smooth where the areas need nothing: for a whole class, and for
#: each growth of the flagged rows by a factor e.
_A_CLASS, _AN_E_FOLD = 4096, 512
#: The fewest and the most bins over the range of probabilities. The isotonic fit can step only
#: between bins, and what that costs it falls as the product of bins and rows grows.
_FOR_CALIBRATION, _BINS_TIMES_ROWS = (1 << 12, 1 << 17), 1 << 37
#: The share of a class that a bin of several scores may hold.
_CROWDED = 0.01
_ROUNDING = 1e-13


def _cumulative(bins: Bins) -> CumulativeCounts:
    """The counts at each bin."""
    reaching = np.cumsum(bins.amounts[0, :, ::-1], axis=1)[:, ::-1]
    above = np.column_stack([reaching[:, 1:], np.zeros(2)])
    return CumulativeCounts(above[0], reaching[0], above[1], reaching[1], *reaching[:, 0])


def _terms(bins: Bins, area: str) -> Floats:
    """The least and the most that each bin adds to an area; 0 for bins of one score."""
    tp, _, fp, _, positives, negatives = _cumulative(bins)
    p, n = bins.amounts[0]
    with np.errstate(invalid="ignore", divide="ignore"):
        if area == "roc_auc":
            terms = p / positives * np.array([negatives - fp - n, negatives - fp]) / negatives
        else:
            lost = np.where(fp + n > 0, (fp + n) * np.log1p(p / (tp + fp + n)), 0)
            terms = np.array([p - lost, p * (tp + p) / (tp + p + fp)]) / positives
    return np.where(bins.mixed & np.isfinite(terms), terms, 0)


def area_bounds(bins: Bins, area: str) -> tuple[float, float]:
    """Two values between which the area of the rows themselves must lie."""
    estimate = measure_area(AREAS[area], bins.ranking())
    mixed = bins.mixed & (bins.amounts[0, 0] > 0)
    if np.isnan(estimate) or not mixed.any():
        return estimate, estimate
    cumulative = _cumulative(bins)
    part, whole = AREAS[area](
        CumulativeCounts._make([*(c[mixed] for c in cumulative[:4]), *cumulative[4:]])
    )
    low, high = estimate - part / whole + _terms(bins, area).sum(axis=1)
    return float(max(low - _ROUNDING, 0)), float(min(high + _ROUNDING, 1))


def _gaps(bins: Bins) -> Floats:
    """How far apart each bin sets the bounds: of ROC AUC, then of the two other areas."""
    return np.array([np.diff(_terms(bins, a), axis=0)[0] for a in ("roc_auc", "pr_auc")]).clip(0)


def _shares(bins: Bins) -> Floats:
    """The share of each class in each bin of several scores."""
    weights = bins.amounts[0]
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(bins.mixed * weights / np.where(totals > 0, totals, 1))


def are_fine(bins: Bins) -> bool:
    """Whether the bins keep the tolerance, and none hides a large part of a class."""
    gap = _gaps(bins).sum(axis=1).max() + 4 * _ROUNDING
    return bool(gap <= TOLERANCE and _shares(bins).max() <= _CROWDED)


def pieces_wanted(bins: Bins) -> Ints:
    """Into how many equal ranges to cut each bin; 0 to leave it.

    Cutting a bin in k divides its gap by about k, so the sum is least when k goes as its root.
    With n pieces in all, it is then the square of the roots' sum, over n.
    """
    roots = np.sqrt(_gaps(bins).sum(axis=0))
    needed = np.clip(roots.sum() ** 2 / (0.8 * TOLERANCE), *_FOR_AREAS)
    pieces = needed * roots / (roots.sum() or 1) + _A_CLASS * _shares(bins).sum(axis=0)
    flagged = np.cumsum(bins.amounts[2].sum(axis=0)[::-1])
    pieces += _AN_E_FOLD * np.diff(np.log1p(flagged), prepend=0)[::-1]
    if bins.are_probabilities:
        over_all = np.clip(_BINS_TIMES_ROWS / flagged[-1], *_FOR_CALIBRATION)
        pieces += over_all * (bins.high - bins.low)
    return np.where(bins.mixed & (pieces >= 2), pieces, 0).astype(np.intp)
