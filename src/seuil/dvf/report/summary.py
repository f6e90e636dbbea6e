"""Sales, a study and ranked listings, on the terminal and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from seuil.dvf.data.sales import Sales
from seuil.dvf.report import wording
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.dvf.model.listing_model import ListingModel
    from seuil.dvf.model.prediction import Ranked
    from seuil.dvf.model.studies import Study, Verdict
    from seuil.presentation.text.console import Printer


def print_sales(sales: Sales, printer: Printer) -> None:
    words = printer.words
    printer.table(*wording.set_aside_cells(sales, words))
    printer.say("")
    if sales.simulated:
        printer.say(words("dvf.simulated"))
    printer.say(wording.coverage(sales, words))
    printer.say(wording.label_rule(sales, words))


def sales_document(sales: Sales) -> dict[str, Any]:
    return sales._fields() | {
        "label": asdict(sales.label),
        "simulated": sales.simulated,
        "communes": sales.communes,
    }


def print_study(study: Study, printer: Printer) -> None:
    # Imported here, so that preparing sales does not load the model's libraries.
    from seuil.dvf.report.assessment import assess
    from seuil.presentation.text.sentences import sentence
    from seuil.presentation.text.terminal import print_assessment

    words = printer.words
    for paragraph in wording.introduction(study, words):
        printer.say(paragraph)
        printer.say("")
    print_assessment(assess(study, words), printer)
    printer.heading(words("dvf.curve"))
    printer.table(*wording.curve_cells(study, words))
    printer.heading(words("dvf.audiences"))
    printer.table(*wording.audience_cells(study, words))
    for verdict in study.audiences.values():
        if not verdict.choice.met and verdict is not study.verdict:
            printer.say(sentence(verdict.choice, words))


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


def study_document(study: Study, words: Words, model: ListingModel | None) -> dict[str, Any]:
    """That of `seuil evaluate` for the test months, then what is particular to a study."""
    from seuil.dvf.report.assessment import MODEL, assess
    from seuil.presentation.text.json import assessment_document, choice_document

    def verdict(of: Verdict) -> dict[str, Any]:
        figures = ("tp", "fp", "fn", "tn", "precision", "recall")
        return {
            "chosen": choice_document(of.choice, words),
            "test": of.point and {name: getattr(of.point, name) for name in figures},
            "held": of.backtest and of.backtest.held,
            "months": of.backtest and of.backtest.frame().to_dicts(),
        }

    document = assessment_document(assess(study, words), words)
    document["models"][MODEL]["choice"]["goal"] = str(study.verdict.choice.goal)
    if warning := wording.surface_warning(study, words):
        values = {"roc_auc": study.surface_roc_auc}
        finding = {"code": "mostly-surface", "model": None, "message": warning, "values": values}
        document["findings"].append(finding)
    return document | {
        "sales": sales_document(study.sales),
        "lag": study.lag,
        "periods": study.periods.names(),
        "balance": study.balance,
        "curve": wording.curve_figures(study),
        "audiences": {name: verdict(each) for name, each in study.audiences.items()},
        "saved_model": model and {"periods": model.periods, "listings": model.frame().to_dicts()},
    }


def print_ranking(ranked: Ranked, printer: Printer) -> None:
    words = printer.words
    parts = [
        words("dvf.ranked", scored=ranked.scored, of=len(ranked.frame())),
        words("dvf.flags", count=ranked.flagged),
        words("dvf.undecided", count=ranked.undecided) if ranked.undecided else "",
        words("dvf.columns-read", names=words.join(ranked.columns)),
    ]
    printer.say(" ".join(filter(None, parts)))
