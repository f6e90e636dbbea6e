"""Headings, paragraphs and tables on a terminal. Users' text is never read as markup."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seuil.core.errors import printable
from seuil.presentation.text.words import Words

_WIDEST, _INDENT, _GAP = 100, 2, 2
#: A longer cell is a phrase, and may take several lines.
_LONGEST_FIGURE = 28


class Printer:
    """Writes a summary to standard output. In a pipe, a paragraph stays on one line."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self._watched = sys.stdout.isatty()
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, _WIDEST) if self._watched else 2 * _WIDEST

    def heading(self, text: str) -> None:
        """A blank line, then a title."""
        self._console.print()
        self.say(text, "bold")

    def say(self, text: str, style: str = "", hang: str = "") -> None:
        """A paragraph, whose lines after the first start with `hang`; with no text, a blank one."""
        text = _inert(text)
        if self._watched:
            # Rich would also break at the no-break spaces inside French numbers.
            width = self._console.width
            text = textwrap.fill(text, width, subsequent_indent=hang, break_on_hyphens=False)
        self._console.print(Text(text, style), soft_wrap=True)

    def note(self, text: str) -> None:
        """A remark under a table, if there is one."""
        if text:
            self.say(text, "dim")

    def bullets(self, items: Iterable[str]) -> None:
        """A list."""
        for item in items:
            self.say(f"- {item}", hang="  ")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Names on the left, figures on the right. Columns that do not fit go in a table below."""
        names, *columns = (
            [_inert(cell) for cell in column] for column in zip(header, *rows, strict=True)
        )
        if len(names) == 1:
            return
        for number, part in enumerate(_fitting(names, columns, self._console.width - _INDENT)):
            if number:
                self._console.print()
            self._print_table(part)

    def _print_table(self, columns: list[list[str]]) -> None:
        widths = [max(map(cell_len, column)) for column in columns]
        spare = self._console.width - _INDENT - _GAP * (len(columns) - 1)
        if sum(widths) > spare:
            figures = [_narrowest(column) for column in columns[1:]]
            widths = [max(min(widths[0], spare - sum(figures)), 1), *figures]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
        for index, (column, width) in enumerate(zip(columns, widths, strict=True)):
            table.add_column(
                Text(column[0]),
                justify="right" if index else "left",
                overflow="fold",
                max_width=width,
            )
        for row in list(zip(*columns, strict=True))[1:]:
            table.add_row(*map(Text, row))
        indented = Padding(table, (0, 0, 0, _INDENT), expand=False)
        for segments in self._console.render_lines(indented, pad=False):
            line = Text.assemble(*((part.text, part.style or "") for part in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)


def _inert(text: str) -> str:
    """One line, in which a column's name or values cannot act on the terminal."""
    return printable(text.replace("\n", " "))


def _narrowest(column: list[str]) -> int:
    """The width that cuts no word of the title, and no figure."""
    return min(max(map(cell_len, [*column[0].split(" "), *column[1:]])), _LONGEST_FIGURE)


def _fitting(names: list[str], columns: list[list[str]], width: int) -> Iterator[list[list[str]]]:
    """Runs of columns that fit the width, each after the names."""
    part = [names]
    for column in columns:
        if len(part) > 1 and sum(_narrowest(c) + _GAP for c in [*part, column]) - _GAP > width:
            yield part
            part = [names]
        part.append(column)
    yield part
