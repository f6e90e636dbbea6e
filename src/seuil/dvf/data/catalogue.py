"""data.gouv.fr's catalogue of DVF's national files, and their checked download."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx

from seuil.core.errors import InputError

T = TypeVar("T")

DATA_GOUV = "https://www.data.gouv.fr"
_DATASET = "api/1/datasets/5cc1b94a634f4165e96436c1/"
_NATIONAL_FILE = re.compile(r"full-(\d{4})(?:-s([12]))?\.csv\.gz$")
_WAITS = (0.5, 2.0, 6.0)  # seconds before each new attempt

DownloadProgress = Callable[[str, int, int | None], None]
"""Called with a file's name, the bytes received, and its size where the server gives it."""


class _TransientError(Exception):
    """A temporary failure, which is worth another attempt."""


@dataclass(frozen=True)
class Resource:
    """A file of all France, for a year or for its first or second `half`."""

    url: httpx.URL
    year: int
    half: int | None
    sha1: str | None
    modified: str

    @property
    def name(self) -> str:
        return self.url.path.rpartition("/")[2]


def read_catalogue(client: httpx.Client, root: str) -> dict[int, list[Resource]]:
    """The files that make up each published year: the whole year's, or else its halves'."""
    url = f"{root.rstrip('/')}/{_DATASET}"
    cure = "Check --base-url, upgrade seuil, or download the files by hand from data.gouv.fr"

    def get() -> httpx.Response:
        response = client.get(url)
        _check_status(response, f"DVF's catalogue is not at {url}", cure)
        return response

    response = _retry(get, url)
    try:
        listed = [_resource(entry, response.url) for entry in response.json()["resources"]]
    except (ValueError, KeyError, TypeError, AttributeError, httpx.InvalidURL) as error:
        raise InputError(f"What {url} answers is not DVF's catalogue of files. {cure}.") from error
    years: dict[int, dict[int | None, Resource]] = defaultdict(dict)
    for resource in sorted(filter(None, listed), key=lambda resource: resource.modified):
        years[resource.year][resource.half] = resource
    if not years:
        raise InputError(
            f"The catalogue at {url} has changed: it lists no file named like full-2024.csv.gz. "
            f"{cure}."
        )
    return {
        year: [files[None]] if None in files else [files[h] for h in (1, 2) if h in files]
        for year, files in sorted(years.items())
    }


def _resource(entry: dict[str, Any], catalogue: httpx.URL) -> Resource | None:
    url = catalogue.join(entry.get("url") or "")
    if not (named := _NATIONAL_FILE.search(url.path)):
        return None
    checksum = entry.get("checksum") or {}
    sha1 = checksum["value"].lower() if checksum.get("type") == "sha1" else None
    half = int(named[2]) if named[2] else None
    return Resource(url, int(named[1]), half, sha1, str(entry.get("last_modified") or ""))


def download(
    client: httpx.Client, resource: Resource, path: Path, progress: DownloadProgress | None
) -> None:
    """Write the file to `path`, and check it against the catalogue's SHA-1."""

    def stream() -> None:
        digest = hashlib.sha1(usedforsecurity=False)
        # The file is compressed already, and its checksum is that of the bytes as they are.
        headers = {"Accept-Encoding": "identity"}
        with client.stream("GET", resource.url, headers=headers) as response, path.open("wb") as to:
            cure = "A release may be under way: run the same command later"
            _check_status(response, f"The catalogue lists {resource.url}, which is not there", cure)
            size = int(response.headers.get("Content-Length", 0)) or None
            for block in response.iter_raw():
                to.write(block)
                digest.update(block)
                if progress:
                    progress(resource.name, response.num_bytes_downloaded, size)
        if resource.sha1 not in (None, digest.hexdigest()):
            raise _TransientError("its SHA-1 checksum is not the one that the catalogue gives")

    _retry(stream, str(resource.url))


def _check_status(response: httpx.Response, gone: str, cure: str) -> None:
    answer = f"the server answers {response.status_code} {response.reason_phrase}"
    if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
        raise _TransientError(answer)
    if response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.GONE):
        raise InputError(f"{gone}: {answer}. {cure}.")
    if response.status_code != httpx.codes.OK:
        raise InputError(f"Cannot read {response.url}: {answer}. {cure}.")


def _retry(attempt: Callable[[], T], url: str) -> T:
    waits = list(_WAITS)
    while True:
        try:
            return attempt()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise InputError(
                f'"{url}" is not a web address ({error}). Check --base-url, which starts with '
                "https://."
            ) from None
        except (httpx.HTTPError, _TransientError) as error:
            if not waits:
                raise InputError(
                    f"Cannot download {url} after {len(_WAITS) + 1} attempts: "
                    f"{str(error).rstrip('.') or type(error).__name__}. "
                    "Check the connection, then run the same command: finished files are kept."
                ) from error
            time.sleep(waits.pop(0))
