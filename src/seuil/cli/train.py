"""`seuil train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options


def train(
    files: options.Files,
    label: options.Label,
    model: Annotated[
        Path, typer.Option(metavar="MODEL.seuil", help="Write the model to this file.")
    ],
    positive: options.Positive = None,
    goal: options.GoalText = None,
    confidence: options.Confidence = "0.9",
    cost_column: options.CostColumn = None,
    balance: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="none, weights, under, tomek, enn, nearmiss, over, smote, borderline, adasyn, "
            "smote-enn, smote-tomek, an imbalanced-learn sampler's name, or several joined by +. "
            "auto: only if one clearly helps.",
        ),
    ] = "none",
    ratio: Annotated[
        float, typer.Option(metavar="R", help="The minority-to-majority ratio after balancing.")
    ] = 1.0,
    drop: Annotated[
        list[str] | None,
        options.column("--drop", "Do not use this column as a feature. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        options.column("--keep", "Use a column although it seems to leak the target."),
    ] = None,
    show: options.Show = None,
    weight: options.Weight = None,
    group: options.Group = None,
    time: options.Time = None,
    random_split: Annotated[
        bool,
        typer.Option("--random-split", help="Split at random even if rows seem in time order."),
    ] = False,
    cv: Annotated[
        int, typer.Option(metavar="N", min=2, max=100, help="The number of cross-validation folds.")
    ] = 5,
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
    """Train a model on a table, choose its threshold, and evaluate both on a test set.

    \b
    Example:
      seuil train customers.csv --label churned --model churn.seuil --goal precision=0.7
    """
    from seuil.decision.parsing import parse_confidence, parse_goal
    from seuil.tables.io.paths import check_outputs

    aim = parse_goal("f1" if goal is None else goal, parse_confidence(confidence))
    check_outputs([model, report], files)

    from seuil.learning.balancing.methods import check_balance
    from seuil.learning.classifier import ThresholdClassifier
    from seuil.presentation.text import training as shown
    from seuil.presentation.text.console import Printer
    from seuil.presentation.text.json import dumps
    from seuil.presentation.text.words import Words
    from seuil.tables.options import ReadOptions
    from seuil.workflows import train as training
    from seuil.workflows.evaluate import Roles

    check_balance(balance, ratio)
    words = Words(lang)
    roles = Roles(label, (), positive, weight, cost=cost_column, group=group, time=time)
    with shown.progress_bar(words) as progress:
        progress("reading", 0)
        dataset = training.read_dataset(
            files,
            replace(roles, drop=drop or (), show=show or ()),
            keep=keep or (),
            random_split=random_split,
            options=ReadOptions(sheet, dates, decimal, encoding),
            drop_missing=drop_missing,
        )
        classifier = ThresholdClassifier(goal=aim, balance=balance, cv=cv, ratio=ratio, rng=seed)
        result = training.train(dataset, classifier, progress)
        document = dumps(shown.training_document(result, words)) if json else None
        if report is not None:
            from seuil.presentation.page.training import training_report

            page = training_report(result, words)
            progress("page", 0)
            page.save(report)
        classifier.save(model)  # last, so that an interrupted run leaves the earlier model
    if document is not None:
        print(document)
    else:
        shown.print_training(result, Printer(words))
    typer.echo(words("training.model-written", path=model), err=True)
    if report is not None:
        typer.echo(words("summary.report-written", path=report), err=True)
    if not classifier.choice_.met:
        raise typer.Exit(options.GOAL_UNMET)
