"""How misses and false alarms depend on the features."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from seuil.core.ranking import Ranking
from seuil.core.result import Described, present, record
from seuil.core.rows import Rows, check_rows
from seuil.core.threads import thread_map
from seuil.core.thresholds import flag, one_threshold
from seuil.core.types import Array, ArrayLike, Bools, Floats
from seuil.diagnosis.calibration import recalibrated
from seuil.diagnosis.slices.binning import Feature, Reason, in_bins, named_columns
from seuil.diagnosis.slices.candidates import at_stake, matters
from seuil.diagnosis.slices.conditions import Condition
from seuil.diagnosis.slices.profiles import Profile, profile
from seuil.diagnosis.slices.search import Candidate, find_slices
from seuil.inference.contingency import Rate, Trials, odds_differ

if TYPE_CHECKING:
    import polars as pl

Error = Literal["fn", "fp"]


@record
class Slice(Described):
    """Rows where positives are missed ("fn"), or negatives flagged ("fp"), unusually often."""

    _topic = "findings"
    conditions: tuple[Condition, ...]
    error: Error
    #: The error's rate in the slice, and in all other rows of the same class.
    rate: Rate
    elsewhere: Rate
    #: The slice's rows, of both classes.
    rows: int
    #: The share of all errors of this kind that would go if the slice had the rate of the rest.
    excess_share: float
    #: Whether the scores, once recalibrated, do not foresee so many errors here. If they do, the
    #: rows are hard to tell apart; if not, the model overlooks something about them.
    overlooked: bool

    @property
    def features(self) -> tuple[str, ...]:
        """The one or two features that define the slice."""
        return tuple(condition.feature for condition in self.conditions)

    @property
    def feature(self) -> str:
        """The feature; of two, the one that tells more alone."""
        return self.features[0]

    def _fields(self) -> dict[str, Any]:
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
    """The weak slices, worst first, and both error rates along each feature."""

    _topic = "findings"
    threshold: float
    #: The share of all positives that are missed, and of all negatives that are flagged.
    miss_rate: Rate
    false_alarm_rate: Rate
    findings: tuple[Slice, ...]
    #: Those of the findings' features first, then those along which the rates vary most.
    profiles: tuple[Profile, ...]
    #: The columns that were not searched, each with the code of the reason.
    left_out: dict[str, Reason]

    @classmethod
    def of(cls, rows: Rows, table: Any, threshold: float) -> ErrorAnalysis:
        """Search a table of features that goes with checked rows."""
        threshold, columns = one_threshold(threshold), named_columns(table)
        rows.check_aligned(**{f'feature "{name}"': column for name, column in columns.items()})
        kept = None if (weights := rows.weights) is None or weights.all() else weights > 0
        rows = rows if kept is None else rows.take(kept)
        binned = thread_map(
            lambda name: in_bins(name, columns[name], rows, kept), [*columns], len(rows)
        )
        features = [found for found in binned if isinstance(found, Feature)]
        left_out = {n: why for n, why in zip(columns, binned, strict=True) if isinstance(why, str)}

        everyone = Trials.of(rows, flag(rows.scores, threshold) != rows.positive)
        misses, alarms = (_Class(error, rows, everyone, features) for error in ("fn", "fp"))
        found = sorted([*misses.slices(), *alarms.slices()], key=lambda f: -f[0].excess_share)
        slices = tuple(slice_ for slice_, _ in found)

        def along(number: int) -> tuple[Profile, float]:
            marked = [seen.bins[number] for _, seen in found if number in seen.bins]
            sides = [(side.trials, side.codes[number]) for side in (misses, alarms)]
            return profile(features[number], marked, sides)

        named = [name for slice_ in slices for name in slice_.features]
        profiles = sorted(
            thread_map(along, range(len(features)), len(rows)),
            key=lambda p: ([*named, p[0].feature].index(p[0].feature), -p[1]),
        )
        shown = tuple(profile for profile, _ in profiles)
        return cls(
            threshold, misses.trials.overall(), alarms.trials.overall(), slices, shown, left_out
        )

    def plot(self, feature: str | None = None, *, lang: str = "en") -> Any:
        """The chart."""
        return present("plot", self, feature, lang=lang)

    def frame(self) -> pl.DataFrame:
        """Both rates, with their intervals, at each level of each feature."""
        import polars as pl

        frames = [profile.frame() for profile in self.profiles]
        return pl.concat(frames) if frames else Profile("", "number", ()).frame()

    def __repr__(self) -> str:
        return f"ErrorAnalysis at threshold {self.threshold!r}\n{self.message}"


class _Class:
    """The rows on which one kind of error can happen."""

    def __init__(self, error: Error, rows: Rows, everyone: Trials, features: list[Feature]) -> None:
        index = np.flatnonzero(rows.positive == (error == "fn"))
        self._error, self._features, self._rows, self._everyone = error, features, rows, everyone
        self.trials = everyone.take(index)
        self.codes: list[Array] = [feature.codes.take(index) for feature in features]

    def slices(self) -> list[tuple[Slice, Candidate]]:
        """The slices that the search finds, measured on all rows, less those that repeat one."""
        found: list[tuple[Slice, Candidate]] = []
        earlier: list[Candidate] = []
        for candidate in find_slices(self._features, self.codes, self.trials):
            part, whole = self._sums(candidate)
            # The search judged it on the rows that earlier slices left.
            if matters(part, whole, at_stake(whole)) and not any(
                self._extends(candidate, other) or self._repeats(candidate, other)
                for other in earlier
            ):
                elsewhere = (whole[0] - part[0]) / (whole[1] - part[1])
                excess = float((part[0] - elsewhere * part[1]) / whole[0])
                found.append((self._measured(candidate, excess), candidate))
            earlier.append(candidate)
        return found

    def _extends(self, candidate: Candidate, other: Candidate) -> bool:
        """Whether a slice is the fringe of another: on each of its features, the ranges touch."""

        def touch(number: int) -> bool:
            bins, others = candidate.bins[number], other.bins[number]
            near = others.copy()
            if self._features[number].cuts is not None:
                near[:-2] = np.convolve(others[:-2], np.ones(3))[1:-1] > 0
            return bool((bins & near).any())

        shared = candidate.bins.keys() & other.bins.keys()
        return len(shared) == min(len(candidate.bins), len(other.bins)) and all(map(touch, shared))

    def _repeats(self, candidate: Candidate, other: Candidate) -> bool:
        """Whether two slices hold much the same errors, or one nearly all those of the other."""
        parts = candidate.holds(self.codes) + 2 * other.holds(self.codes)
        _, first, second, both = self.trials.cells(parts, 4)[0][:, 1]
        return bool(both >= first + second or both >= 4 * min(first, second))

    def _sums(self, candidate: Candidate) -> tuple[Floats, Floats]:
        """The errors and the weight of a slice, and of all the rows."""
        weights = self.trials.cells(candidate.holds(self.codes), 2)[0]
        sums = np.column_stack([weights[:, 1], weights.sum(axis=1)])
        return sums[1], sums.sum(axis=0)

    def _measured(self, candidate: Candidate, excess: float) -> Slice:
        inside = candidate.holds(self.codes)
        elsewhere, rate = self.trials.rates(inside, 2)
        members = candidate.holds([feature.codes for feature in self._features])
        rows = members.sum() if self._rows.counts is None else self._rows.counts[members].sum()
        parts = list(candidate.bins.items())
        if len(parts) > 1:
            parts.sort(key=lambda p: -self.trials.evidence(p[1].take(self.codes[p[0]]), 3))
        conditions = tuple(self._features[number].condition(bins) for number, bins in parts)
        figures = rate, elsewhere, int(rows), excess, self._overlooked(members)
        return Slice(conditions, self._error, *figures)

    @cached_property
    def _foreseen(self) -> Floats:
        """Each row's chance of this error, were it on the side of the threshold where it occurs."""
        chances = recalibrated(Ranking.of(self._rows), self._rows.scores)
        return chances if self._error == "fn" else 1 - chances

    def _overlooked(self, members: Bools) -> bool:
        flagged = self._everyone.hit != self._rows.positive
        exposed = np.flatnonzero(members & (flagged == (self._error == "fp")))
        trials = self._everyone.take(exposed)
        foreseen = np.average(self._foreseen[exposed], weights=trials.weights)
        # The slice was picked for its errors, hence the high level.
        rate = trials.overall(0.999)
        return bool(rate.low > foreseen and odds_differ(rate.estimate, foreseen, 1.3))


def explain_errors(
    y_true: ArrayLike,
    y_score: ArrayLike,
    features: Any,
    threshold: float,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    counts: ArrayLike = None,
    groups: ArrayLike = None,
) -> ErrorAnalysis:
    """Find the slices of rows where misses or false alarms gather, at a threshold.

    `features` is a pandas, Polars or Arrow table, a dict of columns or a two-dimensional array.

    >>> size = [20] * 30 + [60] * 70
    >>> score = [0.1] * 24 + [0.9] * 69 + [0.1] * 7
    >>> print(explain_errors([1] * 100, score, {"size": size}, 0.5).findings[0].message)
    Where size is 20, positives are missed 8.0 times as often as elsewhere (80% against 10%, 30 positives).
    """  # noqa: E501
    rows = check_rows(
        y_true,
        y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
    )
    return ErrorAnalysis.of(rows, features, threshold)
