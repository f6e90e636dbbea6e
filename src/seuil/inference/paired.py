"""Differences between models that scored the same rows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from seuil.core import losses
from seuil.core.areas import AREAS, Area, measure_area, partial_roc_auc
from seuil.core.confusion import ratio
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.ranking.lookup import Lookup
from seuil.core.result import Result, record
from seuil.core.rows import Rows
from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Bools, Floats, Ints, Seed
from seuil.inference import influence, resampling
from seuil.inference.influence import INFLUENCES, Influence
from seuil.inference.variance import (
    Variance,
    clustered,
    pooled,
)

if TYPE_CHECKING:
    import polars as pl

#: Independent rows are dealt into this many blocks, which are then resampled as groups are.
_BLOCKS = 1024
_MAX_PIECES = 50_000_000


@record
class Difference(Result):
    """The paired difference between two models in a metric, with its interval and p-value.

    Attributes
    ----------
    first, second, metric : str
        The figure is `first`'s minus `second`'s.
    estimate, low, high : float
        The difference and its confidence interval.
    p_value, unadjusted_p_value : float
        With and without Holm's correction for all pairs.
    statistic : float
        The estimate, in standard errors.
    confidence_level : float
        The level of the confidence interval, and of the test behind `better`.
    method : str
        The test's name.
    better : str or None
        The better model; `None` if the difference is not statistically significant.

    See Also
    --------
    Comparison.difference : Test the difference between two models.
    Comparison.at : Compare the models' decisions at given thresholds.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> both.difference("old", "new", metric="roc_auc").estimate
    -0.75
    """

    first: str
    second: str
    metric: str
    estimate: float
    low: float
    high: float
    p_value: float
    unadjusted_p_value: float
    statistic: float
    confidence_level: float
    method: str
    better: str | None


class Differences(list[Difference], Result):  # type: ignore[misc]
    """The paired differences between every two models, as a list of `Difference`.

    See Also
    --------
    Comparison.differences : Test the difference between every pair of models.
    Difference : The difference between two models in one metric.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> [found.first for found in both.differences()]
    ['new']
    """

    def _values(self) -> dict[str, Any]:
        return {"differences": list(self)}

    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(
            [found.main_fields() for found in self], schema_overrides={"better": pl.String}
        )


def t_test(
    estimate: float, variance: Variance, confidence_level: float
) -> tuple[float, float, float]:
    """The margin of error, the statistic and the two-sided p-value."""
    error = math.sqrt(variance.value) if variance.value >= 0 else math.nan
    statistic = (
        0.0 if abs(estimate) < 1e-12 else float(ratio(np.float64(estimate), np.float64(error)))
    )
    df = min(variance.df, 1e18)
    margin = error * float(special.stdtrit(df, (1 + confidence_level) / 2))
    return margin, statistic, 2 * float(special.stdtr(df, -abs(statistic)))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values to control the family-wise error rate (Holm, 1979)."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def area_of(metric: str, max_fpr: float) -> Area:
    """One of `AREAS`, or "partial_auc" as the mean recall up to `max_fpr`."""
    return AREAS[metric] if metric in AREAS else partial_roc_auc(max_fpr)


def area_influence(ranking: Ranking, metric: str, max_fpr: float) -> Influence:
    """What a row in each cell does to an area, as paired tests count it."""
    counts, area = ranking.cumulative_counts(), measure_area(area_of(metric, max_fpr), ranking)
    if metric not in AREAS:
        return influence.partial_roc_auc(counts, area, max_fpr=max_fpr)
    row = np.nanmax([ratio(c.total("squared_weights"), c.total()) for c in ranking.classes])
    return INFLUENCES[metric](counts, area, row)


def _row_influence(
    rows: Rows, ranking: Ranking, metric: str, max_fpr: float
) -> Callable[[Array, Bools], Array]:
    """What each row, given its score and class, does to an area or to the Brier score."""
    if metric == "brier":
        mean, total = (
            losses.mean_loss(losses.brier, ranking),
            sum(c.total() for c in ranking.classes),
        )
        return lambda scores, positive: (squared_errors(scores, positive) - mean) / total
    lookup = Lookup(ranking.thresholds, rows.scores)
    cells = np.concatenate(area_influence(ranking, metric, max_fpr)[::-1])
    return lambda scores, positive: cells.take(lookup.cells(scores) + positive * lookup.size)


def squared_errors(scores: Array, positive: Bools) -> Floats:
    """Each row's term of the Brier score."""
    return np.square(np.subtract(scores, positive, dtype=np.float64))


def resample_brier(rows: Rows, n_resamples: int, rng: Seed) -> Floats:
    """The Brier score on resamples of the rows' groups. The same groups and seed draw alike."""
    assert rows.groups is not None
    units, errors = (
        rows.groups.astype(np.intp) % resampling.MAX_UNITS,
        squared_errors(rows.scores, rows.positive),
    )
    totals = np.bincount(units, rows.weights)
    lost = np.bincount(units, errors if rows.weights is None else errors * rows.weights)
    return resampling.bootstrap(
        np.ones(len(totals)), lambda f: ratio(f @ lost, f @ totals), n_resamples, rng
    )


def unseen_positive_weight(ranking: Ranking, metric: str) -> float:
    """What multiplies the influence of one heavy positive that the sample missed; 0 for none.

    A sparse stratum often draws no positive, and a sample of amounts often lacks its largest. It
    then shows nothing of how differently the models rank such a positive. So the rows stand in for
    it: in a stratified sample all of them, by their squared weights, and otherwise the positives.
    """
    weighting = ranking.weighting
    if not (weighting.stratified or weighting.has_amounts):
        return 0.0
    weight = weighting.extremes.fn
    whole = sum(class_.total() for class_ in ranking.classes[: 2 if metric == "brier" else 1])
    return float(weight * whole / (whole + weight))


def _stand_ins(rows: Rows) -> tuple[Array | slice, Floats]:
    """The rows that stand in for an unseen positive, and the share of each."""
    assert rows.sample_weight is not None
    index: Array | slice = slice(None)
    shares = rows.sample_weight**2
    if not rows.weighting.stratified:
        index = np.flatnonzero(rows.positive & (shares > 0))
        shares = np.ones(len(index))
    shares = shares if rows.counts is None else shares * rows.counts[index]
    return index, shares / shares.sum()


class PairedVariances:
    """The variance of the difference in a metric between any two models, from the rows' influence.

    For ROC AUC this is the test of DeLong, DeLong and Clarke-Pearson (1988).
    """

    def __init__(self, models: Sequence[tuple[Rows, Ranking]], metric: str, max_fpr: float) -> None:
        rows, ranking = models[0]
        self._sizes = ranking.effective_sizes
        influences = [_row_influence(*model, metric, max_fpr) for model in models]
        scores = [own.scores for own, _ in models]
        units = 0 if rows.groups is None else resampling.unit_count(ranking)

        def add_up(block: slice) -> tuple[Array, Array]:
            part = rows.take(block)
            pairs = zip(influences, scores, strict=True)
            table = np.array([of_rows(own[block], part.positive) for of_rows, own in pairs])
            if part.sample_weight is not None:
                table *= part.sample_weight
            counted = table if part.counts is None else table * part.counts
            positives = counted[:, part.positive] @ table[:, part.positive].T
            products = np.array([positives, counted @ table.T - positives])
            if part.groups is None:
                return products, np.zeros((len(table), 0))
            codes = part.groups.astype(np.intp) % units
            return products, np.array([np.bincount(codes, row, units) for row in counted])

        products, by_group = zip(*thread_map(add_up, blocks(len(rows)), len(rows)), strict=True)
        self._products, self._by_group = np.asarray(sum(products)), np.asarray(sum(by_group))
        self._units = ranking.independent_units
        if weight := unseen_positive_weight(ranking, metric):
            index, shares = _stand_ins(rows)
            pairs, positive = zip(influences, scores, strict=True), np.ones(len(shares), dtype=bool)
            table = weight * np.array([of_rows(own[index], positive) for of_rows, own in pairs])
            self._products[0] += (table * shares) @ table.T

    def of(self, first: int, second: int) -> Variance:
        """The variance of one model's metric minus another's."""
        sums, by_group = self._products, self._by_group
        variances = sums[:, first, first] + sums[:, second, second] - 2 * sums[:, first, second]
        independent = pooled(np.maximum(variances, 0), self._sizes)
        if not by_group.size:
            return independent
        return clustered(by_group[first] - by_group[second], independent, self._units)


def in_blocks(rows: Rows, rng: Seed) -> tuple[Ints, Rows]:
    """Rows that resample alike for every model: in their groups, or dealt at random into blocks.

    Also gives the row that each one came from, since counted rows are dealt one by one.
    """
    source = np.arange(len(rows))
    if rows.groups is not None:
        return source, rows
    draws = resampling.generator(rng)
    if rows.counts is None:
        return source, dataclasses.replace(rows, groups=draws.permutation(len(rows)) % _BLOCKS)
    pieces = np.minimum(rows.counts, _BLOCKS).astype(np.intp)
    if pieces.sum() > _MAX_PIECES:
        raise InputError(
            f"The counts stand for too many distinct rows ({pieces.sum():,}) to be resampled in "
            "pairs. Compare the areas with the default method, or compare on a sample."
        )
    source = np.repeat(source, pieces)
    groups, counts = draws.permutation(len(source)) % _BLOCKS, np.ones(len(source))
    large = rows.counts > _BLOCKS
    groups[large[source]] = np.tile(np.arange(_BLOCKS), np.count_nonzero(large))
    evenly = np.full(_BLOCKS, 1 / _BLOCKS)
    counts[large[source]] = draws.multinomial(rows.counts[large].astype(np.int64), evenly).ravel()
    return source, dataclasses.replace(rows.take(source), groups=groups, counts=counts)


def variance_of_resamples(differences: Floats, units: float) -> Variance:
    """The variance of resampled differences, where the scarcer class is worth `units`."""
    defined = differences[~np.isnan(differences)]
    if units < 1.01 or not len(defined):
        return Variance(math.inf, 1)
    return Variance(float(defined.var()) * units / (units - 1), max(units - 1, 1))


def variance_floor(variance: Variance, estimate: float, units: float) -> Variance:
    """The variance, but no less than the part of the estimate that each of `units` carries.

    A handful of rows can agree by luck, and then show no variance at all.
    """
    least = (estimate / units) ** 2
    return variance if variance.value >= least else Variance(least, max(units - 1, 1))


def curves_cross(first: Ranking, second: Ranking) -> bool:
    """Whether each model's ROC curve is above the other's somewhere, by more than noise."""
    if not all(len(class_) for class_ in first.classes):
        return False
    rates = np.concatenate([np.geomspace(1e-4, 0.1, 16), np.linspace(0.15, 0.95, 17)])
    positives, negatives = first.effective_sizes
    rates = rates[rates * negatives >= 5]
    slack = np.sqrt(rates * (1 - rates) / negatives)

    def leads(leader: Ranking, other: Ranking) -> bool:
        a, b = _recall_at(leader, rates - slack), _recall_at(other, rates + slack)
        return bool(
            (a - b > np.sqrt((a * (1 - a) + b * (1 - b)) / positives) + 1 / positives).any()
        )

    return leads(first, second) and leads(second, first)


def _recall_at(ranking: Ranking, rates: Floats) -> Floats:
    cumulative = ranking.cumulative_counts()
    fp = np.column_stack([cumulative.fp, cumulative.fp_above]).ravel()[::-1]
    tp = np.column_stack([cumulative.tp, cumulative.tp_above]).ravel()[::-1]
    return np.asarray(np.interp(rates * cumulative.negatives, fp, tp) / cumulative.positives)
