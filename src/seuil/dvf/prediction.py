"""`predict`: listings ranked by their chance of selling below the market."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result
from seuil.core.thresholds import flag
from seuil.dvf.features import features
from seuil.dvf.label import FEWEST_SALES, Label
from seuil.dvf.layouts import department_of
from seuil.dvf.listing_model import ListingModel, as_listings
from seuil.dvf.listings import match_communes, read_listings
from seuil.dvf.months import MONTH, month_name
from seuil.dvf.sales import Files, Sales, prepare
from seuil.presentation.words import Words
from seuil.tables.header import key, quoted
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.tables.paths import PathName
from seuil.tables.read import read_table
from seuil.tables.source import Dialect, Source
from seuil.tables.storage import Stored
from seuil.tables.table import Table
from seuil.tables.write import Written, write_table

# A reference is the latest month's. In a quiet area, earlier months join it until it is steady.
_STEADY_SALES, _MOST_MONTHS = 30, 12


@dataclass(frozen=True, repr=False, eq=False)
class Ranked(Result):
    """The listings, likeliest first. One that cannot be scored comes last, with a note of why."""

    scored: int
    #: `None` when the model's goal was not met, so that it has no threshold.
    flagged: int | None
    #: The input's columns that were read, and what the user should know, in sentences.
    columns: list[str]
    notices: list[str]
    _frame: pl.DataFrame
    _dialect: Dialect | None

    def frame(self) -> pl.DataFrame:
        """The input's columns, then the score, the flag and the price limit with its rule."""
        return self._frame

    def save(self, path: PathName) -> Written:
        """Write CSV, in the input's dialect, Parquet or Excel."""
        return write_table(self._frame, path, dialect=self._dialect)


def predict(
    model: ListingModel | PathName,
    listings: Any,
    history: Sales | Files,
    *,
    lang: str = "en",
    options: ReadOptions = DEFAULTS,
) -> Ranked:
    """Rank `listings`, a file or a data frame, against the sales of the `history`.

    Each needs a commune (name or INSEE code), a kind and a surface. Rooms, land, longitude and
    latitude sharpen the score. An asking price never enters it: it is compared with the limit.
    """
    words = Words(lang)
    model = model if isinstance(model, ListingModel) else ListingModel.load(model)
    table = _table(listings, options)
    given, columns = read_listings(table)
    sales = (history if isinstance(history, Sales) else prepare(history)).frame()

    homes = _placed(given.with_row_index("row"), model, set(sales["commune"].unique()), words)
    known = homes.drop_nulls("commune")
    notices = homes["note"].drop_nulls().unique(maintain_order=True).to_list()
    if known.is_empty():
        raise InputError(f"No listing can be scored. {' '.join(notices[:3])}")
    sales = sales.join(known, on="department", how="semi", maintain_order="left")
    notices += _thin_history(sales, model, words)

    # A listing stands where the model's training sales stood: `lag` months after the last known.
    last = sales.group_by("department").agg(pl.col("date").max().dt.offset_by(f"{model.lag}mo"))
    known = known.join(last, on="department", maintain_order="left")
    X = features(as_listings(known), sales, model.label, model.lag)
    scores = model.classifier.score_samples(X)
    flags = None if model.threshold is None else flag(scores, model.threshold)
    known = known.with_columns(score=scores, flagged=pl.lit(flags, dtype=pl.Boolean))
    known = known.join(_references(sales, model, words), on=model.label.area, how="left")
    limit = (1 - model.label.margin) * pl.col("reference") * model.label.unit
    answers = known.select(
        "row",
        "score",
        "flagged",
        price_limit=limit.floor().cast(pl.Int64),
        already_below=pl.col("asking") <= limit,
        reference_month="reference_month",
        rule=pl.col("rule").fill_null(words("dvf.no-reference")),
    )
    added = homes.select("row", "commune_found", "note").join(
        answers, on="row", how="left", maintain_order="left"
    )
    added = added.select(pl.col(answers.columns[1:]), "commune_found", "note")
    if not given["asking"].count():
        added = added.drop("already_below")
    order = added.select(
        pl.arg_sort_by("score", descending=True, nulls_last=True, maintain_order=True)
    )
    ranked = table.frame.hstack(_renamed(added, table.columns))[order.to_series()]
    flagged = None if flags is None else int(flags.sum())
    return Ranked(len(known), flagged, columns, notices, ranked, table.dialect)


def _table(listings: Any, options: ReadOptions) -> Table:
    if isinstance(listings, str | os.PathLike):
        return read_table(listings, options=options)
    return read_table(Source(Stored("the listings", Path()), pl.DataFrame(listings).lazy()))


def _placed(
    listings: pl.DataFrame, model: ListingModel, in_history: set[str], words: Words
) -> pl.DataFrame:
    """Each listing with its commune's code, or else with a note. A commune is never guessed."""
    places = []
    for typed, codes in match_communes(
        listings["commune"].unique().to_list(), model.communes
    ).items():
        if len(codes) == 1 and codes[0] in in_history:
            places.append((typed, codes[0], f"{model.communes[codes[0]]} ({codes[0]})", None))
        else:
            why = ("outside", "not-in-history", "homonyms")[min(len(codes), 2)]
            note = words(f"dvf.commune-{why}", name=quoted([typed])[1:-1], codes=", ".join(codes))
            places.append((typed, None, None, note))
    schema = dict.fromkeys(("typed", "commune", "commune_found", "note"), pl.String)
    found = pl.DataFrame(places, schema, orient="row")
    placed = listings.rename({"commune": "typed"}).join(found, on="typed", maintain_order="left")
    return placed.with_columns(department=department_of(pl.col("commune")))


def _thin_history(sales: pl.DataFrame, model: ListingModel, words: Words) -> list[str]:
    return [
        words("dvf.thin-history", department=department, sales=count, usual=usual)
        for department, count in sorted(sales["department"].value_counts().iter_rows())
        if 2 * count < (usual := model.sales.get(department, 0))
    ]


def _references(sales: pl.DataFrame, model: ListingModel, words: Words) -> pl.DataFrame:
    """The latest reference of each area, its last month, and the rule in words."""
    label: Label = model.label
    latest = sales.with_columns(MONTH).filter(MONTH > MONTH.max().over("department") - _MOST_MONTHS)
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
            area=words(f"dvf.in-{label.area}", name=model.communes.get(area, area)),
            months=" – ".join(dict.fromkeys(map(month_name, (first, last)))),
        )
        for area, reference, count, first, last in areas.iter_rows()
    ]
    return areas.select(
        label.area,
        "reference",
        reference_month=pl.Series(map(month_name, areas["last"]), dtype=pl.String),
        rule=pl.Series(rules, dtype=pl.String),
    )


def _renamed(added: pl.DataFrame, taken: list[str]) -> pl.DataFrame:
    """The new columns, under names that leave the user's own as they are."""
    keys = {key(name) for name in taken}

    def free(name: str) -> str:
        return free(f"seuil_{name}") if name in keys else name

    return added.rename(free)
