"""`evaluate_frame`: the columns of a table, wherever it is held."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import polars as pl
from narwhals.dependencies import is_into_dataframe

from seuil.core.arrays import is_dask
from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.rows import Rows, check_rows
from seuil.core.types import ArrayLike
from seuil.evaluation.evaluation import Evaluation
from seuil.evaluation.in_engine import InEngine
from seuil.evaluation.sources import InMemory
from seuil.tables.engines.adapters import WHOLE_ROWS, Engine, engine_of
from seuil.tables.engines.scored import Scored, pick, place_of
from seuil.tables.engines.summary import BinnedScores
from seuil.tables.numbers import narrowed

if TYPE_CHECKING:
    from seuil.evaluation.comparison import Comparison

#: Groups and strata need their rows. A larger stratified sample is summarised as weighted rows.
GROUPED_ROWS = 10_000_000

#: The user's column for each part, such as "label", "weight", "counts" or "groups".
Names = Mapping[str, Any]
#: Gives the columns of some names, by part.
Fetch = Callable[[Names], Any]


@overload
def evaluate_frame(
    frame: Any,
    label: str,
    score: str,
    *,
    pos_label: Any = None,
    sample_weight: str | None = None,
    counts: str | None = None,
    groups: str | None = None,
    sampling_rate: str | None = None,
) -> Evaluation: ...
@overload
def evaluate_frame(
    frame: Any,
    label: str,
    score: Sequence[str],
    *,
    pos_label: Any = None,
    sample_weight: str | None = None,
    counts: str | None = None,
    groups: str | None = None,
    sampling_rate: str | None = None,
) -> Comparison: ...
def evaluate_frame(
    frame: Any,
    label: str,
    score: str | Sequence[str],
    *,
    pos_label: Any = None,
    sample_weight: str | None = None,
    counts: str | None = None,
    groups: str | None = None,
    sampling_rate: str | None = None,
) -> Evaluation | Comparison:
    """Evaluate a classifier from the columns of a pandas, Polars, DuckDB or Spark table.

    Parameters
    ----------
    frame : table
        A pandas, Polars or Arrow table, a Polars LazyFrame, a DuckDB relation or a PySpark
        DataFrame. A large lazy one is reduced by its own engine, and only a summary comes back.
        The named columns of a Dask DataFrame are computed, and must fit in memory.
    label : str
        The column of labels.
    score : str or list of str
        The column of scores, or those of several models.
    pos_label : optional
        As for `evaluate`.
    sample_weight, counts, groups, sampling_rate : str, optional
        The columns that hold these arguments of `evaluate`.

    Returns
    -------
    Evaluation or Comparison
        The second for a list of scores.

    See Also
    --------
    evaluate : Evaluate a classifier from its labels and scores.
    compare : Compare several models on the same rows.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.LazyFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.8, 0.4, 0.3]})
    >>> evaluate_frame(table, label="y", score="s").roc_auc
    0.75
    """
    given = {
        "weight": sample_weight,
        "counts": counts,
        "groups": groups,
        "sampling_rate": sampling_rate,
    }
    names = {"label": label} | {part: name for part, name in given.items() if name is not None}
    if not isinstance(score, list | tuple):
        (model,) = evaluate_columns(frame, names, [score], pos_label, Origin()).values()
        return model
    from seuil.evaluation.comparison import MAX_MODELS, Comparison

    if not (2 <= len(score) <= MAX_MODELS and all(isinstance(name, str) for name in score)):
        raise InputError(
            f'Name one column, as in score="new", or from 2 to {MAX_MODELS} to compare, as in '
            'score=["old", "new"].'
        )
    if len(set(score)) < len(score):
        raise InputError("The same column is given twice as a score. Name each model once.")
    return Comparison(evaluate_columns(frame, names, score, pos_label, Origin()))


def evaluate_columns(
    frame: Any, names: Names, scores: Sequence[Any], pos_label: Any, origin: Origin
) -> dict[str, Evaluation]:
    """Each score's evaluation, all on the same rows."""
    engine = engine_of(frame)
    most = GROUPED_ROWS if {"groups", "sampling_rate"} & set(names) else WHOLE_ROWS
    fetch = (
        partial(_columns_in_memory, frame) if engine is None else partial(_head, engine, most + 1)
    )
    # One query for all the models, since an engine may give its rows in another order each time.
    columns = fetch({**names, **{f"score{number}": name for number, name in enumerate(scores)}})
    models: dict[str, Evaluation] = {}
    for number, score in enumerate(scores):
        own = {**names, "score": score}
        found = {part: columns[part] for part in names} | {"score": columns[f"score{number}"]}
        titles: dict[str, Any] = {part: f'Column "{name}"' for part, name in own.items()}
        named = replace(origin, **titles)
        if engine is None or len(found["label"]) <= most:
            check = partial(_check, pos_label=pos_label, origin=named)
            rows = check(found)
            models[score] = Evaluation(InMemory.of(rows, partial(_reread, fetch, own, check)))
        elif "groups" in names:
            raise InputError(
                f"Groups need the rows themselves, and the table has more than {most:,}. Collect "
                "its columns into a table in memory and pass that, or a sample of whole groups."
            )
        else:
            summary = BinnedScores.of(Scored(engine, own, named), pl.DataFrame(found), pos_label)
            models[score] = Evaluation(InEngine(summary))
    return models


def _columns_in_memory(frame: Any, names: Names) -> dict[str, Any]:
    """Columns of a table in memory, as they are."""
    if not (is_into_dataframe(frame) or is_dask(frame) or hasattr(frame, "column_names")):
        raise InputError(
            "Pass a pandas, Polars, Arrow or Dask table, a Polars LazyFrame, a DuckDB relation or "
            f"a PySpark DataFrame, not a {type(frame).__name__}. For a file, pass "
            "polars.scan_parquet(path); for arrays, call seuil.evaluate."
        )
    known = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    columns = {part: known[place_of(name, known)] for part, name in names.items()}
    if is_dask(frame):  # computed together, so that the columns have their rows in the same order
        frame = frame[list(dict.fromkeys(columns.values()))].compute()
    return {part: frame[name] for part, name in columns.items()}


def _head(engine: Engine, rows: int, names: Names) -> dict[str, Any]:
    """The first rows of a lazy table's columns."""
    return engine.collect(pick(engine, names).head(rows)).to_dict()


def _check(columns: Mapping[str, ArrayLike], pos_label: Any, origin: Origin) -> Rows:
    plain = {part: narrowed(c) if isinstance(c, pl.Series) else c for part, c in columns.items()}
    return check_rows(
        plain["label"],
        _unpacked(plain["score"], origin),
        pos_label=pos_label,
        sample_weight=plain.get("weight"),
        counts=plain.get("counts"),
        groups=columns.get("groups"),
        sampling_rate=plain.get("sampling_rate"),
        origin=origin,
    )


def _unpacked(scores: ArrayLike, origin: Origin) -> ArrayLike:
    """A column of vectors as a matrix, and any other as it is."""
    array = np.asarray(scores)
    if array.dtype.kind != "O" or not len(array) or np.ndim(array[0]) != 1:
        return array
    try:
        return np.stack(array.tolist())
    except ValueError as error:
        raise InputError(
            f"{origin.score} holds vectors that are missing or of unequal lengths. Pass the "
            "positive class's score alone."
        ) from error


def _reread(
    fetch: Fetch, names: Names, check: Callable[[Any], Rows], others: Sequence[str]
) -> tuple[Rows, list[ArrayLike]]:
    """The rows and other columns, read together so that they are in the same order."""
    parts = {f"other{number}": name for number, name in enumerate(others)}
    columns = fetch({**names, **parts})
    return check(columns), [columns[part] for part in parts]
