"""What the rows of a slice have in common."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

from seuil.core.result import present

Kind = Literal["number", "integer", "date", "category", "boolean"]


@dataclass(frozen=True)
class Condition:
    """A feature takes one of `values`, or lies from `low` up to, but without, `high`."""

    _topic = "findings"
    feature: str
    kind: Kind
    values: tuple[Any, ...] = ()
    #: `None` leaves that end open.
    low: Any = None
    high: Any = None
    #: Whether it also holds for a missing value.
    missing: bool = False
    #: Whether it stands for the categories that are too rare to be listed.
    others: bool = False

    def plain(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""

        def value(item: Any) -> Any:
            return item.isoformat() if isinstance(item, dt.date) else item

        fields = {name: value(item) for name, item in vars(self).items()}
        return fields | {"values": [value(item) for item in self.values]}

    def __str__(self) -> str:
        return str(present("describe", self))
