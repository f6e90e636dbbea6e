"""From files of scores, dates and labels to the monitor's result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin, known_classes
from seuil.core.rows import check_scores
from seuil.decision.cap import OPTIONS
from seuil.monitoring.watch import Watch, watch_rows
from seuil.monitoring.watched_rows import Request, column_titles, read_columns, read_frame
from seuil.tables import kinds
from seuil.tables.columns import is_plain
from seuil.tables.io.read import Sources, open_sources, read_batches, read_table
from seuil.tables.io.scan import STREAMED, parsed_batches
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.tables.per_column import PerColumn
from seuil.workflows.monitor import read_expectations
from seuil.workflows.repeated_rows import LABEL_PARTS, join_labels, once_across_files, once_by_id
from seuil.workflows.score_sign import check_sign
from seuil.workflows.sheet import SAMPLING_RATE, added_columns, is_sheet

#: Files with more cells to read than this are counted as they stream by.
STREAMED_CELLS = 40_000_000
_FEATURE = "feature "
_VIEWS: dict[str, Callable[[FileTable, str], pl.Series]] = {
    "score": FileTable.scores,
    "time": FileTable.times,
    "label": FileTable.labels,
    "weight": FileTable.numbers,
    "sampling_rate": FileTable.numbers,
    "by": FileTable.categories,
    "id": FileTable.text,
}
_NUMBERS = ("score", "weight", "sampling_rate")


def monitor_files(
    rule: float | str,
    files: Sources,
    names: Mapping[str, str],
    *,
    label_files: Sequence[str] = (),
    goal: str | None = None,
    drop: Sequence[str] = (),
    positive: str | None = None,
    period: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> Watch:
    """`names` has the column of "score", of "time", and of "per" or any part that `_VIEWS` lists.

    The other columns that all the files have are the features.
    """
    expectations = read_expectations(rule, goal)
    labels, label_names = _read_label_files(label_files, names, options)
    required = [name for part, name in names.items() if part not in label_names]
    sources = open_sources(files, columns=required, options=options)
    if all(map(is_sheet, sources)):
        names, drop = {"sampling_rate": SAMPLING_RATE, **names}, [*drop, *added_columns(sources[0])]
    # A plain threshold does not say which sign it was set on.
    negated = expectations.choice.score_negated if isinstance(rule, str) else None
    check_sign(sources[0].path_of(names["score"]), negated)
    own = {
        part: sources[0].find(name)
        for part, name in names.items()
        if part not in label_names or _have(sources, name)
    }
    names = label_names | own
    used = {sources[0].path_of(name).column for name in own.values()} | set(
        map(sources[0].find, drop)
    )
    # The segment may be the cause of an alarm on all the rows.
    used -= {own.get("by")} - set(drop)
    features = [name for name in sources[0].columns if name not in used and _have(sources, name)]
    texts = [name for part, name in own.items() if part not in _NUMBERS]
    numbers = [name for name in (*own.values(), *features) if name not in texts]
    parse = _Parser(own, features, known_classes(dict(expectations.classes), positive))

    def prepared(frame: pl.LazyFrame) -> tuple[pl.LazyFrame, dict[str, int]]:
        frame, counts, title = frame.with_row_index("row"), {}, f'column "{names.get("id")}"'
        if "id" in names:
            frame, counts["repeated_rows"] = once_by_id(frame, title)
        elif len(sources) > 1:
            frame, counts["repeated_rows"] = once_across_files(frame)
        if labels is not None:
            frame, joined = join_labels(frame, labels, title)
            counts |= joined
        return frame, counts

    parts = {part: name for part, name in names.items() if part != "id"}
    cells = sum(source.about_rows() for source in sources) * (len(texts) + len(numbers) + 4)
    if cells <= STREAMED_CELLS:
        table = read_table(sources, columns=texts, numbers=numbers, options=options)
        lazy, counts = prepared(parse(table).lazy())
        frame = lazy.collect()
        origin = Origin(
            positive_option="--positive {}", locate=lambda row: table.locate(frame["row"][row])
        )
        found = {name: frame[_FEATURE + name] for name in parse.kinds}
        request = Request(expectations, positive, period, origin, OPTIONS)
        columns = {part: frame[part] for part in parts}
        rows = read_columns(request, columns, found or None, column_titles(parts))
        return watch_rows(rows, expectations, counts)

    batches = read_batches(sources, columns=texts, numbers=numbers, options=options)
    label = (own["label"], "label") if "label" in own else None
    with parsed_batches(batches, parse, sources[0].name, label) as runs:
        lazy, counts = prepared(pl.concat(runs, how="vertical_relaxed"))
        # Columns take their names back, for messages. One of them may play two parts.
        renamed = {name: _FEATURE + name for name in parse.kinds}
        if "per" in parts:
            parts["per"] += " " * list(parts.values()).count(parts["per"])
        renamed |= {name: part for part, name in parts.items()}
        lazy = lazy.select(pl.col(column).alias(name) for name, column in renamed.items())
        request = Request(expectations, positive, period, STREAMED, OPTIONS)
        rows = read_frame(request, lazy, parts, list(parse.kinds))
    return watch_rows(rows, expectations, counts)


def _have(sources: Sequence[OpenedFile], name: str) -> bool:
    """Whether every file has a column."""
    try:
        for source in sources:
            source.find(name)
    except InputError:
        return False
    return True


class _Parser:
    """Types the columns of each batch. The first batch settles the kind of each feature."""

    def __init__(
        self, names: Mapping[str, str], features: Sequence[str], classes: Mapping[Any, bool]
    ) -> None:
        self._names, self._features, self._classes = names, features, classes
        per = PerColumn(names.get("per", ""))
        self._views = _VIEWS | {"per": lambda table, _: per.read(table)}
        #: The features that hold one plain value a row.
        self.kinds: dict[str, kinds.Kind] = {}

    def __call__(self, table: FileTable) -> pl.DataFrame:
        columns = {part: self._views[part](table, name) for part, name in self._names.items()}
        if columns["score"].dtype.is_nested():  # the probabilities of both classes
            origin = Origin(score=f'Column "{self._names["score"]}"', locate=table.locate)
            columns["score"] = pl.Series(check_scores(columns["score"], self._classes, origin))
        for name, kind in self.kinds.items():
            columns[_FEATURE + name] = kinds.read_as(table.cells(name), kind, strict=False)
        for name in self._features:
            if all(is_plain(piece.raw) for piece in table.cells(name)):
                typed = kinds.infer(table.cells(name), strict=False)
                self.kinds[name], columns[_FEATURE + name] = typed.kind, typed.values
        self._features = ()
        return pl.DataFrame(columns | {"file": table.file_numbers()})


def _read_label_files(
    files: Sequence[str], names: Mapping[str, str], options: ReadOptions
) -> tuple[pl.DataFrame | None, dict[str, str]]:
    """The "id" and the "label" in files of labels, with any weight and rate; and their columns."""
    if not files:
        return None, {}
    if not {"id", "label"} <= names.keys():
        raise InputError(
            "--labels needs --id, the column that identifies a row in both files, and --label, "
            "the column of true classes."
        )
    sources = open_sources(files, columns=[names["id"], names["label"]], options=options)
    # A sheet from `seuil sample` holds its sampling rates, without which it would mislead.
    wanted = {"sampling_rate": SAMPLING_RATE, **names}
    found = {
        part: sources[0].find(wanted[part])
        for part in LABEL_PARTS
        if part == "label" or (part in wanted and _have(sources, wanted[part]))
    }
    read = {"id": names["id"], **found}
    table = read_table(sources, columns=list(read.values()), options=options)
    return pl.DataFrame({part: _VIEWS[part](table, name) for part, name in read.items()}), found
