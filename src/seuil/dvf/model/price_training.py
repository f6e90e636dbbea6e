"""Training of a département's price model. Only this part of a valuation needs LightGBM."""

from dataclasses import replace

import numpy as np
import polars as pl

from seuil.core.threads import thread_map
from seuil.core.types import Array, Floats
from seuil.dvf.data.locations import as_random_listings, locate
from seuil.dvf.model.market import Market
from seuil.dvf.model.price_model import (
    COVERAGE,
    GROUP,
    MIN_ERROR_SIZE,
    N_GROUPS,
    PriceModel,
    as_arrays,
    first_estimates,
)
from seuil.learning.ensemble.boosting import lightgbm, trees_of  # type: ignore[attr-defined]
from seuil.learning.ensemble.trees import Trees

# The newest sales are the examples. They come in blocks, each valued from the sales before it.
_SHARE_OF_EXAMPLES, _MAX_EXAMPLES, _BLOCKS = 0.8, 70_000, 6
_SHARE_WITH_OUTBUILDINGS = 0.3  # of the examples, that say how many they have
_MAX_ERRORS = 30_000
_MIN_GROUP_SIZE = 400
_REFITS = 3
_PERIOD_SALES = 1000

_TREES = {
    "objective": "huber",
    "extra_trees": True,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_CORRECTION = _TREES | {"alpha": 0.1, "learning_rate": 0.25, "feature_fraction": 0.6}
_ERROR_SIZE = _TREES | {"alpha": 0.3, "num_leaves": 12, "feature_fraction": 0.3}


def train(sales: pl.DataFrame) -> PriceModel:
    """Fit the model on one département's `sales`, which are in order of date."""
    count = min(int(_SHARE_OF_EXAMPLES * len(sales)), _MAX_EXAMPLES)
    starts = np.linspace(len(sales) - count, len(sales), _BLOCKS + 1).astype(int)
    newest, random = sales.tail(count), np.random.default_rng(0)
    examples = as_random_listings(newest, random)
    is_stated = pl.Series(random.random(count) < _SHARE_WITH_OUTBUILDINGS)
    examples = examples.with_columns(outbuildings=pl.when(is_stated).then(newest["outbuildings"]))
    examples = locate(examples, sales, np.repeat(starts[:-1], np.diff(starts)))
    sold, asked, log_price, market = as_arrays(sales, examples)

    def learn(known: int) -> Market:
        for _ in range(_REFITS):
            market.learn(sold[:known], log_price[:known])
        return market

    blocks = []
    for known, size in zip(starts, np.diff(starts), strict=False):
        rows = slice(known - starts[0], known - starts[0] + size)
        blocks.append(first_estimates(examples[rows], asked[rows], learn(known)))
    X, first = map(np.concatenate, zip(*blocks, strict=True))

    # The trees learn each home's error, without the market's moves since its block began.
    excess = log_price[-count:] - first
    periods = np.array_split(excess, max(count // _PERIOD_SALES, 1))
    y = np.concatenate([period - np.median(period) for period in periods])
    correction, errors = _cross_fit(X, y)

    # The range must allow for such moves, in either direction, before a listing sells.
    recent = slice(count - len(errors), count)
    errors += (excess - y)[recent] * np.resize([1, 1, -1, -1], len(errors))
    error_size = _boost(_ERROR_SIZE, X[recent], np.abs(errors), 80)
    normalised = errors / error_size.predict(X[recent]).clip(MIN_ERROR_SIZE)
    groups = examples[recent].select(GROUP).to_series().to_numpy()
    state = learn(len(sales)).state()
    return PriceModel(state, correction, error_size, _quantiles(normalised, groups))


def _cross_fit(X: Array, y: Floats) -> tuple[Trees, Floats]:
    """The mean of two models, each of every other example, and their errors on the other half."""
    recent = np.arange(len(y))[-_MAX_ERRORS:]
    rounds = int(np.clip(1.5 * np.sqrt(len(y)), 10, 350))
    errors = y[recent]

    def fit(half: int) -> Trees:
        trees = _boost(_CORRECTION | {"seed": half}, X[half::2], y[half::2], rounds)
        unseen = recent % 2 != half
        errors[unseen] -= trees.predict(X[recent[unseen]])
        return replace(trees, leaf=trees.leaf / 2)

    return Trees.join(list(thread_map(fit, [0, 1]))), errors


def _boost(settings: dict[str, object], X: Array, y: Floats, rounds: int) -> Trees:
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, params=settings), rounds)
    return trees_of(booster.model_to_string())


def _quantiles(errors: Floats, groups: Array) -> Floats:
    """The low and high quantile of each group's errors. A small group takes those of all."""
    tail, ends = (1 - COVERAGE) / 2, []
    for group in range(N_GROUPS):
        own = errors[groups == group]
        sample = own if len(own) >= _MIN_GROUP_SIZE else errors
        low = np.quantile(sample, tail, method="lower")
        high = np.quantile(sample, 1 - tail, method="higher")
        ends.append([min(low, 0), max(high, 0)])
    return np.array(ends, dtype=np.float64)
