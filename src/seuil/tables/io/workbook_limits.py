"""How large a workbook is, found before it is loaded.

A sheet is held in memory as a full grid, so one stray far-off cell can exhaust it. The range that
a sheet declares is no guide: it counts cells that only have a format.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO
from xml.etree.ElementTree import iterparse

from seuil.core.errors import InputError
from seuil.tables.io.local_file import Stored, check_unpacked_size
from seuil.tables.options import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS

_FILLED_CELL = re.compile(rb'c r="[A-Z]+(\d+)"[^>/]*>')
_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

#: The columns and the lines that a sheet's values have reached so far.
Extent = tuple[int, int]


def check_extent(stored: Stored) -> None:
    """Refuse a workbook that is past a limit, or that cannot be measured."""
    if not zipfile.is_zipfile(stored.path):
        return  # an .xls sheet has 256 columns and 65,536 lines at most
    with zipfile.ZipFile(stored.path) as archive:
        if "xl/workbook.bin" in archive.namelist():
            raise InputError(
                f"{stored.name} is a binary workbook (.xlsb), which cannot be read. "
                "Save it as .xlsx or CSV."
            )
        size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(size, stored)
        if size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{stored.name} unpacks to {size / 1e9:.1f} GB, and the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES // 10**9} GB. Save the sheet as CSV."
            )
        for member in archive.namelist():
            if re.fullmatch(r"content\.xml|xl/worksheets/.*\.xml", member):
                measure = _open_document if member == "content.xml" else _excel
                with archive.open(member) as sheet:
                    _check_cells(measure(sheet), stored.name)


def _check_cells(extents: Iterable[Extent], file: str) -> None:
    for columns, lines in extents:
        if columns * lines > MAX_WORKBOOK_CELLS:
            raise InputError(
                f"A sheet of {file} spans {columns:,} columns and {lines:,} lines, past the limit "
                f"of {MAX_WORKBOOK_CELLS:,} cells. Delete stray cells, or save it as CSV."
            )


def _excel(sheet: IO[bytes]) -> Iterator[Extent]:
    """Nothing while the values end by column Z: no such sheet has lines enough to pass a limit."""
    columns = 0
    block = sheet.read(1 << 20)
    while block:
        columns = max([columns, *map(_column_number, set(_FAR_COLUMN.findall(block)))])
        if columns and (lines := _FILLED_CELL.findall(block)):
            yield columns, int(lines[-1])
        more = sheet.read(1 << 20)
        block = more and block[-200:] + more


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _open_document(sheets: IO[bytes]) -> Iterator[Extent]:
    columns = lines = 0
    for _, element in iterparse(sheets):
        if element.tag == f"{_TABLE}table":
            columns = lines = 0
        elif element.tag == f"{_TABLE}table-row":
            lines += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            column = reach = 0
            for cell in element:
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                reach = column if _VALUE_TYPE in cell.attrib else reach
            if reach:
                columns = max(columns, reach)
                yield columns, lines
            element.clear()
