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
from sklearn.metrics import pairwise_distances_argmin

from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.balancing.space import Space, has_other_neighbour, nearest
from seuil.learning.estimators import seeded_copy
from seuil.learning.examples import take_rows

_SMOTE_NEIGHBOURS, _BORDER_NEIGHBOURS, _EDITING_NEIGHBOURS = 5, 10, 3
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
    positive_weight: float = 1.0
    #: The rows themselves, where they form no dense table: texts, or a sparse matrix.
    X: Any = None

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """The positions of the minority class, then those of the majority class."""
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
        X = None if self.X is None else take_rows(self.X, index)
        return replace(
            self, rows=self.rows[index], positive=self.positive[index], shifts=shifts, X=X
        )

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
    return replace(draw, positive_weight=factor if draw.positive[rare[0]] else 1 / factor)


def under(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Random under-sampling of the majority class."""
    return draw.without(rng.choice(draw.sides[1], draw.excess(ratio), replace=False))


def over(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Random over-sampling of the minority class."""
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
        rare = _borderline_rows(points, *draw.sides, 1)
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
    return draw.without(
        np.concatenate([_borderline_rows(points, *p, _EDITING_NEIGHBOURS) for p in pairs])
    )


def _borderline_rows(points: Array, own: Ints, other: Ints, k: int) -> Ints:
    return own[has_other_neighbour(points[own], points[other], k)]


def smote(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """Add rows between rare rows and their rare neighbours (Chawla et al., 2002)."""
    return _synthesise(draw, np.ones(len(draw.sides[0])), ratio, rng)


def borderline(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """SMOTE from the rare rows with mostly, but not only, common neighbours (Han et al., 2005)."""
    share = _majority_neighbour_share(draw, _BORDER_NEIGHBOURS)
    return _synthesise(draw, ((share >= 0.5) & (share < 1)).astype(float), ratio, rng)


def adasyn(draw: Draw, ratio: float, rng: np.random.Generator) -> Draw:
    """SMOTE from each rare row as often as it has common neighbours (He et al., 2008)."""
    return _synthesise(draw, _majority_neighbour_share(draw, _SMOTE_NEIGHBOURS), ratio, rng)


def _majority_neighbour_share(draw: Draw, k: int) -> Floats:
    points, rare = draw.points(), draw.sides[0]
    neighbours = nearest(points[rare], points, k, rare)[0]
    return (draw.positive[neighbours] != draw.positive[rare[0]]).mean(axis=1)  # type: ignore[no-any-return]


def _synthesise(draw: Draw, chances: Floats, ratio: float, rng: np.random.Generator) -> Draw:
    """Interpolate numbers between two parents, and copy other columns from one of them."""
    space, rare, count = draw.load_space(), draw.sides[0], draw.missing(ratio)
    if len(rare) < 2 or not count:
        return over(draw, ratio, rng)
    points = draw.points(rare)
    neighbours = nearest(points, points, _SMOTE_NEIGHBOURS, np.arange(len(rare)))[0]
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
    index = np.append(np.arange(len(draw.rows)), rare[parents])
    return draw.pick(index, _round_integer_columns(shifts, space, rng))


def _round_integer_columns(shifts: Array, space: Space, rng: np.random.Generator) -> Array:
    """Whole numbers stay whole. Rounding at random keeps their mean, which truncating lowers."""
    if space.whole.any():
        shifts[:, space.whole] = np.floor(shifts[:, space.whole] + rng.random((len(shifts), 1)))
    return shifts


def with_sampler(sampler: Any, draw: Draw, classes: Array, rng: np.random.Generator) -> Draw:
    """Run an imbalanced-learn sampler, and trace its rows back to real ones.

    It sees a table in scaled columns, and any other input as it is.
    """
    sampler = seeded_copy(sampler, rng)
    if draw.X is not None:
        flat = draw.X if len(draw.X.shape) == 2 else np.reshape(draw.X, (len(draw.rows), -1))
        made, sources = _resample(sampler, flat, draw, classes)
        return replace(draw.pick(sources), X=made.reshape((-1, *draw.X.shape[1:])))
    space, points = draw.load_space(), draw.points(one_a_column=True)
    fixed = np.zeros(len(space.numeric), dtype=bool)
    if (declared := getattr(sampler, "categorical_features", None)) is not None:
        # The user's choice, restated for the features, with the columns that hold no numbers.
        fixed = (
            ~space.numeric
            if isinstance(declared, str)
            else ~space.numeric | space.features_of(declared)
        )
        sampler.set_params(categorical_features=np.flatnonzero(fixed).tolist())
    made, sources = _resample(sampler, points, draw, classes)
    shifts = ((made - points[sources]) * space.scales[1] * ~fixed)[:, space.movable]
    return draw.pick(sources, _round_integer_columns(shifts, space, rng) if shifts.any() else None)


def _resample(sampler: Any, X: Any, draw: Draw, classes: Array) -> tuple[Any, Ints]:
    """The sampler's rows and, for each, the nearest row of its class among those of `X`."""
    labels = np.array(classes.tolist())
    try:
        made, y = sampler.fit_resample(X, labels[draw.positive.astype(np.intp)])
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{type(sampler).__name__} failed on a training fold with {len(draw.sides[0]):,} rows "
            f'of the rare class: {error} Try balance="smote" or "weights", which suit any table.'
        ) from error
    positive = np.asarray(y) == labels[1]
    picked = np.asarray(getattr(sampler, "sample_indices_", ()), dtype=np.intp)
    if len(picked) == len(positive) and np.array_equal(draw.positive[picked], positive):
        return made, picked
    sources, rows = np.full(len(positive), -1), X.shape[0]
    if len(positive) >= rows and not (made[:rows] != X).sum():  # duplicates keep their weights
        sources[:rows] = np.arange(rows)
    for side in draw.sides:
        if len(new := np.flatnonzero((sources < 0) & (positive == draw.positive[side[0]]))):
            sources[new] = side[pairwise_distances_argmin(made[new], X[side])]
    return made, sources
