"""Columns that identify a customer, a patient or the like, of whom a table has several rows.

Such rows are not independent. This is seuil's own heuristic, on the header and on the values.
"""

from collections.abc import Collection, Iterable

import polars as pl

from seuil.tables import header_words
from seuil.tables.io.source import OpenedFile
from seuil.tables.kinds import NAMED_LIKE_A_KEY

#: An identifier repeats if it has more rows than this for each value, on average.
_MIN_ROWS_PER_VALUE = 1.1
#: With fewer values, or more rows for each, the column is a category, unless it names people.
_MIN_VALUES, _MAX_ROWS_PER_VALUE, _MIN_PEOPLE = 50, 100, 20
#: Of a file, only this many rows are looked at.
_FIRST_ROWS = 100_000
#: Text such as "C00123", a hash or an e-mail address.
_CODE = r"(?i)^([a-z]+[-_]?\d+|[0-9a-f-]{16,}|\S+@\S+)$"


def repeated_identifiers(columns: Iterable[pl.Series], total_rows: int | None = None) -> list[str]:
    """The names of the identifiers that repeat. The columns may be the first of `total_rows`.

    >>> repeated_identifiers(pl.DataFrame({"patient": [*range(60)] * 2, "age": [*range(60)] * 2}))
    ['patient']
    """
    return [column.name for column in columns if _is_repeated_identifier(column, total_rows)]


def repeated_identifiers_in_file(
    source: OpenedFile, ignored: Collection[str], total_rows: int
) -> list[str]:
    """The same from the first rows of a file, in the columns whose header suggests one."""
    names = [name for name in source.columns if name not in ignored and _is_named_like_one(name)]
    first = next(source.batches(names), None) if names else None
    if first is None:
        return []
    return repeated_identifiers(first.head(_FIRST_ROWS), total_rows)


def _names_people(header: str) -> bool:
    return header_words.names_an_account(header) or header_words.names_a_person(header)


def _is_named_like_one(header: str) -> bool:
    is_key = NAMED_LIKE_A_KEY.search(header) and header_words.words_of(header)
    return bool(is_key or _names_people(header)) and not header_words.names_a_kind(header)


def _is_repeated_identifier(column: pl.Series, total_rows: int | None) -> bool:
    name, is_text = column.name, column.dtype in (pl.String, pl.Categorical, pl.Enum)
    if not (is_text or column.dtype.is_numeric()) or header_words.names_a_kind(name):
        return False
    values = column.alias("").drop_nulls()  # Polars reads "^a$" as a pattern
    sample = values.gather_every(1 + len(values) // 200).cast(pl.String)
    has_codes = is_text and sample.str.contains(_CODE).sum() > 0.9 * len(sample)
    if (
        not (has_codes or _is_named_like_one(name))
        or sample.str.contains(r"^-?\d+[.,]0*[1-9]").any()
    ):
        return False
    values = values.filter(values != "" if values.dtype == pl.String else values == values)
    counts = values.alias("value").value_counts()["count"]
    # A placeholder for an unknown customer, such as 0 or "NA", is not a repeat.
    counts = counts.sort().head(-1)
    if len(counts) + 1 < (_MIN_PEOPLE if _names_people(name) else _MIN_VALUES):
        return False
    rows, repeats = int(counts.sum()), int(counts.sum()) - len(counts)
    if rows >= _MAX_ROWS_PER_VALUE * len(counts) and not _names_people(name):
        return False
    # The first rows of a file show every repeat that is adjacent, and only a share of the others.
    scattered = min(values.rle().len() - values.n_unique(), repeats)
    unseen = scattered * max((total_rows or 0) / len(column) - 1, 0)
    return rows + unseen > _MIN_ROWS_PER_VALUE * len(counts)
