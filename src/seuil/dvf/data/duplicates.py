"""Listings that seem to offer the same home, as when several agencies advertise it."""

import polars as pl

from seuil.dvf.data.layouts import key

# Agencies' fees differ by about this much.
_MAX_PRICE_RATIO = 1.05


def original_rows(homes: pl.DataFrame) -> pl.Series:
    """For each listing that repeats another, the `row` of that other; otherwise null.

    Two listings are one home if their commune, kind and surface agree, nothing else that they give
    disagrees, and their prices are equal or, in the same street, close. The original is the one
    with the lowest price, and then with the most precise address.
    """
    price, size = pl.col("asking_price"), pl.col("surface").round()
    details = {
        "rooms": pl.col("rooms"),
        "land": pl.col("land").round_sig_figs(2),
        "street": pl.col("street"),
        "number": pl.col("number"),
        "spot": pl.concat_str(pl.col("longitude", "latitude").round(2), separator=" "),
    }
    offers = homes.select(
        "row",
        price,
        home=key("commune", "kind", size),
        no_address=pl.col("street").is_null().cast(pl.Int8) + pl.col("number").is_null(),
        **details,
    )
    # A detail that a listing omits is that of the others at its price, if they all agree.
    offers = offers.with_columns(
        pl.col(name).fill_null(
            pl.when(pl.col(name).min() == pl.col(name).max())
            .then(pl.col(name).min())
            .over("home", price)
        )
        for name in details
    )
    group = key("home", *details, pl.when(pl.col("street").is_null()).then(price))
    original = pl.col("row").sort_by(price, "no_address", "row", nulls_last=True).first()
    is_copy = (price <= _MAX_PRICE_RATIO * price.min()) & (pl.col("row") != original)
    return offers.select(pl.when(is_copy).then(original).over(group)).to_series()
