"""`seuil sample`."""

from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options


def sample(
    files: options.Files,
    score: Annotated[str, options.column("--score", "The column of scores.")],
    size: Annotated[int, typer.Option(metavar="N", min=1, help="How many rows to draw.")],
    output: Annotated[
        Path,
        typer.Option(
            metavar="OUT",
            help="The sheet to fill in: Excel, CSV or Parquet. It must be a new file.",
        ),
    ],
    goal: Annotated[
        str | None,
        typer.Option(
            "--goal",
            metavar="GOAL",
            help="What the threshold will be chosen for, such as precision=0.9. By default, the "
            "sample is spread over the ranking, for curves and areas.",
        ),
    ] = None,
    confidence: options.Confidence = "0.9",
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="The filled sheet of an earlier round, to guide this one. Repeatable.",
        ),
    ] = None,
    label: Annotated[
        str, options.column("--label", "The column of labels, in --labels and in the new sheet.")
    ] = "label",
    positive: options.Positive = None,
    id: Annotated[
        str | None,
        options.column("--id", "Match --labels to the pool by this column, not by row number."),
    ] = None,
    lang: options.Lang = options.Language.en,
    seed: options.Seed = 0,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Draw the rows to label from a pool of scores, and write them as a sheet to fill in.

    \b
    Example:
      seuil sample pool.csv --score p --size 60 --goal precision=0.9 --output first.xlsx
      seuil sample pool.csv --score p --size 240 --goal precision=0.9 --output second.xlsx \\
        --labels first.xlsx
      seuil evaluate second.xlsx --label label --score p --goal precision=0.9
    """
    from seuil.decision.parsing import parse_confidence, parse_goal
    from seuil.presentation.text.sheet import sheet_in_words
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format
    from seuil.tables.options import ReadOptions
    from seuil.workflows.sample import sample_files
    from seuil.workflows.sheet import SheetColumns

    check_outputs([output])
    check_format(output)
    written = sample_files(
        files,
        output,
        SheetColumns(score, label, positive, id),
        size,
        goal=None if goal is None else parse_goal(goal, parse_confidence(confidence)),
        labels=labels or (),
        rng=seed,
        drop_missing=drop_missing,
        options=ReadOptions(sheet, None, decimal, encoding),
    )
    typer.echo(sheet_in_words(written, Words(lang)))
