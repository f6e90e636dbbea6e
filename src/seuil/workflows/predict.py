"""Flag the rows of files with a saved model or a saved choice, a batch at a time."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from seuil.core.arrays import factorize
from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.messages import message
from seuil.core.result import Described
from seuil.core.rows import check_scores
from seuil.core.thresholds import flag
from seuil.core.types import Array, Bools, PathName
from seuil.decision.cap import OPTIONS, LoweredRecall, within_cap
from seuil.decision.choice import Choice
from seuil.decision.choice_file import is_choice_file
from seuil.monitoring.score_shift import ScaleCheck
from seuil.tables.header import key
from seuil.tables.io.read import Sources, open_sources, read_batches
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable
from seuil.tables.io.write import write_table
from seuil.tables.kinds import read_as
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.tables.per_column import PerColumn
from seuil.workflows.score_sign import check_sign

if TYPE_CHECKING:
    from seuil.learning.encoding import Column
    from seuil.learning.model_file import Stored

_GO_ON = "Nothing was written. Correct the file, or pass --allow-shift to go on."


def read_rule(path: PathName) -> tuple[Choice, Stored | None]:
    """The choice in a file of either kind, with the model if the file holds one."""
    if is_choice_file(path):
        return Choice.load(path), None
    from seuil.learning.model_file import read_model

    stored = read_model(path)
    return stored.choice.with_threshold(stored.threshold), stored


@dataclass
class Prediction:
    """What was written. Without a `threshold`, the column of flags is empty."""

    threshold: float | None
    #: The new columns' names, by the one that they have unless the input has taken it.
    names: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    flagged: int = 0
    #: The rows that reach the threshold and are over the cap, and how many units have a cap each.
    capped: int = 0
    units: int = 0
    lowered_recall: LoweredRecall | None = None
    #: Cells given a leading apostrophe, so as not to run as formulas.
    escaped: int = 0
    #: For each column, the cells of a category that the model does not know.
    unknown: Counter[str] = field(default_factory=Counter)
    #: The columns with no value on any row, and the rows with none in any column.
    empty_columns: list[str] = field(default_factory=list)
    empty_rows: int = 0
    #: Each column that is far from what set the rule.
    shifts: list[Described] = field(default_factory=list)


class _ModelScores:
    """Scores that a stored model works out. It notes in `done` what the rows lack."""

    def __init__(self, stored: Stored, path: PathName, done: Prediction) -> None:
        from seuil.learning.column_check import ColumnCheck
        from seuil.learning.ensemble.blend import Blend

        assert isinstance(stored.model, Blend)
        self._model, self._encoding, self._done = stored.model, stored.model.encoding, done
        if command := stored.notes.get("predict_with"):
            raise InputError(
                f"{path} needs features that only `{command}` builds. Use that command."
            )
        if not self._encoding.named:
            raise InputError(
                f"{path} was trained on an array, so its columns have no names to look for. "
                "Train it on a DataFrame, or predict from Python."
            )
        self._check = ColumnCheck(self._encoding)
        self.wanted = [column.name for column in self._encoding.columns]
        done.empty_columns = list(self.wanted)

    def find(self, source: OpenedFile) -> list[str]:
        return [source.columns[at] for at in self._encoding.locate(source.columns, source.name)]

    def scores(self, table: FileTable, names: list[str]) -> Array:
        pairs = list(zip(names, self._encoding.columns, strict=True))
        written = pl.DataFrame({column.name: table.frame.get_column(n) for n, column in pairs})
        typed = pl.DataFrame({column.name: _cells(table, n, column) for n, column in pairs})
        matrix = self._encoding.encode(typed)
        self._check.add(matrix, written)
        self._note_gaps(written, np.isnan(matrix[:, self._encoding.starts]))
        return self._model.scores_of_features(matrix)

    def _note_gaps(self, written: pl.DataFrame, gaps: Bools) -> None:
        done = self._done
        done.empty_rows += int(gaps.all(axis=1).sum())
        for column, cells, missing in zip(self._encoding.columns, written, gaps.T, strict=True):
            name = column.name
            if column.kind == "category" and missing.any():
                done.unknown += Counter({name: read_as(cells.filter(missing), "category").count()})
            if name in done.empty_columns and (done.unknown[name] or not missing.all()):
                done.empty_columns.remove(name)

    def shifts(self) -> list[Described]:
        return [*self._check.mismatches()]


def _cells(table: FileTable, name: str, column: Column) -> pl.Series:
    """Read by the file's own notation, so that a bad cell is named by its line."""
    if column.kind == "category":
        return table.frame.get_column(name)
    return read_as(
        table.cells(name), column.kind, column.notation, typical=column.typical, utc=column.utc
    )


class _GivenScores:
    """Scores that the files hold already."""

    def __init__(self, choice: Choice, column: str) -> None:
        self._check, self.wanted = ScaleCheck(choice), [column]
        self._classes, self._negated = choice.classes, choice.score_negated

    def find(self, source: OpenedFile) -> list[str]:
        check_sign(source.path_of(self.wanted[0]), self._negated)
        self.wanted = [source.find(self.wanted[0])]
        return self.wanted

    def scores(self, table: FileTable, names: list[str]) -> Array:
        origin = Origin(score=message("column", name=names[0]), locate=table.locate)
        scores = check_scores(table.scores(names[0]), self._classes, origin)
        self._check.add(scores)
        return scores

    def shifts(self) -> list[Described]:
        found = self._check.mismatch(self.wanted[0])
        return [] if found is None else [found]


class _Batch(NamedTuple):
    frame: pl.DataFrame
    flags: Bools | None
    #: The scores of the flagged rows, and their values of the column that caps go by.
    scores: Array
    units: pl.Series | None


def predict_files(
    path: PathName,
    files: Sources,
    output: PathName,
    *,
    score: str | None = None,
    threshold: float | None = None,
    at_most: int | None = None,
    per: str | None = None,
    allow_shift: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Prediction:
    """Write the files' rows as they are, with a flag and, from a model, a score."""
    choice, stored = read_rule(path)
    choice = choice.with_threshold(threshold)
    cap = choice.cap_for(at_most, has_per=per is not None, names=OPTIONS)
    done = Prediction(choice.threshold)
    scorer: _ModelScores | _GivenScores
    if stored is not None and score is None:
        scorer = _ModelScores(stored, path, done)
    elif stored is None and score is not None:
        scorer = _GivenScores(choice, score)
    elif stored is None:
        raise InputError(
            f"{path} holds a threshold and no model. Name the column of scores with --score."
        )
    else:
        raise InputError(
            f"{path} holds a model, which works out its own scores. Leave out --score."
        )
    by = [] if per is None else [per]
    per_column = None if per is None else PerColumn(per)
    sources = open_sources(files, columns=[*scorer.wanted, *by], options=options)
    names, taken = scorer.find(sources[0]), set(map(key, sources[0].header.values()))
    done.names = {
        name: free_name(name, taken) for name in ["score"] * (score is None) + ["flagged"]
    }

    def batches() -> Iterator[_Batch]:
        for table in read_batches(sources, columns=[*names, *by], others=True, options=options):
            frame, scores = table.frame, scorer.scores(table, names)
            if score is None:
                frame = frame.hstack([pl.Series(done.names["score"], scores)])
            flags = None if done.threshold is None else flag(scores, done.threshold)
            kept = np.zeros(len(scores), dtype=bool) if flags is None else flags
            units = None if per_column is None else per_column.read(table).filter(kept)
            yield _Batch(frame, flags, scores[kept], units)
        done.shifts = scorer.shifts()
        if done.shifts and not allow_shift:
            raise InputError(" ".join([*(shift.message for shift in done.shifts), _GO_ON]))

    def flagged() -> Iterator[pl.DataFrame]:
        for batch in batches() if cap is None else _capped(batches(), choice, cap, done):
            flags = [None] * len(batch.frame) if batch.flags is None else batch.flags
            column = pl.Series(done.names["flagged"], flags, dtype=pl.Boolean)
            done.flagged += int(column.sum())
            yield batch.frame.hstack([column])

    written = write_table(flagged(), output, dialect=sources[0].dialect, header=sources[0].header)
    done.rows, done.escaped = written.rows, written.escaped
    return done


def _capped(
    batches: Iterator[_Batch], choice: Choice, at_most: int, done: Prediction
) -> Iterator[_Batch]:
    """The same batches with the highest flags alone. Rows wait on disk for all the scores."""
    with tempfile.TemporaryDirectory(prefix="seuil-") as folder:
        waiting = []
        for number, batch in enumerate(batches):
            batch.frame.write_ipc(Path(folder) / str(number), compression="lz4")
            waiting.append(batch._replace(frame=pl.DataFrame()))
        scores, codes = np.concatenate([batch.scores for batch in waiting]), None
        if units := [
            batch.units for batch in waiting if batch.units is not None and len(batch.units)
        ]:
            codes, distinct = factorize(pl.concat(units), "--per")
            done.units = len(distinct)
        kept = within_cap(scores, codes, at_most)
        done.capped = int(np.count_nonzero(~kept))
        done.lowered_recall = choice.lowered_recall(at_most, scores, kept)
        for number, batch in enumerate(waiting):
            own, kept = np.split(kept, [len(batch.scores)])
            if batch.flags is not None:
                batch.flags[np.flatnonzero(batch.flags)] = own
            yield batch._replace(frame=pl.read_ipc((Path(folder) / str(number)).read_bytes()))


def free_name(name: str, taken: set[str]) -> str:
    """The name, or a longer one if the input has such a column already."""
    names = chain([name, f"seuil_{name}"], (f"seuil_{name}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
