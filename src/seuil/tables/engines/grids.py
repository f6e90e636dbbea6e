"""Ways for an engine to give each row a "slot": a number shared by one range of scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.types import Array, Ints
from seuil.tables.engines.adapters import Engine, Query
from seuil.tables.engines.bins import Bins

#: Slots for each doubling of a score, and the steps of the smallest float and of infinity.
_SLOTS_PER_OCTAVE = 16
_SMALLEST, _INFINITE = -1075 * _SLOTS_PER_OCTAVE, 1025 * _SLOTS_PER_OCTAVE

SLOT = nw.col("slot")


class Grid(Protocol):
    """A cut of the scores into ranges."""

    def place(self, engine: Engine, query: Query, score: str) -> Query:
        """With the slot of the column `score`."""


def look_up(engine: Engine, query: Query, index: nw.Expr, tables: Mapping[str, Array]) -> Query:
    """With each table's item at `index`, as a column of the table's name."""
    last = len(next(iter(tables.values()))) - 1
    return engine.look_up(query.with_columns(index=index.clip(0, last)), tables).drop("index")


class Magnitudes:
    """Needs no knowledge of the scores: it goes by their logarithm, or by that of 1 - score."""

    def place(self, engine: Engine, query: Query, score: str) -> Query:
        value, steps = nw.col(score).cast(nw.Float64), nw.col("steps")
        near_one = (value > 0.5) & (value < 1)
        distance = nw.when(near_one).then(1 - value).otherwise(value.abs()).clip(5e-324)
        region = (value < 0).cast(nw.Int64) + 2 * near_one.cast(nw.Int64)
        return (
            query.with_columns(steps=distance)
            .with_columns(steps=steps.log(2 ** (1 / _SLOTS_PER_OCTAVE)) - _SMALLEST)
            .with_columns(steps=steps.clip(0, _INFINITE - _SMALLEST).floor())
            .with_columns(slot=steps.cast(nw.Int64) * 3 + region)
            .drop("steps")
        )


@dataclass(frozen=True, eq=False)
class Edges:
    """The slot is how many of the ascending `thresholds` a score reaches, found by bisection."""

    thresholds: Array

    def place(self, engine: Engine, query: Query, score: str) -> Query:
        depth = len(self.thresholds).bit_length()
        padded = np.pad(self.thresholds, (0, 2**depth - 1 - len(self.thresholds)), mode="edge")
        query = query.with_columns(slot=nw.lit(0, nw.Int64))
        for stride in (2**power for power in reversed(range(depth))):
            query = look_up(engine, query, SLOT, {"edge": padded[stride - 1 :: 2 * stride]})
            reached = (nw.col(score) >= nw.col("edge")).cast(nw.Int64)
            query = query.with_columns(slot=2 * SLOT + reached).drop("edge")
        return query.with_columns(slot=SLOT.clip(0, len(self.thresholds)))


@dataclass(frozen=True, eq=False)
class FilledGrid:
    """A grid, and the bins that the rows were seen to fill on it."""

    grid: Grid
    bins: Bins
    #: Slots that hold rows, and the bin of each.
    slots: Ints
    places: Ints

    @classmethod
    def of(cls, grid: Grid, groups: pl.DataFrame) -> FilledGrid:
        """From groups by slot and class. A slot must lead to one bin, whatever the class."""
        ranges = pl.col("low").min().over("slot"), pl.col("high").max().over("slot")
        bins, places = Bins.of(groups.with_columns(ranges))
        return cls(grid, bins, groups["slot"].to_numpy(), places)

    def look_up(
        self, engine: Engine, query: Query, score: str, by_bin: Mapping[str, Array]
    ) -> Query:
        """With the item of each row's bin, from each table."""
        first = int(self.slots.min())
        places = np.zeros(self.slots.max() - first + 1, dtype=np.intp)
        places[self.slots - first] = self.places
        tables = {name: table[places] for name, table in by_bin.items()}
        return look_up(engine, self.grid.place(engine, query, score), SLOT - first, tables)


@dataclass(frozen=True, eq=False)
class Refined:
    """Cuts each bin of a layout into equal `pieces`. Its lowest score, often a tie, stays apart."""

    coarse: FilledGrid
    pieces: Ints

    def place(self, engine: Engine, query: Query, score: str) -> Query:
        bins, cut = self.coarse.bins, self.pieces > 0
        steps = np.zeros(len(cut))
        # Rounded up, so that the highest score falls in the last piece.
        steps[cut] = np.nextafter((bins.high[cut] - bins.low[cut]) / self.pieces[cut], np.inf)
        firsts = np.cumsum(self.pieces + 1) - self.pieces - 1
        tables = {"start": bins.low, "step": steps, "base": firsts}
        # The difference is taken in the scores' own type, which keeps large integers apart.
        piece = (nw.col(score) - nw.col("start")).cast(nw.Float64) / nw.col("step")
        within = nw.when(nw.col("step") > 0).then(piece).otherwise(0.0).ceil().cast(nw.Int64)
        query = self.coarse.look_up(engine, query, score, tables)
        return query.with_columns(slot=nw.col("base") + within).drop(*tables)
