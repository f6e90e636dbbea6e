"""Convert new rows to the library, columns and types that a user's estimator was trained on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import has_index, library
from seuil.core.errors import InputError
from seuil.core.forks import refuse_after_fork
from seuil.learning.encoding import locate
from seuil.learning.examples import indexable, is_records, is_table
from seuil.tables.columns import as_table, column_names
from seuil.tables.kinds import read_as


@dataclass(frozen=True)
class InputSchema:
    """The library and the columns of a training table, as plain values that skops can store."""

    library: str
    #: For each column by name: "number", "date", "category", a list of categories, or "other".
    kinds: dict[str, Any]

    @classmethod
    def of(cls, X: Any) -> InputSchema | None:
        """`None` if the columns have no names."""
        if not is_table(X) or (names := column_names(X)) is None:
            return None
        if has_index(X):
            known = dict.fromkeys("iufb", "number") | {"M": "date"}
            kinds = [
                dtype.categories.tolist()
                if dtype.name == "category"
                else known.get(dtype.kind, "other")
                for dtype in X.dtypes
            ]
            return cls("pandas", dict(zip(names, kinds, strict=True)))
        return cls(library(X), {c.name: _kind(c.dtype) for c in as_table(X[:0])})

    def conform(self, X: Any) -> Any:
        """Select the training columns, in their order. Unnamed columns are left as they are."""
        if is_records(X):
            return self._from_records(X)
        return self._select_columns(indexable(X))

    def _select_columns(self, X: Any) -> Any:
        names = list(self.kinds)
        if not is_table(X) or (given := column_names(X)) is None or given == names:
            return X
        positions = locate(names, names, given, "X")
        if has_index(X):
            respelled = {given[at]: name for at, name in zip(positions, names, strict=True)}
            return X.iloc[:, positions].rename(columns=respelled)
        return X.select(positions) if library(X) == "pyarrow" else X[:, positions]

    def _from_records(self, records: Any) -> Any:
        if self.library != "pandas":
            refuse_after_fork()
            columns = zip(self._select_columns(as_table(records)), self.kinds.items(), strict=True)
            table = pl.DataFrame({name: _cast(cells, kind) for cells, (name, kind) in columns})
            return table.to_arrow() if self.library == "pyarrow" else table
        # By pandas alone, which works in the forked workers of a web server.
        pd = import_module("pandas")
        one_row = isinstance(records, Mapping) and not all(map(np.ndim, records.values()))
        frame = self._select_columns(pd.DataFrame([records] if one_row else records))
        readers = {"number": pd.to_numeric, "date": pd.to_datetime, "other": lambda cells: cells}
        for name, kind in self.kinds.items():
            cells = frame[name]
            try:
                frame[name] = (
                    pd.Categorical(cells.where(cells.isin(kind)), kind)
                    if isinstance(kind, list)
                    else readers[kind](cells)
                )
            except (ValueError, TypeError) as error:
                raise InputError(f'Column "{name}" must hold a {kind}: {error}') from error
        return frame


def _kind(dtype: pl.DataType) -> Any:
    if isinstance(dtype, pl.Enum):
        return dtype.categories.to_list()
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "category" if dtype == pl.Categorical else "number" if dtype.is_numeric() else "other"


def _cast(cells: pl.Series, kind: Any) -> pl.Series:
    if kind in ("number", "date", "other"):
        return cells if kind == "other" else read_as(cells, kind)
    categories = pl.Categorical() if kind == "category" else pl.Enum(kind)
    return read_as(cells, "category").cast(categories, strict=False)
