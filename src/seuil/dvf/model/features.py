"""The model's inputs for a home: what it is, and what the sales published by then say."""

from collections.abc import Iterator
from threading import Lock

import numpy as np
import polars as pl

from seuil.core.threads import thread_map
from seuil.core.types import Ints
from seuil.dvf.data.label import Label
from seuil.dvf.data.months import newest_published
from seuil.dvf.data.sales import as_text
from seuil.dvf.model.comparables import compare
from seuil.dvf.model.homes import COLUMNS, FloatArray, Homes
from seuil.dvf.model.market import Market

FEATURES_VERSION = 2
"""Stored in a model file, which needs its features computed as they were when it was trained.

Version 1 left rounding residues (4e-16) where a feature is zero, and its trees split on them. They
are kept for those models, as zeros would move scores by 0.05. No kernel of BLAS or NumPy changes
them; the C library's `log` and `pow` can, which moves a score by about 0.0001.
Its expected reference also counts the outliers that a commune's mean now leaves out.
"""

_ROUNDING = 1e-9  # features are logs of prices, shares, counts and km: anything less is zero

_DESCRIPTION = [
    pl.col("surface", "rooms", "land", "ground", "garden", "outbuildings", "lots", "parcels"),
    pl.col("longitude", "latitude", "off_plan"),
    # A "bis" or "ter" often marks a newer house on a divided plot.
    pl.col("number").cast(pl.String).str.contains(r"\D").alias("bis"),
    (pl.col("surface") % 5 == 0).alias("round_surface"),
    (pl.col("kind") == "flat").alias("flat"),
    (pl.col("carrez") / pl.col("surface")).alias("carrez_ratio"),
    (pl.col("surface") / pl.col("rooms").clip(1)).alias("room_size"),
    pl.col("date").dt.month().alias("calendar_month"),
]


def features(
    homes: pl.DataFrame,
    sales: pl.DataFrame,
    label: Label,
    lag: int | None = None,
    version: int = FEATURES_VERSION,
) -> pl.DataFrame:
    """One row of numbers for each of `homes`, whose prices are not read.

    A home is compared with the `sales` of its département that were published at its date: by the
    release calendar, or else `lag` months earlier. Where there are none, those features are null.
    """
    asked, history = _rows_by_department(homes), _rows_by_department(sales)
    homes, sales = homes.select(COLUMNS), sales.select(*COLUMNS, "price")
    columns: dict[str, np.ndarray] = {}
    lock = Lock()

    def fill(department: str) -> None:
        rows, sold = asked[department], as_text(sales[history[department]])
        for among, name, values in _replay(as_text(homes[rows]), sold, label, lag, version):
            with lock:
                if name not in columns:
                    columns[name] = np.full(len(homes), np.nan, np.float32)
            # The skew's residue comes from `exp`, which no version can make portable.
            exact = version > 1 or name == "area_skew"
            columns[name][rows[among]] = np.where(
                np.abs(values) < (_ROUNDING if exact else 0), 0, values
            )

    thread_map(fill, [department for department in asked if department in history], len(sales))
    described = homes.select(column.cast(pl.Float32) for column in _DESCRIPTION)
    return described.with_columns(pl.Series(*item, nan_to_null=True) for item in columns.items())


def _rows_by_department(homes: pl.DataFrame) -> dict[str, Ints]:
    """The positions of each département's homes, in order of date."""
    dated = homes.select("department", "date").with_row_index("row")
    grouped = dated.sort("date", maintain_order=True).group_by("department").agg("row")
    return {name: rows.to_numpy() for name, rows in zip(*grouped, strict=True)}


def _replay(
    asked: pl.DataFrame, sold: pl.DataFrame, label: Label, lag: int | None, version: int
) -> Iterator[tuple[slice, str, FloatArray]]:
    """Each feature of each run of homes that know the same sales."""
    everything = Homes.of(pl.concat([sold, asked], how="diagonal"))
    sales, homes = everything[: len(sold)], everything[len(sold) :]
    log_price = (sold["price"] / sold["surface"]).log().to_numpy()
    market = Market(everything)

    # Every release is replayed, asked about or not, so a home's features do not depend on others.
    months = range(everything.month.min(), homes.month[-1] + 1)
    newest = [newest_published(month, lag) for month in months]
    published = np.searchsorted(sales.month, newest, side="right")
    known_to_home = published[homes.month - months.start]
    for known in np.unique(published[published > 0]):
        market.learn(sales[:known], log_price[:known])
        among = slice(*np.searchsorted(known_to_home, [known, known + 1]))
        if among.start < among.stop:
            trimmed = label.trimmed and version > 1
            for name, values in compare(homes[among], market, label, trimmed=trimmed):
                yield among, name, values
