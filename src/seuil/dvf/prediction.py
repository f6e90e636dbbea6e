"""`predict`: listings ranked by their chance of selling below the market."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result
from seuil.dvf.features import features
from seuil.dvf.label import FEWEST_SALES
from seuil.dvf.layouts import department_of
from seuil.dvf.listing_model import DETAIL, ListingModel, as_listings
from seuil.dvf.listings import match_communes, read_listings
from seuil.dvf.months import MONTH, month_name
from seuil.dvf.sales import Files, Sales, prepare
from seuil.dvf.wording import damage
from seuil.learning.prediction import free_name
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
# No commune of the mainland reaches this far from its centre.
_FARTHEST_DEGREES = 0.5


@dataclass(frozen=True, repr=False, eq=False)
class Ranked(Result):
    """The listings, likeliest first. One that cannot be scored comes last, with a note of why."""

    scored: int
    flagged: int
    #: Those that are scored but have no flag, as no threshold meets the goal at their detail.
    undecided: int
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
    history = history if isinstance(history, Sales) else prepare(history)
    homes = _placed(given.with_row_index("row"), model, history, words)
    known = homes.drop_nulls("commune")
    if known.is_empty():
        causes = homes["note"].unique(maintain_order=True).head(3)
        raise InputError(f"No listing can be scored. {' '.join(causes)}")
    sales = history.frame().join(known, on="department", how="semi", maintain_order="left")
    answers = _answers(known, sales, model, words)

    undecided = pl.col("score").is_not_null() & pl.col("threshold").is_null()
    why = pl.when(undecided).then(
        pl.lit(words("dvf.too-bare" if model.met else "dvf.no-threshold"))
    )
    added = (
        homes.select("row", "commune_found", "note")
        .join(answers, on="row", how="left", maintain_order="left")
        .select(*answers.columns[1:], "commune_found", note=pl.coalesce("note", why))
        .drop([] if given["asking"].count() else ["already_below"])
    )
    order = pl.arg_sort_by("score", descending=True, nulls_last=True, maintain_order=True)
    taken = {key(name) for name in table.columns}
    ranked = table.frame.hstack(added.rename(lambda name: free_name(name, taken)))[
        added.select(order).to_series()
    ]
    notices = added["note"].drop_nulls().unique(maintain_order=True).to_list()
    notices += damage(history, words) + _thin_history(sales, model, words)
    counts = len(known), int(added["flagged"].sum()), answers["threshold"].null_count()
    return Ranked(*counts, columns, notices, ranked, table.dialect)


def _answers(
    listings: pl.DataFrame, sales: pl.DataFrame, model: ListingModel, words: Words
) -> pl.DataFrame:
    # A listing stands where the model's training sales stood: `lag` months after the last known.
    last = sales.group_by("department").agg(pl.col("date").max().dt.offset_by(f"{model.lag}mo"))
    listings = listings.join(last, on="department").join(
        _references(sales, model, words), on=model.label.area, how="left"
    )
    X = features(as_listings(listings), sales, model.label, model.lag)
    score = pl.lit(pl.Series(model.classifier.score_samples(X)))
    thresholds = {detail: setting.threshold for detail, setting in model.settings.items()}
    threshold = DETAIL.replace_strict(thresholds, return_dtype=pl.Float64)
    limit = (1 - model.label.margin) * pl.col("reference") * model.label.unit
    return listings.select(
        "row",
        score=score,
        flagged=score >= threshold,
        threshold=threshold,
        price_limit=limit.floor().cast(pl.Int64),
        already_below=pl.col("asking") <= limit,
        reference_month="reference_month",
        rule=pl.col("rule").fill_null(words("dvf.no-reference")),
    )


def _table(listings: Any, options: ReadOptions) -> Table:
    if isinstance(listings, str | os.PathLike):
        return read_table(listings, options=options)
    return read_table(Source(Stored("the listings", Path()), pl.DataFrame(listings).lazy()))


def _placed(
    listings: pl.DataFrame, model: ListingModel, history: Sales, words: Words
) -> pl.DataFrame:
    """Each listing with its commune's code, or else with a note. A commune is never guessed."""
    places: list[tuple[str | None, ...]] = []
    matches = match_communes(listings["commune"].unique().to_list(), model.communes)
    for typed, codes in matches.items():
        if len(codes) == 1 and codes[0] in history.communes:
            places.append((typed, codes[0], f"{model.communes[codes[0]]} ({codes[0]})", None))
        else:
            why = ("outside", "not-in-history", "homonyms")[min(len(codes), 2)]
            note = words(f"dvf.commune-{why}", name=quoted([typed])[1:-1], codes=", ".join(codes))
            places.append((typed, None, None, note))
    schema = dict.fromkeys(("typed", "commune", "commune_found", "note"), pl.String)
    position = ("longitude", "latitude")
    centres = history.frame().group_by("commune").agg(pl.col(position).median())
    placed = (
        listings.rename({"commune": "typed"})
        .join(pl.DataFrame(places, schema, orient="row"), on="typed", maintain_order="left")
        .join(centres, on="commune", how="left", suffix="_centre", maintain_order="left")
    )
    gaps = ((pl.col(axis) - pl.col(f"{axis}_centre")).abs() for axis in position)
    astray = (pl.max_horizontal(gaps) > _FARTHEST_DEGREES).fill_null(False)
    return placed.with_columns(
        *(pl.when(~astray).then(axis) for axis in position),
        note=pl.when(astray).then(pl.lit(words("dvf.astray"))).otherwise("note"),
        department=department_of(pl.col("commune")),
    )


def _thin_history(sales: pl.DataFrame, model: ListingModel, words: Words) -> list[str]:
    return [
        words("dvf.thin-history", department=department, sales=count, usual=usual)
        for department, count in sorted(sales["department"].value_counts().iter_rows())
        if 2 * count < (usual := model.sales.get(department, 0))
    ]


def _references(sales: pl.DataFrame, model: ListingModel, words: Words) -> pl.DataFrame:
    """The latest reference of each area, its last month, and the rule in words."""
    label = model.label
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
