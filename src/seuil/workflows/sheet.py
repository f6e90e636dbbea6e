"""The sheet that `seuil sample` writes for a person to label, and how it is recognised later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from seuil.core.arrays import refuse_rows
from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables.header import key
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable

#: The row's place among the pool's rows, from 1, and its chance of being drawn.
POOL_ROW, SAMPLING_RATE = "pool_row", "sampling_rate"
#: How many rows were drawn. Every row repeats it, so that a deleted row shows in any order.
SAMPLE_SIZE = "sample_size"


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


def added_columns(source: OpenedFile) -> list[str]:
    """The columns that `seuil sample` has added to a file, the labels aside. None is a feature."""
    names = (POOL_ROW, SAMPLING_RATE, SAMPLE_SIZE) if is_sheet(source) else ()
    return [source.find(name) for name in names if has_column(source, name)]


def check_one_sheet(sources: Sequence[OpenedFile]) -> None:
    """Refuse what may be several rounds, each of which stands for the whole pool."""
    if len(sources) > 1:
        raise InputError(message("several-rounds", name=SAMPLING_RATE))


def check_filled(table: FileTable, label: str) -> None:
    """Refuse a row left blank. The rows that are hard to label are seldom like the others."""
    if (blank := table.missing(label)).any():
        cure = message("label-every-row")
        refuse_rows(blank.to_numpy(), "missing", message("column", name=label), table.locate, cure)


def check_no_row_deleted(table: FileTable, *, several_sheets: bool) -> None:
    """Refuse a table that is not a whole sheet or, if `several_sheets`, a number of whole ones."""
    sizes = table.numbers(SAMPLE_SIZE).rename("size").drop_nulls()
    counted = sizes.filter(sizes > 0).value_counts().sort("size").rows()
    for size, rows in counted:
        if rows % size:
            numbers = {"rows": f"{rows:.0f}", "size": f"{size:.0f}"}
            key = "sheet-rows-deleted" if rows < size else "sheet-rows-added"
            raise InputError(message(key, name=SAMPLE_SIZE, **numbers))
    if not several_sheets and sum(rows // size for size, rows in counted) > 1:
        raise InputError(message("several-rounds", name=SAMPLING_RATE))
