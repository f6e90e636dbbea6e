"""`seuil dvf`: its list of commands."""

import typer

from seuil.cli.dvf import listings, sales, study

app = typer.Typer(
    help="Value homes and find those below the market, from French property sales (DVF).",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command(short_help="Download Etalab's files.")(sales.fetch)
app.command(short_help="Turn DVF files into one table of labelled sales.")(sales.prepare)
app.command(short_help="Learn from past sales, and judge on later ones.")(study.study)
app.command(short_help="Rank listings by their chance of selling below the market.")(
    listings.predict
)
app.command(short_help="Say what each listing is worth, best deals first.")(listings.value)
