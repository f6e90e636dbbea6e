"""Guarantees about the population: on precision, recall, the false-positive rate or the NPV.

Alone, a floor is a goal: the best recall that keeps a precision or a false-positive rate, the
best precision that keeps a recall, or the best specificity that keeps a negative predictive value.
The argument behind each is in docs/methods.md.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from seuil.core.types import Bools
from seuil.decision.base import Floor
from seuil.decision.grid import ThresholdGrid


@dataclass(frozen=True)
class MinRecall(Floor):
    """Guarantee a minimum recall (sensitivity), with the highest precision possible.

    The threshold is an order statistic of the positives' scores, set by an exact binomial test.

    Parameters
    ----------
    recall : float
        The recall, or sensitivity, to keep in the population.
    confidence_level : float or None, default=0.9
        The probability of keeping it. `None` uses the observed value, with no guarantee.
    floor : MinPrecision or MaxFPR, optional
        A second guarantee.
    clinical : bool, default=False
        Word the messages as for a diagnostic test: sensitivity, specificity and predictive values.

    See Also
    --------
    MinPrecision : Guarantee a minimum precision.
    MaxFPR : Guarantee a maximum false positive rate.
    sample_size : How many labels are needed to prove a floor.

    References
    ----------
    Tong, Feng and Li (2018), Neyman-Pearson classification algorithms and NP receiver operating
    characteristics, Science Advances 4(2).

    Examples
    --------
    >>> import seuil
    >>> ev = seuil.evaluate([0] * 50 + [1] * 50, range(100))
    >>> ev.choose(seuil.MinRecall(0.9)).point.recall
    0.98
    """

    recall: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    clinical: bool = field(default=False, compare=False, repr=False)
    metric = "recall"

    @property
    def measure(self) -> str:
        return "precision"

    def _rejects(self, grid: ThresholdGrid, alpha: float) -> Bools:
        passed = grid.p_values("recall", self.bound, alpha) <= alpha
        return np.asarray(np.logical_or.accumulate(passed[..., ::-1], axis=-1)[..., ::-1])


@dataclass(frozen=True)
class MaxFPR(Floor):
    """Guarantee a maximum false positive rate (a minimum specificity), with the highest recall.

    The threshold is an order statistic of the negatives' scores, set by an exact binomial test.

    Parameters
    ----------
    fpr : float
        The false-positive rate, or 1 minus the specificity, to stay under in the population.
    confidence_level : float or None, default=0.9
        The probability of staying under it. `None` uses the observed value, with no guarantee.
    floor : MinPrecision or MinRecall, optional
        A second guarantee.
    clinical : bool, default=False
        Word the messages as for a diagnostic test: sensitivity, specificity and predictive values.

    See Also
    --------
    MinRecall : Guarantee a minimum recall.
    MinPrecision : Guarantee a minimum precision.
    sample_size : How many labels are needed to prove a floor.

    References
    ----------
    Tong, Feng and Li (2018), Neyman-Pearson classification algorithms and NP receiver operating
    characteristics, Science Advances 4(2).

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0] * 50 + [1] * 50, range(100)).choose(seuil.MaxFPR(0.1)).threshold
    50
    """

    fpr: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    clinical: bool = field(default=False, compare=False, repr=False)
    metric = "fpr"
    is_minimum = False

    def _rejects(self, grid: ThresholdGrid, alpha: float) -> Bools:
        passed = grid.p_values("specificity", 1 - self.bound, alpha) <= alpha
        return np.asarray(np.logical_or.accumulate(passed, axis=-1))


@dataclass(frozen=True)
class MinPrecision(Floor):
    """Guarantee a minimum precision (positive predictive value), with the highest recall.

    Thresholds are tested from the top down by fixed-sequence binomial tests. Where the sequences
    start is seuil's own heuristic, checked by simulation.

    Parameters
    ----------
    precision : float
        The precision, or positive predictive value, to keep in the population.
    confidence_level : float or None, default=0.9
        The probability of keeping it. `None` uses the observed value, with no guarantee.
    floor : MinRecall or MaxFPR, optional
        A second guarantee.
    clinical : bool, default=False
        Word the messages as for a diagnostic test: sensitivity, specificity and predictive values.

    See Also
    --------
    MinRecall : Guarantee a minimum recall.
    MaxFPR : Guarantee a maximum false positive rate.
    sample_size : How many labels are needed to prove a floor.

    References
    ----------
    Wiens (2003), A fixed sequence Bonferroni procedure for testing multiple endpoints,
    Pharmaceutical Statistics 2(3).

    Examples
    --------
    >>> import seuil
    >>> seuil.evaluate([0] * 50 + [1] * 50, range(100)).choose(seuil.MinPrecision(0.8)).met
    True
    """

    precision: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    clinical: bool = field(default=False, compare=False, repr=False)
    metric = "precision"

    def _rejects(self, grid: ThresholdGrid, alpha: float) -> Bools:
        from seuil.decision.fixed_sequence import fixed_sequence_test  # SciPy loads slowly

        return fixed_sequence_test(grid, self.bound, alpha)


@dataclass(frozen=True)
class MinNPV(Floor):
    """Guarantee a negative predictive value (NPV), and flag as few negatives as can be.

    The NPV is the share of the unflagged rows that are negative. This is the goal of a rule-out
    test. Thresholds are tested from the bottom up, by the same binomial tests as a precision.

    Parameters
    ----------
    npv : float
        The negative predictive value to keep in the population.
    confidence_level : float or None, default=0.9
        The probability of keeping it. `None` uses the observed value, with no guarantee.
    floor : MinPrecision, MinRecall or MaxFPR, optional
        A second guarantee.

    See Also
    --------
    MinRecall : A guarantee on the missed positives that does not depend on the prevalence.

    Notes
    -----
    With 1% of positives, flagging nothing already has an NPV of 0.99. The floor is useful only
    above 1 minus the prevalence.

    Examples
    --------
    >>> import seuil
    >>> ev = seuil.evaluate([0] * 900 + [1] * 100, range(1000))
    >>> ev.choose(seuil.MinNPV(0.99)).point.npv > 0.99
    True
    """

    npv: float
    _: KW_ONLY
    confidence_level: float | None = 0.9
    floor: Floor | None = None
    clinical = True
    metric = "npv"

    @property
    def measure(self) -> str:
        return "specificity"

    def _rejects(self, grid: ThresholdGrid, alpha: float) -> Bools:
        from seuil.decision.fixed_sequence import npv_sequence_test  # SciPy loads slowly

        return npv_sequence_test(grid, self.bound, alpha)
