"""How misses and false alarms depend on the features."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from seuil.core.arrays import has_index
from seuil.core.errors import check_name
from seuil.core.ranking import Ranking
from seuil.core.result import Described, Result, present, record
from seuil.core.rows import Rows, check_rows
from seuil.core.threads import thread_map
from seuil.core.thresholds import one_threshold
from seuil.core.types import Array, ArrayLike, Bools, Floats
from seuil.diagnosis.calibration import isotonic_at
from seuil.diagnosis.slices.binning import Condition, Feature, Reason, feature_of, is_another_score
from seuil.diagnosis.slices.profiles import Profile, levels_frame, levels_of
from seuil.diagnosis.slices.search import (
    Candidate,
    avoidable_errors,
    find_slices,
    has_practical_effect,
)
from seuil.inference.contingency import Rate, Trials, odds_differ
from seuil.tables.columns import as_table
from seuil.tables.identifiers import repeated_identifiers
from seuil.tables.privacy import are_shared

if TYPE_CHECKING:
    import altair as alt

Error = Literal["fn", "fp"]


@record
class Caveat(Result):
    """A finding about the table of features."""

    code: str
    values: dict[str, Any]


@record
class Slice(Described):
    """A data slice in which false negatives or false positives are unusually frequent.

    Attributes
    ----------
    conditions : tuple
        For one feature or two: `values` and `missing`, or a range from `low` to under `high`.
    error : {"fn", "fp"}
        Misses, or false alarms.
    rate, elsewhere : Rate
        The error's rate in the slice, and in the other rows of the same class: `estimate`, `low`,
        `high`, and `hits` out of `rows`.
    rows : int
        The slice's rows, of both classes.
    excess_share : float
        The share of all errors of this kind that would go if the slice had the rate of the rest.
    overlooked : bool
        Whether the slice has more errors than the recalibrated scores predict. If so, the model
        is missing something about these rows; if not, they are just hard to classify.
    weight_name : str
        What the rates are shares of; empty if that is rows.

    See Also
    --------
    explain_errors : Find the data slices where errors are frequent.
    ErrorAnalysis : The result of an error analysis.

    Examples
    --------
    >>> import seuil
    >>> size, score = [20] * 30 + [60] * 70, [0.1] * 24 + [0.9] * 69 + [0.1] * 7
    >>> seuil.explain_errors([1] * 100, score, {"size": size}, 0.5).findings[0].rate.estimate
    0.8
    """

    conditions: tuple[Condition, ...]
    error: Error
    rate: Rate
    elsewhere: Rate
    rows: int
    excess_share: float
    overlooked: bool
    weight_name: str

    @property
    def features(self) -> tuple[str, ...]:
        """The one or two features that define the slice."""
        return tuple(condition.feature for condition in self.conditions)

    @property
    def feature(self) -> str:
        """The feature; of two, the more significant one."""
        return self.features[0]

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.__dataclass_fields__, "message")}

    def main_fields(self) -> dict[str, Any]:
        return {
            "slice": ", and ".join(map(str, self.conditions)),
            "error": self.error,
            "rate": self.rate.estimate,
            "low": self.rate.low,
            "high": self.rate.high,
            "elsewhere": self.elsewhere.estimate,
            "rows": self.rows,
            "excess_share": self.excess_share,
            "overlooked": self.overlooked,
        }


@record
class ErrorAnalysis(Described):
    """The result of an error analysis: weak data slices, and error rates by feature.

    Attributes
    ----------
    threshold : float
        The decision threshold at which the errors are counted.
    miss_rate, false_alarm_rate : Rate
        The share of all positives that are missed, and of all negatives that are flagged.
    findings : tuple of Slice
        Worst first.
    profiles : tuple of Profile
        Those of the findings' features first, then those along which the rates vary most.
    left_out : dict
        The columns that were not searched, each with the code of the reason.
    caveats : tuple
        What puts the slices in doubt, each with a `code` and `values` as a `Finding` has:
        "repeated-identifier" for a feature that should perhaps be the `groups`.

    See Also
    --------
    explain_errors : Find the data slices where errors are frequent.
    Evaluation.by : The metrics of each segment of the rows.

    Examples
    --------
    >>> import seuil
    >>> seuil.explain_errors([0, 1], [0.1, 0.9], {"country": ["FR", "FR"]}, 0.5).left_out
    {'country': 'constant'}
    """

    threshold: float
    miss_rate: Rate
    false_alarm_rate: Rate
    findings: tuple[Slice, ...]
    profiles: tuple[Profile, ...]
    left_out: dict[str, Reason]
    caveats: tuple[Caveat, ...] = ()

    @classmethod
    def of(
        cls, rows: Rows, table: Any, threshold: float, show: Collection[str] = ()
    ) -> ErrorAnalysis:
        """Search a table of features that goes with checked rows.

        :meta private:
        """
        threshold, columns = one_threshold(threshold), _columns(rows, table)
        for name in show:
            check_name(name, columns, "column to show")
        if rows.counts is not None and not rows.counts.all():
            present_ = np.flatnonzero(rows.counts)
            rows, columns = rows.take(present_), {n: c.gather(present_) for n, c in columns.items()}
        sharing = replace(rows, groups=rows.known_groups)
        binned = thread_map(
            lambda name: feature_of(columns[name], sharing, name in show), [*columns], len(rows)
        )
        left_out = {n: why for n, why in zip(columns, binned, strict=True) if isinstance(why, str)}
        features = [found for found in binned if isinstance(found, Feature)]
        scores = [f for f in features if f.name not in show and is_another_score(f, rows)]
        left_out |= dict.fromkeys((feature.name for feature in scores), "other-score")
        searched = [feature for feature in features if feature not in scores]

        misses, alarms = (_ErrorKind(error, rows, threshold, searched) for error in ("fn", "fp"))
        found = sorted([*misses.slices(), *alarms.slices()], key=lambda f: -f[0].excess_share)
        slices = tuple(slice_ for slice_, _ in found)
        overall = misses.trials.overall(), alarms.trials.overall()
        named = [name for slice_ in slices for name in slice_.features]

        def profile(feature: Feature) -> tuple[tuple[float, ...], Profile]:
            marked = [b for _, c in found for n, b in c.bins.items() if searched[n] is feature]
            classes = [(c.trials, feature.codes.take(c.index)) for c in (misses, alarms)]
            groups = None if feature.shown else sharing.groups
            levels, variation = levels_of(feature, marked, classes, groups)
            place = [*named, feature.name].index(feature.name)
            order = place, feature in scores or feature.withheld, -variation
            return order, Profile(feature.name, feature.kind, levels, overall, _weight_name(rows))

        profiles = sorted(thread_map(profile, features, len(rows)), key=lambda pair: pair[0])
        return cls(threshold, *overall, slices, tuple(each for _, each in profiles), left_out)

    @property
    def searched(self) -> int:
        """How many features were searched."""
        return sum(profile.feature not in self.left_out for profile in self.profiles)

    def plot(self, feature: str | None = None, *, lang: str = "en") -> alt.TopLevelMixin:
        """Draw both error rates along a feature, with their intervals and counts.

        Parameters
        ----------
        feature : str, optional
            By default, the four most informative.
        lang : {"en", "fr"}, default="en"
            The language of the words and numbers.

        Returns
        -------
        altair.TopLevelMixin
            The chart.

        Examples
        --------
        >>> import seuil
        >>> errors = seuil.explain_errors([1] * 10, range(10), {"new": [True, False] * 5}, 3)
        >>> chart = errors.plot("new")
        """
        return present("plot", self, feature, lang=lang)  # type: ignore[no-any-return]

    def frame(self) -> pl.DataFrame:
        return levels_frame(level for profile in self.profiles for level in profile.levels)

    def __repr__(self) -> str:
        return f"ErrorAnalysis at threshold {self.threshold!r}\n{self.message}"


def _columns(rows: Rows, table: Any) -> dict[str, pl.Series]:
    given = table if isinstance(table, Mapping) else {"features": table}
    rows.check_aligned(**{str(name): cells for name, cells in given.items() if has_index(cells)})
    columns = {cells.name: cells for cells in as_table(table, "features")}
    rows.check_aligned(features=next(iter(columns.values()), None))
    return columns


def _weight_name(rows: Rows) -> str:
    return "" if rows.sample_weight is None else rows.weight_name


class _ErrorKind:
    """The rows on which one kind of error can happen."""

    def __init__(self, error: Error, rows: Rows, threshold: float, features: list[Feature]) -> None:
        self._error, self._features, self._rows, self._threshold = error, features, rows, threshold
        right = "tp" if error == "fn" else "tn"
        self.trials, self.index = Trials.of_cells(rows, threshold, error, right)
        self.codes: list[Array] = [feature.codes.take(self.index) for feature in features]

    def slices(self) -> list[tuple[Slice, Candidate]]:
        """The slices that the search finds, measured on all rows, less those that repeat one."""
        found: list[tuple[Slice, Candidate]] = []
        earlier: list[Candidate] = []
        codes, trials = self.codes, self.trials.rescaled_by_outcome()
        if trials.weights is not None and not trials.weights.all():
            weighted = np.flatnonzero(trials.weights)
            codes, trials = [each[weighted] for each in codes], trials.take(weighted)
        for candidate in find_slices(self._features, codes, trials):
            part, whole = self._sums(candidate)
            # The search judged it on the rows that earlier slices left.
            if (
                has_practical_effect(part, whole, avoidable_errors(whole))
                and self._has_enough_groups(candidate)
                and not any(
                    self._is_adjacent(candidate, other) or self._overlaps(candidate, other)
                    for other in earlier
                )
            ):
                elsewhere = (whole[0] - part[0]) / (whole[1] - part[1])
                excess = float((part[0] - elsewhere * part[1]) / whole[0])
                found.append((self._to_slice(candidate, excess), candidate))
            earlier.append(candidate)
        return found

    def _has_enough_groups(self, candidate: Candidate) -> bool:
        """Whether enough groups are in a slice that none of them can be identified."""
        groups = self._rows.known_groups
        if groups is None or all(self._features[number].shown for number in candidate.bins):
            return True
        return bool(are_shared(candidate.contains(self.codes), 2, groups[self.index])[1])

    def _is_adjacent(self, candidate: Candidate, other: Candidate) -> bool:
        """Whether a slice borders on another: on each of its features, the ranges touch."""

        def touch(number: int) -> bool:
            bins, others = candidate.bins[number], other.bins[number]
            near = others.copy()
            if self._features[number].cuts is not None:
                near[:-2] = np.convolve(others[:-2], np.ones(3))[1:-1] > 0
            return bool((bins & near).any())

        shared = candidate.bins.keys() & other.bins.keys()
        return len(shared) == min(len(candidate.bins), len(other.bins)) and all(map(touch, shared))

    def _overlaps(self, candidate: Candidate, other: Candidate) -> bool:
        """Whether two slices hold much the same errors, or one nearly all those of the other."""
        parts = candidate.contains(self.codes) + 2 * other.contains(self.codes)
        _, first, second, both = self.trials.cells(parts, 4)[0][:, 1]
        return bool(both >= first + second or both >= 4 * min(first, second))

    def _sums(self, candidate: Candidate) -> tuple[Floats, Floats]:
        """The errors and the weight of a slice, and of all the rows."""
        weights = self.trials.cells(candidate.contains(self.codes), 2)[0]
        sums = np.column_stack([weights[:, 1], weights.sum(axis=1)])
        return sums[1], sums.sum(axis=0)

    def _to_slice(self, candidate: Candidate, excess: float) -> Slice:
        inside = candidate.contains(self.codes)
        elsewhere, rate = self.trials.rates(inside, 2)
        members = candidate.contains([feature.codes for feature in self._features])
        rows = members.sum() if self._rows.counts is None else self._rows.counts[members].sum()
        parts = list(candidate.bins.items())
        if len(parts) > 1:
            parts.sort(key=lambda p: -self.trials.neg_log_p(p[1].take(self.codes[p[0]]), 3))
        conditions = tuple(self._features[number].condition(bins) for number, bins in parts)
        figures = rate, elsewhere, int(rows), excess, self._is_overlooked(members)
        return Slice(conditions, self._error, *figures, _weight_name(self._rows))

    @cached_property
    def _expected_error_rates(self) -> Floats:
        """Each row's chance of this error, were it on the side of the threshold where it occurs."""
        chances = isotonic_at(Ranking.of(self._rows), self._rows.scores)
        return chances if self._error == "fn" else 1 - chances

    def _is_overlooked(self, members: Bools) -> bool:
        right = "tn" if self._error == "fn" else "tp"
        trials, same_side = Trials.of_cells(self._rows, self._threshold, self._error, right)
        trials, exposed = trials.take(members[same_side]), same_side[members[same_side]]
        expected = np.average(self._expected_error_rates[exposed], weights=trials.weights)
        # The slice was picked for its errors, hence the high level.
        rate = trials.overall(0.999)
        return bool(rate.low > expected and odds_differ(rate.estimate, expected, 1.3))


def explain_errors(
    y_true: ArrayLike,
    y_score: ArrayLike,
    features: Any,
    threshold: float,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sampling_rate: ArrayLike | None = None,
    show: Collection[str] = (),
) -> ErrorAnalysis:
    """Error analysis: find the data slices where false negatives or positives are frequent.

    The search is seuil's own. If errors depend on no feature, it reports a slice about one time in
    twenty at most.

    Parameters
    ----------
    y_true, y_score : array-like
        As in `evaluate`.
    features : table
        A pandas, Polars or Arrow table, a dict of columns or a two-dimensional array.
    threshold : float
        Rows are flagged from this score up.
    pos_label, sample_weight, counts, groups, sampling_rate : optional
        As in `evaluate`.
    show : collection of str, optional
        Columns to search and print even if their values are many or may name people.

    Returns
    -------
    ErrorAnalysis
        Its `findings` are the slices, and its `profiles` the rates along each feature.

    See Also
    --------
    Evaluation.by : The metrics of each segment of the rows.
    Evaluation.distribution : The histogram of the scores, by outcome.

    Examples
    --------
    >>> import seuil
    >>> size, score = [20] * 30 + [60] * 70, [0.1] * 24 + [0.9] * 69 + [0.1] * 7
    >>> seuil.explain_errors([1] * 100, score, {"size": size}, 0.5).findings[0].message[:58]
    'Where size is 20, positives are missed 8.0 times as often '
    """
    rows = check_rows(
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
        sampling_rate=sampling_rate,
    )
    columns = _columns(rows, features)
    found = ErrorAnalysis.of(rows, columns, threshold, [show] if isinstance(show, str) else show)
    identifiers = repeated_identifiers(columns.values()) if groups is None else []
    caveats = (Caveat("repeated-identifier", {"column": name}) for name in identifiers)
    return replace(found, caveats=tuple(caveats))
