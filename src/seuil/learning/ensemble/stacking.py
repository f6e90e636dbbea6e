"""Turn out-of-fold log-odds into probabilities at the true prevalence."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from seuil.core.types import Bools, Floats

#: The minimum total weight of standardised columns, so that the scores never become constant.
_MIN_TOTAL_WEIGHT = 1e-3


def stack(
    logits: Floats, positive: Bools, weights: Floats | None, prior: float
) -> tuple[float, Floats]:
    """The intercept, and a weight from 0 for each column, of a logistic regression.

    A penalty of strength `prior` draws it towards the plain mean of the columns. With one column,
    this is Platt scaling.
    """
    count = logits.shape[1]
    weights = np.ones(len(positive)) if weights is None else weights / weights.mean()
    center = weights @ logits / len(weights)
    design = np.vstack([np.ones(len(weights)), (logits - center).T])
    aim, penalty = np.full(count + 1, 1 / count), np.append([0], np.full(count, prior))
    odds = (weights @ positive + 0.5) / (weights @ ~positive + 0.5)
    # In these units the loss has a curvature of 1 at the start, whatever the scale of the columns.
    unit = (design**2 @ weights * odds / (1 + odds) ** 2 + penalty + 1e-9) ** -0.5

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        point = scaled * unit
        z, pull = point @ design, penalty * (point - aim)
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        loss = weights @ (softplus - positive * z) + pull @ (point - aim) / 2
        return float(loss), unit * (design @ (weights * (expit(z) - positive)) + pull)

    start = np.append(np.log(odds), np.zeros(count)) / unit
    bounds = [(None, None)] + [(0, None)] * count
    options = {"gtol": 1e-4, "ftol": 1e-12}
    point = unit * minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
    least = _MIN_TOTAL_WEIGHT / max(design[1:].std(), 1)
    factors = point[1:] if point[1:].sum() >= least else aim[1:] * least
    return float(point[0] - center @ factors), factors
