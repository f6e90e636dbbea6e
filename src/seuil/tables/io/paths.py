"""The files that a user names: inputs from folders and patterns, and outputs checked first."""

import glob
import mimetypes
import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from seuil.core.atomic import check_place
from seuil.core.errors import InputError, SeuilWarning
from seuil.core.types import PathName
from seuil.tables.header import quoted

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
    """Whether a file found in a folder or an archive is data, to judge by its name."""
    set_aside = any(part.startswith("_") for part in path.parts)
    return format_suffix(path) in _TABLES and not set_aside and not _is_clutter(path)


def _is_clutter(path: Path) -> bool:
    """Notes, and the locks and markers that programs leave, such as Spark's "_SUCCESS"."""
    marks = (".", "~$", "__MACOSX") if format_suffix(path) in _TABLES else (".", "~$", "_")
    note = path.stem.lower() in {"readme", "lisezmoi", "license", "licence"}
    return note or any(part.startswith(marks) for part in path.parts)


def warn_of_skipped(files: Iterable[Path], place: str) -> None:
    """Say which files of a folder or an archive are not read."""
    if skipped := sorted(str(f) for f in files if not is_table(f) and not _is_clutter(f)):
        warnings.warn(
            f"Not read from {quoted([place])}, as their names are not those of tables: "
            f"{quoted(skipped)}. To read such a file, name it.",
            SeuilWarning,
            stacklevel=2,
        )


def expand(names: Iterable[PathName], *, warn: bool = False) -> list[Path]:
    """Every file that `names` stand for. One named twice would count twice, so it is refused."""
    files = [file for name in names for file in _files(Path(name), warn)]
    if not files:
        raise InputError("No file was given. Name at least one.")
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError(f"{file} is given twice, so its rows would count twice. Name it once.")
        seen.add(file.resolve())
    return files


def _files(path: Path, warn: bool) -> list[Path]:
    if path == STANDARD_INPUT:
        return [path]
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.xlsx")
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises in a forbidden folder)
        entries = [f for f in path.rglob("*") if f.is_symlink() or not f.is_dir()]
        found = [f for f in entries if is_table(f.relative_to(path))]
        if not found:
            raise InputError(f"The folder {path} holds no CSV, Parquet, Arrow, JSON or Excel file.")
        if warn:
            warn_of_skipped((entry.relative_to(path) for entry in entries), str(path))
        return sorted(found)
    if os.path.lexists(path):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    if found := [Path(match) for match in matches if Path(match).is_file()]:
        return found
    if glob.has_magic(str(path)):
        raise InputError(f"No file matches {path}. Check the pattern and the current folder.")
    raise InputError(f"{path} does not exist. Check its name and the current folder.")


def check_outputs(outputs: Iterable[PathName | None], inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy another file."""
    inputs = list(inputs)
    read = expand(inputs) if inputs else []
    written: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        check_place(path)
        if any(_same_file(path, file) for file in read):
            raise InputError(f"{path} is also an input, and would be lost. Choose another name.")
        if path.resolve() in written:
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
        written.add(path.resolve())


def check_page_name(path: PathName) -> None:
    """Refuse to write a web page under the suffix of another format."""
    if mimetypes.guess_type(Path(path).name)[0] not in (None, "text/html"):
        raise InputError(
            f"The report is a web page, so {path} would not open. End its name with .html. "
            "For a PDF, print the page from a browser."
        )


def _same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False
