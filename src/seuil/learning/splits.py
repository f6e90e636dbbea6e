"""Splits into rows to train on and rows to judge on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit

from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.duplicates import units
from seuil.learning.examples import Examples


class Split(NamedTuple):
    """Positions of rows. No row is on both sides."""

    train: Ints
    held: Ints


def folds(examples: Examples, count: int, rng: np.random.Generator) -> list[Split]:
    """Stratified folds of whole units; with a time, the later half in `count` forward steps."""
    if examples.time is not None:
        return _forward(examples, np.linspace(0.5, 1, count, endpoint=False), rng)
    unit = units(examples)
    sides = unit[examples.positive], unit[~examples.positive]
    if examples.groups is None and min(map(len, sides)) >= count:  # copies may allow fewer folds
        distinct = min(int(np.count_nonzero(np.bincount(side))) for side in sides)
        count = min(count, max(2, distinct))
    parts = _deal(examples, unit, np.full(count, 1 / count), rng)
    return [Split(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(count)]


def hold_out(examples: Examples, share: float, rng: np.random.Generator) -> Split:
    """One split that holds out about `share` of the positives: the latest, with a time."""
    if examples.time is not None:
        return _forward(examples, np.array([1 - share]), rng)[0]
    parts = _deal(examples, units(examples), np.array([1 - share, share]), rng)
    return Split(np.flatnonzero(parts == 0), np.flatnonzero(parts == 1))


def _deal(examples: Examples, unit: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Each row's part. Units with a positive are dealt by their positives, others by their rows."""
    positive = examples.positive
    positives, negatives = (np.bincount(unit, side) for side in (positive, ~positive))
    _check_enough(positives, "positive", len(shares), examples)
    _check_enough(negatives, "negative", len(shares), examples)
    parts = np.empty(len(positives), dtype=np.intp)
    mixed = positives > 0
    parts[mixed] = _fill(positives[mixed], shares * positives.sum(), rng)
    placed = np.bincount(parts[mixed], negatives[mixed], len(shares))
    parts[~mixed] = _fill(negatives[~mixed], shares * negatives.sum() - placed, rng)
    return parts[unit]


def _fill(sizes: Array, room: Floats, rng: np.random.Generator) -> Ints:
    """The part of each unit: large ones go where there is most room, and small ones fill up."""
    parts = np.empty(len(sizes), dtype=np.intp)
    order = rng.permutation(len(sizes))
    is_large = sizes[order] > sizes.sum() / (20 * len(room))
    large, small = order[is_large], order[~is_large]
    empty = np.ones(len(room), dtype=bool)
    for rank, unit in enumerate(large[np.argsort(-sizes[large], kind="stable")]):
        last_chance = len(sizes) - rank <= empty.sum()
        part = np.where(empty | ~last_chance, room, -np.inf).argmax()
        parts[unit], empty[part] = part, False
        room[part] -= sizes[unit]
    if len(small):
        ends, edges = sizes[small].cumsum(), room.clip(0).cumsum()
        parts[small] = (edges / edges[-1] * ends[-1]).searchsorted(ends - sizes[small] / 2)
    return parts


def _check_enough(sizes: Array, side: str, parts: int, examples: Examples) -> None:
    if (found := np.count_nonzero(sizes)) >= parts:
        return
    rows = int(sizes.sum())
    what, where = f"{side}s", f", in {found} distinct rows" if found < rows else ""
    if examples.groups is not None:
        what, rows, where = f"groups with {side}s", int(found), ""
    lower = f", or lower cv to {found}" if found >= 2 else ""
    raise InputError(
        f"Too few {what}: {rows:,} left to split{where}, and each of the {parts} folds needs at "
        f"least one. Gather more{lower}."
    )


def _forward(examples: Examples, starts: Floats, rng: np.random.Generator) -> list[Split]:
    """Splits that hold out a stretch of time each, from the time of each share of the positives."""
    time, positive = examples.time, examples.positive
    assert time is not None
    reached = np.bincount(time[positive]).cumsum()
    earliest = max(time[positive].min(), time[~positive].min()) + 1
    cuts = sorted(
        {max(int(cut), earliest) for cut in reached.searchsorted(starts * reached[-1], "right")}
    )
    splits = []
    for start, end in zip(cuts, [*cuts[1:], time.max() + 1], strict=True):
        held, train = (time >= start) & (time < end), time < start
        if examples.groups is not None:
            train, held = _groups_apart(examples.groups, train, held, rng)
        if _has_both(positive[train]) and held.any():
            splits.append(Split(np.flatnonzero(train), np.flatnonzero(held)))
    if not splits or not _has_both(positive[np.concatenate([held for _, held in splits])]):
        times = np.count_nonzero(np.bincount(time[positive]))
        cure = "Gather a longer history, use finer times, or split without a time."
        if examples.groups is not None:
            cure += " No group is on both sides: with few groups, give the time without them."
        raise InputError(
            f"Too few positives or times to train on the past and judge on what follows: "
            f"the rows to split hold {int(positive.sum()):,} positives at {times} "
            f"{'time' if times == 1 else 'times'}, and each side needs both classes. {cure}"
        )
    return splits


def _groups_apart(
    groups: Ints, past: Bools, later: Bools, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """Judge the groups that the past lacks. If they are few, a third of all groups leave it.

    Taking every later group out of the past would train on only those that end early.
    """
    new = np.bincount(groups, past)[groups] == 0
    if (later & new).sum() < later.sum() / 4:
        new |= np.isin(groups, rng.permutation(np.unique(groups))[::3])
    return past & ~new, later & new


def _has_both(positive: Array) -> bool:
    return bool(positive.any() and not positive.all())


def given_splits(cv: Any, examples: Examples) -> list[Split]:
    """The splits of a scikit-learn splitter, or of a list of (train, held-out) positions."""
    if isinstance(cv, PredefinedSplit):  # it names positions, rows of weight 0 included
        cv = cv.split()
    splits = []
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = [_given_split(pair, examples) for pair in cv]
    elif hasattr(cv, "get_n_splits"):
        groups = () if examples.groups is None else (examples.groups,)
        splits = [Split(*pair) for pair in cv.split(examples.X, examples.positive, *groups)]
    if not splits:
        raise InputError(
            f'cv is a number of folds from 2, "prefit", a splitter or a list of splits, not {cv!r}.'
        )
    all_held = np.concatenate([held for _, held in splits])
    if np.bincount(all_held).max(initial=0) > 1:
        raise InputError("cv holds some rows out more than once. Use folds that do not overlap.")
    for split in splits:
        _check_split(split, examples)
    if not _has_both(examples.positive[all_held]):
        raise InputError("cv holds out one class alone. A threshold needs rows of both.")
    return splits


def _given_split(pair: Any, examples: Examples) -> Split:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError("Each split of cv is a pair. For one split, pass cv=[(train, held)].")
    sides = []
    for side in map(np.asarray, pair):
        rows = np.flatnonzero(side) if side.dtype == bool else side
        if not np.isin(rows, np.arange(examples.given)).all():
            raise InputError(
                f"A split of cv names rows that X lacks. Pass positions from 0 to "
                f"{examples.given - 1}, not the labels of an index."
            )
        sides.append(np.flatnonzero(np.isin(examples.positions, rows)))
    return Split(*sides)


def _check_split(split: Split, examples: Examples) -> None:
    (train, held), groups, time = split, examples.groups, examples.time
    if np.isin(train, held).any():
        raise InputError("A split of cv trains on rows that it holds out. Keep them apart.")
    if not _has_both(examples.positive[train]) or not len(held):
        raise InputError("A split of cv trains on one class alone, or holds no row out.")
    if groups is not None and np.isin(groups[train], groups[held]).any():
        raise InputError(
            "A split of cv has rows of one group on both sides. With groups, pass a number of "
            "folds, or a splitter that keeps them whole, such as StratifiedGroupKFold."
        )
    if time is not None and time[train].max() >= time[held].min():
        raise InputError(
            "A split of cv trains on rows that are no earlier than those it holds out. "
            "With a time, pass a number of folds, or splits from past to future."
        )
