"""The interpretation of sample weights. Every other module relies on this one for it.

A confidence bound must allow for one row that the sample missed. How much that row may weigh
depends on where the weights come from: amounts, one weight for each class, or a stratified sample.
docs/sampling.md describes the rules, and the simulations that check them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from seuil.core.types import Array, Bools, Floats, Ints, Values

#: Weights with more distinct values than this are amounts, unless they are a function of the score.
MAX_STRATA = 64
#: Fewer rows than this, scattered among the others, are outliers and not a stratum.
_MIN_STRATUM_ROWS = 3
#: The scale of the false positives is measured on this many of the highest negatives at least.
_MIN_TOP_NEGATIVES = 20
#: Negatives that weigh this many times more than comparable rows were down-sampled. Amounts vary
#: more by chance than the weights of strata do.
_SAMPLING_RATIO, _STRATA_RATIO = 3, 1.25
_PROBE = 4096


class UnseenWeights(NamedTuple):
    """For each cell of the confusion matrix, the weight of one row that the sample missed."""

    tp: Values = 1.0
    fp: Values = 1.0
    fn: Values = 1.0
    tn: Values = 1.0

    def times(self, factor: Values) -> UnseenWeights:
        """The same rows, each weighing `factor` times as much."""
        return UnseenWeights(*(weight * factor for weight in self))


class Entries(NamedTuple):
    """Rows of positive weight. An entry is one row, or several rows with about the same score."""

    positive: Bools
    scores: Array
    #: The weight of each entry's heaviest row.
    largest: Floats
    #: The sums of its weights, of their squares and of its rows.
    weights: Floats
    squared_weights: Floats
    rows: Floats

    @classmethod
    def of(cls, positive: Bools, scores: Array, weights: Floats, counts: Floats | None) -> Entries:
        """From each row's own weight, and its number of identical rows."""
        rows = np.broadcast_to(1.0, len(scores)) if counts is None else counts
        totals = weights if counts is None else weights * counts
        entries = cls(positive, scores, weights, totals, totals * weights, rows)
        return entries if totals.min(initial=1) > 0 else entries.take(totals > 0)

    def take(self, mask: Bools) -> Entries:
        """The entries where `mask` is true."""
        index = mask.nonzero()[0]
        return Entries._make(column[index] for column in self)


@dataclass(frozen=True, eq=False)
class Weighting:
    """The meaning of the weights. The default is that of rows without weights."""

    #: The weights of unseen rows, before `scales` multiply them.
    base: UnseenWeights = field(default_factory=UnseenWeights)
    #: Ranges of scores that were sampled at different rates, lowest first, with the largest weight
    #: of each. A score that equals a border is in the range below it.
    borders: Floats = field(default_factory=lambda: np.empty(0))
    scales: Floats = field(default_factory=lambda: np.ones(1))
    #: The weight of a negative, relative to that of a positive with the same score.
    class_ratio: float = 1.0
    #: The design effect of the amounts: the rows divided by their effective number (Kish, 1965).
    amounts_effect: float = 1.0
    #: With amounts, the weight of a typical false positive, as a share of the unseen one's.
    typical_fp: float = 1.0
    #: Whether the weights are unequal because of amounts, which a sample shows incompletely.
    has_amounts: bool = False
    #: Whether the rows are a stratified sample, drawn without looking at the labels.
    stratified: bool = False
    #: Whether the weights are needed to make the rows represent their population.
    corrects_sampling: bool = False

    def unseen(self, thresholds: Values) -> UnseenWeights:
        """At each threshold, the weight to allow for in one more row of each cell."""
        if not len(self.borders):
            return self.base.times(self.scales.item())
        place = self.borders.searchsorted(np.asarray(thresholds, dtype=np.float64))
        flagged = np.maximum.accumulate(self.scales[::-1])[::-1][place]
        unflagged = np.maximum.accumulate(self.scales)[place]
        tp, fp, fn, tn = self.base
        return UnseenWeights(tp * flagged, fp * flagged, fn * unflagged, tn * unflagged)

    @property
    def extremes(self) -> UnseenWeights:
        """The weights of unseen rows at the very top (`tp`, `fp`) and anywhere (`fn`, `tn`)."""
        return self.unseen(np.inf)

    def inverse_rates(self, weights: Floats | None) -> Floats | None:
        """How many rows each one stands for, if these weights only correct for sampling."""
        if weights is None or self.has_amounts or not self.corrects_sampling:
            return None
        return np.asarray(np.maximum(weights / weights.min(where=weights > 0, initial=1), 1))

    def scaled(self, factor: float) -> Weighting:
        """The same rows, with each negative weighing `factor` times as much."""
        tp, fp, fn, tn = self.base
        base = UnseenWeights(tp, fp * factor, fn, tn * factor)
        ratio = self.class_ratio * factor
        return replace(self, base=base, class_ratio=ratio, corrects_sampling=True)


def read_weights(entries: Entries) -> Weighting:
    """The meaning of weights whose origin is unknown: the safest one that fits them."""
    levels = _strata_weights(entries)
    if levels is None:
        return _strata(entries, None) if _is_monotone(entries) else _amounts(entries)
    if len(levels) == 1:
        return Weighting(UnseenWeights().times(levels.item()))
    strata = _strata(entries, levels)
    if (by_class := _class_weights(entries)) is not None:
        # Where the classes do not overlap, an audit and class weights look the same.
        return (
            replace(strata, borders=np.empty(0), scales=levels[-1:])
            if len(strata.borders)
            else by_class
        )
    heaviest = entries.rows[entries.largest == levels[-1]].sum()
    return strata if len(strata.borders) or heaviest >= _MIN_STRATUM_ROWS else _amounts(entries)


def read_sample(inverse_rates: Entries, amounts: Entries | None) -> Weighting:
    """The meaning of known sampling rates, and of the weights that may multiply them."""
    levels = _strata_weights(inverse_rates)
    if levels is None and not _is_monotone(inverse_rates):
        design = Weighting(scales=inverse_rates.largest.max(keepdims=True), stratified=True)
    else:
        design = _strata(inverse_rates, levels)
    if not len(design.borders):
        design = _class_weights(inverse_rates) or design
    own = Weighting() if amounts is None else read_weights(amounts)
    base = UnseenWeights(*(np.array(design.base) * np.array(own.base)).tolist()).times(
        own.scales.max()
    )
    return replace(
        design,
        base=base,
        class_ratio=design.class_ratio * own.class_ratio,
        amounts_effect=own.amounts_effect,
        typical_fp=own.typical_fp,
        has_amounts=own.has_amounts,
        corrects_sampling=True,
    )


def without_rounding_errors(weights: Floats) -> Floats:
    """To twelve significant digits, so that weights are still equal after a product and a ratio."""
    mantissas, exponents = np.frexp(weights)
    return np.asarray(np.ldexp(np.round(mantissas * 2**40), exponents - 40))


def _levels(weights: Floats) -> Floats | None:
    """The distinct weights, ascending; `None` if they are too many to be strata."""
    if len(np.unique(weights[:: 1 + len(weights) // _PROBE])) > MAX_STRATA:
        return None
    levels = np.unique(weights)
    return levels if len(levels) <= MAX_STRATA else None


def _strata_weights(entries: Entries) -> Floats | None:
    """The same, if rows share them. In a small table, even amounts have few distinct values."""
    levels = _levels(entries.largest)
    shared = levels is not None and len(levels) <= max(entries.rows.sum() / _MIN_STRATUM_ROWS, 2)
    return levels if shared else None


def _places(levels: Floats, weights: Floats) -> Ints:
    """The index of each weight among its `levels`."""
    if len(levels) > MAX_STRATA:
        return np.unique(weights, return_inverse=True)[1]
    places = np.zeros(len(weights), dtype=np.uint8)
    for level in levels[1:]:  # quicker than a binary search, whose branches are random
        places += weights >= level
    return places.astype(np.intp)


def _is_monotone(entries: Entries) -> bool:
    """Whether weights never rise with the score, as in importance sampling."""

    def holds(index: slice) -> bool:
        scores, weights = entries.scores[index], entries.largest[index]
        order = scores.argsort()
        scores, weights = scores[order], weights[order]
        ties = np.flatnonzero(np.append(True, scores[1:] != scores[:-1]))
        lightest, heaviest = (each.reduceat(weights, ties) for each in (np.minimum, np.maximum))
        return bool((heaviest[1:] <= lightest[:-1]).all())

    return holds(slice(None, None, 1 + len(entries.scores) // _PROBE)) and holds(slice(None))


def _class_weights(entries: Entries) -> Weighting | None:
    """The interpretation as one weight for each class, if the weights are such."""
    is_positive, weights = entries.positive, entries.largest
    if is_positive.all() or not is_positive.any():
        return None
    positive, negative = float(weights[is_positive.argmax()]), float(weights[is_positive.argmin()])
    if not ((is_positive & (weights == positive)) | (~is_positive & (weights == negative))).all():
        return None
    return Weighting(
        UnseenWeights(positive, negative, positive, negative),
        class_ratio=negative / positive,
        corrects_sampling=negative > positive,
    )


def _strata(entries: Entries, levels: Floats | None) -> Weighting:
    """Interpret the weights as strata. Strata whose scores overlap form one range of scores."""
    levels = np.unique(entries.largest) if levels is None else levels
    scores = entries.scores.astype(np.float64)
    stratum = _places(levels, entries.largest)
    lowest, highest = np.full(len(levels), np.inf), np.full(len(levels), -np.inf)
    np.minimum.at(lowest, stratum, scores)
    np.maximum.at(highest, stratum, scores)
    by_score = np.lexsort((highest, lowest))
    lowest, reach = lowest[by_score], np.maximum.accumulate(highest[by_score])
    # Two strata may share the score at which they meet, when a tie was cut in two.
    starts = np.flatnonzero(np.append(True, lowest[1:] >= reach[:-1]))
    scales = np.maximum.reduceat(levels[by_score], starts)
    # A sparse sample shows little of where its stratum ends. So a range is taken to start just
    # under its own lowest score: as far under it as its sixth row is over it.
    bottoms, tops_below = lowest[starts[1:]], reach[starts[1:] - 1]
    scores.sort()
    sixth = np.maximum(scores.searchsorted(bottoms) + 5, scores.searchsorted(bottoms, "right"))
    with np.errstate(invalid="ignore"):
        mirrored = 2 * bottoms - np.append(scores, np.inf).take(sixth, mode="clip")
        # Decimal scores have steps that differ by rounding errors.
        borders = np.fmax(mirrored + 1e-6 * (bottoms - mirrored), tops_below)
    # A sample for a rare class thins out the negatives. Other weights say which rows matter.
    positives = entries.take(entries.positive)
    thinned = 0 < len(positives.rows) < len(entries.rows) and bool(
        entries.weights.sum() - positives.weights.sum()
        >= _STRATA_RATIO * _mean_weight(positives) * (entries.rows.sum() - positives.rows.sum())
    )
    return Weighting(borders=borders, scales=scales, stratified=True, corrects_sampling=thinned)


def _amounts(entries: Entries) -> Weighting:
    """The interpretation as amounts, which may also have been multiplied by sampling weights.

    An unseen positive weighs as much as the largest one, since a sample often lacks its heaviest
    rows. Few negatives score high, so an unseen false positive is measured on the rows that do.
    """
    positives, negatives = entries.take(entries.positive), np.flatnonzero(~entries.positive)
    if not len(positives.scores) or not len(negatives):
        largest = UnseenWeights().times(float(entries.largest.max()))
        return Weighting(largest, amounts_effect=_kish_effect(entries), has_amounts=True)
    quartile, median = np.quantile(
        positives.scores, [0.25, 0.5], weights=positives.rows, method="inverted_cdf"
    )
    top = _top_negatives(entries, quartile)
    high = positives.take(positives.scores >= quartile)

    class_ratio = _mean_weight(top) / _mean_weight(high)
    squared = high.squared_weights.sum() + top.squared_weights.sum() / class_ratio**2
    typical = float(squared / (high.weights.sum() + top.weights.sum() / class_ratio))
    # Where amounts rise with the score, the very highest negatives are heavier still. They are few,
    # so only half of their excess, on a log scale, is allowed for.
    rise = max(_mean_weight(_top_negatives(top, median)) / _mean_weight(top), 1) ** 0.5
    # In an audit, the low scores weigh far more than the high ones, and so would a missed positive.
    low_ratio = _median_weight(entries, negatives) / _median_weight(top, np.arange(len(top.rows)))
    largest_positive = float(positives.largest.max())
    largest_negative = float(entries.largest[negatives].max())
    unseen = UnseenWeights(
        tp=largest_positive,
        fp=min(float(max(high.largest.max() * class_ratio, top.largest.max())), largest_negative),
        fn=max(largest_positive, typical * low_ratio),
        tn=largest_negative,
    )
    return Weighting(
        unseen,
        class_ratio=class_ratio,
        amounts_effect=typical / _mean_weight(high),
        typical_fp=min(typical * class_ratio * rise / unseen.fp, 1),
        has_amounts=True,
        corrects_sampling=max(class_ratio, low_ratio) >= _SAMPLING_RATIO,
    )


def _top_negatives(entries: Entries, score: float) -> Entries:
    """The negatives that reach a score or, if they are too few, the highest ones."""
    top = entries.take(~entries.positive & (entries.scores >= score))
    if len(top.scores) >= _MIN_TOP_NEGATIVES:
        return top
    scores = entries.scores[~entries.positive]
    rank = max(len(scores) - _MIN_TOP_NEGATIVES, 0)
    return entries.take(~entries.positive & (entries.scores >= np.partition(scores, rank)[rank]))


def _mean_weight(entries: Entries) -> float:
    return float(entries.weights.sum() / entries.rows.sum())


def _median_weight(entries: Entries, among: Ints) -> float:
    sample = among[:: 1 + len(among) // (16 * _PROBE)]
    weights, rows = entries.weights[sample], entries.rows[sample]
    return float(np.quantile(weights / rows, 0.5, weights=rows, method="inverted_cdf"))


def _kish_effect(entries: Entries) -> float:
    return float(entries.squared_weights.sum() / entries.weights.sum() / _mean_weight(entries))


class Strata(NamedTuple):
    """The strata of a sample in which the number of rows to draw from each was fixed."""

    #: Each row's stratum.
    codes: Ints
    #: For each stratum, what the square of its total takes off the variance of independent rows.
    reductions: Floats


def fixed_strata(sampling_rate: Floats, counts: Floats | None) -> Strata | None:
    """The strata, unless each row may have been drawn independently (Poisson sampling).

    With Poisson sampling, a stratum's number of labelled rows varies too, and the variance is that
    of independent rows. Fixed numbers show in two ways: each, divided by its rate, is a whole
    number of rows; or all of them are round. They count as fixed if Poisson sampling would do this
    2% of the time at most.
    """
    if (rates := _levels(sampling_rate)) is None:
        return None
    codes = _places(rates, sampling_rate)
    drawn = np.bincount(codes, counts, len(rates)).astype(np.int64)
    sampled = (rates < 1) & (drawn > 0)
    sizes = (drawn[sampled, np.newaxis] + np.arange(100)) / rates[sampled, np.newaxis]
    errors = np.abs(sizes - np.rint(sizes)) / sizes
    # A spreadsheet keeps as few as six digits of a rate when it saves a CSV file.
    whole = errors <= (1e-8 if (errors[:, 0] <= 1e-8).all() else 5e-6)
    roundness = float(np.gcd.reduce(drawn[sampled], initial=100)) ** len(sizes)
    if not whole[:, 0].all() or whole.mean(axis=1).prod() > 0.02 * roundness:
        return None
    # The last factor leaves the variance of a stratum of very few rows as it is.
    rows = np.maximum(drawn, 1)
    return Strata(codes, (1 - rates) / rows * np.maximum(1 - 2 / rows, 0))
