"""From new scores, dates and labels, in Python or in files, to what a monitor sees."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.types import ArrayLike, PathName
from seuil.decision.choice import Choice
from seuil.monitoring.watch import Watch
from seuil.monitoring.watched_rows import read_columns, read_frame
from seuil.tables.io.read import Sources, open_sources, read_batches, read_table
from seuil.tables.io.table import FileTable
from seuil.tables.io.write import spool
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.predict import read_rule

#: Files with more rows are counted as they stream by.
STREAMED_ROWS = 5_000_000
_VIEWS = {
    "score": FileTable.scores,
    "time": FileTable.times,
    "label": FileTable.labels,
    "weight": FileTable.numbers,
}


def monitor(
    choice: Choice | PathName | Any,
    y_score: ArrayLike,
    time: ArrayLike,
    y_true: ArrayLike = None,
    *,
    sample_weight: ArrayLike = None,
    period: str | None = None,
    pos_label: Any = None,
    data: Any = None,
) -> Watch:
    """Tell, period by period, whether a chosen threshold still holds.

    Pass every row since the threshold went into service, each time. The alarms stay valid however
    often one looks: sound periods ever raise one in 5% of cases at most.

    Parameters
    ----------
    choice : Choice, ThresholdClassifier or path
        A met choice, a fitted classifier, or the file of either.
    y_score : array-like
        The new rows' scores, flagged or not.
    time : array-like
        Each row's date, or a number such as its week.
    y_true : array-like, optional
        Labels, missing where they are not known. Those of flagged rows alone tell the precision,
        and nothing is then claimed of the recall.
    sample_weight : array-like, optional
        For an audit, how many rows each labelled one stands for: 1 for a reviewed alert, and 20 if
        one other row in 20 was drawn. For a choice that was made with weights, the same weights.
    period : {"hour", "day", "week", "month", "quarter", "year"}, optional
        By default, one that suits the dates. Set it for a check that runs again as they grow.
    pos_label : optional
        The positive class, if it is not spelt as when the choice was made.
    data : table, optional
        Then `y_score`, `time`, `y_true` and `sample_weight` name its columns. A large Polars
        LazyFrame, DuckDB relation or PySpark DataFrame is counted by its own engine.

    Returns
    -------
    Watch
        The alarms, and each period's figures.

    References
    ----------
    Podkopaev and Ramdas (2022), Tracking the risk of a deployed model and detecting harmful
    distribution shifts, ICLR.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0] * 900 + [1] * 100, list(range(1000))
    >>> choice = seuil.evaluate(y, score).choose("precision=0.8")
    >>> months = ["2025-02"] * 1000 + ["2025-03"] * 1000
    >>> watch = seuil.monitor(choice, score * 2, months, y + [0] * 950 + [1] * 50)
    >>> [(alarm.code, alarm.period) for alarm in watch.alarms]
    [('floor-broken', '2025-03')]
    """
    choice, threshold = _rule(choice)
    given = {"score": y_score, "time": time, "label": y_true, "weight": sample_weight}
    columns = {p: c for p, c in given.items() if c is not None or p in ("score", "time")}
    if y_true is None:
        columns.pop("weight", None)  # which only labelled rows have a use for
    if data is not None:
        entries = read_frame(choice, threshold, data, columns, pos_label, period, Origin())
    elif isinstance(y_score, str):
        raise InputError(f"y_score={y_score!r} names a column. Pass its table as data=.")
    else:
        entries = read_columns(choice, columns, pos_label, Origin())
    return Watch._of(choice, threshold, entries, period)


def _rule(given: Any) -> tuple[Choice, float]:
    """A choice and the threshold in service, which a classifier's user may have set apart."""
    if isinstance(given, str | os.PathLike):
        choice, threshold, _ = read_rule(given)
    else:
        choice, threshold = getattr(given, "choice_", given), getattr(given, "threshold_", None)
    if not isinstance(choice, Choice):
        raise InputError(
            "Pass a Choice, a fitted ThresholdClassifier or the file of either, not "
            f"{given!r:.40}. Evaluation.choose makes a choice."
        )
    return choice, choice._require_threshold() if threshold is None else threshold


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
    choice, threshold = _rule(rule)
    sources = open_sources(files, columns=list(names.values()), options=options)
    names = {part: sources[0].find(name) for part, name in names.items()}
    texts: Sequence[str] = [names[part] for part in ("time", "label") if part in names]
    numbers = [name for name in names.values() if name not in texts]

    def typed(table: FileTable) -> dict[str, pl.Series]:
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
