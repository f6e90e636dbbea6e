"""Rows that must stay in one fold: those of one group, and copies of one another."""

import math
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from seuil.core.types import Array, Ints
from seuil.learning import frames
from seuil.learning.examples import Examples

#: Copies that chain groups into one block of more than this share of the rows are let apart.
_LARGEST_BLOCK = 1 / 3
#: A row that makes up this share of a table, and this many rows, is a common case and no copy.
_COMMON_SHARE, _COMMON_ROWS = 0.1, 100


def units(examples: Examples) -> Ints:
    """For each row, a code from 0 that it shares with the rows that it must stay with."""
    copies, groups = find_copies(examples.X), examples.groups
    if groups is None:
        return np.arange(len(examples)) if copies is None else copies
    if copies is not None:
        size = len(copies) + groups.max() + 1
        links = sparse.coo_array(
            (np.ones(len(copies)), (copies, len(copies) + groups)), (size,) * 2
        )
        blocks = connected_components(links, directed=False)[1][copies]
        if np.bincount(blocks).max() <= _LARGEST_BLOCK * len(blocks):
            return _codes(blocks)
    return _codes(groups)


def find_copies(X: Any) -> Ints | None:
    """A code from 0 for each distinct row; `None` if no row is a copy of another.

    Rows are no copies when the columns allow so few combinations that they have to repeat. New
    rows will repeat them too, and folds that hid each combination would hide all there is to learn.
    """
    hashes = np.zeros(X.shape[0], dtype=np.uint64)
    for cells in _columns(X):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + cells.hash().to_numpy()
    rows, distinct = len(hashes), pl.Series(hashes).n_unique()
    if distinct == rows:
        return None
    if frames.is_table(X):
        levels = [cells.n_unique() for cells in _columns(X)]
        many_repeats, combined = rows >= 10 * distinct, max(levels, default=0) <= distinct / 2
        grid_is_filled = math.prod(levels) <= 2 * distinct
        if grid_is_filled + many_repeats + combined >= 2:
            return None
    codes = _codes(hashes)
    # Kept whole, such a block would fill one fold, and leave the others unlike the table.
    common = np.bincount(codes)[codes] > max(_COMMON_SHARE * rows, _COMMON_ROWS)
    return _codes(np.where(common, rows + np.arange(rows), codes)) if common.any() else codes


def _columns(X: Any) -> Any:
    """Columns that are equal on two rows just when the rows are."""
    if frames.is_table(X):
        return filter(frames.is_plain, (frames.column(X, at) for at in range(X.shape[1])))
    if sparse.issparse(X):
        return [pl.Series(X @ np.random.default_rng(0).random(X.shape[1]))]
    return _columns(np.asarray(X).reshape(X.shape[0], -1))


def _codes(values: Array) -> Ints:
    """Codes in order of first appearance, so that folds do not depend on the hash function."""
    first = pl.DataFrame({"v": values}).with_row_index().select(pl.col("index").min().over("v"))
    return first.to_series().rank("dense").to_numpy().astype(np.intp) - 1
