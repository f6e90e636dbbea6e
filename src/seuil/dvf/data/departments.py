"""The départements that DVF covers, and their codes as people type them."""

import re
from collections.abc import Iterable

from seuil.core.errors import InputError

Departments = str | int | Iterable[str | int]

# 00 is the first simulated one.
_CODE = re.compile(r"[01]\d|2[1-9AB]|[3-8]\d|9[0-5]|97[1-46]")
_NOT_COVERED = {"57": "Moselle", "67": "Bas-Rhin", "68": "Haut-Rhin", "976": "Mayotte"}


def department_codes(departments: Departments) -> list[str]:
    """Each code once, as DVF writes it.

    >>> department_codes([1, "2a", "44,49", 44])
    ['01', '2A', '44', '49']
    """
    given = [departments] if isinstance(departments, str | int) else departments
    return list(dict.fromkeys(_code(part) for item in given for part in str(item).split(",")))


def _code(given: str) -> str:
    code = given.strip().upper().zfill(2)
    if code in _NOT_COVERED:
        raise InputError(
            f"DVF does not cover département {code} ({_NOT_COVERED[code]}): sales in Alsace, "
            "Moselle and Mayotte are not published. Leave it out."
        )
    if not given.strip() or not _CODE.fullmatch(code):
        raise InputError(
            f'"{given}" is not a département that DVF covers. '
            "Give its code: 01 to 95, 2A or 2B for Corsica, or 971 to 974."
        )
    return code
