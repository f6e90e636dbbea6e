"""The same figures for each segment of the rows at one shared threshold, and the gaps between."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.arrays import computed
from seuil.core.confusion import OperatingPoint, check_metric, metric_name
from seuil.core.errors import InputError, check_confidence
from seuil.core.ranking import Ranking
from seuil.core.result import INTERNAL, Result, present, record
from seuil.inference.intervals import Interval, proportion_counts
from seuil.inference.proportions import WeightedCount, widest_gap

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

_OVERALL = ("prevalence", "roc_auc", "average_precision")
_COMPARED = ("flagged_share", "recall", "fpr", "precision")
_AT_THE_THRESHOLD = ("precision", "recall", "fpr", "specificity", "f1", "flagged_share")
_MAX_COLUMNS = 8


@record
class Segment(Result):
    """The confusion matrix and the metrics of one segment, with confidence intervals.

    Attributes
    ----------
    name : object
        Its value; a tuple if several columns are crossed, and `None` for rows without one.
    rows, positives : int
        Counts of rows, whatever their weights.
    point : OperatingPoint
        Its confusion matrix.
    intervals : dict of Interval
        By metric.

    See Also
    --------
    Segments : The metrics of every segment.
    Evaluation.by : The metrics of each segment of the rows.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0, 1], [0.2, 0.9]).by(["a", "b"], 0.5).segments[1].positives
    1
    """

    name: Any
    rows: int
    positives: int
    point: OperatingPoint
    intervals: dict[str, Interval]
    hits_and_misses: dict[str, tuple[WeightedCount, WeightedCount]] = field(metadata=INTERNAL)
    # The confusion matrix in rows, and how many groups, or rows, the segment has.
    point_in_rows: OperatingPoint = field(metadata=INTERNAL)
    n_units: int = field(metadata=INTERNAL)

    def main_fields(self) -> dict[str, Any]:
        fields = {"segment": _as_cell(self.name), "rows": self.rows, "positives": self.positives}
        fields |= dict(zip(("tp", "fp", "fn", "tn"), self.point.cells, strict=True))
        for name, found in self.intervals.items():
            fields |= {name: found.estimate, f"{name}_low": found.low, f"{name}_high": found.high}
        return fields

    _values = main_fields


@record
class Gap(Result):
    """The largest difference between segments in one metric, as a measure of fairness.

    The confidence intervals are corrected for comparing every pair of segments.

    Attributes
    ----------
    metric : str
        The metric's name.
    highest, lowest : object
        The segments at either end.
    difference, difference_low, difference_high : float
        The highest value minus the lowest. A `difference_low` of 0 means that they may be equal.
    ratio, ratio_low, ratio_high : float
        The lowest value over the highest.

    See Also
    --------
    Segments.gaps : The largest differences between segments.
    Gaps : The differences between segments in every metric.

    Examples
    --------
    >>> import seuil
    >>> by = seuil.evaluate([1] * 4, [4, 3, 2, 1]).by(list("aabb"), 2)
    >>> by.gaps()["recall"].lowest
    'b'
    """

    metric: str
    highest: Any
    lowest: Any
    difference: float
    difference_low: float
    difference_high: float
    ratio: float
    ratio_low: float
    ratio_high: float


@record
class Gaps(Result):
    """Fairness gaps between segments: demographic parity, equalised odds and precision.

    It has one `Gap` for each of the flagged share, recall, the false positive rate and precision.

    See Also
    --------
    Segments.gaps : The largest differences between segments.
    Gap : The difference between segments in one metric.

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([1] * 4, [4, 3, 2, 1]).by(list("aabb"), 2).gaps()["flagged_share"].ratio
    0.5
    """

    gaps: tuple[Gap, ...]
    confidence_level: float
    weight_name: str = field(metadata=INTERNAL)

    def __getitem__(self, metric: str) -> Gap:
        name = check_metric(metric, _COMPARED)
        return self.gaps[_COMPARED.index(name)]

    def frame(self) -> pl.DataFrame:
        return _frame([gap.main_fields() for gap in self.gaps])

    def __repr__(self) -> str:
        return self._tabulate("Gaps between segments", self.frame())


@record
class Segments(Result):
    """The metrics of each segment (subgroup) of the rows, from `Evaluation.by`.

    Attributes
    ----------
    threshold : float
        The decision threshold, which is the same for every segment.
    segments : tuple of Segment
        In their natural order, with the rows that have no segment last.
    columns : tuple of str
        The names of the columns that make them.

    See Also
    --------
    Evaluation.by : The metrics of each segment of the rows.
    explain_errors : Find the data slices where errors are frequent.

    Examples
    --------
    >>> import seuil
    >>> by = seuil.evaluate([0, 1, 1], [1, 2, 3]).by(["shop 10", "shop 2", "shop 1"], 2)
    >>> by.frame()["segment"].to_list()
    ['shop 1', 'shop 2', 'shop 10']
    """

    threshold: float
    segments: tuple[Segment, ...]
    columns: tuple[str, ...]
    weight_name: str = field(metadata=INTERNAL)

    @classmethod
    def of(
        cls,
        parts: Iterable[tuple[tuple[Any, ...], Ranking, Callable[..., Interval]]],
        columns: Sequence[tuple[str, Any]],
        threshold: float,
        level: float,
    ) -> Segments:
        """From each segment's values in the named `columns`, its ranking and its intervals.

        :meta private:
        """
        orders, segments = [_stated_order(column) for _, column in columns], []
        for values, ranking, interval in parts:
            found = [interval(name, confidence_level=level) for name in _OVERALL]
            found += [
                interval(name, threshold=threshold, confidence_level=level)
                for name in _AT_THE_THRESHOLD
            ]
            rows = ranking.rows_at(threshold)
            segment = Segment(
                values if len(values) > 1 else values[0],
                int(rows.total),
                int(rows.positives),
                ranking.at(threshold),
                {one.metric: one for one in found},
                proportion_counts(ranking, _COMPARED, threshold, (1 - level) / 2),
                rows,
                _group_count(ranking) or int(rows.total),
            )
            segments.append((list(map(_natural_sort_key, values, orders)), segment))
        ordered = tuple(segment for _, segment in sorted(segments, key=lambda pair: pair[0]))
        return cls(threshold, ordered, tuple(name for name, _ in columns), ranking.weight_name)

    def gaps(self, *, confidence_level: float = 0.95) -> Gaps:
        """Compare the segments: the largest difference and the smallest ratio of each metric.

        The gap in the flagged share is the demographic parity difference; those in recall and the
        false-positive rate make up equalised odds.

        Parameters
        ----------
        confidence_level : float, default=0.95
            The level of the confidence intervals, which allow for having picked the two extreme
            segments.

        Returns
        -------
        Gaps
            A row a metric. A segment where a metric is undefined takes no part in its gap.

        See Also
        --------
        Gap : The difference between segments in one metric.
        Evaluation.by : The metrics of each segment of the rows.

        References
        ----------
        Hardt, Price and Srebro (2016), Equality of opportunity in supervised learning, NeurIPS.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([1] * 4, [4, 3, 2, 1]).by(list("aabb"), 2).gaps()["recall"].difference
        0.5
        """
        check_confidence(confidence_level)

        def gap(metric: str) -> Gap:
            counts = np.array([segment.hits_and_misses[metric] for segment in self.segments])
            hits, misses = (WeightedCount(*side) for side in counts.transpose(1, 2, 0))
            highest, lowest, *figures = widest_gap(hits, misses, confidence_level)
            top, end = (None if at is None else self.segments[at].name for at in (highest, lowest))
            return Gap(metric, top, end, *figures)

        return Gaps(tuple(map(gap, _COMPARED)), confidence_level, self.weight_name)

    def frame(self) -> pl.DataFrame:
        rows = [segment.main_fields() for segment in self.segments]
        if len(self.columns) > 1:
            names = [f"{name}_" if name in rows[0] else name for name in self.columns]
            crossed = (dict(zip(names, segment.name, strict=True)) for segment in self.segments)
            rows = [own | row for own, row in zip(crossed, rows, strict=True)]
        return _frame(rows)

    def plot(self, metric: str = "recall", *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw a metric and its interval in each segment.

        Parameters
        ----------
        metric : str, default="recall"
            One of the metrics of the table.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            Of many segments, it shows the worst.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([1] * 4, [4, 3, 2, 1]).by(list("aabb"), 2).plot("precision")
        """
        return present("plot", self, metric_name(metric), lang=lang)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        shown = self.frame().select("segment", "rows", "positives", *_AT_THE_THRESHOLD)
        return self._tabulate(f"Segments at threshold {self.threshold!r}", shown)


def segment_columns(segments: Any, by_name: bool, rows: int) -> dict[str, tuple[str, Any]]:
    """The columns that `segments` stands for, with their names, by their titles in messages."""
    named: Iterable[tuple[Any, Any]]
    segments = computed(segments)
    if isinstance(segments, Mapping):
        named = segments.items()
    elif hasattr(type(segments), "columns"):
        named = ((n, segments[n]) for n in getattr(segments, "column_names", segments.columns))
    else:
        few = isinstance(segments, list | tuple) and 0 < len(segments) <= _MAX_COLUMNS
        if few and len(segments) != rows:
            few = all(by_name if isinstance(item, str) else np.ndim(item) == 1 for item in segments)
        elif few:
            few = all(np.ndim(item) == 1 for item in segments)
        given = segments if few else [segments]
        named = ((c if isinstance(c, str) else getattr(c, "name", None), c) for c in given)
    columns: dict[str, tuple[str, Any]] = {}
    for number, (name, column) in enumerate(named, 1):
        unnamed = name is None or name == "" or f'Column "{name}"' in columns
        title = (
            ("segments" if number == 1 else f"segments {number}") if unnamed else f'Column "{name}"'
        )
        columns[title] = (title if unnamed else str(name), column)
    if not 0 < len(columns) <= _MAX_COLUMNS:
        raise InputError(f"Segments cross from 1 to {_MAX_COLUMNS} columns. Pass fewer, or one.")
    return columns


def _group_count(ranking: Ranking) -> int:
    groups = [class_.groups for class_ in ranking.classes if class_.groups is not None]
    return len(np.unique(np.concatenate(groups))) if groups else 0


def _stated_order(column: Any) -> dict[Any, int]:
    """The place of each category of an ordered pandas column or a Polars Enum."""
    dtype = getattr(column, "dtype", None)
    ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return {value: place for place, value in enumerate(dtype.categories)} if ordered else {}  # type: ignore[union-attr]


def _natural_sort_key(value: Any, order: Mapping[Any, int]) -> tuple[int, list[Any]]:
    """A key that sorts numbers as numbers, in text too, and a missing value last."""
    if value is None:
        return 2, []
    try:
        number = float(order.get(value, value))
    except (TypeError, ValueError):
        number = np.nan
    if number == number:
        return 0, [number]
    parts = re.split(r"(\d{1,30})", str(value).casefold())
    return 1, [
        *(int(part) if index % 2 else part for index, part in enumerate(parts[:-1])),
        parts[-1] + f"\0{value}",
    ]


def _as_cell(name: Any) -> Any:
    """A segment's name as a cell that sorts and writes to CSV."""
    if isinstance(name, tuple):
        return ", ".join("missing" if part is None else str(part) for part in name)
    return name if isinstance(name, str | int | float | dt.date | None) else str(name)


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    import polars as pl

    plain = [{name: _as_cell(value) for name, value in row.items()} for row in rows]
    return pl.DataFrame(plain, infer_schema_length=None, strict=False)
