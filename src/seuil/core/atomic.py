"""Atomic file writes: a file is either written completely or left unchanged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seuil.core.errors import InputError
from seuil.core.types import PathName


@contextmanager
def atomic_path(path: PathName) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no error."""
    path = Path(path)
    try:
        check_place(path)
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


def check_place(path: Path) -> None:
    """Refuse a path that cannot be written."""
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
