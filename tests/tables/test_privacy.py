"""Every person and number here is invented."""

import numpy as np
import polars as pl
import pytest

from seuil.tables.privacy import are_account_numbers, printable_cells, why_withheld

N = range(12)
PERSONAL = {
    "e-mails": [f"u{n}@example.org" for n in N],
    "one e-mail among words": ["none", "unknown", "u@example.org"],
    "phones": [f"06 39 98 12 {n:02}" for n in N],
    "international phones": [f"+1 (202) 555-01{n:02}" for n in N],
    "cards": [f"4970 1000 0000 {n:04}" for n in N],
    "masked cards": [f"**** {n:04}" for n in N],
    "IBANs": [f"FR76 3000 6000 0112 3456 78{n:02} 189" for n in N],
    "accounts": [f"00{4321 + n}" for n in N],
    "numbered customers": [f"client_{n}" for n in N],
    "addresses": [f"{n + 1} rue des Lilas" for n in N],
    "IP addresses": [f"192.0.2.{n}" for n in N],
    "full names": ["Hélène Quarvel", "Tiago Brenlo", "Oswin Falk"],
    "names in capitals": ["QUARVEL, JEAN", "BRENLO, MARIE"],
    "logins": ["jean.quarvel", "marie.brenlo"],
    "surnames": ["Dupont", "Quarvel", "Brenlo"],
    "initials": ["J. Quarvel", "T. Brenlo"],
    "names from no list": [f"Zor{a}n Vel{b}k" for a in "aei" for b in "aou"],
    "three names from no list": ["Oswin Falk", "Tiago Brenlo", "Ysolde Quarvel"],
    "Polish given names": ["Małgorzata", "Zdzisław", "Gniewko"],
    "Polish surnames": ["Brenlowska", "Quarwicz", "Falk"],
    "German surnames": ["Quarlmaier", "Brenlhuber", "Falk"],
    "Russian surnames": ["Бренлов", "Кварвелева", "Фальк"],
    "Polish addresses": ["ul. Długa 12", "al. Róż 3/4"],
    "German addresses": ["Am Markt 3", "Lindenallee 14"],
    "Chinese names": ["王小明", "李芳"],
    "cards as numbers": [4970100000000001 + 7 * n for n in N],
    "phones as floats": [639981201.0 + n for n in N] + [None],
    "short accounts that repeat": [431_207 + 13 * n for n in N] * 5,
}
RNG = np.random.default_rng(0)
IMPERSONAL = {
    "words": ["web", "phone", "shop"],
    "products": ["Credit Card", "Bank Transfer", "Cash"],
    "payment methods": ["Credit Card", "Bank Transfer", "Digital Wallet", "Direct Debit"],
    "towns": ["Nantes", "Saint-Denis", "Sainte-Marie", "Le Mans", "New York"],
    "regions": ["North America", "South America", "Asia Pacific"],
    "countries in Polish": ["Polska", "Niemcy", "Francja"],
    "Polish regions": ["Mazowieckie", "Śląskie", "Łódzkie"],
    "departments": [f"{n:02}" for n in range(1, 96)] + ["2A", "971"],
    "months": [f"2024-{n + 1:02}-01" for n in N],
    "seasons": ["2022-2023", "2023/2024"],
    "bands": ["10000-20000", "20 000 - 49 999"],
    "months as numbers": [202401 + n for n in N] * 5,
    "prices": (RNG.lognormal(12.3, 0.5, 500).round(-3)).tolist() * 5,
    "amounts": RNG.lognormal(13, 2, 500).round().tolist(),
    "a long table's quantity": RNG.integers(100_000, 130_000 * 2, 800_000),
    "truths": [True, False],
    "nothing": [None],
}


@pytest.mark.parametrize("kind", PERSONAL)
def test_what_names_a_person_is_withheld_whatever_its_header(kind):
    column = pl.Series("Spalte", PERSONAL[kind])
    assert why_withheld(column) == "personal"
    assert not printable_cells(column).any()


@pytest.mark.parametrize(
    "header", ["nazwisko", "imię", "Kundenname", "Familienname", "Sachbearbeiterin", "achternaam"]
)
def test_a_header_tells_of_surnames_that_look_like_towns(header):
    assert why_withheld(pl.Series("Ort", ["Brenlo", "Quarvel"])) is None
    assert why_withheld(pl.Series(header, ["Brenlo", "Quarvel"])) == "personal"


@pytest.mark.parametrize(
    "header",
    [
        *("Nom du client", "employee_name", "EmployeeName", "CUSTOMERNAME", "name", "Prénom"),
        *("nom de famille", "name_on_card", "account_manager", "Conseiller principal", "Vendeur"),
        *("reviewed_by", "traité par", "sales_rep", "card holder", "lieu de naissance", "DOB"),
        *("Né(e) le", "date_naiss", "DATEOFBIRTH", "D.O.B.", "BRTHDT", "datenaiss", "birth_time"),
        *("Clients", "Assurée", "Chargé de clientèle", "Agent immobilier", "assigned_to", "LNAME"),
        *("region_manager", "Responsable de région", "nomclient", "CUSTNAME", "bank_account_name"),
    ],
)
def test_a_header_that_names_a_person_a_role_or_a_birth_withholds_the_values(header):
    assert why_withheld(pl.Series(header, ["Brenlo", "Quarvel"])) == "personal"


@pytest.mark.parametrize(
    "header",
    [
        *("customer_segment", "type de client", "product_name", "nom_commune", "Nom du produit"),
        *("customer_plan", "visitor_type", "client_tenure", "tournament", "economy", "hostname"),
        *("contact_type", "has_manager", "client_os", "commercial_use", "lead_source", "charges"),
        *("contact", "children", "nb_enfants"),
    ],
)
def test_a_header_that_names_a_thing_withholds_nothing(header):
    assert why_withheld(pl.Series(header, ["Brenlo", "Quarvel"])) is None


def test_a_birth_is_withheld_as_a_number_too():
    assert why_withheld(pl.Series("année de naissance", [1950, 1981])) == "personal"
    assert why_withheld(pl.Series("birth_weight", [2950, 3400])) is None


@pytest.mark.parametrize(
    ("header", "low", "high", "expected"),
    [
        ("x", 4970 * 10**12, 4971 * 10**12, True),
        ("x", 600_000_000, 800_000_000, True),
        ("N° de compte", 10_000, 99_999, True),
        ("from_account", 10**6, 10**7, True),
        ("Compte débiteur", 10**6, 10**7, True),
        ("contact_phone", 20_000_000, 99_000_000, True),
        ("account_balance", 10**6, 10**7, False),
        ("social_security", 10_000, 40_000, False),
        ("phone", 1_200_000_000, 1_900_000_000, True),
        ("x", 1_600_000_000, 1_700_000_000, False),  # Unix times
        ("annual_revenue", 200_000_000, 900_000_000, False),
        ("x", 100_000, 999_999, False),
    ],
)
def test_account_numbers_are_told_from_quantities(header, low, high, expected):
    numbers = np.random.default_rng(0).integers(low, high, 200)
    assert are_account_numbers(pl.Series(header, numbers)) == expected


@pytest.mark.parametrize("header", ["Kundennummer", "Konto-Nr", "nr_klienta", "numer rachunku"])
def test_a_header_tells_of_account_numbers_that_look_like_quantities(header):
    numbers = [10_234 + 977 * n for n in N]
    assert why_withheld(pl.Series("Betrag", numbers)) is None
    assert why_withheld(pl.Series(header, numbers)) == "personal"


@pytest.mark.parametrize("kind", IMPERSONAL)
def test_ordinary_values_may_be_printed(kind):
    assert why_withheld(pl.Series("x", IMPERSONAL[kind])) is None


def test_many_words_are_withheld_since_they_could_be_surnames():
    words = [f"Qu{a}rv{b}l" for a in "aeiouy" for b in "aeiouy"]
    assert why_withheld(pl.Series(words).cast(pl.Categorical)) == "many"
    assert why_withheld(pl.Series(words[:20])) is None
    assert why_withheld(pl.Series("customer_id", range(50))) == "personal"
    assert why_withheld(pl.Series("Nachname", words[:20])) == "personal"


def test_a_value_needs_five_groups_however_many_rows_it_has():
    column = pl.Series(["web"] * 50 + ["fax"] * 50)
    groups = np.r_[np.arange(50) % 5, np.arange(50) % 4]
    assert printable_cells(column).all()
    assert printable_cells(column, groups).tolist() == [True] * 50 + [False] * 50


def test_no_column_of_the_real_tables_is_taken_for_people(data):
    for path in (data / "tabular").glob("*.csv.gz"):
        table = pl.read_csv(path, n_rows=3000, infer_schema_length=None)
        assert [column.name for column in table if why_withheld(column) == "personal"] == []
