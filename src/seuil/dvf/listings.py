"""A user's file of listings: its columns by their usual names, its communes by name or code."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.transactions import KINDS
from seuil.tables.header import quoted
from seuil.tables.table import Table

_NAMES = {
    "commune": ("code commune", "code insee", "insee", "commune", "nom commune", "ville", "city"),
    "kind": ("kind", "type", "type local", "type de bien", "type bien", "bien"),
    "surface": ("surface", "surface habitable", "surface reelle bati", "superficie", "area"),
    "rooms": ("rooms", "pieces", "nombre de pieces", "nb pieces", "nombre pieces principales"),
    "land": ("land", "terrain", "surface terrain", "surface du terrain"),
    "longitude": ("longitude", "lon", "lng"),
    "latitude": ("latitude", "lat"),
    "asking": ("asking price", "asking", "prix demande", "price", "prix", "prix de vente"),
}
_REQUIRED = ("commune", "kind", "surface")
_PLAUSIBLE = {
    "surface": (1, 10_000),
    "rooms": (0, 200),
    "land": (0, 10**9),
    "longitude": (-180, 180),
    "latitude": (-90, 90),
    "asking": (1, 10**10),
}
_FILLERS = {"le", "la", "les", "l", "arrondissement"}
_SHORT = {"st": "saint", "ste": "sainte"}


def _words(text: str) -> list[str]:
    spelled = text.casefold().replace("œ", "oe").replace("’", "'")
    plain = unicodedata.normalize("NFKD", spelled).encode("ascii", "ignore").decode()
    return re.findall("[a-z0-9]+", plain)


def read_listings(table: Table) -> tuple[pl.DataFrame, list[str]]:
    """The fields of each listing, null where they are not given, and the columns that gave them."""
    columns = {field: _column(table, field) for field in _NAMES}
    found = {field: name for field, name in columns.items() if name is not None}
    for field in _REQUIRED:
        if field not in found:
            raise InputError(
                f"The listings need a column for the {field}: name it {quoted(_NAMES[field])}. "
                f"Their columns are {quoted(table.columns)}."
            )
        _refuse(table, found[field], table.missing(found[field]), "Fill it in, or remove the row")

    typed = table.text(found["kind"])
    kinds = {text: KINDS.get(next(iter(_words(text)), "")) for text in typed.unique()}
    kind = typed.replace_strict(kinds, return_dtype=pl.String)
    _refuse(table, found["kind"], kind.is_null(), "Write house or flat (maison or appartement)")
    fields = {"commune": table.text(found["commune"]), "kind": kind}
    for field, (low, high) in _PLAUSIBLE.items():
        fields[field] = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
        if field in found:
            fields[field] = values = table.numbers(found[field]).cast(pl.Float64)
            cure = f"It must be from {low:,} to {high:,}"
            _refuse(table, found[field], ~values.is_between(low, high), cure)
    return pl.DataFrame(fields), list(found.values())


def _column(table: Table, field: str) -> str | None:
    """The column under the field's first usual name, whatever its accents, case and unit."""
    for name in _NAMES[field]:
        matches = [
            column
            for column in table.columns
            if [w for w in _words(column) if w not in ("en", "m2", "eur", "euros")] == name.split()
            and "/" not in column  # "prix/m²" is no price
            and not (field == "asking" and "m2" in _words(column))
        ]
        if len(matches) > 1:
            raise InputError(f"The columns {quoted(matches)} both give the {field}. Rename one.")
        if matches:
            return matches[0]
    return None


def _refuse(table: Table, column: str, bad: pl.Series, cure: str) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        cell = table.text(column)[row]
        fault = "is empty" if cell is None else f"holds {quoted([cell])}"
        raise InputError(f'{table.locate(row)}, column "{column}" {fault}. {cure}.')


def _spelling(name: str) -> tuple[str, ...]:
    """What stays of a commune's name however it is typed.

    >>> _spelling("St-Brévin-les-Pins") == _spelling("SAINT BREVIN LES PINS")
    True
    >>> _spelling("Paris 2e Arrondissement"), _spelling("PARIS 02")
    (('paris', '2'), ('paris', '2'))
    """
    words = (re.sub(r"^0*(\d+)(?:er|e|eme)?$", r"\1", word) for word in _words(name))
    return tuple(_SHORT.get(word, word) for word in words if word not in _FILLERS)


def match_communes(typed: list[str], communes: Mapping[str, str]) -> dict[str, list[str]]:
    """For each text, the codes of the `communes` that it is the code or the exact name of."""
    by_name = defaultdict(list)
    for code, name in communes.items():
        by_name[_spelling(name)].append(code)
    codes = {text: text.removesuffix(".0").upper().zfill(5) for text in typed}
    return {
        text: [code] if code in communes else sorted(by_name[_spelling(text)])
        for text, code in codes.items()
    }
