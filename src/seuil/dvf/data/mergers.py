"""Communes that merged between two releases of DVF, and the code that their sales then take."""

from functools import cache
from importlib.resources import files

import polars as pl

from seuil.dvf.data.layouts import department_of, key

# A merger that INSEE's table does not list must take this share of the former commune's sales in
# the same period. Less is a split, or a few parcels that Etalab placed over the border.
_MIN_SHARE_OF_PERIOD = 0.75
# Where the files hardly cover the former commune in that period, this share of all its sales.
_MIN_SHARE_OF_ALL = 0.02


@cache
def insee_table(name: str) -> pl.DataFrame:
    """One of the tables of INSEE's Code officiel géographique that stand beside this module."""
    text = (files(__package__) / f"{name}.csv").read_bytes()
    return pl.read_csv(text, comment_prefix="#", infer_schema=False)


def with_current_communes(sales: pl.DataFrame, overlapping: bool) -> pl.DataFrame:
    """Give the sales of a commune that has since merged the code and name of later releases.

    `overlapping` says whether two files cover the same day. A sale keeps its `old_commune` only if
    that merger is accepted.
    """
    commune, old, parcel = (
        pl.col(name).cast(pl.String) for name in ("commune", "old_commune", "parcel")
    )
    text = sales.lazy().with_columns(commune, old, sale=key("date", "price", "surface"))
    if (moves := _reported_moves(text, overlapping)).is_empty():
        return sales
    direct = _accepted_mergers(moves, text)
    # A commune that merged twice goes to the last.
    current = {former: direct.get(new, new) for former, new in direct.items()}
    moved, new = commune.is_in(list(current)), commune.replace(current)
    rejected = (old != commune) & (old.replace(current) != new)
    sales = sales.with_columns(
        pl.when(~rejected.fill_null(False)).then(pl.col("old_commune", "old_commune_name"))
    )
    named = text.filter(~moved).group_by("commune").agg(pl.col("commune_name").drop_nulls().last())
    names = dict(named.collect().iter_rows())
    # The cadastre keeps the former commune's number as the prefix of its sections.
    prefix = parcel.str.slice(5, 3).replace("000", None).fill_null(commune.str.tail(3))
    changes = {
        "department": department_of(new),
        "commune": new,
        "commune_name": new.replace_strict(names, default=None, return_dtype=pl.String),
        "old_commune": commune,
        "old_commune_name": pl.col("commune_name").cast(pl.String),
        "parcel": new + prefix + parcel.str.slice(8),
    }
    return sales.with_columns(
        pl.when(moved).then(value.cast(sales.schema[name])).otherwise(name).alias(name)
        for name, value in changes.items()
    )


def _reported_moves(sales: pl.LazyFrame, overlapping: bool) -> pl.DataFrame:
    """Each sale that a file puts in a `new` commune, with the `old` one that it came from.

    The file gives the former code, or holds the same sale as an older file under another code and
    none under the former.
    """
    moves = [sales.select("file", "sale", old="old_commune", new="commune").drop_nulls()]
    if overlapping:
        plot = pl.col("parcel").str.slice(8)
        # The newer file runs later; failing that, it is the one whose parcel has a prefix.
        recency = pl.max("date").over("file"), pl.col("parcel").str.slice(5, 3)
        moves.append(
            sales.sort(*recency)
            .drop_nulls("parcel")
            .group_by("sale", "kind", plot)
            .agg(pl.last("file"), old=pl.first("commune"), new=pl.last("commune"))
            .join(sales.select("file", old="commune").unique(), on=["file", "old"], how="anti")
            .select("file", "sale", "old", "new")
        )
    return pl.concat(moves).filter(pl.col("old") != pl.col("new")).collect()


def _accepted_mergers(moves: pl.DataFrame, sales: pl.LazyFrame) -> dict[str, str]:
    """The new code of each commune that INSEE lists as merged, or whose sales nearly all moved."""
    listed = set(insee_table("former_communes").select("old_commune", "commune").iter_rows())
    periods = sales.group_by("file").agg(first=pl.min("date"), last=pl.max("date")).collect()
    involved = pl.col("commune").is_in([*moves["old"].unique(), *moves["new"].unique()])
    by_commune = (
        sales.filter(involved)
        .select("commune", "date", "sale")
        .collect()
        .partition_by("commune", as_dict=True)
    )
    mergers = {}
    for (old, new), moved in moves.join(periods, on="file").group_by("old", "new"):
        own = by_commune.get((old,), by_commune[new,].clear())
        first, last = moved.select(pl.min("first"), pl.max("last")).row(0)
        in_period = own.filter(pl.col("date") >= first)["sale"]
        count, total = moved["sale"].n_unique(), {*in_period, *moves.filter(old=old)["sale"]}
        if (old, new) in listed or (
            count >= _MIN_SHARE_OF_PERIOD * len(total)
            and count >= _MIN_SHARE_OF_ALL * (len(own) or len(by_commune[new,]))
            # A code that later sales use again is that of a commune that was restored.
            and not (own["date"] > last).any()
        ):
            mergers[old] = new
    return mergers
