"""`seuil dvf predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from seuil.cli import options


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.seuil", help="From `seuil dvf study --model`.")],
    listings: Annotated[
        str,
        Argument(
            metavar="LISTINGS",
            help="A table with commune (name or INSEE code), kind and surface; if known, rooms, "
            "land, longitude, latitude and asking_price.",
        ),
    ],
    history: Annotated[
        list[str],
        Option(metavar="FILE", help="DVF sales to compare with: a file or a folder. Repeat it."),
    ],
    output: Annotated[Path, Option(metavar="OUT", help="The ranked list: CSV, Parquet or Excel.")],
    lang: options.Lang = options.Language.en,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Rank listings by their chance of selling below the market, and give the price that would be.

    \b
    Example:
      seuil dvf predict model.seuil listings.xlsx --history dvf --output ranked.xlsx
    """
    from seuil import dvf
    from seuil.dvf.report.summary import print_ranking
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.words import Words
    from seuil.tables.io.outputs import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions

    words = Words(lang)
    check_format(output)
    check_outputs([output], [model, listings, *history])
    ranked = dvf.predict(
        dvf.ListingModel.load(model),
        listings,
        dvf.prepare(history, drop_missing=drop_missing),
        lang=lang,
        options=ReadOptions(sheet, None, decimal, encoding),
    )
    written = ranked.save(output)
    print_ranking(ranked, Printer(words))
    escaped = [words("training.escaped", cells=written.escaped)] if written.escaped else []
    print(*ranked.notices, *escaped, words("dvf.wrote", path=output), sep="\n", file=sys.stderr)
    if ranked.undecided:
        raise Exit(options.GOAL_UNMET)
