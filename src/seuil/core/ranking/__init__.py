"""The ranking of the scores, from which every count, curve, area and interval is computed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from operator import add
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.errors import InputError, check_share
from seuil.core.ranking.class_scores import ClassScores, Measure, distinct, first_of_each
from seuil.core.ranking.splitting import split_unordered, tied_classes, weighted_classes
from seuil.core.rows import Rows
from seuil.core.threads import BLOCK, blocks, thread_map
from seuil.core.thresholds import cast_thresholds, check_thresholds, threshold_between
from seuil.core.types import Array, ArrayLike, Floats, V, Values
from seuil.core.weighting import Entries, Weighting, read_weights

Outcome = TypeVar("Outcome")

#: The negatives are sorted only if they are few, in absolute terms or relative to the positives.
#: Otherwise one pass places them among the positives, which is quicker.
_FEW_NEGATIVES = 2048
_NEGATIVES_PER_POSITIVE = 6


class CumulativeCounts(NamedTuple):
    """The counts at each distinct score of a positive, lowest first: where recall moves.

    Resamples stack on leading axes.
    """

    tp_above: Array
    tp: Array
    fp_above: Array
    fp: Array
    positives: Values
    negatives: Values

    def only(self, index: Array | slice) -> CumulativeCounts:
        """Some of the thresholds."""
        tp_above, tp, fp_above, fp, positives, negatives = self
        return CumulativeCounts(
            tp_above[index], tp[index], fp_above[index], fp[index], positives, negatives
        )

    def points(self, thresholds: Any = None) -> OperatingPoint[Array]:
        """The confusion matrix at each step."""
        tp, fp = self.tp, self.fp
        return OperatingPoint(thresholds, tp, fp, self.positives - tp, self.negatives - fp)


class Ranking:
    """The scores of the positives and of the negatives, with their weights."""

    #: As `Rows.capped`.
    capped = False

    def __init__(
        self,
        positives: ClassScores,
        negatives: ClassScores,
        *,
        weighted: bool = False,
        weight_name: str = "",
        weightless: Ranking | None = None,
        weighting: Weighting | None = None,
        strata_reductions: Floats | None = None,
    ) -> None:
        self.positives = positives
        self.negatives = negatives
        #: Whether rows matter unequally. If not, every count is a whole number.
        self.weighted = weighted
        #: The name of the user's weights; empty if the metrics count rows, even reweighted ones.
        self.weight_name = weight_name
        #: The rows of weight 0, which no metric sees, and which a threshold still flags.
        self.weightless = weightless
        self._weighting = weighting
        #: `Strata.reductions`, for a stratified sample of fixed sizes.
        self.strata_reductions = strata_reductions
        self._thresholds: Array | None = None
        self._cumulative: dict[Measure, CumulativeCounts] = {}
        self._latest: dict[Measure, tuple[str, OperatingPoint]] = {}
        self._every: tuple[Array, Array, Array] | None = None

    @classmethod
    def of(cls, rows: Rows) -> Ranking:
        """The ranking of checked rows, on its own copy of them."""
        ranking = cls._of(rows)
        ranking.capped = rows.capped
        return ranking

    @classmethod
    def _of(cls, rows: Rows) -> Ranking:
        if rows.sample_weight is not None or rows.counts is not None or rows.groups is not None:
            return cls._of_weighted(rows)
        if len(rows) > BLOCK and (tied := tied_classes(rows.positive, rows.scores)):
            return cls(*tied)
        positives, negatives = map(ClassScores, split_unordered(rows.positive, rows.scores))
        few = len(negatives) < max(_FEW_NEGATIVES, _NEGATIVES_PER_POSITIVE * len(positives))
        ClassScores.sort_in_place([positives, negatives] if few else [positives])
        return cls(positives, negatives)

    @classmethod
    def _of_weighted(cls, rows: Rows) -> Ranking:
        weighted, weightless = rows.sample_weight is not None, None
        # Weights alone can be read later from the ranking's own copy, which an area never does.
        weighting = rows.known_weighting if rows.sampling_rate is None else rows.weighting
        if (weights := rows.weights) is not None and weights.min(initial=1) == 0:
            unweighted = (weights == 0) & (True if rows.counts is None else rows.counts > 0)
            if unweighted.any():
                part = rows.take(unweighted)
                zeros = Rows(part.positive, part.scores, counts=part.counts)
                weightless = cls.of(
                    zeros if (rates := part.sampling_rate) is None else zeros.sampled(rates)
                )
            rows = rows.take(weights > 0)
            weighting = rows.weighting
        return cls(
            *weighted_classes(rows),
            weighted=weighted,
            weight_name=rows.weight_name if weighted else "",
            weightless=weightless,
            weighting=weighting,
            strata_reductions=None if rows.strata is None else rows.strata.reductions,
        )

    @property
    def weighting(self) -> Weighting:
        """What the weights mean."""
        if self._weighting is None:
            self._weighting = read_weights(self._entries()) if self.weighted else Weighting()
        return self._weighting

    def _entries(self) -> Entries:
        measures: tuple[Measure, ...] = ("weights", "squared_weights", "rows")
        columns = ((c.scores, c.largest_weights, *map(c.amounts, measures)) for c in self.classes)
        positive = np.repeat([True, False], [len(class_) for class_ in self.classes])
        return Entries(positive, *map(np.concatenate, zip(*columns, strict=True)))

    @property
    def classes(self) -> tuple[ClassScores, ClassScores]:
        """The positives, then the negatives."""
        return self.positives, self.negatives

    @property
    def grouped(self) -> bool:
        """Whether rows come in groups that are not independent."""
        return self.positives.groups is not None

    @property
    def has_design_effect(self) -> bool:
        """Whether groups or strata make the variance other than that of independent rows."""
        return self.grouped or self.strata_reductions is not None

    @property
    def is_sample(self) -> bool:
        """Whether the rows stand for a population of another size, or another prevalence."""
        return any(c.measure("population") is not c.measure("rows") for c in self.classes)

    @property
    def thresholds(self) -> Array:
        """The distinct scores of the positives, lowest first."""
        if self._thresholds is None:
            self._thresholds = distinct(self.positives.ascending)
        return self._thresholds

    def reachable(self, thresholds: Array) -> Array:
        """The thresholds, without one that would flag the rows that a cap leaves out."""
        return thresholds[thresholds > -np.inf] if self.capped else thresholds

    @cached_property
    def effective_sizes(self) -> Floats:
        """The effective sample size of each class (Kish, 1965)."""
        sums = ((c.total(), c.total("squared_weights")) for c in self.classes)
        return np.array([ratio(total**2, 1.0 * squared) for total, squared in sums])

    @cached_property
    def independent_units(self) -> float:
        """The effective number of independent rows, or groups, in the rarer class."""
        sizes = self.effective_sizes.tolist()
        for class_ in self.classes:
            if class_.groups is not None and len(class_):
                by_group = np.bincount(class_.groups, class_.weights).astype(np.float64)
                sizes.append(by_group.sum() ** 2 / (by_group**2).sum())
        return float(np.nanmin(sizes))

    def factor_for(self, prevalence: float) -> float:
        """How many times as many negatives would make the positives this share of all rows."""
        check_share(prevalence, "prevalence")
        if not 1e-12 <= prevalence <= 1 - 1e-12:
            raise InputError(
                f"A prevalence of {prevalence:g} leaves one class out. Pass one like 0.01."
            )
        positives, negatives = self.positives.total(), self.negatives.total()
        if not positives or not negatives:
            raise InputError("Restating for another prevalence needs rows of both classes.")
        return float(positives * (1 - prevalence) / (prevalence * negatives))

    def scaled(self, factor: float) -> Ranking:
        """The same positives, with each negative standing for `factor` times as many."""
        return Ranking(
            self.positives,
            self.negatives.scaled(factor),
            weighted=True,
            weight_name=self.weight_name,
            weightless=self.weightless and self.weightless.scaled(factor),
            weighting=self.weighting.scaled(factor),
            strata_reductions=self.strata_reductions,
        )

    def cumulative_counts(
        self, what: Measure = "weights", thresholds: Array | None = None
    ) -> CumulativeCounts:
        """The counts at the positives' `thresholds`, or at other ascending, distinct ones."""
        if what in ("rows", "population") and self.weightless is not None:
            at = self.thresholds.view() if thresholds is None else thresholds.view()
            own = Ranking(*self.classes, weighted=True).cumulative_counts(what, at)
            others = self.weightless.cumulative_counts(what, at)
            return CumulativeCounts(*map(add, own, others))
        if thresholds is not None and thresholds is not self._thresholds:
            tp_above, tp, positives = self.positives.tail_sums(thresholds, what)
            fp_above, fp, negatives = self.negatives.tail_sums(thresholds, what)
            return CumulativeCounts(tp_above, tp, fp_above, fp, positives, negatives)
        what = what if self.weighted else "weights"
        if what not in self._cumulative:
            if self.positives.weights is None:
                thresholds, self._cumulative[what] = self._unweighted_counts(slice(0, None), what)
                self._thresholds = thresholds if self._thresholds is None else self._thresholds
            else:
                self._cumulative[what] = self.cumulative_counts(what, self.thresholds.view())
        return self._cumulative[what]

    def _unweighted_counts(
        self, block: slice, what: Measure = "weights"
    ) -> tuple[Array, CumulativeCounts]:
        """Thresholds and counts for a block of unweighted positives, whose ranks are counts."""
        scores, positives = self.positives.ascending[block], len(self.positives)
        thresholds = distinct(scores)
        fp_above, fp, negatives = self.negatives.tail_sums(thresholds, what)
        reaching = positives - block.start
        if thresholds is scores:
            tp = np.arange(reaching, reaching - len(scores) - 1, -1)
        else:
            tp = reaching - np.concatenate([first_of_each(scores), [len(scores)]])
        return thresholds, CumulativeCounts(tp[1:], tp[:-1], fp_above, fp, positives, negatives)

    def map_blocks(self, function: Callable[[CumulativeCounts], Outcome]) -> list[Outcome]:
        """Apply `function` to consecutive blocks of the steps, to limit the memory used."""
        count = len(self.positives)
        if count <= BLOCK:
            return [function(self.cumulative_counts())]
        if "weights" in self._cumulative or not (
            self.positives.is_sorted and self.negatives.is_sorted
        ):
            whole = self.cumulative_counts()
            parts = [whole.only(block) for block in blocks(len(whole.tp))]
            return thread_map(function, parts, len(whole.tp) // 4)
        scores = self.positives.ascending
        cuts = [*distinct(scores.searchsorted(scores[::BLOCK])).tolist(), count]
        pieces = list(map(slice, cuts, cuts[1:]))
        return thread_map(lambda piece: function(self._unweighted_counts(piece)[1]), pieces, count)

    def at_sorted(self, thresholds: Array, what: Measure = "weights") -> OperatingPoint[Array]:
        """The confusion matrices at ascending, distinct `thresholds` of the scores' own type."""
        return self.whole(self.cumulative_counts(what, thresholds).points(thresholds))

    def whole(self, point: OperatingPoint[V]) -> OperatingPoint[V]:
        """The point, in whole numbers unless the rows are weighted."""
        return point if self.weighted else _in_integers(point)

    @overload
    def at(self, threshold: float, what: Measure = ...) -> OperatingPoint[float]: ...
    @overload
    def at(self, threshold: ArrayLike, what: Measure = ...) -> OperatingPoint[Array]: ...
    def at(self, threshold: float | ArrayLike, what: Measure = "weights") -> OperatingPoint[Any]:
        """The confusion matrix at any threshold, or at each of an array of them."""
        given = check_thresholds(threshold)
        if given.ndim:
            return self._at(given, what)
        # A table of intervals asks for the same threshold many times, and each costs a pass.
        key, latest = repr(given.item()), self._latest.get(what)
        if latest is None or latest[0] != key:
            self._latest[what] = latest = key, self._at(given, what)
        return latest[1]

    def _at(self, given: Array, what: Measure) -> OperatingPoint[Any]:
        wanted, reachable = cast_thresholds(given.ravel(), self.positives.scores.dtype)
        thresholds, index = np.unique(wanted, return_inverse=True) if given.ndim else (wanted, [0])
        _, tp, _, fp, positives, negatives = self.cumulative_counts(what, thresholds)
        tp, fp = ((counts[index] * reachable).reshape(given.shape) for counts in (tp, fp))
        point = self.whole(OperatingPoint(given, tp, fp, positives - tp, negatives - fp))
        return point if given.ndim else point[()]

    @overload
    def rows_at(self, threshold: float) -> OperatingPoint[float]: ...
    @overload
    def rows_at(self, threshold: ArrayLike) -> OperatingPoint[Array]: ...
    def rows_at(self, threshold: float | ArrayLike) -> OperatingPoint[Any]:
        """The confusion matrix in whole rows, whatever their weights, 0 included."""
        return _in_integers(self.at(threshold, "rows"))

    def population_at(self, threshold: V) -> OperatingPoint[V]:
        """The confusion matrix in the population that the rows represent, in whole rows."""
        point = self.at(threshold, "population")
        # Running totals are rounded, not cells, so that the cells add up to the population.
        totals = np.cumsum([point.fn, point.tp, point.fp, point.tn], axis=0, dtype=np.float64)
        fn, tp, fp, tn = np.diff(np.floor(totals + 0.500001), axis=0, prepend=0)
        return _in_integers(OperatingPoint(point.threshold, tp, fp, fn, tn))

    def highest(self, rows: int) -> Array:
        """The distinct scores, lowest first, of at least this many rows from the top."""
        tops = [
            class_.scores if len(class_) <= rows else np.partition(class_.scores, -rows)[-rows:]
            for class_ in self.classes
        ]
        return distinct(np.sort(np.concatenate(tops))[-rows:])

    def quantiles(self, shares: Floats) -> Array:
        """The distinct scores, highest first, that first flag each of these ascending shares."""
        if all(len(class_) and class_.weights is None for class_ in self.classes):
            positives, negatives = (class_.ascending for class_ in self.classes)
            rows = len(positives) + len(negatives)
            wanted = rows - np.ceil(shares * rows * (1 - 1e-12)).astype(np.intp).clip(1, rows)
            # The rank of each positive among all rows, which avoids merging the two classes.
            ranks = np.arange(len(positives)) + negatives.searchsorted(positives)
            under = ranks.searchsorted(wanted)
            scores = positives.take(under, mode="clip"), negatives.take(wanted - under, mode="clip")
            return np.unique(np.where(ranks.take(under, mode="clip") == wanted, *scores))[::-1]
        thresholds, tp, fp = self.every_threshold()
        flagged = tp + fp
        index = flagged.searchsorted(shares * flagged[-1] * (1 - 1e-12))
        index[shares >= 1] = len(flagged) - 1
        return np.asarray(thresholds[np.unique(index)])

    def highest_below(self, score: float) -> float | None:
        """The highest score under one of the scores' own type; `None` if there is none."""
        found = (class_.highest_below(score) for class_ in self.classes)
        return max((value for value in found if value is not None), default=None)

    def threshold_under(self, score: float, weightless: bool = False) -> float:
        """A short threshold that flags one of the scores, and no lower one.

        With `weightless`, rows of weight 0 count among the lower ones.
        """
        rankings = [self, self.weightless] if weightless and self.weightless else [self]
        lower = (ranking.highest_below(score) for ranking in rankings)
        below = max((value for value in lower if value is not None), default=None)
        dtype = self.positives.scores.dtype
        whole = dtype.kind != "f" or (
            all(float(end).is_integer() for end in (score, below or 0) if end != -np.inf)
            and all((class_.scores == np.floor(class_.scores)).all() for class_ in self.classes)
        )
        if below is not None and len(borders := self.weighting.borders):
            # A sparse stratum has many unlabelled rows in the gap: the threshold stays over them.
            # A border at the gap's lower end says nothing of how far the upper stratum reaches.
            over = borders[(below <= borders) & (borders < score)]
            if len(over):
                below = score - (score - over[-1].item()) / (4 if over[-1] > below else 1000)
        return threshold_between(below, score, dtype, whole)

    def has_same_rows(self, other: Ranking) -> bool:
        """Whether two rankings that were made in the same way hold the same scores and weights."""
        pairs = zip(self.classes, other.classes, strict=True)
        return all(one.has_same_entries(another) for one, another in pairs) and (
            self.weightless.has_same_rows(other.weightless)
            if self.weightless and other.weightless
            else self.weightless is other.weightless
        )

    def every_threshold(self) -> tuple[Array, Array, Array]:
        """Every distinct score, highest first, with the true and false positives that it gives."""
        if self._every is None:
            positives, negatives = self.classes
            merged = np.concatenate([negatives.ascending, positives.ascending])
            merged.sort(kind="stable")  # which finds the two runs, and merges them
            starts = first_of_each(merged)
            thresholds = merged if len(starts) == len(merged) else merged[starts]
            if positives.weights is None and negatives.weights is None:
                cumulative = self.positives.tail_sums(self.thresholds)
                edges = np.concatenate(
                    [[-1], thresholds.searchsorted(self.thresholds), [len(thresholds) - 1]]
                )
                tp = np.repeat(np.append(cumulative.reaching, [0]), np.diff(edges))
                fp = np.subtract(len(merged), starts, out=starts)
                fp -= tp
            else:
                point = self.at_sorted(thresholds)
                tp, fp = point.tp, point.fp
            self._every = thresholds[::-1], tp[::-1], fp[::-1]
            for column in self._every:
                column.flags.writeable = False
        return self._every

    def every_point(self) -> OperatingPoint[Array]:
        """The confusion matrix at every distinct score, highest first."""
        thresholds, tp, fp = self.every_threshold()
        return OperatingPoint(thresholds, tp, fp, tp[-1] - tp, fp[-1] - fp)


def _in_integers(point: OperatingPoint[Any]) -> OperatingPoint[Any]:
    cells = (np.asarray(cell) for cell in point.cells)
    rounded = (
        (c if c.dtype.kind == "i" else np.rint(c)).astype(np.int64, copy=False) for c in cells
    )
    return OperatingPoint(point.threshold, *(c if c.ndim else int(c) for c in rounded))
