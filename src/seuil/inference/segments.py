"""The same figures for each segment of the rows, at one shared threshold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.columns import factorize
from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.result import Result
from seuil.core.rows import Rows
from seuil.core.types import Column
from seuil.inference.intervals import Interval, interval

if TYPE_CHECKING:
    import polars as pl

MAX_SEGMENTS = 50_000
_FIGURES = ("prevalence", "roc_auc", "average_precision", "precision", "recall", "fpr", "f1")


@dataclass(frozen=True, repr=False)
class Segment(Result):
    """One segment's counts, and an interval for each of its figures."""

    name: Any
    rows: int
    positives: int
    point: OperatingPoint
    intervals: dict[str, Interval]

    def _fields(self) -> dict[str, Any]:
        fields = {"segment": self.name, "rows": self.rows, "positives": self.positives}
        fields |= dict(zip(("tp", "fp", "fn", "tn"), self.point.cells, strict=True))
        for name, bounds in self.intervals.items():
            fields |= {
                name: bounds.estimate,
                f"{name}_low": bounds.low,
                f"{name}_high": bounds.high,
            }
        return fields


@dataclass(frozen=True, repr=False)
class Segments(Result):
    """The segments, largest first."""

    threshold: float
    segments: tuple[Segment, ...]

    @classmethod
    def of(
        cls, parts: Iterable[tuple[Any, Ranking]], threshold: float, confidence_level: float = 0.95
    ) -> Segments:
        """From each segment's name and ranking."""
        segments = [_segment(name, part, threshold, confidence_level) for name, part in parts]
        return cls(threshold, tuple(sorted(segments, key=lambda s: (-s.rows, str(s.name)))))

    def frame(self) -> pl.DataFrame:
        """A row for each segment."""
        import polars as pl

        return pl.DataFrame(
            [s._fields() for s in self.segments], infer_schema_length=None, strict=False
        )

    def __repr__(self) -> str:
        return f"Segments at threshold {self.threshold!r}\n{self.frame()}"


def _segment(name: Any, ranking: Ranking, threshold: float, confidence_level: float) -> Segment:
    intervals = {
        metric: interval(
            ranking,
            metric,
            threshold=threshold if metric in _FIGURES[3:] else None,
            confidence_level=confidence_level,
        )
        for metric in _FIGURES
    }
    positives, negatives = (int(side.total("rows")) for side in ranking.sides)
    return Segment(name, positives + negatives, positives, ranking.at(threshold), intervals)


def split_rows(rows: Rows, segments: Column, name: str) -> Iterator[tuple[Any, Ranking]]:
    """Each segment's name and ranking. Rows with no segment make one of their own, `None`."""
    rows.check_aligned(**{name: segments})
    codes, names = factorize(segments, name, keep_missing=True)
    if len(names) > MAX_SEGMENTS:
        raise InputError(
            f"{name} has {len(names):,} distinct values, and the limit is {MAX_SEGMENTS:,} "
            "segments. Split by a column of categories, or cut this one into bands."
        )
    order = codes.astype(np.uint16).argsort(kind="stable")
    ends = np.cumsum(np.bincount(codes, minlength=len(names)))
    for value, index in zip(names, np.split(order, ends[:-1]), strict=True):
        part = rows.take(index)
        if len(part) and (part.mass is None or part.mass.any()):
            yield value, Ranking.of(part)
