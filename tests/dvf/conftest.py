import polars as pl
import pytest

from seuil import dvf

ROW = {
    "id_mutation": "2024-1",
    "date_mutation": "2024-03-05",
    "nature_mutation": "Vente",
    "valeur_fonciere": "200000",
    "code_commune": "44109",
    "nom_commune": "Nantes",
    "id_parcelle": "44109000AB0001",
    "code_type_local": "1",
    "surface_reelle_bati": "80",
    "code_nature_culture": "S",
    "surface_terrain": "300",
}


@pytest.fixture
def geo(tmp_path):
    """Writes a geo-dvf file. Each row is given by how it differs from the sale of a house."""

    def write(*rows, name="geo.csv"):
        pl.DataFrame([ROW | row for row in rows]).write_csv(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def label():
    return dvf.Label(margin=0.1, area="commune", price="per-m2")


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    """The files of a small simulated market."""
    return dvf.simulate(tmp_path_factory.mktemp("market"), sales=4000, years=range(2022, 2025))


@pytest.fixture(scope="session")
def sales(market, label):
    return dvf.prepare(market, label)


@pytest.fixture(scope="session")
def study(sales):
    return dvf.study(sales, goal="agency", baseline=True, confidence_level=None)
