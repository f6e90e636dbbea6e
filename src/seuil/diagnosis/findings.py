"""What is worth knowing about a model's scores, each with a stable code.

A check reports only what chance cannot explain and what is large enough to matter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.losses import are_probabilities
from seuil.core.ranking import Ranking
from seuil.core.result import Described, record
from seuil.core.types import Floats, Seed
from seuil.decision.choice import choose
from seuil.decision.goals import FBeta
from seuil.decision.search import Search
from seuil.diagnosis.distribution import mass_between, near_range
from seuil.diagnosis.misfit import worst_misfit
from seuil.inference.intervals import Interval, interval

if TYPE_CHECKING:
    from seuil.diagnosis.backtest import Backtest
    from seuil.diagnosis.slices.analysis import ErrorAnalysis

#: Every code, most important first.
CODES = (
    "one-class",
    "constant-scores",
    "inverted-scores",
    "too-good",
    "floor-broken",
    "weak-segment",
    "hard-predictions",
    "no-signal",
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
#: With fewer rows of a class, its rate is known to no better than ten points either way.
_FEW = 100
_SLICES_SHOWN = 3


@record
class Finding(Described):
    """One thing worth knowing. `values` are the figures that its sentence quotes."""

    _topic = "findings"
    code: str
    values: dict[str, Any]
    #: The model's name; `None` when the finding is about the rows, whatever the model.
    model: str | None = None
    #: The slice or the floor that it speaks of, if any.
    subject: Any = field(default=None, repr=False)

    def _fields(self) -> dict[str, Any]:
        return {"code": self.code, "model": self.model, "message": self.message}


@dataclass(frozen=True, eq=False)
class Context:
    """What is known of one model."""

    name: str | None
    ranking: Ranking
    #: Those of "roc_auc" and "average_precision".
    intervals: Mapping[str, Interval]
    point: OperatingPoint | None
    errors: ErrorAnalysis | None = None
    backtest: Backtest | None = None
    rng: Seed = None

    @cached_property
    def few_scores(self) -> list[float]:
        """The distinct scores if there are only one or two; otherwise none."""
        if len(self.ranking.thresholds) > 2:
            return []
        scores = [side.scores for side in self.ranking.classes if len(side)]
        low, high = min(s.min() for s in scores), max(s.max() for s in scores)
        only = all(((s == low) | (s == high)).all() for s in scores)
        return sorted({low.item(), high.item()}) if only else []

    @cached_property
    def probabilities(self) -> bool:
        """Whether every score lies in [0, 1]."""
        return are_probabilities(self.ranking)

    @cached_property
    def sizes(self) -> Floats:
        """The number of equal rows that each class is worth."""
        return self.ranking.effective_sizes

    @property
    def ranks(self) -> bool:
        """Whether the scores rank rows, and surely better than chance: finer checks need that."""
        return self.intervals["roc_auc"].low > 0.5 and not self.few_scores

    def found(self, code: str, subject: Any = None, /, **values: Any) -> Finding:
        """A finding about this model."""
        return Finding(code, values, self.name, subject)


Check = Callable[[Context], Iterator[Finding]]


def examine(case: Context) -> list[Finding]:
    """Every finding about a model, most important first."""
    checks: list[Check] = [_class_sizes, _weak_segments, _over_time]
    if all(map(len, case.ranking.classes)):
        checks += [_nature_of_scores, _miscalibration]
    if case.ranks:
        checks += [_default_threshold, _crowded_threshold, _flattering_auc, _misleading_accuracy]
    return in_order([finding for check in checks for finding in check(case)])


def in_order(findings: list[Finding]) -> list[Finding]:
    """Most important first, and each once."""
    once = [finding for n, finding in enumerate(findings) if finding not in findings[:n]]
    return sorted(once, key=lambda finding: CODES.index(finding.code))


def _class_sizes(case: Context) -> Iterator[Finding]:
    ranking, names = case.ranking, ("positives", "negatives")
    rows = [int(side.total("rows")) for side in ranking.classes]
    if not all(rows):
        yield Finding("one-class", {"absent": names[rows.index(0)]})
        return
    worth = case.sizes
    rare = int(worth.argmin())
    values = {"rows": rows[rare], "effective": round(worth[rare])}
    if (groups := ranking.classes[rare].groups) is not None:
        values["groups"] = int(np.count_nonzero(np.bincount(groups)))
    if worth[rare] < _FEW or values.get("groups", _FEW) < _FEW / 5:
        # Half the width of Wilson's 95% interval for a share of one half.
        margin = 0.98 / math.sqrt(worth[rare] + 3.84)
        yield Finding(f"few-{names[rare]}", values | {"margin": margin})


def _nature_of_scores(case: Context) -> Iterator[Finding]:
    auc, precision = case.intervals["roc_auc"], case.intervals["average_precision"]
    if len(case.few_scores) == 1:
        yield case.found("constant-scores", score=case.few_scores[0])
        return
    if case.few_scores:
        yield case.found("hard-predictions", low=case.few_scores[0], high=case.few_scores[1])
    prevalence = case.ranking.positives.total() / sum(side.total() for side in case.ranking.classes)
    if auc.high < 0.5 and auc.estimate <= 0.45:
        yield case.found("inverted-scores", roc_auc=auc.estimate, reversed=1 - auc.estimate)
    elif auc.estimate >= 0.998 and precision.estimate >= 0.99 and auc.low >= 0.9:
        yield case.found("too-good", roc_auc=auc.estimate, average_precision=precision.estimate)
    elif auc.low <= 0.5 and auc.estimate < 0.6 and precision.low <= 1.25 * prevalence:
        yield case.found("no-signal", roc_auc=auc.estimate, low=auc.low, high=auc.high)


def _miscalibration(case: Context) -> Iterator[Finding]:
    if case.ranks and case.probabilities and (misfit := worst_misfit(case.ranking)):
        yield case.found("miscalibration", **misfit._asdict())


def _default_threshold(case: Context) -> Iterator[Finding]:
    if not case.probabilities:
        return
    usual = interval(case.ranking, "f1", threshold=0.5)
    needed = max(usual.high, usual.estimate / 0.75, usual.estimate + 0.05)
    # The best F1 on these rows bounds the expected one, and is much quicker to know.
    if case.ranking.cumulative_counts().points().f1.max() > needed:
        best = choose(Search(case.ranking, FBeta()), case.rng)
        if best.expected is not None and best.expected.f1 > needed:
            yield case.found(
                "poor-default-threshold",
                f1=usual.estimate,
                recall=case.ranking.at(0.5).recall,
                threshold=best.threshold,
                best_f1=best.expected.f1,
            )


def _crowded_threshold(case: Context) -> Iterator[Finding]:
    if case.point is None or not case.point.flagged or not case.point.unflagged:
        return
    low, high = near_range(case.ranking, case.point.threshold)
    share = min(max(mass_between(case.ranking, low, high) / case.point.total, 0.0), 1.0)
    smaller = min(case.point.flagged_share, 1 - case.point.flagged_share)
    noise = math.sqrt(share * (1 - share) / case.sizes.sum())
    if share - 2 * noise >= min(0.25, 2 * smaller):
        flagged = case.point.flagged_share
        yield case.found("crowded-threshold", share=share, low=low, high=high, flagged=flagged)


def _flattering_auc(case: Context) -> Iterator[Finding]:
    auc, precision = case.intervals["roc_auc"], case.intervals["average_precision"]
    if auc.estimate >= 0.8 and auc.estimate - precision.high >= 0.45:
        yield case.found(
            "flattering-roc-auc", roc_auc=auc.estimate, average_precision=precision.estimate
        )


def _misleading_accuracy(case: Context) -> Iterator[Finding]:
    point = case.point
    if point is None or min(point.baseline_accuracy, point.accuracy + 0.1) < 0.92:
        return
    noise = math.sqrt(case.ranking.at(point.threshold, "squared_weights").flagged)
    # Always answering "no" errs on every positive; the model saves `tp - fp` of those errors.
    if point.tp - point.fp + 2 * noise <= 0.25 * point.positives:
        values = {"accuracy": point.accuracy, "baseline": point.baseline_accuracy}
        yield case.found("misleading-accuracy", **values)


def _weak_segments(case: Context) -> Iterator[Finding]:
    slices = case.errors.findings if case.errors else ()
    # Any model errs more on hard rows, so one such slice is enough.
    for weak in [weak for weak in slices if weak.overlooked][:_SLICES_SHOWN] or slices[:1]:
        yield case.found(
            "weak-segment",
            weak,
            error=weak.error,
            conditions=[condition.plain() for condition in weak.conditions],
            rate=weak.rate.estimate,
            elsewhere=weak.elsewhere.estimate,
            rows=weak.rows,
            excess_share=weak.excess_share,
            overlooked=weak.overlooked,
        )


def _over_time(case: Context) -> Iterator[Finding]:
    if case.backtest is None:
        return
    for floor in case.backtest.breached:
        broken = [period for period in case.backtest.periods if floor in period.broken]
        values = {period.label: period.intervals[floor.metric].estimate for period in broken}
        worst = (min if floor.is_minimum else max)(values, key=values.__getitem__)
        yield case.found(
            "floor-broken",
            floor,
            metric=floor.metric,
            bound=floor.bound,
            periods=list(values),
            judged=sum(period.held is not None for period in case.backtest.periods),
            worst_period=worst,
            worst=values[worst],
        )
    for drift in case.backtest.drifts:
        shares = {"before": drift.before.estimate, "after": drift.after.estimate}
        finding = case.found("drift", metric=drift.metric, since=drift.since, **shares)
        yield replace(finding, model=None) if drift.metric == "prevalence" else finding


def undermining(case: Context) -> list[Finding]:
    """The findings that put any threshold of these scores in doubt."""
    checks = _nature_of_scores(case) if all(map(len, case.ranking.classes)) else ()
    return [finding for finding in checks if finding.code != "hard-predictions"]
