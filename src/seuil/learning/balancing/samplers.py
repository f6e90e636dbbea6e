"""The balancing methods, each a function from some training rows to others.

They follow imbalanced-learn's definitions. They are written here because its samplers lose track
of which row is which, so weights cannot follow, and refuse text and missing values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.balancing.neighbours import intruded, nearest
from seuil.learning.balancing.space import Space
from seuil.learning.seeding import seeded_clone

_PARTNERS, _BORDER_NEIGHBOURS, _EDITING_NEIGHBOURS = 5, 10, 3
#: Over-sampling stops here, which keeps a very rare class from doubling a large table's memory.
_MOST_SYNTHETIC_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Draw:
    """Training rows after balancing. Each comes from a real row, whose weight and text it keeps."""

    #: Gives the features, which only the methods that need neighbours ask for.
    load_space: Callable[[], Space]
    rows: Ints
    positive: Bools
    #: How far the last rows, which are synthetic, lie from their real rows along `space.movable`.
    shifts: Floats | None = None
    #: What multiplies the weight of each positive.
    boost: float = 1.0

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """Where the rarer class is, then the commoner. Balancing serves the rarer."""
        sides = np.flatnonzero(self.positive), np.flatnonzero(~self.positive)
        return sides if len(sides[0]) <= len(sides[1]) else sides[::-1]

    def shifts_at(self, index: Ints) -> Floats:
        """The shifts of some rows: zero for real ones."""
        shifts = np.zeros((len(index), len(self.load_space().movable)))
        if self.shifts is not None:
            number = index - (len(self.rows) - len(self.shifts))
            shifts[number >= 0] = self.shifts[number[number >= 0]]
        return shifts

    def points(self, index: Ints | None = None, *, one_a_column: bool = False) -> Array:
        """Some rows, or all, in scaled columns."""
        space = self.load_space()
        index = np.arange(len(self.rows)) if index is None else index
        points = (space.scaled if one_a_column else space.points)(self.rows[index])
        if self.shifts is not None:
            axes = space.movable - (
                0 if one_a_column else space.categorical.cumsum()[space.movable]
            )
            points[:, axes] += self.shifts_at(index) / space.scales[1][space.movable]
        return points

    def matrix(self) -> Array:
        """The features of the rows."""
        space = self.load_space()
        matrix = space.matrix.take(self.rows, axis=0)
        if self.shifts is not None:
            every = len(space.movable) == matrix.shape[1]  # a slice is far quicker than positions
            matrix[len(matrix) - len(self.shifts) :, slice(None) if every else space.movable] += (
                self.shifts
            )
        return matrix

    def pick(self, index: Ints, shifts: Floats | None = None) -> Draw:
        """The rows at `index`, the last of which move by `shifts` more."""
        if self.shifts is not None:
            earlier = self.shifts_at(index)
            if shifts is not None:
                earlier[len(index) - len(shifts) :] += shifts
            moved = earlier.any(axis=1)
            shifts = earlier[moved.argmax() :] if moved.any() else None
        return replace(self, rows=self.rows[index], positive=self.positive[index], shifts=shifts)

    def without(self, index: Ints) -> Draw:
        """All but the rows at `index`, unless that would leave one class alone."""
        kept = np.delete(np.arange(len(self.rows)), index)
        return self.pick(kept) if 0 < self.positive[kept].sum() < len(kept) else self

    def missing(self, ratio: float) -> int:
        """How many more rows of the rarer class reach the ratio."""
        rare, common = self.sides
        return min(max(round(ratio * len(common)) - len(rare), 0), _MOST_SYNTHETIC_ROWS)

    def excess(self, ratio: float) -> int:
        """How many rows of the commoner class must go to reach the ratio."""
        rare, common = self.sides
        return max(len(common) - round(len(rare) / ratio), 0)


def weights(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Class weights."""
    rare, common = draw.sides
    factor = max(ratio * len(common) / len(rare), 1)
    return replace(draw, boost=factor if draw.positive[rare[0]] else 1 / factor)


def under(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Drop common rows at random."""
    return draw.without(rng.choice(draw.sides[1], draw.excess(ratio), replace=False))


def over(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Repeat rare rows at random."""
    return draw.pick(
        np.append(np.arange(len(draw.rows)), rng.choice(draw.sides[0], draw.missing(ratio)))
    )


def nearmiss(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Keep the common rows nearest to three rare ones (NearMiss-1: Mani and Zhang, 2003)."""
    rare, common = draw.sides
    distances = np.sqrt(nearest(draw.points(common), draw.points(rare), 3)[1]).sum(axis=1)
    return draw.without(common[np.argsort(-distances, kind="stable")[: draw.excess(ratio)]])


def tomek(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Drop rows that are each other's nearest and differ in class (Tomek, 1976).

    The rare row of such a pair stays, unless synthetic rows have made its class plentiful.
    """
    points, rare = draw.points(), draw.sides[0]
    if draw.shifts is not None:
        rare = _exposed(points, *draw.sides, 1)
    if not len(rare):
        return draw
    partners = nearest(points[rare], points, 1, rare)[0][:, 0]
    across = draw.positive[partners] != draw.positive[rare]
    if not across.any():
        return draw
    rare, partners = rare[across], partners[across]
    mutual = nearest(points[partners], points, 1, partners)[0][:, 0] == rare
    linked = [partners[mutual]] if draw.shifts is None else [partners[mutual], rare[mutual]]
    return draw.without(np.concatenate(linked))


def enn(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Drop rows with the other class among their three nearest (after Wilson, 1972).

    Rare rows stay, unless synthetic rows have made their class plentiful.
    """
    points, (rare, common) = draw.points(), draw.sides
    pairs = [(common, rare)] if draw.shifts is None else [(common, rare), (rare, common)]
    return draw.without(np.concatenate([_exposed(points, *p, _EDITING_NEIGHBOURS) for p in pairs]))


def _exposed(points: Array, own: Ints, other: Ints, k: int) -> Ints:
    return own[intruded(points[own], points[other], k)]


def smote(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Add rows between rare rows and their rare neighbours (Chawla et al., 2002)."""
    return _synthesise(draw, np.ones(len(draw.sides[0])), ratio, rng)


def borderline(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """SMOTE from the rare rows with mostly, but not only, common neighbours (Han et al., 2005)."""
    share = _share_of_common(draw, _BORDER_NEIGHBOURS)
    return _synthesise(draw, ((share >= 0.5) & (share < 1)).astype(float), ratio, rng)


def adasyn(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """SMOTE from each rare row as often as it has common neighbours (He et al., 2008)."""
    return _synthesise(draw, _share_of_common(draw, _PARTNERS), ratio, rng)


def _share_of_common(draw: Draw, k: int) -> Floats:
    points, rare = draw.points(), draw.sides[0]
    neighbours = nearest(points[rare], points, k, rare)[0]
    return (draw.positive[neighbours] != draw.positive[rare[0]]).mean(axis=1)  # type: ignore[no-any-return]


def _synthesise(draw: Draw, chances: Floats, ratio: float, rng: np.random.Generator) -> Draw:
    """Numbers lie between two parents. All else comes from one, more often the nearer."""
    space, rare, count = draw.load_space(), draw.sides[0], draw.missing(ratio)
    if len(rare) < 2 or not count:
        return over(draw, ratio, rng)
    points = draw.points(rare)
    neighbours = nearest(points, points, _PARTNERS, np.arange(len(rare)))[0]
    chances = chances if chances.any() else np.ones(len(rare))
    first = np.repeat(np.arange(len(rare)), rng.multinomial(count, chances / chances.sum()))
    pair = first * neighbours.shape[1] + rng.integers(neighbours.shape[1], size=count)
    step = rng.random(count, dtype=np.float32)
    from_second = rng.random(count, dtype=np.float32) < step
    values = space.matrix[draw.rows[rare]][:, space.movable] + draw.shifts_at(rare)
    gaps = np.nan_to_num(values[neighbours] - values[:, np.newaxis]).astype(np.float32)
    shifts = gaps.reshape(neighbours.size, len(space.movable)).take(pair, axis=0)
    shifts *= (step - from_second)[:, np.newaxis]
    parents = np.where(from_second, neighbours.take(pair), first)
    if space.whole.any():  # rounding at random keeps the mean, where truncating would lower it
        shifts[:, space.whole] = np.floor(shifts[:, space.whole] + rng.random((count, 1)))
    return draw.pick(np.append(np.arange(len(draw.rows)), rare[parents]), shifts)


def with_sampler(sampler: Any, draw: Draw, rng: np.random.Generator) -> Draw:
    """Run an imbalanced-learn sampler on scaled columns, and trace its rows back to real ones."""
    space, sampler = draw.load_space(), seeded_clone(sampler, rng)
    if hasattr(sampler, "categorical_features"):
        fixed = np.setdiff1d(np.arange(len(space.numeric)), space.movable)
        sampler.set_params(categorical_features=fixed.tolist())
    points = draw.points(one_a_column=True)
    try:
        made, labels = sampler.fit_resample(points, draw.positive.astype(np.intp))
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"{type(sampler).__name__} failed on a training fold with {len(draw.sides[0]):,} rows "
            f'of the rare class: {error} Try balance="smote" or "weights", which suit any table.'
        ) from error
    if hasattr(sampler, "sample_indices_") and np.array_equal(
        made, points[sampler.sample_indices_]
    ):
        return draw.pick(np.asarray(sampler.sample_indices_))
    made, labels = np.asarray(made, dtype=np.float32), np.asarray(labels, dtype=bool)
    known = {row.tobytes(): at for at, row in enumerate(np.column_stack([points, draw.positive]))}
    keys = np.column_stack([made, labels])
    sources = np.array([known.get(row.tobytes(), -1) for row in keys], dtype=np.intp)
    if np.array_equal(made[: len(points)], points):  # twins each keep their own weight
        sources[: len(points)] = np.arange(len(points))
    for side in draw.sides:
        if (new := (sources < 0) & (labels == draw.positive[side[0]])).any():
            sources[new] = side[nearest(made[new], points[side], 1)[0][:, 0]]
    shifts = (made - points[sources])[:, space.movable] * space.scales[1][space.movable]
    return draw.pick(sources, shifts)
