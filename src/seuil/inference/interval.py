"""A confidence interval. It needs no SciPy, so that a stored choice can hold one."""

from seuil.core.result import Result, record


@record
class Interval(Result):
    """A metric's estimate with its confidence interval.

    Attributes
    ----------
    metric : str
        What is estimated.
    estimate, low, high : float
        NaN when the figure is undefined.
    confidence_level : float
        The probability that such an interval contains the population's value.
    method : str
        The name of the method, as on the manual's page of methods.

    See Also
    --------
    Evaluation.interval : The confidence interval of one metric.
    Choice.interval : The confidence interval of a metric at a tuned threshold.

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
