"""The summary of a table: each class's weight in bins of scores, and the resulting error."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.core.areas import AREAS, measure_area
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.ranking.class_scores import ClassScores
from seuil.core.types import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges that do not overlap, lowest first. `low` and `high` are scores that some rows have.

    So `score >= low[i]` flags exactly the bins from `i` up, however the engine drew them.
    """

    low: Array
    high: Array
    #: By measure (weights, squared weights, rows, population), by class (positives, negatives) and
    #: by bin.
    amounts: Floats
    weighted: bool
    #: By class and by bin, the weight of the heaviest row.
    largest: Floats
    #: Whether the rows stand for a population of another size.
    is_sample: bool = False

    @classmethod
    def of(cls, groups: pl.DataFrame) -> tuple[Bins, Ints]:
        """The bins of an engine's groups of rows, and the bin that each group went to.

        Groups whose ranges meet are merged: the two classes of one range, or neighbours that a
        logarithm's rounding made overlap.
        """
        order = groups["low"].arg_sort().to_numpy()
        low, high = (groups[name].to_numpy()[order] for name in ("low", "high"))
        reach = np.maximum.accumulate(high)
        opens = np.append(True, low[1:] > reach[:-1])
        places = np.empty(len(order), dtype=np.intp)
        places[order] = np.cumsum(opens) - 1
        count = np.count_nonzero(opens)
        cells = places + count * ~groups["positive"].to_numpy()
        weighted = "weights" in groups.columns
        names: tuple[str, ...] = (
            ("weights", "squared_weights", "rows") if weighted else ("rows",) * 3
        )
        is_sample = "population" in groups.columns
        names = (*names, "population" if is_sample else "rows")
        sums = [np.bincount(cells, groups[name].to_numpy(), 2 * count) for name in names]
        amounts = np.array(sums, dtype=np.float64).reshape(4, 2, count)
        largest = np.zeros(2 * count)
        np.maximum.at(largest, cells, groups["largest"].to_numpy() if weighted else 1)
        ends = low[opens], reach[np.append(opens[1:], True)]
        return cls(*ends, amounts, weighted, largest.reshape(2, count), is_sample), places

    @property
    def mixed(self) -> Bools:
        """Whether each bin holds more than one score."""
        return np.asarray(self.low < self.high)

    @property
    def are_probabilities(self) -> bool:
        """Whether every score lies in [0, 1]."""
        return bool(self.low[0] >= 0 and self.high[-1] <= 1)

    def ranking(self, *, centred: bool = False) -> Ranking:
        """With each bin at its lowest score or, for what reads scores as values, at its middle."""
        scores = self.low
        if centred and scores.dtype.kind == "f":
            middles = np.clip(self.low / 2 + self.high / 2, self.low, self.high)
            scores = np.where(self.mixed, middles, self.low)

        def class_(index: int) -> ClassScores:
            held = self.amounts[0, index] > 0
            weights, squared, rows, population = self.amounts[:, index, held]
            return ClassScores(
                scores[held],
                weights,
                squared,
                rows,
                population=population if self.is_sample else None,
                largest=self.largest[index, held],
            )

        return Ranking(class_(0), class_(1), weighted=self.weighted)

    def scaled(self, factor: float | None) -> Bins:
        """The same bins, with each negative standing for `factor` times as many, if given."""
        if factor is None:
            return self
        factors = np.array([[1, factor], [1, factor**2], [1, 1], [1, factor]])[..., np.newaxis]
        amounts, largest = self.amounts * factors, self.largest * factors[0]
        return replace(self, amounts=amounts, weighted=True, largest=largest, is_sample=True)

    def straddling(self, thresholds: Array) -> Ints:
        """For each threshold, the bin with scores on both sides of it; -1 where there is none."""
        below = self.low.searchsorted(thresholds) - 1
        return np.where(self.high[below] >= thresholds, below, -1)

    def split(self, places: Ints, finer: Bins) -> Bins:
        """With the bins at `places` replaced by those of `finer` that lie inside them."""
        kept = np.ones(len(self.low), dtype=bool)
        kept[places] = False
        inside = ~kept[self.low.searchsorted(finer.low, "right") - 1]
        at = self.low[kept].searchsorted(finer.low[inside])
        columns = {
            name: np.insert(
                getattr(self, name)[..., kept], at, getattr(finer, name)[..., inside], -1
            )
            for name in ("low", "high", "amounts", "largest")
        }
        return replace(self, **columns)


#: How far apart an area's bounds may lie.
TOLERANCE = 1e-4
#: The fewest and the most new bins that a pass shares out to narrow the bounds.
_BINS_FOR_AREAS = 1 << 15, 1 << 18
#: More bins, so that curves are smooth where the areas need nothing: for a whole class, and for
#: each growth of the flagged rows by a factor e.
_BINS_PER_CLASS, _BINS_PER_E_FOLD = 4096, 512
#: The fewest and the most bins over the range of probabilities. The isotonic fit can step only
#: between bins, and what that costs it falls as the product of bins and rows grows.
_BINS_FOR_CALIBRATION, _BINS_TIMES_ROWS = (1 << 12, 1 << 17), 1 << 37
#: The share of a class that a bin of several scores may hold.
_MAX_CLASS_SHARE = 0.01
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
    return bool(gap <= TOLERANCE and _shares(bins).max() <= _MAX_CLASS_SHARE)


def pieces_wanted(bins: Bins) -> Ints:
    """Into how many equal ranges to cut each bin; 0 to leave it.

    Cutting a bin in k divides its gap by about k, so the sum is least when k goes as its root.
    With n pieces in all, it is then the square of the roots' sum, over n.
    """
    roots = np.sqrt(_gaps(bins).sum(axis=0))
    needed = np.clip(roots.sum() ** 2 / (0.8 * TOLERANCE), *_BINS_FOR_AREAS)
    pieces = needed * roots / (roots.sum() or 1) + _BINS_PER_CLASS * _shares(bins).sum(axis=0)
    flagged = np.cumsum(bins.amounts[2].sum(axis=0)[::-1])
    pieces += _BINS_PER_E_FOLD * np.diff(np.log1p(flagged), prepend=0)[::-1]
    if bins.are_probabilities:
        over_all = np.clip(_BINS_TIMES_ROWS / flagged[-1], *_BINS_FOR_CALIBRATION)
        pieces += over_all * (bins.high - bins.low)
    return np.where(bins.mixed & (pieces >= 2), pieces, 0).astype(np.intp)
