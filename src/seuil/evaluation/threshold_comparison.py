"""Champion against challenger: models on the same rows, each at its own threshold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.errors import check_name
from seuil.core.result import Described, record
from seuil.core.rounding import round_significant
from seuil.core.thresholds import flag
from seuil.core.weighting import UnseenWeights
from seuil.evaluation.sources import Source
from seuil.inference.joint_counts import FIRST, METRICS, POSITIVE, SECOND, JointCounts
from seuil.inference.paired import Difference, Differences, holm

if TYPE_CHECKING:
    import polars as pl


class Swap(NamedTuple):
    """The rows that one model flags and the other does not."""

    flagged_by: str
    not_flagged_by: str
    rows: int
    positives: int
    #: The numbers in the population that those labelled rows stand for.
    population: int
    population_positives: int
    #: The sum of their weights, and that of the positives among them.
    weight: float
    positive_weight: float

    def without_single_amount(self) -> Swap:
        """Round the sums if either class has one row, whose amount they would show."""
        if 1 not in (self.positives, self.rows - self.positives):
            return self
        total, positive = map(round_significant, (self.weight, self.positive_weight))
        return self._replace(weight=total, positive_weight=positive)


@record
class ThresholdComparison(Described):
    """Challengers against a champion, each at its own decision threshold, from `Comparison.at`.

    Attributes
    ----------
    weight_name : str
        What precision and recall are weighted by; empty if every row counts the same.
    champion : str
        The model that the others are compared with.
    points : dict of OperatingPoint
        Each model's threshold, confusion matrix and metrics.
    differences : Differences
        Each challenger minus the champion, in "precision", "recall" and "alerts", the number of
        flagged rows. More alerts are neither better nor worse, so their `better` is `None`.

    See Also
    --------
    Comparison.differences : Compare the models' scores over all thresholds.

    Examples
    --------
    >>> import seuil
    >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
    >>> both.at({"old": 3, "new": 2}).frame().select("metric", "estimate").rows()[1:]
    [('recall', 0.5), ('alerts', 1.0)]
    """

    champion: str
    points: dict[str, OperatingPoint]
    differences: Differences
    #: Each challenger's joint counts with the champion.
    _counts: dict[str, JointCounts] = field(repr=False)
    _sources: dict[str, Source] = field(repr=False)
    weight_name: str = field(repr=False)

    @classmethod
    def of(
        cls,
        sources: Mapping[str, Source],
        points: dict[str, OperatingPoint],
        weight_name: str,
        confidence_level: float,
    ) -> ThresholdComparison:
        """Compute the result from inputs that are already validated.

        :meta private:
        """
        champion, *challengers = points
        thresholds = [point.threshold for point in points.values()]
        joint = sources[champion].joint_counts([sources[name] for name in points], thresholds)
        counts = dict(zip(challengers, joint, strict=True))
        unseen = {n: sources[n].ranking.weighting.unseen(p.threshold) for n, p in points.items()}
        by_metric = [_differences(champion, counts, unseen, m, confidence_level) for m in METRICS]
        differences = Differences(found for own in zip(*by_metric, strict=True) for found in own)
        return cls(champion, points, differences, counts, dict(sources), weight_name)

    def frame(self) -> pl.DataFrame:
        """Give the paired differences in precision, recall and number of alerts.

        Returns
        -------
        polars.DataFrame
            A row for each challenger and metric, with the fields of a `Difference`. `first` is
            the challenger and `second` the champion, and `first_value` and `second_value` are
            their own figures.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.at({"old": 3, "new": 2}).frame()["first_value"].to_list()[1:]
        [1.0, 3.0]
        """
        import polars as pl

        return pl.DataFrame(self._records(), schema_overrides={"better": pl.String})

    def swap_set(self) -> pl.DataFrame:
        """Count the rows that only one model flags, and the positives among them.

        Returns
        -------
        polars.DataFrame
            Two rows for each challenger: the alerts that it adds (swap-in), then those that it
            drops (swap-out). The columns are `flagged_by`, `not_flagged_by`, `rows` and
            `positives`. With `sampling_rate`, `population` and `population_positives` estimate
            them in the population. With `sample_weight`, `weight` and `positive_weight` are sums,
            rounded to three significant digits if a class has a single row.

        See Also
        --------
        swapped_rows : List those rows.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.at({"old": 3, "new": 2}).swap_set().rows()
        [('new', 'old', 2, 1), ('old', 'new', 1, 0)]
        """
        import polars as pl

        table = pl.DataFrame([swap._asdict() for swap in self.swaps])
        table = table if self.is_sample else table.drop("population", "population_positives")
        return table if self.weight_name else table.drop("weight", "positive_weight")

    def swapped_rows(self) -> pl.DataFrame:
        """List the rows that only one model flags, to look at them.

        Returns
        -------
        polars.DataFrame
            `flagged_by`, `not_flagged_by`, `row` (its position, from 0) and `positive`.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.at({"old": 3, "new": 2}).swapped_rows()["row"].to_list()
        [2, 3, 0]
        """
        import polars as pl

        rows = {name: self._sources[name].rows("Listing swapped rows") for name in self.points}
        flags = {name: flag(rows[name].scores, p.threshold) for name, p in self.points.items()}
        parts = []
        for first, second, *_ in self.swaps:
            only = np.flatnonzero(flags[first] & ~flags[second])
            names = {"flagged_by": pl.lit(first), "not_flagged_by": pl.lit(second)}
            listed = pl.DataFrame({"row": only, "positive": rows[first].positive[only]})
            parts.append(listed.with_columns(**names).select(*names, *listed.columns))
        return pl.concat(parts)

    def value(self, model: str, metric: str) -> float:
        """Give one model's figure at its threshold.

        Parameters
        ----------
        model : str
            The model's name.
        metric : {"precision", "recall", "alerts"}
            Alerts are counted in rows, whatever their `sample_weight`. With `sampling_rate`, they
            are estimated for the population.

        Returns
        -------
        float
            NaN if the figure is undefined.

        Examples
        --------
        >>> import seuil
        >>> both = seuil.compare([0, 1, 0, 1], {"old": [4, 3, 2, 1], "new": [1, 4, 2, 3]})
        >>> both.at({"old": 3, "new": 2}).value("old", "alerts")
        2.0
        """
        check_name(model, self.points, "model")
        check_name(metric, METRICS, "metric")
        if model == self.champion:
            return next(iter(self._counts.values())).values(metric)[1]
        return self._counts[model].values(metric)[0]

    @property
    def is_sample(self) -> bool:
        """Whether the labelled rows are a sample that stands for a larger population."""
        return self._sources[self.champion].ranking.is_sample

    @property
    def swaps(self) -> list[Swap]:
        """The rows of `swap_set`, as named tuples."""
        swaps = [
            Swap(
                *names,
                *(int(counts.labelled @ cells) for cells in (only, only & POSITIVE)),
                *(round(float(counts.by_row.weights @ cells)) for cells in (only, only & POSITIVE)),
                *(float(counts.by_weight.weights @ cells) for cells in (only, only & POSITIVE)),
            )
            for name, counts in self._counts.items()
            for names, only in (
                ((name, self.champion), FIRST & ~SECOND),
                ((self.champion, name), SECOND & ~FIRST),
            )
        ]
        return [swap.without_single_amount() for swap in swaps] if self.weight_name else swaps

    def _records(self) -> list[dict[str, Any]]:
        records = []
        for found in self.differences:
            first, second = (self.value(name, found.metric) for name in (found.first, found.second))
            named = {"first": found.first, "second": found.second, "metric": found.metric}
            records.append(named | {"first_value": first, "second_value": second} | vars(found))
        return records

    def _values(self) -> dict[str, Any]:
        return {
            "champion": self.champion,
            "thresholds": {name: point.threshold for name, point in self.points.items()},
            "differences": self._records(),
            "swap_set": self.swaps,
            "message": self.message,
        }

    def __repr__(self) -> str:
        return self.message


def _differences(
    champion: str,
    counts: Mapping[str, JointCounts],
    unseen: Mapping[str, UnseenWeights],
    metric: str,
    confidence_level: float,
) -> list[Difference]:
    """Each challenger's difference in one metric, with Holm's correction over the challengers."""
    tests = [
        joint.test(metric, unseen[name], unseen[champion], confidence_level)
        for name, joint in counts.items()
    ]
    adjusted = holm(np.array([p_value for *_, p_value in tests])).tolist()
    differences = []
    for name, (low, high, statistic, raw), p_value in zip(counts, tests, adjusted, strict=True):
        first, second = counts[name].values(metric)
        decided = metric != "alerts" and p_value < 1 - confidence_level
        differences.append(
            Difference(
                first=name,
                second=champion,
                metric=metric,
                estimate=first - second,
                low=low,
                high=high,
                p_value=p_value,
                unadjusted_p_value=raw,
                statistic=statistic,
                confidence_level=confidence_level,
                method="undefined" if np.isnan(raw) else "paired t",
                better=(name if first > second else champion) if decided else None,
            )
        )
    return differences
