"""Any table as a Polars DataFrame, and any column as a Series. The cells keep their meaning."""

import datetime as dt
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import as_array, computed, has_index, is_missing, library, one_dimension
from seuil.core.errors import InputError
from seuil.core.types import Array, ArrayLike


def as_table(table: Any, what: str = "X") -> pl.DataFrame:
    """A frame of any library, an array, a dict of columns, one row as a dict, or a list of dicts.

    Columns that have no name are `x0`, `x1`... Messages call the table `what`.

    >>> as_table([{"age": 31, "town": "Nantes"}, {"age": None}]).rows()
    [(31, 'Nantes'), (None, None)]
    """
    if isinstance(table, pl.DataFrame):
        return table
    table = computed(table)
    named = _named_columns(table, what)
    if named is None:
        named = [(None, cells) for cells in _matrix(table, what).T]
    names = _names([name for name, _ in named], what) or [f"x{at}" for at in range(len(named))]
    columns = [as_series(cells, name) for name, (_, cells) in zip(names, named, strict=True)]
    if odd := [cells for cells in columns if len(cells) != len(columns[0])]:
        raise InputError(
            f'The columns of {what} have unequal lengths: "{names[0]}" has {len(columns[0]):,} '
            f'rows and "{odd[0].name}" has {len(odd[0]):,}. Pass the same rows for all.'
        )
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def column_names(table: Any, what: str = "X") -> list[str] | None:
    """The names that a table gives its columns, or `None` if they go by position."""
    if isinstance(table, pl.DataFrame):
        return table.columns
    if has_index(table) and table.ndim == 2:
        return _names(list(table.columns), what)
    return _names([name for name, _ in _named_columns(table, what) or ()], what)


def _names(given: list[Any], what: str) -> list[str] | None:
    if given == list(range(len(given))) or all(name is None for name in given):
        return None
    names = [str(name) for name in given]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f'{what} has several columns named "{twice}". Give each its own name.')
    return names


def _named_columns(table: Any, what: str) -> list[tuple[Any, ArrayLike]] | None:
    if isinstance(table, np.ndarray):
        return [(name, table[name]) for name in table.dtype.names or ()] or None
    if isinstance(table, list | tuple):
        if not (table and all(isinstance(row, Mapping) for row in table)):
            return None
        names = dict.fromkeys(name for row in table for name in row)
        return [(name, _from_objects([row.get(name) for row in table])) for name in names]
    if isinstance(table, Mapping):
        if hasattr(table, "toarray"):  # SciPy's dictionary of keys
            return None
        if all(map(_is_column, table.values())):
            return list(table.items())
        return _named_columns([table], what)
    if isinstance(table, pl.Series) or (has_index(table) and table.ndim == 1):
        return [(table.name or None, table)]
    if has_index(table):  # Narwhals would need Arrow, which refuses a column of mixed objects
        return list(table.items())
    if hasattr(table, "column_names"):
        return list(zip(table.column_names, table.columns, strict=True))
    import narwhals as nw

    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect("polars")
    return [(c.name, c) for c in frame.to_polars()] if isinstance(frame, nw.DataFrame) else None


def _is_column(value: Any) -> bool:
    sized = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)
    return sized and getattr(value, "ndim", 1) > 0


def _matrix(table: Any, what: str) -> Array:
    if isinstance(table, list | tuple) or hasattr(table, "__array__"):
        array = as_array(table, what)
        if array.ndim <= 2:
            return array if array.ndim == 2 else array[:, np.newaxis]
    raise InputError(
        f"{what} must be a table: a DataFrame, a dict of columns, or a dense array with a line "
        f"for each row. Convert this {type(table).__name__} to one of those."
    )


def as_series(values: ArrayLike, name: str) -> pl.Series:
    """One column of any library, under this name.

    Objects of several types become text, a pandas Categorical becomes an Enum in the same order,
    and a period its first moment.

    >>> as_series([1, "2A", None], "code").to_list()
    ['1', '2A', None]
    """
    values = computed(values)
    if isinstance(values, pl.Series):
        cells = values
    elif library(values) == "pyarrow" and not hasattr(values, "columns"):
        cells = pl.Series(values)
    elif hasattr(values, "isna") and values.ndim == 1:
        cells = _from_pandas(getattr(values, "array", values))
    elif isinstance(values, list | tuple) and not any(map(_is_column, values[:1])):
        cells = _from_objects(values)
    else:
        cells = _from_array(one_dimension(as_array(values, name), name), name)
    return cells if cells.name == name else cells.alias(name)


def is_plain(cells: pl.Series) -> bool:
    """Whether each cell is one value, unlike a list or bytes."""
    dtype = cells.dtype
    return not (dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary))


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as a spreadsheet shows them: a typed column's code 44.0 is a CSV file's "44"."""
    dtype = cells.dtype
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Duration):
        return cells.dt.to_string()
    return cells if isinstance(dtype, pl.String) else cells.cast(pl.String)


def join(pieces: Sequence[pl.Series]) -> pl.Series:
    """One column from those of several files, as text if their kinds differ."""
    if len(pieces) == 1:
        return pieces[0]
    types = {piece.dtype for piece in pieces if piece.count()}
    if len(types) <= 1:
        dtype = types.pop() if types else pieces[0].dtype
        return pl.concat([piece if piece.count() else piece.cast(dtype) for piece in pieces])
    if not (all(t.is_numeric() for t in types) or all(t in (pl.Date, pl.Datetime) for t in types)):
        pieces = [as_text(piece) for piece in pieces]
    frames = [piece.to_frame("cell") for piece in pieces]
    return pl.concat(frames, how="vertical_relaxed").to_series().alias(pieces[0].name)


def _from_pandas(values: Any) -> pl.Series:
    """The array under a pandas column."""
    dtype = values.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(values.__arrow_array__())
    if dtype.name == "category":
        return _from_codes(values.codes, dtype.categories)
    if dtype.name.startswith("period"):
        return _from_array(values.to_timestamp().to_numpy())
    if getattr(dtype, "tz", None):
        utc = _from_array(values.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        try:
            return utc.dt.convert_time_zone(str(dtype.tz))
        except pl.exceptions.PolarsError:  # a zone with no standard name
            return _from_objects(values.tolist())
    if dtype.kind in "iub" and hasattr(dtype, "na_value"):
        cells = pl.Series(values.to_numpy(dtype.numpy_dtype, na_value=0))
        return cells.set(pl.Series(values.isna()), None)
    if dtype.kind == "f" and hasattr(dtype, "na_value"):
        return _from_array(values.to_numpy(np.float64, na_value=np.nan))
    return _from_array(np.asarray(values))


def _from_codes(codes: Array, categories: Any) -> pl.Series:
    """A pandas Categorical: an Enum, unless its categories are booleans or times."""
    texts = categories.tolist()
    positions = np.where(codes < 0, len(texts), codes.astype(np.intp))
    if not all(type(text) is str for text in texts):
        levels = _from_pandas(categories.array)
        if levels.dtype == pl.Boolean or levels.dtype.is_temporal() or not is_plain(levels):
            return levels.extend_constant(None, 1)[positions]
        texts = as_text(levels).to_list()
    return pl.Series([*texts, None], dtype=pl.Enum(list(dict.fromkeys(texts))))[positions]


def _from_array(values: Array, name: str = "A column") -> pl.Series:
    kind = values.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: {name} holds complex numbers.")
    if kind in "mM":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind == "f" and values.dtype.char not in "fd":
        values = values.astype(np.float64)
    if kind in "biuf":
        return pl.Series(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    return _from_objects(values.tolist())


def _from_objects(items: Sequence[Any]) -> pl.Series:
    """Python values as one type: text, if they are of several."""
    types = set(map(type, items)) - {type(None)}
    if types <= {str} or types in ({bool}, {float}):
        return pl.Series(items, dtype=None if types else pl.String)
    if not all(issubclass(kind, Hashable) and kind is not tuple for kind in types):
        return pl.Series(items, dtype=pl.Object)
    values: list[Any] = [
        value if type(value) is str else _to_python_scalar(value) for value in items
    ]
    types = set(map(type, values)) - {type(None)}
    if types == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values, dtype=pl.Int64)
    if float in types and types <= {int, float}:
        return pl.Series(np.array(values, dtype=np.float64), nan_to_null=True)
    if len(types) == 1 and types <= {str, bool, bytes, dt.date, dt.datetime, dt.time, dt.timedelta}:
        return pl.Series(values)
    texts = [f"{v:.15g}" if type(v) is float else None if v is None else str(v) for v in values]
    return pl.Series(texts, dtype=pl.String)


def _to_python_scalar(value: Any) -> Any:
    """A value of NumPy or pandas as Python's own, and any missing one as `None`."""
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, dt.datetime):
        # As text, each moment keeps its own offset, where a column has one zone.
        return str(value) if value.tzinfo else dt.datetime.combine(value.date(), value.time())
    return value.to_pytimedelta() if hasattr(value, "to_pytimedelta") else value
