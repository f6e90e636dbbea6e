"""The confusion matrix, and every metric that is read from it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Generic, overload

import numpy as np

from seuil.core.errors import InputError, check_name
from seuil.core.result import INTERNAL, Result, present, record
from seuil.core.types import Array, V, Values

if TYPE_CHECKING:
    import altair as alt

METRICS = (
    "precision",
    "recall",
    "fpr",
    "specificity",
    "npv",
    "f1",
    "mcc",
    "youden",
    "balanced_accuracy",
    "lift",
    "flagged_share",
    "accuracy",
    "baseline_accuracy",
)

LIKELIHOOD_RATIOS = ("lr_positive", "lr_negative")
#: The names that other disciplines use for the same metrics.
SYNONYMS = {
    "sensitivity": "recall",
    "tpr": "recall",
    "ppv": "precision",
    "tnr": "specificity",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "ap": "average_precision",
}

#: For each margin of the matrix: why it is empty, and the metrics that then divide 0 by 0.
_EMPTY_MARGINS = {
    "positives": ("no-positives", ("recall", "f1", "mcc", "youden", "balanced_accuracy", "lift")),
    "negatives": ("no-negatives", ("fpr", "specificity", "mcc", "youden", "balanced_accuracy")),
    "flagged": ("nothing-flagged", ("precision", "mcc", "lift")),
    "unflagged": ("everything-flagged", ("npv", "mcc")),
}


def metric_name(name: Any) -> Any:
    """seuil's name for a metric: "PPV" is "precision"."""
    return SYNONYMS.get(name.lower(), name.lower()) if isinstance(name, str) else name


def check_metric(name: Any, known: Collection[str]) -> str:
    """seuil's name for a metric, which must be one of those `known`."""
    own = metric_name(name)
    if own not in known and own in (*METRICS, *SYNONYMS.values()):
        raise InputError(f"The metric {name!r} has no place here. Choose among {', '.join(known)}.")
    check_name(own, known, "metric", SYNONYMS)
    return str(own)


@overload
def ratio(part: Array, whole: Values) -> Array: ...
@overload
def ratio(part: Values, whole: Array) -> Array: ...
@overload
def ratio(part: float, whole: float) -> float: ...
def ratio(part: Values, whole: Values) -> Values:
    """`part / whole`, where 0/0 is NaN."""
    if isinstance(whole, float | int) and whole:
        return part / whole
    with np.errstate(invalid="ignore", divide="ignore"):
        quotient = np.true_divide(part, whole)
    return quotient if quotient.ndim else float(quotient)


def fbeta(tp: V, fp: V, fn: V, beta: float) -> V:
    """Harmonic mean of precision and recall, with recall counting `beta` times as much."""
    hits = (1.0 + beta**2) * tp
    return ratio(hits, hits + float(beta) ** 2 * fn + fp)


def check_beta(beta: float) -> None:
    """Refuse a beta for which F-beta means nothing."""
    if not (hasattr(beta, "__float__") and 1e-6 <= beta <= 1e6):
        raise InputError(f"beta must be a positive number, such as 0.5, 1 or 2, not {beta!r}.")


@record
class OperatingPoint(Result, Generic[V]):
    """The confusion matrix at a decision threshold, with precision, recall and other metrics.

    A row is flagged when `score >= threshold`. With several thresholds, each field is an array.

    Attributes
    ----------
    threshold : float or ndarray
        As it was given.
    tp, fp, fn, tn : int, float or ndarray
        The confusion matrix: counts of rows or, with `sample_weight`, sums of weights.

    See Also
    --------
    Evaluation.at : The confusion matrix and its metrics at one threshold.
    Evaluation.table : The confusion matrix and its metrics at every threshold.

    Examples
    --------
    >>> import seuil
    >>> point = seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).at(2)
    >>> point.sensitivity, point.specificity, point.lr_positive
    (1.0, 0.5, 2.0)
    """

    threshold: V
    tp: V
    fp: V
    fn: V
    tn: V
    # What the cells are sums of; empty if that is rows, or not known.
    weight_name: str = field(default="", kw_only=True, metadata=INTERNAL)
    # If the thresholds are scores, converts one to a short decimal that flags the same rows.
    shorten_threshold: Callable[[float], float] | None = field(
        default=None, kw_only=True, metadata=INTERNAL
    )

    @classmethod
    def of_cells(cls, tp: V, fp: V, fn: V, tn: V) -> OperatingPoint[V]:
        """A confusion matrix that has no threshold.

        :meta private:
        """
        return cls(None, tp, fp, fn, tn)  # type: ignore[arg-type]

    @overload
    def __getitem__(self, index: int | np.integer | tuple[()]) -> OperatingPoint[float]: ...
    @overload
    def __getitem__(self, index: Any) -> OperatingPoint[Array]: ...
    def __getitem__(self, index: Any) -> OperatingPoint[Any]:
        picked = [np.asarray(column)[index] for column in (self.threshold, *self.cells)]
        values = (v if np.ndim(v) else np.asarray(v).item() for v in picked)
        return OperatingPoint(
            *values, weight_name=self.weight_name, shorten_threshold=self.shorten_threshold
        )

    def weighted_by(self, name: str) -> OperatingPoint[V]:
        """The same confusion matrix, with the name of its weights.

        :meta private:
        """
        return replace(self, weight_name=name) if name else self

    @property
    def cells(self) -> tuple[V, V, V, V]:
        """`tp`, `fp`, `fn` and `tn`."""
        return self.tp, self.fp, self.fn, self.tn

    @property
    def positives(self) -> V:
        """The number of rows of the positive class."""
        return self.tp + self.fn

    @property
    def negatives(self) -> V:
        """The number of rows of the negative class."""
        return self.fp + self.tn

    @property
    def flagged(self) -> V:
        """The number of predicted positives: the rows that reach the threshold."""
        return self.tp + self.fp

    @property
    def unflagged(self) -> V:
        """The number of predicted negatives: the rows below the threshold."""
        return self.fn + self.tn

    @property
    def total(self) -> V:
        """The number of rows."""
        return self.positives + self.negatives

    @property
    def prevalence(self) -> V:
        """The share of all rows that are positive."""
        return ratio(self.positives, self.total)

    @property
    def precision(self) -> V:
        """The share of flagged rows that are positive."""
        return ratio(self.tp, self.flagged)

    @property
    def recall(self) -> V:
        """The share of positives that are flagged."""
        return ratio(self.tp, self.positives)

    @property
    def fpr(self) -> V:
        """The false positive rate: the share of the negatives that are flagged."""
        return ratio(self.fp, self.negatives)

    @property
    def specificity(self) -> V:
        """The true negative rate: the share of the negatives that are not flagged."""
        return ratio(self.tn, self.negatives)

    @property
    def npv(self) -> V:
        """The negative predictive value: the share of the unflagged rows that are negative."""
        return ratio(self.tn, self.unflagged)

    @property
    def sensitivity(self) -> V:
        """Another name for `recall`."""
        return self.recall

    @property
    def ppv(self) -> V:
        """The positive predictive value: another name for `precision`."""
        return self.precision

    @property
    def lr_positive(self) -> V:
        """The positive likelihood ratio: sensitivity divided by the false positive rate."""
        return ratio(self.recall, self.fpr)

    @property
    def lr_negative(self) -> V:
        """The negative likelihood ratio: the false negative rate divided by specificity."""
        return ratio(ratio(self.fn, self.positives), self.specificity)

    @property
    def f1(self) -> V:
        """The F1 score: the harmonic mean of precision and recall."""
        return self.fbeta(1)

    def fbeta(self, beta: float) -> V:
        """Give the F-beta score.

        Parameters
        ----------
        beta : float
            Recall counts this many times as much as precision.

        Returns
        -------
        float or ndarray
            0 when there are positives and none is found.

        Examples
        --------
        >>> import seuil
        >>> round(seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).at(2).fbeta(2), 3)
        0.909
        """
        check_beta(beta)
        return fbeta(self.tp, self.fp, self.fn, beta)

    @property
    def mcc(self) -> V:
        """The Matthews correlation coefficient (MCC) between the flags and the labels."""
        tp, fp, fn, tn = (1.0 * cell for cell in self.cells)  # integer products would overflow
        margins = ((tp + fp) * (tn + fn)) ** 0.5 * ((tp + fn) * (tn + fp)) ** 0.5
        correlation = np.clip(ratio(tp * tn - fp * fn, margins), -1, 1)
        return correlation if correlation.ndim else float(correlation)  # type: ignore[return-value]

    @property
    def youden(self) -> V:
        """Youden's J: recall minus the false-positive rate."""
        return self.recall - self.fpr

    @property
    def balanced_accuracy(self) -> V:
        """The mean of recall and specificity."""
        mean: V = (self.recall + self.specificity) / 2
        return mean

    @property
    def lift(self) -> V:
        """The lift: precision divided by prevalence, which is the precision of random flags."""
        return ratio(self.precision, self.prevalence)

    @property
    def flagged_share(self) -> V:
        """The share of all rows that are flagged."""
        return ratio(self.flagged, self.total)

    @property
    def accuracy(self) -> V:
        """The share of correct predictions. Compare it with `baseline_accuracy`."""
        return ratio(self.tp + self.tn, self.total)

    @property
    def baseline_accuracy(self) -> V:
        """The accuracy of always answering "no"."""
        return ratio(self.negatives, self.total)

    @property
    def undefined(self) -> dict[str, str]:
        """For each metric that is NaN (at any of the thresholds), the code of the reason."""
        reasons: dict[str, str] = {}
        metrics: tuple[str, ...]
        for margin, (code, metrics) in _EMPTY_MARGINS.items():
            if not np.all(getattr(self, margin)):
                for metric in (*metrics, *LIKELIHOOD_RATIOS):
                    if np.isnan(getattr(self, metric)).any():
                        reasons.setdefault(metric, code)
        return reasons

    def main_fields(self) -> dict[str, Any]:
        return super().main_fields() | {metric: getattr(self, metric) for metric in METRICS}

    def _values(self) -> dict[str, Any]:
        return self.main_fields() | {name: getattr(self, name) for name in LIKELIHOOD_RATIOS}

    def plot(
        self, threshold: float | None = None, *, ax: Any = None, lang: str = "en"
    ) -> alt.TopLevelMixin:
        """Draw the confusion matrix or, for many thresholds, the metrics against them.

        Parameters
        ----------
        threshold : float, optional
            With many thresholds, the one to mark.
        ax : matplotlib.axes.Axes, optional
            For many thresholds, draw on these axes, and return them.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart, unless `ax` is given.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).table().plot(threshold=3)
        """
        return present("plot", self, threshold, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        names = ("threshold", "tp", "fp", "fn", "tn", "precision", "recall", "f1")
        return self._describe({name: getattr(self, name) for name in names}, self.undefined)
