"""The miss rate and the false-alarm rate along one feature, in few enough levels to chart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl

from seuil.core.result import INTERNAL, Result, record
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.diagnosis.slices.binning import Condition, Feature, Kind
from seuil.inference.contingency import MIN_ROWS, Rate, Trials
from seuil.tables.privacy import are_shared

_LEVELS = 10


@record
class Level(Result):
    """The rows that meet a condition, with the share of each class that the model gets wrong."""

    condition: Condition
    rows: int
    miss_rate: Rate
    false_alarm_rate: Rate

    def _values(self) -> dict[str, Any]:
        names = "condition", "rows", "miss_rate", "false_alarm_rate"
        return {name: getattr(self, name) for name in names}

    def main_fields(self) -> dict[str, Any]:
        fields = {
            "feature": self.condition.feature,
            "level": str(self.condition),
            "rows": self.rows,
        }
        for name, among, errors in (
            ("miss_rate", "positives", "misses"),
            ("false_alarm_rate", "negatives", "false_alarms"),
        ):
            rate = getattr(self, name)
            fields |= {among: rate.rows, errors: rate.hits, name: rate.estimate}
            fields |= {f"{name}_low": rate.low, f"{name}_high": rate.high}
        return fields


@record
class Profile(Result):
    """A feature's levels: ranges in order, or categories from the commonest; missing comes last."""

    feature: str
    kind: Kind
    levels: tuple[Level, ...]
    # Both rates over all rows, and what they are shares of if that is not rows.
    overall: tuple[Rate, Rate] = field(metadata=INTERNAL)
    weight_name: str = field(metadata=INTERNAL)

    def frame(self) -> pl.DataFrame:
        return levels_frame(self.levels)

    def __repr__(self) -> str:
        return f"Profile of {self.feature}\n{self.frame().drop('feature')}"


def levels_frame(levels: Iterable[Level]) -> pl.DataFrame:
    """A row for each level, and the same columns if there is none."""
    nothing = Rate(0.0, 0.0, 0.0, 0, 0, 0)
    blank = Level(Condition("", "number", missing=True), 0, nothing, nothing)
    return pl.DataFrame([level.main_fields() for level in (blank, *levels)])[1:]


def levels_of(
    feature: Feature, marked: list[Bools], classes: list[tuple[Trials, Array]], groups: Ints | None
) -> tuple[tuple[Level, ...], float]:
    """A feature's levels, and how much their rates vary. The `marked` sets of bins stay apart.

    `classes` are the positives and the negatives, each with the feature's bins on its rows.
    """
    rows = sum(trials.cells(codes, feature.size)[2].sum(axis=1) for trials, codes in classes)
    if feature.withheld:
        level_of = np.where(np.any(marked, axis=0) if marked else np.zeros(feature.size), 0, 1)
        level_of[-2:] = 1, 2
    else:
        level_of = (_levels_of_categories if feature.cuts is None else _levels_of_ranges)(
            np.asarray(rows), marked
        )
    count = int(level_of.max()) + 1
    misses, alarms = (trials.rates(level_of.take(codes), count) for trials, codes in classes)
    shared = np.bincount(level_of, rows, count) >= MIN_ROWS
    if groups is not None:
        shared &= are_shared(level_of.take(feature.codes), count, groups)
    levels = tuple(
        Level(feature.condition(level_of == number), miss.rows + alarm.rows, miss, alarm)
        for number, (miss, alarm) in enumerate(zip(misses, alarms, strict=True))
        if shared[number]
    )
    return levels, max(map(_rate_spread, (misses, alarms)))


def _rate_spread(rates: list[Rate]) -> float:
    """The highest lower bound over the lowest upper bound."""
    known = [rate for rate in rates if rate.n_units]
    return max(r.low for r in known) / max(min(r.high for r in known), 1e-12) if known else 0.0


def _levels_of_ranges(rows: Floats, marked: list[Bools]) -> Ints:
    """Each bin's level: neighbours are joined, never into fewer than `MIN_ROWS` rows."""
    named = len(rows) - 2
    required = {int(edge) + 1 for bins in marked for edge in np.flatnonzero(np.diff(bins[:named]))}
    stride = named / _LEVELS if named > 1.5 * _LEVELS else 1
    even = (round(stride * step) for step in range(1, round(named / stride)))
    edges = required | {edge for edge in even if all(abs(edge - f) > stride / 2 for f in required)}
    starts, last = np.zeros(len(rows), dtype=np.intp), 0
    for edge in sorted(edges):
        if min(rows[last:edge].sum(), rows[edge:named].sum()) >= MIN_ROWS:
            starts[edge], last = 1, edge
    starts[named:] = 1
    return starts.cumsum()


def _levels_of_categories(rows: Floats, marked: list[Bools]) -> Ints:
    """Each bin's level: the commonest and the marked categories, all the others, and missing."""
    shown = np.arange(len(rows)) < (len(rows) if len(rows) <= 1.5 * _LEVELS + 2 else _LEVELS)
    for bins in marked:
        shown |= bins
    shown[-2:] = False
    level_of = np.where(shown, shown.cumsum() - 1, shown.sum())
    level_of[-1] += 1
    return np.asarray(level_of)
