"""`fetch`: a file for each département and year, cut from the national files."""

import csv
import gzip
import hashlib
import re
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.types import PathName
from seuil.dvf.data.cache import sales_folder
from seuil.dvf.data.catalogue import DATA_GOUV, DownloadProgress, Resource, download, read_catalogue
from seuil.dvf.data.layouts import Departments, department_codes

_NEEDED = ("code_departement", "date_mutation")
_HALVES = {1: "January to June", 2: "July to December"}
# A release corrects a few rows. One that loses more than this share of them is not trusted.
_MAX_SHARE_LOST = 0.05
_UNREADABLE = (OSError, EOFError, zlib.error, ValueError, IndexError, csv.Error)


@dataclass
class _FileSummary:
    """A file's header, and its number of rows in each month, as YYYY-MM."""

    header: bytes = b""
    months: Counter[str] = field(default_factory=Counter)

    @property
    def halves(self) -> set[int]:
        return {1 if month[5:] <= "06" else 2 for month in self.months}


def fetch(
    departments: Departments,
    years: int | str | Iterable[int] | None = None,
    folder: PathName | None = None,
    *,
    base_url: str = DATA_GOUV,
    timeout: float = 30.0,
    progress: DownloadProgress | None = None,
    notify: Callable[[str], object] = lambda message: print(message, file=sys.stderr),
) -> list[Path]:
    """Download the DVF files of French property sales, one for each département and year.

    The files have names such as `44-2024.csv.gz`.

    Each year's national file is downloaded once, checked, and cut. A file that is already in the
    folder is made again only from a new release, and never replaced by one with fewer sales.

    Parameters
    ----------
    departments : str, int or iterable of them
        Codes such as 44 or "2A".
    years : int, str or iterable of int, optional
        Text may be a range, such as "2021-2024". By default, every published year.
    folder : path, optional
        Where the files are kept. It is created if need be. By default, it is in the user's cache
        folder, where `value` and `prepare` look when they are given no files.
    base_url : str, default="https://www.data.gouv.fr"
        The root of the site whose catalogue lists the files.
    timeout : float, default=30
        Seconds to wait for a silent server.
    progress : callable, optional
        Called with a national file's name, the bytes received, and its size or `None`.
    notify : callable, optional
        Called with a sentence on each half year, new release and kept file. By default, it prints
        to standard error.

    Returns
    -------
    list of Path
        The files, by département and then by year.

    Raises
    ------
    InputError
        If the catalogue or a file cannot be had. What is not published is named once the rest is
        in.

    See Also
    --------
    prepare : Read DVF files and label the sales.
    simulate : Write simulated DVF files.

    Examples
    --------
    >>> from seuil import dvf
    >>> files = dvf.fetch([44, 49])  # doctest: +SKIP
    """
    codes = department_codes(departments)
    years = _years(str(years)) if isinstance(years, str | int) else years
    folder = sales_folder() if folder is None else folder
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error

    absent = []
    with httpx.Client(timeout=timeout, follow_redirects=True) as client:
        catalogue = read_catalogue(client, base_url)
        wanted = list(dict.fromkeys(catalogue if years is None else years))
        paths = {(c, year): Path(folder, f"{c}-{year}.csv.gz") for c in codes for year in wanted}
        for year in wanted:
            files = {code: paths[code, year] for code in codes}
            resources = catalogue.get(year, [])
            lacking = _update(client, resources, files, progress, notify)
            absent += [f"{year} for {code}" for code in lacking]
    if absent:
        others = f" The other files are in {folder}." if len(absent) < len(paths) else ""
        raise InputError(
            f"Not published: {', '.join(absent)}. The catalogue holds "
            f"{', '.join(map(str, catalogue))}, and gains half a year each April and October. "
            f"Ask for other --years.{others}"
        )
    return list(paths.values())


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


def _update(
    client: httpx.Client,
    resources: list[Resource],
    files: dict[str, Path],
    progress: DownloadProgress | None,
    notify: Callable[[str], object],
) -> list[str]:
    """Bring one year's `files` up to date, and give the départements that still have none."""
    existing = {code: _summarise(path) for code, path in files.items()}
    halves = {h for resource in resources for h in _HALVES if resource.half in (h, None)}
    identity = " ".join(each.sha1 or f"{each.url} {each.modified}" for each in resources)
    release = hashlib.sha1(identity.encode(), usedforsecurity=False).hexdigest()
    stale = []
    for code, path in files.items():
        if existing[code].halves > halves:
            left = f"holds only {_HALVES[min(halves)]} of" if halves else "does not hold"
            notify(f"{path.name} is kept as it is: the catalogue {left} that year.")
        elif not (existing[code].months and _is_from_release(path, release)):
            stale.append(code)

    if stale and resources:
        with TemporaryDirectory(prefix="seuil-") as scratch:
            cuts = {code: Path(scratch, code) for code in stale}
            new = _split_by_department(client, resources, cuts, progress)
            for code in stale:
                if message := _replace_if_complete(
                    files[code], existing[code], cuts[code], new[code], release
                ):
                    notify(message)
                existing[code].months += new[code].months
        for resource in resources:
            if resource.sha1 is None:
                notify(f"The catalogue gives no SHA-1 for {resource.name}, so it was not checked.")
    if len(halves) == 1 and (short := [c for c in files if existing[c].halves == halves]):
        notify(
            f"Only half of {resources[0].year} is published, {_HALVES[min(halves)]}: that is all "
            f"there is in {', '.join(files[code].name for code in short)}."
        )
    return [code for code in files if not existing[code].months]


def _split_by_department(
    client: httpx.Client,
    resources: list[Resource],
    cuts: dict[str, Path],
    progress: DownloadProgress | None,
) -> dict[str, _FileSummary]:
    """Write the rows of each département, with no header, to its file in `cuts`."""
    national = next(iter(cuts.values())).with_name("national")
    contents = {code: _FileSummary() for code in cuts}
    with ExitStack() as stack:
        outputs = {code: stack.enter_context(path.open("wb")) for code, path in cuts.items()}
        for resource in resources:
            try:
                download(client, resource, national, progress)
                for line, code, month in _rows(national):
                    if code in outputs:
                        outputs[code].write(f"{line}\n".encode())
                        contents[code].months[month] += 1
                header = _header(national)
            except InputError:
                raise
            except _UNREADABLE as error:
                raise InputError(
                    f"Cannot cut {resource.url} by département ({error}). Check the room in "
                    "TMPDIR; if the file's layout has changed, upgrade seuil."
                ) from error
            for each in contents.values():
                if each.header not in (b"", header):
                    raise InputError(
                        f"The two halves of {resource.year} have different columns. Download them "
                        "by hand from data.gouv.fr, and read them with --department."
                    )
                each.header = header
    return contents


def _replace_if_complete(
    path: Path, existing: _FileSummary, cut: Path, new: _FileSummary, release: str
) -> str:
    """Replace the `existing` file by the `cut` unless sales would be lost; say what was done."""
    if not new.months and not existing.months:
        return ""
    lost = sorted(existing.months.keys() - new.months.keys())
    if lost and (new.months.keys() <= existing.months.keys() or new.header != existing.header):
        return f"{path.name} is kept as it is: the new release lacks its sales of {_span(lost)}."
    before, after = (
        sum(of.months[m] for m in existing.months if m in new.months) for of in (existing, new)
    )
    if after < (1 - _MAX_SHARE_LOST) * before:
        return (
            f"{path.name} is kept as it is: the new release has {after:,} rows where it has "
            f"{before:,}. To take that release all the same, delete the file."
        )
    # The name inside the gzip file says which release it was cut from.
    with (
        atomic_path(path) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile(f"{release}-{path.name}", "wb", 6, raw, mtime=0) as file,
        cut.open("rb") as rows,
    ):
        file.write(new.header)
        if lost:
            file.writelines(f"{line}\n".encode() for line, _, month in _rows(path) if month in lost)
        shutil.copyfileobj(rows, file)
    if not existing.months:
        return ""
    kept = f" It keeps its sales of {_span(lost)}, which that release lacks." if lost else ""
    return f"{path.name} is updated from a new release.{kept}"


def _is_from_release(path: Path, release: str) -> bool:
    with path.open("rb") as file:
        return release.encode() in file.read(100)


def _span(months: list[str]) -> str:
    return " to ".join(dict.fromkeys([months[0], months[-1]]))


def _summarise(path: Path) -> _FileSummary:
    """The header and months of a file; nothing if it is absent or damaged."""
    try:
        return _FileSummary(_header(path), Counter(month for _, _, month in _rows(path)))
    except _UNREADABLE:
        return _FileSummary()


def _header(path: Path) -> bytes:
    with gzip.open(path) as file:
        return file.readline()


def _rows(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each line of a geo-dvf file as it is written, with its département and month."""
    with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
        names = next(csv.reader([file.readline()]))
        if absent := [name for name in _NEEDED if name not in names]:
            raise ValueError(f'it has no column "{absent[0]}"')
        department, date = map(names.index, _NEEDED)
        last = max(department, date) + 1
        for line in file:
            if text := line.rstrip("\r\n"):
                # Few lines have quotes, and splitting the others is several times quicker.
                cells = next(csv.reader([text])) if '"' in text else text.split(",", last)
                yield text, cells[department], cells[date][:7]
