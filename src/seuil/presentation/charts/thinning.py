"""Long curves cut down to what a picture can show."""

import numpy as np

from seuil.core.types import Array, Ints

_COLUMNS = 200
#: No thinned curve has more points.
MOST_POINTS = 4 * _COLUMNS


def thin(x: Array, y: Array) -> Ints:
    """The points to draw, as positions in order. `x` never decreases, and nothing is NaN.

    Each narrow column of the picture keeps its first, last, lowest and highest points, so every
    peak and dip stays (Jugel et al., "M4", 2014).
    """
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    cuts = x.searchsorted(np.linspace(x[0], x[-1], _COLUMNS + 1)[1:-1], "right").tolist()
    kept: set[int] = set()
    for start, end in zip([0, *cuts], [*cuts, len(x)], strict=True):
        if start < end:
            column = y[start:end]
            kept |= {start, end - 1, start + int(column.argmin()), start + int(column.argmax())}
    return np.array(sorted(kept))
