"""What `seuil sample` says: what the sample can prove, and what to do with its sheet."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from seuil.core.errors import printable
from seuil.presentation.text.labelling import is_first_round, sample_sentence
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.workflows.sample import WrittenSheet


def sheet_in_words(sheet: WrittenSheet, words: Words) -> str:
    """The sample's message, what became of the pool's rows and columns, and the next step."""
    lines = [sample_sentence(sheet.sample, words)]
    if sheet.dropped:
        lines.append(words("labelling.dropped", rows=sheet.dropped))
    lines += [words("labelling.renamed", old=old, new=new) for old, new in sheet.renamed.items()]
    if sheet.escaped:
        lines.append(words("prediction.escaped", cells=sheet.escaped))
    lines.append(words("labelling.sheet", path=sheet.path, label=sheet.columns.label))
    if is_first_round(sheet.sample):
        labels = ["--labels", str(sheet.path), "--label", sheet.columns.label]
        lines.append(words("labelling.then-sample", options=shlex.join(labels)))
    else:
        lines.append(words("labelling.then-evaluate", command=shlex.join(_evaluation(sheet))))
    return printable("\n".join(lines))


def _evaluation(sheet: WrittenSheet) -> list[str]:
    columns, goal = sheet.columns, sheet.sample.goal
    command = ["seuil", "evaluate", str(sheet.path), "--label", columns.label]
    command += (
        [f"--score={columns.score}"] if columns.score[0] == "-" else ["--score", columns.score]
    )
    if columns.positive is not None:
        command += ["--positive", columns.positive]
    if goal is not None:
        command += ["--goal", str(goal)]
        if goal.floors and (level := goal.floors[0].confidence_level) != 0.9:
            command += ["--confidence", str(level).lower()]
    return command
