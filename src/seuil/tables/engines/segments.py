"""A summary for each segment of a lazy table."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from seuil.core.errors import InputError
from seuil.core.thresholds import cast_thresholds, check_thresholds
from seuil.tables.engines.bins import Bins
from seuil.tables.engines.grids import SLOT
from seuil.tables.engines.scored import SCORE, check_flat
from seuil.tables.engines.summary import Summary, check_same_rows

#: The segments share this many bins, so more of them would leave each too few.
_BINS, MAX_SEGMENTS = 1_000_000, 2000


def split_summary(
    summary: Summary, columns: Sequence[str], threshold: float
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
    thresholds, reachable = cast_thresholds(
        check_thresholds(threshold).ravel(), layout.bins.low.dtype
    )
    flagged = (nw.lit(thresholds[0].item()) <= SCORE) & bool(reachable[0])
    rows = layout.grid.place(engine, rows, "score").with_columns(slot=SLOT // run, flagged=flagged)
    groups = scored.gather(rows, [*keys, "slot", "flagged", "positive"])
    check_same_rows(groups, layout.bins.amounts)
    for name, part in groups.group_by(*keys):
        yield name, Bins.of(part)[0]
