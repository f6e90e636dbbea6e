"""Where an evaluation's rows are: in memory, or in an engine that gave their summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from seuil.core import losses
from seuil.core.arrays import factorize
from seuil.core.errors import InputError
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, TimeGrouping, TimeGroups
from seuil.core.thresholds import flag
from seuil.core.types import ArrayLike

if TYPE_CHECKING:
    from seuil.inference.interval import Interval
    from seuil.inference.joint_counts import JointCounts
    from seuil.inference.variance import Variance

MAX_SEGMENTS = 50_000
_SAMPLE = 2048

#: Reads a table's rows again, with its columns of some names in the same order.
Reread = Callable[[Sequence[str]], tuple[Rows, list[ArrayLike]]]


class Source(Protocol):
    """All that an `Evaluation` asks of its data."""

    @property
    def ranking(self) -> Ranking:
        """The ranking: exact, or with an entry for each narrow range of scores."""

    @property
    def in_memory(self) -> bool:
        """Whether `rows` can answer."""

    @property
    def names_columns(self) -> bool:
        """Whether the rows came from a table, whose other columns `split` takes by name."""

    @property
    def classes(self) -> Mapping[Any, bool]:
        """Each label value, and whether it is the positive class's."""

    def rows(self, purpose: str) -> Rows:
        """The rows in their order, or an error that names what needed them."""

    def ranking_at(self, threshold: float | ArrayLike) -> Ranking:
        """A ranking whose counts are exact at a threshold, or at each of an array of them."""

    def ranking_below(self, threshold: float) -> Ranking:
        """A ranking that distinguishes the scores just under a threshold."""

    def ranking_of_values(self) -> Ranking:
        """A ranking for what reads the scores as values, and not as ranks."""

    def mean_loss(self, name: str) -> float:
        """The exact mean of "brier" or "log_loss"."""

    def area_bounds(self, area: str) -> tuple[float, float] | None:
        """Two values that surely hold an area; `None` if the ranking gives it exactly."""

    def with_binning_error(self, interval: Interval, metric: str) -> Interval:
        """An interval that was computed on the ranking, widened if that ranking is binned."""

    def scaled(self, factor: float) -> Source:
        """The same rows, with each negative standing for `factor` times as many."""

    def split(self, columns: Mapping[str, Any], threshold: float) -> Iterator[tuple[Any, Source]]:
        """Each segment's values in the `columns`, as a tuple, and its rows."""

    def paired(
        self, models: Sequence[Any], metric: str, max_fpr: float
    ) -> Callable[[int, int], Variance]:
        """For models of the same rows, the variance of a difference in an area or in "brier"."""

    def joint_counts(self, models: Sequence[Any], thresholds: Sequence[float]) -> list[JointCounts]:
        """For models of the same rows, each later one's decisions against those of the first."""


@dataclass(eq=False)
class InMemory:
    """Checked rows and their ranking. The ranking is a copy; the rows may be the caller's."""

    ranking: Ranking
    _rows: Rows
    #: Set where the rows came from a table, whose other columns can then be named.
    _reread: Reread | None = None
    #: The source that this one restates for another prevalence, and by what factor.
    _restates: tuple[InMemory, float] | None = None
    #: The ranking forgets the rows' order, so a sample of them is kept to notice a change in it.
    _sample: bytes = field(init=False)
    in_memory = True

    def __post_init__(self) -> None:
        self._sample = self._sampled()

    def _sampled(self) -> bytes:
        scores, weights = self._rows.scores, self._rows.sample_weight
        step = 1 + len(scores) // _SAMPLE
        return scores[::step].tobytes() + (b"" if weights is None else weights[::step].tobytes())

    @classmethod
    def of(cls, rows: Rows, reread: Reread | None = None) -> InMemory:
        """The source of checked rows."""
        return cls(Ranking.of(rows), rows, reread)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reread": None}

    @property
    def names_columns(self) -> bool:
        return self._reread is not None

    @property
    def classes(self) -> Mapping[Any, bool]:
        return self._rows.classes

    def rows(self, purpose: str) -> Rows:
        if self._restates is not None:
            return self._restates[0].rows(purpose).scaled(self._restates[1])
        # A second copy would double the memory of every evaluation, so the rows are checked again.
        in_order = self._sampled() == self._sample
        if not (in_order and Ranking.of(self._rows).has_same_rows(self.ranking)):
            raise InputError(
                f"{purpose} reads the scores and weights again, and their arrays have changed "
                "since they were evaluated. Evaluate them again, or pass copies."
            )
        return self._rows

    def ranking_at(self, threshold: float | ArrayLike) -> Ranking:
        return self.ranking

    def ranking_below(self, threshold: float) -> Ranking:
        return self.ranking

    def ranking_of_values(self) -> Ranking:
        return self.ranking

    def mean_loss(self, name: str) -> float:
        return losses.mean_loss(getattr(losses, name), self.ranking)

    def area_bounds(self, area: str) -> None:
        return None

    def with_binning_error(self, interval: Interval, metric: str) -> Interval:
        return interval

    def scaled(self, factor: float) -> InMemory:
        origin, earlier = self._restates or (self, 1.0)
        return replace(
            self, ranking=self.ranking.scaled(factor), _restates=(origin, earlier * factor)
        )

    @property
    def time_grouping(self) -> TimeGrouping | None:
        """Whether the days of a time column are the groups."""
        return self._rows.time_grouping

    def grouped_by_time(self, time: TimeGroups) -> InMemory:
        """The same source, with `Rows.grouped_by_time` applied."""
        if self._restates is not None:
            return self._restates[0].grouped_by_time(time).scaled(self._restates[1])
        if self.ranking.grouped:
            return self
        rows, reread = self.rows("Grouping by day").grouped_by_time(time), self._reread
        if rows.groups is None:
            return replace(self, _rows=rows)

        def reread_grouped(names: Sequence[str]) -> tuple[Rows, list[ArrayLike]]:
            assert reread is not None
            again, columns = reread(names)
            return again.grouped_by_time(time), columns

        return InMemory.of(rows, reread and reread_grouped)

    def split(self, columns: Mapping[str, Any], threshold: float) -> Iterator[tuple[Any, Source]]:
        given = list(columns.values())
        if self._reread is not None and all(isinstance(column, str) for column in given):
            rows, given = self._reread(given)
            rows = rows if self._restates is None else rows.scaled(self._restates[1])
        else:
            rows = self.rows("Splitting by segment")
        codes = np.zeros(len(rows), dtype=np.intp)
        names: list[tuple[Any, ...]] = [()]
        for title, column in zip(columns, given, strict=True):
            rows.check_aligned(**{title: column})
            own, values = factorize(column, title, keep_missing=True)
            codes, pairs = factorize(codes * len(values) + own, title)
            if len(pairs) > MAX_SEGMENTS:
                raise InputError(
                    f"{title} makes {len(pairs):,} segments, and the limit is {MAX_SEGMENTS:,}. "
                    "Split by a column of categories, or cut this one into bands."
                )
            names = [(*names[p // len(values)], values[p % len(values)]) for p in pairs]
        order = codes.astype(np.uint16).argsort(kind="stable")
        ends = np.cumsum(np.bincount(codes, minlength=len(names)))
        for name, index in zip(names, np.split(order, ends[:-1]), strict=True):
            part = rows.take(index)
            if len(part) and (part.weights is None or part.weights.any()):
                yield name, InMemory.of(part)

    def paired(
        self, models: Sequence[Any], metric: str, max_fpr: float
    ) -> Callable[[int, int], Variance]:
        from seuil.inference.paired import PairedVariances

        ranked = [(model.rows("A paired test"), model.ranking) for model in models]
        return PairedVariances(ranked, metric, max_fpr).of

    def joint_counts(self, models: Sequence[Any], thresholds: Sequence[float]) -> list[JointCounts]:
        from seuil.inference.joint_counts import JointCounts

        everyone = [model.rows("A paired test") for model in models]
        flags = (flag(rows.scores, t) for rows, t in zip(everyone, thresholds, strict=True))
        champion = next(flags)
        return [JointCounts.of(everyone[0], challenger, champion) for challenger in flags]
