"""How the scores spread by class, how many sit near the threshold, and the worst mistakes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.losses import are_probabilities
from seuil.core.ranking import Ranking
from seuil.core.result import Arrays, Described
from seuil.core.rows import Rows
from seuil.core.thresholds import flag, one_threshold
from seuil.core.types import Floats

if TYPE_CHECKING:
    import polars as pl

_BINS = 50
#: The share of each class that may lie beyond either end, and the passes spent on finding them.
_TAIL, _ZOOMS = 0.025, 6
#: A probability is near the threshold when their odds differ by less than this factor.
_NEAR_ODDS = 1.25
#: Another score is, within this part of the range that holds the middle 80% of the positives.
_NEAR_RANGE = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Distribution(Described, Arrays):
    """A histogram of the scores, split by outcome. The outer bins hold all that lies beyond."""

    threshold: float
    #: Bin `i` holds the scores from `edges[i]` up to, but without, `edges[i + 1]`; the last, with.
    edges: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    #: The scores that count as near the threshold, and the share of all rows that have one.
    near: tuple[float, float]
    near_share: float
    _rows: Callable[[str], Rows] = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking, threshold: float, rows: Callable[[str], Rows]) -> Distribution:
        """The distribution for a ranking. `rows` serve to look mistakes up."""
        threshold = one_threshold(threshold)
        edges, point = histogram_edges(ranking), ranking.at(threshold)
        reaching = ranking.at(np.concatenate([[-np.inf], edges[1:-1]]))
        tp, fp = (
            -np.diff(np.minimum(counts, flagged), append=0)
            for counts, flagged in ((reaching.tp, point.tp), (reaching.fp, point.fp))
        )
        fn, tn = (
            -np.diff(np.maximum(counts - flagged, 0), append=0)
            for counts, flagged in ((reaching.tp, point.tp), (reaching.fp, point.fp))
        )
        near = near_range(ranking, threshold)
        share = float(mass_between(ranking, *near) / point.total)
        return cls(threshold, edges, tp, fp, fn, tn, near, share, rows)

    @property
    def positives(self) -> Floats:
        """The positives in each bin."""
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        """The negatives in each bin."""
        return self.fp + self.tn

    def mistakes(self, k: int = 10) -> pl.DataFrame:
        """The `k` false alarms with the highest scores, then the `k` misses with the lowest.

        `row` is the position in the input, from 0.
        """
        import polars as pl

        if not isinstance(k, int | np.integer) or k < 0:
            raise InputError(f"k is a number of rows, such as 10, not {k!r}.")
        rows = self._rows("Listing mistakes")
        wrong = flag(rows.scores, self.threshold) != rows.positive
        if (weights := rows.weights) is not None:
            wrong &= weights > 0
        parts = []
        for error, positive in (("fp", False), ("fn", True)):
            index = np.flatnonzero(wrong & (rows.positive == positive))
            part = pl.DataFrame({"row": index, "score": rows.scores[index]})
            order: dict[str, Any] = {"by": ["score", "row"]}
            worst = part.bottom_k(k, **order, reverse=[not positive, False])
            worst = worst.sort(**order, descending=[not positive, False])
            parts.append(worst.select("row", pl.lit(error).alias("error"), "score"))
        return pl.concat(parts)

    def frame(self) -> pl.DataFrame:
        """A row for each bin."""
        import polars as pl

        cells = {name: getattr(self, name) for name in ("tp", "fp", "fn", "tn")}
        return pl.DataFrame({"low": self.edges[:-1], "high": self.edges[1:], **cells})

    def _fields(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "bins": len(self.tp), "near_share": self.near_share}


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


def histogram_edges(ranking: Ranking) -> Floats:
    """Even, round edges that span the finite scores, or their bulk if they have far tails."""
    ends = []
    for side in ranking.classes:
        scores = side.scores
        if len(scores) and not np.isfinite([scores.min(), scores.max()]).all():
            scores = scores[np.isfinite(scores)]
        ends += [float(scores.min()), float(scores.max())] if len(scores) else []
    low, high = min(ends, default=0.0), max(ends, default=1.0)
    if low == high:
        margin = max(1.0, abs(low) / 1e6)
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low - margin, high + margin)
    edges = round_edges(low, high, _BINS)
    return edges if are_probabilities(ranking) else _zoomed(ranking, edges)


def _zoomed(ranking: Ranking, whole: Floats) -> Floats:
    """Edges around the bulk of each class, if far tails would squeeze it into a few bins."""
    edges = whole
    for _ in range(_ZOOMS):
        if len(edges) < 3:
            break
        point = ranking.at(edges[1:-1])
        shares = np.array([share for share in (point.recall, point.fpr) if not np.isnan(share[0])])
        first = np.count_nonzero(shares.min(axis=0) >= 1 - _TAIL)
        last = np.count_nonzero(shares.max(axis=0) > _TAIL) + 1
        if 5 * (last - first) >= len(edges):
            return edges
        edges = round_edges(edges[first], edges[last], _BINS)
    return whole  # the bulk is one tied score


def near_range(ranking: Ranking, threshold: float) -> tuple[float, float]:
    """The lowest and the highest score that a small change would carry across the threshold."""
    if 0 <= threshold <= 1 and are_probabilities(ranking):
        low, high = (
            threshold * factor / (threshold * factor + 1 - threshold)
            for factor in (1 / _NEAR_ODDS, _NEAR_ODDS)
        )
        return low, high
    steps, margin = ranking.cumulative_counts(), 0.0
    if len(steps.tp):
        middle = (-steps.tp_above).searchsorted(-steps.positives * np.array([0.9, 0.1]))
        first, last = ranking.thresholds[middle].tolist()
        margin = _NEAR_RANGE * (last - first) if math.isfinite(last - first) else 0.0
    if threshold > 0 and all(side.scores.min() >= 0 for side in ranking.classes if len(side)):
        margin = min(margin, threshold * (1 - 1 / _NEAR_ODDS))  # odds and amounts have long tails
    return threshold - margin, threshold + margin


def mass_between(ranking: Ranking, low: float, high: float) -> float:
    """The weight of the rows that score from `low` to `high`, both included."""
    reaching, beyond = ranking.at([low, math.nextafter(high, math.inf)]).flagged
    return float(reaching - beyond if high < math.inf else reaching)
