"""Files too large for memory, as a lazy table that follows the reader's rules."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from seuil.core.labels import Origin
from seuil.core.messages import message
from seuil.tables.io.read import Sources, no_rows, open_sources, read_batches
from seuil.tables.io.source import OpenedFile, reading
from seuil.tables.io.table import FileTable, count_positives, missing_values, no_value
from seuil.tables.io.write import spool
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions

#: How messages speak of streamed rows, whose files and lines are no longer known.
STREAMED = Origin(
    positive_option="--positive {}", locate=lambda row: message("data-row", number=row + 1)
)


@dataclass(frozen=True)
class Scan:
    """`frame` has the columns under the names asked for, typed, with no missing value."""

    frame: pl.LazyFrame
    dropped: int
    #: The labels of the dropped rows, in the type of the frame's first column.
    dropped_labels: pl.LazyFrame

    def dropped_positives(self, positive: str | None = None) -> int:
        """How many dropped rows have the positive label, which `positive` may spell."""
        if not self.dropped:
            return 0
        some = self.dropped_labels.collect(engine="streaming").to_series()
        kept = self.frame.select(pl.nth(0).unique().head(1000)).collect(engine="streaming")
        return count_positives(some, pl.concat([kept.to_series(), some]), positive)


@contextmanager
def scan_table(
    sources: Sources,
    *,
    label: str,
    numbers: Sequence[str],
    text: Sequence[str] = (),
    drop_missing: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Iterator[Scan]:
    """Check every row now, in bounded memory, and give a table to query inside the block.

    A missing value in `text`, the columns of segments, stays null. Cells that need parsing are
    parsed once, into a temporary folder; typed files are scanned where they are.
    """
    needed = list(dict.fromkeys([label, *numbers]))
    text = [name for name in dict.fromkeys(text) if name not in needed]
    opened = open_sources(sources, columns=[*needed, *text], options=options)
    if not text and _are_typed(opened, label, needed):
        yield _scan_in_place(opened, needed, drop_missing)
        return
    missing = _MissingValues(needed)

    def typed(table: FileTable) -> pl.DataFrame:
        views = [table.labels(label), *(table.scores(name) for name in needed[1:])]
        views += [table.categories(name) for name in text]
        frame = pl.DataFrame(dict(zip([*needed, *text], views, strict=True)))
        incomplete_columns = [name for name in needed if frame[name].has_nulls()]
        for name in incomplete_columns:
            absent = frame[name].is_null()
            missing.add(name, int(absent.sum()), table.locate(absent.arg_true()[0]))
        if incomplete_columns:
            missing.rows += frame.height - frame.drop_nulls(incomplete_columns).height
        missing.total += frame.height
        return frame

    batches = read_batches(opened, columns=text, numbers=needed, options=options)
    with parsed_batches(batches, typed, opened[0].name, (label, label)) as runs:
        yield missing.scan(runs, drop_missing)


@contextmanager
def parsed_batches(
    batches: Iterable[FileTable],
    parse: Callable[[FileTable], pl.DataFrame],
    source: str,
    label: tuple[str, str] | None,
) -> Iterator[list[pl.LazyFrame]]:
    """Parse each batch once, into a temporary folder, and give lazy tables of the results.

    `label` names the column of labels in the files, then in the parsed batches.
    """
    words: dict[bool, str] = {}

    def parsed() -> Iterator[pl.DataFrame]:
        for table in batches:
            frame = parse(table)
            if label and (labels := frame[label[1]]).dtype == pl.Boolean:
                for truth in set(labels.drop_nulls().unique()) - set(words):
                    words[truth] = table.text(label[0]).filter(labels == truth)[0]
            yield frame

    with tempfile.TemporaryDirectory(prefix="seuil-") as folder:
        with reading(source):
            runs = spool(parsed(), Path(folder))
        yield _unify_label_types(runs, label[1], words) if label else runs


def _unify_label_types(
    runs: list[pl.LazyFrame], label: str, words: dict[bool, str]
) -> list[pl.LazyFrame]:
    """Give all batches text labels if, with classes "no" and "fraud", some are boolean."""
    texts = [run for run in runs if run.collect_schema()[label] == pl.String]
    if not (texts and words):
        return runs
    distinct = pl.concat(run.select(label) for run in texts).unique().drop_nulls()
    classes = distinct.collect(engine="streaming").to_series()
    spelled = pl.col(label).replace_strict({t: as_label(w, classes) for t, w in words.items()})
    return [
        run.with_columns(spelled) if run.collect_schema()[label] == pl.Boolean else run
        for run in runs
    ]


class _MissingValues:
    """The missing values met so far: how many in each column, and where the first was."""

    def __init__(self, names: Sequence[str]) -> None:
        self.rows = self.total = 0
        self._counts = dict.fromkeys(names, 0)
        self._firsts: dict[str, str] = {}

    def add(self, name: str, count: int, first: str) -> None:
        self._counts[name] += count
        self._firsts.setdefault(name, first)

    def scan(self, runs: Sequence[pl.LazyFrame], drop: bool) -> Scan:
        """The rows of `runs` that lack no value. Any other is an error, unless `drop`."""
        for name, count in self._counts.items():
            if count and not drop:
                raise missing_values(name, count, self._firsts[name])
        if self.rows == self.total:
            raise no_value(max(self._counts, key=self._counts.__getitem__))
        frame = pl.concat(runs, how="vertical_relaxed")
        schema = frame.collect_schema()
        incomplete = pl.any_horizontal(_is_missing(name, schema[name]) for name in self._counts)
        labels = frame.filter(incomplete).select(pl.nth(0)).fill_nan(None)
        return Scan(frame.filter(~incomplete) if self.rows else frame, self.rows, labels)


def _is_missing(name: str, dtype: pl.DataType) -> pl.Expr:
    return pl.col(name).is_nan().fill_null(True) if dtype.is_float() else pl.col(name).is_null()


def _are_typed(sources: Sequence[OpenedFile], label: str, names: Sequence[str]) -> bool:
    def is_typed(source: OpenedFile, name: str) -> bool:
        dtype = source.scan().collect_schema().get(source.find(name), pl.Null())
        return dtype.is_integer() or dtype.is_float() or (name == label and dtype == pl.Boolean)

    return all(not s.has_spacing and is_typed(s, name) for s in sources for name in names)


def _scan_in_place(sources: Sequence[OpenedFile], names: Sequence[str], drop: bool) -> Scan:
    missing, frames = _MissingValues(names), []
    for source in sources:
        frame = source.scan().select(pl.col(source.find(name)).alias(name) for name in names)
        absent = {name: _is_missing(name, dtype) for name, dtype in frame.collect_schema().items()}
        incomplete = pl.any_horizontal(absent.values())
        counting = frame.select(
            pl.len().alias(" rows"),
            incomplete.sum().alias(" gaps"),
            *(a.sum() for a in absent.values()),
        )
        with reading(source.name):
            rows, n_incomplete, *counts = counting.collect(engine="streaming").row(0)
            for name, count in zip(names, counts, strict=True):
                if count:
                    first = frame.with_row_index(" row").filter(absent[name]).head(1)
                    missing.add(name, count, source.locate(first.collect(engine="streaming")[0, 0]))
        missing.total += rows
        missing.rows += n_incomplete
        frames.append(frame)
    if not missing.total:
        raise no_rows(sources[0])
    return missing.scan(frames, drop)
