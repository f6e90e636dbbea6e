"""The threshold that serves a goal, and what to expect of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking
from seuil.core.result import Result, present
from seuil.core.rows import Rows
from seuil.core.types import Seed
from seuil.decision.goals import Goal
from seuil.decision.search import UNMET, Search, only_point
from seuil.decision.shortfall import Shortfall, explain

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, repr=False)
class Expected(Result):
    """What a chosen threshold should give on new rows from the same population."""

    precision: float
    recall: float
    f1: float
    #: The goal's own value: what `goal.measure` names.
    value: float
    #: The confusion matrix to expect of as many rows, for any other metric.
    point: OperatingPoint = field(repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class Choice(Result):
    """A goal and its threshold. When the goal is not `met`, the figures are `None`."""

    goal: Goal
    met: bool
    threshold: float | None
    #: What the threshold gives on the rows that chose it, which flatters it. See `expected`.
    point: OperatingPoint | None
    #: The goal's value on those rows.
    value: float | None
    #: Whether the floors rest on an approximation, as they do with weights or groups.
    approximate: bool
    _search: Search
    _rng: Seed

    @cached_property
    def expected(self) -> Expected | None:
        """An estimate for new rows, free of the optimism of choosing and judging on the same."""
        if self.threshold is None:
            return None
        ladder = self._search.expected(self._rng)
        point = only_point(ladder, self.threshold)
        value = float(self.goal.values(ladder)[0])
        return Expected(point.precision, point.recall, point.f1, value, point)

    @cached_property
    def about_as_good(self) -> tuple[float, float] | None:
        """The range of thresholds that these rows cannot tell from the chosen one."""
        return self._search.about_as_good(self._rng) if self.met else None

    @cached_property
    def shortfall(self) -> Shortfall | None:
        """Why the goal is not met, and what can be promised instead."""
        return None if self.met else explain(self._search)

    @property
    def message(self) -> str:
        """The decision, or the shortfall, in words."""
        return str(present("describe", self))

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "goal": str(self.goal),
            "met": self.met,
            "threshold": self.threshold,
        }
        if self.expected is None:
            return fields | {"message": self.message}
        expected = {name: getattr(self.expected, name) for name in ("precision", "recall", "f1")}
        return fields | {f"expected_{name}": value for name, value in expected.items()}

    def frame(self) -> pl.DataFrame:
        """One row: the goal, the threshold, and what to expect."""
        import polars as pl

        return pl.DataFrame([self._fields()])

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the goal and the figures, and none of the scores."""
        figures = {name: getattr(self, name) for name in ("expected", "about_as_good", "shortfall")}
        return vars(self) | figures | {"_search": None}


def choose(ranking: Ranking, goal: Goal, rows: Rows | None = None, rng: Seed = None) -> Choice:
    """The exact best threshold among the distinct scores. `rows` serve costs that vary by row."""
    search = Search.of(ranking, goal, rows)
    approximate = goal.promises and (ranking.weighted or ranking.grouped)
    if search.rung == UNMET or (not len(ranking.positives) and goal.measure != "cost"):
        return Choice(goal, False, None, None, None, approximate, search, rng)
    threshold, observed = search.threshold(search.rung), search.observed()
    point = ranking.whole(only_point(observed, threshold))
    value = float(goal.values(observed)[0])
    return Choice(goal, True, threshold, point, value, approximate, search, rng)
