"""A training run on the terminal, and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from seuil.presentation.text.balancing import balancing_table, balancing_verdict, method_name
from seuil.presentation.text.console import Printer
from seuil.presentation.text.json import assessment_document, choice_document
from seuil.presentation.text.sentences import goal_in_words, promise_in_words
from seuil.presentation.text.terminal import print_assessment
from seuil.presentation.text.words import Words
from seuil.tables.header import quoted

if TYPE_CHECKING:
    from seuil.workflows.train import Training


def column_findings(training: Training, words: Words) -> list[dict[str, Any]]:
    """The columns that may flatter the figures, then those that were left out."""
    found: list[tuple[str, dict[str, Any], str]] = [
        ("label-leak", vars(leak), words("training.leak", leak=leak, column=quoted([leak.column])))
        for leak in training.dataset.giveaways
    ]
    found += [
        ("repeated-identifier", {"column": name}, words("training.repeats", column=quoted([name])))
        for name in training.dataset.repeated
    ]
    if left_out := training.dataset.left_out:
        items = [f"{quoted([name])} ({words(f'findings.{why}')})" for name, why in left_out.items()]
        message = words("training.left-out", columns=words.join(items))
        found.append(("columns-left-out", {"columns": left_out}, message))
    return [
        {"code": code, "model": None, "message": message, "values": values}
        for code, values, message in found
    ]


def method_in_words(training: Training, words: Words) -> str:
    """Which rows did what, and what the threshold was chosen for."""
    classifier, test = training.classifier, training.test
    choice, columns = classifier.choice_, classifier.estimator_.encoding.columns
    how = "time" if test.time is not None else "groups" if test.groups is not None else "random"
    parts = [words("training.trained", rows=len(training.train), columns=len(columns))]
    if classifier.balance_ != "none":
        parts.append(words("training.balanced", name=method_name(classifier.balance_, words)))
    if choice.met:
        rows, goal = classifier.held_out_.rows, goal_in_words(choice.goal, words)
        parts += [words("training.chosen", rows=rows, goal=goal), promise_in_words(choice, words)]
    parts.append(words(f"training.tested-{how}", rows=len(test)))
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
    model["choice"]["goal"] = str(classifier.choice_.goal)
    document["findings"][:0] = column_findings(training, words)
    comparison = classifier.balancing_
    document["training"] = {
        "rows": len(training.train),
        "positives": training.train.positive.sum(),
        "unused_rows": training.unused,
        "columns": [column.name for column in classifier.estimator_.encoding.columns],
        "left_out": training.dataset.left_out,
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
