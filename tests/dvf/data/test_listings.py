import pytest

from seuil import InputError
from seuil.dvf.data.listings import NOTES, read_listings
from seuil.presentation.text.words import Words
from seuil.tables.options import DEFAULTS, ReadOptions
from tests.phrases import says

HOME = {"Ville": "Nantes", "Type": "Maison", "Surface": "90"}


def read(cells, lang="en", options=DEFAULTS):
    """The fields and notes of a listing. A clean one beside it must be left alone."""
    fields = read_listings([HOME | cells, HOME], options, Words(lang)).fields
    assert (fields["surface"][1], any(fields.select(NOTES).row(1))) == (90, False)
    return fields.row(0, named=True), " ".join(filter(None, fields.select(NOTES).row(0)))


@pytest.mark.parametrize(
    ("column", "cell", "field", "value"),
    [
        *(
            ("Prix", cell, "asking_price", 250_000)
            for cell in (
                *("250 000 € net vendeur", "250 k€", "250K", "0,25 M€", "250.000", "250,000 €"),
                *("250 000,00 euros FAI", "€250,000", "250\u202f000 € (H.A.I.)", 250_000.0),
            )
        ),
        ("Prix (k€)", "250", "asking_price", 250_000),
        ("Prix honoraires inclus", "250 000", "asking_price", 250_000),
        ("Terrain", "1,2 ha", "land", 12_000),
        ("Terrain", "1.200 m²", "land", 1200),
        ("Terrain", "8 ares", "land", 800),
        ("Terrain (ha)", "0,35", "land", 3500),
        ("Surface", "env. 64,5m2 Carrez", "surface", 64.5),
        ("Nb de pièces", "Type 3", "rooms", 3),
        ("Nb de pièces", "5 pièces", "rooms", 5),
        ("Longitude", "-1,574", "longitude", -1.574),
        ("Type", "Type 3", "kind", "flat"),
        ("Type", "Type 3", "rooms", 3),
        ("Type", "Propriété", "kind", "house"),
        ("Type", "T5 maison", "kind", "house"),
        ("Type", "Appartement dans maison de maître", "kind", "flat"),
        ("Type", "Maison avec terrain", "kind", "house"),
        ("Type", "T3 avec cave et parking", "kind", "flat"),
        ("Type", "T5 + garage, maison de bourg", "kind", "house"),
        ("Type", "Maisons", "kind", "house"),
        ("Type", "Hôtel particulier", "kind", "house"),
    ],
)
def test_a_cell_is_read_as_agents_type_it(column, cell, field, value):
    fields, notes = read({column: cell})
    assert (fields[field], notes) == (value, "")


@pytest.mark.parametrize(
    ("column", "cell", "field"),
    [
        ("Surface", "-5", "surface"),
        ("Surface", "80-90", "surface"),
        ("Surface", "850 ft²", "surface"),
        ("Prix", "3 200 €/m²", "asking_price"),
        ("Prix", "Nous consulter", "asking_price"),
        ("Terrain", "12.500", "land"),
        ("Pièces", "3 chambres", "rooms"),
        ("Latitude", "470", "latitude"),
        ("Type", "Terrain pour maison", "kind"),
        ("Type", "Parking pour T3", "kind"),
        ("Type", "3 pièces, bureaux", "kind"),
        ("Ville", "NC", "commune"),
    ],
)
def test_a_bad_cell_costs_its_row_a_note(column, cell, field):
    fields, notes = read({column: cell})
    assert (fields[field], f"“{column}”" in notes) == (None, True)


def test_the_decimal_option_settles_what_reads_two_ways():
    assert read({"Terrain": "12.500"}, options=ReadOptions(decimal="comma"))[0]["land"] == 12_500


@pytest.mark.parametrize(
    ("cells", "price", "fees"),
    [
        ({"Prix": "210 000"}, 210_000, None),
        ({"Prix": "210 000 FAI"}, 210_000, "included"),
        ({"Prix FAI": "210 000"}, 210_000, "included"),
        ({"Prix FAI": "210 000 net vendeur"}, 210_000, "net"),
        ({"Prix FAI": "210 000", "Prix net vendeur": "200 000"}, 200_000, "net"),
        ({"Prix FAI": "210 000", "Honoraires": "5 %"}, 200_000, "net"),
        ({"Prix FAI": "210 000", "Honoraires (%)": "5"}, 200_000, "net"),
        ({"Prix FAI": "210 000", "Honoraires": "10 000 €"}, 200_000, "net"),
        ({"Prix FAI": "210 000", "Honoraires": "200 000 €"}, 210_000, "included"),
        ({"Prix FAI": "210 000", "Honoraires": "5 % TTC charge acquéreur"}, 200_000, "net"),
        ({"Prix FAI": "210 000", "Honoraires": "5 % à la charge du vendeur"}, 210_000, None),
        ({"Prix FAI": "210 000", "Honoraires": "Charge vendeur"}, 210_000, None),
        ({"Prix": "210 000 € (dont 5 % TTC d’honoraires)"}, 200_000, "net"),
        ({"Prix": "210 000 € dont 10 000 € de frais d'agence"}, 200_000, "net"),
    ],
)
def test_prices_with_fees_are_told_from_net_ones(cells, price, fees):
    fields, notes = read(cells)
    assert (fields["asking_price"], fields["fees"], notes) == (price, fees, "")


@pytest.mark.parametrize(
    ("kind", "land", "taken"),
    [("T4", "500", "house"), ("T4", "30", "flat"), ("Appt", "500", "flat")],
)
def test_a_mere_layout_on_a_plot_is_a_house_and_says_so(kind, land, taken):
    fields, notes = read({"Type": kind, "Terrain": land})
    assert (fields["kind"], says(notes, "listings.house-by-land")) == (taken, taken == "house")


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        ({"Prix": "3 500 €/mois"}, "a rent, not"),
        ({"Prix": "90 000", "Transaction": "Location"}, "a rent, not"),
        ({"Prix": "90 000", "Titre": "Viager occupé"}, "viager or"),
        ({"Prix": "Bouquet 90 000 €"}, "viager or"),
        ({"Prix": "250"}, "too low"),
    ],
)
def test_what_is_no_sale_price_is_not_kept(cells, word):
    fields, notes = read(cells)
    assert (fields["asking_price"], fields["doubtful"], word in notes) == (None, True, True)


def test_an_address_may_give_the_commune_and_a_column_its_number():
    fields, _ = read({"Ville": None, "N° de rue": "12", "Adresse": "rue Haute, 44400 Rezé"})
    assert (fields["commune"], fields["address"]) == ("44400 Rezé", "12 rue Haute, 44400 Rezé")


def test_a_postcode_among_names_is_not_taken_for_an_insee_code():
    fields, notes = read({"Ville": "44100"})
    assert (fields["commune"], "postcodes" in notes) == (None, True)


def test_messages_follow_the_language():
    assert read({"Surface": "?"}, "fr")[1].startswith("Écartée")
    with pytest.raises(InputError, match="Il manque aux annonces une colonne"):
        read_listings([{"Ville": "Nantes"}], DEFAULTS, Words("fr"))
    with pytest.raises(InputError, match="both give"):
        read({"Surface (m²)": "50"})


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ({"Type": "T3 proche château"}, "flat"),
        ({"Type": "T3 proche des commerces"}, "flat"),
        ({"Type": "T2 dans une maison de ville"}, "flat"),
        ({"Type": "T3 avec garage fermé"}, "flat"),
        ({"Type": "T3 + bureau"}, "flat"),
        ({"Type": "Château-Gombert, appartement"}, "flat"),
        ({"Type": "Maisons-Alfort T3", "Ville": "Maisons-Alfort"}, "flat"),
        ({"Type": "Belle vue, manoir de 8 pièces"}, "house"),
        ({"Type": "Plain-pied maison 4 pièces"}, "house"),
        ({"Type": "Ancien pavillon"}, "house"),
        ({"Type": "Château"}, "house"),
        ({"Type": "Ancienne ferme rénovée"}, "house"),
        ({"Type": "Ancienne maison de pêcheur"}, "house"),
        ({"Type": "T4", "Titre": "Maison de bourg"}, "house"),
        ({"Type": None, "Titre": "Vue château, bel appartement"}, "flat"),
        ({"Type": "Péniche"}, None),
    ],
)
def test_only_what_the_home_is_decides_its_kind(cells, kind):
    assert read(cells)[0]["kind"] == kind


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        ({"Titre": "LOCAL PROFESSIONNEL"}, "business premises"),
        ({"Titre": "Péniche aménagée de 4 pièces"}, "business premises"),
        ({"Titre": "Parking en sous-sol"}, "business premises"),
        ({"Description": "Studio vendu sous bail commercial."}, "business premises"),
        ({"Description": "À vendre : local commercial refait"}, "business premises"),
        ({"Titre": "Appartement neuf, 3 pièces"}, "new build"),
        ({"Description": "Vendu en VEFA."}, "new build"),
        ({"Description": "Livraison au 2e trimestre 2027"}, "new build"),
        ({"is_new": "true"}, "new build"),
        ({"Titre": "Maison refaite à neuf, cuisine neuve, état neuf"}, None),
        ({"Titre": "Proche commerces, 3 pièces avec local à vélos"}, None),
        ({"Titre": "Ancien local transformé en loft"}, None),
        ({"Titre": "Terrain clos et piscine"}, None),
        ({"Description": "Au-dessus d'un local commercial, vue sur les péniches"}, None),
        ({"is_new": "false"}, None),
        ({"Description": "Location libre, pas de bail commercial"}, None),
        ({"Description": "Refait comme un appartement neuf, proche d’un programme neuf"}, None),
        ({"Description": "Sans travaux, appartement neuf"}, "new build"),
        ({"Description": "Proche du tram, programme neuf"}, "new build"),
    ],
)
def test_the_price_of_what_is_no_existing_home_is_not_compared(cells, word):
    fields, notes = read(cells | {"Prix": "90 000"})
    assert (fields["asking_price"] is None, fields["kind"]) == (bool(word), "house")
    assert word in notes if word else not notes


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        ({}, None),
        ({"Type": "T3 avec cave et parking"}, 2),
        ({"Type": "T3 sans parking"}, None),
        ({"Cave": "oui", "Parking": "2"}, 3),
        ({"has_cellar": "False", "Parking": "0"}, 0),
        ({"Cave": "NC"}, None),
    ],
)
def test_a_cellar_or_a_parking_space_is_an_outbuilding(cells, count):
    assert read(cells)[0]["outbuildings"] == count


EXPORT = {
    "title": "Maison 5 pièces",
    "zipcode": "44400",
    "surface_m2": 90,
    "land_surface_m2": 400,
    "price": 315_000,
    "price_without_fees": 300_000,
    "price_per_m2": 3500,
    "lon": 0.0,
    "longitude_blur": -1.55,
}


def test_a_portals_export_is_read_with_a_mapped_column_and_one_commune():
    given = read_listings([EXPORT], DEFAULTS, Words(), {"longitude": "longitude_blur"}, "Rezé")
    names = "commune", "postcode", "kind", "rooms", "land", "asking_price", "longitude"
    assert given.fields.select(names).row(0) == ("Rezé", "44400", "house", 5, 400, 300_000, -1.55)
    assert given.unused_columns == ["price_per_m2", "lon"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, "--commune NAME"), ({"longitud": "lon"}, '"longitude"'), ({"land": "plot"}, "'plot'")],
)
def test_a_wrong_mapping_is_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_listings([EXPORT], DEFAULTS, Words(), columns)


def test_references_stay_distinct():
    link = "https://example.org/annonces/appartement-nantes/"
    cells = [f"{link}1", f"{link}2", f"a{link}2", "A", "A", None]
    fields = read_listings([HOME | {"ref": cell} for cell in cells], DEFAULTS, Words()).fields
    assert fields["reference"].n_unique() == len(cells)
