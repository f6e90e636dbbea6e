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
from seuil.core.rows import TimeGrouping
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.goals import FBeta, Top
from seuil.diagnosis.findings import (
    THRESHOLDS,
    Context,
    Finding,
    examine,
    identifier_findings,
    in_order,
)
from seuil.evaluation.choosing import search_for, with_cap
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.evaluation import Evaluation, grouped_by_time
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

AREAS_SHOWN = ("average_precision", "roc_auc")
METRICS_SHOWN = ("precision", "recall", "fpr", "f1", "mcc", "accuracy")
#: The false-positive rate at which the partial ROC AUC stops.
MAX_FPR = 0.1


@dataclass(frozen=True, eq=False)
class AssessmentOptions:
    """What is asked of each model: to choose a threshold for a `goal`, or to test a `given` one."""

    goal: Goal = field(default_factory=FBeta)
    #: Decisions that were made on other rows: one for each model, or one for all of them. If such
    #: a choice has no threshold, none is chosen on these rows.
    given: Sequence[Choice] = ()
    #: A cap: so many rows for each value of a column.
    at_most: int | None = None
    per: ArrayLike | None = None
    rng: Seed = None
    #: The names of the models whose scores are a column with its sign changed.
    negated: Sequence[str] = ()
    #: Gives a model's figures by segment, at a threshold; and what the segments are called.
    segments: Callable[[Evaluation, float], Segments] | None = None
    segments_name: str | None = None
    #: A table of the same rows, in which to look for weak slices.
    features: Any = None
    #: The features whose values may be printed even if they could name a person.
    show: Sequence[str] = ()
    #: The columns that should perhaps be the groups.
    repeated_identifiers: Sequence[str] = ()
    #: Each row's date or period, for a backtest; or a function that gives a model's backtest.
    time: ArrayLike | None = None
    backtest: Callable[[Evaluation], Backtest] | None = None
    #: Whether the user named no goal and no threshold, and so needs help to choose one.
    suggest_thresholds: bool = False


@dataclass(frozen=True, eq=False)
class ModelAssessment:
    """The results for one model, each computed when it is first read."""

    name: str
    evaluation: Evaluation
    options: AssessmentOptions
    _intervals: dict[tuple[str, float | None], Interval] = field(default_factory=dict, init=False)

    def interval(self, metric: str, threshold: float | None = None, **more: Any) -> Interval:
        """A figure with its 95% interval: the same one wherever it is shown."""
        if (key := (metric, threshold)) not in self._intervals:
            more |= {"threshold": threshold, "rng": self.options.rng}
            evaluation = self.evaluation if threshold is None else self.capped
            self._intervals[key] = evaluation.interval(metric, **more)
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

    @property
    def given(self) -> Choice | None:
        """The decision that was made on other rows, if there is one."""
        return next(iter(self.options.given), None)

    @property
    def is_test_set(self) -> bool:
        """Whether these rows only measure a choice that earlier rows made."""
        return self.given is not None and self.given.chosen

    @cached_property
    def capped(self) -> Evaluation:
        """The evaluation for every figure at a threshold: with the cap, if there is one."""
        source, _ = with_cap(self.evaluation.source, self.options.at_most, self.options.per)
        return self.evaluation if source is self.evaluation.source else Evaluation(source)

    def _choose(self, goal: Goal, threshold: float | None = None) -> Choice:
        options = self.options
        return self.evaluation.choose(
            goal, threshold=threshold, at_most=options.at_most, per=options.per, rng=options.rng
        )

    @cached_property
    def choice(self) -> Choice:
        """The decision, with its figures on these rows."""
        if self.given is not None and self.given.threshold is None:
            return self.given
        choice = self._choose(
            self.options.goal, None if self.given is None else self.given.threshold
        )
        if self.name in self.options.negated:
            choice = replace(choice, score_negated=True)
        # The rows that chose the threshold have already proved its floors.
        return replace(choice, floor_checks=()) if self.is_test_set else choice

    @property
    def point(self) -> OperatingPoint | None:
        """What these rows give at the threshold; `None` when there is none."""
        return self.choice.point

    @cached_property
    def diagnosed(self) -> OperatingPoint | None:
        """Where the errors are studied: at the threshold or, for an unmet goal, the nearest one.

        That is the threshold of the best floor that can be guaranteed and, failing that, of F1.
        """
        if self.point is not None:
            return self.point
        if (shortfall := self.choice.shortfall) and shortfall.best_point is not None:
            return self.capped.at(shortfall.best_point.threshold)
        return self._choose(FBeta()).point

    def in_rows(self, point: OperatingPoint) -> OperatingPoint:
        """The confusion matrix at the same threshold, in rows whatever their weights."""
        return self.capped.source.ranking_at(point.threshold).rows_at(point.threshold)

    def in_population(self, point: OperatingPoint, *, capped: bool = True) -> OperatingPoint | None:
        """The same in the population, if the rows are a sample of it."""
        if not self.evaluation.ranking.is_sample:
            return None
        evaluation = self.capped if capped else self.evaluation
        return evaluation.source.ranking_at(point.threshold).population_at(point.threshold)

    def expected(self, metric: str) -> Interval:
        """The metric to report: expected for a chosen threshold, or observed for a given one."""
        if self.point is not None:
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
        search = search_for(self.capped.source, self.options.goal, threshold)
        return search.comparable_value()

    @cached_property
    def f_choices(self) -> dict[float, Choice]:
        """By beta, a choice of the best threshold for F0.5, F1 and F2.

        Goals that agree on a threshold share one choice, so that it has one forecast. Rows that
        test a choice made elsewhere offer no threshold of their own.
        """
        if self.is_test_set or not self.evaluation.positives:
            return {}
        first = {self.choice.threshold: self.choice} if self.choice and self.choice.chosen else {}
        choices = {}
        for beta in (1, 0.5, 2):
            if choice := self._choose(FBeta(beta)):
                choices[beta] = first.setdefault(choice.threshold, choice)
        return dict(sorted(choices.items()))

    @cached_property
    def summary(self) -> Summary | None:
        """Every metric at the `diagnosed` threshold."""
        if self.diagnosed is None:
            return None
        weight_name = self.evaluation.ranking.weight_name
        return Summary.of(self.interval, self.diagnosed.threshold, 0.95, weight_name)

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
        found = self.options.segments(self.capped, self.diagnosed.threshold)
        if self.capped is self.evaluation:
            return found
        # The areas describe the scores, which a cap does not change.
        uncapped = self.options.segments(self.evaluation, self.diagnosed.threshold).segments
        segments = (
            replace(own, intervals=own.intervals | {a: other.intervals[a] for a in AREAS_SHOWN})
            for own, other in zip(found.segments, uncapped, strict=True)
        )
        return replace(found, segments=tuple(segments))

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

        rows = self.capped.source.rows("Explaining errors")
        return ErrorAnalysis.of(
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

        rows = self.capped.source.rows("A backtest")
        return Backtest.of(
            rows,
            options.time,
            options.goal,
            threshold=None if self.given is None else self.given.threshold,
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings about this model, most important first."""
        own = [self.point.threshold] if self.point else []
        context = Context(
            ranking=self.evaluation.source.ranking_at([*THRESHOLDS, *own]),
            name=self.name,
            point=self.point,
            errors=self.errors,
            intervals=self.intervals,
            rng=self.options.rng,
        )
        by_period = self.backtest.findings_for(self.name) if self.backtest else ()
        return in_order([*examine(context), *by_period])


class Standings(NamedTuple):
    """The models, best first."""

    models: list[ModelAssessment]
    #: What ranks them: "average_precision", or the goal's text.
    metric: str
    #: The names of the models that are not significantly worse than the best.
    rivals: list[str]


class Assessment:
    """The results for one model or several, on the same rows."""

    def __init__(
        self,
        models: Mapping[str, Evaluation],
        options: AssessmentOptions,
        dropped: int = 0,
        dropped_positives: int | None = None,
    ) -> None:
        self.options = options
        #: Whether the days of `options.time` are the groups.
        self.time_grouping: TimeGrouping | None = None
        if options.time is not None:
            from seuil.tables.time_groups import time_groups  # which loads Polars

            models, self.time_grouping = grouped_by_time(models, time_groups(options.time))
        each = len(options.given) > 1
        own = (
            [replace(options, given=[g]) for g in options.given]
            if each
            else [options] * len(models)
        )
        self.models = list(map(ModelAssessment, models, models.values(), own))
        self.comparison = Comparison(models) if len(models) > 1 else None
        #: Rows that were left out, on request, for a missing value; and the positives among them.
        self.dropped, self.dropped_positives = dropped, dropped_positives

    @property
    def weight_name(self) -> str:
        """What the figures are shares of; empty if that is rows."""
        return self.models[0].evaluation.ranking.weight_name

    @cached_property
    def in_rows(self) -> OperatingPoint:
        """Every row flagged, to count the rows and the positives, those of weight 0 included."""
        return self.models[0].evaluation.ranking.rows_at(-math.inf)

    @cached_property
    def in_population(self) -> OperatingPoint | None:
        """The same in the population, if the rows are a sample of it."""
        return self.models[0].in_population(self.in_rows)

    @property
    def summarised(self) -> bool:
        """Whether the rows stayed in their engine, so that what needs them is left out."""
        return not self.models[0].evaluation.source.in_memory

    @property
    def met(self) -> bool:
        """Whether every model meets the goal."""
        return all(model.choice.met for model in self.models)

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings about the rows and each model, most important first."""
        findings = [finding for model in self.models for finding in model.findings]
        findings += identifier_findings(self.options.repeated_identifiers)
        goal, options = self.options.goal, self.options
        if isinstance(goal, Top) and goal.k and options.time is not None and options.per is None:
            findings.append(Finding("total-budget", {"k": int(goal.k)}))
        if self.summarised:
            bounds = [m.evaluation.area_bounds(area) for m in self.models for area in AREAS_SHOWN]
            gap = max((high - low for low, high in bounds if high > low), default=0.0)
            findings.append(Finding("summarised" if gap else "summarised-exactly", {"gap": gap}))
        return in_order(findings)

    @cached_property
    def differences(self) -> list[Difference]:
        """The paired differences in the metrics of the scores and in the goal's value."""
        if self.comparison is None:
            return []
        metrics: list[str | Goal] = [*AREAS_SHOWN, "gini", "partial_auc"]
        if not any(math.isnan(model.evaluation.brier) for model in self.models):
            metrics.append("brier")
        tests = [(self.comparison, metric) for metric in metrics]
        if not (self.options.given or self.summarised):
            tests.append((self._capped, self.options.goal))
        rng = self.options.rng
        return [found for models, metric in tests for found in models.differences(metric, rng=rng)]

    @cached_property
    def _capped(self) -> Comparison:
        return Comparison({model.name: model.capped for model in self.models})

    @cached_property
    def at_thresholds(self) -> ThresholdComparison | None:
        """The later models against the first, if their thresholds were given."""
        if self.comparison is None or not self.options.given:
            return None
        points = {model.name: model.point for model in self.models}
        return self._capped.at({name: p.threshold for name, p in points.items() if p is not None})

    @cached_property
    def standings(self) -> Standings:
        """The models by average precision, unless another clearly serves the goal better."""
        ranked = sorted(self.models, key=lambda m: -np.nan_to_num(m.evaluation.average_precision))
        metric, goal = "average_precision", self.options.goal
        sign = -1 if goal.greater_is_better else 1
        values = {
            m: m.choice.expected.value for m in ranked if m.choice.chosen and m.choice.expected
        }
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
