"""Decision trees as flat arrays, and their evaluation on many rows at once.

Each distinct split is evaluated once, into one bit a row. A node's rows are then those of its
parent and its side of the split: one AND for 64 rows. This is several times faster than walking
each row down each tree, and needs neither LightGBM nor OpenMP, which hangs after a fork.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from seuil.core.threads import BLOCK, blocks
from seuil.core.types import Array, Floats, Ints
from seuil.learning.pickling import PickledWithoutCaches

#: A leaf's number is a byte.
MOST_LEAVES = 256


@dataclass(frozen=True, eq=False)
class Trees(PickledWithoutCaches):
    """Trees whose leaves add up. Their nodes, and their leaves, lie end to end."""

    #: The number of nodes of each tree. It has one more leaf.
    sizes: Array
    feature: Array
    #: A row goes left if its feature is at most this...
    threshold: Array
    missing_left: Array
    #: ...or, where a node has a set of so many `codes`, if its feature is one of them.
    set_sizes: Array
    codes: Array
    #: A child from 0 is a node of the same tree; a negative one, `c`, is its leaf `-c - 1`.
    left: Array
    right: Array
    leaf: Floats

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def join(cls, parts: list[Trees]) -> Trees:
        """All the trees of several."""
        names = cls.__dataclass_fields__
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def check(self, width: int) -> None:
        """Raise `ValueError` unless each tree leads any row of `width` features to one leaf."""
        nodes = int(self.sizes.sum())
        if not len(self) or self.sizes.min() < 0 or self.sizes.max() >= MOST_LEAVES:
            raise ValueError("a model has no trees, or one that is too large")
        by_node = (self.feature, self.threshold, self.missing_left, self.set_sizes, self.left)
        lengths = {len(values) for values in (*by_node, self.right)} | {len(self.leaf) - len(self)}
        if lengths != {nodes} or len(self.codes) != self.set_sizes.sum():
            raise ValueError("a tree's leaves do not fit its nodes")
        if ((self.feature < 0) | (self.feature >= width)).any():
            raise ValueError("a tree reads a column that the model lacks")
        size, first = (np.repeat(each, self.sizes) for each in (self.sizes, self.first_nodes()))
        children = np.stack([self.left, self.right])
        later = (np.arange(nodes) - first < children) & (children < size)
        if not (later | ((children < 0) & (children >= -1 - size))).all():
            raise ValueError("a tree's branch leads nowhere")
        # A tree has as many branches as nodes and leaves under its root: none may be shared.
        targets = np.where(later, first + children, nodes + 2 * first - 1 - children)
        if np.bincount(targets.ravel()).max(initial=0) > 1:
            raise ValueError("two branches of a tree meet")

    def first_nodes(self) -> Ints:
        return np.cumsum(self.sizes, dtype=np.intp) - self.sizes

    @cached_property
    def _splits(self) -> _Splits:
        return _Splits.of(self)

    @cached_property
    def _routes(self) -> _Routes:
        return _Routes.of(self, self._splits)

    def predict(self, matrix: Array) -> Floats:
        """The sum of the leaves that each row of float32 features reaches."""
        total = np.empty(len(matrix))
        for block in blocks(len(matrix), 1024):
            rows = block.stop - block.start
            word = min(max(8, 1 << (rows - 1).bit_length()), 64)
            columns = np.zeros((matrix.shape[1], -(-rows // word) * word), dtype=np.float32)
            columns[:, :rows] = matrix[block].T
            total[block] = self._routes.total(self._splits.sides(columns))[:rows]
        return total


def as_float32(thresholds: Floats) -> Array:
    """The greatest float32 at or under each: it divides float32 features in the same way."""
    limit = float(np.finfo(np.float32).max)
    near = thresholds.clip(-limit, limit).astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-limit)), near)


def _packed(marks: Array) -> Array:
    """Each line as bits, in the widest words that it fills."""
    bits = np.packbits(marks).reshape(len(marks), -1)
    return bits.view(f"u{min(bits.shape[1], 8)}")


@dataclass(frozen=True, eq=False)
class _Splits:
    """The distinct splits on numbers, then the splits on sets of categories."""

    #: The split of each node.
    of_node: Ints
    feature: Ints
    threshold: Array
    missing_left: Ints
    #: The distinct pairs of a feature and a code; those of the sets, end to end; each set's first.
    coded_feature: Ints
    code: Array
    members: Ints
    starts: Ints

    @classmethod
    def of(cls, trees: Trees) -> _Splits:
        feature, sets = trees.feature.astype(np.int64), trees.set_sizes > 0
        keys = (2 * feature + trees.missing_left) << 32 | trees.threshold.view(np.uint32)
        keys, of_number = np.unique(keys[~sets], return_inverse=True)
        of_node = len(keys) + np.cumsum(sets) - 1
        of_node[~sets] = of_number
        pairs = np.repeat(feature, trees.set_sizes) << 16 | trees.codes
        pairs, members = np.unique(pairs, return_inverse=True)
        sizes = trees.set_sizes[sets].astype(np.intp)
        return cls(
            of_node,
            keys >> 33,
            keys.astype(np.uint32).view(np.float32)[:, np.newaxis],
            np.flatnonzero(keys >> 32 & 1),
            pairs >> 16,
            (pairs & 0xFFFF).astype(np.float32)[:, np.newaxis],
            members,
            np.cumsum(sizes) - sizes,
        )

    def __len__(self) -> int:
        return len(self.feature) + len(self.starts)

    def sides(self, columns: Array) -> Array:
        """Bits for the rows that each split sends left; then right; then for no row."""
        missing = _packed(np.isnan(columns))
        sides = np.zeros((2 * len(self) + 1, missing.shape[1]), dtype=missing.dtype)
        for part in blocks(len(self.feature), 2 * BLOCK // columns.shape[1]):
            sides[part] = _packed(columns.take(self.feature[part], 0) <= self.threshold[part])
        if missing.any():
            sides[self.missing_left] |= missing.take(self.feature[self.missing_left], 0)
        if len(self.starts):
            equal = _packed(columns.take(self.coded_feature, 0) == self.code)
            sets = np.bitwise_or.reduceat(equal.take(self.members, 0), self.starts)
            sides[len(self.feature) : len(self)] = sets
        np.invert(sides[: len(self)], out=sides[len(self) : -1])
        return sides


@dataclass(frozen=True, eq=False)
class _Routes:
    """For each node and leaf, its parent and the side of a split that leads to it."""

    #: Nodes are numbered depth by depth. These are the first numbers of each depth, and the end.
    depths: Ints
    parent: Ints
    side: Ints
    #: Leaves are a table, by number and by tree. No row reaches the places that a tree lacks.
    leaf_parent: Ints
    leaf_side: Ints
    #: By tree, then by number.
    leaf: Floats

    @classmethod
    def of(cls, trees: Trees, splits: _Splits) -> _Routes:
        first, places = trees.first_nodes(), np.arange(trees.sizes.max() + 1)
        leaf = np.zeros((len(trees), len(places)))
        leaf[places <= trees.sizes[:, np.newaxis]] = trees.leaf
        leaf_parent, leaf_side = np.zeros(leaf.shape[::-1], np.intp), np.full(leaf.shape[::-1], -1)
        tree = np.flatnonzero(trees.sizes)
        node, depths = first[tree], [0]
        parents, sides = [np.zeros_like(tree)], [np.zeros_like(tree)]
        while len(node):
            number = depths[-1] + np.arange(len(node))
            depths.append(depths[-1] + len(node))
            child = np.concatenate([trees.left[node], trees.right[node]])
            side = np.concatenate([splits.of_node[node], splits.of_node[node] + len(splits)])
            number, tree = np.tile(number, 2), np.tile(tree, 2)
            ends = child < 0
            place = -1 - child[ends], tree[ends]
            leaf_parent[place], leaf_side[place] = number[ends], side[ends]
            parents.append(number[~ends])
            sides.append(side[~ends])
            tree = tree[~ends]
            node = first[tree] + child[~ends]
        parent, side = np.concatenate(parents), np.concatenate(sides)
        return cls(np.array(depths), parent, side, leaf_parent, leaf_side, leaf)

    def total(self, sides: Array) -> Floats:
        """The sum of each row's leaves, from what `_Splits.sides` gave."""
        reached = ~np.zeros((len(self.parent) + 1, sides.shape[1]), dtype=sides.dtype)
        for start, end in pairwise(self.depths[1:].tolist()):
            above = reached.take(self.parent[start:end], 0)
            np.bitwise_and(above, sides.take(self.side[start:end], 0), out=reached[start:end])
        leaves = reached.take(self.leaf_parent, 0)
        leaves &= sides.take(self.leaf_side, 0)
        number = np.zeros((len(self.leaf), 8 * sides[0].nbytes), dtype=np.uint8)
        # The number of each row's leaf, from its highest bit down: fold the table in two.
        for bit in reversed(range((len(leaves) - 1).bit_length())):
            leaves, upper = leaves[: 1 << bit], leaves[1 << bit :]
            number += number
            number += np.unpackbits(np.bitwise_or.reduce(upper).view(np.uint8)).reshape(
                number.shape
            )
            leaves[: len(upper)] |= upper
        total = np.zeros(number.shape[1])
        offsets = np.arange(0, self.leaf.size, self.leaf.shape[1])[:, np.newaxis]
        for part in blocks(len(number), BLOCK // 2 // len(total)):
            total += self.leaf.take(number[part] + offsets[part]).sum(axis=0)
        return total
