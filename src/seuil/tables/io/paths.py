"""The files that a user names: inputs from folders and patterns, and outputs checked first."""

import glob
import mimetypes
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from seuil.core.atomic import check_place
from seuil.core.errors import InputError, SeuilWarning
from seuil.core.messages import message
from seuil.core.types import PathName
from seuil.tables.header import quoted
from seuil.tables.io.other_formats import refuse_versioned_files

STANDARD_INPUT = Path("-")
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_SPARK_PART = "part-"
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


def select_tables(sizes: Mapping[Path, int], place: str, *, warn: bool) -> set[Path]:
    """The files of a folder or an archive that are tables, given each file's name and size.

    A ".json" file is often a saved choice or a report. It is a table only if Spark named it
    ("part-00000.json"), or if there is no other table. `warn` names the files that are left out.
    """
    files = [file for file, size in sizes.items() if not _is_auxiliary(file, size)]
    visible = [file for file in files if not any(part.startswith("_") for part in file.parts)]
    tables = {file for file in visible if format_suffix(file) in _TABLES}
    json_files = [file for file in visible if format_suffix(file) == ".json"]
    tables |= {file for file in json_files if file.name.startswith(_SPARK_PART)}
    tables = tables or set(json_files)
    if warn and tables and (skipped := sorted(str(file) for file in files if file not in tables)):
        warnings.warn(
            message("files-skipped", place=quoted([place]), files=quoted(skipped)),
            SeuilWarning,
            stacklevel=2,
        )
    return tables


def _is_auxiliary(path: Path, size: int) -> bool:
    """Whether a file is a note, a lock, a marker such as "_SUCCESS", or Spark's empty partition."""
    marks = (".", "~$", "__MACOSX") if format_suffix(path) in _TABLES else (".", "~$", "_")
    note = path.stem.lower() in {"readme", "lisezmoi", "license", "licence"}
    empty_part = size == 0 and path.name.startswith(_SPARK_PART)
    return note or empty_part or any(part.startswith(marks) for part in path.parts)


def expand(names: Iterable[PathName], *, warn: bool = False) -> list[Path]:
    """Every file that `names` stand for. One named twice would count twice, so it is refused."""
    files = [file for name in names for file in _files(Path(name), warn)]
    if not files:
        raise InputError(message("no-file"))
    refuse_versioned_files(file for file in files if file != STANDARD_INPUT)
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError(message("file-twice", file=file))
        seen.add(file.resolve())
    return files


def _files(path: Path, warn: bool) -> list[Path]:
    if path == STANDARD_INPUT:
        return [path]
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~$book.xlsx")
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises in a forbidden folder)
        entries = [f for f in path.rglob("*") if f.is_symlink() or not f.is_dir()]
        refuse_versioned_files(entries)
        sizes = {entry.relative_to(path): entry.lstat().st_size for entry in entries}
        if not (tables := select_tables(sizes, str(path), warn=warn)):
            raise InputError(message("empty-folder", path=path))
        return sorted(path / file for file in tables)
    if os.path.lexists(path):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    if found := [Path(match) for match in matches if Path(match).is_file()]:
        return found
    if glob.has_magic(str(path)):
        raise InputError(message("no-match", path=path))
    raise InputError(message("no-such-file", path=path))


def check_outputs(outputs: Iterable[PathName | None], inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy another file."""
    inputs = list(inputs)
    read = expand(inputs) if inputs else []
    written: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        check_place(path)
        if any(_same_file(path, file) for file in read):
            raise InputError(message("output-is-input", path=path))
        if path.resolve() in written:
            raise InputError(message("output-twice", path=path))
        written.add(path.resolve())


def check_page_name(path: PathName) -> None:
    """Refuse to write a web page under the suffix of another format."""
    if mimetypes.guess_type(Path(path).name)[0] not in (None, "text/html"):
        raise InputError(message("not-a-page", path=path))


def _same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False
