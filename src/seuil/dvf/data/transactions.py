"""From the rows of one file to its transactions, each described by its first dwelling."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from seuil.core.errors import InputError
from seuil.dvf.data.cells import PLAUSIBLE, plain_words
from seuil.dvf.data.integrity import copies, refuse_doubled, refuse_sorted
from seuil.dvf.data.layouts import (
    BOOLEANS,
    CARREZ,
    NUMBERS,
    SALE,
    FileLayout,
    code,
    department_of,
    key,
    recognise,
)
from seuil.tables.columns import as_text
from seuil.tables.header import quoted
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable
from seuil.tables.options import ReadOptions

_KINDS = {"house": "house", "maison": "house", "flat": "flat", "appartement": "flat"}
_HOUSE, _FLAT, _OUTBUILDING, _BUSINESS = 1, 2, 3, 4
_DWELLING = pl.col("type").is_in([float(_HOUSE), float(_FLAT)]).fill_null(False)
_RULE_COLUMNS = ("damaged", "copy", "sold", "dwellings", "business")
_NATURE = pl.col("nature")
# Each nature of a transaction, by its first three words. Any other is damage.
_NATURES = {
    "vente": "sale",
    "vente en l": "off-plan",
    "adjudication": "auction",
    **dict.fromkeys(["echange", "expropriation", "vente terrain a"], "other"),
}
_VALID = {
    "date": pl.col("date").dt.year().is_between(2000, 2099),
    "commune": pl.col("commune").str.contains("^[0-9][0-9AB][0-9]{3}$"),
}
_IDENTITY = ["id", "date", "price", "department"]
_GENERATED_ID = pl.format("{}-n{}", pl.col("date").dt.year(), pl.int_range(1, pl.len() + 1))
_LAND = ["land", "ground", "garden"]
_ROW_AGGREGATES = [pl.col("damaged", "business").any(), pl.col("row", "dwelling_row").min()]
# Only these are read on every row. The others describe the dwelling, and are read on its row.
_TRANSACTION_FIELDS = {
    *("id", "date", "nature", "price", "department", "commune", "type", "land"),
    *("parcel", "prefix", "section", "plan", "use", "special_use"),
}


def read_transactions(
    source: OpenedFile, options: ReadOptions, departments: list[str], drop_missing: bool
) -> pl.DataFrame:
    """The columns of `SALE`, and those of `_RULE_COLUMNS`, which the rules of a sale read.

    If `departments` are named, the file is read in batches, and only their rows stay in memory.
    """
    layout = recognise(source)
    columns = layout.columns(source)
    numbers = [name for field, name in columns.items() if field in NUMBERS]
    options = replace(options, dates=options.dates or layout.dates)
    request: dict[str, Any] = {"columns": [*columns.values()], "numbers": numbers}
    tables = (
        (
            _in_departments(table, layout, columns, departments)
            for table in read_batches(source, **request, options=options)
        )
        if departments
        else [read_table(source, **request, options=options)]
    )
    parts = [_parse(table, layout, columns) for table in tables if len(table)]
    if not parts:
        return _as_sales(pl.DataFrame(schema=dict.fromkeys(_RULE_COLUMNS, pl.Boolean))).clear()
    rows = pl.concat([part.rows for part in parts], rechunk=True)
    if (damage := next(filter(None, (part.damage for part in parts)), "")) and not drop_missing:
        raise InputError(
            f"The file is damaged in {rows['damaged'].sum():,} of its {len(rows):,} rows. The "
            f"first is {damage}. Get the file again, or pass --drop-missing to leave out the "
            "transactions that such rows belong to."
        )
    if layout.row_a_sale:
        return _as_sales(_from_sales(source.name, rows))
    details = pl.concat([part.dwellings for part in parts], rechunk=True)
    return _as_sales(_from_premises(source.name, rows, details))


class _Parsed(NamedTuple):
    rows: pl.DataFrame
    #: The other fields, for the rows of dwellings alone.
    dwellings: pl.DataFrame
    #: Where the first damaged row is, and what it lacks.
    damage: str


def _in_departments(
    table: FileTable, layout: FileLayout, columns: dict[str, str], departments: list[str]
) -> FileTable:
    """The rows of `departments`, and those too damaged to be placed."""
    cells = _read(table, columns, ["department", "commune", "parcel"])
    placed = cells.select(commune=layout.derive["commune"]).select(
        department_of(pl.col("commune")).is_in(departments) | ~_VALID["commune"]
    )
    return table.filter(placed.to_series().fill_null(True))


def _parse(table: FileTable, layout: FileLayout, columns: dict[str, str]) -> _Parsed:
    fields = list({"id": None, **layout.required, **layout.optional})
    first = [field for field in fields if layout.row_a_sale or field in _TRANSACTION_FIELDS]
    required = ["date", "commune", *(["kind"] if layout.row_a_sale else ["nature", "parcel"])]
    rows = (
        _read(table, columns, first)
        .lazy()
        .with_columns(**layout.derive)
        .with_columns(pl.when(valid).then(field) for field, valid in _VALID.items())
        .with_columns(
            department=department_of(pl.col("commune")),
            damaged=pl.any_horizontal(pl.col(required).is_null()),
        )
        .collect(engine="in-memory")
    )
    damage = ""
    if rows["damaged"].any():
        row = rows["damaged"].arg_true()[0]
        field = next(field for field in required if rows[field][row] is None)
        damage = f'{table.locate(row)}, which has no valid "{columns.get(field, field)}"'
    if layout.row_a_sale:
        return _Parsed(rows, pl.DataFrame(), damage)
    dwellings = table.filter(rows.select(_DWELLING).to_series())
    return _Parsed(rows, _read(dwellings, columns, [f for f in fields if f not in first]), damage)


def _read(table: FileTable, columns: dict[str, str], fields: list[str]) -> pl.DataFrame:
    def read(field: str) -> pl.Series:
        name = columns.get(field)
        dtype = pl.Float64 if field in NUMBERS else pl.Boolean if field in BOOLEANS else pl.String
        if name is None:
            return pl.repeat(None, len(table), dtype=dtype, eager=True)
        if field == "date":
            return table.dates(name).cast(pl.Date)
        if field in NUMBERS:
            values = table.numbers(name).cast(dtype)
            if field in PLAUSIBLE:
                _check_range(table, name, values, *PLAUSIBLE[field])
            return values
        if field in BOOLEANS:
            return table.booleans(name)
        if field == "section":  # "NA" and "ND" are real ones
            return table.text(name)
        # Exports write "None" or "nan" for an empty code.
        text = pl.concat(as_text(cells.present) for cells in table.cells(name))
        return _natures(text) if field == "nature" else text

    return pl.DataFrame({field: read(field) for field in fields})


def _check_range(table: FileTable, column: str, values: pl.Series, low: int, high: int) -> None:
    if len(rows := (~values.is_between(low, high)).arg_true()):
        cell = quoted([table.text(column)[rows[0]]])
        others = f", the first of {len(rows):,} such cells" if len(rows) > 1 else ""
        raise InputError(
            f'{table.locate(rows[0])}, column "{column}" holds {cell}{others}. '
            f"It must be from {low:,} to {high:,}: correct or empty the cell."
        )


def _natures(text: pl.Series) -> pl.Series:
    spellings = text.drop_nulls().unique()
    natures = {typed: _NATURES.get(" ".join(plain_words(typed)[:3])) for typed in spellings}
    return text.replace_strict(natures, default=None, return_dtype=pl.String)


def _from_sales(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    described = [f for f in ("commune", "kind", "surface", "parcel", "lot") if f in rows]
    rows = rows.with_columns(content=key("date", "price", *described)).with_columns(
        copy=pl.col("id").is_not_null() & ~key("id", "content").is_first_distinct()
    )
    refuse_doubled(name, rows.filter(~pl.any_horizontal("copy", "damaged")))
    kind = pl.col("kind").str.to_lowercase().replace_strict(_KINDS, default=None)
    business = pl.col("business").fill_null(False) if "business" in rows else pl.lit(False)
    return rows.with_columns(
        id=pl.col("id").fill_null(_GENERATED_ID),
        kind=kind,
        sold=True,
        dwellings=kind.is_not_null(),
        business=business,
    )


def _from_premises(name: str, rows: pl.DataFrame, details: pl.DataFrame) -> pl.DataFrame:
    """One row a transaction. `details` has a row for each of the dwellings among `rows`."""
    has_ids = rows["id"].count() > 0
    rows = rows.with_columns(
        # Without an id, the rows of a transaction are those next to each other.
        transaction=key(*_IDENTITY) if has_ids else pl.struct(_IDENTITY).rle_id(),
        detail=pl.when(_DWELLING).then(_DWELLING.cum_sum() - 1),
        copy=False,
    )
    home = details.select(key("lot", "surface")).to_series().gather(rows["detail"])
    rows = rows.with_columns(home=home).with_columns(
        content=key("date", "price", "parcel", "type", "use", "special_use", "land", "home")
    )
    if has_ids and len(rows["transaction"].rle()) > rows["transaction"].n_unique():
        copy = copies(rows["transaction"], rows["content"])
        apart = pl.when(copy).then(pl.col("transaction").rle_id()).otherwise("transaction")
        rows = rows.with_columns(copy=copy, transaction=apart)
    whole = rows.lazy().filter(_DWELLING, ~pl.any_horizontal("copy", "damaged"))
    refuse_doubled(name, whole.select("date", "price", "commune", "content").collect())

    totals = _totals(rows)
    described = rows.drop("land", "damaged", "transaction")[totals["row"]]
    kind, carrez = pl.col("type"), pl.sum_horizontal(CARREZ)
    street = [field for field in ("street_type", "street_name") if field in details]
    transactions = (
        totals.hstack(described)
        .hstack(details.select(pl.all().gather(described["detail"])))
        .with_columns(
            id=pl.col("id").fill_null(_GENERATED_ID),
            kind=pl.when(kind == _FLAT).then(pl.lit("flat")).otherwise(pl.lit("house")),
            off_plan=_NATURE == "off-plan",
            auction=_NATURE == "auction",
            sold=_NATURE != "other",
            carrez=pl.when(carrez > 0).then(carrez),
            number=code(pl.col("number")) + pl.col("suffix").fill_null(""),
            street_name=pl.concat_str(street, separator=" ", ignore_nulls=True).replace("", None),
        )
    )
    if not has_ids:
        refuse_sorted(name, rows, transactions)
    return transactions


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    """A sale of n premises on p land uses takes n x p rows, so each is counted under one use."""
    kind = pl.col("type").fill_null(0)
    use = pl.col("use")
    return (
        rows.lazy()
        .with_row_index("row")
        .with_columns(parcel=key("transaction", "parcel"))
        .select(
            "row",
            "damaged",
            "land",
            "transaction",
            "parcel",
            land_use=key("parcel", "use", "special_use", "land"),
            dwelling_row=pl.when(_DWELLING).then("row"),
            dwellings=_DWELLING,
            outbuildings=kind == _OUTBUILDING,
            business=kind == _BUSINESS,
            ground=pl.col("land") * (use == "S"),
            garden=pl.col("land") * ((use == "J") | (use == "AG")),
        )
        .group_by("land_use")
        .agg(
            pl.col("transaction", "parcel", *_LAND).first(),
            pl.col("dwellings", "outbuildings").sum(),
            *_ROW_AGGREGATES,
        )
        .group_by("parcel")
        .agg(
            pl.col("transaction").first(),
            pl.col("dwellings", "outbuildings").max(),
            pl.col(_LAND).sum(),
            *_ROW_AGGREGATES,
        )
        .group_by("transaction")
        .agg(pl.col("dwellings", "outbuildings", *_LAND).sum(), *_ROW_AGGREGATES, parcels=pl.len())
        .with_columns(row=pl.coalesce("dwelling_row", "row"))
        .sort("row")
        .collect(engine="in-memory")
    )


def _as_sales(transactions: pl.DataFrame) -> pl.DataFrame:
    absent = {name: None for name in SALE if name not in transactions}
    typed = transactions.with_columns(**absent).select(
        *(pl.col(name).cast(dtype, strict=False) for name, dtype in SALE.items()),
        *_RULE_COLUMNS,
    )
    return typed.with_columns(
        pl.col("rooms", "outbuildings", "land").fill_null(0).clip(0),
        pl.col("off_plan", "auction").fill_null(False),
        street=code(pl.col("street"), 4),
        number=code(pl.col("number")),
        lot=code(pl.col("lot")),
        postcode=code(pl.col("postcode"), 5),
        old_commune=code(pl.col("old_commune"), 5),
    )
