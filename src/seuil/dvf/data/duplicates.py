"""Listings that seem to offer the same home, as when several agencies advertise it."""

import polars as pl

from seuil.dvf.data.layouts import key

# Agencies' fees differ by about this much.
_MAX_PRICE_RATIO = 1.05


def find_duplicates(homes: pl.DataFrame) -> pl.DataFrame:
    """For each listing, the `original` row that it matches or null, and whether it `is_copy` of it.

    Two listings match if their commune, kind and surface agree, nothing else that they give
    disagrees, and their prices are equal or, in the same street, close. The original is the one
    with the lowest price, and then with the most precise address.

    Round prices match by chance, and a building has many equal flats. So a match is a copy only if
    it has the original's description, or if the other listings show that such a match is rare.
    """
    price, size, street = pl.col("asking_price"), pl.col("surface").round(), pl.col("street")
    details = {
        "rooms": pl.col("rooms"),
        "land": pl.col("land").round_sig_figs(2),
        "street": street,
        "number": pl.col("number"),
        "spot": pl.concat_str(pl.col("longitude", "latitude").round(2), separator=" "),
    }
    offers = homes.select(
        "row",
        "commune",
        "kind",
        "description",
        price,
        pl.col("postcode").str.extract(r"\b(\d{5})\b"),
        home=key("commune", "kind", size),
        no_street=street.is_null(),
        no_number=pl.col("number").is_null(),
        **details,
    )
    # A detail that a listing omits is that of the others at its price, if they all agree.
    offers = offers.with_columns(
        pl.col(name).fill_null(
            pl.when(pl.col(name).min() == pl.col(name).max())
            .then(pl.col(name).min())
            .over("home", price)
        )
        for name in [*details, "postcode"]
    ).with_columns(
        group=key("home", *details, pl.when(street.is_null()).then(key(price, "postcode")))
    )
    first = pl.col("row").sort_by(price, "no_street", "no_number", "row", nulls_last=True).first()
    is_match = (price <= _MAX_PRICE_RATIO * price.min()) & (pl.col("row") != first)
    original = pl.col("original")
    is_rare_price = pl.col("group").n_unique().over("commune", "kind", "rooms", price) <= 2
    same_text = pl.col("description") == pl.col("description").gather(original)
    is_rare_size = (price.max() <= _MAX_PRICE_RATIO * price.min()).over("group")
    is_rare = pl.when("no_street").then(is_rare_price).otherwise(is_rare_size)
    is_confirmed = is_rare | same_text.fill_null(False)
    return offers.with_columns(original=pl.when(is_match).then(first).over("group")).select(
        original, is_copy=original.is_not_null() & is_confirmed
    )
