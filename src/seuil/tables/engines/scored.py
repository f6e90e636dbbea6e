"""A lazy table's labels, scores and weights, typed alike on every engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.tables.engines.adapters import Engine, Query
from seuil.tables.header import find_column

SCORE, POSITIVE = nw.col("score"), nw.col("positive")
#: Stands for a row that counts once, with weight 1.
ONE = nw.lit(1.0, nw.Float64)


def place_of(name: Any, columns: Sequence[Any]) -> int:
    """Where a column is. Its letter case and surrounding spaces need not match."""
    if not isinstance(name, str | int):
        raise InputError(f"Pass the name of a column of the table, not a {type(name).__name__}.")
    if columns.count(name) > 1:
        raise InputError(f'The table has several columns named "{name}". Rename all but one.')
    if name in columns:
        return columns.index(name)
    names = [str(column) for column in columns]
    return names.index(find_column(str(name), names, "The table"))


def pick(engine: Engine, names: Mapping[str, Any]) -> Query:
    """The columns that the user named, each under the name of its part."""
    columns = engine.columns
    return engine.pick({part: place_of(name, columns) for part, name in names.items()})


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's rows in a lazy table."""

    #: `None` once unpickled: a table stays in the process that opened it.
    source: Engine | None
    #: The user's column for "label" and "score", and for each of the `factors`.
    names: Mapping[str, str]
    origin: Origin
    #: Where the score is a vector of class probabilities, its length and the item to take.
    vector: tuple[int, int] | None = None
    #: Each label value, and whether it is the positive class's.
    classes: Mapping[Any, bool] = field(default_factory=dict)
    #: A column of weights: keep only the rows where it is 0.
    zero_in: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None}

    @property
    def engine(self) -> Engine:
        """The engine that holds the rows."""
        if self.source is None:
            raise InputError(
                "This needs one more pass over the table, and a pickled evaluation holds only its "
                "summary. Use a threshold of its table(), or call seuil.evaluate_frame again."
            )
        return self.source

    @property
    def factors(self) -> list[str]:
        """Those of "weight", "counts" and "sampling_rate" that the rows have."""
        return [part for part in ("weight", "counts", "sampling_rate") if part in self.names]

    def weightless(self) -> Scored:
        """The rows of weight 0, without their weights."""
        names = {part: name for part, name in self.names.items() if part != "weight"}
        return replace(self, names=names, zero_in=self.names["weight"])

    def typed(self, **others: str) -> Query:
        """Every row, unchecked, with the `others` columns too."""
        if self.zero_in is None:
            query = pick(self.engine, {**self.names, **others})
        else:
            query = pick(self.engine, {**self.names, **others, "zero": self.zero_in})
            query = query.filter(nw.col("zero").cast(nw.Float64) == 0)
        schema = query.collect_schema()
        label = nw.col("label")
        if schema["label"] in (nw.Categorical, nw.Enum):
            label = label.cast(nw.String)
        elif schema["label"].is_float():
            label = label.cast(nw.Float64)
        for part in self.factors:
            _check_numeric(schema[part], getattr(self.origin, part))
        factors = (nw.col(part).cast(nw.Float64) for part in self.factors)
        return self.typed_score(query.with_columns(label, *factors), "score")

    def typed_score(self, query: Query, column: str) -> Query:
        """With this model's `column` as 64-bit numbers. A vector stays too, as "vector"."""
        score, dtype = nw.col(column), query.collect_schema()[column]
        if self.vector is not None:
            length, item = self.vector
            query = query.with_columns(vector=score.cast(nw.List(nw.Float64)))
            whole = nw.when(nw.col("vector").list.len() == length).then(nw.col("vector"))
            query = query.with_columns(vector=whole)
            return query.with_columns(nw.col("vector").list.get(item).alias(column))
        _check_numeric(dtype, self.origin.score)
        if dtype == nw.UInt64:
            return query
        fits = dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128))
        return query.with_columns(score.cast(nw.Int64 if fits else nw.Float64))

    def rows(self, **others: str) -> Query:
        """The rows that count, with their class as "positive"."""
        query = self.typed(**others)
        if self.factors:
            query = query.filter(*(nw.col(part) > 0 for part in self.factors))
        positive = nw.lit(False)
        for value in (value for value, verdict in self.classes.items() if verdict):
            positive |= nw.col("label") == nw.lit(value)
        return query.with_columns(positive=positive)

    @property
    def _weight(self) -> nw.Expr:
        """The weight of one row."""
        return self._factor("weight") / self._factor("sampling_rate")

    def _factor(self, part: str) -> nw.Expr:
        return nw.col(part) if part in self.names else ONE

    def measures(self) -> dict[str, nw.Expr]:
        """What each row adds to each of a ranking's sums."""
        weight, counts = self._weight, self._factor("counts")
        sums = {
            "weights": weight * counts,
            "squared_weights": weight * weight * counts,
            "rows": counts,
        }
        if "sampling_rate" in self.names:
            sums["population"] = counts / nw.col("sampling_rate")
        return sums

    def gather(self, query: Query, keys: Sequence[str], **amounts: nw.Expr) -> pl.DataFrame:
        """One pass: for each group, its range of scores, its measures and the sums of `amounts`."""
        weighted = "weight" in self.names or "sampling_rate" in self.names
        if weighted:
            amounts |= self.measures()
        elif "counts" in self.names:
            amounts["rows"] = nw.col("counts")
        counted = [] if "rows" in amounts else [nw.len().alias("rows")]
        query = query.with_columns(**amounts) if amounts else query
        sums = [nw.col(name).sum() for name in amounts]
        ranges = SCORE.min().alias("low"), SCORE.max().alias("high")
        if weighted:
            query = query.with_columns(largest=self._weight)
            sums.append(nw.col("largest").max())
        groups = self.engine.collect(query.group_by(*keys).agg(*ranges, *counted, *sums))
        return groups.with_columns(pl.col("rows").cast(pl.Float64))


def check_flat(dtype: nw.dtypes.DType, name: str) -> None:
    """Refuse a column whose values cannot name a class or a segment."""
    if dtype.is_nested():
        raise InputError(f"{name} holds lists or other compounds. Pass one value a row.")


def _check_numeric(dtype: nw.dtypes.DType, name: str) -> None:
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        raise InputError(f"{name} must hold real numbers, not {dtype} values. Convert it first.")
