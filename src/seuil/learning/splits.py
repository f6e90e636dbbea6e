"""Splits into training rows and validation rows. Groups and duplicate rows stay whole."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import PredefinedSplit

from seuil.core.arrays import factorize
from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.learning.examples import Examples, is_table
from seuil.tables.columns import as_series, as_table, is_plain

DEFAULT_FOLDS = 5
#: The validation set of a floor aims at this many minority rows, within these shares of all rows.
_FLOOR_ROWS, _FLOOR_SHARES = 1000, (0.2, 0.4)
#: Once this many rows are held out, with this many of each class, more folds add only time.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 40_000, 1_000
#: If duplicates link groups into one block with more than this share of the rows, they are ignored.
_MAX_BLOCK_SHARE = 1 / 3
#: A row that makes up this share of a table, and this many rows, is too common to be a duplicate.
_COMMON_SHARE, _COMMON_ROWS = 0.1, 100


class TooFewRowsError(InputError):
    """A class has too few rows for the splits that were asked for."""


class Split(NamedTuple):
    """Positions of rows. No row is on both sides."""

    train: Ints
    validation: Ints


def splits_of(examples: Examples, cv: Any, rng: np.random.Generator) -> list[Split]:
    """The splits that `cv` asks for. No row is held out twice."""
    if is_count(cv):
        return folds(examples, fold_count(cv), rng)
    if _is_share(cv):
        return [hold_out(examples, float(cv), rng)]
    return _given_splits(cv, examples)


def floor_split(examples: Examples, cv: Any, rng: np.random.Generator) -> Split:
    """The one split of a guaranteed floor, which must be proven on the kept model's own scores.

    A model refitted on all the rows, or a mean of fold models, spreads its scores differently from
    each fold's model. A splitter's last folds are merged, until they hold enough rows out.
    """
    rare = min(examples.positive.sum(), (~examples.positive).sum())
    share = float(np.clip(_FLOOR_ROWS / rare, *_FLOOR_SHARES))
    if is_count(cv):
        return hold_out(examples, share, rng)
    *earlier, (train, validation) = splits_of(examples, cv, rng)
    for split in reversed(earlier):
        enough = len(validation) + len(split.validation) / 2 > share * len(examples)
        fewer = np.intersect1d(train, split.train)
        if (enough and _has_both_classes(examples.positive[validation])) or not _has_both_classes(
            examples.positive[fewer]
        ):
            break
        train, validation = fewer, np.union1d(validation, split.validation)
    return Split(train, validation)


def is_count(cv: Any) -> bool:
    """Whether `cv` is a number of folds, or leaves it to the default."""
    return cv is None or (isinstance(cv, Integral) and int(cv) >= 2)


def _is_share(cv: Any) -> bool:
    return isinstance(cv, Real) and 0 < float(cv) < 1


def fold_count(cv: Any) -> int:
    """The number of folds to make inside a training part."""
    return int(cv) if cv is not None and is_count(cv) else DEFAULT_FOLDS


def enough_splits(splits: Sequence[Split], examples: Examples) -> Sequence[Split]:
    """The last splits, as few as hold enough rows out."""
    rows = positives = 0
    for count, (_, validation) in enumerate(reversed(splits), 1):
        rows += len(validation)
        positives += int(examples.positive[validation].sum())
        if rows >= _ENOUGH_ROWS and min(positives, rows - positives) >= _ENOUGH_OF_A_CLASS:
            return splits[-count:]
    return splits


def folds(examples: Examples, count: int, rng: np.random.Generator) -> list[Split]:
    """Stratified folds that keep groups whole; with a time, `count` forward-chaining splits."""
    if examples.time is not None:
        return _forward_splits(examples, np.linspace(0.5, 1, count, endpoint=False), rng)
    unit = _unit_codes(examples)
    sides = unit[examples.positive], unit[~examples.positive]
    if (
        examples.groups is None and min(map(len, sides)) >= count
    ):  # duplicates may allow fewer folds
        distinct = min(int(np.count_nonzero(np.bincount(side))) for side in sides)
        count = min(count, max(2, distinct))
    parts = _stratify(examples, unit, np.full(count, 1 / count), rng)
    return [Split(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(count)]


def hold_out(examples: Examples, share: float, rng: np.random.Generator) -> Split:
    """One split that holds out about `share` of the positives: the latest, with a time."""
    if examples.time is not None:
        return _forward_splits(examples, np.array([1 - share]), rng)[0]
    parts = _stratify(examples, _unit_codes(examples), np.array([1 - share, share]), rng)
    return Split(np.flatnonzero(parts == 0), np.flatnonzero(parts == 1))


def _stratify(examples: Examples, unit: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Assign each row to a part, balancing the positives first and then the negatives."""
    positive = examples.positive
    positives, negatives = (np.bincount(unit, side) for side in (positive, ~positive))
    _check_enough(positives, "positive", len(shares), examples)
    _check_enough(negatives, "negative", len(shares), examples)
    parts = np.empty(len(positives), dtype=np.intp)
    mixed = positives > 0
    parts[mixed] = _assign_units(positives[mixed], shares * positives.sum(), rng)
    placed = np.bincount(parts[mixed], negatives[mixed], len(shares))
    parts[~mixed] = _assign_units(negatives[~mixed], shares * negatives.sum() - placed, rng)
    return parts[unit]


def _assign_units(sizes: Array, room: Floats, rng: np.random.Generator) -> Ints:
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
    raise TooFewRowsError(
        f"Too few {what}: {rows:,} left to split{where}, and each of the {parts} folds needs at "
        f"least one. Gather more{lower}."
    )


def _forward_splits(examples: Examples, starts: Floats, rng: np.random.Generator) -> list[Split]:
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
        validation, train = (time >= start) & (time < end), time < start
        if examples.groups is not None:
            train, validation = _separate_groups(examples.groups, train, validation, rng)
        if _has_both_classes(positive[train]) and validation.any():
            splits.append(Split(np.flatnonzero(train), np.flatnonzero(validation)))
    if not splits or not _has_both_classes(
        positive[np.concatenate([validation for _, validation in splits])]
    ):
        times = np.count_nonzero(np.bincount(time[positive]))
        cure = "Gather a longer history, use finer times, or split without a time."
        if examples.groups is not None:
            cure += " No group is on both sides: with few groups, give the time without them."
        raise TooFewRowsError(
            f"Too few positives or times to train on the past and judge on what follows: "
            f"the rows to split hold {int(positive.sum()):,} positives at {times} "
            f"{'time' if times == 1 else 'times'}, and each side needs both classes. {cure}"
        )
    return splits


def _separate_groups(
    groups: Ints, past: Bools, later: Bools, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """Validate on groups that are absent from training; if they are few, move a third of all.

    Taking every later group out of the past would train on only those that end early.
    """
    new = np.bincount(groups, past)[groups] == 0
    if (later & new).sum() < later.sum() / 4:
        new |= np.isin(groups, rng.permutation(np.unique(groups))[::3])
    return past & ~new, later & new


def _has_both_classes(positive: Array) -> bool:
    return bool(positive.any() and not positive.all())


def _given_splits(cv: Any, examples: Examples) -> list[Split]:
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
            'cv is a number of folds from 2, a share to hold out, "prefit", a splitter or a list '
            f"of splits, not {cv!r}."
        )
    # A row that is held out again keeps one score: a mean of several would be optimistic.
    held_out, kept = np.zeros(len(examples), dtype=bool), []
    for train, validation in reversed(splits):
        _check_split(Split(train, validation), examples)
        if len(new := validation[~held_out[validation]]):
            kept.append(Split(train, new))
            held_out[new] = True
    if not _has_both_classes(examples.positive[held_out]):
        raise InputError("cv holds out one class alone. A threshold needs rows of both.")
    return kept[::-1]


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
    (train, validation), groups, time = split, examples.groups, examples.time
    if np.isin(train, validation).any():
        raise InputError("A split of cv trains on rows that it holds out. Keep them apart.")
    if not _has_both_classes(examples.positive[train]) or not len(validation):
        raise InputError("A split of cv trains on one class alone, or holds no row out.")
    if groups is not None and np.isin(groups[train], groups[validation]).any():
        raise InputError(
            "A split of cv has rows of one group on both sides. With groups, pass a number of "
            "folds, or a splitter that keeps them whole, such as StratifiedGroupKFold."
        )
    if time is not None and time[train].max() >= time[validation].min():
        raise InputError(
            "A split of cv trains on rows that are no earlier than those it holds out. "
            "With a time, pass a number of folds, or splits from past to future."
        )


def _unit_codes(examples: Examples) -> Ints:
    """For each row, a code from 0 that it shares with the rows that it must stay with."""
    duplicates, groups = find_duplicates(examples.X), examples.groups
    if groups is None:
        return np.arange(len(examples)) if duplicates is None else duplicates
    if duplicates is not None:
        rows = len(examples)
        size = rows + groups.max() + 1
        links = sparse.coo_array((np.ones(rows), (duplicates, rows + groups)), (size, size))
        blocks = connected_components(links, directed=False)[1][duplicates]
        if np.bincount(blocks).max() <= _MAX_BLOCK_SHARE * rows:
            return _codes(blocks)
    return _codes(groups)


def find_duplicates(X: Any) -> Ints | None:
    """A code from 0 for each distinct row; `None` if no row is a duplicate of another.

    Equal rows do not count as duplicates when the columns allow so few combinations that rows must
    repeat: new rows will repeat them too, so holding each combination out would be pessimistic.
    That rule is seuil's own heuristic.
    """
    rows = X.shape[0]
    hashes, columns = np.zeros(rows, dtype=np.uint64), []
    for cells in _columns(X):
        columns.append(cells)
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + cells.hash().to_numpy()
        # One or two measured columns usually distinguish every row, which avoids reading the
        # others.
        if len(columns) <= 2 and pl.Series(hashes).n_unique() == rows:
            return None
    if (distinct := pl.Series(hashes).n_unique()) == rows:
        return None
    if is_table(X):
        levels = [cells.n_unique() for cells in columns]
        many_repeats, combined = rows >= 10 * distinct, max(levels, default=0) <= distinct / 2
        grid_is_filled = math.prod(levels) <= 2 * distinct
        if grid_is_filled + many_repeats + combined >= 2:
            return None
    codes = _codes(hashes)
    # Kept whole, such a block would fill one fold, and leave the others unlike the table.
    common = np.bincount(codes)[codes] > max(_COMMON_SHARE * rows, _COMMON_ROWS)
    return _codes(np.where(common, rows + np.arange(rows), codes)) if common.any() else codes


def _columns(X: Any) -> Iterable[pl.Series]:
    """Columns that are equal on two rows just when the rows are."""
    if sparse.issparse(X):
        return [pl.Series(X @ np.random.default_rng(0).random(X.shape[1]))]
    if isinstance(X, np.ndarray):
        columns = (as_series(cells, "") for cells in X.reshape(len(X), -1).T)
    else:
        # Polars reads a name such as "^a$" as a pattern.
        columns = (cells.alias("") for cells in as_table(X))
    return filter(is_plain, columns)


def _codes(values: Array) -> Ints:
    """Codes in order of first appearance, so that folds do not depend on the hash function."""
    return factorize(values, "X")[0].astype(np.intp, copy=False)
