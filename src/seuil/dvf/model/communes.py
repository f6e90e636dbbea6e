"""Communes as people type them. One is matched exactly or not at all; near names are suggested."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping

from seuil.dvf.data.cells import plain_words

_FILLERS = {"le", "la", "les", "l", "arrondissement", "arr", "cedex"}
_SHORT = {"st": "saint", "ste": "sainte", "s": "sur"}
_POSTCODE = re.compile(r"\b\d{5}\b|(?<=\()(?:\d{2,3}|2[AB])(?=\))")
_MOST_SUGGESTED = 3


def _spelling(name: str) -> str:
    """What stays of a commune's name however it is typed.

    >>> _spelling("St-Brévin-les-Pins") == _spelling("SAINT BREVIN LES PINS")
    True
    >>> _spelling("Paris 2e Arrondissement"), _spelling("PARIS 02")
    ('paris 2', 'paris 2')
    """
    words = (re.sub(r"^0*(\d+)(?:er|e|eme)?$", r"\1", word) for word in plain_words(name))
    return " ".join(_SHORT.get(word, word) for word in words if word not in _FILLERS)


def _postal_department(code: str) -> str:
    """The département of a postcode or an INSEE code, as the post numbers it.

    >>> [_postal_department(code) for code in ("1250", "1", "2A004", "20000", "97400")]
    ['01', '01', '20', '20', '974']
    """
    digits = re.sub("^2[AB]", "20", code.zfill(5 if len(code) > 3 else 2))
    return digits[: 3 if digits.startswith("97") else 2]


class Communes:
    """The communes of a model's area, from their `names` by INSEE code."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._codes: dict[str, list[str]] = defaultdict(list)
        for code, name in sorted(names.items()):
            self._codes[_spelling(name)].append(code)

    def find(self, typed: str, postcode: str | None = None) -> list[str]:
        """The codes of the communes that `typed` is the INSEE code or the name of.

        A postcode or a département, given apart or beside the name, rules out the namesakes of
        other départements, and gives the arrondissement of Paris, Lyon or Marseille.
        """
        if (code := typed.removesuffix(".0").upper().zfill(5)) in self._names:
            return [code]
        name = _spelling(_POSTCODE.sub(" ", typed))
        hint = _POSTCODE.search(typed) or re.match(r"2[AB]|\d+", (postcode or "").replace(" ", ""))
        if hint is None:
            return self._codes.get(name, [])
        district = _spelling(f"{name} {hint[0][3:]}")
        codes = self._codes.get(name) or self._codes.get(district, [])
        return [code for code in codes if _postal_department(code) == _postal_department(hint[0])]

    def near(self, typed: str) -> list[str]:
        """The names, with their codes, that `typed` begins or else nearly spells."""
        name = _spelling(_POSTCODE.sub(" ", typed))
        alike = [known for known in self._codes if name and known.startswith(name[0])]
        begun = [known for known in alike if f"{known} ".startswith(f"{name} ")]
        found = begun or difflib.get_close_matches(name, alike, cutoff=0.85)
        codes = [code for known in found for code in self._codes[known]]
        return [self.label(code) for code in codes[:_MOST_SUGGESTED]]

    def label(self, code: str) -> str:
        return f"{self._names[code]} ({code})"
