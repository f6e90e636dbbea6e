"""Everything that a summary, its JSON or a page says about some models' scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.curves import DecisionCurve
from seuil.core.thresholds import flag
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.goals import FBeta
from seuil.diagnosis.findings import THRESHOLDS, Context, Finding, examine, in_order
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.evaluation import Evaluation
from seuil.evaluation.segments import Segments
from seuil.evaluation.summaries import Deciles, Summary
from seuil.evaluation.threshold_comparison import ThresholdComparison
from seuil.inference.intervals import Interval
from seuil.inference.paired import Difference

if TYPE_CHECKING:
    from seuil.diagnosis.calibration import Calibration
    from seuil.diagnosis.distribution import Distribution
    from seuil.diagnosis.slices.analysis import ErrorAnalysis
    from seuil.monitoring.backtest import Backtest
    from seuil.monitoring.periods import FloorCheck

AREAS_SHOWN = ("average_precision", "roc_auc")
METRICS_SHOWN = ("precision", "recall", "fpr", "f1", "mcc", "accuracy")
#: The false-positive rate at which the partial ROC AUC stops.
MAX_FPR = 0.1


@dataclass(frozen=True, eq=False)
class AssessmentOptions:
    """What is asked of each model: a threshold for a `goal`, or a given `threshold`'s worth."""

    goal: Goal = field(default_factory=FBeta)
    #: A threshold that was set on other rows. It takes the goal's place.
    threshold: float | None = None
    #: Where the models have different ones, each one's in order; `threshold` is then the first.
    thresholds: Sequence[float] = ()
    #: Whether that threshold is judged against the goal's floors.
    judged: bool = False
    #: A choice that was made on other rows. If it is unmet, none is made on these.
    settled: Choice | None = None
    rng: Seed = None
    #: Gives a model's figures by segment, at a threshold; and what the segments are called.
    segments: Callable[[Evaluation, float], Segments] | None = None
    segments_name: str | None = None
    #: A table of the same rows, in which to look for weak slices.
    features: Any = None
    #: The features whose values may be printed even if they could name a person.
    show: Sequence[str] = ()
    #: Each row's date or period, for a backtest; or a function that gives a model's backtest.
    time: ArrayLike = None
    backtest: Callable[[Evaluation], Backtest] | None = None


@dataclass(frozen=True, eq=False)
class ModelAssessment:
    """The answers for one model, each worked out when it is first read."""

    name: str
    evaluation: Evaluation
    options: AssessmentOptions
    _intervals: dict[tuple[str, float | None], Interval] = field(default_factory=dict, init=False)

    def interval(self, metric: str, threshold: float | None = None, **more: Any) -> Interval:
        """A figure with its 95% interval: the same one wherever it is shown."""
        if (key := (metric, threshold)) not in self._intervals:
            more |= {"threshold": threshold, "rng": self.options.rng}
            self._intervals[key] = self.evaluation.interval(metric, **more)
        return self._intervals[key]

    @property
    def intervals(self) -> dict[str, Interval]:
        """The two areas and the Brier score."""
        return {metric: self.interval(metric) for metric in (*AREAS_SHOWN, "brier")}

    @property
    def ranking_intervals(self) -> dict[str, Interval]:
        """The Gini coefficient, the Kolmogorov-Smirnov statistic and the partial ROC AUC."""
        partial = self.interval("partial_auc", max_fpr=MAX_FPR)
        return {name: self.interval(name) for name in ("gini", "ks")} | {"partial_auc": partial}

    @cached_property
    def choice(self) -> Choice | None:
        """The choice for the goal; `None` when the threshold was given."""
        if self.options.threshold is not None:
            return None
        if self.options.settled is not None:
            return self.options.settled
        return self.evaluation.choose(self.options.goal, rng=self.options.rng)

    @cached_property
    def point(self) -> OperatingPoint | None:
        """What these rows give at the threshold; `None` when the goal is not met."""
        return (
            self.evaluation.at(self.options.threshold) if self.choice is None else self.choice.point
        )

    @cached_property
    def diagnosed(self) -> OperatingPoint | None:
        """Where the errors are studied: at the threshold or, for an unmet goal, the nearest one.

        That is the threshold of the best floor that can be promised and, failing that, of F1.
        """
        if self.choice is None or self.choice.met:
            return self.point
        if (shortfall := self.choice.shortfall) and shortfall.best_point is not None:
            return self.evaluation.at(shortfall.best_point.threshold)
        return self.evaluation.choose(rng=self.options.rng).point

    @cached_property
    def floor_checks(self) -> tuple[FloorCheck, ...]:
        """What these rows say of each floor at a given threshold, if that was asked."""
        if not self.options.judged or (threshold := self.options.threshold) is None:
            return ()
        from seuil.monitoring.periods import check_floors

        ranking = self.evaluation._source.ranking_at(threshold)
        return check_floors(ranking, threshold, self.options.goal)

    @property
    def met(self) -> bool:
        """Whether there is a threshold, and a given one is shown to keep the goal's floors."""
        return self.point is not None and all(c.verdict == "kept" for c in self.floor_checks)

    def in_rows(self, point: OperatingPoint) -> OperatingPoint:
        """The confusion matrix at the same threshold, in rows whatever their weights."""
        return self.evaluation._source.ranking_at(point.threshold).rows_at(point.threshold)

    def in_population(self, point: OperatingPoint) -> OperatingPoint | None:
        """The same in the population, if the rows are a sample of it."""
        if not self.evaluation._ranking.is_sample:
            return None
        return self.evaluation._source.ranking_at(point.threshold).population_at(point.threshold)

    def expected(self, metric: str) -> Interval:
        """What headlines quote: the forecast of a chosen threshold, or what a given one does."""
        if self.choice is None:
            return self.interval(metric, self.options.threshold)
        if self.choice.met:
            return self.choice.interval(metric)
        return Interval(metric, math.nan, math.nan, math.nan, 0.95, "undefined")

    @property
    def point_intervals(self) -> dict[str, Interval]:
        """The main metrics at the `diagnosed` threshold; empty without one."""
        if self.diagnosed is None:
            return {}
        return {metric: self.interval(metric, self.diagnosed.threshold) for metric in METRICS_SHOWN}

    def goal_value(self, threshold: float) -> float:
        """The goal's value on these rows at any threshold."""
        goal = self.options.goal
        if not goal.by_row:
            with np.errstate(divide="ignore", invalid="ignore"):
                return float(goal.value(self.evaluation.at([threshold]))[0])
        rows = self.evaluation._source.rows("A cost for each row")
        wrong, costs = flag(rows.scores, threshold) != rows.positive, goal._row_costs(rows)
        assert costs is not None
        return float(np.average(wrong * costs, weights=rows.weights))

    @cached_property
    def f_choices(self) -> dict[float, Choice]:
        """By beta, a choice of the best threshold for F0.5, F1 and F2.

        Goals that agree on a threshold share one choice, so that it has one forecast. Rows that
        test a choice made elsewhere offer no threshold of their own.
        """
        if self.options.settled is not None or not self.evaluation.positives:
            return {}
        first = {self.choice.threshold: self.choice} if self.choice else {}
        choices = {}
        for beta in (1, 0.5, 2):
            if choice := self.evaluation.choose(FBeta(beta), rng=self.options.rng):
                choices[beta] = first.setdefault(choice.threshold, choice)
        return dict(sorted(choices.items()))

    @cached_property
    def summary(self) -> Summary | None:
        """Every metric at the `diagnosed` threshold."""
        if self.diagnosed is None:
            return None
        weight_name = self.evaluation._ranking.weight_name
        return Summary._of(self.interval, self.diagnosed.threshold, 0.95, weight_name)

    @cached_property
    def deciles(self) -> Deciles:
        """The gains table."""
        return self.evaluation.deciles()

    @cached_property
    def decision_curve(self) -> DecisionCurve | None:
        """The net benefit, if the scores are probabilities."""
        return None if "brier" in self.evaluation.undefined else self.evaluation.decision_curve()

    @cached_property
    def segments(self) -> Segments | None:
        """The figures by segment, if they were asked for."""
        if self.options.segments is None or self.diagnosed is None:
            return None
        return self.options.segments(self.evaluation, self.diagnosed.threshold)

    @cached_property
    def calibration(self) -> Calibration:
        """The reliability curve and the parts of the Brier score."""
        return self.evaluation.calibration(rng=self.options.rng)

    @property
    def calibration_intervals(self) -> dict[str, Interval]:
        """The calibration slope and intercept, and the positives observed over those expected."""
        names = ("slope", "intercept", "observed_over_expected")
        return {name: self.calibration.interval(name) for name in names}

    @cached_property
    def distribution(self) -> Distribution | None:
        """The scores by outcome."""
        point = self.diagnosed
        return None if point is None else self.evaluation.distribution(point.threshold)

    @cached_property
    def errors(self) -> ErrorAnalysis | None:
        """How the errors depend on the features, if there are some."""
        if self.options.features is None or self.diagnosed is None:
            return None
        from seuil.diagnosis.slices.analysis import ErrorAnalysis

        rows = self.evaluation._source.rows("Explaining errors")
        return ErrorAnalysis._of(
            rows, self.options.features, self.diagnosed.threshold, self.options.show
        )

    @cached_property
    def backtest(self) -> Backtest | None:
        """The figures period by period, if rows have a time."""
        options = self.options
        if options.backtest is not None:
            return options.backtest(self.evaluation)
        if options.time is None:
            return None
        from seuil.monitoring.backtest import Backtest

        rows = self.evaluation._source.rows("A backtest")
        return Backtest._of(rows, options.time, options.goal, threshold=options.threshold)

    @cached_property
    def findings(self) -> list[Finding]:
        """What is worth knowing about this model, most important first."""
        own = [self.point.threshold] if self.point else []
        context = Context(
            ranking=self.evaluation._source.ranking_at([*THRESHOLDS, *own]),
            name=self.name,
            point=self.point,
            errors=self.errors,
            intervals=self.intervals,
            rng=self.options.rng,
        )
        by_period = self.backtest._findings(self.name) if self.backtest else ()
        return in_order([*examine(context), *by_period])


class Standings(NamedTuple):
    """The models, best first."""

    models: list[ModelAssessment]
    #: What ranks them: "average_precision", or the goal's text.
    metric: str
    #: The names of those that these rows cannot tell from the best.
    rivals: list[str]


class Assessment:
    """The answers for one model or several, on the same rows."""

    def __init__(
        self,
        models: Mapping[str, Evaluation],
        options: AssessmentOptions,
        dropped: int = 0,
        dropped_positives: int | None = None,
    ) -> None:
        self.options = options
        own = [replace(options, threshold=t) for t in options.thresholds] or [options] * len(models)
        self.models = list(map(ModelAssessment, models, models.values(), own))
        self.comparison = Comparison(models) if len(models) > 1 else None
        #: Rows that were left out, on request, for a missing value; and the positives among them.
        self.dropped, self.dropped_positives = dropped, dropped_positives

    @property
    def weight_name(self) -> str:
        """What the figures are shares of; empty if that is rows."""
        return self.models[0].evaluation._ranking.weight_name

    @cached_property
    def in_rows(self) -> OperatingPoint:
        """Every row flagged, to count the rows and the positives, those of weight 0 included."""
        return self.models[0].evaluation._ranking.rows_at(-math.inf)

    @cached_property
    def in_population(self) -> OperatingPoint | None:
        """The same in the population, if the rows are a sample of it."""
        return self.models[0].in_population(self.in_rows)

    @property
    def summarised(self) -> bool:
        """Whether the rows stayed in their engine, so that what needs them is left out."""
        return not self.models[0].evaluation._source.in_memory

    @property
    def met(self) -> bool:
        """Whether every model meets the goal."""
        return all(model.met for model in self.models)

    @cached_property
    def findings(self) -> list[Finding]:
        """What is worth knowing about the rows and each model, most important first."""
        findings = [finding for model in self.models for finding in model.findings]
        if self.summarised:
            bounds = [m.evaluation.area_bounds(area) for m in self.models for area in AREAS_SHOWN]
            gap = max((high - low for low, high in bounds if high > low), default=0.0)
            findings.append(Finding("summarised" if gap else "summarised-exactly", {"gap": gap}))
        return in_order(findings)

    @cached_property
    def differences(self) -> list[Difference]:
        """The paired differences in both areas and in the goal's value."""
        if self.comparison is None:
            return []
        metrics: list[str | Goal] = [*AREAS_SHOWN]
        if self.options.threshold is None and not self.summarised:
            metrics.append(self.options.goal)
        compare = self.comparison.differences
        return [found for metric in metrics for found in compare(metric, rng=self.options.rng)]

    @cached_property
    def at_thresholds(self) -> ThresholdComparison | None:
        """The later models against the first, if their thresholds were given."""
        given = {m.name: t for m in self.models if (t := m.options.threshold) is not None}
        return self.comparison.at(given) if self.comparison is not None and given else None

    @cached_property
    def standings(self) -> Standings:
        """The models by average precision, unless another clearly serves the goal better."""
        ranked = sorted(self.models, key=lambda m: -np.nan_to_num(m.evaluation.average_precision))
        metric, goal = "average_precision", self.options.goal
        sign = -1 if goal.greater_is_better else 1
        values = {m: m.choice.expected.value for m in ranked if m.choice and m.choice.expected}
        if values and len(ranked) > 1:
            by_goal = sorted(ranked, key=lambda m: sign * values[m] if m in values else math.inf)
            if ranked[0] not in values or ranked[0].name in self._beaten(by_goal[0], str(goal)):
                ranked, metric = by_goal, str(goal)
        beaten = self._beaten(ranked[0], metric)
        return Standings(ranked, metric, [m.name for m in ranked[1:] if m.name not in beaten])

    def _beaten(self, model: ModelAssessment, metric: str) -> set[str]:
        wins = (d for d in self.differences if (d.metric, d.better) == (metric, model.name))
        return {name for win in wins for name in (win.first, win.second)} - {model.name}

    @cached_property
    def crossings(self) -> list[tuple[str, str]]:
        """The pairs of models whose curves cross."""
        pairs = dict.fromkeys((found.first, found.second) for found in self.differences)
        return [
            p for p in pairs if self.comparison is not None and self.comparison.curves_cross(*p)
        ]
