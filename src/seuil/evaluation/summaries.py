"""Two tables: every metric with its confidence interval, and the gains by decile."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.confusion import OperatingPoint, check_metric, ratio
from seuil.core.errors import InputError, check_confidence
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Arrays, Result, record
from seuil.core.types import Array, Floats, Ints
from seuil.inference.design_effect import design_effect
from seuil.inference.intervals import Interval
from seuil.inference.proportions import Cells, proportion_interval

if TYPE_CHECKING:
    import polars as pl

_OVERALL = ("prevalence", "roc_auc", "gini", "ks", "average_precision", "brier")
_AT_THE_THRESHOLD = (
    *("recall", "specificity", "precision", "npv", "lr_positive", "lr_negative"),
    *("fpr", "f1", "mcc", "youden", "balanced_accuracy", "accuracy", "lift", "flagged_share"),
)
_CLINICAL_NAMES = {"recall": "sensitivity", "precision": "ppv"}
_MAX_BANDS = 1000


@record
class Summary(Result):
    """A table of every metric with its confidence interval, from `Evaluation.summary`.

    Index it by the name of a metric, as in `summary["ppv"]`.

    Attributes
    ----------
    threshold : float
        The decision threshold of the metrics that need one.
    intervals : dict of Interval
        By metric.

    See Also
    --------
    Evaluation.summary : Every metric at one threshold, with its confidence interval.
    Evaluation.interval : The confidence interval of one metric.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).summary(2).frame().row(1)[:2]
    ('roc_auc', 0.75)
    """

    threshold: float
    intervals: dict[str, Interval]
    weight_name: str = field(metadata=INTERNAL)

    @classmethod
    def of(
        cls, interval: Callable[..., Interval], threshold: float, level: float, weight_name: str
    ) -> Summary:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        found = [interval(name, confidence_level=level) for name in _OVERALL]
        found += [
            interval(n, threshold=threshold, confidence_level=level) for n in _AT_THE_THRESHOLD
        ]
        return cls(threshold, {one.metric: one for one in found}, weight_name)

    def __getitem__(self, metric: str) -> Interval:
        name = check_metric(metric, self.intervals)
        return self.intervals[name]

    def frame(self) -> pl.DataFrame:
        import polars as pl

        columns = ("metric", "estimate", "low", "high", "method")
        table = {name: [getattr(i, name) for i in self.intervals.values()] for name in columns}
        return pl.DataFrame(table | {"synonym": list(map(_CLINICAL_NAMES.get, self.intervals))})

    def __repr__(self) -> str:
        return self._tabulate(f"Summary at threshold {self.threshold!r}", self.frame())


@record
class Deciles(Arrays):
    """The gains and lift table: one entry for each decile or band of scores, highest first.

    With `sample_weight`, the bands hold equal weights, and every ratio is of weights.

    Attributes
    ----------
    band : ndarray
        From 1.
    min_score, max_score : ndarray
        The band's lowest and highest scores.
    rows, positives : ndarray
        Counts of rows, whatever their weights.
    rate, rate_low, rate_high : ndarray
        The band's share of positives, and its confidence interval.
    lift : ndarray
        That share over the prevalence.
    flagged_share, recall, precision, cumulative_lift, ks : ndarray
        What flagging this band and those above it gives. `ks` is recall minus false-positive rate.

    See Also
    --------
    Evaluation.deciles : The gains and lift table.
    Evaluation.gain_curve : Compute the cumulative gain curve.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 0, 1, 1], [1, 3, 2, 4]).deciles(2).recall.tolist()
    [0.5, 1.0]
    """

    band: Ints
    min_score: Array
    max_score: Array
    rows: Ints
    positives: Ints
    rate: Floats
    rate_low: Floats
    rate_high: Floats
    lift: Floats
    flagged_share: Floats
    recall: Floats
    precision: Floats
    cumulative_lift: Floats
    ks: Floats
    weight_name: str = field(metadata=INTERNAL)

    @classmethod
    def of(cls, ranking: Ranking, n: int, confidence_level: float) -> Deciles:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or not 1 <= n <= _MAX_BANDS:
            raise InputError(f"n is a number of bands, from 1 to {_MAX_BANDS:,}, not {n!r}.")
        check_confidence(confidence_level)
        lowest = _band_ends(ranking, n)
        cuts: Any = [*lowest[:-1].tolist(), -math.inf]
        running = ranking.at(cuts)
        band, rows = _by_band(running), _by_band(ranking.rows_at(cuts))
        squared = _by_band(ranking.at(cuts, "squared_weights")) if ranking.weighted else band
        unseen = ranking.weighting.unseen(lowest)
        hits, misses = Cells.of(band, squared, unseen).proportion("precision")
        if ranking.grouped:
            alpha = (1 - confidence_level) / 2
            effect = design_effect(ranking, lowest[::-1], attrgetter("precision"), alpha)[::-1]
            hits, misses = hits.clustered(effect), misses.clustered(effect)
        top = max(class_.ascending[-1] for class_ in ranking.classes if len(class_))
        return cls(
            np.arange(1, len(lowest) + 1),
            lowest,
            np.array([top, *map(ranking.highest_below, lowest[:-1])], dtype=lowest.dtype),
            rows.flagged,
            rows.tp,
            band.precision,
            *proportion_interval(hits, misses, confidence_level),
            ratio(band.precision, running.prevalence),
            running.flagged_share,
            running.recall,
            running.precision,
            running.lift,
            running.youden,
            ranking.weight_name,
        )

    def __repr__(self) -> str:
        shown = self.frame().drop("max_score", "rate_low", "rate_high", "cumulative_lift")
        return self._tabulate("Deciles", shown)


def _band_ends(ranking: Ranking, n: int) -> Array:
    """Each band's lowest score. A tie that fills a band of its own takes in no higher scores."""
    lowest = ranking.quantiles(np.arange(1, n + 1) / n)
    if len(lowest) == n:
        return lowest
    ties = ranking.cumulative_counts(thresholds=lowest[::-1].copy())
    total, above = ties.positives + ties.negatives, ties.tp_above + ties.fp_above
    crossed = [np.floor(n * sums / total + 1e-9) for sums in (above, ties.tp + ties.fp)]
    shares = above[(crossed[1] - crossed[0] > 1) & (above > 0)][::-1] / total
    return np.union1d(lowest, ranking.quantiles(shares))[::-1] if len(shares) else lowest


def _by_band(running: OperatingPoint[Array]) -> OperatingPoint[Array]:
    """The confusion matrix of flagging each band alone."""
    tp, fp = (np.maximum(np.diff(cell, prepend=0), 0) for cell in (running.tp, running.fp))
    return OperatingPoint.of_cells(tp, fp, running.positives - tp, running.negatives - fp)
