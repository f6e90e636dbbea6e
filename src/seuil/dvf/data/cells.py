"""Helpers for both sales and listings: normalised words, and the plausible range of numbers."""

import re
import unicodedata

PLAUSIBLE = {"land": (0, 10**9), "longitude": (-180, 180), "latitude": (-90, 90)}
_ORDINAL = re.compile(r"0*(\d+)(?:er|ere|e|eme)?")


def plain_words(text: str) -> list[str]:
    """The words of `text`, without case, accents or punctuation."""
    spelled = unicodedata.normalize("NFKD", text.casefold().replace("œ", "oe"))
    return re.findall("[a-z0-9]+", re.sub("[\u0300-\u036f]", "", spelled))


def cardinal(word: str) -> str:
    """A plain word, or its number if it is one.

    >>> [cardinal(word) for word in ("02", "1er", "11eme", "rue")]
    ['2', '1', '11', 'rue']
    """
    return found[1] if (found := _ORDINAL.fullmatch(word)) else word
