"""`seuil monitor`."""

from typing import Annotated, Literal

import typer

from seuil.cli import options
from seuil.cli.predict import Rule

#: The exit status when there is an alarm.
ALARM = 4


def monitor(
    rule: Rule,
    files: options.Files,
    score: Annotated[str, options.column("--score", "The column of scores.")],
    time: Annotated[str, options.column("--time", "Each row's date.")],
    label: Annotated[
        str | None, options.column("--label", "The true classes, empty where they are not known.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The positive class, if it is now spelt otherwise."),
    ] = None,
    weight: Annotated[
        str | None,
        options.column(
            "--weight", "How many rows each audited one stands for, or the weight of the choice."
        ),
    ] = None,
    period: Annotated[
        Literal["hour", "day", "week", "month", "quarter", "year"] | None,
        typer.Option(help="By default, one that suits the dates."),
    ] = None,
    report: options.Report = None,
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Check, period by period, that a threshold still holds. An alarm gives exit status 4.

    \b
    Example:
      seuil monitor fraud.json scored.csv --score p --time date --label fraud --period month
    """
    from seuil.presentation.text.monitoring import print_watch, watch_document
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.options import ReadOptions
    from seuil.workflows.monitor import monitor_files

    check_outputs([report], [rule, *files])
    names = {"score": score, "time": time, "label": label, "weight": label and weight}
    watch = monitor_files(
        rule,
        files,
        {part: name for part, name in names.items() if name is not None},
        positive=positive,
        period=period,
        options=ReadOptions(sheet, dates, decimal, encoding),
    )
    words = Words(lang)
    if report is not None:
        watch.report(report, lang=lang.value)
    if json:
        from seuil.presentation.text.json import dumps

        print(dumps(watch_document(watch, words)))
    else:
        from seuil.presentation.text.console import Printer

        print_watch(watch, Printer(words))
    if report is not None:
        typer.echo(words("summary.report-written", path=report), err=True)
    if watch.alarms:
        raise typer.Exit(ALARM)
