"""Turn held-out log-odds into probabilities at the true prevalence."""

import numpy as np
from scipy.special import expit

from seuil.core.types import Bools, Floats

#: The weights never add up to less: scores must keep their order even where it seems useless.
_LEAST_TOTAL = 1e-3


def stack(
    logits: Floats, positive: Bools, weights: Floats | None, prior: float
) -> tuple[float, Floats]:
    """The intercept, and a weight from 0 for each column, of a logistic regression.

    A penalty of strength `prior` draws it towards the plain mean of the columns. With one column,
    this is Platt scaling.
    """
    count = logits.shape[1]
    mass = np.ones(len(positive)) if weights is None else weights / weights.mean()
    center = mass @ logits / len(mass)
    design = np.column_stack([np.ones(len(mass)), logits - center])
    aim, penalty = np.full(count + 1, 1 / count), np.append(1e-9, np.full(count, prior))
    least = np.append(-np.inf, np.zeros(count))

    def loss(point: Floats) -> float:
        z = design @ point
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return float(mass @ (softplus - positive * z) + penalty @ (point - aim) ** 2 / 2)

    odds = (mass @ positive + 0.5) / (mass @ ~positive + 0.5)
    point = np.append(np.log(odds), np.zeros(count))
    lowest = loss(point)
    for _ in range(50):  # Newton's method, on the weights that are not held at 0
        chance = expit(design @ point)
        slope = (mass * (chance - positive)) @ design + penalty * (point - aim)
        free = (point > least) | (slope < 0)
        curvature = (design.T * (mass * chance * (1 - chance))) @ design + np.diag(penalty)
        step = np.zeros(count + 1)
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        for size in 0.5 ** np.arange(20):
            if (value := loss(trial := np.maximum(point - size * step, least))) <= lowest:
                break
        if value > lowest - 1e-6:
            break
        point, lowest = trial, value
    factors = point[1:] if point[1:].sum() >= _LEAST_TOTAL else aim[1:] * _LEAST_TOTAL
    return float(point[0] - center @ factors), factors
