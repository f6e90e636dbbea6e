"""Type aliases for arrays and for the user's inputs."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]

#: One number or an array of them: a formula serves a threshold, a curve and a matrix of resamples.
Values: TypeAlias = Array | float

# The same, where a number gives a number and an array gives an array. `typing` accepts a default
# only from Python 3.13, and only type checkers read it.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    V = TypeVar("V", float, Array, default=float)
else:
    from typing import TypeVar

    V = TypeVar("V", float, Array)


class SupportsArray(Protocol):
    """An object that NumPy can convert to an array."""

    def __array__(self) -> Any: ...


class SupportsColumns(Protocol):
    """A table in memory, whose columns are read by name."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


#: A user's column: a list, a NumPy array, a tensor, or a pandas, Polars, Arrow or Dask column.
ArrayLike: TypeAlias = Iterable[Any] | SupportsArray
PathName: TypeAlias = str | os.PathLike[str]
#: A seed or a generator. `None` is the fixed default seed, so that results repeat.
Seed: TypeAlias = "int | np.random.Generator | None"
