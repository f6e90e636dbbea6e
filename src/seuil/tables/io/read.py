"""The one reader behind every command."""

import math
import os
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from seuil.core.errors import InputError
from seuil.core.types import PathName
from seuil.tables.header import quoted
from seuil.tables.io.chunk import Part, Reading
from seuil.tables.io.formats import open_file
from seuil.tables.io.paths import expand
from seuil.tables.io.source import Source
from seuil.tables.io.table import Table
from seuil.tables.missing import SPACES
from seuil.tables.options import DEFAULTS, ReadOptions

Sources = PathName | Source | Sequence[PathName | Source]


def open_sources(
    sources: Sources, *, columns: Collection[str] = (), options: ReadOptions = DEFAULTS
) -> list[Source]:
    """Open files, folders, patterns or "-", and read their headers.

    `columns` are names to look for, which tell the header from a title above it.
    """
    items = [sources] if isinstance(sources, str | os.PathLike | Source) else list(sources)
    opened = [item for item in items if isinstance(item, Source)]
    names = [item for item in items if not isinstance(item, Source)]
    paths = expand(names) if names or not opened else []
    return opened + [source for path in paths for source in open_file(path, columns, options)]


def read_table(
    sources: Sources,
    *,
    columns: Sequence[str] = (),
    numbers: Collection[str] = (),
    others: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Table:
    """Read `columns`, which must exist, and all the others too if `others` or if none is named.

    Columns named in `numbers` are read too, and parsed on the way when they hold plain numbers.
    That is quicker for labels, scores and weights, but loses their spelling.
    """
    reading, plans = _plan(sources, [*columns, *numbers], others, options)
    parts = []
    for source, names in zip(reading.sources, plans, strict=True):
        frame = source.read(list(names), [source.find(name) for name in numbers])
        parts.append(_without_empty_rows(Part(reading, source, frame.rename(names))))
    if not (filled := [part for part in parts if part.frame.height]):
        raise no_rows(reading.sources[0])
    for part in filled:
        _refuse_totals(part)
    return Table(filled)


def read_batches(
    sources: Sources,
    *,
    columns: Sequence[str] = (),
    numbers: Collection[str] = (),
    others: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Iterator[Table]:
    """The rows of `read_table` a few at a time, in memory that does not grow with the files."""
    reading, plans = _plan(sources, [*columns, *numbers], others, options)
    empty = True
    for source, names in zip(reading.sources, plans, strict=True):
        start = 0
        for frame in source.batches(list(names), [source.find(name) for name in numbers]):
            part = _without_empty_rows(Part(reading, source, frame.rename(names), start))
            start += frame.height
            if part.frame.height:
                empty = False
                _refuse_totals(part)
                yield Table([part])
    if empty:
        raise no_rows(reading.sources[0])


def _plan(
    sources: Sources, wanted: Sequence[str], others: bool, options: ReadOptions
) -> tuple[Reading, list[dict[str, str]]]:
    """For each file, the columns to read, and the name that the first file gives to each."""
    opened = open_sources(sources, columns=wanted, options=options)
    first = opened[0]
    names = list(dict.fromkeys(first.find(name) for name in wanted))
    everything = others or not wanted
    if everything:
        names = first.columns
    plans = [dict(zip(names, names, strict=True))]
    for source in opened[1:]:
        plan = {source.find(name): name for name in names}
        extra = [name for name in source.columns if name not in plan] if everything else []
        if extra or len(plan) < len(names):
            raise InputError(
                f"{source.name} and {first.name} do not have the same columns: see "
                f"{quoted(extra or [name for name in names if name not in plan.values()])}. "
                "Give them the same header, or read them one at a time."
            )
        plans.append(plan)
    return Reading(opened, options), plans


def _without_empty_rows(part: Part) -> Part:
    """A row with nothing in any cell is spacing, not data, in the formats that people type."""
    source, frame = part.source, part.frame
    if not source.has_spacing:
        return part
    empty = pl.repeat(True, 1, eager=True)
    for cells in sorted(frame.iter_columns(), key=lambda cells: cells.dtype == pl.String):
        if cells.dtype != pl.String and not cells.has_nulls():
            return part
        empty = empty & cells.to_frame().select(_is_empty(cells.name, cells.dtype)).to_series()
        if not empty.any():
            return part
    if frame.width < len(source.columns):
        memory = part.reading.shown
        if (source, "empty rows") not in memory:
            schema = source.scan().collect_schema()
            whole = pl.all_horizontal(_is_empty(name, schema[name]) for name in source.columns)
            memory[source, "empty rows"] = source.query(whole).to_series()
        empty = memory[source, "empty rows"].slice(part.start, frame.height)
    return part.filter(~empty)


def _refuse_totals(part: Part) -> None:
    """The word alone could be a company's name: the last row must also hold a column's sum."""
    if part.start or not part.source.ends_in_total:
        return
    for name in part.frame.columns:
        values = Table([part]).features(set(part.frame.columns) - {name}, strict=False).to_series()
        if values.dtype.is_numeric() and len(values) > 3 and values[-1]:
            above = values.head(-1).cast(pl.Float64)
            if math.isclose(values[-1], above.sum(), rel_tol=1e-4) and above.abs().gt(0).sum() > 1:
                raise InputError(
                    f"{part.locate(len(values) - 1)} is a row of totals, not a case. Delete it."
                )


def _is_empty(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.String:
        return (pl.col(name).str.strip_chars(SPACES + "\x1a") == "").fill_null(True)
    return pl.col(name).is_null()


def no_rows(source: Source) -> InputError:
    return InputError(f"{source.name} has a header but no rows. Check the export.")
