"""Train LightGBM's trees on every fold at once, and the settings of the members made of trees."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.core.errors import InputError
from seuil.core.threads import workers
from seuil.core.types import Array, Bools
from seuil.inference.contingency import MIN_ROWS
from seuil.learning.ensemble.sample import Fold, WeightedMatrix
from seuil.learning.ensemble.trees import Trees, as_float32

try:
    import lightgbm
except OSError as error:
    raise InputError(
        "LightGBM cannot start without the OpenMP library. Install it with `brew install libomp` "
        f"on macOS, or `apt install libgomp1` on Debian and Ubuntu. ({error})"
    ) from error

_COMMON = {
    "objective": "binary",
    "metric": "binary_logloss",
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "max_bin": 63,
    "min_data_in_bin": 1,
    "bin_construct_sample_cnt": 50_000,
    # In MB. A histogram of every column for every leaf takes gigabytes on a wide table.
    "histogram_pool_size": 48,
}
_ROUNDS_A_CHECK = 5
#: What counts as progress, as a share of the loss at the first check.
_LEAST_PROGRESS = 5e-4
# The bits of LightGBM's decision type.
_CATEGORICAL, _MISSING_GOES_LEFT, _NAN_IS_MISSING = 1, 2, 8


@dataclass(frozen=True)
class BoostingParameters:
    """LightGBM's settings, and when to stop."""

    settings: Mapping[str, Any]
    fewest_rounds: int = 0
    most_rounds: int = 500
    #: Rounds without progress after which the best one is taken as found.
    patience: int = 10
    #: Training goes on to this multiple of the best round: an average overfits less than one model.
    overshoot: float = 1.0


#: A forest lowers the variance on a small table. On a large one it costs much and adds nothing.
MOST_FOREST_ROWS = 12_000
FOREST = BoostingParameters(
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

_GREEDY = {"cat_l2": 0, "min_data_per_group": 1, "min_data_in_leaf": 20, "max_cat_to_onehot": 1}
_FAST = {"learning_rate": 0.3, "lambda_l2": 1, "min_data_in_leaf": 10}
#: Barely regularised trees, for a class that is a rule over several categories; and their pilot.
RULES = tuple(
    BoostingParameters(settings, fewest_rounds=150, most_rounds=400, patience=30)
    for settings in (
        _GREEDY | {"learning_rate": 0.1},
        _GREEDY | _FAST | {"cat_smooth": 5, "max_cat_to_onehot": 4},
        _GREEDY | _FAST | {"num_leaves": 63, "min_data_in_leaf": 5, "max_cat_to_onehot": 32},
    )
)
PILOT = BoostingParameters(_GREEDY | {"learning_rate": 0.2}, fewest_rounds=60, most_rounds=60)


def boosting_for(rows: int, averaged: int) -> BoostingParameters:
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
    return BoostingParameters(settings, overshoot=2 if small and averaged > 2 else 1)


def silence_logs() -> None:
    """LightGBM keeps a verbosity for each thread, and sets it only when it reads settings."""
    lightgbm.Dataset(np.eye(2), params={"verbosity": -1, "num_threads": 1}).construct()


def bulk_limits(matrix: Array, categorical: Bools) -> Array:
    """Each feature's fifth least and fifth greatest value. Categories have no such limits."""
    limits = np.tile(np.array([[-np.inf], [np.inf]], dtype=np.float32), matrix.shape[1])
    for feature in np.flatnonzero(~categorical):
        values = np.sort(matrix[:, feature])
        known = int(values.searchsorted(np.float32("nan")))
        if outside := min(MIN_ROWS - 1, known // 10):
            limits[:, feature] = values[outside], values[known - 1 - outside]
    return limits


def _round_extreme_splits(trees: Trees, limits: Array) -> Trees:
    """Round the split points that would reveal an extreme value, which few rows have.

    A split beyond the `limits` stays within their width of them, and keeps one digit of that
    distance. One that only separates missing values from the others stays as it is.
    """
    exact, (low, high) = trees.threshold, limits[:, trees.feature].astype(np.float64)
    far = ((exact < low) | (exact > high)) & (np.abs(exact) < np.finfo(np.float32).max)
    low, high = low[far], high[far]
    width = np.where(low < high, high - low, np.inf)
    near = exact[far].clip(low - width, high + width)
    step = 10 ** np.floor(np.log10(np.maximum(low - near, near - high)))
    threshold = exact.copy()
    threshold[far] = np.floor(near / step) * step
    return replace(trees, threshold=threshold)


class FoldBooster:
    """The folds in LightGBM's own form, on which several kinds of trees can be trained.

    LightGBM is only ever called on the executor's threads: after a fork, OpenMP hangs on the
    thread that used it before, and works on new ones.
    """

    def __init__(
        self, folds: Sequence[Fold], categorical: Bools, limits: Array, executor: Executor
    ) -> None:
        self._folds, self._limits, self._executor = folds, limits, executor
        self._common = {**_COMMON, "num_threads": max(1, workers() // len(folds))}

        def dataset(
            sample: WeightedMatrix, bins: Any = None, odds_ratio: float = 1
        ) -> lightgbm.Dataset:
            """Validation rows take the odds that balancing gave, or these would count as error."""
            weights = sample.weights * np.where(sample.positive, odds_ratio, 1)
            return lightgbm.Dataset(
                sample.matrix,
                sample.positive.astype(np.float32),
                weight=None if (weights == 1).all() else weights,
                reference=bins,
                categorical_feature=np.flatnonzero(categorical).tolist(),
                params=self._common,
            ).construct()

        first = executor.submit(dataset, folds[0].train).result()
        self._train = [first, *executor.map(lambda fold: dataset(fold.train, first), folds[1:])]
        self._validation = list(
            executor.map(
                lambda f: f.validation and dataset(f.validation, first, f.odds_ratio), folds
            )
        )

    def train(
        self, parameters: BoostingParameters, report: Callable[[int], None] = lambda rounds: None
    ) -> list[Trees]:
        """A model for each fold. All stop at one round, so none is tuned to its validation rows."""
        fewest, most, each = parameters.fewest_rounds, parameters.most_rounds, self._executor.map

        def start(fold: Fold, train: lightgbm.Dataset, validation: Any) -> lightgbm.Booster:
            settings = {**self._common, **parameters.settings, "seed": fold.seed}
            booster = lightgbm.Booster(settings, train)
            return booster.add_valid(validation, "") if validation and fewest < most else booster

        def advance(booster: lightgbm.Booster, rounds: int) -> float:
            for _ in range(rounds):
                booster.update()
            return sum(result[2] for result in booster.eval_valid())

        boosters = list(each(start, self._folds, self._train, self._validation))
        done = best = 0
        lowest, progress = np.inf, 0.0
        while fewest < most and done < min(max(best + parameters.patience, fewest), most):
            loss = sum(each(lambda booster: advance(booster, _ROUNDS_A_CHECK), boosters))
            done += _ROUNDS_A_CHECK
            progress = progress or _LEAST_PROGRESS * loss
            if loss < lowest - progress:
                lowest, best = loss, done
            report(done)
        rounds = min(max(round(best * parameters.overshoot), fewest), most)

        def finish(booster: lightgbm.Booster) -> Trees:
            advance(booster, rounds - done)
            return _round_extreme_splits(trees_of(booster.model_to_string(rounds)), self._limits)

        return list(each(finish, boosters))


def trees_of(model: str) -> Trees:
    """The trees in the text of a LightGBM model."""

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", model)

    def values(name: str, dtype: type) -> Array:
        return np.array(" ".join(lines(name)).split(), dtype=dtype)

    kind, threshold = values("decision_type", np.uint8), values("threshold", np.float64)
    # A set is a run of 32-bit words, in the order of the nodes.
    words = [np.diff(np.array(line.split(), dtype=np.intp)) for line in lines("cat_boundaries")]
    set_bits = 32 * np.concatenate([np.empty(0, np.intp), *words])
    bits = values("cat_threshold", np.uint32).astype("<u4").view(np.uint8)
    members, starts = (
        np.unpackbits(bits, bitorder="little").nonzero()[0],
        set_bits.cumsum() - set_bits,
    )
    owner = starts.searchsorted(members, "right") - 1
    set_sizes = np.zeros(len(kind), dtype=np.uint16)
    set_sizes[kind & _CATEGORICAL > 0] = np.bincount(owner, minlength=len(starts))
    return Trees(
        values("num_leaves", np.int16) - 1,
        values("split_feature", np.int32),
        as_float32(threshold),
        # Where training met no missing value, LightGBM reads one as zero.
        np.where(kind & _NAN_IS_MISSING, kind & _MISSING_GOES_LEFT > 0, threshold >= 0),
        set_sizes,
        (members - starts[owner]).astype(np.uint16),
        values("left_child", np.int16),
        values("right_child", np.int16),
        values("leaf_value", np.float64),
    )
