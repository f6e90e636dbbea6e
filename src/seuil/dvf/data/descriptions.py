"""What the kind and the title of a listing say in words: house or flat, rooms, outbuildings.

The rules are seuil's own heuristics.
"""

import re
from typing import NamedTuple

from seuil.dvf.data.cells import plain_words

_NOUNS = {
    "house": "house|maison(nette)?|villa|pavillon|longere|fermette|chalet|chaumiere",
    # These also name districts and residences, and "ferme" is "fermé" without its accent.
    "estate": "ferme|mas|propriete|demeure|manoir|bastide|chateau|hotel particulier",
    "flat": "flat|appartement|apartment|appart|appt?|apt|studio|studette",
    "annex": "terrain|land|parking|garage|box|cave|bureau|immeuble",
    "other": "local|locaux|bureaux|commerce|fonds|boutique|entrepot|peniche|bateau|house ?boat"
    "|mobile? ?home",
}
_NOUN = re.compile("|".join(rf"\b(?P<{kind}>{nouns})s?\b" for kind, nouns in _NOUNS.items()))
_ROOMS = re.compile(r"\b(?:[tf]|type) ?(\d{1,2})(?:bis)?\b|\b(\d{1,2}) ?(?:pieces?|p)\b")
_LAYOUT = re.compile(rf"{_ROOMS.pattern}|\b(?:duplex|triplex|loft)\b")
_LINKS = (
    "(?: (?:de|du|des|d|la|le|les|l|a|au|aux|sur|une?|tous|toutes|belle|bel|petite?|ancienne))*"
)
_NEAR = "proches?|pres|proximite|a cote|face|au pied|deux pas|derriere|dessus|dans"
# "Proche du château" says where a home is, and "esprit maison" what it is like, not what it is.
_SURROUNDINGS = re.compile(
    rf"\b(?:(?:{_NEAR}|esprit|comme|facon){_LINKS} (?:{_NOUNS['house']}|{_NOUNS['annex']})"
    rf"|(?:{_NEAR}|vue|quartier|secteur|rue|avenue|place|residence){_LINKS} "
    rf"(?:{_NOUNS['estate']}|{_NOUNS['other']})"
    rf"|(?:ancien(?:ne)?s?|ex) (?:{_NOUNS['other']}|{_NOUNS['annex']}))s?\b"
)
_OUTBUILDING = re.compile(
    r"(?<!sans )(?<!ni )(?<!possibilite )(?<!pas de )\b(cave|parking|garage|box)s?\b"
)

COMMERCIAL_LEASE = (
    r"(?i)\b(?:bail commercial|droit au bail|cession de bail|fonds de commerce|murs commerciaux)\b"
)
"""Wherever a listing says this, its price is not that of a vacant home."""

PREMISES_FIRST = (
    r"(?i)^\W*(?:[àa] vendre\W+)?(?:\w+\W+)?(?:local (?:commerci|professionn)|p[ée]niche)"
)
"""A description that opens with these words is about them."""

NEW_BUILD = (
    r"(?i)\b(?:appartement|maison|villa|studio|duplex|logement|programme|r[ée]sidence|immobilier"
    r"|construction|[tf]\d|pi[èe]ce)s? neu(?:f|ve)s?\b|\bvefa\b|[ée]tat futur d.ach[èe]vement"
    r"|\blivraison\b[^.]{0,30}\b20\d\d\b"
)

MERE_MENTION = (
    r"(?i)\b(?:sans|pas d[e'’]|aucune?|ni|hors|comme|proches?|pr[èe]s|proximit[ée]|[àa] c[ôo]t[ée])"
    r"(?:\W+(?:de|du|des|d|la|le|les|l|une?))*[ '’]*(?:\w+ (?:neu(?:f|ve)s?|commercial)\b|vefa\b)"
)
"""What a home lacks or is near to: "sans bail commercial", "proche d'un programme neuf"."""


class Description(NamedTuple):
    #: "house", "flat", "layout" for a mere "T3", which may be either, or `None` for no home.
    kind: str | None
    rooms: int | None
    outbuildings: int | None
    #: Whether the title offers premises, a boat or a parking space, whatever the kind says.
    not_a_home: bool


def describe(kind: str | None, title: str | None, commune: str | None) -> Description:
    """Read a listing's kind, then its title. The `commune`'s name in them is ignored.

    >>> describe("T3", "Proche château, avec cave", None)
    Description(kind='layout', rooms=3, outbuildings=1, not_a_home=False)
    """
    town = " ".join(word for word in plain_words(commune or "") if not word.isdigit())
    kind, title = (_relevant_words(text or "", town) for text in (kind, title))
    text = " ".join(f"{kind} {title}".split())
    found = _ROOMS.search(text)
    rooms = int(found[1] or found[2]) if found else 1 if re.search(r"\bstud[ie]", text) else None
    outbuildings = len(set(_OUTBUILDING.findall(text))) or None
    return Description(_kind(text), rooms, outbuildings, _is_not_a_home(title))


def _relevant_words(text: str, town: str) -> str:
    clauses = (
        f" {' '.join(plain_words(clause))} " for clause in re.split(r"[,;:!/(]| [-–] ", text)
    )
    return "".join(_SURROUNDINGS.sub("", clause.replace(f" {town} ", " ")) for clause in clauses)


def _kind(text: str) -> str | None:
    """The first noun decides. After a layout such as "T3", an annex or an estate does not count.

    >>> [_kind(text) for text in ("t5 maison", "t3 garage ferme", "terrain pour maison")]
    ['house', 'layout', None]
    """
    nouns = list(_NOUN.finditer(text))
    is_flat = any(noun.lastgroup == "flat" for noun in nouns)
    for noun in nouns:
        after_layout = _LAYOUT.search(text[: noun.start()])
        if noun.lastgroup in ("house", "flat"):
            return noun.lastgroup
        if noun.lastgroup == "estate" and not after_layout:
            return "flat" if is_flat else "house"
        if noun.lastgroup == "other" or not after_layout:
            return None
    return "layout" if _LAYOUT.search(text) else None


def _is_not_a_home(title: str) -> bool:
    """Whether a title's first noun is not a home, or it starts with an annex and names no home."""
    nouns = list(_NOUN.finditer(title))
    if not nouns or _LAYOUT.search(title[: nouns[0].start()]):
        return False
    only_annexes = all(noun.lastgroup == "annex" for noun in nouns) and not _LAYOUT.search(title)
    is_annex = only_annexes and title.split()[0] in ("parking", "garage", "box", "cave", "bureau")
    return is_annex or nouns[0].lastgroup == "other"
