"""The source of a table that stays in its engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from seuil.core.areas import AREAS
from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.ranking.lookup import locate
from seuil.core.rows import Rows
from seuil.core.thresholds import flag
from seuil.core.types import ArrayLike, Floats
from seuil.core.weighting import Weighting
from seuil.evaluation.sources import Source
from seuil.inference.joint_counts import CellSums, JointCounts
from seuil.inference.paired import area_influence, unseen_positive_weight
from seuil.inference.variance import Variance, pooled
from seuil.tables.engines.bins import Bins, area_bounds
from seuil.tables.engines.scored import POSITIVE
from seuil.tables.engines.summary import BinnedScores, check_same_rows, split_summary

if TYPE_CHECKING:
    from seuil.inference.interval import Interval
    from seuil.inference.variance import Variance


class InEngine:
    """A summary in narrow bins of scores. The engine is queried when bins are not enough."""

    in_memory, names_columns = False, True

    def __init__(
        self,
        summary: BinnedScores,
        factor: float | None = None,
        bins: Bins | None = None,
        weighting: Weighting | None = None,
    ) -> None:
        """`factor` restates the negatives. `bins` stand for a segment, and are never refined."""
        self.summary, self._factor = summary, factor
        self._bins = (summary.layout.bins if bins is None else bins).scaled(factor)
        self._whole = bins is None
        if weighting is None:
            weighting = summary.layout.bins.ranking().weighting
            weighting = weighting if factor is None else weighting.scaled(factor)
        self._weighting = weighting
        zeros = summary.weightless if self._whole else None
        self._weightless: Ranking | None = (
            None if zeros is None else InEngine(zeros, factor).ranking
        )
        self.ranking: Ranking = self._ranking(self._bins, refinable=self._whole)

    def _ranking(self, bins: Bins, *, refinable: bool = False) -> Ranking:
        name = self.summary.scored.names.get("weight", "")
        ranking = _BinnedRanking(
            bins, str(name), self._weighting, self.ranking_at if refinable else None
        )
        ranking.weightless = self._weightless
        return ranking

    @property
    def classes(self) -> Mapping[Any, bool]:
        return self.summary.scored.classes

    def rows(self, purpose: str) -> Rows:
        raise InputError(
            f"{purpose} needs the rows themselves, and this evaluation holds only their "
            "summary. Call seuil.evaluate on the columns, or on a sample of them."
        )

    def ranking_at(self, threshold: float | ArrayLike) -> Ranking:
        if not self._whole:
            return self.ranking
        return self._ranking(self.summary.exact_at(threshold).scaled(self._factor))

    def ranking_below(self, threshold: float) -> Ranking:
        return self._ranking(self.summary.exact_below(threshold).scaled(self._factor))

    def ranking_of_values(self) -> Ranking:
        classes = self._bins.ranking(centred=True).classes
        return Ranking(
            *classes,
            weighted=self._bins.weighted,
            weight_name=self.ranking.weight_name,
            weighting=self._weighting,
        )

    def mean_loss(self, name: str) -> float:
        positives, negatives = self.summary.losses.get(name, (math.nan, math.nan))
        return float((positives + negatives * (self._factor or 1)) / self._bins.amounts[0].sum())

    def area_bounds(self, area: str) -> tuple[float, float]:
        return area_bounds(self._bins, area)

    def with_binning_error(self, interval: Interval, metric: str) -> Interval:
        if math.isnan(estimate := interval.estimate):
            return interval
        # Bins hide the order of their rows, and the values that the Brier score reads.
        if metric == "brier":
            estimate = least = most = self.mean_loss("brier")
        elif metric == "gini":
            least, most = (2 * bound - 1 for bound in self.area_bounds("roc_auc"))
        elif metric in AREAS:
            least, most = self.area_bounds(metric)
        else:
            return interval
        low = max(interval.low + least - interval.estimate, -1 if metric == "gini" else 0)
        high = min(interval.high + most - interval.estimate, 1)
        return replace(interval, estimate=estimate, low=float(low), high=float(high))

    def scaled(self, factor: float) -> InEngine:
        return InEngine(self.summary, factor * (self._factor or 1))

    def split(self, columns: Mapping[str, Any], threshold: float) -> Iterator[tuple[Any, Source]]:
        if not all(isinstance(column, str) for column in columns.values()):
            raise InputError(
                "The rows stayed in their table, so no column can be laid beside them. Pass the "
                'name of one of its columns, as in by("region", threshold).'
            )
        for name, bins in split_summary(self.summary, list(columns.values()), threshold):
            yield name, InEngine(self.summary, self._factor, bins, self._weighting)

    def paired(
        self, models: Sequence[Any], metric: str, max_fpr: float
    ) -> Callable[[int, int], Variance]:
        return EngineVariances([model.summary for model in models], metric, max_fpr).of

    def joint_counts(self, models: Sequence[Any], thresholds: Sequence[float]) -> list[JointCounts]:
        champion, *challengers = zip((model.summary for model in models), thresholds, strict=True)
        return [_joint_counts(*challenger, *champion) for challenger in challengers]


def _joint_counts(
    first: BinnedScores, first_threshold: float, second: BinnedScores, second_threshold: float
) -> JointCounts:
    """One pass, and one more for the rows of weight 0 if there are any."""
    scored = second.scored
    rows = first.scored.typed_score(scored.rows(first=first.scored.names["score"]), "first")
    cell = 4 * POSITIVE.cast(nw.Int64)
    cell += 2 * first.flags("first", first_threshold).cast(nw.Int64)
    cell += second.flags("score", second_threshold).cast(nw.Int64)
    measures = scored.measures()
    population = measures.get("population", measures["rows"])
    amounts = measures | {"population": population, "squared": population**2 / measures["rows"]}
    groups = scored.gather(rows.with_columns(cell=cell), ["cell", "positive"], **amounts)
    check_same_rows(groups, second.layout.bins.amounts)

    def sums(name: str) -> Floats:
        return np.bincount(groups["cell"], groups[name], 8).astype(np.float64)

    by_row, labelled = np.array([sums("population"), sums("squared")]), sums("rows")
    if first.weightless is not None and second.weightless is not None:
        more = _joint_counts(first.weightless, first_threshold, second.weightless, second_threshold)
        by_row += [more.by_row.weights, more.by_row.squared_weights]
        labelled += more.labelled
    by_weight = CellSums(sums("weights"), sums("squared_weights"))
    return JointCounts(by_weight, CellSums(by_row[0], by_row[1]), labelled)


class _BinnedRanking(Ranking):
    """Each bin stands at its lowest score. `refine` gives the counts at a threshold inside one."""

    def __init__(
        self,
        bins: Bins,
        weight_name: str,
        weighting: Weighting,
        refine: Callable[[float | ArrayLike], Ranking] | None,
    ) -> None:
        super().__init__(
            *bins.ranking().classes,
            weighted=bins.weighted,
            weight_name=weight_name,
            weighting=weighting,
        )
        self._bins, self._refine = bins, refine

    def at(self, threshold: float | ArrayLike, what: Measure = "weights") -> OperatingPoint[Any]:
        if self._refine is None:
            return super().at(threshold, what)
        return self._refine(threshold).at(threshold, what)

    def highest_below(self, score: float) -> float | None:
        unflagged = self._bins.high[~flag(self._bins.low, score)]
        return unflagged[-1].item() if len(unflagged) else None


def _binning_error(bins: Bins, metric: str, max_fpr: float) -> float:
    """How far the order of the rows inside the bins could move a metric."""
    if metric == "partial_auc":  # a part of the ROC AUC, divided by `max_fpr`
        return _binning_error(bins, "roc_auc", max_fpr) / max_fpr
    return 0.0 if metric == "brier" else float(np.ptp(area_bounds(bins, metric)))


class EngineVariances:
    """The variance of the difference in a metric between two models of a table, in one pass."""

    def __init__(self, models: Sequence[BinnedScores], metric: str, max_fpr: float) -> None:
        scored, bins = models[0].scored, models[0].layout.bins
        names = [f"model{number}" for number in range(len(models))]
        columns = {n: model.scored.names["score"] for n, model in zip(names, models, strict=True)}
        rows = scored.rows(**columns)
        for name, model in zip(names, models, strict=True):
            rows = model.scored.typed_score(rows, name)
            if metric == "brier":
                total = float(bins.amounts[0].sum())
                mean = float(model.losses["brier"].sum()) / total
                score = nw.col(name).cast(nw.Float64)
                rows = rows.with_columns(
                    hit=((1 - score) ** 2 - mean) / total, alarm=(score**2 - mean) / total
                )
            else:
                ranking = model.layout.bins.ranking()
                influence = area_influence(ranking, metric, max_fpr)
                cells = locate(ranking.thresholds, model.layout.bins.low)
                tables = {"hit": influence.positives[cells], "alarm": influence.negatives[cells]}
                rows = model.layout.look_up(scored.engine, rows, name, tables)
            own = nw.when(POSITIVE).then("hit").otherwise("alarm")
            rows = rows.with_columns(own.alias(name), nw.col("hit").alias(f"unseen{name}"))
            rows = rows.drop("hit", "alarm")
        measures, whole = scored.measures(), bins.ranking()
        stand_ins = measures["squared_weights"]
        if not whole.weighting.stratified:
            stand_ins = measures["rows"] * POSITIVE.cast(nw.Int64)
        self._unseen_weight = unseen_positive_weight(whole, metric)
        factors = {"": measures["squared_weights"]} | (
            {"unseen": stand_ins} if self._unseen_weight else {}
        )
        terms = {
            kind + first + second: factor * (nw.col(kind + first) - nw.col(kind + second)) ** 2
            for first, second in combinations(names, 2)
            for kind, factor in factors.items()
        } | ({"stand_ins": stand_ins} if self._unseen_weight else {})
        groups = scored.gather(rows, ["positive"], **terms).sort("positive", descending=True)
        check_same_rows(groups, bins.amounts)
        self._variances = groups
        self._sizes = whole.effective_sizes[: len(groups)]
        self._gaps = [_binning_error(model.layout.bins, metric, max_fpr) for model in models]

    def of(self, first: int, second: int) -> Variance:
        """The variance of one model's metric minus another's."""
        pair = "model{}model{}".format(*sorted((first, second)))
        variances = self._variances[pair].to_numpy(writable=True)
        if self._unseen_weight:
            unseen, shares = self._variances.select(f"unseen{pair}", "stand_ins").sum().row(0)
            variances[0] += self._unseen_weight**2 * unseen / (shares or 1)
        variance, df, _ = pooled(variances, self._sizes)
        # Binning alone can make two equal areas differ by this much, so it counts as error.
        unknown = self._gaps[first] + self._gaps[second]
        return Variance(variance + float(unknown / 1.96) ** 2, df)
