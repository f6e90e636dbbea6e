"""The names of periods inside a sentence: "July 2025" for "2025-07"."""

import re

from seuil.presentation.text.words import Words

_FORMS = {
    "hour": r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d) (?P<hour>\d\d:00)",
    "day": r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)",
    "week": r"(?P<year>\d{4})-W0?(?P<number>\d+)",
    "month": r"(?P<year>\d{4})-(?P<month>\d\d)",
    "quarter": r"(?P<year>\d{4})-Q(?P<number>\d)",
    "year": r"(?P<year>(?:19|20)\d\d)",
    "value": r"(?P<number>.*)",
}


def _read(label: str, words: Words) -> tuple[str, str]:
    """The kind of a period, and its name."""
    matches = ((kind, re.fullmatch(form, label)) for kind, form in _FORMS.items())
    kind, fields = next((kind, match.groupdict()) for kind, match in matches if match)
    if "month" in fields:
        fields["month"] = words("dvf.months").split()[int(fields["month"]) - 1]
    if "day" in fields:
        fields["day"] = words("periods.first-day") if fields["day"] == "01" else int(fields["day"])
    return kind, words(f"periods.name-{kind}", **fields)


def period_in_words(label: str, words: Words) -> str:
    """The name of a period; for several that were merged, that of the first.

    >>> period_in_words("2025-07", Words()), period_in_words("2025-07-01", Words("fr"))
    ('July 2025', 'le 1er juillet 2025')
    """
    return _read(label.partition(" – ")[0], words)[1]


def span_in_words(first: str, last: str, words: Words) -> str:
    """When something happened.

    >>> span_in_words("2024-06", "2024-06", Words()), span_in_words("3", "5", Words())
    ('in June 2024', 'from period 3 to period 5')
    """
    (kind, start), (_, end) = (
        _read(label, words) for label in (first.partition(" – ")[0], last.rpartition(" – ")[2])
    )
    if start != end:
        return words("periods.in-several", first=start, last=end)
    form = {"day": "on", "hour": "on", "month": "in", "year": "in"}.get(kind, "during")
    return words(f"periods.{form}-one", first=start)
