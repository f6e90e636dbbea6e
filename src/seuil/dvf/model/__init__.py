"""From sales to features, studies and the values of listings."""

from pkgutil import resolve_name
from typing import Any


def present(function: str, *args: Any, **options: Any) -> Any:
    """Call a `function` of `seuil.dvf.report`, as "page.study_report": the one way up to it."""
    return resolve_name(f"seuil.dvf.report.{function}")(*args, **options)
