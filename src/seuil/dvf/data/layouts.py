"""The layouts of DVF files, each recognised by its header and read into the same fields.

Also the départements that they cover, and their codes as people type them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.data.cells import plain_words
from seuil.tables.header import quoted
from seuil.tables.io.source import OpenedFile
from seuil.tables.options import DateOrder

Departments = str | int | Iterable[str | int]

# 00 is the first simulated one.
_DEPARTMENT = re.compile(r"[01]\d|2[1-9AB]|[3-8]\d|9[0-5]|97[1-46]")
NOT_COVERED = {"57": "Moselle", "67": "Bas-Rhin", "68": "Haut-Rhin", "976": "Mayotte"}

CARREZ = [f"carrez{i}" for i in range(1, 6)]
_FARMLAND = {"fields": "surface_terrains_agricoles", "wild": "surface_terrains_nature"}

NUMBERS = {
    *("price", "type", "surface", "rooms", "land", "ground", "garden", "outbuildings", "lots"),
    *("parcels", "carrez", "longitude", "latitude", *CARREZ),
}
BOOLEANS = {"off_plan", "auction"}

KM_PER_DEGREE = 111.0

SALE: dict[str, type[pl.DataType]] = {
    "id": pl.String,
    "date": pl.Date,
    **dict.fromkeys(["department", "commune", "commune_name", "kind"], pl.String),
    **dict.fromkeys(["surface", "price"], pl.Float64),
    **dict.fromkeys(["rooms", "outbuildings", "lots", "parcels"], pl.Int32),
    **dict.fromkeys(["land", "ground", "garden", "carrez"], pl.Float64),
    **dict.fromkeys(["off_plan", "auction"], pl.Boolean),
    **dict.fromkeys(["street", "number", "parcel", "lot"], pl.String),
    **dict.fromkeys(["longitude", "latitude"], pl.Float64),
    **dict.fromkeys(["street_name", "postcode", "old_commune", "old_commune_name"], pl.String),
}
"""The one table of sales that every layout is brought to."""


@dataclass(frozen=True)
class FileLayout:
    """The column behind each field. `derive` gives the fields that the layout spells otherwise."""

    name: str
    required: dict[str, str]
    optional: dict[str, str]
    derive: dict[str, pl.Expr]
    row_a_sale: bool = False
    dates: DateOrder | None = None

    def columns(self, source: OpenedFile) -> dict[str, str]:
        """The source's column for each field that it gives, whatever its case and punctuation."""
        present = {tuple(plain_words(name)): name for name in source.columns}
        wanted = self.required | self.optional
        found = {field: present.get(tuple(plain_words(name))) for field, name in wanted.items()}
        return {field: name for field, name in found.items() if name is not None}


def code(cells: pl.Expr, width: int = 0) -> pl.Expr:
    """A code as the DGFiP writes it, after a program took it for a number."""
    return cells.str.strip_suffix(".0").str.pad_start(width, "0")


def key(*columns: str | pl.Expr) -> pl.Expr:
    """One number for several columns, which is quicker to group on than their text."""
    hashes = ((pl.col(column) if isinstance(column, str) else column).hash() for column in columns)
    return reduce(lambda mixed, other: mixed.hash() ^ other, hashes)


def department_of(commune: pl.Expr) -> pl.Expr:
    return commune.str.head(2 + commune.str.starts_with("97").cast(pl.Int32))


def department_codes(departments: Departments) -> list[str]:
    """Each code once, as DVF writes it.

    >>> department_codes([1, "2a", "44,49", 44])
    ['01', '2A', '44', '49']
    """
    given = [departments] if isinstance(departments, str | int) else departments
    return list(dict.fromkeys(_covered(part) for item in given for part in str(item).split(",")))


def _covered(given: str) -> str:
    code = given.strip().upper().zfill(2)
    if code in NOT_COVERED:
        raise InputError(
            f"DVF does not cover département {code} ({NOT_COVERED[code]}): sales in Alsace, "
            "Moselle and Mayotte are not published. Leave it out."
        )
    if not given.strip() or not _DEPARTMENT.fullmatch(code):
        raise InputError(
            f'"{given}" is not a département that DVF covers. '
            "Give its code: 01 to 95, 2A or 2B for Corsica, or 971 to 974."
        )
    return code


def _insee() -> pl.Expr:
    """The commune's code, from its département and its number there."""
    department, number = code(pl.col("department"), 2), code(pl.col("commune"), 3)
    return department + number.str.tail(5 - department.str.len_bytes().cast(pl.Int32))


def _total(field: str) -> pl.Expr:
    """The sum of a list such as {228,32}."""
    return pl.col(field).str.extract_all(r"\d+").cast(pl.List(pl.Float64)).list.sum()


GEO = FileLayout(
    "geo-dvf",
    required={
        "date": "date_mutation",
        "nature": "nature_mutation",
        "price": "valeur_fonciere",
        "commune": "code_commune",
        "parcel": "id_parcelle",
        "type": "code_type_local",
        "surface": "surface_reelle_bati",
        "use": "code_nature_culture",
        "land": "surface_terrain",
    },
    optional={
        "id": "id_mutation",
        "commune_name": "nom_commune",
        "old_commune": "ancien_code_commune",
        "old_commune_name": "ancien_nom_commune",
        "postcode": "code_postal",
        "street": "adresse_code_voie",
        "street_name": "adresse_nom_voie",
        "number": "adresse_numero",
        "suffix": "adresse_suffixe",
        "lot": "lot1_numero",
        "lots": "nombre_lots",
        "rooms": "nombre_pieces_principales",
        "special_use": "code_nature_culture_speciale",
        "longitude": "longitude",
        "latitude": "latitude",
        **{field: f"lot{i}_surface_carrez" for i, field in enumerate(CARREZ, 1)},
    },
    # A program that takes codes for numbers loses those of Corsica, but the parcel starts with it.
    derive={"commune": code(pl.col("commune"), 5).fill_null(pl.col("parcel").str.head(5))},
)

DGFIP = FileLayout(
    "DGFiP",
    required={
        "date": "Date mutation",
        "nature": "Nature mutation",
        "price": "Valeur fonciere",
        "department": "Code departement",
        "commune": "Code commune",
        "section": "Section",
        "plan": "No plan",
        "type": "Code type local",
        "surface": "Surface reelle bati",
        "use": "Nature culture",
        "land": "Surface terrain",
    },
    optional={
        "commune_name": "Commune",
        "prefix": "Prefixe de section",
        "postcode": "Code postal",
        "street": "Code voie",
        "street_type": "Type de voie",
        "street_name": "Voie",
        "number": "No voie",
        "suffix": "B/T/Q",
        "lot": "1er lot",
        "lots": "Nombre de lots",
        "rooms": "Nombre pieces principales",
        "special_use": "Nature culture speciale",
        **{
            field: f"Surface Carrez du {i}{'eme' if i > 1 else 'er'} lot"
            for i, field in enumerate(CARREZ, 1)
        },
    },
    derive={
        "commune": _insee(),
        "parcel": _insee()
        + code(pl.col("prefix").fill_null(""), 3)
        + code(pl.col("section").fill_null(""), 2)
        + code(pl.col("plan"), 4),
    },
    dates="day-first",
)

IMMOBILIER_FRANCE = FileLayout(
    "immobilier-france",
    required={
        "id": "id_transaction",
        "date": "date_transaction",
        "price": "prix",
        "department": "departement",
        "commune": "id_ville",
        "kind": "type_batiment",
        "surface": "surface_habitable",
    },
    optional={
        "commune_name": "ville",
        "postcode": "code_postal",
        "address": "adresse",
        "off_plan": "vefa",
        "rooms": "n_pieces",
        "parcel": "id_parcelle_cadastre",
        "longitude": "longitude",
        "latitude": "latitude",
        "annexes": "surface_dependances",
        "premises": "surface_locaux_industriels",
        "yards": "surface_terrains_sols",
        **_FARMLAND,
    },
    derive={
        "commune": _insee(),
        "number": pl.col("address").str.extract(r"^(\d+\w?) "),
        **dict.fromkeys(["street", "street_name"], pl.col("address").str.replace(r"^\d+\w? ", "")),
        "outbuildings": pl.col("annexes").str.count_matches(r"\d+"),
        "business": pl.col("premises").str.contains(r"\d"),
        "ground": _total("yards"),
        "land": pl.sum_horizontal(_total(field) for field in ("yards", *_FARMLAND)),
    },
    row_a_sale=True,
)

_PREPARED = ("date", "commune", "kind", "surface", "price")
PREPARED = FileLayout(
    "seuil",
    required={field: field for field in _PREPARED},
    optional={field: field for field in SALE if field not in (*_PREPARED, "department")},
    derive=GEO.derive,
    row_a_sale=True,
)

LAYOUTS = (GEO, DGFIP, IMMOBILIER_FRANCE, PREPARED)


def recognise(source: OpenedFile) -> FileLayout:
    def lacking(layout: FileLayout) -> list[str]:
        found = layout.columns(source)
        return [name for field, name in layout.required.items() if field not in found]

    nearest = min(LAYOUTS, key=lambda layout: len(lacking(layout)) / len(layout.required))
    if not (absent := lacking(nearest)):
        return nearest
    if 2 * len(absent) < len(nearest.required):
        raise InputError(
            f"{source.name} looks like a {nearest.name} file, but lacks {quoted(absent)}. "
            "Export it again with all its columns."
        )
    raise InputError(
        f"{source.name} is not a DVF file: its columns are {quoted(source.columns)}. Give a file "
        "of Etalab (geo-dvf), the DGFiP or immobilier-france, or one from `seuil dvf prepare`."
    )
