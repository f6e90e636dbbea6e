"""JSON Lines, or a JSON array of objects."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.tables.header import check_width
from seuil.tables.io.local_file import Stored
from seuil.tables.io.source import Source, too_deep
from seuil.tables.options import MAX_COLUMNS

_KEY = r'[{,]\s*"[^"]*"\s*:'


class Records(Source):
    """The types come from all the records, since the first odd one may be the last."""

    unit = "record"

    def __init__(self, stored: Stored) -> None:
        try:
            cells = _scan(stored)
        except pl.exceptions.PolarsError:
            stored = Stored.temporary(stored.name, _strict_lines(stored))
            cells = _scan(stored)
        super().__init__(stored, cells)

    def about_rows(self) -> int:
        return self._stored.about_lines()


def _scan(stored: Stored) -> pl.LazyFrame:
    # Polars takes minutes to infer the types of records that each bring keys of their own.
    lines = pl.scan_lines(stored.path, glob=False).head(10 * MAX_COLUMNS)
    keys = lines.select(pl.first().str.extract_all(_KEY).explode().n_unique())
    check_width(keys.collect(engine="streaming").item(), stored.name)
    with stored.path.open("rb") as file:  # Polars would take a path for a pattern
        cells = pl.scan_ndjson(file, infer_schema_length=None)
        cells.collect_schema()
    return cells


def _strict_lines(stored: Stored) -> Iterator[bytes]:
    """One record a line, without the byte-order mark and the NaN that Polars refuses."""
    constants = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
    is_array = stored.head(4096).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    with stored.path.open("rb") as file:
        for line, text in enumerate([file.read()] if is_array else file, start=1):
            if not text.strip():
                continue
            try:
                value: Any = json.loads(text, parse_constant=constants.get)
            except RecursionError:
                raise too_deep(f"{stored.name}, line {line}") from None
            except ValueError as error:
                line += getattr(error, "lineno", 1) - 1 if is_array else 0
                raise _not_a_record(stored, line, getattr(error, "msg", "unreadable")) from error
            for record in value if is_array else [value]:
                if not isinstance(record, dict):
                    raise _not_a_record(stored, line, "not an object")
                yield json.dumps(record).encode() + b"\n"


def _not_a_record(stored: Stored, line: int, cause: str) -> InputError:
    return InputError(
        f"{stored.name}, line {line}: this is not a JSON record ({cause}). "
        'Write one whole object a line, such as {"label": 1, "score": 0.5}.'
    )
