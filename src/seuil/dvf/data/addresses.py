"""Addresses as people type them, matched with streets as DVF spells them.

The rules are seuil's own heuristics. A wrong street costs more than none, so a doubt gives none.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from seuil.dvf.data.cells import cardinal, plain_words


def _variants(table: str) -> dict[str, str]:
    """Each spelling of "word=short=shorter other=..." to the first of its group."""
    groups = [group.split("=") for group in table.split()]
    return {spelling: group[0] for group in groups for spelling in group}


_WAYS = _variants(
    "rue=r avenue=av=ave boulevard=bd=bld=blvd=bvd=boul allee=all=allees impasse=imp route=rte "
    "place=pl chemin=che=chem=ch quai=qu passage=pas=pass square=sq cours=crs venelle=ven "
    "faubourg=fg=fbg esplanade=esp ruelle=rle rondpoint=rpt mail promenade=prom sentier=sen "
    "traverse=tra montee=mte corniche=cor chaussee=chs voie quartier=qua"
)
_TITLES = _variants(
    "general=gal=gen=gnl marechal=mal docteur=dr=doc=doct professeur=prof=pr president=pdt "
    "commandant=cdt=cmdt capitaine=cne=cap colonel=col lieutenant=lt amiral abbe monseigneur=mgr"
)
#: Words that tell a street from its neighbour, so are never taken for a first name.
_QUALIFIERS = _variants(
    "saint=st sainte=ste grand=gd=gr grande=gde petit=pt petite=pte haut=ht haute=hte bas basse "
    "vieux vieille ancien ancienne neuf neuve"
)
_SPELLINGS = (
    _TITLES
    | _QUALIFIERS
    | _variants(
        "residence=res lotissement=lot domaine=dom hameau=ham villa=vla village=vge "
        "1=premier=premiere=ier=i 2=deux=ii 3=trois=iii 4=quatre=iv=quatrieme 5=cinq 6=six 7=sept "
        "8=huit 10=dix 11=onze 12=douze 14=quatorze=xiv 20=vingt 30=trente 50=cinquante"
    )
)
_ARTICLES = {"de", "du", "des", "d", "la", "le", "les", "l", "et", "au", "aux"}

_NUMBER = r"(?:n o?\s?|no )?(?P<number>\d{1,4})(?: ?(?P<suffix>bis|ter|quater|[a-fqt])\b)?"
# Of "12-14" and "12 et 14", the first counts.
_NUMBERED = rf"(?:{_NUMBER}(?: (?:et |a )?\d{{1,4}})? )?"
_WITH_WAY = re.compile(rf"(?:^| ){_NUMBERED}(?P<street>(?:{'|'.join(_WAYS)}) .+)")
_WITHOUT_WAY = re.compile(rf"{_NUMBERED}(?:lieu ?dit |ld )?(?P<street>.+)")
_NUMBER_LAST = re.compile(rf"(?P<street>.+?) {_NUMBER}")
_COMPLEMENT = re.compile(
    r"\b(?:(?:bat|batiment|appt?|apt|appart|appartement|esc|escalier) (?:n o? ?)?\w{1,4}"
    r"|\d+(?:e|er|eme) etage|etage \d+|rdc)\b"
)
_BREAK = re.compile(r"(?<!\d),|,(?!\s*(?:bis|ter))|[;\n]|\s[-–]\s")
_POSTCODE_ON = re.compile(r"(?<=\D)\b\d{5}\b.*", re.DOTALL)
_ASIDE = re.compile(r"\([^)]*\)?\s*$")
_LONGEST = 200


class _Name(NamedTuple):
    """What stays of a street's name however it is typed."""

    way: str
    words: tuple[str, ...]
    #: The one that follows the way. A person's name has none: "rue Victor Hugo".
    article: str

    @property
    def letters(self) -> str:
        return "".join(self.words)


def _name(text: str) -> _Name:
    """The way and the telling words of a street's name.

    >>> _name("Bd du Onze-Novembre") == _name("boulevard du 11 novembre")
    True
    """
    words = plain_words(_ASIDE.sub("", text).lower().replace("rond point", "rpt"))
    way = _WAYS[words.pop(0)] if len(words) > 1 and words[0] in _WAYS else ""
    article = words[0] if words and words[0] in _ARTICLES else ""
    plain = map(cardinal, words)
    return _Name(way, tuple(_SPELLINGS.get(w, w) for w in plain if w not in _ARTICLES), article)


def readable(street: str) -> str:
    """A street's name as DVF spells it, for a reader.

    >>> readable("BD DE L EGALITE"), readable("LA NOE")
    ("Boulevard de l'Egalite", 'La Noe')
    """
    first, *others = street.lower().replace("'", " ").split() or [""]
    words = [word if word in _ARTICLES else word.title() for word in others]
    way = _WAYS.get(first, first).replace("allee", "allée").replace("rondpoint", "rond-point")
    return re.sub(r"\b([Lld]) ", r"\1'", " ".join([way.capitalize(), *words]))


def _readings(address: str, commune: str) -> Iterator[tuple[str | None, str]]:
    """Each number and street that an address may give, the likeliest first."""
    text = _ASIDE.sub("", _POSTCODE_ON.sub(" ", address[:_LONGEST].replace("°", " ")))
    parts = [
        _COMPLEMENT.sub("", " ".join(plain_words(part))).split() for part in _BREAK.split(text)
    ]
    # A comma after the number breaks nothing.
    joined = re.sub(rf"(^|,)({_NUMBER}),", r"\1\2 ", ",".join(" ".join(p) for p in parts if p))
    town = " " + " ".join(plain_words(commune))
    in_town = re.compile(rf"(?: a)?{town}(?: france)?$")
    lines = dict.fromkeys(x for line in joined.split(",") for x in (line, in_town.sub("", line)))
    # Beside a street, the name of a residence or a hamlet is no second chance.
    with_way = [(line, found) for line in lines if (found := _WITH_WAY.search(line))]
    numbered = [line for line, found in with_way if found["number"] or not found.start()]
    for line in numbered or lines:
        found = _WITH_WAY.search(line) if numbered else _WITHOUT_WAY.fullmatch(line)
        if found and not found["number"] and (last := _NUMBER_LAST.fullmatch(found["street"])):
            yield None, found["street"]
            found = last
        if found and f" {found['street']}" != town:
            number = found["number"] and f"{int(found['number'])}{(found['suffix'] or '')[:1]}"
            yield number and number.upper(), found["street"]


class Streets:
    """The streets of one commune, from each one's code and name."""

    def __init__(self, commune: str, streets: Iterable[tuple[str, str]]) -> None:
        self._commune = commune
        self._codes: dict[_Name, set[str]] = defaultdict(set)
        self._by_letters: dict[str, list[_Name]] = defaultdict(list)
        for code, text in streets:
            if (name := _name(text)) not in self._codes:
                self._by_letters[name.letters].append(name)
            self._codes[name].add(code)

    def find(self, address: str) -> tuple[str | None, list[str]]:
        """The number in an address, as DVF writes it, and the codes of the streets of that name.

        >>> streets = Streets("Nantes", [("0420", "BD DE L EGALITE"), ("0421", "RUE DES LILAS")])
        >>> streets.find("12 bis, bd de l'Égalité"), streets.find("3 impasse des Lilas")
        (('12B', ['0420']), (None, []))
        """
        readings = [(number, _name(text)) for number, text in _readings(address, self._commune)]
        for match in (self._exact, self._misspelt, self._shortened):
            for number, typed in readings:
                if typed.words and (names := match(typed)):
                    names = [name for name in names if name.article == typed.article] or names
                    return number, sorted({code for name in names for code in self._codes[name]})
        return None, []

    def _exact(self, typed: _Name) -> list[_Name]:
        """With no way typed, a hamlet comes first. "La Noë" is never taken for "rue de la Noë"."""
        same = self._by_letters.get(typed.letters, [])
        wayless = [name for name in same if not typed.way and name.article == typed.article]
        return [name for name in same if name.way == typed.way] or wayless

    @cached_property
    def _spelled(self) -> dict[_Name, str]:
        return {name: name.way + name.letters for name in self._codes}

    def _misspelt(self, typed: _Name) -> list[_Name]:
        """The nearest names, at one slip of the keyboard, or two in a long name."""
        slips = (len(typed.letters) >= 4) + (len(typed.letters) >= 14)
        spelled, digits = typed.way + typed.letters, re.sub(r"\D", "", typed.letters)
        found = process.extract(spelled, self._spelled, scorer=OSA.distance, score_cutoff=slips)
        return [
            name
            for _, distance, name in found
            if distance == found[0][1]
            and typed.way in ("", name.way)
            and re.sub(r"\D", "", name.letters) == digits
        ]

    def _shortened(self, typed: _Name) -> list[_Name]:
        """The names that differ by a title, a first name, or words that were cut short."""
        return [
            name
            for name in self._codes
            if typed.way
            and name.way == typed.way
            and name.words
            and name.words[-1][:3] == typed.words[-1][:3]
            and _same_but_shorter(*sorted((typed, name), key=lambda each: len(each.words)))
        ]


def _same_but_shorter(short: _Name, long: _Name) -> bool:
    """Whether two names agree from their end, and what begins only the longer is of no account."""
    extra = long.words[: len(long.words) - len(short.words)]
    titled = bool(extra) and extra[0] in _TITLES
    first_names = extra[titled:]
    personal = titled or not (short.article or long.article)
    if extra and (not personal or len(first_names) > 1 or _QUALIFIERS.keys() & first_names):
        return False
    pairs = list(zip(short.words, long.words[len(extra) :], strict=True))
    cut = [sorted(pair, key=len) for pair in pairs if pair[0] != pair[1]]
    # "Rue Martin" is not "rue Martineau": some word must be whole.
    return len(cut) < len(pairs) and all(
        whole.startswith(start) and whole.isalpha() and len(whole) > len(start) + 1
        for start, whole in cut
    )
