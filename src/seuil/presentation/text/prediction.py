"""What `seuil predict` says once it has written its file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seuil.presentation.text.words import Words
from seuil.tables.header import quoted

if TYPE_CHECKING:
    from pathlib import Path

    from seuil.workflows.predict import Prediction


def prediction_in_words(done: Prediction, path: Path, words: Words) -> list[str]:
    """A line for each thing worth knowing, then the outcome."""
    lines = [
        words("training.renamed", usual=usual, name=name)
        for usual, name in (("score", done.score_name), ("flagged", done.flagged_name))
        if name != usual
    ]
    lines += [
        words("training.unknown-categories", column=quoted([column]), cells=cells)
        for column, cells in done.unknown.most_common()
    ]
    lines += [words("training.empty-column", column=quoted([name])) for name in done.empty_columns]
    if done.empty_rows:
        lines.append(words("training.empty-rows", rows=done.empty_rows))
    if done.escaped:
        lines.append(words("training.escaped", cells=done.escaped))
    if done.threshold is None:
        return [*lines, words("training.scored-only", rows=done.rows, path=path)]
    outcome = {"rows": done.rows, "flagged": done.flagged, "threshold": done.threshold}
    return [*lines, words("training.scored", path=path, **outcome)]
