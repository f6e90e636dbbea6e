"""What sections of a page are made of. All text is plain: the page escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """Cells that are already in words. The first one of a row names it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    #: Whether the reader must click to see it, as suits figures that a chart already shows.
    folded: bool = False


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Section:
    """A heading over blocks: paragraphs (`str`), `Bullets`, `Table`s and charts.

    A chart is an Altair chart or a Vega-Lite specification. Consecutive ones stand side by side.
    """

    title: str
    blocks: Sequence[Any]
