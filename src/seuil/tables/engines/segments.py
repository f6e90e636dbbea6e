"""A summary for each segment of a lazy table."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.thresholds import as_levels, check_thresholds
from seuil.tables.engines.bins import Bins
from seuil.tables.engines.grids import SLOT
from seuil.tables.engines.scored import SCORE, check_flat
from seuil.tables.engines.summary import Summary, check_same_rows

#: The segments share this many bins, so more of them would leave each too few.
_BINS, MAX_SEGMENTS = 1_000_000, 2000


def split_summary(summary: Summary, column: str, threshold: float) -> Iterator[tuple[Any, Bins]]:
    """Each segment's name and its bins, of which none straddles the threshold."""
    scored, layout = summary.scored, summary.layout
    engine, rows = scored.engine, scored.rows(segment=column)
    dtype = rows.collect_schema()["segment"]
    check_flat(dtype, f'Column "{column}"')
    if dtype.is_float():
        rows = rows.with_columns(nw.col("segment").fill_nan(None))
    count = engine.about_distinct(rows, "segment")
    if count <= 4 * MAX_SEGMENTS:
        count = len(engine.collect(rows.select("segment").unique()))
    if count > MAX_SEGMENTS:
        raise InputError(
            f'Column "{column}" has more than {MAX_SEGMENTS:,} distinct values, the limit for '
            "segments of a table that is summarised. Group them, or cut the column into bands."
        )
    # Slots are narrow where the areas need it, and so are runs of as many slots.
    run = int(np.ptp(layout.slots)) * count // _BINS + 1
    levels, reachable = as_levels(check_thresholds(threshold).ravel(), layout.bins.low.dtype)
    flagged = (nw.lit(levels[0].item()) <= SCORE) & bool(reachable[0])
    rows = layout.grid.place(engine, rows, "score").with_columns(slot=SLOT // run, flagged=flagged)
    groups = scored.gather(rows, ["segment", "slot", "flagged", "positive"])
    check_same_rows(groups, layout.bins.amounts)
    for (name,), part in groups.group_by(pl.col("segment")):
        yield name, Bins.of(part)[0]
