"""The options for reading a file, and the limits on its size."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal["point", "comma"]

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 4_000_000
MAX_NESTING = 100
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_WORKBOOK_CELLS = 50_000_000
# A sheet may always span this many cells, and beyond that one for each byte that describes it.
FREE_WORKBOOK_CELLS = 2_000_000
# A compressed file may always unpack to this size, and beyond it to this multiple of its own.
FREE_UNPACKED_BYTES = 500_000_000
MAX_COMPRESSION_RATIO = 200


@dataclass(frozen=True)
class ReadOptions:
    """Resolves an ambiguous file. Each field is the command-line option of the same name."""

    sheet: str | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None


DEFAULTS = ReadOptions()
