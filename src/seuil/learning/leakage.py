"""Columns that a model should not learn from, or that look too good to be true."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.core.rows import Rows
from seuil.core.types import Array, Bools
from seuil.diagnosis.slices.binning import Feature, as_floats, in_bins
from seuil.tables.kinds import NAMED_LIKE_A_KEY, infer
from seuil.evaluation.scores import Evaluation

_MOST_ROWS = 50_000
#: A column gives the label away if it alone reaches this average precision...
_ALL_OF_IT = 0.95
#: ...or if some of its values, or its gaps, mark this share of the rare class and nothing else.
_PART_OF_IT, _PURITY, _FEWEST_MARKED, _RARE = 0.3, 0.99, 20, 0.3
#: A key that repeats has at least this many values, and between so many rows for each.
_FEWEST_KEYS, _ROWS_A_KEY = 50, (1.1, 100)


@dataclass(frozen=True)
class Giveaway:
    """A column that alone finds `recall` of the rare class at this `precision`."""

    column: str
    precision: float
    recall: float


def screen(features: pl.DataFrame, positive: Bools) -> tuple[dict[str, str], list[Giveaway]]:
    """Why to leave some columns out, and those that give the label away."""
    rare = positive if positive.mean() <= 0.5 else ~positive
    sample = np.random.default_rng(0).permutation(len(rare))[:_MOST_ROWS]
    left_out: dict[str, str] = {}
    giveaways = []
    for column in features.iter_columns():
        typed = infer(column, strict=False)
        if typed.unusable:
            left_out[column.name] = typed.unusable
            continue
        binned = in_bins(typed, rare)
        binned = replace(binned, codes=binned.codes[sample])
        if found := _giveaway(binned, typed.values[sample], rare[sample]):
            giveaways.append(found)
    return left_out, giveaways


def repeated_keys(features: pl.DataFrame) -> list[str]:
    """The columns that may name a customer or the like, of whom the table has several rows."""
    return [
        column.name
        for column in features.iter_columns()
        if (column.dtype == pl.String or NAMED_LIKE_A_KEY.search(column.name))
        and (values := column.n_unique()) >= _FEWEST_KEYS
        and _ROWS_A_KEY[0] < column.count() / values < _ROWS_A_KEY[1]
    ]


def _giveaway(feature: Feature, column: pl.Series, rare: Bools) -> Giveaway | None:
    # Each half is scored by the other, so that small bins do not look telling.
    half = np.arange(len(rare)) % 2
    cells = 2 * feature.codes.astype(np.intp) + half
    other = [np.bincount(cells, side, 2 * feature.size)[cells ^ 1] for side in (rare, None)]
    candidates: list[Array] = [(other[0] + rare.mean()) / (other[1] + 1)]
    if feature.cuts is not None:
        candidates += [np.nan_to_num(sign * as_floats(column), nan=-np.inf) for sign in (1, -1)]
    for scores in candidates:
        evaluation = Evaluation._of(Rows(rare, scores))
        if evaluation.average_precision >= _ALL_OF_IT and (point := evaluation.choose().point):
            return Giveaway(feature.name, point.precision, point.recall)
    codes = feature.codes
    if feature.cuts is not None and len(feature.values) > 2:
        # The far end of a sound measure is pure too, so only its being filled in counts.
        codes = (codes == feature.size - 1).astype(np.intp)
    hits, rows = (np.bincount(codes, side)[codes] for side in (rare, None))
    marked = (hits >= _PURITY * rows) & (rows >= _FEWEST_MARKED)
    if rare.mean() <= _RARE and marked.any() and marked[rare].mean() >= _PART_OF_IT:
        return Giveaway(feature.name, float(rare[marked].mean()), float(marked[rare].mean()))
    return None
