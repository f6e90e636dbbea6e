"""A user's file of listings: its columns by their usual names, its cells as agents type them."""

import re

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.data.cells import PLAUSIBLE, check_range, plain_words, refuse
from seuil.presentation.text.words import Words
from seuil.tables import numbers
from seuil.tables.header import quoted
from seuil.tables.io.table import Table

# Of several columns that could give a field, the one named first here does.
_NAMES = {
    "commune": "code insee, insee, code commune, commune, nom commune, ville, city, town, localite",
    "postcode": "code postal, cp, postcode, departement, code departement, department",
    "kind": "kind, type bien, type local, property type, nature bien, type, bien, nature",
    "surface": "surface habitable, surface hab, surface, surface reelle bati, superficie, area, "
    "surface carrez, surf",
    "rooms": "rooms, pieces, nombre pieces, nb pieces, nbre pieces, nombre pieces principales",
    "land": "land, terrain, surface terrain, superficie terrain",
    "longitude": "longitude, lon, lng, long",
    "latitude": "latitude, lat",
    "asking_price": "asking price, asking, prix demande, price, prix, prix vente, prix affiche, "
    "prix fai, prix hai, prix vente fai",
}
_UNSAID = {"de", "du", "la", "en", "m2", "eur", "euros"}
_REQUIRED = ("commune", "kind", "surface")
_KINDS = {
    "house": "house|maison(nette)?|villa|pavillon|longere|fermette|chalet|mas",
    "flat": r"flat|appartement|apartment|appart|appt?|apt|studio|duplex|triplex|loft|[tf]\d(bis)?",
}
# A lower price is one in thousands, such as "250" or "250.000", and would pass for a bargain.
_PLAUSIBLE = PLAUSIBLE | {"surface": (1, 10_000), "rooms": (0, 200), "asking_price": (1000, 10**10)}
_UNITS = {
    "surface": r"\s*m[²2]$",
    "land": r"\s*m[²2]$",
    "rooms": r"^[tf]\s*|\s*(pi[èe]ces?|p\.?|rooms?|bis)$",
    "asking_price": r"\s*(€|eur|euros?)?\s*([fh]ai)?$",
}


def read_listings(table: Table, words: Words) -> tuple[pl.DataFrame, list[str]]:
    """The fields of each listing, null where they are not given, and the columns that gave them.

    The columns `note_*` say what a listing lacks, and which of its cells were of no use.
    """
    found = {field: name for field in _NAMES if (name := _column(table, field)) is not None}
    for field in _REQUIRED:
        if field not in found:
            raise InputError(
                f"The listings need a column for the {field}: name it "
                f"{quoted(_NAMES[field].split(', '))}. Their columns are {quoted(table.columns)}."
            )
    _refuse_postcodes(table, found["commune"])

    typed = {field: table.text(column) for field, column in found.items()}
    kinds = {text: _kind(text) for text in typed["kind"].drop_nulls().unique()}
    kind = typed["kind"].replace_strict(kinds, default=None, return_dtype=pl.String)
    fields = typed | {"kind": kind}
    for field in _PLAUSIBLE:
        if field in found:
            fields[field] = _numbers(table, field, found[field], kind.is_not_null())

    def note(field: str) -> pl.Expr:
        said = words(f"dvf.no-{field}" if field in _REQUIRED else "dvf.unused", column=found[field])
        lacking = fields[field].is_null()
        if field != "kind":
            lacking &= kind.is_not_null() & (field in _REQUIRED or typed[field].is_not_null())
        return pl.when(lacking).then(pl.lit(said)).alias(f"note_{field}")

    absent = {
        field: pl.lit(None, pl.Float64 if field in _PLAUSIBLE else pl.String)
        for field in _NAMES
        if field not in found
    }
    return pl.DataFrame(fields).with_columns(*map(note, found), **absent), list(found.values())


def _column(table: Table, field: str) -> str | None:
    """The column under the field's first usual name, whatever its accents, case and unit."""
    spelled = {
        column: " ".join(word for word in plain_words(column) if word not in _UNSAID)
        for column in table.columns
        if not (field == "asking_price" and "m2" in plain_words(column))
    }
    for name in _NAMES[field].split(", "):
        matches = [column for column, spelling in spelled.items() if spelling == name]
        if len(matches) > 1:
            raise InputError(f"The columns {quoted(matches)} both give the {field}. Rename one.")
        if matches:
            return matches[0]
    return None


def _kind(text: str) -> str | None:
    first = next(iter(plain_words(text)), "")
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, first)), None)


def _refuse_postcodes(table: Table, column: str) -> None:
    """Many a postcode is another commune's INSEE code. Most end in 0, as one INSEE code in ten."""
    text = table.text(column)
    codes = text.filter(text.str.contains(r"^\d{4,5}$")).unique()
    telling = len(codes) > 3 or codes.str.ends_with("000").any()
    if telling and codes.str.ends_with("0").all() and "insee" not in plain_words(column):
        cure = (
            "These look like postcodes, which do not name a commune. Give each commune's name or "
            'INSEE code; if these are INSEE codes, name the column "code insee"'
        )
        refuse(table, column, text.is_in(codes.implode()), cure)


def _numbers(table: Table, field: str, column: str, homes: pl.Series) -> pl.Series:
    """The numbers of the `homes`, with or without their unit. A cell such as "NC" gives none."""
    text = table.text(column)
    values = table.numbers(column, strict=False).cast(pl.Float64)
    if field in _UNITS:
        digits = text.str.replace_all(f"(?i){_UNITS[field]}", "")
        bare = pl.select(numbers.bare(pl.lit(digits))).to_series()
        clear = pl.select(~numbers.reads_two_ways(pl.lit(bare))).to_series()
        values = values.fill_null(_where(clear, numbers.parse(digits, bare, None)))
    values = _where(homes, values)
    garbled = homes & values.is_null() & text.str.contains(r"\d")
    refuse(table, column, garbled, "Write one number, such as 1200 or 85.5, or empty the cell")
    check_range(table, column, values, *_PLAUSIBLE[field])
    return values


def _where(keep: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(keep).then(values.cast(pl.Float64))).to_series()
