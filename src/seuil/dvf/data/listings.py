"""A user's table of listings: its columns by their usual names, its cells as agents type them."""

import os
import re
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain, starmap
from operator import or_
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.types import PathName
from seuil.dvf.data.cells import PLAUSIBLE, plain_words
from seuil.dvf.data.descriptions import (
    COMMERCIAL_LEASE,
    MERE_MENTION,
    NEW_BUILD,
    PREMISES_FIRST,
    describe,
)
from seuil.dvf.data.listing_columns import FIELDS, ColumnMap, find_columns, missing_column
from seuil.dvf.data.sales import Sales
from seuil.presentation.text.words import Words
from seuil.tables import numbers
from seuil.tables.cells import RawColumn
from seuil.tables.columns import as_table, column_names
from seuil.tables.header import key
from seuil.tables.io.read import read_frame, read_table
from seuil.tables.io.table import FileTable
from seuil.tables.io.write import Written, write_table
from seuil.tables.options import DecimalMark, ReadOptions
from seuil.workflows.predict import free_name

_WITH_FEES = (
    r"\b(?:[fh]\.?a\.?i\b\.?|(?:honoraires|frais|fees)(?: d.?agence| agence)? "
    r"(?:inclus|compris|included))"
)
_NET = r"\b(?:net(?: vendeur)?\b|hors (?:honoraires|frais)(?: d.?agence| agence)?)"
_PAID_BY = r"(?:(?:[àa] la )?charge (?:du |de l.)?)"
_OF_WHICH_FEES = r"(?i)\bdont (\d[\d\s.,]*[%€])[^\d)]*(?:honoraires|frais)(?: d.?agence)?"

_RENT = r"(?i)\b(?:mois|month|loyer|location|[àa] louer|rent|cc)\b"
_TO_LET = r"(?i)^\s*(?:(?:[àa] louer|for rent)\b|(?:location|rent(?:al)?)\s*$)"
_LIFE_ANNUITY = r"(?i)\b(?:viag[eè]re?|nue[- ]propri[ée]t[ée])\b"


@dataclass(frozen=True)
class _Quantity:
    """The values that a home may have, the words around its number, and its multiples."""

    low: float
    high: float
    usual_words: str = "^$"
    multiples: tuple[tuple[str, float], ...] = ()


_AREA = r"m[²2]|\b(?:m[èe]tres? carr[ée]s?|(?:loi )?carrez|hab(?:itables?)?|env(?:iron)?)\b\.?|~"
_EUROS = (
    rf"{_WITH_FEES}|{_NET}|(?:honoraires )?{_PAID_BY}(?:acqu[ée]reur|vendeur)"
    r"|€|eur(?:os?)?\b|\bttc\b|\bprix\b|[():*]"
)
_THOUSANDS = (("k|keur", 1e3), ("m|millions?", 1e6))
# A lower price is a rent or one in thousands, such as "250", and would pass for a bargain.
_PRICE = _Quantity(3000, 10**8, _EUROS, _THOUSANDS)
_QUANTITIES = {
    "surface": _Quantity(5, 3000, _AREA),
    "rooms": _Quantity(0, 50, r"^(?:type|[tf])|(?:pi[èe]ces?|pces?|p\.?|rooms?|bis)$"),
    "land": _Quantity(0, 10**7, _AREA, (("ha|hectares?", 1e4), ("ares?|a", 100))),
    "longitude": _Quantity(*PLAUSIBLE["longitude"]),
    "latitude": _Quantity(*PLAUSIBLE["latitude"]),
    "net_price": _PRICE,
    "asking_price": _PRICE,
    "fees": _Quantity(0, 10**7, rf"{_EUROS}|\binclus\b", _THOUSANDS),
}
_MOST_NOTICES = 10
_REFERENCE_WIDTH = 24
_HIGHEST_FEES = 0.2  # as a share of the net price

NOTES = pl.col("^note_.*$")
"""The columns of notes, each null where there is nothing to say."""


def note(condition: pl.Expr | pl.Series, text: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(text))


@dataclass(frozen=True)
class Listings:
    """The user's table, the fields read from it, and the column that gave each."""

    table: FileTable
    #: A row a listing, with null for what it does not give, and `NOTES`.
    fields: pl.DataFrame
    columns: dict[str, str]

    @property
    def unused_columns(self) -> list[str]:
        return [column for column in self.table.columns if column not in self.columns.values()]

    def answered(self, homes: pl.DataFrame, answers: list[str]) -> pl.DataFrame:
        """The user's rows in the order of `homes`, each with its `answers` and its notes."""
        notes = pl.concat_str(NOTES, separator=" ", ignore_nulls=True).replace("", None)
        # Excel's usual CSV encoding has no narrow space.
        added = homes.select(*answers, note=notes).with_columns(
            pl.col(pl.String).str.replace_all("\u202f", "\u00a0")
        )
        taken = set(map(key, self.table.header.values()))
        return self.table.frame[homes["row"]].hstack(added.rename(lambda n: free_name(n, taken)))


@record
class Answered(Result):
    """The user's listings, with the columns that seuil adds."""

    columns: list[str]
    unused_columns: list[str]
    notices: list[str]
    _frame: pl.DataFrame
    _table: FileTable

    def frame(self) -> pl.DataFrame:
        return self._frame

    def save(self, path: PathName) -> Written:
        """Write the listings with their answers.

        Parameters
        ----------
        path : str or path
            A CSV file, which keeps the input's dialect, or a Parquet or Excel file.

        Returns
        -------
        Written
            Its `escaped` counts the cells that a spreadsheet would have run as formulas.

        Examples
        --------
        >>> from seuil import dvf
        >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 64}
        >>> dvf.value([home], dvf.simulate("market", sales=300)).save("values.csv").escaped
        0
        """
        table = self._table
        return write_table(self._frame, path, dialect=table.dialect, header=table.header)


def usable(homes: pl.DataFrame, complaint: str, words: Words) -> pl.DataFrame:
    """The listings that have a commune, a kind and a surface. There must be one."""
    known = homes.drop_nulls(["commune", "kind", "surface"])
    if known.is_empty():
        raise InputError(" ".join([words(complaint), *_distinct_notes(homes)[:3]]))
    return known


def notices(homes: pl.DataFrame, history: Sales, words: Words) -> list[str]:
    """The first of the listings' notes, and whether sales were left out."""
    said = _distinct_notes(homes)
    if len(said) > _MOST_NOTICES:
        said[_MOST_NOTICES:] = [words("listings.more-notes")]
    damaged = history.set_aside["damaged"]
    return said + ([words("dvf.damaged", count=damaged)] if damaged else [])


def _distinct_notes(homes: pl.DataFrame) -> list[str]:
    return list(filter(None, dict.fromkeys(chain.from_iterable(homes.select(NOTES).iter_rows()))))


def read_listings(
    listings: Any,
    options: ReadOptions,
    words: Words,
    columns: ColumnMap | None = None,
    default_commune: str | None = None,
) -> Listings:
    """Read a file or a data frame. A bad cell gives its row a note; a missing column is an error.

    `asking_price` is net of fees where the table gives them, and null if it is not a sale price.
    """
    table = _table(listings, options, words)
    found = find_columns(table.columns, columns or {}, words)
    required = {"kind": "title" not in found, "surface": True}
    required["commune"] = "address" not in found and default_commune is None
    if missing := [field for field in required if required[field] and field not in found]:
        raise missing_column(missing[0], table.columns, words)
    blank = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    typed = pl.DataFrame({f: table.text(found[f]) if f in found else blank for f in FIELDS})
    # "NC" and the like are missing values.
    optional = ("commune", "address", "number", "cellar", "parking", "new_build")
    typed = typed.with_columns(RawColumn(typed[f]).present for f in optional)
    typed = typed.with_columns(
        pl.col("asking_price").str.replace(_OF_WHICH_FEES, "FAI"),
        pl.col("fees").fill_null(pl.col("asking_price").str.extract(_OF_WHICH_FEES)),
    )

    texts = typed.select("kind", "title", pl.col("commune").fill_null(pl.lit(default_commune)))
    described = pl.DataFrame(
        list(starmap(cache(describe), texts.iter_rows())),
        {"kind": pl.String, "rooms": pl.Float64, "outbuildings": pl.Int32, "other": pl.Boolean},
        orient="row",
    )
    counts = _count(typed["cellar"]), _count(typed["parking"])
    counted = pl.when(counts[0].is_not_null() | counts[1].is_not_null()).then(
        pl.sum_horizontal(counts)
    )
    fields = typed.with_row_index("row").with_columns(
        *(_quantity(table, typed[f], found.get(f), options.decimal) for f in _QUANTITIES),
        kind=described["kind"],
        outbuildings=pl.max_horizontal(counted, described["outbuildings"]),
        not_a_home=described["other"],
        reference=_references(typed["reference"]),
    )
    home = pl.col("kind").is_not_null()
    layout, on_a_plot = pl.col("kind") == "layout", pl.col("land") >= pl.col("surface")
    notes = {
        "note_kind": note(
            ~home, words("listings.no-kind", column=found.get("kind") or found["title"])
        ),
        "note_house": note(layout & on_a_plot, words("listings.house-by-land")),
    }
    for field in (field for field in _QUANTITIES if field in found):
        needed = field == "surface"
        said = words("listings.no-surface" if needed else "listings.unused", column=found[field])
        lacking = pl.col(field).is_null() & (needed or typed[field].is_not_null())
        notes[f"note_{field}"] = note(home & lacking, said)

    commune, address = pl.col("commune"), pl.col("address")
    postal = commune.str.contains(r"^\d{3,4}0$") & _holds_postcodes(typed["commune"], found)
    last_line = address.str.extract(r"\b(\d{5}\s+\pL[^,]*)")
    # With no postcode before it, the commune is taken from an address only as a last resort.
    last_part = address.str.extract(r"\pL.*,\s*(\pL[^,]*?)(?:,\s*France)?$")
    other_sources = last_line, pl.lit(default_commune, pl.String)
    fields = fields.with_columns(
        commune=pl.coalesce(
            pl.when(~postal).then(commune),
            *other_sources,
            None if "commune" in found else last_part,
        ),
        postcode=pl.coalesce("postcode", last_line),
        address=pl.when(address.is_not_null()).then(
            pl.concat_str("number", address, separator=" ", ignore_nulls=True)
        ),
        kind=pl.coalesce(note(layout & on_a_plot, "house"), note(layout, "flat"), "kind"),
        rooms=pl.col("rooms").fill_null(described["rooms"]),
        **notes,
    ).with_columns(
        note_commune=pl.coalesce(
            note(commune.is_null() & fields.select(postal).to_series(), words("listings.postcode")),
            note(
                commune.is_null(),
                words("listings.no-commune", column=found.get("commune", found.get("address"))),
            ),
        )
    )
    return Listings(table, _with_price(fields, typed, table, found, words), found)


def _table(listings: Any, options: ReadOptions, words: Words) -> FileTable:
    if isinstance(listings, str | os.PathLike):
        return read_table(listings, options=options)
    if column_names(listings, "listings") is None:
        raise InputError(words("listings.not-a-table"))
    return read_frame(as_table(listings, "listings"), "the data frame", options)


def _count(cells: pl.Series) -> pl.Series:
    """A number, or 0 for "non" and 1 for any other word, such as "oui" or "box"."""
    number = cells.str.extract(r"^(\d)(?:[.,]0)?(?:\s|$)").cast(pl.Int32)
    is_no = cells.str.contains(r"(?i)^(?:no?n?|f|false|faux|aucune?|sans|pas de)\b")
    return number.fill_null((~is_no).cast(pl.Int32))


def _references(cells: pl.Series) -> pl.Expr:
    """A short and distinct name for each listing: its own reference, or else its row number."""
    row, text = (pl.col("row") + 1).cast(pl.String), pl.lit(cells)
    # The references of a portal, such as its links, differ at their end.
    is_long = text.str.len_chars() > _REFERENCE_WIDTH
    name = pl.when(is_long).then("…" + text.str.tail(_REFERENCE_WIDTH - 1)).otherwise(text)
    name = name.fill_null(row)
    return pl.when(name.is_duplicated()).then(name + " (" + row + ")").otherwise(name)


def _holds_postcodes(communes: pl.Series, found: dict[str, str]) -> bool:
    """Whether five-digit cells are postcodes. Most of those end in 0, and few INSEE codes do."""
    if {"insee", "code"} & set(plain_words(found.get("commune", ""))):
        return False
    codes = communes.filter(communes.str.contains(r"^\d{4,5}$"))
    conclusive = codes.n_unique() > 3 or codes.str.ends_with("000").any()
    return (conclusive and codes.str.ends_with("0").all()) or 2 * len(codes) <= communes.count()


def _quantity(
    table: FileTable, text: pl.Series, column: str | None, decimal: DecimalMark | None
) -> pl.Series:
    """The numbers of a column, with or without their unit, or null where no home could have them.

    "250.000" is read in the one way that makes sense for the field, else as `decimal` says.
    """
    quantity, header = _QUANTITIES[text.name], plain_words(column or "")
    cell = pl.first().str.replace_all(f"(?i){quantity.usual_words}", "").str.strip_chars()
    factor, digits = pl.lit(1.0), cell
    for units, size in quantity.multiples:
        if any(re.fullmatch(units, word) for word in header if len(word) > 1 or word == "k"):
            factor = pl.when(pl.first().str.contains("m[²2]")).then(factor).otherwise(size)
    for units, size in quantity.multiples:
        pattern = rf"(?i)(\d)\s*(?:{units})$"
        factor = pl.when(cell.str.contains(pattern)).then(size).otherwise(factor)
        digits = digits.str.replace(pattern, "$1")
    parts = text.to_frame().select(factor=factor, digits=digits, bare=numbers.bare(digits))
    typed_as_numbers = column is not None and table.frame[column].dtype.is_numeric()
    marks: list[DecimalMark] = ["point"] if typed_as_numbers else ["point", "comma"]
    readings = parts.select(
        (pl.lit(numbers.parse(parts["digits"], parts["bare"], mark)) * pl.col("factor"))
        .round(9)
        .alias(mark)
        for mark in marks
    ).select(pl.when(pl.all().is_between(quantity.low, quantity.high)).then(pl.all()))
    lowest, highest = pl.min_horizontal(marks), pl.max_horizontal(marks)
    # Nobody gives a plot of land to the thousandth of a m².
    settled = pl.col(decimal) if decimal in marks else pl.when(lowest < 10).then(highest)
    return readings.select(
        pl.when(lowest == highest).then(lowest).otherwise(settled).alias(text.name)
    ).to_series()


def _with_price(
    fields: pl.DataFrame, typed: pl.DataFrame, table: FileTable, found: dict[str, str], words: Words
) -> pl.DataFrame:
    """One asking price, comparable with DVF's, which leave out the fees that the buyer pays."""

    def anywhere(pattern: str, cells: pl.DataFrame) -> pl.Series:
        texts = (column for column in cells if column.dtype == pl.String)
        found = (column.alias("").str.contains(pattern).fill_null(False) for column in texts)
        return reduce(or_, found, pl.repeat(False, len(cells), eager=True))

    offer = typed.select("kind", "asking_price", "net_price")
    rent = anywhere(_RENT, offer) | anywhere(_TO_LET, table.frame)
    annuity = anywhere(r"(?i)\b(?:bouquet|rente)\b", offer) | anywhere(_LIFE_ANNUITY, table.frame)
    stated = table.frame.with_columns(pl.selectors.string().str.replace_all(MERE_MENTION, ""))
    premises = anywhere(COMMERCIAL_LEASE, stated) | fields["not_a_home"]
    premises |= anywhere(PREMISES_FIRST, typed.select("description"))
    new_build = anywhere(NEW_BUILD, stated) | (_count(typed["new_build"]) > 0).fill_null(False)

    cell = typed["asking_price"].fill_null(typed["net_price"]).str.to_lowercase().fill_null("")
    in_header = bool(re.search(_WITH_FEES, " ".join(plain_words(found.get("asking_price", "")))))
    inclusive = ~cell.str.contains(_NET) & (cell.str.contains(_WITH_FEES) | in_header)
    # Fees that the seller pays are part of the price on the deed.
    by_seller = anywhere(rf"(?i){_PAID_BY}vendeur", typed.select("asking_price", "fees"))
    inclusive &= ~by_seller
    asking, fees = pl.col("asking_price"), pl.col("fees")
    # Fees are a share, a percentage or an amount.
    share = pl.when(fees < 1).then(fees).when(fees < 100).then(fees / 100)
    net = pl.coalesce((asking / (1 + share)).round(), asking - fees)
    net = pl.when(inclusive & (asking <= (1 + _HIGHEST_FEES) * net)).then(net)
    net = pl.coalesce("net_price", net, pl.when(cell.str.contains(_NET)).then(asking))
    too_low = _too_low(cell) & pl.coalesce(net, asking).is_null()
    doubtful = rent | annuity | premises | new_build | too_low
    return fields.with_columns(
        pl.when(~doubtful).then(pl.col("^note_.*price$")),
        pl.when(~by_seller).then(pl.col("^note_fees$")),
        asking_price=pl.when(~doubtful).then(pl.coalesce(net, asking)),
        doubtful=doubtful,
        fees=pl.coalesce(note(net.is_not_null(), "net"), note(inclusive, "included")),
        deducted=net < asking,
        note_offer=pl.coalesce(
            note(annuity, words("listings.life-annuity")),
            note(rent, words("listings.rent")),
            note(premises & fields["kind"].is_not_null(), words("listings.premises")),
            note(new_build, words("listings.new-build")),
            note(too_low, words("listings.too-low")),
        ),
    )


def fees_note(compared: pl.Expr, words: Words) -> pl.Expr:
    """A note on whether agency fees were taken off the asking prices that were `compared`."""
    return pl.coalesce(
        note(compared & pl.col("deducted"), words("listings.without-fees")),
        note(compared & (pl.col("fees") == "included"), words("listings.with-fees")),
    )


def _too_low(cells: pl.Series) -> pl.Series:
    digits = cells.str.replace_all(rf"{_EUROS}|\s", "").str.replace(",", ".")
    return (digits.cast(pl.Float64, strict=False) < _PRICE.low).fill_null(False)
