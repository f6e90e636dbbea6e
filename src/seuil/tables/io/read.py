"""The one reader behind every command."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.types import PathName
from seuil.tables.cells import SPACES
from seuil.tables.header import quoted
from seuil.tables.io.formats import open_file
from seuil.tables.io.local_file import LocalFile
from seuil.tables.io.paths import expand
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import Chunk, FileTable, Reading
from seuil.tables.io.totals import refuse_totals
from seuil.tables.options import DEFAULTS, ReadOptions

#: Spaces, and the end-of-file mark of MS-DOS.
_BLANKS = SPACES + "\x1a"
Sources = PathName | OpenedFile | Sequence[PathName | OpenedFile]


def open_sources(
    sources: Sources, *, columns: Collection[str] = (), options: ReadOptions = DEFAULTS
) -> list[OpenedFile]:
    """Open files, folders, patterns or "-", and read their headers.

    `columns` are names to look for, which distinguish the header from a title above it.
    """
    items = [sources] if isinstance(sources, str | os.PathLike | OpenedFile) else list(sources)
    opened = [item for item in items if isinstance(item, OpenedFile)]
    names = [item for item in items if not isinstance(item, OpenedFile)]
    paths = expand(names, warn=True) if names or not opened else []
    return opened + [source for path in paths for source in open_file(path, columns, options)]


def read_table(
    sources: Sources,
    *,
    columns: Sequence[str] = (),
    numbers: Collection[str] = (),
    others: bool = False,
    options: ReadOptions = DEFAULTS,
) -> FileTable:
    """Read `columns`, which must exist, and all the others too if `others` or if none is named.

    Columns named in `numbers` are read too, and parsed on the way when they hold plain numbers.
    That is quicker for labels, scores and weights, but loses their spelling.
    """
    reading, plans = _plan(sources, [*columns, *numbers], others, options)
    chunks = []
    for source, names in zip(reading.sources, plans, strict=True):
        frame = source.read(list(names), _stored_columns(source, numbers))
        chunks.append(_without_empty_rows(Chunk(reading, source, frame.rename(names))))
    if not (filled := [chunk for chunk in chunks if chunk.frame.height]):
        raise no_rows(reading.sources[0])
    return FileTable(filled)


def read_batches(
    sources: Sources,
    *,
    columns: Sequence[str] = (),
    numbers: Collection[str] = (),
    others: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Iterator[FileTable]:
    """The rows of `read_table` a few at a time, in memory that does not grow with the files."""
    reading, plans = _plan(sources, [*columns, *numbers], others, options)
    empty = True
    for source, names in zip(reading.sources, plans, strict=True):
        for chunk in map(_without_empty_rows, _chunks(reading, source, names, numbers)):
            if chunk.frame.height:
                empty = False
                yield FileTable([chunk])
    if empty:
        raise no_rows(reading.sources[0])


def read_frame(frame: pl.DataFrame, name: str, options: ReadOptions = DEFAULTS) -> FileTable:
    """A frame in memory, under the rules for files. Messages call it `name`."""
    return read_table(OpenedFile(LocalFile(name, Path()), frame.lazy()), options=options)


def _stored_columns(source: OpenedFile, names: Collection[str]) -> list[str]:
    """The columns to read for `names`, some of which may be fields that are nested in a column."""
    return list(dict.fromkeys(source.path_of(name).column for name in names))


def _chunks(
    reading: Reading, source: OpenedFile, names: dict[str, str], numbers: Collection[str] = ()
) -> Iterator[Chunk]:
    start = 0
    for frame in source.batches(list(names), _stored_columns(source, numbers)):
        yield Chunk(reading, source, frame.rename(names), start)
        start += frame.height


def _plan(
    sources: Sources, wanted: Sequence[str], others: bool, options: ReadOptions
) -> tuple[Reading, list[dict[str, str]]]:
    """For each file, the columns to read, and the name that the first file gives to each."""
    opened = open_sources(sources, columns=wanted, options=options)
    first = opened[0]
    names = _stored_columns(first, wanted)
    everything = others or not wanted
    if everything:
        names = first.columns
    plans = [dict(zip(names, names, strict=True))]
    for source in opened[1:]:
        plan = {source.find(name): name for name in names}
        extra = [name for name in source.columns if name not in plan] if everything else []
        if extra or len(plan) < len(names):
            raise InputError(
                message(
                    "different-columns",
                    file=source.name,
                    other=first.name,
                    columns=quoted(extra or [name for name in names if name not in plan.values()]),
                )
            )
        plans.append(plan)
    reading = Reading(opened, options)
    for source in opened:
        chunks = _chunks(reading, source, {name: name for name in source.columns})
        refuse_totals(source, chunks, anywhere=everything)
    return reading, plans


def _without_empty_rows(chunk: Chunk) -> Chunk:
    """Remove the rows with no value in any column, which CSV files and sheets use as spacing."""
    source, frame = chunk.source, chunk.frame
    if not source.has_spacing:
        return chunk
    if len(source.columns) == 1:
        return _without_final_blank_lines(chunk)
    empty = pl.repeat(True, 1, eager=True)
    for cells in sorted(frame.iter_columns(), key=lambda cells: cells.dtype == pl.String):
        if cells.dtype != pl.String and not cells.has_nulls():
            return chunk
        empty = empty & cells.to_frame().select(_is_empty(cells.name, cells.dtype)).to_series()
        if not empty.any():
            return chunk
    if frame.width < len(source.columns):
        cache = chunk.reading.cache
        if (source, "empty rows") not in cache:
            schema = source.scan().collect_schema()
            whole = pl.all_horizontal(_is_empty(name, schema[name]) for name in source.columns)
            cache[source, "empty rows"] = source.query(whole).to_series()
        empty = cache[source, "empty rows"].slice(chunk.start, frame.height)
    return chunk.filter(~empty)


def _without_final_blank_lines(chunk: Chunk) -> Chunk:
    """In a table of one column an empty row is a missing value, unless no row follows it."""
    source, frame, cache = chunk.source, chunk.frame, chunk.reading.cache
    if not frame.tail(1).select(_is_empty(*next(iter(frame.schema.items())))).to_series().any():
        return chunk
    if (source, "last row") not in cache:
        cell = pl.col(source.columns[0]).cast(pl.String)
        # pandas writes a lone missing value as "", which Polars distinguishes from a blank line.
        written = (cell == "") | (cell.str.strip_chars(_BLANKS) != "")
        cache[source, "last row"] = source.query(pl.arg_where(written).max()).item()
    last_row = cache[source, "last row"]
    positions = pl.int_range(chunk.start, chunk.start + frame.height, eager=True)
    return chunk.filter(positions <= (-1 if last_row is None else last_row))


def _is_empty(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.String:
        return (pl.col(name).str.strip_chars(_BLANKS) == "").fill_null(True)
    return pl.col(name).is_null()


def no_rows(source: OpenedFile) -> InputError:
    return InputError(message("no-rows", file=source.name))
