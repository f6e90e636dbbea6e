import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import seuil


def _simulate(rows, seed=0, strength=1.0, base=-3.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    chance = expit(base + strength * (2 * X[:, 0] + X[:, 1]))
    return X, (rng.random(rows) < chance).astype(int), chance


def _customers(rows, seed=0):
    X, y, _ = _simulate(rows, seed)
    rng = np.random.default_rng(seed + 1)
    plan = np.where(rng.random(rows) < 0.2 + 0.5 * y, "free", rng.choice(["01", "pro"], rows))
    table = pl.DataFrame(
        {
            "a b": X[:, 0],
            "a_b": np.where(rng.random(rows) < 0.1, np.nan, X[:, 1]),
            'plan, [type]: "x"': plan,
            "since": [dt.date(2020, 1, 1) + dt.timedelta(int(d)) for d in 300 * abs(X[:, 2])],
            "^vip$": X[:, 3] > 1,
            "constant": ["same"] * rows,
            "empty": pl.Series([None] * rows, dtype=pl.Float64),
        }
    )
    return table, np.where(y, "yes", "no")


@pytest.fixture(scope="session")
def simulate():
    """Makes features, labels and each row's true probability."""
    return _simulate


@pytest.fixture(scope="session")
def customers():
    """Makes a simulated table with awkward names and every kind of column, and its labels."""
    return _customers


@pytest.fixture(scope="session")
def fitted():
    return seuil.ThresholdClassifier().fit(*_customers(600))
