"""`value`: what each listing is worth, how its asking price stands, and the sales that show it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from seuil.core.result import INTERNAL, present, record
from seuil.core.types import PathName
from seuil.dvf.data.cache import default_files, fetched_files
from seuil.dvf.data.communes import departments_of
from seuil.dvf.data.duplicates import find_duplicates
from seuil.dvf.data.layouts import department_codes
from seuil.dvf.data.listing_columns import ColumnMap
from seuil.dvf.data.listings import Answered, fees_note, note, notices, read_listings, usable
from seuil.dvf.data.locations import POSITION, as_listings, place
from seuil.dvf.data.months import MONTH
from seuil.dvf.data.sales import Files, Sales
from seuil.dvf.model.comparable_sales import comparable_sales, yearly_prices
from seuil.dvf.model.model_cache import prepared_sales, price_model
from seuil.dvf.model.price_model import FEWEST_SALES
from seuil.presentation.text.words import Words
from seuil.tables.options import DEFAULTS, ReadOptions

if TYPE_CHECKING:
    from seuil.presentation.page import Page

_ANSWERS = ["value", "value_low", "value_high", "gap", "bargain", "located_by"]
# An asking price this many times under or over the value is not that of a plain sale of this home.
_MAX_PRICE_RATIO = 3
_FEWEST_COMPARABLES = 5
# Where a commune's most expensive districts cost this many times its cheapest, a value needs an
# address.
_UNEVEN_RATIO = 1.25


class NoteWords(Words):
    """Words that remember each phrase, so that a sheet can give its notes in another language."""

    def __init__(self, lang: str) -> None:
        super().__init__(lang)
        self._phrases: dict[str, tuple[str, dict[str, Any]]] = {}

    def __call__(self, key: str, /, **values: Any) -> str:
        text = super().__call__(key, **values)
        self._phrases[text] = key, values
        return text

    def translate(self, text: str, words: Words) -> str:
        key, values = self._phrases[text]
        return words(key, **values)


@dataclass(frozen=True)
class Evidence:
    """All that is shown of the valued listings."""

    #: The fields, answers and notes of each, best deals first.
    homes: pl.DataFrame
    #: Their comparable sales, by `row`.
    comparables: pl.DataFrame
    #: From `yearly_prices`.
    trends: pl.DataFrame
    simulated: bool
    words: NoteWords


@record
class Values(Answered):
    """Property listings with their estimated market values, best deals first.

    A listing that has no value comes last.

    Attributes
    ----------
    valued, bargains : int
        How many listings have a value, and how many are bargains.
    columns, unused_columns : list of str
        The input's columns that were used, and the others.
    notices : list of str
        What the user should know, in sentences.

    See Also
    --------
    value : Estimate the market value of listings.

    Examples
    --------
    >>> from seuil import dvf
    >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 64}
    >>> dvf.value([home], dvf.simulate("market", sales=300)).valued
    1
    """

    valued: int
    bargains: int
    # What the terminal and the sheets show.
    evidence: Evidence = field(metadata=INTERNAL)

    def report(self, lang: str | None = None) -> "Page":
        """Make a sheet for each home, to hand to a client.

        Parameters
        ----------
        lang : {"en", "fr"}, optional
            By default, the language that `value` was given.

        Returns
        -------
        Page
            It shows in a notebook, `.save(path)` writes it, and each sheet prints on one page.

        Examples
        --------
        >>> from seuil import dvf
        >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 64}
        >>> values = dvf.value([home], dvf.simulate("market", sales=300))
        >>> values.report(lang="fr").save("sheets.html").name
        'sheets.html'
        """
        page: Page = present("page_of", self, lang or self.evidence.words.lang)
        return page


def value(
    listings: Any,
    history: Sales | Files | None = None,
    *,
    columns: ColumnMap | None = None,
    commune: str | None = None,
    cache: PathName | None = None,
    lang: str = "en",
    options: ReadOptions = DEFAULTS,
) -> Values:
    """Estimate the market value of listings from earlier sales, and assess their asking prices.

    Parameters
    ----------
    listings : path or data frame
        Each needs a commune, a kind and a surface. An address or a position, rooms and land sharpen
        the value. An asking price never enters it.
    history : Sales, or DVF files, optional
        The sales to learn from: at least 100 in each département, and at best five years of it. By
        default, the files that `fetch` keeps for the listings' départements.
    columns : dict, optional
        The column of a field whose name is not a usual one, as in `{"longitude": "x"}`.
    commune : str, optional
        The commune of the listings that name none.
    cache : path, optional
        A folder that keeps the sales and the fitted model, for later calls with the same history.
    lang : {"en", "fr"}, default="en"
        The language of the notes.
    options : ReadOptions, optional
        The sheet, decimal mark and encoding of a file of listings.

    Returns
    -------
    Values
        Its frame adds to the listings `value`, the 80% range from `value_low` to `value_high`,
        `gap` (asking price / value - 1), `bargain` (an asking price under the range), `located_by`
        and `note`. Values are net of agency fees, at the prices of the history's last months.

    See Also
    --------
    fetch : Download the sales of a département.
    predict : Rank listings by their chance of selling below the market of their area.

    References
    ----------
    Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-free predictive inference
    for regression", for the range.

    Examples
    --------
    >>> from seuil import dvf
    >>> home = {"ville": "Sim-Belbourg", "type": "T3", "surface": "64 m²", "prix": "2 M€"}
    >>> dvf.value([home], dvf.simulate("market", sales=300)).frame()["bargain"].item()
    False
    """
    words = NoteWords(lang)
    given = read_listings(listings, options, words, columns, commune)
    history = _fetched_history(given.fields, words) if history is None else history
    history = history if isinstance(history, Sales) else prepared_sales(history, cache)
    homes = _with_enough_sales(
        place(given.fields, history, history.communes, words), history, words
    )
    known = usable(homes, "listings.none-valued", words)

    answers, comparables, trends = [], [], []
    for (department,), part in known.group_by("department", maintain_order=True):
        sales = history.frame().filter(department=department)
        asked = as_listings(part.with_columns(date=None), street=True, number=True)
        asked = asked.with_columns(part["outbuildings"])
        found = price_model(sales, cache).estimate(asked, sales)
        found = found.with_columns(part["row"], month=sales.select(MONTH)[-1, 0])
        answers.append(found.drop(POSITION))
        comparables.append(comparable_sales(asked.with_columns(found), sales))
        trends.append(yearly_prices(asked, sales))
    homes = homes.join(pl.concat(answers), on="row", how="left", maintain_order="left")
    homes = _with_verdicts(homes, words)
    order = pl.col("value").is_null(), pl.col("gap").is_null(), "is_copy", "needs_address", "gap"
    ranked = homes.sort(order, maintain_order=True)
    name = pl.col("commune").replace(history.communes).alias("commune_name")
    return Values(
        columns=list(given.columns.values()),
        unused_columns=given.unused_columns,
        notices=notices(homes, history, words),
        _frame=given.answered(ranked, _ANSWERS),
        _table=given.table,
        valued=len(known),
        bargains=int(homes["bargain"].sum()),
        evidence=Evidence(
            homes=ranked.drop_nulls("value").with_columns(name),
            comparables=pl.concat(comparables).with_columns(name),
            trends=pl.concat(trends),
            simulated=history.simulated,
            words=words,
        ),
    )


def _fetched_history(listings: pl.DataFrame, words: Words) -> Files:
    """The fetched files of the listings' départements. With none, the error says what to fetch."""
    places = listings.select("commune", "postcode").drop_nulls("commune").unique()
    possible = [departments_of(*typed) for typed in places.iter_rows()]
    fetched = set().union(*possible) & fetched_files().keys()
    certain = [code for codes in possible if len(codes) == 1 for code in codes]
    return default_files(fetched or department_codes(certain), words)


def _with_enough_sales(homes: pl.DataFrame, history: Sales, words: Words) -> pl.DataFrame:
    """A listing loses its commune if too few sales could value it. An odd size gets a note."""
    kinds = (
        history.frame()
        .group_by("department", "kind")
        .agg(
            of_kind=pl.len(),
            smallest=pl.col("surface").bottom_k(_FEWEST_COMPARABLES).max(),
            largest=pl.col("surface").top_k(_FEWEST_COMPARABLES).min(),
        )
    )
    kinds = kinds.with_columns(in_all=pl.col("of_kind").sum().over("department"))
    homes = homes.join(kinds, on=["department", "kind"], how="left", maintain_order="left")
    enough = (pl.col("of_kind") >= 2 * _FEWEST_COMPARABLES) & (pl.col("in_all") >= FEWEST_SALES)
    lacking = (
        ~enough.fill_null(False) & pl.col("commune").is_not_null() & pl.col("kind").is_not_null()
    )
    unusual = ~pl.col("surface").is_between("smallest", "largest")
    return homes.with_columns(
        commune=pl.when(~lacking).then("commune"),
        note_sales=pl.coalesce(
            note(lacking, words("listings.few-sales", fewest=FEWEST_SALES)),
            note(unusual, words("listings.unusual")),
        ),
    )


def _with_verdicts(homes: pl.DataFrame, words: Words) -> pl.DataFrame:
    """Compare each asking price with the value, unless it is not the price of such a home."""
    price, valued = pl.col("asking_price"), pl.col("value").is_not_null()
    ratio = price / pl.col("value")
    too_low = ratio < 1 / _MAX_PRICE_RATIO
    doubtful = pl.col("doubtful") | too_low.fill_null(False)
    uneven = (pl.col("located_by") == "commune") & (pl.col("district_ratio") > _UNEVEN_RATIO)
    limit = pl.when(uneven).then("cheap_low").otherwise("value_low")
    matches = find_duplicates(homes.with_columns(pl.when(valued & ~doubtful).then(price)))
    names, is_copy = homes["reference"].gather(matches["original"]), matches["is_copy"]
    note_copy = [
        name and words("listings.copy" if confirmed else "listings.possible-copy", name=name)
        for name, confirmed in zip(names, is_copy, strict=True)
    ]
    return homes.with_columns(
        gap=pl.when(~doubtful).then((ratio - 1).round(3)),
        bargain=pl.when((doubtful | is_copy) & valued).then(False).otherwise(price < limit),
        doubtful=doubtful,
        is_copy=is_copy,
        needs_address=uneven,
        note_net=fees_note(ratio.is_not_null() & ~doubtful, words),
        note_price=pl.coalesce(
            note(too_low, words("listings.too-low")),
            note(ratio > _MAX_PRICE_RATIO, words("listings.too-high")),
        ),
        note_districts=note(uneven, words("listings.uneven")),
        note_copy=pl.Series(note_copy, dtype=pl.String),
    )
