"""`seuil dvf`: its list of commands."""

import typer

from seuil.cli.dvf import fetch, predict, prepare, study

app = typer.Typer(
    help="Find the homes that sell below the market, in French property sales (DVF).",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command(short_help="Download Etalab's files.")(fetch.fetch)
app.command(short_help="Turn DVF files into one table of labelled sales.")(prepare.prepare)
app.command(short_help="Learn from past sales, and judge on later ones.")(study.study)
app.command(short_help="Rank listings by their chance of being a bargain.")(predict.predict)
