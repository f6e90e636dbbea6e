"""Simulated typing of real street names, written apart from the code that matches them."""

import random
import re

from seuil.dvf.data.addresses import Streets

WAYS = {
    "RUE": ["rue", "rue", "Rue", "r."],
    "AV": ["avenue", "av.", "av", "Ave"],
    "BD": ["boulevard", "bd", "Bld", "blvd"],
    "ALL": ["allée", "allee", "all."],
    "RTE": ["route", "rte"],
    "IMP": ["impasse", "imp."],
    "PL": ["place", "pl."],
    "CHE": ["chemin", "ch.", "chem."],
    "PAS": ["passage"],
    "SQ": ["square"],
    "CRS": ["cours"],
    "VEN": ["venelle"],
    "FG": ["faubourg"],
    "ESP": ["esplanade"],
    "RLE": ["ruelle"],
    "RPT": ["rond-point"],
}
IN_FULL = {
    "ST": "Saint",
    "STE": "Sainte",
    "GAL": "Général",
    "MAL": "Maréchal",
    "LT": "Lieutenant",
    "CDT": "Commandant",
    "DOC": "Docteur",
    "CAP": "Capitaine",
    "GDE": "Grande",
    "ONZE": "11",
    "RESIST": "de la Résistance",
    "ANC.": "ancienne",
    "DOCTEUR": "Dr",
    "GENERAL": "Gal",
}
AROUND = [
    *["{number} {street}"] * 4,
    "{number}, {street}",
    "{street}",
    "{number} {street}, 44000 {commune}",
    "{number} {street} {commune}",
    "Résidence Les Pins, bât. B, {number} {street}",
    "n° {number} {street} - Appt 12",
]
NUMBERS = {"12": "12", "3": "3", "12 bis": "12B", "7bis": "7B", "140 ter": "140T", "5 B": "5B"}


def typed(name, commune, draw):
    """An address in that street, and its number as DVF writes it."""
    first, *words = re.sub(r" ?\(R.*", "", name).split()
    words = [draw.choice(WAYS.get(first, [first])), *(IN_FULL.get(word, word) for word in words)]
    if draw.random() < 0.15:
        words = [word for word in words if word not in ("DE", "DU", "DES", "LA")]
    longest = max(range(len(words)), key=lambda at: len(words[at]))
    if draw.random() < 0.25 and len(word := words[longest]) > 4 and word.isalpha():
        at = draw.randrange(1, len(word) - 1)
        slips = [
            word[at + 1],
            word[at] * 2 + word[at + 1],
            word[at + 1] + word[at],
            "E" + word[at + 1],
        ]
        words[longest] = word[:at] + draw.choice(slips) + word[at + 2 :]
    street = re.sub(r"\b([LD]) ", draw.choice([r"\1'", r"\1’"]), " ".join(words))
    street = draw.choice([str.lower, str.title, str.upper])(street)
    street = re.sub("e", lambda _: draw.choice("eeeeéè"), street)
    form, number = draw.choice(AROUND), draw.choice(list(NUMBERS))
    expected = NUMBERS[number] if "{number}" in form else None
    return form.format(number=number, street=street, commune=commune), expected


def placements(streets, *, absent, seed=0):
    """For an address in each street: "right", "wrong" or "none". It may be `absent`."""
    draw = random.Random(seed)
    for (commune,), rows in streets.group_by("nom_commune", maintain_order=True):
        names = rows["adresse_nom_voie"].to_list()
        # DVF respells some streets between releases, and keeps their code.
        code = {name: re.sub(r"\W", "", name) for name in names}
        for fold in range(10 if absent else 1):
            asked = [n for n in names if not absent or sum(code[n].encode()) % 10 == fold]
            hidden = set(asked) if absent else set()
            known = Streets(commune, [(code[name], name) for name in names if name not in hidden])
            for name in asked:
                address, expected = typed(name, commune, draw)
                number, codes = known.find(address)
                if len(codes) != 1:
                    yield "none"
                else:
                    yield "right" if (number, codes[0]) == (expected, code[name]) else "wrong"
