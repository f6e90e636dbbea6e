"""Phrases and numbers, in English and in French.

A phrase's key is `topic.name`: it stands in `phrases/topic.toml`, as `name.en` and `name.fr`. Its
fields take the formats of `Words`, as in `{share:percent}` or `{rows:count}`, and
`{rows:row|rows}` picks the singular or the plural.
"""

import math
import tomllib
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from seuil.core.errors import check_name

LANGUAGES = ("en", "fr")
_UNDEFINED = "—"


@cache
def phrases(topic: str) -> dict[str, dict[str, str]]:
    """A topic's phrases, by name and then by language."""
    return tomllib.loads(
        (files("seuil.presentation") / "phrases" / f"{topic}.toml").read_text("utf-8")
    )


class Words(Formatter):
    """Speaks one language.

    >>> Words("fr").percent(0.725, 1).split(), Words("en").count(12000)
    (['72,5', '%'], '12,000')
    """

    def __init__(self, lang: str = "en") -> None:
        check_name(lang, LANGUAGES, "language")
        self.lang = lang

    def __call__(self, key: str, /, **values: Any) -> str:
        """The phrase, with its fields filled in. The values are never read as phrases."""
        topic, _, name = key.partition(".")
        return self.vformat(phrases(topic)[name][self.lang], (), values)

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
        """Any number, to three significant digits and without an exponent where that is short."""
        if abs(value) >= 100 or not math.isfinite(value):
            return self.decimal(value, 0)
        return self._localized(f"{value:z.3g}")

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

    def bound(self, share: float) -> str:
        """A share that the user set, with all of its digits."""
        return self.percent(share, len(f"{100 * share:.8f}".rstrip("0").partition(".")[2]))

    def exact(self, threshold: float) -> str:
        """A threshold with every digit, so that it flags the same rows when it is typed back."""
        return self._localized(repr(threshold))

    def join(self, items: list[str]) -> str:
        """Items in a sentence: "a, b and c"."""
        last = " and " if self.lang == "en" else " et "
        return last.join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _share_decimals(share: float) -> int:
    margin = min(abs(share), abs(1 - share))
    return min(-math.floor(math.log10(margin * 1.05)) - 1, 6) if 0 < margin < 0.095 else 0


_FRENCH_DIGITS = str.maketrans({",": "\u202f", ".": ","})
