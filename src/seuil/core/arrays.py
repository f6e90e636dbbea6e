"""Lists and NumPy, pandas, Polars or Arrow columns, as checked NumPy arrays."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.types import Array, ArrayLike, Bools, Ints

Locate = Callable[[int], str]


def row_number(row: int) -> str:
    """How the library names a row: by its position, from 0."""
    return f"row {row}"


def library(values: Any) -> str:
    """The package that a column's type comes from."""
    return type(values).__module__.partition(".")[0]


def has_index(values: Any) -> bool:
    """Whether a column is a pandas object, or an instance of a subclass."""
    return hasattr(type(values), "iloc")


def is_dask(values: Any) -> bool:
    """Whether this is a Dask frame, column or array."""
    return hasattr(type(values), "__dask_graph__")


def computed(values: Any) -> Any:
    """A Dask frame, column or array as a pandas or NumPy one. Any other value is unchanged."""
    return values.compute() if is_dask(values) else values


def refuse_rows(bad: Bools, what: str, name: str, locate: Locate, cure: str) -> NoReturn:
    """Raise the error that names how many rows are `bad`, and the first one."""
    count, first = int(np.count_nonzero(bad)), locate(int(bad.argmax()))
    raise bad_values(name, count, what, first, cure)


def bad_values(name: str, count: int, what: str, first: str, cure: str) -> InputError:
    """The error for `count` values of a column. `what` is the key of an adjective: "missing"."""
    key, what = ("one-bad-value", what) if count == 1 else ("bad-values", f"{what}-plural")
    values = {"name": name, "count": count, "first": first, "cure": cure}
    return InputError(message(key, what=message(what), **values))


def refuse_missing(missing: Bools, name: str, locate: Locate) -> NoReturn:
    """Raise the error for missing values."""
    refuse_rows(missing, "missing", name, locate, message("fill-in"))


def as_array(values: ArrayLike, name: str) -> Array:
    """Any column as an array, without a copy where its library allows. `(n, 1)` is flattened."""
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    values = computed(values)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        values = np.where(values.mask, None, values.data)  # type: ignore[call-overload]
    elif isinstance(values, set | frozenset | Mapping | str):
        raise InputError(f"{name} must be a list or a column, not a {type(values).__name__}.")
    elif library(values) == "polars" and hasattr(values, "dtype"):
        # NumPy has no 128-bit integers, and Polars is slow to answer `asarray`.
        values = values.to_list() if "Int128" in type(values.dtype).__name__ else values.to_numpy()
    elif hasattr(type(values), "detach"):  # a PyTorch tensor, perhaps with a gradient
        values = values.detach().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    try:
        array = np.asarray(values)
        if array.dtype.kind == "U" and isinstance(values, list | tuple):
            array = np.asarray(values, dtype=object)  # or a NaN among texts would become "nan"
    except ValueError as error:
        raise InputError(f"{name} holds items of unequal lengths. Pass one value a row.") from error
    except RuntimeError as error:  # PyTorch's, for a list of tensors that need a gradient
        raise InputError(f"{name} is a list of tensors. Join them into one first.") from error
    if array.ndim == 0:
        raise InputError(f"{name} must be a list or a column, not a {type(values).__name__}.")
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) and _are_vectors(array):
        return as_array(array.tolist(), name)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _are_vectors(items: Array) -> bool:
    """Whether each item is a list of floats, all of one length, as class probabilities are."""
    first = items[0]
    is_sequence = isinstance(first, list) or (isinstance(first, np.ndarray) and first.ndim == 1)
    if not (is_sequence and len(first)):
        return False
    same_shape = (type(item) is type(first) and len(item) == len(first) for item in items)
    return isinstance(first[0], float | np.floating) and all(same_shape)


def one_dimension(array: Array, name: str) -> Array:
    """The array, provided that it has one value a row."""
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}. Pass one value a row.")
    return array


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, which cannot be compared."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def numbers(array: Array, name: str, locate: Locate) -> Array:
    """Real numbers with none missing, in a 64-bit type or float32, each one unchanged."""
    array = one_dimension(array, name)
    kind = array.dtype.kind
    if kind == "O":
        array = _from_objects(array, name, locate)
    elif kind in "biu":
        return array if array.dtype == np.uint64 else array.astype(np.int64, copy=False)
    elif "float" in array.dtype.name and array.itemsize < 4:  # bfloat16 and similar types, from JAX
        array = array.astype(np.float32)
    elif kind != "f":
        example = f" such as {array[0].item()!r}" if len(array) else ""
        raise InputError(f"{name} must hold real numbers, not values{example}. Convert it first.")
    elif array.dtype.char not in "fd" or not array.dtype.isnative:
        array = array.astype(np.float64)
    if len(array) and (top := np.maximum.reduce(array)) != top:
        refuse_missing(np.isnan(array), name, locate)
    return array


def _from_objects(array: Array, name: str, locate: Locate) -> Array:
    items = array.tolist()
    if all(type(item) is int and abs(item) < 2**63 for item in items):
        return array.astype(np.int64)
    non_numeric = np.array([not (hasattr(item, "__float__") or is_missing(item)) for item in items])
    if non_numeric.any():
        cure = message("convert-to-numbers", value=items[non_numeric.argmax()])
        refuse_rows(non_numeric, "non-numeric", name, locate, cure)
    return np.array([np.nan if is_missing(item) else float(item) for item in items])


def factorize(
    values: ArrayLike, name: str, locate: Locate = row_number, *, keep_missing: bool = False
) -> tuple[Ints, list[Any]]:
    """Each row's index among the column's distinct values, and those in order of appearance.

    Missing values are an error or, with `keep_missing`, one last value: `None`.
    """
    source = library(values := computed(values))
    try:
        if source == "pandas" and hasattr(values, "factorize"):
            codes, uniques = values.factorize()
            distinct = [*uniques.tolist(), None] if (codes < 0).any() else uniques.tolist()
        elif source in ("polars", "pyarrow") and not hasattr(type(values), "columns"):
            codes, distinct = _factorize_arrow(values)
        else:
            codes, distinct = _factorize_array(one_dimension(as_array(values, name), name))
        hash(tuple(distinct[:2]))
    except TypeError as error:
        raise InputError(f"{name} holds lists or other compounds. Pass one value a row.") from error
    missing = np.fromiter(map(is_missing, distinct), bool, len(distinct))
    if not missing.any():
        return codes, distinct
    if not keep_missing:
        refuse_missing(missing[codes], name, locate)
    present = [value for value, absent in zip(distinct, missing, strict=True) if not absent]
    return np.where(missing, len(present), np.cumsum(~missing) - 1)[codes], [*present, None]


def _factorize_arrow(values: Any) -> tuple[Ints, list[Any]]:
    import polars as pl

    if (series := pl.Series(values)).dtype.is_nested():
        raise TypeError(series.dtype)
    others = series.ne_missing(series[:1])
    if others.any():
        pair = series[[0, others.arg_max() or 0]]
        if others.sum() == series.eq_missing(pair[1:]).sum():  # two values, which avoids hashing
            return others.to_numpy().view(np.int8), pair.to_list()
    distinct = series.unique(maintain_order=True)
    if series.dtype == pl.String and not series.has_nulls():  # which is twice as quick
        codes = series.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return codes.astype(np.intp), distinct.to_list()
    index = pl.Series(np.arange(len(distinct)))
    return series.replace_strict(distinct, index).to_numpy(), distinct.to_list()


def _factorize_array(array: Array) -> tuple[Ints, list[Any]]:
    if array.dtype.kind != "O":
        if len(array) and (others := array != array[0]).any():
            pair = array[[0, others.argmax()]]
            if np.array_equal(others, array == pair[1]):  # two values, which avoids a sort
                return others.view(np.int8), pair.tolist()
        if (
            array.dtype.kind in "iu"
            and len(array)
            and int(array.max()) - int(array.min()) < len(array)
        ):
            slots = np.subtract(array, array.min(), dtype=np.intp, casting="unsafe")
        else:
            slots = np.unique(array, return_inverse=True)[1]
        first = np.full(slots.max(initial=-1) + 1, len(array))
        np.minimum.at(first, slots, np.arange(len(array)))
        rows = np.sort(first[first < len(array)])
        first[slots[rows]] = np.arange(len(rows))
        return first[slots], array[rows].tolist()
    items = array.tolist()
    index = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(index.__getitem__, items), np.intp, len(items)), list(index)


def _has_rows(column: Any) -> bool:
    return column.ndim > 0 if isinstance(column, np.ndarray) else hasattr(column, "__len__")


def check_aligned(columns: Mapping[str, ArrayLike | None]) -> None:
    """Refuse columns of unequal lengths, and pandas columns whose indexes disagree."""
    in_memory = {name: computed(column) for name, column in columns.items()}
    given = [(name, column) for name, column in in_memory.items() if _has_rows(column)]
    for name, column in given[1:]:
        if len(column) != len(given[0][1]):
            raise InputError(
                f"{given[0][0]} has {len(given[0][1]):,} rows and {name} has {len(column):,}. "
                "Pass the same rows for both: their lengths must be equal."
            )
    indexed = [(name, column.index) for name, column in given if has_index(column)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"The pandas indexes of {indexed[0][0]} and {name} differ, so their rows may not "
                "match. Align them with .reindex(), or pass .to_numpy() to pair them by position."
            )
