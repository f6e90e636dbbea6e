"""What a name on the command line refers to: a column, or a field that is nested in one.

"scores.abuse" is a field of an object, and "scores[2]" an item of a list. A leading minus sign, as
in "-points", changes the sign of a score. A column that has exactly the given name always wins.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.tables.header import find_column, key

_POSITION = re.compile(r"\[(\d{1,9})\]")


@dataclass(frozen=True)
class ColumnPath:
    """A stored column, and the field names and list positions that lead to a value inside it."""

    column: str
    steps: tuple[str | int, ...] = ()
    negated: bool = False

    @property
    def name(self) -> str:
        """The path as the file spells its parts."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)
        return "-" * self.negated + self.column + "".join(steps)

    def extract(self, column: pl.Series) -> pl.Series:
        """The cells at the end of the path, from those of the stored column. The sign is kept."""
        for step in self.steps:
            if isinstance(step, str):
                column = column.struct.unnest().get_column(step)
            else:
                items = column.arr if isinstance(column.dtype, pl.Array) else column.list
                column = items.get(step, null_on_oob=True)
        return column.alias(replace(self, negated=False).name) if self.steps else column

    def text(self) -> pl.Expr:
        """Those cells as text, in a query on the file."""
        if not self.steps:
            return pl.col(self.column).cast(pl.String)
        return pl.col(self.column).map_batches(
            lambda column: self.extract(column).cast(pl.String), pl.String, is_elementwise=True
        )


def find_path(
    name: str, columns: Sequence[str], types: Callable[[], Mapping[str, Any]], file: str
) -> ColumnPath:
    """The path that `name` spells, whatever its letter case. `types` gives each column's type."""
    try:
        return ColumnPath(find_column(name, columns, file))
    except InputError:
        if key(name) in map(key, columns):  # several columns match
            raise
    if name.startswith("-") and not name.startswith("--"):
        return replace(find_path(name[1:], columns, types, file), negated=True)
    paths = _nested_paths(columns, types(), list(map(int, _POSITION.findall(name))))
    return paths[find_column(name, list(paths), file)]


def _nested_paths(
    columns: Sequence[str], types: Mapping[str, Any], positions: Sequence[int]
) -> dict[str, ColumnPath]:
    """Every column and nested field, by name. Successive lists are entered at `positions`."""
    paths: dict[str, ColumnPath] = {}
    pending = [(ColumnPath(column), types[column], positions) for column in columns]
    for path, dtype, remaining in pending:  # grows as fields are found
        paths.setdefault(path.name, path)
        children = [(field.name, field.dtype, remaining) for field in getattr(dtype, "fields", ())]
        if isinstance(dtype, pl.List | pl.Array) and remaining:
            children = [(remaining[0], dtype.inner, remaining[1:])]
        for step, child_type, unused in children:
            pending.append((replace(path, steps=(*path.steps, step)), child_type, unused))
    return paths
