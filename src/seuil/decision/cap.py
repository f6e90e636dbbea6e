"""A review capacity: at most so many flagged rows in each group, highest scores first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seuil.core.errors import InputError
from seuil.core.result import Described, record
from seuil.core.rows import Rows
from seuil.core.thresholds import flag
from seuil.core.types import Array, Bools, Floats, Ints
from seuil.decision.base import Floor

_MIN_ROWS_TO_SAMPLE, _SAMPLE_STEP = 1024, 11
#: On a sample, the share of the flagged rows whose place under the cap may be in doubt.
_MOST_DOUBT = 0.05


class CapNames(NamedTuple):
    """How messages name the two options of a cap."""

    at_most: str
    per: str


ARGUMENTS, OPTIONS = CapNames("at_most", "per"), CapNames("--at-most", "--per")


@record
class LoweredRecall(Described):
    """What a cap that was added at prediction time does to a recall floor."""

    floor: Floor
    at_most: int
    #: The rows that reach the threshold and are over the cap.
    left_out: int
    #: The expected recall without that cap, and an estimate of it with the cap.
    before: float
    recall: float


def check_cap(at_most: object) -> int:
    """Validate the number of rows that may be flagged."""
    if isinstance(at_most, bool) or not isinstance(at_most, int | np.integer) or at_most < 0:
        raise InputError(f"at_most is a number of rows, such as 20, not {at_most!r}.")
    return int(at_most)


def within_cap(
    scores: Array,
    codes: Ints | None,
    at_most: int,
    *,
    among: Bools | None = None,
    sizes: Floats | None = None,
) -> Bools:
    """Find the rows that are among the `at_most` highest scores of their group.

    Tied rows are kept together or not at all, so a group never exceeds the cap. The result does
    not depend on a threshold: `within_cap(...) & flagged` equals `within_cap(..., among=flagged)`,
    which sorts the flagged rows alone. Without `codes`, there is one group.
    `sizes` says how many rows each one stands for.

    >>> within_cap(np.array([3, 2, 2, 1]), None, 2)
    array([ True, False, False, False])
    """
    if codes is None:
        codes = np.zeros(len(scores), dtype=np.int8)
    if among is None:
        among = _candidates(scores, codes, at_most, sizes)
    rows = np.flatnonzero(among)
    rows = rows[scores[rows].argsort()]
    groups = codes[rows].astype(np.min_scalar_type(codes.max(initial=0)))  # quicker to sort
    order = groups.argsort(kind="stable")
    rows, groups = rows[order], groups[order]
    ranked = scores[rows]
    # For each row, the rows of its group that score as high: from its first tie to the group's end.
    first = np.ones(len(rows), dtype=bool)
    first[1:] = (ranked[1:] != ranked[:-1]) | (groups[1:] != groups[:-1])
    starts = np.maximum.accumulate(np.where(first, np.arange(len(rows)), 0))
    ends = np.bincount(groups).cumsum()[groups]
    before = np.arange(len(rows) + 1) if sizes is None else np.append(0, sizes[rows].cumsum())
    kept = np.zeros(len(scores), dtype=bool)
    kept[rows] = before[ends] - before[starts] <= at_most + 1e-6
    return kept


def _candidates(scores: Array, codes: Ints, at_most: int, sizes: Floats | None) -> Bools:
    """The rows that may be within the cap, which avoids sorting the others.

    A row that is over the cap in a sample is over it in the whole, and so is every lower score.
    """
    if len(scores) < _MIN_ROWS_TO_SAMPLE:
        return np.ones(len(scores), dtype=bool)
    sample = slice(None, None, _SAMPLE_STEP)
    some, groups = scores[sample], codes[sample]
    over = ~within_cap(some, groups, at_most, sizes=None if sizes is None else sizes[sample])
    highest_over = np.full(int(codes.max()) + 1, scores.min())
    np.maximum.at(highest_over, groups[over], some[over])
    return np.asarray(scores >= highest_over.take(codes))


def apply_cap(scores: Array, codes: Ints, at_most: int, sizes: Floats | None = None) -> Array:
    """The scores, with minus infinity for the rows over the cap, which no threshold can flag."""
    floats = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
    return np.where(within_cap(scores, codes, at_most, sizes=sizes), floats, -np.inf)


def capped_rows(rows: Rows, codes: Ints, at_most: int, threshold: float | None = None) -> Rows:
    """The same rows under a cap. A sampled row takes the places of the rows that it stands for.

    No threshold can flag the scores at which a sample cannot tell what the cap does. It is an
    error if the given `threshold` is among them, or if most of the positives are.
    """
    if rows.restated:
        raise InputError(
            "A cap depends on how many rows each day really has, which with_prevalence does "
            "not know. Evaluate rows of the population, or pass their sampling_rate."
        )
    sizes = rows.counts
    if rows.sampling_rate is not None:
        sizes = (1 if sizes is None else sizes) / rows.sampling_rate
    scores = apply_cap(rows.scores, codes, at_most, sizes)
    if (stands_for := _stands_for(rows)) is not None:
        possible, unknown = _unknown_places(rows, codes, at_most, stands_for)
        lost = unknown[possible & rows.positive]
        reached = threshold is not None and flag(rows.scores[unknown], threshold).any()
        if reached or 2 * np.count_nonzero(lost) > len(lost):
            raise InputError(
                f"These rows are a sample, so they cannot tell which rows fit under a cap of "
                f"{at_most:,}: unlabelled rows compete for the same places. Label every row that "
                "reaches the threshold. For a monitor, you can pass the unlabelled rows instead."
            )
        scores[unknown] = -np.inf
    capped = replace(rows, scores=scores, capped=True)
    capped.known_weighting = rows.weighting
    return capped


def _stands_for(rows: Rows) -> Floats | None:
    """How many rows of the population each one may stand for; `None` if they are no sample."""
    if rows.sampling_rate is not None:
        return 1 / rows.sampling_rate
    return rows.weighting.inverse_rates(rows.sample_weight)


def _unknown_places(
    rows: Rows, codes: Ints, at_most: int, stands_for: Floats
) -> tuple[Bools, Bools]:
    """The rows that may be within the cap, and those whose scores are too low to judge.

    A row is in doubt if one standard error in its estimated rank would take it across the cap. A
    threshold is too low when too many of the rows that it may flag are in doubt.
    """
    counts = 1 if rows.counts is None else rows.counts
    error = np.sqrt((stands_for - 1) / max(at_most, 1))
    possible, sure = (
        within_cap(rows.scores, codes, at_most, sizes=counts * np.maximum(stands_for * factor, 1))
        for factor in (1 - error, 1 + error)
    )
    distinct, place = np.unique(rows.scores[possible], return_inverse=True)
    sizes = (counts * stands_for)[possible]
    everyone, doubtful = (
        np.bincount(place, own)[::-1].cumsum()[::-1] for own in (sizes, sizes * ~sure[possible])
    )
    too_low = distinct[doubtful > _MOST_DOUBT * everyone]
    return possible, rows.scores <= too_low[-1] if len(too_low) else np.zeros_like(possible)
