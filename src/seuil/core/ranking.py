"""The ranking: the one structure under every count, curve, area, interval and threshold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.options import check_share
from seuil.core.parallel import BLOCK, blocks, each
from seuil.core.rows import Rows
from seuil.core.side import Measure, Side, distinct, first_of_each
from seuil.core.splitting import split, weighted_sides
from seuil.core.thresholds import as_levels, check_thresholds, flag
from seuil.core.ties import tied_sides
from seuil.core.types import Array, Values

Outcome = TypeVar("Outcome")

#: The negatives are sorted only if they are few, outright or beside the positives. Otherwise one
#: pass places them among the positives, which is quicker.
_FEW_NEGATIVES = 2048
_NEGATIVES_A_POSITIVE = 6


class Steps(NamedTuple):
    """The counts at each distinct score of a positive, lowest first: where recall moves.

    Resamples stack on leading axes.
    """

    tp_above: Array
    tp: Array
    fp_above: Array
    fp: Array
    positives: Values
    negatives: Values

    def only(self, index: Array | slice) -> Steps:
        """Some of the steps."""
        tp_above, tp, fp_above, fp, positives, negatives = self
        return Steps(tp_above[index], tp[index], fp_above[index], fp[index], positives, negatives)

    def points(self, thresholds: Values = None) -> OperatingPoint:
        """The confusion matrix at each step."""
        tp, fp = self.tp, self.fp
        return OperatingPoint(thresholds, tp, fp, self.positives - tp, self.negatives - fp)


class Ranking:
    """The scores of the positives and of the negatives, with their weights."""

    def __init__(self, positives: Side, negatives: Side, *, weighted: bool = False) -> None:
        self.positives = positives
        self.negatives = negatives
        #: Whether rows matter unequally. If not, every count is a whole number.
        self.weighted = weighted
        self._levels: Array | None = None
        self._steps: dict[Measure, Steps] = {}
        self._every: tuple[Array, Array, Array] | None = None

    @classmethod
    def of(cls, rows: Rows) -> Ranking:
        """The ranking of checked rows, on its own copy of them."""
        if rows.weights is not None or rows.counts is not None or rows.groups is not None:
            return cls(*weighted_sides(rows), weighted=rows.weights is not None)
        if len(rows) > BLOCK and (tied := tied_sides(rows.positive, rows.scores)):
            return cls(*tied)
        positives, negatives = map(Side, split(rows.positive, rows.scores))
        few = len(negatives) < max(_FEW_NEGATIVES, _NEGATIVES_A_POSITIVE * len(positives))
        Side.sort_in_place(
            [positives, negatives] if few or negatives.seems_in_order() else [positives]
        )
        return cls(positives, negatives)

    @property
    def sides(self) -> tuple[Side, Side]:
        """The positives, then the negatives."""
        return self.positives, self.negatives

    @property
    def grouped(self) -> bool:
        """Whether rows come in groups that are not independent."""
        return self.positives.groups is not None

    @property
    def levels(self) -> Array:
        """The distinct scores of the positives, lowest first."""
        if self._levels is None:
            self._levels = distinct(self.positives.ascending)
        return self._levels

    def with_prevalence(self, prevalence: float) -> Ranking:
        """The same positives, among as many negatives as make them this share of all rows."""
        check_share(prevalence, "prevalence")
        if not 1e-12 <= prevalence <= 1 - 1e-12:
            raise InputError(
                f"A prevalence of {prevalence:g} leaves one class out. Pass one like 0.01."
            )
        positives, negatives = self.positives.total(), self.negatives.total()
        if not positives or not negatives:
            raise InputError("Restating for another prevalence needs rows of both classes.")
        factor = positives * (1 - prevalence) / (prevalence * negatives)
        return Ranking(self.positives, self.negatives.scaled(factor), weighted=True)

    def steps(self, what: Measure = "mass", levels: Array | None = None) -> Steps:
        """The counts at each of the positives' `levels`, or at other ascending, distinct ones."""
        if levels is not None and levels is not self._levels:
            tp_above, tp, positives = self.positives.tally(levels, what)
            fp_above, fp, negatives = self.negatives.tally(levels, what)
            return Steps(tp_above, tp, fp_above, fp, positives, negatives)
        what = what if self.weighted else "mass"
        if what not in self._steps:
            if self.positives.mass is None:
                levels, self._steps[what] = self._plain_steps(slice(0, None), what)
                self._levels = levels if self._levels is None else self._levels
            else:
                self._steps[what] = self.steps(what, self.levels.view())
        return self._steps[what]

    def _plain_steps(self, block: slice, what: Measure = "mass") -> tuple[Array, Steps]:
        """The levels and steps of a block of unweighted positives, whose ranks are their counts."""
        scores, positives = self.positives.ascending[block], len(self.positives)
        levels = distinct(scores)
        fp_above, fp, negatives = self.negatives.tally(levels, what)
        reaching = positives - block.start
        if levels is scores:
            tp = np.arange(reaching, reaching - len(scores) - 1, -1)
        else:
            tp = reaching - np.concatenate([first_of_each(scores), [len(scores)]])
        return levels, Steps(tp[1:], tp[:-1], fp_above, fp, positives, negatives)

    def over_steps(self, function: Callable[[Steps], Outcome]) -> list[Outcome]:
        """`function` of consecutive blocks of the steps, which spares holding them all at once."""
        count = len(self.positives)
        if count <= BLOCK:
            return [function(self.steps())]
        if "mass" in self._steps or not (self.positives.is_sorted and self.negatives.is_sorted):
            whole = self.steps()
            parts = [whole.only(block) for block in blocks(len(whole.tp))]
            return each(function, parts, len(whole.tp) // 4)
        scores = self.positives.ascending
        cuts = [*distinct(scores.searchsorted(scores[::BLOCK])).tolist(), count]
        pieces = list(map(slice, cuts, cuts[1:]))
        return each(lambda piece: function(self._plain_steps(piece)[1]), pieces, count)

    def at_levels(self, levels: Array, what: Measure = "mass") -> OperatingPoint:
        """The confusion matrices at ascending, distinct `levels` of the scores' own type."""
        return self.whole(self.steps(what, levels).points(levels))

    def whole(self, point: OperatingPoint) -> OperatingPoint:
        """The point, in whole numbers unless the rows are weighted."""
        if self.weighted:
            return point
        cells = (c.astype(np.int64, copy=False) if np.ndim(c) else int(c) for c in point.cells)
        return OperatingPoint(point.threshold, *cells)

    def at(self, threshold: Values, what: Measure = "mass") -> OperatingPoint:
        """The confusion matrix at any threshold, or at each of an array of them."""
        given = check_thresholds(threshold)
        wanted, reachable = as_levels(given.ravel(), self.positives.scores.dtype)
        levels, index = np.unique(wanted, return_inverse=True) if given.ndim else (wanted, [0])
        _, tp, _, fp, positives, negatives = self.steps(what, levels)
        tp, fp = ((counts[index] * reachable).reshape(given.shape) for counts in (tp, fp))
        point = self.whole(OperatingPoint(given, tp, fp, positives - tp, negatives - fp))
        return point if given.ndim else point[()]

    def highest(self, rows: int) -> Array:
        """The distinct scores, lowest first, of at least this many rows from the top."""
        tops = [
            side.scores if len(side) <= rows else np.partition(side.scores, -rows)[-rows:]
            for side in self.sides
        ]
        return distinct(np.sort(np.concatenate(tops))[-rows:])

    def highest_below(self, threshold: Values) -> Values:
        """A value that no unflagged score exceeds; `None` if every row is flagged."""
        below = (side.scores[~flag(side.scores, threshold)] for side in self.sides)
        return max((scores.max().item() for scores in below if len(scores)), default=None)

    def every_threshold(self) -> tuple[Array, Array, Array]:
        """Every distinct score, highest first, with the true and false positives that it gives."""
        if self._every is None:
            positives, negatives = self.sides
            merged = np.concatenate([negatives.ascending, positives.ascending])
            merged.sort(kind="stable")  # which finds the two runs, and merges them
            starts = first_of_each(merged)
            levels = merged if len(starts) == len(merged) else merged[starts]
            if positives.mass is None and negatives.mass is None:
                steps = self.positives.tally(self.levels)
                edges = np.concatenate([[-1], levels.searchsorted(self.levels), [len(levels) - 1]])
                tp = np.repeat(np.append(steps.reaching, 0), np.diff(edges))
                fp = np.subtract(len(merged), starts, out=starts)
                fp -= tp
            else:
                point = self.at_levels(levels)
                tp, fp = point.tp, point.fp
            self._every = levels[::-1], tp[::-1], fp[::-1]
            for column in self._every:
                column.flags.writeable = False
        return self._every

    def every_point(self) -> OperatingPoint:
        """The confusion matrix at every distinct score, highest first."""
        thresholds, tp, fp = self.every_threshold()
        return OperatingPoint(thresholds, tp, fp, tp[-1] - tp, fp[-1] - fp)
