"""Options that several commands share: one name and one meaning each."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from seuil.core.messages import set_language

#: Exit statuses.
BAD_INPUT, GOAL_UNMET = 2, 3


class Language(StrEnum):
    """The languages of summaries and pages."""

    en = "en"
    fr = "fr"


def _use_for_errors(lang: Language) -> Language:
    set_language(lang)
    return lang


def column(flag: str, help: str) -> object:
    """An option that names a column."""
    return Option(flag, metavar="COL", help=help, show_default=False)


def check_page(path: Path | None) -> Path | None:
    if path is not None:
        from seuil.tables.io.paths import check_page_name

        check_page_name(path)
    return path


def _page_with_charts(context: Context, path: Path | None) -> Path | None:
    if check_page(path) is not None:
        from seuil.presentation.svg import background_drawing

        context.with_resource(background_drawing())
    return path


Files = Annotated[
    list[str],
    Argument(
        metavar="FILE",
        help="CSV, Parquet, Arrow, JSON Lines or Excel files, folders or patterns; "
        "- is standard input.",
    ),
]
Label = Annotated[str, column("--label", "The column of true classes.")]
Positive = Annotated[
    str | None,
    Option(metavar="VALUE", help="The positive class, unless it is 1, true, yes, oui or vrai."),
]
Weight = Annotated[str | None, column("--weight", "How much each row matters.")]
SamplingRate = Annotated[
    str | None,
    column("--sampling-rate", "Where only a sample was labelled, the chance that each row was."),
]
Group = Annotated[
    str | None, column("--group", "Marks rows that are not independent, such as one customer's.")
]
Time = Annotated[str | None, column("--time", "Each row's date: only the past informs the future.")]
GoalText = Annotated[
    str | None,
    Option(
        "--goal",
        metavar="GOAL",
        help="f1 (default), f0.5, f2, precision=0.7, recall=0.9, fpr=0.01, npv=0.99, cost=1:5 "
        "(false alarm : miss), top=100, top=5%, youden or mcc. With a floor: f0.5,precision=0.8.",
    ),
]
Confidence = Annotated[
    str,
    Option(
        metavar="LEVEL",
        help="The chance that a floor holds in the population; none reads the curve as it is.",
    ),
]
CostColumn = Annotated[
    str | None,
    column(
        "--cost-column",
        "Each row's amount. With --goal cost=A:B, a false alarm costs A and a miss B times that.",
    ),
]
Threshold = Annotated[
    str | None,
    Option(metavar="T", help="Flag scores of T or more, in place of a chosen threshold."),
]
AtMost = Annotated[
    int | None,
    Option(metavar="K", min=0, help="A review capacity: flag only the K highest scores, or fewer."),
]
Per = Annotated[str | None, column("--per", "Apply the cap to each day, team or other value.")]
Report = Annotated[
    Path | None,
    Option(metavar="PAGE.html", callback=_page_with_charts, help="Write the full report there."),
]
Show = Annotated[
    list[str] | None,
    column("--show", "Print a column's values even if they could name a person. Repeatable."),
]
Lang = Annotated[
    Language,
    Option(
        callback=_use_for_errors,
        is_eager=True,
        help="The language of the summary, of the report and of errors about tables.",
    ),
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**31 - 1, help="Changes the random draws.")]
Json = Annotated[bool, Option("--json", help="Print strict JSON in place of the summary.")]

DropMissing = Annotated[
    bool, Option("--drop-missing", help="Leave out and count rows that lack a needed value.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The Excel sheet, by name or number.")]
Dates = Annotated[
    Literal["day-first", "month-first", "year-first"] | None,
    Option(help="How to read dates like 01/02/2024."),
]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="How to read numbers like 1,234.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1252.")]
