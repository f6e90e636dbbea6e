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
Label = Annotated[str, column("--label", "The column of true labels.")]
Positive = Annotated[
    str | None,
    Option(metavar="VALUE", help="The positive class. Not needed for 1, true, yes, oui or vrai."),
]
Weight = Annotated[str | None, column("--weight", "The column of sample weights, such as amounts.")]
SamplingRate = Annotated[
    str | None,
    column("--sampling-rate", "Each row's probability of being in the labelled sample."),
]
Group = Annotated[
    str | None, column("--group", "Groups of rows that are not independent, such as a customer ID.")
]
Time = Annotated[
    str | None,
    column("--time", "Each row's date, to train or tune on the past and test on later rows."),
]
GoalText = Annotated[
    str | None,
    Option(
        "--goal",
        metavar="GOAL",
        help="What to choose the threshold for. A metric: f1 (default), f0.5, f2, youden or mcc. "
        "A guarantee: precision=0.7, recall=0.9, sensitivity=0.9, specificity=0.9, fpr=0.01 or "
        "npv=0.99. Costs: cost=1:5 (false positive : false negative). A budget: top=100 or top=5%. "
        "A metric with a guarantee: f0.5,precision=0.8.",
    ),
]
Confidence = Annotated[
    str,
    Option(
        metavar="LEVEL",
        help="The confidence level of a guarantee such as precision=0.7. With none, the goal "
        "only has to hold on these rows.",
    ),
]
CostColumn = Annotated[
    str | None,
    column(
        "--cost-column",
        "Each row's amount. With --goal cost=A:B, a false positive costs A, and a false negative "
        "costs B times the amount.",
    ),
]
Threshold = Annotated[
    str | None,
    Option(metavar="T", help="Flag scores of T or more, in place of a chosen threshold."),
]
AtMost = Annotated[
    int | None,
    Option(metavar="K", min=0, help="Flag at most K rows, those with the highest scores."),
]
Per = Annotated[str | None, column("--per", "Apply --at-most to each day, team or other value.")]
Report = Annotated[
    Path | None,
    Option(
        metavar="PAGE.html", callback=_page_with_charts, help="Write the HTML report to this file."
    ),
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
Seed = Annotated[int, Option(metavar="N", min=0, max=2**31 - 1, help="The random seed.")]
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
