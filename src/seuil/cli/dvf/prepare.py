"""`seuil dvf prepare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from seuil.cli import options
from seuil.cli.dvf import options as shared


def prepare(
    files: shared.Files,
    output: Annotated[
        Path, Option(metavar="SALES.parquet", help="One row a sale: Parquet, CSV or Excel.")
    ],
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
      seuil dvf prepare dvf --price per-m2 --area commune --output sales.parquet
    """
    from seuil import dvf
    from seuil.dvf.report.wording import print_sales, sales_document
    from seuil.presentation.text.words import Words
    from seuil.tables.io.outputs import check_outputs
    from seuil.tables.io.write import check_format, write_table
    from seuil.tables.options import ReadOptions

    check_format(output)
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
