import polars as pl
import pytest

from seuil.dvf.data.communes import Communes

COMMUNES = Communes(
    {
        "44175": "Saint-Léger",
        "16332": "Saint-Léger",
        "44055": "La Baule-Escoublac",
        "44190": "Saint-Sébastien-sur-Loire",
        "01072": "Ceyzériat",
        "2A004": "Ajaccio",
        "97411": "Saint-Denis",
        "75115": "Paris 15e Arrondissement",
        "75116": "Paris 16e Arrondissement",
        "69381": "Lyon 1er Arrondissement",
        "44003": "Ancenis-Saint-Géréon",
        "44213": "Loireauxence",
    },
    pl.DataFrame(
        [
            ("44055", "La Baule-Escoublac", "44500", None, None),
            ("01072", "Ceyzériat", "01250", "01999", "Vieuxbourg"),
        ],
        ["commune", "commune_name", "postcode", "old_commune", "old_commune_name"],
        orient="row",
    ),
)


@pytest.mark.parametrize(
    ("typed", "postcode", "codes"),
    [
        ("st leger", None, ["16332", "44175"]),
        ("St-Léger (16)", None, ["16332"]),
        ("St-Léger", "44 710", ["44175"]),
        ("St-Léger", "77510", []),
        ("BAULE ESCOUBLAC (LA)", None, ["44055"]),
        ("La Baule", None, []),
        ("La Baule", "44500", ["44055"]),
        ("44500 la baule", None, ["44055"]),
        ("La Baule", "44000", []),
        ("Varades", None, ["44213"]),
        ("Varades", "49000", []),
        ("Ancenis", "44150", ["44003"]),
        ("44160", None, ["44003"]),
        ("vieuxbourg", None, ["01072"]),
        ("St Sébastien s/Loire", "Loire-Atlantique", ["44190"]),
        ("1072", None, ["01072"]),
        ("Ceyzeriat", "1250", ["01072"]),
        ("2a004", None, ["2A004"]),
        ("20000 Ajaccio", None, ["2A004"]),
        ("Ajaccio", "2A", ["2A004"]),
        ("Saint-Denis", "97400", ["97411"]),
        ("Saint-Denis", "93200", []),
        ("Paris 15ème", None, ["75115"]),
        ("Paris", "75116", ["75116"]),
        ("Lyon 69001", None, ["69381"]),
        ("Paris", "75", []),
    ],
)
def test_a_commune_is_found_as_typed_and_never_guessed(typed, postcode, codes):
    assert COMMUNES.find(typed, postcode) == codes


@pytest.mark.parametrize(
    ("typed", "names"),
    [("La Baule", ["La Baule-Escoublac (44055)"]), ("Ajacio", ["Ajaccio (2A004)"]), ("?!", [])],
)
def test_near_names_are_suggested(typed, names):
    assert COMMUNES.near(typed) == names
