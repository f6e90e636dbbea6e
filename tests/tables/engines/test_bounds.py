"""The bounds hold for any rows and any bins."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil
from seuil.tables.engines.bins import Bins, area_bounds
from tests import oracle

ROWS = st.tuples(st.booleans(), st.integers(0, 20), st.sampled_from([0.01, 1, 1, 3, 50]))


@given(st.lists(ROWS, min_size=1, max_size=25), st.lists(st.integers(0, 3), min_size=7, max_size=7))
def test_bounds_hold_and_counts_are_exact_even_if_slots_overlap(rows, slot_of_range):
    columns = list(zip(*rows, strict=True))
    y, s, w = map(np.array, columns)
    for slots in (s // 3, s // 8, np.array(slot_of_range)[s // 3]):
        groups = pl.DataFrame({"positive": y, "s": s, "w": 1.0 * w, "slot": slots})
        score, weight = pl.col("s"), pl.col("w")
        sums = {"weights": weight.sum(), "squared_weights": (weight**2).sum(), "rows": pl.len()}
        ranges = {"low": score.min(), "high": score.max()}
        sums["largest"] = weight.max()
        bins, _ = Bins.of(groups.group_by("slot", "positive").agg(**ranges, **sums))
        exact = {
            "roc_auc": oracle.roc_auc(*columns),
            "average_precision": oracle.average_precision(*columns),
            "pr_auc": seuil.evaluate(y, s, sample_weight=w).pr_auc,
        }
        for area, value in exact.items():
            low, high = area_bounds(bins, area)
            assert low - 1e-14 <= value <= high + 1e-14 or np.isnan([low, value, high]).all()
        for level in bins.low:
            point = bins.ranking().at(level)
            assert [point.tp, point.fp] == pytest.approx(
                [w[(s >= level) & c].sum() for c in (y, ~y)]
            )
