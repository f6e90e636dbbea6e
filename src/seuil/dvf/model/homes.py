"""Homes as arrays: what is known of each before it sells, and the places that it shares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seuil.core.types import Ints
from seuil.dvf.data.layouts import key
from seuil.dvf.data.months import MONTH

FloatArray = NDArray[np.floating[Any]]

COLUMNS = (
    *("date", "department", "commune", "kind", "surface", "rooms", "outbuildings", "lots"),
    *("parcels", "land", "ground", "garden", "carrez", "off_plan", "auction", "street", "number"),
    *("parcel", "lot", "longitude", "latitude"),
)
"""What the features read of a home."""

_FLAT = pl.col("kind") == "flat"
_SECTION = pl.col("parcel").str.slice(0, 10)
# Within a parcel, a home is known by its lot. Without one, a flat is known by its surface.
_UNIT = pl.coalesce("lot", (pl.col("surface") * _FLAT).cast(pl.String))

PLACES: dict[str, list[pl.Expr]] = {
    "department": [pl.col("department")],
    "commune": [pl.col("commune")],
    "town": [pl.col("commune"), _FLAT],
    "section": [_SECTION],
    "block": [_SECTION, _FLAT],
    "street": [pl.col("commune"), pl.col("street"), _FLAT],
    "address": [pl.col("commune"), pl.col("street"), pl.col("number"), _FLAT],
    "building": [pl.col("parcel"), _FLAT],
    "twins": [pl.col("parcel"), _FLAT, (pl.col("surface").log() * 5).round()],
    "dwelling": [pl.col("parcel"), _FLAT, _UNIT],
}
"""What homes may have in common. A town and a block are one kind of home in a commune and in a
cadastral section; twins are homes of about one size in one building."""

UNKNOWN = 0
"""The number of every place that is not known. No sale counts towards it."""

_SIZE = (pl.col("surface") / 80).log()
_LAND = (pl.col("land") / 100).log1p()
_TRAITS = [
    pl.col("surface") > 0,
    _SIZE,
    _SIZE**2,
    _SIZE.clip(0) ** 2,
    pl.col("rooms").clip(0, 8) - 3.7 - 2.2 * _SIZE,  # beyond those usual for the size
    pl.col("outbuildings") > 0,
    pl.col("outbuildings").clip(0, 3),
    _LAND,
    _LAND**2,
    pl.col("land") == 0,
    (pl.col("carrez") / pl.col("surface")).log().clip(-0.7, 0.7).fill_null(0),
    pl.col("off_plan"),
    pl.col("auction"),
]


@dataclass(frozen=True)
class Homes:
    """One entry a home, in order of month. What is not known is NaN."""

    month: Ints
    flat: NDArray[np.bool_]
    size: FloatArray
    land: FloatArray
    traits: FloatArray
    position: FloatArray
    places: dict[str, Ints]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        def numbers(*columns: pl.Expr) -> FloatArray:
            named = (column.cast(pl.Float64).alias(str(i)) for i, column in enumerate(columns))
            return frame.select(named).to_numpy(order="c")

        flat = frame.select(_FLAT).to_series().to_numpy()
        size, land = numbers(_SIZE, _LAND).T.copy()
        # Flats and houses each have their own price for each trait.
        traits = np.zeros((len(frame), 2, len(_TRAITS)))
        traits[np.arange(len(frame)), np.where(flat, 0, 1)] = numbers(*_TRAITS)
        places = frame.select(_number(parts).alias(name) for name, parts in PLACES.items())
        return cls(
            month=frame.select(MONTH).to_series().to_numpy().astype(np.intp),
            flat=flat,
            size=size,
            land=land,
            traits=traits.reshape(len(frame), -1),
            position=numbers(pl.col("longitude"), pl.col("latitude")),
            places={name: places[name].to_numpy().astype(np.intp) for name in PLACES},
        )

    def __len__(self) -> int:
        return len(self.month)

    def __getitem__(self, rows: slice) -> "Homes":
        arrays = {name: array[rows] for name, array in vars(self).items() if name != "places"}
        return Homes(**arrays, places={name: ids[rows] for name, ids in self.places.items()})


def _number(parts: list[pl.Expr]) -> pl.Expr:
    known = pl.all_horizontal(part.is_not_null() for part in parts)
    return pl.when(known).then(key(*parts).rank("dense")).otherwise(UNKNOWN)
