"""The evidence that a sheet shows beside a value: comparable sales, and the commune's trend."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from seuil.dvf.data.label import FEWEST_SALES
from seuil.dvf.data.locations import KM, POSITION, km_between, without_misplaced
from seuil.dvf.data.months import MONTH

_COMPARABLES = 8
_OWN_KM, _OWN_M2 = 0.05, 1
# The distance in km that counts as much as a factor of e in surface, in land, and a month of age.
_KM_PER_SIZE, _KM_PER_LAND, _KM_PER_MONTH = 3.0, 0.4, 0.025
_TREND_YEARS = 6


def yearly_prices(homes: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """The median price per m² of each recent year, for the commune and kind of each home."""
    year = pl.col("date").dt.year()
    return (
        sales.filter(year > year.max() - _TREND_YEARS)
        .join(homes, on=["commune", "kind"], how="semi")
        .group_by("commune", "kind", year=year)
        .agg(per_m2=(pl.col("price") / pl.col("surface")).median(), sales=pl.len())
        .filter(pl.col("sales") >= FEWEST_SALES)
        .sort("year")
    )


def comparable_sales(homes: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """For each home's `row`, the sales most like it in place, size and date, closest first.

    A home with no position is compared by commune. Nothing is kept that would find a sold home.
    """
    log_price = (pl.col("price") / pl.col("surface")).log()
    atypical = (log_price - log_price.median().over("commune", "kind")).abs() > np.log(2.5)
    sales = without_misplaced(sales).with_columns(MONTH, atypical=atypical | pl.col("auction"))
    fields = ("department", "commune", "kind", "surface", "land", "street", "month", *POSITION)
    both = pl.concat([sales.select(fields), homes.select(fields)], how="vertical_relaxed")
    centres = both.with_columns(pl.col(POSITION).head(len(sales)).extend_constant(None, len(homes)))
    centres = centres.with_columns(pl.col(POSITION).median().over("commune"))
    land = (pl.col("land") / 100).log1p()
    traits = both.select(
        size=pl.col("surface").log() * _KM_PER_SIZE,
        land=land.fill_null(land.median().over("commune", "kind")).fill_null(0) * _KM_PER_LAND,
        month=pl.col("month") * _KM_PER_MONTH,
        kind=(pl.col("kind") == "flat") * 1e6,
        atypical=sales["atypical"].extend_constant(False, len(homes)).cast(pl.Float64) * 1e3,
    ).to_numpy()
    # Where no sale has a position, each commune is put far from the others.
    apart = pl.col("commune").rank("dense") * 10.0
    located = homes["longitude"].is_not_null().to_numpy()
    nearest = np.zeros((len(homes), 2 * _COMPARABLES), np.int64)
    for positions, asking in ((both, located), (centres, ~located)):
        if asking.any():
            on_map = positions.select(axis.fill_null(apart) for axis in KM).to_numpy()
            points = np.hstack([on_map, traits])
            tree = KDTree(points[: len(sales)], leafsize=32, balanced_tree=False)
            nearest[asking] = tree.query(points[len(sales) :][asking], 2 * _COMPARABLES)[1]
    own = ("commune", "street", "number", "kind", "surface", *POSITION)
    home = homes.select("row", pl.col(own).name.suffix("_home"))
    pairs = sales[nearest.ravel()].hstack(home[np.repeat(np.arange(len(homes)), 2 * _COMPARABLES)])
    pairs = pairs.sort("row", ~_same("kind"), _own_sale(), maintain_order=True)
    pairs = pairs.group_by("row", maintain_order=True).head(_COMPARABLES)
    # The exact area of a plot would find it on the cadastre.
    land = 10 * (pl.col("land") / 10).round().round_sig_figs(2)
    shown = ("row", "month", "kind", "surface", "price", "street_name")
    return pairs.select(*shown, "commune", land=land, km=km_between("_home"))


def _same(*fields: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(field) == pl.col(f"{field}_home") for field in fields)


def _own_sale() -> pl.Expr:
    """Whether a sale may be the home's own. A client who knows the address would recognise it."""
    close = _same("commune", "street") | (km_between("_home") < _OWN_KM)
    twin = (pl.col("surface") - pl.col("surface_home")).abs() <= _OWN_M2
    at_its_number = _same("commune", "street", "number") & (pl.col("kind") == "house")
    return ((close & twin) | at_its_number).fill_null(False)
