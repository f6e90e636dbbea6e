"""A lazy table's rows counted by time, label and range of scores, in one pass."""

from collections.abc import Mapping

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.thresholds import cast_thresholds
from seuil.core.types import Array
from seuil.tables.engines.adapters import Engine
from seuil.tables.engines.grids import SLOT, Edges
from seuil.tables.engines.scored import SCORE, Scored, check_flat, pick

#: Past this many groups, the times or the labels are not what they are taken for.
MAX_GROUPS = 3_000_000
_NO_SCORE, _BAD_WEIGHT = -1, -2


def count_by_time(
    engine: Engine, names: Mapping[str, str], origin: Origin, edges: Array, *, hourly: bool
) -> pl.DataFrame:
    """Groups as `Scored.gather` gives them, by "time", "label" and "slot" among the `edges`.

    `names` has the user's column for "score" and "time" and, if there are any, for "label" and
    "weight". A label may be missing, and its row's weight is then not read.
    """
    scored = Scored(engine, names, origin)
    query = scored.typed_score(pick(engine, names), "score")
    schema = query.collect_schema()
    keys = [part for part in ("time", "label") if part in names]
    for part in keys:
        check_flat(schema[part], f'Column "{names[part]}"')
    if "weight" in names:
        query = query.with_columns(nw.col("weight").cast(nw.Float64))
    query = engine.without_statistics(query)
    if schema["time"] == nw.Datetime:
        moments = nw.col("time").dt
        query = query.with_columns(moments.truncate("1h") if hourly else moments.date())

    def missing(part: str) -> nw.Expr:
        absent = nw.col(part).is_null()
        return absent | nw.col(part).is_nan() if schema[part].is_float() else absent

    kind = np.float64 if schema["score"].is_float() else np.int64
    cuts, reachable = cast_thresholds(edges, np.dtype(kind))
    query = query.with_columns(absent=missing("score")).with_columns(SCORE.fill_null(0))
    slot = nw.when("absent").then(_NO_SCORE).otherwise(SLOT)
    if "weight" in names:
        query = query.with_columns(weight=nw.when(missing("label")).then(0.0).otherwise("weight"))
        valid = nw.col("weight").is_between(0, np.finfo(np.float64).max).fill_null(False)
        slot = nw.when(valid).then(slot).otherwise(_BAD_WEIGHT)
    query = Edges(cuts[reachable]).place(engine, query, "score").with_columns(slot=slot)
    if engine.about_distinct(query, "time") * len(edges) > MAX_GROUPS:
        raise InputError(
            f'Column "{names["time"]}" has too many distinct values for a table that its engine '
            "counts. Convert it to dates, or to one number for each period."
        )
    groups = scored.gather(query, [*keys, "slot"])
    faults = {
        (f'Column "{names["time"]}"', "missing"): groups["time"].is_null(),
        (origin.score, "missing"): groups["slot"] == _NO_SCORE,
        (origin.weight, "missing, negative or infinite"): groups["slot"] == _BAD_WEIGHT,
    }
    for (name, fault), among in faults.items():
        if count := int(groups["rows"].filter(among).sum()):
            values = "value" if count == 1 else "values"
            raise InputError(
                f"{name} has {count:,} {fault} {values}. Correct or remove those rows."
            )
    return groups
