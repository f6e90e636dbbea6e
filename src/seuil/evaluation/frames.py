"""`evaluate_frame`: the columns of a table, wherever it is held."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import polars as pl
from narwhals.dependencies import is_into_dataframe

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, check_rows
from seuil.core.types import Column
from seuil.evaluation.scores import Evaluation
from seuil.evaluation.summarised import SummaryEvaluation
from seuil.tables.engines.adapters import Engine, engine_of
from seuil.tables.engines.scored import Scored, pick, place_of
from seuil.tables.engines.summary import Summary
from seuil.tables.numbers import narrowed

if TYPE_CHECKING:
    from seuil.evaluation.comparison import Comparison
    from seuil.inference.segments import Segments

#: A lazy table with no more rows is no larger than a summary, and comes back whole.
WHOLE_ROWS = 200_000
#: Groups cannot be summarised, so their rows must come back.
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
) -> Evaluation | Comparison:
    """`evaluate` for the named columns of a table; with a list of scores, `compare`.

    `frame` is a pandas, Polars or Arrow table, a Polars LazyFrame, a DuckDB relation or a PySpark
    DataFrame. A large lazy one is reduced by its own engine, and only a summary comes back.

    >>> import polars as pl
    >>> table = pl.LazyFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.8, 0.4, 0.3]})
    >>> evaluate_frame(table, label="y", score="s").roc_auc
    0.75
    """
    given = {"weight": sample_weight, "counts": counts, "groups": groups}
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
    most = GROUPED_ROWS if "groups" in names else WHOLE_ROWS
    fetch = partial(_held, frame) if engine is None else partial(_head, engine, most + 1)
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
            models[score] = FrameEvaluation(Ranking.of(rows), rows, partial(_by, fetch, own, check))
        elif "groups" in names:
            raise InputError(
                f"Groups need the rows themselves, and the table has more than {most:,}. Collect "
                "its columns into a table in memory and pass that, or a sample of whole groups."
            )
        else:
            summary = Summary.of(Scored(engine, own, named), pl.DataFrame(found), pos_label)
            models[score] = SummaryEvaluation(summary)
    return models


class FrameEvaluation(Evaluation):
    """The evaluation of rows in memory, which can still look up their table's other columns."""

    _segmented: Callable[[str], tuple[Rows, Column]]

    def __init__(
        self, ranking: Ranking, source: Rows, segmented: Callable[[str], tuple[Rows, Column]]
    ) -> None:
        super().__init__(ranking, source)
        vars(self).update(_segmented=segmented)

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluation, (self.ranking, self.source)

    def with_prevalence(self, prevalence: float) -> Evaluation:
        restated = super().with_prevalence(prevalence)
        factor = restated.ranking.negatives.total() / self.ranking.negatives.total()

        def segmented(name: str) -> tuple[Rows, Column]:
            rows, column = self._segmented(name)
            return rows.scaled(factor), column

        return FrameEvaluation(restated.ranking, restated.rows_for("Restating"), segmented)

    def by(self, segments: Column, threshold: float, *, confidence_level: float = 0.95) -> Segments:
        """The figures of each segment at one threshold. `segments` is a column, or its name."""
        if not isinstance(segments, str):
            return super().by(segments, threshold, confidence_level=confidence_level)
        from seuil.inference.segments import Segments, split_rows

        parts = split_rows(*self._segmented(segments), f'Column "{segments}"')
        return Segments.of(parts, threshold, confidence_level)


def _held(frame: Any, names: Names) -> dict[str, Column]:
    """Columns of a table in memory, as they are."""
    if not (is_into_dataframe(frame) or hasattr(frame, "column_names")):
        raise InputError(
            "Pass a pandas, Polars or Arrow table, a Polars LazyFrame, a DuckDB relation or a "
            f"PySpark DataFrame, not a {type(frame).__name__}. For a file, pass "
            "polars.scan_parquet(path); for arrays, call seuil.evaluate."
        )
    known = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    return {part: frame[known[place_of(name, known)]] for part, name in names.items()}


def _head(engine: Engine, rows: int, names: Names) -> dict[str, Column]:
    """The first rows of a lazy table's columns."""
    return engine.collect(pick(engine, names).head(rows)).to_dict()


def _check(columns: Mapping[str, Column], pos_label: Any, origin: Origin) -> Rows:
    plain = {part: narrowed(c) if isinstance(c, pl.Series) else c for part, c in columns.items()}
    return check_rows(
        plain["label"],
        _unpacked(plain["score"], origin),
        pos_label=pos_label,
        sample_weight=plain.get("weight"),
        counts=plain.get("counts"),
        groups=columns.get("groups"),
        origin=origin,
    )


def _unpacked(scores: Column, origin: Origin) -> Column:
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


def _by(fetch: Fetch, names: Names, check: Callable[[Any], Rows], name: str) -> tuple[Rows, Column]:
    """The rows and their segments, read together so that they are in the same order."""
    columns = fetch({**names, "segment": name})
    return check(columns), columns["segment"]
