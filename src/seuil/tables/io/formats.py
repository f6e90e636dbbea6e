"""Recognise a file's format by its first bytes, since suffixes are often missing or wrong."""

import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from seuil.core.errors import InputError
from seuil.tables.io.delimited import Delimited
from seuil.tables.io.local_file import Stored, as_utf8, detect_encoding, unpack
from seuil.tables.io.source import Source, reading
from seuil.tables.options import ReadOptions

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?((```|//).*\n)*\s*(\[\s*)?\{\s*"')


def open_file(path: Path, wanted: Collection[str], options: ReadOptions) -> list[Source]:
    """The tables in a file: one, unless it is an archive."""
    with reading(str(path)):
        return [_open(stored, wanted, options) for stored in unpack(path)]


def _open(stored: Stored, wanted: Collection[str], options: ReadOptions) -> Source:
    magic = stored.head(8)
    if not magic:
        raise InputError(f"{stored.name} is empty. It needs a header and at least one row.")
    if magic.startswith(b"PAR1"):
        # Spark and its kin move a column out of the files and into folders such as "year=2024".
        partitioned = bool(re.fullmatch(r"\w+=.+", stored.path.parent.name))
        cells = pl.scan_parquet(stored.path, glob=False, hive_partitioning=partitioned)
        return Source(stored, cells)
    if magic.startswith(b"ARROW1"):
        return Source(stored, pl.scan_ipc(stored.path, glob=False))
    if magic.startswith(b"\xff\xff\xff\xff"):
        return Source(stored, pl.read_ipc_stream(stored.path).lazy())
    if magic.startswith(_WORKBOOK):
        from seuil.tables.io.workbook import Sheet

        return Sheet(stored, wanted, options.sheet)
    encoding = options.encoding or detect_encoding(stored)
    text = as_utf8(stored, encoding)
    if _JSON.match(text.head(4096)):
        from seuil.tables.io.records import Records

        return Records(text)
    return Delimited(text, encoding, wanted)
