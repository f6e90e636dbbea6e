"""The unlabelled rows to draw from, read a block at a time so that memory stays bounded."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from seuil.core.ranking.class_scores import ClassScores
from seuil.core.types import Array, Ints

#: The bins depend on the blocks, so these have one size wherever the scores come from.
_BLOCK_ROWS = 1 << 20
#: Ties aside, each bin ends this many times as far down the ranking as the bin before it.
_RANK_RATIO = 1.03


class Pool:
    """A histogram of the scores: highest first, finest at the top, with tied rows in one bin.

    `read` gives all the scores, in pieces of any size. It is called once for each pass.

    Attributes
    ----------
    edges : ndarray
        The lowest score of each bin.
    ranks : ndarray of int
        How many rows are in each bin or above it.
    counts : ndarray of int
        How many rows are in each bin.
    """

    def __init__(self, read: Callable[[], Iterable[Array]]) -> None:
        self._read = read
        self.edges = _edges(self._blocks())
        ascending = self.edges[::-1]
        reaching = (ClassScores(block).tail_sums(ascending).reaching for block in self._blocks())
        self.ranks: Ints = np.array(list(reaching), dtype=np.intp).sum(axis=0)[::-1]
        self.counts: Ints = np.diff(self.ranks, prepend=0)

    def __len__(self) -> int:
        return int(self.ranks[-1])

    def bin_of(self, scores: Array) -> Ints:
        """The bin of each of these scores of the pool."""
        return len(self.edges) - np.searchsorted(self.edges[::-1], scores, side="right")

    def draw(self, last_bins: Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
        """The positions of a simple random sample in each stratum, one stratum after another.

        A stratum runs from the end of the one before it to its entry of `last_bins`.
        """
        totals = np.diff(self.ranks[last_bins], prepend=0)
        # Each drawn row is first known by its place among the rows of its stratum.
        places = [rng.choice(n, size, replace=False) for n, size in zip(totals, sizes, strict=True)]
        positions = [np.empty_like(place) for place in places]
        start = 0
        for block in self._blocks():
            higher = np.zeros(len(block), dtype=bool)
            for edge, place, position in zip(self.edges[last_bins], places, positions, strict=True):
                reaching = block >= edge
                members = np.flatnonzero(reaching & ~higher)
                here = (place >= 0) & (place < len(members))
                position[here] = start + members[place[here]]
                place -= len(members)
                higher = reaching
            start += len(block)
        return np.concatenate(positions)

    def _blocks(self) -> Iterator[Array]:
        rest: Array | None = None
        for piece in self._read():
            rest = piece if rest is None else np.concatenate([rest, piece])
            while len(rest) > _BLOCK_ROWS:
                yield rest[:_BLOCK_ROWS]
                rest = rest[_BLOCK_ROWS:]
        if rest is not None:
            yield rest


def _edges(blocks: Iterable[Array]) -> Array:
    """The distinct scores at about `_spaced_ranks`, from the same summary of each block."""
    kept, gaps = [], []
    for block in blocks:
        ranks = _spaced_ranks(len(block))
        kept.append(ClassScores(block).ascending[-ranks])
        gaps.append(np.diff(ranks, prepend=0))
    scores = np.concatenate(kept)
    order = np.argsort(scores, kind="stable")[::-1]
    ranks = np.concatenate(gaps)[order].cumsum()
    return np.unique(scores[order][ranks.searchsorted(_spaced_ranks(ranks[-1]))])[::-1]


def _spaced_ranks(rows: int) -> Ints:
    steps = 1 + math.ceil(math.log(rows, _RANK_RATIO))
    return np.unique(np.rint(np.geomspace(1, rows, steps)).astype(np.intp))
