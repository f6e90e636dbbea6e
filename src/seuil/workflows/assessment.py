"""Everything that a summary, its JSON or a page says about some models' scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from seuil.core.confusion import OperatingPoint
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.goals import FBeta
from seuil.diagnosis.findings import Context, Finding, examine, in_order
from seuil.evaluation.comparison import Comparison
from seuil.evaluation.scores import Evaluation
from seuil.evaluation.segments import Segments
from seuil.inference.intervals import Interval
from seuil.inference.paired import Difference

if TYPE_CHECKING:
    from seuil.diagnosis.backtest import Backtest
    from seuil.diagnosis.calibration import Calibration
    from seuil.diagnosis.distribution import Distribution
    from seuil.diagnosis.slices.analysis import ErrorAnalysis

AREAS_SHOWN = ("average_precision", "roc_auc")
METRICS_SHOWN = ("precision", "recall", "fpr", "f1", "mcc", "accuracy")


@dataclass(frozen=True, eq=False)
class AssessmentOptions:
    """What is asked of each model: a threshold for a `goal`, or a given `threshold`'s worth."""

    goal: Goal = field(default_factory=FBeta)
    #: A threshold that was set on other rows. It takes the goal's place.
    threshold: float | None = None
    #: A choice that was made on other rows. If it is unmet, none is made on these.
    settled: Choice | None = None
    rng: Seed = None
    #: Gives a model's figures by segment, at a threshold; and what the segments are called.
    segments: Callable[[Evaluation, float], Segments] | None = None
    segments_name: str | None = None
    #: A table of the same rows, in which to look for weak slices.
    features: Any = None
    #: Each row's date or period, for a backtest; or a function that gives a model's backtest.
    time: ArrayLike = None
    backtest: Callable[[Evaluation], Backtest] | None = None


@dataclass(frozen=True, eq=False)
class ModelAssessment:
    """The answers for one model, each worked out when it is first read."""

    name: str
    evaluation: Evaluation
    question: AssessmentOptions

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% intervals of the two areas and of the Brier score."""
        return {metric: self.evaluation.interval(metric) for metric in (*AREAS_SHOWN, "brier")}

    @cached_property
    def choice(self) -> Choice | None:
        """The choice for the goal; `None` when the threshold was given."""
        if self.question.threshold is not None:
            return None
        if self.question.settled is not None:
            return self.question.settled
        return self.evaluation.choose(self.question.goal, rng=self.question.rng)

    @cached_property
    def point(self) -> OperatingPoint | None:
        """What these rows give at the threshold; `None` when the goal is not met."""
        return (
            self.evaluation.at(self.question.threshold)
            if self.choice is None
            else self.choice.point
        )

    @cached_property
    def expected_point(self) -> OperatingPoint | None:
        """What to expect of new rows, which is what headlines quote."""
        expected = None if self.choice is None else self.choice.expected
        return self.point if expected is None else expected.point

    @cached_property
    def point_intervals(self) -> dict[str, Interval]:
        """The 95% intervals of the main metrics at the threshold; empty without one."""
        if self.point is None:
            return {}
        threshold, rng = self.point.threshold, self.question.rng
        return {m: self.evaluation.interval(m, threshold=threshold, rng=rng) for m in METRICS_SHOWN}

    @cached_property
    def f_choices(self) -> list[Choice]:
        """The choices for F0.5, F1 and F2."""
        chosen = self.choice
        return [
            chosen
            if chosen is not None and isinstance(chosen.goal, FBeta) and chosen.goal == FBeta(beta)
            else self.evaluation.choose(FBeta(beta), rng=self.question.rng)
            for beta in (0.5, 1, 2)
        ]

    @cached_property
    def segments(self) -> Segments | None:
        """The figures by segment at the threshold, if they were asked for and there is one."""
        if self.question.segments is None or self.point is None:
            return None
        return self.question.segments(self.evaluation, self.point.threshold)

    @cached_property
    def calibration(self) -> Calibration:
        """The reliability curve and the parts of the Brier score."""
        return self.evaluation.calibration(rng=self.question.rng)

    @cached_property
    def distribution(self) -> Distribution | None:
        """The scores by outcome at the threshold, if there is one."""
        return None if self.point is None else self.evaluation.distribution(self.point.threshold)

    @cached_property
    def errors(self) -> ErrorAnalysis | None:
        """How the errors depend on the features, if there are some and a threshold."""
        if self.question.features is None or self.point is None:
            return None
        from seuil.diagnosis.slices.analysis import ErrorAnalysis

        rows = self.evaluation._source.rows("Explaining errors")
        return ErrorAnalysis.of(rows, self.question.features, self.point.threshold)

    @cached_property
    def backtest(self) -> Backtest | None:
        """The figures period by period, if rows have a time."""
        question = self.question
        if question.backtest is not None:
            return question.backtest(self.evaluation)
        if question.time is None:
            return None
        from seuil.diagnosis.backtest import Backtest

        rows = self.evaluation._source.rows("A backtest")
        return Backtest.of(rows, question.time, question.goal, threshold=question.threshold)

    @cached_property
    def findings(self) -> list[Finding]:
        """What is worth knowing about this model, most important first."""
        known = self.intervals, self.point, self.errors, self.backtest
        ranking = self.evaluation._source.ranking_at(
            [0.5, self.point.threshold if self.point else 0.5]
        )
        return examine(Context(self.name, ranking, *known, self.question.rng))


class Assessment:
    """The answers for one model or several, on the same rows."""

    def __init__(
        self, models: Mapping[str, Evaluation], question: AssessmentOptions, dropped: int = 0
    ) -> None:
        self.question = question
        self.models = [ModelAssessment(name, model, question) for name, model in models.items()]
        self.comparison = Comparison(models) if len(models) > 1 else None
        #: Rows that were left out, on request, for a missing value.
        self.dropped = dropped

    @property
    def summarised(self) -> bool:
        """Whether the rows stayed in their engine, so that what needs them is left out."""
        return not self.models[0].evaluation._source.in_memory

    @property
    def met(self) -> bool:
        """Whether every model has a threshold."""
        return all(model.point is not None for model in self.models)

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
        if self.question.threshold is None and not self.summarised:
            metrics.append(self.question.goal)
        compare = self.comparison.differences
        return [found for metric in metrics for found in compare(metric, rng=self.question.rng)]

    @cached_property
    def crossings(self) -> list[tuple[str, str]]:
        """The pairs of models whose curves cross."""
        pairs = dict.fromkeys((found.first, found.second) for found in self.differences)
        return [
            p for p in pairs if self.comparison is not None and self.comparison.curves_cross(*p)
        ]
