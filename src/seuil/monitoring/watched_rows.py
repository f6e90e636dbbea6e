"""The rows that a monitor reads, in memory or in an engine, sorted into periods."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seuil.core.arrays import as_array, check_aligned, one_dimension
from seuil.core.confusion import OperatingPoint
from seuil.core.errors import InputError
from seuil.core.labels import Origin, check_labels, positive_values
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, check_amounts, check_scores, name_of
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints
from seuil.decision.choice import Choice
from seuil.monitoring.calendar import Calendar, cut_into_periods
from seuil.monitoring.periods import PeriodRows
from seuil.monitoring.score_shift import place_scores, score_edges
from seuil.tables.columns import as_series, column_names
from seuil.tables.labels import as_label

#: A lazy table with no more rows comes back whole.
WHOLE_ROWS = 200_000
#: An engine cuts each bin of a choice's summary into so many, to advise on a new threshold.
_PIECES = 8
#: An audit must be expected to draw so many rows in a period. Otherwise the periods in which it
#: drew any would overstate what is missed.
_FEWEST_AUDITED = 5


@dataclass(frozen=True, eq=False)
class Entries:
    """Rows, or groups of rows that share a time, a label and a narrow range of scores."""

    scores: Array
    #: Sorts the entries into periods of a given unit.
    cut: Callable[[str | None], Calendar]
    labelled: Bools
    #: The ranking of some labelled entries.
    ranking: Callable[[Ints], Ranking]
    weight_name: str
    #: For groups: the rows of each, and the only thresholds that split no group.
    counts: Floats | None = None
    edges: Array | None = None


def read_columns(
    choice: Choice,
    columns: Mapping[str, ArrayLike],
    pos_label: Any,
    origin: Origin,
    time_name: str = "time",
) -> Entries:
    """Check the columns "score" and "time" and, if they are given, "label" and "weight"."""
    names = {
        "score": origin.score,
        "time": time_name,
        "label": origin.label,
        "weight": origin.weight,
    }
    scores = check_scores(columns["score"], choice._classes, origin)
    check_aligned({names[part]: column for part, column in columns.items()})
    if not len(scores):
        raise InputError(f"{origin.score} is empty: there are no rows.")
    labelled, positive = _labels(choice, columns.get("label"), len(scores), pos_label, origin)
    rows = Rows(positive, scores)
    if (given := columns.get("weight")) is not None:
        read = np.where(labelled, one_dimension(as_array(given, origin.weight), origin.weight), 0)
        weights = check_amounts(read, origin.weight, origin)
        rows = replace(rows, sample_weight=weights, weight_name=name_of(given, origin.weight))

    def ranking(index: Ints) -> Ranking:
        return Ranking.of(rows.take(index))

    weight_name = "" if given is None else rows.weight_name
    cut = partial(cut_into_periods, columns["time"], name=time_name, locate=origin.locate)
    return Entries(scores, cut, labelled, ranking, weight_name)


def read_frame(
    choice: Choice,
    threshold: float,
    frame: Any,
    names: Mapping[str, str],
    pos_label: Any,
    period: str | None,
    origin: Origin,
) -> Entries:
    """The same from a table's named columns. A large lazy one is counted by its engine."""
    from seuil.tables.engines.adapters import engine_of
    from seuil.tables.engines.bins import Bins
    from seuil.tables.engines.periods import count_by_time
    from seuil.tables.engines.scored import pick, place_of

    titles: dict[str, Any] = {part: f'Column "{name}"' for part, name in names.items()}
    time_name = titles.pop("time")
    origin = replace(origin, **titles)
    if (engine := engine_of(frame)) is None:
        known = column_names(frame, "data") or []
        columns = {part: frame[known[place_of(name, known)]] for part, name in names.items()}
    else:
        columns = engine.collect(pick(engine, names).head(WHOLE_ROWS + 1)).to_dict()
    if engine is None or len(columns["score"]) <= WHOLE_ROWS:
        return read_columns(choice, columns, pos_label, origin, time_name)

    edges = _finer(score_edges(choice, threshold))
    groups = count_by_time(engine, names, origin, edges, hourly=period == "hour")
    labels = groups.get_column("label", default=None)
    labelled, positive = _labels(choice, labels, len(groups), pos_label, origin)
    # Each group takes its lower edge for a score, which every edge flags as it does the group.
    scores = np.append([-np.inf], edges)[groups["slot"].to_numpy()]
    groups = groups.with_columns(low=scores, high=scores, positive=positive)
    weight_name = str(names.get("weight", ""))

    def ranking(index: Ints) -> Ranking:
        found = Bins.of(groups[index])[0].ranking()
        return Ranking(*found.classes, weighted=found.weighted, weight_name=weight_name)

    counts = groups["rows"].to_numpy()
    cut = partial(cut_into_periods, groups["time"], counts=counts, name=time_name)
    return Entries(scores, cut, labelled, ranking, weight_name, counts, edges)


def _finer(edges: Array) -> Array:
    """With short decimals between them, and past the last."""
    finite = edges[np.isfinite(edges)].astype(np.float64)
    if len(finite) < 2:
        return edges
    ends = np.append(finite, [1 if 0 < finite[-1] < 1 else 2 * finite[-1] - finite[-2]])
    between = np.linspace(ends[:-1], ends[1:], _PIECES, endpoint=False)[1:].ravel()
    return np.union1d(edges, [float(f"{edge:.4g}") for edge in between])


def _labels(
    choice: Choice, given: ArrayLike, rows: int, pos_label: Any, origin: Origin
) -> tuple[Bools, Bools]:
    """Which rows have a label, and which are positive."""
    positive = np.zeros(rows, dtype=bool)
    if given is None:
        return positive, positive
    labels = as_series(given, origin.label)
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    labelled = labels.is_not_null().to_numpy()
    if len(known := labels.drop_nulls()):
        if pos_label is None and not _goes_without_saying(choice.pos_label):
            pos_label = as_label(str(choice.pos_label), known)
        positive[labelled] = check_labels(known, pos_label, origin)[0]
    return labelled, positive


def _goes_without_saying(pos_label: Any) -> bool:
    """Whether it is such as 1 or "yes", which new labels may spell in another way."""
    with suppress(InputError):
        return pos_label is None or positive_values([pos_label])[0]
    return False


class WatchedRows:
    """Each period's histogram of scores, and the ranking of its labelled rows."""

    def __init__(
        self, entries: Entries, choice: Choice, threshold: float, period: str | None
    ) -> None:
        if choice.weight_name and not entries.weight_name and entries.labelled.any():
            raise InputError(
                f"The choice was made with rows weighted by {choice.weight_name}, so its promise "
                "is about that weight. Pass the new rows' own, as sample_weight or --weight."
            )
        self.entries = entries
        calendar = entries.cut(period)
        self.unit, edges = calendar.unit, score_edges(choice, threshold)
        bins, first_flagged = (
            place_scores(entries.scores, edges),
            edges.tolist().index(threshold) + 1,
        )
        uncertainty = choice._details.uncertainty
        self.design_effects = {} if uncertainty is None else uncertainty.design_effects
        alerts_only = bins.min() >= first_flagged
        self.histograms: list[Floats] = []
        self.parts: list[PeriodRows] = []
        self._labelled: list[Ints] = []
        for label, span in zip(calendar.labels, calendar.spans, strict=True):
            index = calendar.order[span]
            counts = None if entries.counts is None else entries.counts[index]
            histogram = np.bincount(bins[index], counts, len(edges) + 1).astype(np.float64)
            rows, flagged = int(histogram.sum()), int(histogram[first_flagged:].sum())
            index = index[entries.labelled[index]]
            ranking = entries.ranking(index) if len(index) else None
            part = PeriodRows(label, rows, threshold, flagged, ranking, True, self.design_effects)
            if alerts_only or not _is_representative(
                part, weighted_choice=bool(choice.weight_name)
            ):
                part = replace(part, representative=False)
            self.histograms.append(histogram)
            self.parts.append(part)
            self._labelled.append(index)
        if not entries.labelled.all():
            _refuse_positives_alone([part.labelled for part in self.parts])

    def ranking(self, periods: Iterable[int]) -> Ranking:
        """That of the labelled rows of some periods."""
        return self.entries.ranking(np.concatenate([self._labelled[n] for n in periods]))


def _refuse_positives_alone(labelled: list[OperatingPoint]) -> None:
    """Such as chargebacks. Reviews or an audit would have met a negative under the threshold."""
    if sum(p.fn for p in labelled) >= _FEWEST_AUDITED and not any(p.negatives for p in labelled):
        raise InputError(
            "Only positives have a label, so the precision would be 100% whatever the model does. "
            "If a settled row with no label is a negative, label it so."
        )


def _is_representative(part: PeriodRows, *, weighted_choice: bool) -> bool:
    """Whether the labels cover flagged and other rows alike, as rows or as an audit's weights.

    Alike is within 2%, or within three standard errors of a random sample: seuil's own heuristic.
    """
    if part.ranking is None or part.flagged is None:
        return False
    labelled = part.labelled
    sides = np.array([part.flagged, part.rows - part.flagged])
    share = labelled.total / part.rows
    if not sides.all():
        return bool(share >= 0.98)

    def alike(covered: ArrayLike, variance: float) -> bool:
        low, high = sorted(covered / sides)
        return bool(low > 0 and high - low <= max(0.02 * high, 3 * math.sqrt(variance)))

    if alike([labelled.flagged, labelled.unflagged], share * (1 - share) * (1 / sides).sum()):
        return True
    if not (part.ranking.weighted and labelled.unflagged):
        return False
    points = (part.ranking.at(part.threshold, of) for of in ("weights", "squared_weights"))
    weights, squared = (np.array([point.flagged, point.unflagged]) for point in points)
    if weighted_choice and weights[0] != labelled.flagged:  # amounts, as an audit's alerts weigh 1
        return False
    if sides[1] * labelled.unflagged < _FEWEST_AUDITED * weights[1]:
        return False
    return alike(weights, (np.maximum(squared - weights, 0) / sides**2).sum())
