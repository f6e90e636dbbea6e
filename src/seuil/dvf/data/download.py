"""Etalab's yearly files for some départements, downloaded whole or not at all."""

import gzip
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.utils import formatdate, parsedate_to_datetime
from pathlib import Path

import httpx

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.types import PathName

ETALAB = "https://files.data.gouv.fr/geo-dvf/latest/csv"

Progress = Callable[[str, int, int | None], None]
"""Called with a file's name, the bytes received, and its size where the server gives it."""

_DEPARTMENT = re.compile(r"0[1-9]|1\d|2[1-9AB]|[3-8]\d|9[0-5]|97[1-46]")
_NOT_COVERED = {"57": "Moselle", "67": "Bas-Rhin", "68": "Haut-Rhin", "976": "Mayotte"}
_WAITS = (0.5, 2.0, 6.0)  # seconds before each new attempt


class _TransientError(Exception):
    """A failure that another attempt may not meet."""


def fetch(
    departments: str | int | Iterable[str | int],
    years: int | str | Iterable[int],
    folder: PathName,
    *,
    base_url: str = ETALAB,
    timeout: float = 30.0,
    progress: Progress | None = None,
) -> list[Path]:
    """Put one file a département and year in `folder`, and return their paths.

    `years` may be text such as "2021-2024". A file already there is downloaded again only if the
    server's is newer. Years that are not published are named in an error, after the others are in.
    """
    given = [departments] if isinstance(departments, str | int) else departments
    codes = list(dict.fromkeys(map(_department, given)))
    wanted = _years(str(years)) if isinstance(years, str | int) else list(years)
    if not re.match(r"https?://[^/]", base_url):
        raise InputError(f'"{base_url}" is not a web address. Start it with https://.')
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error

    paths, absent = [], []
    # The files are compressed already, and must reach the disk as they are.
    headers = {"Accept-Encoding": "identity"}
    with httpx.Client(timeout=timeout, follow_redirects=True, headers=headers) as client:
        for code in codes:
            for year in wanted:
                path = Path(folder, f"{code}-{year}.csv.gz")
                url = f"{base_url.rstrip('/')}/{year}/departements/{code}.csv.gz"
                if _insist(client, url, path, progress):
                    paths.append(path)
                else:
                    absent.append(f"{year} for {code}")
    if absent:
        others = f" The other files are in {folder}." if paths else ""
        mirror = "" if paths or base_url == ETALAB else ", or check --base-url"
        raise InputError(
            f"Not published: {', '.join(absent)}. Etalab keeps the last five years, and adds half "
            f"a year each April and October. Ask for other --years{mirror}.{others}"
        )
    return paths


def _department(given: str | int) -> str:
    code = str(given).strip().upper().zfill(2)
    if code in _NOT_COVERED:
        raise InputError(
            f"DVF does not cover département {code} ({_NOT_COVERED[code]}): sales in Alsace, "
            "Moselle and Mayotte are not published. Leave it out."
        )
    if not _DEPARTMENT.fullmatch(code):
        raise InputError(
            f'"{given}" is not a département that DVF covers. '
            "Give its code: 01 to 95, 2A or 2B for Corsica, or 971 to 974."
        )
    return code


def _years(text: str) -> list[int]:
    """The years of "2024", "2021-2024" or "2021,2023".

    >>> _years("2021-2022, 2024")
    [2021, 2022, 2024]
    """
    years: set[int] = set()
    for part in text.split(","):
        span = re.fullmatch(r"\s*(20\d\d)(?:\s*-\s*(20\d\d))?\s*", part)
        if not span or span[1] > (last := span[2] or span[1]):
            raise InputError(f'"{text}" does not name years. Write 2024, or 2021-2024.')
        years.update(range(int(span[1]), int(last) + 1))
    return sorted(years)


def _insist(client: httpx.Client, url: str, path: Path, progress: Progress | None) -> bool:
    waits = list(_WAITS)
    while True:
        try:
            return _download(client, url, path, progress)
        except httpx.InvalidURL as error:
            raise InputError(f'"{url}" is not a web address ({error}). Check --base-url.') from None
        except (httpx.HTTPError, _TransientError) as error:
            if not waits:
                raise InputError(
                    f"Cannot download {url} after {len(_WAITS) + 1} attempts: "
                    f"{str(error).rstrip('.') or type(error).__name__}. "
                    "Check the connection, then run the same command: finished files are kept."
                ) from error
            time.sleep(waits.pop(0))


def _download(client: httpx.Client, url: str, path: Path, progress: Progress | None) -> bool:
    """Bring `path` up to date, and say if it is then whole. One no longer published is kept."""
    headers = {}
    if held := _content(path):
        headers["If-Modified-Since"] = formatdate(path.stat().st_mtime, usegmt=True)
    with client.stream("GET", url, headers=headers) as response:
        status = response.status_code
        if status in (httpx.codes.NOT_MODIFIED, httpx.codes.NOT_FOUND):
            return bool(held)
        if response.is_server_error or status == httpx.codes.TOO_MANY_REQUESTS:
            raise _TransientError(f"the server answers {status} {response.reason_phrase}")
        if status != httpx.codes.OK:
            raise InputError(f"{url} answers {status} {response.reason_phrase}. Check the address.")
        size = int(response.headers.get("Content-Length", 0)) or None
        with atomic_path(path) as draft:
            with draft.open("wb") as file:
                for block in response.iter_raw():
                    file.write(block)
                    if progress:
                        progress(path.name, response.num_bytes_downloaded, size)
            if not (content := _content(draft)):
                raise _TransientError("what came is not a whole gzip file")
            # As a year leaves Etalab's five, it is first reissued without its first half.
            if held and _first_month(held) < _first_month(content):
                shutil.copyfile(path, draft)
            with suppress(ValueError):  # the header is absent, or is no date
                modified = parsedate_to_datetime(response.headers.get("Last-Modified", ""))
                os.utime(draft, (time.time(), modified.timestamp()))
    return True


def _content(path: Path) -> bytes:
    """What the file unpacks to; nothing if it is absent or not whole."""
    try:
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return b""


def _first_month(content: bytes) -> bytes:
    return min(re.findall(rb",(\d{4}-\d\d)-\d\d,", content), default=b"none")
