"""`evaluate` and its result, `Evaluation`: the metrics and curves of one model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from seuil.core import areas, curves
from seuil.core.confusion import OperatingPoint, metric_name
from seuil.core.errors import check_name
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Result, present, record
from seuil.core.rows import Rows, TimeGrouping, TimeGroups, check_rows
from seuil.core.thresholds import one_threshold
from seuil.core.types import Array, ArrayLike, Seed
from seuil.evaluation.sources import InMemory, Source

# The layers above `core` load SciPy or Polars, which an area alone does not need.
if TYPE_CHECKING:
    import altair as alt

    from seuil.decision.base import Goal
    from seuil.decision.choice import Choice
    from seuil.diagnosis.calibration import Calibration
    from seuil.diagnosis.distribution import Distribution
    from seuil.diagnosis.findings import Finding
    from seuil.evaluation.segments import Segments
    from seuil.evaluation.summaries import Deciles, Summary
    from seuil.inference.intervals import Interval


def evaluate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    sampling_rate: ArrayLike | None = None,
) -> Evaluation:
    """Evaluate a binary classifier from its labels and scores: metrics, curves and thresholds.

    Parameters
    ----------
    y_true : array-like
        Two label values. The positive one is 1, true, yes, oui or vrai, unless `pos_label` says.
    y_score : array-like
        Any real numbers, where higher means more positive; or two columns of class probabilities.
    pos_label : optional
        The label of the class to find.
    sample_weight : array-like, optional
        How much each row matters. The figures are then shares of its sum.
    counts : array-like, optional
        How many identical rows each row stands for.
    groups : array-like, optional
        Marks the rows that are not independent, such as one customer's.
    sampling_rate : array-like, optional
        Where only a sample was labelled, the chance that each row was: 1 for the alerts, say, and
        0.01 for the other rows. Rows with one rate form a stratum. Figures are the population's.

    Returns
    -------
    Evaluation
        Each of its figures is computed when it is first read.

    See Also
    --------
    evaluate_frame : Evaluate the columns of a DataFrame, or of a table in DuckDB or Spark.
    compare : Compare several models on the same rows.
    Evaluation.choose : Choose a decision threshold for a goal.
    report : Write an HTML report of an evaluation.

    Examples
    --------
    >>> import seuil
    >>> ev = seuil.evaluate([0, 1, 0, 1], [0.1, 0.8, 0.4, 0.3])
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
        sampling_rate=sampling_rate,
    )
    return Evaluation(InMemory(Ranking.of(rows), rows))


def grouped_by_time(
    models: Mapping[str, Evaluation], time: TimeGroups
) -> tuple[Mapping[str, Evaluation], TimeGrouping | None]:
    """Evaluations of the same rows with their days as groups, and whether that rule applied."""
    sources = {
        name: source.grouped_by_time(time)
        for name, model in models.items()
        if isinstance(source := model.source, InMemory)
    }
    grouping = next((source.time_grouping for source in sources.values()), None)
    return {**models, **{name: Evaluation(source) for name, source in sources.items()}}, grouping


@record
class Evaluation(Result):
    """The metrics, curves and confidence intervals of one binary classifier.

    It comes from `evaluate` or `evaluate_frame`. The scores are ranked once, and each metric is
    computed from that ranking when it is first read.

    See Also
    --------
    evaluate : Evaluate a classifier from its labels and scores.
    Choice : A decision threshold, with its goal and its expected performance.
    Comparison : The result of comparing several models.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1, 0, 1], [0.1, 0.8, 0.4, 0.3]).average_precision
    0.8333333333333333
    """

    source: Source = field(metadata=INTERNAL)

    @classmethod
    def of(cls, rows: Rows) -> Evaluation:
        """The evaluation of rows that are already checked.

        :meta private:
        """
        return cls(InMemory.of(rows))

    @property
    def ranking(self) -> Ranking:
        """The ranking of the scores.

        :meta private:
        """
        return self.source.ranking

    @property
    def weight_name(self) -> str:
        """The name of the weights; empty if the metrics count rows.

        :meta private:
        """
        return self.ranking.weight_name

    @cached_property
    def rows(self) -> int:
        """The number of labelled rows, `counts` included. Rows of weight 0 are absent."""
        negatives: float = self.ranking.negatives.total("rows")
        return self.positives + round(float(negatives))

    @cached_property
    def population_size(self) -> int:
        """The size of the population, given `sampling_rate` or `with_prevalence`."""
        return round(sum(float(class_.total("population")) for class_ in self.ranking.classes))

    @cached_property
    def positives(self) -> int:
        """The number of labelled rows that are positive, whatever their weights."""
        return int(self.ranking.positives.total("rows"))

    @cached_property
    def prevalence(self) -> float:
        """The share of positives, which is also the average precision of chance."""
        positives, negatives = (class_.total() for class_ in self.ranking.classes)
        return float(positives / (positives + negatives))

    @cached_property
    def roc_auc(self) -> float:
        """The area under the ROC curve (ROC AUC). A random classifier gets 0.5.

        It is the probability that a positive scores higher than a negative.
        """
        return areas.measure_area(areas.roc_auc, self.source.ranking)

    @cached_property
    def average_precision(self) -> float:
        """Average precision (AP): the area under the precision-recall curve, as a sum of steps."""
        return areas.measure_area(areas.average_precision, self.source.ranking)

    @cached_property
    def pr_auc(self) -> float:
        """The area under the precision-recall curve, with the Davis-Goadrich interpolation."""
        return areas.measure_area(areas.pr_auc, self.ranking)

    @property
    def gini(self) -> float:
        """The Gini coefficient, or accuracy ratio: twice the ROC AUC, less 1."""
        return 2 * self.roc_auc - 1

    @cached_property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the largest gap between the classes' distributions."""
        return areas.kolmogorov_smirnov(self.ranking)

    @cached_property
    def brier(self) -> float:
        """The Brier score: the mean squared error of the scores, read as probabilities."""
        return self.source.mean_loss("brier")

    @cached_property
    def log_loss(self) -> float:
        """The log loss, or cross-entropy, of the scores, read as probabilities."""
        return self.source.mean_loss("log_loss")

    @property
    def undefined(self) -> dict[str, str]:
        """For each figure that is NaN, the code of the reason."""
        absent = "no-negatives" if self.positives else "no-positives"
        reasons = dict.fromkeys((*areas.AREAS, "gini", "ks"), absent)
        reasons |= dict.fromkeys(("brier", "log_loss"), "not-probabilities")
        return {name: why for name, why in reasons.items() if math.isnan(getattr(self, name))}

    @cached_property
    def findings(self) -> list[Finding]:
        """The results of the automatic checks of these scores, most important first."""
        from seuil.diagnosis.findings import THRESHOLDS, Context, examine

        return examine(Context(None, self.source.ranking_at(THRESHOLDS)))

    def partial_auc(self, max_fpr: float = 0.1) -> float:
        """Compute the partial ROC AUC up to a false positive rate, standardised as scikit-learn's.

        Parameters
        ----------
        max_fpr : float, default=0.1
            The false-positive rate at which the area stops.

        Returns
        -------
        float
            Chance gets 0.5, and a perfect ranking 1.

        See Also
        --------
        Evaluation.roc_auc : The area under the whole ROC curve.
        MaxFPR : Guarantee a maximum false positive rate.

        References
        ----------
        McClish (1989), Analyzing a portion of the ROC curve, Medical Decision Making 9(3).

        Examples
        --------
        >>> import seuil
        >>> round(seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).partial_auc(max_fpr=0.5), 3)
        0.667
        """
        mean_recall = areas.measure_area(areas.partial_roc_auc(max_fpr), self.ranking)
        return areas.mcclish(mean_recall, max_fpr)

    def area_bounds(self, area: str) -> tuple[float, float]:
        """Give lower and upper bounds on an area, for scores that an engine has put in bins.

        Parameters
        ----------
        area : {"roc_auc", "average_precision", "pr_auc"}
            The area's name.

        Returns
        -------
        tuple of float
            They differ only if an engine put the scores in bins.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).area_bounds("roc_auc")
        (0.75, 0.75)
        """
        check_name(area := metric_name(area), areas.AREAS, "area")
        return self.source.area_bounds(area) or (getattr(self, area), getattr(self, area))

    @overload
    def at(self, threshold: float) -> OperatingPoint[float]: ...
    @overload
    def at(self, threshold: ArrayLike) -> OperatingPoint[Array]: ...
    def at(self, threshold: float | ArrayLike) -> OperatingPoint[Any]:
        """Give the confusion matrix and its metrics when `score >= threshold` is flagged.

        Parameters
        ----------
        threshold : float or array-like
            With several, each field of the result is an array.

        Returns
        -------
        OperatingPoint
            Its cells count rows or, with `sample_weight`, add up weights.

        See Also
        --------
        Evaluation.table : The confusion matrix and its metrics at every threshold.
        Evaluation.summary : Every metric at one threshold, with its confidence interval.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).at(3).cells
        (1, 1, 1, 1)
        """
        return self.ranking.at(threshold).weighted_by(self.weight_name)

    def table(self) -> OperatingPoint[Array]:
        """Give every metric at every distinct score, highest first.

        Returns
        -------
        OperatingPoint
            Each field is an array. `.frame()` makes it a table.

        See Also
        --------
        Evaluation.at : The confusion matrix and its metrics at one threshold.
        Evaluation.deciles : The gains and lift table.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).table().tp.tolist()
        [1, 1, 2, 2]
        """
        ranking = self.ranking
        return replace(
            ranking.every_point(),
            weight_name=self.weight_name,
            shorten_threshold=ranking.threshold_under,
        )

    def summary(self, threshold: float, *, confidence_level: float = 0.95) -> Summary:
        """Tabulate every metric with its confidence interval, at one decision threshold.

        Parameters
        ----------
        threshold : float
            A threshold that was fixed beforehand, or chosen on other rows.
        confidence_level : float, default=0.95
            The level of every confidence interval.

        Returns
        -------
        Summary
            `.frame()` has the columns `metric`, `estimate`, `low` and `high`.

        See Also
        --------
        Evaluation.interval : The confidence interval of one metric.
        Evaluation.at : The confusion matrix and its metrics at one threshold.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).summary(2)["sensitivity"].estimate
        1.0
        """
        from seuil.evaluation.summaries import Summary

        return Summary.of(
            self.interval, one_threshold(threshold), confidence_level, self.weight_name
        )

    def deciles(self, n: int = 10, *, confidence_level: float = 0.95) -> Deciles:
        """Give the gains table: bands of equal size, highest scores first.

        Parameters
        ----------
        n : int, default=10
            The number of bands. Tied rows stay in one, so there may be fewer.
        confidence_level : float, default=0.95
            The level of the confidence interval of each band's rate.

        Returns
        -------
        Deciles
            Each band's rows, positives, rate and lift, and what flagging down to it gives.

        See Also
        --------
        Evaluation.gain_curve : Compute the cumulative gain curve.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 0, 0, 1], [1, 2, 3, 4]).deciles(2).lift.tolist()
        [2.0, 0.0]
        """
        from seuil.evaluation.summaries import Deciles

        return Deciles.of(self.ranking, n, confidence_level)

    def pr_curve(self) -> curves.PRCurve:
        """Compute the precision-recall curve, at every distinct score, highest first.

        Returns
        -------
        PRCurve
            Each point has a real threshold: no end point is added.

        See Also
        --------
        Evaluation.roc_curve : Compute the ROC curve.
        Evaluation.plot : Plot one of the curves.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).pr_curve().precision.tolist()
        [1.0, 0.5]
        """
        return curves.PRCurve.of(self.ranking)

    def roc_curve(self) -> curves.ROCCurve:
        """Compute the ROC curve, at every distinct score, highest first.

        Returns
        -------
        ROCCurve
            Each point has a real threshold: no end point is added.

        See Also
        --------
        Evaluation.pr_curve : Compute the precision-recall curve.
        Evaluation.plot : Plot one of the curves.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).roc_curve().fpr.tolist()
        [0.0, 1.0]
        """
        return curves.ROCCurve.of(self.ranking)

    def gain_curve(self) -> curves.GainCurve:
        """Compute the cumulative gain curve: recall against the share of the rows flagged.

        Returns
        -------
        GainCurve
            The cumulative accuracy profile.

        See Also
        --------
        Evaluation.deciles : The gains and lift table.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).gain_curve().flagged_share.tolist()
        [0.5, 1.0]
        """
        return curves.GainCurve.of(self.ranking)

    def decision_curve(
        self, thresholds: ArrayLike | float | None = None, *, confidence_level: float = 0.95
    ) -> curves.DecisionCurve:
        """Decision curve analysis: compute the net benefit at each threshold probability.

        Parameters
        ----------
        thresholds : array-like, optional
            Probabilities at which acting becomes worthwhile; by default 0.01 to 0.99.
        confidence_level : float, default=0.95
            The level of the confidence interval at each threshold.

        Returns
        -------
        DecisionCurve
            `net_benefit`, from `net_benefit_low` to `net_benefit_high`, beside `net_benefit_all`
            for flagging every row.

        See Also
        --------
        MinCost : Minimise the cost of the errors.
        Evaluation.calibration : Check and correct the calibration of the probabilities.

        References
        ----------
        Vickers and Elkin (2006), Decision curve analysis, Medical Decision Making 26(6).

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).decision_curve([0.5]).net_benefit.tolist()
        [0.5]
        """
        from seuil.inference.net_benefit import decision_curve

        return decision_curve(self.ranking, thresholds, confidence_level)

    def precision_at_recall(self, recall: float) -> float:
        """Give the best observed precision with at least this recall. It is not a guarantee.

        Parameters
        ----------
        recall : float
            From 0 to 1.

        Returns
        -------
        float
            On these rows. For new ones, `choose` a `MinRecall`.

        See Also
        --------
        MinRecall : Guarantee a minimum recall.
        Evaluation.recall_at_precision : The best observed recall at a given precision.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).precision_at_recall(0.5)
        1.0
        """
        return curves.precision_at_recall(self.ranking, recall)

    def recall_at_precision(self, precision: float) -> float:
        """Give the best observed recall with at least this precision. It is not a guarantee.

        Parameters
        ----------
        precision : float
            From 0 to 1.

        Returns
        -------
        float
            On these rows, and 0 if none has. For new ones, `choose` a `MinPrecision`.

        See Also
        --------
        MinPrecision : Guarantee a minimum precision.
        Evaluation.precision_at_recall : The best observed precision at a given recall.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).recall_at_precision(0.9)
        0.5
        """
        return curves.recall_at_precision(self.ranking, precision)

    def with_prevalence(self, prevalence: float) -> Evaluation:
        """Adjust every metric to another prevalence (share of positives), as after undersampling.

        Parameters
        ----------
        prevalence : float
            The share of positives where the model will be used.

        Returns
        -------
        Evaluation
            The same positives, with each negative counted more or less than once.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).with_prevalence(0.2).at(3).precision
        0.2
        """
        return Evaluation(self.source.scaled(self.ranking.factor_for(prevalence)))

    def interval(
        self,
        metric: str,
        *,
        threshold: float | None = None,
        beta: float | None = None,
        max_fpr: float | None = None,
        confidence_level: float = 0.95,
        method: str = "auto",
        n_resamples: int = 1000,
        rng: Seed = None,
    ) -> Interval:
        """Compute the confidence interval of a metric, such as ROC AUC, precision or recall.

        Parameters
        ----------
        metric : str
            An area, "partial_auc", "gini", "ks", "brier", "prevalence", or a metric of an
            `OperatingPoint`. "tp", "fp" and "fn" are counts: "fn" is the number of positives
            that are missed, in the whole population if there is a `sampling_rate`.
        threshold : float, optional
            For the last kind. It must not have been chosen on these rows: see `Choice.interval`.
        beta : float, optional
            For "fbeta".
        max_fpr : float, optional
            For "partial_auc"; 0.1 by default.
        confidence_level : float, default=0.95
            The probability that the interval contains the population's value.
        method : {"auto", "delong", "bootstrap"}, default="auto"
            The default holds with few positives and needs no resampling. "delong" is the plain
            interval of ROC AUC, and "bootstrap" gives percentiles of resamples.
        n_resamples : int, default=1000
            For the bootstrap.
        rng : int or numpy.random.Generator, optional
            The seed. By default it is fixed, so that results are reproducible.

        Returns
        -------
        Interval
            `estimate`, `low`, `high` and `method`.

        See Also
        --------
        Evaluation.summary : Every metric at one threshold, with its confidence interval.
        Choice.interval : The confidence interval of a metric at a tuned threshold.

        References
        ----------
        Clopper and Pearson (1934), Biometrika 26(4). DeLong, DeLong and Clarke-Pearson (1988),
        Biometrics 44(3). The default for areas is seuil's own, checked by simulation.

        Examples
        --------
        >>> import seuil
        >>> ev = seuil.evaluate([1] * 10, range(10))
        >>> round(ev.interval("recall", threshold=3).low, 3)
        0.348
        """
        from seuil.inference.intervals import interval

        source, name = self.source, metric_name(metric)
        if name == "brier":
            ranking = source.ranking_of_values()
        else:
            ranking = source.ranking if threshold is None else source.ranking_at(threshold)
        found = interval(
            ranking,
            metric,
            threshold=threshold,
            beta=beta,
            max_fpr=max_fpr,
            confidence_level=confidence_level,
            method=method,
            n_resamples=n_resamples,
            rng=rng,
        )
        return source.with_binning_error(found, name)

    def choose(
        self,
        goal: Goal | str | None = None,
        *,
        threshold: float | None = None,
        at_most: int | None = None,
        per: ArrayLike | None = None,
        rng: Seed = None,
    ) -> Choice:
        """Choose the decision threshold that serves a goal best, or test a given one against it.

        Parameters
        ----------
        goal : Goal or str, default="f1"
            Such as `MinPrecision(0.7)`, or its text: "precision=0.7", "f2", "cost=1:5", "top=100".
            `top` is a total over all the rows; for a daily capacity, pass `at_most`.
        threshold : float, optional
            A threshold that was set on other rows, such as the one in service. It is kept as it
            is, measured on these rows, and tested against the goal's floors.
        at_most : int, optional
            A review capacity: only this many rows, the highest, can be flagged for each value of
            `per`. The threshold, its expected metrics and its floors all allow for that cap.
        per : array-like, optional
            Each row's day, team or other unit. A timestamp means its day.
        rng : int or numpy.random.Generator, optional
            The seed for the expected metrics. The threshold does not depend on it.

        Returns
        -------
        Choice
            False if the goal cannot be met; its `Choice.message` then says what can.

        See Also
        --------
        Choice : A decision threshold, with its goal and its expected performance.
        ThresholdClassifier : A scikit-learn classifier that tunes its decision threshold.

        Examples
        --------
        >>> import seuil
        >>> choice = seuil.evaluate([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9]).choose("f1")
        >>> choice.flag([0.4, 0.6]).tolist()
        [False, True]
        """
        from seuil.evaluation.choosing import choose_threshold

        return choose_threshold(self.source, goal, threshold, at_most, per, rng)

    def calibration(self, *, rng: Seed = None) -> Calibration:
        """Check the calibration of the predicted probabilities, and recalibrate them.

        Parameters
        ----------
        rng : int or numpy.random.Generator, optional
            The seed for the consistency band.

        Returns
        -------
        Calibration
            The CORP reliability curve, the parts of the Brier score, and `apply`.

        See Also
        --------
        Calibration.apply : Convert scores to calibrated probabilities.

        References
        ----------
        Dimitriadis, Gneiting and Jordan (2021), Stable reliability diagrams for probabilistic
        classifiers, PNAS 118(8).

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0, 1], [0.5] * 4).calibration().miscalibration
        0.0
        """
        from seuil.diagnosis.calibration import Calibration

        source = self.source
        brier = None if source.in_memory else self.brier
        return Calibration.of(source.ranking_of_values(), rng, brier)

    def distribution(self, threshold: float) -> Distribution:
        """Show how the scores spread by class and outcome.

        Parameters
        ----------
        threshold : float
            The decision threshold.

        Returns
        -------
        Distribution
            A histogram by outcome, and `mistakes` for the most confident ones.

        See Also
        --------
        explain_errors : Find the data slices where errors are frequent.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1, 0], [0.2, 0.7, 0.9]).distribution(0.5).mistakes()["row"].to_list()
        [2]
        """
        from seuil.diagnosis.distribution import Distribution

        return Distribution.of(self.ranking, threshold, self.source.rows)

    def by(self, segments: Any, threshold: float, *, confidence_level: float = 0.95) -> Segments:
        """Compute the metrics of each segment (subgroup) of the rows, at one shared threshold.

        Parameters
        ----------
        segments : array-like, table, dict or list of columns
            Each row's segment; several columns are crossed. After `evaluate_frame`, also the name
            of a column, or a list of names.
        threshold : float
            The same for every segment.
        confidence_level : float, default=0.95
            The level of every confidence interval.

        Returns
        -------
        Segments
            In their natural order. `gaps` compares them.

        See Also
        --------
        Segments.gaps : The largest differences between segments.
        explain_errors : Find the data slices where errors are frequent.

        Examples
        --------
        >>> import seuil
        >>> ev = seuil.evaluate([1, 1, 1, 1], [0.9, 0.8, 0.7, 0.1])
        >>> ev.by(["a", "a", "b", "b"], 0.5).frame()["recall"].to_list()
        [1.0, 0.5]
        """
        from seuil.evaluation.segments import Segments, segment_columns

        columns = segment_columns(segments, self.source.names_columns, self.rows)
        threshold = one_threshold(threshold)
        parts = self.source.split({title: c for title, (_, c) in columns.items()}, threshold)
        each = ((name, part.ranking, Evaluation(part).interval) for name, part in parts)
        return Segments.of(each, list(columns.values()), threshold, confidence_level)

    def plot(
        self, kind: str = "pr", threshold: float | None = None, *, ax: Any = None, lang: str = "en"
    ) -> alt.TopLevelMixin:
        """Plot the precision-recall curve, the ROC curve or another curve.

        Parameters
        ----------
        kind : {"pr", "roc", "gain", "thresholds", "reliability", "decision"}, default="pr"
            Which curve.
        threshold : float, optional
            A threshold to mark.
        ax : matplotlib.axes.Axes, optional
            Draw on these axes, and return them.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart, unless `ax` is given.

        See Also
        --------
        plot : Plot the curves of several evaluations together.
        report : Write an HTML report of an evaluation.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).plot("roc", threshold=3)
        """
        return present("plot", self, kind, threshold, ax=ax, lang=lang)  # type: ignore[no-any-return]

    def main_fields(self) -> dict[str, Any]:
        names = ("positives", "prevalence", "roc_auc", "average_precision", "brier")
        sizes = ("rows", "population_size") if self.ranking.is_sample else ("rows",)
        return {name: getattr(self, name) for name in (*sizes, *names)}

    def _values(self) -> dict[str, Any]:
        names = ("pr_auc", "gini", "ks", "log_loss", "undefined")
        return self.main_fields() | {name: getattr(self, name) for name in names}

    def __eq__(self, other: object) -> bool:
        if other is self or not isinstance(other, Evaluation):
            return other is self
        tables = self.ranking.every_threshold(), other.ranking.every_threshold()
        return super().__eq__(other) and all(map(np.array_equal, *tables))

    __hash__ = Result.__hash__

    def __repr__(self) -> str:
        return self._describe(self.main_fields(), self.undefined)
