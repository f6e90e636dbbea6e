"""What both the terminal and the page say of sales and of a study."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seuil.dvf.data.months import month_name
from seuil.dvf.data.sales import Sales
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.dvf.model.studies import Study, Verdict

Cells = tuple[list[str], list[list[str]]]
"""A table's header and rows."""

_NAMED = 5
# From this ROC AUC on, surface alone goes half of the way from chance to perfection.
_MOSTLY_SURFACE = 0.75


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
    if not sales.labelled:
        return rule
    share = sales.below_market / sales.labelled
    return f"{rule} {words('dvf.share', below=sales.below_market, of=sales.labelled, share=share)}"


def set_aside_cells(sales: Sales, words: Words) -> Cells:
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


def introduction(study: Study, words: Words) -> list[str]:
    from seuil.presentation.text.sentences import goal_in_words

    sales = study.sales
    months = spans(study.periods.names(), words)
    simulated = f"{words('dvf.simulated')} " if sales.simulated else ""
    paragraphs = [
        simulated + label_rule(sales, words),
        coverage(sales, words),
        words(
            "dvf.method",
            lag=study.lag,
            goal=goal_in_words(study.verdict.choice.goal, words),
            **months,
        ),
        words("dvf.balanced", method=study.balance) if study.balance != "none" else "",
        surface_warning(study, words),
    ]
    return list(filter(None, paragraphs))


def surface_warning(study: Study, words: Words) -> str:
    if study.sales.label.price == "per-m2" or study.surface_roc_auc < _MOSTLY_SURFACE:
        return ""
    return words("dvf.mostly-surface", roc_auc=words.decimal(study.surface_roc_auc, 2))


def audience_cells(study: Study, words: Words) -> Cells:
    columns = [_audience(verdict, words) for verdict in study.audiences.values()]
    titles = [words(f"dvf.row-{row}") for row in ("alerts", "right", "found", "held")]
    header = ["", *(words(f"dvf.{name}") for name in study.audiences)]
    return header, [list(row) for row in zip(titles, *columns, strict=True)]


def _audience(verdict: Verdict, words: Words) -> list[str]:
    point, backtest = verdict.point, verdict.backtest
    if point is None or backtest is None:
        return [words("dvf.unmet"), "—", "—", "—"]
    judged = [period.held for period in backtest.periods if period.held is not None]
    return [
        words.count(point.flagged),
        words.percent(point.precision, 1),
        words.percent(point.recall, 1),
        words("dvf.out-of", count=sum(judged), of=len(judged)),
    ]


def curve_figures(study: Study) -> dict[str, dict[str, float]]:
    """The three figures by which models of this task are compared."""
    models = {"seuil": study.evaluation, "textbook": study.baseline}
    return {
        name: {
            "average_precision": model.average_precision,
            "precision_at_recall_0.7": model.precision_at_recall(0.7),
            "recall_at_precision_0.7": model.recall_at_precision(0.7),
        }
        for name, model in models.items()
        if model is not None
    }


def curve_cells(study: Study, words: Words) -> Cells:
    models = curve_figures(study)
    titles = ("summary.average_precision", "dvf.precision-at-recall", "dvf.recall-at-precision")
    columns = [map(words.decimal, figures.values()) for figures in models.values()]
    header = ["", *(words(f"dvf.model-{name}") for name in models)]
    return header, [list(row) for row in zip(map(words, titles), *columns, strict=True)]
