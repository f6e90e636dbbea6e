"""The options that the `seuil dvf` commands share."""

from typing import Annotated, Literal

from typer import Argument, Option

Files = Annotated[
    list[str] | None,
    Argument(
        metavar="[FILE]...",
        help="DVF files of any layout, or folders or patterns of them. By default, those that "
        "`seuil dvf fetch` downloaded.",
    ),
]
Department = Annotated[
    list[str] | None,
    Option(metavar="CODE", help="Read only this département's sales, such as 44. Repeat it."),
]
Margin = Annotated[
    float, Option(metavar="SHARE", help="How far under the reference is below the market.")
]
Area = Annotated[Literal["department", "commune"], Option(help="Whose sales make the reference.")]
Price = Annotated[Literal["total", "per-m2"], Option(help="Which price is compared.")]
Reference = Annotated[Literal["mean", "median"], Option(help="How they make it, each month.")]
Audience = Annotated[
    Literal["buyer", "agency"] | None,
    Option(
        "--for",
        help="buyer is the goal f0.5,precision=0.8, and agency is f2,recall=0.8.",
    ),
]


def files_or_fetched(files: list[str] | None, department: list[str] | None, lang: str) -> list[str]:
    """The files that the user names, or else those that `fetch` keeps for these départements."""
    from seuil.dvf.data.cache import default_files
    from seuil.dvf.data.layouts import department_codes
    from seuil.presentation.text.words import Words

    return files or list(map(str, default_files(department_codes(department or []), Words(lang))))
