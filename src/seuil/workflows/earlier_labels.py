"""The labels of earlier rounds, matched to the rows of the pool."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.messages import message
from seuil.labelling.sample import known_labels
from seuil.tables.io.read import open_sources, read_table
from seuil.tables.io.table import FileTable
from seuil.tables.labels import as_label
from seuil.workflows.pool_files import PoolFiles, scores_of
from seuil.workflows.sheet import POOL_ROW, has_column

#: A spreadsheet may save a score with fewer digits than it had.
_SCORE_TOLERANCE = 0.01


def read_earlier_labels(files: Sequence[str], pool: PoolFiles) -> pl.DataFrame:
    """For each labelled row of the pool: its position, score and label, and whether positive."""
    if not files:
        types = {"position": pl.Int64, "score": pl.Float64, "label": pl.String}
        return pl.DataFrame(schema=types | {"positive": pl.Boolean})
    columns = pool.columns
    name, identifier = columns.label, columns.id or POOL_ROW
    # --sheet, --decimal and --encoding describe the pool, and the labels may be in another format.
    sources = open_sources(files, columns=[name, identifier])
    if columns.id is None and not all(has_column(source, POOL_ROW) for source in sources):
        raise InputError(message("sheet-without-rows", name=POOL_ROW))
    checks_scores = columns.id is None and all(
        has_column(s, columns.score.removeprefix("-")) for s in sources
    )
    table = read_table(sources, columns=[name, identifier] + [columns.score] * checks_scores)
    if (blank := table.missing(name)).all():
        raise InputError(message("sheet-not-filled", name=name, file=sources[0].name))
    table = table.filter(~blank)
    classes = table.labels(name)
    origin = Origin(label=message("column", name=name), positive_option="--positive {}")
    labelled = pl.DataFrame(
        {
            "id": table.text(identifier) if columns.id else table.numbers(POOL_ROW).cast(pl.Int64),
            "label": classes if classes.dtype.is_numeric() else table.text(name),
            "positive": known_labels(classes, as_label(columns.positive, classes), origin)[1],
        }
    )
    conflicts = labelled.select(pl.col("positive").n_unique().over("id") > 1).to_series()
    _refuse(conflicts, table, "sheet-two-labels", identifier)
    found = _find_in_pool(labelled["id"].drop_nulls(), pool)
    repeated = found.filter(pl.col("id").is_duplicated())["id"]
    _refuse(labelled["id"].is_in(repeated.implode()), table, "sheet-shared-id", identifier)
    labelled = labelled.join(found, on="id", how="left", maintain_order="left")
    _refuse(labelled["position"].is_null(), table, "sheet-unknown-id", identifier)
    if checks_scores:
        written = scores_of(table, columns.score, columns.positive)
        actual = labelled["score"].to_numpy()
        _refuse(
            pl.Series(~np.isclose(written, actual, rtol=_SCORE_TOLERANCE, atol=1e-6)),
            table,
            "sheet-other-score",
            identifier,
        )
    return labelled.unique("position", keep="first", maintain_order=True).drop("id")


def _find_in_pool(wanted: pl.Series, pool: PoolFiles) -> pl.DataFrame:
    """The identifier, position and score of the pool's rows that have one of these identifiers."""
    name, parts = pool.columns.id, []
    for table, positions, scores in pool.batches(*filter(None, [name])):
        ids = table.text(name) if name else pl.Series(positions + 1)
        at = ids.is_in(wanted.implode()).arg_true().to_numpy()
        own = pl.Series(ids[at].to_list(), dtype=wanted.dtype)
        parts.append(pl.DataFrame({"id": own, "position": positions[at], "score": scores[at]}))
    return pl.concat(parts, how="vertical_relaxed")


def _refuse(bad: pl.Series, table: FileTable, key: str, name: str) -> None:
    if bad.any():
        raise InputError(message(key, place=table.locate(bad.arg_true()[0]), name=name))
