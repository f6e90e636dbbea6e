"""A model of listings, ranked listings and values, on the terminal and in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from seuil.dvf.data.months import first_day
from seuil.dvf.report.wording import spans
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.dvf.data.listings import Answered
    from seuil.dvf.model.listing_model import ListingModel
    from seuil.dvf.model.prediction import Ranked
    from seuil.dvf.model.values import Values
    from seuil.presentation.text.console import Printer

Home = dict[str, Any]

_DEALS_SHOWN = 10


def print_model(model: ListingModel, printer: Printer) -> None:
    words = printer.words
    printer.heading(words("listings.saved"))
    printer.say(words("listings.saved-about", **spans(model.periods, words)))
    names = ("average_precision", "threshold", "precision", "recall")
    printer.table(
        ["", *(words(f"summary.{name}") for name in names)],
        [
            [words(f"listings.{detail}"), *("—" if v is None else words.decimal(v) for v in values)]
            for detail, *values in model.frame().select("detail", *names).iter_rows()
        ],
    )
    if len(model.choices) < len(model.metrics):
        printer.say(words("listings.dashes"))


def print_ranking(ranked: Ranked, printer: Printer) -> None:
    words = printer.words
    parts = [
        words("listings.ranked", scored=ranked.scored, of=len(ranked.frame())),
        words("listings.flags", count=ranked.flagged),
        words("listings.undecided", count=ranked.undecided) if ranked.undecided else "",
    ]
    printer.say(" ".join(filter(None, parts)))
    _print_columns(ranked, printer)


def _print_columns(answered: Answered, printer: Printer) -> None:
    words = printer.words
    printer.say(words("listings.columns-read", names=words.join(answered.columns)))
    if answered.unused_columns:
        printer.say(words("listings.columns-unused", names=words.join(answered.unused_columns)))


def print_values(values: Values, printer: Printer) -> None:
    words = printer.words
    if values.evidence.simulated:
        printer.say(words("dvf.simulated"))
    printer.say(values_in_words(values, words))
    _print_columns(values, printer)
    printer.heading(words("listings.deals"))
    printer.table(*deal_cells(values.evidence.homes.head(_DEALS_SHOWN).to_dicts(), words))
    printer.say("")
    printer.say(words("listings.unknown"))


def values_in_words(values: Values, words: Words) -> str:
    homes = values.evidence.homes
    months = words.join([month_in_words(month, words) for month in homes["month"].unique().sort()])
    said = words("listings.valued", valued=values.valued, of=len(values.frame()), months=months)
    bargains = words("listings.bargains", count=values.bargains)
    return f"{said} {bargains}" if homes["gap"].count() else said


def deal_cells(homes: list[Home], words: Words) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a list of valued homes."""
    header = [words(f"listings.{name}") for name in ("home", "value", "range", "asking", "gap")]
    return header, [
        [
            f"{home['reference']} · {heading(home, words)}{_mark(home, words)}",
            euros(home["value"], words),
            f"{words.count(home['value_low'])} – {words.count(home['value_high'])}",
            "—" if home["gap"] is None else euros(home["asking_price"], words),
            "—" if home["gap"] is None else _signed(home["gap"], words),
        ]
        for home in homes
    ]


def _signed(share: float, words: Words) -> str:
    return "+" * (round(share, 2) > 0) + words.percent(share, 0)


def _mark(home: Home, words: Words) -> str:
    """Why a home stands where it does in the list, if its gap alone does not say."""
    marks = {
        "doubtful": home["doubtful"],
        "copy": home["is_copy"],
        "bargain": home["bargain"],
        "no-address": home["needs_address"],
    }
    shown = [words(f"listings.mark-{name}") for name, applies in marks.items() if applies]
    return f" ({', '.join(shown)})" if shown else ""


def heading(home: Home, words: Words) -> str:
    kind, size = words(f"listings.{home['kind']}"), words("listings.area", size=home["surface"])
    return words("listings.heading", kind=kind, size=size, commune=home["commune_name"])


def euros(amount: float, words: Words) -> str:
    return words("listings.euros", amount=round(amount))


def month_in_words(month: int, words: Words) -> str:
    day = first_day(month)
    return f"{words('dvf.months').split()[day.month - 1]} {day.year}"
