"""The sheet that `seuil sample` writes for a person to label, and how it is recognised later."""

from __future__ import annotations

from dataclasses import dataclass

from seuil.tables.header import key
from seuil.tables.io.source import OpenedFile

#: The row's place among the pool's rows, from 1, and its chance of being drawn.
POOL_ROW, SAMPLING_RATE = "pool_row", "sampling_rate"


@dataclass(frozen=True)
class SheetColumns:
    """The pool's column of scores, and how the labels are named and matched to its rows."""

    score: str
    label: str = "label"
    positive: str | None = None
    id: str | None = None


def has_column(source: OpenedFile, name: str) -> bool:
    """Whether a file has this column, in any letter case."""
    return key(name) in map(key, source.columns)


def is_sheet(source: OpenedFile) -> bool:
    """Whether a file has the columns that `seuil sample` adds."""
    return has_column(source, POOL_ROW) and has_column(source, SAMPLING_RATE)
