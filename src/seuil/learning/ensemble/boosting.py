"""Grow LightGBM's trees on every fold at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seuil.core.threads import workers
from seuil.core.types import Bools
from seuil.learning.ensemble.sample import Fold, Sample
from seuil.learning.ensemble.trees import lightgbm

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
}
_ROUNDS_A_CHECK = 5
#: What counts as progress, as a share of the loss at the first check.
_LEAST_PROGRESS = 5e-4


def hush() -> None:
    """LightGBM keeps a verbosity for each thread, and sets it only when it reads settings."""
    lightgbm.Dataset(np.eye(2), params={"verbosity": -1, "num_threads": 1}).construct()


@dataclass(frozen=True)
class Growth:
    """LightGBM's settings, and when to stop."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    fewest_rounds: int = 0
    most_rounds: int = 500
    #: Rounds without progress after which the best one is taken as found.
    patience: int = 10
    #: Growing goes on to this multiple of the best round: an average bears more than one model.
    overshoot: float = 1.0


class Grower:
    """The folds in LightGBM's own form, from which several kinds of trees can grow."""

    def __init__(self, folds: Sequence[Fold], categorical: Bools) -> None:
        self._folds = folds
        self.threads = max(1, workers() // len(folds))
        self._common = {**_COMMON, "num_threads": self.threads}
        self._categorical = np.flatnonzero(categorical).tolist()
        self._train: list[lightgbm.Dataset] = []
        self._held: list[lightgbm.Dataset | None] = []
        for fold in folds:
            self._train.append(self._dataset(fold.train))
            self._held.append(self._dataset(fold.held, fold.tilt) if fold.held else None)

    def _dataset(self, sample: Sample, tilt: float = 1) -> lightgbm.Dataset:
        """Held-out rows take the tilt that balancing gave, or it would count as error."""
        weights = sample.weights * np.where(sample.positive, tilt, 1)
        return lightgbm.Dataset(
            sample.matrix,
            sample.positive.astype(np.float32),
            weight=None if (weights == 1).all() else weights,
            reference=self._train[0] if self._train else None,
            categorical_feature=self._categorical,
            params=self._common,
        ).construct()

    def grow(
        self, growth: Growth, executor: Executor, report: Callable[[int], None]
    ) -> list[lightgbm.Booster]:
        """A model for each fold. All stop at one round, so none is tuned to its own held rows."""
        boosters = [
            lightgbm.Booster({**self._common, **growth.settings, "seed": fold.seed}, train)
            for fold, train in zip(self._folds, self._train, strict=True)
        ]

        def advance(rounds: int) -> None:
            list(executor.map(lambda booster: [booster.update() for _ in range(rounds)], boosters))

        done = best = 0
        if growth.fewest_rounds < growth.most_rounds:
            pairs = zip(boosters, self._held, strict=True)
            judged = [booster.add_valid(held, "held") for booster, held in pairs if held]
            lowest, progress = np.inf, 0.0
            while done < growth.most_rounds and done < max(
                best + growth.patience, growth.fewest_rounds
            ):
                advance(_ROUNDS_A_CHECK)
                done += _ROUNDS_A_CHECK
                loss = sum(booster.eval_valid()[0][2] for booster in judged)
                progress = progress or _LEAST_PROGRESS * loss
                if loss < lowest - progress:
                    lowest, best = loss, done
                report(done)
        rounds = min(max(round(best * growth.overshoot), growth.fewest_rounds), growth.most_rounds)
        advance(rounds - done)
        # Reloading a model lets go of its training rows.
        return list(
            executor.map(lambda b: lightgbm.Booster(model_str=b.model_to_string(rounds)), boosters)
        )
