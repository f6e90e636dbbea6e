"""`seuil dvf fetch` and `seuil dvf prepare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from seuil.cli import options
from seuil.cli.dvf import options as shared


def prepare(
    output: Annotated[
        Path, Option(metavar="SALES.parquet", help="One row a sale: Parquet, CSV or Excel.")
    ],
    files: shared.Files = None,
    department: shared.Department = None,
    margin: shared.Margin = 0.15,
    area: shared.Area = "department",
    price: shared.Price = "total",
    reference: shared.Reference = "mean",
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Turn DVF files into one table of sales, each labelled below the market or not.

    \b
    Example:
      seuil dvf prepare --price per-m2 --area commune --output sales.parquet
    """
    from seuil import dvf
    from seuil.dvf.report.wording import print_sales, sales_document
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format, write_table
    from seuil.tables.options import ReadOptions

    check_format(output)
    files = shared.files_or_fetched(files, department, lang)
    check_outputs([output], files)
    sales = dvf.prepare(
        files,
        dvf.Label(margin, area, price, reference),
        department=department,
        drop_missing=drop_missing,
        options=ReadOptions(sheet, dates, decimal, encoding),
    )
    write_table(sales.frame(), output)
    if json:
        from seuil.presentation.text.json import dumps

        print(dumps(sales_document(sales)))
    else:
        from seuil.presentation.text.console import Printer

        print_sales(sales, Printer(Words(lang)))


def fetch(
    departments: Annotated[list[str], Argument(metavar="DEPARTMENT", help="Such as 44 or 2A.")],
    years: Annotated[
        str | None,
        Option(metavar="2021-2024", help="A year, or a range. By default, all published years."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Where the files are kept. By default, your cache folder, where the other "
            "commands find them.",
        ),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(metavar="URL", help="The root of the catalogue's site, in place of data.gouv.fr."),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.01, help="How long to wait for a silent server.")
    ] = 30,
) -> None:
    """Download the sales of some départements from data.gouv.fr. Up-to-date files are kept.

    \b
    Example:
      seuil dvf fetch 44 49
    """
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TaskID

    from seuil.dvf import fetch
    from seuil.dvf.data.catalogue import DATA_GOUV

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    bars = Progress("{task.description}", BarColumn(), DownloadColumn(), console=console)
    tasks: dict[str, TaskID] = {}

    def show(name: str, received: int, size: int | None) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(name)
        bars.update(tasks[name], completed=received, total=size)

    with bars:
        paths = fetch(
            departments,
            years,
            output,
            base_url=DATA_GOUV if base_url is None else base_url,
            timeout=timeout,
            progress=show,
            notify=console.print,
        )
    print(*paths, sep="\n")
