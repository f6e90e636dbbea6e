"""`seuil evaluate`."""

from typing import Annotated

import typer

from seuil.cli import options
from seuil.core.errors import InputError


def evaluate(
    files: options.Files,
    label: options.Label,
    score: Annotated[
        list[str], options.column("--score", "The column of scores. Repeat it to compare models.")
    ],
    positive: options.Positive = None,
    goal: options.GoalText = None,
    threshold: options.Threshold = None,
    confidence: options.Confidence = "0.9",
    cost_column: options.CostColumn = None,
    weight: options.Weight = None,
    counts: Annotated[
        str | None, options.column("--counts", "How many identical rows each one stands for.")
    ] = None,
    group: options.Group = None,
    time: options.Time = None,
    by: Annotated[str | None, options.column("--by", "Give the figures for each segment.")] = None,
    report: options.Report = None,
    mistakes: Annotated[
        int,
        typer.Option(
            metavar="N", help="List the N most confident mistakes of each kind on the page."
        ),
    ] = 0,
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    seed: options.Seed = 0,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Say how good scores are, and choose the threshold for a goal.

    \b
    Example:
      seuil evaluate scores.csv --label fraud --score p --goal precision=0.7
    """
    from seuil.decision.parsing import parse_confidence, parse_goal, parse_threshold
    from seuil.presentation.text.words import Words
    from seuil.tables.io.outputs import check_outputs
    from seuil.tables.options import ReadOptions
    from seuil.workflows.assessment import AssessmentOptions
    from seuil.workflows.evaluate import Roles, assess_files

    if goal is not None and threshold is not None:
        raise InputError("--goal chooses a threshold and --threshold sets one. Pass only one.")
    if mistakes and report is None:
        raise InputError("--mistakes lists rows on the page. Add --report PAGE.html.")
    question = AssessmentOptions(
        goal=parse_goal("f1" if goal is None else goal, parse_confidence(confidence)),
        threshold=None if threshold is None else parse_threshold(threshold),
        rng=seed,
    )
    check_outputs([report], files)
    assessment = assess_files(
        files,
        Roles(label, score, positive, weight, counts, cost_column, group, time, by),
        question,
        options=ReadOptions(sheet, dates, decimal, encoding),
        drop_missing=drop_missing,
        with_features=report is not None,
    )
    words = Words(lang)
    if report is not None:
        from seuil.presentation.page import Report

        key = "page.positives-marked" if positive is None else "page.positives-are"
        opening = [words(key, label=label, value=positive)]
        Report(assessment, lang=lang.value, opening=opening, mistakes=mistakes).save(report)
    if json:
        from seuil.presentation.text.json import assessment_document, dumps

        print(dumps(assessment_document(assessment, words)))
    else:
        from seuil.presentation.text.console import Printer
        from seuil.presentation.text.terminal import print_assessment

        print_assessment(assessment, Printer(words))
    if report is not None:
        typer.echo(words("summary.report-written", path=report), err=True)
    if not assessment.met:
        raise typer.Exit(options.GOAL_UNMET)
