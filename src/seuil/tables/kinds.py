"""Infer a column's kind (number, boolean, date or category), and whether a model can use it.

The commands, `fit`, `explain_errors` and `backtest` all use this module. The rules are seuil's own
heuristics.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, sqrt
from typing import Literal

import numpy as np
import polars as pl

from seuil.core.errors import InputError, SeuilWarning
from seuil.core.messages import message
from seuil.core.types import ArrayLike
from seuil.tables import dates, labels, numbers
from seuil.tables.cells import RawColumn, evaluate
from seuil.tables.columns import as_series, as_text, is_plain, join
from seuil.tables.options import DEFAULTS, ReadOptions

Kind = Literal["number", "boolean", "date", "category"]
#: Why a column cannot be used as a feature.
Reason = Literal["identifier", "free-text", "constant", "unsupported"]
#: A column in memory, or its cells in each of several files.
Pieces = pl.Series | Sequence[RawColumn]

NAMED_LIKE_A_KEY = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key)($|[\W_])|^(|index|level_0|unnamed: \d+|row_?(number|names?))$)"
    r"|[a-z](Id|ID)$"
)
_NAMED_LIKE_A_POSTCODE = re.compile(
    r"(?i)(^|[\W_])(zip([\W_]?code)?|post(al)?[\W_]?code|code[\W_]?(postal|insee|commune))$"
)
#: Counts have such names too, so the values must also be nearly all distinct.
_NAMED_LIKE_A_NUMBER = re.compile(
    r"(?i:[\W_](no|nr|number|ref)$|^(num[ée]ro|n°|identifiant|r[ée]f([ée]rence)?)($|[\W_]))"
    r"|[a-z](No|Number)$"
)
_NAMED_LIKE_A_DATE = re.compile(
    r"(?i:(^|[\W_])(date|timestamp)($|[\W_])|^(day|jour|month|mois|p[ée]riode?)$)|[a-z]Date$"
)
_PLAIN_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
#: Leading zeros and twenty-digit integers make a code, not a quantity.
_DIGIT_CODE = r"^\s*(?:0\d+|\d{20,})\s*$"
_ALPHANUMERIC_CODE = r"^\d*[A-Za-z]{1,3}\d+$|^\d+[A-Za-z]$"
_VERSION = r"^(?:\d\.\d+|\d+\.\d)\.\d\d?$"
#: Unreadable cells are typos if they are at most this share, or have this few distinct values.
_TYPO_SHARE, _TYPO_SPELLINGS = 0.05, 3
_FEW_LEVELS, _FEW_CODES, _MANY_CODES = 20, 120, 1000
#: Hours, weeks and days of the year also count up and restart, but they are not row numbers.
_LONGEST_CYCLE = 366


@dataclass(frozen=True, eq=False)
class Typed:
    """A column's kind, and its values of that kind, with null for those that are missing."""

    kind: Kind
    #: Numbers, booleans, dates or times without a zone, or text.
    values: pl.Series
    #: The date order and decimal mark that were detected. Pass it to `read_as` for new rows.
    notation: ReadOptions = DEFAULTS
    #: The error message, if a bad cell made a column of numbers or dates fall back to categories.
    fault: str = ""

    def warn_if_lost(self) -> None:
        """Warn if a bad cell made a column of numbers or dates unusable, and name that cell."""
        if self.fault and self.unusable:
            warnings.warn(message("not-searched", fault=self.fault), SeuilWarning, stacklevel=2)

    @cached_property
    def unusable(self) -> Reason | None:
        """Why the column cannot be used as a feature, or `None` if it can."""
        values = self.values
        if not is_plain(values):
            return "unsupported"
        if not values.count() or (not values.has_nulls() and values.min() == values.max()):
            return "constant"
        present = values.drop_nulls()
        if self.kind == "number":
            return "identifier" if _are_identifiers(present) else None
        most = min(len(present) / 2, _MANY_CODES if NAMED_LIKE_A_KEY.search(values.name) else inf)
        if self.kind == "category" and present.n_unique() > max(most, 10):
            sample = present.head(1000)
            spaced = sample.str.contains(" ", literal=True).sum()
            return "free-text" if 2 * spaced > len(sample) else "identifier"
        return None


def infer(column: Pieces, *, strict: bool = True) -> Typed:
    """Infer the kind of a column from all its cells, and read its values.

    Numbers or dates that are ambiguous, or have a few bad cells, raise an error if `strict` and
    become categories otherwise. A column with a categorical type is always categories.

    >>> infer(pl.Series(["1,5", "NA", "2"])).values.to_list()
    [1.5, None, 2.0]
    >>> infer(pl.Series(["EU", "NA", " "])).values.to_list()
    ['EU', 'NA', None]
    """
    pieces = _as_pieces(column)
    if odd := [piece.raw for piece in pieces if not is_plain(piece.raw)]:
        return Typed("category", odd[0])
    try:
        kind, values = _infer_from_dtype(pieces) or _infer_from_text(pieces) or ("category", None)
        if (kind == "number" or values is None) and _are_numeric_dates(pieces):
            kind, values = "date", read_as(pieces, "date")
    except InputError as error:
        if strict:
            raise
        return Typed("category", read_as(pieces, "category"), fault=str(error))
    if values is None or (kind == "number" and _are_postcodes(values)):
        return Typed("category", read_as(pieces, "category"))
    return Typed(kind, values, pieces[0].notation)


def read_as(
    column: Pieces,
    kind: Kind,
    notation: ReadOptions = DEFAULTS,
    *,
    strict: bool = True,
    typical: float | None = None,
    utc: bool = False,
) -> pl.Series:
    """A column of a known kind. A cell of another kind is an error or, unless `strict`, null.

    `typical` is the usual size of a number, against which "3,800" is checked. A time with a zone
    gives its local time, unless `utc`.

    >>> read_as(pl.Series(["Oui", "-", "0"]), "boolean").to_list()
    [True, None, False]
    """
    pieces = _as_pieces(column, notation)
    if kind == "category":
        return join([piece.text for piece in pieces])
    if kind == "number":
        return _read_pieces(pieces, lambda piece: piece.numbers(typical), "number", strict)
    if kind == "boolean":
        return _read_pieces(pieces, RawColumn.booleans, "boolean", strict)
    return dates.without_midnight(
        _read_pieces(pieces, lambda p: _read_dates(p, utc), "date", strict)
    )


def read_times(time: ArrayLike, name: str = "time") -> pl.Series:
    """Read a time column as dates or local times, or else as numbers such as years.

    A month, a quarter or a week is its first day. Digits that spell dates are dates.

    >>> read_times(["2022Q4", "2023Q1"]).cast(str).to_list()
    ['2022-10-01', '2023-01-01']
    >>> read_times([18082024, 1092024]).cast(str).to_list()
    ['2024-08-18', '2024-09-01']
    """
    return times_of([RawColumn(as_series(time, name))])


def times_of(pieces: Sequence[RawColumn]) -> pl.Series:
    """Like `read_times`, for a column that is read from files."""
    return dates.without_midnight(_read_pieces(pieces, _read_time_column, "date", strict=True))


def _read_time_column(cells: RawColumn) -> pl.Series:
    if cells.raw.dtype in (pl.Date, pl.Datetime):
        return cells.dates()
    # The second attempt lets an error name a few invalid dates, so they are not read as numbers.
    for max_invalid in (0, _TYPO_SHARE):
        if (found := _dates_from_digits(cells, max_invalid)) is not None:
            return found
    sample = _sample(cells.present)
    # "01.23" is not a number: it could be a month, a day or an hour.
    is_numeric = _mostly_numbers(sample) and not sample.str.contains(r"^0\d[.,]\d\d$").any()
    is_numeric |= cells.raw.dtype == pl.Duration
    return (
        _read_pieces([cells], RawColumn.numbers, "number", strict=True)
        if is_numeric
        else cells.dates()
    )


def _read_dates(cells: RawColumn, utc: bool) -> pl.Series:
    found = _dates_from_digits(cells)
    return cells.dates(utc=utc) if found is None else found


def _dates_from_digits(cells: RawColumn, max_invalid: float = 0) -> pl.Series | None:
    """Numbers such as 20240131 as dates; `None` if over `max_invalid` of them are not dates."""
    if not _PLAIN_NUMBER.fullmatch(str(cells.present.drop_nulls().first())):
        return None
    values = cells.numbers()
    whole = values.count() == cells.present.count()
    readings = dates.from_digits(values, cells.options.dates, max_invalid) if whole else {}
    if len(readings) > 1 and not max_invalid:
        raise cells.date_order_error(values.is_not_null(), short_years="year-first" in readings)
    for order, found in readings.items():
        cells.notation = replace(cells.notation, dates=order or cells.notation.dates)
        return found
    return None


def holds_categories(pieces: Sequence[RawColumn]) -> bool:
    """Whether a column holds categories, so that "NA" and "-" are values and not missing.

    A column with exactly two other values is a binary label, where they are missing.
    """
    text = join([as_text(piece.present) for piece in pieces]).drop_nulls()
    if text.is_empty() or any(test(_sample(text)) for test in _KIND_TESTS):
        return False
    return text.unique().str.to_lowercase().n_unique() != 2


def _as_pieces(column: Pieces, notation: ReadOptions = DEFAULTS) -> Sequence[RawColumn]:
    return [RawColumn(column, notation)] if isinstance(column, pl.Series) else column


def _read_pieces(
    pieces: Sequence[RawColumn],
    read: Callable[[RawColumn], pl.Series],
    kind: str,
    strict: bool,
    cure: str = "",
) -> pl.Series:
    views = []
    for piece in pieces:
        views.append(values := read(piece))
        if strict and values.null_count() > piece.raw.null_count():
            bad = values.is_null() & piece.present.is_not_null()
            if count := int(bad.sum()):
                expected = message(f"a-{kind}")
                others = message("like-others", count=count - 1) if count > 1 else ""
                raise piece.error(
                    bad, message("unreadable-cell", expected=expected, others=others, cure=cure)
                )
    return join(views).alias(pieces[0].raw.name)


def _infer_from_dtype(pieces: Sequence[RawColumn]) -> tuple[Kind, pl.Series] | None:
    """The kind and the values, if the data type settles the kind."""
    kinds = {_kind_of(piece.raw.dtype) for piece in pieces}
    return (kind, read_as(pieces, kind)) if len(kinds) == 1 and (kind := kinds.pop()) else None


def _kind_of(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric() or isinstance(dtype, pl.Duration | pl.Time):
        return "number"
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return "category"
    return "date" if dtype.is_temporal() else "boolean" if dtype == pl.Boolean else None


def _infer_from_text(pieces: Sequence[RawColumn]) -> tuple[Kind, pl.Series] | None:
    """The kind and the values of a text column, or `None` for categories.

    A sample quickly excludes most kinds. The remaining one is then checked on every cell.
    """
    raw = join([as_text(piece.raw) for piece in pieces])
    if _PLAIN_NUMBER.fullmatch(str(raw.first())) and not raw.str.contains(_DIGIT_CODE).any():
        values = read_as(pieces, "number", strict=False)
        if values.count() == raw.count():  # the usual column needs no cleaning
            return "number", values
    sample = RawColumn(_sample(raw)).present.drop_nulls()
    if len(sample) > 20 and not any(test(sample) for test in _KIND_TESTS):
        return None
    text = join([as_text(piece.present) for piece in pieces])
    if not text.count():
        return None
    if (truths := labels.parse_truths(text)) is not None:
        return "boolean", truths
    sample = _sample(text)
    if _mostly_numbers(sample):
        if text.str.contains(_DIGIT_CODE).any():
            return None
        values = read_as(pieces, "number", strict=False)
        if values.count() == text.count():
            return "number", values
        if not _are_codes(text, values):
            return "number", _read_pieces(
                pieces, RawColumn.numbers, "number", True, message(pieces[0].advice_for_codes)
            )
    elif _mostly_dates(sample):
        values = read_as(pieces, "date", strict=False)
        if values.count() == text.count():
            return "date", values
        if _are_typos(text, values):
            return "date", read_as(pieces, "date")
    return None


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return as_text(filled.gather_every(1 + len(filled) // 200))


def _mostly_booleans(sample: pl.Series) -> bool:
    return 2 * labels.truths(sample).count() > len(sample)


def _mostly_numbers(sample: pl.Series) -> bool:
    if 2 * sample.cast(pl.Float64, strict=False).count() > len(sample):
        return True
    if 2 * sample.str.contains(r"^[^\pL]*(?:[A-Z]{3})?[^\pL]*\d").sum() <= len(sample):
        return False
    return 2 * numbers.parse(sample, evaluate(sample, numbers.bare), "point").count() > len(sample)


def _mostly_dates(sample: pl.Series) -> bool:
    if sample.str.contains(_VERSION).any():
        return False
    if 2 * sample.str.contains(r"\D\d\d|\d{4}\D").sum() <= len(sample):
        return False
    return dates.parse_iso(sample) is not None or any(
        2 * dates.parse(sample, order).count() > len(sample) for order in dates.ORDERS
    )


_KIND_TESTS = (_mostly_numbers, _mostly_booleans, _mostly_dates)


def _are_typos(text: pl.Series, values: pl.Series) -> bool:
    """Whether the unreadable cells are so few, or so alike, that they are typing errors."""
    odd = text.filter(values.is_null()).drop_nulls()
    return len(odd) <= _TYPO_SHARE * text.count() or odd.n_unique() <= _TYPO_SPELLINGS


def _are_codes(text: pl.Series, values: pl.Series) -> bool:
    """Whether a mix of numbers and text is a set of codes, such as "4" and "5+", or "2A"."""
    if not _are_typos(text, values):
        return True
    levels = values.drop_nulls().n_unique()
    if not _are_integers(values):
        return levels <= _FEW_LEVELS and values.count() < (1 - _TYPO_SHARE) * text.count()
    lettered = text.filter(values.is_null()).str.contains(_ALPHANUMERIC_CODE).all()
    one_width = as_text(values).str.len_bytes().drop_nulls().n_unique() == 1
    return levels <= _FEW_LEVELS or (lettered and (one_width or levels <= _FEW_CODES))


def _are_integers(values: pl.Series) -> bool:
    parts = (values.head(100), values)
    return values.dtype.is_integer() or all((part == part.floor()).all() for part in parts)


def _are_numeric_dates(pieces: Sequence[RawColumn]) -> bool:
    """Whether a feature's numbers are dates.

    Amounts can look like a spreadsheet's date serials, so the header must also suggest a date.
    The exception is many distinct numbers of eight digits, which are not valid dates by chance.
    """
    first = pieces[0]
    eight_digits = re.fullmatch(r"\d{7,8}(\.0)?", str(first.raw.first()))
    likely = _NAMED_LIKE_A_DATE.search(first.name) or (
        eight_digits
        and dates.from_digits(RawColumn(first.raw.head(20)).numbers(), None)
        and first.raw.n_unique() > _FEW_LEVELS
    )
    return bool(likely) and all(_dates_from_digits(piece) is not None for piece in pieces)


def _are_postcodes(values: pl.Series) -> bool:
    """Whether numbers are postcodes, and few enough to be categories.

    Many distinct postcodes are more useful as numbers, since nearby places have close codes.
    """
    if not _NAMED_LIKE_A_POSTCODE.search(values.name):
        return False
    return _are_integers(values) and values.n_unique() <= min(_MANY_CODES, values.count() / 2)


def _are_identifiers(values: pl.Series) -> bool:
    """Whether integers are keys or row numbers, even if they are shuffled or restart.

    Random draws from any distribution have, on average, at least as many pairs of equal values as
    uniform draws. Numbers that were assigned in sequence have clearly fewer.
    """
    if not _are_integers(values):
        return False
    floats = values.cast(pl.Float64).to_numpy()
    rows, span = len(floats), float(floats.max()) - float(floats.min()) + 1
    named = NAMED_LIKE_A_KEY.search(values.name)
    if not span < 2**64 or (not named and span <= min(_LONGEST_CYCLE, rows / 3)):
        return False
    if _NAMED_LIKE_A_NUMBER.search(values.name) and values.n_unique() > max(0.9 * rows, 20):
        return True
    if rows > 20 and np.count_nonzero(np.diff(floats) == 1) > 0.95 * (rows - 1):
        return True
    uniform_pairs = rows * (rows - 1) / 2 / span
    most_pairs = uniform_pairs - 4.5 * sqrt(uniform_pairs)
    if not named and most_pairs <= 0:
        return False
    repeats = values.alias("value").value_counts()["count"].cast(pl.Float64).to_numpy()
    if named and len(repeats) > min(rows / 2, _MANY_CODES):
        return True
    return bool((repeats * (repeats - 1)).sum() / 2 < most_pairs)
