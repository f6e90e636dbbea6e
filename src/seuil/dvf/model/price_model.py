"""What homes are worth, from the sales of their département.

The mixed model of `market` gives a first estimate. Boosted trees correct it, having learnt from
sales that were each described as a listing and valued from earlier sales alone. The range is that
of normalised conformal prediction (Lei et al., 2018, "Distribution-free predictive inference for
regression"), on out-of-fold errors, with its quantiles taken by kind and by what locates the home.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.core.types import Array, Floats
from seuil.dvf.data.label import Label
from seuil.dvf.data.locations import LOCATED_BY, POSITION, PRECISION, locate
from seuil.dvf.model.comparables import compare
from seuil.dvf.model.homes import COLUMNS, Homes
from seuil.dvf.model.market import SHRINKAGE, Market
from seuil.learning.ensemble.trees import Trees

FEWEST_SALES = 100
COVERAGE = 0.8
MIN_ERROR_SIZE = 0.02

GROUP = (2 * PRECISION[0] + (pl.col("kind") == "flat")).cast(pl.Int64)
"""The number of a home's group, by what locates it and by kind. Each has its own quantiles."""
N_GROUPS = 2 * len(LOCATED_BY)

# The level of prices is that of the last three months, or of as many as it takes to be steady.
_LEVEL_MONTHS, _LEVEL_SALES = 3, 300
# The spread of a commune's districts leaves out this share of its sales at each end.
_DISTRICT_TAIL = 0.05
_DISTRICT_SALES = 30  # from which the median of a district is steady

_PER_M2 = Label(area="commune", price="per-m2", reference="median")
_DESCRIPTION = (
    pl.col("surface", "rooms", "land", "outbuildings", *POSITION),
    pl.col("kind") == "flat",
    (pl.col("surface") / pl.col("rooms").clip(1)).alias("room_size"),
    *PRECISION,
)


@dataclass(frozen=True)
class PriceModel:
    """What `price_training.train` fitted on a département's sales: arrays of numbers only."""

    #: From `Market.state`.
    market: dict[str, Array]
    correction: Trees
    error_size: Trees
    #: For each `GROUP`, the two ends of the range, in units of the error's size.
    quantiles: Floats

    def estimate(self, listings: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
        """Value `listings`, from `as_listings`, with the `sales` that the model was fitted on.

        It gives each one's value and range in euros, at the prices of the last months, and how it
        was located. `district_ratio` compares the most expensive districts of its commune with the
        cheapest, and `cheap_low` is the low end of the range that it would have in the cheapest.
        """
        # As old as a listing is, on average, when it meets the newest published sales.
        dated = listings.with_columns(date=pl.lit(sales["date"][-1]).dt.offset_by("6mo"))
        is_local = sales["commune"].is_in(listings["commune"].implode())
        homes = locate(dated, sales.filter(is_local))
        sold, asked, log_price, market = as_arrays(sales, homes)
        market.restore(sold, log_price, self.market)
        X, first = first_estimates(homes, asked, market)

        value = np.exp(first + self.correction.predict(X)) * listings["surface"].to_numpy()
        size = self.error_size.predict(X).clip(MIN_ERROR_SIZE)
        low, high = self.quantiles[homes.select(GROUP).to_series()].T * size
        spread, cheap, low_in_district = self._districts(homes, sales, is_local)
        prices = {
            "value": value,
            "value_low": value * np.exp(low),
            "value_high": value * np.exp(high),
            "cheap_low": value * np.exp(np.minimum(cheap + low_in_district, low)),
        }
        euros = pl.DataFrame(prices).select(pl.all().round_sig_figs(3).round().cast(pl.Int64))
        return euros.with_columns(
            *homes.select("located_by", *POSITION), district_ratio=np.exp(spread)
        )

    def _districts(self, homes: pl.DataFrame, sales: pl.DataFrame, is_local: pl.Series) -> Array:
        """Three rows of log ratios, for each home's commune and kind.

        They are the spread of its districts, its cheapest district against its median one, and the
        low end of the prices within a district. A district is a cadastral section.
        """
        state, district = self.market, pl.col("district")
        within = state["residual"] + sum(state[p] for p in ("street", "building", "dwelling"))
        effects = sales.select("commune", "kind", section=pl.col("parcel").str.head(10))
        effects = effects.with_columns(district=state["section"] + state["block"], within=within)
        # The model shares a district's level with its streets and buildings: gather it again.
        rest = pl.when(pl.len() >= _DISTRICT_SALES).then(pl.median("within")).otherwise(0)
        rest = rest.over("commune", "kind", "section")
        by_town = (
            effects.filter(is_local)
            .with_columns(district + rest, pl.col("within") - rest)
            .group_by("commune", "kind")
            .agg(
                spread=district.quantile(1 - _DISTRICT_TAIL) - district.quantile(_DISTRICT_TAIL),
                cheap=district.min() - district.median(),
                low=pl.col("within").quantile((1 - COVERAGE) / 2),
            )
        )
        found = homes.join(by_town, on=["commune", "kind"], how="left", maintain_order="left")
        return found.select("spread", "cheap", "low").fill_null(0).to_numpy().T


def as_arrays(sales: pl.DataFrame, homes: pl.DataFrame) -> tuple[Homes, Homes, Floats, Market]:
    """The sales and the homes as arrays, the sales' log prices per m², and an unfitted market."""
    everything = Homes.of(pl.concat(part.select(COLUMNS) for part in (sales, homes)))
    log_price = (sales["price"] / sales["surface"]).log().to_numpy()
    return everything[: len(sales)], everything[len(sales) :], log_price, Market(everything)


def first_estimates(listings: pl.DataFrame, homes: Homes, market: Market) -> tuple[Array, Floats]:
    """The features and the log price per m² of `listings`, whose arrays are `homes`."""
    latest = max(int((market.age < _LEVEL_MONTHS).sum()), _LEVEL_SALES)
    level = market.monthly_level[-latest:].mean()
    estimates = level + market.worth(homes) + sum(market.effect(p, homes) for p in SHRINKAGE)
    # Other estimates and prices are relative to the one that is to be corrected.
    found = dict(compare(homes, market, _PER_M2))
    own = found["dwelling_estimate"]
    columns = [v - own if n.endswith(("_estimate", "_price")) else v for n, v in found.items()]
    described = listings.select(_DESCRIPTION).cast(pl.Float32).to_numpy()
    X = np.hstack([described, np.array([*columns, own], np.float32).T])
    return np.where(np.abs(X) < 1e-9, 0, X), estimates
