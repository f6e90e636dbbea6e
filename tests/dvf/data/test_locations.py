import numpy as np
import polars as pl
import pytest

from seuil.dvf.data.listings import read_listings
from seuil.dvf.data.locations import POSITION, as_listings, locate, place
from seuil.presentation.text.words import Words
from seuil.tables.options import DEFAULTS
from tests.phrases import says


def test_a_home_is_located_by_the_sales_before_it_alone(sales):
    sold = sales.frame()
    rows = np.arange(0, len(sold), 41)
    located = locate(as_listings(sold[rows], position=False, street=True, number=True), sold, rows)
    for row, found in zip(rows, located.to_dicts(), strict=True):
        street = sold.head(row).filter(commune=found["commune"], street=found["street"])
        number = street.filter(number=found["number"])
        way = "number" if len(number) else "street" if len(street) else "commune"
        position = (
            (number.tail(1) if len(number) else street).select(pl.col(POSITION).mean()).row(0)
        )
        assert found["located_by"] == way
        assert (found["longitude"], found["latitude"]) == pytest.approx(position)
    assert located["located_by"].n_unique() == 3


def test_a_misplaced_sale_does_not_move_its_street(sales):
    sold = sales.frame()
    home = as_listings(sold.tail(1), position=False, street=True)
    astray = pl.concat([sold, sold.tail(1).with_columns(longitude=5.0)])
    assert locate(home, astray).select(POSITION).equals(locate(home, sold).select(POSITION))


@pytest.fixture(scope="module")
def town(sales):
    return sales.frame().filter(commune="00001")


@pytest.fixture(scope="module")
def placed(sales):
    def placed(*rows):
        home = {"commune": "00001", "kind": "house"}
        listings = [home | {"surface": 80 + n} | row for n, row in enumerate(rows)]
        fields = read_listings(listings, DEFAULTS, Words()).fields
        homes = place(fields, sales, sales.communes, Words())
        assert (homes["longitude"].is_null() == homes["note_position"].is_not_null()).all()
        return [note or "" for note in homes["note_position"]]

    return placed


def test_true_positions_are_kept(town, placed):
    notes = placed(*town.select("kind", "surface", *POSITION).tail(400).to_dicts())
    assert sum(map(bool, notes)) < 0.03 * len(notes)


def test_a_position_in_another_commune_is_set_aside(sales, placed):
    elsewhere = sales.frame().filter(commune="00002").select(POSITION).row(0, named=True)
    assert says(placed(elsewhere)[0], "listings.far")


def test_the_centre_of_the_commune_is_set_aside(town, placed):
    assert "centre" in placed(town.select(pl.col(POSITION).median()).row(0, named=True))[0]


def test_a_spot_that_several_homes_share_is_set_aside_unless_their_street_is_there(town, placed):
    first, other = (town.row(row, named=True) for row in (0, -1))
    spot, apart = ({axis: sale[axis] for axis in POSITION} for sale in (first, other))
    notes = placed(spot, spot, spot, spot | {"adresse": first["street_name"]}, apart)
    assert ["centre" in note for note in notes] == [True, True, True, False, False]


def test_a_position_far_from_its_street_gives_way_to_the_address(town, placed):
    west, east = town.sort("longitude")[[0, -1]].to_dicts()
    row = {axis: west[axis] for axis in POSITION} | {"adresse": east["street_name"]}
    assert says(placed(row)[0], "listings.off-street")
