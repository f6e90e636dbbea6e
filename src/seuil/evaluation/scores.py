"""`evaluate`: all that can be said of one model's scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from seuil.core import areas, curves, losses
from seuil.core.confusion import OperatingPoint
from seuil.core.options import check_name
from seuil.core.ranking import Ranking
from seuil.core.result import Result
from seuil.core.rows import Rows, check_rows, needed
from seuil.core.types import Column, Seed, Values

if TYPE_CHECKING:
    from seuil.decision.choice import Choice
    from seuil.decision.goals import Goal
    from seuil.diagnosis.calibration import Calibration
    from seuil.diagnosis.distribution import Distribution
    from seuil.inference.intervals import Interval
    from seuil.inference.segments import Segments
    from seuil.inference.spread import Spread


def evaluate(
    y_true: Column,
    y_score: Column,
    pos_label: Any = None,
    sample_weight: Column = None,
    counts: Column = None,
    groups: Column = None,
) -> Evaluation:
    """Rank the scores once, and return the object that answers every question about them.

    Higher scores mean more positive. `sample_weight` says how much each row matters, `counts` how
    many identical rows it stands for, and `groups` which rows are not independent.

    >>> ev = evaluate([0, 1, 0, 1], [0.1, 0.8, 0.4, 0.3])
    >>> ev.roc_auc, ev.at(0.3).recall
    (0.75, 1.0)
    """
    rows = check_rows(
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
    )
    return Evaluation.of(rows)


class Evaluation(Result):
    """One model's scores against the truth. Each figure is computed when it is first read."""

    def __init__(self, ranking: Ranking, source: Rows | None = None) -> None:
        vars(self).update(ranking=ranking, source=source)

    ranking: Ranking
    #: The rows in their order, for what must know which is which; `None` for a summary of them.
    source: Rows | None

    @staticmethod
    def of(rows: Rows) -> Evaluation:
        """The evaluation of rows that are already checked."""
        return Evaluation(Ranking.of(rows), rows)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An Evaluation cannot be changed, so {name} cannot be set.")

    def rows_for(self, purpose: str) -> Rows:
        """The rows themselves, or an error that says what needed them."""
        return needed(self.source, purpose)

    @cached_property
    def rows(self) -> int:
        """The number of rows, `counts` included. Rows of weight 0 are absent."""
        return self.positives + round(float(self.ranking.negatives.total("rows")))

    @cached_property
    def positives(self) -> int:
        """The number of positive rows, whatever their weights."""
        return int(self.ranking.positives.total("rows"))

    @cached_property
    def prevalence(self) -> float:
        """The share of positives, which is also the average precision of chance."""
        positives, negatives = (side.total() for side in self.ranking.sides)
        return float(positives / (positives + negatives))

    @cached_property
    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative. Chance gets 0.5."""
        return areas.measure_area(areas.roc_auc, self.ranking)

    @cached_property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, as a sum of steps."""
        return areas.measure_area(areas.average_precision, self.ranking)

    @cached_property
    def pr_auc(self) -> float:
        """The exact area under the Davis-Goadrich interpolation of that curve."""
        return areas.measure_area(areas.pr_auc, self.ranking)

    def area_bounds(self, area: str) -> tuple[float, float]:
        """Two values that surely hold an area of these rows; one value, unless they were binned."""
        check_name(area, areas.AREAS, "area")
        return getattr(self, area), getattr(self, area)

    @cached_property
    def brier(self) -> float:
        """The mean squared error of the scores, read as probabilities."""
        return losses.mean_loss(losses.brier, self.ranking)

    @cached_property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability given to the true class."""
        return losses.mean_loss(losses.log_loss, self.ranking)

    @property
    def undefined(self) -> dict[str, str]:
        """For each figure that is NaN, the code of the reason."""
        absent = "no-negatives" if self.positives else "no-positives"
        reasons = dict.fromkeys(areas.AREAS, absent)
        reasons |= dict.fromkeys(("brier", "log_loss"), "not-probabilities")
        return {name: why for name, why in reasons.items() if math.isnan(getattr(self, name))}

    def ranking_at(self, threshold: Values) -> Ranking:
        """A ranking whose counts are exact at a threshold, or at each of an array of them."""
        return self.ranking

    def at(self, threshold: Values) -> OperatingPoint:
        """The confusion matrix and its metrics when `score >= threshold` is flagged.

        With an array of thresholds, each field is an array.
        """
        return self.ranking.at(threshold)

    def table(self) -> OperatingPoint:
        """Every metric at every distinct score, highest first. `.frame()` makes it a DataFrame."""
        return self.ranking.every_point()

    def pr_curve(self) -> curves.PRCurve:
        """Precision and recall at every distinct score, highest first."""
        return curves.PRCurve.of(self.ranking)

    def roc_curve(self) -> curves.ROCCurve:
        """The false- and true-positive rates at every distinct score, highest first."""
        return curves.ROCCurve.of(self.ranking)

    def gain_curve(self) -> curves.GainCurve:
        """The share of rows flagged and the recall at every distinct score, highest first."""
        return curves.GainCurve.of(self.ranking)

    def precision_at_recall(self, recall: float) -> float:
        """The best precision with at least this recall, on these rows. It promises nothing."""
        return curves.precision_at_recall(self.ranking, recall)

    def recall_at_precision(self, precision: float) -> float:
        """The best recall with at least this precision, on these rows. It promises nothing."""
        return curves.recall_at_precision(self.ranking, precision)

    def with_prevalence(self, prevalence: float) -> Evaluation:
        """The same positives, among as many negatives as make them this share of all rows."""
        ranking = self.ranking.with_prevalence(prevalence)
        factor = ranking.negatives.total() / self.ranking.negatives.total()
        return Evaluation(ranking, None if self.source is None else self.source.scaled(factor))

    def interval(
        self,
        metric: str,
        *,
        threshold: float | None = None,
        beta: float | None = None,
        confidence_level: float = 0.95,
        method: str = "auto",
        n_resamples: int = 1000,
        rng: Seed = None,
    ) -> Interval:
        """A confidence interval for an area, "brier", "prevalence" or a metric at a `threshold`.

        The default method holds with few positives and needs no resampling. "delong" is the plain
        interval of ROC AUC, and "bootstrap" gives percentiles of `n_resamples` resamples.
        """
        from seuil.inference.intervals import interval

        return interval(
            self.ranking if threshold is None else self.ranking_at(threshold),
            metric,
            threshold=threshold,
            beta=beta,
            confidence_level=confidence_level,
            method=method,
            n_resamples=n_resamples,
            rng=rng,
        )

    def choose(self, goal: Goal | str | None = None, *, rng: Seed = None) -> Choice:
        """The threshold that serves a goal best; by default, F1."""
        from seuil.decision.choice import choose
        from seuil.decision.spelling import as_goal

        return choose(self.ranking, as_goal(goal), self.source, rng)

    def calibration(self, *, rng: Seed = None) -> Calibration:
        """Whether the scores can be read as probabilities: the CORP curve and Brier split."""
        from seuil.diagnosis.calibration import Calibration

        return Calibration.of(self.ranking, rng)

    def distribution(self, threshold: float) -> Distribution:
        """How the scores spread by class and outcome, with the most confident mistakes."""
        from seuil.diagnosis.distribution import Distribution

        return Distribution.of(self.ranking, threshold, self.source)

    def by(self, segments: Column, threshold: float, *, confidence_level: float = 0.95) -> Segments:
        """The figures of each segment at one threshold. `segments` names each row's segment."""
        from seuil.inference.segments import Segments, split_rows

        name = f'Column "{segments.name}"' if getattr(segments, "name", None) else "segments"
        parts = split_rows(self.rows_for("Splitting by segment"), segments, name)
        return Segments.of(parts, threshold, confidence_level)

    @classmethod
    def area_spreads(cls, models: Sequence[Any], area: str) -> Callable[[int, int], Spread]:
        """For models of this class on the same rows, the spread of a difference in an area."""
        from seuil.inference.paired import AreaSpreads

        return AreaSpreads([(m.rows_for("A paired test"), m.ranking) for m in models], area).of

    def _fields(self) -> dict[str, Any]:
        names = ("rows", "positives", "prevalence", "roc_auc", "average_precision", "brier")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return self._describe(self._fields(), self.undefined)
