"""The price at or under which a home offered today would be below the market."""

from collections.abc import Mapping

import polars as pl

from seuil.dvf.data.label import FEWEST_SALES, Label
from seuil.dvf.data.months import MONTH, month_name
from seuil.presentation.text.words import Words

# A reference is the latest month's. In a quiet area, earlier months join it until it is steady.
_STEADY_SALES, _MOST_MONTHS = 30, 12


def price_limits(
    listings: pl.DataFrame,
    sales: pl.DataFrame,
    label: Label,
    communes: Mapping[str, str],
    words: Words,
) -> pl.DataFrame:
    """For each listing, its limit, whether its asking price is within it, and what it rests on."""
    references = _references(sales, label, communes, words)
    limit = (1 - label.margin) * pl.col("reference") * label.unit
    return listings.join(references, on=label.area, how="left", maintain_order="left").select(
        price_limit=limit.floor().cast(pl.Int64),
        already_below=pl.col("asking_price") <= limit,
        reference_month="reference_month",
        rule=pl.col("rule").fill_null(words("dvf.no-reference")),
    )


def _references(
    sales: pl.DataFrame, label: Label, communes: Mapping[str, str], words: Words
) -> pl.DataFrame:
    """The latest reference of each area, its last month, and the rule in words."""
    age = pl.max("month").over("department") - pl.col("month")
    latest = sales.with_columns(MONTH).filter(age < _MOST_MONTHS)
    newer_sales = pl.col("month").rank("min", descending=True).over(label.area) - 1
    areas = (
        latest.filter(newer_sales < _STEADY_SALES)
        .group_by(label.area)
        .agg(reference=label.centre, n=pl.len(), first=pl.min("month"), last=pl.max("month"))
        .filter(pl.col("n") >= FEWEST_SALES)
    )
    rules = [
        words(
            f"dvf.limit-rule-{label.price}",
            margin=label.margin,
            centre=words(f"dvf.{label.reference}"),
            reference=round(reference),
            sales=count,
            area=words(f"dvf.in-{label.area}", name=communes.get(area, area)),
            months=" – ".join(dict.fromkeys(map(month_name, (first, last)))),
        ).replace("\u202f", "\u00a0")  # Excel's usual CSV encoding has no narrow space
        for area, reference, count, first, last in areas.iter_rows()
    ]
    return areas.select(
        label.area,
        "reference",
        reference_month=pl.Series(map(month_name, areas["last"]), dtype=pl.String),
        rule=pl.Series(rules, dtype=pl.String),
    )
