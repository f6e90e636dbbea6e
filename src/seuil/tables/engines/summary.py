"""The reduction: a few grouped passes that leave a bounded summary of one model's rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.thresholds import cast_thresholds, check_thresholds, flag
from seuil.core.types import ArrayLike, Floats, Ints
from seuil.tables.engines.adapters import Query
from seuil.tables.engines.bins import Bins, are_fine, pieces_wanted
from seuil.tables.engines.first_pass import changed, first_pass
from seuil.tables.engines.grids import SLOT, Edges, FilledGrid, Grid, Refined
from seuil.tables.engines.scored import POSITIVE, SCORE, Scored, check_flat

#: A table with no more distinct scores than this, or no more rows, keeps every score apart.
EXACT_SCORES, EXACT_ROWS = 100_000, 1_000_000
#: Engines count distinct values roughly. They are not wrong by this factor.
_DISTINCT_COUNT_MARGIN = 4
#: Each pass can narrow a dense bin of scores thousands of times, and a float has 16 digits.
_MAX_PASSES = 10


@dataclass(eq=False)
class BinnedScores:
    """One model's bins and losses, and the way back to its rows."""

    scored: Scored
    layout: FilledGrid
    #: The sums of "brier" and "log_loss", by class; none unless the scores are probabilities.
    losses: dict[str, Floats]
    #: The layout's bins, with those that later passes have split.
    finest: Bins
    #: The summary of the rows of weight 0, if there are any.
    weightless: BinnedScores | None

    @classmethod
    def of(cls, scored: Scored, head: pl.DataFrame, pos_label: Any) -> BinnedScores:
        """Check the rows and reduce them. `head` is the first of them, as the table has them."""
        scored, layout, has_zeros = first_pass(scored, head, pos_label)
        rows, coarse = scored.rows(), layout.bins
        losses = _losses(scored) if coarse.are_probabilities else {}
        if _can_keep_exact_scores(scored, head, coarse):
            groups = _by_score(scored, rows, **losses)
            check_same_rows(groups, coarse.amounts)
            bins, places = Bins.of(groups)
            layout = FilledGrid(Edges(bins.low), bins, places + 1, places)
        else:
            for _ in range(_MAX_PASSES):
                grid = Refined(layout, pieces_wanted(layout.bins))
                groups = _by_slot(scored, rows, grid, **losses)
                check_same_rows(groups, coarse.amounts)
                layout = FilledGrid.of(grid, groups)
                if are_fine(layout.bins):
                    break
        classes = groups.filter("positive"), groups.filter(~pl.col("positive"))
        sums = {name: np.array([math.fsum(part[name]) for part in classes]) for name in losses}
        weightless = cls.of(scored.weightless(), head, pos_label) if has_zeros else None
        return cls(scored, layout, sums, layout.bins, weightless)

    def flags(self, column: str, threshold: float) -> nw.Expr:
        """Whether this model's score, held in `column`, reaches a threshold."""
        dtype = self.layout.bins.low.dtype
        thresholds, reachable = cast_thresholds(check_thresholds(threshold).ravel(), dtype)
        return (nw.lit(thresholds[0].item()) <= nw.col(column)) & bool(reachable[0])

    def exact_at(self, threshold: float | ArrayLike) -> Bins:
        """Bins of which none straddles a threshold. That takes a pass if one did."""
        bins = self.finest
        thresholds, reachable = cast_thresholds(check_thresholds(threshold).ravel(), bins.low.dtype)
        places = bins.straddling(thresholds)
        if not (inside := reachable & (places >= 0)).any():
            return bins
        places = np.unique(places[inside])
        borders = np.union1d(places, places + 1)
        borders = borders[(borders > places[0]) & (borders <= places[-1])]
        grid = Edges(np.union1d(thresholds[inside], bins.low[borders]))
        return self._split(bins, places, _by_slot(self.scored, self._within(bins, places), grid))

    def exact_below(self, threshold: float) -> Bins:
        """Bins that keep apart the scores just under a threshold, if these are not too many."""
        bins = self.finest
        place = int(np.count_nonzero(~flag(bins.low, threshold))) - 1
        if place < 0 or not bins.mixed[place] or bins.amounts[2, :, place].sum() > EXACT_ROWS:
            return bins
        places = np.array([place])
        return self._split(bins, places, _by_score(self.scored, self._within(bins, places)))

    def _within(self, bins: Bins, places: Ints) -> Query:
        low, high = bins.low[places[0]].item(), bins.high[places[-1]].item()
        return self.scored.rows().filter(nw.lit(low) <= SCORE, nw.lit(high) >= SCORE)

    def _split(self, bins: Bins, places: Ints, groups: pl.DataFrame) -> Bins:
        check_same_rows(groups, bins.amounts[..., places[0] : places[-1] + 1])
        self.finest = split = bins.split(places, Bins.of(groups)[0])
        return split


def check_same_rows(groups: pl.DataFrame, amounts: Floats) -> None:
    """Refuse a pass that met other numbers of positives and negatives than bins' `amounts` have."""
    positives = groups["rows"].filter(groups["positive"]).sum()
    if [positives, float(groups["rows"].sum()) - float(positives)] != list(amounts[2].sum(axis=1)):
        raise changed()


def _can_keep_exact_scores(scored: Scored, head: pl.DataFrame, coarse: Bins) -> bool:
    """Whether the distinct scores are few enough to collect all of them."""
    if coarse.amounts[2].sum() <= EXACT_ROWS or not coarse.mixed.any():
        return True
    counted = head.filter(*(pl.col(part).cast(pl.Float64) > 0 for part in scored.factors), True)
    if counted["score"].n_unique() > EXACT_SCORES:
        return False
    return (
        scored.engine.about_distinct(scored.rows(), "score")
        <= _DISTINCT_COUNT_MARGIN * EXACT_SCORES
    )


def _by_score(scored: Scored, rows: Query, **amounts: nw.Expr) -> pl.DataFrame:
    return scored.gather(rows.with_columns(key=SCORE), ["key", "positive"], **amounts)


def _by_slot(scored: Scored, rows: Query, grid: Grid, **amounts: nw.Expr) -> pl.DataFrame:
    # Engines group faster by one number than by two.
    key = 2 * SLOT + POSITIVE.cast(nw.Int64)
    placed = grid.place(scored.engine, rows, "score").with_columns(key=key)
    groups = scored.gather(placed, ["key"], **amounts)
    return groups.with_columns(slot=pl.col("key") // 2, positive=pl.col("key") % 2 == 1)


def _losses(scored: Scored) -> dict[str, nw.Expr]:
    """Each row's weighted losses."""
    score, weights = SCORE.cast(nw.Float64), scored.measures()["weights"]
    miss = score - POSITIVE.cast(nw.Int64)
    given = nw.when(POSITIVE).then(score).otherwise(1 - score)
    return {"brier": miss * miss * weights, "log_loss": given.log() * weights * -1}


#: The segments share this many bins, so more of them would leave each too few.
_BINS, MAX_SEGMENTS = 1_000_000, 2000


def split_summary(
    summary: BinnedScores, columns: Sequence[str], threshold: float
) -> Iterator[tuple[Any, Bins]]:
    """Each segment's values in the columns, and its bins, of which none straddles the threshold."""
    scored, layout = summary.scored, summary.layout
    keys = {f"segment{number}": column for number, column in enumerate(columns)}
    engine, rows = scored.engine, scored.rows(**keys)
    schema = rows.collect_schema()
    for key, column in keys.items():
        check_flat(schema[key], f'Column "{column}"')
        if schema[key].is_float():
            rows = rows.with_columns(nw.col(key).fill_nan(None))
    count = max(engine.about_distinct(rows, key) for key in keys)
    if count <= 4 * MAX_SEGMENTS:
        count = len(engine.collect(rows.select(*keys).unique().head(MAX_SEGMENTS + 1)))
    if count > MAX_SEGMENTS:
        raise InputError(
            f'Column "{columns[-1]}" makes more than {MAX_SEGMENTS:,} segments, the limit for a '
            "table that is summarised. Group them, or cut the column into bands."
        )
    # Slots are narrow where the areas need it, and so are runs of as many slots.
    run = int(np.ptp(layout.slots)) * count // _BINS + 1
    flagged = summary.flags("score", threshold)
    rows = layout.grid.place(engine, rows, "score").with_columns(slot=SLOT // run, flagged=flagged)
    groups = scored.gather(rows, [*keys, "slot", "flagged", "positive"])
    check_same_rows(groups, layout.bins.amounts)
    for name, part in groups.group_by(*keys):
        yield name, Bins.of(part)[0]
