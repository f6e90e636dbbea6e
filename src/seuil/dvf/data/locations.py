"""Where a listing is, offline: by its own position, else by earlier sales at its address."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from scipy.special import bdtrc

from seuil.dvf.data.addresses import Streets
from seuil.dvf.data.communes import Communes, all_communes, departments_of
from seuil.dvf.data.layouts import KM_PER_DEGREE, NOT_COVERED, SALE, department_of
from seuil.dvf.data.listings import note
from seuil.dvf.data.sales import Sales
from seuil.presentation.text.words import Words
from seuil.tables.header import quoted

LOCATED_BY = ("commune", "street", "number", "given")
POSITION = ("longitude", "latitude")
PRECISION = (
    pl.col("located_by").replace_strict(LOCATED_BY, range(len(LOCATED_BY))).cast(pl.Float32),
    pl.col("street_km").cast(pl.Float32),
)
"""How well a home is located, for a model: by what, and how scattered its street's sales are."""

_EAST = pl.col("longitude") * KM_PER_DEGREE * pl.col("latitude").median().radians().cos()
KM = (_EAST.over("department").alias("x"), (pl.col("latitude") * KM_PER_DEGREE).alias("y"))
"""Positions on a flat map of each département."""

_STREET = ["commune", "street"]
_WIDEST_COMMUNE_KM = 40
_SAME_SPOT_KM = 0.07  # the most that three decimals of a degree lose
_AROUND_KM = 0.2


def as_listings(
    homes: pl.DataFrame,
    rooms: Any = True,
    land: Any = True,
    position: Any = True,
    street: Any = False,
    number: Any = False,
) -> pl.DataFrame:
    """Homes as listings describe them. The options say, for all or by row, what they give."""
    shown = {"rooms": rooms, "land": land, "street": street, "number": number}
    shown |= dict.fromkeys(POSITION, position)
    known = {name: pl.col(name) for name in ("date", "department", "commune", "kind", "surface")}
    known |= {name: pl.when(pl.lit(given)).then(name) for name, given in shown.items()}
    listings = homes.select(known.get(n, pl.lit(None)).cast(t).alias(n) for n, t in SALE.items())
    return listings.with_columns(land=pl.when(pl.col("kind") == "flat").then(0).otherwise("land"))


def as_random_listings(homes: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Homes as listings of every level of detail, to train one model for them all."""
    rooms, land = random.random((2, len(homes))) < random.choice([0.2, 0.95, 0.95], len(homes))
    position, street, number = random.random((3, len(homes))) < [[0.2], [0.75], [0.9]]
    return as_listings(homes, rooms, land, position, street, street & number)


def km_between(suffix: str) -> pl.Expr:
    """From a row's position to the one in the columns whose names end with `suffix`."""
    east, north = (pl.col(axis) - pl.col(axis + suffix) for axis in POSITION)
    return KM_PER_DEGREE * ((east * pl.col("latitude").radians().cos()) ** 2 + north**2).sqrt()


def without_misplaced(sales: pl.DataFrame) -> pl.DataFrame:
    """The sales, less the few positions that no commune is wide enough to hold."""
    centres = pl.col(POSITION).median().over("commune").name.suffix("_centre")
    near = sales.with_columns(centres).select(km_between("_centre") <= _WIDEST_COMMUNE_KM)
    return sales.with_columns(pl.when(near.to_series()).then(pl.col(POSITION)))


def locate(homes: pl.DataFrame, sales: pl.DataFrame, known: Any = None) -> pl.DataFrame:
    """`homes`, from `as_listings`, with what earlier sales show about their street and number.

    That is a position, unless they have one, and a parcel or else a cadastral section. The columns
    `located_by` and `street_km` are added. Each home knows the first `known` sales, or all.
    """
    sales = without_misplaced(
        sales.select(*_STREET, "number", "kind", "surface", "parcel", "lot", *POSITION)
    )
    sales = sales.with_row_index("known").drop_nulls("street")

    def running_mean(values: pl.Expr) -> pl.Expr:
        return (values.fill_null(0).cum_sum() / values.cum_count()).fill_nan(None).over("id")

    def variance(axis: str) -> pl.Expr:
        offset = pl.col(axis) - pl.col(axis).round(0).max()  # small numbers keep their digits
        return running_mean(offset**2) - running_mean(offset) ** 2

    sales = sales.with_columns(
        id=pl.struct(_STREET).rank("dense"), section=pl.col("parcel").str.head(10)
    )
    sales = sales.with_columns(votes=pl.int_range(pl.len()).over("id", "section"))
    leading = pl.when(pl.col("votes") == pl.col("votes").cum_max()).then("section").forward_fill()
    streets = sales.select(
        *_STREET,
        "known",
        *(running_mean(pl.col(axis)).alias(f"{axis}_street") for axis in POSITION),
        street_km=(KM_PER_DEGREE * sum(map(variance, POSITION), pl.lit(0)).clip(0).sqrt()).round(2),
        section=leading.over("id"),
        on_street=True,
    )
    numbers = sales.select(
        *_STREET,
        "number",
        "known",
        pl.col(*POSITION, "parcel").name.suffix("_number"),
        at_number=True,
    )
    dwelling = [*_STREET, "number", "kind", "surface"]
    dwellings = sales.select(*dwelling, "known", pl.col("parcel", "lot").name.suffix("_same"))

    last = pl.lit(np.iinfo(np.int32).max if known is None else known).cast(pl.Int64) - 1
    found = homes.with_row_index("order").with_columns(known=last).sort("known")
    for earlier, by in ((streets, _STREET), (numbers, dwelling[:3]), (dwellings, dwelling)):
        earlier = earlier.drop_nulls(by).cast({"known": pl.Int64})
        found = found.join_asof(earlier, on="known", by=by, check_sortedness=False)
    given = pl.col("longitude").is_not_null() & pl.col("latitude").is_not_null()
    ways = {"given": given, "number": pl.col("at_number"), "street": pl.col("on_street")}
    return (
        found.sort("order")
        .with_columns(
            *(
                pl.coalesce(pl.when(given).then(axis), f"{axis}_number", f"{axis}_street")
                for axis in POSITION
            ),
            parcel=pl.coalesce("parcel_same", "parcel_number", "section"),
            lot="lot_same",
            located_by=pl.coalesce(*(note(*way[::-1]) for way in ways.items()), pl.lit("commune")),
        )
        .select(*homes.columns, "located_by", "street_km")
    )


def place(
    listings: pl.DataFrame, history: Sales, names: Mapping[str, str], words: Words
) -> pl.DataFrame:
    """Listings with the codes of their commune and street, and a position only if it is credible.

    The communes are those of `names`. Notes say what was not found, or was set aside.
    """
    homes = _with_communes(listings, history, names, words)
    sales = history.frame().join(homes, on="commune", how="semi", maintain_order="left")
    homes = _with_streets(homes, sales, names, words)
    return _with_credible_positions(homes, without_misplaced(sales), words)


def _with_communes(
    listings: pl.DataFrame, history: Sales, names: Mapping[str, str], words: Words
) -> pl.DataFrame:
    communes = Communes(names, history.frame())
    departments = set(history.frame()["department"].unique())

    @cache
    def find(typed: str | None, postcode: str | None) -> tuple[str | None, ...]:
        if typed is None:
            return None, None, None
        codes = communes.find(typed, postcode)
        if len(codes) == 1 and codes[0] in history.communes:
            return codes[0], communes.label(codes[0]), None
        name = quoted([typed if postcode is None or postcode in typed else f"{typed} {postcode}"])
        name = name[1:-1]
        if len(codes) > 1:
            said = words("listings.commune-namesakes", name=name, codes=", ".join(codes))
        elif codes or all_communes().find(typed, postcode):
            said = words("listings.commune-not-in-history", name=name)
            possible = departments_of(typed, postcode)
            if len(possible) == 1 and not possible & {*departments, *NOT_COVERED}:
                said += " " + words("listings.fetch", departments=possible.pop())
        else:
            said = words("listings.commune-outside", name=name)
            if near := communes.near(typed):
                said += " " + words("listings.commune-near", names=", ".join(near))
        return None, None, said

    found = [find(*typed) for typed in listings.select("commune", "postcode").iter_rows()]
    schema = dict.fromkeys(("commune", "commune_found", "note_place"), pl.String)
    homes = listings.with_columns(pl.DataFrame(found, schema, orient="row"))
    return homes.with_columns(department=department_of(pl.col("commune")))


def _with_streets(
    homes: pl.DataFrame, sales: pl.DataFrame, names: Mapping[str, str], words: Words
) -> pl.DataFrame:
    named = sales.select(*_STREET, "street_name", "number").drop_nulls([*_STREET, "street_name"])
    by_commune = named.partition_by("commune", as_dict=True)

    @cache
    def streets(commune: str) -> Streets:
        pairs = by_commune[commune,].select("street", "street_name").unique(maintain_order=True)
        return Streets(names[commune], pairs.iter_rows())

    @cache
    def find(commune: str | None, address: str | None) -> tuple[str | None, ...]:
        if commune is None or address is None:
            return None, None, None
        if (commune,) not in by_commune:
            return None, None, words("listings.no-streets")
        number, codes = streets(commune).find(address)
        if len(codes) == 1:
            return codes[0], number, None
        return None, None, words("listings.street-namesakes" if codes else "listings.no-street")

    found = [find(*typed) for typed in homes.select("commune", "address").iter_rows()]
    schema = dict.fromkeys(("street", "number", "note_address"), pl.String)
    street_names = named.group_by(_STREET).agg(pl.last("street_name"))
    homes = homes.with_columns(pl.DataFrame(found, schema, orient="row"))
    return homes.join(street_names, on=_STREET, how="left", maintain_order="left")


def _with_credible_positions(
    homes: pl.DataFrame, sales: pl.DataFrame, words: Words
) -> pl.DataFrame:
    """Set aside a position that is far from its commune or its street, or stands for the commune.

    These rules are seuil's own heuristics. Portals that hide an address give the commune's centre.
    That shows as the very centre of its sales, or as a spot that too many listings share.
    """
    sales = sales.drop_nulls(POSITION)
    given = homes.drop_nulls(["commune", *POSITION]).join(sales, on="commune", how="semi")
    if given.is_empty():
        return homes.with_columns(pl.lit(None, pl.Float64).alias(axis) for axis in POSITION)
    given = given.with_columns(
        **_nearby(given, sales, ["commune"]), street_km=_nearby(given, sales, _STREET)["km"]
    )
    centres = sales.group_by("commune").agg(
        pl.col(POSITION).median().name.suffix("_median"),
        pl.col(POSITION).mean().name.suffix("_mean"),
        sales=pl.len(),
    )
    spot, home = ["commune", *POSITION], pl.struct("kind", "surface", "address")
    given = given.join(centres, on="commune").with_columns(
        sharing=home.n_unique().over(spot),
        house=(pl.col("kind") == "house").any().over(spot),
        listed=home.n_unique().over("commune").cast(pl.Int64),
    )
    sharing, listed = (given[name].cast(pl.Int64).to_numpy() for name in ("sharing", "listed"))
    share = ((given["around"] + 1) / (given["sales"] + 1)).to_numpy()
    # The chance that as many of the commune's other listings would fall around that spot.
    chance = pl.lit(bdtrc(sharing - 2, np.maximum(listed, sharing) - 1, share))
    crowded = (chance * pl.col("listed") < 0.02) & (pl.col("sharing") > 2 - pl.col("house"))
    central = pl.min_horizontal(km_between("_median"), km_between("_mean")) <= _SAME_SPOT_KM
    confirmed = (pl.col("street_km") <= _SAME_SPOT_KM).fill_null(False)
    # The fewer the sales of a commune, the farther a true position may be from them all.
    far = pl.col("km") > (12 / pl.col("sales").sqrt()).clip(2)
    checked = given.select(
        "row",
        credible=True,
        note_position=pl.coalesce(
            note(far, words("listings.far")),
            note((crowded | central) & ~confirmed, words("listings.centre")),
            note(pl.col("street_km") > 1, words("listings.off-street")),
        ),
    )
    credible = pl.col("credible") & pl.col("note_position").is_null()
    homes = homes.join(checked, on="row", how="left", maintain_order="left")
    return homes.with_columns(pl.when(credible).then(pl.col(POSITION))).drop("credible")


def _nearby(homes: pl.DataFrame, sales: pl.DataFrame, area: list[str]) -> dict[str, pl.Series]:
    """How far each home is from the nearest sale of its `area`, and how many are around it."""
    apart = 1e6  # km between two areas, on a third axis
    both = pl.concat(part.select("department", *area, *POSITION) for part in (homes, sales))
    points = both.select(*KM, apart * pl.struct(area).rank("dense")).to_numpy()
    tree, asked = KDTree(points[len(homes) :]), points[: len(homes)]
    km = tree.query(asked, distance_upper_bound=apart / 2)[0]
    known = np.isfinite(km) & homes[area[-1]].is_not_null().to_numpy()
    return {
        "km": pl.Series(np.where(known, km, np.nan), nan_to_null=True),
        "around": pl.Series(tree.query_ball_point(asked, _AROUND_KM, return_length=True)),
    }
