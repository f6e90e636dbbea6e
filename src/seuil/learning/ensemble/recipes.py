"""The settings of the default model's members. `python -m benchmarks training` measures them."""

from seuil.learning.ensemble.boosting import Growth
from seuil.learning.ensemble.network import Recipe

#: How firmly the blend keeps to equal weights.
PRIOR = 50.0

NETWORKS = (Recipe(units=32, steps=600, decay=0.1), Recipe(units=0, steps=250, decay=2))


def boosted(rows: int, averaged: int) -> Growth:
    """Boosting for a table of so many rows, of which so many models will be averaged."""
    small = rows <= MOST_FOREST_ROWS
    settings = {
        "learning_rate": 0.15 if small else 0.2,
        "num_leaves": 31,
        "min_data_in_leaf": 5 if small else 20,
        "feature_fraction": 0.7,
        "feature_fraction_bynode": 0.45,
        "lambda_l2": 1,
        "max_delta_step": 3,
    }
    return Growth(settings, overshoot=2 if small and averaged > 2 else 1)


#: A forest steadies a small table. On a large one it costs much and adds nothing.
MOST_FOREST_ROWS = 12_000
FOREST = Growth(
    {
        "objective": "regression",
        "boosting": "rf",
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "feature_fraction": 0.6,
        "feature_fraction_bynode": 0.4,
        "num_leaves": 180,
        "min_data_in_leaf": 1,
    },
    fewest_rounds=20,
    most_rounds=20,
)


def forest_margin(odds: float) -> tuple[float, float]:
    """What is added to the forest's share of positives and of negatives: a fifth of the rarer."""
    return min(odds / 5, 0.02), min(1 / odds / 5, 0.02)


#: A column of numbers with no more values than this may be a category in disguise.
RULE_VALUES = 12
_GREEDY = {"cat_l2": 0, "min_data_per_group": 1, "min_data_in_leaf": 20, "max_cat_to_onehot": 1}
_BOLD = {"learning_rate": 0.3, "lambda_l2": 1, "min_data_in_leaf": 10}
PROBE = Growth(_GREEDY | {"learning_rate": 0.2}, fewest_rounds=60, most_rounds=60)
PROBE_ROWS_A_CLASS = 5000
#: The log-likelihood that the probe must add.
RULE_EVIDENCE = 4.0
RULES = tuple(
    Growth(settings, fewest_rounds=150, most_rounds=400, patience=30)
    for settings in (
        _GREEDY | {"learning_rate": 0.1},
        _GREEDY | _BOLD | {"cat_smooth": 5, "max_cat_to_onehot": 4},
        _GREEDY | _BOLD | {"num_leaves": 63, "min_data_in_leaf": 5, "max_cat_to_onehot": 32},
    )
)
