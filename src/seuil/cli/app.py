"""The list of commands, and the conversion of errors to exit statuses."""

import atexit
import gc
import os
import sys
import warnings

import typer

from seuil.cli import demo, dvf, evaluate, monitor, predict, sample, train
from seuil.cli.options import BAD_INPUT
from seuil.cli.process import exit_on_termination, transliterate_output
from seuil.cli.repeated_options import RefusesRepeatedOptions
from seuil.core import messages
from seuil.core.errors import InputError, SeuilWarning, printable

app = typer.Typer(
    cls=RefusesRepeatedOptions,
    help="Evaluate a binary classifier on imbalanced data, and choose its decision threshold.",
    epilog="Start with: seuil demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(short_help="Try seuil on a simulated property market.")(demo.demo)
app.command(short_help="Choose which rows to label, on a budget.")(sample.sample)
app.command(short_help="Evaluate scores, and choose the threshold for a goal.")(evaluate.evaluate)
app.command(short_help="Train a model on a table, with its threshold.")(train.train)
app.command(short_help="Flag new rows, with a saved model or choice.")(predict.predict)
app.command(short_help="Monitor a threshold in production, and detect drift.")(monitor.monitor)
app.add_typer(dvf.app, name="dvf", short_help="Find the French homes that sell below the market.")


def _show_version(wanted: bool) -> None:
    if wanted:
        import seuil

        print(f"seuil {seuil.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    pass


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(messages.message("warning", text=printable(str(message))), file=sys.stderr)


def main() -> None:
    """Run the command that the arguments name."""
    # The matrices here are small, and starting the linear algebra library's threads is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A fifth of a short command would go to the garbage collector, during imports and at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    transliterate_output()
    with messages.language_restored():
        _run()


def _run() -> None:
    try:
        with exit_on_termination(), warnings.catch_warnings():
            warnings.simplefilter("once", SeuilWarning)
            warnings.showwarning = _show_warning
            app(prog_name="seuil")
    except (InputError, OSError) as error:
        print(messages.message("error", text=printable(str(error))), file=sys.stderr)
        sys.exit(BAD_INPUT)
