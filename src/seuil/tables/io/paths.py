"""From what the user typed (files, folders, patterns, "-") to a list of files."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from seuil.core.errors import InputError
from seuil.core.types import PathName

STANDARD_INPUT = Path("-")
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_TABLES = {
    *(".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".zip"),
    *(".parquet", ".pq", ".arrow", ".ipc", ".feather", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}


def format_suffix(path: Path) -> str:
    """The suffix that names the format, under that of the compression.

    >>> format_suffix(Path("Sales.CSV.gz"))
    '.csv'
    """
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def is_table(path: Path) -> bool:
    """Whether a file found in a folder or an archive is data, not a note, a lock or a marker."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    note = path.stem.lower() in {"readme", "lisezmoi", "license", "licence"}
    return format_suffix(path) in _TABLES and not hidden and not note


def expand(names: Iterable[PathName]) -> list[Path]:
    """Every file that `names` stand for. One named twice would count twice, so it is refused."""
    files = [file for name in names for file in _files(Path(name))]
    if not files:
        raise InputError("No file was given. Name at least one.")
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError(f"{file} is given twice, so its rows would count twice. Name it once.")
        seen.add(file.resolve())
    return files


def _files(path: Path) -> list[Path]:
    if path == STANDARD_INPUT:
        return [path]
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.xlsx")
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises in a forbidden folder)
        found = [f for f in path.rglob("*") if is_table(f.relative_to(path)) and f.is_file()]
        if not found:
            raise InputError(f"The folder {path} holds no CSV, Parquet, Arrow, JSON or Excel file.")
        return sorted(found)
    if os.path.lexists(path):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    if found := [Path(match) for match in matches if Path(match).is_file()]:
        return found
    if glob.has_magic(str(path)):
        raise InputError(f"No file matches {path}. Check the pattern and the current folder.")
    raise InputError(f"{path} does not exist. Check its name and the current folder.")
