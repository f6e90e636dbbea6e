"""Which column of a table of listings gives each field: by its usual names, or as the user says."""

from collections.abc import Mapping

from seuil.core.errors import InputError, check_name
from seuil.dvf.data.cells import plain_words
from seuil.presentation.text.words import Words
from seuil.tables.header import key, quoted

ColumnMap = Mapping[str, str | None]
"""The user's own column for some fields. `None` means that no column gives the field."""

# Of several columns that could give a field, the one named first here does.
_NAMES = {
    "commune": "code insee, insee, insee code, code commune, commune, nom commune, ville, city, "
    "city name, town, localite",
    "postcode": "code postal, cp, postcode, postal code, zipcode, zip, departement, "
    "code departement, department, department code",
    "address": "adresse, address, adresse bien, adresse complete, street address, rue, voie, "
    "nom voie, adresse nom voie, street, street name",
    "number": "adresse numero, numero rue, numero voie, n rue, no rue, no voie, street number",
    "kind": "kind, type bien, type local, property type, real estate type, nature bien, type, "
    "bien, nature",
    "title": "title, titre, titre annonce, intitule, libelle, subject",
    "description": "description, descriptif, texte, body",
    "surface": "surface habitable, surface hab, living area, living surface, surface, "
    "surface reelle bati, superficie, area, surface area, surface carrez, surf, surf hab",
    "rooms": "rooms, pieces, nombre pieces, nb pieces, nbre pieces, nombre pieces principales, "
    "nb rooms, room count, rooms count, rooms quantity",
    "land": "land, terrain, surface terrain, superficie terrain, land surface, land area, "
    "land surface area, land plot surface",
    "cellar": "cellar, has cellar, cave, caves, nb caves",
    "parking": "parking, parkings, has parking, nb parkings, parking spaces, garage, has garage, "
    "stationnement",
    "new_build": "new build, neuf, is new, is new build, new property, vefa",
    "longitude": "longitude, lon, lng, long",
    "latitude": "latitude, lat",
    "net_price": "prix net vendeur, net vendeur, prix net, prix hors honoraires, net price, "
    "price without fees, price excluding fees",
    "asking_price": "asking price, asking, prix demande, price, prix, prix vente, prix affiche, "
    "prix fai, prix hai, prix vente fai, prix honoraires inclus, prix frais agence inclus, "
    "prix vente honoraires inclus, price fees included",
    "fees": "honoraires, honoraires acquereur, frais agence, fees, agency fees",
    "reference": "reference, ref, reference annonce, ref annonce, reference bien, ref bien, "
    "mandat, n mandat, numero mandat, id, id annonce, listing id, list id",
}
FIELDS = tuple(_NAMES)
_IGNORED_WORDS = {
    "de",
    "du",
    "d",
    "la",
    "en",
    "m2",
    "sqm",
    "eur",
    "euros",
    "k",
    "keur",
    "ha",
    "ttc",
}


def find_columns(columns: list[str], chosen: ColumnMap, words: Words) -> dict[str, str]:
    """The column of each field that the table gives.

    >>> find_columns(["zipCode", "Surface (m²)", "x"], {"lon": "X"}, Words())
    {'postcode': 'zipCode', 'surface': 'Surface (m²)', 'longitude': 'x'}
    """
    own = {_field(name): column and _existing(column, columns) for name, column in chosen.items()}
    others = [column for column in columns if column not in own.values()]
    found = {f: own[f] if f in own else _usual_column(others, f, words) for f in FIELDS}
    return {field: column for field, column in found.items() if column}


def missing_column(field: str, columns: list[str], words: Words) -> InputError:
    names = {"names": quoted(_NAMES[field].split(", ")), "columns": quoted(columns)}
    message = words("listings.no-column", field=words(f"listings.{field}"), option=field, **names)
    return InputError(
        f"{message} {words('listings.one-commune')}" if field == "commune" else message
    )


def _spelling(name: str) -> str:
    """A column's name without its case, accents, spaces and unit."""
    return "".join(word for word in plain_words(name) if word not in _IGNORED_WORDS)


def _usual_spellings(field: str) -> list[str]:
    return [_spelling(name) for name in _NAMES[field].split(", ")]


def _field(name: str) -> str:
    """The field that the user means, by its own name or by a usual name of its column."""
    field = next((f for f in FIELDS if _spelling(name) in _usual_spellings(f)), name)
    check_name(field, FIELDS, "field")
    return field


def _existing(name: str, columns: list[str]) -> str:
    column = name if name in columns else next((c for c in columns if key(c) == key(name)), name)
    check_name(column, columns, "column")
    return column


def _usual_column(columns: list[str], field: str, words: Words) -> str | None:
    per_m2 = [c for c in columns if field.endswith("price") and {"m2", "sqm"} & {*plain_words(c)}]
    spelled = {column: _spelling(column) for column in columns if column not in per_m2}
    for name in _usual_spellings(field):
        matches = [column for column, spelling in spelled.items() if spelling == name]
        if len(matches) > 1 and field not in ("fees", "reference"):
            raise InputError(words("listings.two-columns", columns=quoted(matches), option=field))
        if matches:
            return matches[0]
    return None
