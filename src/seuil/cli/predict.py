"""`seuil predict`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.seuil", help="From `seuil train`.")],
    files: options.Files,
    output: Annotated[
        Path, typer.Option(metavar="OUT", help="The scored rows: CSV, Parquet or Excel.")
    ],
    threshold: options.Threshold = None,
    lang: options.Lang = options.Language.en,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Add a score and a flag to each row of a table, with a saved model.

    \b
    Example:
      seuil predict churn.seuil customers.csv --output scored.csv
    """
    _load_lightgbm_alone()
    from seuil.decision.parsing import parse_threshold
    from seuil.presentation.text.prediction import prediction_in_words
    from seuil.presentation.text.words import Words
    from seuil.tables.io.outputs import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions
    from seuil.workflows.predict import predict_files

    check_outputs([output], [model, *files])
    check_format(output)
    done = predict_files(
        model,
        files,
        output,
        threshold=None if threshold is None else parse_threshold(threshold),
        options=ReadOptions(sheet, dates, decimal, encoding),
    )
    typer.echo("\n".join(prediction_in_words(done, output, Words(lang))), err=True)
    if done.threshold is None:
        raise typer.Exit(options.GOAL_UNMET)


def _load_lightgbm_alone() -> None:
    """LightGBM loads these if it finds them, which takes longer than most predictions."""
    hidden = {"sklearn", "pandas", "pyarrow"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("seuil.learning.ensemble.trees")
    finally:
        for name in hidden:
            del sys.modules[name]
