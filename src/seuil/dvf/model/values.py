"""`value`: what each listing is worth, how its asking price stands, and the sales that show it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from seuil.core.result import present, record
from seuil.dvf.data.listings import Answered, fees_note, note, notices, read_listings, usable
from seuil.dvf.data.locations import KM, POSITION, as_listings, km_between, place, without_strays
from seuil.dvf.data.months import MONTH
from seuil.dvf.data.sales import Files, Sales, prepare
from seuil.dvf.model.price_model import FEWEST_SALES, estimate
from seuil.presentation.text.words import Words
from seuil.tables.options import DEFAULTS, ReadOptions

if TYPE_CHECKING:
    from seuil.presentation.page import Page

_ANSWERS = ["value", "value_low", "value_high", "gap", "bargain", "located_by"]
# An asking price this many times under or over the value is not that of a plain sale of this home.
_INCREDIBLE = 3
_COMPARABLES, _FEWEST_COMPARABLES = 8, 5
_OWN_KM, _OWN_M2 = 0.05, 1
# How far in km a sale seems for a factor of e in its surface, in its land, and for a month of age.
_KM_PER_SIZE, _KM_PER_LAND, _KM_PER_MONTH = 3.0, 0.4, 0.025


@record
class Values(Answered):
    """The listings with their values, best deals first. One with no value comes last.

    Attributes
    ----------
    valued, bargains : int
        How many listings have a value, and how many ask less than the low end of their range.
    columns, notices : list of str
        The input's columns that were read, and what the user should know, in sentences.

    Examples
    --------
    >>> from seuil import dvf
    >>> home = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 64}
    >>> dvf.value([home], dvf.simulate("market", sales=300)).valued
    1
    """

    valued: int
    bargains: int
    #: The fields and answers of each valued listing, in order, and its comparable sales by `row`.
    _homes: pl.DataFrame
    _comparables: pl.DataFrame
    _simulated: bool
    _lang: str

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
        page: Page = present("page_of", self, lang or self._lang)
        return page


def value(
    listings: Any, history: Sales | Files, *, lang: str = "en", options: ReadOptions = DEFAULTS
) -> Values:
    """Say what each listing is worth, from earlier sales, and whether its asking price is good.

    Parameters
    ----------
    listings : path or data frame
        Each needs a commune, a kind and a surface. An address or a position, rooms and land sharpen
        the value. An asking price never enters it.
    history : Sales, or DVF files
        The sales to learn from: at least 100 in each département, and at best five years of it.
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
    words = Words(lang)
    given = read_listings(listings, options, words)
    history = history if isinstance(history, Sales) else prepare(history)
    homes = _with_enough_sales(
        place(given.fields, history, history.communes, words), history, words
    )
    known = usable(homes, "listings.none-valued", words)

    answers, comparables = [], []
    for (department,), part in known.group_by("department", maintain_order=True):
        sales = history.frame().filter(department=department)
        asked = as_listings(part.with_columns(date=None), street=True, number=True)
        found = estimate(asked, sales).with_columns(part["row"], month=sales.select(MONTH)[-1, 0])
        answers.append(found.drop(POSITION))
        comparables.append(_comparable_sales(asked.with_columns(found), sales))
    homes = _judged(
        homes.join(pl.concat(answers), on="row", how="left", maintain_order="left"), words
    )
    ranked = homes.sort("gap", pl.col("value").is_null(), nulls_last=True, maintain_order=True)
    name = pl.col("commune").replace(history.communes).alias("commune_name")
    return Values(
        columns=list(given.columns.values()),
        notices=notices(homes, history, words),
        _frame=given.answered(ranked, _ANSWERS),
        _table=given.table,
        valued=len(known),
        bargains=int(homes["bargain"].sum()),
        _homes=ranked.drop_nulls("value").with_columns(name),
        _comparables=pl.concat(comparables).with_columns(name),
        _simulated=history.simulated,
        _lang=lang,
    )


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
        unusual=unusual,
    )


def _judged(homes: pl.DataFrame, words: Words) -> pl.DataFrame:
    ratio = pl.col("asking_price") / pl.col("value")
    too_low = ratio < 1 / _INCREDIBLE
    doubtful = pl.col("doubtful") | too_low.fill_null(False)
    return homes.with_columns(
        gap=pl.when(~doubtful).then((ratio - 1).round(3)),
        bargain=pl.when(doubtful & pl.col("value").is_not_null())
        .then(False)
        .otherwise(pl.col("asking_price") < pl.col("value_low")),
        doubtful=doubtful,
        note_net=fees_note(ratio.is_not_null() & ~doubtful, words),
        note_price=pl.coalesce(
            note(too_low, words("listings.too-low")),
            note(ratio > _INCREDIBLE, words("listings.too-high")),
        ),
    )


def _comparable_sales(homes: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """For each home's `row`, the sales most like it in place, size and date, the likest first.

    A home with no position is compared by commune. Nothing is kept that would find a sold home.
    """
    log_price = (pl.col("price") / pl.col("surface")).log()
    odd = (log_price - log_price.median().over("commune", "kind")).abs() > np.log(2.5)
    sales = without_strays(sales).with_columns(MONTH, odd=odd | pl.col("auction"))
    fields = ("department", "commune", "kind", "surface", "land", "street", "month", *POSITION)
    both = pl.concat([sales.select(fields), homes.select(fields)], how="vertical_relaxed")
    centres = both.with_columns(pl.col(POSITION).head(len(sales)).extend_constant(None, len(homes)))
    centres = centres.with_columns(pl.col(POSITION).median().over("commune"))
    land = (pl.col("land") / 100).log1p()
    traits = both.select(
        size=pl.col("surface").log() * _KM_PER_SIZE,
        land=land.fill_null(land.median().over("commune", "kind")).fill_null(0) * _KM_PER_LAND,
        month=pl.col("month") * _KM_PER_MONTH,
        kind=(pl.col("kind") == "flat") * 1e6,
        odd=sales["odd"].extend_constant(False, len(homes)).cast(pl.Float64) * 1e3,
    ).to_numpy()
    # Where no sale has a position, each commune is put far from the others.
    apart = pl.col("commune").rank("dense") * 10.0
    located = homes["longitude"].is_not_null().to_numpy()
    nearest = np.zeros((len(homes), 2 * _COMPARABLES), np.int64)
    for positions, asking in ((both, located), (centres, ~located)):
        if asking.any():
            on_map = positions.select(axis.fill_null(apart) for axis in KM).to_numpy()
            points = np.hstack([on_map, traits])
            tree = KDTree(points[: len(sales)], leafsize=32, balanced_tree=False)
            nearest[asking] = tree.query(points[len(sales) :][asking], 2 * _COMPARABLES)[1]
    own = ("commune", "street", "number", "kind", "surface", *POSITION)
    home = homes.select("row", pl.col(own).name.suffix("_home"))
    pairs = sales[nearest.ravel()].hstack(home[np.repeat(np.arange(len(homes)), 2 * _COMPARABLES)])
    pairs = pairs.sort("row", ~_same("kind"), _own_sale(), maintain_order=True)
    pairs = pairs.group_by("row", maintain_order=True).head(_COMPARABLES)
    # The exact area of a plot would find it on the cadastre.
    land = 10 * (pl.col("land") / 10).round().round_sig_figs(2)
    shown = ("row", "month", "kind", "surface", "price", "street_name")
    return pairs.select(*shown, "commune", land=land, km=km_between("_home"))


def _same(*fields: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(field) == pl.col(f"{field}_home") for field in fields)


def _own_sale() -> pl.Expr:
    """Whether a sale may be the home's own. A client who knows the address would recognise it."""
    close = _same("commune", "street") | (km_between("_home") < _OWN_KM)
    twin = (pl.col("surface") - pl.col("surface_home")).abs() <= _OWN_M2
    at_its_number = _same("commune", "street", "number") & (pl.col("kind") == "house")
    return ((close & twin) | at_its_number).fill_null(False)
