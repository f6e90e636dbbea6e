"""Consecutive rows of one file, and their cells as numbers, dates or text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from seuil.tables.cells import SPACES, Cells, Evidence
from seuil.tables.columns import as_text as as_text
from seuil.tables.io.source import Source
from seuil.tables.options import ReadOptions


@dataclass(frozen=True)
class Reading:
    """The files read together, and what has been settled about them so that all rows agree."""

    sources: Sequence[Source]
    options: ReadOptions
    shown: dict[tuple[object, ...], Any] = field(default_factory=dict)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """`frame` holds the rows of `source` from `start` on, or only those at `start + kept`."""

    reading: Reading
    source: Source
    frame: pl.DataFrame
    start: int = 0
    kept: pl.Series | None = None

    def locate(self, row: int) -> str:
        return self.source.locate(self.start + (row if self.kept is None else self.kept[row]))

    def filter(self, keep: pl.Series) -> "Part":
        kept = keep.arg_true() if self.kept is None else self.kept.filter(keep)
        return replace(self, frame=self.frame.filter(keep), kept=kept)


class FileCells(Cells):
    """A column of a chunk. The rest of its file, or the other files, may settle its notation."""

    def __init__(self, part: Part, name: str) -> None:
        super().__init__(part.frame.get_column(name), part.reading.options)
        self._part = part
        self.decimal_nearby = part.source.decimal
        if (dialect := part.source.dialect) and dialect.separator == ";":
            self.decimal_implied = "comma"

    def locate(self, row: int) -> str:
        return self._part.locate(row)

    def advice(self, options: str, kind: str) -> str:
        return f"Pass {options}"

    def shown(self, text: pl.Series, evidence: Evidence, *, other_files: bool = False) -> Any:
        """The first answer of `evidence`: on earlier rows, on these, then on whole files."""
        reading, own, name = self._part.reading, self._part.source, self.raw.name
        shown, mine = reading.shown, (own, name, evidence)
        if shown.get(mine) is None and (answer := super().shown(text, evidence)):
            shown[mine] = answer
        for source in [own, *reading.sources] if other_files else [own]:
            if shown.get(mine) is None:
                theirs = (source, name, evidence)
                if theirs not in shown:
                    cells = pl.col(source.find(name)).cast(pl.String).str.strip_chars(SPACES)
                    shown[theirs] = source.query(evidence(cells)).item()
                shown[mine] = shown[theirs]
        return shown.get(mine)
