import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from seuil.learning.ensemble.stacking import stack


def test_the_blend_is_a_logistic_regression_whose_weights_stay_positive(simulate):
    X, y, _ = simulate(3000)
    intercept, weights = stack(X[:, :2], y == 1, None, 1e-9)
    reference = LogisticRegression(C=np.inf, tol=1e-9).fit(X[:, :2], y)
    assert [intercept, *weights] == pytest.approx(
        [*reference.intercept_, *reference.coef_[0]], abs=1e-3
    )
    assert stack(X[:, :2] * [1, -1], y == 1, None, 1)[1][1] == 0


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_weighted_platt_scaling_holds_at_any_scale(simulate, scale):
    X, y, _ = simulate(2000)
    weights = 1 + X[:, 3] ** 2
    intercept, (slope,) = stack(scale * (X[:, :1] + 5), y == 1, weights, 0)
    reference = LogisticRegression(C=np.inf, tol=1e-9).fit(X[:, :1] + 5, y, weights)
    assert [intercept, scale * slope] == pytest.approx(
        [*reference.intercept_, *reference.coef_[0]], rel=1e-3
    )
