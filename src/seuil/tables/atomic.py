"""Outputs that appear whole or not at all, and never in the place of an input."""

import mimetypes
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seuil.core.errors import InputError
from seuil.tables.paths import PathName, expand


@contextmanager
def atomic_path(path: PathName) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends well."""
    path = Path(path)
    try:
        _check_place(path)
        if path.exists() and not path.is_file():  # /dev/null or a pipe must stay what it is
            yield path
            return
        target = path.resolve()
        draft = target.with_name(f".seuil-{os.urandom(6).hex()}{path.suffix}")
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Close it if it is open, free some space, or choose another place."
        ) from error


def check_outputs(outputs: Iterable[PathName | None], inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy another file."""
    inputs = list(inputs)
    read = expand(inputs) if inputs else []
    written: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        _check_place(path)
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


def _check_place(path: Path) -> None:
    folder = path.resolve().parent
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Add a file name.")
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
        places = [path] if path.exists() else []
        if path.is_file() or not places:
            places.append(folder)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    for place in places:
        if not os.access(place, os.W_OK):
            raise InputError(f"Cannot write {path}: {place} is read-only. Choose another place.")
