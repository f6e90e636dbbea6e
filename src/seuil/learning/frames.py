"""The `X` that users bring, read a column at a time and never changed."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from seuil.core.arrays import factorize, is_missing, library
from seuil.core.errors import InputError
from seuil.core.types import Array, Floats, Ints
from seuil.tables.header import find_column


def indexable(X: Any) -> Any:
    """`X` in a form whose rows can be counted and picked."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pl.LazyFrame):
        return X.collect()
    if library(X) in ("pandas", "polars", "pyarrow"):
        return X
    try:
        array = np.asarray(X)
        if array.dtype.kind == "U" and isinstance(X, list | tuple):
            array = np.asarray(X, dtype=object)  # or numbers beside texts would become texts
    except ValueError as error:
        raise InputError("The rows of X have unequal lengths. Pass a table.") from error
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: X holds complex numbers. Pass real ones.")
    if not array.ndim:
        raise InputError(f"X must be a DataFrame or an array, not a {type(X).__name__}.")
    return array


def take(X: Any, rows: Ints) -> Any:
    """The rows at these positions."""
    if library(X) in ("pandas", "pyarrow"):
        return X.take(rows)
    return X[rows]


def is_table(X: Any) -> bool:
    """Whether `X` has rows and columns that are all stored, unlike texts or a sparse matrix."""
    return len(X.shape) == 2 and not sparse.issparse(X)


def column_names(X: Any) -> list[str] | None:
    """The names of the columns, or `None` if they go by position."""
    given = list(getattr(X, "column_names", getattr(X, "columns", ())))
    if given == list(range(len(given))):
        return None
    names = [str(name) for name in given]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f'X has several columns named "{twice}". Give each its own name.')
    return names


def locate(
    wanted: Sequence[str], trained: Sequence[str], given: Sequence[str], what: str
) -> list[int]:
    """Where the `wanted` columns of the training table are among those `given`.

    Letter case may differ, but one training column never stands in for another.
    """
    positions = {name: at for at, name in enumerate(given)}

    def find(name: str) -> int:
        found = name if name in positions else find_column(name, given, what)
        if found != name and found in trained:
            raise InputError(f'{what} has no column "{name}", which is not "{found}". Add it.')
        return positions[found]

    return [find(name) for name in wanted]


def select(X: Any, names: Sequence[str]) -> Any:
    """These columns, in this order. A table whose columns have no names stays as it is."""
    if (given := column_names(X)) is None or given == list(names):
        return X
    positions = locate(names, names, given, "X")
    if library(X) == "pandas":
        return X.iloc[:, positions]
    return X.select(positions) if library(X) == "pyarrow" else X[:, positions]


def is_plain(cells: pl.Series) -> bool:
    """Whether each cell is one value, unlike a list or bytes."""
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary))


def column(X: Any, position: int) -> pl.Series:
    """One column of a table."""
    source = library(X)
    if source == "polars":
        # Polars reads a name such as "^a$" as a pattern.
        return X.to_series(position).alias("")  # type: ignore[no-any-return]
    if source == "pyarrow":
        return pl.Series("", X.column(position))
    if source != "pandas":
        return _from_array(X[:, position])
    values = X.iloc[:, position]
    if getattr(values.dtype, "tz", None):
        values = values.dt.tz_convert(None)
    if values.dtype.kind in "OUS":
        try:
            codes, distinct = factorize(values, "X", keep_missing=True)
        except (InputError, NotImplementedError):  # lists, in Python's form or Arrow's
            return pl.Series(values.tolist(), dtype=pl.Object)
        cells = _from_objects(distinct)
        declared = values.dtype.name == "category" and cells.dtype != pl.Boolean
        return (cells.cast(pl.String).cast(pl.Categorical) if declared else cells).gather(codes)
    if isinstance(values.dtype, np.dtype) or values.dtype.kind in "mM":
        return _from_array(values.to_numpy())
    cells = pl.Series(values.to_numpy(dtype=np.float64, na_value=np.nan), nan_to_null=True)
    return cells.cast(pl.Boolean) if values.dtype.kind == "b" else cells


def _from_array(values: Array) -> pl.Series:
    kind = values.dtype.kind
    if kind in "OS":
        return _from_objects(values.tolist())
    if kind in "mM":
        return pl.Series(values.astype(f"{kind}8[us]"))
    return pl.Series(values.astype(np.float64) if kind == "f" else values)


def _from_objects(items: Sequence[Any]) -> pl.Series:
    """Python values as one type: text, if they are of several."""
    if not all(isinstance(item, Hashable) for item in items):
        return pl.Series(items, dtype=pl.Object)
    plain = [None if is_missing(v) else v.item() if isinstance(v, np.number) else v for v in items]
    kinds = {type(value) for value in plain if value is not None}
    if kinds and kinds <= {int, float}:
        return pl.Series(np.array(plain, dtype=np.float64), nan_to_null=True)
    if len(kinds) == 1 and is_plain(cells := pl.Series(plain, strict=False)):
        return cells
    texts = (f"{v:.15g}" if isinstance(v, float) else v and str(v) for v in plain)
    return pl.Series([None if text is None else str(text) for text in texts], dtype=pl.String)


def moved(X: Any, positions: Sequence[int], shifts: Floats) -> Any:
    """A table whose last rows are shifted along some columns of numbers. It may change `X`."""
    start = X.shape[0] - len(shifts)
    source = library(X)
    if source == "numpy" and X.dtype.kind in "biu":
        X = X.astype(np.float64)
    for position, shift in zip(positions, shifts.T, strict=True):
        values = column(X, position).cast(pl.Float64).to_numpy() + np.pad(shift, (start, 0))
        cells = pl.Series(values, nan_to_null=True)
        if source == "numpy":
            X[:, position] = values
        elif source == "pandas":
            X.isetitem(position, values)
        elif source == "polars":
            X = X.with_columns(cells.alias(X.columns[position]))
        else:
            X = X.set_column(position, X.column_names[position], cells.to_arrow())
    return X
