"""A confidence interval. It needs no SciPy, so that a stored choice can hold one."""

from seuil.core.result import Result, record


@record
class Interval(Result):
    """An estimate, and bounds that hold the population's value at the confidence level.

    Attributes
    ----------
    metric : str
        What is estimated.
    estimate, low, high : float
        NaN when the figure is undefined.
    confidence_level : float
        How often such bounds hold.
    method : str
        How they were made, as the manual's page of methods names it.

    Examples
    --------
    >>> import seuil
    >>> found = seuil.evaluate([0, 1, 0, 1], [1, 4, 3, 2]).interval("roc_auc")
    >>> found.low < found.estimate < found.high
    True
    """

    metric: str
    estimate: float
    low: float
    high: float
    confidence_level: float
    method: str
