"""Addresses as people type them, matched with streets as DVF spells them.

The rules are seuil's own heuristics. A wrong street is worse than none, so doubtful matches fail.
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
    "commandant=cdt=cmdt capitaine=cne=cap colonel=col lieutenant=lt amiral abbe monseigneur=mgr "
    "sergent=sgt adjudant=adj"
)
#: Words that distinguish neighbouring streets, so they are never taken for a first name.
_QUALIFIERS = _variants(
    "saint=st sainte=ste grand=gd=gr grande=gde petit=pt petite=pte haut=ht haute=hte bas basse "
    "vieux vieille ancien ancienne neuf neuve"
)
_SPELLINGS = (
    _variants("faubourg=fg=fbg chemin=che=chem route=rte avenue=av boulevard=bd place=pl")
    | _TITLES
    | _QUALIFIERS
    | _variants(
        "residence=res lotissement=lot domaine=dom hameau=ham villa=vla village=vge "
        "croix=cx chateau=cht regiment=rgt=regt division=div infanterie=inf "
        "1=premier=premiere=ier=i 2=deux=ii=deuxieme 3=trois=iii=troisieme 4=quatre=iv=quatrieme "
        "5=cinq=cinquieme 6=six=sixieme 7=sept=septieme 8=huit=huitieme 9=neuvieme 10=dix=dixieme "
        "11=onze=onzieme 12=douze=douzieme 13=treize=xiii=treizieme 14=quatorze=xiv=quatorzieme "
        "15=quinze=xv=xve=xveme=quinzieme 16=seize=xvi=seizieme 20=vingt=vingtieme 30=trente "
        "50=cinquante"
    )
)
_NOTRE_DAME = re.compile(r"\b(?:n ?d|n dame)\b")
#: DVF also writes "PTE" for "porte" and "PT" for "pont".
_SECOND_MEANINGS = {"PTE": "PORTE", "PT": "PONT"}
#: Abbreviations that are no word by themselves, so can be written in full anywhere in a name.
_IN_FULL = _variants(
    "saint=st sainte=ste général=gal=gnl docteur=dr=doct professeur=prof président=pdt "
    "commandant=cdt=cmdt capitaine=cne lieutenant=lt monseigneur=mgr sergent=sgt adjudant=adj "
    "grand=gd grande=gde haut=ht haute=hte faubourg=fg=fbg chemin=che=chem route=rte avenue=av "
    "boulevard=bd croix=cx régiment=rgt=regt résidence=res hameau=ham villa=vla village=vge"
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
    """A street's name, normalised so that its usual spellings are equal."""

    way: str
    words: tuple[str, ...]
    #: The one that follows the way. A person's name has none: "rue Victor Hugo".
    article: str
    #: With its articles and no spaces, since "La Fayette" is also written "Lafayette".
    unspaced: str

    @property
    def letters(self) -> str:
        return "".join(self.words)


def _name(text: str) -> _Name:
    """The type of way and the significant words of a street's name.

    >>> _name("Bd du Onze-Novembre") == _name("boulevard du 11 novembre")
    True
    """
    spelled = " ".join(plain_words(_ASIDE.sub("", text))).replace("rond point", "rpt")
    words = _NOTRE_DAME.sub("notre dame", spelled).split()
    way = _WAYS[words.pop(0)] if len(words) > 1 and words[0] in _WAYS else ""
    article = words[0] if words and words[0] in _ARTICLES else ""
    words = [_SPELLINGS.get(word, word) for word in map(cardinal, words)]
    return _Name(way, tuple(w for w in words if w not in _ARTICLES), article, "".join(words))


def readable(street: str) -> str:
    """A street's name as DVF spells it, for a reader.

    >>> readable("BD DE L EGALITE"), readable("LA NOE")
    ("Boulevard de l'Egalite", 'La Noe')
    >>> readable("RUE DU FBG ST-DENIS"), readable("AV DU MAL FOCH"), readable("RUE N D DE PITIE")
    ('Rue du Faubourg Saint-Denis', 'Avenue du Maréchal Foch', 'Rue Notre-Dame de Pitie')
    """
    text = _NOTRE_DAME.sub("notre-dame", street.lower().replace("'", " "))
    text = re.sub(
        r"\bdu doc (?=\w)", "du docteur ", re.sub(r"(?<=du )mal (?=\w)", "maréchal ", text)
    )
    first, *others = re.sub(r"\w+", lambda w: _IN_FULL.get(w[0], w[0]), text).split() or [""]
    words = [word if word in _ARTICLES or word[0].isdigit() else word.title() for word in others]
    way = _WAYS.get(first, first).replace("allee", "allée").replace("rondpoint", "rond-point")
    return re.sub(r"\b([Lld]) ", r"\1'", " ".join([way.title(), *words]))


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
    # If the address names a street, do not fall back on the name of a residence or a hamlet.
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
            second = " ".join(_SECOND_MEANINGS.get(word, word) for word in text.split())
            for name in map(_name, dict.fromkeys([text, second])):
                if name not in self._codes:
                    self._by_letters[name.letters].append(name)
                self._codes[name].add(code)

    def find(self, address: str) -> tuple[str | None, list[str]]:
        """The number in an address, as DVF writes it, and the codes of the streets of that name.

        >>> streets = Streets("Nantes", [("0420", "BD DE L EGALITE"), ("0421", "RUE DES LILAS")])
        >>> streets.find("12 bis, bd de l'Égalité"), streets.find("3 impasse des Lilas")
        (('12B', ['0420']), (None, []))
        """
        readings = [(number, _name(text)) for number, text in _readings(address, self._commune)]
        for match in (self._exact, self._respaced, self._misspelt, self._shortened):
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

    def _respaced(self, typed: _Name) -> list[_Name]:
        """The names that differ by spaces alone. "Faubourg X" is also "rue du Faubourg X"."""
        same = {(typed.way, typed.unspaced)}
        if typed.way == "faubourg":
            same.add(("rue", f"dufaubourg{typed.unspaced}"))
        return [name for name in self._codes if (name.way, name.unspaced) in same]

    @cached_property
    def _spelled(self) -> dict[_Name, str]:
        return {name: name.way + name.letters for name in self._codes}

    def _misspelt(self, typed: _Name) -> list[_Name]:
        """The nearest names, within one typing error, or two in a long name."""
        typos = (len(typed.letters) >= 4) + (len(typed.letters) >= 14)
        spelled, digits = typed.way + typed.letters, re.sub(r"\D", "", typed.letters)
        found = process.extract(spelled, self._spelled, scorer=OSA.distance, score_cutoff=typos)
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
    """Whether two names end alike, and the longer only adds a title or a first name."""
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
