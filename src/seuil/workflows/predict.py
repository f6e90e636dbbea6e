"""Score files with a saved model, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.thresholds import flag
from seuil.core.types import Bools, PathName
from seuil.learning.encoding import Column, Encoding
from seuil.learning.ensemble.blend import Blend
from seuil.learning.model_file import read_model
from seuil.tables.header import key
from seuil.tables.io.read import Sources, open_sources, read_batches
from seuil.tables.io.table import Table
from seuil.tables.io.write import write_table
from seuil.tables.missing import clean
from seuil.tables.options import DEFAULTS, ReadOptions

#: Categories are matched as they stand: in a batch with no "+", a reader takes "-" for a gap.
_READERS = {"number": Table.numbers, "boolean": Table.booleans, "date": Table.dates}


@dataclass
class Prediction:
    """What was written. Without a `threshold`, the column of flags is empty."""

    threshold: float | None
    #: The names of the two new columns.
    score_name: str
    flagged_name: str
    rows: int = 0
    flagged: int = 0
    #: Cells given a leading apostrophe, so as not to run as formulas.
    escaped: int = 0
    #: For each column, the cells of a category that the model does not know.
    unknown: Counter[str] = field(default_factory=Counter)
    #: The columns with no value on any row, and the rows with none in any column.
    empty_columns: list[str] = field(default_factory=list)
    empty_rows: int = 0

    def note_gaps(self, encoding: Encoding, cells: pl.DataFrame, gaps: Bools) -> None:
        """Count what one batch lacks. `gaps` says which of its features are missing."""
        self.empty_rows += int(gaps.all(axis=1).sum())
        for column, missing in dict(zip(encoding.sources, gaps.T, strict=True)).items():
            name = column.name
            if column.kind == "category":
                self.unknown[name] += clean(cells.get_column(name).filter(missing)).count()
            if name in self.empty_columns and (self.unknown[name] or not missing.all()):
                self.empty_columns.remove(name)


def predict_files(
    model: PathName,
    files: Sources,
    output: PathName,
    *,
    threshold: float | None = None,
    options: ReadOptions = DEFAULTS,
) -> Prediction:
    """Write the files' rows as they are, with a score and a flag."""
    stored = read_model(model)
    blend = stored.model
    assert isinstance(blend, Blend)
    if command := stored.notes.get("predict_with"):
        raise InputError(f"{model} needs features that only `{command}` builds. Use that command.")
    if not blend.encoding.named:
        raise InputError(
            f"{model} was trained on an array, so its columns have no names to look for. "
            "Train it on a DataFrame, or predict from Python."
        )
    encoding = blend.encoding
    sources = open_sources(files, columns=[c.name for c in encoding.columns], options=options)
    names = [sources[0].columns[at] for at in encoding.locate(sources[0].columns, sources[0].name)]
    taken = set(map(key, sources[0].header.values()))
    threshold = stored.threshold if threshold is None else threshold
    done = Prediction(threshold, free_name("score", taken), free_name("flagged", taken))
    done.empty_columns = [column.name for column in encoding.columns]

    def scored() -> Iterator[pl.DataFrame]:
        for table in read_batches(sources, columns=names, others=True, options=options):
            pairs = zip(names, encoding.columns, strict=True)
            features = pl.DataFrame([_cells(table, name, column) for name, column in pairs])
            matrix = encoding.encode(features)
            done.note_gaps(encoding, features, np.isnan(matrix))
            scores = blend.scores_of_features(matrix)
            flags = pl.Series(
                [None] * len(scores) if threshold is None else flag(scores, threshold),
                dtype=pl.Boolean,
            )
            done.flagged += int(flags.sum())
            yield table.frame.hstack(
                [pl.Series(done.score_name, scores), flags.alias(done.flagged_name)]
            )

    written = write_table(scored(), output, dialect=sources[0].dialect, header=sources[0].header)
    done.rows, done.escaped, done.unknown = written.rows, written.escaped, +done.unknown
    return done


def _cells(table: Table, name: str, column: Column) -> pl.Series:
    cells = table.frame.get_column(name)
    if column.kind in _READERS and cells.dtype not in (pl.Duration, pl.Time):
        cells = _READERS[column.kind](table, name)
    return cells.alias(column.name)


def free_name(name: str, taken: set[str]) -> str:
    """The name, or a longer one if the input has such a column already."""
    names = chain([name, f"seuil_{name}"], (f"seuil_{name}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
