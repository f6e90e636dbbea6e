"""The text of errors and warnings about the user's tables, in English and in French.

Each message is written once for each language, in `messages.toml`. The library speaks English. A
command sets the language for its whole process, so that the functions that read tables need no
language argument.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_language = "en"


def set_language(lang: str) -> None:
    """Give later messages in this language, in every thread."""
    global _language
    _language = lang


@contextmanager
def language_restored() -> Iterator[None]:
    """Undo, on leaving, any call to `set_language`."""
    before = _language
    try:
        yield
    finally:
        set_language(before)


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """Every message, by key and then by language."""
    import tomllib
    from importlib.resources import files

    return tomllib.loads((files("seuil.core") / "messages.toml").read_text("utf-8"))


def message(key: str, /, **values: Any) -> str:
    """A message with its fields filled in. The values are never read as templates.

    >>> message("and-more", count=1200)
    ' and 1,200 more'
    """
    return catalogue()[key][_language].format_map({n: _Field(v) for n, v in values.items()})


class _Field:
    """A value that takes French separators when it is formatted as a number."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __repr__(self) -> str:
        return repr(self._value)

    def __format__(self, spec: str) -> str:
        text = format(self._value, spec)
        if spec and _language == "fr":
            return text.replace(",", "\u202f").replace(".", ",")
        return text
