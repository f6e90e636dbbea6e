"""The functions that show each type of result. They are named here, and imported on first use."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple


class View(NamedTuple):
    """A result's functions, each as "module:function" inside its package of `PACKAGES`."""

    sentence: str = ""
    chart: str = ""
    page: str = ""


PACKAGES = View(sentence="seuil.presentation.text", chart="seuil.presentation.charts", page="seuil")

#: By the class's path inside `seuil`. A subclass takes from its bases what its own row lacks.
VIEWS = {
    "core.confusion.OperatingPoint": View(chart="points:operating_point_chart"),
    "core.curves.DecisionCurve": View(chart="curves:curve_chart"),
    "core.curves.GainCurve": View(chart="curves:curve_chart"),
    "core.curves.PRCurve": View(chart="curves:curve_chart"),
    "core.curves.ROCCurve": View(chart="curves:curve_chart"),
    "decision.choice.Choice": View(
        sentence="sentences:choice_sentence", chart="overlay:choice_chart"
    ),
    "decision.cap.LoweredRecall": View(sentence="sentences:lowered_recall_sentence"),
    "decision.floor_check.FloorCheck": View(sentence="sentences:floor_check_sentence"),
    "decision.forecast.Expected": View(chart="points:expected_chart"),
    "diagnosis.calibration.Calibration": View(
        sentence="findings:calibration_sentence", chart="curves:curve_chart"
    ),
    "diagnosis.distribution.Distribution": View(
        sentence="findings:distribution_sentence", chart="distribution:own_threshold_chart"
    ),
    "diagnosis.findings.Finding": View(sentence="findings:finding_sentence"),
    "diagnosis.slices.analysis.ErrorAnalysis": View(
        sentence="errors:error_analysis_sentence", chart="errors:error_analysis_chart"
    ),
    "diagnosis.slices.analysis.Slice": View(
        sentence="errors:slice_sentence", chart="errors:slice_chart"
    ),
    "diagnosis.slices.binning.Condition": View(sentence="errors:condition_sentence"),
    "diagnosis.slices.profiles.Profile": View(chart="errors:profile_chart"),
    "dvf.model.studies.Study": View(page="dvf.report.page:study_report"),
    "dvf.model.values.Values": View(page="dvf.report.sheets:sheets"),
    "evaluation.comparison.Comparison": View(chart="overlay:comparison_chart"),
    "evaluation.evaluation.Evaluation": View(chart="overlay:evaluation_chart"),
    "evaluation.segments.Gaps": View(chart="estimates:gaps_chart"),
    "evaluation.segments.Segment": View(chart="estimates:segment_chart"),
    "evaluation.segments.Segments": View(chart="estimates:segments_chart"),
    "evaluation.summaries.Deciles": View(chart="estimates:deciles_chart"),
    "evaluation.summaries.Summary": View(chart="estimates:summary_chart"),
    "evaluation.threshold_comparison.ThresholdComparison": View(
        sentence="threshold_comparison:threshold_comparison_sentence",
        chart="threshold_comparison:threshold_comparison_chart",
    ),
    "inference.interval.Interval": View(chart="estimates:interval_chart"),
    "inference.paired.Difference": View(chart="estimates:difference_chart"),
    "labelling.sample.Sample": View(sentence="labelling:sample_sentence"),
    "learning.balancing_comparison.BalancingComparison": View(
        sentence="balancing:balancing_verdict", chart="balancing:balancing_chart"
    ),
    "learning.column_check.Mismatch": View(sentence="column_check:mismatch_sentence"),
    "monitoring.alarms.Alarm": View(sentence="monitoring:alarm_sentence"),
    "monitoring.backtest.Backtest": View(
        sentence="periods:backtest_sentence", chart="periods:backtest_chart"
    ),
    "monitoring.backtest.PeriodFinding": View(sentence="periods:period_finding_sentence"),
    "monitoring.feature_drift.FeatureDrift": View(sentence="monitoring:feature_drift_sentence"),
    "monitoring.score_shift.OtherScale": View(sentence="prediction:other_scale_sentence"),
    "monitoring.watch.Watch": View(
        sentence="monitoring:watch_sentence",
        chart="monitoring:watch_chart",
        page="presentation.page.monitoring:watch_page",
    ),
}


def page_of(result: object, lang: str) -> Any:
    """A result's HTML page."""
    if (build := function_for(result, "page")) is None:
        raise TypeError(f"{type(result).__name__} has no page.")
    return build(result, lang)


def function_for(
    result: object, output: Literal["sentence", "chart", "page"]
) -> Callable[..., Any] | None:
    """The function that gives this output for the type of `result`, if there is one."""
    for cls in type(result).__mro__:
        view = VIEWS.get(f"{cls.__module__}.{cls.__name__}".removeprefix("seuil."), View())
        if name := getattr(view, output):
            function: Callable[..., Any] = resolve_name(f"{getattr(PACKAGES, output)}.{name}")
            return function
    return None
