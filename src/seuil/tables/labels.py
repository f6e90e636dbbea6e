"""Labels as people type them: "Oui", "oui " and "VRAI" are one class."""

import polars as pl

from seuil.core.labels import YES_NO
from seuil.tables.header import key

_TRUTHS = {word: bool(place) for pair in YES_NO for place, word in enumerate(pair)}
_DIGITS = {"1": True, "1.0": True, "1,0": True, "0": False, "0.0": False, "0,0": False}


def parse_truths(text: pl.Series) -> pl.Series | None:
    """Booleans if every cell is yes or no in some spelling, at least one in words; else None."""
    known = _TRUTHS | _DIGITS
    if not all(key(cell) in known for cell in text.head(20).drop_nulls()):
        return None
    spellings = text.drop_nulls().unique()
    keys = spellings.str.to_lowercase()
    if not (keys.is_in(list(known)).all() and keys.is_in(list(_TRUTHS)).any()):
        return None
    return truths(text)


def truths(text: pl.Series) -> pl.Series:
    """Booleans, null where a cell is neither yes nor no."""
    spellings = text.drop_nulls().unique()
    values = spellings.str.to_lowercase().replace_strict(
        _TRUTHS | _DIGITS, default=None, return_dtype=pl.Boolean
    )
    return text.replace_strict(spellings, values, default=None, return_dtype=pl.Boolean)


def one_spelling(text: pl.Series, known: dict[str, str]) -> pl.Series:
    """Text in which values that differ only by letter case or spacing take their first spelling.

    `known` keeps those spellings from one batch to the next.
    """
    spellings = text.drop_nulls().unique(maintain_order=True)
    changes = {old: new for old in spellings if (new := known.setdefault(key(old), old)) != old}
    return text.replace(changes) if changes else text


def as_label(typed: str | None, labels: pl.Series) -> bool | int | float | str | None:
    """What a user typed after --positive, as it stands among `labels`.

    >>> as_label("Non", pl.Series([True, False])), as_label("2,0", pl.Series([1, 2]))
    (False, 2)
    """
    if typed is None:
        return None
    wanted = key(typed)
    if labels.dtype == pl.Boolean:
        return (_TRUTHS | _DIGITS).get(wanted, typed)
    if labels.dtype.is_numeric():
        try:
            number = float(wanted.replace(",", "."))
        except ValueError:
            return int(_TRUTHS[wanted]) if wanted in _TRUTHS else typed
        return int(number) if number.is_integer() else number
    classes = labels.drop_nulls().unique().head(1000)
    return next((label for label in classes if key(str(label)) == wanted), typed)
