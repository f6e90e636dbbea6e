"""The rows that a monitor reads, from columns in memory or from a table in an engine."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from seuil.core.arrays import as_array, check_aligned, factorize, one_dimension
from seuil.core.errors import InputError
from seuil.core.labels import Origin, check_labels, known_classes, positive_values
from seuil.core.ranking import Ranking
from seuil.core.rows import Rows, check_amounts, check_sampling_rate, check_scores, name_of
from seuil.core.thresholds import flag
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints
from seuil.core.weighting import Entries, Weighting, read_sample, read_weights
from seuil.decision.cap import ARGUMENTS, CapNames, capped_rows, within_cap
from seuil.decision.groups import group_codes
from seuil.monitoring.calendar import (
    DAY_OR_LONGER,
    Calendar,
    check_has_days,
    cut_into_periods,
    day_codes,
    is_last_day_open,
)
from seuil.monitoring.expectations import Expectations
from seuil.monitoring.feature_counts import FeatureCounts, bin_features, count_in_engine
from seuil.monitoring.step_counts import Measures
from seuil.tables.columns import as_series, as_table, column_names
from seuil.tables.engines import adapters
from seuil.tables.labels import as_label

MAX_SEGMENTS = 100
#: An engine cuts each bin of a choice's summary into so many, to advise on a new threshold.
_PIECES = 8


@dataclass(frozen=True, eq=False)
class WatchedRows:
    """Entries: rows, or groups of rows that share a time, a label and a narrow range of scores."""

    scores: Array
    calendar: Calendar
    labelled: Bools
    positive: Bools
    #: The weights are those of the metrics: amounts, divided by the sampling rates.
    measures: Measures
    weighting: Weighting
    weight_name: str
    #: For an audit, how many rows each labelled row stands for.
    inverse_rates: Floats | None
    #: The ranking of some labelled entries.
    ranking: Callable[[Ints], Ranking]
    #: For a choice that has a cap, the entries that are within it.
    within_cap: Bools | None = None
    #: Each entry's segment, and the segments' names.
    segments: tuple[Array, list[Any]] | None = None
    #: Counts the features of all the entries or, if it can, of some.
    count_features: Callable[[Ints | None], list[FeatureCounts]] = lambda _: []
    #: For groups: the only thresholds that split no group.
    edges: Array | None = None

    def flagged(self, threshold: float) -> Bools:
        """The entries that reach a threshold and are within the cap."""
        reached = flag(self.scores, threshold)
        return reached if self.within_cap is None else reached & self.within_cap

    @cached_property
    def population(self) -> tuple[Floats | None, float]:
        """How many rows in service each entry stands for, and the design effect of that.

        It is the entry's own rows, unless the table holds the labelled sample alone.
        """
        rows = self.measures.rows
        if self.inverse_rates is None or not self.labelled.all():
            return rows, 1.0
        sizes = self.inverse_rates if rows is None else self.inverse_rates * rows
        return sizes, float(sizes @ self.inverse_rates / sizes.sum())


@dataclass(frozen=True)
class Request:
    """How to read the rows."""

    expectations: Expectations
    pos_label: Any
    period: str | None
    origin: Origin
    cap_names: CapNames = ARGUMENTS

    def cap(self, parts: Container[str]) -> int | None:
        """The choice's cap, given the parts that the rows have. Days need no column."""
        choice = self.expectations.choice
        if choice.at_most is None and "per" in parts:
            raise InputError(
                f"This choice has no cap. Leave out {self.cap_names.per}, or monitor a choice "
                "that was saved with its cap."
            )
        has_per = "per" in parts or (choice.per_day and choice.at_most is not None)
        return choice.cap_for(None, has_per=has_per, names=self.cap_names)


def read_columns(
    request: Request,
    columns: Mapping[str, ArrayLike],
    features: Any = None,
    titles: Mapping[str, str] | None = None,
) -> WatchedRows:
    """Check the columns "score" and "time", and any of "label", "weight", "sampling_rate", "by"...

    `titles` says what messages call each of them.
    """
    expectations, titles = request.expectations, {**_ARGUMENTS, **(titles or {})}
    origin = _titled(request.origin, titles)
    classes = known_classes(dict(expectations.classes), request.pos_label)
    scores = check_scores(columns["score"], classes, origin)
    table = None if features is None else as_table(features, "features")
    given = {titles[part]: column for part, column in columns.items()}
    check_aligned(given | {"features": features if hasattr(features, "shape") else table})
    if not len(scores):
        raise InputError(f"{origin.score} is empty: there are no rows.")
    calendar = cut_into_periods(
        columns["time"],
        request.period,
        None,
        titles["time"],
        origin.locate,
        default_units=DAY_OR_LONGER,
    )
    labelled, positive = _read_labels(request, columns.get("label"), len(scores), origin)

    def where_labelled(part: str) -> Array:
        values = one_dimension(as_array(columns[part], titles[part]), titles[part])
        return np.where(labelled, values, 1)

    index = np.flatnonzero(labelled)
    rows, rates = Rows(positive, scores, weight_name=""), None
    if "weight" in columns and len(index):
        weights = check_amounts(where_labelled("weight"), origin.weight, origin)
        name = name_of(columns["weight"], origin.weight)
        rows = replace(rows, sample_weight=weights, weight_name=name)
    if "sampling_rate" in columns and len(index):
        rates = check_sampling_rate(where_labelled("sampling_rate"), origin)
        weights = (1 if rows.sample_weight is None else rows.sample_weight) / rates
        rows = replace(rows, sample_weight=weights, sampling_rate=rates)
    kept = None
    if (cap := request.cap(columns)) is not None:
        if "per" in columns:
            codes = group_codes(columns["per"], titles["per"]).codes
        else:
            codes = day_codes(columns["time"], request.cap_names.per)
        kept = within_cap(scores, codes, cap)
    if rows.sample_weight is not None:
        if not rows.sample_weight[index].any():
            raise InputError(f"{origin.weight} is zero on every labelled row. Check the weights.")
        shown = _shows_weighting(labelled, rows.sample_weight, scores, kept, expectations.threshold)
        rows.known_weighting = Weighting()
        rows.known_weighting = replace(rows.take(np.flatnonzero(shown))).weighting
    weighting = rows.weighting
    inverse_rates = _inverse_rates(rates, rows.sample_weight, weighting, labelled, expectations)
    if cap is not None and kept is not None:
        if inverse_rates is not None and labelled.all():  # the table is the sample alone
            sample = replace(rows, sampling_rate=1 / inverse_rates)
            sample.known_weighting = weighting
            kept = capped_rows(sample, codes, cap, expectations.threshold).scores > -np.inf
        rows = replace(rows, scores=np.where(kept, scores, -np.inf), capped=True)
        rows.known_weighting = weighting
    watched = WatchedRows(
        scores=scores,
        calendar=calendar,
        labelled=labelled,
        positive=positive,
        measures=Measures.of(rows),
        weighting=weighting,
        weight_name=rows.weight_name,
        inverse_rates=inverse_rates,
        ranking=lambda entries: Ranking.of(rows.take(entries)),
        within_cap=kept,
        segments=_read_segments(columns.get("by"), titles["by"]),
    )
    if table is None:
        return watched
    flagged = watched.flagged(expectations.threshold)
    binned = bin_features(table, scores, flagged)
    count = partial(FeatureCounts.of_rows, binned, calendar, flagged)
    return replace(watched, count_features=count)


_ARGUMENTS = {
    "score": "y_score",
    "time": "time",
    "label": "y_true",
    "weight": "sample_weight",
    "sampling_rate": "sampling_rate",
    "by": "by",
    "per": "per",
}


def _titled(origin: Origin, titles: Mapping[str, Any]) -> Origin:
    parts = ("score", "label", "weight", "sampling_rate")
    return replace(origin, **{part: titles[part] for part in parts if part in titles})


def column_titles(names: Mapping[str, str]) -> dict[str, str]:
    """What messages call the column of each part."""
    return {part: f'Column "{name}"' for part, name in names.items()}


def _shows_weighting(
    labelled: Bools, weights: Floats, scores: Array, kept: Bools | None, threshold: float
) -> Bools:
    """The entries that show what the weights mean: the labelled ones.

    An audit also draws high scores that a cap left out. They say nothing of the weight of an alert.
    """
    shown = labelled & (weights > 0)
    others = shown if kept is None else shown & (kept | ~flag(scores, threshold))
    return others if others.any() else shown


def _inverse_rates(
    rates: Floats | None,
    weights: Floats | None,
    weighting: Weighting,
    labelled: Bools,
    expectations: Expectations,
) -> Floats | None:
    """Weights stand in for sampling rates if they were read as those of a sample."""
    if rates is not None:
        return 1 / rates
    if weights is None or not labelled.all():
        return weights if weighting.stratified else None
    return None if expectations.weight_name else weighting.inverse_rates(weights)


def read_frame(
    request: Request, frame: Any, names: Mapping[str, str], features: list[str]
) -> WatchedRows:
    """The same from a table's named columns. A large lazy one is counted by its engine."""
    from seuil.tables.engines.scored import pick, place_of

    engine = adapters.engine_of(frame)
    known = (column_names(frame, "data") or []) if engine is None else engine.columns
    features = [known[place_of(name, known)] for name in features]
    wanted = {**names, **{f"feature{number}": name for number, name in enumerate(features)}}
    if engine is None:
        columns = {part: frame[known[place_of(name, known)]] for part, name in wanted.items()}
    else:
        columns = engine.collect(pick(engine, wanted).head(adapters.WHOLE_ROWS + 1)).to_dict()
    table = {name: columns.pop(f"feature{number}") for number, name in enumerate(features)}
    if engine is None or len(columns["score"]) <= adapters.WHOLE_ROWS:
        return read_columns(request, columns, table or None, column_titles(names))
    return _read_groups(request, engine, names, columns["score"], table)


def _read_groups(
    request: Request,
    engine: adapters.Engine,
    names: Mapping[str, str],
    first_scores: pl.Series,
    first_features: Mapping[str, pl.Series],
) -> WatchedRows:
    """Have an engine count the rows. The first rows of its table decide the features' bins."""
    from seuil.tables.engines.bins import Bins
    from seuil.tables.engines.periods import TimedTable

    expectations, titles = request.expectations, column_titles(names)
    origin, edges = _titled(request.origin, titles), _finer(expectations.edges)
    table = TimedTable(
        engine, names, origin, hourly=request.period == "hour", cap=request.cap(names)
    )
    groups = table.count(edges)
    counts = groups["rows"].to_numpy()
    calendar = cut_into_periods(
        groups["time"], request.period, counts, titles["time"], default_units=DAY_OR_LONGER
    )
    kept = groups["within_cap"].to_numpy() if "within_cap" in groups.columns else None
    if kept is not None and "per" not in names:
        check_has_days(calendar, request.cap_names.per)
    if "hour" in groups.columns:
        is_open = is_last_day_open(calendar.steps, groups["hour"].to_numpy())
        calendar = calendar._replace(last_is_open=is_open)
    labels = groups.get_column("label", default=None)
    labelled, positive = _read_labels(request, labels, len(groups), origin)
    # Each group takes its lower edge for a score, which every edge flags as it does the group.
    scores = np.append([-np.inf], edges)[groups["slot"].to_numpy()]
    capped = scores if kept is None else np.where(kept, scores, -np.inf)
    groups = groups.with_columns(low=capped, high=capped, positive=positive)

    def entries(weights: Floats, squared: Floats, largest: Floats) -> Entries:
        every = Entries(positive, scores, largest, weights, squared, counts)
        return every.take(_shows_weighting(labelled, weights, scores, kept, expectations.threshold))

    measures, weighting, rates = Measures(counts, counts, counts), Weighting(), None
    amounts = None
    if "weight" in names and labelled.any():
        sums = [groups[name].to_numpy() for name in Measures._fields[1:]]
        measures, amounts = Measures(counts, *sums), entries(*sums)
        if not len(amounts.rows):
            raise InputError(f"{origin.weight} is zero on every labelled row. Check the weights.")
        weighting = read_weights(amounts)
    if "sampling_rate" in names and labelled.any():
        rates = groups["sampling_rate"].to_numpy()
        weighting = read_sample(entries(counts / rates, counts / rates**2, 1 / rates), amounts)
        largest = 1 if measures.largest is None else measures.largest
        sums = [measures.weights / rates, measures.squared_weights / rates**2, largest / rates]
        measures = Measures(counts, *sums)
    if measures.largest is not None:
        groups = groups.with_columns(**measures._asdict())
    weight_name = str(names.get("weight", "")) if amounts else ""
    inverse_rates = _inverse_rates(rates, measures.largest, weighting, labelled, expectations)
    if kept is not None and inverse_rates is not None and labelled.all():
        # The engine ranks the rows that it has, which is right if no alert stands for others.
        alerts = kept & flag(scores, expectations.threshold)
        if (inverse_rates[alerts] > 1).any():
            raise InputError(
                "These rows are a sample, and an engine cannot tell which of them fit under the "
                "cap: unlabelled rows compete for the same places. Pass the unlabelled rows too."
            )

    def ranking(index: Ints) -> Ranking:
        found = Bins.of(groups[index])[0].ranking()
        return Ranking(*found.classes, weighted=found.weighted, weight_name=weight_name)

    features: list[FeatureCounts] = []
    if first_features:
        first = first_scores.cast(pl.Float64).to_numpy()
        threshold = expectations.threshold
        binned = bin_features(as_table(first_features), first, flag(first, threshold), lazy=True)
        steps = groups.select("time", step=calendar.steps).unique()
        features = count_in_engine(binned, table, threshold, steps, calendar.n_steps)
    return WatchedRows(
        scores=scores,
        calendar=calendar,
        labelled=labelled,
        positive=positive,
        measures=measures,
        weighting=weighting,
        weight_name=weight_name,
        inverse_rates=inverse_rates,
        ranking=ranking,
        within_cap=kept,
        segments=_read_segments(groups.get_column("by", default=None), titles.get("by", "")),
        count_features=lambda index: features if index is None else [],
        edges=edges,
    )


def _finer(edges: Array) -> Array:
    """With short decimals between them, and past the last."""
    finite = edges[np.isfinite(edges)].astype(np.float64)
    if len(finite) < 2:
        return edges
    ends = np.append(finite, [1 if 0 < finite[-1] < 1 else 2 * finite[-1] - finite[-2]])
    between = np.linspace(ends[:-1], ends[1:], _PIECES, endpoint=False)[1:].ravel()
    return np.union1d(edges, [float(f"{edge:.4g}") for edge in between])


def _read_segments(given: ArrayLike | None, title: str) -> tuple[Array, list[Any]] | None:
    if given is None:
        return None
    codes, names = factorize(given, title, keep_missing=True)
    if len(names) > MAX_SEGMENTS:
        raise InputError(
            f"{title} has {len(names):,} distinct values, and the monitor watches {MAX_SEGMENTS} "
            "segments at most. Group the values into fewer segments."
        )
    return codes, names


def _read_labels(
    request: Request, given: ArrayLike | None, rows: int, origin: Origin
) -> tuple[Bools, Bools]:
    """Which rows have a label, and which are positive."""
    positive = np.zeros(rows, dtype=bool)
    if given is None:
        return positive, positive
    labels = as_series(given, origin.label)
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    labelled = labels.is_not_null().to_numpy()
    if len(known := labels.drop_nulls()):
        pos_label = request.pos_label
        if pos_label is None:
            pos_label = _spelt_as_in(known, request.expectations.choice.pos_label)
        elif isinstance(pos_label, str):
            pos_label = as_label(pos_label, known)
        positive[labelled] = check_labels(known, pos_label, origin)[0]
    return labelled, positive


def _spelt_as_in(labels: pl.Series, pos_label: Any) -> Any:
    """The choice's positive class, spelt as in these labels.

    It is `None` if that class is the usual one, such as 1 or "yes", and these labels also have a
    usual positive class, however it is spelt.
    """
    if pos_label is None or pos_label is True:
        return None
    with suppress(InputError):
        if positive_values([pos_label])[0]:
            positive_values(labels.unique().head(3).to_list())
            return None
    return as_label(str(pos_label), labels)
