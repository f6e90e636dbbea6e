"""`seuil dvf study`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from seuil.cli import options
from seuil.cli.dvf import options as shared
from seuil.core.errors import InputError


def study(
    files: shared.Files = None,
    department: shared.Department = None,
    margin: shared.Margin = 0.15,
    area: shared.Area = "department",
    price: shared.Price = "total",
    reference: shared.Reference = "mean",
    test_from: Annotated[
        str | None,
        Option(
            metavar="YYYY-MM", help="The test's first month. By default, it is the last twelve."
        ),
    ] = None,
    lag: Annotated[
        int | None,
        Option(
            metavar="MONTHS",
            help="Compare a sale with those at least this much older, not with those that DVF's "
            "release calendar had published.",
        ),
    ] = None,
    audience: shared.Audience = None,
    goal: options.GoalText = None,
    confidence: options.Confidence = "0.9",
    balance: Annotated[
        str, Option(metavar="NAME", help="none, weights, under, over, smote... or auto.")
    ] = "none",
    baseline: Annotated[
        bool, Option("--baseline", help="Set the textbook random forest beside the model.")
    ] = False,
    scores: Annotated[
        Path | None,
        Option(metavar="SCORES.parquet", help="Write the test sales with their scores."),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="MODEL.seuil", help="Train and write a model for listings.")
    ] = None,
    report: options.Report = None,
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    seed: options.Seed = 0,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Learn which homes sell below the market, choose a threshold, and test it on later months.

    \b
    Example:
      seuil dvf study --price per-m2 --area commune --for buyer --report study.html
    """
    from rich.console import Console

    from seuil import dvf
    from seuil.decision.parsing import parse_confidence, parse_goal
    from seuil.dvf.report.listings import print_model
    from seuil.dvf.report.study import print_study, study_document, study_words
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.json import dumps
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.io.write import check_format, write_table
    from seuil.tables.options import ReadOptions

    if audience is not None and goal is not None:
        raise InputError("--for and --goal each name a goal. Pass only one.")
    words, level = Words(lang), parse_confidence(confidence)
    aim = audience if goal is None else parse_goal(goal, level)
    if scores is not None:
        check_format(scores)
    files = shared.files_or_fetched(files, department, lang)
    check_outputs([scores, model, report], files)
    with Console(stderr=True).status(words("dvf.step-reading")) as status:

        def progress(step: str) -> None:
            status.update(words(f"dvf.step-{step}"))

        sales = dvf.prepare(
            files,
            dvf.Label(margin, area, price, reference),
            department=department,
            drop_missing=drop_missing,
            options=ReadOptions(sheet, dates, decimal, encoding),
        )
        done = dvf.study(
            sales,
            goal=aim,
            lag=lag,
            test_from=test_from,
            balance=balance,
            baseline=baseline,
            confidence_level=level,
            rng=seed,
            progress=progress,
        )
        if scores is not None:
            write_table(done.frame(), scores)
        if report is not None:
            progress("page")
            done.report(lang).save(report)
        if model is not None:
            progress("model")
            done.model.save(model)
    words = study_words(done, lang)
    saved = None if model is None else done.model
    if json:
        print(dumps(study_document(done, words, saved)))
    else:
        print_study(done, Printer(words))
        if saved is not None:
            print_model(saved, Printer(words))
    for path in filter(None, (scores, model, report)):
        print(words("dvf.wrote", path=path), file=sys.stderr)
    if not done.verdict.choice.met or (saved is not None and not saved.met):
        raise Exit(options.GOAL_UNMET)
