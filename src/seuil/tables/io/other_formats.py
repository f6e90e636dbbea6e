"""Formats that seuil recognises but does not read. Each is refused with a way to convert it."""

import re
from collections.abc import Iterable
from pathlib import Path

from seuil.core.errors import InputError
from seuil.core.messages import message

#: Tables whose Parquet files keep deleted and overwritten rows, which only their log identifies.
#: For each: its name, a file of its log under the table's folder, and code that reads it.
_VERSIONED_TABLES = (
    ("a Delta Lake", "_delta_log/*", "polars.read_delta(folder).write_parquet('rows.parquet')"),
    (
        "an Apache Iceberg",
        "metadata/[v0-9]*.metadata.json*",
        "polars.scan_iceberg(table).sink_parquet('rows.parquet')",
    ),
    (
        "an Apache Hudi",
        ".hoodie/*",
        "spark.read.format('hudi').load(folder).write.parquet('rows')",
    ),
)
#: The files of statistical software: the name, the first bytes, and code that reads them.
_STATISTICAL_FILES = (
    ("SAS", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "pandas.read_sas"),
    ("SPSS", rb"\$FL[23]@", "pandas.read_spss"),
    ("Stata", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "pandas.read_stata"),
)
#: The number of first bytes that identify those files.
SIGNATURE_BYTES = 32


def refuse_versioned_files(files: Iterable[Path]) -> None:
    """Refuse Parquet files that lie, at any depth, in a Delta Lake, Iceberg or Hudi table."""
    parents = {file.resolve().parent for file in files if file.suffix.lower() == ".parquet"}
    for folder in sorted(parents.union(*(parent.parents for parent in parents))):
        for name, log, code in _VERSIONED_TABLES:
            if any(folder.glob(log)):
                raise _versioned_table_error(str(folder), name, code)


def refuse_versioned_members(members: Iterable[Path], archive: str) -> None:
    """Refuse an archive that holds a Delta Lake, Iceberg or Hudi table."""
    for member in members:
        for name, log, code in _VERSIONED_TABLES:
            if member.match(log):
                raise _versioned_table_error(archive, name, code)


def _versioned_table_error(place: str, name: str, code: str) -> InputError:
    return InputError(
        f"{place} holds {name} table. Its Parquet files keep deleted and overwritten rows, which "
        "would be counted. Export the current rows to another folder, and pass that export. "
        f"In Python: {code}"
    )


def refuse_statistical_file(first_bytes: bytes, file: str) -> None:
    """Refuse a SAS, SPSS or Stata data file."""
    for name, signature, reader in _STATISTICAL_FILES:
        if re.match(signature, first_bytes):
            raise InputError(message("statistical-file", file=file, name=name, reader=reader))
