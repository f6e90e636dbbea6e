"""A column that holds the probabilities of both classes in each cell."""

import polars as pl

from seuil.core.messages import message
from seuil.tables.cells import RawColumn

#: The fields of a Spark ML vector, as Spark writes it to Parquet and JSON. Type 0 is sparse.
_SPARK_VECTOR = {"type", "size", "indices", "values"}
_SPARSE = 0
_CLASSES = 2


def holds_vectors(column: RawColumn) -> bool:
    """Whether cells are lists, Spark ML vectors, or text such as "[0.9, 0.1]"."""
    dtype = column.raw.dtype
    if isinstance(dtype, pl.Struct):
        return {"type", "values"} <= dtype.to_schema().keys() <= _SPARK_VECTOR
    if dtype == pl.String:
        return str(column.raw.drop_nulls().first()).startswith("[")
    return dtype.is_nested()


def read_vectors(column: RawColumn) -> pl.Series:
    """Each cell's two numbers as an array, or its only number. A missing cell gives null."""
    vectors = _as_lists(column)
    lengths = vectors.list.drop_nulls().list.len()
    width = 1 if (vectors.list.len() == 1).all() else _CLASSES
    unusable = ((lengths != width) | (vectors.list.len() != width)).fill_null(False)
    if unusable.any():
        raise column.error_at(
            unusable,
            message("not-two-numbers", name=column.name),
        )
    return vectors.list.first() if width == 1 else vectors.list.to_array(width)


def _as_lists(column: RawColumn) -> pl.Series:
    cells = column.raw
    if not cells.count():  # a file with no value in this column gives it no type
        return pl.repeat(None, len(cells), dtype=pl.List(pl.Float64), eager=True).alias(cells.name)
    if not holds_vectors(column):
        raise column.error_at(cells.is_not_null(), message("not-a-list"))
    if cells.dtype == pl.String:
        cells = column.present.str.extract_all(r"[^\s,\[\]]+")
    elif isinstance(cells.dtype, pl.Struct):
        cells = _spark_values(cells)
    elif isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    item_type = cells.list.first().dtype
    if item_type.is_nested():
        raise column.error_at(
            cells.is_not_null(),
            message("list-of-objects", name=column.name),
        )
    return cells if item_type.is_float() else cells.cast(pl.List(pl.Float64), strict=False)


def _spark_values(vectors: pl.Series) -> pl.Series:
    """The items of Spark ML vectors. A sparse vector leaves out its zeros."""
    fields = vectors.struct.unnest()
    values = pl.col("values")
    if {"size", "indices"} <= set(fields.columns):
        indices = pl.col("indices").cast(pl.List(pl.Int64))
        items = (
            pl.when(indices.list.contains(at)).then(values.list.get(-at, null_on_oob=True))
            for at in range(_CLASSES)
        )
        dense = pl.concat_list(item.otherwise(0.0) for item in items)
        sparse_pair = (pl.col("type") == _SPARSE) & (pl.col("size") == _CLASSES)
        values = (
            pl.when(sparse_pair)
            .then(dense)
            .when(pl.col("type") == _SPARSE)
            .then(values.list.head(0))
            .otherwise(values)
        )
    return fields.select(values.alias(vectors.name)).to_series()
