"""The user's cache folder: the files that `fetch` keeps, and results that are slow to compute."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import polars as pl

import seuil
from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.presentation.text.words import Words

T = TypeVar("T")
Parts = dict[str, bytes]

# What `zipfile` raises on a damaged archive, which holds a checksum of each part.
_DAMAGED = (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)


def cache_folder() -> Path:
    """The folder that SEUIL_CACHE_DIR names, or else the operating system's usual one."""
    if folder := os.environ.get("SEUIL_CACHE_DIR"):
        return Path(folder).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("seuil", appauthor=False)


def sales_folder() -> Path:
    return cache_folder() / "dvf"


def fetched_files() -> dict[str, list[Path]]:
    """The files that `fetch` keeps in the cache folder, by département."""
    files: dict[str, list[Path]] = {}
    for path in sorted(sales_folder().glob("[0-9]*-20[0-9][0-9].csv.gz")):
        files.setdefault(path.name.partition("-")[0], []).append(path)
    return files


def default_files(departments: Collection[str], words: Words) -> list[Path]:
    """The fetched files of `departments`, or all of them if none is named."""
    fetched = fetched_files()
    if missing := sorted(set(departments) - fetched.keys()):
        raise InputError(words("listings.not-fetched", departments=" ".join(missing)))
    if not fetched:
        raise InputError(words("listings.nothing-fetched"))
    return [path for code in sorted(departments or fetched) for path in fetched[code]]


def cached(
    path: Path,
    content: bytes,
    compute: Callable[[], T],
    encode: Callable[[T], Parts],
    decode: Callable[[Parts], T],
) -> T:
    """The result stored at `path` if it was computed from the same `content`, else a new one.

    A file that is damaged, or that comes from other content or another version, is replaced. A
    folder that cannot be written only costs time.
    """
    versions = f"{seuil.__version__} {pl.__version__} ".encode()
    key = hashlib.sha256(versions + content).hexdigest().encode()
    with suppress(*_DAMAGED), zipfile.ZipFile(path) as archive:
        if archive.comment == key:
            return decode({name: archive.read(name) for name in archive.namelist()})
    result = compute()
    with suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.comment = key
            for name, part in encode(result).items():
                archive.writestr(name, part)
    return result
