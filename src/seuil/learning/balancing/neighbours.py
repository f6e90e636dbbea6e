"""Exact nearest neighbours, by matrix products in float32."""

import numpy as np

from seuil.core.threads import blocks, thread_map
from seuil.core.types import Array, Bools, Ints

#: Distances computed at once, so that they stay in the processor's cache.
_TILE = 1 << 20
#: Points in one such tile, at most.
_SHEET = 8192
#: Points that share one running minimum.
_BUNDLE = 32
#: The error of a squared distance in float32, as a share of a squared length.
_ROUNDING = 4e-6


def _lifted(queries: Array, points: Array, padding: int = 0) -> tuple[Array, Array]:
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
    # The k nearest points lie in the k bundles with the lowest minimum, which is quick to take.
    bundle = max(1, min(_BUNDLE, int((len(points) / (4 * max(k, 1))) ** 0.5)))
    sheets = -(-len(points) // _SHEET)
    count = -(-len(points) // (sheets * bundle))
    width = count * bundle
    left, padded = _lifted(queries, points, sheets * width - len(points))
    upright = padded.reshape(sheets, width, -1).mT
    members = np.arange(bundle) * count

    def search(block: slice) -> tuple[Ints, Array]:
        rows = np.arange(block.stop - block.start)[:, np.newaxis]
        minima = np.empty((len(rows), sheets, count), dtype=np.float32)
        tile = np.empty((len(rows), width), dtype=np.float32)
        for number, sheet in enumerate(upright):
            np.matmul(left[block], sheet, out=tile)
            if own is not None:
                here = np.flatnonzero(own[block] // width == number)
                tile[here, own[block][here] % width] = np.inf
            tile.reshape(len(rows), bundle, count).min(axis=1, out=minima[:, number])
        best = _lowest(minima.reshape(len(rows), -1), k)
        firsts = best // count * width + best % count
        candidates = (firsts[:, :, np.newaxis] + members).reshape(len(rows), -1)
        if sheets == 1:
            distances = tile.take(candidates + rows * width)
        else:
            distances = (padded.take(candidates, axis=0) @ left[block, :, np.newaxis])[..., 0]
            if own is not None:
                distances[candidates == own[block, np.newaxis]] = np.inf
        among = _lowest(distances.copy(), k)
        return candidates[rows, among], distances[rows, among]

    parts = thread_map(search, blocks(len(queries), _TILE // width), blas=True)
    found, distances = (np.concatenate(part) for part in zip(*parts, strict=True))
    return found, (distances + np.einsum("ij,ij->i", queries, queries)[:, np.newaxis]).clip(0)


def _lowest(values: Array, k: int) -> Ints:
    """Where each row's `k` lowest values are. It overwrites them."""
    found, rows = np.empty((len(values), k), dtype=np.intp), np.arange(len(values))
    for rank in range(k):
        found[:, rank] = values.argmin(axis=1)
        values[rows, found[:, rank]] = np.inf
    return found


def intruded(own_class: Array, other_class: Array, k: int) -> Bools:
    """Whether any of each point's `k` nearest neighbours is of the other class.

    That is so when fewer than `k` of its own class are as near as the nearest of the other. Most
    points meet that many early, and are then compared with no more.
    """
    left, right = _lifted(own_class, own_class)
    reach = nearest(own_class, other_class, 1)[1][:, 0] - right[:, -1]
    # Ties go to its own class, or one rare row would condemn every common row that it equals.
    reach += _ROUNDING * (1 + right[:, -1])
    closer = np.zeros(len(own_class), dtype=np.intp)
    order = np.random.default_rng(0).permutation(len(own_class))  # sorted rows would meet them late
    place = np.empty_like(order)
    place[order] = np.arange(len(order))

    def count(rows: Ints, start: int, points: Array) -> None:
        near = left[rows] @ points.T < reach[rows, np.newaxis]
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
