"""Data leakage: columns that leak the target, and rows in time order.

Every rule here is seuil's own heuristic.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Ints
from seuil.diagnosis.slices.binning import Feature, as_floats, in_bins
from seuil.evaluation.evaluation import Evaluation
from seuil.learning.examples import is_table, take_rows
from seuil.tables.columns import as_table, is_plain
from seuil.tables.kinds import Typed, infer

#: The rows on which a column is judged, and those of the rare class used to screen it.
_MAX_ROWS, _SCREENING_ROWS = 50_000, 1000
#: A column leaks the target if it alone reaches this average precision. A legitimate measurement,
#: such as a tumour's size, may exceed the first, so numbers must reach the second.
_MIN_AP, _MIN_AP_OF_NUMBERS = 0.95, 0.99
#: A column also leaks if some values, or its missing values, have this recall and precision.
_MIN_RECALL, _MIN_PRECISION, _MIN_BIN_ROWS, _MAX_PREVALENCE = 0.3, 0.99, 20, 0.3
#: With fewer rows of a class, some column separates the classes by chance.
_MIN_RARE_ROWS = 10
#: The rows are cut into consecutive blocks. A column depends on the row order if the block explains
#: this share of its variance, at this family-wise significance level. The label needs less.
_N_BLOCKS, _MIN_R2, _MIN_R2_OF_LABEL, _ALPHA = 30, 0.2, 0.01, 1e-6
_NAMED_LIKE_A_TIME = re.compile(
    r"(?i)(^|[\W_])(date|(date)?time(stamp)?|year|month|week|day|period|step|ann[ée]e|mois|jour)$"
)


@dataclass(frozen=True)
class TargetLeak:
    """A column that alone finds `recall` of the rare class at this `precision`."""

    column: str
    precision: float
    recall: float

    def __str__(self) -> str:
        return (
            f'Column "{self.column}" leaks the target: alone, it finds {self.recall:.0%} of '
            f"the rare class with a precision of {self.precision:.0%}."
        )


def target_leaks(X: Any, positive: Bools) -> list[TargetLeak]:
    """Find the columns that leak the target. A small sample rules most columns out."""
    rare = positive if positive.mean() <= 0.5 else ~positive
    if not is_table(X) or rare.sum() < _MIN_RARE_ROWS:
        return []
    rng = np.random.default_rng(0)
    few = _subsample(np.flatnonzero(rare), _SCREENING_ROWS, rng)
    few = rng.permutation(np.append(few, _subsample(np.flatnonzero(~rare), 2 * len(few), rng)))
    screened = enumerate(as_table(take_rows(X, few)))
    suspects = [
        at for at, cells in screened if is_plain(cells) and _has_runs_of_rare_rows(cells, rare[few])
    ]
    if not suspects:
        return []
    rows = np.sort(_subsample(np.arange(len(rare)), _MAX_ROWS, rng))
    if rare[rows].sum() < _SCREENING_ROWS < len(rare) - len(rows):  # too rare to leave to the draw
        rows = np.union1d(rows, few[rare[few]])
    table = as_table(take_rows(X, rows))
    columns = (infer(table.to_series(at), strict=False) for at in suspects)
    return [leak for typed in columns if not typed.unusable and (leak := _leak(typed, rare[rows]))]


def _subsample(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else rng.choice(rows, most, replace=False)


def _has_runs_of_rare_rows(cells: pl.Series, rare: Bools) -> bool:
    """Whether sorting by the column puts many rare rows next to each other."""
    cells = cells.alias("")
    numeric = cells.dtype.is_numeric() or cells.dtype.is_temporal()
    keys = (
        cells.to_physical().to_numpy()
        if numeric
        else cells.cast(pl.String).rank("dense").to_numpy()
    )
    ranked = rare[keys.argsort(kind="stable")]
    flanked = np.count_nonzero(ranked[:-2] & ranked[1:-1] & ranked[2:]) / rare.sum()
    return bool(flanked >= max(0.8 * _MIN_RECALL, rare.mean() ** 2 + 0.1))


def _leak(typed: Typed, rare: Bools) -> TargetLeak | None:
    feature = in_bins(typed, rare, exact=True)
    if feature.equals_label(rare):
        return TargetLeak(feature.name, 1.0, 1.0)
    codes = _coarse_codes(feature)
    candidates = [(_out_of_fold_rates(codes, rare), _MIN_AP)]
    if feature.cuts is not None:
        numbers = as_floats(typed.values)
        orders = (np.nan_to_num(sign * numbers, nan=-np.inf) for sign in (1, -1))
        candidates += [
            (x, _MIN_AP_OF_NUMBERS) for x in (_out_of_fold_rates(feature.codes, rare), *orders)
        ]
    for scores, least in candidates:
        evaluation = Evaluation.of(Rows(rare, scores))
        if evaluation.average_precision >= least and (point := evaluation.choose().point):
            return TargetLeak(feature.name, point.precision, point.recall)
    hits, rows = (np.bincount(codes, each)[codes] for each in (rare, None))
    marked = (hits >= _MIN_PRECISION * rows) & (rows >= _MIN_BIN_ROWS)
    if rare.mean() <= _MAX_PREVALENCE and marked.any() and marked[rare].mean() >= _MIN_RECALL:
        return TargetLeak(feature.name, float(rare[marked].mean()), float(marked[rare].mean()))
    return None


def _out_of_fold_rates(codes: Array, rare: Bools) -> Array:
    """Target-encode the codes with two folds, so that small bins do not look predictive."""
    cells = 2 * codes.astype(np.intp) + np.arange(len(rare)) % 2
    hits, rows = (np.bincount(cells, each, cells.max() + 2)[cells ^ 1] for each in (rare, None))
    return np.asarray((hits + rare.mean()) / (rows + 1))


def _coarse_codes(feature: Feature) -> Array:
    """Categories as they are; numbers as missing, the commonest value, or any other.

    The extreme values of a legitimate feature may all be positive too, so they get no code.
    """
    codes = feature.codes
    if feature.cuts is None or len(feature.values) <= 2:
        return codes
    usual = np.bincount(codes).argmax()
    return np.where(codes == feature.size - 1, 2, codes != usual)


@dataclass(frozen=True)
class RowOrder:
    """Signs that rows are in time order, with each row's time.

    `column` is a time that "orders" the rows, or else what "varies" most with their position:
    `None` for the label.
    """

    evidence: str
    column: str | None
    times: pl.Series


def row_order(features: Sequence[Typed], positive: Bools) -> RowOrder | None:
    """The order of time that the rows seem to follow. Sorting by another column is ignored."""
    for typed in sorted(features, key=lambda typed: typed.kind != "date"):
        name = typed.values.name
        timely = typed.kind == "date" or (
            typed.kind == "number" and _NAMED_LIKE_A_TIME.search(name)
        )
        if timely and _follows_position(values := typed.values.alias("")):
            return RowOrder("orders", name, values.forward_fill().backward_fill())
    step = 1 + len(positive) // _MAX_ROWS
    if _von_neumann_ratio(positive) < 0.2:
        return None
    columns = {t.values.name: _ranks(t.values.alias("").gather_every(step)) for t in features}
    labels = positive[::step]
    kinds = {typed.values.name: typed.kind for typed in features}
    # Under a sort key, what is left to judge is the order among the rows of its commonest value.
    while key := next((n for n, ranks in columns.items() if _is_sorted(ranks, kinds[n])), None):
        ranks = columns.pop(key)
        inside = ranks == np.bincount(ranks).argmax()
        columns, labels = {n: each[inside] for n, each in columns.items()}, labels[inside]
    if len(labels) < 10 * _N_BLOCKS:
        return None
    signals: list[tuple[str | None, Array]] = [(None, labels)]
    signals += [
        (n, x) for n, ranks in columns.items() for x in _as_numeric_signals(ranks, kinds[n])
    ]
    ties = [
        (_variance_explained(x, len(signals)) / (_MIN_R2 if name else _MIN_R2_OF_LABEL), name)
        for name, x in signals
    ]
    strength, name_ = max(ties, key=lambda tie: tie[0])
    return RowOrder("varies", name_, pl.Series(np.arange(len(positive)))) if strength >= 1 else None


def _ranks(values: pl.Series) -> Ints:
    """From 1, and 0 where missing."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def _follows_position(times: pl.Series) -> bool:
    """Whether times rise or fall along the rows, a few late entries aside."""
    ranks = times.drop_nulls().rank().to_numpy()
    if 2 * len(ranks) < len(times) or len(np.unique(ranks)) < 3:
        return False
    return _is_monotonic(ranks) or abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= 0.95


def _is_monotonic(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_sorted(ranks: Ints, kind: str) -> bool:
    present = ranks[ranks > 0]
    if not len(present) or present.min() == present.max():
        return False
    if kind == "category":  # in whatever alphabet
        return bool(np.count_nonzero(np.diff(present)) < np.count_nonzero(np.bincount(present)))
    return _is_monotonic(present)


def _as_numeric_signals(ranks: Ints, kind: str) -> Iterator[Array]:
    """Ranks, or indicators of the commonest categories, whose means can be compared."""
    if kind == "category":
        yield from (ranks == code for code in np.argsort(-np.bincount(ranks), kind="stable")[:5])
    else:
        yield ranks


def _von_neumann_ratio(values: Array) -> float:
    """The mean squared step between neighbours, over that of shuffled rows (von Neumann, 1941)."""
    x = values.astype(np.float64)
    return float(np.mean(np.diff(x) ** 2) / (2 * x.var())) if x.var() else 0.0


def _variance_explained(values: Array, tests: int) -> float:
    """The share of variance between blocks of rows, beyond chance; 0 unless significant."""
    x = values.astype(np.float64)
    if (changes := _von_neumann_ratio(x)) == 0:
        return 0.0
    block = np.arange(len(x)) * _N_BLOCKS // len(x)
    between = float((np.bincount(block, x - x.mean()) ** 2 / np.bincount(block)).sum())
    share = between / (len(x) * x.var())
    # Neighbours may be alike for other reasons, as one customer's rows are: they count for less.
    alike = min(changes / max(1 - share, 1e-9), 1)
    effective = len(x) * alike / (2 - alike)
    # A rare value in a block or two proves little, however many rows lack it.
    rarest = min(np.count_nonzero(x != x.min()), np.count_nonzero(x != x.max()))
    significant = special.chdtrc(_N_BLOCKS - 1, share * effective) < _ALPHA / tests
    return share - (_N_BLOCKS - 1) / effective if significant and rarest >= 2 * _N_BLOCKS else 0.0
