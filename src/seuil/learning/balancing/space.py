"""Rows as points, and their exact nearest neighbours, for the balancing methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from seuil.core.errors import InputError
from seuil.core.threads import blocks, thread_map, workers
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.examples import is_table
from seuil.tables.columns import as_table, column_names
from seuil.tables.kinds import infer

#: A column with no more values than this holds codes or flags, which cannot be interpolated.
_FEW_VALUES = 10
#: The commonest categories of a column get an axis each. The others share the origin.
_MOST_AXES = 32
_SAMPLE = 2048
#: Distances computed at once, so that they stay in the processor's cache.
_TILE = 1 << 20
#: Points in one such tile, at most.
_CHUNK = 8192
#: Points that share one running minimum.
_GROUP = 32
#: The error of a squared distance in float32, as a share of a squared length.
_ROUNDING = 4e-6


def spread_sample(matrix: Array) -> Array:
    """Enough rows to measure the columns on, from all over the table."""
    return matrix[:: max(1, len(matrix) // _SAMPLE)]


def count_values(matrix: Array) -> Ints:
    """About how many distinct values each column has."""
    ordered = np.sort(spread_sample(matrix).T, axis=1)
    return 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Space:
    """The features of one training fold, and their scales on that fold."""

    matrix: Array
    categorical: Bools
    #: Which features are plain numbers: neither categories nor parts of a date.
    numeric: Bools
    #: For each feature, the position of its column in the user's table, if that is not its own.
    columns: Ints | None = None
    names: Sequence[str] = ()

    @classmethod
    def of(cls, X: Any) -> Space:
        """One feature for each column of a table, in its order."""
        if not is_table(X):
            raise InputError(
                "Balancing by neighbours needs a dense table, and X is sparse or not a table. "
                'Use balance="weights", "under" or "over", or a sampler such as SMOTE().'
            )
        if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
            values, numeric, categorical = X, np.ones(X.shape[1], bool), np.zeros(X.shape[1], bool)
        else:
            features = [_numeric_feature(cells) for cells in as_table(X)]
            values, categorical, numeric = map(np.array, zip(*features, strict=True))
            values = values.T
        # float32 would merge large numbers that differ little.
        lowest = np.nan_to_num(np.fmin.reduce(spread_sample(values)), posinf=0, neginf=0)
        highest = np.fmax.reduce(spread_sample(values))
        origin = np.where(np.abs(lowest) > 1e3 * (highest - 1.0 * lowest), np.floor(lowest), 0.0)
        with np.errstate(over="ignore"):
            matrix = (values - origin if origin.any() else values).astype(np.float32, order="C")
        matrix[np.isinf(matrix)] = np.nan
        return cls(matrix, categorical, numeric, names=column_names(X) or ())

    def features_of(self, columns: Any) -> Bools:
        """Which features come from these columns of the table: names, positions or a mask."""
        wanted = np.asarray(columns)
        wanted = np.flatnonzero(wanted) if wanted.dtype == bool else wanted
        if unknown := [c for c in wanted.tolist() if isinstance(c, str) and c not in self.names]:
            raise InputError(f'X has no column "{unknown[0]}", which the sampler names.')
        sources = np.arange(len(self.numeric)) if self.columns is None else self.columns
        width = len(self.names) or len(sources)
        positions = [
            self.names.index(c) if isinstance(c, str) else c + width * (c < 0)
            for c in wanted.tolist()
        ]
        return np.isin(sources, positions)

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """Each column's mean and standard deviation."""
        sample = self.matrix[:: max(1, len(self.matrix) // (4 * _SAMPLE))].astype(np.float64)
        known = ~np.isnan(sample)
        count = known.sum(axis=0).clip(1)
        mean = sample.sum(axis=0, where=known) / count
        deviation = np.sqrt(np.square(sample - mean).sum(axis=0, where=known) / count)
        return mean, np.where(deviation > 0, deviation, 1)

    @cached_property
    def movable(self) -> Ints:
        """The columns along which a synthetic row may lie between two real ones."""
        return np.flatnonzero(self.numeric & (count_values(self.matrix) > _FEW_VALUES))

    @cached_property
    def whole(self) -> Bools:
        """Which of those hold whole numbers."""
        sample = spread_sample(self.matrix)[:, self.movable]
        return ~(sample > np.floor(sample)).any(axis=0)  # type: ignore[return-value]

    def scaled(self, rows: Ints) -> Array:
        """One standardised column a feature, with the mean for a missing value."""
        mean, deviation = (scale.astype(np.float32) for scale in self.scales)
        values = self.matrix.take(rows, axis=0)
        values -= mean
        values /= deviation
        values[np.isnan(values)] = 0
        return values.clip(-1e4, 1e4, out=values)

    def points(self, rows: Ints) -> Array:
        """The same, with two different categories one standard deviation apart."""
        values = self.scaled(rows)
        if not self.categorical.any():
            return values
        axes = [values[:, ~self.categorical]]
        for feature in np.flatnonzero(self.categorical):
            last = np.fmax.reduce(self.matrix[:, feature], initial=-1)
            codes, seen = self.matrix[rows, feature], np.arange(min(_MOST_AXES, last + 1))
            axes.append((codes[:, np.newaxis] == seen) * np.float32(0.5**0.5))
        return np.hstack(axes)


def _numeric_feature(cells: pl.Series) -> tuple[Floats, bool, bool]:
    """A column as numbers; whether those are category codes; and whether it was numeric."""
    typed = infer(cells, strict=False)
    values = typed.values.alias("value")
    if typed.unusable:
        return np.full(len(cells), np.nan), False, False
    if typed.kind == "category":
        counts = values.drop_nulls().value_counts().sort("count", "value", descending=True)
        values = values.cast(pl.Enum(counts["value"]))
    own = typed.kind == "number" and (cells.dtype.is_integer() or cells.dtype.is_float())
    return values.to_physical().cast(pl.Float64).to_numpy(), typed.kind == "category", own


def _distance_factors(queries: Array, points: Array, padding: int = 0) -> tuple[Array, Array]:
    """Two matrices whose product is the squared distance, less the query's own squared length.

    The second ends with `padding` more points, far from everything.
    """
    right = np.zeros((len(points) + padding, points.shape[1] + 1), dtype=np.float32)
    right[: len(points), :-1] = points
    right[:, -1] = np.append(np.einsum("ij,ij->i", points, points), np.full(padding, 1e30))
    return np.column_stack([-2 * queries, np.ones(len(queries), dtype=np.float32)]), right


def nearest(queries: Array, points: Array, k: int, own: Ints | None = None) -> tuple[Ints, Array]:
    """The `k` nearest points of each query, nearest first, and their squared distances.

    `own` gives each query's position among the points, which is then passed over.
    """
    k = min(k, len(points) - (own is not None))
    # A k-d tree takes n log n time, but a factor of about four more with each column.
    if len(points) < 8 * 4 ** points.shape[1]:
        return _nearest_by_products(queries, points, k, own)
    ranks = range(1, k + 1 + (own is not None))
    distances, found = KDTree(points, balanced_tree=False).query(queries, ranks, workers=workers())
    if own is not None:
        others = np.argsort(found == own[:, np.newaxis], kind="stable")[:, :k]
        distances, found = (np.take_along_axis(each, others, 1) for each in (distances, found))
    return found, distances**2


def _nearest_by_products(
    queries: Array, points: Array, k: int, own: Ints | None
) -> tuple[Ints, Array]:
    """A full search in float32, which takes under half the time of scikit-learn's."""
    # The k nearest points lie in the k groups with the lowest minimum, which is quick to take.
    group = max(1, min(_GROUP, int((len(points) / (4 * max(k, 1))) ** 0.5)))
    chunks = -(-len(points) // _CHUNK)
    count = -(-len(points) // (chunks * group))
    width = count * group
    left, padded = _distance_factors(queries, points, chunks * width - len(points))
    transposed = padded.reshape(chunks, width, -1).mT
    members = np.arange(group) * count

    def search(block: slice) -> tuple[Ints, Array]:
        rows = np.arange(block.stop - block.start)[:, np.newaxis]
        minima = np.empty((len(rows), chunks, count), dtype=np.float32)
        tile = np.empty((len(rows), width), dtype=np.float32)
        for number, chunk in enumerate(transposed):
            np.matmul(left[block], chunk, out=tile)
            if own is not None:
                here = np.flatnonzero(own[block] // width == number)
                tile[here, own[block][here] % width] = np.inf
            tile.reshape(len(rows), group, count).min(axis=1, out=minima[:, number])
        best = _pop_k_smallest(minima.reshape(len(rows), -1), k)
        firsts = best // count * width + best % count
        candidates = (firsts[:, :, np.newaxis] + members).reshape(len(rows), -1)
        if chunks == 1:
            distances = tile.take(candidates + rows * width)
        else:
            distances = (padded.take(candidates, axis=0) @ left[block, :, np.newaxis])[..., 0]
            if own is not None:
                distances[candidates == own[block, np.newaxis]] = np.inf
        among = _pop_k_smallest(distances.copy(), k)
        return candidates[rows, among], distances[rows, among]

    parts = thread_map(search, blocks(len(queries), _TILE // width), blas=True)
    found, distances = (np.concatenate(part) for part in zip(*parts, strict=True))
    return found, (distances + np.einsum("ij,ij->i", queries, queries)[:, np.newaxis]).clip(0)


def _pop_k_smallest(values: Array, k: int) -> Ints:
    """Where each row's `k` lowest values are. It overwrites them."""
    found, rows = np.empty((len(values), k), dtype=np.intp), np.arange(len(values))
    for rank in range(k):
        found[:, rank] = values.argmin(axis=1)
        values[rows, found[:, rank]] = np.inf
    return found


def has_other_neighbour(own_class: Array, other_class: Array, k: int) -> Bools:
    """Whether any of each point's `k` nearest neighbours is of the other class.

    That is so when fewer than `k` of its own class are as near as the nearest of the other. Most
    points meet that many early, and are then compared with no more.
    """
    left, right = _distance_factors(own_class, own_class)
    radius = nearest(own_class, other_class, 1)[1][:, 0] - right[:, -1]
    # Ties go to its own class, or one rare row would drop every common row that it equals.
    radius += _ROUNDING * (1 + right[:, -1])
    closer = np.zeros(len(own_class), dtype=np.intp)
    order = np.random.default_rng(0).permutation(len(own_class))  # sorted rows would meet them late
    place = np.empty_like(order)
    place[order] = np.arange(len(order))

    def count(rows: Ints, start: int, points: Array) -> None:
        near = left[rows] @ points.T < radius[rows, np.newaxis]
        itself = np.flatnonzero((place[rows] >= start) & (place[rows] < start + len(points)))
        near[itself, place[rows[itself]] - start] = False
        closer[rows] += np.bitwise_count(np.packbits(near, axis=1)).sum(axis=1, dtype=np.intp)

    start = 0
    while start < len(order) and len(open_rows := np.flatnonzero(closer < k)):
        points = right[order[start : start + min(max(start, 256), 4096)]]
        pieces = [open_rows[block] for block in blocks(len(open_rows), _TILE // len(points))]
        thread_map(lambda rows, at=start, some=points: count(rows, at, some), pieces, blas=True)  # type: ignore[misc]
        start += len(points)
    return closer < k
