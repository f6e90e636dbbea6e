"""From files of new scores, dates and labels to what a monitor sees."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from seuil.core.labels import Origin
from seuil.core.types import PathName
from seuil.diagnosis.monitoring import Watch
from seuil.diagnosis.watched_rows import read_columns, read_frame
from seuil.tables.io.read import Sources, open_sources, read_batches, read_table
from seuil.tables.io.table import Table
from seuil.tables.io.write import spool
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.predict import read_rule

#: Files with more rows are counted as they stream by.
STREAMED_ROWS = 5_000_000
_VIEWS = {
    "score": Table.numbers,
    "time": Table.times,
    "label": Table.labels,
    "weight": Table.numbers,
}


def monitor_files(
    rule: PathName,
    files: Sources,
    names: Mapping[str, str],
    *,
    positive: str | None = None,
    period: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> Watch:
    """`names` has the columns for "score" and "time" and, if any, for "label" and "weight"."""
    choice, threshold, _ = read_rule(rule)
    threshold = choice._require_threshold() if threshold is None else threshold
    sources = open_sources(files, columns=list(names.values()), options=options)
    names = {part: sources[0].find(name) for part, name in names.items()}
    texts: Sequence[str] = [names[part] for part in ("time", "label") if part in names]
    numbers = [name for name in names.values() if name not in texts]

    def typed(table: Table) -> dict[str, pl.Series]:
        return {part: _VIEWS[part](table, name) for part, name in names.items()}

    if sum(source.about_rows() for source in sources) <= STREAMED_ROWS:
        table = read_table(sources, columns=texts, numbers=numbers, options=options)
        columns, titles = typed(table), {part: f'Column "{name}"' for part, name in names.items()}
        time_name, pos_label = titles.pop("time"), _positive(positive, columns.get("label"))
        origin = Origin(**titles, positive_option="--positive {}", locate=table.locate)
        entries = read_columns(choice, columns, pos_label, origin, time_name)
        return Watch._of(choice, threshold, entries, period)

    def batches() -> Iterator[pl.DataFrame]:
        for table in read_batches(sources, columns=texts, numbers=numbers, options=options):
            columns = typed(table)
            if "label" in columns:  # a batch alone cannot tell which kind the labels are of
                columns["label"] = table.text(names["label"]).set(columns["label"].is_null(), None)
            yield pl.DataFrame({names[part]: column for part, column in columns.items()})

    with tempfile.TemporaryDirectory(prefix="seuil-") as folder:
        frame = pl.concat(spool(batches(), Path(folder)), how="vertical_relaxed")
        origin = Origin(positive_option="--positive {}", locate=lambda row: f"data row {row + 1:,}")
        entries = read_frame(choice, threshold, frame, names, positive, period, origin)
    return Watch._of(choice, threshold, entries, period)


def _positive(typed: str | None, labels: pl.Series | None) -> object:
    return None if labels is None else as_label(typed, labels)
