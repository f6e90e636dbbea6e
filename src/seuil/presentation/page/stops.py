"""Where the page's threshold control can stop, and how its thresholds are written."""

from collections.abc import Collection

import numpy as np

from seuil.core.confusion import OperatingPoint
from seuil.core.ranking import Ranking
from seuil.core.types import Array, Ints
from seuil.presentation.text.digits import shortened

#: Stops along each of four scales. With no more distinct scores than all these, each is a stop.
_PER_SCALE = 60


def stops(ranking: Ranking, presets: Collection[float]) -> OperatingPoint:
    """The exact confusion matrix at the presets and at a spread of thresholds, lowest first."""
    scores, tp, fp = ranking.every_threshold()
    picked = scores[_spread(scores, tp, fp)][::-1].tolist()
    short = [
        shortened(score, below, 3) for score, below in zip(picked, [None, *picked], strict=False)
    ]
    thresholds = sorted({*presets, *short})
    points = ranking.at(np.array(thresholds, dtype=object))
    # A stop that flags the same rows as a preset would only make the control seem stuck.
    is_preset = np.array([threshold in presets for threshold in thresholds])
    repeats = np.isin(points.flagged, points.flagged[is_preset])
    return points[is_preset | ~repeats]


def _spread(scores: Array, tp: Array, fp: Array) -> Ints:
    """Even steps in recall, in rows flagged, in their logarithm and in score, highest first."""
    count = len(scores)
    if count <= 4 * _PER_SCALE:
        return np.arange(count)
    steps = np.linspace(0, 1, _PER_SCALE)
    flagged = tp + fp
    top, bottom = int(scores[0] == np.inf), count - 1 - int(scores[-1] == -np.inf)
    levels = float(scores[top]) * steps + float(scores[bottom]) * (1 - steps)
    found = [
        tp.searchsorted(steps * tp[-1]),
        flagged.searchsorted(steps * flagged[-1]),
        flagged.searchsorted(np.geomspace(flagged[0], flagged[-1], _PER_SCALE)),
        count - 1 - scores[::-1].searchsorted(levels),
    ]
    return np.unique(np.concatenate(found).clip(0, count - 1))
