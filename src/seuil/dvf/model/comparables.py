"""Features of a home from earlier sales: in its area, at its address, and its nearest neighbours.

Prices are logs, counted from the area's expected reference, so the features mean the same in any
place and year.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from seuil.dvf.data.label import OUTLIER_RATIO, Label
from seuil.dvf.data.layouts import KM_PER_DEGREE
from seuil.dvf.model.homes import FloatArray, Homes
from seuil.dvf.model.market import SHRINKAGE, Market, decay

Features = Iterator[tuple[str, FloatArray]]

_NEIGHBOURS = 30
# The distance in km that counts as much as a factor of e in surface, and in land.
_KM_PER_SIZE, _KM_PER_LAND = 2.0, 0.7
_RECENT = 4  # the half-life of a trend, in months


def compare(homes: Homes, market: Market, label: Label, *, trimmed: bool = False) -> Features:
    """Each feature by name. If `trimmed`, the expected reference leaves out outliers."""
    sales = market.sales
    value = market.deflated + (sales.size if label.price == "total" else 0)
    if label.reference == "mean":
        weight = market.recency
        if trimmed:
            # Near enough to the label's rule: a median of log prices is close to their mean.
            excess = market.deflated - market.mean("commune", sales, market.deflated)
            weight = weight * (excess <= np.log(OUTLIER_RATIO))
        reference = np.log(market.mean(label.area, homes, np.exp(value), weight))
    else:
        reference = market.mean(label.area, homes, value, market.weight)
    # The deflated price per m² at which each home would sell exactly at the reference.
    break_even = reference - (homes.size if label.price == "total" else 0)
    town = market.town_estimate(homes) - break_even

    yield from _area(homes, market, label.area, value, reference)
    yield from _places(homes, market, break_even, town)
    yield from _resale(homes, market, break_even)
    yield from _neighbours(homes, market, break_even, town, np.log1p(-label.margin))


def _area(
    homes: Homes, market: Market, area: str, value: FloatArray, reference: FloatArray
) -> Features:
    """The price level, spread, trend and mix of homes of the area that gives the reference."""
    by_age = decay(market.age[0] + 1, _RECENT)
    sales, recent = market.sales, by_age[market.age]
    centre = market.mean(area, homes, value)
    yield "area_level", centre - np.average(value, weights=market.recency)
    yield "area_skew", reference - centre
    yield "area_trend", market.mean(area, homes, value, recent) - centre
    yield "area_variance", market.mean(area, homes, value**2) - centre**2
    yield "area_monthly_sales", market.total(area, homes, recent) / by_age.sum()
    yield "area_flats", market.mean(area, homes, sales.flat.astype(float))
    yield "area_size_gap", homes.size - market.mean(area, homes, sales.size)
    yield "area_land_gap", homes.land - market.mean(area, homes, sales.land)
    trend = market.total("town", homes, recent * market.premium.clip(-1, 1))
    yield "town_trend", trend / (market.total("town", homes, recent) + 10)


def _places(homes: Homes, market: Market, break_even: FloatArray, town: FloatArray) -> Features:
    sales = market.sales
    yield "traits", market.worth(homes) - market.worth(sales).mean()
    yield "town_estimate", town
    estimate = town
    for place in SHRINKAGE:
        effect = market.effect(place, homes)
        yield f"{place}_effect", effect
        if place not in ("commune", "town"):
            estimate = estimate + effect
            yield f"{place}_estimate", estimate

    premium, miss = market.premium.clip(-1, 1), np.abs(market.residual).clip(0, 0.6)
    for place in ("block", "street", "address", "building", "twins"):
        yield f"{place}_premium", market.mean(place, homes, premium)
    for place in ("block", "street", "building"):
        yield f"{place}_sales", market.total(place, homes, market.weight)
        yield f"{place}_price", market.mean(place, homes, market.deflated) - break_even
        yield f"{place}_spread", market.mean(place, homes, miss)
        yield f"{place}_size_gap", homes.size - market.mean(place, homes, sales.size)
    for place in ("block", "street"):
        yield f"{place}_land_gap", homes.land - market.mean(place, homes, sales.land)


def _resale(homes: Homes, market: Market, break_even: FloatArray) -> Features:
    """The last sale of the very same dwelling."""
    last = market.latest("dwelling", homes)
    missing = np.where(last < 0, np.nan, 0)
    yield "resale_months", missing + (homes.month - market.sales.month[last]).astype(float)
    yield "resale_price", missing + market.deflated[last] - break_even
    yield "resale_premium", missing + market.premium[last]
    yield "resale_size_gain", missing + homes.size - market.sales.size[last]
    yield "resale_land_gain", missing + homes.land - market.sales.land[last]


def _neighbours(
    homes: Homes, market: Market, break_even: FloatArray, town: FloatArray, cut: float
) -> Features:
    """The nearest sales of the same kind, first on the map, then in size and land as well."""
    sales = market.sales
    distance, index = _nearest(homes, sales, 0, 0)
    premium, weight = market.premium[index], market.weight[index]
    yield "nearest_premium", _mean(premium, weight / (distance + 0.05) ** 2)
    yield "near_premium", _mean(premium, weight + 0 * distance)
    yield "near_residual", _mean(market.residual[index], weight + 0 * distance)
    yield "near_land_gap", homes.land - _mean(sales.land[index], weight + 0 * distance)
    yield "near_distance", distance.mean(axis=1)

    distance, index = _nearest(homes, sales, _KM_PER_SIZE, _KM_PER_LAND)
    premium, weight = market.premium[index], market.weight[index]
    closeness = weight / (distance + 0.1) ** 2
    yield "likest_premium", _mean(premium, closeness)
    yield "likest_estimate", town + _mean(premium, closeness)
    yield "likest_price", _mean(market.deflated[index], closeness) - break_even
    yield "like_premium", _mean(premium, weight + 0 * distance)
    yield "like_spread", _mean(np.abs(market.residual[index]).clip(0, 0.6), 1 + 0 * distance)
    below = (premium + town[:, None] <= cut).astype(float)
    yield "like_below", _mean(below, market.recency[index] / (distance + 0.2))
    yield "like_distance", distance.mean(axis=1)


def _nearest(
    homes: Homes, sales: Homes, per_size: float, per_land: float
) -> tuple[FloatArray, np.ndarray]:
    """Distances and indices of each home's neighbours. Distances are NaN where it has none."""
    distance = np.full((len(homes), _NEIGHBOURS), np.nan)
    index = np.zeros(distance.shape, np.intp)
    for flat in (False, True):
        asking, known = (
            np.flatnonzero((of.flat == flat) & ~np.isnan(np.add(*of.position.T)))
            for of in (homes, sales)
        )
        if len(known) < _NEIGHBOURS or not len(asking):
            continue
        km = KM_PER_DEGREE * np.array([np.cos(np.radians(sales.position[known[0], 1])), 1])
        usual_land = sales.land[known].mean()
        here, there = (
            np.column_stack(
                [
                    of.position[rows] * km,
                    of.size[rows] * per_size,
                    np.nan_to_num(of.land[rows], nan=usual_land) * per_land,
                ]
            )
            for of, rows in ((homes, asking), (sales, known))
        )
        tree = KDTree(there, leafsize=32, balanced_tree=False, compact_nodes=False)
        distance[asking], found = tree.query(here, _NEIGHBOURS)
        index[asking] = known[found]
    return distance, index


def _mean(values: FloatArray, weight: FloatArray) -> FloatArray:
    mean: FloatArray = (values * weight).sum(axis=1) / weight.sum(axis=1)
    return mean
