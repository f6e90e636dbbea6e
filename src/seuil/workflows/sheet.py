"""The sheet that `seuil sample` writes for a person to label, and how it is recognised later."""

from __future__ import annotations

from seuil.tables.header import key
from seuil.tables.io.source import OpenedFile

#: The row's place among the pool's rows, from 1, and its chance of being drawn.
POOL_ROW, SAMPLING_RATE = "pool_row", "sampling_rate"


def has_column(source: OpenedFile, name: str) -> bool:
    """Whether a file has this column, in any letter case."""
    return key(name) in map(key, source.columns)


def is_sheet(source: OpenedFile) -> bool:
    """Whether a file has the columns that `seuil sample` adds."""
    return has_column(source, POOL_ROW) and has_column(source, SAMPLING_RATE)
