"""A table's columns, each cut into a few bins, and the conditions that sets of bins stand for."""

from __future__ import annotations

import datetime as dt
import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from seuil.core import areas
from seuil.core.arrays import factorize
from seuil.core.ranking import Ranking
from seuil.core.result import Result, present, record
from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.diagnosis.bins import Ascending, bin_of, cut_points
from seuil.inference.contingency import MIN_ROWS
from seuil.tables import kinds
from seuil.tables.privacy import are_shared, why_withheld

Kind = Literal["number", "integer", "date", "category", "boolean"]
#: Why a column is not searched.
Reason = kinds.Reason | Literal["score", "other-score", "label", "personal"]

_CATEGORIES, _SAMPLE, _DAY = 1000, 2000, 86_400
_YEARS = 1800, 2100
_NAMED_LIKE_A_SCORE = re.compile(r"(?i)score|prob|pred|logit|model|margin|y_?hat")


@record
class Condition(Result):
    """A feature takes one of `values`, or lies from `low` up to, but without, `high`."""

    feature: str
    kind: Kind
    values: tuple[Any, ...] = ()
    #: `None` leaves that end open.
    low: Any = None
    high: Any = None
    #: Whether it also holds for a missing value.
    missing: bool = False
    #: Whether it stands for the categories that are too rare to be listed.
    others: bool = False
    #: How many values it holds for that may not be printed. They are not in `values`.
    withheld: int = 0

    def _values(self) -> dict[str, Any]:
        def plain(item: Any) -> Any:
            return item.isoformat() if isinstance(item, dt.date) else item

        fields = {name: plain(item) for name, item in self.main_fields().items()}
        return fields | {"values": list(map(plain, self.values))}

    def __str__(self) -> str:
        return str(present("describe", self))


@dataclass(frozen=True, eq=False)
class Feature:
    """A column in bins: first those that can be named, then rare categories, then missing."""

    name: str
    kind: Kind
    codes: Array
    #: The one value that each nameable bin holds; `None` where it holds several.
    values: list[Any]
    #: Where each bin but the first starts, unless the values have no order.
    cuts: list[Any] | None = None
    #: Whether its values may not be printed; whether the user asked for them.
    withheld: bool = False
    shown: bool = False

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.values) + 2

    def condition(self, chosen: Bools) -> Condition:
        """What the rows of the chosen bins have in common."""
        bins = np.flatnonzero(chosen[:-2]).tolist()
        values = [self.values[number] for number in bins]
        run = len(bins) > 0 and bins[-1] - bins[0] == len(bins) - 1 and not chosen[-1]
        if self.cuts is not None and run and (len(bins) > 1 or values[0] is None):
            bounds = [None, *self.cuts, None]
            return Condition(self.name, self.kind, low=bounds[bins[0]], high=bounds[bins[-1] + 1])
        found = Condition(self.name, self.kind, missing=bool(chosen[-1]), others=bool(chosen[-2]))
        if self.withheld:
            return replace(found, withheld=len(values))
        return replace(found, values=tuple(values))

    def equals_label(self, labels: Bools) -> bool:
        """Whether the column has two values, one for each class."""
        alike = labels == labels[0], self.codes == self.codes[0]
        return len(self.values) == 2 and not alike[0].all() and np.array_equal(*alike)


def feature_of(cells: pl.Series, rows: Rows, shown: bool) -> Feature | Reason:
    """A column as the search for slices takes it, or why it is left out."""
    typed = kinds.infer(cells, strict=False)
    # A line that stands for many rows may well be the only one with its value.
    counted = rows.counts is not None and rows.counts.mean() >= MIN_ROWS
    if typed.unusable and not (counted and typed.unusable in ("identifier", "free-text")):
        typed.warn_if_lost()
        return typed.unusable
    if typed.kind == "number" and _equal(typed.values, rows.scores):
        return "score"
    withheld = None if shown else why_withheld(typed.values)
    if withheld == "personal":
        return "personal"
    groups = None if shown else rows.groups
    feature = in_bins(typed, rows.positive, rows.counts, groups, exact=shown)
    if feature.equals_label(rows.positive):
        return "label"
    if (
        rows.positive.any()
        and not rows.positive.all()
        and _is_derived_from_scores(rows.scores, feature.codes)
    ):
        return "score"
    return replace(feature, withheld=withheld is not None, shown=shown)


def _equal(values: pl.Series, scores: Array) -> bool:
    return values[0] == scores[0] and np.array_equal(values.to_numpy(), scores)


def _is_derived_from_scores(scores: Array, codes: Array) -> bool:
    """Whether the bins' score ranges are disjoint, as with a logit, a band or a decision.

    A single score for a whole bin does not count: it may be a default for unscored rows.
    """
    for step in (1 + len(scores) // _SAMPLE, 1):  # a sample clears nearly every column at no cost
        ends = np.full((2, int(codes.max()) + 1), [[np.inf], [-np.inf]])
        for extreme, end in zip((np.minimum, np.maximum), ends, strict=True):
            extreme.at(end, codes[::step], scores[::step].astype(np.float64, copy=False))
        low, high = np.sort(ends[:, ends[0] <= ends[1]])
        if (high[:-1] >= low[1:]).any():
            return False
    return bool(np.count_nonzero(low < high) > 1)


def is_another_score(feature: Feature, rows: Rows) -> bool:
    """Whether a column ranks about as well as the scores, and follows them within each class.

    Errors then gather at its ends by construction. The criteria are looser for a column that lies
    in [0, 1] or is named like a score. This is seuil's own heuristic.
    """
    named = _NAMED_LIKE_A_SCORE.search(feature.name)
    if not feature.cuts or not (feature.kind == "number" or (named and feature.kind == "integer")):
        return False
    hinted = named or (feature.cuts[0] >= 0 and feature.cuts[-1] <= 1)
    least_correlation, least_gini = (0.3, 0.7) if hinted else (0.7, 0.95)
    known = feature.codes < len(feature.values)
    classes = [np.flatnonzero(known & mask) for mask in (rows.positive, ~rows.positive)]
    if min(map(len, classes)) < MIN_ROWS:
        return False
    sample = [index[:: 1 + len(index) // _SAMPLE] for index in classes]
    correlations = [
        pl.select(
            pl.corr(pl.Series(feature.codes[i]), pl.Series(rows.scores[i]), method="spearman")
        )
        for i in sample
    ]
    if not any(abs(each.item() or 0) >= least_correlation for each in correlations):
        return False
    index = np.concatenate(sample)
    own, models = (
        abs(2 * areas.measure_area(areas.roc_auc, Ranking.of(Rows(rows.positive[index], x))) - 1)
        for x in (feature.codes[index].astype(np.float64), rows.scores[index])
    )
    return own >= least_gini * max(models, 0.2)


def in_bins(
    typed: kinds.Typed,
    positive: Bools,
    counts: Floats | None = None,
    groups: Ints | None = None,
    *,
    exact: bool = False,
) -> Feature:
    """Bin a column that is not empty. A category needs five rows, or five `groups`, for a bin.

    Unless `exact`, the bounds are rounded to three significant digits or to the month.
    """
    if typed.kind in ("category", "boolean"):
        return _categories(typed.values, counts, groups)
    numbers, dates = as_floats(typed.values), typed.kind == "date"
    missing = np.isnan(numbers)
    classes = [_ascending(numbers, mask & ~missing, counts) for mask in (positive, ~positive)]
    classes = [class_ for class_ in classes if len(class_[0])]
    low, high = min(values[0] for values, _ in classes), max(values[-1] for values, _ in classes)
    whole = not dates and max(-low, high) < 1e19 and all(_are_whole(each) for each, _ in classes)
    years = whole and _YEARS[0] <= low and high <= _YEARS[1]  # already coarser than a month
    cuts, only_values = cut_points(classes, dates=dates, whole=whole, exact=exact or years)
    codes = bin_of(cuts, np.where(missing, low, numbers) if missing.any() else numbers)
    codes[missing] = len(cuts) + 2
    kind: Kind = "date" if dates else "integer" if whole else "number"
    shown: Any = _as_date if dates else int if whole else float
    values = [None if math.isnan(value) else shown(value) for value in only_values]
    return Feature(typed.values.name, kind, codes.astype(np.uint8), values, list(map(shown, cuts)))


def as_floats(values: pl.Series) -> Floats:
    """Numbers, or dates in seconds from 1970. Missing is NaN."""
    values = values.alias("")
    return (values.dt.epoch("s") if values.dtype.is_temporal() else values).cast(float).to_numpy()


def _as_date(seconds: float) -> dt.date:
    """The day, or the moment if it is not midnight."""
    moment = np.datetime64(int(min(max(seconds, -62_135_596_800), 253_402_300_799)), "s")
    date: dt.date = (moment if seconds % _DAY else moment.astype("M8[D]")).item()
    return date


def _ascending(numbers: Floats, chosen: Bools, counts: Floats | None) -> Ascending:
    series = pl.Series(numbers).filter(chosen)
    if counts is None:
        return series.sort().to_numpy(), None
    order = series.arg_sort().to_numpy()
    return series.to_numpy()[order], counts[chosen][order].cumsum()


def _are_whole(numbers: Floats) -> bool:
    return all((part == np.floor(part)).all() for part in (numbers[::997], numbers))


def _categories(cells: pl.Series, counts: Floats | None, groups: Ints | None) -> Feature:
    codes, values = factorize(cells.alias(""), cells.name, keep_missing=True)
    named = values[:-1] if values[-1] is None else values
    sizes = np.bincount(codes, counts, len(values))
    shared = np.flatnonzero(are_shared(codes, len(values), groups, counts)[: len(named)]).tolist()
    shared = sorted(shared, key=lambda code: (-sizes[code], named[code]))[:_CATEGORIES]
    bins = np.full(len(values), len(shared), dtype=np.uint8 if len(shared) < 254 else np.uint16)
    bins[shared] = np.arange(len(shared))
    bins[len(named) :] = len(shared) + 1
    kind: Kind = "boolean" if cells.dtype == pl.Boolean else "category"
    return Feature(cells.name, kind, bins[codes], [named[code] for code in shared])
