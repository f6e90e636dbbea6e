"""The comparison of new scores with those that set a threshold, which needs no labels.

The limits here are seuil's own heuristics.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.result import Described, record
from seuil.core.thresholds import cast_thresholds, check_thresholds
from seuil.core.types import Array, Floats, Ints
from seuil.decision.choice import Choice
from seuil.diagnosis.bins import bin_of

#: A flagged share has shifted from this ratio.
SHARE_FACTOR = 1.25
#: Kuiper's distance between two scales. A shift of 1.7 standard deviations reaches it.
_OTHER_SCALE = 0.6
#: The share of scores that may stray out of [0, 1], and by how much any may.
_STRAYS, _ROUNDING = 0.005, 1e-3
#: Scores of another kind may have stayed in [0, 1] by chance. Drift can then take out as large a
#: share as so many of their rows, though not by more than 1.
_UNSEEN_ROWS = 20


def score_edges(choice: Choice, threshold: float) -> Array:
    """Where new scores are cut, so as to compare them. The threshold is one of these."""
    summary = choice.details.scores
    known = summary is not None and threshold == choice.threshold and threshold in summary.edges
    return check_thresholds(summary.edges if summary and known else [threshold])


def place_scores(scores: Array, edges: Array) -> Ints:
    """How many of the ascending edges each score reaches, by the rule that flags it."""
    cuts, reachable = cast_thresholds(edges, scores.dtype)
    distinct, repeats = np.unique(cuts[reachable], return_counts=True)
    places = bin_of(distinct, scores) if len(distinct) else np.zeros(len(scores), dtype=np.intp)
    # Edges that a coarser type merges leave empty bins between them.
    return places if (repeats == 1).all() else np.append([0], repeats.cumsum())[places]


@dataclass(frozen=True, eq=False)
class Reference:
    """The rows that set a threshold, and the positives among them, between `score_edges`."""

    rows: Floats
    positives: Floats
    #: The lowest bin that is flagged.
    first_flagged: int

    @classmethod
    def of(cls, choice: Choice, threshold: float) -> Reference | None:
        """`None` if the choice does not say how the population's scores were distributed."""
        summary, counted = choice.details.scores, choice.details.rows
        if counted is None or choice.point is None or threshold != choice.threshold:
            return None
        if summary is not None and summary.shares is not None:
            counts = np.array([summary.shares, summary.positive_shares]) * counted.total
        elif choice.point.flagged_share * SHARE_FACTOR < counted.flagged_share:
            # Version 1 files do not say whether such weights were amounts or those of an audit.
            return None
        elif summary is not None:
            counts = np.array([summary.rows, summary.positives], dtype=np.float64)
        if summary is None or threshold not in summary.edges:
            point = choice.point if summary and summary.shares else counted
            sides = np.array([[point.unflagged, point.flagged], [point.fn, point.tp]])
            return cls(*sides * (counted.total / point.total), 1)  # type: ignore[call-arg]
        return cls(counts[0], counts[1], summary.edges.index(threshold) + 1)

    @property
    def flagged_share(self) -> float:
        """The share of its rows that reach the threshold."""
        return float(self.rows[self.first_flagged :].sum() / self.rows.sum())

    @property
    def detailed(self) -> bool:
        """Whether it holds more information than that share."""
        return len(self.rows) > 2

    def implied(self, histogram: Floats, flagged: Floats) -> OperatingPoint:
        """What new rows give if each bin has kept its share of positives.

        `flagged` is the histogram of those of them that are flagged.
        """
        rates = np.nan_to_num(ratio(self.positives, self.rows))
        tp, fn = float(flagged @ rates), float((histogram - flagged) @ rates)
        return OperatingPoint.of_cells(tp, flagged.sum() - tp, fn, (histogram - flagged).sum() - fn)


@record
class OtherScale(Described):
    """A column's scores, from `low` to `high`, and how they differ from those that set a choice."""

    column: str
    low: float
    high: float
    code: str
    values: dict[str, float]


class ScaleCheck:
    """Detects, over batches, whether scores are on another scale than those that set a choice."""

    def __init__(self, choice: Choice) -> None:
        self._choice, self._threshold = choice, choice.require_threshold()
        self._edges = score_edges(choice, self._threshold)
        self._histogram = np.zeros(len(self._edges) + 1)
        self._outside, self._far, self._low, self._high = 0, 0, math.inf, -math.inf

    def add(self, scores: Array) -> None:
        """Count one batch."""
        self._histogram += np.bincount(
            place_scores(scores, self._edges), None, len(self._edges) + 1
        )
        self._outside += int(np.count_nonzero((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)))
        self._far += int(np.count_nonzero((scores < -1) | (scores > 2)))
        self._low, self._high = min(self._low, scores.min()), max(self._high, scores.max())

    def mismatch(self, column: str) -> OtherScale | None:
        """How the two differ; `None` if chance or ordinary drift explains it."""
        summary, rows = self._choice.details.scores, self._histogram.sum()
        if summary is None or not rows:
            return None
        found = partial(OtherScale, column, float(self._low), float(self._high))
        ordinary = 2 + (_STRAYS + _UNSEEN_ROWS / sum(summary.rows)) * rows
        if summary.probabilities and (self._far > _STRAYS * rows or self._outside > ordinary):
            return found("were-inside", {})
        reference = Reference.of(self._choice, self._threshold)
        if reference is None or not reference.detailed:
            return None
        below = reference.rows.cumsum()[:-1] / reference.rows.sum()
        outside = below[self._edges <= 0].max(initial=0) + 1 - below[self._edges > 1].min(initial=1)
        if not self._outside and outside >= 0.05 and (1 - outside) ** rows < 1e-6:
            return found("were-outside", {"then": math.floor(100 * outside) / 100})
        gaps = self._histogram.cumsum()[:-1] / rows - below
        # What sampling adds to the distance once in 10,000 times (Dvoretzky, Kiefer and Wolfowitz).
        noise = 2.6 * math.sqrt(1 / rows + 1 / reference.rows.sum())
        if gaps.max(initial=0) - gaps.min(initial=0) <= max(_OTHER_SCALE, _OTHER_SCALE / 2 + noise):
            return None
        at = int(np.abs(gaps).argmax())
        shares = {"then": below[at], "now": below[at] + gaps[at]}
        return found("far", shares | {"edge": self._edges[at].item()})
