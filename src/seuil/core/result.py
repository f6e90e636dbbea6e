"""The base classes of results: printing, equality, and conversion to a table or to JSON."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import numpy as np

from seuil.core.errors import printable

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

T = TypeVar("T")

#: Why a figure can be undefined, by code.
REASONS = {
    "no-positives": "there are no positives",
    "no-negatives": "there are no negatives",
    "nothing-flagged": "no row is flagged",
    "everything-flagged": "every row is flagged",
    "no-overlap": "the scores of the two classes do not overlap",
    "hard-predictions": "every score is 0 or 1",
    "zero-scores": "every score is 0",
    "not-probabilities": "some scores lie outside [0, 1]",
}


def present(what: str, result: object, *args: Any, **options: Any) -> Any:
    """Call a function of `seuil.presentation`. This is the only call to a higher layer."""
    return getattr(import_module("seuil.presentation"), what)(result, *args, **options)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """Make a `Result` an immutable dataclass that keeps the base's `repr` and equality."""
    return dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)


#: The `metadata` of a field that other modules read, but that is not for users. The `repr`, `frame`
#: and `to_dict` leave it out.
INTERNAL = {"internal": True}


class Result:
    """Base of the immutable objects that seuil returns. They compare by value."""

    def main_fields(self) -> dict[str, Any]:
        """What the `repr` shows: by default, the dataclass's public fields.

        :meta private:
        """
        return {f.name: getattr(self, f.name) for f in _public_fields(self) if f.repr}

    def _values(self) -> dict[str, Any]:
        """What `to_dict` holds: by default, every public field and all that the `repr` shows."""
        return {f.name: getattr(self, f.name) for f in _public_fields(self)} | self.main_fields()

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain JSON values.

        Returns
        -------
        dict
            An undefined figure is `None`, and an infinite one is "inf" or "-inf".

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).at(0.5).to_dict()["recall"]
        1.0
        """
        return dict(json_safe(self._values()))

    def frame(self) -> pl.DataFrame:
        """Give the result as a table.

        Returns
        -------
        polars.DataFrame
            Call `.to_pandas()` on it for pandas.

        Examples
        --------
        >>> import seuil
        >>> seuil.evaluate([0, 1], [0.2, 0.9]).pr_curve().frame().columns
        ['thresholds', 'precision', 'recall']
        """
        import polars as pl

        columns = {name: np.ravel(value) for name, value in self.main_fields().items()}
        # A goal or a nested result becomes text, so that the table can be written to a file.
        return pl.DataFrame(
            {
                name: [v if v is None else str(v) for v in cells]
                if cells.dtype == object
                else cells
                for name, cells in columns.items()
            }
        )

    def plot(self, *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw the result.

        Parameters
        ----------
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            A chart, which shows in a notebook and has `.save("chart.png")`.

        Examples
        --------
        >>> import seuil
        >>> chart = seuil.evaluate([0, 1], [0.2, 0.9]).interval("roc_auc").plot()
        """
        return present("plot", self, lang=lang)  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (other is self or other.to_dict() == self.to_dict())

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return self._describe(self.main_fields(), {})

    def _describe(self, fields: dict[str, Any], undefined: dict[str, str]) -> str:
        """The fields on one line, each undefined one with its reason."""
        shown = (
            f"{name}={_show(name, value)}"
            + (f" ({REASONS[undefined[name]]})" if name in undefined else "")
            for name, value in fields.items()
        )
        return f"{type(self).__name__}({', '.join([*shown, *self._weighting()])})"

    def _tabulate(self, title: str, frame: pl.DataFrame) -> str:
        """A table under its title."""
        return f"{', '.join([title, *self._weighting()])}\n{whole_table(frame)}"

    def _weighting(self) -> list[str]:
        """A note that names the weights, so that weighted metrics are not read as unweighted."""
        name = getattr(self, "weight_name", "")
        return [f"weighted by {printable(name)}"] if name else []

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>Figures are {escape(note)}.</p>" for note in self._weighting())
        return notes + self.frame()._repr_html_()


class Arrays(Result):
    """A dataclass result that owns its arrays, and makes them read-only."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False


class Described(Result):
    """A result that has a `message`, which a notebook shows above its table."""

    @property
    def message(self) -> str:
        """The result in words."""
        return str(present("describe", self))

    def _values(self) -> dict[str, Any]:
        return super()._values() | {"message": self.message}

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.message.splitlines())
        return lines + self.frame()._repr_html_()


def _public_fields(result: Result) -> list[dataclasses.Field[Any]]:
    fields = getattr(result, "__dataclass_fields__", {}).values()
    return [f for f in fields if f.name[0] != "_" and f.metadata != INTERNAL]


def whole_table(frame: pl.DataFrame, rows: int = 40) -> str:
    """A table as text, with every column."""
    import polars as pl

    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    wide = {"tbl_cols": -1, "tbl_width_chars": 200, "fmt_str_lengths": 100}
    with pl.Config(tbl_rows=rows, float_precision=3, **hidden, **wide):  # type: ignore[arg-type]
        return str(frame)


def _show(name: str, value: object) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, threshold=6, edgeitems=2, separator=", ")
    # A threshold keeps every digit, so that it flags the same rows when it is typed back.
    if isinstance(value, float) and name != "threshold":
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return repr(value)


def json_safe(value: Any) -> Any:
    """Plain JSON values: NaN is null, an infinity is its name, and any other type is its text.

    >>> json_safe({"a": np.array([0.5, np.nan, np.inf]), 2: (np.int8(1), range(2))})
    {'a': [0.5, None, 'inf'], '2': [1, 'range(0, 2)']}
    """
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_safe(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return json_safe(value._asdict())
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
