"""Areas under the ROC and precision-recall curves.

Each is a sum over the steps, so it can be taken block by block, and for many resamples at once.
"""

import math
from collections.abc import Callable

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.errors import InputError, check_share
from seuil.core.ranking import CumulativeCounts, Ranking
from seuil.core.types import Array, Values

#: Returns the sum over some steps, and the denominator of the sum over all steps.
Area = Callable[[CumulativeCounts], tuple[Values, Values]]


def roc_auc(cumulative: CumulativeCounts) -> tuple[Values, Values]:
    """The probability that a positive scores higher than a negative. A tie counts as half."""
    tp_above, tp, fp_above, fp, positives, negatives = cumulative
    negatives_below = 2.0 * negatives - (fp_above + fp)
    return _total((tp - tp_above) * negatives_below), 2.0 * _drop_last_axis(
        positives
    ) * _drop_last_axis(negatives)


def average_precision(cumulative: CumulativeCounts) -> tuple[Values, Values]:
    """The mean, over the positives, of the precision at their own score."""
    precision = cumulative.tp / (cumulative.tp + cumulative.fp + _TINY)
    return _total((cumulative.tp - cumulative.tp_above) * precision), _drop_last_axis(
        cumulative.positives
    )


def pr_auc(cumulative: CumulativeCounts) -> tuple[Values, Values]:
    """The exact area under the interpolation of Davis and Goadrich (2006).

    Across a step, false positives grow in proportion to true ones, so precision is a ratio of two
    linear functions. Keilwagen, Grosse and Grau (2014) give its integral.
    """
    gained, before = cumulative.tp - cumulative.tp_above, cumulative.tp_above + cumulative.fp_above
    added = gained + (cumulative.fp - cumulative.fp_above)
    own = gained / (added + _TINY)
    growth = np.log1p(added / np.where(before > 0, before, 1))
    return _total(own * (gained + (cumulative.tp_above - own * before) * growth)), _drop_last_axis(
        cumulative.positives
    )


def partial_roc_auc(max_fpr: float) -> Area:
    """The mean recall over the false-positive rates from 0 to `max_fpr`."""
    check_share(max_fpr, "max_fpr")
    if max_fpr == 0:
        raise InputError("max_fpr=0 leaves no area. Write, for example, max_fpr=0.1.")

    def area(cumulative: CumulativeCounts) -> tuple[Values, Values]:
        gained = cumulative.tp - cumulative.tp_above
        return _total(gained * fpr_margin(cumulative, max_fpr)[0]), _drop_last_axis(
            cumulative.positives
        )

    return area


def fpr_margin(cumulative: CumulativeCounts, max_fpr: float) -> tuple[Array, Array]:
    """For each step's positives, the mean of (1 - FPR / `max_fpr`)₊, and the share under `max_fpr`.

    Across a step of tied rows, the false-positive rate rises evenly.
    """
    start, end = (
        ratio(fp, cumulative.negatives) / max_fpr for fp in (cumulative.fp_above, cumulative.fp)
    )
    inside = np.clip(1 - start, 0, end - start + _TINY) / (end - start + _TINY)
    return inside * (1 - (start + np.minimum(end, 1)) / 2), inside


def mcclish(mean_recall: float, max_fpr: float) -> float:
    """A partial area, rescaled so that chance gets 0.5 and a perfect ranking 1 (McClish, 1989)."""
    return 0.5 + (mean_recall - max_fpr / 2) / (2 - max_fpr)


def distribution_gaps(cumulative: CumulativeCounts) -> tuple[Array, Array]:
    """Recall minus the false positive rate at each step, and the opposite just above the step."""
    tp_above, tp, fp_above, fp, positives, negatives = cumulative
    ahead = ratio(tp, positives) - ratio(fp, negatives)
    return ahead, ratio(fp_above, negatives) - ratio(tp_above, positives)


def kolmogorov_smirnov(ranking: Ranking) -> float:
    """The largest gap, either way, between the two classes' distribution functions."""
    if not all(map(len, ranking.classes)):
        return math.nan
    gaps = ranking.map_blocks(lambda counts: np.maximum(*distribution_gaps(counts)).max())
    return float(np.clip(max(gaps), 0, 1))


AREAS: dict[str, Area] = {area.__name__: area for area in (roc_auc, average_precision, pr_auc)}

#: A resample can leave a step empty. This makes its term 0 and changes no other.
_TINY = 1e-300


def _total(terms: Array) -> Values:
    total: Values = np.add.reduce(terms, axis=-1)
    return total


def _drop_last_axis(total: Values) -> Values:
    return total[..., 0] if isinstance(total, np.ndarray) else total


def measure_area(area: Area, ranking: Ranking) -> float:
    """The area for a ranking; NaN when a class that it needs is absent."""
    parts = ranking.map_blocks(area)
    # Rounded sums of weights can exceed 1 by a floating-point error.
    return float(min(ratio(sum([float(part) for part, _ in parts]), parts[0][1]), 1.0))
