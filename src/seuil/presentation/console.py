"""Headings, paragraphs and tables on a terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seuil.presentation.words import Words

_WIDEST = 100
#: Control characters in a column's name or values would act on the terminal.
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


class Printer:
    """Writes a summary to standard output, in the language of `words`."""

    def __init__(self, words: Words) -> None:
        self.words = words
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="replace")
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, _WIDEST) if sys.stdout.isatty() else _WIDEST

    def heading(self, text: str) -> None:
        """A blank line, then a title."""
        self._console.print()
        self._console.print(_text(text, "bold"))

    def say(self, text: str, style: str = "") -> None:
        """A paragraph; with no text, a blank line."""
        self._console.print(_text(text, style), soft_wrap=not sys.stdout.isatty())

    def bullets(self, items: Iterable[str]) -> None:
        """A list."""
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for item in items:
            grid.add_row("-", _text(item))
        self._print_trimmed(grid)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Names on the left, figures on the right. A narrow terminal folds them, and cuts none."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, title in enumerate(header):
            table.add_column(_text(title), justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(_text, row))
        self._print_trimmed(Padding(table, (0, 0, 0, 2), expand=False))

    def _print_trimmed(self, block: RenderableType) -> None:
        for segments in self._console.render_lines(block, pad=False):
            line = Text.assemble(*((part.text, part.style or "") for part in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)


def _text(text: str, style: str = "") -> Text:
    return Text(text.translate(_CONTROLS), style=style)
