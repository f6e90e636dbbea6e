"""Checks for files that were sorted again or pasted together: repaired if certain, else refused.

The checks are seuil's own heuristics, with limits that the published files stay far from.
"""

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.data.layouts import key

# What a user may sort by, and the fields that it puts together.
_SORT_KEYS = [
    ("date", ["date"]),
    ("date", ["commune", "date"]),
    ("price", ["price"]),
    ("price", ["commune", "price"]),
    ("surface", ["surface"]),
    ("street", ["commune", "street"]),
    ("street", ["commune", "street_name"]),
    ("parcel", ["cadastral_section"]),
]
_FEWEST_VALUES, _FEWEST_REPEATS, _SORTED_SHARE = 10, 50, 0.95
_MOST_SPLIT = 0.02  # published raw files split 0.001 of their parcels' sales
_FEWEST_DOUBLED = 5


def copies(transaction: pl.Series, content: pl.Series) -> pl.Series:
    """The rows that repeat, further down, all the rows of a transaction that has an id.

    In a file that scatters its transactions' rows, equal rows are equal premises: none is a copy.
    """
    rows = pl.DataFrame({"transaction": transaction, "content": content})
    rows = rows.with_columns(run=pl.col("transaction").rle_id())
    runs = rows.group_by("run", maintain_order=True).agg(
        pl.first("transaction"), pl.sum("content"), pl.len()
    )
    copied = runs.select(~key("transaction", "content", "len").is_first_distinct()).to_series()
    together = (~copied).sum() <= (1 + _MOST_SPLIT) * transaction.n_unique()
    return copied.gather(rows["run"]) & together


def refuse_doubled(name: str, dwellings: pl.DataFrame) -> None:
    """Refuse a run of days on which every dwelling of a commune, or of the file, is there twice.

    `dwellings` has a row's `date`, `price`, `commune` and `content`. One deed may well hold two
    equal flats, but not every deed in a row.
    """
    rows = dwellings.with_columns(twice=pl.col("content").is_duplicated())
    if rows["twice"].sum() < 2 * _FEWEST_DOUBLED:
        return
    for area in (pl.lit(""), pl.col("commune")):
        days = rows.group_by("date", area=area).agg(pl.all("twice"), deeds=pl.n_unique("price"))
        runs = (
            days.sort("area", "date")
            .group_by(run=pl.struct("area", "twice").rle_id(), maintain_order=True)
            .agg(pl.first("area", "twice"), pl.sum("deeds"), a=pl.min("date"), b=pl.max("date"))
            .filter("twice", pl.col("deeds") >= _FEWEST_DOUBLED)
        )
        if len(runs):
            _, commune, _, _, first, last = runs.row(0)
            raise InputError(
                f"{name} holds every sale{commune and f' of commune {commune}'} from {first} to "
                f"{last} twice, as when extracts that overlap are pasted together. Give the "
                "extracts as separate files: a sale that is in both then counts once."
            )


def refuse_sorted(name: str, rows: pl.DataFrame, transactions: pl.DataFrame) -> None:
    """Refuse a file with no ids whose order has changed, since only the order separates sales."""
    runs = rows.select(deed=key("date", "price", "parcel"), run=key("date", "price").rle_id())
    split = runs.n_unique() - (deeds := runs["deed"].n_unique())
    cause = "its sales' rows are scattered" if split > max(_MOST_SPLIT * deeds, 10) else ""
    # Sorting can also join two sales of one date and price, which then span several parcels.
    if (transactions["parcels"] > 1).sum() > 0.005 * len(transactions):
        homes = transactions.filter(pl.col("dwellings") > 0).with_columns(
            cadastral_section=pl.col("parcel").str.head(10)
        )
        for what, fields in _SORT_KEYS:
            values = homes.drop_nulls(fields).select(key(*fields)).to_series()
            repeats, adjacent = len(values) - values.n_unique(), (values == values.shift()).sum()
            enough = repeats >= _FEWEST_REPEATS and values.n_unique() >= _FEWEST_VALUES
            if enough and adjacent >= _SORTED_SHARE * repeats:
                cause = f"it is sorted by {what}"
                break
    if cause:
        raise InputError(
            f"The rows of {name} are not in their published order: {cause}. With no sale id, only "
            "that order tells which rows make one sale. Give the file as it was published or only "
            "filtered, or use `seuil dvf fetch`, whose files have ids."
        )
