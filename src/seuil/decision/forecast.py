"""The expected metrics of a choice, their uncertainty, and a summary of the scores."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint, ratio
from seuil.core.losses import are_probabilities
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.result import INTERNAL, Result, record
from seuil.core.rounding import round_significant
from seuil.core.thresholds import threshold_between
from seuil.core.types import Array, Floats, Seed
from seuil.core.weighting import UnseenWeights
from seuil.decision.base import Floor, replace_in_floors
from seuil.decision.search import GivenThreshold, Search, only_point
from seuil.decision.shortfall import Shortfall, explain

if TYPE_CHECKING:
    from seuil.inference.interval import Interval

#: The metrics whose forecast has an interval.
FORECAST_METRICS = ("precision", "recall", "f1", "fpr", "specificity", "npv", "flagged_share")
#: Where the summary cuts all scores, and those of the positives.
_QUANTILES = (0.001, 0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 0.99, 0.999)
_POSITIVE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_SAMPLE, _MIN_BIN_ROWS = 20_000, 5

#: A finding that undermines a choice: its code and the figures of its sentence.
Caveat = tuple[str, Mapping[str, Any]]


@record
class Expected(Result):
    """The expected precision, recall and F1 of a decision threshold on new data.

    The new data are assumed to come from the same population as the evaluated rows.

    Attributes
    ----------
    precision, recall, f1 : float
        The estimates. They print with their 95% confidence intervals, from `Choice.interval`.
    value : float
        The estimate of the goal's own metric, which `goal.measure` names.
    point : OperatingPoint
        The expected confusion matrix on the same number of rows, for any other metric.

    See Also
    --------
    Choice.expected : The expected metrics on new data.
    Choice.interval : The confidence interval of a metric at a tuned threshold.

    Examples
    --------
    >>> import seuil
    >>> choice = seuil.evaluate([0] * 9 + [1] * 9, range(18)).choose()
    >>> choice.expected.recall < choice.point.recall
    True
    """

    precision: float
    recall: float
    f1: float
    value: float
    point: OperatingPoint = field(repr=False)
    weight_name: str = field(default="", metadata=INTERNAL)
    # `Choice.interval`. The forecast that a choice stores has none, and the one it gives out has.
    interval_of: Callable[[str], Interval] | None = field(default=None, metadata=INTERNAL)

    @property
    def sensitivity(self) -> float:
        """Another name for `recall`."""
        return self.recall

    @property
    def ppv(self) -> float:
        """The positive predictive value: another name for `precision`."""
        return self.precision

    def main_fields(self) -> dict[str, Any]:
        fields = super().main_fields()
        if self.interval_of is None:
            return fields
        found = {name: self.interval_of(name) for name in fields}
        return {
            f"{name}{end}": value
            for name, one in found.items()
            for end, value in (("", one.estimate), ("_low", one.low), ("_high", one.high))
        }


def without_single_amount(point: OperatingPoint, rows: OperatingPoint | None) -> OperatingPoint:
    """Round the sums of a named weight if a cell holds one row, whose amount they would show."""
    if rows is None or 1 not in rows.cells:
        return point
    tp, fp, fn, tn = map(round_significant, point.cells)
    return dataclasses.replace(point, tp=tp, fp=fp, fn=fn, tn=tn)


class Uncertainty(NamedTuple):
    """What the intervals of a forecast need beside its confusion matrix."""

    #: The sum of squared weights in each expected cell: tp, fp, fn, tn.
    squared_weights: tuple[float, ...]
    #: The weight to allow for in one more row of each cell.
    unseen_weights: tuple[float, ...]
    #: By metric, where rows come in groups or strata.
    design_effects: Mapping[str, float]
    #: The bootstrap's standard error of the goal's value.
    value_error: float
    #: For a cost, what the most costly unseen error would add to it.
    unseen_cost: float | None = None

    def bounds(
        self,
        point: OperatingPoint,
        expected: OperatingPoint,
        metric: str,
        level: float,
        beta: float,
    ) -> tuple[float, float]:
        """A metric's bounds at a point whose cells hold rows as heavy as the `expected` ones."""
        from seuil.inference.proportions import Cells, proportion_interval  # SciPy loads slowly

        cells = point.cells, expected.cells, self.squared_weights, self.unseen_weights
        squared = (cell * (q / s if s > 0 else w) for cell, s, q, w in zip(*cells, strict=True))
        counts = Cells.of(
            point, OperatingPoint.of_cells(*squared), UnseenWeights(*self.unseen_weights)
        )
        hits, misses = (
            c.clustered(self.design_effects.get(metric.replace("beta", "1"), 1))
            for c in counts.proportion(metric, beta)
        )
        low, high = proportion_interval(hits, misses, level)
        return float(low), float(high)

    def value_bounds(self, value: float, level: float) -> tuple[float, float]:
        """Bounds for a goal's value that is not a proportion. Those of a cost are skewed."""
        if self.unseen_cost:
            from seuil.inference.proportions import WeightedCount, count_interval

            return count_interval(
                WeightedCount(value, self.value_error**2, self.unseen_cost), level
            )
        margin = NormalDist().inv_cdf((1 + level) / 2) * self.value_error
        return value - margin, value + margin


class ScoreSummary(NamedTuple):
    """A coarse histogram of the scores that set a threshold. It holds no row.

    Bin `i` has the scores from `edges[i - 1]` up to, but without, `edges[i]`; the outer bins are
    open. A finite threshold is one of the edges.
    """

    edges: tuple[float, ...]
    rows: tuple[int, ...]
    positives: tuple[int, ...]
    #: Whether every score lay in [0, 1].
    probabilities: bool
    #: Where the rows are a sample that weights correct, the population's share in each bin, and
    #: the share of the population that is positive and in it.
    shares: tuple[float, ...] | None = None
    positive_shares: tuple[float, ...] | None = None

    @classmethod
    def of(cls, ranking: Ranking, threshold: float | None) -> ScoreSummary:
        """The summary of a ranking, counted in rows whatever their weights."""
        own = [threshold] if threshold is not None and math.isfinite(threshold) else []
        edges = sorted({*_quantile_edges(ranking), *own})
        points = ranking.rows_at([-math.inf, *edges])
        reaching, kept = points.flagged.tolist(), [0]
        fences = [reaching[1 + edges.index(edge)] for edge in own] + [0]
        for index, edge in enumerate(edges, 1):  # no quantile sets a handful of rows apart
            apart = (abs(reaching[index] - other) for other in (reaching[kept[-1]], *fences))
            if edge in own or min(apart) >= _MIN_BIN_ROWS:
                kept.append(index)
        rows, positives = (-np.diff(c[kept], append=0) for c in (points.flagged, points.tp))
        summary = cls(
            tuple(edges[index - 1] for index in kept[1:]),
            tuple(rows.tolist()),
            tuple(positives.tolist()),
            are_probabilities(ranking),
        )
        if not ranking.weighting.corrects_sampling:
            return summary
        what: Measure = "population" if ranking.is_sample else "weights"
        points = ranking.at([-math.inf, *summary.edges], what)
        shares, positive_shares = (
            tuple(map(round_significant, -np.diff(c, append=0) / points.flagged[0]))
            for c in (points.flagged, points.tp)
        )
        return summary._replace(shares=shares, positive_shares=positive_shares)

    def positive_rates(self, scores: Array) -> Floats:
        """For new scores, the share of positives that their bins had."""
        rates = ratio(
            np.array(self.positive_shares or self.positives), np.array(self.shares or self.rows)
        )
        return np.asarray(np.nan_to_num(rates)[np.searchsorted(self.edges, scores, "right")])

    def recall(self, threshold: float) -> float:
        """The share of the positives that reached a threshold, which must be one of the edges."""
        positives = np.array(self.positive_shares or self.positives)
        return float(
            ratio(
                positives[np.searchsorted(self.edges, threshold, "right") :].sum(), positives.sum()
            )
        )


def _quantile_edges(ranking: Ranking) -> list[float]:
    samples = []
    for class_ in ranking.classes:
        rows = class_.measure("rows")
        stride = (
            1 if rows is not None and len(class_) < 20 * _SAMPLE else len(class_) // _SAMPLE + 1
        )
        scores = class_.scores[::stride]
        samples.append(
            (scores, stride * (np.ones(len(scores)) if rows is None else rows[::stride]))
        )
    scores, rows = map(np.concatenate, zip(*samples, strict=True))

    def quantiles(scores: Array, rows: Array, levels: tuple[float, ...]) -> Array:
        if not len(scores):
            return scores
        return np.quantile(scores, levels, weights=rows, method="inverted_cdf")

    cuts = [quantiles(scores, rows, _QUANTILES), quantiles(*samples[0], _POSITIVE_QUANTILES)]
    values = np.unique(scores)
    whole = bool((values == np.floor(values)).all())
    places = np.unique(values.searchsorted(np.concatenate(cuts)))
    edges = (
        threshold_between(values[at - 1].item(), values[at].item(), values.dtype, whole)
        for at in places[places > 0]
    )
    return [edge for edge in edges if math.isfinite(edge)]


@dataclass(frozen=True)
class Details:
    """The figures of a choice that take more than one look-up, as a file or a pickle holds them."""

    expected: Expected | None = None
    uncertainty: Uncertainty | None = None
    about_as_good: tuple[float, float] | None = None
    shortfall: Shortfall | None = None
    #: What the threshold gave on the rows that chose it, counted in rows.
    rows: OperatingPoint | None = None
    #: The same in the population, where the rows are a sample of it.
    population: OperatingPoint | None = None
    #: The goal's best value if its floors only had to hold on these rows, with no guarantee.
    unpromised_value: float | None = None
    #: With costs by row, the mean cost if rows were ranked by probability times amount.
    cost_by_amount: float | None = None
    scores: ScoreSummary | None = None
    caveats: tuple[Caveat, ...] = ()


@dataclass(frozen=True, eq=False)
class LazyDetails:
    """The fields of `Details`, each computed from a search when it is first read."""

    search: Search
    rng: Seed = None
    find_caveats: Callable[[], tuple[Caveat, ...]] = tuple
    cost_by_amount: float | None = None
    #: Where the search applied a cap, the ranking of the scores as they are.
    uncapped: Ranking | None = None

    def settled(self) -> Details:
        """Every figure, and none of the scores."""
        return Details(*(getattr(self, field.name) for field in dataclasses.fields(Details)))

    @property
    def _was_chosen(self) -> bool:
        return self.search.met and not isinstance(self.search, GivenThreshold)

    @cached_property
    def expected(self) -> Expected | None:
        if (threshold := self.search.threshold) is None:
            return None
        grid = self.search.expected(self.rng)
        point = only_point(grid, threshold)
        if self.search.ranking.weight_name:
            point = without_single_amount(point, self.rows)
        value = float(self.search.goal.values_on_grid(grid)[0])
        return Expected(
            point.precision, point.recall, point.f1, value, point, self.search.ranking.weight_name
        )

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        if self.expected is None:
            return None
        search, threshold = self.search, self.expected.point.threshold
        ranking, effects = search.ranking, {}
        observed = search.observed()
        if ranking.has_design_effect and search.index < len(search.grid.thresholds):
            from seuil.inference.design_effect import design_effect

            at = search.grid.thresholds[[search.index]]
            for metric in FORECAST_METRICS:
                effects[metric] = float(design_effect(ranking, at, attrgetter(metric), 0.025)[0])
        sums, squared = (
            only_point(observed, threshold, s).cells for s in ("weights", "squared_weights")
        )
        cells = zip(self.expected.point.cells, sums, squared, search.unseen, strict=True)
        # Each expected cell is made of rows as heavy as those that were seen in it.
        scaled = [cell * (q / s if s > 0 else w) for cell, s, q, w in cells]
        # These figures are stored, and each can be the amount of one row.
        stored = partial(round_significant, direction="up") if ranking.weight_name else float
        cost = search.unseen_cost
        return Uncertainty(
            squared_weights=tuple(map(stored, scaled)),
            unseen_weights=tuple(map(stored, search.unseen)),
            design_effects=effects,
            value_error=self._value_error,
            unseen_cost=None if cost is None else round_significant(cost, "up"),
        )

    @cached_property
    def _value_error(self) -> float:
        return self.search.standard_error(self.rng)

    @cached_property
    def about_as_good(self) -> tuple[float, float] | None:
        return self.search.about_as_good(self._value_error) if self._was_chosen else None

    @cached_property
    def shortfall(self) -> Shortfall | None:
        return None if self.search.met else explain(self.search)

    @cached_property
    def rows(self) -> OperatingPoint | None:
        if (threshold := self.search.threshold) is None:
            return None
        return self.search.ranking.rows_at(threshold)

    @cached_property
    def population(self) -> OperatingPoint | None:
        if (threshold := self.search.threshold) is None or not self.search.ranking.is_sample:
            return None
        return self.search.ranking.population_at(threshold)

    @cached_property
    def unpromised_value(self) -> float | None:
        goal = self.search.goal
        if not (self._was_chosen and isinstance(goal, Floor) and goal.promises):
            return None
        as_read = replace_in_floors(goal, [{"confidence_level": None}] * len(goal.floors))
        return Search(self.search.ranking, as_read).comparable_value()

    @cached_property
    def scores(self) -> ScoreSummary | None:
        return ScoreSummary.of(self.uncapped or self.search.ranking, self.search.threshold)

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        return self.find_caveats()
