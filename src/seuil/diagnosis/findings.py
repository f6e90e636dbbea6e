"""Automatic checks of a model's scores. Each finding has a stable code.

A check reports only what chance cannot explain and what is large enough to matter. The limits are
seuil's own heuristics.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.areas import AREAS, measure_area
from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking
from seuil.core.ranking.class_scores import Measure
from seuil.core.result import INTERNAL, Described, record
from seuil.core.types import Seed
from seuil.decision.choice import choose
from seuil.decision.goals import FBeta
from seuil.decision.search import Search
from seuil.diagnosis.calibration import Calibration
from seuil.diagnosis.distribution import ScoreRange, near_range, rows_between, score_range
from seuil.diagnosis.miscalibration import CUTS, worst_range
from seuil.inference.intervals import Interval, interval

if TYPE_CHECKING:
    from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice

#: Every code, most important first.
CODES = (
    "one-class",
    "constant-scores",
    "predicted-class-confidence",
    "inverted-scores",
    "too-good",
    "repeated-identifier",
    "total-budget",
    "floor-broken",
    "weak-segment",
    "hard-predictions",
    "no-signal",
    "episode",
    "drift",
    "few-positives",
    "few-negatives",
    "poor-default-threshold",
    "miscalibration",
    "crowded-threshold",
    "flattering-roc-auc",
    "misleading-accuracy",
    "summarised",
    "summarised-exactly",
)
#: Where the checks read the ranking, beside the threshold in use: an engine's must be exact there.
THRESHOLDS: tuple[float, ...] = tuple(CUTS.tolist())
#: With fewer rows of a class, its rate is known to no better than ten points either way.
FEW_ROWS = 100
_SLICES_SHOWN = 3
#: With fewer negatives, all the scores may reach 0.5 by chance.
_CONFIDENCE_NEGATIVES = 20


@record
class Finding(Described):
    """The result of an automatic check, such as data leakage, miscalibration or too few positives.

    Attributes
    ----------
    code : str
        The kind of finding. Codes are stable, while `message` may be reworded.
    values : dict
        The figures that its sentence quotes. With `weight_name`, shares are of that weight.
    model : str or None
        The model's name, if it has one and the finding is not about the rows alone.

    See Also
    --------
    Evaluation.findings : The findings about one model.
    report : Write an HTML report of an evaluation.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1] * 200, [0.3] * 400).findings[0].code
    'constant-scores'
    """

    code: str
    values: dict[str, Any]
    model: str | None = None
    weak_slice: Slice | None = field(default=None, metadata=INTERNAL)

    def main_fields(self) -> dict[str, Any]:
        return {"code": self.code, "model": self.model, "message": self.message}


@dataclass(frozen=True, eq=False)
class Context:
    """What is known of one model."""

    name: str | None
    ranking: Ranking
    #: The intervals of the areas that are already known. The others are computed if needed.
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    point: OperatingPoint | None = None
    errors: ErrorAnalysis | None = None
    rng: Seed = None

    def area(self, name: str) -> float:
        known = self.intervals.get(name)
        return measure_area(AREAS[name], self.ranking) if known is None else known.estimate

    @cached_property
    def roc_auc(self) -> Interval:
        return self.intervals.get("roc_auc") or interval(self.ranking, "roc_auc")

    @cached_property
    def average_precision(self) -> Interval:
        known = self.intervals.get("average_precision")
        return known or interval(self.ranking, "average_precision")

    @cached_property
    def ends(self) -> ScoreRange:
        return score_range(self.ranking)

    @cached_property
    def few_scores(self) -> list[float]:
        """The distinct scores if there are only one or two; otherwise none."""
        if len(self.ranking.thresholds) > 2:
            return []
        scores = [class_.scores for class_ in self.ranking.classes if len(class_)]
        low, high = min(s.min() for s in scores), max(s.max() for s in scores)
        only = all(((s == low) | (s == high)).all() for s in scores)
        return sorted({low.item(), high.item()}) if only else []

    @property
    def sampled(self) -> dict[str, bool]:
        """The value that marks a finding whose shares are a population's, and not these rows'."""
        return {"sampled": True} if self.ranking.weighting.corrects_sampling else {}

    def found(self, code: str, /, **values: Any) -> Finding:
        """A finding about this model, whose shares are of the weights if there are some."""
        if self.ranking.weight_name:
            values["weight_name"] = self.ranking.weight_name
        return Finding(code, values, self.name)


Check = Callable[[Context], Iterator[Finding]]


def examine(context: Context) -> list[Finding]:
    """Every finding about a model, most important first."""
    checks: list[Check] = [_class_sizes, _weak_segments]
    if all(map(len, context.ranking.classes)):
        checks += [_invalid_scores, _hard_predictions]
        # The finer checks need scores that rank rows, and surely better than chance.
        if not context.few_scores and context.roc_auc.low > 0.5:
            checks += [_crowded_threshold, _misleading_roc_auc, _misleading_accuracy]
            checks += [_miscalibration, _default_threshold] * context.ends.probabilities
    return in_order(finding for check in checks for finding in check(context))


def undermining(context: Context) -> list[Finding]:
    """The findings that put any threshold of these scores in doubt."""
    return list(_invalid_scores(context)) if all(map(len, context.ranking.classes)) else []


def identifier_findings(columns: Iterable[str]) -> list[Finding]:
    """A finding for each column whose repeated values suggest rows that are not independent."""
    return [Finding("repeated-identifier", {"column": column}) for column in columns]


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Most important first, and each once."""
    once = {repr((found.code, found.model, found.values)): found for found in findings}
    return sorted(once.values(), key=lambda found: (*CODES, found.code).index(found.code))


def _class_sizes(context: Context) -> Iterator[Finding]:
    ranking, names = context.ranking, ("positives", "negatives")
    weightless = ranking.weightless.classes if ranking.weightless else ()
    rows = [round(class_.total("rows")) for class_ in ranking.classes]
    every = [n + round(c.total("rows")) for n, c in zip(rows, weightless, strict=False)] or rows
    if not all(map(len, ranking.classes)):
        absent = int(len(ranking.positives) > 0)
        weight = {"weight_name": ranking.weight_name} if every[absent] else {}
        yield Finding("one-class", {"absent": names[absent], **weight})
        return
    sizes = ranking.effective_sizes.copy()
    if ranking.weighting.stratified:
        # An audit that drew no positive says little about recall, however many alerts are right.
        unseen, positives = ranking.weighting.extremes.fn, ranking.positives
        with_one_more = (positives.total() + unseen) ** 2 / (
            positives.total("squared_weights") + unseen**2
        )
        sizes[0] = min(sizes[0], with_one_more)
    rare = int(sizes.argmin())
    values = {"rows": every[rare], "effective": round(sizes[rare])}
    if (groups := ranking.classes[rare].groups) is not None:
        values["groups"] = int(np.count_nonzero(np.bincount(groups)))
    # Weights of unknown origin are called sampling rates only where nothing else explains the size.
    if ranking.weighting.stratified and (
        ranking.is_sample or sizes[0] < 0.9 * ranking.effective_sizes[0]
    ):
        values |= context.sampled
    if values["effective"] < FEW_ROWS or values.get("groups", FEW_ROWS) < FEW_ROWS / 5:
        # Half the width of Wilson's 95% interval for a proportion of one half.
        margin = 0.98 / math.sqrt(sizes[rare] + 3.84)
        yield Finding(f"few-{names[rare]}", values | {"margin": margin})


def _hard_predictions(context: Context) -> Iterator[Finding]:
    if len(scores := context.few_scores) == 2:
        yield context.found("hard-predictions", low=scores[0], high=scores[1])


def _invalid_scores(context: Context) -> Iterator[Finding]:
    """Find scores that are constant, inverted, random or too good. Most need only the ROC AUC."""
    auc = context.area("roc_auc")
    positives, negatives = (class_.total() for class_ in context.ranking.classes)
    chance = positives / (positives + negatives)
    if _looks_like_confidence(context, chance):
        yield Finding("predicted-class-confidence", {"low": context.ends.low}, context.name)
    if len(context.few_scores) == 1:
        yield context.found("constant-scores", score=context.few_scores[0])
    elif auc >= 0.98:
        precision = context.area("average_precision")
        flawless = precision >= 0.96 if chance <= 0.2 else auc >= 0.998 and precision >= 0.99
        if (flawless or _is_underconfident(context)) and context.roc_auc.low >= 0.8:
            yield context.found("too-good", roc_auc=auc, average_precision=precision)
    elif auc < 0.6:
        low, high = context.roc_auc.low, context.roc_auc.high
        if high < 0.5 and auc <= 0.45:
            yield context.found("inverted-scores", roc_auc=auc, reversed=1 - auc)
        elif low <= 0.5 and context.average_precision.low <= 1.25 * chance:
            yield context.found("no-signal", roc_auc=auc, low=low, high=high)


def _looks_like_confidence(context: Context, prevalence: float) -> bool:
    """Whether every score lies from 0.5 to 1, although a fair share of the rows is negative."""
    ranking = context.ranking
    # The positives are already sorted, which clears most scores without a pass over the rows.
    if ranking.thresholds[0] < 0.5 or prevalence > 0.75 or context.few_scores:
        return False
    enough_rows = ranking.negatives.total("rows") >= _CONFIDENCE_NEGATIVES
    return bool(enough_rows and context.ends.low >= 0.5 and context.ends.high <= 1)


def _is_underconfident(context: Context) -> bool:
    """Whether the model is very underconfident: its calibration slope is far above 1.

    A random forest is underconfident on its training rows: each row was in the sample of two trees
    in three.
    """
    return Calibration.of(context.ranking).slope >= 2.5


def _miscalibration(context: Context) -> Iterator[Finding]:
    if found := worst_range(context.ranking):
        yield Finding("miscalibration", found._asdict() | context.sampled, context.name)


def _default_threshold(context: Context) -> Iterator[Finding]:
    ranking = context.ranking
    usual = interval(ranking, "f1", threshold=0.5)
    needed = max(usual.high, usual.estimate / 0.75, usual.estimate + 0.05)
    # The best F1 on these rows bounds the expected one, and is much quicker to know.
    if ranking.cumulative_counts().points().f1.max() > needed:
        best = choose(Search(ranking, FBeta()), context.rng)
        if best.expected is not None and best.expected.f1 > needed:
            rows, forecast = ranking.rows_at(0.5), best.interval("f1")
            yield context.found(
                "poor-default-threshold",
                f1=usual.estimate,
                recall=ranking.at(0.5).recall,
                found=rows.tp,
                positives=rows.positives,
                threshold=best.threshold,
                best_f1=forecast.estimate,
                best_f1_low=forecast.low,
                best_f1_high=forecast.high,
                in_use=context.point and context.point.threshold,
                **context.sampled,
            )


def _crowded_threshold(context: Context) -> Iterator[Finding]:
    """Decisions are taken row by row, so rows are counted whatever their weights."""
    if context.point is None:
        return
    ranking, threshold = context.ranking, context.point.threshold
    # Weights that only correct a sampling count the population's rows.
    is_population = ranking.weighting.corrects_sampling and not ranking.weighting.has_amounts
    measure: Measure = "weights" if is_population and not ranking.is_sample else "population"
    rows = ranking.at(threshold, measure)
    if not rows.flagged or not rows.unflagged:
        return
    low, high = near_range(ranking, threshold, context.ends)
    share = min(rows_between(ranking, (low, high), measure) / rows.total, 1.0)
    standard_error = math.sqrt(share * (1 - share) / ranking.effective_sizes.sum())
    flagged = rows.flagged_share
    if share - 2 * standard_error >= min(0.25, 2 * flagged, 2 * (1 - flagged)):
        values = {"share": share, "low": low, "high": high, "flagged": flagged}
        yield Finding("crowded-threshold", values, context.name)


def _misleading_roc_auc(context: Context) -> Iterator[Finding]:
    auc = context.roc_auc.estimate
    if auc >= 0.8 and auc - (precision := context.average_precision).high >= 0.45:
        yield context.found("flattering-roc-auc", roc_auc=auc, average_precision=precision.estimate)


def _misleading_accuracy(context: Context) -> Iterator[Finding]:
    point = context.point
    if point is None or min(point.baseline_accuracy, point.accuracy + 0.1) < 0.92:
        return
    standard_error = math.sqrt(context.ranking.at(point.threshold, "squared_weights").flagged)
    # Always answering "no" errs on every positive; the model saves `tp - fp` of those errors.
    if point.tp - point.fp + 2 * standard_error <= 0.25 * point.positives:
        rows = context.ranking.rows_at(point.threshold)
        yield context.found(
            "misleading-accuracy",
            accuracy=point.accuracy,
            baseline=point.baseline_accuracy,
            right=rows.tp + rows.tn,
            rows=rows.total,
        )


def _weak_segments(context: Context) -> Iterator[Finding]:
    slices = context.errors.findings if context.errors else ()
    # Any model errs more on hard rows, so one such slice is enough.
    for weak in [weak for weak in slices if weak.overlooked][:_SLICES_SHOWN] or slices[:1]:
        found = context.found(
            "weak-segment",
            error=weak.error,
            conditions=[condition.to_dict() for condition in weak.conditions],
            rate=weak.rate.estimate,
            elsewhere=weak.elsewhere.estimate,
            rows=weak.rows,
            excess_share=weak.excess_share,
            overlooked=weak.overlooked,
        )
        yield Finding(found.code, found.values, found.model, weak)
