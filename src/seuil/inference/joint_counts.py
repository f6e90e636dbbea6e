"""Two models' decisions on the same rows: their joint counts, and paired tests of their metrics."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from seuil.core.confusion import ratio
from seuil.core.rows import Rows
from seuil.core.types import Array, Bools, Floats
from seuil.core.weighting import UnseenWeights
from seuil.inference.paired import t_test
from seuil.inference.variance import Variance, clustered

#: A cell is numbered 4 for a positive, plus 2 if the first model flags it, plus 1 for the second.
CELLS = np.arange(8)
POSITIVE, FIRST, SECOND = CELLS & 4 > 0, CELLS & 2 > 0, CELLS & 1 > 0
_EVERY = CELLS >= 0

#: For each metric, the cells of each model's numerator, then those of its denominator.
_RATIOS = {
    "precision": np.array([[POSITIVE & FIRST, POSITIVE & SECOND], [FIRST, SECOND]]),
    "recall": np.array([[POSITIVE & FIRST, POSITIVE & SECOND], [POSITIVE, POSITIVE]]),
    "alerts": np.array([[FIRST, SECOND], [_EVERY, _EVERY]]),
}
METRICS = tuple(_RATIOS)


@dataclass(frozen=True)
class CellSums:
    """For each of the eight cells, the sum of its rows' weights and the sum of their squares."""

    weights: Floats
    squared_weights: Floats
    #: The sums of weights again, with a row for each group.
    by_group: Floats | None = None

    @classmethod
    def of(cls, cells: Array, rows: Rows, weight: Floats | None) -> CellSums:
        """The sums of checked rows, given each one's cell and `weight`."""
        amounts = weight if rows.counts is None else rows.counts * (1 if weight is None else weight)
        sums = np.bincount(cells, amounts, 8).astype(np.float64)
        squares, by_group = sums, None
        if weight is not None and amounts is not None:
            squares = np.bincount(cells, amounts * weight, 8).astype(np.float64)
        if rows.groups is not None:
            size = 8 * (int(rows.groups.max()) + 1)
            flat = np.bincount(8 * rows.groups.astype(np.intp) + cells, amounts, size)
            by_group = flat.reshape(-1, 8).astype(np.float64)
        return cls(sums, squares, by_group)

    def independent_units(self, cells: Bools) -> float:
        """How many equal and independent rows, or groups, these cells are worth (Kish, 1965)."""
        squares = self.squared_weights[cells].sum()
        if self.by_group is not None:
            squares = ((self.by_group @ cells) ** 2).sum()
        return float(self.weights[cells].sum() ** 2 / squares)


@dataclass(frozen=True)
class JointCounts:
    """The rows by class and by the decisions of two models."""

    by_weight: CellSums
    #: In rows of the population: each labelled row counts for 1 over its sampling rate.
    by_row: CellSums
    labelled: Floats

    @classmethod
    def of(cls, rows: Rows, first: Bools, second: Bools) -> JointCounts:
        """The counts of checked rows, given the ones that each model flags."""
        cells = 4 * rows.positive.view(np.uint8) + 2 * first.view(np.uint8) + second
        plain = CellSums.of(cells, rows, None)
        rates, weight = rows.sampling_rate, rows.sample_weight
        return cls(
            by_weight=plain if weight is None else CellSums.of(cells, rows, weight),
            by_row=plain if rates is None else CellSums.of(cells, rows, 1 / rates),
            labelled=plain.weights,
        )

    def values(self, metric: str) -> tuple[float, float]:
        """A metric of `METRICS` for each model. Alerts are a number of rows."""
        if metric == "alerts":
            first, second = _RATIOS[metric][0] @ self.by_row.weights
        else:
            first, second = ratio(*(_RATIOS[metric] @ self.by_weight.weights))
        return float(first), float(second)

    def test(
        self, metric: str, first: UnseenWeights, second: UnseenWeights, confidence_level: float
    ) -> tuple[float, float, float, float]:
        """The bounds of the first model's metric minus the second's, its statistic and p-value.

        `first` and `second` are the weights of unseen rows, for each model at its threshold.
        """
        if metric != "alerts":
            # An unseen row lies in one cell of each model's confusion matrix, and both bound it.
            of_first, of_second = (
                np.array(weights)[~POSITIVE + 2 * ~flagged]
                for weights, flagged in ((first, FIRST), (second, SECOND))
            )
            unseen = np.minimum(of_first, of_second).astype(np.float64)
            return _paired_ratios(self.by_weight, _RATIOS[metric], unseen, confidence_level)
        sums, total = self.by_row, float(self.by_row.weights.sum())
        unseen = np.full(8, np.nanmax(ratio(sums.squared_weights, sums.weights)))
        low, high, statistic, p = _paired_ratios(sums, _RATIOS[metric], unseen, confidence_level)
        return low * total, high * total, statistic, p


def _paired_ratios(
    sums: CellSums, masks: Bools, unseen: Floats, confidence_level: float
) -> tuple[float, float, float, float]:
    """A t-test of the difference of two ratios, by the delta method.

    The few rows on which the models disagree often understate the variance. So each bound allows
    for one more row, in the cell where it moves the difference most toward that bound.
    """
    parts, wholes = masks @ sums.weights
    if not wholes.all():
        return math.nan, math.nan, math.nan, math.nan
    shares = parts / wholes
    estimate = float(shares[0] - shares[1])
    residuals = masks[0] - shares[:, np.newaxis] * masks[1]
    influence = np.subtract(*(residuals / wholes[:, np.newaxis]))
    units = min(sums.independent_units(cells) for cells in masks[1])
    df = max(units - 1, 1)
    variance = Variance(float(sums.squared_weights @ influence**2) * (df + 1) / df, df)
    if sums.by_group is not None:
        independent, variance = variance, clustered(sums.by_group @ influence, variance, units)
        if independent.value > 0 and variance.value < math.inf:
            unseen = unseen * variance.value / independent.value  # the design effect
    moves = np.subtract(*(residuals * unseen / (wholes[:, np.newaxis] + masks[1] * unseen)))

    def toward(move: float) -> tuple[float, float, float]:
        wider = variance._replace(value=variance.value + move**2)
        return t_test(estimate + move, wider, confidence_level)

    down, up = min(float(moves.min()), 0), max(float(moves.max()), 0)
    low, high = estimate + down - toward(down)[0], estimate + up + toward(up)[0]
    against = down if estimate > 0 else up
    _, statistic, p_value = toward(against) if abs(against) < abs(estimate) else (0, 0.0, 1.0)
    return max(low, -1.0), min(high, 1.0), statistic, p_value
