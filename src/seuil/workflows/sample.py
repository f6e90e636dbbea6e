"""From files of scores to a sheet of rows to label."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.core.types import Seed
from seuil.decision.base import Goal
from seuil.labelling.pool import Pool
from seuil.labelling.sample import Sample, draw
from seuil.tables.header import key, quoted
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.write import write_table
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.earlier_labels import read_earlier_labels
from seuil.workflows.pool_files import PoolFiles
from seuil.workflows.sheet import POOL_ROW, SAMPLE_SIZE, SAMPLING_RATE, SheetColumns, has_column


@dataclass(frozen=True)
class WrittenSheet:
    """What was written. `renamed` gives the new names of the pool's columns that needed one."""

    sample: Sample
    path: Path
    columns: SheetColumns
    renamed: dict[str, str]
    dropped: int
    escaped: int


def sample_files(
    files: Sequence[str],
    output: Path,
    columns: SheetColumns,
    size: int,
    *,
    goal: Goal | None = None,
    labels: Sequence[str] = (),
    rng: Seed = None,
    drop_missing: bool = False,
    options: ReadOptions = DEFAULTS,
) -> WrittenSheet:
    """Draw rows from the files, and write them with their sampling rate and a column to fill in."""
    _refuse_overwrite(output)
    rows = PoolFiles(files, columns, drop_missing, options)
    renamed = _renamed(rows.sources[0], columns)
    earlier = read_earlier_labels(labels, rows)
    pool = Pool(rows.scores)
    known = rows.without_dropped(earlier["position"].to_numpy())
    scores, positive = earlier["score"].to_numpy(), earlier["positive"].to_numpy()
    sample = draw(pool, size, goal, known, scores, positive, rng)

    positions = rows.with_dropped(sample.rows)
    drawn = pl.DataFrame({"position": positions})
    kept = drawn.join(earlier, on="position", how="left", maintain_order="left")["label"]
    cells = rows.take(positions).rename(renamed)
    sheet = pl.DataFrame({POOL_ROW: positions + 1}).hstack(cells)
    sheet = sheet.with_columns(
        pl.lit(len(sample), pl.Int64).alias(SAMPLE_SIZE),
        pl.Series(SAMPLING_RATE, sample.sampling_rate),
        kept.alias(columns.label),
    )
    first = rows.sources[0]
    header = {name: cell for name, cell in first.header.items() if name not in renamed}
    _refuse_overwrite(output)  # reading a large pool takes a while
    written = write_table(sheet, output, dialect=first.dialect, header=header)
    return WrittenSheet(sample, output, columns, renamed, len(rows.dropped), written.escaped)


def _refuse_overwrite(output: Path) -> None:
    if os.path.lexists(output):
        raise InputError(message("sheet-exists", path=output))


def _renamed(source: OpenedFile, columns: SheetColumns) -> dict[str, str]:
    """The sheet's own columns always have their names, so those of the pool give way."""
    own = [POOL_ROW, SAMPLE_SIZE, SAMPLING_RATE, columns.label]
    named = [*own, columns.score, *filter(None, [columns.id])]
    if len(set(map(key, named))) < len(named) or not columns.label.strip():
        raise InputError(message("sheet-names", names=quoted(named)))
    renamed = {name: name for name in source.columns if key(name) in map(key, own)}
    for name in renamed:
        while has_column(source, renamed[name]):
            renamed[name] += "_in_pool"
    return renamed
