"""A training run on the terminal, and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seuil.presentation.text.balancing import balancing_table, balancing_verdict, method_name
from seuil.presentation.text.console import Printer
from seuil.presentation.text.findings import value_in_words
from seuil.presentation.text.json import assessment_document, choice_document
from seuil.presentation.text.sentences import goal_in_words, guarantee_in_words
from seuil.presentation.text.terminal import print_assessment
from seuil.presentation.text.words import Words
from seuil.tables.header import quoted
from seuil.workflows.train import Training, as_argument


@contextmanager
def progress_bar(words: Words) -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal's standard error. Call it with a stage's code and the share done."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<28}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def advance(stage: str, done: float) -> None:
            # A task that reaches its total stops its clock.
            bar.update(
                task, description=words(f"training.stage-{stage}"), completed=min(done, 0.99)
            )

        yield advance


def column_findings(training: Training, words: Words) -> list[dict[str, Any]]:
    """Findings on the columns: data leakage, time order, repeated identifiers, unused ones."""
    dataset, found = training.dataset, []

    def add(code: str, values: dict[str, Any], key: str, **fields: Any) -> None:
        message = words(f"training.{key}", **fields)
        found.append({"code": code, "model": None, "message": message, "values": values})

    def named(column: str) -> dict[str, str]:
        return {"column": quoted([column]), "argument": as_argument(column)}

    for leak in dataset.leaks:
        add("label-leak", vars(leak), "leak", leak=leak, **named(leak.column))
    if order := dataset.order:
        column = dataset.label if order.column is None else order.column
        values = {"column": column, "evidence": order.evidence}
        what = words("training.of-column" if order.column else "training.of-label", **named(column))
        add("time-order", values, f"order-{order.evidence}", what=what, **named(column))
    for column in dataset.repeated:
        add("repeated-identifier", {"column": column}, "repeats", **named(column))
    if left_out := training.left_out:
        items = [f"{quoted([name])} ({words(f'findings.{why}')})" for name, why in left_out.items()]
        add("columns-left-out", {"columns": left_out}, "left-out", columns=words.join(items))
    return found


def positive_class(training: Training, words: Words) -> str:
    """The label of the positive class. A Boolean is in the reader's language."""
    value = training.dataset.positive
    return value_in_words({"true": True, "false": False}.get(value, value), words)


def method_in_words(training: Training, words: Words) -> str:
    """The positive class, the training and test sets, and the goal of the threshold."""
    classifier, dataset = training.classifier, training.dataset
    choice = classifier.choice_
    parts = [
        words("training.positive", label=dataset.label, value=positive_class(training, words)),
        words("training.trained", rows=len(training.train), columns=len(training.columns)),
    ]
    if classifier.balance_ != "none":
        parts.append(words("training.balanced", name=method_name(classifier.balance_, words)))
    if choice.met:
        rows, goal = classifier.held_out_.rows, goal_in_words(choice.goal, words)
        parts += [words("training.chosen", rows=rows, goal=goal), guarantee_in_words(choice, words)]
    parts.append(words(f"training.tested-{training.split}", rows=len(training.test)))
    if training.unused:
        parts.append(words("training.unused", rows=training.unused))
    return " ".join(filter(None, parts))


def print_training(training: Training, printer: Printer) -> None:
    """How the model was made, then the test rows' figures."""
    words = printer.words
    printer.say(method_in_words(training, words))
    if findings := column_findings(training, words):
        printer.heading(words("training.columns"))
        printer.bullets(finding["message"] for finding in findings)
    if (comparison := training.classifier.balancing_) is not None:
        printer.heading(words("training.balancing"))
        printer.say(balancing_verdict(comparison, words))
        printer.say("")
        printer.table(*balancing_table(comparison, words))
    printer.heading(words("training.test-rows"))
    print_assessment(training.assessment, printer)


def training_document(training: Training, words: Words) -> dict[str, Any]:
    """What `--json` prints. Outside "training", every figure is that of the test rows."""
    classifier = training.classifier
    document = assessment_document(training.assessment, words)
    (model,) = document["models"].values()
    document["findings"][:0] = column_findings(training, words)
    model["errors"] = training.assessment.models[0].errors
    comparison, seen = training.balancing, training.on_training_rows
    document["training"] = {
        "label": training.dataset.label,
        "positive": training.dataset.positive,
        "split": training.split,
        "rows": len(training.train),
        "positives": training.train.positive.sum(),
        "unused_rows": training.unused,
        "columns": training.columns,
        "left_out": training.left_out,
        "average_precision": seen.average_precision,
        "roc_auc": seen.roc_auc,
        "importance": [vars(importance) for importance in training.importance],
        "balance": classifier.balance_,
        "choice": choice_document(classifier.choice_, words),
        "balancing": comparison
        and {
            "best": comparison.best,
            "verdict": balancing_verdict(comparison, words),
            "methods": comparison.frame().to_dicts(),
        },
    }
    return document
