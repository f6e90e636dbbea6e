"""`seuil dvf predict` and `seuil dvf value`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from seuil.cli import options
from seuil.cli.dvf.options import Department, files_or_fetched
from seuil.core.errors import InputError

if TYPE_CHECKING:
    from seuil.dvf.data.listings import Answered
    from seuil.presentation.text.words import Words

_LISTINGS = (
    "A table with commune (name or INSEE code), kind and surface; if known, address, rooms, land, "
    "longitude, latitude and asking_price. French names work too."
)
History = Annotated[
    list[str] | None,
    Option(
        metavar="FILE",
        help="DVF sales to compare with: files, a folder or a pattern. By default, those that "
        "`seuil dvf fetch` downloaded.",
    ),
]
# An option takes one value, so those that a shell's pattern adds after it come as arguments.
MoreHistory = Annotated[list[str] | None, Argument(metavar="FILE", hidden=True)]
_OUTPUT = Option(metavar="OUT", help="The ranked list: CSV, Parquet or Excel.")
Column = Annotated[
    list[str] | None,
    Option(
        metavar="FIELD=NAME", help="The column that gives a field, as in longitude=x. Repeat it."
    ),
]
Commune = Annotated[
    str | None, Option(metavar="NAME", help="The commune of the listings that name none.")
]


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.seuil", help="From `seuil dvf study --model`.")],
    listings: Annotated[str, Argument(metavar="LISTINGS", help=_LISTINGS)],
    output: Annotated[Path, _OUTPUT],
    history: History = None,
    more_history: MoreHistory = None,
    column: Column = None,
    commune: Commune = None,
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
      seuil dvf predict model.seuil listings.xlsx --output ranked.xlsx
    """
    from seuil import dvf
    from seuil.dvf.report.listings import print_ranking
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions

    words = Words(lang)
    history = files_or_fetched(_history_files(history, more_history), department, lang)
    check_format(output)
    check_outputs([output], [model, listings, *history])
    ranked = dvf.predict(
        dvf.ListingModel.load(model),
        listings,
        dvf.prepare(history, department=department, drop_missing=drop_missing),
        columns=_column_map(column),
        commune=commune,
        lang=lang,
        options=ReadOptions(sheet, None, decimal, encoding),
    )
    remarks = ranked.notices + _save(ranked, output, words)
    print_ranking(ranked, Printer(words))
    print(*remarks, sep="\n", file=sys.stderr)
    if ranked.undecided:
        raise Exit(options.GOAL_UNMET)


def value(
    listings: Annotated[str | None, Argument(metavar="[LISTINGS]", help=_LISTINGS)] = None,
    more_history: MoreHistory = None,
    address: Annotated[
        str | None, Option(metavar="TEXT", help="One home's address, with postcode and commune.")
    ] = None,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="Its kind: house, flat, maison, T3...")
    ] = None,
    surface: Annotated[str | None, Option(metavar="M2", help="Its living area.")] = None,
    price: Annotated[str | None, Option(metavar="EUROS", help="Its asking price.")] = None,
    rooms: Annotated[str | None, Option(metavar="N", help="Its number of rooms.")] = None,
    land: Annotated[str | None, Option(metavar="M2", help="The area of its land.")] = None,
    commune: Commune = None,
    column: Column = None,
    history: History = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    report: Annotated[
        Path | None,
        Option(metavar="PAGE.html", callback=options.check_page, help="Write the sheets there."),
    ] = None,
    department: Department = None,
    lang: options.Lang = options.Language.en,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Value one home, or each listing of a table: a value, an 80% range and comparable sales.

    The report holds a sheet for each home, to hand to a client.

    \b
    Examples:
      seuil dvf value --address "12 rue Crébillon, 44000 Nantes" --kind T3 --surface 65
      seuil dvf value listings.xlsx --output values.xlsx --report sheets.html
    """
    from seuil.dvf.data.cache import cache_folder, fetched_files
    from seuil.dvf.model import values as valuation
    from seuil.dvf.model.model_cache import prepared_sales
    from seuil.dvf.report.listings import print_values
    from seuil.dvf.report.sheet import print_sheet
    from seuil.dvf.report.wording import damage
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions

    words = Words(lang)
    typed = {"address": address, "kind": kind, "surface": surface}
    typed |= {"price": price, "rooms": rooms, "land": land}
    home = {name: text for name, text in typed.items() if text is not None}
    if home and history and listings:  # a second file of the history, and no table
        history, listings = [*history, listings], None
    _check_usage(listings, home, commune, output, words)
    history = _history_files(history, more_history)
    if department or drop_missing:
        history = files_or_fetched(history, department, lang)
    if output is not None:
        check_format(output)
    sources = history or [str(path) for paths in fetched_files().values() for path in paths]
    check_outputs([output, report], [*filter(None, [listings]), *sources])
    cache = cache_folder() / "values"
    sales = prepared_sales(history, cache, department, drop_missing) if history else None
    with _without_optional_imports():
        values = valuation.value(
            listings or [_in_language(home, lang)],
            sales,
            columns=_column_map(column),
            commune=commune,
            cache=cache,
            lang=lang,
            options=ReadOptions(sheet, None, decimal, encoding),
        )
    remarks = [] if output is None else _save(values, output, words)
    if report is not None:
        remarks.append(words("dvf.wrote", path=values.report().save(report)))
    (print_sheet if home else print_values)(values, Printer(words))
    # One home's notes are printed with it, which leaves those on the history.
    notices = (damage(sales, words) if sales is not None else []) if home else values.notices
    for remark in notices + remarks:
        print(remark, file=sys.stderr)


def _in_language(home: dict[str, str], lang: str) -> dict[str, str]:
    """The home under column names that its notes and its output can show."""
    french = {"address": "adresse", "kind": "type", "price": "prix"}
    french |= {"rooms": "pièces", "land": "terrain"}
    return {french.get(name, name) if lang == "fr" else name: text for name, text in home.items()}


def _check_usage(
    listings: str | None,
    home: dict[str, str],
    commune: str | None,
    output: Path | None,
    words: "Words",
) -> None:
    """Refuse anything but a table with its output, or the description of one home."""
    if listings and home:
        raise InputError(words("listings.table-or-home", option=f"--{next(iter(home))}"))
    if listings and output is None:
        raise InputError(words("listings.no-output"))
    needed = ("kind", "surface") if commune else ("address", "kind", "surface")
    if not listings and (missing := [f"--{name}" for name in needed if name not in home]):
        raise InputError(words("listings.describe-home", options=words.join(missing)))


def _history_files(history: list[str] | None, more: list[str] | None) -> list[str]:
    if more and not history:
        raise InputError(f"Give one table of listings. If {more[0]} holds sales, pass --history.")
    return (history or []) + (more or [])


def _column_map(pairs: list[str] | None) -> dict[str, str | None]:
    """The fields and columns of `--column`. With no name after "=", no column gives the field."""
    if bad := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f'--column takes FIELD=NAME, such as longitude=x, not "{bad[0]}".')
    return {field: name or None for field, _, name in (pair.partition("=") for pair in pairs or [])}


@contextmanager
def _without_optional_imports() -> Iterator[None]:
    """LightGBM loads these packages if it finds them, which is a quarter of a training run."""
    unused = {"sklearn", "pandas"} - set(sys.modules)
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in unused:
            del sys.modules[name]


def _save(answered: "Answered", output: Path, words: "Words") -> list[str]:
    """Write the output, and give what there is to say of it."""
    cells = answered.save(output).escaped
    escaped = [words("prediction.escaped", cells=cells)] if cells else []
    return [*escaped, words("dvf.wrote", path=output)]
