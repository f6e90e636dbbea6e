"""Names for the arrays that pass between modules."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]

#: One number or an array of them: a formula serves a threshold, a curve and a matrix of resamples.
Values: TypeAlias = Any
#: What users hand in: a list, a NumPy array, or a pandas, Polars or Arrow column.
ArrayLike: TypeAlias = Any
PathName: TypeAlias = str | os.PathLike[str]
#: A seed or a generator. `None` is the fixed default seed, so that results repeat.
Seed: TypeAlias = "int | np.random.Generator | None"
