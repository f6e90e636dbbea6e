"""The rows that balancing drew, as a table of the same library and types as the user's."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import has_index
from seuil.core.types import Array, Ints
from seuil.learning.balancing.samplers import Draw
from seuil.learning.examples import take_rows
from seuil.tables.columns import as_table


def drawn_rows(X: Any, rows: Ints, draw: Draw) -> Any:
    """The balanced rows in the library of `X`. Each column keeps its type."""
    if draw.X is not None:
        return draw.X
    X = take_rows(X, rows[draw.rows])
    if draw.shifts is None:
        return X
    movable, start = draw.load_space().movable, X.shape[0] - len(draw.shifts)
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":
        X[start:, slice(None) if len(movable) == X.shape[1] else movable] += draw.shifts
        return X
    table = as_table(X)
    for position, shift in zip(movable.tolist(), draw.shifts.T, strict=True):
        cells = _shifted(table.to_series(position).alias(""), np.pad(shift, (start, 0)))
        if isinstance(X, np.ndarray):
            X[:, position] = cells.to_numpy()
        elif has_index(X):
            column = X.iloc[:, position]
            X.isetitem(position, type(column)(cells.to_numpy()).astype(column.dtype).array)
        elif isinstance(X, pl.DataFrame):
            X = X.replace_column(position, cells.alias(X.columns[position]))
        else:
            X = X.set_column(position, X.field(position), cells.to_arrow())
    return X


def _shifted(cells: pl.Series, shift: Array) -> pl.Series:
    if cells.dtype.is_float():
        return (cells + pl.Series(shift)).cast(cells.dtype)
    moved = cells.cast(pl.Int128) + pl.Series(shift.round().astype(np.int64))
    return moved.clip(cells.min(), cells.max()).cast(cells.dtype)  # type: ignore[arg-type]
