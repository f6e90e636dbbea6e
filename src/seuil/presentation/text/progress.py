"""A progress bar on standard error, shown only to someone who is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seuil.presentation.text.words import Words


@contextmanager
def progress_bar(words: Words) -> Iterator[Callable[[str, float], None]]:
    """Yield a function to call with a stage's code, and the share of it that is done."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<28}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def advance(stage: str, done: float) -> None:
            # A task that reaches its total stops its clock.
            bar.update(
                task, description=words(f"training.stage-{stage}"), completed=min(done, 0.99)
            )

        yield advance
