"""Which columns may hold personal data, so that their values are not printed or stored.

These are seuil's own heuristics, and they lean towards withholding: a user can always name a
column to have it shown. They read both the header and the values, since a lone surname looks like
a town, and a header may be in any language.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
import polars as pl

from seuil.core.types import Array, Bools, Floats, Ints
from seuil.inference.contingency import MIN_ROWS
from seuil.tables import header_words

#: "personal" values look like names, addresses or account numbers; "many" are too many to classify.
Withheld = Literal["personal", "many"]

#: The most values that count as few. Plain words could be surnames, so they count double, and
#: codes of a few characters not at all.
FEW_VALUES, _SHORT_CODE = 64, 3
_SAMPLE = 2000

#: E-mail, web and IP addresses, handles, postal addresses, and numbered people.
_CONTACT = (
    r"(?i)\S@\S|^@\w|://|^\d{1,3}(\.\d{1,3}){3}$|^([0-9a-f]{0,4}:){3,}"
    r"|^\d+\w{0,4},? .*\b(rue|avenue|av|bd|boulevard|chemin|allée|impasse|route|place|street|st"
    r"|road|rd|lane|drive|ave)\b|^(ул|ul|al|os|pl|am|an der|im|auf de[mr])[. ].* \d"
    r"|(stra(ß|ss)e|str\.|weg|allee|platz|gasse|damm|straat|laan|gatan?|vägen|vej|katu"
    r"|\b(calle|avenida|via|viale|piazza|rua|ulica|aleja|plac) .*) \d"
    r"|^(user|client|cust|customer|patient|member|employee|agent|person|account|acct)[\W_]?\d+$"
)
#: Phones, cards, IBANs, plates and other references, whole or masked.
_REFERENCE = (
    r"(?i)(\d[ ./()-]{0,2}){8}|^\d{6,}$|[a-z]-?\d{5}|[*x•]{4}[ -]?\d{2}|[0-9a-f-]{16}"
    r"|^[a-z]{2}-\d{3}-[a-z]{2}$"
)
#: Dates and ranges have as many digits as references.
_HARMLESS = (
    r"^(19|20)\d\d[-/.]?(0[1-9]|1[012])([-/.]?[0-3]\d)?([ T][\d:.]+\S*)?$"
    r"|^\d\d?[-/.]\d\d?[-/.](19|20)\d\d$|^(19|20)\d\d ?[-/] ?(19|20)\d\d$"
    r"|^\D{0,2}[\d ,.]*(00|99|01) ?- ?\D?[\d ,.]*(000|500|999)\D{0,3}$"
)
#: A title or an initial before a name, or a common Chinese or Korean surname and a given name.
_TITLED = (
    r"^((?i:mr|mrs|ms|miss|mme|mlle|dr|pr|prof|herr|frau|sr|sra|monsieur|madame)\.? |\p{Lu}\. ?)"
    r"\p{Lu}\p{L}|^\p{Lu}\p{L}+,? \p{Lu}\.$"
    r"|^[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫朱胡郭何林김이박최정강조윤]\p{L}{1,2}$"
    r"|^(佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤)"
)
#: Two to four capitalised words, or words of a script that has no capitals.
_NAME = r"[\p{Lu}\p{Lo}][\p{L}\p{M}'’.-]+"
_FULL_NAME = rf"^{_NAME}(,?( \p{{Ll}}{{1,3}})* {_NAME}){{1,3}}$"
#: Endings that make a surname, and seldom a place or a product. Accents are taken off first.
_SURNAME_ENDING = (
    r"\w\w(sk[iay]|[cz]ki|cka|wicz|[cs]zyk|czuk|[nc]iak|czak|[oe]vich?|enko|escu|eanu|poulos"
    r"|akis|oglu|shvili|sson|dottir|[ia]nen|m[ae][iy]er|huber|mann|[oe]va|ez|[ое]ва?|ск(ии|ая)|вич|енко)\b"
)
#: Unix time from 1998 to 2033, in seconds. Milliseconds and finer units start with the same digits.
_UNIX_SECONDS = 9e8, 1.99e9


def why_withheld(column: pl.Series) -> Withheld | None:
    """Why no value of a column may be printed, or `None`.

    >>> why_withheld(pl.Series(["web", "shop"])), why_withheld(pl.Series(["Anne Petit"]))
    (None, 'personal')
    """
    name, column = column.name, column.alias("")  # Polars reads "^a$" as a pattern
    if header_words.names_a_birth(name) and column.dtype != pl.Boolean:
        return "personal"
    if column.dtype.is_numeric():
        numbered = header_words.names_an_account(name) and column.n_unique() > 10
        accounts = are_account_numbers(column.alias(name)) or _may_be_account_numbers(column)
        return "personal" if numbered or accounts else None
    if not _is_text(column):
        return (
            "many" if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary) else None
        )
    distinct = column.drop_nulls().unique(maintain_order=True)
    values = _spread_sample(distinct).cast(pl.String).str.strip_chars()
    if header_words.names_a_person(name) or _are_personal(values, name):
        return "personal"
    long = values.filter(values.str.len_bytes() > _SHORT_CODE)
    return "many" if 2 * len(long) - long.str.contains(r"\d").sum() > FEW_VALUES else None


def printable_cells(column: pl.Series, groups: Ints | None = None) -> Bools:
    """Whether each cell may be printed. A text must also be shared by five rows, or groups.

    >>> printable_cells(pl.Series(["web"] * 5 + ["fax"])).tolist()
    [True, True, True, True, True, False]
    """
    if why_withheld(column):
        return np.zeros(len(column), dtype=bool)
    if not _is_text(column):
        return np.ones(len(column), dtype=bool)
    codes = column.alias("").cast(pl.String).rank("dense").fill_null(0).to_numpy()
    return np.asarray(
        are_shared(codes, int(codes.max(initial=0)) + 1, groups)[codes] | (codes == 0)
    )


def are_shared(codes: Array, size: int, groups: Ints | None, counts: Floats | None = None) -> Bools:
    """Whether five rows hold each of `size` codes; with `groups`, rows of five groups, -1 aside."""
    if groups is not None:
        pairs = pl.Series(groups.astype(np.int64) * size + codes.astype(np.int64))
        codes, counts = pairs.filter(pairs >= 0).unique().to_numpy() % size, None
    return np.asarray(np.bincount(codes, counts, size) >= MIN_ROWS)


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _spread_sample(column: pl.Series) -> pl.Series:
    return column.gather_every(1 + len(column) // _SAMPLE)


def _share(marks: pl.Series) -> float:
    return float(marks.sum()) / max(len(marks), 1)


def _are_personal(values: pl.Series, header: str) -> bool:
    """Judge distinct texts. Among a few, one contact or reference is enough; names need more."""
    values = values.filter(~values.str.contains(_HARMLESS))
    if _share(values.str.contains(_CONTACT) | values.str.contains(_REFERENCE)) >= 1 / FEW_VALUES:
        return True
    plain = values.str.to_lowercase().str.normalize("NFKD").str.replace_all(r"\p{M}", "")
    plain = plain.str.replace_all("ł", "l")  # which has no accent to take off
    # Towns bear given names too.
    plain = plain.str.replace(r"\b(sainte?|san|santa|st|ste|port|fort)[ .-]+\w+", "")
    words = plain.str.extract_all(r"\p{L}+")
    known = words.list.eval(pl.element().is_in(_common_names())).list.any()
    endings = plain.str.contains(_SURNAME_ENDING) & values.str.contains(r"^\p{Lu}")
    shaped = values.str.contains(_FULL_NAME)
    if (
        _share(known | values.str.contains(_TITLED)) >= 0.15
        or (endings.sum() >= 2 and _share(endings) >= 0.25)
        or _share(known & shaped) >= 0.05
    ):
        return True
    # A few products or regions mostly share a word, and a few people do not.
    few_names = len(values) >= 3 and shaped.all() and _share_no_word(words.to_list())
    if not (few_names or (len(values) >= 8 and _share(shaped) >= 0.8)):
        return False
    # Capitals alone are weak evidence: "Credit Card" has them too.
    ordinary = sum(map(header_words.names_a_thing, values)) >= len(values) / 4
    return not (ordinary or header_words.names_a_kind(header))


def _share_no_word(texts: list[list[str]]) -> bool:
    return len({word for words in texts for word in words}) == sum(map(len, texts))


@cache
def _common_names() -> list[str]:
    """Common given names and surnames, without those that are ordinary words or large places."""
    return (files("seuil.tables") / "common_names.txt").read_text("utf-8").split()


def are_account_numbers(column: pl.Series) -> bool:
    """Whether a numeric column holds card, phone or account numbers, and so is no quantity.

    This needs more evidence than withholding does, since it changes what a model learns.
    """
    numbers = _distinct_positive_numbers(column)
    if not len(numbers) or (numbers % 1).any() or (typical := np.median(numbers)) < 1e4:
        return False
    same_length = np.bincount(np.log10(numbers.clip(1)).astype(np.intp)).max() / len(numbers)
    if header_words.names_an_account(column.name):
        return bool(same_length >= 0.7 or typical >= 1e8)
    if typical < 1e8 or header_words.names_a_quantity(column.name):
        return False
    low, high = _UNIX_SECONDS
    if any(low <= typical / unit <= high for unit in (1, 1e3, 1e6, 1e9)):
        return False
    # The phones or the accounts of a table have one length, whereas cards have 12 to 19 digits.
    cards = np.quantile(numbers, 0.1) >= 1e11
    return bool(same_length >= 0.9 or cards) and _are_long_and_exact(numbers)


def _distinct_positive_numbers(column: pl.Series) -> Floats:
    numbers = _spread_sample(column.alias("")).cast(pl.Float64).drop_nulls().to_numpy()
    return np.unique(numbers[np.isfinite(numbers) & (numbers > 0)])


def _are_long_and_exact(numbers: Floats) -> bool:
    """Whether most are whole numbers of six digits or more that are neither round nor dates."""
    long = numbers[numbers >= 1e5]
    if len(long) <= 0.6 * len(numbers) or (numbers % 1).any() or np.mean(long % 100 == 0) > 0.5:
        return False
    return not pl.Series([f"{number:.0f}" for number in long]).str.contains(_HARMLESS).all()


def _may_be_account_numbers(column: pl.Series) -> bool:
    """Long whole numbers that are not round, and that either repeat or share one length."""
    numbers = _distinct_positive_numbers(column)
    if not _are_long_and_exact(numbers):
        return False
    long = numbers[numbers >= 1e5]
    digits = np.bincount(np.log10(long).astype(np.intp) + 1)
    if digits.argmax() >= 8 and digits.max() >= 0.7 * len(long):
        return True
    # In a long table any quantity repeats, but it fills a wide range.
    distinct, span = column.n_unique(), long[-1] - long[0]
    return bool(column.count() >= 3 * distinct and (span > 20 * distinct or span < long[0] / 5))
