"""Checks for the options that many calls share."""

from collections.abc import Collection
from typing import Any

from seuil.core.errors import InputError


def check_share(value: float, name: str) -> None:
    """Refuse what is not a number from 0 to 1, and spell a percentage out."""
    if not hasattr(value, "__float__"):
        raise InputError(f"{name} must be a number from 0 to 1, such as 0.7, not {value!r}.")
    if not 0 <= value <= 1:
        example = f"for {value:g}%, write" if 1 < value <= 100 else "write, for example,"
        right = value / 100 if 1 < value <= 100 else 0.7
        raise InputError(
            f"{name}={value:g} is out of range. It is a share from 0 to 1: "
            f"{example} {name}={right:g}."
        )


def check_confidence(confidence_level: float, name: str = "confidence_level") -> None:
    """Refuse a level that is no probability, or that promises nothing or everything."""
    check_share(confidence_level, name)
    if not 0.5 <= confidence_level <= 0.999999:
        raise InputError(
            f"{name}={confidence_level:g} is out of range. It is the chance of being right, from "
            f"0.5 to 0.999999: write, for example, {name}=0.95."
        )


def check_name(name: Any, known: Collection[str], what: str) -> None:
    """Refuse an unknown name, and suggest the nearest."""
    if name not in known:
        from difflib import get_close_matches

        near = get_close_matches(str(name).lower(), map(str, known), n=1)
        hint = f' Did you mean "{near[0]}"?' if near else ""
        raise InputError(
            f"Unknown {what} {name!r}.{hint} Choose among {', '.join(map(str, known))}."
        )
