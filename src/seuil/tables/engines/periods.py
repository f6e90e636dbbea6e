"""A lazy table's rows counted by time, label and range of scores; and its features by time."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.messages import message
from seuil.core.rows import MIN_SAMPLING_RATE
from seuil.core.thresholds import cast_thresholds, check_thresholds
from seuil.core.types import Array
from seuil.tables.engines.adapters import Engine, Query
from seuil.tables.engines.grids import SLOT, Edges
from seuil.tables.engines.scored import SCORE, Scored, check_flat, pick

#: Past this many groups, the column of times or of labels is probably the wrong one.
MAX_GROUPS = 3_000_000
_NO_SCORE, _BAD_WEIGHT, _BAD_RATE = -1, -2, -3


class TimedTable:
    """Scores and times in an engine. Each count takes one pass over the table.

    `names` has the user's column for "score" and "time", and for any of "label", "weight",
    "sampling_rate", "by" and "per". A label may be missing; its row's weight and rate are then
    not read.
    """

    def __init__(
        self,
        engine: Engine,
        names: Mapping[str, str],
        origin: Origin,
        *,
        hourly: bool,
        cap: int | None,
    ) -> None:
        self._cap = cap
        self._engine, self._names, self._origin, self._hourly = engine, names, origin, hourly

    def _rows(self, **others: str) -> Query:
        """With typed scores and weights, and with each timestamp cut to its day or its hour."""
        engine, names = self._engine, self._names
        query = pick(engine, {**names, **others})
        query = Scored(engine, names, self._origin).typed_score(query, "score")
        schema = query.collect_schema()
        for part in {"time", "label", "by"} & set(names):
            check_flat(schema[part], f'Column "{names[part]}"')
        if factors := [part for part in ("weight", "sampling_rate") if part in names]:
            query = query.with_columns(nw.col(*factors).cast(nw.Float64))
        query = engine.without_statistics(query)
        if self._cap is not None:
            part = "per" if "per" in names else "time"
            group = nw.col(part).dt.date() if schema[part] == nw.Datetime else nw.col(part)
            # Tied rows share the last of their ranks, so they are within the cap together or not.
            rank = SCORE.rank("max", descending=True).over("per")
            query = query.with_columns(per=group).with_columns(within_cap=rank <= self._cap)
        if schema["time"] == nw.Datetime:
            moments = nw.col("time").dt
            if self._hourly:
                return query.with_columns(moments.truncate("1h"))
            return query.with_columns(moments.date(), hour=moments.hour())
        return query

    def count(self, edges: Array) -> pl.DataFrame:
        """The "rows" of each "time", "label", "by", "sampling_rate" and "slot" among the `edges`.

        With weights, also their sum, that of their squares and the largest. With timestamps, also
        the latest "hour". With a cap, the rows "within_cap" are counted apart.
        """
        engine, names, query = self._engine, self._names, self._rows()
        schema = query.collect_schema()
        cuts, reachable = cast_thresholds(edges, _score_type(schema))
        query = query.with_columns(absent=_is_missing("score", schema))
        query = query.with_columns(SCORE.fill_null(0))
        slot = nw.when("absent").then(_NO_SCORE).otherwise(SLOT)
        limits = {
            "weight": (0, np.finfo(np.float64).max, _BAD_WEIGHT),
            "sampling_rate": (MIN_SAMPLING_RATE, 1, _BAD_RATE),
        }
        for part, (low, high, fault) in limits.items():
            if part in names:
                read = nw.when(_is_missing("label", schema)).then(1.0).otherwise(part)
                query = query.with_columns(read.alias(part))
                valid = nw.col(part).is_between(low, high).fill_null(False)
                slot = nw.when(valid).then(slot).otherwise(fault)
        query = Edges(cuts[reachable]).place(engine, query, "score").with_columns(slot=slot)
        if engine.about_distinct(query, "time") * len(edges) > MAX_GROUPS:
            raise InputError(
                f'Column "{names["time"]}" has too many distinct values for a table that its '
                "engine counts. Convert it to dates, or to one number for each period."
            )
        sums = [nw.len().alias("rows")] + [nw.col("hour").max()] * ("hour" in schema)
        if "weight" in names:
            weight = nw.col("weight")
            query = query.with_columns(squared_weights=weight * weight)
            sums += [weight.sum().alias("weights"), weight.max().alias("largest")]
            sums.append(nw.col("squared_weights").sum())
        keys = [
            part
            for part in ("time", "label", "by", "sampling_rate", "within_cap")
            if part in schema
        ]
        groups = engine.collect(query.group_by(*keys, "slot").agg(*sums))
        self._refuse_faults(groups)
        return groups.with_columns(pl.col("rows").cast(pl.Float64))

    def _refuse_faults(self, groups: pl.DataFrame) -> None:
        origin, slots, cure = self._origin, groups["slot"], "Correct or remove those rows."
        faults = [
            (f'Column "{self._names["time"]}"', "missing", groups["time"].is_null(), cure),
            (origin.score, "missing", slots == _NO_SCORE, cure),
            (origin.weight, "missing, negative or infinite", slots == _BAD_WEIGHT, cure),
            (
                origin.sampling_rate,
                "missing or impossible",
                slots == _BAD_RATE,
                message("sampling-rate-meaning"),
            ),
        ]
        for name, fault, among, advice in faults:
            if count := int(groups["rows"].filter(among).sum()):
                values = "value" if count == 1 else "values"
                raise InputError(f"{name} has {count:,} {fault} {values}. {advice}")

    def count_features(
        self, cuts: Mapping[str, Sequence[float] | None], threshold: float
    ) -> pl.DataFrame:
        """The "rows" of each "time", "flagged", "feature" (by its place) and "value" (as text).

        The value of a feature that has `cuts` is how many of them it reaches.
        """
        columns = {f"feature{number}": name for number, name in enumerate(cuts)}
        query = self._rows(**columns)
        schema = query.collect_schema()
        (lowest,), (reachable,) = cast_thresholds(
            check_thresholds([threshold]), _score_type(schema)
        )

        def value(column: str, own: Sequence[float] | None) -> nw.Expr:
            if own is None:
                return nw.col(column).cast(nw.String)
            reached = nw.sum_horizontal((nw.col(column) >= cut).cast(nw.Int8) for cut in own)
            return nw.when(~_is_missing(column, schema)).then(reached.cast(nw.String))

        values = {column: value(column, cuts[name]) for column, name in columns.items()}
        flagged = (lowest.item() <= SCORE) & bool(reachable)
        if self._cap is not None:
            flagged &= nw.col("within_cap")
        cells = query.select("time", flagged=flagged, **values).unpivot(
            list(columns), index=["time", "flagged"], variable_name="feature"
        )
        counted = cells.group_by("time", "flagged", "feature", "value").agg(rows=nw.len())
        numbers = pl.col("feature").str.strip_prefix("feature").cast(pl.Int64)
        return self._engine.collect(counted).with_columns(numbers)


def _score_type(schema: Mapping[str, Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if schema["score"].is_float() else np.int64)


def _is_missing(column: str, schema: Mapping[str, Any]) -> nw.Expr:
    absent = nw.col(column).is_null()
    return absent | nw.col(column).is_nan() if schema[column].is_float() else absent
