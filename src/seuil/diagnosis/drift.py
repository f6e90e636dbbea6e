"""Changes over time, in the share of positives or in what one threshold gives."""

from __future__ import annotations

import math

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.result import Result, record
from seuil.core.rows import Rows
from seuil.core.thresholds import flag
from seuil.core.types import Ints
from seuil.inference.contingency import Rate, Trials, odds_differ, surprise

#: The chance of reporting a change when there is none, over three metrics and every split.
_RISK = 0.02


@record
class Drift(Result):
    """A metric that differs `before` and `after` the start of the period `since`."""

    metric: str
    since: str
    before: Rate
    after: Rate


def find_drifts(
    rows: Rows, spans: list[slice], labels: list[str], threshold: float | None
) -> tuple[Drift, ...]:
    """The clearest change of each metric, if it is real and matters. `rows` are in time order.

    One threshold serves all periods, or a change of threshold would pass for one of the rows.
    """
    if len(spans) < 2:
        return ()
    periods = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
    found = [_change("prevalence", Trials.of(rows, rows.positive), periods, labels)]
    if threshold is not None:
        flagged = flag(rows.scores, threshold)
        right = Trials.of(rows, flagged & rows.positive)
        for metric, among in (("recall", rows.positive), ("precision", flagged)):
            index = np.flatnonzero(among)
            found.append(_change(metric, right.take(index), periods[index], labels))
    return tuple(drift for drift in found if drift is not None)


def _change(metric: str, trials: Trials, periods: Ints, labels: list[str]) -> Drift | None:
    weights, squared_weights, _ = trials.cells(periods, len(labels))
    running = np.array([weights[:, 1], weights.sum(axis=1), squared_weights.sum(axis=1)]).cumsum(
        axis=1
    )
    whole, early = running[:, -1], running[:, :-1]
    # Each split is tried twice: for a fall, where the early part is higher, and for a rise.
    parts = np.stack([early, whole[:, np.newaxis] - early], axis=1)
    shares = ratio(parts[0], parts[1])
    gains = np.where(odds_differ(shares, shares[::-1]), surprise(parts, whole), 0)
    rises, split = divmod(int(gains.argmax()), gains.shape[1])
    late, cost = periods > split, math.log(3 * gains.size / _RISK)
    if not gains.any() or trials.evidence(late if rises else ~late, cost) <= cost:
        return None
    return Drift(metric, labels[split + 1], *trials.rates(late, 2))
