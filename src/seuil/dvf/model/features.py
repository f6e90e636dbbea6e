"""The model's inputs for a home: what it is, and what sales at least `lag` months older say."""

import numpy as np
import polars as pl

from seuil.core.threads import thread_map
from seuil.dvf.data.label import Label
from seuil.dvf.model.comparables import compare
from seuil.dvf.model.homes import Homes
from seuil.dvf.model.market import Market

_DESCRIPTION = [
    pl.col("surface", "rooms", "land", "ground", "garden", "outbuildings", "lots", "parcels"),
    pl.col("longitude", "latitude", "off_plan"),
    # A "bis" or "ter" often marks a newer house on a divided plot.
    pl.col("number").str.contains(r"\D").alias("bis"),
    (pl.col("surface") % 5 == 0).alias("round_surface"),
    (pl.col("kind") == "flat").alias("flat"),
    (pl.col("carrez") / pl.col("surface")).alias("carrez_ratio"),
    (pl.col("surface") / pl.col("rooms").clip(1)).alias("room_size"),
    pl.col("date").dt.month().alias("calendar_month"),
]


def features(homes: pl.DataFrame, sales: pl.DataFrame, label: Label, lag: int) -> pl.DataFrame:
    """One row of numbers for each of `homes`, whose prices are not read.

    A home dated in month m is compared with the `sales` of its département in month m - `lag` and
    earlier. Where there are none, those features are missing.
    """
    history = sales.partition_by("department", as_dict=True)
    asked = homes.drop("price", strict=False).with_row_index("row").sort("date", "row")

    def describe(part: pl.DataFrame) -> pl.DataFrame:
        return _department(part, history.get((part["department"][0],), sales.clear()), label, lag)

    parts = thread_map(describe, asked.partition_by("department"), len(sales))
    return pl.concat(parts, how="diagonal").sort("row").drop("row")


def _department(asked: pl.DataFrame, sold: pl.DataFrame, label: Label, lag: int) -> pl.DataFrame:
    sold = sold.sort("date", maintain_order=True)
    everything = Homes.of(pl.concat([sold, asked], how="diagonal"))
    sales, homes = everything[: len(sold)], everything[len(sold) :]
    log_price = (sold["price"] / sold["surface"]).log().to_numpy()
    market = Market(everything)

    columns: dict[str, np.ndarray] = {}
    known = 0
    # Every month is replayed, asked about or not, so a home's features do not depend on the others.
    for month in range(everything.month.min() + lag, homes.month[-1] + 1):
        published = int(np.searchsorted(sales.month, month - lag, side="right"))
        if published > known:
            known = published
            market.learn(sales[:known], log_price[:known])
        rows = slice(*np.searchsorted(homes.month, [month, month + 1]))
        if known and rows.start < rows.stop:
            for name, values in compare(homes[rows], market, label):
                if name not in columns:
                    columns[name] = np.full(len(homes), np.nan, np.float32)
                columns[name][rows] = values

    described = asked.select("row", *(column.cast(pl.Float32) for column in _DESCRIPTION))
    return described.with_columns(pl.Series(*item, nan_to_null=True) for item in columns.items())
