"""`predict`: listings ranked by their chance of selling below the market; price limits."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from seuil.core.result import record
from seuil.core.types import PathName
from seuil.dvf.data.label import FEWEST_SALES, Label
from seuil.dvf.data.listing_columns import ColumnMap
from seuil.dvf.data.listings import Answered, fees_note, note, notices, read_listings, usable
from seuil.dvf.data.locations import as_listings, locate, place
from seuil.dvf.data.months import MONTH, first_day, first_knowing, month_name
from seuil.dvf.data.sales import Files, Sales, prepare
from seuil.dvf.model.listing_model import ListingModel
from seuil.presentation.text.words import Words
from seuil.tables.options import DEFAULTS, ReadOptions

# A reference is the latest month's. In a quiet area, earlier months join it until it is steady.
_STEADY_SALES, _MOST_MONTHS = 30, 12


@record
class Ranked(Answered):
    """Property listings ranked by their probability of selling below the market.

    A listing that cannot be scored comes last, with a note that gives the reason.

    Attributes
    ----------
    scored, flagged : int
        How many listings have a score, and how many reach their threshold.
    undecided : int
        Those that are scored but have no flag, as no threshold meets the goal at their detail.
    columns, unused_columns : list of str
        The input's columns that were used, and the others.
    notices : list of str
        What the user should know, in sentences.

    See Also
    --------
    predict : Rank listings by their probability of selling below the market.

    Examples
    --------
    >>> from seuil import dvf
    >>> files = dvf.simulate("market", sales=1500, years=range(2022, 2025))
    >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 64}
    >>> dvf.predict(dvf.study(files).model, [home], files).scored
    1
    """

    scored: int
    flagged: int
    undecided: int


def predict(
    model: ListingModel | PathName,
    listings: Any,
    history: Sales | Files,
    *,
    columns: ColumnMap | None = None,
    commune: str | None = None,
    lang: str = "en",
    options: ReadOptions = DEFAULTS,
) -> Ranked:
    """Rank listings by their chance of selling below the market, as the model's label defines it.

    That finds cheap kinds of home. To know whether a price is good for one home, see `value`.

    Parameters
    ----------
    model : ListingModel or path
        From `Study.model`, or its file.
    listings : path or data frame
        Each needs a commune, a kind and a surface. An address or a position, rooms and land sharpen
        the score. An asking price never enters it: it is compared with the price limit.
    history : Sales, or DVF files
        The sales that trained the model, or newer ones.
    columns : dict, optional
        The column of a field whose name is not a usual one, as in `{"longitude": "x"}`.
    commune : str, optional
        The commune of the listings that name none.
    lang : {"en", "fr"}, default="en"
        The language of the notes.
    options : ReadOptions, optional
        The sheet, decimal mark and encoding of a file of listings.

    Returns
    -------
    Ranked
        Its frame adds `score`, `flagged`, `threshold`, `price_limit`, `already_below`,
        `reference_month`, `rule`, `commune_found`, `located_by` and `note` to the listings.

    See Also
    --------
    study : Train and test a model of the sales below the market.
    value : Estimate the market value of listings.

    Examples
    --------
    >>> from seuil import dvf
    >>> files = dvf.simulate("market", sales=1500, years=range(2022, 2025))
    >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 20}
    >>> dvf.predict(dvf.study(files).model, [home], files).frame()["flagged"].item()
    True
    """
    words = Words(lang)
    model = model if isinstance(model, ListingModel) else ListingModel.load(model)
    columns = {**(columns or {}), "cellar": None, "parking": None}  # the model does not read them
    given = read_listings(listings, options, words, columns, commune)
    history = history if isinstance(history, Sales) else prepare(history)
    names = _communes(model, history)
    homes = place(given.fields, history, names, words)
    known = usable(homes, "listings.none-scored", words)
    sales = history.frame().join(known, on="department", how="semi", maintain_order="left")

    # A listing stands where the model's training sales stood: just after the last were published.
    last = sales.group_by("department").agg(MONTH.max())
    dates = {name: first_day(first_knowing(month, model.lag)) for name, month in last.iter_rows()}
    dated = known.with_columns(date=pl.col("department").replace_strict(dates))
    located = locate(as_listings(dated, street=True, number=True), sales)
    answers = pl.concat(
        [
            known.select("row"),
            model.score_listings(located, sales),
            _price_limits(known, sales, model.label, names, words),
            located.select("located_by"),
        ],
        how="horizontal",
    )
    undecided = pl.col("score").is_not_null() & pl.col("threshold").is_null()
    street_unused = (pl.col("located_by") == "street") & (model.version == 1)
    homes = homes.join(answers, on="row", how="left", maintain_order="left").with_columns(
        note_net=fees_note(pl.col("already_below").is_not_null(), words),
        note_version=note(street_unused, words("listings.old-model")),
        note_threshold=note(undecided, words(f"listings.{'too-bare' if model.met else 'unmet'}")),
    )
    priced = {"asking_price", "net_price"} & set(given.columns)
    added = [name for name in answers.columns[1:-1] if priced or name != "already_below"]
    ranked = homes.sort("score", descending=True, nulls_last=True, maintain_order=True)
    return Ranked(
        columns=list(given.columns.values()),
        unused_columns=given.unused_columns,
        notices=notices(homes, history, words) + _caveats(sales, model, words),
        _frame=given.answered(ranked, [*added, "commune_found", "located_by"]),
        _table=given.table,
        scored=len(known),
        flagged=int(answers["flagged"].sum()),
        undecided=answers["threshold"].null_count(),
    )


def _communes(model: ListingModel, history: Sales) -> dict[str, str]:
    """The model's communes, under the codes that they have in the history."""
    codes = history.frame().select("old_commune", "commune").drop_nulls().unique()
    merged = {old: new for old, new in codes.iter_rows() if old in model.communes}
    kept = {
        c: name for c, name in model.communes.items() if c in history.communes or c not in merged
    }
    return kept | {code: history.communes[code] for code in merged.values()}


def _price_limits(
    listings: pl.DataFrame,
    sales: pl.DataFrame,
    label: Label,
    communes: Mapping[str, str],
    words: Words,
) -> pl.DataFrame:
    """The price at or under which each listing is below the market, and what that rests on."""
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
            f"listings.limit-{label.price}",
            margin=label.margin,
            centre=words(f"dvf.{label.reference}"),
            reference=round(reference),
            sales=count,
            area=words(f"listings.in-{label.area}", name=communes.get(area, area)),
            months=" – ".join(dict.fromkeys(map(month_name, (first, last)))),
        )
        for area, reference, count, first, last in areas.iter_rows()
    ]
    references = areas.select(
        label.area,
        centre="reference",
        reference_month=pl.Series(map(month_name, areas["last"]), dtype=pl.String),
        rule=pl.Series(rules, dtype=pl.String),
    )
    limit = (1 - label.margin) * pl.col("centre") * label.unit
    return listings.join(references, on=label.area, how="left", maintain_order="left").select(
        price_limit=limit.floor().cast(pl.Int64),
        already_below=pl.col("asking_price") <= limit,
        reference_month="reference_month",
        rule=pl.col("rule").fill_null(words("listings.no-reference")),
    )


def _caveats(sales: pl.DataFrame, model: ListingModel, words: Words) -> list[str]:
    """What to say of a history that is thinner or older than the model's, and of its label."""
    said = [
        words("listings.thin-history", department=department, sales=count, usual=usual)
        for department, count in sorted(sales["department"].value_counts().iter_rows())
        if 2 * count < (usual := model.sales.get(department, 0))
    ]
    last, usual_last = month_name(sales.select(MONTH.max()).item()), model.periods["threshold"][1]
    if last < usual_last:
        said.append(words("listings.old-history", last=last, usual=usual_last))
    if (label := model.label).price == "total":
        rule = {"centre": words(f"dvf.{label.reference}"), "area": words(f"dvf.{label.area}")}
        said.append(words("listings.total-label", margin=label.margin, **rule))
    return said
