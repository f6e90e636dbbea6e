"""What every result can do: print itself, give a table, and reach `presentation` to be shown."""

from __future__ import annotations

import dataclasses
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import polars as pl

#: Why a figure can be undefined, by code.
REASONS = {
    "no-positives": "there are no positives",
    "no-negatives": "there are no negatives",
    "nothing-flagged": "no row is flagged",
    "everything-flagged": "every row is flagged",
    "not-probabilities": "some scores lie outside [0, 1]",
}


def present(function: str, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `seuil.presentation`: the one way up through the layers."""
    return getattr(import_module("seuil.presentation"), function)(*args, **kwargs)


class Result:
    """Base of the immutable objects that seuil returns. Declare dataclasses with `repr=False`."""

    def _fields(self) -> dict[str, Any]:
        """What the `repr` shows: by default, the dataclass's public fields."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {f.name: getattr(self, f.name) for f in fields if f.repr and f.name[0] != "_"}

    def frame(self) -> pl.DataFrame:
        """The result as a Polars table."""
        import polars as pl

        fields = self._fields()
        return pl.DataFrame({name: np.ravel(value) for name, value in fields.items()})

    def plot(self, *args: Any, **options: Any) -> Any:
        """The result as an Altair chart."""
        return present("plot", self, *args, **options)

    def __repr__(self) -> str:
        return self._describe(self._fields(), {})

    def _describe(self, fields: dict[str, Any], undefined: dict[str, str]) -> str:
        """The fields on one line, each undefined one with its reason."""
        shown = (
            f"{name}={_show(name, value)}"
            + (f" ({REASONS[undefined[name]]})" if name in undefined else "")
            for name, value in fields.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return self.frame()._repr_html_()


class Arrays(Result):
    """A dataclass result that owns its arrays, and makes them read-only."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False


def _show(name: str, value: object) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, threshold=6, edgeitems=2, separator=", ")
    # A threshold keeps every digit, so that it flags the same rows when it is typed back.
    if isinstance(value, float) and name != "threshold":
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return repr(value)
