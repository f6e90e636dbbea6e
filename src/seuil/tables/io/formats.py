"""Recognise a file's format by its first bytes, since suffixes are often missing or wrong."""

import codecs
import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables.header import check_width
from seuil.tables.io.delimited import Delimited
from seuil.tables.io.local_file import LocalFile, as_utf8, detect_encoding, unpack
from seuil.tables.io.other_formats import SIGNATURE_BYTES, refuse_statistical_file
from seuil.tables.io.source import OpenedFile, in_batches, reading, too_deep
from seuil.tables.options import MAX_COLUMNS, ReadOptions

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_KEY = r'[{,]\s*"[^"]*"\s*:'
_JSON = re.compile(rb'(\xef\xbb\xbf)?((```|//).*\n)*\s*(\[\s*)?\{\s*"')


def open_file(path: Path, wanted: Collection[str], options: ReadOptions) -> list[OpenedFile]:
    """The tables in a file: one, unless it is an archive."""
    with reading(str(path)):
        return [_open(local, wanted, options) for local in unpack(path)]


def _open(local: LocalFile, wanted: Collection[str], options: ReadOptions) -> OpenedFile:
    magic = local.head(SIGNATURE_BYTES)
    if not magic:
        raise InputError(message("empty-file", file=local.name))
    if magic.startswith(b"PAR1"):
        # Spark and its kin move a column out of the files and into folders such as "year=2024".
        partitioned = bool(re.fullmatch(r"\w+=.+", local.path.parent.name))
        cells = pl.scan_parquet(local.path, glob=False, hive_partitioning=partitioned)
        return OpenedFile(local, cells)
    if magic.startswith(b"ARROW1"):
        return OpenedFile(local, pl.scan_ipc(local.path, glob=False))
    if magic.startswith(b"\xff\xff\xff\xff"):
        return OpenedFile(local, pl.read_ipc_stream(local.path).lazy())
    if magic.startswith(_WORKBOOK):
        from seuil.tables.io.workbook_reader import Sheet

        return Sheet(local, wanted, options.sheet)
    refuse_statistical_file(magic, local.name)
    encoding = options.encoding or detect_encoding(local)
    text = as_utf8(local, encoding)
    if _JSON.match(text.head(4096)):
        return Records(text)
    return Delimited(text, encoding, wanted)


class Records(OpenedFile):
    """JSON Lines, or an array of objects. Types are inferred from every record."""

    unit = "record"

    def __init__(self, local: LocalFile) -> None:
        try:
            cells = _scan(local)
        except pl.exceptions.PolarsError:
            local = LocalFile.temporary(local.name, _normalized_json_lines(local))
            cells = _scan(local)
        super().__init__(local, cells)

    def about_rows(self) -> int:
        return self._local.about_lines()

    def batches(
        self, columns: Sequence[str], numbers: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Read from a typed copy, since each slice of the JSON would be parsed from the start."""
        with reading(self.name):
            copy = LocalFile.temporary(self.name, ())
            self.scan().select(columns).sink_ipc(copy.path, compression="lz4")
            yield from in_batches(pl.scan_ipc(copy.path, glob=False))


def _scan(local: LocalFile) -> pl.LazyFrame:
    # Polars takes minutes to infer the types of records that each bring keys of their own.
    whole: dict[str, Any] = {"separator": "\0", "quote_char": None, "infer_schema": False}
    lines = pl.scan_csv(local.path, has_header=False, glob=False, **whole).head(10 * MAX_COLUMNS)
    keys = lines.select(pl.first().str.extract_all(_KEY).explode().n_unique())
    check_width(keys.collect(engine="streaming").item(), local.name)
    with local.path.open("rb") as file:  # Polars would take a path for a pattern
        cells = pl.scan_ndjson(file, infer_schema_length=None)
        cells.collect_schema()
    return cells


def _normalized_json_lines(local: LocalFile) -> Iterator[bytes]:
    """One record a line, without the byte-order mark and the NaN that Polars refuses."""
    constants = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
    is_array = local.head(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    with local.path.open("rb") as file:
        for line, text in enumerate([file.read()] if is_array else file, start=1):
            if not text.strip():
                continue
            try:
                value: Any = json.loads(text, parse_constant=constants.get)
            except RecursionError:
                raise too_deep(f"{local.name}, line {line}") from None
            except ValueError as error:
                line += getattr(error, "lineno", 1) - 1 if is_array else 0
                raise _not_a_record(local, line, getattr(error, "msg", "unreadable")) from error
            for record in value if is_array else [value]:
                if not isinstance(record, dict):
                    raise _not_a_record(local, line, "not an object")
                yield json.dumps(record).encode() + b"\n"


def _not_a_record(local: LocalFile, line: int, cause: str) -> InputError:
    return InputError(message("bad-json", file=local.name, line=line, cause=cause))
