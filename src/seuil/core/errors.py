"""The error that invalid input raises, and the validation of common options."""

from collections.abc import Collection, Mapping
from typing import Any

#: Control characters other than the newline, and the marks that reverse the direction of text.
_CONTROLS = {
    code: repr(chr(code))[1:-1]
    for code in (*range(10), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F))
} | {code: f"\\u{code:x}" for code in range(0x2066, 0x206A)}


def printable(text: str) -> str:
    """Escape the control characters of a text, so that a terminal does not interpret them."""
    return text.translate(_CONTROLS)


class InputError(ValueError):
    """The error for invalid input. Its message gives the cause and how to correct it.

    See Also
    --------
    SeuilWarning : The warning for a result that is probably unintended.

    Examples
    --------
    >>> import seuil
    >>> try:
    ...     seuil.evaluate(["A", "B"], [0.2, 0.9])
    ... except seuil.InputError as error:
    ...     print(str(error).split(". ")[1])
    Pass pos_label='A' or pos_label='B'.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(printable(message))


class SeuilWarning(UserWarning):
    """The warning for a call that succeeded, but whose result is probably unintended.

    See Also
    --------
    InputError : The error for invalid input.

    Examples
    --------
    >>> import seuil, warnings
    >>> with warnings.catch_warnings(action="error", category=seuil.SeuilWarning):
    ...     pass  # here, each of seuil's warnings is raised
    """


def check_share(value: float, name: str) -> None:
    """Validate a number from 0 to 1. For a percentage, the error suggests the fraction."""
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
    """Validate a confidence level, which must be at least 0.5 and less than 1."""
    check_share(confidence_level, name)
    if not 0.5 <= confidence_level <= 0.999999:
        raise InputError(
            f"{name}={confidence_level:g} is out of range. It is the chance of being right, from "
            f"0.5 to 0.999999: write, for example, {name}=0.95."
        )


def check_name(
    name: Any, known: Collection[str], what: str, synonyms: Mapping[str, str] | None = None
) -> None:
    """Refuse an unknown name, and suggest the nearest of those known or of their `synonyms`."""
    if name not in known:
        from difflib import get_close_matches

        others = [other for other, own in (synonyms or {}).items() if own in known]
        near = get_close_matches(str(name).lower(), [*map(str, known), *others], n=1)
        hint = f' Did you mean "{near[0]}"?' if near else ""
        raise InputError(
            f"Unknown {what} {name!r}.{hint} Choose among {', '.join(map(str, known))}."
        )
