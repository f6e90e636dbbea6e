"""`seuil monitor`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from seuil.cli import options

#: The exit status while an alarm goes on.
ALARM = 4


def _threshold_or_path(rule: str) -> float | str:
    if not Path(rule).exists():
        with suppress(ValueError):
            return float(rule.replace(",", "."))
    return rule


def monitor(
    rule: Annotated[
        str,
        typer.Argument(
            metavar="MODEL.seuil|CHOICE.json|T",
            help="From `seuil train` or `seuil evaluate --save`; or a threshold, such as 0.11.",
        ),
    ],
    files: options.Files,
    score: Annotated[str, options.column("--score", "The column of scores.")],
    time: Annotated[str, options.column("--time", "Each row's date.")],
    label: Annotated[
        str | None, options.column("--label", "The true labels, empty where they are not known.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Read --label from this file, joined by --id. Repeatable."
        ),
    ] = None,
    id_: Annotated[
        str | None, options.column("--id", "Identifies a row, so that it is counted once.")
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(
            "--goal", metavar="GOAL", help="The goal of a threshold T, such as precision=0.7."
        ),
    ] = None,
    by: Annotated[
        str | None, options.column("--by", "Also monitor each segment of this column.")
    ] = None,
    drop: Annotated[
        list[str] | None, options.column("--drop", "Ignore drift in this column. Repeatable.")
    ] = None,
    sampling_rate: options.SamplingRate = None,
    per: Annotated[
        str | None, options.column("--per", "The groups of the choice's cap, unless they are days.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The positive class, if it is now spelt otherwise."),
    ] = None,
    weight: Annotated[
        str | None, options.column("--weight", "The amounts, for a choice that was made with them.")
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
    """Check that a threshold still meets its goal. The exit status is 4 during an alarm.

    The other columns of the files are searched for the cause of an alarm.

    \b
    Example:
      seuil monitor fraud.json scored.csv --score p --time date --label fraud --period month
    """
    from seuil.presentation.text.monitoring import print_watch, watch_document
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.options import ReadOptions
    from seuil.workflows.monitor_files import monitor_files

    given = _threshold_or_path(rule)
    check_outputs([report], [*[rule] * isinstance(given, str), *files, *(labels or ())])
    names = {"score": score, "time": time, "label": label, "id": id_, "by": by, "per": per}
    if label is not None:
        names |= {"weight": weight, "sampling_rate": sampling_rate}
    watch = monitor_files(
        given,
        files,
        {part: name for part, name in names.items() if name is not None},
        label_files=labels or (),
        goal=goal,
        drop=drop or (),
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
    if watch.status == "alarm":
        raise typer.Exit(ALARM)
