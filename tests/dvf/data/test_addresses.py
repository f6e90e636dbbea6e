from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seuil.dvf.data.addresses import Streets, readable
from tests.dvf.typing_habits import placements

NAMES = [
    *("BD DE L EGALITE", "RUE DES LILAS", "AV DES LILAS", "RUE VICTOR HUGO", "RUE ST-DENIS"),
    *("AV DU GAL DE GAULLE", "RUE DU 8 MAI 1945", "RUE DU ONZE NOVEMBRE", "LA NOE", "RUE 6969"),
    *("RTE DE NANTES (RN771)", "RUE DE LA PETITE BARATTE", "RUE MARTINEAU", "RUE DU BOIS"),
    *("BD DES MARTYRS NANTAIS RESIST", "RUE P.AUGUSTIN DE BEAUMARCHAIS", "RUE DE LA HEE"),
    *("AV DE NANTES", "RPT DE RENNES", "RES LES PINS"),
    *("RUE DU FBG ST ANTOINE", "RUE DU FG POISSONNIERE", "RUE N D DES CHAMPS", "RUE SGT BAUCHAT"),
    *("AV DU 15E CORPS", "RUE LA FAYETTE", "RUE LAMARTINE", "AV DE LA PTE D IVRY"),
]
STREETS = Streets("Nantes", [(name, name) for name in NAMES])


@pytest.mark.parametrize(
    ("address", "number", "street"),
    [
        ("12 bis, bd de l'Égalité", "12B", "BD DE L EGALITE"),
        ("12, bis boulevard de l’egalité", "12B", "BD DE L EGALITE"),
        ("n° 7ter bouelvard Egalité, 44100 Nantes", "7T", "BD DE L EGALITE"),
        ("Résidence Les Pins, bât. B, 3 r. des Lilas - Appt 12", "3", "RUE DES LILAS"),
        ("Résidence Les Pins", None, "RES LES PINS"),
        ("12-14 avenue des lilas Nantes", "12", "AV DES LILAS"),
        ("12 avenue des lials à Nantes", "12", "AV DES LILAS"),
        ("3 rue des Lilas Nantes France", "3", "RUE DES LILAS"),
        ("rue des Lilas 5", "5", "RUE DES LILAS"),
        ("2 rue Hugo", "2", "RUE VICTOR HUGO"),
        ("2 Victor Hugo", "2", "RUE VICTOR HUGO"),
        ("2 rue Victor Hguo", "2", "RUE VICTOR HUGO"),
        ("4A rue Saint Denis", "4A", "RUE ST-DENIS"),
        ("1 avenue du Général de Gaulle", "1", "AV DU GAL DE GAULLE"),
        ("1 avenue de Gaulle", "1", "AV DU GAL DE GAULLE"),
        ("rue du 8 mai 1945", None, "RUE DU 8 MAI 1945"),
        ("9 rue du 11 Novembre", "9", "RUE DU ONZE NOVEMBRE"),
        ("Lieu-dit La Noë", None, "LA NOE"),
        ("30 route de Nantes", "30", "RTE DE NANTES (RN771)"),
        ("1 rond-point de Rennes", "1", "RPT DE RENNES"),
        ("8 bd des Martyrs Nantais de la Résistance", "8", "BD DES MARTYRS NANTAIS RESIST"),
        ("8 rue Pierre-Augustin de Beaumarchais", "8", "RUE P.AUGUSTIN DE BEAUMARCHAIS"),
        ("3 rue du Faubourg-Saint-Antoine", "3", "RUE DU FBG ST ANTOINE"),
        ("3 faubourg Saint-Antoine", "3", "RUE DU FBG ST ANTOINE"),
        ("3 rue du Fbg Poissonnière", "3", "RUE DU FG POISSONNIERE"),
        ("3 rue Notre-Dame-des-Champs", "3", "RUE N D DES CHAMPS"),
        ("3 rue du Sergent Bauchat", "3", "RUE SGT BAUCHAT"),
        ("3 avenue du Quinzième Corps", "3", "AV DU 15E CORPS"),
        ("3 avenue du XVe Corps", "3", "AV DU 15E CORPS"),
        ("3 avenue du 15ème Corps", "3", "AV DU 15E CORPS"),
        ("3 rue Lafayette", "3", "RUE LA FAYETTE"),
        ("3 rue La Martine", "3", "RUE LAMARTINE"),
        ("3 avenue de la Porte d'Ivry", "3", "AV DE LA PTE D IVRY"),
        ("797 rue 6969", "797", "RUE 6969"),
    ],
)
def test_an_address_is_found_as_typed(address, number, street):
    assert STREETS.find(address) == (number, [street])


@pytest.mark.parametrize(
    "address",
    [
        *("3 impasse des Lilas", "3 rue de la Baratte", "3 rue Martin", "rue Denis", "La Hée"),
        *("rue du 8 mai 1946", "rue 6968", "rue Ville en Bois", "2 avenue Foch Nantes", "12", "?"),
        "Résidence Les Pins, 4 rue Inconnue",
    ],
)
def test_another_street_is_not_taken_for_a_known_one(address):
    assert STREETS.find(address) == (None, [])


def test_streets_that_an_address_cannot_tell_apart_are_all_given():
    assert STREETS.find("3 des Lilas")[1] == ["AV DES LILAS", "RUE DES LILAS"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"12(),-° é", "rue", "bis", "de", "44000", "\n", "Nantes"])))
def test_any_text_gives_known_streets_or_none(pieces):
    assert set(STREETS.find(" ".join(pieces))[1]) <= set(NAMES)


def test_a_street_is_written_out_for_a_reader():
    assert readable("ALL DE L'ILE ST-DENIS") == "Allée de l'Ile Saint-Denis"


def test_real_street_names_as_people_type_them(data):
    streets = pl.read_csv(data / "dvf" / "street-names.csv", infer_schema=False)
    known, absent = (Counter(placements(streets, absent=absent)) for absent in (False, True))
    assert known["right"] >= 0.95 * len(streets)
    assert max(known["wrong"], absent["wrong"]) < 0.01 * len(streets)
