"""Ranked listings and their model on the terminal."""

from seuil.dvf.model.listing_model import ListingModel
from seuil.dvf.model.prediction import Ranked
from seuil.dvf.report import wording
from seuil.presentation.text.console import Printer


def print_model(model: ListingModel, printer: Printer) -> None:
    words = printer.words
    printer.heading(words("dvf.saved"))
    printer.say(words("dvf.saved-about", **wording.spans(model.periods, words)))
    names = ("average_precision", "threshold", "precision", "recall")
    printer.table(
        ["", *(words(f"summary.{name}") for name in names)],
        [
            [words(f"dvf.{detail}"), *("—" if v is None else words.decimal(v) for v in figures)]
            for detail, *figures in model.frame().select("detail", *names).iter_rows()
        ],
    )
    if any(setting.threshold is None for setting in model.settings.values()):
        printer.say(words("dvf.dashes"))


def print_ranking(ranked: Ranked, printer: Printer) -> None:
    words = printer.words
    parts = [
        words("dvf.ranked", scored=ranked.scored, of=len(ranked.frame())),
        words("dvf.flags", count=ranked.flagged),
        words("dvf.undecided", count=ranked.undecided) if ranked.undecided else "",
        words("dvf.columns-read", names=words.join(ranked.columns)),
    ]
    printer.say(" ".join(filter(None, parts)))
