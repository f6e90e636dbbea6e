"""`seuil dvf`: its list of commands."""

import typer

from seuil.cli.dvf import fetch, predict, prepare, study

app = typer.Typer(
    help="Find the homes that sell below the market, in French property sales (DVF).",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (fetch.fetch, prepare.prepare, study.study, predict.predict):
    app.command()(command)
