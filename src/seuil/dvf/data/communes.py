"""Communes as people type them. One is matched exactly or not at all; near names are suggested."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import polars as pl
from rapidfuzz import fuzz, process

from seuil.dvf.data.cells import cardinal, plain_words
from seuil.dvf.data.layouts import department_of
from seuil.dvf.data.mergers import insee_table

_FILLERS = {"le", "la", "les", "l", "arrondissement", "arr", "cedex"}
_SHORT = {"st": "saint", "ste": "sainte", "s": "sur"}
_POSTCODE = re.compile(r"\b\d{5}\b|(?<=\()(?:\d{2,3}|2[AB])(?=\))")
_MOST_SUGGESTED = 3


def _spelling(name: str) -> str:
    """A commune's name, normalised so that its usual spellings are equal.

    >>> _spelling("St-Brévin-les-Pins") == _spelling("SAINT BREVIN LES PINS")
    True
    >>> _spelling("Paris 2e Arrondissement"), _spelling("PARIS 02")
    ('paris 2', 'paris 2')
    """
    words = map(cardinal, plain_words(name))
    return " ".join(_SHORT.get(word, word) for word in words if word not in _FILLERS)


def _postal_department(code: str) -> str:
    """The département of a postcode or an INSEE code, as the post numbers it.

    >>> [_postal_department(code) for code in ("1250", "1", "2A004", "20000", "97400")]
    ['01', '01', '20', '20', '974']
    """
    digits = re.sub("^2[AB]", "20", code.zfill(5 if len(code) > 3 else 2))
    return digits[: 3 if digits.startswith("97") else 2]


class Communes:
    """The communes that `names` lists by INSEE code.

    The `sales` give their postcodes, and mergers that are newer than `former_communes.csv`.
    """

    def __init__(self, names: Mapping[str, str], sales: pl.DataFrame) -> None:
        self._names = names
        self._postcodes = set(sales.select("commune", "postcode").unique().iter_rows())
        self._current: dict[str, list[str]] = defaultdict(list)
        for code, name in sorted(names.items()):
            self._current[_spelling(name)].append(code)

        former = insee_table("former_communes")
        renamed = sales.select("commune", old_commune="commune", old_commune_name="commune_name")
        former = pl.concat([former, sales.select(former.columns), renamed]).unique()
        self._former: dict[str, list[str]] = defaultdict(list)
        for code, *old in (
            former.filter(pl.col("commune").is_in(list(names))).sort("commune").rows()
        ):
            for known in filter(None, old):
                self._former[known if known[0].isdigit() else _spelling(known)].append(code)

    def find(self, typed: str, postcode: str | None = None) -> list[str]:
        """The codes of the communes that `typed` is, or was, the INSEE code or the name of.

        A postcode or a département, given apart or beside the name, rules out the namesakes of
        other départements, and gives the arrondissement of Paris, Lyon or Marseille. With a
        commune's own postcode, the first words of its name are enough.
        """
        if (code := typed.removesuffix(".0").upper().zfill(5)) in self._names:
            return [code]
        name = _spelling(_POSTCODE.sub(" ", typed))
        former = sorted(set(self._former.get(name or code, [])))
        found = _POSTCODE.search(typed) or re.match(r"2[AB]|\d+", (postcode or "").replace(" ", ""))
        if found is None:
            return self._current.get(name) or former

        def served(codes: list[str]) -> list[str]:
            return [code for code in codes if (code, found[0].zfill(5)) in self._postcodes]

        district = _spelling(f"{name} {found[0][3:]}")
        for codes in (self._current.get(name) or self._current.get(district, []), former):
            if same := [c for c in codes if _postal_department(c) == _postal_department(found[0])]:
                return served(same) or same
        return served(self._begun(name))

    def near(self, typed: str) -> list[str]:
        """The names, with their codes, that `typed` begins or else nearly spells."""
        name = _spelling(_POSTCODE.sub(" ", typed))
        close = process.extract(name, list(self._current), scorer=fuzz.ratio, score_cutoff=85)
        codes = self._begun(name) or [code for known, *_ in close for code in self._current[known]]
        return [self.label(code) for code in codes[:_MOST_SUGGESTED]]

    def label(self, code: str) -> str:
        return f"{self._names[code]} ({code})"

    def _begun(self, name: str) -> list[str]:
        begun = (codes for known, codes in self._current.items() if known.startswith(f"{name} "))
        return [code for codes in begun for code in codes]


def departments_of(typed: str, postcode: str | None) -> set[str]:
    """The départements where a commune may be, from its postcode or else from its name.

    >>> departments_of("44000 Nantes", None), departments_of("Ajaccio", "20000")
    ({'44'}, {'2A'})
    """
    found = _POSTCODE.search(f"{typed} {postcode}")
    # Both départements of Corsica have postcodes that start with 20.
    if found and (department := _postal_department(found[0])) != "20":
        return {department}
    codes = pl.Series(all_communes().find(typed, postcode), dtype=pl.String)
    return set(pl.select(department_of(pl.lit(codes))).to_series())


@cache
def all_communes() -> Communes:
    """Every commune of France, to distinguish a commune that has no sales from a misspelt name."""
    columns = ("commune", "commune_name", "postcode", "old_commune", "old_commune_name")
    no_sales = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    return Communes(dict(insee_table("communes").iter_rows()), no_sales)
