import lightgbm
import numpy as np
import pytest

from seuil.core.threads import pool
from seuil.learning.ensemble.boosting import (
    BoostingParameters,
    FoldBooster,
    bulk_limits,
    silence_logs,
    trees_of,
)
from seuil.learning.ensemble.sample import Fold, WeightedMatrix
from seuil.learning.ensemble.trees import Trees, as_float32


@pytest.mark.parametrize(
    ("leaves", "rows"), [(2, 1), (31, 9), (31, 30), (31, 65), (180, 1500), (256, 64)]
)
def test_trees_score_as_lightgbm_does(leaves, rows):
    rng = np.random.default_rng(leaves)
    X = np.column_stack([rng.normal(size=(1500, 2)), rng.integers([70, 3], size=(1500, 2))])
    X, y = X.astype(np.float32), X[:, 0] + X[:, 1] + X[:, 2] % 3 + X[:, 3] + rng.normal(size=1500)
    X[::7, 1:] = np.nan
    settings = {"num_leaves": leaves, "min_data_in_leaf": 1, "min_data_per_group": 2}
    settings |= {"verbosity": -1, "cat_smooth": 1, "num_threads": 1}
    booster, stump = (
        lightgbm.train(settings, lightgbm.Dataset(X, target, categorical_feature=[2, 3]), 8)
        for target in (y, np.ones(1500))
    )
    X[::5, 0], X[1::9, 2] = np.nan, 200
    trees = Trees.join([trees_of(each.model_to_string()) for each in (stump, booster, stump)])
    trees.check(4)
    assert (trees.sizes.min(), trees.sizes.max()) == (0, leaves - 1)
    expected = booster.predict(X[:rows], num_threads=1) + 2
    assert trees.predict(X[:rows]) == pytest.approx(expected, abs=1e-12)


def test_a_float32_threshold_divides_features_as_the_exact_one_does():
    features = np.random.default_rng(0).normal(size=500).astype(np.float32)
    for shift in (-1e-12, 0, 1e-12, 1e300, -1e300):
        exact = features.astype(float) + shift
        assert np.array_equal(features <= as_float32(exact), features <= exact)


def test_no_split_tells_an_extreme_value():
    x = np.r_[-54_321, np.arange(96) % 10, 12, 16.75, 987_654].astype(np.float32)
    matrix, categorical = x[:, np.newaxis], np.zeros(1, dtype=bool)
    fold = Fold(
        WeightedMatrix.of(matrix, np.isin(x, [-54_321, 5, 12, 987_654]), None), None, True, 0
    )
    greedy = BoostingParameters({"min_data_in_leaf": 1}, fewest_rounds=1, most_rounds=1)
    with pool(silence_logs) as executor:
        booster = FoldBooster([fold], categorical, bulk_limits(matrix, categorical), executor)
        (trees,) = booster.train(greedy)
    assert {4.5, 5.5, 10, 14} <= set(trees.threshold.tolist())
    assert -1 < trees.threshold.min() < trees.threshold.max() == 18
