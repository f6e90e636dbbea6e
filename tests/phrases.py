"""Test that a text holds a phrase by the phrase's key, so that rewording it breaks no test."""

import re
from string import Formatter

from seuil.presentation.text.words import Words, phrases


def says(text, key, lang="en", **values):
    """Whether `text` holds the phrase `key`.

    A field that is not in `values` may hold anything. `rate__hits` gives the field `{rate.hits}`.
    """
    topic, _, name = key.partition(".")
    words, pattern = Words(lang), ""
    for literal, field, spec, _ in Formatter().parse(phrases(topic)[name][lang]):
        pattern += re.escape(literal)
        if (name := (field or "").replace(".", "__")) in values:
            shown = words.format(f"{{0:{spec}}}", values[name], noun="row", nouns="rows")
            pattern += re.escape(shown)
        elif field is not None:
            pattern += ".*?"
    return re.search(pattern.removeprefix(".*?"), text) is not None
