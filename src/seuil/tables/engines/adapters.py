"""The operations that Narwhals cannot express in one way for Polars, DuckDB and Spark."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl

from seuil.core.types import Array

Query: TypeAlias = "nw.LazyFrame[Any]"
#: A lazy table with no more rows than this is collected whole.
WHOLE_ROWS = 200_000


class Engine(ABC):
    """A user's lazy table. Its own column names never reach a query: they are picked by place."""

    def __init__(self, table: Any) -> None:
        self.table = table

    @property
    def columns(self) -> list[str]:
        """The table's column names."""
        return list(self.table.columns)

    @abstractmethod
    def pick(self, places: Mapping[str, int]) -> Query:
        """The columns at these places, under new names."""

    @abstractmethod
    def look_up(self, query: Query, tables: Mapping[str, Array]) -> Query:
        """A new column for each table, with the item that the column "index" points to."""

    @abstractmethod
    def about_distinct(self, query: Query, column: str) -> int:
        """Roughly how many values a column has, in constant memory."""

    @abstractmethod
    def numbered(self, query: Query) -> Query | None:
        """With each row's place as "row", unless the engine's rows have no order."""

    def without_statistics(self, query: Query) -> Query:
        """The same rows, of which the engine will look at every value."""
        return query

    def collect(self, query: Query) -> pl.DataFrame:
        """Run a query whose result is small."""
        result: pl.DataFrame = query.collect("polars").to_native()
        return result


class Polars(Engine):
    """A LazyFrame, on the streaming engine."""

    @property
    def columns(self) -> list[str]:
        return list(self.table.collect_schema())

    def pick(self, places: Mapping[str, int]) -> Query:
        return _query(self.table.select(pl.nth(i).alias(name) for name, i in places.items()))

    def look_up(self, query: Query, tables: Mapping[str, Array]) -> Query:
        def items(table: Array) -> pl.Expr:
            # Unlike `gather`, this informs the planner that rows can be taken batch by batch.
            series = pl.Series(table)
            return pl.col("index").map_batches(series.gather, series.dtype, is_elementwise=True)

        return _query(query.to_native().with_columns(**{n: items(t) for n, t in tables.items()}))

    def about_distinct(self, query: Query, column: str) -> int:
        count = query.to_native().select(pl.col(column).approx_n_unique())
        return int(self.collect(_query(count)).item())

    def numbered(self, query: Query) -> Query:
        return _query(query.to_native().with_row_index("row"))

    def collect(self, query: Query) -> pl.DataFrame:
        result: pl.DataFrame = query.to_native().collect(engine="streaming")
        return result


class DuckDB(Engine):
    """A relation. Nothing is registered on its connection."""

    def pick(self, places: Mapping[str, int]) -> Query:
        return _query(self.table.select(", ".join(f'#{i + 1} AS "{n}"' for n, i in places.items())))

    def look_up(self, query: Query, tables: Mapping[str, Array]) -> Query:
        from duckdb import ConstantExpression

        types = {"f": "DOUBLE", "i": "BIGINT", "u": "UBIGINT"}
        items = [
            f"""unnest(string_split("{name}", ','))::{types[table.dtype.kind]} AS "{name}" """
            for name, table in tables.items()
        ]
        size = len(next(iter(tables.values())))
        # Only relations of one connection can be joined, so the small one grows from the user's.
        small = (
            self.table.limit(0)
            .aggregate("count(*)")
            .select(*(ConstantExpression(_as_text(t)).alias(name) for name, t in tables.items()))
            .select(", ".join([*items, f'unnest(range({size})) AS "index"']))
        )
        return _query(query.to_native().set_alias("large").join(small.set_alias("small"), "index"))

    def about_distinct(self, query: Query, column: str) -> int:
        return int(query.to_native().aggregate(f"approx_count_distinct({column})").fetchall()[0][0])

    def numbered(self, query: Query) -> Query:
        return _query(query.to_native().select('*, row_number() OVER () - 1 AS "row"'))

    def without_statistics(self, query: Query) -> Query:
        # Parquet's statistics leave NaN out, and DuckDB concludes from them that there is none.
        # It does not carry them through `nextafter`, which here changes no value.
        columns = (
            f'nextafter("{name}", "{name}") AS "{name}"' if dtype == nw.Float64 else f'"{name}"'
            for name, dtype in query.collect_schema().items()
        )
        return _query(query.to_native().select(", ".join(columns)))


class Spark(Engine):
    """A PySpark DataFrame. Every expression runs in the JVM, so executors need no Python."""

    def pick(self, places: Mapping[str, int]) -> Query:
        from pyspark.sql.types import UserDefinedType

        renamed = self.table.toDF(*(f"c{i}" for i in range(len(self.columns))))

        def column(place: int) -> Any:
            if isinstance(renamed.schema[place].dataType, UserDefinedType):
                from pyspark.ml.functions import vector_to_array

                return vector_to_array(renamed[place])
            return renamed[place]

        return _query(renamed.select([column(i).alias(name) for name, i in places.items()]))

    def look_up(self, query: Query, tables: Mapping[str, Array]) -> Query:
        from pyspark.sql import functions

        def items(table: Array) -> Any:
            kind = "array<double>" if table.dtype.kind == "f" else "array<long>"
            constant = functions.split(functions.lit(_as_text(table)), ",").cast(kind)
            return functions.get(constant, functions.col("index").cast("int"))

        return _query(query.to_native().withColumns({n: items(t) for n, t in tables.items()}))

    def about_distinct(self, query: Query, column: str) -> int:
        from pyspark.sql import functions

        return int(query.to_native().agg(functions.approx_count_distinct(column)).first()[0])

    def numbered(self, query: Query) -> None:
        return None


def engine_of(table: Any) -> Engine | None:
    """The engine of a lazy table; `None` for anything else."""
    kinds = nw.dependencies
    if kinds.is_polars_lazyframe(table):
        return Polars(table)
    if kinds.is_duckdb_relation(table):
        return DuckDB(table)
    if kinds.is_pyspark_dataframe(table) or kinds.is_pyspark_connect_dataframe(table):
        return Spark(table)
    return None


def _query(native: Any) -> Query:
    query: Query = nw.from_native(native)
    return query


def _as_text(table: Array) -> str:
    """Numbers as one text that keeps every digit, which an engine takes far faster than a list."""
    return pl.Series(table).cast(pl.String).str.join(",").item()  # type: ignore[no-any-return]
