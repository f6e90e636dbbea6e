"""Areas under the ROC and precision-recall curves.

Each is a sum over the steps, so it can be taken block by block, and for many resamples at once.
"""

from collections.abc import Callable

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.ranking import Ranking, Steps
from seuil.core.types import Values

#: A sum over some steps, and what the sum over all of them is divided by.
Area = Callable[[Steps], tuple[Values, Values]]


def roc_auc(steps: Steps) -> tuple[Values, Values]:
    """The chance that a positive outscores a negative, a tie counting half."""
    tp_above, tp, fp_above, fp, positives, negatives = steps
    beaten = 2.0 * negatives - (fp_above + fp)
    return _total((tp - tp_above) * beaten), 2.0 * _flat(positives) * _flat(negatives)


def average_precision(steps: Steps) -> tuple[Values, Values]:
    """The mean, over the positives, of the precision at their own score."""
    precision = steps.tp / (steps.tp + steps.fp + _NEVER_ZERO)
    return _total((steps.tp - steps.tp_above) * precision), _flat(steps.positives)


def pr_auc(steps: Steps) -> tuple[Values, Values]:
    """The exact area under the interpolation of Davis and Goadrich (2006).

    Across a step, false positives grow in proportion to true ones, so precision is a ratio of two
    linear functions. Keilwagen, Grosse and Grau (2014) give its integral.
    """
    gained, before = steps.tp - steps.tp_above, steps.tp_above + steps.fp_above
    added = gained + (steps.fp - steps.fp_above)
    own = gained / (added + _NEVER_ZERO)
    growth = np.log1p(added / np.where(before > 0, before, 1))
    return _total(own * (gained + (steps.tp_above - own * before) * growth)), _flat(steps.positives)


AREAS: dict[str, Area] = {area.__name__: area for area in (roc_auc, average_precision, pr_auc)}

#: A resample can leave a step empty. This makes its term 0 and changes no other.
_NEVER_ZERO = 1e-300


def _total(terms: Values) -> Values:
    return np.add.reduce(terms, axis=-1)


def _flat(total: Values) -> Values:
    return total[..., 0] if isinstance(total, np.ndarray) else total


def measure_area(area: Area, ranking: Ranking) -> float:
    """The area for a ranking; NaN when a class that it needs is absent."""
    parts = ranking.over_steps(area)
    # Rounded sums of weights can pass 1 by a hair.
    return float(min(ratio(sum([float(part) for part, _ in parts]), parts[0][1]), 1.0))
