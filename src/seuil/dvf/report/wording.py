"""Sales in words, on the terminal and as JSON. It loads none of the model's libraries."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from seuil.dvf.data.months import month_name
from seuil.dvf.data.sales import Sales
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.presentation.text.console import Printer

HeaderAndRows = tuple[list[str], list[list[str]]]

_NAMED = 5


def coverage(sales: Sales, words: Words) -> str:
    """Which months and communes the sales, and so the references, cover."""
    names = list(sales.communes.values())
    more = [words("dvf.others", count=len(names) - _NAMED)] if len(names) > _NAMED else []
    covered = words(
        "dvf.coverage",
        sales=len(sales),
        months=span(month_name(sales.months[0]), month_name(sales.months[-1]), words),
        communes=len(names),
        names=words.join(names[:_NAMED] + more),
    )
    unlabelled = len(sales) - sales.labelled
    gaps = [words("dvf.unlabelled", count=unlabelled)] if unlabelled else []
    return " ".join([covered, *gaps, *damage(sales, words)])


def damage(sales: Sales, words: Words) -> list[str]:
    """A sentence if damaged rows were left out."""
    count = sales.set_aside["damaged"]
    return [words("dvf.damaged", count=count)] if count else []


def label_rule(sales: Sales, words: Words) -> str:
    label = sales.label
    rule = words(
        "dvf.label",
        price=words(f"dvf.{label.price}"),
        margin=label.margin,
        centre=words(f"dvf.{label.reference}"),
        area=words(f"dvf.{label.area}"),
    )
    if sales.labelled:
        share = sales.below_market / sales.labelled
        rule += " " + words("dvf.share", below=sales.below_market, of=sales.labelled, share=share)
    return f"{rule} {words('dvf.trimmed')}" if label.trimmed else rule


def set_aside_cells(sales: Sales, words: Words) -> HeaderAndRows:
    rare = ("damaged", "repeated", "in-another-file")
    counts = {rule: n for rule, n in sales.set_aside.items() if n or rule not in rare}
    counts = {"read": sales.transactions, **counts, "kept": len(sales)}
    rows = [[words(f"dvf.count-{name}"), words.count(count)] for name, count in counts.items()]
    return ["", words("dvf.transactions")], rows


def span(first: str, last: str, words: Words) -> str:
    """Months given as YYYY-MM, for a sentence.

    >>> span("2024-04", "2025-01", Words()), span("2024-08", "2024-08", Words("fr"))
    ('from April 2024 to January 2025', 'en août 2024')
    """
    names = words("dvf.months").split()
    start, end = (f"{names[int(month[5:]) - 1]} {month[:4]}" for month in (first, last))
    return words("dvf.one-month" if first == last else "dvf.span", first=start, last=end)


def spans(periods: dict[str, tuple[str, str]], words: Words) -> dict[str, str]:
    return {name: span(*months, words) for name, months in periods.items()}


def print_sales(sales: Sales, printer: Printer) -> None:
    words = printer.words
    printer.table(*set_aside_cells(sales, words))
    printer.say("")
    if sales.simulated:
        printer.say(words("dvf.simulated"))
    printer.say(coverage(sales, words))
    printer.say(label_rule(sales, words))


def sales_document(sales: Sales) -> dict[str, Any]:
    return sales.main_fields() | {
        "label": asdict(sales.label),
        "simulated": sales.simulated,
        "communes": sales.communes,
    }
