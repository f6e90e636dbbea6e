"""What `seuil predict` says: any drift in the new rows, and what it wrote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seuil.core.errors import printable
from seuil.monitoring.score_shift import OtherScale
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words
from seuil.tables.header import quoted

if TYPE_CHECKING:
    from pathlib import Path

    from seuil.workflows.predict import Prediction


def other_scale_sentence(found: OtherScale, words: Words) -> str:
    how = words(f"prediction.scale-{found.code}", **found.values)
    return words("prediction.scale", column=found.column, how=how, low=found.low, high=found.high)


def prediction_in_words(done: Prediction, path: Path, words: Words) -> list[str]:
    """A line for each thing worth knowing, then the outcome."""
    lines = [
        words("prediction.shift", text=printable(sentence(each, words))) for each in done.shifts
    ]
    lines += [
        words("prediction.renamed", usual=usual, name=name)
        for usual, name in done.names.items()
        if name != usual
    ]
    lines += [
        words("prediction.unknown-categories", column=quoted([column]), cells=cells)
        for column, cells in done.unknown.most_common()
    ]
    lines += [
        words("prediction.empty-column", column=quoted([name])) for name in done.empty_columns
    ]
    if done.empty_rows:
        lines.append(words("prediction.empty-rows", rows=done.empty_rows))
    if done.escaped:
        lines.append(words("prediction.escaped", cells=done.escaped))
    if done.units:
        lines.append(words("prediction.units", units=done.units))
    if done.capped:
        lines.append(words("prediction.capped", rows=done.capped))
    if done.lowered_recall is not None:
        lines.append(sentence(done.lowered_recall, words))
    if done.threshold is None:
        return [*lines, words("prediction.scored-only", rows=done.rows, path=path)]
    outcome = {"rows": done.rows, "flagged": done.flagged, "threshold": done.threshold}
    return [*lines, words("prediction.scored", path=path, **outcome)]
