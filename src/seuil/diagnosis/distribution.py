"""How the scores spread by class, how many sit near the threshold, and the worst mistakes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.result import Arrays, Described, record
from seuil.core.rows import Rows
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.thresholds import flag, one_threshold
from seuil.core.types import Array, Floats
from seuil.diagnosis.bins import round_edges

if TYPE_CHECKING:
    import polars as pl

_BINS = 50
#: The share of each class that may lie beyond either end, and the passes spent on finding them.
_TAIL, _ZOOMS = 0.025, 6
#: A probability is near the threshold when their odds differ by less than this factor.
_NEAR_ODDS = 1.25
#: Any other score is near the threshold within this fraction of the range that holds the middle 80%
#: of the positives.
_NEAR_RANGE = 0.05


@record
class Distribution(Described, Arrays):
    """The distribution of the scores: a histogram split by true and false positives and negatives.

    The outer bins also hold the scores that lie beyond them.

    Attributes
    ----------
    threshold : float
        The decision threshold.
    edges : numpy.ndarray
        Bin `i` holds the scores from `edges[i]` up to `edges[i + 1]`, which only the last bin
        includes.
    tp, fp, fn, tn : numpy.ndarray
        Each bin's rows of that outcome or, with `sample_weight`, their weight.
    near : tuple of float
        The lowest and highest score that count as near the threshold.
    near_share, near_rows : float, int
        The share of all rows, or of their weight, that have such a score; and those rows.
    weight_name : str
        The name of the weights; empty if the bins count rows.

    See Also
    --------
    Evaluation.distribution : The histogram of the scores, by outcome.
    explain_errors : Find the data slices where errors are frequent.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [0.1, 0.45, 0.55, 0.9]).distribution(0.5).near_share
    0.5
    """

    threshold: float
    edges: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    near: tuple[float, float]
    near_share: float
    near_rows: int
    weight_name: str
    _rows: Callable[[str], Rows] = field(repr=False)

    @classmethod
    def of(cls, ranking: Ranking, threshold: float, rows: Callable[[str], Rows]) -> Distribution:
        """`rows` gives the rows when `mistakes` needs them.

        :meta private:
        """
        threshold, ends = one_threshold(threshold), score_range(ranking)
        near = near_range(ranking, threshold, ends)

        def count(edges: Floats) -> OperatingPoint[Array]:
            """All that is needed, in one pass."""
            return ranking.at([threshold, *_bounds(near), -math.inf, *edges[1:-1].tolist()])

        edges, points = _binned(ends, count)
        point, reaching = points[0], points[3:]
        pairs = (reaching.tp, point.tp), (reaching.fp, point.fp)
        tp, fp = (-np.diff(np.minimum(counts, flagged), append=0) for counts, flagged in pairs)
        fn, tn = (-np.diff(np.maximum(counts - flagged, 0), append=0) for counts, flagged in pairs)
        weight = _between(points[1:3], near)
        near_rows = rows_between(ranking, near) if ranking.weighted else weight
        figures = near, float(weight / point.total), round(near_rows), ranking.weight_name
        return cls(threshold, edges, tp, fp, fn, tn, *figures, rows)

    @property
    def positives(self) -> Floats:
        """The positives in each bin."""
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        """The negatives in each bin."""
        return self.fp + self.tn

    def mistakes(self, k: int = 10) -> pl.DataFrame:
        """List the most confident mistakes of each kind.

        Parameters
        ----------
        k : int, default=10
            The number of false positives to list, highest scores first, and of false negatives,
            lowest scores first.

        Returns
        -------
        polars.DataFrame
            `row`, the position in the input from 0; `error`, "fp" or "fn"; and `score`.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0], [0.2, 0.7, 0.9]).distribution(0.5).mistakes().rows()
        [(2, 'fp', 0.9)]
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
        import polars as pl

        cells = {name: getattr(self, name) for name in ("tp", "fp", "fn", "tn")}
        return pl.DataFrame({"low": self.edges[:-1], "high": self.edges[1:], **cells})

    def main_fields(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "bins": len(self.tp), "near_share": self.near_share}


class ScoreRange(NamedTuple):
    """The lowest and the highest score, and the same among the finite ones."""

    low: float
    high: float
    finite: tuple[float, float]

    @property
    def probabilities(self) -> bool:
        return self.low >= 0 and self.high <= 1


def score_range(ranking: Ranking) -> ScoreRange:
    """Where the scores lie, from one pass over each block while it is in the cache."""

    def ends(scores: Array) -> list[float]:
        found = [float(scores.min()), float(scores.max())]
        if all(map(math.isfinite, found)):
            return found * 2
        finite = scores[np.isfinite(scores)]
        return [*found, finite.min(initial=np.inf), finite.max(initial=-np.inf)]

    parts = [c.scores[block] for c in ranking.classes for block in blocks(len(c), 2 * BLOCK)]
    found = np.array(thread_map(ends, parts, sum(map(len, parts)) // 8))
    (low, first), (high, last) = (
        found[:, ::2].min(axis=0).tolist(),
        found[:, 1::2].max(axis=0).tolist(),
    )
    return ScoreRange(low, high, (first, last) if first <= last else (0.0, 1.0))


def _binned(
    ends: ScoreRange, count: Callable[[Floats], OperatingPoint[Array]]
) -> tuple[Floats, OperatingPoint[Array]]:
    """Even, round edges that span the finite scores, or their bulk if they have far tails.

    `count` gives points that end with those of the inner edges; they are returned too.
    """
    low, high = ends.finite
    if low == high:
        margin = max(1.0, abs(low) / 1e6)
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low - margin, high + margin)
    edges = round_edges(low, high, _BINS)
    _, points = whole = edges, count(edges)
    for _ in range(0 if ends.probabilities else _ZOOMS):
        if len(edges) < 3:
            break
        inner = points[2 - len(edges) :]
        tails = np.array([tail for tail in (inner.recall, inner.fpr) if not np.isnan(tail[0])])
        first = np.count_nonzero(tails.min(axis=0) >= 1 - _TAIL)
        last = np.count_nonzero(tails.max(axis=0) > _TAIL) + 1
        if 5 * (last - first) >= len(edges):
            return edges, points
        edges = round_edges(edges[first], edges[last], _BINS)
        points = count(edges)
    return whole  # these are probabilities, or their bulk is one tied score


def near_range(ranking: Ranking, threshold: float, ends: ScoreRange) -> tuple[float, float]:
    """The lowest and the highest score that a small change would carry across the threshold.

    This is seuil's own heuristic.
    """
    if 0 <= threshold <= 1 and ends.probabilities:
        low, high = (
            threshold * factor / (threshold * factor + 1 - threshold)
            for factor in (1 / _NEAR_ODDS, _NEAR_ODDS)
        )
        return low, high
    margin = 0.0
    if len(ranking.positives):
        above, _, total = ranking.positives.tail_sums(ranking.thresholds)
        middle = (-above).searchsorted(-total * np.array([0.9, 0.1]))
        first, last = ranking.thresholds[middle].tolist()
        margin = _NEAR_RANGE * (last - first) if math.isfinite(last - first) else 0.0
    if threshold > 0 and ends.low >= 0:
        margin = min(margin, threshold * (1 - 1 / _NEAR_ODDS))  # odds and amounts have long tails
    return threshold - margin, threshold + margin


def rows_between(ranking: Ranking, ends: tuple[float, float], what: Measure = "rows") -> float:
    """The rows that score from one end to the other, both included."""
    return _between(ranking.at(_bounds(ends), what), ends)


def _bounds(ends: tuple[float, float]) -> list[float]:
    return [ends[0], math.nextafter(ends[1], math.inf)]


def _between(at_bounds: OperatingPoint[Array], ends: tuple[float, float]) -> float:
    reaching, beyond = at_bounds.flagged
    return float(reaching - beyond if ends[1] < math.inf else reaching)
