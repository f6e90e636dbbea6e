"""From files of scores to a sheet of rows to label."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.rows import check_scores
from seuil.core.types import Array, Ints, Seed
from seuil.decision.base import Goal
from seuil.labelling.pool import Pool
from seuil.labelling.sample import Sample, draw, known_labels
from seuil.tables.columns import join
from seuil.tables.header import key, quoted
from seuil.tables.io.read import open_sources, read_batches, read_table
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable, missing_values, no_value
from seuil.tables.io.write import write_table
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.evaluate import STREAMED_ROWS
from seuil.workflows.sheet import POOL_ROW, SAMPLING_RATE, has_column

#: A spreadsheet may save a score with fewer digits than it had.
_SCORE_TOLERANCE = 0.01


@dataclass(frozen=True)
class SheetColumns:
    """The pool's column of scores, and how the labels are named and matched to its rows."""

    score: str
    label: str = "label"
    positive: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Sheet:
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
) -> Sheet:
    """Draw rows from the files, and write them with their sampling rate and a column to fill in."""
    _refuse_overwrite(output)
    rows = _PoolFiles(files, columns, drop_missing, options)
    renamed = _renamed(rows.sources[0], columns)
    earlier = _earlier_labels(labels, rows, options)
    pool = Pool(rows.scores)
    known = rows.without_dropped(earlier["position"].to_numpy())
    scores, positive = earlier["score"].to_numpy(), earlier["positive"].to_numpy()
    sample = draw(pool, size, goal, known, scores, positive, rng)

    positions = rows.with_dropped(sample.rows)
    drawn = pl.DataFrame({"position": positions})
    kept = drawn.join(earlier, on="position", how="left", maintain_order="left")["label"]
    cells = rows.take(positions).rename(renamed)
    sheet = pl.DataFrame({POOL_ROW: positions + 1}).hstack(cells)
    sheet = sheet.hstack(
        [pl.Series(SAMPLING_RATE, sample.sampling_rate), kept.alias(columns.label)]
    )
    first = rows.sources[0]
    header = {name: cell for name, cell in first.header.items() if name not in renamed}
    _refuse_overwrite(output)  # reading a large pool takes a while
    written = write_table(sheet, output, dialect=first.dialect, header=header)
    return Sheet(sample, output, columns, renamed, len(rows.dropped), written.escaped)


def _refuse_overwrite(output: Path) -> None:
    if os.path.lexists(output):
        raise InputError(
            f"{output} already exists and may hold labels, so it is not overwritten. "
            "Choose another name for --output."
        )


def _renamed(source: OpenedFile, columns: SheetColumns) -> dict[str, str]:
    """The sheet's own columns always have their names, so those of the pool give way."""
    own = [POOL_ROW, SAMPLING_RATE, columns.label]
    named = [*own, columns.score, *filter(None, [columns.id])]
    if len(set(map(key, named))) < len(named) or not columns.label.strip():
        raise InputError(
            f"The sheet's columns {quoted(named)} each need a name of their own. "
            "Pass another --label, or rename the pool's column."
        )
    renamed = {name: name for name in source.columns if key(name) in map(key, own)}
    for name in renamed:
        while has_column(source, renamed[name]):
            renamed[name] += "_in_pool"
    return renamed


class _PoolFiles:
    """The pool's rows, read in batches. A position counts the rows of all the files, from 0."""

    def __init__(
        self, files: Sequence[str], columns: SheetColumns, drop_missing: bool, options: ReadOptions
    ) -> None:
        wanted = [columns.score, *filter(None, [columns.id])]
        self.sources = open_sources(files, columns=wanted, options=options)
        for name in wanted:
            self.sources[0].find(name)
        self.columns, self._drop_missing, self._options = columns, drop_missing, options
        #: The positions of the rows that have no score, once `scores` has been read.
        self.dropped: Ints = np.empty(0, dtype=np.intp)
        self._is_small = sum(source.about_rows() for source in self.sources) <= STREAMED_ROWS
        self._held: list[Array] = []

    def batches(self, *text: str) -> Iterator[tuple[FileTable, Ints, Array]]:
        """The rows that have a score, their positions and their scores."""
        name, start, dropped, first = self.columns.score, 0, [self.dropped[:0]], ""
        for table in read_batches(
            self.sources, columns=text, numbers=[name], options=self._options
        ):
            positions = np.arange(start, start := start + len(table))
            if (missing := table.missing(name)).any():
                dropped.append(positions[missing.to_numpy()])
                first = first or table.locate(missing.arg_true()[0])
                table, positions = table.filter(~missing), positions[~missing.to_numpy()]
            if len(positions):
                origin = Origin(score=f'Column "{name}"', locate=table.locate)
                yield (
                    table,
                    positions,
                    check_scores(table.numbers(name), {0: False, 1: True}, origin),
                )
        self.dropped = np.concatenate(dropped)
        if len(self.dropped) == start:
            raise no_value(name)
        if first and not self._drop_missing:
            raise missing_values(name, len(self.dropped), first)

    def scores(self) -> Iterator[Array]:
        """One pass over the scores. Those of a small pool are read once."""
        if self._is_small and not self._held:
            self._held = [scores for _, _, scores in self.batches()]
        return iter(self._held) if self._held else (scores for _, _, scores in self.batches())

    def without_dropped(self, positions: Ints) -> Ints:
        """The places of these rows among those that have a score."""
        return positions - self.dropped.searchsorted(positions)

    def with_dropped(self, places: Ints) -> Ints:
        """The inverse of `without_dropped`."""
        return places + self.without_dropped(self.dropped).searchsorted(places, side="right")

    def take(self, positions: Ints) -> pl.DataFrame:
        """The rows at these positions, in that order, with their cells as the files hold them."""
        ascending, start, parts = np.sort(positions), 0, []
        for table in read_batches(self.sources, others=True, options=self._options):
            here = ascending[(ascending >= start) & (ascending < start + len(table))]
            if len(here):
                # Text that is merely picked out would keep its whole batch in memory.
                parts.append(pl.read_ipc(table.frame[here - start].write_ipc(None).getvalue()))
            start += len(table)
        cells = pl.DataFrame([join([part[name] for part in parts]) for name in parts[0].columns])
        return cells[ascending.searchsorted(positions)]


def _earlier_labels(files: Sequence[str], pool: _PoolFiles, options: ReadOptions) -> pl.DataFrame:
    """For each labelled row of the pool: its position, score and label, and whether positive."""
    if not files:
        types = {"position": pl.Int64, "score": pl.Float64, "label": pl.String}
        return pl.DataFrame(schema=types | {"positive": pl.Boolean})
    columns = pool.columns
    name, identifier = columns.label, columns.id or POOL_ROW
    # --sheet, --decimal and --encoding describe the pool, and the labels may be in another format.
    sources = open_sources(files, columns=[name, identifier])
    if columns.id is None and not all(has_column(source, POOL_ROW) for source in sources):
        raise InputError(
            f'The labels have no column "{POOL_ROW}", which a sheet from `seuil sample` has. '
            "Name a column that identifies each row, in them and in the pool, with --id."
        )
    checks_scores = columns.id is None and all(has_column(s, columns.score) for s in sources)
    table = read_table(sources, columns=[name, identifier] + [columns.score] * checks_scores)
    if (blank := table.missing(name)).all():
        raise InputError(
            f'Column "{name}" of {sources[0].name} is empty. Fill it in and save the file, or '
            "leave out --labels."
        )
    table = table.filter(~blank)
    classes = table.labels(name)
    origin = Origin(label=f'Column "{name}"', positive_option="--positive {}")
    labelled = pl.DataFrame(
        {
            "id": table.text(identifier) if columns.id else table.numbers(POOL_ROW).cast(pl.Int64),
            "label": classes if classes.dtype.is_numeric() else table.text(name),
            "positive": known_labels(classes, as_label(columns.positive, classes), origin)[1],
        }
    )
    conflicts = labelled.select(pl.col("positive").n_unique().over("id") > 1).to_series()
    _refuse(conflicts, table, "has another label elsewhere in --labels. Keep the right one.")
    found = _find_in_pool(labelled["id"].drop_nulls(), pool)
    repeated = found.filter(pl.col("id").is_duplicated())["id"]
    _refuse(
        labelled["id"].is_in(repeated.implode()),
        table,
        f'has a value of "{identifier}" that several rows of the pool share. Pass another --id.',
    )
    labelled = labelled.join(found, on="id", how="left", maintain_order="left")
    _refuse(
        labelled["position"].is_null(),
        table,
        f'has a value of "{identifier}" that is on no scored row of the pool. Pass the pool that '
        "it came from, and check that a spreadsheet has not rounded it or removed its zeros.",
    )
    if checks_scores:
        written, actual = table.numbers(columns.score).to_numpy(), labelled["score"].to_numpy()
        _refuse(
            pl.Series(~np.isclose(written, actual, rtol=_SCORE_TOLERANCE, atol=1e-6)),
            table,
            f'has another score than its "{POOL_ROW}" has in the pool, so the pool has changed. '
            "Pass the same files in the same order, or match the rows with --id.",
        )
    return labelled.unique("position", keep="first", maintain_order=True).drop("id")


def _find_in_pool(wanted: pl.Series, pool: _PoolFiles) -> pl.DataFrame:
    """The identifier, position and score of the pool's rows that have one of these identifiers."""
    name, parts = pool.columns.id, []
    for table, positions, scores in pool.batches(*filter(None, [name])):
        ids = table.text(name) if name else pl.Series(positions + 1)
        at = ids.is_in(wanted.implode()).arg_true().to_numpy()
        own = pl.Series(ids[at].to_list(), dtype=wanted.dtype)
        parts.append(pl.DataFrame({"id": own, "position": positions[at], "score": scores[at]}))
    return pl.concat(parts, how="vertical_relaxed")


def _refuse(bad: pl.Series, table: FileTable, fault: str) -> None:
    if bad.any():
        raise InputError(f"The row at {table.locate(bad.arg_true()[0])} {fault}")
