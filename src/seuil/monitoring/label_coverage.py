"""Which metrics the labels of each time step can estimate.

Labels may be complete, late, limited to the flagged rows, an audit, or confirmed positives alone.
The rules and their limits are seuil's own heuristics.
"""

from __future__ import annotations

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.types import Bools, Floats

#: From this share of labelled rows, on each side of the threshold, the rest is taken to be alike.
NEARLY_ALL = 0.9
#: Recall is estimated from this many labelled unflagged rows at least.
MIN_AUDITED = 5
#: Sparse labels are judged on runs of steps that also hold this many flagged rows.
_MIN_FLAGGED = 20
#: Positives with no negative among them are not a sample if chance is less likely than this to
#: give them. An unflagged row is taken to be positive half of the time at most.
_CHANCE, _LAST_RUN_CHANCE, _UNFLAGGED_POSITIVES = 1e-4, 0.05, 0.5


class LabelCoverage(NamedTuple):
    """What each step's labels can estimate."""

    #: Only positives have a label, such as chargebacks: nothing.
    positives_only: Bools
    #: They stand for the flagged rows: precision.
    of_flagged: Bools
    #: They stand for all the rows: every metric.
    of_all: Bools
    #: Nearly every row has one.
    complete: Bools


def label_coverage(
    sides: Floats, labelled: Floats, population: Floats | None, expected_precision: float
) -> LabelCoverage:
    """Judge each step.

    `sides` has the numbers of flagged and of unflagged rows, and `labelled` the labelled rows of
    each cell. For an audit, `population` has the sums of the labelled rows' inverse sampling rates
    on each side, then the sums of their squares.
    """
    labelled_sides = labelled.reshape(2, 2, -1).sum(axis=1)
    positives_only = _positives_only(sides, labelled, expected_precision)
    usable = labelled.any(axis=0) & ~positives_only
    complete = usable & (labelled_sides >= NEARLY_ALL * sides).all(axis=0)
    if population is not None:  # in an audit of whole days, the labelled days stand for others
        complete &= (NEARLY_ALL * population[0] <= sides).all(axis=0)
    of_all, block = complete.copy(), []
    remaining = np.flatnonzero(usable & ~complete).tolist()
    flagged = audited = 0.0
    for step in remaining:
        block.append(step)
        flagged, audited = flagged + sides[0, step], audited + labelled_sides[1, step]
        if audited >= MIN_AUDITED and (flagged >= _MIN_FLAGGED or step == remaining[-1]):
            sums = None if population is None else population[..., block].sum(axis=-1)
            own = sides[:, block].sum(axis=1), labelled_sides[:, block].sum(axis=1)
            of_all[block] = _covers_both_sides(*own, sums)
            block, flagged, audited = [], 0.0, 0.0
    # A table of the alerts alone says nothing of the other rows.
    return LabelCoverage(positives_only, usable, of_all & sides[1].any(), complete)


def _positives_only(sides: Floats, labelled: Floats, expected_precision: float) -> Bools:
    """The runs of steps in which flagged rows lack a label, and no labelled row is negative.

    A short run is left alone, since dropping it would lower the precision; less is asked of
    the last run, whose negatives are often still to be confirmed.
    """
    tp, fp, fn, tn = labelled
    steps = np.flatnonzero(labelled.any(axis=0))
    has_negatives = fp + tn > 0
    found = np.zeros(len(tp), dtype=bool)
    all_hits, all_flagged = tp.sum(), (tp + fp).sum()
    for mixed, group in groupby(steps.tolist(), has_negatives.__getitem__):
        run = list(group)
        hits, misses = tp[run].sum(), fn[run].sum()
        if not mixed and hits < sides[0, run].sum():
            elsewhere = (all_hits - hits) / max(all_flagged - hits, 1)
            precision = np.nanmax([expected_precision, elsewhere, _UNFLAGGED_POSITIVES])
            chance = precision**hits * _UNFLAGGED_POSITIVES**misses
            found[run] = chance < (_LAST_RUN_CHANCE if run[-1] == steps[-1] else _CHANCE)
    return found


def _covers_both_sides(sides: Floats, labelled: Floats, population: Floats | None) -> bool:
    """Whether flagged and unflagged rows are covered alike, by labels or by an audit's weights.

    Alike is within 2%, or within three standard errors of a random sample.
    """
    if population is not None:
        sums, squares = population
        coverage = np.where(sides > 0, ratio(sums, sides), 1)
        variance = (np.maximum(squares - sums, 0) / np.maximum(sides, 1) ** 2).sum()
        # Labels that are late come on top of the sampling.
        share = min(coverage[0], 1)
        variance += share * (1 - share) / max(sides[0], 1)
    elif sides.all():
        coverage, share = labelled / sides, labelled.sum() / sides.sum()
        variance = share * (1 - share) * (1 / sides).sum()
    else:
        return False
    low, high = sorted(coverage)
    return bool(low > 0 and high - low <= max(0.02 * high, 3 * math.sqrt(variance)))
