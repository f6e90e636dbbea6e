import numpy as np
import polars as pl

from seuil.dvf.data.duplicates import find_duplicates

TEXTS = dict.fromkeys(["commune", "kind", "street", "postcode", "description"], pl.String)
NUMBERS = ["surface", "rooms", "land", "number", "longitude", "latitude", "asking_price"]
HOME = {"commune": "83137", "kind": "flat", "surface": 40, "rooms": 2, "asking_price": 99_000}


def matches(*rows):
    schema = TEXTS | dict.fromkeys(NUMBERS, pl.Float64)
    homes = pl.DataFrame([HOME | row for row in rows], schema=schema)
    return find_duplicates(homes.with_row_index("row"))


def test_a_home_without_a_street_is_a_copy_if_no_other_asks_its_price():
    found = matches({}, {"postcode": "83000"}, {"postcode": "83"}, {"asking_price": 120_000})
    assert found.rows() == [(None, False), (0, True), (0, True), (None, False)]


def test_homes_under_two_postcodes_do_not_match():
    found = matches({"postcode": "83000"}, {"postcode": "83200 Toulon"})
    assert found["original"].to_list() == [None, None]


def test_equal_flats_of_a_street_are_not_copies_if_its_prices_show_that_it_has_several():
    flats = [{"street": "1", "asking_price": price} for price in (99_000, 101_000, 130_000)]
    assert matches(*flats[:2]).row(1) == (0, True)
    assert matches(*flats).row(1) == (0, False)


def test_few_distinct_homes_at_round_prices_are_taken_for_copies():
    random = np.random.default_rng(0)
    surface = random.integers(20, 100, 2000)
    price = np.round(surface * random.lognormal(8, 0.3, 2000) / 5000) * 5000
    rows = [
        {"surface": int(size), "rooms": int(size) // 20, "asking_price": float(asked)}
        for size, asked in zip(surface, price, strict=True)
    ]
    found = matches(*rows)
    assert found["original"].is_not_null().mean() > 0.1
    assert found["is_copy"].mean() < 0.01
