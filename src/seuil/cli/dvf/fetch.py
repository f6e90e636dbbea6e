"""`seuil dvf fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def fetch(
    departments: Annotated[list[str], Argument(metavar="DEPARTMENT", help="Such as 44 or 2A.")],
    years: Annotated[str, Option(metavar="2021-2024", help="A year, or a range of years.")],
    output: Annotated[Path, Option(metavar="FOLDER", help="Where the files are kept.")],
    base_url: Annotated[
        str | None, Option(metavar="URL", help="A mirror, in place of Etalab's server.")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.01, help="How long to wait for a silent server.")
    ] = 30,
) -> None:
    """Download Etalab's files. Those already there and up to date are kept.

    \b
    Example:
      seuil dvf fetch 44 49 --years 2021-2025 --output dvf
    """
    from seuil.dvf.data import download
    from seuil.dvf.report.progress import download_bars

    with download_bars() as progress:
        paths = download.fetch(
            departments,
            years,
            output,
            base_url=download.ETALAB if base_url is None else base_url,
            timeout=timeout,
            progress=progress,
        )
    print(*paths, sep="\n")
