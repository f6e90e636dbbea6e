"""`seuil evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options
from seuil.core.errors import InputError, printable


def evaluate(
    files: options.Files,
    label: options.Label,
    score: Annotated[
        list[str],
        options.column(
            "--score",
            "The column of scores, or -COL if lower is riskier. Repeat it to compare models.",
        ),
    ],
    positive: options.Positive = None,
    goal: options.GoalText = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="T",
            help="Flag scores of T or more, in place of a chosen threshold. Repeat it to give "
            "each --score its own, the model in service first.",
        ),
    ] = None,
    at_most: options.AtMost = None,
    per: options.Per = None,
    confidence: options.Confidence = "0.9",
    cost_column: options.CostColumn = None,
    weight: options.Weight = None,
    counts: Annotated[
        str | None, options.column("--counts", "How many identical rows each row represents.")
    ] = None,
    sampling_rate: options.SamplingRate = None,
    group: options.Group = None,
    time: options.Time = None,
    by: Annotated[
        list[str] | None,
        options.column("--by", "Give the metrics for each segment. Repeat it to cross columns."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="CHOICE.json", help="Save the choice, for predict and monitor."),
    ] = None,
    report: options.Report = None,
    mistakes: Annotated[
        int,
        typer.Option(
            metavar="N", help="List the N most confident mistakes of each kind in the report."
        ),
    ] = 0,
    drop: Annotated[
        list[str] | None, options.column("--drop", "Leave a column out of the report. Repeatable.")
    ] = None,
    show: options.Show = None,
    lang: options.Lang = options.Language.en,
    json: options.Json = False,
    seed: options.Seed = 0,
    drop_missing: options.DropMissing = False,
    sheet: options.Sheet = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Evaluate a model's scores, and choose the decision threshold for a goal.

    \b
    Example:
      seuil evaluate scores.csv --label fraud --score p --goal precision=0.7
    """
    from seuil.decision.choice import Choice
    from seuil.decision.goals import NoGoal
    from seuil.decision.parsing import parse_confidence, parse_goal, parse_threshold
    from seuil.presentation.text.words import Words
    from seuil.tables.io.paths import check_outputs
    from seuil.tables.options import ReadOptions
    from seuil.workflows.assessment import AssessmentOptions
    from seuil.workflows.evaluate import Roles, assess_files

    if save is not None and len(score) > 1:
        raise InputError("--save holds one model's choice. Pass one --score: the one to ship.")
    if mistakes and report is None:
        raise InputError("--mistakes lists rows on the page. Add --report PAGE.html.")
    thresholds = [parse_threshold(text) for text in threshold or ()]
    if len(thresholds) not in (0, 1, len(score)):
        raise InputError(
            f"There are {len(thresholds)} --threshold options for {len(score)} --score. Pass one "
            "threshold for each score, in the same order, or a single one for all of them."
        )
    aim = parse_goal("f1" if goal is None else goal, parse_confidence(confidence))
    asked = AssessmentOptions(
        goal=NoGoal() if goal is None and thresholds else aim,
        suggest_thresholds=goal is None and not thresholds,
        given=[Choice.given(own) for own in thresholds],
        at_most=at_most,
        rng=seed,
    )
    check_outputs([report, save], files)
    assessment = assess_files(
        files,
        Roles(
            label,
            score,
            positive,
            weight,
            counts,
            cost_column,
            group,
            time,
            by or (),
            drop or (),
            show or (),
            sampling_rate,
            per,
        ),
        asked,
        reading=ReadOptions(sheet, dates, decimal, encoding),
        drop_missing=drop_missing,
        with_features=report is not None,
    )
    words = Words(lang)
    if report is not None:
        from seuil.presentation.page import Report

        key = "page.positives-marked" if positive is None else "page.positives-are"
        opening = [words(key, label=label, value=positive)]
        Report(assessment, lang=lang.value, opening=opening, mistakes=mistakes).save(report)
    choice = assessment.models[0].choice
    if save is not None and choice.threshold is not None:
        choice.save(save)
    if json:
        from seuil.presentation.text.json import assessment_document, dumps

        print(dumps(assessment_document(assessment, words)))
    else:
        from seuil.presentation.text.console import Printer
        from seuil.presentation.text.terminal import print_assessment

        print_assessment(assessment, Printer(words))
    if report is not None:
        typer.echo(printable(words("summary.report-written", path=report)), err=True)
    if save is not None:
        saved = "written" if choice.met else "unproved"
        key = saved if choice.threshold is not None else "kept" if save.exists() else "unwritten"
        typer.echo(printable(words(f"summary.choice-{key}", path=save)), err=True)
    if not assessment.met:
        raise typer.Exit(options.GOAL_UNMET)
