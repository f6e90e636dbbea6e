"""Progress on standard error, which moves only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID

from seuil.presentation.text.words import Words


@contextmanager
def download_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    tasks: dict[str, TaskID] = {}
    columns = "{task.description}", BarColumn(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True)) as bars:

        def show(name: str, received: int, size: int | None) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name)
            bars.update(tasks[name], completed=received, total=size)

        yield show


@contextmanager
def steps(words: Words) -> Iterator[Callable[[str], None]]:
    with Console(stderr=True).status(words("dvf.step-reading")) as status:
        yield lambda step: status.update(words(f"dvf.step-{step}"))
