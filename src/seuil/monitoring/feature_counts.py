"""Each feature's histogram in each time step, among flagged and among other rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from seuil.core.threads import limit_threads, thread_map
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.diagnosis.bins import bin_of
from seuil.diagnosis.slices.binning import Feature, as_floats, in_bins
from seuil.monitoring.calendar import Calendar
from seuil.tables import kinds
from seuil.tables.columns import is_plain
from seuil.tables.privacy import why_withheld

if TYPE_CHECKING:
    from seuil.tables.engines.periods import TimedTable

#: The bins of a numeric feature are cut on about this many flagged rows, and as many others.
_SAMPLE = 10_000
#: With fewer rounded cuts than this, a feature with many values is cut exactly and not printed.
_MIN_CUTS = 8
#: An engine compares each value with every cut, so it keeps this many of them.
_ENGINE_CUTS = 24


def bin_features(
    table: pl.DataFrame, scores: Array, flagged: Bools, *, lazy: bool = False
) -> list[Feature]:
    """The columns that can drift, in bins. Dates, identifiers and copies of the score are not.

    With `lazy`, the table is only the start of one that an engine holds, and has to compare.
    """
    rng = np.random.default_rng(0)
    sides = (np.flatnonzero(side) for side in (flagged, ~flagged))
    sample = np.sort(
        np.concatenate([rng.choice(side, min(len(side), _SAMPLE), replace=False) for side in sides])
    )

    @limit_threads(1)  # the columns already share the cores
    def bin_column(cells: pl.Series) -> Feature | None:
        # A sample is enough to recognise fractional numbers, and it avoids passes over the column.
        judged = kinds.infer(cells[sample], strict=False) if cells.dtype.is_float() else None
        if judged and judged.kind == "number" and not judged.unusable and (judged.values % 1).sum():
            typed = replace(judged, values=cells.alias(judged.values.name))
        else:
            typed = judged = kinds.infer(cells, strict=False)
        if lazy and not (cells.dtype.is_numeric() and typed.kind == "number"):
            typed = (
                typed if typed.kind == "date" else kinds.Typed("category", cells.cast(pl.String))
            )
        if typed.kind == "category" and is_plain(cells):
            judged = replace(typed, values=typed.values.gather(sample))
            judged = typed if judged.unusable else judged
        reason = judged.unusable
        # The first rows of a lazy table may all have one value that later rows do not.
        unusable = reason and not (lazy and reason == "constant" and cells.count())
        if unusable or typed.kind == "date":
            return None
        if typed.kind == "number":
            numbers = as_floats(typed.values)
            if np.array_equal(numbers[sample], scores[sample]):
                return None
            feature = _in_numeric_bins(typed, numbers, flagged, sample, lazy)
        else:
            feature = in_bins(typed, flagged)
            # Every value that could be printed is judged, even if the sample lacks it.
            named = pl.Series(judged.values.name, feature.values, judged.values.dtype)
            judged = replace(judged, values=pl.concat([judged.values, named]))
        if _copies_the_flags(feature, flagged):
            return None
        withheld = feature.withheld or why_withheld(judged.values) is not None
        return replace(feature, withheld=withheld)

    features = thread_map(bin_column, table.get_columns(), len(table))
    return [feature for feature in features if feature is not None]


def _copies_the_flags(feature: Feature, flagged: Bools) -> bool:
    """Whether a column has one value for the flagged rows, and another for the others."""
    if len(feature.values) != 2:
        return False
    alike = flagged == flagged[0]
    return not alike.all() and np.array_equal(alike, feature.codes == feature.codes[0])


def _in_numeric_bins(
    typed: kinds.Typed, numbers: Floats, flagged: Bools, sample: Ints, lazy: bool
) -> Feature:
    missing = np.isnan(numbers)
    has_missing = bool(missing.any())
    if np.count_nonzero(~missing[sample]) < len(sample) / 10:
        sample = np.flatnonzero(~missing)
    part = replace(typed, values=typed.values.gather(sample))
    feature = in_bins(part, flagged[sample])
    if len(feature.values) <= _MIN_CUTS < part.values.n_unique() / 2:
        exact = in_bins(part, flagged[sample], exact=True)
        if len(exact.values) > 2 * len(feature.values):
            feature = replace(exact, withheld=True)
    cuts = feature.cuts or []
    if lazy and len(cuts) > _ENGINE_CUTS:
        cuts = cuts[:: math.ceil(len(cuts) / _ENGINE_CUTS)]
    if not cuts:  # the sample has one value, and other rows may have others
        value = float(numbers[sample][~missing[sample]][0])
        cuts, feature = [value, math.nextafter(value, math.inf)], replace(feature, withheld=True)
    edges = np.array(cuts, dtype=np.float64)
    codes = bin_of(edges, np.where(missing, 0, numbers) if has_missing else numbers)
    if has_missing:
        codes[missing] = len(cuts) + 2
    # A bin that holds one value in the sample may hold others, so each is named by its bounds.
    return replace(
        feature, codes=codes.astype(np.uint8), values=[None] * (len(cuts) + 1), cuts=cuts
    )


@dataclass(frozen=True, eq=False)
class FeatureCounts:
    """A feature, without its rows, and its counts by step, side (unflagged, flagged) and bin."""

    feature: Feature
    counts: Array

    @classmethod
    def of_rows(
        cls, features: list[Feature], calendar: Calendar, flagged: Bools, index: Ints | None
    ) -> list[FeatureCounts]:
        """Count all the rows, or those at `index`."""
        rows = slice(None) if index is None else index
        places = calendar.steps[rows] * 2 + flagged[rows]
        return thread_map(
            lambda f: cls.of(f, places, f.codes[rows], None, calendar.n_steps),
            features,
            len(places),
        )

    @classmethod
    def of(
        cls, feature: Feature, places: Ints, codes: Array, rows: Array | None, n_steps: int
    ) -> FeatureCounts:
        index = places * feature.size
        index += codes
        counts = np.bincount(index, rows, n_steps * 2 * feature.size).reshape(n_steps, 2, -1)
        return cls(replace(feature, codes=feature.codes[:0].copy()), counts)


def count_in_engine(
    features: list[Feature], table: TimedTable, threshold: float, steps: pl.DataFrame, n_steps: int
) -> list[FeatureCounts]:
    """Count every row of a lazy table, in one pass. `steps` has the "step" of each "time"."""
    if not features:
        return []
    groups = table.count_features({f.name: f.cuts for f in features}, threshold)
    by_feature = groups.join(steps, on="time").partition_by("feature", as_dict=True)
    found = []
    for number, feature in enumerate(features):
        own = by_feature[(number,)]
        rows = own["rows"].to_numpy().astype(np.float64)
        if feature.cuts is None:
            # Categories are named from all the rows, since a new one is what one looks for.
            cells = own["value"].alias(feature.name)
            withheld = why_withheld(cells) is not None
            whole = in_bins(kinds.Typed("category", cells), own["flagged"].to_numpy(), rows)
            feature, codes = replace(whole, withheld=withheld), whole.codes
        else:
            codes = own["value"].cast(pl.Int64).fill_null(feature.size - 1).to_numpy()
        places = (own["step"] * 2 + own["flagged"]).to_numpy()
        found.append(FeatureCounts.of(feature, places, codes, rows, n_steps))
    return found
