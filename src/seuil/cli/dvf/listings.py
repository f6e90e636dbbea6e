"""`seuil dvf predict` and `seuil dvf value`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from seuil.cli import options
from seuil.cli.dvf.options import Department

if TYPE_CHECKING:
    from seuil.dvf.data.listings import Answered
    from seuil.presentation.text.words import Words

Listings = Annotated[
    str,
    Argument(
        metavar="LISTINGS",
        help="A table with commune (name or INSEE code), kind and surface; if known, address, "
        "rooms, land, longitude, latitude and asking_price. French names work too.",
    ),
]
History = Annotated[
    list[str],
    Option(metavar="FILE", help="DVF sales to compare with: files, a folder or a pattern."),
]
# An option takes one value, so those that a shell's pattern adds after it come as arguments.
MoreHistory = Annotated[list[str] | None, Argument(metavar="FILE", hidden=True)]
Output = Annotated[Path, Option(metavar="OUT", help="The ranked list: CSV, Parquet or Excel.")]


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.seuil", help="From `seuil dvf study --model`.")],
    listings: Listings,
    history: History,
    output: Output,
    more_history: MoreHistory = None,
    department: Department = None,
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
    from seuil.dvf.report.listings import print_ranking
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions

    words, history = Words(lang), history + (more_history or [])
    check_format(output)
    check_outputs([output], [model, listings, *history])
    ranked = dvf.predict(
        dvf.ListingModel.load(model),
        listings,
        dvf.prepare(history, department=department, drop_missing=drop_missing),
        lang=lang,
        options=ReadOptions(sheet, None, decimal, encoding),
    )
    remarks = _save(ranked, output, words)
    print_ranking(ranked, Printer(words))
    print(*remarks, sep="\n", file=sys.stderr)
    if ranked.undecided:
        raise Exit(options.GOAL_UNMET)


def value(
    listings: Listings,
    history: History,
    output: Output,
    more_history: MoreHistory = None,
    report: options.Report = None,
    department: Department = None,
    lang: options.Lang = options.Language.en,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Give each listing a value, an 80% range and its asking price's gap, best deals first.

    The report holds a sheet for each home, with comparable sales, to hand to a client.

    \b
    Example:
      seuil dvf value listings.xlsx --history dvf --output values.xlsx --report sheets.html
    """
    from seuil import dvf
    from seuil.dvf.report.listings import print_values
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions

    words, history = Words(lang), history + (more_history or [])
    check_format(output)
    check_outputs([output, report], [listings, *history])
    _import_lightgbm_alone()
    values = dvf.value(
        listings,
        dvf.prepare(history, department=department, drop_missing=drop_missing),
        lang=lang,
        options=ReadOptions(sheet, None, decimal, encoding),
    )
    remarks = _save(values, output, words)
    if report is not None:
        remarks.append(words("dvf.wrote", path=values.report().save(report)))
    print_values(values, Printer(words))
    print(*remarks, sep="\n", file=sys.stderr)


def _import_lightgbm_alone() -> None:
    """LightGBM loads these optional packages if it finds them, which is a quarter of the run."""
    unused = {"sklearn", "pandas"} - set(sys.modules)
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    try:
        import_module("seuil.dvf.model.price_model")
    finally:
        for name in unused:
            del sys.modules[name]


def _save(answered: "Answered", output: Path, words: "Words") -> list[str]:
    """Write the output, and give what there is to say of it."""
    cells = answered.save(output).escaped
    escaped = [words("prediction.escaped", cells=cells)] if cells else []
    return [*answered.notices, *escaped, words("dvf.wrote", path=output)]
