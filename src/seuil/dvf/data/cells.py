"""What files of sales and of listings share: names as typed, and cells that no home could have."""

import re
import unicodedata

import polars as pl

from seuil.core.errors import InputError
from seuil.tables.header import quoted
from seuil.tables.io.table import Table

PLAUSIBLE = {"land": (0, 10**9), "longitude": (-180, 180), "latitude": (-90, 90)}


def plain_words(text: str) -> list[str]:
    """The words of `text`, without case, accents or punctuation."""
    spelled = unicodedata.normalize("NFKD", text.casefold().replace("œ", "oe"))
    return re.findall("[a-z0-9]+", re.sub("[\u0300-\u036f]", "", spelled))


def refuse(table: Table, column: str, bad: pl.Series, cure: str) -> None:
    """Name the first cell of `column` where `bad` is true, if there is one."""
    if count := int(bad.sum()):
        row = bad.arg_true()[0]
        cell = quoted([table.text(column)[row]])
        others = f", the first of {count:,} such cells" if count > 1 else ""
        raise InputError(f'{table.locate(row)}, column "{column}" holds {cell}{others}. {cure}.')


def check_range(table: Table, column: str, values: pl.Series, low: int, high: int) -> None:
    cure = f"It must be from {low:,} to {high:,}: correct or empty the cell"
    refuse(table, column, ~values.is_between(low, high), cure)
