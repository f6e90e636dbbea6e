"""The influence functions of the areas. Their squares add up to the variance of an area."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from seuil.core.areas import fpr_margin
from seuil.core.ranking import CumulativeCounts
from seuil.core.types import Floats


class Influence(NamedTuple):
    """For a unit of weight in each cell of `Lookup(ranking.thresholds)`, by class."""

    positives: Floats
    negatives: Floats


def _cells(between: Floats, tied: Floats) -> Floats:
    cells = np.empty(len(between) + len(tied))
    cells[::2], cells[1::2] = between, tied
    return cells


def roc_auc(cumulative: CumulativeCounts, area: float, row: float = 0) -> Influence:
    """Each row's share of well-ordered pairs, less the area: the placements of DeLong (1988)."""
    tp_above, tp, fp_above, fp, positives, negatives = cumulative
    beaten = 1 - (fp_above + fp) / (2 * negatives)
    beating = _cells(np.append(tp, [0]), (tp_above + tp) / 2) / positives
    at_ends = np.concatenate([[0], beaten[1:], [1]])
    return Influence((_cells(at_ends, beaten) - area) / positives, (beating - area) / negatives)


def partial_roc_auc(
    cumulative: CumulativeCounts, area: float, row: float = 0, *, max_fpr: float
) -> Influence:
    """A negative raises the false-positive rate at the positives below it, and lowers it above."""
    own, inside = fpr_margin(cumulative, max_fpr)
    shares = (cumulative.tp - cumulative.tp_above) / cumulative.positives
    below = np.concatenate([[0], np.cumsum(shares * inside)])
    raised = _cells(below, (below[:-1] + below[1:]) / 2) / max_fpr
    mean = (shares * (inside - own)).sum()
    positives = _cells(np.concatenate([[0], own[1:], [1]]), own) - area
    return Influence(positives / cumulative.positives, (mean - raised) / cumulative.negatives)


def precision_area(
    cumulative: CumulativeCounts, area: float, row: float = 0, *, own_step: float
) -> Influence:
    """A row changes the precision of every positive below it, and a positive brings its own.

    `own_step` is the part of a step that counts in its precision: all of it for average
    precision, about half for the interpolated area. Near the top, losing a whole row does more
    than the slope says; with the weight of a `row`, the result is the jackknife's, which sees it.
    """
    gained = cumulative.tp - cumulative.tp_above
    tp = cumulative.tp_above + own_step * gained
    flagged = tp + cumulative.fp_above + own_step * (cumulative.fp - cumulative.fp_above)
    precision = tp / flagged

    def from_below(slope: Floats) -> Floats:
        effect = slope * gained / np.maximum(flagged - row, flagged / 2)
        below = np.concatenate([[0], np.cumsum(effect)])
        return _cells(below, below[:-1] + own_step * effect)

    prevalence = cumulative.positives / (cumulative.positives + cumulative.negatives)
    own = _cells(np.concatenate([[prevalence], precision[1:], [1]]), precision)
    return Influence(
        (own + from_below(1 - precision) - area) / cumulative.positives,
        -from_below(precision) / cumulative.positives,
    )


INFLUENCES: dict[str, Callable[..., Influence]] = {
    "roc_auc": roc_auc,
    "average_precision": partial(precision_area, own_step=1),
    "pr_auc": partial(precision_area, own_step=0.5),
}
