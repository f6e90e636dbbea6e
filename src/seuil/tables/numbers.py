"""Numbers as French and English spreadsheets write them.

Nearly every spelling shows which character is the decimal mark. Only "1,234" and "1.234" are
ambiguous, and the rest of their column resolves them.
"""

import math
import re
from collections.abc import Iterable, Sequence

import polars as pl

from seuil.tables.options import DecimalMark

_GROUP_SPACE = "[ \u00a0\u202f\u2009'’]"
_CURRENCY = r"(?:[€$£¥]|EUR|USD|GBP|CHF)"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
#: Proves that a column has three decimals or more, so that "3,800" in it means 3.8.
_LONG_FRACTION = r",[0-9]{4}|(?:^-?0|[0-9]{4}),[0-9]{3}"
_COMMA_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?$"
_POINT_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$"
_SPACE_GROUPS = rf"^[+-]?[0-9]{{1,3}}(?:{_GROUP_SPACE}[0-9]{{3}})+(?:[.,][0-9]*)?$"
_FRACTION = {
    "point": rf"^[+-]?[0-9]*\.[0-9]+{_EXPONENT}$",
    "comma": rf"^[+-]?[0-9]*,[0-9]+{_EXPONENT}$",
}


def decimal_mark_of(rows: Iterable[Sequence[str]]) -> DecimalMark | None:
    """The mark of most of the fractions in a few rows, if there is any."""
    fractions = [cell for row in rows for cell in row if "," in cell or "." in cell][:500]
    unambiguous = [cell for cell in fractions if not re.match(AMBIGUOUS, cell.strip("%€$£ \u00a0"))]
    points, commas = (
        sum(
            bool(re.match(pattern, re.sub(rf"{_GROUP_SPACE}|{_CURRENCY}|%", "", cell)))
            for cell in unambiguous
        )
        for pattern in _FRACTION.values()
    )
    return "comma" if commas > points else "point" if points else None


def plain_type(cells: Sequence[str], decimal: DecimalMark | None) -> type[pl.DataType] | None:
    """The type that Polars can parse by itself, to judge by the first cells of a column."""
    fractions = [cell for cell in cells if not re.fullmatch(r"-?[0-9]+", cell)]
    if not fractions:
        return None if not cells else pl.Int8 if set(cells) <= {"-1", "0", "1"} else pl.Int64
    if decimal == "comma" and not any(re.search(_LONG_FRACTION, cell) for cell in fractions):
        return None
    plain = rf"-?[0-9]+{',' if decimal == 'comma' else '[.]'}?[0-9]*{_EXPONENT}"
    return pl.Float64 if all(re.fullmatch(plain, cell) for cell in fractions) else None


def narrowed(cells: pl.Series) -> pl.Series:
    """Decimals and 128-bit integers, for which NumPy has no type, as float64."""
    wide = cells.dtype.is_decimal() or str(cells.dtype).endswith("Int128")
    return cells.cast(pl.String).cast(pl.Float64) if wide else cells


def parse_quickly(text: pl.Series, commas: bool) -> pl.Series | None:
    """Plain numbers with the decimal mark that the file is known to use, else None."""
    if not commas:
        return _parse_plain(text)
    first = text.head(200)
    unambiguous = first.str.contains(_FRACTION["comma"]) & ~first.str.contains(AMBIGUOUS)
    if text.str.contains(".", literal=True).any():
        return None
    if not first.str.contains(_LONG_FRACTION).any() and text.str.contains(AMBIGUOUS).any():
        return None
    return _parse_plain(text.str.replace(",", ".", literal=True) if unambiguous.any() else text)


def _parse_plain(text: pl.Series) -> pl.Series | None:
    """Cells that are all written as a program writes numbers, else None. Integers stay exact."""
    first = text.head(100)
    for dtype in (pl.Int64, pl.UInt64, pl.Float64):
        if first.cast(dtype, strict=False).null_count() == first.null_count():
            values = text.cast(dtype, strict=False)
            if values.null_count() == text.null_count():
                return values
    return None


def bare(text: pl.Expr) -> pl.Expr:
    """The sign, digits and marks alone: "(1 234,50 €)" gives "-1234,50"."""
    text = (
        text.str.replace(r"^[−–]", "-")
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(rf"^([+-]?)\s*{_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)$", "$1")
        .str.replace(r"^([+-])\s+", "$1")
        .str.replace(r"^([0-9][0-9.,]*)-$", "-$1")
        .str.replace("∞", "inf", literal=True)
    )
    return (
        pl.when(text.str.contains(_SPACE_GROUPS))
        .then(text.str.replace_all(_GROUP_SPACE, ""))
        .otherwise(text)
    )


def suggest_thousands(bare: pl.Series, ambiguous: pl.Series, typical: float | None) -> bool:
    """Whether "3,800" is more like 3800 than like 3.8, beside the column's other values."""
    others = bare.filter(~ambiguous)
    if others.str.contains(r",[0-9]{3}").any():  # the column does have fractions that long
        return False

    def size(text: pl.Series) -> float:
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return float(values.abs().median() or 0)  # type: ignore[arg-type]

    return abs(typical or size(others)) > math.sqrt(1000) * size(bare.filter(ambiguous))


def detect_decimal_mark(text: pl.Expr) -> pl.Expr:
    """The decimal mark that the unambiguous cells of a column prove, or null."""
    cell = bare(text)
    unambiguous = ~cell.str.contains(AMBIGUOUS)

    def shows(pattern: str) -> pl.Expr:
        return (unambiguous & cell.str.contains(pattern)).any()

    point = shows(_FRACTION["point"]) | shows(_COMMA_GROUPS)
    # Among "12,5", the cell "1.234" is as likely a pasted fraction as a German thousand.
    dotted = (~unambiguous & cell.str.contains(".", literal=True)).any()
    comma = (shows(_FRACTION["comma"]) & ~dotted) | shows(_POINT_GROUPS)
    return pl.when(point & ~comma).then(pl.lit("point")).when(comma & ~point).then(pl.lit("comma"))


def parse(text: pl.Series, bare: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """The numbers, null where a cell is not one. `decimal` resolves the ambiguous cells."""
    cell = pl.col("bare")
    ambiguous = cell.str.contains(AMBIGUOUS)
    comma_groups = cell.str.contains(_COMMA_GROUPS) & (~ambiguous | (decimal == "point"))
    point_groups = cell.str.contains(_POINT_GROUPS) & (~ambiguous | (decimal == "comma"))
    plain = (
        pl.when(comma_groups)
        .then(cell.str.replace_all(",", "", literal=True))
        .when(point_groups)
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
    )
    # Moving the exponent rounds once, so that "12.3%" is the very float that "0.123" is.
    plain = pl.when(pl.col("text").str.ends_with("%")).then(plain + "e-2").otherwise(plain)
    spelled = pl.DataFrame({"text": text, "bare": bare}).lazy().select(plain).collect().to_series()
    values = _parse_plain(spelled)
    return (spelled.cast(pl.Float64, strict=False) if values is None else values).alias(text.name)
