"""Phrases and numbers, in English and in French.

A phrase's key is `topic.name`: it stands in `phrases/topic.toml`, as `name.en` and `name.fr`. Its
fields take the formats of `Words`, as in `{share:percent}` or `{rows:count}`, and
`{rows:row|rows}` picks the singular or the plural. Where figures are shares of a weight,
`name-by-weight` takes the place of `name`, and its field `{weight}` is the weight's name. For a
goal that was stated as for a diagnostic test, `name-clinical` takes the place of `name`.

Phrases that a DVF study shares say `{noun}`, `{nouns}` or `{Nouns}` in place of "row" and "rows".
`{tuning_rows}` names the rows on which a threshold was sought.
"""

from __future__ import annotations

import math
import tomllib
from collections.abc import Iterable
from copy import copy
from functools import cache
from importlib.resources import files
from itertools import takewhile
from string import Formatter
from typing import TYPE_CHECKING, Any

from seuil.core.errors import check_name

if TYPE_CHECKING:
    from seuil.inference.intervals import Interval

LANGUAGES = ("en", "fr")
#: A header, and rows whose first cell names them.
TextTable = tuple[list[str], list[list[str]]]
_UNDEFINED = "—"
# What one row is, in each language. The French nouns must be feminine, for the phrases to agree.
_NOUNS = {"row": ("row", "ligne"), "home": ("home", "vente")}


@cache
def phrases(topic: str) -> dict[str, dict[str, str]]:
    """A topic's phrases, by name and then by language."""
    return tomllib.loads(
        (files("seuil.presentation") / "phrases" / f"{topic}.toml").read_text("utf-8")
    )


class Words(Formatter):
    """Speaks one language, of shares of rows or of shares of the `weight` so named.

    `noun` says what a row is. `tuning_rows` describes the rows on which the threshold was sought,
    if they are not those at hand.

    >>> Words("fr").percent(0.725, 1).split(), Words("en").count(12000)
    (['72,5', '%'], '12,000')
    """

    def __init__(
        self, lang: str = "en", weight: str = "", *, noun: str = "row", tuning_rows: str = ""
    ) -> None:
        check_name(lang, LANGUAGES, "language")
        self.lang, self.weight, self.clinical = lang, weight, False
        one = _NOUNS[noun][LANGUAGES.index(lang)]
        nouns = {"noun": one, "nouns": f"{one}s"}
        self._nouns = nouns | {field.title(): word.title() for field, word in nouns.items()}
        self._nouns["tuning_rows"] = tuning_rows or f"{'these' if lang == 'en' else 'ces'} {one}s"

    def weighted_by(self, weight: str) -> Words:
        """The same language, for shares of a weight; or of rows, if it has no name."""
        words = copy(self)
        words.weight = weight
        return words

    def in_clinical_terms(self, clinical: bool = True) -> Words:
        """The same language, with "sensitivity" for recall, and so on."""
        words = copy(self)
        words.clinical = clinical
        return words

    def __call__(self, key: str, /, **values: Any) -> str:
        """The phrase, with its fields filled in. The values are never read as phrases."""
        topic, _, name = key.partition(".")
        known = phrases(topic)
        versions = (
            (self.weight and known.get(f"{name}-by-weight"))
            or (self.clinical and known.get(f"{name}-clinical"))
            or known[name]
        )
        return self.vformat(versions[self.lang], (), {"weight": self.weight} | self._nouns | values)

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            one, several = format_spec.split("|")
            return one if (abs(value) < 2 if self.lang == "fr" else value == 1) else several
        return str(getattr(self, format_spec)(value) if format_spec else value)

    def _localized(self, text: str) -> str:
        return text if self.lang == "en" else text.translate(_FRENCH_DIGITS)

    def decimal(self, value: float, digits: int = 3) -> str:
        """A metric, to a fixed number of decimals."""
        return _UNDEFINED if math.isnan(value) else self._localized(f"{value:z,.{digits}f}")

    def number(self, value: float) -> str:
        """Any number, to three significant digits, or more if it would wrongly read 1."""
        if abs(value) >= 100 or not math.isfinite(value):
            return self.decimal(value, 0)
        digits = decimals(1 - value) if 0.999 < value < 1 else 3
        return self._localized(f"{value:z.{digits}g}")

    def count(self, value: float) -> str:
        """A number of rows, or a sum of weights."""
        return self.decimal(value, 0) if float(value).is_integer() else self.number(value)

    def per_hundred(self, share: float) -> str:
        """So many out of 100, as one would say it: 94 and not 93.8, but 1.2 and 99.60."""
        return self.decimal(100 * share, 0 if 0.5 < share < 0.985 else _share_decimals(share))

    def percent(self, share: float, digits: int | None = None) -> str:
        """A share in percent, with enough decimals that it reads 0 or 100 only when it is."""
        sign = "" if math.isnan(share) else "%" if self.lang == "en" else "\u00a0%"
        digits = _share_decimals(share) if digits is None else digits
        return self.decimal(100 * share, digits) + sign

    def percents(self, found: Interval) -> dict[str, str]:
        """An estimate and its bounds in percent, all three with the same number of decimals."""
        shares = {"estimate": found.estimate, "low": found.low, "high": found.high}
        digits = max(map(_share_decimals, shares.values()))
        digits = min(digits, _share_decimals(found.estimate) + 1)
        if (
            width := found.high - found.low
        ) > 0:  # more digits than the interval can tell are noise
            digits = min(digits, max(-math.floor(math.log10(width)), 1))
        return {name: self.percent(share, digits) for name, share in shares.items()}

    def bound(self, share: float) -> str:
        """A share that the user set, with all of its digits."""
        return self.percent(share, len(f"{100 * share:.8f}".rstrip("0").partition(".")[2]))

    def exact(self, threshold: float) -> str:
        """A threshold with every digit, so that it flags the same rows when it is typed back."""
        return self._localized(repr(threshold))

    def interval(self, found: Interval, fewest: int = 3) -> str:
        """An estimate and its bounds, "0.731 [0.620, 0.820]", to `fewest` decimals or more."""
        # With a rare class, a negative predictive value is read by its distance from 1.
        size = 1 - found.estimate if found.metric == "npv" else found.estimate
        digits = interval_decimals(size, found.low, found.high, fewest)
        estimate, low, high = (
            self.decimal(value, digits) for value in (found.estimate, found.low, found.high)
        )
        if math.isnan(found.estimate) or math.isnan(found.low):
            return estimate
        return self("summary.bounds", estimate=estimate, low=low, high=high)

    def metric(self, name: str) -> str:
        """A metric's name, in words if it has one."""
        return self(f"summary.{name}") if name in phrases("summary") else name

    def category(self, value: object) -> str:
        """A segment's value as it is written, except that a boolean is translated."""
        is_boolean = (text := str(value)).lower() in ("true", "false")
        return self(f"findings.{text.lower()}") if is_boolean and self.lang != "en" else text

    def join(self, items: list[str]) -> str:
        """Items in a sentence: "a, b and c"."""
        last = " and " if self.lang == "en" else " et "
        return last.join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def decimals(value: float, fewest: int = 3) -> int:
    """Enough decimals for two significant digits, as the figures of a rare class are small.

    >>> decimals(0.731), decimals(0.0094), decimals(0)
    (3, 4, 3)
    """
    small = 1e-12 < abs(value) < 1
    return max(fewest, 1 - math.floor(math.log10(abs(value)))) if small else fewest


def interval_decimals(estimate: float, low: float, high: float, fewest: int = 3) -> int:
    """The decimals for an estimate and its bounds: none far below the interval's width.

    >>> interval_decimals(3.1e-9, -0.25, 0.25), interval_decimals(0.00094, 0.0007, 0.0012)
    (3, 5)
    """
    width = high - low if math.isfinite(high - low) else 0
    return decimals(max(abs(estimate), width / 10), fewest)


def abbreviations(names: Iterable[str], width: int) -> list[str]:
    """Names of about `width` characters at most, each of which keeps what sets it apart.

    >>> abbreviations(["score_of_the_model_v1_final", "score_of_the_model_v2_final", "old"], 18)
    ['score_…el_v1_final', 'score_…el_v2_final', 'old']
    """
    names = list(names)
    short: dict[str, str] = {}
    for name in dict.fromkeys(names):
        text, others = (
            name,
            [other for other in names if other != name] if len(name) > width else [],
        )
        shared = max((_shared_start(name, other) for other in others), default=0)
        if shared > width - 4:
            head = width // 3
            tail = len(name) - (width - head - 1)
            start = tail if tail < shared else shared - head
            text = f"{name[:head]}…{name[max(start, head) :]}"
        text = text if len(text) <= width else f"{text[: width - 1]}…"
        short[name] = f"{text} ({len(short) + 1})" if text in short.values() else text
    return [short[name] for name in names]


def _shared_start(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))


def _share_decimals(share: float) -> int:
    margin = min(abs(share), abs(1 - share))
    return min(-math.floor(math.log10(margin * 1.05)) - 1, 6) if 0 < margin < 0.095 else 0


_FRENCH_DIGITS = str.maketrans({",": "\u202f", ".": ","})
