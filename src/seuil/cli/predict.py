"""`seuil predict`."""

from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options

Rule = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL.seuil|CHOICE.json", help="From `seuil train`, or `seuil evaluate --save`."
    ),
]


def predict(
    rule: Rule,
    files: options.Files,
    output: Annotated[
        Path, typer.Option(metavar="OUT", help="The rows and their flags: CSV, Parquet or Excel.")
    ],
    score: Annotated[
        str | None,
        options.column(
            "--score", "With a choice file, the column of scores, or -COL as in evaluate."
        ),
    ] = None,
    threshold: options.Threshold = None,
    at_most: options.AtMost = None,
    per: options.Per = None,
    allow_shift: Annotated[
        bool,
        typer.Option("--allow-shift", help="Continue although a column has drifted a lot."),
    ] = False,
    lang: options.Lang = options.Language.en,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Flag the rows of a table, with a saved model or with a saved threshold (a choice file).

    \b
    Example:
      seuil predict churn.seuil customers.csv --output scored.csv
      seuil predict fraud.json payments.csv --score p --at-most 20 --per day --output alerts.csv
    """
    from seuil.decision.parsing import parse_threshold
    from seuil.presentation.text.prediction import prediction_in_words
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions
    from seuil.workflows.predict import predict_files

    check_outputs([output], [rule, *files])
    check_format(output)
    done = predict_files(
        rule,
        files,
        output,
        score=score,
        threshold=None if threshold is None else parse_threshold(threshold),
        at_most=at_most,
        per=per,
        allow_shift=allow_shift,
        options=ReadOptions(sheet, dates, decimal, encoding),
    )
    typer.echo("\n".join(prediction_in_words(done, output, Words(lang))), err=True)
    if done.threshold is None:
        raise typer.Exit(options.GOAL_UNMET)
