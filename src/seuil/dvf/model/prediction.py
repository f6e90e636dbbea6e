"""`predict`: listings ranked by their chance of selling below the market."""

import os
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.types import PathName
from seuil.dvf.data.layouts import department_of
from seuil.dvf.data.months import MONTH, month_name
from seuil.dvf.data.sales import Files, Sales, prepare
from seuil.dvf.model.communes import Communes
from seuil.dvf.model.features import features
from seuil.dvf.model.listing_model import DETAIL, ListingModel, as_listings
from seuil.dvf.model.listings import read_listings
from seuil.dvf.model.price_limits import price_limits
from seuil.dvf.report.wording import damage
from seuil.learning import frames
from seuil.presentation.text.words import Words
from seuil.tables.header import key, quoted
from seuil.tables.io.local_file import Stored
from seuil.tables.io.read import read_table
from seuil.tables.io.source import Dialect, Source
from seuil.tables.io.table import Table
from seuil.tables.io.write import Written, write_table
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.workflows.predict import free_name

_NOTES = pl.col("^note_.*$")
_MOST_NOTES = 10
# No commune of the mainland reaches this far from its centre.
_FARTHEST_DEGREES = 0.5


@record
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
    _header: dict[str, str]

    def frame(self) -> pl.DataFrame:
        """The input's columns, then the score, the flag and the price limit with its rule."""
        return self._frame

    def save(self, path: PathName) -> Written:
        """Write CSV, in the input's dialect, Parquet or Excel."""
        return write_table(self._frame, path, dialect=self._dialect, header=self._header)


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
    given, columns = read_listings(table, words)
    history = history if isinstance(history, Sales) else prepare(history)
    homes = _placed(given.with_row_index("row"), model, history, words)
    known = homes.drop_nulls(["commune", "kind", "surface"])
    if known.is_empty():
        raise InputError(f"No listing can be scored. {' '.join(_notes(homes)[:3])}")
    sales = history.frame().join(known, on="department", how="semi", maintain_order="left")
    answers = _scores(known, sales, model).hstack(
        price_limits(known, sales, model.label, model.communes, words)
    )

    undecided = pl.col("score").is_not_null() & pl.col("threshold").is_null()
    why = words("dvf.too-bare" if model.met else "dvf.no-threshold")
    homes = homes.join(answers, on="row", how="left", maintain_order="left").with_columns(
        note_threshold=pl.when(undecided).then(pl.lit(why))
    )
    note = pl.concat_str(_NOTES, separator=" ", ignore_nulls=True).replace("", None)
    added = homes.select(*answers.columns[1:], "commune_found", note=note).drop(
        [] if given["asking_price"].count() else ["already_below"]
    )
    order = pl.arg_sort_by("score", descending=True, nulls_last=True, maintain_order=True)
    taken = set(map(key, table.header.values()))
    ranked = table.frame.hstack(added.rename(lambda name: free_name(name, taken)))
    notices = _notes(homes)
    if len(notices) > _MOST_NOTES:
        notices[_MOST_NOTES:] = [words("dvf.more-notes")]
    return Ranked(
        scored=len(known),
        flagged=int(answers["flagged"].sum()),
        undecided=answers["threshold"].null_count(),
        columns=columns,
        notices=notices + damage(history, words) + _weak_history(sales, model, words),
        _frame=ranked[added.select(order).to_series()],
        _dialect=table.dialect,
        _header=table.header,
    )


def _table(listings: Any, options: ReadOptions) -> Table:
    if isinstance(listings, str | os.PathLike):
        return read_table(listings, options=options)
    frame = frames.indexable(listings)
    if (names := frames.column_names(frame)) is None:
        raise InputError("The listings must be a file, or a data frame whose columns have names.")
    cells = pl.LazyFrame({name: frames.column(frame, i) for i, name in enumerate(names)})
    return read_table(Source(Stored("the data frame", Path()), cells))


def _placed(
    listings: pl.DataFrame, model: ListingModel, history: Sales, words: Words
) -> pl.DataFrame:
    """Each listing with its commune's code, or else with a note. A commune is never guessed."""
    communes = Communes(model.communes)

    @cache
    def place(typed: str | None, postcode: str | None) -> tuple[str | None, ...]:
        if typed is None:
            return None, None, None
        codes = communes.find(typed, postcode)
        if len(codes) == 1 and codes[0] in history.communes:
            return codes[0], communes.label(codes[0]), None
        why = ("outside", "not-in-history", "namesakes")[min(len(codes), 2)]
        name = quoted([typed if postcode is None else f"{typed} {postcode}"])[1:-1]
        note = words(f"dvf.commune-{why}", name=name, codes=", ".join(codes))
        if not codes and (near := communes.near(typed)):
            note += " " + words("dvf.commune-near", names=", ".join(near))
        return None, None, note

    places = list(starmap(place, listings.select("commune", "postcode").iter_rows()))
    schema = dict.fromkeys(("commune", "commune_found", "note_place"), pl.String)
    position = ("longitude", "latitude")
    centres = history.frame().group_by("commune").agg(pl.col(position).median())
    placed = listings.with_columns(pl.DataFrame(places, schema, orient="row")).join(
        centres, on="commune", how="left", suffix="_centre", maintain_order="left"
    )
    # Null where the listing or the history has no position: it is then of no use.
    near = pl.all_horizontal(
        (pl.col(axis) - pl.col(f"{axis}_centre")).abs() <= _FARTHEST_DEGREES for axis in position
    )
    return placed.with_columns(
        pl.when(near).then(pl.col(position)),
        note_position=pl.when(~near).then(pl.lit(words("dvf.astray"))),
        department=department_of(pl.col("commune")),
    )


def _scores(listings: pl.DataFrame, sales: pl.DataFrame, model: ListingModel) -> pl.DataFrame:
    # A listing stands where the model's training sales stood: `lag` months after the last known.
    last = sales.group_by("department").agg(pl.col("date").max().dt.offset_by(f"{model.lag}mo"))
    dated = listings.join(last, on="department", maintain_order="left")
    X = features(as_listings(dated), sales, model.label, model.lag)
    score = pl.lit(pl.Series(model.classifier.score_samples(X)))
    thresholds = {detail: setting.threshold for detail, setting in model.settings.items()}
    threshold = DETAIL.replace_strict(thresholds, return_dtype=pl.Float64)
    return listings.select("row", score=score, flagged=score >= threshold, threshold=threshold)


def _notes(listings: pl.DataFrame) -> list[str]:
    """Each distinct note, in the order of the rows."""
    notes = listings.select(pl.concat_list(_NOTES)).to_series().explode()
    return notes.drop_nulls().unique(maintain_order=True).to_list()


def _weak_history(sales: pl.DataFrame, model: ListingModel, words: Words) -> list[str]:
    """What to say of a history that is thinner or older than the one that trained the model."""
    notices = [
        words("dvf.thin-history", department=department, sales=count, usual=usual)
        for department, count in sorted(sales["department"].value_counts().iter_rows())
        if 2 * count < (usual := model.sales.get(department, 0))
    ]
    last, usual_last = month_name(sales.select(MONTH.max()).item()), model.periods["threshold"][1]
    if last < usual_last:
        notices.append(words("dvf.old-history", last=last, usual=usual_last))
    return notices
