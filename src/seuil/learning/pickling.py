"""Pickles that are the same before and after a model has made predictions."""

from dataclasses import fields
from typing import Any


class PickledWithoutCaches:
    """A dataclass whose pickle holds its fields, and none of its cached properties."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
