"""Count each row once where extracts overlap, and join labels that come in their own files.

The tables have a column for each part ("time", "id", "label"...), "file" for the place of each
row's file, and "row" for its position among all the rows.
"""

from collections.abc import Sequence

import polars as pl

from seuil.core.errors import InputError

#: The columns that a later extract may fill in.
LABEL_PARTS = ("label", "weight", "sampling_rate")
#: Files overlap if they share this many times more identical rows than chance explains, plus a few.
_TIMES_CHANCE, _FEW = 3, 5
#: They also overlap if they have the very same rows for one time: this many, so many distinct.
_SAME_ROWS, _SAME_DISTINCT = 20, 5


def _collect(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="streaming")


def _keep_last(frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """The last row of each key, with the last label that the key was given."""
    names = [name for name in frame.collect_schema() if name not in keys]
    own = (pl.col(n).drop_nulls() if n in LABEL_PARTS else pl.col(n) for n in names)
    return frame.group_by(keys).agg(column.last() for column in own).sort("row")


def once_by_id(frame: pl.LazyFrame, title: str) -> tuple[pl.LazyFrame, int]:
    """One row for each "id", and how many rows that leaves out."""
    rows, missing, ids, pairs = _collect(
        frame.select(
            pl.len(),
            missing=pl.col("id").null_count(),
            ids=pl.col("id").n_unique(),
            pairs=pl.struct("id", "time").n_unique(),
        )
    ).row(0)
    if missing:
        raise InputError(f"In {missing:,} rows, {title} is empty. Give each row its identifier.")
    if pairs > ids:
        raise InputError(
            f"Rows of different times share a value of {title}, so it does not identify a "
            "row. Pass the identifier of each transaction or case, and not that of a customer."
        )
    return (_keep_last(frame, ["id"]) if ids < rows else frame), rows - ids


def once_across_files(frame: pl.LazyFrame) -> tuple[pl.LazyFrame, int]:
    """Without identifiers: each row once if the files repeat one another, and how many that drops.

    Rows are the same if they agree on every column but the label. Identical rows within one file
    are all kept, and so are those that different files share by chance, as with rounded scores.
    """
    content = [n for n in frame.collect_schema() if n not in (*LABEL_PARTS, "file", "row")]
    keyed = frame.with_columns(key=pl.struct(content).hash())
    every = keyed.group_by("time", "key", "file").agg(n=pl.len().cast(pl.Float64))
    counts = _collect(every.filter(pl.col("file").n_unique().over("time") > 1))
    if not _files_overlap(counts):
        return frame, 0
    by_key = counts.group_by("key").agg(repeated=pl.col("n").sum() - pl.col("n").max())
    numbered = keyed.with_columns(copy=pl.int_range(pl.len()).over("file", "key"))
    return _keep_last(numbered, ["key", "copy"]).drop("key", "copy"), int(by_key["repeated"].sum())


def _files_overlap(counts: pl.DataFrame) -> bool:
    """`counts` has the number `n` of rows of each "key" in each "file", for their common times."""
    by_file = counts.group_by("time", "file").agg(
        pl.col("n").sum(), distinct=pl.len(), content=pl.struct("key", "n").hash().sum()
    )
    whole = by_file.filter(pl.col("n") >= _SAME_ROWS, pl.col("distinct") >= _SAME_DISTINCT)
    if whole["content"].is_duplicated().any():
        return True

    def pairs(table: pl.DataFrame, key: str) -> tuple[float, float]:
        """The pairs of rows that share a key: within one file, and across two."""
        own, totals = (t["n"].to_numpy() for t in (table, table.group_by(key).agg(pl.sum("n"))))
        return float(own @ own - own.sum()) / 2, float(totals @ totals - own @ own) / 2

    (same_within, same_across), (within, across) = pairs(counts, "key"), pairs(by_file, "time")
    by_chance = across * same_within / within if within else 0
    return same_across >= _TIMES_CHANCE * by_chance + _FEW


def join_labels(
    frame: pl.LazyFrame, labels: pl.DataFrame, title: str
) -> tuple[pl.LazyFrame, dict[str, int]]:
    """With the labels of each "id"; and how many labels match no row, or repeat an identifier."""
    labels = labels.drop_nulls("label")
    named = labels.drop_nulls("id")
    latest = named.unique("id", keep="last", maintain_order=True)
    matches = frame.select("id").join(latest.lazy().select("id"), on="id", how="semi")
    matched = _collect(matches.select(pl.len())).item()
    if len(labels) and not matched:
        raise InputError(
            f"No value of {title} in the labels is in the scored rows. Check that both spell the "
            "identifiers alike, with the same leading zeros."
        )
    repeated = len(named) - len(latest)
    counts = {"unmatched_labels": len(labels) - repeated - matched, "repeated_labels": repeated}
    schema = frame.collect_schema()
    joined = frame.join(latest.lazy(), on="id", how="left", suffix=" new", maintain_order="left")
    shared = [name for name in LABEL_PARTS if name in schema and name in latest.columns]
    # The scored rows may have labels of their own, which the later ones replace.
    merged = [pl.coalesce(f"{name} new", name).alias(name) for name in shared]
    return joined.with_columns(merged).drop(f"{name} new" for name in shared), counts
