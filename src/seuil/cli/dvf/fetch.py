"""`seuil dvf fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def fetch(
    departments: Annotated[list[str], Argument(metavar="DEPARTMENT", help="Such as 44 or 2A.")],
    years: Annotated[str, Option(metavar="2021-2024", help="A year, or a range of years.")],
    output: Annotated[Path, Option(metavar="FOLDER", help="Where the files are kept.")],
    base_url: Annotated[
        str | None,
        Option(metavar="URL", help="The root of the catalogue's site, in place of data.gouv.fr."),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.01, help="How long to wait for a silent server.")
    ] = 30,
) -> None:
    """Download the sales of some départements from data.gouv.fr. Up-to-date files are kept.

    \b
    Example:
      seuil dvf fetch 44 49 --years 2021-2025 --output dvf
    """
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TaskID

    from seuil.dvf import fetch
    from seuil.dvf.data.catalogue import DATA_GOUV

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    bars = Progress("{task.description}", BarColumn(), DownloadColumn(), console=console)
    tasks: dict[str, TaskID] = {}

    def show(name: str, received: int, size: int | None) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(name)
        bars.update(tasks[name], completed=received, total=size)

    with bars:
        paths = fetch(
            departments,
            years,
            output,
            base_url=DATA_GOUV if base_url is None else base_url,
            timeout=timeout,
            progress=show,
            notify=console.print,
        )
    print(*paths, sep="\n")
