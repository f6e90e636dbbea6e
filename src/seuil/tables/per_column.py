"""The column that `--per` names: days if it holds times, and the names of groups otherwise."""

import re

import polars as pl

from seuil.core.arrays import refuse_missing
from seuil.core.errors import InputError
from seuil.decision.groups import are_timestamps
from seuil.tables import dates, kinds
from seuil.tables.io.table import FileTable

_NAMED_LIKE_A_TIME = re.compile(
    r"(?i)date|time|heure|horodat|(^|[\W_])(day|jour|ts|epoch|moment|at)($|[\W_])"
)


class PerColumn:
    """Reads the column in each batch of rows. The first batch settles whether it holds times."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._holds_times: bool | None = None

    def read(self, table: FileTable) -> pl.Series:
        """The day or the group of each row. Times are read as `--time` reads them."""
        if self._holds_times is None and len(table):
            self._holds_times = self._detect_times(table)
        if self._holds_times:
            values = table.times(self.name).cast(pl.Date)
        else:
            values = table.categories(self.name)
        if values.has_nulls():
            column = f'Column "{table.find(self.name)}"'
            refuse_missing(values.is_null().to_numpy(), column, table.locate)
        return values

    def _detect_times(self, table: FileTable) -> bool:
        name, cells = table.find(self.name), table.cells(self.name)[0]
        if cells.raw.dtype in (pl.Date, pl.Datetime):
            return True
        text, numbers = table.text(name), table.numbers(name, strict=False)
        if 2 * numbers.count() <= text.count():
            # Dates with a bad cell are still dates: reading them then names that cell.
            typed = kinds.infer(text, strict=False)
            distinct = text.drop_nulls().unique(maintain_order=True).to_list()
            return typed.kind == "date" or bool(typed.fault) or are_timestamps(distinct)
        if kinds.NAMED_LIKE_A_KEY.search(name):
            return False
        readings = dates.from_digits(numbers, cells.options.dates)
        if _NAMED_LIKE_A_TIME.search(name):
            return bool(readings)
        # Digits that spell whole days make the same groups whether or not they are dates.
        if any(dates.without_midnight(times).dtype != pl.Date for times in readings.values()):
            raise InputError(
                f'The numbers in column "{name}" could be timestamps or identifiers. Rename the '
                f'column "{name}_time" for a cap on each day, or "{name}_id" for one on each value.'
            )
        return False
