"""Periods in words: a backtest's sentence, findings, table and JSON, and the verdict on a floor."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from seuil.core.rounding import round_significant
from seuil.monitoring.backtest import Backtest, PeriodFinding
from seuil.monitoring.periods import Period
from seuil.presentation.text.dates import period_in_words, span_in_words
from seuil.presentation.text.sentences import outcome_in_words, sentence
from seuil.presentation.text.words import TextTable, Words

if TYPE_CHECKING:
    from seuil.presentation.text.console import Printer

#: For each column of a table, a period's cell; `None` where it has none.
Columns = Mapping[str, Callable[[Any], str | None]]
_PRINTED, _NAMED = 36, 5


def metric_in_words(metric: str, weight_name: str, words: Words) -> str:
    """A metric inside a sentence: "recall (weighted by amount)"."""
    return with_weight_name(words(f"periods.{metric}"), weight_name, words)


def with_weight_name(name: str, weight_name: str, words: Words) -> str:
    """A figure's name, followed by that of its weights if there are any."""
    return words("periods.weighted", metric=name, name=weight_name) if weight_name else name


def capitalised(text: str) -> str:
    """With its first letter in upper case, and the others as they are."""
    return text[:1].upper() + text[1:]


def missing_in_words(labels: Sequence[str], words: Words) -> str:
    """The periods that have no row; empty if there is none."""
    if not labels:
        return ""
    more = [words("monitoring.others", count=len(labels) - _NAMED)] * (len(labels) > _NAMED)
    return words("periods.missing", periods=words.join([*labels[:_NAMED], *more]))


def floors_in_words(periods: Sequence[Period], words: Words) -> str:
    """In how many periods a floor is broken, and how many fell short; empty if none was judged."""
    counts = {
        name: sum(bool(getattr(period, name)) for period in periods)
        for name in ("broken", "under", "judged")
    }
    key = "broken" if counts["broken"] else "under" if counts["under"] else "none"
    return words(f"periods.floors-{key}", **counts) if counts["judged"] else ""


def verdict_in_words(period: Period, words: Words) -> str:
    """A table's cell for a period's floors; empty if they were not judged."""
    key = "broken" if period.broken else "short" if period.under else "not-shown"
    return words(f"periods.{key}") if period.judged else ""


def backtest_sentence(backtest: Backtest, words: Words) -> str:
    periods, point = backtest.periods, backtest.point
    if point is None:
        return words("periods.one-period" if len(periods) < 2 else "periods.never-met")
    how = "fixed" if backtest.threshold is not None else "lagged" if backtest.lag else "chosen"
    count = sum(period.point is not None for period in periods)
    outcome = outcome_in_words(point, words, backtest.weight_name)
    replay = words(f"periods.replay-{how}", count=count, lag=backtest.lag, outcome=outcome)
    notes = floors_in_words(periods, words), missing_in_words(backtest.missing_periods, words)
    return " ".join(filter(None, [replay, *notes]))


def period_finding_sentence(finding: PeriodFinding, words: Words) -> str:
    values, key = dict(finding.values), finding.code
    name = metric_in_words(values["metric"], values["weight_name"], words)
    if key == "floor-broken":
        floor = words(f"decision.floor-{values['metric']}", bound=values["bound"])
        worst = span_in_words(values["worst_period"], values["worst_period"], words)
        values |= {"floor": floor, "broken": len(values["periods"]), "when": worst}
        key += "-ended" * values["ended"]
    elif values["metric"] != "prevalence":
        name = words("periods.at-threshold", name=name)
    if key == "drift":
        values["since"] = period_in_words(values["since"], words)
    if key == "episode":
        values["when"] = span_in_words(values["first"], values["last"], words)
        key += "-latest" * values["latest"]
    return capitalised(words(f"periods.{key}", name=name, **values))


def _metric_columns(periods: Sequence[Period], words: Words) -> Columns:
    """The verdict, precision, recall, and any other metric that has a floor."""

    def bounds(metric: str) -> Callable[[Period], str | None]:
        def cell(period: Period) -> str | None:
            if (found := period.intervals.get(metric)) is None:
                return None
            # A figure that misses its floor must not be rounded up to it.
            missed = [floor.bound for floor in period.under if floor.metric == metric]
            digits = next((n for n in (2, 3) if round(found.estimate, n) not in missed), 4)
            return words.interval(found, digits)

        return cell

    floors = [floor.metric for period in periods for floor in period.judged]
    columns = {metric: bounds(metric) for metric in ("precision", "recall", *floors)}
    return {"floor": lambda period: verdict_in_words(period, words), **columns}


def period_cells(periods: Sequence[Period], columns: Columns, words: Words) -> TextTable:
    """A table of periods: the verdict, the metrics, then these columns, unless they are empty."""
    every = {"period": lambda p: p.label, **_metric_columns(periods, words)}
    every |= {"rows": lambda p: words.count(p.rows), **columns}
    cells = {name: [cell(period) for period in periods] for name, cell in every.items()}
    kept = {name: column for name, column in cells.items() if any(column)}
    rows = [[cell or "—" for cell in row] for row in zip(*kept.values(), strict=True)]
    return [words(f"periods.column-{name}") for name in kept], rows


def backtest_cells(backtest: Backtest, words: Words) -> TextTable:
    """Each period's figures."""
    columns: Columns = {
        "positives": lambda p: (
            f"{words.count(p.positives)} ({words.percent(p.positives / p.rows)})"
        ),
        "threshold": lambda p: None if p.threshold is None else words.exact(p.threshold),
        "flagged": lambda p: None if p.flagged is None else words.count(p.flagged),
    }
    return period_cells(backtest.periods, columns, words)


def weight_in_words(weight_name: str, words: Words) -> str:
    """The note under a table of periods that have weights; otherwise nothing."""
    return weight_name and words("periods.weighted-table", name=weight_name)


def print_periods(cells: TextTable, weight_name: str, printer: Printer) -> None:
    """The latest rows of a table of periods."""
    header, rows = cells
    printer.table(header, rows[-_PRINTED:])
    if (more := len(rows) - _PRINTED) > 0:
        printer.note(printer.words("periods.earlier", count=more))
    printer.note(weight_in_words(weight_name, printer.words))


def print_backtest(backtest: Backtest, printer: Printer) -> None:
    """A backtest's part of the summary on the terminal."""
    printer.heading(printer.words("periods.title"))
    printer.say(sentence(backtest, printer.words))
    print_periods(backtest_cells(backtest, printer.words), backtest.weight_name, printer)


def backtest_document(backtest: Backtest, words: Words) -> dict[str, Any]:
    """A backtest's part of the JSON."""
    document = backtest.to_dict() | {"message": sentence(backtest, words)}
    if backtest.weight_name:
        round_weighted_cells(document)
    return document


def round_weighted_cells(document: Any) -> None:
    """Round every confusion matrix in place: in a period, a cell is often one row's amount."""
    if isinstance(document, dict):
        for cell in ("tp", "fp", "fn", "tn"):
            if isinstance(document.get(cell), float):
                document[cell] = round_significant(document[cell])
        document = list(document.values())
    for part in document if isinstance(document, list | tuple) else ():
        round_weighted_cells(part)
