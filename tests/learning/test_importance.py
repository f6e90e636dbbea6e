import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

import seuil
from seuil.learning.examples import check_examples
from seuil.learning.importance import permutation_importance


def test_importance_is_the_fall_in_average_precision_when_a_column_is_shuffled(monkeypatch):
    """The test rows are thinned, and a date's four features come first and move together."""
    rng = np.random.default_rng(0)
    days, (strong, idle) = rng.integers(700, size=9000), rng.normal(size=(2, 9000))
    dates = [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days]
    X = pl.DataFrame({"day": dates, "idle": idle, "strong": strong})
    y = rng.random(9000) < expit(2.5 * strong + days / 300 + 3 * (days % 7 < 2) - 6)
    model = seuil.ThresholdClassifier(cv=2).fit(X[:1500], y[:1500]).estimator_
    X, y = X[1500:], y[1500:]
    found = permutation_importance(model, check_examples(X, y), rng)
    assert [each.column for each in found] == ["strong", "day", "idle"]
    intact = average_precision_score(y, model.scores(X))
    for each in found:
        shuffled = X.with_columns(X[each.column].shuffle(seed=0))
        fall = intact - average_precision_score(y, model.scores(shuffled))
        assert each.estimate == pytest.approx(fall, abs=0.04)
        assert each.low <= each.estimate <= each.high
        assert (each.low > 0.05) == (each.column != "idle")
    monkeypatch.setattr("seuil.learning.importance._MOST_COLUMNS", 2)
    found = permutation_importance(model, check_examples(X, y), rng)
    assert [each.column for each in found] == ["strong", "day"]
